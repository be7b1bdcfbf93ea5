"""The engine for `Terms`. Replacing a feature changes only the terms that hold it."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import product
from typing import Any, TypeVar

import numpy as np

from paribus.data.axes import Setting
from paribus.data.rows import Block, add_all, even_slices, shares_by_group
from paribus.data.tables import Table
from paribus.engines.base import WORKING_CELLS, Additive, Parts, Players, Scale
from paribus.engines.linking import MARGINS_TO_COMPILE, link_in_place
from paribus.engines.sweeps import (
    Swap,
    Sweep,
    in_grid_shapes,
    join_rows,
    points_of,
    positions_of,
    size_of,
    swap_chunks,
)
from paribus.engines.terms import parts
from paribus.engines.terms.bases import shape_for
from paribus.engines.terms.design import ALL, Design
from paribus.engines.terms.sweeps import RowTotals, SweptSums, SweptTerms
from paribus.models.links import IDENTITY
from paribus.models.model import Model
from paribus.models.terms import Layers, Term, Terms
from paribus.runtime.progress import progress
from paribus.runtime.workers import calling_from_threads, run

Task = TypeVar("Task")

_CACHED_CELLS = 32_768
_TASK_CELLS = 1_000_000  # about a millisecond of work
_COSTLIEST_CELL = 32  # a row at a point counts as one cell for each sum, up to so many
_MOST_FACTORS = 6  # in a term whose pure parts are worth listing: their number doubles with each


class TermsEngine(Additive):
    def __init__(self, model: Model, scale: Scale, n_jobs: int | None, structure: Terms) -> None:
        super().__init__(model, scale, n_jobs)
        self.structure = structure
        self.name = "terms" if structure.as_linear() is None else "linear"
        self._terms_of: dict[int, list[Term]] = {}
        for term in structure.terms:
            for position in term.columns:
                self._terms_of.setdefault(position, []).append(term)
        factors = {factor for term in structure.terms for factor in term.factors}
        self._predicts_sums = structure.head is None and self.link == IDENTITY
        self.additive = (
            self._predicts_sums
            and all(len(factor.columns) == 1 for factor in factors)
            and all(len(term.factors) <= _MOST_FACTORS for term in structure.terms)
        )
        widest = max((shape_for(term.factors)[1] for term in structure.terms), default=0)
        self._cells_per_row = len(structure.intercept) + widest + sum(shape_for([f])[1] for f in factors)

    def _design(self, table: Table) -> Design:
        return Design(self.model, self.structure, self._terms_of, table)

    def _most_rows(self, block: Block, more_cells: int = 0) -> int:
        return max(WORKING_CELLS // (block.table.cells_per_row + self._cells_per_row + more_cells), 256)

    def _run(self, work: Callable[[Task], Any], tasks: Sequence[Task], cells: int) -> Iterator[Any]:
        """On threads, where there are enough sums to pay for them."""
        if cells * len(self.structure.intercept) < _TASK_CELLS or min(self.threads, len(tasks)) == 1:
            yield from run(work, tasks, 1)
            return
        with calling_from_threads():
            yield from run(work, tasks, self.threads)

    @cached_property
    def _n_outputs(self) -> int:
        zeros = np.zeros((1, len(self.structure.intercept)))
        with np.errstate(all="ignore"):  # a link may have no value at zero
            return len(self._predictions(SweptSums(zeros), ALL, None, compiled=False))

    def _predictions(
        self, swept_sums: SweptSums, rows: slice, offset: np.ndarray | None, compiled: bool
    ) -> np.ndarray:
        """(outputs, rows, points), for some of the rows. A large job uses `compiled` links."""
        head = self.structure.head
        if isinstance(head, Layers):
            from paribus.engines.terms.network import forward  # loads numba

            margins = link_in_place(head.output, forward(head, swept_sums, rows))
        else:
            margins = swept_sums.tile(rows)
            if head is not None:
                margins = head(margins.reshape(len(margins), -1)).reshape(-1, *margins.shape[1:])
        if offset is not None:
            margins += offset[rows, None]
        return link_in_place(self.link, margins) if compiled else self.link(margins)

    def swapped(self, block: Block, swaps: Sequence[Swap]) -> np.ndarray:
        found, done = np.empty((len(swaps), self._n_outputs, len(block))), 0
        compiled = found.size >= MARGINS_TO_COMPILE
        for chunk, own in progress(list(swap_chunks(block, swaps, self._most_rows(block)))):
            self._swap_into(found[..., done : done + len(chunk)], chunk, own, compiled)
            done += len(chunk)
        return found

    def _swap_into(self, found: np.ndarray, block: Block, swaps: Sequence[Swap], compiled: bool) -> None:
        design = self._design(block.table)

        def work(task: tuple[int, slice]) -> None:
            number, rows = task
            swap = tuple((setting, chosen[rows]) for setting, chosen in swaps[number])
            sums = design.rest(positions_of(swap), rows)
            sums += design.placed(swap, rows)
            offset = None if block.offset is None else block.offset[rows]
            found[number, :, rows] = self._predictions(SweptSums(sums), ALL, offset, compiled)[..., 0]

        pieces = even_slices(len(block), max(_CACHED_CELLS // len(self.structure.intercept), 512))
        list(self._run(work, list(product(range(len(swaps)), pieces)), len(block) * len(swaps)))

    def curves(self, block: Block, sweeps: Sequence[Sweep]) -> list[np.ndarray]:
        found = [np.empty((self._n_outputs, len(block), size_of(sweep))) for sweep in sweeps]
        compiled = sum(values.size for values in found) >= MARGINS_TO_COMPILE

        def work(start: int, chunk: Block, number: int, swept_terms: SweptTerms, rows: slice) -> None:
            for some, tile in self._tiles(chunk, swept_terms, rows, compiled):
                found[number][:, start + some.start : start + some.stop] = tile

        done = 0
        for chunk in progress(list(block.chunks(self._most_rows(block)))):
            self._sweep(self._design(chunk.table), sweeps, partial(work, done, chunk), lambda _: False)
            done += len(chunk)
        return in_grid_shapes(found, sweeps)

    def sums(self, block: Block, sweeps: Sequence[Sweep]) -> list[np.ndarray]:
        compiled = len(block) * sum(map(size_of, sweeps)) >= MARGINS_TO_COMPILE
        chunks = progress(list(block.chunks(self._most_rows(block, block.n_groups))))
        return in_grid_shapes(add_all(self._sums(chunk, sweeps, compiled) for chunk in chunks), sweeps)

    def _sums(self, block: Block, sweeps: Sequence[Sweep], compiled: bool) -> list[np.ndarray]:
        design = self._design(block.table)
        shares = shares_by_group(block.weights_or_ones(), block.groups, block.n_groups)
        totals = RowTotals(design, shares, block.offset) if self._predicts_sums else None

        def work(_: int, swept_terms: SweptTerms, rows: slice) -> np.ndarray:
            if not self._has_closed_form(swept_terms):
                tiles = self._tiles(block, swept_terms, rows, compiled)
                return add_all((shares[:, some] @ tile for some, tile in tiles)).swapaxes(0, 1)
            if totals is None:
                return self._exponential_sums(block, swept_terms, shares)
            return totals.along(swept_terms)

        return [add_all(pieces) for pieces in self._sweep(design, sweeps, work, self._has_closed_form)]

    def _sweep(
        self,
        design: Design,
        sweeps: Sequence[Sweep],
        work: Callable[[int, SweptTerms, slice], Any],
        at_once: Callable[[SweptTerms], bool],
    ) -> list[list[Any]]:
        """For each sweep, the results of `work` on pieces of the rows, or on all of them `at_once`."""
        n_rows, width = design.sums.shape
        found: list[list[Any]] = [[] for _ in sweeps]
        # Few enough sweeps at a time that their points' sums fit in memory.
        for some in even_slices(len(sweeps), WORKING_CELLS // (max(map(size_of, sweeps), default=1) * width)):
            tasks, cells = [], 0
            for number in range(some.start, some.stop):
                swept_terms, most = SweptTerms(design, sweeps[number]), n_rows
                if not at_once(swept_terms):
                    most = max(_TASK_CELLS // (swept_terms.size * min(width, _COSTLIEST_CELL)), 16)
                    cells += n_rows * swept_terms.size
                tasks += [(number, swept_terms, rows) for rows in even_slices(n_rows, most)]
            for task, outcome in zip(tasks, self._run(lambda task: work(*task), tasks, cells), strict=True):
                found[task[0]].append(outcome)
        return found

    def _tiles(
        self, block: Block, swept_terms: SweptTerms, rows: slice, compiled: bool
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """A few of these rows at a time, to stay in the cache, with predictions (outputs, rows, points)."""
        swept_sums = swept_terms.at_rows(rows)
        offset = None if block.offset is None else block.offset[rows]
        width = self._n_outputs if isinstance(self.structure.head, Layers) else len(self.structure.intercept)
        for some in even_slices(rows.stop - rows.start, _CACHED_CELLS // (swept_terms.size * width)):
            in_block = slice(rows.start + some.start, rows.start + some.stop)
            yield in_block, self._predictions(swept_sums, some, offset, compiled)

    def _has_closed_form(self, swept_terms: SweptTerms) -> bool:
        """Whether the sums over rows can be had without visiting each row at each point."""
        if self._predicts_sums:
            return not swept_terms.inseparable
        return self.structure.head is None and self.link.kind == "exp" and swept_terms.separable

    def _exponential_sums(self, block: Block, swept_terms: SweptTerms, shares: np.ndarray) -> np.ndarray:
        """exp(row + point) is a product. The shift keeps either factor from overflowing on its own."""
        rest = swept_terms.design.rest(swept_terms.positions, slice(0, len(block)))
        if block.offset is not None:
            rest += block.offset[:, None]
        shift = rest.max(axis=0) if self.link.factor > 0 else rest.min(axis=0)
        return (shares @ self.link(rest - shift))[..., None] * self.link(swept_terms.by_point + shift).T

    def has_steps(self, positions: Sequence[int]) -> bool:
        factors = (
            f for j in positions for term in self._terms_of.get(j, ()) for f in term.factors if j in f.columns
        )
        return self.structure.coefficients is None and all(factor.kind == "bins" for factor in factors)

    def steps(self, table: Table, settings: Sequence[Setting]) -> list[np.ndarray]:
        if not all(self.has_steps(setting.positions) for setting in settings):
            return super().steps(table, settings)
        design, labels = self._design(table.take(slice(1))), []
        for setting in settings:
            factors = {f: None for term in design.terms_of(setting.positions) for f in term.factors}
            bins = [
                design.basis([factor], points_of((setting,))).codes
                for factor in factors
                if factor.columns[0] in setting.positions
            ]
            by_point = np.array(bins, int).reshape(len(bins), setting.size).T
            labels.append(np.unique(by_point, axis=0, return_inverse=True)[1].ravel())
        return labels

    def summarise_shap(self, block: Block, players: Players) -> parts.Summary:
        chunks = block.chunks(self._most_rows(block))
        return add_all(parts.summarise(self._design(c.table), c.weights_or_ones(), players) for c in chunks)

    def _pure_parts(
        self, block: Block, players: Players, summary: parts.Summary
    ) -> Iterator[tuple[Block, np.ndarray, dict[parts.Subset, np.ndarray]]]:
        most_sets = len(players) + len(self.structure.terms)
        for chunk in block.chunks(self._most_rows(block, most_sets * len(self.structure.intercept))):
            yield chunk, *parts.pure_parts(self._design(chunk.table), players, summary)

    def shap(self, block: Block, players: Players, summary: parts.Summary) -> tuple[np.ndarray, np.ndarray]:
        pieces = []
        for _, values, larger in self._pure_parts(block, players, summary):
            for subset, pure in larger.items():
                values[list(subset)] += pure / len(subset)
            pieces.append(values.transpose(1, 2, 0))
        weight, total, *_ = summary
        return join_rows(pieces, 1), total / weight

    def summarise_parts(self, block: Block, players: Players, subsets: Sequence[tuple[int, ...]]) -> Any:
        return self.summarise_shap(block, players)

    def reduce_parts(
        self,
        block: Block,
        players: Players,
        subsets: Sequence[tuple[int, ...]],
        summary: Any,
        reduce: Callable[[Parts, np.ndarray], Any],
    ) -> Any:
        def of_chunk(chunk: Block, singles: np.ndarray, larger: dict[parts.Subset, np.ndarray]) -> Any:
            listed = [number for number, subset in enumerate(subsets) if subset in larger]
            total_effect = singles.copy() if larger else singles
            for subset, pure in larger.items():
                total_effect[list(subset)] += pure
            found = Parts(
                whole=singles.sum(axis=0) + sum(larger.values()),
                total_effect=total_effect,
                pure=join_rows([singles, *(larger[subsets[number]][None] for number in listed)], 0),
                listed=np.array([*range(len(players)), *listed]),
            )
            return reduce(found, chunk.weights_or_ones())

        return add_all(of_chunk(*piece) for piece in self._pure_parts(block, players, summary))
