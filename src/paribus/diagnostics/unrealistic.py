"""Which points of a feature's grid are unrealistic for a row, given its other features."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from paribus.data.axes import Axis
from paribus.data.columns import Column
from paribus.diagnostics.bins import exact_bins, quantile_bins
from paribus.diagnostics.conditional.predictors import BINS, Cases, TrainingSet, effective_rows, winsorised
from paribus.diagnostics.conditional.regression import LinearIndex, fit_index
from paribus.diagnostics.conditional.tree import Tree, fit_tree

TAIL = 0.005  # on each side of the central 99%, and the least probability of a common level
_NORMAL_TAIL = 2.5758
_LEAST_RATIO = 0.1  # of a rare level's probability in a row to its share of all rows

# From cases to (cases, points), True where the point is unrealistic. One row may stand for all cases.
IsUnrealistic = Callable[[Cases], np.ndarray]


def learn_unrealistic(training: TrainingSet, axis: Axis, own: Column) -> IsUnrealistic:
    """`own` holds the feature's value in the training rows, then the axis's points."""
    rows = len(training.rows)
    if axis.kind == "level":
        bins = exact_bins(own)[0]
        return _levels(training, bins[:rows], bins[rows:], axis.weights)
    values, gaps = own.floats(), own.missing
    tests = []
    if not gaps[:rows].all() and not gaps[rows:].all():
        tests.append(_numbers(training.only(~gaps[:rows]), values[:rows][~gaps[:rows]], values[rows:], axis))
    if gaps.any():
        # Being there and being missing are two levels. The axis's weights leave out what it trims.
        weights = np.where(gaps[rows:], axis.weights, axis.weights / max(1 - axis.trimmed, 1e-9))
        tests.append(_levels(training, 1 - gaps[:rows], 1 - gaps[rows:], weights))
    return tests[0] if len(tests) == 1 else lambda cases: tests[0](cases) | tests[1](cases)


def _by_leaf(tree: Tree, unrealistic: np.ndarray) -> IsUnrealistic:
    """`unrealistic` is (nodes, points). The tree's information is added to the training's record."""
    for label, information in tree.information():
        tree.training.information[label] += information
    return lambda cases: unrealistic[tree.leaves(cases)]


def _levels(
    training: TrainingSet, bins: np.ndarray, points: np.ndarray, weights: np.ndarray
) -> IsUnrealistic:
    """`weights` are the points' in all of X, where a rare level is counted better than in the training."""
    commonest = bins == np.bincount(bins).argmax()
    tree = fit_tree(training, bins, fit_index(training, commonest.astype(float)), levels=True)
    shares = tree.shares(bins, max(bins.max(), points.max()) + 1)
    if weights.sum() > 0 and np.isin(bins, points).all():
        shares[0] = np.bincount(points, weights / weights.sum(), shares.shape[1])
    else:  # a level that X has, and the sample lacks, is rare but real
        shares[0, points] = np.maximum(shares[0, points], 1e-6 * (weights > 0))
    least = np.clip(_LEAST_RATIO * shares[0], 1e-300, TAIL) * (1 - 1e-9)
    return _by_leaf(tree, (tree.probabilities(shares) < least)[:, points])


def _scalings(values: np.ndarray, rows: int) -> Iterator[np.ndarray]:
    """Where a number may be linear in the others: on its own scale or, if skewed, as normal scores."""
    from scipy.special import ndtri

    scaled = winsorised(values, rows)
    yield scaled
    centred = scaled[:rows] - scaled[:rows].mean()
    if abs(np.mean(centred**2 * centred)) > 0.5 * np.mean(centred**2) ** 1.5:
        rising = np.sort(values[:rows])
        ranks = np.searchsorted(rising, values) + np.searchsorted(rising, values, "right")
        scores = ndtri((ranks + 1) / (2 * rows + 2))
        yield np.where(values < rising[0], -np.inf, np.where(values > rising[-1], np.inf, scores))


def _outside(index: LinearIndex, bounds: np.ndarray, cases: Cases) -> np.ndarray:
    """`bounds` (2, points) are the highest and lowest predictions that suit each point; NaN suits all."""
    predicted = index(cases)[:, None]
    return (predicted > bounds[0]) | (predicted < bounds[1])


def _numbers(training: TrainingSet, values: np.ndarray, points: np.ndarray, axis: Axis) -> IsUnrealistic:
    count = len(values)
    is_continuous = quantile_bins(values, BINS).max() >= BINS // 2
    for scaled in _scalings(np.append(values, points), count):
        index = fit_index(training, scaled[:count])
        if not is_continuous:  # its residuals have no one distribution
            break
        if index is not None and (band := _band(training, scaled[:count], index)) is not None:
            return partial(_outside, index, scaled[count:] - np.where(np.isnan(points), np.nan, band))
    tree = fit_tree(training, values, index, levels=False)
    # With marks among the data too, a node's probability in a tail is no higher than further in.
    rising = np.sort(values)
    marks = np.unique(np.append(rising[:: max(len(values) // 40, 1)], points[~np.isnan(points)]))
    cells = np.searchsorted(marks, values) + np.searchsorted(marks, values, "right")  # odd: on a mark
    shares = tree.shares(cells, 2 * len(marks) + 1)
    # Where one value has most of the weight, the tails are those of the others, which would else look rare.
    dominant = shares[0, 1::2].max()
    tail = TAIL * (1 - dominant if 0.5 < dominant < 1 - 1e-9 else 1) * (1 - 1e-9)
    place = np.minimum(np.searchsorted(marks, points), len(marks) - 1)
    first, last = place[~np.isnan(points)].min(), place[~np.isnan(points)].max()
    below, above = shares.cumsum(axis=1)[:, 1::2], shares[:, ::-1].cumsum(axis=1)[:, -2::-2]
    # The axis knows how much of X lies beyond its ends; the sample only has to say on which side.
    beyond = np.array([np.sum(values < marks[first]), np.sum(values > marks[last])]) + 0.01
    outside = axis.trimmed * beyond / beyond.sum()
    below[0, first:] = np.maximum(below[0, first:], outside[0])
    above[0, : last + 1] = np.maximum(above[0, : last + 1], outside[1])
    too_low = np.minimum.accumulate(tree.probabilities(below)[:, ::-1], axis=1)[:, ::-1] < tail
    too_high = np.minimum.accumulate(tree.probabilities(above), axis=1) < tail
    return _by_leaf(tree, (too_low | too_high)[:, place] & ~np.isnan(points))


def _band(training: TrainingSet, y: np.ndarray, index: LinearIndex) -> np.ndarray | None:
    """(2, 1): the central range of the residuals, if it is the same for all rows."""
    residuals, weights = index.residuals, training.weights
    size = max(float(np.sqrt(weights @ residuals**2)), 1e-6)
    unexplained = size**2 / (weights @ (y - weights @ y) ** 2)
    standard, rows = residuals / size, effective_rows(weights)
    squares = standard**2
    skew, kurtosis = weights @ (squares * standard), weights @ squares**2 - 3
    # A tail quantile is far noisier than a standard deviation: assume normality unless Jarque-Bera objects.
    if rows * (skew**2 / 6 + kurtosis**2 / 24) < 25 or size == 1e-6:
        band = np.array([-1, 1]) * _NORMAL_TAIL * size
    elif unexplained < 0.5:
        band = np.quantile(residuals, [TAIL, 1 - TAIL], weights=weights, method="inverted_cdf")
    else:
        return None
    if fit_tree(training, residuals, index, levels=False, depth=1).has_splits:
        return None
    for label, share in index.shares.items():
        training.information[label] -= share * np.log(unexplained) / 2
    return band[:, None]
