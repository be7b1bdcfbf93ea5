"""Where a feature's values go along a panel: levels in rows, numbers and dates on a scale."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np

from paribus.data.axes import Axis
from paribus.data.columns import Column
from paribus.diagnostics.words import spell
from paribus.plots.build.rulers import extent, level_ruler
from paribus.plots.build.words import amount, level_name, percent, place_name, series_of
from paribus.plots.palette import DISTINCT, MARKS
from paribus.plots.panels import ColourScale, Density, Ruler
from paribus.runtime.checks import check_count

_DAY = 86_400.0
_SECONDS = {"day": _DAY, "hour": 3_600.0, "minute": 60.0, "second": 1.0, "millisecond": 1e-3}
# As shares of the scale's length: the margin at its ends, and how far a mark stands from it.
_MARGIN, _MARK_GAP = 0.025, 0.13


@dataclass(frozen=True, eq=False)
class Track:
    ruler: Ruler
    rows: Mapping[Hashable, int] | None = None  # of the levels that are shown; None stands for missing
    weights: np.ndarray | None = None  # of those levels
    unit: str = "day"  # of dates and durations
    origin: Any = 0  # subtracted from numbers that differ only in their last digits
    window: tuple[float, float] = (-np.inf, np.inf)  # where far ends are cut
    notes: tuple[str, ...] = ()

    def place(self, column: Column) -> np.ndarray:
        """Each value's coordinate; NaN for one that has no place."""
        if self.rows is not None:
            return np.array([self.rows.get(key, np.nan) for key in _keys(column)], float)
        numbers = _numbers(column, self.unit, self.origin)
        marks = {name: place for place, name in self.ruler.marks}
        for name, where in _marked(numbers).items():
            numbers[where] = marks.get(name, np.nan)
        return numbers

    def on_scale(self, column: Column) -> np.ndarray:
        """The points that a line may join, from left to right."""
        if self.rows is not None:
            return np.zeros(0, int)
        numbers = _numbers(column, self.unit, self.origin)
        finite = np.flatnonzero(np.isfinite(numbers))
        return finite[np.argsort(numbers[finite], kind="stable")]

    def level_density(self, label: str) -> tuple[Density, tuple[str, ...]]:
        """Bars of the levels' weights, and the same as a column of text."""
        assert self.weights is not None
        rows, half = np.arange(len(self.weights)), min(0.06 + 0.03 * len(self.weights), 0.3)
        density = Density(label, rows - half, rows + half, self.weights, float(self.weights.max()))
        return density, (label, *map(amount, self.weights))

    def histogram(self, axis: Axis, label: str) -> Density:
        """The axis's own histogram, and a bar for missing."""
        edges, heights = np.zeros(2), np.zeros(1)
        if axis.histogram is not None:
            edges = _numbers(axis.column.holding(axis.histogram[0]), self.unit, self.origin)
            heights = axis.histogram[1]
        if np.isfinite(self.window[0]) and np.ptp(self.window) < np.ptp(edges) / 5:  # few bars are in view
            order = self.on_scale(axis.column)
            bins = min(len(order) // 2, 50)
            heights, edges = np.histogram(
                self.place(axis.column)[order], bins, self.window, weights=axis.weights[order]
            )
        return self.density(label, edges, heights, axis.weights[-1] * axis.has_missing)

    def density(self, label: str, edges: np.ndarray, heights: np.ndarray, missing: float) -> Density:
        starts, ends, tallest = edges[:-1], edges[1:], float(heights.max(initial=0) or missing)
        half = 0.012 * (self.ruler.limits[1] - self.ruler.limits[0])
        if edges[0] == edges[-1] or len(heights) <= 12:
            # A few whole numbers: slim bars at the values say more than a wall of wide ones.
            middles = (starts + ends) / 2
            starts, ends = middles - 1.5 * half, middles + 1.5 * half
        starts, ends = np.clip([starts, ends], *self.ruler.span)
        for place in (place for place, name in self.ruler.marks if name == "missing"):
            starts, ends = np.append(starts, place - half), np.append(ends, place + half)
            heights = np.append(heights, missing)
        return Density(label, starts, ends, heights, tallest)


def track_of(
    axes: Sequence[Axis], effect: np.ndarray | None, most: int, binned: Sequence[bool] = ()
) -> Track:
    """A track for all these grids of one feature. `effect`, along the first, sorts unordered levels.

    `binned` says of each grid whether its points are the edges of quantile bins.
    """
    first, columns = axes[0], [axis.column for axis in axes]
    if first.kind != "level":
        return scale_track(first.label, columns, [axis.weights for axis in axes], binned)
    weights = [axis.weights for axis in axes]
    return level_track(first.label, columns, weights, None if first.ordered else effect, most)


def level_track(
    label: str, columns: Sequence[Column], weights: Sequence[np.ndarray], effect: np.ndarray | None, most: int
) -> Track:
    """The most frequent levels, highest effect first or in their own order, and missing last."""
    weight_of: dict[Hashable, float] = {}
    for column, column_weights in zip(columns, weights, strict=True):
        for key, weight in zip(_keys(column), column_weights, strict=True):
            weight_of.setdefault(key, weight)
    levels = [key for key in weight_of if key is not None]
    kept = set(sorted(levels, key=lambda key: -weight_of[key])[: check_count("max_levels", most)])
    shown = [key for key in levels if key in kept]
    if effect is not None:
        height = dict(zip(_keys(columns[0]), np.nan_to_num(effect, nan=-np.inf), strict=True))
        shown.sort(key=lambda key: -height.get(key, -np.inf))
    shown += [None] * (None in weight_of)
    shown_weights = np.array([weight_of[key] for key in shown], float)
    notes = []
    if len(kept) < len(levels):
        share = percent(1 - shown_weights.sum() / (sum(weight_of.values()) or 1))
        notes = [f"the {len(kept)} most frequent of {len(levels):,} levels (the rest: {share} of the data)"]
    ruler = level_ruler(label, [level_name(key) for key in shown])
    return Track(ruler, {key: row for row, key in enumerate(shown)}, shown_weights, notes=tuple(notes))


def scale_track(
    label: str,
    columns: Sequence[Column],
    weights: Sequence[np.ndarray | None] = (),
    binned: Sequence[bool] = (),
) -> Track:
    """A scale over the finite values, with infinite and missing ones set apart at its ends.

    Given the `weights` nearest to each column's points, a far and thin end is cut off.
    """
    first, unit, origin = columns[0], "day", _origin(columns)
    if origin:
        label = f"{label} {'−' if origin > 0 else '+'} {spell(abs(origin))}"
    if first.kind == "duration":
        longest = max(map(abs, extent(_numbers(column, "second") for column in columns)))
        unit = next((name for name, seconds in _SECONDS.items() if longest >= 3 * seconds), "millisecond")
        label = f"{label} ({unit}s)"
    elif first.zone is not None:
        label = f"{label} ({first.zone})"
    grids = [_numbers(column, unit, origin) for column in columns]
    numbers = np.concatenate(grids)
    finite = numbers[np.isfinite(numbers)]
    low, high = extent(
        grid if held is None else _without_tails(grid, held, bins)
        for grid, held, bins in zip_longest(grids, weights, binned)
    )
    cut = [place_name(first.kind == "date", end) for end in extent([finite]) if not low <= end <= high]
    notes = [f"the {'bins run' if any(binned) else 'grid runs'} on to {series_of(cut)}"] * bool(cut)
    window = (low, high) if notes else (-np.inf, np.inf)
    if low == high:
        reach = 1.0 if first.kind == "date" else abs(low) / 10 or 1.0
        low, high = low - reach, high + reach
    length = high - low
    marks, ends = [], [low, high]
    for name, where in _marked(numbers).items():
        if where.any():
            side = int(name != "−∞")
            crowded = side == 1 and ends[1] > high
            ends[side] += (2 * side - 1) * _MARK_GAP * length * (1.4 if crowded else 1)
            marks.append((ends[side], name))
    span = (low - _MARGIN * length, high + _MARGIN * length)
    limits = (
        ends[0] - 2 * _MARGIN * length if ends[0] < low else span[0],
        ends[1] + 2 * _MARGIN * length if ends[1] > high else span[1],
    )
    span = (span[0] if ends[0] < low else -np.inf, span[1] if ends[1] > high else np.inf)
    ruler = Ruler(
        label,
        limits,
        "date" if first.kind == "date" else "number",
        marks=tuple(marks),
        span=span if len(finite) else (low, low),
        whole=bool((finite % 1 == 0).all()),
    )
    return Track(ruler, unit=unit, origin=origin, window=window, notes=tuple(notes))


def _origin(columns: Sequence[Column]) -> Any:
    if columns[0].kind != "number":
        return 0
    values = np.concatenate([column.data[np.isfinite(column.data)] for column in columns])
    low, high = (values.min().item(), values.max().item()) if len(values) else (0, 0)
    return low if 0 < high - low < 1e-9 * abs(low) else 0


def _without_tails(points: np.ndarray, weights: np.ndarray, binned: bool) -> np.ndarray:
    """A grid's range, cut where an outlier or a thin end bin is so far out that it squeezes the rest."""
    order = np.flatnonzero(np.isfinite(points))
    order = order[np.argsort(points[order])]
    points, weights = points[order], weights[order]
    if len(points) < (16 if binned else 6):
        return points
    inner, gaps, ends = points[-2] - points[1], np.diff(points)[[0, -1]], weights[[0, -1]]
    if binned:
        long = (gaps > inner / 2) & (ends < 0.02 * weights.sum())
    else:  # a far point with no data is one that the user asked to see
        long = (gaps > 5 * inner) & (ends > 0) & (ends < 0.05 * weights.sum())
    return np.where(long, points[[1, -2]] + np.array([-1, 1]) * inner / 4, points[[0, -1]])


def shading(label: str, column: Column, as_levels: bool) -> tuple[ColourScale, np.ndarray]:
    """A colour scale for a feature, and each row's place on it: NaN for missing and for rare levels."""
    if as_levels or column.kind == "level":
        points, weights = tally(column.take(~column.missing), None)
        track = level_track(label, [points], [weights], None, len(DISTINCT))
        rest = " (others grey)" if track.notes else " (missing grey)" if column.missing.any() else ""
        ruler = replace(track.ruler, label=label + rest)
        return ColourScale(ruler, DISTINCT[: max(len(ruler.names), 1)]), track.place(column)
    track = scale_track(label, [column.take(np.isfinite(column.floats()))])
    shades = _numbers(column, track.unit, track.origin)
    finite = shades[np.isfinite(shades)]
    low, high = np.quantile(finite, [0.05, 0.95], method="nearest") if len(finite) else (0, 0)
    limits = (float(low), float(high)) if low < high else track.ruler.limits
    rest = " (missing grey)" if column.missing.any() else ""
    ruler = replace(track.ruler, label=track.ruler.label + rest, limits=limits)
    return ColourScale(ruler, MARKS), np.clip(shades, *limits)


def tally(column: Column, weights: np.ndarray | None) -> tuple[Column, np.ndarray]:
    """A column's distinct values, missing among them, and the sum of `weights` over each."""
    distinct, which = np.unique(column.data, return_inverse=True)
    return column.holding(distinct), np.bincount(which, weights, len(distinct)).astype(float)


def _keys(column: Column) -> list[Hashable]:
    return [None if gap else value for value, gap in zip(column.values(), column.missing, strict=True)]


def _numbers(column: Column, unit: str, origin: Any = 0) -> np.ndarray:
    if column.kind == "number":
        return np.array(column.data - origin if origin else column.data, np.float64)
    data = column.data
    if column.zone is not None:
        data = np.array([moment and moment.replace(tzinfo=None) for moment in column.values()], "M8[us]")
    elapsed = data - np.datetime64(0, "s") if column.kind == "date" else data
    return np.asarray(elapsed / np.timedelta64(1, "s") / _SECONDS[unit])


def _marked(numbers: np.ndarray) -> dict[str, np.ndarray]:
    return {"−∞": np.isneginf(numbers), "∞": np.isposinf(numbers), "missing": np.isnan(numbers)}
