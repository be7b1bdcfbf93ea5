"""Which points of a feature's grid are unrealistic for a row, given its other features."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from paribus.data.axes import Axis
from paribus.data.columns import Column
from paribus.diagnostics.bins import exact_bins, quantile_bins
from paribus.diagnostics.evidence import BINS, Clue, tamed
from paribus.diagnostics.partition import Partition, candidates, chances, grow
from paribus.diagnostics.regression import Regression, effective_rows, regress

TAIL = 0.005  # on each side of the central 99%, and the least probability of a level
_NORMAL_TAIL = 2.5758

# From a clue to its entry in each case. A case is a row, perhaps with a feature set to a point of its grid.
Cases = Callable[[Clue], np.ndarray]
# From cases to (cases, points), True where the point is unrealistic. One row may stand for all cases.
Judge = Callable[[Cases], np.ndarray]


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows to learn from."""

    clues: Sequence[Clue]
    rows: np.ndarray
    weights: np.ndarray  # (rows,), summing to 1
    information: defaultdict[str, float]  # filled as models are fitted: what each clue tells, in nats a row

    def only(self, kept: np.ndarray) -> "Sample":
        weights = self.weights[kept]
        return Sample(self.clues, self.rows[kept], weights / weights.sum(), self.information)


def learn(sample: Sample, axis: Axis, own: Column) -> Judge:
    """`own` holds the feature's value in the sample's rows, then the axis's points."""
    rows = len(sample.rows)
    if axis.kind == "level":
        bins = exact_bins(own)[0]
        return _levels(sample, bins[:rows], bins[rows:], axis.weights)
    values, gaps = own.floats(), own.missing
    judges = []
    if not gaps[:rows].all() and not gaps[rows:].all():
        judges.append(_numbers(sample.only(~gaps[:rows]), values[:rows][~gaps[:rows]], values[rows:], axis))
    if gaps.any():
        # Being there and being missing are two levels. The axis's weights leave out what it trims.
        weights = np.where(gaps[rows:], axis.weights, axis.weights / max(1 - axis.trimmed, 1e-9))
        judges.append(_levels(sample, 1 - gaps[:rows], 1 - gaps[rows:], weights))
    return judges[0] if len(judges) == 1 else lambda cases: judges[0](cases) | judges[1](cases)


@dataclass(frozen=True, eq=False)
class _Index:
    """A linear prediction of the feature."""

    parts: list[tuple[Clue, np.ndarray]]  # what each clue adds, for all its entries
    fit: Regression
    shares: dict[str, float]  # of the variance explained

    def __call__(self, cases: Cases) -> np.ndarray:
        return self.fit.intercept + np.sum([part[cases(clue)] for clue, part in self.parts], axis=0)


def _index(sample: Sample, y: np.ndarray) -> _Index | None:
    if not sample.clues:
        return None
    last = sample.rows[-1] + 1
    terms = np.concatenate([clue.terms[:, :last] for clue in sample.clues])
    fit = regress(terms if last == len(y) else terms.take(sample.rows, axis=1), y, sample.weights)
    if fit is None:
        return None
    owners = np.repeat(np.arange(len(sample.clues)), [len(clue.terms) for clue in sample.clues])
    parts, shares = [], {}
    for place in np.unique(owners[fit.slopes != 0]):
        clue, its = sample.clues[place], owners == place
        parts.append((clue, fit.slopes[its] @ clue.terms))
        shares[clue.feature.label] = fit.shares[its].sum() / fit.shares.sum()
    return _Index(parts, fit, shares)


class _Tree:
    """A partition of the sample by its most telling clues and by a linear index."""

    def __init__(
        self, sample: Sample, y: np.ndarray, levels: bool, index: _Index | None, most: int = 40
    ) -> None:
        self._sample, self._index = sample, index
        picked = candidates(sample.clues, sample.rows, y, levels)
        self._inputs = [(sample.clues[place], bins) for place, bins in picked.items()]
        if index is not None:
            fitted = index(lambda _: sample.rows)
            self._cuts = np.quantile(fitted, np.arange(1, BINS) / BINS)
        inputs = self._read(lambda _: sample.rows)
        self.nodes: Partition = grow(inputs, y, levels, len(sample.clues), most)

    def _read(self, cases: Cases) -> np.ndarray:
        inputs = [bins[cases(clue)] for clue, bins in self._inputs]
        if self._index is not None:
            inputs.append(np.searchsorted(self._cuts, self._index(cases)))
        return np.array(inputs)

    def shares(self, cells: np.ndarray, count: int) -> np.ndarray:
        """(nodes, count): how each node's weight is spread over the rows' cells."""
        weights = self._sample.weights
        sums = np.array([np.bincount(cells[rows], weights[rows], count) for rows in self.nodes.members])
        return sums / sums.sum(axis=1, keepdims=True)

    def chances(self, shares: np.ndarray) -> np.ndarray:
        sizes = [effective_rows(self._sample.weights[rows]) for rows in self.nodes.members]
        return chances(self.nodes, shares, sizes)

    def judge(self, unrealistic: np.ndarray) -> Judge:
        """From a verdict for each node and point."""
        told = self._sample.information
        for (clue, _), information in zip(self._inputs, self.nodes.information, strict=False):
            told[clue.feature.label] += information
        if self._index is not None:
            _credit(told, self._index, self.nodes.information[-1])
        if not self.nodes.splits:
            return lambda cases: unrealistic
        return lambda cases: unrealistic[self.nodes.leaves(self._read(cases))]


def _credit(told: defaultdict[str, float], index: _Index, information: float) -> None:
    for label, share in index.shares.items():
        told[label] += share * information


def _levels(sample: Sample, bins: np.ndarray, points: np.ndarray, weights: np.ndarray) -> Judge:
    """`weights` are the points' in all of X, where a rare level is counted better than in the sample."""
    commonest = bins == np.bincount(bins).argmax()
    tree = _Tree(sample, bins, True, _index(sample, commonest.astype(float)))
    shares = tree.shares(bins, max(bins.max(), points.max()) + 1)
    if weights.sum() > 0 and np.isin(bins, points).all():
        shares[0] = np.bincount(points, weights / weights.sum(), shares.shape[1])
    return tree.judge(tree.chances(shares)[:, points] < TAIL * (1 - 1e-9))


def _scalings(values: np.ndarray, rows: int) -> Iterator[np.ndarray]:
    """Where a number may be linear in the others: on its own scale or, if skewed, as normal scores."""
    from scipy.special import ndtri

    scaled = tamed(values, rows)
    yield scaled
    centred = scaled[:rows] - scaled[:rows].mean()
    if abs(np.mean(centred**2 * centred)) > 0.5 * np.mean(centred**2) ** 1.5:
        rising = np.sort(values[:rows])
        ranks = np.searchsorted(rising, values) + np.searchsorted(rising, values, "right")
        scores = ndtri((ranks + 1) / (2 * rows + 2))
        yield np.where(values < rising[0], -np.inf, np.where(values > rising[-1], np.inf, scores))


def _outside(index: _Index, bounds: np.ndarray, cases: Cases) -> np.ndarray:
    """`bounds` (2, points) are the highest and lowest predictions that suit each point; NaN suits all."""
    predicted = index(cases)[:, None]
    return (predicted > bounds[0]) | (predicted < bounds[1])


def _numbers(sample: Sample, values: np.ndarray, points: np.ndarray, axis: Axis) -> Judge:
    count = len(values)
    for scaled in _scalings(np.append(values, points), count):
        index = _index(sample, scaled[:count])
        if index is not None and (band := _band(sample, scaled[:count], index)) is not None:
            return partial(_outside, index, scaled[count:] - np.where(np.isnan(points), np.nan, band))
    tree = _Tree(sample, values, False, index)
    # Marks beside the grid's own carry what a node says of the middle out to the tails.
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
    too_low = np.minimum.accumulate(tree.chances(below)[:, ::-1], axis=1)[:, ::-1] < tail
    too_high = np.minimum.accumulate(tree.chances(above), axis=1) < tail
    return tree.judge((too_low | too_high)[:, place] & ~np.isnan(points))


def _band(sample: Sample, y: np.ndarray, index: _Index) -> np.ndarray | None:
    """(2, 1): the central range of the residuals, if it is the same for all rows."""
    residuals, weights = index.fit.residuals, sample.weights
    if (
        quantile_bins(y, BINS).max() < BINS // 2
        or _Tree(sample, residuals, False, index, most=1).nodes.splits
    ):
        return None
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
    _credit(sample.information, index, -np.log(unexplained) / 2)
    return band[:, None]
