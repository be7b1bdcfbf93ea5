"""SHAP values as the mean and spread of each range or level, in place of single rows."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from paribus.data.axes import Axis
from paribus.diagnostics.strata import FEWEST_ROWS, LevelStrata, Ranges
from paribus.reporting.axes import Axes
from paribus.results.shap import ShapValues

_MOST_BINS, _ROWS_A_BIN = 24, 25


@dataclass(frozen=True, eq=False)
class ShapSummary:
    axis: Axis  # a point for each bin that has enough of the rows explained
    names: tuple[str, ...]
    mean: np.ndarray  # (outputs, bins)
    deviation: np.ndarray  # the standard deviation within each bin


def summarise_shap(shap: ShapValues, name: Hashable, axes: Axes) -> ShapSummary | None:
    """None if no bin has enough rows."""
    position, strata = shap.position(name), axes.strata(name)
    values = shap.values[:, :, position]
    if isinstance(strata, Ranges):
        count = int(np.clip(values.shape[1] // _ROWS_A_BIN, 3, _MOST_BINS))
        strata = strata.merged(strata.quantile_cuts(count))
    weights = np.ones(values.shape[1]) if shap.weights is None else shap.weights
    members = strata.assign(shap.data[position]) == np.arange(len(strata))[:, None]  # (bins, rows)
    kept = np.flatnonzero(members @ (weights > 0).astype(int) >= FEWEST_ROWS)
    if isinstance(strata, LevelStrata):
        kept = np.intersect1d(kept, strata.named)
    if name in shap.dropped or not len(kept):
        return None
    shares = members[kept] * weights / (members[kept] @ weights)[:, None]
    mean = values @ shares.T
    return ShapSummary(
        axis=axes.at(name, strata.points.take(kept)),
        names=tuple(strata.names[place] for place in kept),
        mean=mean,
        deviation=np.sqrt(np.maximum(values**2 @ shares.T - mean**2, 0)),
    )
