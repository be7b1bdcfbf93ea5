"""How a feature's weight is spread over its values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from paribus.data.axes import Feature
from paribus.data.columns import Column, objects
from paribus.data.rows import Block, Dataset
from paribus.runtime import limits
from paribus.runtime.workers import run

# A column that shows no more distinct values than this in the sample is counted over all rows.
FEW_VALUES = 1_000
_FEW_LEVELS = 100  # no more than a curve has points, so never too many to sweep
_ROWS_FOR_THREADS = 50_000  # a shorter column is sorted before another thread has taken it up


@dataclass(frozen=True, eq=False)
class Distribution:
    """Distributions of blocks add up to that of their rows together. Rows of no weight are left out."""

    values: Column  # distinct and ascending, or the levels in use; none missing
    weights: np.ndarray
    missing: float

    @classmethod
    def of(cls, column: Column, weights: np.ndarray | None) -> "Distribution":
        if column.levels is not None:
            totals = np.bincount(column.data + 1, weights, len(column.levels) + 1).astype(float)
            used = np.flatnonzero(totals[1:]).astype(np.int32)
            return cls(column.holding(used), totals[1:][used], totals[0])
        if not len(column):
            return cls(column, np.zeros(0), 0.0)
        order = None if weights is None else np.argsort(column.data)
        data = np.sort(column.data) if order is None else column.data[order]
        count = len(data) - (np.count_nonzero(np.isnan(data)) if np.isnan(data[-1]) else 0)  # gaps sort last
        changes = np.ones(count + 1, bool)
        np.not_equal(data[1:count], data[: max(count - 1, 0)], out=changes[1:count])
        bounds = np.flatnonzero(changes)  # where each distinct value starts, then where the last one ends
        values = column.holding(data[:count] if len(bounds) > count else data.take(bounds[:-1]))
        if data.dtype.kind == "f":
            values.data[:] += 0  # or the order of the rows would choose between 0.0 and -0.0
        if weights is None:
            below = bounds.astype(float)
            found = cls(values, below[1:] - below[:-1], float(len(data) - count))
            vars(found)["cumulative"] = below  # known already, and slow to sum
            return found
        weights = weights[order]
        totals = np.add.reduceat(weights[:count], bounds[:-1]) if count else np.zeros(0)
        return cls(values.take(totals > 0), totals[totals > 0], weights[count:].sum())

    @classmethod
    def of_gaps(cls, missing: float) -> "Distribution":
        """Of a column in which only the weight of the missing values was counted."""
        return cls(Column(None, np.zeros(0)), np.zeros(0), missing)

    def __add__(self, other: "Distribution") -> "Distribution":
        marker = (self if self.missing else other).values.marker
        if not len(other.values) or not len(self.values):
            kept = self if len(self.values) else other
            return replace(
                kept, values=replace(kept.values, marker=marker), missing=self.missing + other.missing
            )
        joined = self.values.joined(other.values)
        if joined.levels is not None and _levels(other.values) != _levels(self.values):
            in_order = replace(joined, levels=objects(sorted(joined.levels, key=_sort_key)))
            joined = in_order.take(slice(0)).joined(joined)
        total = Distribution.of(replace(joined, marker=marker), np.concatenate([self.weights, other.weights]))
        return replace(total, missing=self.missing + other.missing)

    @cached_property
    def cumulative(self) -> np.ndarray:
        """(values + 1,): the weight below each value, then all of it."""
        return np.concatenate([[0.0], np.cumsum(self.weights)])

    def only(self, kept: np.ndarray | slice) -> "Distribution":
        return Distribution(self.values.take(kept), self.weights[kept], self.missing)

    def finite(self) -> "Distribution":
        data = self.values.data
        infinite = data.dtype.kind == "f" and len(data) and np.isinf(data[[0, -1]]).any()
        return self.only(np.isfinite(data)) if infinite else self

    def ranks(self, shares: Sequence[float] | np.ndarray) -> np.ndarray:
        """Which values are the type-1 quantiles: the first at which the weight so far reaches each share."""
        targets = np.asarray(shares) * self.cumulative[-1] * (1 - 1e-12)  # so that rounding skips no value
        return np.minimum(np.searchsorted(self.cumulative[1:], targets), len(self.weights) - 1)

    def ranks_without(self, rank: int, shares: Sequence[float] | np.ndarray) -> np.ndarray:
        """As `ranks`, with one value's weight left out."""
        others = np.delete(np.arange(len(self.weights)), rank)
        return others[self.only(others).ranks(shares)]

    def weight_between(self, cuts: np.ndarray) -> np.ndarray:
        """(cuts - 1,): the weight in each of the bins [first, second], (second, third], ..."""
        ranks = np.searchsorted(self.values.data, cuts, side="right")
        ranks[0] = np.searchsorted(self.values.data, cuts[0])
        return np.diff(self.cumulative[ranks])


def _levels(column: Column) -> list[object]:
    return [] if column.levels is None else list(column.levels)


def _sort_key(level: object) -> tuple[bool, object]:
    return isinstance(level, str), level


ColumnOf = Callable[[Block], Column]


def survey(data: Dataset, features: Sequence[Feature]) -> list[Distribution]:
    """Each feature's distribution. In a long table, that of many distinct values comes from the sample."""
    if new := [feature for feature in dict.fromkeys(features) if feature not in data.surveyed]:
        readers = [partial(Block.column, feature=feature) for feature in new]
        data.surveyed.update(zip(new, survey_columns(data.including(new), readers, new), strict=True))
    return [data.surveyed[feature] for feature in features]


def find_identifiers(data: Dataset, features: Sequence[Feature]) -> list[Feature]:
    """The features whose levels are too many for their rows, as those of free text or of a key are."""

    def is_identifier(feature: Feature, found: Distribution) -> bool:
        has_levels = feature.as_levels or found.values.levels is not None
        if not has_levels or feature.dummies or len(found.values) <= _FEW_LEVELS:
            return False
        if len(found.values) > limits.LEVELS:
            return True
        counts = Distribution.of(data.sample.column(feature), None).weights
        if len(counts) <= _FEW_LEVELS:
            return False
        # Without the commonest, since free text is often blank.
        rows_a_level = (counts.sum() - counts.max()) / (len(counts) - 1)
        return bool(rows_a_level < (5 if len(counts) > FEW_VALUES else 1.25))

    surveyed = zip(features, survey(data, features), strict=True)
    return [feature for feature, found in surveyed if is_identifier(feature, found)]


def survey_columns(
    data: Dataset, readers: Sequence[ColumnOf], features: Sequence[Feature | None]
) -> list[Distribution]:
    """As `survey`, for any columns. One that is not in the table has no feature."""
    sample = data.sample
    columns = [read(sample) for read in readers]
    threads = data.threads if len(sample) >= _ROWS_FOR_THREADS else 1
    rough = list(run(partial(Distribution.of, weights=sample.weights), columns, threads))
    if len(sample) == data.n_rows:
        return rough
    # A sample can miss a rare level or a single gap, so those are counted over all rows.
    gaps_only = list(map(_has_many_values, features, rough))
    known = data.census(features, gaps_only)
    weight, exact = known or data.add_up(partial(_count, readers, features, gaps_only), None)
    scale = weight / max(sample.group_weights().sum(), np.finfo(float).tiny)
    return [
        Distribution(part.values, part.weights * scale, full.missing) if sampled else full
        for sampled, part, full in zip(gaps_only, rough, exact, strict=True)
    ]


def _has_many_values(feature: Feature | None, found: Distribution) -> bool:
    has_levels = found.values.kind == "level" or (feature is not None and feature.as_levels)
    return len(found.values) > (limits.LEVELS if has_levels else FEW_VALUES)


def _count(
    readers: Sequence[ColumnOf],
    features: Sequence[Feature | None],
    gaps_only: Sequence[bool],
    _: None,
    block: Block,
) -> tuple[float, list[Distribution]]:
    counts = []
    for read, feature, sampled in zip(readers, features, gaps_only, strict=True):
        if not sampled:
            counts.append(Distribution.of(read(block), block.weights))
        elif feature is None or feature.unused or any(map(block.table.may_have_gaps, feature.positions)):
            counts.append(Distribution.of_gaps(block.weight_of(read(block).missing)))
        else:
            counts.append(Distribution.of_gaps(0.0))
    return block.group_weights().sum(), counts
