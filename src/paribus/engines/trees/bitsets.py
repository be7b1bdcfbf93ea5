"""The traversal for shallow trees. Its cost is leaves x rows / 512, whatever the grid."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce as fold
from math import prod
from typing import Any

import numpy as np

from paribus.engines.base import join_rows
from paribus.engines.trees.kernels import bitsets as kernels
from paribus.engines.trees.kernels.bitsets import Events, aligned
from paribus.engines.trees.kernels.vectors import ROWS
from paribus.engines.trees.masks import Masks, masks_of_points
from paribus.engines.trees.paths import Entries, Expansion, Paths, expand
from paribus.engines.trees.traversal import Consumer, CurvePlan, Points, Rows, Traversal, TreeSwap, TreeSweep
from paribus.models.forest import Forest
from paribus.models.links import Link
from paribus.runtime.workers import run_with_room

# Row sets to evaluate in one task: about 20 ms when they are counted, 100 ms when they are added.
_TASK_SETS = 2_000_000
_THREADED_SETS = 100_000
_STATE_CELLS = 65_536  # margins handed on at a time, few enough to stay in the cache


def blocks(task: slice) -> Iterator[slice]:
    return (slice(first, min(first + ROWS, task.stop)) for first in range(task.start, task.stop, ROWS))


def split_rows(n_rows: int, sets: int) -> list[slice]:
    """Tasks of whole blocks. They do not depend on the threads, so neither does any sum."""
    n_blocks = -(-n_rows // ROWS)
    if n_blocks * sets < _THREADED_SETS:
        return [slice(0, n_rows)]
    step = ROWS * int(np.clip(_TASK_SETS // sets, 1, -(-n_blocks // 8)))
    return [slice(first, min(first + step, n_rows)) for first in range(0, n_rows, step)]


class Bitsets(Traversal):
    def __init__(self, forest: Forest, paths: Paths) -> None:
        super().__init__(forest)
        self.paths, self.leaves, self.n_leaves = paths, paths.leaves, len(paths.leaves.depth)
        every = np.arange(self.n_leaves)
        self._all_leaves = Events(every, np.full_like(every, -1), np.zeros_like(every), np.ones(len(every)))

    def masks(self, room: dict[str, Any], dtype: np.dtype, name: str = "masks") -> Masks:
        if name not in room:
            room[name] = Masks(self.paths.tests, dtype, self.forest.n_columns)
        masks: Masks = room[name]
        return masks

    def margins(self, masks: Masks, n_rows: int, start: Any) -> np.ndarray:
        """(margins, ROWS): `start` plus the leaves that each row reaches."""
        margins = aligned((len(self.forest.base), ROWS), np.float64)
        margins[:, :n_rows] = start
        bounds, nothing = np.array([0, self.n_leaves]), np.zeros((len(margins), 1, 0))
        given = (self._all_leaves, bounds, np.zeros(1, bool), margins, margins, nothing, masks.spare)
        kernels.apply_events(masks.sets, self.leaves, *given)
        return margins

    def start(self, rows: Rows, block: slice) -> np.ndarray:
        return self.forest.base[:, None] + (0 if rows.offset is None else rows.offset[block])

    def count(self, rows: Rows, leaf: np.ndarray, chosen: np.ndarray, threads: int) -> np.ndarray:
        """(groups, sets): the weight of the rows that pass the chosen steps of each leaf."""
        order = np.argsort(leaf, kind="stable")  # a leaf's masks are then still in the cache for its next set
        leaf, chosen = leaf[order], chosen[order]

        def work(task: tuple[int, np.ndarray | None, slice], room: dict[str, Any]) -> np.ndarray:
            _, members, piece = task
            masks, totals = self.masks(room, rows.matrix.dtype), np.zeros(len(leaf))
            weights = aligned((ROWS,), np.float64)
            for block in blocks(piece):
                taken = block if members is None else members[block]
                sets = masks.fill(rows.matrix[taken])
                if rows.weights is None:
                    kernels.count_rows(sets, self.leaves, leaf, chosen, totals)
                else:
                    weights[: block.stop - block.start] = rows.weights[taken]
                    kernels.weigh_rows(sets, self.leaves, leaf, chosen, totals, weights, masks.spare)
            return totals

        tasks = []
        for group in range(rows.n_groups):
            members = None if rows.groups is None else np.flatnonzero(rows.groups == group)
            pieces = split_rows(len(rows) if members is None else len(members), len(leaf))
            tasks += [(group, members, piece) for piece in pieces]
        sorted_counts = np.zeros((rows.n_groups, len(leaf)))
        for task, totals in zip(tasks, run_with_room(work, tasks, threads), strict=True):
            sorted_counts[task[0]] += totals
        counts = np.empty_like(sorted_counts)
        counts[:, order] = sorted_counts
        return counts

    def runs(self, features: Sequence[Points], entries: Entries) -> tuple[np.ndarray, np.ndarray]:
        """Entry k's grid points pass its steps between pairs of edges[starts[k] : starts[k + 1]].

        One more entry, the last, stands for a feature that is not on the path: all its points pass.
        """
        sizes = np.array([feature.size for feature in features])
        points = np.zeros((sizes.max(), self.forest.n_columns), np.result_type(*(f.values for f in features)))
        for feature in features:
            points[: feature.size, feature.columns] = feature.values.T
        masks = masks_of_points(self.paths.tests, points)
        starts, needed = np.zeros(len(entries) + 2, np.int64), 3 * len(entries)
        while True:
            edges = np.empty(needed + 2, np.int64)
            given = (entries.leaf, entries.steps, sizes[entries.feature], starts[1:], edges)
            found = kernels.find_runs(masks, self.leaves, *given)
            if found <= needed:
                break
            needed = found
        starts[-1], edges[found : found + 2] = found + 2, (0, np.iinfo(np.int32).max)
        return starts, edges

    def margin_sums(self, sweeps: Sequence[TreeSweep]) -> Callable[[Rows, int], list[np.ndarray]]:
        features = list(dict.fromkeys(points for sweep in sweeps for points in sweep))
        number = {points: place for place, points in enumerate(features)}
        members = [tuple(number[points] for points in sweep) for sweep in sweeps]
        pairs = dict.fromkeys(tuple(sorted(pair)) for pair in members if len(pair) == 2)
        subsets = [*((place,) for place in range(len(features))), *pairs]
        entries = self.paths.entries([feature.columns for feature in features])
        expansion = Expansion(self.n_leaves, entries, len(features), subsets)
        starts, edges = self.runs(features, entries)
        shapes = np.array([(features[s[0]].size, features[s[1]].size if len(s) > 1 else 1) for s in subsets])
        corners = np.concatenate([[0], np.cumsum(shapes.prod(axis=1))])
        n_margins = len(self.forest.base)

        def assemble(counts: np.ndarray) -> Iterator[np.ndarray]:
            differences = np.zeros((corners[-1], n_margins))
            for terms in expansion.terms:
                anywhere = np.full(len(terms.leaf), len(entries))
                down, across = (anywhere if entry is None else entry for entry in (*terms.passes, None)[:2])
                given = (terms.subset, terms.leaf, down, across, terms.sign * counts[terms.reach])
                kernels.paint(differences, corners, shapes, self.leaves, starts, edges, *given)
            pure = {
                subset: part.reshape(*shape, n_margins).cumsum(axis=0).cumsum(axis=1)
                for subset, shape, part in zip(
                    subsets, shapes, np.split(differences, corners[1:-1]), strict=True
                )
            }
            whole = self.total(counts[: self.n_leaves])
            for first, *second in members:
                values = whole + pure[first,]
                if second:
                    joint = pure[first, *second] if first < second[0] else pure[*second, first].swapaxes(0, 1)
                    values = values + pure[*second,].swapaxes(0, 1) + joint
                yield values.reshape(-1, n_margins).T

        def compute(rows: Rows, threads: int) -> list[np.ndarray]:
            counts = self.count(rows, expansion.leaf, ~expansion.freed, threads)
            return [np.array(groups) for groups in zip(*map(assemble, counts), strict=True)]

        return compute

    def total(self, reaching: np.ndarray) -> np.ndarray:
        """(margins,): the leaves' values, weighed by the rows that reach each."""
        margins = self.leaves.first_margin[:, None] + np.arange(self.leaves.value.shape[1])
        return np.bincount(
            margins.ravel(), (self.leaves.value * reaching[:, None]).ravel(), len(self.forest.base)
        )

    def plan_curves(self, sweeps: Sequence[TreeSweep]) -> CurvePlan:
        return _SweepPlan(self, sweeps)

    def swapped(self, rows: Rows, swaps: Sequence[TreeSwap], link: Link, threads: int) -> np.ndarray:
        changed = [
            tuple(column for points, _ in swap for column in points.columns.tolist()) for swap in swaps
        ]
        touching = self._touching(changed)

        def work(task: slice, room: dict[str, Any]) -> np.ndarray:
            masks, pieces = self.masks(room, rows.matrix.dtype), []
            for block in blocks(task):
                n_rows = block.stop - block.start
                masks.fill(rows.matrix[block])
                own = self.margins(masks, n_rows, self.start(rows, block))
                margins = aligned((len(swaps), *own.shape), np.float64)
                margins[:] = own
                for swap, columns, target in zip(swaps, changed, margins, strict=True):
                    if columns:
                        values = np.concatenate([points.values[:, chosen[block]] for points, chosen in swap])
                        other = self.masks(room, values.dtype, f"swapped {values.dtype}")
                        sets = other.fill_columns(values, np.array(columns))
                        kernels.apply_swap(
                            masks.sets, sets, self.leaves, *touching[columns], target, masks.spare
                        )
                pieces.append(link(margins[:, :, :n_rows].swapaxes(0, 1)).swapaxes(0, 1))
            return join_rows(pieces, 2)

        sets = self.n_leaves + 3 * sum(len(touching[columns][0]) for columns in changed if columns)
        tasks = split_rows(len(rows), sets)
        found = np.zeros(0)
        for task, piece in zip(tasks, run_with_room(work, tasks, threads), strict=True):
            found = found if found.size else np.empty((*piece.shape[:2], len(rows)))
            found[:, :, task] = piece
        return found

    def _touching(
        self, changed: Sequence[tuple[int, ...]]
    ) -> dict[tuple[int, ...], tuple[np.ndarray, np.ndarray]]:
        """For each set of columns: the leaves that test any of them, and with which steps."""
        columns = sorted({column for some in changed for column in some})
        if not columns:
            return {}
        entries = self.paths.entries([[column] for column in columns])
        of_column = dict(zip(columns, entries.by_feature(len(columns)), strict=True))
        touching = {}
        for some in filter(None, dict.fromkeys(changed)):
            steps = np.zeros(self.n_leaves, np.int64)
            for column in some:
                steps[entries.leaf[of_column[column]]] |= entries.steps[of_column[column]]
            touching[some] = (np.flatnonzero(steps), steps[steps != 0])
        return touching


class EventPlan:
    """Events in the order of the states that they lead to."""

    def __init__(self, bitsets: Bitsets, events: Events, state: np.ndarray, restarts: np.ndarray) -> None:
        order = np.argsort(state.astype(np.min_scalar_type(len(restarts))), kind="stable")
        self.bitsets, self.restarts, self.n_states = bitsets, restarts, len(restarts)
        self.events = Events(*(field[order] for field in events))
        self.bounds = np.concatenate([[0], np.cumsum(np.bincount(state, minlength=len(restarts)))])

    def states(
        self, masks: Masks, n_rows: int, start: np.ndarray, most: int
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Up to `most` states at a time, with their margins (margins, states, rows)."""
        margins = aligned(start.shape, np.float64)
        for first in range(0, self.n_states, most):
            some = slice(first, min(first + most, self.n_states))
            states = np.empty((len(start), some.stop - first, n_rows))
            given = (self.bounds[first:], self.restarts[some], start, margins, states, masks.spare)
            kernels.apply_events(masks.sets, self.bitsets.leaves, self.events, *given)
            yield some, states


class _SweepPlan(CurvePlan):
    """Along each grid, add a leaf to the rows that can reach it while the points pass its tests."""

    def __init__(self, bitsets: Bitsets, sweeps: Sequence[TreeSweep]) -> None:
        features = list(dict.fromkeys(points for sweep in sweeps for points in sweep))
        entries = bitsets.paths.entries([feature.columns for feature in features])
        of_feature = dict(zip(features, entries.by_feature(len(features)), strict=True))
        runs = bitsets.runs(features, entries)
        self.state_of, self.n_states = [], 0
        events, states = [], []
        for sweep in sweeps:
            found, points = _sweep_events(sweep, [of_feature[feature] for feature in sweep], entries, *runs)
            changes = np.bincount(points, minlength=prod(feature.size for feature in sweep)) > 0
            changes[0] = True
            self.state_of.append(self.n_states + np.cumsum(changes) - 1)
            self.n_states = int(self.state_of[-1][-1]) + 1
            events.append(found)
            states.append(self.state_of[-1][points])
        restarts = np.zeros(self.n_states, bool)
        restarts[[state_of[0] for state_of in self.state_of]] = True
        joined = Events(*map(np.concatenate, zip(*events, strict=True)))
        self._bitsets, self._plan = bitsets, EventPlan(bitsets, joined, np.concatenate(states), restarts)

    def tasks(self, n_rows: int) -> list[slice]:
        return split_rows(n_rows, self._bitsets.n_leaves + len(self._plan.events.leaf) + 50 * self.n_states)

    def visit(self, rows: Rows, task: slice, consume: Consumer, room: dict[str, Any]) -> None:
        masks = self._bitsets.masks(room, rows.matrix.dtype)
        for block in blocks(task):
            n_rows = block.stop - block.start
            masks.fill(rows.matrix[block])
            start = self._bitsets.margins(masks, n_rows, self._bitsets.start(rows, block))
            for some, states in self._plan.states(
                masks, n_rows, start, _STATE_CELLS // (len(start) * n_rows) + 1
            ):
                consume(block, some, states)


def _sweep_events(
    sweep: TreeSweep, own: Sequence[np.ndarray], entries: Entries, starts: np.ndarray, edges: np.ndarray
) -> tuple[Events, np.ndarray]:
    """The events of one sweep, and the point of its flattened grid at which each happens."""
    leaf = fold(np.union1d, (entries.leaf[some] for some in own))
    steps, entry = np.zeros(len(leaf), np.int64), np.full((2, len(leaf)), len(entries))
    for axis, some in enumerate(own):
        places = np.searchsorted(leaf, entries.leaf[some])
        steps[places] |= entries.steps[some]
        entry[axis, places] = some

    def runs_of(chosen: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        owner, run = expand((starts[chosen + 1] - starts[chosen]) // 2)
        first = starts[chosen[owner]] + 2 * run
        return owner, edges[first], np.minimum(edges[first + 1], size)

    width = sweep[1].size if len(sweep) > 1 else 1
    owner, begin, end = runs_of(entry[0], sweep[0].size)
    # A leaf that tests the second feature has its runs anew in every line of the surface.
    broken = entry[1, owner] < len(entries)
    run, line = expand((end - begin)[broken])
    inner, inner_begin, inner_end = runs_of(entry[1, owner[broken][run]], width)
    corner = (begin[broken][run] + line)[inner] * width
    owner = np.concatenate([owner[~broken], owner[broken][run][inner]])
    begin = np.concatenate([begin[~broken] * width, corner + inner_begin])
    end = np.concatenate([end[~broken] * width, corner + inner_end])

    # Margins start as the rows' own, so at the first point a leaf either loses its rows or gains the rest.
    open_at_first = np.zeros(len(leaf), bool)
    open_at_first[owner[begin == 0]] = True
    opens, closes = begin > 0, end < sweep[0].size * width
    later = np.concatenate([owner[opens], owner[closes]])
    events = Events(
        np.concatenate([leaf, leaf[later]]),
        np.concatenate([np.where(open_at_first, ~steps, -1), ~steps[later]]),
        np.concatenate([np.where(open_at_first, steps, 0), np.zeros_like(later)]),
        np.concatenate([np.where(open_at_first, 1.0, -1.0), np.ones(opens.sum()), -np.ones(closes.sum())]),
    )
    return events, np.concatenate([np.zeros_like(leaf), begin[opens], end[closes]])
