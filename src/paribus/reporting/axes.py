"""The report's grids and histograms. Unless rows are included, they hold no row's value or small count."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from paribus.data import grids
from paribus.data.axes import Axis, match_points
from paribus.data.columns import Column
from paribus.data.distributions import survey
from paribus.diagnostics.rounding import round_steps
from paribus.diagnostics.strata import FEWEST_ROWS, LevelStrata, Ranges, Strata
from paribus.methods.ale.level_order import LevelOrder
from paribus.methods.axes import build_axes, grid_choices
from paribus.methods.stratified import StratifiedRows
from paribus.reporting.subject import Subject
from paribus.runtime import limits

_CENTRAL = (0.01, 0.99)
_HEAVIEST_SHARE = 0.1  # that one range counts for when the central range is sought
_SKEWED = 0.1  # of the central range: half the rows lie within this of one end
_ALE_LEVELS = 200
_BARS = 30  # of a skewed feature's histogram


@dataclass(frozen=True, eq=False)
class HistogramBars:
    """A histogram. A bar of a single value starts and ends there, and that of missing values is missing."""

    starts: Column
    ends: Column
    weights: np.ndarray
    names: tuple[str, ...]


class Axes:
    """Makes each feature's axes. All their counts are sums of whole strata, so no difference is small."""

    def __init__(self, subject: Subject, rows: StratifiedRows) -> None:
        self._subject, self._study, self._rows = subject, subject.study, rows
        self._request = subject.request
        singles = {name: (feature,) for name, feature in subject.features.items()}
        chosen = grid_choices(subject.study, singles, self._request.grid)
        self._choices = {name: choice for name, (choice,) in chosen.items()}
        self._order = LevelOrder(subject.study)

    @property
    def overruled(self) -> bool:
        """Whether the caller asked for a kind of grid that would show rows."""
        return not self._request.include_rows and any(isinstance(one, str) for one in self._choices.values())

    def strata(self, name: Hashable) -> Strata:
        return self._rows.column(self._subject.features[name]).strata

    def can_draw(self, name: Hashable) -> bool:
        """Not for an identifier, nor where every level would have to be left out."""
        if self._subject.features[name] in self._study.catalogue.identifiers:
            return False
        strata = self.strata(name)
        return not isinstance(strata, LevelStrata) or 0 < len(strata.named) <= limits.LEVELS

    def curve(self, name: Hashable, count: int, *, for_pair: bool = False) -> Axis:
        """On the caller's grid, or else on about this many points."""
        choice, strata = self._choices[name], self.strata(name)
        # A count, or every step, suits a curve; squared, it would make a surface far too large.
        if for_pair and not isinstance(choice, np.ndarray):
            choice = None
        if self._request.include_rows or isinstance(choice, np.ndarray):
            request, grid = {name: (self._subject.features[name],)}, count if choice is None else choice
            (axis,) = build_axes(self._study, request, {name: grid}, self._request.percentiles)[name]
            return self._counted(axis)
        if isinstance(strata, Ranges):
            count = choice if isinstance(choice, int) else count
            return self.at(name, self._round_points(strata, count, exactly=isinstance(choice, int)))
        assert isinstance(strata, LevelStrata)
        return self.at(name, strata.points.take(strata.named))

    def edges(self, name: Hashable, count: int) -> Axis | None:
        """The edges of ALE's bins, or the levels in its order; None if they are too few or too many."""
        strata = self.strata(name)
        if isinstance(strata, Ranges):
            points = self._central(strata)
            if len(points) > count:
                kept = strata.cuts.data[strata.quantile_cuts(count)]
                between = kept[(points.data[0] < kept) & (kept < points.data[-1])]
                points = points.holding(np.union1d(points.data[[0, -1]], between))
        else:
            assert isinstance(strata, LevelStrata)
            points = strata.points.take(strata.named)
            points = points.take(np.isfinite(points.floats()))
            are_levels = points.kind == "level" or self._subject.features[name].as_levels
            if 1 < len(points) <= _ALE_LEVELS and are_levels and not points.ordered:
                points = self._order.arrange(self._subject.features[name], points)
        return replace(self.at(name, points), trimmed=0.0) if 1 < len(points) <= _ALE_LEVELS else None

    def at(self, name: Hashable, points: Column) -> Axis:
        feature = self._subject.features[name]
        (found,) = survey(self._study.data, [feature])
        return self._counted(grids.make_axis(self._study.context.table, feature, points, found))

    def _counted(self, axis: Axis) -> Axis:
        """With the counts that a plot states taken from the strata. Those along a scale are never stated."""
        strata = self.strata(axis.feature.name)
        if isinstance(strata, LevelStrata):
            # A level that is too rare to name, and that the caller listed, is given no weight.
            places = match_points(strata.points.take(strata.named), axis.column)
            weights = np.append(strata.weights[strata.named], 0.0)[places]
            return replace(axis, weights=weights, histogram=None, trimmed=0.0)
        assert isinstance(strata, Ranges)
        weights = axis.weights * self._rows.n_drawn / self._study.data.n_rows
        weights[axis.column.missing] = strata.weights[-1] if strata.has_missing else 0.0
        present = axis.column.data[np.isfinite(axis.column.data)]
        if not len(present):
            return replace(axis, weights=weights, trimmed=0.0)
        first, last = np.searchsorted(strata.cuts.data, [present.min(), present.max()])
        first += first < last and strata.cuts.data[first] == present.min() and strata.highest[first] is None
        share = strata.weights[first : last + 1].sum() / strata.weights[: strata.n_ordered].sum()
        return replace(axis, weights=weights, trimmed=1 - share)

    def _central(self, strata: Ranges) -> Column:
        """The values within the central range that may be shown: the cuts, and any common extreme."""
        weights = strata.weights[: strata.n_ordered]
        if self._request.percentiles is None:  # or one value, usually zero, would crowd the others out
            weights = np.minimum(weights, _HEAVIEST_SHARE * weights.sum())
        values = [strata.lowest[0], *strata.cuts.data, strata.highest[-1]]
        known = [k for k, value in enumerate(values) if value is not None and np.isfinite(value)]
        if not known:
            return _column(strata, [])
        data, first = np.unique(_column(strata, [values[k] for k in known]).data, return_index=True)
        shares = (np.append(0, np.cumsum(weights)) / weights.sum())[known][first]
        low, high = (int(np.abs(shares - share).argmin()) for share in self._request.percentiles or _CENTRAL)
        return strata.cuts.holding(data[low : high + 1])

    def _round_points(self, strata: Ranges, count: int, *, exactly: bool) -> Column:
        central, common = self._central(strata), strata.common.data
        if 0 < len(common) <= count:
            is_wanted = (central.data[0] <= common) & (common <= central.data[-1])
            data = common if self._request.percentiles is None or not is_wanted.any() else common[is_wanted]
        elif len(central) < 2:
            data = strata.points.data[: strata.n_ordered]
        elif exactly:
            data = grids.even_steps(central, count).data
        else:
            ends, dense = central.data[[0, -1]], central.data[:0]
            if _is_skewed(strata, central):
                count //= 2
                dense = strata.cuts.data[strata.quantile_cuts(count)]
                dense = dense[(ends[0] < dense) & (dense < ends[1])]
            data = np.unique(np.concatenate([ends, dense, round_steps(central, ends[0], ends[1], count)]))
        points = strata.cuts.holding(data)
        return points.with_missing_last() if strata.has_missing else points

    def bars(self, name: Hashable) -> HistogramBars | None:
        """None for levels, which are counted on their axis."""
        strata = self.strata(name)
        if not isinstance(strata, Ranges):
            return None
        if len(strata.common) == 0 or strata.n_ordered > 2 * len(strata.common):
            central = self._central(strata)
            if len(central) > 1 and _is_skewed(strata, central):
                strata = strata.merged(strata.quantile_cuts(_BARS))
            else:
                is_end = np.isin(strata.cuts.data, [*central.data[:1], *central.data[-1:]])
                strata = strata.merged(np.flatnonzero(strata.even | is_end))
        starts, ends = [strata.lowest[0], *strata.cuts.data], [*strata.cuts.data, strata.highest[-1]]
        for place in np.flatnonzero(strata.single[: strata.n_ordered]):
            starts[place] = ends[place] = strata.lowest[place]
        # An open range has no bar.
        kept = [k for k in range(strata.n_ordered) if starts[k] is not None and ends[k] is not None]
        low, high = (_column(strata, [side[k] for k in kept]) for side in (starts, ends))
        if strata.has_missing:
            kept, low, high = [*kept, len(strata) - 1], low.with_missing_last(), high.with_missing_last()
        return HistogramBars(low, high, strata.weights[kept], tuple(strata.names[k] for k in kept))

    def has_rows_in_each_group(self, axis: Axis) -> bool:
        """Whether each group has enough rows, or none, in each of ALE's bins."""
        groups = self._rows.groups
        if groups is None:
            return True
        column = self._rows.block.column(axis.feature)
        if axis.kind == "level":
            bins = match_points(axis.column, column)
        else:
            edges = axis.column.data
            inside = (edges[0] <= column.data) & (column.data <= edges[-1])
            bins = np.where(inside, np.searchsorted(edges[1:-1], column.data), -1)
        rows = np.bincount((bins * len(groups.strata) + groups.codes)[bins >= 0])
        return not ((rows > 0) & (rows < FEWEST_ROWS)).any()


def _column(strata: Ranges, values: Sequence[object]) -> Column:
    return strata.cuts.holding(np.array(values, strata.cuts.data.dtype))


def _is_skewed(strata: Ranges, central: Column) -> bool:
    below = np.cumsum(strata.rows[: strata.n_ordered])
    median = strata.points.floats()[np.searchsorted(below, below[-1] / 2)]
    low, high = central.floats()[[0, -1]]
    return bool(min(median - low, high - median) < _SKEWED * (high - low))
