"""What is worked out from a forest alone, once for all the engines that use it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from paribus.engines.trees.bitsets import Bitsets
from paribus.engines.trees.lists import RowLists
from paribus.engines.trees.paths import find_paths
from paribus.engines.trees.traversal import RecentResults, TreeSweep
from paribus.models.forest import Forest
from paribus.models.structure import Trees

Plan = TypeVar("Plan")

_WIDE = 64  # columns, beyond which those that no split tests are dropped


class ForestCache:
    def __init__(self, forest: Forest) -> None:
        uses = forest.count_splits()
        self.n_leaves, tested = int(uses.sum()) + len(forest.roots), np.flatnonzero(uses)
        is_mostly_unused = len(tested) > 0 and forest.n_columns > max(_WIDE, 2 * len(tested))
        # The positions in the table of the forest's columns, if it has not kept them all.
        self.kept = tested if is_mostly_unused else None
        # From a position in the table to the forest's column; -1 if no split tests it.
        self.column_of = np.full(forest.n_columns + 1, -1)
        self.column_of[tested] = tested if self.kept is None else np.arange(len(tested))
        if self.kept is not None:
            forest = replace(forest, column=self.column_of[forest.column], n_columns=len(tested))
        self.forest, self.lists = forest, RowLists(forest)
        self._recent_plans = RecentResults()

    @cached_property
    def bitsets(self) -> Bitsets | None:
        paths = find_paths(self.forest)
        return None if paths is None else Bitsets(self.forest, paths)

    @cached_property
    def thresholds(self) -> dict[int, np.ndarray | None]:
        """Each column's distinct thresholds; None for one that is split by level."""
        forest = self.forest
        order = np.argsort(forest.column, kind="stable")
        parts = np.split(order, np.searchsorted(forest.column[order], np.arange(forest.n_columns)))[1:]
        return {
            column: None if (forest.level_set[nodes] >= 0).any() else np.unique(forest.threshold[nodes])
            for column, nodes in enumerate(parts)
        }

    def plan(self, make: Callable[[Sequence[TreeSweep]], Plan], sweeps: Sequence[TreeSweep]) -> Plan:
        """What a method of one of the traversals makes of some sweeps."""
        points = tuple(tuple(points.key for points in sweep) for sweep in sweeps)
        return self._recent_plans.get((make, points), lambda: make(sweeps))


_caches: WeakKeyDictionary[Trees, ForestCache] = WeakKeyDictionary()


def cache_of(trees: Trees) -> ForestCache:
    """Kept as long as the view of the model is, which is for one call or one report."""
    if trees not in _caches:
        _caches[trees] = ForestCache(trees.forest)
    return _caches[trees]
