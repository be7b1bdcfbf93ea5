"""Interventional SHAP for a sum of trees: by pattern where leaves have few features, else row against row."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import product

import numpy as np

from paribus.data.rows import even_slices
from paribus.engines.base import WORKING_CELLS
from paribus.engines.trees.bitsets import Bitsets
from paribus.engines.trees.kernels import shap as kernels
from paribus.engines.trees.kernels.bitsets import Leaves
from paribus.engines.trees.kernels.nodes import walk
from paribus.engines.trees.kernels.shap import Patterns, PatternWork
from paribus.engines.trees.kernels.shap_pairs import LeafWork, Path, Side, explain_pairs
from paribus.engines.trees.kernels.vectors import ROWS, WORDS
from paribus.engines.trees.lists import RowLists, by_column
from paribus.engines.trees.masks import Masks, aligned, row_sets
from paribus.engines.trees.traversal import EncodedRows
from paribus.runtime.progress import progress
from paribus.runtime.workers import run

Explain = Callable[[EncodedRows, int], np.ndarray]  # from rows and threads to (margins, rows, features)

_PATTERNS = 3 * WORKING_CELLS  # in all leaves' tables together
_COUNTED_PATTERNS = 256
_TASK_LEAVES = 4_096
_PAIRS_BY_TREES = 12_000_000  # rows explained x background rows x trees that are affordable: some seconds


def _coalition_weights(most: int) -> np.ndarray:
    """[a, b] is the chance that a feature comes after a given others and before b given others."""
    weights = np.zeros((most + 1, most + 1))
    weights[0] = 1 / np.arange(1, most + 2)
    for before in range(1, most + 1):
        weights[before] = weights[before - 1] * before / (before + np.arange(1, most + 2))
    return weights


class ByPattern:
    """Exact against any number of background rows, in time linear in them."""

    def __init__(self, bitsets: Bitsets, patterns: Patterns, n_features: int) -> None:
        self._paths, self._base = bitsets.paths, bitsets.forest.base
        self._patterns, self._n_features = patterns, n_features
        n_leaves = bitsets.paths.n_leaves
        self._pieces = even_slices(n_leaves, min(_TASK_LEAVES, n_leaves // 2 + 64))

    def background_limit(self, explained: int) -> None:
        return None

    def _blocks(self, rows: EncodedRows) -> Iterator[tuple[slice, np.ndarray]]:
        """Each block with its masks, which threads share as they work on different leaves."""
        masks = Masks(self._paths.tests)
        for block in progress(even_slices(len(rows), ROWS)):
            yield block, masks.fill(rows.matrix[block])

    def summarise(self, rows: EncodedRows, threads: int) -> np.ndarray:
        """The weight of each leaf's patterns."""
        totals, leaves = np.zeros(self._patterns.tables[-1]), self._paths.leaves
        is_weighted = rows.weights is not None

        def work(masks: np.ndarray, weights: np.ndarray, some: slice) -> None:
            span = some.start, some.stop
            kernels.weigh_patterns(
                masks, leaves, self._patterns, span, weights, is_weighted, totals, _pattern_work()
            )

        for block, masks in self._blocks(rows):
            list(run(partial(work, masks, np.array(rows.shares(block)[0])), self._pieces, threads))
        return totals

    def against(self, totals: np.ndarray) -> tuple[Explain, np.ndarray]:
        tables, leaves = self._patterns.tables, self._paths.leaves
        weight = totals[: tables[1]].sum()
        gains, losses = np.empty_like(totals), np.empty_like(totals)
        kernels.tabulate(self._patterns, totals, _coalition_weights(32) / weight, gains, losses)
        mean = self._base + self._paths.total(totals[tables[1:] - 1] / weight)

        def work(masks: np.ndarray, n_rows: int, some: slice) -> np.ndarray:
            span, values = (some.start, some.stop), np.zeros((len(mean), self._n_features, n_rows))
            kernels.explain_patterns(
                masks, leaves, self._patterns, span, gains, losses, values, _pattern_work()
            )
            return values

        def explain(rows: EncodedRows, threads: int) -> np.ndarray:
            values = np.empty((len(mean), len(rows), self._n_features))
            for block, masks in self._blocks(rows):
                parts = run(partial(work, masks, block.stop - block.start), self._pieces, threads)
                values[:, block] = np.swapaxes(sum(parts), 1, 2)
            return values

        return explain, mean


def _pattern_work() -> PatternWork:
    return PatternWork(
        found=aligned((ROWS,), np.int32), sets=row_sets(_COUNTED_PATTERNS), lookup=np.empty(512)
    )


class _Background:
    """Rows as a summary: adding puts them together."""

    def __init__(self, matrix: np.ndarray, weights: np.ndarray) -> None:
        self.matrix, self.weights = matrix, weights

    def __add__(self, other: "_Background") -> "_Background":
        return _Background(
            np.concatenate([self.matrix, other.matrix]), np.concatenate([self.weights, other.weights])
        )


class ByPair:
    """Exact for trees of any depth, in time up to proportional to rows explained times background rows."""

    def __init__(self, lists: RowLists, features: Sequence[np.ndarray]) -> None:
        self.lists, self.n_features = lists, len(features)
        self.feature_of = np.zeros(lists.forest.n_columns, np.int64)
        for number, columns in enumerate(features):
            self.feature_of[columns] = number

    def background_limit(self, explained: int) -> int:
        return 64 * max(_PAIRS_BY_TREES // (64 * explained * len(self.lists.forest.roots)), 1)

    def summarise(self, rows: EncodedRows, threads: int) -> _Background:
        return _Background(rows.matrix, rows.shares(slice(0, len(rows)))[0])

    def against(self, background: _Background) -> tuple[Explain, np.ndarray]:
        forest, nodes, depth = self.lists.forest, self.lists.nodes, self.lists.depth + 2
        shares = background.weights / background.weights.sum()
        margins = np.zeros((len(forest.base), len(shares)))
        walk(nodes, by_column(background.matrix), margins)
        coalition = _coalition_weights(min(depth, self.n_features))

        def explain_block(matrix: np.ndarray, others: slice, threads: int) -> np.ndarray:
            explained, against = _side(matrix, depth), _side(background.matrix[others], depth)
            weights = shares[others] if np.ptp(shares[others]) else shares[others][:1]

            def of_tree(tree: int) -> np.ndarray:
                values = np.zeros((len(forest.base), len(matrix), self.n_features))
                buffers = _path(depth, self.n_features), _leaf_work(depth)
                explain_pairs(
                    nodes, tree, self.feature_of, explained(), against(), weights, coalition, values, *buffers
                )
                return values

            return reduce(np.add, run(of_tree, range(len(forest.roots)), threads))

        def explain(rows: EncodedRows, threads: int) -> np.ndarray:
            values = np.zeros((len(forest.base), len(rows), self.n_features))
            pairs = product(even_slices(len(rows), ROWS), even_slices(len(shares), ROWS))
            for block, others in progress(list(pairs)):
                values[:, block] += explain_block(rows.matrix[block], others, threads)
            return values

        return explain, forest.base + margins @ shares


def _side(matrix: np.ndarray, levels: int) -> Callable[[], Side]:
    """What makes a `Side` of these rows for each thread, which needs sets of its own."""
    columns = np.zeros((matrix.shape[1], ROWS))  # float64, as the thresholds are
    columns[:, : len(matrix)] = matrix.T
    passing = np.zeros((levels, WORDS), np.int64)
    passing[0] = np.packbits(np.arange(ROWS) < len(matrix), bitorder="little").view(np.int64)
    return lambda: Side(columns.ravel(), len(matrix), passing.copy(), waiting=row_sets(levels))


def _path(levels: int, n_features: int) -> Path:
    node, feature, previous = np.zeros((3, levels), np.int64)
    return Path(node, feature, previous, last=np.zeros(n_features, np.int64))


def _leaf_work(levels: int) -> LeafWork:
    return LeafWork(
        levels=np.empty(levels, np.int64),
        stack=np.empty((levels, 2), np.int64),
        failed=np.empty(levels, np.int64),
        n_failed=np.empty(ROWS, np.int16),
        losses=np.zeros(ROWS),
        sets=row_sets(2),
    )


def _siblings(leaves: Leaves) -> np.ndarray:
    """Which leaves have the path and the margin of the next, but for the side of the last split."""
    steps = leaves.steps
    alike = (steps[:-1, 1:] == steps[1:, 1:]).all(axis=1) & (
        leaves.first_margin[:-1] == leaves.first_margin[1:]
    )
    return np.append(alike & (steps[:-1, 0] ^ 1 == steps[1:, 0]), False)


def choose_explainer(
    bitsets: Bitsets | None, lists: RowLists, features: Sequence[np.ndarray]
) -> ByPattern | ByPair:
    if bitsets is not None:
        entries = bitsets.paths.entries(features)
        counts = np.bincount(entries.leaf, minlength=bitsets.paths.n_leaves)
        if (2.0**counts).sum() <= _PATTERNS:
            bounds, tables = (np.concatenate([[0], np.cumsum(sizes)]) for sizes in (counts, 1 << counts))
            patterns = Patterns(
                bounds, entries.feature, entries.steps, tables, _siblings(bitsets.paths.leaves)
            )
            return ByPattern(bitsets, patterns, len(features))
    return ByPair(lists, features)
