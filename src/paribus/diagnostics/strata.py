"""A column's rows in strata that are safe to publish: five rows or more each, with round limits.

Whatever is counted by whole strata can be added and subtracted without leaving a smaller count.
"""

from abc import ABC, abstractmethod
from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from paribus.data.axes import match_points
from paribus.data.columns import Column, objects
from paribus.data.distributions import Distribution
from paribus.diagnostics.rounding import round_steps, round_within
from paribus.diagnostics.words import spell

FEWEST_ROWS = 5

_MOST_QUANTILES, _ROWS_A_QUANTILE = 100, 15
_EVEN_STEPS = 50  # at most, over the central range; they give a histogram its bars
_TAILS = np.array([0.0002, 0.0005, 0.001, 0.002, 0.005])  # shares of the rows, at each end
_NEARLY_ALL = 0.95
_LISTED_LEVELS = 4


@dataclass(frozen=True, eq=False)
class Strata(ABC):
    """The strata of one column, in order, with that of missing values last."""

    points: Column  # a level, or a round value from within each stratum
    rows: np.ndarray  # (strata,): how many have any weight
    weights: np.ndarray  # (strata,)
    catch_all: int | None  # the stratum that takes in the rows that are too few for one of their own

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def has_missing(self) -> bool:
        """Whether missing values have a stratum of their own."""
        return bool(self.points.missing[-1:].any())

    @property
    @abstractmethod
    def n_ordered(self) -> int:
        """How many of the first strata lie in an order, so that neighbours form a stretch."""

    @abstractmethod
    def assign(self, column: Column) -> np.ndarray:
        """Each row's stratum."""

    @abstractmethod
    def name(self, first: int, last: int) -> str:
        """These strata and those between, in words that can follow "is": "18 to 26", "above 0.5"."""

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.name(place, place) for place in range(len(self)))

    @property
    @abstractmethod
    def single(self) -> np.ndarray:
        """(strata,): whether all its rows have the value of its point."""

    def as_levels(self) -> Column:
        """A level for each stratum: its own value if it has just one, and otherwise its name."""
        is_value = self.single & ~self.points.missing & (self.points.kind in ("level", "number"))
        levels = np.where(is_value, objects(self.points.values()), objects(self.names))
        codes = np.arange(len(self), dtype=np.int32)
        return Column(self.points.name, codes, levels, ordered=self.n_ordered > 0)


@dataclass(frozen=True, eq=False)
class LevelStrata(Strata):
    """A stratum for each common level. Rare levels share one, or join the smallest if still too few."""

    pooled: bool  # the catch-all is a stratum of rare levels alone, and its point stands for no level

    @property
    def n_ordered(self) -> int:
        return len(self) - self.has_missing if self.points.ordered and self.catch_all is None else 0

    @property
    def single(self) -> np.ndarray:
        return np.arange(len(self)) != self.catch_all

    @property
    def named(self) -> np.ndarray:
        """The strata that have a level of their own, or are that of missing values."""
        every = np.arange(len(self))
        return every[every != self.catch_all] if self.pooled else every

    def assign(self, column: Column) -> np.ndarray:
        named, others = self.named, self.catch_all or 0
        if not len(named):
            return np.full(len(column), others)
        return np.append(named, others)[match_points(self.points.take(named), column)]

    def name(self, first: int, last: int) -> str:
        if self.pooled and first == self.catch_all:
            return "a rare level"
        levels = self.points.take(slice(first, last + 1))
        words = [
            "missing" if gap else spell(v) for v, gap in zip(levels.values(), levels.missing, strict=True)
        ]
        if len(words) > _LISTED_LEVELS:
            return f"{words[0]} to {words[-1]}"
        return " or ".join([*words, "a rare level"] if first == self.catch_all else words)


@dataclass(frozen=True, eq=False)
class Ranges(Strata):
    """Numbers, dates or durations, in the ranges (-inf, first cut], (first, second], ..., (last, inf)."""

    cuts: Column
    even: np.ndarray  # (cuts,): whether each is one of a run of even steps
    # For each range, its lowest and its highest value if enough rows share that, and otherwise None.
    lowest: tuple[Any, ...]
    highest: tuple[Any, ...]
    common: Column  # the values that enough rows share, if nearly all rows have one of them; else none

    @property
    def n_ordered(self) -> int:
        return len(self.cuts) + 1

    @property
    def single(self) -> np.ndarray:
        ends = zip(self.lowest, self.highest, strict=True)
        single = [low is not None and low == high for low, high in ends] + [True] * self.has_missing
        return np.array(single) & (np.arange(len(self)) != self.catch_all)

    def assign(self, column: Column) -> np.ndarray:
        gap = len(self) - 1 if self.catch_all is None else self.catch_all
        return np.where(column.missing, gap, np.searchsorted(self.cuts.data, column.data))

    def name(self, first: int, last: int) -> str:
        if first == self.n_ordered:
            return "missing"
        low, high = self.lowest[first], self.highest[last]
        if low is not None and high is not None:
            words = self._spell(low) if low == high else f"{self._spell(low)} to {self._spell(high)}"
        else:
            limits = []
            if first > 0:
                limits.append(f"above {self._spell(self.cuts.data[first - 1])}")
            if last < len(self.cuts):
                limits.append(f"at most {self._spell(self.cuts.data[last])}")
            words = " and ".join(limits) or "any value"
        takes_missing = self.catch_all in range(first, last + 1)
        return f"{words} (or missing)" if takes_missing else words

    def _spell(self, value: Any) -> str:
        text = spell(self.cuts.holding(np.array([value])).values()[0])
        return text.replace("-", "−") if self.cuts.kind == "number" else text

    def quantile_cuts(self, count: int) -> np.ndarray:
        """Which cuts give about `count` ranges of equal size, or keep all if they are no more."""
        rows = self.rows[: self.n_ordered]
        if len(rows) <= count:
            return np.arange(len(self.cuts))
        # A value that would fill several ranges gets one, and the others share the rest.
        most = rows.sum() / count
        for _ in range(3):
            most = np.minimum(rows, most).sum() / count
        filled = np.cumsum(np.minimum(rows, most))
        targets = filled[-1] * np.arange(1, count) / count
        return np.unique(np.abs(filled[:-1, None] - targets).argmin(axis=0))

    def merged(self, kept: np.ndarray) -> "Ranges":
        """The wider ranges that remain when only these cuts are kept, given by their rising positions."""
        firsts, lasts = np.append(0, kept + 1), np.append(kept, len(self.cuts))
        below = np.cumsum(self.rows[: self.n_ordered])
        middles = np.searchsorted(below, (below[firsts] - self.rows[firsts] + below[lasts]) / 2)
        gap = np.arange(self.n_ordered, len(self))
        return Ranges(
            points=self.points.take(np.append(middles, gap)),
            rows=np.add.reduceat(self.rows, np.append(firsts, gap)),
            weights=np.add.reduceat(self.weights, np.append(firsts, gap)),
            catch_all=None if self.catch_all is None else int(np.searchsorted(kept, self.catch_all)),
            cuts=self.cuts.take(kept),
            even=self.even[kept],
            lowest=tuple(self.lowest[first] for first in firsts),
            highest=tuple(self.highest[last] for last in lasts),
            common=self.common,
        )


def stratify(
    column: Column,
    weights: np.ndarray | None,
    *,
    as_levels: bool = False,
    fewest: int = FEWEST_ROWS,
    name_values: bool = True,
) -> Strata:
    """The strata of a column. `fewest` is the number of rows that a level needs in order to be named.

    Without `name_values` even a common number is known only by round limits, as suits a prediction.
    """
    counted = Distribution.of(column if weights is None else column.take(weights > 0), None)
    strata: Strata
    has_no_range = counted.weights.sum() < FEWEST_ROWS or not len(counted.finite().values)
    if as_levels or column.levels is not None or has_no_range:
        strata = _levels(counted, fewest)
    else:
        strata = _ranges(counted, name_values)
    if weights is None:
        return strata
    return replace(strata, weights=np.bincount(strata.assign(column), weights, len(strata)))


def _levels(counted: Distribution, fewest: int) -> LevelStrata:
    common = counted.weights >= fewest
    points, rows = counted.values.take(common), counted.weights[common]
    own_gap = counted.missing >= fewest
    rare = counted.weights[~common].sum() + (0 if own_gap else counted.missing)
    pooled = bool(rare >= fewest or (rare and not len(rows) and not own_gap))
    catch_all = len(rows) if pooled else None
    if pooled:
        points = points.holding(np.append(points.data, np.zeros(1, points.data.dtype)))
        rows = np.append(rows, rare)
    if own_gap:
        points, rows = points.with_missing_last(), np.append(rows, counted.missing)
    if rare and not pooled:
        catch_all = int(rows.argmin())
        rows[catch_all] += rare
    return LevelStrata(points=points, rows=rows.astype(int), weights=rows, catch_all=catch_all, pooled=pooled)


def _ranges(counted: Distribution, name_values: bool) -> Ranges:
    cuts, even = _cuts(counted, name_values)
    values, below = counted.values.data, counted.cumulative
    bounds = np.concatenate([[0], np.searchsorted(values, cuts, side="right"), [len(values)]])
    firsts, lasts, rows = bounds[:-1], bounds[1:] - 1, np.diff(below[bounds])
    # A point lies among the middle rows of its range, where a far outlier cannot pull it.
    inner = [np.searchsorted(below[1:], below[firsts] + share * rows) for share in (0.25, 0.75)]
    apart = inner[0] < inner[1]
    finite = counted.finite().values.data
    low, high = (
        np.clip(values[np.where(apart, middle, end)], finite[0], finite[-1])
        for middle, end in zip(inner, (firsts, lasts), strict=True)
    )
    points, catch_all = counted.values.holding(round_within(counted.values, low, high)), None
    if counted.missing >= FEWEST_ROWS:
        points, rows = points.with_missing_last(), np.append(rows, counted.missing)
    elif counted.missing:
        catch_all = int(np.searchsorted(np.cumsum(rows), rows.sum() / 2))
        rows[catch_all] += counted.missing
    common = (counted.weights >= FEWEST_ROWS) & name_values
    is_discrete = counted.weights[common].sum() >= _NEARLY_ALL * below[-1]
    return Ranges(
        points=points,
        rows=rows.astype(int),
        weights=rows,
        catch_all=catch_all,
        cuts=counted.values.holding(cuts),
        even=even,
        lowest=tuple(values[rank] if common[rank] else None for rank in firsts),
        highest=tuple(values[rank] if common[rank] else None for rank in lasts),
        common=counted.values.take(common & np.isfinite(values) & is_discrete),
    )


def _cuts(counted: Distribution, name_values: bool) -> tuple[np.ndarray, np.ndarray]:
    """Cuts that leave enough rows between them, and which of them are even steps."""
    finite = counted.finite()
    column, values, total = finite.values, finite.values.data, finite.cumulative[-1]
    count = int(np.clip(total // _ROWS_A_QUANTILE, 4, _MOST_QUANTILES))

    # A common value is set apart from its neighbours on both sides.
    common = finite.weights >= FEWEST_ROWS
    heavy = common if common.sum() <= _MOST_QUANTILES else finite.weights >= total / _MOST_QUANTILES
    heavy = heavy & common
    after = np.flatnonzero(heavy[:-1] | heavy[1:])
    between = round_within(column, values[after], values[after + 1])
    beside = np.where(common[after] & name_values, values[after], between)

    bottom, top = values[finite.ranks([0.01, 0.99])]
    steps = round_steps(column, bottom, top, min(_EVEN_STEPS, count))

    middle = np.arange(1, count) / count
    tails = np.append(_TAILS, 1.5 * FEWEST_ROWS / total)
    shares = np.concatenate([middle, tails, 1 - tails])
    slack = 0.3 * np.minimum(1 / count, np.minimum(shares, 1 - shares))
    low, high = values[finite.ranks(shares - slack)], values[finite.ranks(shares + slack)]
    quantiles = round_within(column, low[low < high], high[low < high])

    # A candidate is kept unless it comes too close to an earlier one.
    candidates = np.concatenate([beside, steps, quantiles])
    rows_below = counted.cumulative[np.searchsorted(counted.values.data, candidates, side="right")]
    taken, kept = [0.0, counted.cumulative[-1]], []
    for number, rows in enumerate(rows_below.tolist()):
        place = max(bisect_left(taken, rows), 1)
        if min(rows - taken[place - 1], taken[place] - rows) >= FEWEST_ROWS:
            taken.insert(place, rows)
            kept.append(number)
    order = np.array(kept, int)[np.argsort(rows_below[kept])]
    return candidates[order], np.isin(rows_below[order], rows_below[len(beside) : len(beside) + len(steps)])
