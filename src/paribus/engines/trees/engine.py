"""The engine for tree ensembles: it encodes rows and grids, and picks the traversal."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from functools import reduce as fold
from typing import Any

import numpy as np

from paribus.data.axes import Setting
from paribus.data.rows import Block, add, even_slices
from paribus.data.tables import Table, is_sparse
from paribus.data.tables.base import scramble
from paribus.engines.base import (
    WORKING_CELLS,
    Additive,
    Parts,
    Players,
    Scale,
    Swap,
    Sweep,
    join_curves,
    join_rows,
    pack,
    point_tables,
    shape_of,
    swap_chunks,
)
from paribus.engines.trees.bitsets import Bitsets
from paribus.engines.trees.kernels.lists import walk
from paribus.engines.trees.lists import RowLists, by_column
from paribus.engines.trees.paths import trace
from paribus.engines.trees.traversal import CurvePlan, Points, Rows, Traversal, TreeSweep
from paribus.models.model import Model
from paribus.models.structure import Trees
from paribus.runtime.workers import progress, run_with_room

# Bitsets win up to about this many leaves a tree, and their tables stay small up to this many in all.
_BITSET_LEAVES_A_TREE = 1_024
_BITSET_LEAVES = 250_000
_WIDE = 64  # columns, beyond which those that no split tests are dropped
_WALKED_ROWS = 512
_PLANNED_PAIRS = 8  # surfaces whose events are held at once


class TreeEngine(Additive):
    name = "trees"

    def __init__(self, model: Model, scale: Scale, n_jobs: int | None, trees: Trees) -> None:
        super().__init__(model, scale, n_jobs)
        forest = trees.forest
        self.additive = self.link.kind == "identity" and self.link.factor == 1
        uses = np.bincount(forest.column + 1, minlength=forest.n_columns + 1)[1:]
        self._n_leaves, tested = int(uses.sum()) + len(forest.roots), np.flatnonzero(uses)
        self._kept = tested if _WIDE < forest.n_columns > 2 * len(tested) > 0 else None
        # From a position in the table to the forest's column; -1 if no split tests it.
        self._column_of = np.full(forest.n_columns + 1, -1)
        self._column_of[tested] = tested if self._kept is None else np.arange(len(tested))
        if self._kept is not None:
            forest = replace(forest, column=self._column_of[forest.column], n_columns=len(tested))
        self.forest, self.lists = forest, RowLists(forest)
        self._most_rows = max(3 * WORKING_CELLS // forest.n_columns, 2_048)
        if self.bitsets is None:
            _ = self.lists.depth  # refuses a tree that is too deep now, while another engine can step in

    @cached_property
    def bitsets(self) -> Bitsets | None:
        if self._n_leaves > min(_BITSET_LEAVES, _BITSET_LEAVES_A_TREE * len(self.forest.roots)):
            return None
        paths = trace(self.forest)
        return None if paths is None else Bitsets(self.forest, paths)

    def _traversal(self, sweeps: Sequence[TreeSweep] = ()) -> Traversal:
        longest = max((points.size for sweep in sweeps for points in sweep), default=0)
        if self.bitsets is None or longest * len(self.bitsets.paths.test_column) > 128 * WORKING_CELLS:
            return self.lists
        return self.bitsets

    def _encode(self, native: Any) -> np.ndarray:
        matrix = self.forest.encode(native)
        if self._kept is not None:
            matrix = matrix[:, self._kept]
        if is_sparse(matrix):
            entries = matrix.tocoo()
            matrix = np.full(matrix.shape, np.nan if self.model.absent_is_missing else 0, matrix.dtype)
            matrix[entries.row, entries.col] = entries.data
        if matrix.shape[1] != self.forest.n_columns:  # or a kernel would read beyond it
            raise ValueError(f"X has {matrix.shape[1]} columns, and the model takes {self.forest.n_columns}.")
        return np.asarray(matrix)

    def _rows(self, block: Block) -> Rows:
        return Rows(
            self._encode(block.table.native), block.weights, block.offset, block.groups, block.n_groups
        )

    def _chunks(self, block: Block) -> Iterator[Rows]:
        return map(self._rows, progress(list(block.chunks(self._most_rows))))

    def _columns(self, positions: Iterable[int]) -> np.ndarray:
        columns = self._column_of[list(positions)]
        return columns[columns >= 0]

    def _points(self, table: Table, settings: Iterable[Setting]) -> dict[Setting, Points]:
        points = {}
        for batch, native in point_tables(table, settings):
            matrix = self._encode(native)
            for setting in batch:
                columns = self._columns(setting.positions)
                points[setting] = Points(columns, matrix[: setting.size].T[columns])
        return points

    def _in_batches(
        self,
        block: Block,
        sweeps: Sequence[Sweep],
        compute: Callable[[list[TreeSweep]], list[np.ndarray]],
        most: int,
    ) -> list[np.ndarray]:
        points = self._points(block.table, (setting for sweep in sweeps for setting in sweep))
        found: dict[int, np.ndarray] = {}
        batches = [
            members[some]
            for members in pack(sweeps)
            for some in even_slices(len(members), most if any(len(sweeps[m]) > 1 for m in members) else 1_024)
        ]
        for members in progress(batches):
            values = compute([tuple(points[setting] for setting in sweeps[member]) for member in members])
            found.update(zip(members, values, strict=True))
        return [found[k].reshape(*found[k].shape[:2], *shape_of(sweep)) for k, sweep in enumerate(sweeps)]

    def predict(self, block: Block) -> np.ndarray:
        if len(block) > _WALKED_ROWS:
            return super().predict(block)
        margins = np.zeros((len(self.forest.base), len(block))) + self.forest.base[:, None]
        walk(self.lists.nodes, by_column(self._rows(block).matrix), margins)
        return self.link(margins if block.offset is None else margins + block.offset)

    def swapped(self, block: Block, swaps: Sequence[Swap]) -> np.ndarray:
        pieces = []
        for chunk, own in swap_chunks(block, swaps, self._most_rows // 3):
            points = self._points(chunk.table, (setting for swap in own for setting, _ in swap))
            encoded = [tuple((points[setting], chosen) for setting, chosen in swap) for swap in own]
            pieces.append(self._traversal().swapped(self._rows(chunk), encoded, self.link, self.threads))
        return join_rows(pieces, 2)

    def curves(self, block: Block, sweeps: Sequence[Sweep]) -> list[np.ndarray]:
        def compute(batch: list[TreeSweep]) -> list[np.ndarray]:
            plan = self._traversal(batch).plan_curves(batch)
            return join_curves(self._curves(plan, rows) for rows in self._chunks(block))

        return self._in_batches(block, sweeps, compute, _PLANNED_PAIRS)

    def _n_outputs(self) -> int:
        return len(self.link(self.forest.base[:, None]))

    def _curves(self, plan: CurvePlan, rows: Rows) -> list[np.ndarray]:
        # Points before rows in memory, as the kernels make them.
        curves = [np.empty((self._n_outputs(), len(states), len(rows))) for states in plan.state_of]
        firsts = np.array([states[0] for states in plan.state_of])

        def consume(block: slice, some: slice, margins: np.ndarray) -> None:
            values = self.link(margins)
            for sweep in range(
                np.searchsorted(firsts, some.start, "right") - 1, np.searchsorted(firsts, some.stop)
            ):
                points = slice(*np.searchsorted(plan.state_of[sweep], [some.start, some.stop]))
                curves[sweep][:, points, block] = values[:, plan.state_of[sweep][points] - some.start]

        tasks = plan.tasks(len(rows))
        for _ in run_with_room(lambda task, room: plan.visit(rows, task, consume, room), tasks, self.threads):
            pass
        return [values.swapaxes(1, 2) for values in curves]

    def sums(self, block: Block, sweeps: Sequence[Sweep]) -> list[np.ndarray]:
        def add_margins(batch: list[TreeSweep]) -> list[np.ndarray]:
            compute = self._traversal(batch).margin_sums(batch)
            start = block.group_weights()[:, None] * self.forest.base
            if block.offset is not None:
                start = start + block.weigh(block.offset[None])
            totals = fold(add, (compute(rows, self.threads) for rows in self._chunks(block)))
            return [total + start[:, :, None] for total in totals]

        def add_responses(batch: list[TreeSweep]) -> list[np.ndarray]:
            plan = self._traversal(batch).plan_curves(batch)
            totals = fold(add, (self._state_sums(plan, rows) for rows in self._chunks(block)))
            return [totals[:, states].transpose(2, 0, 1) for states in plan.state_of]

        if not self.additive:
            return self._in_batches(block, sweeps, add_responses, _PLANNED_PAIRS)
        return self._in_batches(block, sweeps, add_margins, 32 if self.bitsets is None else 4_096)

    def _state_sums(self, plan: CurvePlan, rows: Rows) -> np.ndarray:
        """(outputs, states, groups)."""
        shape = (self._n_outputs(), plan.n_states, rows.n_groups)

        def work(task: slice, room: dict[str, Any]) -> np.ndarray:
            totals, shares = np.zeros(shape), rows.shares(task)

            def consume(block: slice, some: slice, margins: np.ndarray) -> None:
                own = shares[:, block.start - task.start : block.stop - task.start]
                totals[:, some] += np.vecdot(self.link(margins)[:, :, None], own)

            plan.visit(rows, task, consume, room)
            return totals

        return np.asarray(sum(run_with_room(work, plan.tasks(len(rows)), self.threads)))

    def has_steps(self, positions: Sequence[int]) -> bool:
        return True

    def steps(self, table: Table, settings: Sequence[Setting]) -> list[np.ndarray]:
        points = self._points(table, settings)
        labels = [np.zeros(setting.size, np.uint64) for setting in settings]
        for setting, label in zip(settings, labels, strict=True):
            for column, values in zip(points[setting].columns, points[setting].values, strict=True):
                thresholds = self._thresholds[column]
                place = values if thresholds is None else np.searchsorted(thresholds, values)
                label += scramble(np.where(np.isnan(values), -1.0, place), column)
        return labels

    @cached_property
    def _thresholds(self) -> dict[int, np.ndarray | None]:
        """Each column's distinct thresholds; None for one that is split by level."""
        forest = self.forest
        order = np.argsort(forest.column, kind="stable")
        parts = np.split(order, np.searchsorted(forest.column[order], np.arange(forest.n_columns)))[1:]
        return {
            column: None if (forest.level_set[nodes] >= 0).any() else np.unique(forest.threshold[nodes])
            for column, nodes in enumerate(parts)
        }

    def _features(self, players: Players) -> list[np.ndarray]:
        return [self._columns(positions) for positions in players]

    @property
    def has_parts(self) -> bool:
        return self.additive and self.bitsets is not None

    def _parts(self, players: Players, subsets: Sequence[tuple[int, ...]]) -> Any:
        from paribus.engines.trees.parts import TreeParts

        assert self.bitsets is not None
        return TreeParts(self.bitsets, self._features(players), subsets)

    def summarise_parts(self, block: Block, players: Players, subsets: Sequence[tuple[int, ...]]) -> Any:
        parts = self._parts(players, subsets)
        return fold(add, (parts.summarise(rows, self.threads) for rows in self._chunks(block)))

    def reduce_parts(
        self,
        block: Block,
        players: Players,
        subsets: Sequence[tuple[int, ...]],
        summary: Any,
        reduce: Callable[[Parts, np.ndarray], Any],
    ) -> Any:
        compute = self._parts(players, subsets).reducer(summary, reduce)
        return fold(add, (compute(rows, self.threads) for rows in self._chunks(block)))

    def _explainer(self, players: Players) -> Any:
        from paribus.engines.trees.shap import choose_explainer

        return choose_explainer(self.bitsets, self.lists, self._features(players))

    def summarise_shap(self, block: Block, players: Players) -> Any:
        explainer = self._explainer(players)
        return fold(add, (explainer.summarise(rows, self.threads) for rows in self._chunks(block)))

    def shap(self, block: Block, players: Players, summary: Any) -> tuple[np.ndarray, np.ndarray]:
        explain, mean = self._explainer(players).against(summary)
        return join_rows([explain(rows, self.threads) for rows in self._chunks(block)], 1), mean

    def shap_background_limit(self, players: Players, explained: int) -> int | None:
        limit: int | None = self._explainer(players).background_limit(explained)
        return limit
