"""The grids that the installed scikit-learn would choose, and Paribus's own where it has none."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import sklearn

from paribus.data import grids
from paribus.data.axes import Feature
from paribus.data.columns import Column, is_missing, objects
from paribus.data.distributions import Distribution

# Until 1.10 its quantiles were Cunnane's, and since then they are NumPy's default.
_CUNNANE = tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 10)


@dataclass(frozen=True, eq=False)
class FeatureValues:
    """A feature's value in every row. Weights play no part in these grids."""

    feature: Feature
    column: Column
    counted: Distribution | None = None  # of all rows, where `column` is only a sample of them

    @cached_property
    def _distribution(self) -> Distribution:
        return self.counted or Distribution.of(self.column, None)

    @cached_property
    def _finite(self) -> np.ndarray:
        """The finite numbers, sorted."""
        data = np.sort(self.column.data)
        if data.dtype.kind != "f":
            return data
        lowest, highest = np.array([-np.inf, np.inf], data.dtype)
        return data[data.searchsorted(lowest, "right") : data.searchsorted(highest)]

    def quantiles(self, shares: Sequence[float] | np.ndarray) -> np.ndarray:
        """Of the finite numbers. The arithmetic is kept to the last bit, since a tree may split there."""
        data, shares = self._finite, np.asarray(shares)
        if len(data) < 2:
            return np.full(len(shares), data[0] if len(data) else np.nan, float)
        if _CUNNANE:
            places = len(data) * shares + (0.4 + shares * (1 - 0.4 - 0.4))
            above = places.clip(1, len(data) - 1).astype(int)
            fractions = (places - above).clip(0, 1)
            return (1 - fractions) * data[above - 1] + fractions * data[above]
        below, fractions = np.divmod((len(data) - 1) * shares, 1)
        neighbours = (data[start : start + 2] for start in below.astype(int))
        return np.array([np.quantile(two, [p])[0] for two, p in zip(neighbours, fractions, strict=True)])

    def deciles(self) -> Column:
        shares = np.arange(0.1, 1.0, 0.1)
        if self.column.kind == "number":
            return Column(None, self.quantiles(shares))
        if self.column.kind == "level":  # flags, or categories that are numbers
            return FeatureValues(self.feature, Column(None, self.column.values().astype(float))).deciles()
        found = self._distribution
        return found.values.take(found.ranks(shares) if len(found.values) else slice(0))

    def default_points(self, resolution: int, percentiles: tuple[float, float]) -> Column:
        column = self.column
        if column.kind == "number" and not self.feature.as_levels:
            # The first rows usually show that there are many values, which saves counting them all.
            if len(np.unique(column.data[: 4 * resolution])) < resolution:
                found = self._distribution
                distinct = found.values.with_missing_last() if found.missing else found.values
                if len(distinct) < resolution:
                    return distinct
            low, high = self.quantiles(percentiles)
            if low < high:
                steps = np.linspace(low, high, resolution)
                if column.whole:
                    steps = np.unique(steps.round()).astype(column.data.dtype)
                return column.holding(steps)
        points = grids.choose_points(self.feature, self._distribution, resolution, percentiles)
        if points.levels is None or points.ordered:
            return points
        keys = [(is_missing(level), isinstance(level, str), level) for level in points.values().tolist()]
        return points.take(np.array(sorted(range(len(keys)), key=keys.__getitem__)))

    def given_points(self, values: Any) -> Column:
        """In the order given, wherever missing stands."""
        if np.ndim(values) != 1:
            raise ValueError(
                f"custom_values: {self.feature.label!r} has shape {np.shape(values)}; pass a flat list."
            )
        items = values if isinstance(values, np.ndarray) else objects(values)
        like = replace(self.column.take(slice(0)), missing_code=None)  # they come back as they were given
        points = grids.given_points(self.feature, Distribution.of(like, None), items)
        gaps = np.array([is_missing(item) for item in items])
        return points.take(np.where(gaps, -1, np.cumsum(~gaps) - 1))


def as_array(points: Column) -> np.ndarray:
    """The points as scikit-learn gives them: levels that are numbers are not objects."""
    values = points.values()
    numbers = points.levels is not None and all(type(level) in (int, float) for level in points.levels)
    return np.array([np.nan if value is None else value for value in values]) if numbers else values
