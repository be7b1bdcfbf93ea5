"""Which feature explains the vertical scatter in a plot of SHAP values."""

from collections.abc import Sequence

import numpy as np

from paribus.data.axes import Feature
from paribus.data.columns import Column
from paribus.diagnostics.bins import bin_sums, exact_bins, frequent_bins, quantile_bins, unordered

_ROUNDING = 1e-5  # of the values' size; models may sum in float32
_OWN_BINS, _OTHER_BINS, _LEVELS = 8, 6, 24
_OUTPUTS = 5  # of many classes, only those whose values vary most count


def strongest_partner(
    values: np.ndarray, own: int, features: Sequence[Feature], data: tuple[Column, ...]
) -> int | None:
    """The feature that best explains the scatter of `values` (outputs, rows) about their trend, if any."""
    if values.shape[1] < 3 or len(features) < 2:
        return None
    if len(values) > _OUTPUTS:
        values = values[np.argsort(-values.var(axis=1), kind="stable")[:_OUTPUTS]]
    exact = exact_bins(data[own])[0]
    order = np.argsort(exact, kind="stable")
    x = None if unordered(data[own], features[own].as_levels) else data[own].floats()[order]
    scatter = _scatter(values[:, order], exact[order], x)
    if not scatter.any():
        return None
    # Where rows are sparse, a bend in the trend passes for scatter; no few rows may decide.
    limit = np.quantile(np.abs(scatter[scatter != 0]), 0.9)
    scatter = np.clip(scatter / limit, -1, 1)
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
    # Scores are in variances of the scatter, of which chance adds a few.
    return best if scores[best] - chance > 4 else None


def _coarse(feature: Feature, column: Column, count: int) -> np.ndarray:
    if unordered(column, feature.as_levels):
        return frequent_bins(exact_bins(column)[0], _LEVELS, 2)
    return quantile_bins(column.floats(), count)


def _scatter(values: np.ndarray, bins: np.ndarray, x: np.ndarray | None) -> np.ndarray:
    """What is left of values, sorted by their exact bins, after the trend along their own feature."""
    noise = _ROUNDING * np.abs(values).max()
    sizes = np.bincount(bins)
    means = (bin_sums(bins, values) / np.maximum(sizes, 1))[:, bins]
    scatter = values - means
    if x is not None:
        # A row that shares its value with no other is held against the line between its neighbours.
        finite = np.isfinite(x)
        alone = np.flatnonzero((sizes[bins[1:-1]] == 1) & finite[:-2] & finite[2:]) + 1
        alone = alone[x[alone + 1] > x[alone - 1]]
        rises, falls = values[:, alone] - means[:, alone - 1], values[:, alone] - means[:, alone + 1]
        # Steps and slopes, however steep, make hardly any peaks or troughs; scatter makes many.
        if np.count_nonzero((rises * falls > noise**2).any(axis=0)) > 0.03 * len(alone):
            along = (x[alone] - x[alone - 1]) / (x[alone + 1] - x[alone - 1])
            scatter[:, alone] = (1 - along) * rises + along * falls
    return np.where(np.abs(scatter) > noise, scatter, 0)


def _excess(scatter: np.ndarray, cells: np.ndarray) -> float:
    """The sum of squares that the cells' means explain, less what chance would."""
    sizes = np.maximum(np.bincount(cells), 1)
    return float(((bin_sums(cells, scatter) ** 2 - 1.5 * bin_sums(cells, scatter**2)) / sizes).sum())
