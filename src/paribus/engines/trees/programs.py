"""Each row's margins on shallow trees, as programs over the masks of a block of rows."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from paribus.engines.trees.kernels import planning
from paribus.engines.trees.kernels.planning import OWN, SWAPPED, Moves, Routes
from paribus.engines.trees.kernels.programs import ADDING, ALL_ROWS, LEVELS, Memory, Program, run_states
from paribus.engines.trees.kernels.vectors import BYTES, ROWS
from paribus.engines.trees.masks import aligned, row_sets
from paribus.engines.trees.paths import MAX_DEPTH, Paths, expand
from paribus.engines.trees.traversal import TreeSweep, lay_out_sweeps, nodes_of
from paribus.models.forest import Forest, starts

_BIT_COST = 10  # of a bit of a field, in choices


class Planner:
    """Writes the programs of one forest."""

    def __init__(self, forest: Forest, paths: Paths) -> None:
        self._forest, self._paths, self._nodes = forest, paths, nodes_of(forest)
        self._value = np.vstack([forest.value, np.zeros_like(forest.value[:1])])
        self._n_leaves = np.ones(len(forest.column), np.int64)  # under each node
        self._depth = np.zeros(len(forest.column), np.int64)
        self._tree = np.zeros(len(forest.column), np.int64)
        self._tree[forest.roots] = np.arange(len(forest.roots))
        for depth, splits in enumerate(paths.splits, 1):
            for children in forest.left[splits], forest.right[splits]:
                self._depth[children], self._tree[children] = depth, self._tree[splits]
        self._margin = forest.first_margin[self._tree].astype(np.int64)
        for splits in reversed(paths.splits):
            self._n_leaves[splits] = (
                self._n_leaves[forest.left[splits]] + self._n_leaves[forest.right[splits]]
            )
        splits = np.concatenate(paths.splits)
        columns = forest.column[splits]
        self._by_column = splits[
            np.argsort(columns.astype(np.min_scalar_type(forest.n_columns)), kind="stable")
        ]
        self._uses = np.bincount(columns, minlength=forest.n_columns)

    @cached_property
    def greatest_sum(self) -> float:
        """How far a program can take a margin from its start, even part of the way through a state."""
        forest = self._forest
        highest, lowest = forest.value.max(axis=1), forest.value.min(axis=1)
        for splits in reversed(self._paths.splits):
            highest[splits] = np.maximum(highest[forest.left[splits]], highest[forest.right[splits]])
            lowest[splits] = np.minimum(lowest[forest.left[splits]], lowest[forest.right[splits]])
        high, low = highest[forest.roots], lowest[forest.roots]
        return float(np.bincount(forest.first_margin, np.maximum(high, -low) + high - low).max())

    def _routes(self, points: np.ndarray, points_at: np.ndarray) -> Routes:
        return Routes(
            self._paths.parent, self._paths.test_of, len(self._paths.test_column), points, points_at
        )

    def _splits_of(self, points_at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every split on a column of some sweep, and that sweep."""
        sweeps, columns = np.nonzero(points_at >= 0)
        owner, place = expand(self._uses[columns])
        return self._by_column[starts(self._uses)[columns[owner]] + place], sweeps[owner]

    def along(self, sweeps: Sequence[TreeSweep]) -> tuple[Program, list[np.ndarray]]:
        """From the rows' own margins to those at each state of each sweep; and the state of each point."""
        layout = lay_out_sweeps(sweeps, self._forest.n_columns)
        routes, sizes = self._routes(layout.points, layout.points_at), np.diff(layout.bounds) - 1
        splits, owners = self._splits_of(layout.points_at)
        found, count = np.empty((0, 3), np.int64), 8 * len(splits)
        while count > len(found):
            found = np.empty((count, 3), np.int64)
            count = planning.find_crossings(self._nodes, routes, splits, owners, sizes, found)
        new, sweep, point = found[:count].T
        above = self._paths.parent[new]
        old = self._forest.left[above] - new + self._forest.right[above]

        firsts = starts(sizes)
        changes = np.zeros(sizes.sum(), bool)
        changes[firsts] = changes[firsts[sweep] + point] = True
        state_of = np.cumsum(changes) - 1
        restarts = np.zeros(state_of[-1] + 1, bool)
        restarts[state_of[firsts]] = True
        moves = Moves(
            old=old,
            new=new,
            sweep=sweep,
            before=np.where(point > 0, point - 1, OWN),
            after=point,
            margin=self._margin[new],
            state=state_of[firsts[sweep] + point],
        )
        return self._write(routes, self._by_whole_trees(moves), restarts), np.split(state_of, firsts[1:])

    def _by_whole_trees(self, moves: Moves) -> Moves:
        """Where a tree has many moves in one state, as a symmetric one does, one from its root is cheaper."""
        roots, tree = self._forest.roots, self._tree[moves.new]
        group, distinct = pd.factorize(moves.state * len(roots) + tree)
        cost_apart = np.bincount(group, _BIT_COST + self._cost(moves.old) + self._cost(moves.new))
        is_whole = (cost_apart > 2 * self._cost(roots)[distinct % len(roots)])[group]
        one_of_group = np.empty(len(distinct), np.int64)
        one_of_group[group] = np.arange(len(group))
        kept = ~is_whole
        kept[one_of_group] = True
        old, new = (np.where(is_whole, roots[tree], top) for top in (moves.old, moves.new))
        return Moves(*(field[kept] for field in moves._replace(old=old, new=new)))

    def swapping(
        self, changed: Sequence[Sequence[int]], repeats: Sequence[int]
    ) -> tuple[Program, np.ndarray]:
        """Two states for each set of swapped columns, and whether they build on the rows' own margins.

        If so, the second state has only the subtrees that change. If not, the first adds the trees that test
        none of the columns, once for all the `repeats` of the set, and the second adds the others.
        """
        roots = self._forest.roots
        points_at = np.full((len(changed), self._forest.n_columns), -1, np.int64)
        for row, columns in zip(points_at, changed, strict=True):
            row[list(columns)] = 0
        splits, sweep = self._highest_splits(points_at)
        affected = np.zeros((len(changed), len(roots)), bool)
        affected[sweep, self._tree[splits]] = True
        cost_anew = (affected + ~affected / np.array(repeats)[:, None]) @ self._cost(roots)
        relative = np.bincount(sweep, 2 * self._cost(splits), len(changed)) < cost_anew
        relative &= (points_at >= 0).any(axis=1)

        splits, sweep, anew = (
            splits[relative[sweep]],
            sweep[relative[sweep]],
            np.flatnonzero(~relative),
        )
        whole_trees = np.tile(roots, len(anew))
        new, sweep = np.append(splits, whole_trees), np.append(sweep, np.repeat(anew, len(roots)))
        moves = Moves(
            old=np.append(splits, np.full_like(whole_trees, -1)),
            new=new,
            sweep=sweep,
            before=np.full_like(new, OWN),
            after=np.full_like(new, SWAPPED),
            margin=self._margin[new],
            state=2 * sweep + np.append(np.ones_like(splits), affected[anew]),
        )
        restarts = np.ones(2 * len(changed), bool)
        return self._write(self._routes(np.zeros(0), points_at), moves, restarts), relative

    def _highest_splits(self, points_at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `_splits_of`, without those that lie under another split of the same sweep."""
        splits, sweep = self._splits_of(points_at)
        parent = self._paths.parent
        highest, climbing, above = np.ones(len(splits), bool), np.arange(len(splits)), parent[splits]
        while len(climbing := climbing[above >= 0]):
            above = above[above >= 0]
            shadowed = points_at[sweep[climbing], self._forest.column[above]] >= 0
            highest[climbing[shadowed]] = False
            above = np.where(shadowed, -1, parent[above])
        return splits[highest], sweep[highest]

    def _cost(self, tops: np.ndarray) -> np.ndarray:
        """Of finding the rows' leaves in subtrees, in choices."""
        n_leaves = self._n_leaves[tops]
        return _BIT_COST * np.ceil(np.log2(n_leaves)) + n_leaves + self._depth[tops] / 2

    def _write(self, routes: Routes, moves: Moves, restarts: np.ndarray) -> Program:
        key = moves.state * len(self._forest.base) + moves.margin
        order = np.argsort(key.astype(np.min_scalar_type(key.max(initial=0))), kind="stable")
        moves = Moves(*(field[order].astype(np.int64, copy=False) for field in moves))
        # Upper bounds, which the kernel relies on. What it does not use is never touched.
        leaves = self._n_leaves[np.append(moves.new, moves.old[moves.old >= 0])]
        pages = leaves // 255 + 1
        n_choices = len(order) + self._depth[moves.new].sum() + (leaves + (pages - 1) * 2 * MAX_DEPTH).sum()
        n_fields = len(order) + pages.sum()
        program = Program(
            tests=np.empty(n_choices, np.int32),
            operands=np.empty((n_choices, 4), np.uint8),
            fields=np.empty((n_fields, 3), np.int32),
            changes=np.empty((2 * (len(order) + (leaves + pages).sum()), 2), np.int32),
            batches=np.zeros((n_fields + 1, 4), np.int64),
            states=np.zeros(len(restarts) + 1, np.int64),
            restarts=restarts,
            value=self._value,
            mode=ADDING,
        )
        most = leaves.max(initial=1) + 1
        counts, splits = np.zeros(planning.COUNTERS, np.int64), np.zeros((most, 5), np.int64)
        planning.write_program(self._nodes, routes, moves, program, counts, splits, np.empty(most, np.int64))
        np.maximum.accumulate(program.states, out=program.states)
        return program


def cost_of(program: Program) -> np.ndarray:
    """(states,): the work of each on a block of rows, in units of counting one set of them."""
    batches = program.batches[: program.states[-1] + 1]
    lookups = np.append(0, np.cumsum(batches[:-1, 3])) * program.value.shape[1]
    return np.diff((batches[:, 0] // 4 + 20 * lookups)[program.states])


class Interpreter:
    """Runs programs, in the memory of one thread."""

    def __init__(self, n_margins: int) -> None:
        self._memory = Memory(
            registers=row_sets(LEVELS + MAX_DEPTH + 1),
            tables=aligned((256 * BYTES,), np.float64),
            sizes=np.zeros(BYTES, np.int64),
            margins=aligned((n_margins, ROWS), np.float64),
        )
        self._memory.registers[ALL_ROWS] = -1

    def run(
        self, program: Program, masks: np.ndarray, start: np.ndarray, first: int, count: int = 1
    ) -> np.ndarray:
        """(margins, count, rows), from (margins, rows). States must come in order from a restart."""
        states = np.empty((len(start), count, start.shape[1]))
        run_states(masks, program, first, start, states, np.empty((0, 0)), np.empty((0, 0, 0)), self._memory)
        return states

    def weigh(
        self, program: Program, masks: np.ndarray, start: np.ndarray, shares: np.ndarray, totals: np.ndarray
    ) -> None:
        """Add every state, weighed by `shares` (groups, rows), to `totals` (margins, states, groups)."""
        state = aligned((len(start), 1, start.shape[1]), np.float64)
        run_states(
            masks, program, 0, start, state, np.array(shares, np.float64, order="C"), totals, self._memory
        )

    def states(
        self, program: Program, masks: np.ndarray, start: np.ndarray, most: int
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """All of a program's states, up to `most` at a time."""
        for first in range(0, len(program.restarts), most):
            count = min(most, len(program.restarts) - first)
            yield slice(first, first + count), self.run(program, masks, start, first, count)
