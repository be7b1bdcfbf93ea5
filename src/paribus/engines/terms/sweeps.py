"""The sums of rows along a sweep, as a part for each row, a part for each point, and products of the two."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from paribus.data.rows import even_slices
from paribus.engines.base import Swap, Sweep, shape_of, size_of
from paribus.engines.terms.bases import Basis, arranged, shape_for
from paribus.engines.terms.design import Design, positions_of
from paribus.models.network import Layers
from paribus.models.terms import Factor, Term, as_numbers

_ROWS_TO_ENCODE = 65_536  # at a time, where a factor must be encoded for each row at each point


@dataclass(frozen=True, eq=False)
class Line:
    """The sums of a sweep's points, where its last setting is one column: each start plus each point's step."""

    starts: np.ndarray | None  # (points of the other settings, sums), if there are any
    slopes: np.ndarray  # (sums,)
    points: np.ndarray


@dataclass(frozen=True, eq=False)
class Expansion:
    by_row: np.ndarray  # (rows, sums)
    by_point: np.ndarray  # (points, sums)
    products: list[tuple[Basis, np.ndarray]]  # each with coefficients (levels, width, points * sums)
    line: Line | None = None  # `by_point` in another form, for a network

    def tile(self, rows: slice) -> np.ndarray:
        """A new (sums, rows, points)."""
        tile = np.add(self.by_row[rows].T[:, :, None], self.by_point.T[:, None], order="C")
        for basis, coefficients in self.products:
            tile += basis.take(rows).dot(coefficients).reshape(-1, *self.by_point.shape).transpose(2, 0, 1)
        return tile

    def weigh(self, shares: np.ndarray) -> np.ndarray:
        """From the rows' weights (groups, rows) to (groups, sums, points), in time linear in each."""
        total = (shares @ self.by_row)[:, None] + shares.sum(axis=1)[:, None, None] * self.by_point
        for basis, coefficients in self.products:
            total += (basis.weigh(shares) @ coefficients.reshape(-1, self.by_point.size)).reshape(total.shape)
        return total.swapaxes(1, 2)


class Expander:
    """Holds what is the same for all rows: the terms, with their swept factors put at the points."""

    def __init__(self, design: Design, sweep: Sweep) -> None:
        self.design, self.size = design, size_of(sweep)
        self.points = points_of(sweep)
        self.positions = positions_of(self.points)
        self.by_point = np.zeros((self.size, len(design.structure.intercept))) + design.linear_at(self.points)
        # By the factors that stay with the rows: (levels, width, points * sums).
        self._coefficients: dict[tuple[Factor, ...], np.ndarray] = {}
        # Those with a factor of both swept and other columns, such as a ratio.
        self.entangled: list[Term] = []
        for term in design.terms_of(self.positions):
            self._add(term)
        self._line = _as_line(design, sweep) if isinstance(design.structure.head, Layers) else None

    def _add(self, term: Term) -> None:
        swept = [factor for factor in term.factors if not set(factor.columns).isdisjoint(self.positions)]
        if not all(set(factor.columns).issubset(self.positions) for factor in swept):
            self.entangled.append(term)
            return
        at_points = self.design.basis(swept, self.points).dot(arranged(term, swept))
        others = tuple(factor for factor in term.factors if factor not in swept)
        if not others:
            self.by_point += at_points
            return
        shape = shape_for(others)
        coefficients = at_points.reshape(self.size, *shape, -1).transpose(1, 2, 0, 3).reshape(*shape, -1)
        self._coefficients[others] = np.ascontiguousarray(coefficients) + self._coefficients.get(others, 0)

    @property
    def separable(self) -> bool:
        """Whether there are no products."""
        return not self._coefficients and not self.entangled

    def expand(self, rows: slice) -> Expansion:
        products = [
            (self.design.basis(factors, rows=rows), coefficients)
            for factors, coefficients in self._coefficients.items()
        ]
        products += [self._tabulate(term, rows) for term in self.entangled]
        return Expansion(self.design.rest(self.positions, rows), self.by_point, products, self._line)

    def _tabulate(self, term: Term, rows: slice) -> tuple[Basis, np.ndarray]:
        """The term at each point, for each distinct set of values that the rows give its other columns."""
        others = self.design.table.take(rows).fingerprints(sorted(term.columns.difference(self.positions)))
        _, first, which = np.unique(others, return_index=True, return_inverse=True)
        values = []
        for some in even_slices(len(first), _ROWS_TO_ENCODE // self.size):
            distinct = first[some] + rows.start
            swap = tuple((setting, np.tile(chosen, len(distinct))) for setting, chosen in self.points)
            values.append(self.design.value(term, swap, np.repeat(distinct, self.size)))
        return Basis(len(first), which), np.concatenate(values).reshape(len(first), 1, -1)


def points_of(sweep: Sweep) -> Swap:
    """The sweep's combinations of points, in order."""
    return tuple(zip(sweep, np.unravel_index(np.arange(size_of(sweep)), shape_of(sweep)), strict=True))


def _as_line(design: Design, sweep: Sweep) -> Line | None:
    *others, last = sweep
    coefficients = design.structure.coefficients
    if coefficients is None or len(last.positions) != 1:
        return None
    starts = np.asarray(design.linear_at(points_of(tuple(others)))) if others else None
    return Line(starts, coefficients[:, last.positions[0]].copy(), as_numbers(last.points[0]))


def with_numbers_joined(expansion: Expansion) -> Expansion:
    """The same, with one product of matrices in place of all that have no levels."""
    coded = [product for product in expansion.products if product[0].codes is not None]
    plain: Sequence[tuple] = [(b.numbers, c) for b, c in expansion.products if b.codes is None]
    if len(plain) < 2:
        return expansion
    numbers, coefficients = zip(*plain, strict=True)
    joined = Basis(numbers=np.concatenate(numbers)), np.concatenate(coefficients, axis=1)
    return replace(expansion, products=[*coded, joined])
