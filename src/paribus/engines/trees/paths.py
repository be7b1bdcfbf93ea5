"""A forest as a table of leaves, each with the tests on the path to it.

"Freeing" a feature lets a row pass that feature's tests whatever its value. Some of a leaf's steps are
given as the bits of an int64, so the rows that reach it with a feature free are an AND over the others.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from paribus.engines.trees.kernels.bitsets import Leaves, Tests
from paribus.engines.trees.traversal import RecentResults
from paribus.models.forest import Forest, ranks

MAX_DEPTH = 62


@dataclass(frozen=True, eq=False)
class Entries:
    """One for each leaf and each feature on its path, sorted by leaf and then by feature."""

    leaf: np.ndarray
    feature: np.ndarray
    steps: np.ndarray

    def __len__(self) -> int:
        return len(self.leaf)


@dataclass(frozen=True, eq=False)
class Paths:
    tests: Tests
    leaves: Leaves
    test_column: np.ndarray  # n_columns for test 0
    n_columns: int
    n_margins: int
    parent: np.ndarray  # int32 (nodes,): -1 at a root
    test_of: np.ndarray  # int32 (nodes,)
    splits: list[np.ndarray]  # the nodes that split, at each depth
    _recent_entries: RecentResults = field(default_factory=RecentResults)

    @property
    def n_leaves(self) -> int:
        return len(self.leaves.depth)

    def total(self, reaching: np.ndarray) -> np.ndarray:
        """(margins,): the leaves' values, weighed by the rows that reach each."""
        value = self.leaves.value
        margins = self.leaves.first_margin[:, None] + np.arange(value.shape[1])
        return np.bincount(margins.ravel(), (value * reaching[:, None]).ravel(), self.n_margins)

    def entries(self, features: Sequence[np.ndarray]) -> Entries:
        """For features that are given as disjoint sets of the forest's columns."""
        key = tuple(tuple(columns.tolist()) for columns in features)
        return self._recent_entries.get(key, lambda: self._find_entries(key))

    def _find_entries(self, features: Sequence[Iterable[int]]) -> Entries:
        unused = len(features)
        owner = np.full(self.n_columns + 1, unused, np.int64)
        for number, columns in enumerate(features):
            owner[list(columns)] = number
        most = self.leaves.steps.shape[1]
        # Sorting a leaf's steps by feature, with each step's number in the low bits, brings entries together.
        keys = np.sort(
            np.repeat(owner[self.test_column], 2)[self.leaves.steps] * 64 + np.arange(most), axis=1
        )
        places = np.flatnonzero(keys < unused * 64)
        leaf, keys = places // most, keys.ravel()[places]
        feature = keys >> 6
        firsts = np.flatnonzero(np.diff(leaf * unused + feature, prepend=-1))
        steps = np.bitwise_or.reduceat(1 << (keys & 63), firsts) if len(firsts) else firsts
        return Entries(leaf[firsts], feature[firsts], steps)


def find_paths(forest: Forest) -> Paths | None:
    """None if a tree is too deep for a leaf's steps to fit in a word."""
    parent = np.full(len(forest.column), -1, np.int32)
    went_right = np.zeros(len(forest.column), np.int32)
    nodes, margins = forest.roots.astype(np.int64), forest.first_margin
    levels: list[tuple[np.ndarray, ...]] = []
    while len(nodes):
        if len(levels) > MAX_DEPTH:
            return None
        inner = forest.column[nodes] >= 0
        splits = nodes[inner]
        levels.append((splits, nodes[~inner], margins[~inner]))
        nodes = np.column_stack([forest.left[splits], forest.right[splits]]).ravel().astype(np.int64)
        margins = np.repeat(margins[inner], 2)
        parent[nodes], went_right[nodes[1::2]] = np.repeat(splits, 2), 1
    splits, leaves, margins = (np.concatenate(part) for part in zip(*levels, strict=True))
    tests, test_column, test_of = _distinct_tests(forest, splits)

    counts = [len(level[1]) for level in levels]
    steps = np.zeros((len(leaves), max(len(levels) - 1, 1)), np.int32)
    climbing, first = leaves, 0
    for step, arrived in enumerate(counts[:-1]):
        climbing, first = climbing[arrived:], first + arrived
        above = parent[climbing]
        steps[first:, step] = 2 * test_of[above] + went_right[climbing]
        climbing = above
    depth = np.repeat(np.arange(len(levels)), counts)
    table = Leaves(steps, depth, forest.value[leaves], margins.astype(np.int64))
    return Paths(
        tests=tests,
        leaves=table,
        test_column=test_column,
        n_columns=forest.n_columns,
        n_margins=len(forest.base),
        parent=parent,
        test_of=test_of,
        splits=[level[0] for level in levels],
    )


def _distinct_tests(forest: Forest, splits: np.ndarray) -> tuple[Tests, np.ndarray, np.ndarray]:
    """The tests, each one's column, and each node's test."""
    level_set = forest.level_set[splits]
    thresholds, rank = np.unique(np.where(level_set < 0, forest.threshold[splits], 0), return_inverse=True)
    # Within a column come its thresholds in order, and then its sets of levels.
    place = np.where(level_set < 0, rank, len(thresholds) + level_set)
    keys = forest.column[splits].astype(np.int64) * (place.max(initial=0) + 1) + place
    distinct, test = np.unique(2 * keys + forest.missing_left[splits], return_inverse=True)
    test_of, example = np.zeros(len(forest.column), np.int32), np.zeros(len(distinct) + 1, np.int64)
    test_of[splits], example[test + 1] = test + 1, splits
    column, level_set = forest.column[example], forest.level_set[example]
    columns, starts = np.unique(column[1:], return_index=True)
    starts = np.append(starts + 1, len(column))
    column[0] = forest.n_columns
    numeric_ends = starts[:-1] + np.diff(np.cumsum(level_set < 0)[starts - 1])
    tests = Tests(
        columns=columns.astype(np.int64),
        starts=starts,
        numeric_ends=numeric_ends,
        threshold=forest.threshold[example],
        missing_left=forest.missing_left[example],
        level_set=level_set,
        level_bits=forest.level_bits,
    )
    return tests, column, test_of


def expand(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For items that own `counts` things each: every thing's owner, and its number within the owner."""
    return np.repeat(np.arange(len(counts)), counts), ranks(counts)


@dataclass(frozen=True, eq=False)
class PureTerms:
    """The terms of the pure parts of some subsets of features.

    The pure part of a subset S, which is its partial dependence less the pure parts of its own subsets,
    involves only the leaves whose paths test all of S. Each adds, for every U within S,
    ``(-1)^|S - U| * value * (rows that reach it with U free) * [the point passes U's tests]``.
    """

    subset: np.ndarray
    leaf: np.ndarray
    sign: float
    reach: np.ndarray  # which of the expansion's counts
    passes: tuple[np.ndarray | None, ...]  # for each member of S, its entry if it is in U


class Expansion:
    """The `PureTerms` of some ascending subsets of features, and the sets of rows that they need counted.

    `subsets` begins with the single features, in order.
    """

    def __init__(
        self, n_leaves: int, entries: Entries, n_features: int, subsets: Sequence[tuple[int, ...]]
    ) -> None:
        # The counts: each leaf with nothing free, each entry, and then the larger sets.
        leaves, freed = [np.arange(n_leaves), entries.leaf], [np.zeros(n_leaves, np.int64), entries.steps]
        self.terms: list[PureTerms] = []
        for size in sorted({len(subset) for subset in subsets}):
            members, subset = _occurrences(entries, n_features, subsets, size)
            leaf = entries.leaf[members[0]]
            for chosen in (c for length in range(size + 1) for c in combinations(range(size), length)):
                if len(chosen) > 1:
                    reach = sum(map(len, leaves)) + np.arange(len(leaf))
                    leaves.append(leaf)
                    freed.append(np.bitwise_or.reduce([entries.steps[members[member]] for member in chosen]))
                else:
                    reach = n_leaves + members[chosen[0]] if chosen else leaf
                passes = tuple(members[member] if member in chosen else None for member in range(size))
                self.terms.append(PureTerms(subset, leaf, (-1.0) ** (size - len(chosen)), reach, passes))
        self.leaf, self.freed = np.concatenate(leaves), np.concatenate(freed)


def _occurrences(
    entries: Entries, n_features: int, subsets: Sequence[tuple[int, ...]], size: int
) -> tuple[list[np.ndarray], np.ndarray]:
    """Wherever one leaf has all of a subset of this size: each member's entry, and the subset's number."""
    if size == 1:
        return [np.arange(len(entries))], entries.feature
    numbers = np.array([number for number, subset in enumerate(subsets) if len(subset) == size])
    wanted = np.array([subsets[number] for number in numbers]) @ n_features ** np.arange(size)[::-1]
    members, keys = [np.arange(len(entries))], entries.feature
    later = np.cumsum(np.bincount(entries.leaf))[entries.leaf] - members[0] - 1
    for length in range(1, size):
        promising = np.flatnonzero(np.isin(keys, wanted // n_features ** (size - length)))
        owner, gap = expand(later[members[-1][promising]])
        members = [member[promising[owner]] for member in members]
        members.append(members[-1] + gap + 1)
        keys = keys[promising[owner]] * n_features + entries.feature[members[-1]]
    order = np.argsort(wanted)
    found = order[np.minimum(np.searchsorted(wanted[order], keys), len(order) - 1)]
    hit = wanted[found] == keys
    return [member[hit] for member in members], numbers[found[hit]]
