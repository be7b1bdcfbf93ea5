"""The sums of rows along a sweep, as a part for each row, a part for each point, and products of the two."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from paribus.data.rows import even_slices
from paribus.engines.sweeps import Sweep, points_of, positions_of, size_of
from paribus.engines.terms.bases import Basis, coefficients_by, shape_for
from paribus.engines.terms.design import Design
from paribus.models.terms import Factor, Layers, Term, as_numbers

Product = tuple[Basis, np.ndarray]  # with coefficients (levels, width, points * sums)

_ROWS_TO_ENCODE = 65_536  # at a time, where a factor must be encoded for each row at each point


@dataclass(frozen=True, eq=False)
class Line:
    """The sums of a sweep whose last setting is one column: each start plus each point times the slopes."""

    starts: np.ndarray | None  # (points of the other settings, sums), if there are any
    slopes: np.ndarray  # (sums,)
    points: np.ndarray


@dataclass(frozen=True, eq=False)
class SweptSums:
    """``sums[row, point] = by_row[row] + by_point[point] + the products``."""

    by_row: np.ndarray  # (rows, sums)
    by_point: np.ndarray | None = None  # (points, sums); None for one point that adds nothing
    products: Sequence[Product] = ()
    line: Line | None = None  # `by_point` in another form, for a network

    def tile(self, rows: slice) -> np.ndarray:
        """(sums, rows, points). With no points, it is a view of `by_row`."""
        by_row = self.by_row[rows].T[:, :, None]
        if self.by_point is None:
            return by_row
        tile = np.add(by_row, self.by_point.T[:, None], order="C")
        for basis, coefficients in self.products:
            tile += basis.take(rows).dot(coefficients).reshape(-1, *self.by_point.shape).transpose(2, 0, 1)
        return tile


class SweptTerms:
    """The terms that hold a sweep's columns, with the swept factors evaluated once at its points."""

    def __init__(self, design: Design, sweep: Sweep) -> None:
        self.design, self.size = design, size_of(sweep)
        self.points = points_of(sweep)
        self.positions = positions_of(self.points)
        self.by_point = np.zeros((self.size, len(design.structure.intercept))) + design.linear_at(self.points)
        # By the factors that stay with the rows: (levels, width, points * sums).
        self.coefficients: dict[tuple[Factor, ...], np.ndarray] = {}
        # Terms with a factor of both swept and other columns, such as a ratio.
        self.inseparable: list[Term] = []
        for term in design.terms_of(self.positions):
            self._add(term)
        self._line = _as_line(design, sweep) if isinstance(design.structure.head, Layers) else None

    def _add(self, term: Term) -> None:
        swept = [factor for factor in term.factors if not set(factor.columns).isdisjoint(self.positions)]
        if not all(set(factor.columns).issubset(self.positions) for factor in swept):
            self.inseparable.append(term)
            return
        at_points = self.design.basis(swept, self.points).dot(coefficients_by(term, swept))
        others = tuple(factor for factor in term.factors if factor not in swept)
        if not others:
            self.by_point += at_points
            return
        shape = shape_for(others)
        coefficients = at_points.reshape(self.size, *shape, -1).transpose(1, 2, 0, 3).reshape(*shape, -1)
        self.coefficients[others] = np.ascontiguousarray(coefficients) + self.coefficients.get(others, 0)

    @property
    def separable(self) -> bool:
        """Whether a part for each row and a part for each point are all there is."""
        return not self.coefficients and not self.inseparable

    def at_rows(self, rows: slice) -> SweptSums:
        products = [
            (self.design.basis(factors, rows=rows), coefficients)
            for factors, coefficients in self.coefficients.items()
        ]
        products += [self._tabulate(term, rows) for term in self.inseparable]
        by_row = self.design.rest(self.positions, rows)
        return SweptSums(by_row, self.by_point, _with_numbers_joined(products), self._line)

    def _tabulate(self, term: Term, rows: slice) -> Product:
        """The term at each point, for each distinct set of values that the rows give its other columns."""
        others = self.design.table.take(rows).fingerprints(sorted(term.columns.difference(self.positions)))
        _, first, which = np.unique(others, return_index=True, return_inverse=True)
        values = []
        for some in even_slices(len(first), _ROWS_TO_ENCODE // self.size):
            distinct = first[some] + rows.start
            swap = tuple((setting, np.tile(chosen, len(distinct))) for setting, chosen in self.points)
            values.append(self.design.value(term, swap, np.repeat(distinct, self.size)))
        return Basis(len(first), which), np.concatenate(values).reshape(len(first), 1, -1)


class RowTotals:
    """Weighted sums over rows, from which those along any sweep follow without another pass over them."""

    def __init__(self, design: Design, shares: np.ndarray, offset: np.ndarray | None) -> None:
        """`shares` is (groups, rows)."""
        self._design, self._shares, self._weights = design, shares, shares.sum(axis=1)
        self._offset = 0.0 if offset is None else (shares @ offset)[:, None]
        self._whole = shares @ design.sums
        self._columns = None if design.structure.coefficients is None else shares @ design.matrix
        self._bases: dict[tuple[Factor, ...], np.ndarray] = {}

    def along(self, swept_terms: SweptTerms) -> np.ndarray:
        """(groups, sums, points)."""
        rest = self._rest(swept_terms.positions) + self._offset
        total = rest[:, None] + self._weights[:, None, None] * swept_terms.by_point
        for factors, coefficients in swept_terms.coefficients.items():
            total += self._times(factors, coefficients).reshape(total.shape)
        return total.swapaxes(1, 2)

    def _rest(self, positions: list[int]) -> np.ndarray:
        design, rest = self._design, self._whole
        if len(design.outliers):
            return self._shares @ design.rest(positions, slice(0, len(design.sums)))
        if self._columns is not None and (coefficients := design.structure.coefficients) is not None:
            rest = rest - self._columns[:, positions] @ coefficients[:, positions].T
        for term in design.terms_of(positions):
            rest = rest - self._times(term.factors, coefficients_by(term, term.factors))
        return rest

    def _times(self, factors: tuple[Factor, ...], coefficients: np.ndarray) -> np.ndarray:
        if factors not in self._bases:
            self._bases[factors] = self._design.basis(factors).weigh(self._shares)
        return self._bases[factors] @ coefficients.reshape(-1, coefficients.shape[2])


def _as_line(design: Design, sweep: Sweep) -> Line | None:
    *others, last = sweep
    coefficients = design.structure.coefficients
    if coefficients is None or len(last.positions) != 1:
        return None
    starts = np.asarray(design.linear_at(points_of(tuple(others)))) if others else None
    return Line(starts, coefficients[:, last.positions[0]].copy(), as_numbers(last.points[0]))


def _with_numbers_joined(products: list[Product]) -> list[Product]:
    """With one product of matrices in place of all that have no levels."""
    plain = [(basis.numbers, coefficients) for basis, coefficients in products if basis.codes is None]
    if len(plain) < 2:
        return products
    numbers, coefficients = zip(*plain, strict=True)
    joined = Basis(numbers=np.concatenate(numbers)), np.concatenate(coefficients, axis=1)
    return [joined, *(product for product in products if product[0].codes is not None)]
