"""The columns of a sample, encoded once for estimating how any one of them depends on the others."""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

import numpy as np

from paribus.data.axes import Feature
from paribus.data.columns import Column
from paribus.data.rows import Block
from paribus.data.tables import Table
from paribus.diagnostics.bins import exact_bins, frequent_bins, quantile_bins, unordered

BINS = 32  # of a number, beside the one for missing
FALSE_ALARM = 0.001  # the chance that a search among independent columns finds something
_COARSE_BINS, _MOST_LEVELS, _MOST_DUMMIES = 6, 500, 24
_FEWEST_IN_DUMMY = 10


@dataclass(frozen=True, eq=False)
class Predictor:
    """One column, encoded. Its first entries are the rows to learn from; any others are to be predicted."""

    feature: Feature
    bins: np.ndarray  # (entries,): rising, unless `unordered`
    coarse: np.ndarray  # (entries,): fewer bins, for a test of independence
    n_coarse: int
    terms: np.ndarray  # (terms, entries), standardised, for a linear fit
    unordered: bool


# From a predictor to its entry in each case. A case is a row, perhaps with a feature set to a grid point.
Cases = Callable[[Predictor], np.ndarray]


def encode(feature: Feature, column: Column, n_rows: int) -> Predictor:
    """The first `n_rows` entries of the column are the rows to learn from."""
    is_unordered = unordered(column, feature.as_levels)
    if is_unordered:
        bins = coarse = frequent_bins(exact_bins(column)[0], _MOST_LEVELS, 4)
        terms = bins == np.arange(min(bins.max(), _MOST_DUMMIES) + 1)[:, None]
        terms = terms[terms[:, :n_rows].sum(axis=1) >= _FEWEST_IN_DUMMY]
    else:
        values = column.floats()
        bins = quantile_bins(values, BINS)
        coarse = -(-bins * _COARSE_BINS // max(bins.max(), _COARSE_BINS))
        terms = winsorised(values, n_rows)[None]
        if column.missing[:n_rows].sum() >= _FEWEST_IN_DUMMY:
            terms = np.vstack([terms, column.missing])
    return Predictor(
        feature=feature,
        bins=bins.astype(np.int16),
        coarse=coarse.astype(np.int16),
        n_coarse=int(coarse.max()) + 1,
        terms=standardised(terms, n_rows),
        unordered=is_unordered,
    )


def standardised(terms: np.ndarray, n_rows: int) -> np.ndarray:
    """Those of (terms, entries) that vary over the first rows, with mean 0 and variance 1 there."""
    centred = terms - terms[:, :n_rows].mean(axis=1, keepdims=True)
    sizes = np.sqrt(np.mean(centred[:, :n_rows] ** 2, axis=1))
    return (centred[sizes > 1e-9] / sizes[sizes > 1e-9, None]).astype(np.float32)


def median_and_radius(values: np.ndarray) -> tuple[float, float]:
    """The median, and how far from it a value may be before it is an outlier; 0 if nothing varies."""
    finite = np.sort(values[np.isfinite(values)])
    if not len(finite):
        return 0.0, 0.0
    low, median, high = finite[(np.array([0.025, 0.5, 0.975]) * len(finite)).astype(int)]
    return median, 1.5 * (high - low) or finite[-1] - finite[0]


def winsorised(values: np.ndarray, n_rows: int) -> np.ndarray:
    """From -1 to 1, in units of the first rows' radius: outliers are clipped, and missing is the median."""
    median, radius = median_and_radius(values[:n_rows])
    if not radius:
        return np.zeros(len(values))
    filled = np.where(np.isnan(values), median, values)
    return (np.clip(filled, median - radius, median + radius) - median) / radius


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The predictors and rows from which one feature's distribution is learned."""

    predictors: Sequence[Predictor]
    rows: np.ndarray  # rising entries of the predictors
    weights: np.ndarray  # (rows,), summing to 1
    # By label, what each predictor tells of the feature, in nats a row. It fills as models are fitted.
    information: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))

    @classmethod
    def of(cls, table: Table, entries: np.ndarray, weights: np.ndarray) -> "TrainingSet":
        """Of the columns that vary. `entries` are rows of the table, and the first have these weights."""
        count = len(weights)
        predictors = (
            encode(Feature(name, (position,)), column.take(entries), count)
            for position, name in enumerate(table.names if count else ())
            if (column := table.try_read(position)) is not None
        )
        varying = [predictor for predictor in predictors if np.ptp(predictor.bins[:count])]
        return cls(varying, np.arange(count), weights / (weights.sum() or 1))

    def cases(self, _: Predictor) -> np.ndarray:
        """Its own rows, as `Cases`."""
        return self.rows

    def only(self, kept: np.ndarray) -> "TrainingSet":
        """Some of the rows, with the same record of information."""
        return replace(self, rows=self.rows[kept], weights=self.weights[kept] / self.weights[kept].sum())

    def without(self, positions: Collection[int], extra: Sequence[Predictor] = ()) -> "TrainingSet":
        """For learning these columns from the others and any extra predictors, with a new record."""
        others = [one for one in self.predictors if one.feature.positions[0] not in positions]
        return TrainingSet([*others, *extra], self.rows, self.weights)


def effective_rows(weights: np.ndarray) -> float:
    """How many rows of equal weight would tell as much."""
    return float(weights.sum() ** 2 / (weights @ weights))


def weighted_rows(block: Block) -> np.ndarray:
    """The rows that have any weight."""
    return np.flatnonzero(block.weights_or_ones() > 0)


_encoded: WeakKeyDictionary[Block, TrainingSet] = WeakKeyDictionary()
_lock = threading.Lock()


def training_set(block: Block) -> TrainingSet:
    """Of the block's `weighted_rows`, encoded once however many features ask."""
    with _lock:
        if block not in _encoded:
            rows = weighted_rows(block)
            _encoded[block] = TrainingSet.of(block.table, rows, block.weights_or_ones()[rows])
        return _encoded[block]
