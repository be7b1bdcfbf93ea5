"""Sheets that rank features by several results at once."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from paribus.plots.build.comparison.common import common_footer, common_interval, common_outputs, common_text
from paribus.plots.build.limits import share_values
from paribus.plots.build.rankings import (
    STATISTICS,
    STRENGTH,
    Scores,
    baseline_text,
    choose_scores,
    importance_scores,
    ranking,
    strength_scores,
)
from paribus.plots.panels import Sheet
from paribus.results.importances import Importances
from paribus.results.interactions import Interactions


def compare_importances(
    named: Mapping[str, Importances], *, top: int = 25, scoring: str | None = None
) -> Sheet:
    """A ranking for each score that all results have."""
    first = next(iter(named.values()))
    common = {key: one for key, one in first.scores.items() if all(key in r.scores for r in named.values())}
    if not common:
        listing = "; ".join(f"{name} has {list(result.scores)}" for name, result in named.items())
        raise ValueError(f"results have no score in common: {listing}. Pass the same scoring= to each.")
    panels = []
    for key, score in choose_scores(common, scoring).items():
        parts = {name: result[key] for name, result in named.items()}
        alike = len({part.measure for part in parts.values()}) == 1
        label = score.measure if alike else replace(score, conditional=False).measure
        panel = ranking({name: importance_scores(part) for name, part in parts.items()}, label, top)
        baselines = common_text({name: baseline_text(part) for name, part in parts.items()})
        notes = [f"{score.score_name} with nothing shuffled: {', '.join(baselines)}"] if baselines else []
        panels.append(
            replace(panel, title=score.score_name if len(common) > 1 else "", notes=(*notes, *panel.notes))
        )
    footer = tuple(common_footer(named))
    return Sheet("Comparison of importance", tuple(panels), footer, interval=common_interval(named))


def compare_interactions(named: Mapping[str, Interactions], *, top: int = 12, output: Any = None) -> Sheet:
    """A ranking by strength for each statistic that all results have, and each output."""
    outputs, panels = common_outputs(named, output), []
    totals = []
    for label, places in outputs:
        parts = [(*item, place) for item, place in zip(named.items(), places, strict=True)]
        for statistic, title in STATISTICS.items():
            if all(getattr(result, statistic) for result in named.values()):
                spellings: dict[frozenset[str], str] = {}
                scores = {n: _respelled(strength_scores(r, statistic, p), spellings) for n, r, p in parts}
                panels.append(replace(ranking(scores, f"strength, in {label}", top), title=title))
        shares = ", ".join(f"{result.total[place]:.3f} for {name}" for name, result, place in parts)
        totals.append(f"total H² is {shares}" if len(outputs) == 1 else f"total H² in {label} is {shares}")
    return Sheet(
        "Comparison of interactions (Friedman's H)",
        tuple(share_values(panels, across_labels=False)),
        (*common_footer(named), *totals, STRENGTH),
        columns=len(panels) // len(outputs) if len(outputs) > 1 else None,
        interval=common_interval(named),
    )


def _respelled(scores: Scores, spellings: dict[frozenset[str], str]) -> Scores:
    """A pair or triple goes by the order in which it was first seen, which `spellings` records."""
    return replace(scores, names=[spellings.setdefault(frozenset(n.split(" × ")), n) for n in scores.names])
