"""A pipeline's column-wise steps in front of any engine: rows and grids are each transformed once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce as fold
from typing import Any, cast

import numpy as np

from paribus.data.axes import Setting
from paribus.data.rows import Block, add
from paribus.data.tables import Table, as_table
from paribus.engines.base import (
    WORKING_CELLS,
    Additive,
    Engine,
    Parts,
    Players,
    Swap,
    Sweep,
    join_curves,
    join_rows,
    point_tables,
    swap_chunks,
)
from paribus.models.model import Model
from paribus.models.structure import Prepared
from paribus.runtime.workers import progress


class PreparedEngine(Additive):
    def __init__(self, model: Model, inner: Engine) -> None:
        super().__init__(model, inner.scale, inner.n_jobs)
        assert isinstance(model.structure, Prepared) and model.structure.dependencies is not None
        self.step, self.inner, sources = model.structure.step, inner, model.structure.dependencies.sources
        self.is_fast, self.fallback = inner.is_fast, inner.fallback
        self.name, self.additive = inner.name, inner.additive
        self.one_at_a_time = inner.one_at_a_time
        self._outputs_of: dict[int, list[int]] = {}
        for output, source in enumerate(sources.tolist()):
            self._outputs_of.setdefault(source, []).append(output)
        self._most_rows = max(2 * WORKING_CELLS // max(len(sources), 1), 2_048)

    @property
    def has_parts(self) -> bool:
        return self.inner.has_parts

    def _transform(self, native: Any) -> Table:
        transformed = self.step.transform(native)
        return as_table(transformed, absent_is_missing=self.inner.model.absent_is_missing)

    def _prepare(self, block: Block) -> Block:
        # From a copy, since a step with copy=False would overwrite the user's data.
        return replace(block, table=self._transform(block.table.edited(np.arange(len(block)), {})))

    def _chunks(self, block: Block) -> Iterator[Block]:
        return map(self._prepare, progress(list(block.chunks(self._most_rows))))

    def _derived(self, positions: Iterable[int]) -> tuple[int, ...]:
        return tuple(output for position in positions for output in self._outputs_of.get(position, ()))

    def _translate(self, table: Table, settings: Iterable[Setting]) -> dict[Setting, Setting]:
        translated = {}
        for batch, native in point_tables(table, settings):
            points = self._transform(native)
            for setting in batch:
                outputs = self._derived(setting.positions)
                columns = tuple(points.read(output).take(slice(setting.size)) for output in outputs)
                translated[setting] = Setting(outputs, columns, setting.size)
        return translated

    def _sweeps(self, block: Block, sweeps: Sequence[Sweep]) -> list[Sweep]:
        translated = self._translate(block.table, (setting for sweep in sweeps for setting in sweep))
        return [tuple(translated[setting] for setting in sweep) for sweep in sweeps]

    def swapped(self, block: Block, swaps: Sequence[Swap]) -> np.ndarray:
        pieces = []
        for chunk, own in swap_chunks(block, swaps, self._most_rows):
            translated = self._translate(chunk.table, (setting for swap in own for setting, _ in swap))
            inner = [tuple((translated[setting], chosen) for setting, chosen in swap) for swap in own]
            pieces.append(self.inner.swapped(self._prepare(chunk), inner))
        return join_rows(pieces, 2)

    def curves(self, block: Block, sweeps: Sequence[Sweep]) -> list[np.ndarray]:
        inner = self._sweeps(block, sweeps)
        return join_curves(self.inner.curves(chunk, inner) for chunk in self._chunks(block))

    def sums(self, block: Block, sweeps: Sequence[Sweep]) -> list[np.ndarray]:
        inner = self._sweeps(block, sweeps)
        return fold(add, (self.inner.sums(chunk, inner) for chunk in self._chunks(block)))

    def has_steps(self, positions: Sequence[int]) -> bool:
        return self.inner.has_steps(self._derived(positions))

    def steps(self, table: Table, settings: Sequence[Setting]) -> list[np.ndarray]:
        translated = self._translate(table, settings)
        first = self._transform(table.edited(np.zeros(1, int), {}))
        return self.inner.steps(first, [translated[setting] for setting in settings])

    @property
    def _additive(self) -> Additive:
        return cast(Additive, self.inner)

    def _players(self, players: Players) -> Players:
        return [self._derived(positions) for positions in players]

    def summarise_parts(self, block: Block, players: Players, subsets: Sequence[tuple[int, ...]]) -> Any:
        inner = self._players(players)
        return fold(add, (self._additive.summarise_parts(c, inner, subsets) for c in self._chunks(block)))

    def reduce_parts(
        self,
        block: Block,
        players: Players,
        subsets: Sequence[tuple[int, ...]],
        summary: Any,
        reduce: Callable[[Parts, np.ndarray], Any],
    ) -> Any:
        inner = self._players(players)
        return fold(
            add,
            (self._additive.reduce_parts(c, inner, subsets, summary, reduce) for c in self._chunks(block)),
        )

    def summarise_shap(self, block: Block, players: Players) -> Any:
        inner = self._players(players)
        return fold(add, (self._additive.summarise_shap(chunk, inner) for chunk in self._chunks(block)))

    def shap(self, block: Block, players: Players, summary: Any) -> tuple[np.ndarray, np.ndarray]:
        pieces = [
            self._additive.shap(chunk, self._players(players), summary) for chunk in self._chunks(block)
        ]
        return join_rows([values for values, _ in pieces], 1), pieces[0][1]

    def shap_background_limit(self, players: Players, explained: int) -> int | None:
        return self._additive.shap_background_limit(self._players(players), explained)
