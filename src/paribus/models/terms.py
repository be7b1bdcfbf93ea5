"""Margins that are a sum of functions of a few columns each."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from paribus.data.columns import Column
from paribus.models.network import Layers

# A row-wise function from (inputs, rows) to (outputs, rows). It may overwrite its input.
Head = Callable[[np.ndarray], np.ndarray]
Encode = Callable[[Sequence[Column]], np.ndarray]


@dataclass(frozen=True, eq=False)
class Factor:
    """A row-wise function of a few columns: `width` numbers, or which one of `width` cases a row is.

    `encode` gives float64 (width, rows) for "numbers", and otherwise int (rows,). A row that the model cannot
    predict has NaN or -1. "bins" are "levels" of one column, each of which is an unbroken range of it.
    """

    columns: tuple[int, ...]
    encode: Encode
    width: int
    kind: Literal["numbers", "levels", "bins"] = "numbers"

    @property
    def coded(self) -> bool:
        return self.kind != "numbers"


@dataclass(frozen=True, eq=False)
class Term:
    """The sum, over every choice of one number from each factor, of their product times a coefficient."""

    factors: tuple[Factor, ...]  # the coded ones first
    coefficients: np.ndarray  # float64 (*their widths, sums)

    @classmethod
    def of(cls, factors: Sequence[Factor], coefficients: Any) -> "Term":
        """From factors in any order. The last axis may be left out where there is one sum."""
        shaped = np.asarray(coefficients, np.float64).reshape(*(factor.width for factor in factors), -1)
        order = sorted(range(len(factors)), key=lambda axis: not factors[axis].coded)
        return cls(tuple(factors[axis] for axis in order), shaped.transpose(*order, len(factors)).copy())

    @property
    def columns(self) -> set[int]:
        return {position for factor in self.factors for position in factor.columns}


@dataclass(frozen=True, eq=False)
class Terms:
    """``margins = head(intercept + coefficients @ row + the sum of the terms)``.

    Terms may share a `Factor`, which is then encoded once.
    """

    intercept: np.ndarray  # float64 (sums,)
    coefficients: np.ndarray | None = None  # float64 (sums, columns), for a table of numbers alone
    terms: tuple[Term, ...] = ()
    head: Head | Layers | None = None

    @classmethod
    def linear(cls, coefficients: np.ndarray, intercept: np.ndarray) -> "Terms":
        return cls(intercept, coefficients)

    def as_linear(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The coefficients and the intercept, if the margins are linear in the columns."""
        if self.coefficients is None or self.terms or self.head is not None:
            return None
        return self.coefficients, self.intercept


@dataclass(frozen=True, eq=False)
class OnDistinct:
    """A costly `Encode`, run once for each value of its column that occurs."""

    encode: Encode

    def __call__(self, columns: Sequence[Column]) -> np.ndarray:
        if len(columns) > 1:
            return self.encode(columns)
        which, distinct = pd.factorize(columns[0].data, use_na_sentinel=False)
        return self.encode([columns[0].holding(distinct)]).take(which, axis=-1)


@dataclass(frozen=True, eq=False)
class LevelCodes:
    """The `Encode` of a column's place among some levels."""

    levels: Sequence[Hashable]
    missing: int = -1
    unseen: int = -1

    def __call__(self, columns: Sequence[Column]) -> np.ndarray:
        return OnDistinct(lambda distinct: self.of(distinct[0].values()))(columns)

    def of(self, values: Any) -> np.ndarray:
        places = pd.Index(self.levels, dtype=object).get_indexer(pd.Index(values, dtype=object))
        return np.where(pd.isna(values), self.missing, np.where(places < 0, self.unseen, places))


def as_numbers(column: Column) -> np.ndarray:
    """A column as a model of numbers reads it: flags and levels count as the numbers that they stand for."""
    if column.levels is None:
        return column.floats()
    return np.append(column.levels.astype(np.float64), np.nan)[column.data]


def powers(highest: int, columns: Sequence[Column]) -> np.ndarray:
    """With `highest` bound, the `Encode` of a column's first powers."""
    found = np.empty((highest, len(columns[0])))
    found[0] = as_numbers(columns[0])
    for power in range(1, highest):
        np.multiply(found[power - 1], found[0], out=found[power])
    return found
