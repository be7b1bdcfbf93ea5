"""The compiled loop behind ICE's percentiles. It is apart so that other methods need not load numba."""

import numpy as np

from paribus.runtime.jit import kernel


@kernel
def add_to_histograms(
    curves: np.ndarray,  # (points, rows)
    base: int,
    weights: np.ndarray,  # (rows,)
    groups: np.ndarray,  # (rows,)
    centres: np.ndarray,  # (2, points): of the values, and of their changes from the base
    scales: np.ndarray,  # (2, points)
    histograms: np.ndarray,  # (points, 2, groups, bins)
) -> None:
    """A value z scales from its centre goes to the bin at z / (1 + |z|), so that none lies beyond them."""
    last = histograms.shape[3] - 1
    half = (last + 1) / 2
    at_base = curves[base]
    for point in range(len(curves)):
        values, plain, centred = curves[point], histograms[point, 0], histograms[point, 1]
        centre, scale = centres[0, point], scales[0, point]
        change_centre, change_scale = centres[1, point], scales[1, point]
        for row in range(len(values)):
            gap = values[row] - centre
            place = int(half + half * gap / (scale + abs(gap)))
            plain[groups[row], min(max(place, 0), last)] += weights[row]
            gap = values[row] - at_base[row] - change_centre
            place = int(half + half * gap / (change_scale + abs(gap)))
            centred[groups[row], min(max(place, 0), last)] += weights[row]
