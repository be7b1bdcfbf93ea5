"""Margins that are a weighted sum of Gaussian kernels."""

from dataclasses import dataclass

import numpy as np

from paribus.models.terms import Head


@dataclass(frozen=True, eq=False)
class Kernel:
    """``margins = head(intercept + weights @ exp(-sum over columns of gamma * (row - centre) ** 2))``."""

    centres: np.ndarray  # float64 (columns, centres)
    gammas: np.ndarray  # float64 (columns, centres)
    weights: np.ndarray  # float64 (sums, centres)
    intercept: np.ndarray  # float64 (sums,)
    head: Head | None = None
