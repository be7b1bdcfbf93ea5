"""The traversal for deep trees. Its cost is the nodes that rows reach, not rows x leaves."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from paribus.data.rows import even_slices
from paribus.engines.base import WORKING_CELLS
from paribus.engines.linking import link_in_place
from paribus.engines.trees.kernels.items import LIST_STEP, ROW_BITS
from paribus.engines.trees.kernels.lists import TALLIES, Buffers, Sweeps, sweep_trees
from paribus.engines.trees.kernels.nodes import deepest
from paribus.engines.trees.kernels.swaps import Lists, Swaps, swap_trees
from paribus.engines.trees.traversal import (
    Consumer,
    CurvePlan,
    EncodedRows,
    Scratch,
    Traversal,
    TreeSwap,
    TreeSweep,
    changed_columns,
    lay_out,
    nodes_of,
)
from paribus.models.forest import Forest, Unreadable
from paribus.models.links import Link
from paribus.runtime import limits
from paribus.runtime.workers import run

_TASK_WALKS = 400_000  # rows x trees in one task: about 0.1 s
_SWAPS = 4_096  # at a time, well within what a tag can number


def by_column(matrix: np.ndarray) -> np.ndarray:
    return np.array(matrix.T, order="C")


def _passes(sweeps: Sweeps) -> list[np.ndarray]:
    """For each pass down the trees, the tag of each column. Sweeps that share a column need a pass each."""
    passes = [np.zeros(sweeps.points_at.shape[1], np.int64)]
    for tag, freed in enumerate(sweeps.points_at >= 0, 1):
        tags = next((tags for tags in passes if not tags[freed].any()), None)
        if tags is None:
            passes.append(tags := np.zeros_like(passes[0]))
        tags[freed] = tag
    return passes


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

    @property
    def most_rows(self) -> int:
        """Long lists share the cost of visiting a node, but one may wait at every level."""
        return min(1 << ROW_BITS, 2 * WORKING_CELLS // (self.depth + 2))

    def differences(
        self,
        sweeps: Sweeps,
        trees: np.ndarray,
        columns: np.ndarray,
        weights: np.ndarray,
        slots: np.ndarray,
        n_slots: int,
    ) -> np.ndarray:
        """(margins, slots, lines): the rows' own margins, then each sweep's steps away from them."""
        out = np.zeros((len(self.forest.base), n_slots, sweeps.bounds[-1]))
        n_tags, levels = len(sweeps.bounds), self.depth + 2
        buffers = Buffers(
            items=np.zeros(levels * (columns.shape[1] + LIST_STEP), np.int32),
            waiting=np.empty((levels, 8), np.int64),
            edges=np.empty(levels * 2 * (np.diff(sweeps.bounds).max() + 2), np.int32),
            runs=np.empty((n_tags, 2), np.int64),
            trail=np.empty((levels, 3), np.int64),
            active=np.empty(levels, np.int64),
            totals=np.zeros(n_tags * TALLIES),
        )
        for tags in _passes(sweeps):
            out[..., 0] = 0  # every pass adds the rows' own margins
            sweep_trees(self.nodes, trees, columns, weights, slots, sweeps, tags, out, buffers)
        return out

    def margin_sums(self, sweeps: Sequence[TreeSweep]) -> Callable[[EncodedRows, int], list[np.ndarray]]:
        layout = lay_out(sweeps, self.forest.n_columns)
        effort = 1 + sum(len(sweep) > 1 for sweep in sweeps)

        def compute(rows: EncodedRows, threads: int) -> list[np.ndarray]:
            weights = np.ones(len(rows)) if rows.weights is None else np.array(rows.weights, np.float64)
            slots = np.zeros(len(rows), np.int64) if rows.groups is None else rows.groups.astype(np.int64)

            def work(task: tuple[slice, np.ndarray]) -> np.ndarray:
                block, trees = task
                columns = by_column(rows.matrix[block])
                return self.differences(layout, trees, columns, weights[block], slots[block], rows.n_groups)

            blocks = even_slices(len(rows), self.most_rows)
            tasks = [
                (block, trees) for block in blocks for trees in self.tree_tasks(2 * effort * blocks[0].stop)
            ]
            total = np.swapaxes(sum(run(work, tasks, threads)), 0, 1)
            return [total[..., :1] + total[..., a : b - 1].cumsum(axis=2) for a, b in pairwise(layout.bounds)]

        return compute

    def plan_curves(self, sweeps: Sequence[TreeSweep]) -> CurvePlan:
        return _ListPlan(self, lay_out(sweeps, self.forest.n_columns))

    def swapped(self, rows: EncodedRows, swaps: Sequence[TreeSwap], link: Link, threads: int) -> np.ndarray:
        margins = np.zeros((len(self.forest.base), len(swaps), len(rows))) + self.forest.base[:, None, None]
        if rows.offset is not None:
            margins += rows.offset
        order = sorted(range(len(swaps)), key=lambda number: changed_columns(swaps[number]))
        for some in even_slices(len(swaps), _SWAPS):
            for block, added in self._swap_leaves(rows, [swaps[number] for number in order[some]], threads):
                margins[:, order[some], block] += added
        return link_in_place(link, margins).swapaxes(0, 1)

    def _swap_leaves(
        self, rows: EncodedRows, swaps: Sequence[TreeSwap], threads: int
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """What some trees add to a block, (margins, swaps, rows). Swaps of the same columns are adjacent."""
        layout = _lay_out(swaps, self.forest.n_columns)
        n_margins, levels = len(self.forest.base), self.depth + 2
        sizes = np.diff(layout.firsts)
        group_of, n_lines = np.repeat(np.arange(len(sizes)), sizes), len(swaps) + len(sizes) + 1
        copies_by_column = (layout.starts >= self.forest.n_columns).sum(axis=1)
        most_copies = min(len(swaps), self.depth * int(copies_by_column.max()))  # of a row, at one node

        def work(task: tuple[slice, np.ndarray]) -> np.ndarray:
            block, trees = task
            n_rows = block.stop - block.start
            replaced = [points.at(chosen[block]) for swap in swaps for points, chosen in swap]
            pool = np.concatenate([rows.matrix[block].T, *replaced]).ravel()
            lists = Lists(
                rows=np.zeros(levels * (n_rows + LIST_STEP), np.int32),
                copies=np.zeros(levels * (most_copies * n_rows + LIST_STEP), np.int32),
                waiting=np.empty((levels, 6), np.int64),
                active=np.empty(len(sizes), np.int64),
                is_active=np.empty(len(sizes), bool),
            )
            out = np.zeros((n_margins, n_rows, n_lines))
            swap_trees(self.nodes, trees, pool, layout._replace(starts=layout.starts * n_rows), out, lists)
            changes = out[..., : len(swaps)] - out[..., len(swaps) + group_of]
            return np.swapaxes(out[..., -1:] + changes, 1, 2)

        # Blocks whose values stay near the cache, and whose waiting lists stay within bounds.
        width = max(int(layout.starts.max(initial=0)), n_lines * n_margins)
        most = min(
            self.most_rows,
            max(WORKING_CELLS // (16 * width), 1_024),
            4 * WORKING_CELLS // (levels * (most_copies + 1)),
        )
        blocks = even_slices(len(rows), most)
        walks = (1 + most_copies // 16) * blocks[0].stop // 2
        tasks = [(block, trees) for block in blocks for trees in self.tree_tasks(walks)]
        return zip((block for block, _ in tasks), run(work, tasks, threads), strict=True)


def _lay_out(swaps: Sequence[TreeSwap], n_columns: int) -> Swaps:
    """For a pool of one row."""
    changed = list(map(changed_columns, swaps))
    starts, filled = np.repeat(np.arange(n_columns)[:, None], len(swaps), axis=1), n_columns
    for number, columns in enumerate(changed):
        starts[list(columns), number] = filled + np.arange(len(columns))
        filled += len(columns)
    firsts = [
        number for number, columns in enumerate(changed) if not number or columns != changed[number - 1]
    ]
    changed_by_group, groups = np.nonzero(starts[:, firsts] >= n_columns)
    bounds = np.append(0, np.cumsum(np.bincount(changed_by_group, minlength=n_columns)))
    return Swaps(starts, np.array([*firsts, len(swaps)]), np.array(groups), bounds)


class _ListPlan(CurvePlan):
    """Every row has a slot of its own, and every point is a state."""

    def __init__(self, lists: RowLists, sweeps: Sweeps) -> None:
        self._lists, self._sweeps = lists, sweeps
        self.n_states = int(sweeps.bounds[-1])
        self.state_of = [np.arange(first, last - 1) for first, last in pairwise(sweeps.bounds)]

    def tasks(self, n_rows: int) -> list[slice]:
        forest = self._lists.forest
        most = min(WORKING_CELLS // (self.n_states * len(forest.base)), _TASK_WALKS // len(forest.roots))
        return even_slices(n_rows, min(most, self._lists.most_rows, max(-(-n_rows // 2), 64)))

    def visit(self, rows: EncodedRows, task: slice, link: Link, consume: Consumer, scratch: Scratch) -> None:
        forest, n_rows = self._lists.forest, task.stop - task.start
        trees, columns = np.arange(len(forest.roots)), by_column(rows.matrix[task])
        out = self._lists.differences(
            self._sweeps, trees, columns, np.ones(n_rows), np.arange(n_rows), n_rows
        )
        own = out[..., 0] + forest.base[:, None] + (0 if rows.offset is None else rows.offset[task])
        for first, last in pairwise(self._sweeps.bounds):
            out[..., first] += own
            margins = out[..., first : last - 1].cumsum(axis=2).swapaxes(1, 2)
            consume(task, slice(first, last - 1), link_in_place(link, margins))
