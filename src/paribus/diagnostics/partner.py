"""Which feature explains the vertical scatter in a plot of SHAP values."""

from collections.abc import Sequence

import numpy as np

from paribus.data.axes import Feature
from paribus.data.columns import Column
from paribus.diagnostics.bins import bin_sums, exact_bins, frequent_bins, quantile_bins, unordered

_ROUNDING = 1e-5  # of the values' size; models may sum in float32
_OWN_BINS, _OTHER_BINS, _LEVELS = 8, 6, 24


def strongest_partner(
    values: np.ndarray, own: int, features: Sequence[Feature], data: tuple[Column, ...]
) -> int | None:
    """The feature that best explains the scatter of `values` (outputs, rows) about their trend, if any does."""
    if values.shape[1] < 3 or len(features) < 2:
        return None
    exact = exact_bins(data[own])[0]
    order = np.argsort(exact, kind="stable")
    scatter = _scatter(values[:, order], exact[order], unordered(data[own], features[own].as_levels))
    if not np.abs(scatter).max() > _ROUNDING * np.abs(values).max():
        return None
    scatter /= np.sqrt(np.mean(scatter**2) * len(scatter))
    count = int(np.clip(np.sqrt(len(order)) / 4, 2, _OWN_BINS))
    stretches = _coarse(features[own], data[own], count)[order]
    scores = np.full(len(features), -np.inf)
    for other, (feature, column) in enumerate(zip(features, data, strict=True)):
        if other != own:
            bins = _coarse(feature, column, min(count, _OTHER_BINS))[order]
            scores[other] = _excess(scatter, stretches * (bins.max() + 1) + bins)
    chance = _excess(scatter, stretches)
    best = int(scores.argmax())
    return best if scores[best] - chance > 4 else None


def _coarse(feature: Feature, column: Column, count: int) -> np.ndarray:
    if unordered(column, feature.as_levels):
        return frequent_bins(exact_bins(column)[0], _LEVELS, 2)
    return quantile_bins(column.floats(), count)


def _scatter(values: np.ndarray, bins: np.ndarray, levels: bool) -> np.ndarray:
    """What is left of values, sorted by their exact bins, once their own feature has had its say."""
    sizes = np.bincount(bins)
    within = values - (bin_sums(bins, values) / np.maximum(sizes, 1))[:, bins]
    if levels or np.mean(sizes[bins] > 1) > 0.5:
        return within
    # A running median of three follows any steps and slopes exactly; what it leaves are peaks and troughs.
    before, here, after = values[:, :-2], values[:, 1:-1], values[:, 2:]
    peaks = (here - before) * (here - after) > (_ROUNDING * np.abs(values).max()) ** 2
    if peaks.mean(axis=1).max() < 0.03:
        return within
    return np.pad(here - (before + after) / 2, ((0, 0), (1, 1)))


def _excess(scatter: np.ndarray, cells: np.ndarray) -> float:
    """The sum of squares that the cells' means explain, less what chance would."""
    sizes = np.maximum(np.bincount(cells), 1)
    return float(((bin_sums(cells, scatter) ** 2 - 1.5 * bin_sums(cells, scatter**2)) / sizes).sum())
