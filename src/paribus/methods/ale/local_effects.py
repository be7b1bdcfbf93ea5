"""The two steps of ALE: the change in each row's prediction across its own bin, and their running sum."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

import numpy as np

from paribus.data.axes import Axis, match_points
from paribus.data.bins import sum_by_cell
from paribus.data.columns import Column
from paribus.data.rows import Block, add_all
from paribus.data.tables.base import scramble
from paribus.engines.base import WORKING_CELLS, Engine
from paribus.methods.grouping import group_sizes
from paribus.runtime.progress import progress
from paribus.runtime.workers import run

_FEW_ROWS = 10_000  # too few to be worth threads


@dataclass(frozen=True, eq=False)
class LocalEffects:
    """Sums over rows, which add up. The first axis of each array is the groups, until one is chosen."""

    totals: np.ndarray  # (folds, 1 + outputs, *steps): the weight, then the weighted differences
    counts: np.ndarray  # (*grid): the weight in each cell
    missing: np.ndarray  # the weight with a missing value

    def __add__(self, other: "LocalEffects") -> "LocalEffects":
        return LocalEffects(
            self.totals + other.totals, self.counts + other.counts, self.missing + other.missing
        )

    def of_part(self, part: int) -> "LocalEffects":
        """Part 0 is all rows, and the groups follow."""
        arrays = (self.totals, self.counts, self.missing)
        return LocalEffects(*(array[part - 1] if part else array.sum(axis=0) for array in arrays))

    @property
    def filled(self) -> np.ndarray:
        """(*steps): whether any row takes the step."""
        return np.asarray(self.totals[:, 0].sum(axis=0) > 0)

    def steps(self, otherwise: np.ndarray | float = 0.0) -> np.ndarray:
        """(outputs, *steps): the mean differences."""
        whole = self.totals.sum(axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(whole[:1] > 0, whole[1:] / whole[:1], otherwise)

    def steps_without_each_fold(self) -> np.ndarray:
        whole = self.totals.sum(axis=0)
        others = whole - self.totals
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(others[:, :1] > 1e-9 * whole[:1], others[:, 1:] / others[:, :1], self.steps())


class _Moves:
    """Where one axis puts each row. Step k leads from point k to point k + 1."""

    def __init__(self, axis: Axis, column: Column) -> None:
        self.missing, last = column.missing, len(axis) - 1
        if axis.kind == "level" or last == 0:
            # A row takes part in the steps to the levels on both sides of its own.
            self.cell = np.where(self.missing, -1, match_points(axis.column, column))
            self.points = [np.clip(self.cell + shift, 0, last) for shift in (-1, 0, 1)]
            self.steps = [self.cell - 1, np.where(self.cell == last, -1, self.cell)]
        else:
            edges = axis.column.data
            inside = (column.data >= edges[0]) & (column.data <= edges[-1])
            upper = np.searchsorted(edges[1:-1], column.data) + 1
            self.cell = np.where(inside, upper, -1)
            self.points, self.steps = [upper - 1, upper], [self.cell - 1]


def summarise(
    axes: Sequence[tuple[Axis, ...]], n_outputs: int, n_folds: int, engine: Engine, block: Block
) -> tuple[list[LocalEffects], np.ndarray]:
    """For each feature or pair, its local effects by group; and the groups' sizes."""
    distinct_axes = list(dict.fromkeys(axis for some in axes for axis in some))

    def of_chunk(chunk: Block) -> list[LocalEffects]:
        columns = [(axis, chunk.column(axis.feature)) for axis in distinct_axes]
        found = run(lambda task: _Moves(*task), columns, engine.threads if len(chunk) > _FEW_ROWS else 1)
        moves = dict(zip(distinct_axes, found, strict=True))
        swaps = [
            tuple(zip((axis.setting for axis in some), points, strict=True))
            for some in axes
            for points in product(*(moves[axis].points for axis in some))
        ]
        predictions = iter(engine.swapped(chunk, swaps))
        folds = chunk.group_numbers() * n_folds + (scramble(chunk.index, 0) % np.uint64(n_folds)).astype(int)
        return [
            _sum_differences(some, [moves[axis] for axis in some], predictions, chunk, folds, n_folds)
            for some in axes
        ]

    width = sum(3 ** len(some) for some in axes) * (n_outputs + 1)
    chunks = list(block.chunks(max(5 * WORKING_CELLS // width, 512)))
    return add_all(map(of_chunk, progress(chunks))), group_sizes(block)


def _sum_differences(
    axes: Sequence[Axis],
    moves: Sequence[_Moves],
    predictions: Iterator[np.ndarray],
    block: Block,
    folds: np.ndarray,
    n_folds: int,
) -> LocalEffects:
    groups, weights = block.group_numbers(), block.weights_or_ones()
    corners = [len(move.points) for move in moves]
    differences = np.array([next(predictions) for _ in range(prod(corners))]).reshape(
        *corners, -1, len(block)
    )
    for number in range(len(axes)):
        differences = np.diff(differences, axis=number)
    shape = (block.n_groups * n_folds, *(len(axis) - 1 for axis in axes))
    totals = np.zeros((1 + differences.shape[-2], *shape))
    for chosen in np.ndindex(differences.shape[:-2]):
        places = [folds, *(move.steps[k] for move, k in zip(moves, chosen, strict=True))]
        totals += sum_by_cell(places, shape, [weights, *(differences[chosen] * weights)])
    counts = sum_by_cell(
        [groups, *(move.cell for move in moves)], [block.n_groups, *map(len, axes)], [weights]
    )[0]
    missing = np.any([move.missing for move in moves], axis=0)
    gaps = np.bincount(groups[missing], weights[missing], block.n_groups)
    by_group = totals.swapaxes(0, 1).reshape(block.n_groups, n_folds, len(totals), *shape[1:])
    return LocalEffects(by_group, counts, gaps)


def accumulate(axes: Sequence[Axis], steps: np.ndarray, local: LocalEffects) -> np.ndarray:
    """From (estimates, outputs, *steps) to centred effects on the grid; a pair's without its main effects."""
    counts, values = local.counts, steps
    if len(axes) == 2:
        _fill_empty(axes, steps, local.filled)
    for number in range(2, steps.ndim):
        values = _running_sum(values, number)
    if len(axes) == 2:
        values = (
            values
            - _main_effect(axes, values, counts)
            - _main_effect(axes[::-1], values.swapaxes(2, 3), counts.T).swapaxes(2, 3)
        )
    middles = values
    for number, axis in enumerate(axes, 2):
        middles = _in_cells(axis, middles, number)
    along = tuple(range(2, values.ndim))
    return np.asarray(values - (middles * counts).sum(axis=along, keepdims=True) / (counts.sum() or 1))


def _running_sum(steps: np.ndarray, number: int) -> np.ndarray:
    return np.insert(steps.cumsum(axis=number), 0, 0, axis=number)


def _in_cells(axis: Axis, values: np.ndarray, number: int) -> np.ndarray:
    """At each point, the value for the rows counted there: a level's own, or the middle of a bin."""
    return values if axis.kind == "level" else (values + np.roll(values, 1, axis=number)) / 2


def _main_effect(axes: Sequence[Axis], values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Of the first feature, in a surface (..., first, second)."""
    weights = (counts[1:] + counts[:-1]) / 2 if axes[0].kind == "level" else counts[1:]
    steps = (_in_cells(axes[1], np.diff(values, axis=2), 3) * weights).sum(axis=3, keepdims=True)
    total = weights.sum(axis=1, keepdims=True)
    return _running_sum(steps / np.where(total > 0, total, 1), 2)


def _fill_empty(axes: Sequence[Axis], steps: np.ndarray, filled: np.ndarray) -> None:
    """Give each cell without rows the differences of the nearest cell that has some."""
    if filled.all() or not filled.any():
        return
    from scipy.spatial import KDTree

    middles = []
    for axis in axes:
        points = np.arange(len(axis)) if axis.kind == "level" else axis.column.floats()
        middles.append(((points[1:] + points[:-1]) / 2 - points[0]) / np.ptp(points))
    places = np.stack(np.meshgrid(*middles, indexing="ij"), axis=-1)
    steps[:, :, ~filled] = steps[:, :, filled][:, :, KDTree(places[filled]).query(places[~filled])[1]]
