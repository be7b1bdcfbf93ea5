"""The traversal for shallow trees. Its cost is leaves x rows / 512, whatever the grid."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import cast

import numpy as np

from paribus.data.rows import even_slices
from paribus.engines.linking import link_in_place
from paribus.engines.trees.counting import SetCounter
from paribus.engines.trees.kernels import bitsets as kernels
from paribus.engines.trees.kernels.programs import ODDS_MODES, Program
from paribus.engines.trees.masks import THREADED_SETS, Masks, blocks, masks_of_points, split_rows
from paribus.engines.trees.paths import Entries, Expansion, Paths
from paribus.engines.trees.programs import Interpreter, Planner, cost_of
from paribus.engines.trees.traversal import (
    CACHED_CELLS,
    Consumer,
    CurvePlan,
    EncodedRows,
    MarginSums,
    Points,
    RecentResults,
    Scratch,
    Traversal,
    TreeSwap,
    TreeSweep,
    changed_columns,
    count_outputs,
)
from paribus.models.forest import Forest
from paribus.models.links import Link
from paribus.runtime.workers import run_with_scratch

_SAFE_EXPONENT = 690  # whose exponential is finite, even added up over many classes


class Bitsets(Traversal):
    def __init__(self, forest: Forest, paths: Paths) -> None:
        super().__init__(forest)
        self.paths, self.leaves, self.n_leaves = paths, paths.leaves, len(paths.leaves.depth)
        self._recent_entries, self._recent_swaps = RecentResults(), RecentResults()

    @cached_property
    def planner(self) -> Planner:
        return Planner(self.forest, self.paths)

    @cached_property
    def _all_trees(self) -> Program:
        return self.planner.swapping([()], [1])[0]

    def entries(self, features: Sequence[np.ndarray]) -> Entries:
        """`Paths.entries`."""
        key = tuple(tuple(columns.tolist()) for columns in features)
        return self._recent_entries.get(key, lambda: self.paths.entries(features))

    def masks(self, scratch: Scratch) -> Masks:
        return Masks.of(scratch, self.paths.tests)

    def interpreter(self, scratch: Scratch) -> Interpreter:
        if "interpreter" not in scratch:
            scratch["interpreter"] = Interpreter(len(self.forest.base))
        return cast(Interpreter, scratch["interpreter"])

    def start(self, rows: EncodedRows, block: slice) -> np.ndarray:
        """(margins, rows): the base, and any offset."""
        offset = np.zeros(block.stop - block.start) if rows.offset is None else rows.offset[block]
        return self.forest.base[:, None] + offset

    def add_trees(self, scratch: Scratch, start: np.ndarray) -> np.ndarray:
        """(margins, rows): `start` plus the leaves reached by the rows whose masks were last filled."""
        return self.interpreter(scratch).run(self._all_trees, self.masks(scratch).sets, start, 0)[:, 0]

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

    def margin_sums(self, sweeps: Sequence[TreeSweep]) -> MarginSums:
        features = list(dict.fromkeys(points for sweep in sweeps for points in sweep))
        number = {points: place for place, points in enumerate(features)}
        members = [tuple(number[points] for points in sweep) for sweep in sweeps]
        pairs = dict.fromkeys(tuple(sorted(pair)) for pair in members if len(pair) == 2)
        subsets = [*((place,) for place in range(len(features))), *pairs]
        entries = self.entries([feature.columns for feature in features])
        expansion = Expansion(self.n_leaves, entries, len(features), subsets)
        counter = SetCounter(self.paths, expansion.leaf, ~expansion.freed)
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
                kernels.add_rectangles(differences, corners, shapes, self.leaves, starts, edges, *given)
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

        def compute(rows: EncodedRows, threads: int) -> list[np.ndarray]:
            counts = counter.count(rows, threads)
            return [np.array(groups) for groups in zip(*map(assemble, counts), strict=True)]

        return compute

    def total(self, reaching: np.ndarray) -> np.ndarray:
        """(margins,): the leaves' values, weighed by the rows that reach each."""
        margins = self.leaves.first_margin[:, None] + np.arange(self.leaves.value.shape[1])
        return np.bincount(
            margins.ravel(), (self.leaves.value * reaching[:, None]).ravel(), len(self.forest.base)
        )

    def plan_curves(self, sweeps: Sequence[TreeSweep]) -> CurvePlan:
        return _ProgramPlan(self, sweeps)

    def swapped(self, rows: EncodedRows, swaps: Sequence[TreeSwap], link: Link, threads: int) -> np.ndarray:
        changed = list(map(changed_columns, swaps))
        repeats = Counter(filter(None, changed))
        number_of = {columns: number for number, columns in enumerate(repeats)}
        program, relative = self._recent_swaps.get(
            tuple(repeats.items()), lambda: self.planner.swapping(list(repeats), list(repeats.values()))
        )
        needs_own = relative.any() or not all(changed)
        found = np.empty((len(swaps), count_outputs(link, self.forest), len(rows)))

        def work(task: tuple[slice, slice], scratch: Scratch) -> None:
            masks, interpreter = self.masks(scratch), self.interpreter(scratch)
            piece, some = task
            for block in blocks(piece):
                masks.fill(rows.matrix[block])
                start = self.start(rows, block)
                own = self.add_trees(scratch, start) if needs_own else start
                unchanged: dict[int, np.ndarray] = {}  # what the trees that a set of columns leaves alone add
                for k in range(some.start, some.stop):
                    if not changed[k]:
                        found[k, :, block] = link_in_place(link, own.copy())
                        continue
                    values = [points.at(chosen[block]) for points, chosen in swaps[k]]
                    masks.fill_swapped(np.concatenate(values), np.array(changed[k]))
                    number = number_of[changed[k]]
                    if not relative[number] and number not in unchanged:
                        unchanged[number] = interpreter.run(program, masks.sets, start, 2 * number)[:, 0]
                    margins = interpreter.run(program, masks.sets, unchanged.get(number, own), 2 * number + 1)
                    found[k, :, block] = link_in_place(link, margins[:, 0])

        cost = self.n_leaves + int(np.dot(cost_of(program)[1::2], list(repeats.values())))
        pieces = split_rows(len(rows), cost)
        # Where the rows are too few to share out, the threads share the swaps.
        shares = threads if len(pieces) < 4 * threads and cost > 8 * THREADED_SETS else 1
        tasks = list(product(pieces, even_slices(len(swaps), -(-len(swaps) // shares))))
        for _ in run_with_scratch(work, tasks, threads):
            pass
        return found


class _ProgramPlan(CurvePlan):
    def __init__(self, bitsets: Bitsets, sweeps: Sequence[TreeSweep]) -> None:
        self._bitsets = bitsets
        self._program, self.state_of = bitsets.planner.along(sweeps)
        self.n_states = len(self._program.restarts)
        self._cost = bitsets.n_leaves + int(cost_of(self._program).sum()) + 50 * self.n_states
        self._recent_odds = RecentResults()

    def tasks(self, n_rows: int) -> list[slice]:
        return split_rows(n_rows, self._cost)

    def visit(self, rows: EncodedRows, task: slice, link: Link, consume: Consumer, scratch: Scratch) -> None:
        interpreter, as_odds = self._bitsets.interpreter(scratch), self._takes_odds(rows, task, link)
        for block in blocks(task):
            program, sets, own = self._begin(rows, block, link if as_odds else None, scratch)
            for some, states in interpreter.states(program, sets, own, CACHED_CELLS // own.size + 1):
                consume(block, some, states if as_odds else link_in_place(link, states))

    def add_up(
        self, rows: EncodedRows, task: slice, link: Link, totals: np.ndarray, scratch: Scratch
    ) -> None:
        if not self._takes_odds(rows, task, link):
            super().add_up(rows, task, link, totals, scratch)
            return
        for block in blocks(task):
            program, sets, own = self._begin(rows, block, link, scratch)
            self._bitsets.interpreter(scratch).weigh(program, sets, own, rows.shares(block), totals)

    def _takes_odds(self, rows: EncodedRows, task: slice, link: Link) -> bool:
        """Multiplying exponentials spares each state one of its own, so long as they cannot overflow."""
        if link.kind not in ODDS_MODES:
            return False
        greatest = np.abs(self._bitsets.start(rows, task)).max(initial=0) + self._bitsets.planner.greatest_sum
        return bool(abs(link.factor) * greatest < _SAFE_EXPONENT)

    def _begin(
        self, rows: EncodedRows, block: slice, link: Link | None, scratch: Scratch
    ) -> tuple[Program, np.ndarray, np.ndarray]:
        """The program, a block's masks and its own margins; with a link, in terms of that link's odds."""
        sets = self._bitsets.masks(scratch).fill(rows.matrix[block])
        own = self._bitsets.add_trees(scratch, self._bitsets.start(rows, block))
        if link is None:
            return self._program, sets, own
        factor = -link.factor if link.kind == "sigmoid" else link.factor
        value = self._recent_odds.get(factor, lambda: np.exp(factor * self._program.value))
        return self._program._replace(value=value, mode=ODDS_MODES[link.kind]), sets, np.exp(factor * own)
