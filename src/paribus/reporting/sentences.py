"""A curve, a split or a miss in words, each true of what its plot shows."""

from typing import Any

import numpy as np
import pandas as pd

from paribus.data.axes import Axis
from paribus.diagnostics.pattern import find_pattern
from paribus.diagnostics.words import spell
from paribus.plots.build.choices import MOST_LEVELS
from paribus.plots.build.rulers import extent
from paribus.plots.build.tracks import track_of
from paribus.plots.build.words import column_of, level_name, percent, series_of
from paribus.plots.panels import WEAK
from paribus.reporting.observations import Miss
from paribus.reporting.review import Review
from paribus.results.effects import Effect
from paribus.results.regions import Regions

_MUCH_UNSUPPORTED = 0.25  # of the rows behind a curve
_LONG_STRETCH = 0.15  # of its points
_FEW = 0.02  # of the rows: a tail or a level with less is not worth a sentence


def apart(*values: float) -> list[str]:
    """Numbers with enough digits to tell them apart."""
    texts = column_of(np.array(values))
    for digits in range(4, 12):
        if len(set(texts)) < len(set(values)):
            texts = [f"{value:,.{digits}g}".replace("-", "−") for value in values]
    return texts


def drawn_points(effect: Effect) -> np.ndarray:
    """Which points of a curve its panel shows."""
    return np.isfinite(track_of(effect.axes, None, MOST_LEVELS).place(effect.axes[0].column))


def shape_of(effect: Effect, output: int) -> str:
    """The pattern and the range of what a curve's panel shows."""
    drawn, provenance = drawn_points(effect), effect.provenance
    values = np.where(drawn, effect.values[output], np.nan)
    rows = None if effect.individual is None else effect.individual[output]
    pattern = find_pattern(effect.axes[0], values, rows, scale=provenance.spread[output])
    low, high = extent([values])
    if pattern.kind == "flat":
        return str(pattern)
    low_text, high_text = apart(low, high)
    quantity = provenance.describe(provenance.outputs[output])
    among = " over the levels shown" * (not drawn.all())
    return f"{pattern} The mean {quantity} lies between {low_text} and {high_text}{among}."


def switch_of(regions: Regions, output: int) -> str:
    """The move along a feature on which the two sides of a split disagree most."""
    effect, axis = regions.effect, regions.effect.axes[0]
    (few, minority), (_, majority) = sorted(regions.curves.items(), key=lambda item: item[1].n_rows)
    start, end = _widest_move(effect, minority.values[output] - majority.values[output])
    changes = np.array([np.diff(part.values[output, [start, end]])[0] for part in (minority, majority)])
    there, elsewhere = (
        f"{'rises' if change > 0 else 'falls'} by {size}" if size.strip("0.") else "stays level"
        for change, size in zip(changes, column_of(np.abs(changes)), strict=True)
    )
    first, last = _places(axis, axis.values[start], axis.values[end])
    quantity = effect.provenance.describe(effect.outputs[output])
    return (
        f"As {axis.label} goes from {first} to {last}, the {quantity} {there} where {few}, and {elsewhere}"
        " elsewhere."
    )


def _widest_move(effect: Effect, gap: np.ndarray) -> tuple[int, int]:
    """The two points between which `gap` changes most; common and realistic ones, if there are any."""
    axis, shares = effect.axes[0], effect.counts / effect.counts.sum()
    points = np.flatnonzero(drawn_points(effect))
    if axis.kind == "level":
        common = shares[points] >= _FEW
    else:
        points = points[np.argsort(axis.column.floats()[points])]
        below = np.cumsum(shares[points])
        common = (below >= _FEW) & (below - shares[points] <= 1 - _FEW)
        common &= ~axis.column.missing[points] | (shares[points] >= _FEW)
    realistic = common & (effect.unsupported[points] <= WEAK)
    common = realistic if shares[points[realistic]].sum() > 0.5 and realistic.sum() > 1 else common
    if common.any() and np.ptp(gap[points[common]]):
        points = points[common]
    start, end = sorted([gap[points].argmin(), gap[points].argmax()])
    if axis.kind != "level" and start < end and not axis.column.missing[points[end]]:
        # Leave out the ends of the stretch, where little happens.
        done = (gap[points[start : end + 1]] - gap[points[start]]) / (gap[points[end]] - gap[points[start]])
        last = np.argmax(done >= 0.95)
        start, end = start + np.flatnonzero(done[:last] <= 0.05)[-1], start + last
    return int(points[start]), int(points[end])


def unrealistic_share(effect: Effect) -> float:
    """Of all the rows behind a curve or surface."""
    return float((effect.unsupported * effect.counts).sum() / (effect.counts.sum() or 1))


def warning_of(effect: Effect) -> str:
    """Why a curve cannot be taken at face value; empty if it can."""
    axis, causes = effect.axes[0], series_of(effect.support.correlated)
    if not causes or not effect.counts.any() or all(p.kind == "flat" for p in effect.patterns):
        return ""
    if (share := unrealistic_share(effect)) >= _MUCH_UNSUPPORTED:
        return (
            f"{axis.label} is correlated with {causes}, so {percent(share)} of the rows behind its partial"
            " dependence are unrealistic."
        )
    drawn = drawn_points(effect)
    weak = (1 - effect.unsupported < WEAK) & drawn
    if weak[effect.counts > 0].mean() <= _LONG_STRETCH:
        return ""
    # A tail that holds few rows, and neither the curve's high nor its low, misleads nobody.
    whole, sound = (np.ptp(extent([effect.values[:, shown]])) for shown in (drawn, drawn & ~weak))
    if np.average(weak, weights=effect.counts) < _FEW and sound > 0.8 * whole:
        return ""
    where = _stretch(axis, weak)
    return f"{axis.label}: the curve rests mostly on unrealistic rows {where}, judging by {causes}."


def _stretch(axis: Axis, weak: np.ndarray) -> str:
    """Where the weak points lie."""
    if axis.kind == "level":
        names = [level_name(axis.values[point]) for point in np.argsort(-axis.weights) if weak[point]]
        return f"for {series_of(names if len(names) <= 4 else [*names[:3], f'{len(names) - 3} more levels'])}"
    order = np.argsort(axis.column.floats())[: np.isfinite(axis.column.floats()).sum()]
    sound = np.flatnonzero(~weak[order])
    if not len(sound):
        return "throughout"
    ends = [f"below {_place(axis, axis.values[order[sound[0]]])}"] * bool(sound[0] > 0)
    ends += [f"above {_place(axis, axis.values[order[sound[-1]]])}"] * bool(sound[-1] < len(order) - 1)
    inside = ["in places between" if ends else "in places"] * bool(len(sound) <= np.ptp(sound))
    return series_of(ends + inside) or "where it is missing"


def _place(axis: Axis, value: Any) -> str:
    """A value of a feature, to three digits of the feature's range."""
    if axis.kind == "level":
        return level_name(value)
    if pd.isna(value):
        return "missing"
    if axis.kind != "number":
        return spell(value)
    if np.isfinite(value) and value % 1:
        length = np.ptp(extent([axis.column.floats()])) or abs(value)
        value = float(f"{value:.{3 + max(round(np.log10(abs(value) / length)), 0)}g}")
    return spell(value).replace("-", "−")


def _places(axis: Axis, *values: Any) -> list[str]:
    """Values of a feature, told apart."""
    short = [_place(axis, value) for value in values]
    return short if len(set(short)) == len(short) else [spell(value) for value in values]


def _where(review: Review, miss: Miss) -> str:
    bins = review.observations[miss.name].bins
    axis, edges = bins.axis, bins.edges
    value = axis.values[miss.bin]
    if axis.column.missing[miss.bin]:
        return f"{axis.label} is missing"
    if edges is None:
        return f"{axis.label} is {level_name(value)}"
    if not len(edges):
        return f"{axis.label} is near {_place(axis, value)}"
    low, high = edges[miss.bin : miss.bin + 2]
    if low == high or (axis.kind == "number" and miss.bin and high - low == 1 and not (edges % 1).any()):
        return f"{axis.label} is {_place(axis, high)}"
    first, last = _places(axis, low, high)
    if miss.bin == 0:
        return f"{axis.label} is at most {last}"
    return f"{axis.label} is above {first}" + f" and up to {last}" * (miss.bin < len(edges) - 2)


def miss_of(review: Review, miss: Miss) -> str:
    provenance = review.observations[miss.name].bins.provenance
    predicted, observed = apart(miss.predicted, miss.observed)
    quantity = provenance.describe(provenance.outputs[miss.output])
    return (
        f"Where {_where(review, miss)} ({miss.rows:,} rows), the {quantity} is too"
        f" {'high' if miss.predicted > miss.observed else 'low'}: {predicted} on average, against"
        f" {observed} observed."
    )
