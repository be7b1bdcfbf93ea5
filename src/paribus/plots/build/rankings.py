"""Sheets that rank features: permutation importance and Friedman's H, of one result or of several."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from paribus.diagnostics.words import amount, column_of
from paribus.plots.build.choices import choose_outputs
from paribus.plots.build.limits import extent, level_ruler, padded, share_values
from paribus.plots.palette import BLUE, BLUES, nth_style
from paribus.plots.panels import Bars, Cells, ColourScale, Dots, Panel, Ruler, Sheet, Style
from paribus.results.importances import Importances
from paribus.results.interactions import Interactions
from paribus.runtime.checks import check_choice, check_count

STATISTICS = {"overall": "Each feature with all others", "pairwise": "Pairs", "threeway": "Triples"}
STRENGTH = "strength is the root mean square of the interaction"

_SHARES = (
    "H² is its share of the variance of the predictions, or for a pair or triple of their joint effect,"
    " and can pass 1"
)


@dataclass(frozen=True, eq=False)
class Scores:
    """What one result gives each entry of a ranking."""

    names: Sequence[str]
    values: np.ndarray
    interval: np.ndarray | None = None  # (2, entries)


def importances_sheet(result: Importances, *, top: int = 25, scoring: str | None = None) -> Sheet:
    """A ranking for each score."""
    panels = []
    for score in choose_scores(result.scores, scoring).values():
        scores = importance_scores(score)
        panel = ranking({"": scores}, score.measure, top, aside=["mean", *column_of(scores.values)])
        notes = panel.notes
        if baseline := baseline_text(score):
            notes = (f"{score.score_name} is {baseline} with nothing shuffled", *notes)
        panels.append(replace(panel, title=score.score_name if result.others else "", notes=notes))
    repeats = len(next(iter(result.repeats.values())))
    footer = [str(result.provenance)]
    if not np.isnan(result.baseline):  # a file of release 0.1 has neither that nor the single shuffles
        footer.append(f"mean of {repeats} shuffles" if repeats > 1 else "one shuffle")
    title = "Conditional importance" if result.conditional else "Permutation importance"
    return Sheet(title, tuple(panels), tuple(footer), interval=result.interval)


def baseline_text(score: Importances) -> str | None:
    """The score or loss with nothing shuffled, if it is known."""
    if np.isnan(score.baseline):
        return None
    return amount(-score.baseline if score.is_loss else score.baseline)


def choose_scores(scores: Mapping[str, Importances], scoring: str | None) -> Mapping[str, Importances]:
    if scoring is None:
        return scores
    check_choice("scoring", scoring, list(scores))
    return {scoring: scores[scoring]}


def importance_scores(result: Importances) -> Scores:
    keys = list(result.mean)
    interval = np.array([[end[key] for key in keys] for end in (result.lower, result.upper)])
    return Scores([result.labels[key] for key in keys], np.array(list(result.mean.values())), interval)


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
        for statistic, title in STATISTICS.items():
            if kind != "matrix" and (shares := getattr(result, statistic)):
                aside = ["H²", *(f"{share[one]:.3f}" for share in shares.values())]
                panel = ranking({"": strength_scores(result, statistic, one)}, label, top, aside=aside)
                panels.append(replace(panel, title=title))
        if kind != "ranking" and result.pairwise:
            panels.append(_matrix(result, one, label, check_count("top", top)))
        name = f" for {result.outputs[one]}" if len(result.outputs) > 1 else ""
        footer.append(f"total H²{name} is {result.total[one]:.3f}")
    return Sheet(
        "Interactions (Friedman's H)",
        tuple(share_values(panels, across_labels=False)),
        (*footer, STRENGTH, _SHARES),
        columns=len(panels) // len(outputs) if len(outputs) > 1 else None,
        interval=result.interval or "",
    )


def strength_scores(result: Interactions, statistic: str, output: int) -> Scores:
    keys = list(getattr(result, statistic))

    def strengths(part: Interactions) -> np.ndarray:
        numerators = getattr(part, f"{statistic}_numerator")
        return np.sqrt(np.maximum([numerators[key][output] for key in keys], 0))

    interval = None
    if result.lower is not None and result.upper is not None:
        interval = np.array([strengths(result.lower), strengths(result.upper)])
    return Scores([result.label(key) for key in keys], strengths(result), interval)


def ranking(results: Mapping[str, Scores], label: str, top: int, *, aside: Sequence[str] = ()) -> Panel:
    """Bars for one result, or dots for several, in the order of each entry's largest value.

    `aside` is a heading, and then a text for each entry of the first result.
    """
    largest: dict[str, float] = {}
    for scores in results.values():
        for name, value in zip(scores.names, np.nan_to_num(scores.values, nan=-np.inf), strict=True):
            largest[name] = max(value, largest.get(name, -np.inf))
    names = sorted(largest, key=lambda name: -largest[name])[: check_count("top", top)]
    row_of = {name: row for row, name in enumerate(names)}
    spacing = min(0.03 * len(names) + 0.06, 0.25, 0.7 / len(results))
    layers: list[Dots] = []
    for number, (title, scores) in enumerate(results.items()):
        places = {name: place for place, name in enumerate(scores.names)}
        shown = [places[name] for name in names if name in places]
        rows = np.array([row_of[scores.names[place]] for place in shown], float)
        lower, upper = (None, None) if scores.interval is None else scores.interval[:, shown]
        if len(results) == 1:
            layers.append(Bars(Style("", BLUE), scores.values[shown], rows, lower, upper))
            aside = [aside[0], *(aside[1 + place] for place in shown)] if aside else ()
        else:
            rows += spacing * (number - (len(results) - 1) / 2)
            layers.append(Dots(nth_style(number, title), scores.values[shown], rows, lower, upper))
    ends = [end for layer in layers for end in (layer.x, layer.lower, layer.upper) if end is not None]
    low, high = extent([np.zeros(1), *ends])
    limits = padded(low, high)
    return Panel(
        Ruler(label, (limits[0] if low < 0 or len(results) > 1 else 0.0, limits[1])),
        level_ruler("", names),
        tuple(layers),
        notes=() if len(names) == len(largest) else (f"the top {len(names)} of {len(largest):,}",),
        reference=0.0,
        aside=tuple(aside),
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
        () if len(place) == len(names) else (f"{len(place)} of {len(names):,} features",),
        colours=ColourScale(Ruler(label, (0.0, highest or 1.0)), BLUES),
    )
