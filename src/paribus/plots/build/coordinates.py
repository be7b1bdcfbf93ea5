"""From a feature's values to a panel's coordinates: levels go in rows, numbers and dates on a scale."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np

from paribus.data.axes import Axis
from paribus.data.columns import Column
from paribus.data.distributions import Distribution
from paribus.diagnostics.words import amount, level_name, place_name, spell, spell_share
from paribus.plots.build.cropping import knee_of, without_outliers, without_thin_tails
from paribus.plots.build.levels import evident_order
from paribus.plots.build.limits import extent, level_ruler
from paribus.plots.palette import DISTINCT, MARKS
from paribus.plots.panels import ColourScale, Density, Ruler
from paribus.runtime.checks import check_count
from paribus.runtime.phrases import series_of

_DAY = 86_400.0
_SECONDS = {"day": _DAY, "hour": 3_600.0, "minute": 60.0, "second": 1.0, "millisecond": 1e-3}
# As shares of the scale's length: the margin at its ends, and how far a mark stands from it.
_MARGIN, _MARK_GAP = 0.025, 0.13
_BINS = 40


@dataclass(frozen=True, eq=False)
class Coordinates:
    """One feature's axis in a panel, and the way from its values to places on that axis."""

    ruler: Ruler
    rows: Mapping[Hashable, int] | None = None  # of the levels that are shown; None stands for missing
    weights: np.ndarray | None = None  # of those levels
    unit: str = "day"  # of dates and durations
    origin: Any = 0  # subtracted from numbers that differ only in their last digits
    crop: tuple[float, float] = (-np.inf, np.inf)  # the range that is shown, if far ends are cut off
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

    def name_of(self, place: float) -> str:
        ruler = self.ruler
        length = float(np.ptp([*ruler.limits, place]))
        return ruler.named_places.get(place) or place_name(place, length, is_date=ruler.kind == "date")

    def on_scale(self, column: Column) -> np.ndarray:
        """The points that a line may join, from left to right."""
        if self.rows is not None:
            return np.zeros(0, int)
        numbers = _numbers(column, self.unit, self.origin)
        finite = np.flatnonzero(np.isfinite(numbers))
        return finite[np.argsort(numbers[finite], kind="stable")]

    def weighted_by(self, axis: Axis) -> "Coordinates":
        """With the weights that this axis gives the levels."""
        if self.rows is None:
            return self
        places = self.place(axis.column)
        placed = np.isfinite(places)
        return replace(
            self, weights=np.bincount(places[placed].astype(int), axis.weights[placed], len(self.rows))
        )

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
            start, end = np.clip(edges[[0, -1]], *self.ruler.limits)
            # On a cropped or log axis a bin can be drawn so wide that it hides several points' weights.
            shares = np.diff(self.ruler.forward(np.clip(edges, start, end))) / (self._length or 1)
            order = self.on_scale(axis.column)
            places = self.place(axis.column)[order]
            if (np.histogram(places, edges)[0] > 1)[shares > 0.06].any():
                edges, heights = self._rebinned(places, axis.weights[order])
        return self.density(label, edges, heights, axis.weights[-1] if axis.has_missing else 0.0)

    def _rebinned(self, places: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Bins that are drawn equally wide. Each point's weight is spread halfway to its neighbours."""
        start, end = self.ruler.forward(np.clip(places[[0, -1]], *self.crop))
        edges = self.ruler.inverse(np.linspace(start, end, _BINS + 1))
        cuts = np.concatenate([places[:1], places[:-1] + np.diff(places) / 2, places[-1:]])
        return edges, np.diff(np.interp(edges, cuts, np.append(0, np.cumsum(weights))))

    @property
    def _length(self) -> float:
        return float(np.ptp(self.ruler.forward(self.ruler.limits)))

    def bars_at(self, places: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
        """The starts and ends of bars that are drawn this share of the ruler wide."""
        middles, half = self.ruler.forward(places), share * self._length / 2
        return self.ruler.inverse(middles - half), self.ruler.inverse(middles + half)

    def density(self, label: str, edges: np.ndarray, heights: np.ndarray, missing: float) -> Density:
        starts, ends, tallest = edges[:-1], edges[1:], float(heights.max(initial=0) or missing)
        if edges[0] == edges[-1] or len(heights) <= 12:
            # A few whole numbers: slim bars at the values say more than a wall of wide ones.
            middles = (starts + ends) / 2
            in_view = middles == np.clip(np.clip(middles, *self.ruler.limits), *self.ruler.span)
            middles, heights = middles[in_view], heights[in_view]
            gaps = np.diff(self.ruler.forward(middles[heights > 0])) / self._length
            starts, ends = self.bars_at(middles, min(0.036, 0.8 * gaps[gaps > 0].min(initial=1)))
        starts, ends = np.clip(np.clip([starts, ends], *self.ruler.limits), *self.ruler.span)
        for place in (place for place, name in self.ruler.marks if name == "missing"):
            start, end = self.bars_at(np.array([place]), 0.024)
            starts, ends = np.append(starts, start), np.append(ends, end)
            heights = np.append(heights, missing)
        return Density(label, starts, ends, heights, tallest)


def coordinates_of(
    axes: Sequence[Axis],
    effect: np.ndarray | None,
    most: int,
    binned: Sequence[bool] = (),
    *,
    logx: bool | None = False,
    cut_tails: bool = False,
    including: Column | None = None,
) -> Coordinates:
    """Coordinates for all these grids of one feature. `effect`, along the first, sorts unordered levels.

    `binned` says of each grid whether its points are the edges of quantile bins. The values of `including`
    have a place whatever their weight. The other options are those of `continuous_coordinates`.
    """
    first, columns = axes[0], [axis.column for axis in axes]
    weights = [axis.weights for axis in axes]
    if first.kind == "level":
        return level_coordinates(
            first.label, columns, weights, None if first.ordered else effect, most, including
        )
    columns += [] if including is None else [including]
    return continuous_coordinates(first.label, columns, weights, binned, logx=logx, cut_tails=cut_tails)


def level_coordinates(
    label: str,
    columns: Sequence[Column],
    weights: Sequence[np.ndarray],
    effect: np.ndarray | None,
    most: int,
    including: Column | None = None,
) -> Coordinates:
    """The most frequent levels, and missing last. Given an `effect`, those with no evident order go by it."""
    weight_of: dict[Hashable, float] = {}
    for column, column_weights in zip(columns, weights, strict=True):
        for key, weight in zip(_keys(column), column_weights, strict=True):
            weight_of.setdefault(key, weight)
    levels = [key for key in weight_of if key is not None]
    kept = set(sorted(levels, key=lambda key: -weight_of[key])[: check_count("max_levels", most)])
    kept |= set(levels) & set(() if including is None else _keys(including))
    shown = [key for key in levels if key in kept]
    # So many levels that some are left out are codes, whose order says nothing.
    if effect is not None and len(shown) == len(levels) and (in_order := evident_order(shown)):
        shown = in_order
    elif effect is not None:
        height = dict(zip(_keys(columns[0]), np.nan_to_num(effect, nan=-np.inf), strict=True))
        shown.sort(key=lambda key: -height.get(key, -np.inf))
    if None in weight_of:
        shown.append(None)
    shown_weights = np.array([weight_of[key] for key in shown], float)
    notes = []
    if len(kept) < len(levels):
        share = spell_share(1 - shown_weights.sum() / (sum(weight_of.values()) or 1))
        notes = [f"the {len(kept)} most frequent of {len(levels):,} levels (the rest: {share} of the data)"]
    ruler = level_ruler(label, [level_name(key) for key in shown])
    return Coordinates(ruler, {key: row for row, key in enumerate(shown)}, shown_weights, notes=tuple(notes))


def continuous_coordinates(
    label: str,
    columns: Sequence[Column],
    weights: Sequence[np.ndarray | None] = (),
    binned: Sequence[bool] = (),
    *,
    logx: bool | None = False,
    cut_tails: bool = False,
) -> Coordinates:
    """A scale over the finite values, with infinite and missing ones set apart at its ends.

    Given the `weights` nearest to each column's points, a far outlier is cut off, and with `cut_tails` a
    long end with hardly any data too. Where `logx` is None, only a very skewed feature gets a log scale.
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
    ranges = []
    for grid, held, bins in zip_longest(grids, weights, binned):
        kept = grid if held is None else without_outliers(grid, held, bool(bins))
        if cut_tails and held is not None:
            kept = np.clip(kept, *without_thin_tails(grid, held, bool(bins)))
        ranges.append(kept)
    low, high = extent(ranges)
    beyond = [end for end in extent([finite]) if not low <= end <= high]
    cut = [place_name(end, float(np.ptp(finite)), is_date=first.kind == "date") for end in beyond]
    notes = [f"the {'bins run' if any(binned) else 'grid runs'} on to {series_of(cut)}"] if cut else []
    crop = (low, high) if notes else (-np.inf, np.inf)
    if low == high:
        reach = 1.0 if first.kind == "date" else abs(low) / 10 or 1.0
        low, high = low - reach, high + reach
    ruler = Ruler(label, (low, high), "date" if first.kind == "date" else "number")
    if first.kind != "date" and logx and low > 0:
        ruler = replace(ruler, log=True)
    elif first.kind != "date" and logx is not False:
        held = weights[0] if len(weights) and weights[0] is not None else np.ones(len(grids[0]))
        ruler = replace(ruler, knee=knee_of(grids[0], held, (low, high), if_skewed=not logx))
    ruler = _with_marks(ruler, [name for name, where in _marked(numbers).items() if where.any()])
    span = ruler.span if len(finite) else (low, low)
    ruler = replace(ruler, span=span, whole=bool((finite % 1 == 0).all()))
    return Coordinates(ruler, unit=unit, origin=origin, crop=crop, notes=tuple(notes))


def _with_marks(ruler: Ruler, names: Sequence[str]) -> Ruler:
    """Add margins to a ruler that ends at the data, and beyond them a place for each of these marks."""
    low, high = ruler.forward(ruler.limits)
    length = high - low
    marks, ends = [], [low, high]
    for name in names:
        side = int(name != "−∞")
        crowded = side == 1 and ends[1] > high
        ends[side] += (2 * side - 1) * _MARK_GAP * length * (1.4 if crowded else 1)
        marks.append((float(ruler.inverse(ends[side])), name))
    margins, marked = np.array([-1, 1]) * _MARGIN * length, np.not_equal(ends, [low, high])
    span = ruler.inverse(np.add([low, high], margins))
    limits = np.where(marked, ruler.inverse(ends + 2 * margins), span)
    span = np.where(marked, span, [-np.inf, np.inf])
    return replace(ruler, limits=tuple(limits.tolist()), marks=tuple(marks), span=tuple(span.tolist()))


def _origin(columns: Sequence[Column]) -> Any:
    """The lowest number, if all differ so little that floats could not place them; else 0."""
    if columns[0].kind != "number":
        return 0
    values = np.concatenate([column.data[np.isfinite(column.data)] for column in columns])
    low, high = (values.min().item(), values.max().item()) if len(values) else (0, 0)
    return low if 0 < high - low < 1e-9 * abs(low) else 0


def colour_scale_of(label: str, column: Column, as_levels: bool) -> tuple[ColourScale, np.ndarray]:
    """A colour scale for a feature, and each row's place on it: NaN for missing and for rare levels."""
    if as_levels or column.kind == "level":
        found = Distribution.of(column, None)
        coords = level_coordinates(label, [found.values], [found.weights], None, len(DISTINCT))
        rest = " (others grey)" if coords.notes else " (missing grey)" if column.missing.any() else ""
        ruler = replace(coords.ruler, label=label + rest)
        return ColourScale(ruler, DISTINCT[: max(len(ruler.names), 1)]), coords.place(column)
    coords = continuous_coordinates(label, [column.take(np.isfinite(column.floats()))])
    shades = _numbers(column, coords.unit, coords.origin)
    finite = shades[np.isfinite(shades)]
    low, high = np.quantile(finite, [0.05, 0.95], method="nearest") if len(finite) else (0, 0)
    limits = (float(low), float(high)) if low < high else coords.ruler.limits
    rest = " (missing grey)" if column.missing.any() else ""
    ruler = replace(coords.ruler, label=coords.ruler.label + rest, limits=limits)
    return ColourScale(ruler, MARKS), np.clip(shades, *limits)


def sum_by_value(column: Column, numbers: np.ndarray | None) -> tuple[Column, np.ndarray]:
    """A column's distinct values, missing among them, and the sum of any numbers over each; else counts."""
    distinct, which = np.unique(column.data, return_inverse=True)
    return column.holding(distinct), np.bincount(which, numbers, len(distinct)).astype(float)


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
