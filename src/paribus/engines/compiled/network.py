"""The loops between a network's products of matrices."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from paribus.engines.compiled.exponential import exp, multiply_add
from paribus.runtime.jit import helper, kernel

ACTIVATIONS = ("identity", "relu", "logistic", "tanh")
_RELU, _LOGISTIC, _TANH = 1, 2, 3
_LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), _LANES)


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
    last_weights: np.ndarray,
    first_intercepts: np.ndarray,
    first_gradients: np.ndarray,
    turns: np.ndarray,
    out: np.ndarray,
) -> None:
    """``max(relu(by_row + points * slopes) @ weights + bias, floor)`` into (rows * points, outputs).

    Along rising points a unit turns on or off once at most, so the sums are piecewise linear. Their first
    intercepts, with the bias, and gradients are (rows, outputs), and are overwritten. `turns`
    (3, the more of points and units) is scratch. If there are any `last_weights` (final outputs, outputs),
    the floor must be 0, and `out` gets the products with those.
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
            cell = row * n_points + point
            if not len(last_weights):
                _combine(points[point], gradients, intercepts, floor, out[cell])
            for output in range(len(last_weights)):
                out[cell, output] = _relu_dot(points[point], gradients, intercepts, last_weights[output])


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


@helper
def _relu_dot(factor: float, first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> float:
    """``max(factor * first + second, 0) @ weights``."""
    n_vectors = len(weights) // _LANES
    total = _relu_dot_lanes(factor, first, second, weights, n_vectors)
    for k in range(n_vectors * _LANES, len(weights)):
        total += max(multiply_add(factor, first[k], second[k]), 0.0) * weights[k]
    return total


@intrinsic
def _combine_lanes(_: Any, factor: Any, first: Any, second: Any, floor: Any, out: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first, second, out = (
            _vector_at(context, builder, signature, values, k, values[5]) for k in (1, 2, 4)
        )
        builder.store(_floored_line(builder, values[0], first, second, values[3]), out, align=8)

    return types.void(types.float64, first, second, types.float64, out, types.intp), generate


@intrinsic
def _relu_dot_lanes(_: Any, factor: Any, first: Any, second: Any, weights: Any, n_vectors: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        zero, totals = ir.DoubleType()(0), cgutils.alloca_once_value(builder, _VECTOR(None))
        with cgutils.for_range(builder, values[4]) as loop:
            start = builder.mul(loop.index, loop.index.type(_LANES))
            first, second, weights = (
                _vector_at(context, builder, signature, values, k, start) for k in (1, 2, 3)
            )
            active = _floored_line(builder, values[0], first, second, zero)
            product = builder.fmul(active, builder.load(weights, align=8), flags=["contract"])
            builder.store(builder.fadd(builder.load(totals), product, flags=["contract"]), totals)
        kind = ir.FunctionType(zero.type, [zero.type, _VECTOR])
        add_lanes = cgutils.get_or_insert_function(builder.module, kind, "llvm.vector.reduce.fadd.v8f64")
        return builder.call(add_lanes, [zero, builder.load(totals)], fastmath=["reassoc", "nsz"])

    return types.float64(types.float64, first, second, weights, types.intp), generate


def _vector_at(context: Any, builder: Any, signature: Any, values: Any, argument: int, start: Any) -> Any:
    """A pointer to the lanes from `start` on, in an array that is an intrinsic's argument."""
    array = context.make_array(signature.args[argument])(context, builder, values[argument])
    return builder.bitcast(builder.gep(array.data, [start]), _VECTOR.as_pointer())


def _floored_line(builder: Any, factor: Any, first: Any, second: Any, floor: Any) -> Any:
    """``max(factor * first + second, floor)``, of two numbers and two pointers to lanes."""

    def repeated(number: Any) -> Any:
        one = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
        return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), _LANES)(None))

    product = builder.fmul(repeated(factor), builder.load(first, align=8), flags=["contract"])
    total = builder.fadd(product, builder.load(second, align=8), flags=["contract"])
    return builder.select(builder.fcmp_ordered("<", total, repeated(floor)), repeated(floor), total)
