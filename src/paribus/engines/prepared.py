"""A step in front of any engine.

Where a feature's outputs depend on no other column, its points are transformed once, and the inner engine
sweeps those. For any other feature the step runs at each point, and the outputs that change are observed.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from paribus.data.axes import Setting
from paribus.data.columns import Column
from paribus.data.rows import Block, add_all, even_slices
from paribus.data.tables import Table, as_table
from paribus.engines.base import WORKING_CELLS, Additive, Engine, Parts, Players
from paribus.engines.observing import Observer, Reduction, observed_sweep, predict_outcomes
from paribus.engines.predict import PredictEngine
from paribus.engines.sweeps import (
    Swap,
    Sweep,
    columns_of,
    edited_block,
    join_curves,
    join_rows,
    pack,
    point_tables,
    shape_of,
    size_of,
    stacked_block,
    swap_chunks,
)
from paribus.models.compose import ColumnCheck
from paribus.models.model import Model
from paribus.models.structure import Prepared
from paribus.runtime.progress import progress

_FEW_ROWS = 2_048  # below which a call of the step costs more than its rows do
_STACKED_ROWS, _STACKED_SWAPS = 256, 32  # up to which swaps go through the step together
_FEW_POINTS = 8  # up to which the step runs at each, however few the rows
_FEW_PASSES = 4  # of the whole step, beyond which running only its branches is quicker
_KEPT_SETTINGS, _KEPT_POINTS = 2_000, 256  # limits of the cache of transformed grids


class PreparedEngine(Additive):
    def __init__(self, model: Model, structure: Prepared, inner: Engine, labelled: bool) -> None:
        """`labelled` says that the rows' index means something, so the user's own step might read it."""
        super().__init__(model, inner.scale, inner.n_jobs)
        self.step, self.dependencies, self.inner = structure.step, structure.dependencies, inner
        self.name, self.is_fast, self.fallback = inner.name, inner.is_fast, inner.fallback
        self.one_at_a_time = inner.one_at_a_time or (self.step.foreign and inner.n_jobs in (None, 1))
        self._labelled = labelled
        self._check_columns = ColumnCheck(self.step.name)
        self._transformed_grids: dict[Setting, Setting] = {}
        self._kept_observer: Observer | None = None
        known = self.dependencies
        column_wise = known is not None and known.column_wise and not (labelled and known.sees_index.any())
        self.additive = inner.additive and column_wise
        width = len(known) if known is not None else inner.model.n_columns or 64
        self._most_rows = max(2 * WORKING_CELLS // max(width, 1), _FEW_ROWS)

    @property
    def has_parts(self) -> bool:
        return self.additive and self.inner.has_parts

    def _observer(self, table: Table) -> Observer:
        """That of the longest table so far is kept: a method, or a report, returns to the same rows."""
        kept = self._kept_observer
        if kept is not None and kept.table is table:
            return kept
        observer = Observer(self.step, table, self.inner.model.absent_is_missing, self._check_columns)
        if kept is None or len(table) >= len(kept.table):
            self._kept_observer = observer
        return observer

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept_observer": None}  # it holds rows

    def _chunks(self, block: Block) -> Iterator[Block]:
        """The rows in pieces, each as the step gives it."""
        for chunk in progress(list(block.chunks(self._most_rows))):
            yield replace(chunk, table=self._observer(chunk.table).unchanged)

    def _detect_label_reading(self, block: Block) -> None:
        """Unnamed whole numbers are mostly row numbers, but the user's step may look rows up by them."""
        if self._labelled or not block.table.has_index or self.dependencies is None:
            return
        if self.dependencies.sees_index.any():
            observers = (self._observer(chunk.table) for chunk in block.chunks(self._most_rows))
            self._labelled = any(observer.reads_labels for observer in observers)
            self.additive = self.additive and not self._labelled

    def _own_outputs(self, positions: Iterable[int]) -> tuple[int, ...] | None:
        """The outputs of some columns; None unless those columns alone determine them."""
        if self.dependencies is None:
            return None
        outputs, alone = self.dependencies.derived(positions)
        if not alone.all() or (self._labelled and self.dependencies.sees_index[outputs].any()):
            return None
        return tuple(outputs.tolist())

    def _can_transform(self, settings: Iterable[Setting]) -> bool:
        """Whether their points can be transformed alone, and fit in memory, as those of a text may not."""
        return all(
            (outputs := self._own_outputs(setting.positions)) is not None
            and len(outputs) * setting.size <= 4 * WORKING_CELLS
            for setting in settings
        )

    def _transformed(self, table: Table, settings: Iterable[Setting]) -> dict[Setting, Setting]:
        """For each setting, that of the step's outputs."""
        settings = list(settings)
        transformed = {s: kept for s in settings if (kept := self._transformed_grids.get(s)) is not None}
        observer = self._observer(table)
        for setting in settings:  # a shuffle's points are the rows' own values, which are transformed anyway
            if setting not in transformed and _holds_own_values(setting, table):
                outputs = self._own_outputs(setting.positions) or ()
                columns = tuple(map(observer.unchanged.read, outputs))
                transformed[setting] = Setting(outputs, columns, setting.size)
        for batch, native in point_tables(table, [s for s in settings if s not in transformed]):
            if table.has_index and not self._labelled:  # steps that align by label need each just once
                native = native.reset_index(drop=True)
            points = observer.transform(native)
            for setting in batch:
                outputs = self._own_outputs(setting.positions) or ()
                columns = tuple(points.read(output).take(np.arange(setting.size)) for output in outputs)
                transformed[setting] = Setting(outputs, columns, setting.size)
        # Grids recur, from the check to the answer and from one block to the next. Rows' own values do not.
        if len(self._transformed_grids) < _KEPT_SETTINGS:
            self._transformed_grids |= {
                s: found for s, found in transformed.items() if s.size <= _KEPT_POINTS
            }
        return transformed

    def predict(self, block: Block) -> np.ndarray:
        return join_rows([self.inner.predict(chunk) for chunk in self._chunks(block)], 1)

    def swapped(self, block: Block, swaps: Sequence[Swap]) -> np.ndarray:
        self._detect_label_reading(block)
        chunks = swap_chunks(block, swaps, self._most_rows)
        return join_rows([self._swapped(chunk, own) for chunk, own in chunks], 2)

    def _swapped(self, chunk: Block, swaps: Sequence[Swap]) -> np.ndarray:
        observer = self._observer(chunk.table)
        prepared = replace(chunk, table=observer.unchanged)
        known = [k for k, swap in enumerate(swaps) if self._can_transform(setting for setting, _ in swap)]
        settings = dict.fromkeys(setting for k in known for setting, _ in swaps[k])
        # Each pass transforms one setting a column through the whole step; observing runs only its branches.
        runs_in_part = self.step.branches or self.step.changes
        if runs_in_part and len(pack([(setting,) for setting in settings])) > _FEW_PASSES:
            known, settings = [], {}
        transformed = self._transformed(chunk.table, settings)
        found: dict[int, np.ndarray] = {}
        if known:
            inner = [tuple((transformed[setting], chosen) for setting, chosen in swaps[k]) for k in known]
            predictions = self.inner.swapped(_with_categories_of(prepared, transformed.values()), inner)
            if len(known) == len(swaps):
                return predictions
            found |= zip(known, predictions, strict=True)
        others = [k for k in range(len(swaps)) if k not in found]
        if len(chunk) <= _STACKED_ROWS and len(others) > _FEW_POINTS:
            found |= _SeveralPointsAtOnce(self).stacked_swaps(chunk, {k: swaps[k] for k in others})
            others = [k for k in others if k not in found]
        outcomes = ((k, observer.outcome(columns_of(swaps[k]))) for k in progress(others))
        found |= predict_outcomes(self.inner, prepared, outcomes)
        return np.array([found[k] for k in range(len(swaps))])

    def curves(self, block: Block, sweeps: Sequence[Sweep]) -> list[np.ndarray]:
        return join_curves(self._swept("curves", block, sweeps))

    def sums(self, block: Block, sweeps: Sequence[Sweep]) -> list[np.ndarray]:
        return add_all(self._swept("sums", block, sweeps))

    def _swept(
        self, reduction: Reduction, block: Block, sweeps: Sequence[Sweep]
    ) -> Iterator[list[np.ndarray]]:
        """For each chunk of rows, every sweep's sums or curves."""
        self._detect_label_reading(block)
        known = [k for k, sweep in enumerate(sweeps) if self._can_transform(sweep)]
        others = sorted(set(range(len(sweeps))) - set(known))
        transformed = self._transformed(block.table, (setting for k in known for setting in sweeps[k]))
        inner = [tuple(_or_one_point(transformed[setting]) for setting in sweeps[k]) for k in known]
        for chunk in progress(list(block.chunks(self._most_rows))):
            observer = self._observer(chunk.table)
            found: dict[int, np.ndarray] = {}
            if known:
                prepared = _with_categories_of(replace(chunk, table=observer.unchanged), transformed.values())
                values = getattr(self.inner, reduction)(prepared, inner)
                found |= {
                    k: _broadcast_to_grid(v, shape_of(sweeps[k])) for k, v in zip(known, values, strict=True)
                }
            if others:
                values = self._observed(reduction, chunk, observer, [sweeps[k] for k in others])
                found |= zip(others, values, strict=True)
            yield [found[k] for k in range(len(sweeps))]

    def _observed(
        self, reduction: Reduction, chunk: Block, observer: Observer, sweeps: Sequence[Sweep]
    ) -> list[np.ndarray]:
        batched = _SeveralPointsAtOnce(self)
        is_small = len(chunk) < _FEW_ROWS and max(map(size_of, sweeps)) > _FEW_POINTS
        if is_small and batched.may_repeat_rows(chunk):
            return list(getattr(batched, reduction)(chunk, sweeps))
        prepared, found = replace(chunk, table=observer.unchanged), []
        for sweep in progress(sweeps, [size_of(sweep) for sweep in sweeps]):
            known = [setting for setting in sweep if self._can_transform([setting])]
            if len(sweep) == 2 and known and known[0].size > _FEW_POINTS:
                found.append(self._half_observed_surface(reduction, prepared, observer, sweep, known[0]))
            else:
                found.append(observed_sweep(self.inner, reduction, prepared, observer, sweep))
        return found

    def _half_observed_surface(
        self, reduction: Reduction, prepared: Block, observer: Observer, sweep: Sweep, known: Setting
    ) -> np.ndarray:
        """The step runs at each point of one feature, and there the inner engine sweeps the `known` one."""
        observed_axis = 1 - sweep.index(known)
        observed, rows = sweep[observed_axis], np.arange(len(prepared))
        inner = self._transformed(observer.table, [known])[known]
        lines = []
        for point in progress(range(observed.size)):
            outcome = observer.outcome(observed.columns(np.full(len(rows), point)))
            if isinstance(outcome, Setting):
                outcome = edited_block(prepared, rows, outcome.columns(rows % outcome.size)).table
            block = _with_categories_of(replace(prepared, table=outcome), [inner])
            lines += getattr(self.inner, reduction)(block, [(_or_one_point(inner),)])
        return _broadcast_to_grid(np.stack(lines, axis=2 + observed_axis), shape_of(sweep))

    def has_steps(self, positions: Sequence[int]) -> bool:
        outputs = self._own_outputs(positions)
        return outputs is not None and (not outputs or self.inner.has_steps(outputs))

    def steps(self, table: Table, settings: Sequence[Setting]) -> list[np.ndarray]:
        if any(self._own_outputs(setting.positions) is None for setting in settings):
            raise ValueError(
                f"grid='exact' needs steps that are the same for every row, and {self.step.name} may mix the "
                "feature with other columns. Pass a number of points."
            )
        transformed = self._transformed(table, settings)
        labels = {setting: np.zeros(setting.size, np.uint64) for setting in settings}
        if kept := [setting for setting in settings if transformed[setting].positions]:
            first = Block(self._observer(table.take(slice(1))).unchanged, np.arange(1))
            prepared = _with_categories_of(first, transformed.values()).table
            labels |= zip(kept, self.inner.steps(prepared, [transformed[s] for s in kept]), strict=True)
        return [labels[setting] for setting in settings]

    @property
    def _additive(self) -> Additive:
        return cast(Additive, self.inner)

    def _inner_players(self, block: Block, players: Players) -> Players:
        self._detect_label_reading(block)
        if not self.additive:
            raise ValueError(
                f"The step {self.step.name} reads the labels of a few rows, so the model's parts do not add "
                "up. Name the index, as X.rename_axis('id') does, for an estimate."
            )
        return self._outputs_of(players)

    def _outputs_of(self, players: Players) -> Players:
        return [self._own_outputs(positions) or () for positions in players]

    def summarise_parts(self, block: Block, players: Players, subsets: Sequence[tuple[int, ...]]) -> Any:
        inner = self._inner_players(block, players)
        return add_all(self._additive.summarise_parts(c, inner, subsets) for c in self._chunks(block))

    def reduce_parts(
        self,
        block: Block,
        players: Players,
        subsets: Sequence[tuple[int, ...]],
        summary: Any,
        reduce: Callable[[Parts, np.ndarray], Any],
    ) -> Any:
        inner = self._inner_players(block, players)
        return add_all(
            self._additive.reduce_parts(c, inner, subsets, summary, reduce) for c in self._chunks(block)
        )

    def summarise_shap(self, block: Block, players: Players) -> Any:
        inner = self._inner_players(block, players)
        return add_all(self._additive.summarise_shap(chunk, inner) for chunk in self._chunks(block))

    def shap(self, block: Block, players: Players, summary: Any) -> tuple[np.ndarray, np.ndarray]:
        inner = self._inner_players(block, players)
        pieces = [self._additive.shap(chunk, inner, summary) for chunk in self._chunks(block)]
        return join_rows([values for values, _ in pieces], 1), pieces[0][1]

    def shap_background_limit(self, players: Players, explained: int) -> int | None:
        return self._additive.shap_background_limit(self._outputs_of(players), explained)


class _SeveralPointsAtOnce(PredictEngine):
    """For a few rows: copies of them, at many points, go through the step and the engine together."""

    _most_rows_to_run_twice = _FEW_ROWS // 2

    def __init__(self, engine: PreparedEngine) -> None:
        super().__init__(engine.model, engine.scale, n_jobs=1)
        self._engine = engine

    def call(self, block: Block, rows: np.ndarray, columns: dict[int, Column]) -> np.ndarray:
        return self._engine.predict(edited_block(block, rows, columns))

    def stacked_swaps(self, block: Block, swaps: Mapping[int, Swap]) -> dict[int, np.ndarray]:
        """The (outputs, rows) of each numbered swap, as far as the rows' labels allow them to be stacked."""
        found: dict[int, np.ndarray] = {}
        if not self.may_repeat_rows(block):
            return found
        rows = np.arange(len(block))
        for some in progress(even_slices(len(swaps), _STACKED_SWAPS)):
            numbers = list(swaps)[some]
            stack = stacked_block(block, [(rows, swaps[number]) for number in numbers])
            predictions = (
                self._under_two_labellings(stack) if self._sees_labels(block) else self._engine.predict(stack)
            )
            if predictions is None:
                break
            found |= zip(numbers, np.split(predictions, len(numbers), axis=1), strict=True)
        return found


def _with_categories_of(prepared: Block, settings: Iterable[Setting]) -> Block:
    """Add the points' levels to the table's categories, which a step may make of just the levels it saw."""
    table = prepared.table
    if not table.has_index:
        return prepared
    frame = table.native.copy(deep=False)
    for setting in settings:
        for position, points in zip(setting.positions, setting.points, strict=True):
            if points.levels is not None and (column := frame.iloc[:, position]).dtype == "category":
                known = set(column.cat.categories)
                used = points.levels[np.unique(points.data[~points.missing])]
                frame.isetitem(position, column.cat.add_categories([v for v in used if v not in known]))
    return replace(prepared, table=as_table(frame))


def _holds_own_values(setting: Setting, table: Table) -> bool:
    if setting.size != len(table):
        return False
    return all(
        points.data.dtype == own.data.dtype
        and points.data.tobytes() == own.data.tobytes()
        and np.array_equal(points.levels, own.levels)  # type: ignore[arg-type]
        for points, own in zip(setting.points, map(table.read, setting.positions), strict=True)
    )


def _or_one_point(setting: Setting) -> Setting:
    """One point serves for a feature that the step drops."""
    return setting if setting.positions else Setting((), (), 1)


def _broadcast_to_grid(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if values.shape[2:] == shape:
        return values
    return np.broadcast_to(values, (*values.shape[:2], *shape)).copy()
