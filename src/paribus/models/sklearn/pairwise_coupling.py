"""Class probabilities from the chances of pairs of classes, by the second method of Wu, Lin and Weng (2004).

libsvm stops iterating at a loose tolerance, even for two classes, so each row must stop where it does.
"""

import numpy as np

from paribus.runtime.jit import helper, kernel

_BATCH = 256  # rows that iterate side by side, which lets their loops be vectorised


def couple(chances: np.ndarray, n_classes: int) -> np.ndarray:
    """From the chance of each pair's first class (pairs, rows) to probabilities (classes, rows)."""
    found = np.empty((n_classes, chances.shape[1]))
    form, (shares, gradient) = np.empty((n_classes, n_classes, _BATCH)), np.empty((2, n_classes, _BATCH))
    _couple(np.ascontiguousarray(chances), form, shares, gradient, np.empty((4, _BATCH)), found)
    return found


@kernel
def _couple(
    chances: np.ndarray,
    form: np.ndarray,
    shares: np.ndarray,
    gradient: np.ndarray,
    scratch: np.ndarray,
    found: np.ndarray,
) -> None:
    n_classes, n_rows = found.shape
    value, active, step, shrink = scratch[0], scratch[1], scratch[2], scratch[3]
    for start in range(0, n_rows, _BATCH):
        count = min(_BATCH, n_rows - start)
        _quadratic_form(chances, start, count, form)
        shares[:] = 1 / n_classes
        for _ in range(max(100, n_classes)):
            if not _measure(form, shares, count, gradient, value, active):
                break
            for k in range(n_classes):
                for row in range(count):  # a row that has stopped takes steps of zero
                    step[row] = active[row] * (value[row] - gradient[k, row]) / form[k, k, row]
                    shrink[row] = 1 / (1 + step[row])
                for row in range(count):
                    shares[k, row] += step[row]
                    change = step[row] * (step[row] * form[k, k, row] + 2 * gradient[k, row])
                    value[row] = (value[row] + change) * shrink[row] ** 2
                for j in range(n_classes):
                    for row in range(count):
                        gradient[j, row] = (gradient[j, row] + step[row] * form[k, j, row]) * shrink[row]
                        shares[j, row] *= shrink[row]
        for k in range(n_classes):
            for row in range(count):
                found[k, start + row] = shares[k, row]


@helper
def _quadratic_form(chances: np.ndarray, start: int, count: int, form: np.ndarray) -> None:
    """Fill in the matrix Q of the form p @ Q @ p, which the probabilities p minimise."""
    form[:] = 0.0
    pair = 0
    for first in range(len(form)):
        for second in range(first + 1, len(form)):
            for row in range(count):
                chance = chances[pair, start + row]
                form[first, first, row] += (1 - chance) ** 2
                form[second, second, row] += chance**2
                form[first, second, row] = form[second, first, row] = -chance * (1 - chance)
            pair += 1


@helper
def _measure(
    form: np.ndarray,
    shares: np.ndarray,
    count: int,
    gradient: np.ndarray,
    value: np.ndarray,
    active: np.ndarray,
) -> bool:
    """Fill in the form's gradient and value, and 1 for each row that has not converged. Is there any?"""
    gradient[:], value[:], active[:] = 0.0, 0.0, 0.0
    for k in range(len(form)):
        for j in range(len(form)):
            for row in range(count):
                gradient[k, row] += form[k, j, row] * shares[j, row]
        for row in range(count):
            value[row] += shares[k, row] * gradient[k, row]
    for k in range(len(form)):
        for row in range(count):
            active[row] = 1.0 if abs(gradient[k, row] - value[row]) >= 0.005 / len(form) else active[row]
    for row in range(count):  # noqa: SIM110 (numba has no `any` of a generator)
        if active[row]:
            return True
    return False
