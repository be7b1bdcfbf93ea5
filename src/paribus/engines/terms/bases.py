"""The values of factors at some rows, and their products with a term's coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from paribus.data.tables.base import RowIndexer
from paribus.models.terms import Factor, Term


@dataclass(frozen=True, eq=False)
class Basis:
    """Columns of a design matrix in sparse form: each row has `numbers` in the columns of its level."""

    n_levels: int = 1
    codes: np.ndarray | None = None  # int (rows,); None for a single level
    numbers: np.ndarray | None = None  # (width, rows); None for the single number 1

    def take(self, rows: RowIndexer) -> "Basis":
        codes = None if self.codes is None else self.codes[rows]
        return Basis(self.n_levels, codes, None if self.numbers is None else self.numbers[:, rows])

    def __mul__(self, other: "Basis") -> "Basis":
        """Their interaction, with the other's levels and numbers varying fastest."""
        if self.codes is None or other.codes is None:
            codes = other.codes if self.codes is None else self.codes
        else:
            codes = self.codes * other.n_levels + other.codes
        if self.numbers is None or other.numbers is None:
            numbers = other.numbers if self.numbers is None else self.numbers
        else:
            shape = len(self.numbers) * len(other.numbers), self.numbers.shape[1]
            numbers = (self.numbers[:, None] * other.numbers).reshape(shape)
        return Basis(self.n_levels * other.n_levels, codes, numbers)

    def dot(self, coefficients: np.ndarray) -> np.ndarray:
        """From (levels, width, outputs) to a new (rows, outputs)."""
        if self.codes is None:
            assert self.numbers is not None
            if len(self.numbers) == 1:  # several times quicker than a product of matrices
                return self.numbers.T * coefficients[0]
            return self.numbers.T @ coefficients[0]
        if self.numbers is None:
            return coefficients[:, 0].take(self.codes, axis=0)
        total = 0
        for place, numbers in enumerate(self.numbers):
            total = total + coefficients[:, place].take(self.codes, axis=0) * numbers[:, None]
        return np.asarray(total)

    def weigh(self, shares: np.ndarray) -> np.ndarray:
        """From the rows' weights (groups, rows) to the sums of the columns, (groups, levels * width)."""
        if self.codes is None:
            assert self.numbers is not None
            return shares @ self.numbers.T
        numbers = [1.0] if self.numbers is None else self.numbers
        sums = [
            [np.bincount(self.codes, share * each, self.n_levels) for each in numbers] for share in shares
        ]
        return np.swapaxes(sums, 1, 2).reshape(len(shares), -1)


def shape_for(factors: Sequence[Factor]) -> tuple[int, int]:
    """The levels and the width of the product of these factors' bases."""
    return prod(f.width for f in factors if f.coded), prod(f.width for f in factors if not f.coded)


def coefficients_by(term: Term, leading: Sequence[Factor]) -> np.ndarray:
    """The coefficients as (levels, width, the rest) for some of the term's factors, given in its order."""
    coefficients = term.coefficients
    if len(leading) < len(term.factors):
        axes = [term.factors.index(factor) for factor in leading]
        coefficients = coefficients.transpose(*axes, *(a for a in range(coefficients.ndim) if a not in axes))
    return coefficients.reshape(*shape_for(leading), -1)
