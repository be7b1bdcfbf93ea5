"""The share of rows for which a grid point is unrealistic, given their other features."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial

import numpy as np

from paribus.data.axes import Axis
from paribus.data.columns import Column
from paribus.data.features import feature_column
from paribus.data.rows import Block, even_slices, sample_positions
from paribus.diagnostics.conditional import Sample, learn
from paribus.diagnostics.evidence import Clue, encode, evidence_of

_PAIR_ROWS = 800  # each is judged at every cell of a surface
_VERDICTS = 2_000_000  # held at once
_NAMED = 3
_WEAK = 0.02  # nats a row: what a correlation of 0.2 tells


@dataclass(frozen=True, eq=False)
class Support:
    """Where a curve or surface rests on unrealistic rows, and why."""

    unsupported: np.ndarray  # (*grid): a weighted share of the rows
    correlated: tuple[str, ...]  # the other features that most determine this one, strongest first


def estimate_support(context: Block, axes: tuple[Axis, ...], group: int | None = None) -> Support:
    """For each point, the share of the rows of `context` for which it is unrealistic.

    A number is so outside the central 99% of its distribution given the row's other features; a level, or
    missing, if its probability given them is under 0.5%. A cell of a pair is so if one value is, given the
    rest, or the other is, given the rest and the first; the two orders are averaged. With a `group`, all
    rows are learned from, and its own are judged; if the sample holds none of those, all stand in.
    """
    evidence = evidence_of(context)
    judged = np.arange(len(evidence.rows))
    if group is not None and (own := context.group_numbers()[evidence.rows] == group).any():
        judged = judged[own]
    if not len(judged):
        return Support(np.zeros([len(axis) for axis in axes]), ())
    excluded = {position for axis in axes for position in axis.feature.positions}
    clues = [clue for clue in evidence.clues if clue.feature.positions[0] not in excluded]
    sample = Sample(clues, np.arange(len(evidence.rows)), evidence.weights, defaultdict(float))
    owns = [_with_points(feature_column(context.table, a.feature).take(evidence.rows), a) for a in axes]
    if len(axes) == 1:
        verdicts = learn(sample, axes[0], owns[0])(lambda _: judged)
        weights = sample.weights[judged] / sample.weights[judged].sum()
        shares = verdicts[0].astype(float) if len(verdicts) == 1 else weights @ verdicts
    else:
        rows = judged[sample_positions(len(judged), _PAIR_ROWS, seed=0)]
        shares = (_chain(sample, rows, axes, owns) + _chain(sample, rows, axes[::-1], owns[::-1]).T) / 2
    return Support(np.clip(shares, 0, 1), _strongest(sample.information))


def _with_points(column: Column, axis: Axis) -> Column:
    """The column, then the grid, in one coding of levels."""
    if column.levels is None and axis.column.levels is None:
        return column.holding(np.append(column.data, axis.column.data))
    if axis.column.levels is None or column.levels is None:  # all of one is missing, so its kind is a guess
        column = axis.column.like(column.values())
    points = column.like(axis.values)
    return points.holding(np.append(column.data, points.data))


def _chain(sample: Sample, rows: np.ndarray, axes: tuple[Axis, ...], owns: list[Column]) -> np.ndarray:
    """(first, second): judge the first feature without the second, then the second given the first."""
    count = len(sample.rows)
    weights = sample.weights[rows] / sample.weights[rows].sum()
    kept = ~learn(sample, axes[0], owns[0])(lambda _: rows).T * weights  # (first, rows)
    given = encode(axes[0].feature, owns[0], count)
    wider = Sample([*sample.clues, given], sample.rows, sample.weights, defaultdict(float))
    judge = learn(wider, axes[1], owns[1])
    supported = np.zeros((len(axes[0]), len(axes[1])))
    for some in even_slices(len(kept), _VERDICTS // (len(rows) * len(axes[1]))):
        points = count + np.arange(some.start, some.stop)
        verdicts = judge(partial(_entries, given, np.repeat(points, len(rows)), np.tile(rows, len(points))))
        fine = np.broadcast_to(~verdicts, (len(points) * len(rows), len(axes[1])))
        supported[some] = (kept[some, None] @ fine.reshape(len(points), len(rows), -1))[:, 0]
    return (1 - supported).round(12)


def _entries(given: Clue, points: np.ndarray, rows: np.ndarray, clue: Clue) -> np.ndarray:
    return points if clue is given else rows


def _strongest(information: dict[str, float]) -> tuple[str, ...]:
    ranked = sorted(information, key=information.__getitem__, reverse=True)[:_NAMED]
    if sum(information.values()) < _WEAK:
        return ()
    return tuple(label for label in ranked if information[label] >= 0.15 * information[ranked[0]])
