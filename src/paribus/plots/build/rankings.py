"""Sheets that rank features: permutation importance and Friedman's H."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from paribus.plots.build.choices import choose_outputs
from paribus.plots.build.rulers import extent, level_ruler, padded, share_values
from paribus.plots.build.words import amount, column_of
from paribus.plots.palette import BLUE, BLUES
from paribus.plots.panels import Bars, Cells, ColourScale, Panel, Ruler, Sheet, Style
from paribus.results.importances import Importances
from paribus.results.interactions import Interactions
from paribus.runtime.checks import check_choice, check_count

_STATISTICS = {"overall": "Each feature with all others", "pairwise": "Pairs", "threeway": "Triples"}


def importances_sheet(result: Importances, *, top: int = 25, scoring: str | None = None) -> Sheet:
    """A ranking for each score."""
    scores = result.scores
    if scoring is not None:
        check_choice("scoring", scoring, list(scores))
        scores = {scoring: scores[scoring]}
    panels = []
    for score in scores.values():
        means, loss = np.array(list(score.mean.values())), score.scoring.startswith("neg_")
        measure = "R²" if score.scoring == "r2" else score.scoring.removeprefix("neg_").replace("_", " ")
        panel = _ranking(
            [score.labels[name] for name in score.mean],
            means,
            f"{'rise' if loss else 'fall'} in {measure} when shuffled",
            ["mean", *column_of(means)],
            top,
            np.array(list(score.standard_error.values())),
        )
        notes = (
            f"{measure} is {amount(-score.baseline if loss else score.baseline)} with nothing shuffled",
            *panel.notes,
        )
        panels.append(replace(panel, title=score.scoring * (len(result.scores) > 1), notes=notes))
    repeats = len(next(iter(result.repeats.values())))
    remark = f"mean of {repeats} shuffles, ± 1 standard error" if repeats > 1 else "one shuffle"
    return Sheet("Permutation importance", tuple(panels), (str(result.provenance), remark))


def interactions_sheet(
    result: Interactions,
    *,
    kind: Literal["both", "ranking", "matrix"] = "both",
    top: int = 12,
    output: Any = None,
) -> Sheet:
    """Rankings and a matrix of strength: the root of H²'s numerator, which is in the prediction's units."""
    check_choice("kind", kind, ("both", "ranking", "matrix"))
    if kind == "matrix" and not result.pairwise:
        raise ValueError("kind='matrix' needs pairs, and this result has none; use kind='ranking'.")
    outputs = choose_outputs(result.outputs, output)
    panels, footer = [], [str(result.provenance)]
    for one in outputs:
        label = f"strength, in {result.provenance.describe(result.outputs[one])}"
        for statistic, title in _STATISTICS.items():
            shares, numerators = getattr(result, statistic), getattr(result, f"{statistic}_numerator")
            if kind != "matrix" and shares:
                strengths = np.sqrt([max(numerators[key][one], 0) for key in shares])
                aside = ["H²", *(f"{share[one]:.3f}" for share in shares.values())]
                ranking = _ranking([result.label(key) for key in shares], strengths, label, aside, top)
                panels.append(replace(ranking, title=title))
        if kind != "ranking" and result.pairwise:
            panels.append(_matrix(result, one, label, check_count("top", top)))
        name = f" for {result.outputs[one]}" if len(result.outputs) > 1 else ""
        footer.append(f"total H²{name} is {result.total[one]:.3f}")
    footer.append("strength is the root mean square of the interaction, and H² its share of the variance")
    each = len(panels) // len(outputs)
    shared = tuple(share_values(panels, across_labels=False))
    return Sheet("Interactions (Friedman's H)", shared, tuple(footer), each if len(outputs) > 1 else None)


def _ranking(
    names: Sequence[str],
    values: np.ndarray,
    label: str,
    aside: Sequence[str],
    top: int,
    errors: np.ndarray | None = None,
) -> Panel:
    order = np.argsort(-values, kind="stable")[: check_count("top", top)]
    bars = Bars(Style("", BLUE), values[order], np.arange(len(order), dtype=float))
    ends = [np.zeros(1), bars.x]
    if errors is not None:
        ends += [bars.x - errors[order], bars.x + errors[order]]
        bars = replace(bars, lower=ends[2], upper=ends[3])
    low, high = extent(ends)
    limits = padded(low, high)
    return Panel(
        Ruler(label, (limits[0] if low < 0 else 0.0, limits[1])),
        level_ruler("", [names[place] for place in order]),
        (bars,),
        notes=(f"the top {len(order)} of {len(names):,}",) * (len(order) < len(names)),
        zero=True,
        aside=(aside[0], *(aside[1 + place] for place in order)),
    )


def _matrix(result: Interactions, output: int, label: str, top: int) -> Panel:
    """The lower triangle, with the features of the strongest pairs first."""
    strengths = {pair: np.sqrt(max(value[output], 0)) for pair, value in result.pairwise_numerator.items()}
    ranked = sorted(strengths, key=lambda pair: -strengths[pair])
    names = list(dict.fromkeys(name for pair in ranked for name in pair))
    place = {name: number for number, name in enumerate(names[: max(top, 2)])}
    values = np.full((len(place) - 1,) * 2, np.nan)
    for pair, strength in strengths.items():
        if all(name in place for name in pair):
            column, row = sorted(place[name] for name in pair)
            values[row - 1, column] = strength
    labels, edges = [result.labels[name] for name in place], np.arange(len(place)) - 0.5
    highest = extent([values])[1]
    decimals = int(np.clip(1 - np.floor(np.log10(highest or 1)), 0, 12))
    texts = np.array([[f"{v:,.{decimals}f}" if np.isfinite(v) else "" for v in row] for row in values])
    return Panel(
        level_ruler("", labels[:-1]),
        level_ruler("", labels[1:]),
        (Cells(edges, edges, values, texts=texts),),
        "Pairs, as a matrix",
        (f"{len(place)} of {len(names):,} features",) * (len(place) < len(names)),
        colours=ColourScale(Ruler(label, (0.0, highest or 1.0)), BLUES),
    )
