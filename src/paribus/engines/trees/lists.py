"""The traversal for deep trees. Its cost is rows x depth, where that of bitsets would be rows x leaves."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from paribus.data.rows import even_slices
from paribus.engines.base import WORKING_CELLS
from paribus.engines.linking import link_in_place
from paribus.engines.trees.kernels import lists as kernels
from paribus.engines.trees.kernels.lists import Sweeps
from paribus.engines.trees.kernels.nodes import deepest
from paribus.engines.trees.kernels.vectors import LIST_STEP
from paribus.engines.trees.traversal import (
    Consumer,
    CurvePlan,
    EncodedRows,
    Scratch,
    Traversal,
    TreeSwap,
    TreeSweep,
    lay_out,
    nodes_of,
    owners_by_column,
)
from paribus.models.forest import Forest, Unreadable
from paribus.models.links import Link
from paribus.runtime import limits
from paribus.runtime.workers import run

_BLOCK_ROWS = 65_536  # long lists share the cost of visiting a node; longer ones would leave the cache
_TASK_WALKS = 400_000  # rows x trees in one task: about 0.1 s


def by_column(matrix: np.ndarray) -> np.ndarray:
    return np.array(matrix.T, order="C")


class RowLists(Traversal):
    def __init__(self, forest: Forest) -> None:
        super().__init__(forest)
        self.nodes = nodes_of(forest)

    @cached_property
    def depth(self) -> int:
        depth: int = deepest(self.nodes, np.empty((limits.TREE_DEPTH + 2, 2), np.int64))
        if depth > limits.TREE_DEPTH:
            raise Unreadable(f"a tree is deeper than the limit of {limits.TREE_DEPTH:,}")
        return depth

    def tree_tasks(self, walks_per_tree: int) -> list[np.ndarray]:
        trees = np.arange(len(self.forest.roots))
        return [trees[some] for some in even_slices(len(trees), _TASK_WALKS // max(walks_per_tree, 1))]

    def differences(
        self,
        sweeps: Sweeps,
        trees: np.ndarray,
        columns: np.ndarray,
        weights: np.ndarray,
        slots: np.ndarray,
        n_slots: int,
    ) -> np.ndarray:
        out = np.zeros((sweeps.bounds[-1], len(self.forest.base), n_slots))
        n_sweeps, depth = len(sweeps.points_at), self.depth + 2
        buffers = (
            np.arange(2 * (columns.shape[1] + LIST_STEP), dtype=np.int32).clip(max=columns.shape[1] - 1),
            np.empty((depth + 2, 6), np.int64),
            np.empty(depth * (np.diff(sweeps.bounds).max() + 2), np.int32),
            np.empty(n_sweeps, np.int64),
            np.zeros(n_sweeps, bool),
        )
        kernels.sweep_trees(self.nodes, trees, columns, weights, slots, sweeps, out, *buffers)
        return out

    def margin_sums(self, sweeps: Sequence[TreeSweep]) -> Callable[[EncodedRows, int], list[np.ndarray]]:
        layout = lay_out(sweeps, self.forest.n_columns)
        effort = 1 + sum(len(sweep) > 1 for sweep in sweeps)

        def compute(rows: EncodedRows, threads: int) -> list[np.ndarray]:
            def work(task: tuple[slice, np.ndarray]) -> np.ndarray:
                block, trees = task
                n_rows = block.stop - block.start
                weights = (
                    np.ones(n_rows * (rows.groups is not None))
                    if rows.weights is None
                    else rows.weights[block]
                )
                slots = (
                    np.zeros(n_rows, np.int64) if rows.groups is None else rows.groups[block].astype(np.int64)
                )
                columns = by_column(rows.matrix[block])
                return self.differences(layout, trees, columns, np.array(weights), slots, rows.n_groups)

            blocks = even_slices(len(rows), _BLOCK_ROWS)
            tasks = [(block, trees) for block in blocks for trees in self.tree_tasks(effort * blocks[0].stop)]
            total = np.asarray(sum(run(work, tasks, threads)))
            return [(total[0] + total[a : b - 1].cumsum(axis=0)).T for a, b in pairwise(layout.bounds)]

        return compute

    def plan_curves(self, sweeps: Sequence[TreeSweep]) -> CurvePlan:
        return _ListPlan(self, lay_out(sweeps, self.forest.n_columns))

    def swapped(self, rows: EncodedRows, swaps: Sequence[TreeSwap], link: Link, threads: int) -> np.ndarray:
        n_columns, base = self.forest.n_columns, self.forest.base
        sources = np.tile(np.arange(n_columns, dtype=np.int32), (len(swaps), 1))
        lines = n_columns
        for number, swap in enumerate(swaps):
            for points, _ in swap:
                sources[number, points.columns] = lines + np.arange(len(points.columns))
                lines += len(points.columns)
        changing = owners_by_column([np.flatnonzero(row >= n_columns).tolist() for row in sources], n_columns)

        def work(task: tuple[slice, np.ndarray]) -> np.ndarray:
            block, trees = task
            n_rows = block.stop - block.start
            replaced = [points.values[:, chosen[block]] for swap in swaps for points, chosen in swap]
            pool = np.ascontiguousarray(np.concatenate([rows.matrix[block].T, *replaced]))
            out = np.zeros((1 + len(swaps), len(base), n_rows))
            queue = np.empty((2 * n_rows * len(swaps) + 2, 3), np.int32)
            buffers = (queue, np.empty(n_rows, np.int64), np.full(len(swaps), -1))
            kernels.swap_trees(self.nodes, trees, pool, sources, *changing, out, *buffers)
            return out

        blocks = even_slices(len(rows), int(np.clip(WORKING_CELLS // (4 * lines * len(base)), 256, 4_096)))
        effort = 1 + min(len(swaps), 400) // 16
        tasks = [
            (block, trees) for block in blocks for trees in self.tree_tasks(effort * blocks[0].stop // 2)
        ]
        margins = np.zeros((len(swaps), len(base), len(rows))) + base[:, None]
        for (block, _), out in zip(tasks, run(work, tasks, threads), strict=True):
            margins[:, :, block] += out[0] + out[1:]
        if rows.offset is not None:
            margins += rows.offset
        return link(margins.swapaxes(0, 1)).swapaxes(0, 1)


class _ListPlan(CurvePlan):
    """Every row has a slot of its own, and every point is a state."""

    def __init__(self, lists: RowLists, sweeps: Sweeps) -> None:
        self._lists, self._sweeps = lists, sweeps
        self.n_states = int(sweeps.bounds[-1])
        self.state_of = [np.arange(first, last - 1) for first, last in pairwise(sweeps.bounds)]

    def tasks(self, n_rows: int) -> list[slice]:
        forest = self._lists.forest
        most = min(WORKING_CELLS // (self.n_states * len(forest.base)), _TASK_WALKS // len(forest.roots))
        return even_slices(n_rows, min(most, max(-(-n_rows // 2), 64)))

    def visit(self, rows: EncodedRows, task: slice, link: Link, consume: Consumer, scratch: Scratch) -> None:
        forest, n_rows = self._lists.forest, task.stop - task.start
        trees, columns = np.arange(len(forest.roots)), by_column(rows.matrix[task])
        out = self._lists.differences(
            self._sweeps, trees, columns, np.ones(n_rows), np.arange(n_rows), n_rows
        )
        own = out[0] + forest.base[:, None] + (0 if rows.offset is None else rows.offset[task])
        for first, last in pairwise(self._sweeps.bounds):
            out[first] += own
            margins = out[first : last - 1].cumsum(axis=0).swapaxes(0, 1)
            consume(task, slice(first, last - 1), link_in_place(link, margins))
