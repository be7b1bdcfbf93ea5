"""The segments of the data that a search tries: levels and stretches of one column, and boxes of two."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import combinations
from math import prod

import numpy as np
from scipy import special

from paribus.diagnostics.strata import FEWEST_ROWS, Ranges, Strata
from paribus.runtime.jit import kernel

_PAIR_RANGES, _PAIR_LEVELS = 12, 15  # of each side of a box
# Small segments are many, and would use up the chance of a false alarm. So between these shares of the rows,
# a segment's priority is in proportion to its size.
_SMALL, _LARGE = 0.002, 0.1
_TYPICAL_THRESHOLD = 4.3  # in standard errors; how much overlapping tests share depends a little on it


class SegmentKind(IntEnum):
    """Segments of a simple kind are few, so less evidence is needed of them."""

    LEVEL = 0  # one level, group or common value, or missing
    END = 1  # a stretch from one end of the range
    STRETCH = 2
    CORNER = 3  # of two columns, each at a level or an end
    BOX = 4


@dataclass(frozen=True)
class Condition:
    """That a column is in one of the strata from `first` to `last`."""

    key: Hashable
    label: str
    words: str  # "18 to 26"
    first: int
    last: int

    def __str__(self) -> str:
        return f"{self.label} is {self.words}"


@dataclass(frozen=True)
class Segment:
    """The rows that meet one condition, or two."""

    conditions: tuple[Condition, ...]
    n_rows: int

    def __str__(self) -> str:
        return " and ".join(map(str, self.conditions))


@dataclass(frozen=True, eq=False)
class Stratified:
    """A column, as the stratum of each row."""

    key: Hashable
    label: str
    strata: Strata
    codes: np.ndarray

    def condition(self, first: int, last: int) -> Condition:
        return Condition(self.key, self.label, self.strata.name(first, last), first, last)

    def meets(self, condition: Condition) -> np.ndarray:
        return (self.codes >= condition.first) & (self.codes <= condition.last)

    def describing(self, rows: np.ndarray) -> Condition | None:
        """The condition that exactly these rows meet, if there is one."""
        first, last = int(self.codes[rows].min()), int(self.codes[rows].max())
        if first < last and last >= self.strata.n_ordered:
            return None
        condition = self.condition(first, last)
        return condition if np.array_equal(self.meets(condition), rows) else None


@dataclass(frozen=True, eq=False)
class _Spans:
    """What is tried along one column. Each span is a run of cells, and each cell holds some strata."""

    column: Stratified
    cell_of: np.ndarray  # (strata,)
    starts: np.ndarray  # (spans,): the first cell of each
    stops: np.ndarray  # and the one after its last
    rows: np.ndarray
    kinds: np.ndarray
    tests: np.ndarray  # how much of an independent test each is, since neighbours share most of their rows

    @classmethod
    def of(cls, column: Stratified, *, coarse: bool) -> "_Spans":
        strata = column.strata
        cell_of, n_ordered = _coarse_cells(strata) if coarse else (np.arange(len(strata)), strata.n_ordered)
        sizes = np.bincount(cell_of, strata.rows)
        starts, stops = np.triu_indices(n_ordered + 1, 1)
        levels = np.arange(n_ordered, min(len(sizes), n_ordered + _PAIR_LEVELS) if coarse else len(sizes))
        starts, stops = np.append(starts, levels), np.append(stops, levels + 1)
        partial = stops - starts < len(sizes)
        starts, stops = starts[partial], stops[partial]
        below = np.append(0, np.cumsum(sizes))
        rows = below[stops] - below[starts]

        one_value = np.bincount(cell_of) == 1
        if isinstance(strata, Ranges):
            one_value[cell_of[~strata.single]] = False
        is_level = (stops - starts == 1) & one_value[starts]
        is_end = (starts == 0) | (stops == n_ordered)
        # How many rows a limit passes when it moves by one cell. Those of the whole range cannot move.
        moved = np.concatenate([[np.inf], (sizes[:-1] + sizes[1:]) / 2, [np.inf]])
        moved[n_ordered:] = np.inf
        contrast = rows * (1 - rows / below[-1])
        tests = _share_of_a_test(moved[starts] / contrast) * _share_of_a_test(moved[stops] / contrast)
        return cls(
            column=column,
            cell_of=cell_of,
            starts=starts,
            stops=stops,
            rows=rows,
            kinds=np.select([is_level, is_end], [SegmentKind.LEVEL, SegmentKind.END], SegmentKind.STRETCH),
            tests=np.where(is_level, 1, tests),
        )

    def condition(self, span: int) -> Condition:
        strata = np.flatnonzero((self.cell_of >= self.starts[span]) & (self.cell_of < self.stops[span]))
        return self.column.condition(int(strata[0]), int(strata[-1]))


def _coarse_cells(strata: Strata) -> tuple[np.ndarray, int]:
    """Each stratum's cell along a side of a box, and how many of the cells lie in order."""
    if isinstance(strata, Ranges):
        kept = strata.quantile_cuts(2 * _PAIR_RANGES if strata.single.all() else _PAIR_RANGES)
        cell_of = np.searchsorted(kept, np.arange(len(strata)))
        cell_of[strata.n_ordered :] = len(kept) + 1
        return cell_of, len(kept) + 1
    if len(strata) <= _PAIR_LEVELS:
        return np.arange(len(strata)), strata.n_ordered
    ranks = np.argsort(np.argsort(-strata.rows, kind="stable"))
    return np.minimum(ranks, _PAIR_LEVELS), 0  # the last cell takes the small levels, and is not tried


def _share_of_a_test(step: np.ndarray) -> np.ndarray:
    """For a limit that can move by this share of a segment's rows: Siegmund's correction for a scan."""
    half = _TYPICAL_THRESHOLD * np.sqrt(np.minimum(step, 1e6)) / 2
    normal, density = special.ndtr(half), np.exp(-(half**2) / 2) / np.sqrt(2 * np.pi)
    return np.asarray(2 * half * (normal - 0.5) / (half * normal + density))


class Scan:
    """All the segments of one column or of one pair, with a quick way to sum over each.

    Attributes
    ----------
    rows, kinds, tests : ndarray of shape (segments,)
        Each segment's number of rows, its `SegmentKind`, and how much of an independent test it is.
    """

    def __init__(self, *sides: _Spans) -> None:
        self._sides = sides
        self._n_cells = tuple(int(side.cell_of.max()) + 1 for side in sides)
        self._cells = sides[0].column.codes  # each row's; small integers, as there are many scans
        if len(sides) == 1:
            self._tried = np.arange(len(sides[0].rows))
            self.rows, self.kinds, self.tests = sides[0].rows, sides[0].kinds, sides[0].tests
            return
        first, second = sides
        cells = (first.cell_of * self._n_cells[1])[first.column.codes] + second.cell_of[second.column.codes]
        self._cells = cells.astype(np.min_scalar_type(prod(self._n_cells)))
        rows = self._all_sums(np.ones((1, len(self._cells))))[0]
        # A box must leave enough of each side's rows outside it, or a subtraction would count the few.
        fewest = np.minimum(rows, np.minimum(first.rows[:, None], second.rows) - rows)
        self._tried = np.flatnonzero(fewest >= FEWEST_ROWS)
        is_box = np.maximum.outer(first.kinds, second.kinds) == SegmentKind.STRETCH
        self.rows = rows.ravel()[self._tried]
        self.kinds = np.where(is_box, SegmentKind.BOX, SegmentKind.CORNER).ravel()[self._tried]
        self.tests = np.outer(first.tests, second.tests).ravel()[self._tried]

    @property
    def columns(self) -> tuple[Stratified, ...]:
        return tuple(side.column for side in self._sides)

    @cached_property
    def priorities(self) -> np.ndarray:
        """(segments,): each one's weight among those of its kind, in a test of them all."""
        return np.clip(self.rows / len(self._cells), _SMALL, _LARGE)

    @cached_property
    def priority_sums(self) -> np.ndarray:
        """(kinds,): the sum of those weights over the independent tests."""
        return np.bincount(self.kinds, self.tests * self.priorities, len(SegmentKind))

    def sums(self, amounts: np.ndarray) -> np.ndarray:
        """From (amounts, rows) to (amounts, segments)."""
        return self._all_sums(amounts).reshape(len(amounts), -1).take(self._tried, axis=1)

    def sums_of(self, amounts: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """As `sums`, for a few of the segments."""
        spans, first, last = self._spans(numbers), self._sides[0], self._sides[-1]
        sums = _between(self._by_cell(amounts), first.starts[spans[0]], first.stops[spans[0]], axis=1)
        if len(spans) == 1:
            return sums
        sums = _between(sums, last.starts[spans[1]], last.stops[spans[1]], axis=2)
        return sums.diagonal(axis1=1, axis2=2)

    def _by_cell(self, amounts: np.ndarray) -> np.ndarray:
        sums = np.zeros((prod(self._n_cells), len(amounts)))
        _add_by_cell(self._cells.astype(np.intp), np.ascontiguousarray(amounts, float), sums)
        return np.ascontiguousarray(sums.T).reshape(-1, *self._n_cells)

    def _all_sums(self, amounts: np.ndarray) -> np.ndarray:
        """(amounts, *spans of each side)."""
        sums = self._by_cell(amounts)
        for axis, side in enumerate(self._sides, 1):
            sums = _between(sums, side.starts, side.stops, axis)
        return sums

    def _spans(self, numbers: np.ndarray | int) -> tuple[np.ndarray, ...]:
        """For each side, the spans of these segments."""
        return tuple(
            map(np.asarray, np.unravel_index(self._tried[numbers], [len(s.rows) for s in self._sides]))
        )

    def segment(self, number: int) -> tuple[Segment, np.ndarray]:
        """One of the segments, and whether each row is in it."""
        spans = self._spans(number)
        conditions = tuple(side.condition(int(span)) for side, span in zip(self._sides, spans, strict=True))
        inside = [column.meets(one) for column, one in zip(self.columns, conditions, strict=True)]
        return Segment(conditions, int(self.rows[number])), np.all(inside, axis=0)

    def beside(self, segment: Segment) -> tuple[np.ndarray, np.ndarray]:
        """(segments,) twice: whether each overlaps, and whether it touches, one of the same single column."""
        side, condition = self._sides[0], segment.conditions[0]
        if len(self._sides) > 1 or len(segment.conditions) > 1 or condition.key != side.column.key:
            return np.zeros(len(self.rows), bool), np.zeros(len(self.rows), bool)
        touching = (side.starts == condition.last + 1) | (side.stops == condition.first)
        touching &= np.maximum(side.stops, condition.last + 1) <= side.column.strata.n_ordered
        return (side.starts <= condition.last) & (side.stops > condition.first), touching


@kernel
def _add_by_cell(cells: np.ndarray, amounts: np.ndarray, sums: np.ndarray) -> None:
    """As `np.bincount` for each of (amounts, rows), but in one pass."""
    for row in range(len(cells)):
        for amount in range(len(amounts)):
            sums[cells[row], amount] += amounts[amount, row]


def _between(sums: np.ndarray, starts: np.ndarray, stops: np.ndarray, axis: int) -> np.ndarray:
    """From sums by cell along an axis, to sums over runs of cells."""
    below = np.concatenate([np.zeros_like(sums.take([0], axis)), sums.cumsum(axis)], axis)
    return below.take(stops, axis) - below.take(starts, axis)


def scans_of(columns: Sequence[Stratified], paired: Sequence[Stratified] = ()) -> list[Scan]:
    """A scan of each column, and one of each pair among `paired`."""
    coarse = [_Spans.of(column, coarse=True) for column in paired]
    scans = [Scan(_Spans.of(column, coarse=False)) for column in columns]
    scans += [Scan(first, second) for first, second in combinations(coarse, 2)]
    return [scan for scan in scans if len(scan.rows)]
