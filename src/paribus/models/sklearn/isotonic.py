"""An isotonic calibrator's curve: `np.interp`, with a table in place of its slow search."""

import numpy as np

from paribus.runtime.jit import kernel

_BUCKETS = 16_384


class IsotonicCurve:
    def __init__(self, knots: np.ndarray, heights: np.ndarray) -> None:
        knots, heights = knots.astype(np.float64), heights.astype(np.float64)
        self._scale = _BUCKETS / (knots[-1] - knots[0] or 1.0)
        # For each bucket of equal width, a knot below all its scores, with one bucket to spare for rounding.
        edges = knots[0] + np.arange(-1, _BUCKETS) / self._scale
        self._first_knots = (np.searchsorted(knots, edges) - 1).clip(0).astype(np.int32)
        self._knots, self._heights = np.append(knots, np.inf), heights
        self._slopes = np.append(np.diff(heights) / np.diff(knots), 0.0)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        values = np.array(scores, np.float64, order="C")
        _interpolate(self._knots, self._heights, self._slopes, self._first_knots, self._scale, values.ravel())
        return values


@kernel
def _interpolate(
    knots: np.ndarray,
    heights: np.ndarray,
    slopes: np.ndarray,
    first_knots: np.ndarray,
    scale: float,
    values: np.ndarray,
) -> None:
    """From scores to heights, in place. The last knot is infinite, and ends every search."""
    lowest, highest = knots[0], knots[len(knots) - 2]
    for i in range(len(values)):
        if np.isnan(values[i]):  # it has no bucket, and is refused later
            continue
        score = min(max(values[i], lowest), highest)
        knot = first_knots[int((score - lowest) * scale)]
        while knots[knot + 1] <= score:
            knot += 1
        values[i] = heights[knot] + slopes[knot] * (score - knots[knot])
