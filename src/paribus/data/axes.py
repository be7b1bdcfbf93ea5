"""A feature together with the values that it is set to."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from paribus.data.columns import Column, Kind


@dataclass(frozen=True, eq=False)
class Setting:
    """Points at which to put some columns of a table: all that an engine needs to know of a feature."""

    positions: tuple[int, ...]
    points: tuple[Column, ...]  # one for each position
    size: int

    def take(self, chosen: np.ndarray) -> "Setting":
        return Setting(self.positions, tuple(column.take(chosen) for column in self.points), len(chosen))

    def columns(self, chosen: np.ndarray) -> dict[int, Column]:
        """What to write into a table so that each of its rows is at the chosen point."""
        return dict(zip(self.positions, self.take(chosen).points, strict=True))


@dataclass(frozen=True)
class Feature:
    """One column, or a set of dummy columns that stand for one."""

    name: Hashable
    positions: tuple[int, ...]  # in the table that the model is given; none if it is not given the column
    as_levels: bool = False  # its values have no distance, even if they are numbers
    dummies: bool = False

    @property
    def unused(self) -> bool:
        """Whether it is a column of X that the model is not given."""
        return not self.positions

    @property
    def label(self) -> str:
        return f"x{self.name}" if isinstance(self.name, int | np.integer) else str(self.name)


@dataclass(frozen=True, eq=False)
class Axis:
    """A feature's grid, with where the data lie along it. Missing, if there is any, is the last point."""

    feature: Feature
    column: Column  # the grid
    setting: Setting = field(repr=False)
    weights: np.ndarray  # (points,): the weight of the rows at, or nearest to, each point
    # (edges, weights) over the grid's range, with edges in the dtype of `column.data`; None for levels.
    histogram: tuple[np.ndarray, np.ndarray] | None = None
    trimmed: float = 0.0  # the share of the weight that lies outside the grid's range
    steps: bool = False  # the model is constant from each point up to the next

    def __len__(self) -> int:
        return len(self.column)

    @property
    def label(self) -> str:
        return self.feature.label

    @property
    def kind(self) -> Kind:
        return "level" if self.feature.as_levels else self.column.kind

    @property
    def ordered(self) -> bool:
        """Whether the points have an order of their own, which a plot must keep."""
        return self.kind != "level" or self.column.ordered

    @property
    def has_missing(self) -> bool:
        return bool(self.column.missing[-1])

    @cached_property
    def values(self) -> np.ndarray:
        return self.column.values()

    def locate(self, column: Column) -> np.ndarray:
        """For each row of the feature's column, the point that it is at or nearest to; -1 if off the grid."""
        return match_points(self.column, column, nearest=self.kind != "level")


def match_points(points: Column, column: Column, *, nearest: bool = False) -> np.ndarray:
    """For each row, the point that it equals or, within the points' range, is nearest to; else -1."""
    present = np.flatnonzero(~points.missing)
    found = np.full(len(column), -1)
    if column.levels is not None:
        point_of = {level: point for point, level in enumerate(points.values().tolist())}
        found = np.array([point_of.get(level, -1) for level in column.levels] + [-1])[column.data]
    elif len(present):
        order = present[np.argsort(points.data[present], kind="stable")]
        rising, values = points.data[order], column.data
        if nearest and len(rising) > 1:
            if column.kind != "number":
                rising, values = points.holding(rising.astype(values.dtype)).floats(), column.floats()
            with np.errstate(invalid="ignore"):
                halves = np.diff(rising) / 2
                cuts = np.concatenate(
                    [rising[:1] - halves[0], rising[:-1] + halves, rising[-1:] + halves[-1]]
                )
            found = np.concatenate([[-1], order, [-1]])[np.searchsorted(cuts, values)]
        else:
            place = np.minimum(np.searchsorted(rising, values), len(rising) - 1)
            found = np.where(rising[place] == values, order[place], -1)
    return np.where(column.missing, len(points) - 1 if points.missing[-1] else -1, found)
