"""A row-wise function behind any engines.

An affine function is applied to its members' sums, parts and SHAP values. Any other is applied to their
predictions for each row and point, a block of rows at a time.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import Any, cast

import numpy as np

from paribus.data.axes import Setting
from paribus.data.columns import Column
from paribus.data.rows import Block, add_all, even_slices, shares_by_group, slices_by_size
from paribus.data.tables import Table, as_table
from paribus.data.tables.base import scramble
from paribus.engines.base import WORKING_CELLS, Additive, Engine, Parts, Players, Scale
from paribus.engines.predict import PredictEngine
from paribus.engines.sweeps import (
    Swap,
    Sweep,
    at_points,
    columns_of,
    join_curves,
    join_rows,
    shape_of,
    size_of,
    swap_chunks,
)
from paribus.models.compose import final_table, passthrough_columns
from paribus.models.forest import starts
from paribus.models.links import IDENTITY
from paribus.models.model import Model
from paribus.models.predictions import finite
from paribus.models.structure import Combined, Trees, parts
from paribus.models.terms import as_numbers
from paribus.runtime.progress import progress
from paribus.runtime.workers import run

_CACHED_CELLS = 65_536  # given to a function at a time
_FEWEST_ROWS = 2_048  # in a block, or the members' planning would outweigh their work
_GOLDEN = (5**0.5 - 1) / 2  # whose multiples fall evenly between whole numbers

_Edits = Callable[[int, np.ndarray], dict[int, Column]]  # from a point and some rows to the replaced columns
_Tile = tuple[slice, slice, np.ndarray]  # some points and rows, with predictions (outputs, points, rows)


class CombinedEngine(Additive):
    def __init__(
        self,
        model: Model,
        scale: Scale,
        n_jobs: int | None,
        structure: Combined,
        members: Sequence[Engine],
        final: Engine | None = None,
        averages: bool = False,
    ) -> None:
        """`final` is the engine of a final model. With `averages`, the members apply link and offset."""
        super().__init__(model, scale, n_jobs)
        self.structure, self.members, self.final, self._averages = structure, list(members), final, averages
        if averages:
            self.link = IDENTITY
        engines = [*members, *filter(None, [final])]
        self.name = "+".join(dict.fromkeys(name for e in engines for name in e.name.split("+")))
        self.is_fast = all(engine.is_fast for engine in engines)
        self.fallback = "; ".join(dict.fromkeys(e.fallback for e in engines if e.fallback)) or None
        self._serial = structure.foreign and n_jobs in (None, 1)
        self.one_at_a_time = self._serial or any(engine.one_at_a_time for engine in engines)
        self._linear = structure.affine and self.link == IDENTITY
        self.additive = self._linear and all(member.additive for member in members)
        if structure.passthrough is not None:
            columns = PredictEngine(
                Model("columns", passthrough_columns, thread_safe=True), "response", n_jobs
            )
            self.members.insert(0 if structure.passthrough == "before" else len(members), columns)
        self._n_inputs: int | None = None

    @property
    def has_parts(self) -> bool:
        return self.additive and all(member.has_parts for member in self.members)

    def _for_members(self, block: Block) -> Block:
        return block if self._averages else replace(block, offset=None)

    def _count_inputs(self, block: Block) -> int:
        """How many numbers the members give together for a row."""
        if self._n_inputs is None:
            row = self._for_members(block).take(slice(1))
            self._n_inputs = sum(len(m.model.outputs or m.predict(row)) for m in self.members)
        return self._n_inputs

    def _margins(self, inputs: Sequence[np.ndarray], like: Any = None) -> np.ndarray:
        """From each member's (outputs, cells). `like` is the container that they were given."""
        if self.final is None:
            return cast(Callable[..., np.ndarray], self.structure.function)(*inputs)
        table = as_table(final_table(self.structure, inputs, like))
        return self.final.predict(Block(table, np.arange(len(table))))

    def _is_near_jump(self, inputs: Sequence[np.ndarray], margins: np.ndarray, like: Any) -> np.ndarray:
        """(cells,): whether it jumps within the members' rounding, by a second difference."""
        # Each output moves by its own multiple of the rounding, or two that tie would still tie.
        multiples = 1 + 6 * (np.arange(sum(map(len, inputs))) * _GOLDEN % 1)
        by_member = np.split(multiples[:, None], starts([len(values) for values in inputs])[1:])

        def moved(sign: int) -> np.ndarray:
            members = zip(self.members, inputs, by_member, strict=True)
            return self._margins([_perturbed(m, values, sign * own) for m, values, own in members], like)

        bend = np.abs(moved(1) + moved(-1) - 2 * margins)
        return (bend > self.model.precision * np.abs(margins).max()).any(axis=0)

    def _tiles(self, block: Block, inputs: Sequence[np.ndarray], edits: _Edits) -> Iterator[_Tile]:
        """From each member's (outputs, points, rows) to ours, in pieces that stay in the cache."""
        _, n_points, n_rows = inputs[0].shape
        offset, native = None if self._averages else block.offset, block.table.native
        exact_edges = [() if self.structure.affine else _exact_edges(member.model) for member in self.members]

        def work(task: tuple[slice, slice]) -> tuple[np.ndarray, np.ndarray | None]:
            points, rows = task
            own = [
                _snapped(values[:, points, rows].reshape(len(values), -1), edges)
                for values, edges in zip(inputs, exact_edges, strict=True)
            ]
            shape = points.stop - points.start, rows.stop - rows.start
            margins = self._margins(own, native)
            near_jump = (
                self._is_near_jump(own, margins, native).reshape(shape) if self.structure.jumps else None
            )
            if offset is not None:
                margins = margins + np.tile(offset[rows], shape[0])
            predictions = finite(self.link(margins), on_link_scale=self.scale == "link")
            return predictions.reshape(-1, *shape), near_jump

        alone = self._serial or self.final is not None  # an engine has threads of its own
        most = WORKING_CELLS // 8 if alone else _CACHED_CELLS
        tasks = list(product(even_slices(n_points, most // n_rows), even_slices(n_rows, most)))
        results = run(work, tasks, 1 if alone else self.threads)
        for (points, rows), (values, near_jump) in zip(tasks, results, strict=True):
            if near_jump is not None and near_jump.any():  # only the model itself can tell the side
                values = values.copy()
                for point in np.flatnonzero(near_jump.any(axis=1)).tolist():
                    some = rows.start + np.flatnonzero(near_jump[point])
                    own = self._model_itself.call(block, some, edits(points.start + point, some))
                    values[:, point, near_jump[point]] = own
            yield points, rows, values

    def _combine(self, block: Block, inputs: Sequence[np.ndarray], edits: _Edits) -> np.ndarray:
        """All tiles as one (outputs, points, rows)."""
        combined = np.zeros(0)
        for points, rows, values in self._tiles(block, inputs, edits):
            if not combined.size:
                combined = np.empty((len(values), *inputs[0].shape[1:]))
            combined[:, points, rows] = values
        return combined

    @cached_property
    def _model_itself(self) -> PredictEngine:
        return PredictEngine(self.model, self.scale, self.n_jobs)

    def predict(self, block: Block) -> np.ndarray:
        inputs = [member.predict(self._for_members(block))[:, None] for member in self.members]
        return self._combine(block, inputs, lambda point, rows: {})[:, 0]

    def swapped(self, block: Block, swaps: Sequence[Swap]) -> np.ndarray:
        most = max(3 * WORKING_CELLS // (self._count_inputs(block) * len(swaps)), _FEWEST_ROWS)
        return join_rows([self._swapped(*chunk) for chunk in swap_chunks(block, swaps, most)], 2)

    def _swapped(self, chunk: Block, swaps: Sequence[Swap]) -> np.ndarray:
        def edits(number: int, rows: np.ndarray) -> Any:
            return columns_of(tuple((setting, chosen[rows]) for setting, chosen in swaps[number]))

        given = self._for_members(chunk)
        inputs = [member.swapped(given, swaps).swapaxes(0, 1) for member in progress(self.members)]
        return self._combine(chunk, inputs, edits).swapaxes(0, 1)

    def _member_curves(
        self, chunk: Block, sweeps: Sequence[Sweep]
    ) -> Iterator[tuple[Sweep, list[np.ndarray]]]:
        """Each sweep with each member's (outputs, points, rows), as the engines lay them out in memory."""
        given = self._for_members(chunk)
        of_members = [member.curves(given, sweeps) for member in progress(self.members)]
        for sweep, *curves in zip(sweeps, *of_members, strict=True):
            yield sweep, [values.reshape(*values.shape[:2], -1).swapaxes(1, 2) for values in curves]

    def _curves(self, chunk: Block, sweeps: Sequence[Sweep]) -> Iterator[np.ndarray]:
        for sweep, inputs in self._member_curves(chunk, sweeps):
            combined = self._combine(chunk, inputs, partial(_at_point, sweep))
            yield combined.swapaxes(1, 2).reshape(-1, len(chunk), *shape_of(sweep))

    def _sums(self, chunk: Block, sweeps: Sequence[Sweep]) -> Iterator[np.ndarray]:
        shares = shares_by_group(chunk.weights_or_ones(), chunk.groups, chunk.n_groups)
        for sweep, inputs in self._member_curves(chunk, sweeps):
            totals = np.zeros(0)
            for points, rows, values in self._tiles(chunk, inputs, partial(_at_point, sweep)):
                if not totals.size:
                    totals = np.zeros((len(shares), len(values), size_of(sweep)))
                totals[..., points] += np.moveaxis(values @ shares[:, rows].T, 2, 0)
            yield totals.reshape(*totals.shape[:2], *shape_of(sweep))

    def _batches(
        self, block: Block, sweeps: Sequence[Sweep]
    ) -> Iterator[tuple[Sequence[Sweep], Iterator[Block]]]:
        """Some of the sweeps at a time, with blocks of rows for which all members' curves fit in memory."""
        budget = 3 * WORKING_CELLS // self._count_inputs(block)
        cells = [size_of(sweep) * min(len(block), _FEWEST_ROWS) for sweep in sweeps]
        for some in progress(slices_by_size(cells, budget)):
            batch = sweeps[some]
            yield batch, progress(list(block.chunks(max(budget // sum(map(size_of, batch)), 1))))

    def curves(self, block: Block, sweeps: Sequence[Sweep]) -> list[np.ndarray]:
        return [
            curves
            for batch, chunks in self._batches(block, sweeps)
            for curves in join_curves(list(self._curves(chunk, batch)) for chunk in chunks)
        ]

    def sums(self, block: Block, sweeps: Sequence[Sweep]) -> list[np.ndarray]:
        if self._linear:
            of_members = [member.sums(self._for_members(block), sweeps) for member in progress(self.members)]
            return [self._affine_sums(block, sums) for sums in zip(*of_members, strict=True)]
        return [
            sums
            for batch, chunks in self._batches(block, sweeps)
            for sums in add_all(list(self._sums(chunk, batch)) for chunk in chunks)
        ]

    def _along(self, values: Sequence[np.ndarray], axis: int) -> np.ndarray:
        """The function of arrays that have the members' outputs along this axis."""
        moved = [np.moveaxis(member, axis, 0) for member in values]
        found = self._margins([member.reshape(len(member), -1) for member in moved])
        return np.moveaxis(found.reshape(-1, *moved[0].shape[1:]), 0, axis)

    def _linear_part(self, values: Sequence[np.ndarray], axis: int) -> np.ndarray:
        """The affine function without its constant."""
        zeros = [np.zeros([n if k == axis else 1 for k, n in enumerate(member.shape)]) for member in values]
        return self._along(values, axis) - self._along(zeros, axis)

    def _affine_sums(self, block: Block, sums: Sequence[np.ndarray]) -> np.ndarray:
        """By way of means, since the function's constant would swallow the sums of tiny weights."""
        weights = block.group_weights().reshape(-1, *[1] * (sums[0].ndim - 1))
        means = [member / np.where(weights > 0, weights, 1) for member in sums]
        totals = weights * self._along(means, 1)
        if block.offset is not None and not self._averages:
            totals += block.weigh(block.offset[None]).reshape(weights.shape)
        return totals

    @property
    def _models(self) -> list[Engine]:
        """The members, but for the table's own columns."""
        return [member for member in self.members if member.model.response is not passthrough_columns]

    def has_steps(self, positions: Sequence[int]) -> bool:
        final = self.final if self.structure.passthrough else None
        if final is not None and not final.has_steps(self.structure.passed(positions)):
            return False
        return all(member.has_steps(positions) for member in self._models)

    def steps(self, table: Table, settings: Sequence[Setting]) -> list[np.ndarray]:
        found = [member.steps(table, settings) for member in self._models]
        if self.final is not None and self.structure.passthrough is not None:
            row = Block(table.take(slice(1)), np.arange(1))
            joined = final_table(self.structure, [m.predict(row) for m in self.members], table.native)
            found.append(self.final.steps(as_table(joined), list(map(self._passed, settings))))
        return list(add_all(([scramble(labels, k) for labels in own] for k, own in enumerate(found))))

    def _passed(self, setting: Setting) -> Setting:
        points = tuple(Column(column.name, as_numbers(column)) for column in setting.points)
        return Setting(self.structure.passed(setting.positions), points, setting.size)

    @property
    def _additive(self) -> list[Additive]:
        return cast(list[Additive], self.members)

    def summarise_shap(self, block: Block, players: Players) -> Any:
        return [member.summarise_shap(block, players) for member in self._additive]

    def shap(self, block: Block, players: Players, summary: Any) -> tuple[np.ndarray, np.ndarray]:
        explained = [m.shap(block, players, own) for m, own in zip(self._additive, summary, strict=True)]
        base = self._margins([mean[:, None] for _, mean in explained])[:, 0]
        return self._linear_part([values for values, _ in explained], 0), base

    def shap_background_limit(self, players: Players, explained: int) -> int | None:
        limits = (member.shap_background_limit(players, explained) for member in self._additive)
        return min((limit for limit in limits if limit is not None), default=None)

    def summarise_parts(self, block: Block, players: Players, subsets: Sequence[tuple[int, ...]]) -> Any:
        return [member.summarise_parts(block, players, subsets) for member in self._additive]

    def reduce_parts(
        self,
        block: Block,
        players: Players,
        subsets: Sequence[tuple[int, ...]],
        summary: Any,
        reduce: Callable[[Parts, np.ndarray], Any],
    ) -> Any:
        def of_chunk(chunk: Block) -> Any:
            of_members = [
                member.reduce_parts(chunk, players, subsets, own, _CollectedParts.of).joined()
                for member, own in zip(self._additive, summary, strict=True)
            ]
            listed = functools.reduce(np.union1d, (own.listed for own in of_members))
            whole = self._linear_part([own.whole for own in of_members], 0)
            total_effect = self._linear_part([own.total_effect for own in of_members], 1)
            pure = self._linear_part([_pure_of(listed, own) for own in of_members], 1)
            return reduce(Parts(whole, total_effect, pure, listed), chunk.weights_or_ones())

        most = max(2 * WORKING_CELLS // (self._count_inputs(block) * (len(subsets) + len(players))), 256)
        return add_all(map(of_chunk, progress(list(block.chunks(most)))))


def _at_point(sweep: Sweep, point: int, rows: np.ndarray) -> dict[int, Column]:
    return at_points(sweep, np.full(len(rows), point))


def _exact_edges(model: Model) -> tuple[float, ...]:
    """The values that a forest gives exactly where its trees agree, and its engine only within rounding."""
    if not any(isinstance(part.structure, Trees) and part.link == IDENTITY for part in parts(model)):
        return ()
    return (0.0, 1.0) if model.quantity == "probability" else (0.0,)


def _snapped(values: np.ndarray, edges: Sequence[float]) -> np.ndarray:
    """Snap values that are within rounding of an edge to it: a logarithm would magnify the difference."""
    for edge in edges:
        noise = 1e-13 * max(*edges, np.abs(values).max())
        values = np.where(np.abs(values - edge) < noise, edge, values)
    return values


def _perturbed(member: Engine, values: np.ndarray, multiples: np.ndarray) -> np.ndarray:
    """Moved by multiples of a generous bound on how far the engine's predictions lie from the model's own."""
    model = member.model
    if model.response is passthrough_columns or model.quantity == "share":
        return values
    moved = values * (1 + multiples * (model.precision if model.precision > 1e-9 else 1e-12))
    return moved.clip(0, 1) if model.quantity == "probability" else moved


@dataclass(frozen=True)
class _CollectedParts:
    """Collects the parts of consecutive rows: an engine adds up what `reduce` gives, and this appends."""

    pieces: tuple[Parts, ...]

    @classmethod
    def of(cls, own: Parts, _: np.ndarray) -> "_CollectedParts":
        # Copies, since an engine reuses its arrays.
        return cls((Parts(own.whole.copy(), own.total_effect.copy(), own.pure.copy(), own.listed),))

    def __add__(self, other: "_CollectedParts") -> "_CollectedParts":
        return _CollectedParts(self.pieces + other.pieces)

    def joined(self) -> Parts:
        return Parts(
            join_rows([piece.whole for piece in self.pieces], -1),
            join_rows([piece.total_effect for piece in self.pieces], -1),
            join_rows([piece.pure for piece in self.pieces], -1),
            self.pieces[0].listed,
        )


def _pure_of(listed: np.ndarray, own: Parts) -> np.ndarray:
    """A member's pure parts for these subsets, with zeros for those that it does not list."""
    pure = np.zeros((len(listed), *own.pure.shape[1:]))
    pure[np.searchsorted(listed, own.listed)] = own.pure
    return pure
