"""The compiled loop behind ICE's percentiles. It is apart so that other methods need not load numba."""

import numpy as np

from paribus.runtime.jit import helper, kernel


@helper
def _bin_of(gap: float, inverse_scale: float, n_bins: int) -> np.int32:
    z = min(max(np.float32(gap * inverse_scale), np.float32(-1e6)), np.float32(1e6))  # it may be infinite
    half = np.float32(n_bins / 2)
    place = np.int32(half + half * z / (np.float32(1) + abs(z)))
    return min(max(place, np.int32(0)), np.int32(n_bins - 1))


@kernel
def add_to_histograms(
    curves: np.ndarray,  # (points, rows)
    base: int,
    weights: np.ndarray,  # int64 (rows,)
    centres: np.ndarray,  # (2, points): of the values, and of their changes from the base
    scales: np.ndarray,  # (2, points)
    histograms: np.ndarray,  # int64 (points, 2, bins)
    scratch: np.ndarray,  # uint32 (2, rows)
) -> None:
    n_bins = histograms.shape[2]
    at_base, plain_bins, centred_bins = curves[base], scratch[0], scratch[1]
    for point in range(len(curves)):
        values, plain, centred = curves[point], histograms[point, 0], histograms[point, 1]
        centre, inverse = centres[0, point], 1 / scales[0, point]
        change_centre, change_inverse = centres[1, point], 1 / scales[1, point]
        # Two loops, so that the first can run on vectors.
        for row in range(len(values)):
            change = values[row] - at_base[row]
            plain_bins[row] = _bin_of(values[row] - centre, inverse, n_bins)
            centred_bins[row] = _bin_of(change - change_centre, change_inverse, n_bins)
        for row in range(len(values)):
            weight = weights[row]
            plain[plain_bins[row]] += weight
            centred[centred_bins[row]] += weight
