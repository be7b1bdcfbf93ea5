"""The engine for Gaussian kernels.

A kernel is a product over columns, so a row's kernel at a point is its kernel without the swept columns times
the point's kernel in those alone. The mean of the first over rows is one number for each centre.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from paribus.data.rows import Block, add_all, even_slices, shares_by_group, slices_by_size
from paribus.data.tables import is_sparse
from paribus.engines.base import WORKING_CELLS, Engine, Scale
from paribus.engines.compiled import gaussian
from paribus.engines.linking import link_in_place
from paribus.engines.sweeps import (
    Swap,
    Sweep,
    in_grid_shapes,
    join_curves,
    join_rows,
    points_of,
    positions_of,
    size_of,
    swap_chunks,
)
from paribus.models.links import IDENTITY
from paribus.models.model import Model
from paribus.models.structure import Kernel
from paribus.models.terms import as_numbers
from paribus.runtime.progress import progress
from paribus.runtime.workers import calling_from_threads, run

_TILE_CELLS = 65_536  # pairs of a row and a centre at a time
_FEWEST_TILE_ROWS = 16
_TILES_A_TASK = 8


@dataclass(frozen=True, eq=False)
class _Points:
    """Some of the points of one of the sweeps."""

    sweep: int
    columns: np.ndarray
    kernels: np.ndarray  # (points, centres), in those columns alone


class _Tile:
    """A few rows, with their distances from all the centres."""

    def __init__(self, structure: Kernel, matrix: np.ndarray, rows: slice) -> None:
        self.rows, self._values, self._structure = rows, matrix[rows], structure
        self._whole, self._kernels = np.empty((2, len(self._values), structure.centres.shape[1]))
        gaussian.distances(self._values, structure.centres, structure.gammas, self._whole)

    def kernels(self, columns: np.ndarray, placed: np.ndarray | None = None) -> np.ndarray:
        """(rows, centres) without these columns, or with them at other values. The array is reused."""
        centres, gammas = self._structure.centres, self._structure.gammas
        placed = np.empty((len(self._values), 0)) if placed is None else placed
        gaussian.kernels(self._whole, self._values, centres, gammas, columns, placed, self._kernels)
        return self._kernels


class KernelEngine(Engine):
    name = "kernel"

    def __init__(self, model: Model, scale: Scale, n_jobs: int | None, structure: Kernel) -> None:
        super().__init__(model, scale, n_jobs)
        self.structure, self.head = structure, structure.head
        self._predicts_sums = self.head is None and self.link == IDENTITY
        self._n_columns, self._n_centres = structure.centres.shape
        self._most_rows = max(WORKING_CELLS // self._n_columns, 256)

    def _over_tiles(self, block: Block, work: Callable[[_Tile], Any], join: Callable[[Any], Any]) -> Any:
        """The results of `work` on each tile of the rows, joined in order."""
        native = block.table.native
        matrix = np.ascontiguousarray(native.toarray() if is_sparse(native) else native, np.float64)
        if not np.isfinite(matrix).all():  # the model raises, in its own words
            self.model.response(block.table.edited(np.flatnonzero(~np.isfinite(matrix).all(axis=1))[:1], {}))
        tiles = even_slices(len(block), max(_TILE_CELLS // self._n_centres, _FEWEST_TILE_ROWS))

        def of_task(some: slice) -> Any:
            return join(work(_Tile(self.structure, matrix, rows)) for rows in tiles[some])

        with calling_from_threads():
            return join(run(of_task, even_slices(len(tiles), _TILES_A_TASK), self.threads))

    def _predictions(self, block: Block, rows: slice, sums: np.ndarray) -> np.ndarray:
        """From (sums, rows, points) without the intercept, overwritten, to (outputs, rows, points)."""
        sums += self.structure.intercept[:, None, None]
        if self.head is not None:
            sums = self.head(sums.reshape(len(sums), -1)).reshape(-1, *sums.shape[1:])
        if block.offset is not None:
            sums += block.offset[rows, None]
        return link_in_place(self.link, sums)

    def swapped(self, block: Block, swaps: Sequence[Swap]) -> np.ndarray:
        def of_chunk(chunk: Block, own: Sequence[Swap]) -> np.ndarray:
            columns = [np.array(positions_of(swap), np.intp) for swap in own]

            def of_tile(tile: _Tile) -> np.ndarray:
                sums = np.empty((len(self.structure.intercept), tile.rows.stop - tile.rows.start, len(own)))
                for number, swap in enumerate(own):
                    placed = _values(swap, tile.rows)
                    sums[..., number] = self.structure.weights @ tile.kernels(columns[number], placed).T
                return self._predictions(chunk, tile.rows, sums)

            return self._over_tiles(chunk, of_tile, lambda tiles: join_rows(list(tiles), 1))

        pieces = [of_chunk(*piece) for piece in progress(list(swap_chunks(block, swaps, self._most_rows)))]
        return np.ascontiguousarray(join_rows(pieces, 1).transpose(2, 0, 1))

    def curves(self, block: Block, sweeps: Sequence[Sweep]) -> list[np.ndarray]:
        def of_batch(chunk: Block, batch: list[_Points]) -> list[np.ndarray]:
            weighted = list(map(self._weighted, batch))
            return self._over_tiles(
                chunk, lambda tile: self._curves(chunk, tile, batch, weighted), join_curves
            )

        return self._by_batch(block, sweeps, of_batch, join_curves)

    def sums(self, block: Block, sweeps: Sequence[Sweep]) -> list[np.ndarray]:
        of_batch = self._closed_form_sums if self._predicts_sums else self._sums_of_curves
        return self._by_batch(block, sweeps, of_batch, add_all)

    def _closed_form_sums(self, block: Block, batch: list[_Points]) -> list[np.ndarray]:
        def of_tile(tile: _Tile) -> list[np.ndarray]:
            shares = _shares(block, tile.rows)
            return [shares @ tile.kernels(points.columns) for points in batch]

        constant = np.outer(block.group_weights(), self.structure.intercept)
        if block.offset is not None:
            constant += block.weigh(block.offset[None])
        return [
            (by_centre[:, None] * self.structure.weights) @ points.kernels.T + constant[..., None]
            for by_centre, points in zip(self._over_tiles(block, of_tile, add_all), batch, strict=True)
        ]

    def _sums_of_curves(self, block: Block, batch: list[_Points]) -> list[np.ndarray]:
        weighted = list(map(self._weighted, batch))

        def of_tile(tile: _Tile) -> list[np.ndarray]:
            shares = _shares(block, tile.rows)
            return [(shares @ curves).swapaxes(0, 1) for curves in self._curves(block, tile, batch, weighted)]

        return self._over_tiles(block, of_tile, add_all)

    def _weighted(self, points: _Points) -> np.ndarray:
        """(sums, centres, points)."""
        return np.multiply(self.structure.weights[..., None], points.kernels.T, order="C")

    def _curves(
        self, block: Block, tile: _Tile, batch: list[_Points], weighted: list[np.ndarray]
    ) -> list[np.ndarray]:
        sums = [
            tile.kernels(points.columns) @ by_centre
            for points, by_centre in zip(batch, weighted, strict=True)
        ]
        # All at once, since a head may take many small steps.
        curves = self._predictions(block, tile.rows, join_rows(sums, 2))
        return np.split(curves, np.cumsum([len(points.kernels) for points in batch[:-1]], dtype=int), axis=2)

    def _by_batch(
        self,
        block: Block,
        sweeps: Sequence[Sweep],
        work: Callable[[Block, list[_Points]], list[np.ndarray]],
        join_chunks: Callable[[Any], list[np.ndarray]],
    ) -> list[np.ndarray]:
        """For each sweep, the results of `work` at all its points, in the shape of its grid."""
        pieces: list[list[np.ndarray]] = [[] for _ in sweeps]
        chunks = list(block.chunks(self._most_rows))
        for some in progress(self._batches(sweeps)):
            batch = [self._points(number, sweeps[number], points) for number, points in some]
            outcomes = join_chunks(work(chunk, batch) for chunk in progress(chunks))
            for points, outcome in zip(batch, outcomes, strict=True):
                pieces[points.sweep].append(outcome)
        return in_grid_shapes([join_rows(own, 2) for own in pieces], sweeps)

    def _batches(self, sweeps: Sequence[Sweep]) -> list[list[tuple[int, slice]]]:
        """The sweeps' points, in sets whose kernels fit in memory together."""
        most = max(2 * WORKING_CELLS // self.structure.weights.size, 1)
        pieces = [
            (k, points) for k, sweep in enumerate(sweeps) for points in even_slices(size_of(sweep), most)
        ]
        sizes = [points.stop - points.start for _, points in pieces]
        return [pieces[some] for some in slices_by_size(sizes, most)]

    def _points(self, number: int, sweep: Sweep, some: slice) -> _Points:
        swap = points_of(sweep)
        columns = np.array(positions_of(swap), np.intp)
        kernels = np.empty((some.stop - some.start, self._n_centres))
        centres, gammas = self.structure.centres[columns], self.structure.gammas[columns]
        gaussian.distances(_values(swap, some), centres, gammas, kernels)
        return _Points(number, columns, np.exp(-kernels))


def _values(swap: Swap, rows: slice) -> np.ndarray:
    """(rows, columns): the numbers that a swap gives some rows."""
    columns = [as_numbers(column.take(chosen[rows])) for setting, chosen in swap for column in setting.points]
    return np.ascontiguousarray(np.reshape(columns, (len(columns), rows.stop - rows.start)).T)


def _shares(block: Block, rows: slice) -> np.ndarray:
    weights = np.ones(rows.stop - rows.start) if block.weights is None else block.weights[rows]
    return shares_by_group(weights, None if block.groups is None else block.groups[rows], block.n_groups)
