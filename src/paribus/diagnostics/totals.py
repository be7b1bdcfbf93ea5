"""Sums of observed and predicted values over cells of rows: bins, stretches, groups or single rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from paribus.data.bins import sum_by_cell

# For its variance, no prediction is taken to be below this share of the mean outcome. The larger one is for
# a model that knows nothing of the outcome's range, and can go below zero.
_LEAST_BOUNDED, _LEAST_UNBOUNDED = 1e-4, 0.02
_SHARED, _BY_OUTPUT = 3, 9  # how many of the sums belong to all outputs, and how many to each


@dataclass(frozen=True, eq=False)
class Family:
    """What values an outcome takes, and how its variance depends on its mean."""

    # "event" is 0 or 1, "share" lies between them, "amount" is not negative, and "number" is anything.
    kind: Literal["event", "share", "amount", "number"]
    mean: np.ndarray  # (outputs,): roughly the mean outcome
    bias: np.ndarray  # (outputs,): roughly the mean residual, taken out before squaring to keep the digits
    power: float = 1.0  # an amount's variance grows as its mean to this power
    bounded: bool = False  # the predictions keep to the range by construction, as probabilities do

    def within_range(self, means: np.ndarray) -> np.ndarray:
        """Predictions (outputs, ...), moved far enough inside the outcome's range to have a variance."""
        if self.kind == "number":
            return means
        least = _LEAST_BOUNDED if self.bounded else _LEAST_UNBOUNDED
        lowest = least * np.maximum(self.mean, 1e-12)
        highest = np.inf if self.kind == "amount" else 1 - least * np.maximum(1 - self.mean, 1e-12)
        return np.asarray(np.clip(means.T, lowest, highest).T)

    def variance(self, means: np.ndarray) -> np.ndarray:
        """The variance at `means` (outputs, rows), up to the dispersion."""
        if self.kind == "number":
            return np.ones_like(means)
        means = self.within_range(means)
        return means**self.power if self.kind == "amount" else means * (1 - means)


@dataclass(frozen=True, eq=False)
class Totals:
    """Sums over the rows of each cell. The cells are on the last axes, and the totals of blocks add up.

    Below, w is a row's weight, e its residual less the family's bias, and V the family's variance at its
    prediction. The first three sums are (*cells), and the others (outputs, *cells).
    """

    sums: np.ndarray  # (3 + 9 * outputs, *cells)

    @classmethod
    def of_rows(
        cls, family: Family, observed: np.ndarray, predicted: np.ndarray, weights: np.ndarray
    ) -> "Totals":
        """A cell for each row, from values that are (outputs, rows)."""
        w, e = weights, observed - predicted - family.bias[:, None]
        variance, we = family.variance(predicted), w * e
        totals = cls(np.empty((cls.count(len(observed)), len(w))))
        counted, _, ww = totals.sums[:_SHARED]
        counted[:], totals.weight[:], ww[:] = w > 0, w, w * w
        squares = totals.residual_powers[2]  # filled before it is read
        factors = [(w, observed), (w, predicted), (ww, e), (we, e), (we, we), (squares, squares)]
        factors += [(counted, variance), (w, variance), (ww, variance)]
        for place, (first, second) in zip(totals._by_output, factors, strict=True):
            np.multiply(first, second, out=place)  # in place, as there can be a million rows
        return totals

    @staticmethod
    def count(n_outputs: int) -> int:
        """How many sums a cell has."""
        return _SHARED + _BY_OUTPUT * n_outputs

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(self.sums + other.sums)

    def apply(self, function: Callable[[np.ndarray], np.ndarray]) -> "Totals":
        """Choose, reshape or add up cells with a function of the array, which must keep its first axis."""
        return Totals(function(self.sums))

    def in_cells(self, cells: np.ndarray, n_cells: int) -> "Totals":
        """Add each of our cells to the new one that `cells` names. A negative number leaves it out."""
        return self.crossed([cells], [n_cells])

    def crossed(self, places: Sequence[np.ndarray], shape: Sequence[int]) -> "Totals":
        """As `in_cells`, with a place on each of several axes."""
        return Totals(sum_by_cell(places, shape, list(self.sums)))

    def of_output(self, output: int) -> "Totals":
        return Totals(np.concatenate([self.sums[:_SHARED], self._by_output[:, output]]))

    @property
    def _by_output(self) -> np.ndarray:
        n_outputs = (len(self.sums) - _SHARED) // _BY_OUTPUT
        return self.sums[_SHARED:].reshape(_BY_OUTPUT, n_outputs, *self.sums.shape[1:])

    @property
    def rows(self) -> np.ndarray:
        """How many rows have any weight."""
        return self.sums[0]

    @property
    def weight(self) -> np.ndarray:
        return self.sums[1]

    @property
    def squared_weight(self) -> np.ndarray:
        return self.sums[2]

    @property
    def observed(self) -> np.ndarray:
        return self._by_output[0]

    @property
    def predicted(self) -> np.ndarray:
        return self._by_output[1]

    @property
    def residual_powers(self) -> np.ndarray:
        """(4, outputs, *cells): the sums of w² e, w e², (w e)² and (w e)⁴."""
        return self._by_output[2:6]

    @property
    def family_variances(self) -> np.ndarray:
        """(3, outputs, *cells): the sums of V, w V and w² V."""
        return self._by_output[6:]

    def mean(self, sums: np.ndarray) -> np.ndarray:
        """From weighted sums to means; NaN in a cell without weight."""
        return sums / np.where(self.weight > 0, self.weight, np.nan)
