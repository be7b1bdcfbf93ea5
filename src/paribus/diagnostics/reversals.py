"""Where single rows' curves go the wrong way."""

from dataclasses import dataclass

import numpy as np

from paribus.runtime.jit import kernel


@dataclass(frozen=True, eq=False)
class Reversals:
    """Of some curves that should never fall. A fall within a curve's rounding is none."""

    anywhere: np.ndarray  # bool (rows,): it lies below an earlier point somewhere
    largest: np.ndarray  # (rows,): its largest fall from one point to the next
    step_weights: np.ndarray  # (points - 1,): the weight of the rows that fall from each point to the next
    sums: np.ndarray  # (points,): the weighted sum of the curves themselves


def find_reversals(
    curves: np.ndarray, direction: int, weights: np.ndarray, *, rounding: float, size: float
) -> Reversals:
    """`curves` is (rows, points). Rounding is relative to each value, or to `size` if that is larger."""
    by_point = np.ascontiguousarray(curves.T, np.float64)  # as the tree engine holds them already
    n_points, n_rows = by_point.shape
    peaks, excess, largest, falling = direction * by_point[0], *np.zeros((3, n_rows))
    step_weights = np.zeros(n_points - 1)
    weights = np.array(weights, np.float64)
    _scan(by_point, float(direction), weights, rounding, size, peaks, excess, largest, falling, step_weights)
    anywhere = (excess > 0) & (weights > 0)
    return Reversals(anywhere, np.where(anywhere, largest, 0), step_weights, by_point @ weights)


@kernel
def _scan(
    curves: np.ndarray,
    sign: float,
    weights: np.ndarray,
    rounding: float,
    size: float,
    peaks: np.ndarray,
    excess: np.ndarray,
    largest: np.ndarray,
    falling: np.ndarray,
    step_weights: np.ndarray,
) -> None:
    """Falls are measured from the peak so far: on a fine grid, each step of a long slide can be tiny."""
    for point in range(1, len(curves)):
        before, after, n_falling = curves[point - 1], curves[point], 0
        for row in range(len(weights)):
            value = sign * after[row]
            allowed = rounding * max(abs(value), size)
            fall = sign * before[row] - value
            peaks[row] = max(peaks[row], value)
            excess[row] = max(excess[row], peaks[row] - value - allowed)
            largest[row] = max(largest[row], fall)
            falling[row] = weights[row] if fall > allowed else 0.0
            n_falling += fall > allowed
        if n_falling:  # apart, since a sum of floats would keep the loop above from being vectorised
            for row in range(len(weights)):
                step_weights[point - 1] += falling[row]
