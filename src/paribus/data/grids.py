"""Choosing the values that a feature is set to."""

from typing import Any

import numpy as np

from paribus.data.axes import Axis, Feature
from paribus.data.bins import quantile_ranks
from paribus.data.columns import Column
from paribus.data.distributions import FEW_VALUES, Distribution
from paribus.data.features import listed, setting_for
from paribus.data.tables import Table
from paribus.data.tables.coded import is_code
from paribus.runtime import limits

Percentiles = tuple[float, float] | None  # None is the default range, which bends to suit the column

_DEFAULT_RANGE = (0.01, 0.99)
CURVE_POINTS, PAIR_POINTS = 100, 30
_HISTOGRAM_BINS = 50


def check_percentiles(percentiles: Any) -> None:
    if percentiles is None:
        return
    try:
        low, high = percentiles
        valid = 0 <= low < high <= 1
    except (TypeError, ValueError):
        valid = False
    if not valid:
        raise ValueError(
            f"percentiles is {percentiles!r}; pass two rising shares in [0, 1], such as (0.05, 0.95)."
        )


def central(finite: Distribution, percentiles: Percentiles) -> slice:
    """Which of the distinct values lie within the percentiles."""
    shares = _DEFAULT_RANGE if percentiles is None else percentiles
    low, high = finite.ranks(shares)
    commonest = int(finite.weights.argmax())
    dominant = finite.weights[commonest] > 0.94 * finite.cumulative[-1]
    if len(finite.weights) > 1 and (low == high or (dominant and percentiles is None)):
        # One value, usually zero, would crowd the others out; take the percentiles of those.
        ends = finite.ranks_without(commonest, shares)
        low, high = min(ends[0], commonest), max(ends[1], commonest)
    return slice(low, high + 1)


def choose_points(feature: Feature, found: Distribution, count: int, percentiles: Percentiles) -> Column:
    """All levels, a column's few distinct values, or `count` even steps over its central range."""
    points = found.values
    if feature.as_levels or points.levels is not None:
        limits.check(
            len(points), limits.LEVELS, f"{feature.label!r} has", "levels", "leave it out, or pass grid="
        )
    elif len((finite := found.finite()).values):
        points = finite.values
        if len(points) > count or percentiles is not None:
            inside = points.take(central(finite, percentiles))
            points = inside if len(points) <= count else even_steps(inside, count)
    return points.with_missing_last() if found.missing else points


def quantile_points(feature: Feature, found: Distribution, count: int, percentiles: Percentiles) -> Column:
    """As `choose_points`, with up to `count` of the data's own values, which cut its weight evenly."""
    finite = found.finite()
    if feature.as_levels or found.values.levels is not None or len(finite.values) <= count:
        return choose_points(feature, found, count, percentiles)
    inside = finite.only(central(finite, percentiles))
    ranks = np.union1d(0, quantile_ranks(inside, count - 1))
    if len(ranks) > count:  # a value that holds most of the weight has added points of its own
        ranks = ranks[np.linspace(0, len(ranks) - 1, count).round().astype(int)]
    points = inside.values.take(ranks)
    return points.with_missing_last() if found.missing else points


def even_steps(values: Column, count: int) -> Column:
    data = values.data
    if data.dtype.kind == "f":
        steps = np.linspace(float(data[0]), float(data[-1]), count)
        return values.holding(np.unique((steps.round() if values.whole else steps).astype(data.dtype)))
    # In integers, from the first value: a float cannot tell large ones apart.
    if values.kind == "number":
        ticks, unit = data if data.dtype == np.uint64 else data.astype(np.int64), 1
    else:
        ticks = data.view(np.int64)
        unit = max(int(np.gcd.reduce(np.diff(ticks))), 1)  # days stay whole days
    first, span, gaps = int(ticks[0]), (int(ticks[-1]) - int(ticks[0])) // unit, max(count - 1, 1)
    chosen = [first + unit * ((2 * span * step + gaps) // (2 * gaps)) for step in range(count)]
    return values.holding(np.unique(np.array(chosen, ticks.dtype)).astype(data.dtype))


def given_points(feature: Feature, found: Distribution, values: Any) -> Column:
    """The user's own values, in their order but for missing, which goes last."""
    items = list(values) if isinstance(values, np.ndarray) else listed(values)
    limits.check(len(items), limits.GRID_POINTS, f"grid: {feature.label!r} has", "points", "pass fewer")
    try:
        points = found.values.like(item.item() if isinstance(item, np.str_) else item for item in items)
    except (TypeError, ValueError) as error:
        kind = found.values.kind
        raise ValueError(
            f"grid: {feature.label!r} holds {kind}s, and {items[:5]} do not suit it: {error}."
        ) from None
    if not len(points):
        raise ValueError(f"grid: {feature.label!r} has no values; pass at least one.")
    known = found.values.levels
    has_new_level = known is not None and 0 < len(known) <= points.data.max()
    if has_new_level and known is not None and (feature.dummies or all(isinstance(k, bool) for k in known)):
        raise ValueError(f"grid: {items} are not all levels of {feature.label!r}, which has {list(known)}.")
    gaps = points.missing
    if points.missing_code is not None:
        gaps = gaps | is_code(points.data, points.missing_code)
    present = points.take(~gaps)
    return present.with_missing_last() if len(present) < len(points) else present


def make_axis(
    table: Table, feature: Feature, points: Column, found: Distribution, *, steps: bool = False
) -> Axis:
    """Set a grid beside the distribution of the data."""
    setting = setting_for(table, feature, points)
    weights = np.zeros(len(points))
    present = np.flatnonzero(~points.missing)
    weights[len(present) :] = found.missing
    if feature.as_levels or points.levels is not None or not len(present) or not len(found.values):
        weight_of = dict(zip(found.values.values().tolist(), found.weights, strict=True))
        weights[present] = [weight_of.get(value, 0.0) for value in points.values()[present].tolist()]
        return Axis(feature, points, setting, weights)
    present = present[np.isfinite(points.data[present])]
    if not len(present):
        return Axis(feature, points, setting, weights)
    order = present[np.argsort(points.data[present], kind="stable")]
    rising = points.data[order]
    if points.kind == "number" and found.values.data.dtype.kind == "f":
        rising = rising.astype(found.values.data.dtype)  # or searching would copy all the values
    gaps = rising[1:] - rising[:-1]
    middles = rising[:-1] + (gaps / 2 if rising.dtype.kind == "f" else gaps // 2)
    weights[order] = found.weight_between(np.concatenate([rising[:1], middles, rising[-1:]]))
    trimmed = max(1 - weights[order].sum() / found.cumulative[-1], 0)
    edges = _histogram_edges(rising[0], rising[-1], found)
    histogram = edges, found.weight_between(edges)
    return Axis(feature, points, setting, weights, histogram=histogram, trimmed=trimmed, steps=steps)


def _histogram_edges(low: Any, high: Any, found: Distribution) -> np.ndarray:
    data = found.values.data
    if data.dtype.kind in "Mm":
        return low + (high - low) * np.linspace(0, 1, _HISTOGRAM_BINS + 1)
    inside = data[np.searchsorted(data, low) : np.searchsorted(data, high, side="right")]
    low, high = float(low), float(high)
    whole = len(inside) <= FEW_VALUES and (inside % 1 == 0).all() and high - low < 2**40
    if 1 < len(inside) <= _HISTOGRAM_BINS and not (whole and high - low < 2 * _HISTOGRAM_BINS):
        return _bin_for_each(inside.astype(np.float64), high - low)
    if whole:
        # Each bin holds the same number of integers, or the bars would form a comb.
        width = (high - low) // (2 * _HISTOGRAM_BINS) + 1
        return low - 0.5 + width * np.arange((high - low) // width + 2)
    edges = np.linspace(low, high, _HISTOGRAM_BINS + 1)
    return edges.astype(data.dtype) if data.dtype.kind == "f" else edges


def _bin_for_each(values: np.ndarray, span: float) -> np.ndarray:
    """Edges that put each value in the middle of a bin of its own, with empty bins between."""
    gaps = np.diff(values)
    nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    halves = np.minimum(nearest, span / (2 * _HISTOGRAM_BINS)) / 2
    return np.unique([values - halves, values + halves])
