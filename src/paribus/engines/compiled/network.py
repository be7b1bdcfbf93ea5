"""The loops between a network's products of matrices."""

import numpy as np

from paribus.engines.compiled.exponential import exp
from paribus.runtime.jit import helper, kernel

ACTIVATIONS = ("identity", "relu", "logistic", "tanh")
_RELU, _LOGISTIC, _TANH = 1, 2, 3


@helper
def _activate(first: np.ndarray, second: np.ndarray, activation: int, out: np.ndarray) -> None:
    if activation == _RELU:
        for unit in range(len(out)):
            total = first[unit] + second[unit]
            out[unit] = total if total > 0 else 0.0
    elif activation == _LOGISTIC:
        for unit in range(len(out)):
            out[unit] = 1 / (1 + exp(-(first[unit] + second[unit])))
    elif activation == _TANH:
        for unit in range(len(out)):
            out[unit] = 1 - 2 / (1 + exp(2 * (first[unit] + second[unit])))
    else:
        for unit in range(len(out)):
            out[unit] = first[unit] + second[unit]


@kernel
def activate_pairs(by_row: np.ndarray, by_point: np.ndarray, activation: int, out: np.ndarray) -> None:
    """The activation of (rows, units) plus (points, units), into (rows * points, units)."""
    for row in range(len(by_row)):
        for point in range(len(by_point)):
            _activate(by_row[row], by_point[point], activation, out[row * len(by_point) + point])
