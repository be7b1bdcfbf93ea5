"""The engine for tree ensembles: it encodes rows and grids, and picks the traversal."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from paribus.data.axes import Setting
from paribus.data.rows import Block, add_all, even_slices
from paribus.data.tables import Table, is_sparse
from paribus.data.tables.base import scramble
from paribus.engines.base import WORKING_CELLS, Additive, Parts, Players, Scale
from paribus.engines.sweeps import (
    Swap,
    Sweep,
    distinct,
    join_curves,
    join_rows,
    pack,
    point_tables,
    shape_of,
    swap_chunks,
)
from paribus.engines.trees.cache import cache_of
from paribus.engines.trees.kernels.nodes import walk
from paribus.engines.trees.lists import by_column
from paribus.engines.trees.parts import TreeParts
from paribus.engines.trees.shap import choose_explainer
from paribus.engines.trees.traversal import (
    CurvePlan,
    EncodedRows,
    MarginSums,
    Points,
    RecentResults,
    Scratch,
    Traversal,
    TreeSweep,
    count_outputs,
)
from paribus.models.forest import starts
from paribus.models.model import Model
from paribus.models.structure import Trees
from paribus.runtime.progress import progress
from paribus.runtime.workers import capped_threads, run_with_scratch

# Bitsets win up to about this many leaves a tree, and their tables stay small up to this many in all.
_BITSET_LEAVES_A_TREE = 1_024
_BITSET_LEAVES = 250_000
_POINT_MASK_BITS = 128 * WORKING_CELLS  # bitsets sum with a mask of the grid's points for each test
_WALKED_ROWS = 512
_PLANNED_PAIRS = 8  # surfaces whose plans are held at once
_PAIRS_BY_LISTS, _PAIRS_BY_BITSETS = 32, 4_096  # surfaces of margins that are summed in one pass
_CURVES_AT_ONCE = 1_024


class TreeEngine(Additive):
    name = "trees"

    def __init__(self, model: Model, scale: Scale, n_jobs: int | None, trees: Trees) -> None:
        super().__init__(model, scale, n_jobs)
        self.additive = self.link.kind == "identity" and self.link.factor == 1
        with capped_threads(self.threads):  # for the reader
            self._cache = cache_of(trees)
        self.forest, self.lists = self._cache.forest, self._cache.lists
        shallow = self._cache.n_leaves <= min(_BITSET_LEAVES, _BITSET_LEAVES_A_TREE * len(self.forest.roots))
        self.bitsets = self._cache.bitsets if shallow else None
        if self.bitsets is None:
            _ = self.lists.depth  # refuses a tree that is too deep now, while another engine can step in
        self._most_rows = max(3 * WORKING_CELLS // self.forest.n_columns, 2_048)
        self._recent_points = RecentResults()
        self._dtypes: dict[object, np.dtype] = {}  # what tables of each kind have been encoded as

    @property
    def _traversal(self) -> Traversal:
        return self.bitsets or self.lists

    def _plan_curves(self, sweeps: Sequence[TreeSweep]) -> CurvePlan:
        return self._cache.plan(self._traversal.plan_curves, sweeps)

    def _plan_sums(self, sweeps: Sequence[TreeSweep]) -> MarginSums:
        traversal, longest = self._traversal, max(points.size for sweep in sweeps for points in sweep)
        if self.bitsets is not None and longest * len(self.bitsets.paths.test_column) > _POINT_MASK_BITS:
            traversal = self.lists
        return self._cache.plan(traversal.margin_sums, sweeps)

    def _encode(self, native: Any) -> np.ndarray:
        matrix = self.forest.encode(native)
        if self._cache.kept is not None:
            matrix = matrix[:, self._cache.kept]
        if is_sparse(matrix):
            entries = matrix.tocoo()
            matrix = np.full(matrix.shape, np.nan if self.model.absent_is_missing else 0, matrix.dtype)
            matrix[entries.row, entries.col] = entries.data
        if matrix.shape[1] != self.forest.n_columns:  # or a kernel would read beyond it
            raise ValueError(f"X has {matrix.shape[1]} columns, and the model takes {self.forest.n_columns}.")
        return np.asarray(matrix)

    def _rows(self, block: Block) -> EncodedRows:
        matrix = self._encode(block.table.native)
        self._dtypes[_kind_of(block.table)] = matrix.dtype
        return EncodedRows(
            matrix=matrix,
            weights=block.weights,
            offset=block.offset,
            groups=block.groups,
            n_groups=block.n_groups,
        )

    def _chunks(self, block: Block) -> Iterator[EncodedRows]:
        return map(self._rows, progress(list(block.chunks(self._most_rows))))

    def _columns(self, positions: Iterable[int]) -> np.ndarray:
        columns = self._cache.column_of[list(positions)]
        return columns[columns >= 0]

    def _points(self, table: Table, settings: Iterable[Setting]) -> dict[Setting, Points]:
        settings, dtype = distinct(settings), self._dtypes.get(_kind_of(table))
        points = {} if dtype is None else self._cast_points(table, settings, dtype)
        for batch, native in point_tables(table, [setting for setting in settings if setting not in points]):
            matrix = self._encode(native)
            for setting in batch:
                columns = self._columns(setting.positions)
                points[setting] = Points(columns, matrix[: setting.size].T[columns])
        return points

    def _cast_points(
        self, table: Table, settings: Iterable[Setting], dtype: np.dtype
    ) -> dict[Setting, Points]:
        """The settings that encoding would only round, without the cost of a whole table for each."""
        recoded, points = self.forest.recoded, {}
        # A zero that is written to a sparse table may be left out, and then be missing to the model.
        if recoded is None or (self.model.absent_is_missing and is_sparse(table.native)):
            return {}
        if len(table) > _WALKED_ROWS:  # only its dtypes are needed, and reading a column copies it
            table = table.take(slice(1))
        for setting in settings:
            if not recoded.isdisjoint(setting.positions):
                continue
            columns = self._cache.column_of[list(setting.positions)]
            values = np.empty((len(columns), setting.size), dtype)
            for line, position, column in zip(values, setting.positions, setting.points, strict=True):
                # Values of another dtype than the table's own may be rounded twice, or not at all.
                if column.kind != "number" or column.data.dtype != table.column(position).data.dtype:
                    break
                with np.errstate(over="ignore"):
                    line[:] = column.data
            else:
                if np.isfinite(values).all():
                    points[setting] = Points(columns[columns >= 0], values[columns >= 0])
        return points

    def _in_batches(
        self,
        block: Block,
        sweeps: Sequence[Sweep],
        compute: Callable[[list[TreeSweep]], list[np.ndarray]],
        most_pairs: int,
    ) -> list[np.ndarray]:
        settings = tuple(setting for sweep in sweeps for setting in sweep)
        points = self._recent_points.get(settings, lambda: self._points(block.table, settings))
        found: dict[int, np.ndarray] = {}
        batches: list[list[int]] = []
        for members in pack(sweeps):
            most = most_pairs if any(len(sweeps[member]) > 1 for member in members) else _CURVES_AT_ONCE
            batches += [members[some] for some in even_slices(len(members), most)]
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
            rows = self._rows(chunk)
            points = self._points(chunk.table, (setting for swap in own for setting, _ in swap))
            encoded = [tuple((points[setting], chosen) for setting, chosen in swap) for swap in own]
            pieces.append(self._traversal.swapped(rows, encoded, self.link, self.threads))
        return join_rows(pieces, 2)

    def curves(self, block: Block, sweeps: Sequence[Sweep]) -> list[np.ndarray]:
        def compute(batch: list[TreeSweep]) -> list[np.ndarray]:
            plan = self._plan_curves(batch)
            return join_curves(self._curves(plan, rows) for rows in self._chunks(block))

        return self._in_batches(block, sweeps, compute, _PLANNED_PAIRS)

    def _curves(self, plan: CurvePlan, rows: EncodedRows) -> list[np.ndarray]:
        # Points before rows in memory, as the kernels make them. The states rise along all sweeps' points.
        state_of = np.concatenate(plan.state_of)
        curves = np.empty((count_outputs(self.link, self.forest), len(state_of), len(rows)))

        def consume(block: slice, some: slice, values: np.ndarray) -> None:
            first, last = state_of.searchsorted([some.start, some.stop])
            has_repeats = last - first > values.shape[1]
            curves[:, first:last, block] = (
                values[:, state_of[first:last] - some.start] if has_repeats else values
            )

        def work(task: slice, scratch: Scratch) -> None:
            plan.visit(rows, task, self.link, consume, scratch)

        for _ in run_with_scratch(work, plan.tasks(len(rows)), self.threads):
            pass
        return np.split(curves.swapaxes(1, 2), starts([len(states) for states in plan.state_of])[1:], axis=2)

    def sums(self, block: Block, sweeps: Sequence[Sweep]) -> list[np.ndarray]:
        def add_margins(batch: list[TreeSweep]) -> list[np.ndarray]:
            compute = self._plan_sums(batch)
            start = block.group_weights()[:, None] * self.forest.base
            if block.offset is not None:
                start = start + block.weigh(block.offset[None])
            totals = add_all(compute(rows, self.threads) for rows in self._chunks(block))
            return [total + start[:, :, None] for total in totals]

        def add_responses(batch: list[TreeSweep]) -> list[np.ndarray]:
            plan = self._plan_curves(batch)
            totals = add_all(self._state_sums(plan, rows) for rows in self._chunks(block))
            return [totals[:, states].transpose(2, 0, 1) for states in plan.state_of]

        if not self.additive:
            return self._in_batches(block, sweeps, add_responses, _PLANNED_PAIRS)
        most_pairs = _PAIRS_BY_LISTS if self.bitsets is None else _PAIRS_BY_BITSETS
        return self._in_batches(block, sweeps, add_margins, most_pairs)

    def _state_sums(self, plan: CurvePlan, rows: EncodedRows) -> np.ndarray:
        """(outputs, states, groups)."""
        shape = (count_outputs(self.link, self.forest), plan.n_states, rows.n_groups)

        def work(task: slice, scratch: Scratch) -> np.ndarray:
            totals = np.zeros(shape)
            plan.add_up(rows, task, self.link, totals, scratch)
            return totals

        return np.asarray(sum(run_with_scratch(work, plan.tasks(len(rows)), self.threads)))

    def has_steps(self, positions: Sequence[int]) -> bool:
        return True

    def steps(self, table: Table, settings: Sequence[Setting]) -> list[np.ndarray]:
        points = self._points(table, settings)
        labels = [np.zeros(setting.size, np.uint64) for setting in settings]
        for setting, label in zip(settings, labels, strict=True):
            for column, values in zip(points[setting].columns, points[setting].values, strict=True):
                thresholds = self._cache.thresholds[column]
                place = values if thresholds is None else np.searchsorted(thresholds, values)
                label += scramble(np.where(np.isnan(values), -1.0, place), column)
        return labels

    def _features(self, players: Players) -> list[np.ndarray]:
        return [self._columns(positions) for positions in players]

    @property
    def has_parts(self) -> bool:
        return self.additive and self.bitsets is not None

    def _parts(self, players: Players, subsets: Sequence[tuple[int, ...]]) -> TreeParts:
        assert self.bitsets is not None
        return TreeParts(self.bitsets, self._features(players), subsets)

    def summarise_parts(self, block: Block, players: Players, subsets: Sequence[tuple[int, ...]]) -> Any:
        parts = self._parts(players, subsets)
        return add_all(parts.summarise(rows, self.threads) for rows in self._chunks(block))

    def reduce_parts(
        self,
        block: Block,
        players: Players,
        subsets: Sequence[tuple[int, ...]],
        summary: Any,
        reduce: Callable[[Parts, np.ndarray], Any],
    ) -> Any:
        compute = self._parts(players, subsets).reducer(summary, reduce)
        return add_all(compute(rows, self.threads) for rows in self._chunks(block))

    def _explainer(self, players: Players) -> Any:
        return choose_explainer(self.bitsets, self.lists, self._features(players))

    def summarise_shap(self, block: Block, players: Players) -> Any:
        explainer = self._explainer(players)
        return add_all(explainer.summarise(rows, self.threads) for rows in self._chunks(block))

    def shap(self, block: Block, players: Players, summary: Any) -> tuple[np.ndarray, np.ndarray]:
        explain, mean = self._explainer(players).against(summary)
        return join_rows([explain(rows, self.threads) for rows in self._chunks(block)], 1), mean

    def shap_background_limit(self, players: Players, explained: int) -> int | None:
        limit: int | None = self._explainer(players).background_limit(explained)
        return limit


def _kind_of(table: Table) -> tuple[type, np.dtype | None]:
    """All that the dtype of a table's encoding may depend on."""
    return type(table.native), getattr(table.native, "dtype", None)
