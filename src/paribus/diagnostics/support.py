"""The share of rows for which a grid point is unrealistic, given their other features."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from paribus.data.axes import Axis
from paribus.data.columns import Column
from paribus.data.features import feature_column
from paribus.data.rows import Block, even_slices, sample_positions
from paribus.diagnostics.association import determines
from paribus.diagnostics.conditional.predictors import (
    Predictor,
    TrainingSet,
    encode,
    training_set,
    weighted_rows,
)
from paribus.diagnostics.unrealistic import learn_unrealistic

_PAIR_ROWS = 800  # each is judged at every cell of a surface
_HELD_CELLS = 2_000_000  # rows times points
_NAMED = 3
_WEAK = 0.02  # nats a row: what a correlation of 0.2 tells


@dataclass(frozen=True, eq=False)
class Support:
    """Where a curve or surface rests on unrealistic rows, and why. It holds no row.

    Attributes
    ----------
    unsupported : ndarray, shaped like the grid
        The weighted share of the rows for which each point is unrealistic.
    correlated : tuple of str
        The other features that tell most about this one, strongest first.
    determines, determined_by : tuple of str
        Those of them that are functions of this feature, and those of which it is a function.
    """

    unsupported: np.ndarray
    correlated: tuple[str, ...]
    determines: tuple[str, ...] = ()
    determined_by: tuple[str, ...] = ()

    def derivation(self, label: str) -> str | None:
        """For the feature of this label, a remark on a column that is derived from another, if one is."""
        if not self.determines and not self.determined_by:
            return None
        source, derived = (label, self.determines[0]) if self.determines else (self.determined_by[0], label)
        return f"{source} determines {derived}: derive it with declare(prepare=)"


def estimate_support(context: Block, axes: tuple[Axis, ...], group: int | None = None) -> Support:
    """For each point, the share of the rows of `context` for which it is unrealistic.

    A number is so outside the central 99% of its distribution given the row's other features. A level, or
    missing, is so if its probability given them is under 0.5% and under a tenth of its overall share. A cell
    of a pair is so if one value is, given the rest, or the other is, given the rest and the first; the two
    orders are averaged. With a `group`, all rows are learned from, and its own are judged; if the sample
    holds none of those, all stand in.
    """
    rows = weighted_rows(context)
    judged = np.arange(len(rows))
    if group is not None and (in_group := context.group_numbers()[rows] == group).any():
        judged = judged[in_group]
    if not len(judged):
        return Support(np.zeros([len(axis) for axis in axes]), ())
    training = training_set(context).without(
        {position for axis in axes for position in axis.feature.positions}
    )
    columns = [feature_column(context.table, axis.feature).take(rows) for axis in axes]
    owns = [_with_points(column, axis) for column, axis in zip(columns, axes, strict=True)]
    if len(axes) == 2:
        judged = judged[sample_positions(len(judged), _PAIR_ROWS, seed=0)]
        both = _chain(training, judged, axes, owns) + _chain(training, judged, axes[::-1], owns[::-1]).T
        return Support(np.clip(both / 2, 0, 1), _strongest(training.information))
    unrealistic = learn_unrealistic(training, axes[0], owns[0])(lambda _: judged)
    weights = training.weights[judged] / training.weights[judged].sum()
    shares = unrealistic[0].astype(float) if len(unrealistic) == 1 else weights @ unrealistic
    correlated = _strongest(training.information)
    positions = {predictor.feature.label: predictor.feature.positions[0] for predictor in training.predictors}
    others = {label: context.table.column(positions[label]).take(rows) for label in correlated}
    return Support(
        unsupported=np.clip(shares, 0, 1),
        correlated=correlated,
        determines=tuple(label for label, other in others.items() if determines(columns[0], other)),
        determined_by=tuple(label for label, other in others.items() if determines(other, columns[0])),
    )


def _with_points(column: Column, axis: Axis) -> Column:
    """The column, then the grid, in one coding of levels."""
    if column.levels is None and axis.column.levels is None:
        return column.holding(np.append(column.data, axis.column.data))
    if axis.column.levels is None or column.levels is None:  # all of one is missing, so its kind is a guess
        column = axis.column.like(column.values())
    points = column.like(axis.values)
    return points.holding(np.append(column.data, points.data))


def _chain(training: TrainingSet, rows: np.ndarray, axes: tuple[Axis, ...], owns: list[Column]) -> np.ndarray:
    """(first, second): judge the first feature without the second, then the second given the first."""
    count = len(training.rows)
    weights = training.weights[rows] / training.weights[rows].sum()
    kept = ~learn_unrealistic(training, axes[0], owns[0])(lambda _: rows).T * weights  # (first, rows)
    given = encode(axes[0].feature, owns[0], count)
    is_unrealistic = learn_unrealistic(training.without((), extra=[given]), axes[1], owns[1])
    supported = np.zeros((len(axes[0]), len(axes[1])))
    for some in even_slices(len(kept), _HELD_CELLS // (len(rows) * len(axes[1]))):
        points = count + np.arange(some.start, some.stop)
        cases = partial(_entries, given, np.repeat(points, len(rows)), np.tile(rows, len(points)))
        fine = np.broadcast_to(~is_unrealistic(cases), (len(points) * len(rows), len(axes[1])))
        supported[some] = (kept[some, None] @ fine.reshape(len(points), len(rows), -1))[:, 0]
    return (1 - supported).round(12)


def _entries(given: Predictor, points: np.ndarray, rows: np.ndarray, predictor: Predictor) -> np.ndarray:
    return points if predictor is given else rows


def _strongest(information: dict[str, float]) -> tuple[str, ...]:
    ranked = sorted(information, key=information.__getitem__, reverse=True)[:_NAMED]
    if sum(information.values()) < _WEAK:
        return ()
    return tuple(label for label in ranked if information[label] >= 0.15 * information[ranked[0]])
