"""Gaussian kernels between rows and centres, kept as exponents until the last moment."""

import numpy as np

from paribus.engines.compiled.exponential import exp
from paribus.runtime.jit import helper, kernel

# A squared distance this large makes a kernel zero. Capped, it can be subtracted without losing digits.
_FAR = 750.0


@helper
def _add_column(
    value: float, centres: np.ndarray, gammas: np.ndarray, sign: float, total: np.ndarray
) -> None:
    for centre in range(len(total)):
        gap = value - centres[centre]
        square = gammas[centre] * gap * gap
        total[centre] += sign * (square if square < _FAR else _FAR)


@kernel
def distances(rows: np.ndarray, centres: np.ndarray, gammas: np.ndarray, out: np.ndarray) -> None:
    """Scaled and squared, into (rows, centres). `centres` and `gammas` are (columns, centres)."""
    for row in range(len(rows)):
        out[row] = 0.0
        for column in range(len(centres)):
            _add_column(rows[row, column], centres[column], gammas[column], 1.0, out[row])


@kernel
def kernels(
    whole: np.ndarray,
    rows: np.ndarray,
    centres: np.ndarray,
    gammas: np.ndarray,
    columns: np.ndarray,
    placed: np.ndarray,
    out: np.ndarray,
) -> None:
    """From the rows' distances to their kernels without some columns, into (rows, centres).

    If `placed` (rows, those columns) has any width, the columns are put back at its values.
    """
    for row in range(len(rows)):
        found, source = out[row], whole[row]
        for centre in range(len(found)):
            found[centre] = source[centre]
        for column in columns:
            _add_column(rows[row, column], centres[column], gammas[column], -1.0, found)
        for place in range(placed.shape[1]):
            _add_column(placed[row, place], centres[columns[place]], gammas[columns[place]], 1.0, found)
        for centre in range(len(found)):
            found[centre] = exp(-found[centre])
