"""Margins that are a sum of functions of a few columns each."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Terms:
    """``margins = coefficients @ row + intercept``."""

    coefficients: np.ndarray  # float64 (margins, columns)
    intercept: np.ndarray  # float64 (margins,)

    @classmethod
    def linear(cls, coefficients: np.ndarray, intercept: np.ndarray) -> "Terms":
        return cls(coefficients, intercept)

    def as_linear(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The coefficients and the intercept, if the margins are linear in the columns."""
        return self.coefficients, self.intercept
