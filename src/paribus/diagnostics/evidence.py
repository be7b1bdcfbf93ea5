"""The columns of a sample, prepared once for estimating how any one of them depends on the others."""

import threading
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from paribus.data.axes import Feature
from paribus.data.columns import Column
from paribus.data.rows import Block
from paribus.diagnostics.bins import exact_bins, frequent_bins, quantile_bins, unordered

BINS = 32  # of a number, beside the one for missing
_COARSE, _LEVELS, _DUMMIES = 6, 500, 24


@dataclass(frozen=True, eq=False)
class Clue:
    """One feature, encoded. Entries beyond the sample's rows stand for points of its grid."""

    feature: Feature
    bins: np.ndarray  # rising, unless `unordered`
    coarse: np.ndarray  # fewer bins, for a test of independence
    width: int  # how many of those
    terms: np.ndarray  # (terms, entries), standardised, for a linear fit
    unordered: bool


def encode(feature: Feature, column: Column, rows: int) -> Clue:
    """The first `rows` entries of the column are the sample."""
    if levels := unordered(column, feature.as_levels):
        bins = coarse = frequent_bins(exact_bins(column)[0], _LEVELS, 4)
        terms = (bins == np.arange(min(bins.max(), _DUMMIES) + 1)[:, None]).astype(float)
        terms = terms[terms.sum(axis=1) >= 10]
    else:
        values = column.floats()
        bins = quantile_bins(values, BINS)
        coarse = -(-bins * _COARSE // max(bins.max(), _COARSE))
        terms = np.array([tamed(values, rows), *[column.missing] * bool(column.missing.sum() >= 10)])
    terms = terms - terms[:, :rows].mean(axis=1, keepdims=True)
    sizes = np.sqrt(np.mean(terms[:, :rows] ** 2, axis=1))
    terms = (terms[sizes > 1e-9] / sizes[sizes > 1e-9, None]).astype(np.float32)
    return Clue(feature, bins.astype(np.int16), coarse.astype(np.int16), coarse.max() + 1, terms, levels)


def tamed(values: np.ndarray, rows: int) -> np.ndarray:
    """Finite numbers of about unit size: outliers are drawn in, and missing is the median."""
    finite = np.sort(values[:rows][np.isfinite(values[:rows])])
    if not len(finite) or finite[0] == finite[-1]:
        return np.zeros(len(values))
    low, middle, high = finite[(np.array([0.025, 0.5, 0.975]) * len(finite)).astype(int)]
    reach = 1.5 * (high - low) or finite[-1] - finite[0]
    return (
        np.clip(np.where(np.isnan(values), middle, values), middle - reach, middle + reach) - middle
    ) / reach


class Evidence:
    """The rows that have weight, and the columns that vary among them."""

    def __init__(self, context: Block) -> None:
        weights = context.weights_or_ones()
        self.rows = np.flatnonzero(weights > 0)
        self.weights = weights[self.rows] / weights.sum()
        table, count = context.table, len(self.rows)
        clues = (
            encode(Feature(name, (position,)), column.take(self.rows), count)
            for position, name in enumerate(table.names if count else ())
            if (column := table.try_read(position)) is not None
        )
        self.clues = [clue for clue in clues if np.ptp(clue.bins)]


_known: WeakKeyDictionary[Block, Evidence] = WeakKeyDictionary()
_lock = threading.Lock()


def evidence_of(context: Block) -> Evidence:
    with _lock:
        if context not in _known:
            _known[context] = Evidence(context)
        return _known[context]
