"""The engine for linear models: replacing a feature replaces one term of the margin."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce as fold
from typing import Any

import numpy as np

from paribus.data.axes import Setting
from paribus.data.rows import Block, add, even_slices
from paribus.data.tables import is_sparse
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
    size_of,
    swap_chunks,
)
from paribus.models.model import Model
from paribus.models.terms import Terms
from paribus.runtime.workers import run

_CACHED_CELLS = 65_536


class TermsEngine(Additive):
    name = "linear"

    def __init__(self, model: Model, scale: Scale, n_jobs: int | None, terms: Terms) -> None:
        super().__init__(model, scale, n_jobs)
        self.coefficients, self.intercept = terms.coefficients, terms.intercept
        self.additive = self.link.kind == "identity" and self.link.factor == 1

    def _most_rows(self, block: Block) -> int:
        return max(WORKING_CELLS // (block.table.cells_per_row * len(self.intercept)), 256)

    def _read(self, block: Block) -> tuple[Any, np.ndarray]:
        """The rows as a matrix, and their margins (margins, rows)."""
        native = block.table.native
        matrix = native.tocsc() if is_sparse(native) else np.asarray(native, np.float64)
        with np.errstate(invalid="ignore"):
            margins = (matrix @ self.coefficients.T + self.intercept).T
        broken = np.flatnonzero(~np.isfinite(margins).all(axis=0))
        if len(broken):
            self.model.response(block.table.edited(broken[:1], {}))  # raises, in the model's own words
        return matrix, margins if block.offset is None else margins + block.offset

    def _term(self, matrix: Any, positions: Sequence[int]) -> np.ndarray:
        """(margins, rows): what some columns add."""
        if len(positions) == 1 and not is_sparse(matrix):
            return self.coefficients[:, positions[0], None] * matrix[:, positions[0]]
        return (matrix[:, list(positions)] @ self.coefficients[:, list(positions)].T).T

    def _at(self, setting: Setting) -> np.ndarray:
        """(margins, points): what its columns add at each point."""
        points = [c.floats() if c.levels is None else c.values().astype(float) for c in setting.points]
        return self.coefficients[:, list(setting.positions)] @ np.reshape(points, (len(points), setting.size))

    def swapped(self, block: Block, swaps: Sequence[Swap]) -> np.ndarray:
        pieces = []
        for chunk, own in swap_chunks(block, swaps, self._most_rows(block)):
            matrix, margins = self._read(chunk)
            changes = (
                sum(
                    self._at(setting)[:, chosen] - self._term(matrix, setting.positions)
                    for setting, chosen in swap
                )
                for swap in own
            )
            pieces.append(np.array([self.link(margins + change) for change in changes]))
        return join_rows(pieces, 2)

    def _split(self, block: Block, sweeps: Sequence[Sweep]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each sweep: (margins, rows) without its columns, and their terms (margins, *grid)."""
        matrix, margins = self._read(block)
        for sweep in sweeps:
            grid = np.zeros(len(margins))
            for setting in sweep:
                grid = grid[..., None] + self._at(setting).reshape(len(margins), *[1] * (grid.ndim - 1), -1)
            yield margins - self._term(matrix, [p for setting in sweep for p in setting.positions]), grid

    def _combine(self, rest: np.ndarray, grid: np.ndarray) -> np.ndarray:
        return self.link(rest.reshape(*rest.shape, *[1] * (grid.ndim - 1)) + grid[:, None])

    def curves(self, block: Block, sweeps: Sequence[Sweep]) -> list[np.ndarray]:
        chunks = block.chunks(self._most_rows(block))
        return join_curves(
            [self._combine(*terms) for terms in self._split(chunk, sweeps)] for chunk in chunks
        )

    def sums(self, block: Block, sweeps: Sequence[Sweep]) -> list[np.ndarray]:
        def work(chunk: Block) -> list[np.ndarray]:
            return [self._sum(chunk, rest, grid) for rest, grid in self._split(chunk, sweeps)]

        most = self._most_rows(block)
        if not self.additive and self.link.kind != "exp":  # a link for each row and point: worth threads
            most = min(most, max(5 * WORKING_CELLS // sum(map(size_of, sweeps)), 2_048))
            return fold(add, run(work, list(block.chunks(most)), self.threads))
        return fold(add, map(work, block.chunks(most)))

    def _sum(self, block: Block, rest: np.ndarray, grid: np.ndarray) -> np.ndarray:
        along_grid = (..., *[None] * (grid.ndim - 1))
        if self.additive:
            return block.weigh(rest)[along_grid] + block.group_weights()[:, None][along_grid] * grid
        if self.link.kind == "exp":  # the exponential of a sum is a product
            middle = rest.mean(axis=1)
            return block.weigh(self.link(rest - middle[:, None]))[along_grid] * self.link(
                grid + middle[along_grid]
            )
        weights, total = block.weights_or_ones(), 0
        for rows in even_slices(len(block), _CACHED_CELLS // grid.size):
            groups = None if block.groups is None else block.groups[rows]
            piece = replace(block, index=block.index[rows], weights=weights[rows], groups=groups)
            total = total + piece.weigh(self._combine(rest[:, rows], grid))
        return np.asarray(total)

    def _terms(self, block: Block, players: Players) -> Iterator[tuple[Block, np.ndarray]]:
        """Pieces of the block, with what each feature adds to each row: (features, margins, rows)."""
        for chunk in block.chunks(max(WORKING_CELLS // (len(players) * len(self.intercept)), 256)):
            matrix, _ = self._read(chunk)
            yield chunk, np.array([self._term(matrix, positions) for positions in players])

    def summarise_shap(self, block: Block, players: Players) -> Any:
        sums = (
            (terms @ c.weights_or_ones(), c.weights_or_ones().sum())
            for c, terms in self._terms(block, players)
        )
        return fold(add, sums)

    def shap(self, block: Block, players: Players, summary: Any) -> tuple[np.ndarray, np.ndarray]:
        means = summary[0] / summary[1]
        values = [(terms - means[..., None]).transpose(1, 2, 0) for _, terms in self._terms(block, players)]
        return join_rows(values, 1), self.intercept + means.sum(axis=0)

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
        def parts(terms: np.ndarray) -> Parts:
            centred = terms - (summary[0] / summary[1])[..., None]
            return Parts(centred.sum(axis=0), centred, centred, np.arange(len(players)))

        return fold(
            add, (reduce(parts(terms), c.weights_or_ones()) for c, terms in self._terms(block, players))
        )
