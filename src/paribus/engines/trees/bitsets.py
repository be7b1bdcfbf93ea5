"""The traversal for shallow trees. Its cost is leaves x rows, whatever the grid."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import cast

import numpy as np

from paribus.data.rows import even_slices
from paribus.engines.linking import link_in_place
from paribus.engines.trees.kernels.programs import ODDS_MODES, Program
from paribus.engines.trees.masks import THREADED_SETS, Masks, blocks, split_rows
from paribus.engines.trees.paths import Paths
from paribus.engines.trees.programs import Interpreter, Planner, cost_of
from paribus.engines.trees.sums import SumPlan
from paribus.engines.trees.traversal import (
    CACHED_CELLS,
    Consumer,
    CurvePlan,
    EncodedRows,
    MarginSums,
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
        self.paths, self._recent_swaps = paths, RecentResults()

    @cached_property
    def planner(self) -> Planner:
        return Planner(self.forest, self.paths)

    @cached_property
    def _all_trees(self) -> Program:
        return self.planner.swapping([()], [1])[0]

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

    def margin_sums(self, sweeps: Sequence[TreeSweep]) -> MarginSums:
        return SumPlan(self.paths, sweeps).margin_sums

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

        cost = self.paths.n_leaves + int(np.dot(cost_of(program)[1::2], list(repeats.values())))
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
        self._cost = bitsets.paths.n_leaves + int(cost_of(self._program).sum()) + 50 * self.n_states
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
