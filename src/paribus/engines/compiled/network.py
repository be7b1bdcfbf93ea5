"""The loops between a network's products of matrices."""

import numpy as np

from paribus.engines.compiled.exponential import exp, multiply_add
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


@kernel
def ramps(
    by_row: np.ndarray,
    slopes: np.ndarray,
    points: np.ndarray,
    weights: np.ndarray,
    floor: float,
    lines: np.ndarray,
    turns: np.ndarray,
    out: np.ndarray,
) -> None:
    """``max(relu(by_row + points * slopes) @ weights + bias, floor)`` into (rows * points, outputs).

    Along rising points a unit turns on or off once at most, so the sums are piecewise linear. `lines`
    (2, rows, outputs) has their intercepts, with the bias, and their gradients at the first point, and is
    overwritten. `turns` (points + units,) is scratch for linked lists of the units that turn at each point.
    """
    n_points, n_outputs = len(points), weights.shape[1]
    for row in range(len(by_row)):
        for point in range(n_points):
            turns[point] = -1
        for unit in range(len(slopes)):
            start, slope = by_row[row, unit], slopes[unit]
            if (start + slope * points[0] > 0) != (start + slope * points[n_points - 1] > 0):
                point = min(_first_above(points, -start / slope), n_points - 1)
                turns[n_points + unit], turns[point] = turns[point], unit
        intercepts, gradients = lines[0, row], lines[1, row]
        for point in range(n_points):
            unit = turns[point]
            while unit >= 0:
                sign = 1.0 if slopes[unit] > 0 else -1.0
                _add_multiple(intercepts, sign * by_row[row, unit], weights[unit])
                _add_multiple(gradients, sign * slopes[unit], weights[unit])
                unit = turns[n_points + unit]
            found, value = out[row * n_points + point], points[point]
            for k in range(n_outputs):
                total = multiply_add(gradients[k], value, intercepts[k])
                found[k] = total if total > floor else floor


@helper
def _add_multiple(total: np.ndarray, factor: float, values: np.ndarray) -> None:
    for k in range(len(total)):
        total[k] = multiply_add(factor, values[k], total[k])


@helper
def _first_above(points: np.ndarray, value: float) -> int:
    """A binary search with no branch to mispredict."""
    low, length = 0, len(points)
    while length > 1:
        half = length >> 1
        low += half * (points[low + half - 1] <= value)
        length -= half
    return low + (points[low] <= value)
