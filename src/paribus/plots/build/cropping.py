"""Which part of a feature's range a panel shows, and where a skewed feature's axis turns logarithmic.

`points` are a grid's coordinates in any order, and `weights` those of the rows nearest to each.
The points of a `binned` grid are the edges of quantile bins.
"""

import numpy as np

from paribus.data.columns import Column
from paribus.data.distributions import Distribution

_THIN = 0.005  # of the weight: an end with less than this is thin
_LONG = 0.3  # of the range: a shorter thin end squeezes nothing
_FEWEST_POINTS = 8


def _sorted(points: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.flatnonzero(np.isfinite(points))
    order = order[np.argsort(points[order])]
    return points[order], weights[order]


def _quantiles(points: np.ndarray, weights: np.ndarray, shares: list[float]) -> np.ndarray:
    """A value that holds most of the weight, usually zero, is left out: it would hide all the others."""
    found, commonest = Distribution(Column(None, points), weights, missing=0.0), int(weights.argmax())
    dominant = weights.sum() / 2 < weights[commonest] < weights.sum()
    return np.asarray(points[found.ranks_without(commonest, shares) if dominant else found.ranks(shares)])


def without_outliers(points: np.ndarray, weights: np.ndarray, binned: bool) -> np.ndarray:
    """A grid's range, cut where an outlier or a thin end bin is so far out that it squeezes the rest."""
    points, weights = _sorted(points, weights)
    if len(points) < (16 if binned else 6):
        return points
    inner, gaps, ends = points[-2] - points[1], np.diff(points)[[0, -1]], weights[[0, -1]]
    if binned:
        long = (gaps > inner / 2) & (ends < 0.02 * weights.sum())
    else:  # a far point with no data is one that the user asked to see
        long = (gaps > 5 * inner) & (ends > 0) & (ends < 0.05 * weights.sum())
    return np.where(long, points[[1, -2]] + np.array([-1, 1]) * inner / 4, points[[0, -1]])


def without_thin_tails(points: np.ndarray, weights: np.ndarray, binned: bool) -> tuple[float, float]:
    """Where to cut off a long end that holds hardly any data; infinite where there is none."""
    points, weights = _sorted(points, weights)
    if binned or len(points) < _FEWEST_POINTS or not weights.any():
        return -np.inf, np.inf
    bulk = np.append(_quantiles(points, weights, [_THIN, 1 - _THIN]), points[weights.argmax()])
    low, high = bulk.min(), bulk.max()
    cuts = np.array([low, high]) + np.array([-0.1, 0.1]) * (high - low)
    long = (points[[0, -1]] - cuts) * [-1, 1] > _LONG * np.ptp(points)
    long &= (weights[[0, -1]] > 0) & (low < high)  # an end with no data is one that the user asked to see
    return cuts[0] if long[0] else -np.inf, cuts[1] if long[1] else np.inf


def knee_of(points: np.ndarray, weights: np.ndarray, shown: tuple[float, float], *, if_skewed: bool) -> float:
    """Where a scale through zero should turn from linear to logarithmic; 0 to leave it linear."""
    points, weights = _sorted(points, weights)
    if len(points) < (_FEWEST_POINTS if if_skewed else 2) or not weights.any():
        return 0.0
    sizes, held = _sorted(np.abs(points), weights)
    typical, most = _quantiles(sizes, held, [0.25, 0.75])
    reach = max(-shown[0], shown[1])
    if if_skewed and (most > reach / 5 or shown[1] - shown[0] < 0.9 * reach):
        return 0.0
    # Below the grid's first step there is nothing to spread out.
    steps = np.diff(np.unique(sizes))
    return float(max(typical, steps[0] if len(steps) else 0, reach / 1e4))
