"""The loops between a network's products of matrices."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from paribus.engines.compiled.exponential import exp, multiply_add
from paribus.runtime.jit import helper, kernel

ACTIVATIONS = ("identity", "relu", "logistic", "tanh")
_RELU, _LOGISTIC, _TANH = 1, 2, 3
_LANES = 8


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
    first_intercepts: np.ndarray,
    first_gradients: np.ndarray,
    turns: np.ndarray,
    out: np.ndarray,
) -> None:
    """``max(relu(by_row + points * slopes) @ weights + bias, floor)`` into (rows * points, outputs).

    Along rising points a unit turns on or off once at most, so the sums are piecewise linear. Their first
    intercepts, with the bias, and gradients are (rows, outputs), and are overwritten. `turns`
    (3, the more of points and units) is scratch.
    """
    n_points = len(points)
    for row in range(len(by_row)):
        _find_turns(by_row[row], slopes, points, turns)
        intercepts, gradients = first_intercepts[row], first_gradients[row]
        for point in range(n_points):
            unit = turns[0, point]
            while unit >= 0:
                sign = np.copysign(1.0, slopes[unit])
                _combine(sign * by_row[row, unit], weights[unit], intercepts, -np.inf, intercepts)
                _combine(sign * slopes[unit], weights[unit], gradients, -np.inf, gradients)
                unit = turns[1, unit]
            _combine(points[point], gradients, intercepts, floor, out[row * n_points + point])


@helper
def _find_turns(starts: np.ndarray, slopes: np.ndarray, points: np.ndarray, turns: np.ndarray) -> None:
    """Link the units that turn at each point: the first for each point, then the next for each unit.

    Which units turn, and where, is close to random, so no step branches on it.
    """
    first, following, turning = turns[0], turns[1], turns[2]
    lowest, highest, count = points[0], points[len(points) - 1], 0
    for unit in range(len(slopes)):
        turning[count] = unit
        count += (starts[unit] + slopes[unit] * lowest > 0) != (starts[unit] + slopes[unit] * highest > 0)
    for point in range(len(points)):
        first[point] = -1
    for number in range(count):
        unit = turning[number]
        zero, place = -starts[unit] / slopes[unit], 0
        for point in range(len(points) - 1):
            place += points[point] <= zero
        following[unit], first[place] = first[place], unit


@helper
def _combine(factor: float, first: np.ndarray, second: np.ndarray, floor: float, out: np.ndarray) -> None:
    """``max(factor * first + second, floor)``. LLVM's own loop is slow to start on so few."""
    k = 0
    while k + _LANES <= len(out):
        _combine_lanes(factor, first, second, floor, out, k)
        k += _LANES
    for tail in range(_LANES - 1):
        if k + tail >= len(out):
            break
        out[k + tail] = max(multiply_add(factor, first[k + tail], second[k + tail]), floor)


@intrinsic
def _combine_lanes(_: Any, factor: Any, first: Any, second: Any, floor: Any, out: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.VectorType(ir.DoubleType(), _LANES)

        def pointer(argument: int) -> Any:
            array = context.make_array(signature.args[argument])(context, builder, values[argument])
            return builder.bitcast(builder.gep(array.data, [values[5]]), vector.as_pointer())

        def repeated(argument: int) -> Any:
            one = builder.insert_element(vector(None), values[argument], ir.IntType(32)(0))
            return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), _LANES)(None))

        product = builder.fmul(repeated(0), builder.load(pointer(1), align=8), flags=["contract"])
        total = builder.fadd(product, builder.load(pointer(2), align=8), flags=["contract"])
        below = builder.fcmp_ordered("<", total, repeated(3))
        builder.store(builder.select(below, repeated(3), total), pointer(4), align=8)

    return types.void(types.float64, first, second, types.float64, out, types.intp), generate
