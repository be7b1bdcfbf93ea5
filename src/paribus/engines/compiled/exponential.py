"""An exponential that LLVM can vectorise, and the links made of it. NumPy's needs AVX-512 for that."""

from math import factorial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from paribus.runtime.jit import helper, kernel

_LOG2_E = 1.4426950408889634
# ln 2 in two parts. The first has so few bits that its product with a whole exponent is exact.
_LN2_HIGH, _LN2_LOW = 0.693145751953125, 1.4286068203094173e-06
# Adding it rounds to a whole number, which then lies in the sum's lowest bits.
_ROUNDER = 1.5 * 2.0**52
# Twice the Taylor coefficients, highest first: enough for float64 within half of ln 2 from zero.
_SERIES = tuple(2 / factorial(power) for power in range(12, -1, -1))
_LOWEST, _HIGHEST = -707.0, 709.782712893384


@intrinsic
def multiply_add(_: Any, first: Any, second: Any, third: Any) -> Any:
    """``first * second + third``, in one instruction where the CPU has it."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        double = values[0].type
        kind = ir.FunctionType(double, [double] * 3)
        return builder.call(builder.module.declare_intrinsic("llvm.fmuladd", [double], kind), values)

    return types.float64(types.float64, types.float64, types.float64), generate


@intrinsic
def _half_power_of_two(_: Any, rounded: Any) -> Any:
    """``2 ** (k - 1)`` from ``k + _ROUNDER``. Half, since k may be 1,024 for a finite exponential."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = context.get_value_type(types.int64)
        exponent = builder.add(builder.bitcast(values[0], word), word(1022))
        return builder.bitcast(builder.shl(exponent, word(52)), values[0].type)

    return types.float64(types.float64), generate


@helper
def exp(x: float) -> float:
    """To 15 digits. Results below 1e-307 are zero."""
    rounded = multiply_add(x, _LOG2_E, _ROUNDER)
    exponent = rounded - _ROUNDER
    rest = multiply_add(exponent, -_LN2_LOW, multiply_add(exponent, -_LN2_HIGH, x))
    series = _SERIES[0]
    for term in range(1, len(_SERIES)):
        series = multiply_add(series, rest, _SERIES[term])
    result = series * _half_power_of_two(rounded)
    result = 0.0 if x < _LOWEST else result
    return np.inf if x > _HIGHEST else result


@kernel
def exponentiate(values: np.ndarray, factor: float) -> None:
    for i in range(len(values)):
        values[i] = exp(factor * values[i])


@kernel
def sigmoid(values: np.ndarray, factor: float) -> None:
    for i in range(len(values)):
        values[i] = 1 / (1 + exp(-factor * values[i]))
