"""Margins that are a sum of functions of a few columns each."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from paribus.data.columns import Column
from paribus.models.links import Link

# A row-wise function from (inputs, rows) to (outputs, rows). It may overwrite its input.
Head = Callable[[np.ndarray], np.ndarray]
# From some columns to what a `Factor` is worth in each row.
Encode = Callable[[Sequence[Column]], np.ndarray]


@dataclass(frozen=True, eq=False)
class Factor:
    """A row-wise function of a few columns, such as a spline basis or a categorical variable.

    For "numbers", `encode` gives float64 (width, rows). For "levels" it gives codes below `width`, as int
    (rows,). "bins" are levels that are intervals of one column. A row that the model refuses has NaN or -1.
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
    """An interaction: the outer product of its factors, times the coefficients, summed."""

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
class Layers:
    """The layers of a dense network after its first. Each takes the activation of the sums before it."""

    activation: Literal["identity", "relu", "logistic", "tanh"]
    weights: tuple[np.ndarray, ...]  # float64 (inputs, outputs)
    biases: tuple[np.ndarray, ...]  # float64 (outputs,)
    output: Link  # of the last layer's sums


@dataclass(frozen=True, eq=False)
class Terms:
    """``margins = head(intercept + coefficients @ row + the sum of the terms)``.

    Terms may share a `Factor`, which is then encoded once.
    """

    intercept: np.ndarray  # float64 (sums,)
    coefficients: np.ndarray | None = None  # float64 (sums, columns), for a table of numbers alone
    terms: tuple[Term, ...] = ()
    head: Head | Layers | None = None

    def as_linear(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The coefficients and the intercept, if the margins are linear in the columns."""
        if self.coefficients is None or self.terms or self.head is not None:
            return None
        return self.coefficients, self.intercept


@dataclass(frozen=True, eq=False)
class OnDistinct:
    """Runs a costly `Encode` once for each distinct value of its column."""

    encode: Encode

    def __call__(self, columns: Sequence[Column]) -> np.ndarray:
        if len(columns) > 1:
            return self.encode(columns)
        which, distinct = pd.factorize(columns[0].data, use_na_sentinel=False)
        return self.encode([columns[0].holding(distinct)]).take(which, axis=-1)


@dataclass(frozen=True, eq=False)
class LevelCodes:
    """An `Encode` that gives the index of each value among some levels."""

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
    """An `Encode`, once `highest` is bound: the powers of a column from 1 to that."""
    found = np.empty((highest, len(columns[0])))
    found[0] = as_numbers(columns[0])
    for power in range(1, highest):
        np.multiply(found[power - 1], found[0], out=found[power])
    return found
