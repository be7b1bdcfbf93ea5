"""Any column as a few integer bins, and sums within them."""

import numpy as np

from paribus.data.columns import Column

MISSING = 0  # the bin of missing values


def unordered(column: Column, as_levels: bool) -> bool:
    """Whether neighbouring values need have nothing in common."""
    return not column.ordered and (as_levels or column.kind == "level")


def exact_bins(column: Column) -> tuple[np.ndarray, np.ndarray]:
    """A bin for each distinct value, rising from 1, and those values."""
    bins = np.full(len(column), MISSING)
    values, found = np.unique(column.data[~column.missing], return_inverse=True)
    bins[~column.missing] = found + 1
    return bins, values


def quantile_bins(values: np.ndarray, count: int) -> np.ndarray:
    """Rising bins from 1 to at most `count`, as full as ties allow, for floats with NaN."""
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    rising = values[order]
    starts = np.flatnonzero(rising[1:] != rising[:-1]) + 1
    if len(starts) >= count:
        # A value that fills several bins gets one, and the others share the rest.
        sizes = np.diff(starts, prepend=0, append=len(order))
        filled = np.cumsum(np.minimum(sizes, len(order) // count + 1))
        cuts = np.searchsorted(filled, np.arange(1, count) * filled[-1] / count)
        starts = starts[np.unique(np.minimum(cuts, len(starts) - 1))]
    bins = np.full(len(values), MISSING)
    bins[order] = np.repeat(np.arange(1, len(starts) + 2), np.diff(starts, prepend=0, append=len(order)))
    return bins


def frequent_bins(bins: np.ndarray, count: int, least: int = 1) -> np.ndarray:
    """Keep the `count` fullest bins of at least `least` rows, numbered by size from 1; pool the others."""
    sizes = np.bincount(bins, minlength=1)
    sizes[MISSING] = 0
    kept = np.argsort(-sizes, kind="stable")[: min(count, np.count_nonzero(sizes >= least))]
    renamed = np.full(len(sizes), len(kept) + 1)
    renamed[kept] = np.arange(1, len(kept) + 1)
    renamed[MISSING] = MISSING
    return renamed[bins]


def bin_sums(bins: np.ndarray, values: np.ndarray) -> np.ndarray:
    """From (series, rows) to (series, bins)."""
    return np.array([np.bincount(bins, series) for series in values])
