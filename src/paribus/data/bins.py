"""Sorting rows into bins of one column: its values or levels, or ranges between quantiles."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from paribus.data.axes import match_points
from paribus.data.columns import Column
from paribus.data.distributions import Distribution


@dataclass(frozen=True, eq=False)
class Bins:
    points: Column  # one for each bin: its value or its median, with missing last
    edges: Column | None  # for ranges: the bins are [first, second], (second, third], ...

    @classmethod
    def of(cls, found: Distribution, count: int, *, most_values: int, as_levels: bool = False) -> "Bins":
        """A bin for each level or, for a column with over `most_values` values, `count` of equal weight."""
        finite = found.finite()
        points, edges = found.values, None
        if not as_levels and points.levels is None and len(finite.values) > most_values:
            tops = quantile_ranks(finite, count)
            below = finite.cumulative[np.concatenate([[0], tops + 1])]
            points = finite.values.take(finite.ranks((below[:-1] + below[1:]) / 2 / below[-1]))
            edges = finite.values.take(np.concatenate([[0], tops]))
        return cls(points.with_missing_last() if found.missing else points, edges)

    def __len__(self) -> int:
        return len(self.points)

    def assign(self, column: Column) -> np.ndarray:
        """Each row's bin. The outer ranges are open; a value with no bin (so no weight) gets the first."""
        if self.edges is None:
            return np.maximum(match_points(self.points, column), 0)
        return np.where(column.missing, len(self) - 1, np.searchsorted(self.edges.data[1:-1], column.data))


def quantile_ranks(finite: Distribution, count: int) -> np.ndarray:
    """The distinct quantiles at 1 / count, ..., 1, as ranks among the distinct values."""
    shares = np.arange(1, count + 1) / count
    ranks = np.unique(finite.ranks(shares))
    commonest = int(finite.weights.argmax())
    if len(finite.weights) > 1 and finite.weights[commonest] > 0.8 * finite.cumulative[-1]:
        # One value, usually zero, has taken most of the bins; share them out among the others.
        below = [commonest - 1] if commonest else []
        ranks = np.unique([commonest, *below, *finite.ranks_without(commonest, shares)])
    return ranks


def sum_by_cell(
    places: Sequence[np.ndarray], shape: Sequence[int], amounts: Sequence[np.ndarray | None]
) -> np.ndarray:
    """(amounts, *shape): each amount summed over the rows in each cell. A negative place leaves a row out."""
    cell = np.maximum(places[0], -1) + 1  # the rows with no place collect in front, and are cut off
    for place, size in zip(places[1:], shape[1:], strict=True):
        cell *= size + 1
        cell += np.maximum(place, -1) + 1
    padded = [size + 1 for size in shape]
    totals = np.array([np.bincount(cell, amount, prod(padded)) for amount in amounts], float)
    return totals.reshape(-1, *padded)[(slice(None), *(slice(1, None) for _ in shape))]
