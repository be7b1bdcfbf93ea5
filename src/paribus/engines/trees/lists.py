"""The traversal for deep trees. Its cost is the nodes that rows reach, not rows x leaves."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise, product

import numpy as np

from paribus.data.rows import even_slices
from paribus.engines.base import WORKING_CELLS
from paribus.engines.linking import link_in_place
from paribus.engines.trees.kernels.items import LIST_STEP, ROW_BITS
from paribus.engines.trees.kernels.lists import ByColumn, SweepStacks, sweep_trees
from paribus.engines.trees.kernels.nodes import deepest
from paribus.engines.trees.kernels.swaps import Swaps, SwapStacks, swap_trees
from paribus.engines.trees.traversal import (
    Consumer,
    CurvePlan,
    EncodedRows,
    MarginSums,
    Scratch,
    Traversal,
    TreeSwap,
    TreeSweep,
    changed_columns,
    lay_out_sweeps,
    nodes_of,
)
from paribus.models.forest import Forest, Unreadable
from paribus.models.links import Link
from paribus.runtime import limits
from paribus.runtime.workers import run

_TASK_WALKS = 400_000  # rows x trees in one task: about 0.1 s
_SWAPS = 4_096  # at a time, well within what an item can number


def by_column(matrix: np.ndarray) -> np.ndarray:
    return np.array(matrix.T, order="C")


def _index_by_column(changes: np.ndarray) -> ByColumn:
    """From bool (columns, members)."""
    return ByColumn(np.array(np.nonzero(changes)[1]), np.append(0, np.cumsum(changes.sum(axis=1))))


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

    def most_rows(self, copies: int) -> int:
        """Long lists share the cost of visiting a node, but a row's copies may wait at every level."""
        return min(1 << ROW_BITS, 4 * WORKING_CELLS // ((self.depth + 2) * copies))

    def margin_sums(self, sweeps: Sequence[TreeSweep]) -> MarginSums:
        return _ListPlan(self, sweeps).margin_sums

    def plan_curves(self, sweeps: Sequence[TreeSweep]) -> CurvePlan:
        return _ListPlan(self, sweeps)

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
        layout = _lay_out_swaps(swaps, self.forest.n_columns)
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
            stacks = SwapStacks(
                rows=np.empty(levels * (n_rows + LIST_STEP), np.uint16),
                copies=np.empty(levels * (most_copies * n_rows + LIST_STEP), np.int32),
                waiting=np.empty((levels, 6), np.int64),
                active=np.empty(len(sizes), np.int64),
                is_active=np.empty(len(sizes), bool),
            )
            out = np.zeros((n_margins, n_rows, n_lines))
            swap_trees(self.nodes, trees, pool, layout._replace(starts=layout.starts * n_rows), out, stacks)
            changes = out[..., : len(swaps)] - out[..., len(swaps) + group_of]
            return np.swapaxes(out[..., -1:] + changes, 1, 2)

        # Blocks whose values stay near the cache, and whose waiting lists stay within bounds.
        width = max(int(layout.starts.max(initial=0)), n_lines * n_margins)
        most = min(self.most_rows(most_copies + 1), max(WORKING_CELLS // (16 * width), 1_024))
        blocks = even_slices(len(rows), most)
        walks = (1 + most_copies // 16) * blocks[0].stop // 2
        tasks = list(product(blocks, self.tree_tasks(walks)))
        return zip((block for block, _ in tasks), run(work, tasks, threads), strict=True)


def _lay_out_swaps(swaps: Sequence[TreeSwap], n_columns: int) -> Swaps:
    """For a pool of one row."""
    changed = list(map(changed_columns, swaps))
    starts, filled = np.repeat(np.arange(n_columns)[:, None], len(swaps), axis=1), n_columns
    for number, columns in enumerate(changed):
        starts[list(columns), number] = filled + np.arange(len(columns))
        filled += len(columns)
    firsts = [
        number for number, columns in enumerate(changed) if not number or columns != changed[number - 1]
    ]
    return Swaps(starts, np.array([*firsts, len(swaps)]), _index_by_column(starts[:, firsts] >= n_columns))


class _ListPlan(CurvePlan):
    """Every point is a state."""

    def __init__(self, lists: RowLists, sweeps: Sequence[TreeSweep]) -> None:
        self._lists, self._forest = lists, lists.forest
        self._sweeps = lay_out_sweeps(sweeps, lists.forest.n_columns)
        self._by_column = _index_by_column(self._sweeps.points_at.T >= 0)
        per_column = int(np.diff(self._by_column.bounds).max())
        self._most_lists = 1 + min(len(sweeps), lists.depth * per_column)
        # A row that is not a node's own is only in the lists of sweeps that free a test which it failed.
        self._copies = 1 + per_column
        self._most_rows = lists.most_rows(self._copies)
        self._effort = 2 + 2 * sum(len(sweep) > 1 for sweep in sweeps)  # for a row and tree, in plain walks
        self.n_states = int(self._sweeps.bounds[-1])
        self.state_of = [np.arange(first, last - 1) for first, last in pairwise(self._sweeps.bounds)]

    def _differences(
        self,
        trees: np.ndarray,
        matrix: np.ndarray,
        weights: np.ndarray | None,
        slots: np.ndarray | None,
        n_slots: int,
    ) -> np.ndarray:
        """(margins, slots, lines): the rows' own margins, then each sweep's steps away from them."""
        out = np.zeros((len(self._forest.base), n_slots, self.n_states))
        n_sweeps, levels = len(self.state_of), self._lists.depth + 2
        stacks = SweepStacks(
            rows=np.empty(levels * (self._copies * len(matrix) + self._most_lists * LIST_STEP), np.uint16),
            edges=np.empty(levels * 2 * (self.n_states + 2 * n_sweeps), np.int32),
            lists=np.empty((levels, 2, self._most_lists, 5), np.int64),
            waiting=np.empty((levels, 8), np.int64),
            active=np.empty(n_sweeps, np.int64),
            is_active=np.empty(n_sweeps, bool),
        )
        weights = np.array([] if weights is None else weights, np.float64)
        slots = np.array([] if slots is None else slots, np.int64)
        nodes, columns = self._lists.nodes, by_column(matrix)
        sweep_trees(nodes, trees, columns, weights, slots, self._sweeps, self._by_column, out, stacks)
        return out

    def margin_sums(self, rows: EncodedRows, threads: int) -> list[np.ndarray]:
        def work(task: tuple[slice, np.ndarray]) -> np.ndarray:
            block, trees = task
            weights, groups = (None if own is None else own[block] for own in (rows.weights, rows.groups))
            return self._differences(trees, rows.matrix[block], weights, groups, rows.n_groups)

        blocks = even_slices(len(rows), self._most_rows)
        tasks = list(product(blocks, self._lists.tree_tasks(self._effort * blocks[0].stop)))
        total = np.swapaxes(sum(run(work, tasks, threads)), 0, 1)
        lines = pairwise(self._sweeps.bounds)
        return [total[..., :1] + total[..., first : last - 1].cumsum(axis=2) for first, last in lines]

    def tasks(self, n_rows: int) -> list[slice]:
        forest = self._forest
        most = min(WORKING_CELLS // (self.n_states * len(forest.base)), _TASK_WALKS // len(forest.roots))
        return even_slices(n_rows, min(most, self._most_rows, max(-(-n_rows // 2), 64)))

    def visit(self, rows: EncodedRows, task: slice, link: Link, consume: Consumer, scratch: Scratch) -> None:
        trees, n_rows = np.arange(len(self._forest.roots)), task.stop - task.start
        out = self._differences(trees, rows.matrix[task], None, np.arange(n_rows), n_rows)
        own = out[..., 0] + self._forest.base[:, None] + (0 if rows.offset is None else rows.offset[task])
        for first, last in pairwise(self._sweeps.bounds):
            out[..., first] += own
            margins = out[..., first : last - 1].cumsum(axis=2).swapaxes(1, 2)
            consume(task, slice(first, last - 1), link_in_place(link, margins))
