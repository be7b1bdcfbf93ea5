"""The weight of the rows that pass some of the steps to each of many leaves."""

from collections.abc import Iterable

import numpy as np

from paribus.engines.trees.kernels import counting as kernels
from paribus.engines.trees.kernels.counting import DENSE_SLOTS, SPARSE_SLOTS, Queues, Trie
from paribus.engines.trees.kernels.vectors import ROWS, WORDS
from paribus.engines.trees.masks import Masks, aligned, blocks, row_sets, split_rows
from paribus.engines.trees.paths import MAX_DEPTH, Paths
from paribus.engines.trees.traversal import EncodedRows, Scratch
from paribus.runtime.workers import run_with_scratch

_HELD = 2 * (MAX_DEPTH + 2)  # sets: two for each level of the trie
_SPARSE_ROWS = 40  # of a block, up to which a set is quickest weighed row by row


class SetCounter:
    """Set k is the rows that pass the steps of `leaf[k]` whose bits are set in `chosen[k]`."""

    def __init__(self, paths: Paths, leaf: np.ndarray, chosen: np.ndarray) -> None:
        self._tests = paths.tests
        sets, slots, n_nodes = np.empty(len(leaf), np.int64), 1 << len(leaf).bit_length(), 0
        while not n_nodes:
            nodes, slots = np.empty((slots, 2), np.int32), 2 * slots
            n_nodes = kernels.merge_sets(paths.leaves, leaf, chosen, np.zeros(slots, np.int32), nodes, sets)
        self._trie = Trie(test=np.zeros(n_nodes, np.int32), divided=np.zeros(n_nodes, np.uint8))
        places, free = np.ones((2, n_nodes), np.int32)
        kernels.order_depth_first(nodes[:n_nodes], self._trie, places, free)
        self._sets = 2 * places[sets >> 1] + (sets & 1)

    def count(self, rows: EncodedRows, threads: int) -> np.ndarray:
        """(groups, sets): their weights. One side of each node is added up, and the other is what remains."""
        n_nodes = len(self._trie.test)
        side = is_dense = np.zeros(n_nodes, bool)
        if rows.weights is not None:  # a sample tells which side is smaller, and so quicker to weigh
            sample = rows.matrix[np.linspace(0, len(rows) - 1, min(len(rows), ROWS), dtype=int)]
            left, right = self._both_sides(side, self._count([sample], {}), len(sample)).T
            side, is_dense = right < left, np.minimum(left, right) > _SPARSE_ROWS

        def work(task: tuple[int, list[slice] | list[np.ndarray]], scratch: Scratch) -> np.ndarray:
            matrices = (rows.matrix[block] for block in task[1])
            if rows.weights is None:
                return self._count(matrices, scratch)
            return self._weigh(matrices, [rows.weights[block] for block in task[1]], side, is_dense, scratch)

        tasks: list[tuple[int, list[slice] | list[np.ndarray]]] = []
        if rows.groups is None:
            tasks += [(0, list(blocks(piece))) for piece in split_rows(len(rows), n_nodes)]
            wholes = np.array([len(rows) if rows.weights is None else rows.weights.sum(dtype=np.float64)])
        else:
            for group in range(rows.n_groups):
                members = np.flatnonzero(rows.groups == group)
                pieces = split_rows(len(members), n_nodes)
                tasks += [(group, [members[block] for block in blocks(piece)]) for piece in pieces]
            wholes = np.bincount(rows.groups, rows.weights, rows.n_groups)
        totals = np.zeros((rows.n_groups, n_nodes))
        for (group, _), found in zip(tasks, run_with_scratch(work, tasks, threads), strict=True):
            totals[group] += found
        by_group = zip(totals, wholes, strict=True)
        return np.array([self._both_sides(side, own, whole).take(self._sets) for own, whole in by_group])

    def _both_sides(self, side: np.ndarray, totals: np.ndarray, whole: float) -> np.ndarray:
        sets = np.empty((len(totals), 2))
        kernels.subtract_sides(self._trie, side, totals, np.full(_HELD, float(whole)), sets)
        return sets

    def _count(self, matrices: Iterable[np.ndarray], scratch: Scratch) -> np.ndarray:
        masks, held, totals = Masks.of(scratch, self._tests), row_sets(_HELD), np.zeros(len(self._trie.test))
        for matrix in matrices:
            kernels.count_left(masks.fill(matrix), self._trie, held, totals)
        return totals

    def _weigh(
        self,
        matrices: Iterable[np.ndarray],
        weights: Iterable[np.ndarray],
        side: np.ndarray,
        is_dense: np.ndarray,
        scratch: Scratch,
    ) -> np.ndarray:
        masks, held, totals = Masks.of(scratch, self._tests), row_sets(_HELD), np.zeros(len(self._trie.test))
        queues = Queues(
            sets=row_sets(DENSE_SLOTS + SPARSE_SLOTS),
            nodes=np.empty(DENSE_SLOTS + SPARSE_SLOTS, np.int64),
            tables=aligned((8 * 256,), np.float64),
            sums=np.zeros(DENSE_SLOTS),
        )
        by_bit = aligned((65, WORDS), np.float64)
        for matrix, own in zip(matrices, weights, strict=True):
            by_bit[:64].T.flat[: len(own)] = own
            kernels.weigh_sides(masks.fill(matrix), self._trie, side, is_dense, by_bit, held, queues, totals)
        return totals
