"""Shallow trees' curves and surfaces of margins, summed over rows, from counts of rows at the leaves."""

from collections.abc import Iterator, Sequence

import numpy as np

from paribus.engines.trees.counting import SetCounter
from paribus.engines.trees.kernels.bitsets import Runs, add_rectangles, find_runs
from paribus.engines.trees.masks import masks_of_points
from paribus.engines.trees.paths import Entries, Expansion, Paths
from paribus.engines.trees.traversal import EncodedRows, Points, TreeSweep
from paribus.models.forest import starts


class SumPlan:
    """A sweep's sums are the sum of the rows' own margins, plus the pure part of each feature and pair."""

    def __init__(self, paths: Paths, sweeps: Sequence[TreeSweep]) -> None:
        features = list(dict.fromkeys(points for sweep in sweeps for points in sweep))
        number = {points: place for place, points in enumerate(features)}
        self._paths, self._sweeps = paths, [tuple(number[points] for points in sweep) for sweep in sweeps]
        pairs = dict.fromkeys(tuple(sorted(sweep)) for sweep in self._sweeps if len(sweep) == 2)
        self._subsets = [*((place,) for place in range(len(features))), *pairs]
        entries = paths.entries([feature.columns for feature in features])
        self._expansion = Expansion(paths.n_leaves, entries, len(features), self._subsets)
        self._counter = SetCounter(paths, self._expansion.leaf, ~self._expansion.freed)
        self._runs, self._all_points = _find_runs(paths, features, entries), len(entries)
        # Each subset's part is a surface, one column wide for a single feature.
        sizes = [feature.size for feature in features]
        self._shapes = np.array([*((size, 1) for size in sizes), *((sizes[a], sizes[b]) for a, b in pairs)])

    def margin_sums(self, rows: EncodedRows, threads: int) -> list[np.ndarray]:
        by_group = map(self._from_counts, self._counter.count(rows, threads))
        return [np.array(groups) for groups in zip(*by_group, strict=True)]

    def _from_counts(self, counts: np.ndarray) -> Iterator[np.ndarray]:
        """Each sweep's (margins, points)."""
        pure, own = self._pure_parts(counts), self._paths.total(counts[: self._paths.n_leaves])
        for first, *second in self._sweeps:
            values = own + pure[first,]
            if second:
                joint = pure[first, *second] if first < second[0] else pure[*second, first].swapaxes(0, 1)
                values = values + pure[*second,].swapaxes(0, 1) + joint
            yield values.reshape(-1, len(own)).T

    def _pure_parts(self, counts: np.ndarray) -> dict[tuple[int, ...], np.ndarray]:
        """Each subset's (points, points, margins)."""
        cells = self._shapes.prod(axis=1)
        differences, corners = np.zeros((cells.sum(), self._paths.n_margins)), starts(cells)
        for terms in self._expansion.terms:
            anywhere = np.full(len(terms.leaf), self._all_points)
            down, across = (anywhere if entry is None else entry for entry in (*terms.passes, None)[:2])
            add_rectangles(
                surfaces=differences,
                corners=corners,
                shapes=self._shapes,
                leaves=self._paths.leaves,
                runs=self._runs,
                subset=terms.subset,
                leaf=terms.leaf,
                down=down,
                across=across,
                amount=terms.sign * counts[terms.reach],
            )
        parts = zip(self._subsets, self._shapes, np.split(differences, corners[1:]), strict=True)
        return {key: part.reshape(*shape, -1).cumsum(axis=0).cumsum(axis=1) for key, shape, part in parts}


def _find_runs(paths: Paths, features: Sequence[Points], entries: Entries) -> Runs:
    """One more entry, the last, stands for a feature that is not on the path: all its points pass."""
    sizes = np.array([feature.size for feature in features])
    points = np.zeros((sizes.max(), paths.n_columns), np.result_type(*(f.values for f in features)))
    for feature in features:
        points[: feature.size, feature.columns] = feature.values.T
    masks, bounds = masks_of_points(paths.tests, points), np.zeros(len(entries) + 2, np.int64)
    edges, found = np.empty(0, np.int32), 3 * len(entries)
    while found + 2 > len(edges):
        edges = np.empty(found + 2, np.int32)
        runs = Runs(bounds, edges)
        found = find_runs(masks, paths.leaves, entries.leaf, entries.steps, sizes[entries.feature], runs)
    bounds[-1], edges[found : found + 2] = found + 2, (0, np.iinfo(np.int32).max)
    return runs
