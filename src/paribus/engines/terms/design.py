"""The terms of a model on one block of rows, with some columns put at other values."""

import threading
from collections.abc import Collection, Sequence
from functools import cached_property, reduce
from operator import mul
from typing import Any, NoReturn

import numpy as np

from paribus.data.axes import Setting
from paribus.data.columns import Column
from paribus.data.tables import Table, is_sparse
from paribus.data.tables.base import RowIndexer, holds
from paribus.engines.base import WORKING_CELLS
from paribus.engines.sweeps import Swap, positions_of
from paribus.engines.terms.bases import Basis, coefficients_by
from paribus.models.model import Model
from paribus.models.terms import Factor, Term, Terms, as_numbers

ALL = slice(None)
# Subtracting a term from a sum that is this many times the usual size would cost the others four digits.
_OUTLIER_RATIO = 1e4
_FEWEST_ROWS, _ROWS_FOR_USUAL_SIZE = 4, 32


class Design:
    """Each factor is encoded once for the rows, and once for the points of each setting."""

    def __init__(self, model: Model, structure: Terms, terms_of: dict[int, list[Term]], table: Table) -> None:
        self.model, self.structure, self.table = model, structure, table
        self._terms_of = terms_of
        self._bases: dict[tuple[Factor, Setting | None], Basis] = {}
        self._points: dict[Setting, np.ndarray] = {}
        self._values: dict[Term, np.ndarray] = {}  # at the rows as they are, for as many as fit
        self._encoding = threading.Lock()  # a formula may call the user's own functions
        if structure.coefficients is not None:
            native = table.native
            self.matrix: Any = native.tocsc() if is_sparse(native) else np.asarray(native, np.float64)
        with np.errstate(invalid="ignore"):
            self.sums = self._add_up(ALL, without=())  # (rows, sums), with every row as it is
        if not np.isfinite(self.sums).all():
            self._refuse(int(np.isfinite(self.sums).all(axis=1).argmin()), {})

    def terms_of(self, positions: Collection[int]) -> list[Term]:
        """The terms that hold any of these columns."""
        return list(
            dict.fromkeys(term for position in positions for term in self._terms_of.get(position, ()))
        )

    def rest(self, positions: Sequence[int], rows: slice) -> np.ndarray:
        """A new (rows, sums): all that does not depend on these columns."""
        rest = self.sums[rows] - self.linear_part(positions, rows)
        for term in self.terms_of(positions):
            rest -= self._values[term][rows] if term in self._values else self.value(term, rows=rows)
        if positions and len(self.outliers):
            own = self.outliers[(self.outliers >= rows.start) & (self.outliers < rows.stop)]
            rest[own - rows.start] = self._add_up(own, without=positions)
        return rest

    def placed(self, swap: Swap, rows: RowIndexer = ALL) -> np.ndarray | float:
        """(rows, sums): all that does depend on the swap's columns, with these rows at its points."""
        total = self.linear_at(swap)
        for term in self.terms_of(positions_of(swap)):
            total = total + self.value(term, swap, rows)
        return total

    def linear_part(self, positions: Sequence[int], rows: slice) -> np.ndarray | float:
        """(rows, sums): what these columns add through their coefficients."""
        coefficients = self.structure.coefficients
        if coefficients is None or not positions:
            return 0.0
        if len(positions) != 1:
            return self.matrix[:, list(positions)][rows] @ coefficients[:, list(positions)].T
        (position,) = positions
        if is_sparse(self.matrix):
            stored = slice(*self.matrix.indptr[position : position + 2])
            column = np.zeros(len(self.table))
            column[self.matrix.indices[stored]] = self.matrix.data[stored]
        else:
            column = self.matrix[:, position]
        return column[rows, None] * coefficients[:, position]

    def linear_at(self, swap: Swap) -> np.ndarray | float:
        """(points, sums): what the swap's columns add through their coefficients, at its points."""
        coefficients, total = self.structure.coefficients, 0.0
        if coefficients is None:
            return total
        for setting, chosen in swap:
            if setting not in self._points:
                numbers = [as_numbers(column) for column in setting.points]
                self._points[setting] = np.reshape(numbers, (len(numbers), setting.size))
            points = Basis(numbers=self._points[setting].take(chosen, axis=1))
            total = total + points.dot(coefficients[:, list(setting.positions)].T[None])
        return total

    def value(self, term: Term, swap: Swap = (), rows: RowIndexer = ALL) -> np.ndarray:
        """(rows, sums). The swap has a point for each of these rows."""
        return self.basis(term.factors, swap, rows).dot(coefficients_by(term, term.factors))

    def basis(self, factors: Sequence[Factor], swap: Swap = (), rows: RowIndexer = ALL) -> Basis:
        """The product of some factors."""
        return reduce(mul, (self._basis(factor, swap, rows) for factor in factors))

    def _basis(self, factor: Factor, swap: Swap, rows: RowIndexer) -> Basis:
        reached = [(s, chosen) for s, chosen in swap if any(j in s.positions for j in factor.columns)]
        if not reached:
            return self._encoded(factor, None).take(rows)
        setting, chosen = reached[0]
        if all(position in setting.positions for position in factor.columns):
            return self._encoded(factor, setting).take(chosen)
        columns = {position: self.table.column(position).take(rows) for position in factor.columns}
        for setting, chosen in reached:
            columns |= setting.columns(chosen)
        return self._encode(factor, columns)

    def _encoded(self, factor: Factor, setting: Setting | None) -> Basis:
        if (factor, setting) not in self._bases:
            if setting is None:
                columns = {position: self.table.column(position) for position in factor.columns}
            else:
                columns = dict(zip(setting.positions, setting.points, strict=True))
            self._bases[factor, setting] = self._encode(factor, columns)
        return self._bases[factor, setting]

    def _encode(self, factor: Factor, columns: dict[int, Column]) -> Basis:
        columns = {j: _as_stored(columns[j], self.table.column(j)) for j in factor.columns}
        with self._encoding:
            encoded = factor.encode(list(columns.values()))
        valid = encoded >= 0 if factor.coded else np.isfinite(encoded).all(axis=0)
        if not valid.all():
            first = np.flatnonzero(~valid)[:1]
            self._refuse(0, {position: column.take(first) for position, column in columns.items()})
        if factor.coded:
            return Basis(factor.width, encoded.astype(np.intp, copy=False))
        return Basis(numbers=encoded)

    def _add_up(self, rows: RowIndexer, without: Sequence[int]) -> np.ndarray:
        """(rows, sums) from scratch, leaving out whatever depends on the columns `without`."""
        coefficients = self.structure.coefficients
        if coefficients is None:
            total = np.zeros((len(self.table), len(self.structure.intercept)))[rows]
        elif rows is ALL:
            total = self.matrix @ coefficients.T
        else:
            coefficients = coefficients.copy()
            coefficients[:, list(without)] = 0
            by_row = self.table.native if is_sparse(self.matrix) else self.matrix
            total = by_row[rows] @ coefficients.T
        total += self.structure.intercept
        left_out = set(self.terms_of(without))
        for term in self.structure.terms:
            if term not in left_out:
                total += (values := self.value(term, rows=rows))
                if rows is ALL and len(self._values) * values.size < WORKING_CELLS:
                    self._values[term] = values
        return total

    @cached_property
    def outliers(self) -> np.ndarray:
        """The rows whose sums are too large to subtract a term from; all, if they are too few to tell."""
        if len(self.sums) < _FEWEST_ROWS:
            return np.arange(len(self.sums))
        sizes = np.abs(self.sums[:: max(len(self.sums) // _ROWS_FOR_USUAL_SIZE, 1)]).max(axis=1)
        sizes = np.sort(sizes[sizes > 0])
        limit = _OUTLIER_RATIO * sizes[len(sizes) // 4] if len(sizes) else 0.0
        if -limit <= self.sums.min() and self.sums.max() <= limit:
            return np.arange(0)
        return np.flatnonzero(np.abs(self.sums).max(axis=1) > limit)

    def _refuse(self, row: int, columns: dict[int, Column]) -> NoReturn:
        self.model.response(self.table.edited(np.array([row]), columns))  # raises, in the model's own words
        raise ValueError(
            f"{self.model.name} has a term that is not finite. Check the missing and extreme values of X and "
            "of the grid, or pass engine='predict'."
        )


def _as_stored(points: Column, own: Column) -> Column:
    """Numbers in the dtype that they would have in the table, where it may round them."""
    dtype = own.data.dtype
    if own.kind != "number" or points.data.dtype == dtype or not holds(dtype, points.data):
        return points
    return points.holding(points.data.astype(dtype))
