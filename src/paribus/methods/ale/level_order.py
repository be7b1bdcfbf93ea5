"""An order for a feature's levels in which neighbours have similar rows, so that ALE's steps are short."""

from functools import cached_property

import numpy as np

from paribus.data.axes import Feature, match_points
from paribus.data.columns import Column
from paribus.data.distributions import Distribution
from paribus.data.features import feature_column
from paribus.data.rows import Block
from paribus.methods.study import Study

_CELLS = 2_000_000  # of the table, beyond which its rows are sampled
_QUANTILES = 100


class LevelOrder:
    def __init__(self, study: Study) -> None:
        self._study = study

    @cached_property
    def _rows(self) -> Block:
        sample = self._study.data.sample
        most = max(_CELLS // len(sample.table.names), 2_000)
        return sample if len(sample) <= most else sample.draw(most, self._study.seed)

    @cached_property
    def _binned(self) -> dict[Feature, tuple[np.ndarray, bool]]:
        """For each feature: each row's bin, 0 for missing, and whether the bins have an order."""
        binned = {}
        for feature in self._study.catalogue.everything(identifiers=False):
            column = feature_column(self._rows.table, feature, keep=False)
            found = Distribution.of(column, self._rows.weights)
            if not len(found.values):
                continue
            if feature.as_levels or column.levels is not None:
                commonest = found.values.take(np.argsort(-found.weights, kind="stable")[: 10 * _QUANTILES])
                binned[feature] = match_points(commonest, column) + 1, False
            else:
                cuts = found.values.data[np.unique(found.ranks(np.linspace(0, 1, _QUANTILES)))]
                binned[feature] = np.where(column.missing, 0, np.searchsorted(cuts, column.data) + 1), True
        return binned

    def arrange(self, feature: Feature, levels: Column) -> Column:
        """By classical scaling to one dimension of the distances between the levels' other features."""
        if len(levels) < 3:
            return levels
        from scipy.spatial.distance import pdist, squareform

        level = match_points(levels, feature_column(self._rows.table, feature, keep=False)) + 1
        distances = np.zeros(len(levels) * (len(levels) - 1) // 2)
        for other, (bins, ordered) in self._binned.items():
            if not set(other.positions) & set(feature.positions):
                width = bins.max() + 1
                table = np.bincount(level * width + bins, self._rows.weights, (len(levels) + 1) * width)
                table = table.reshape(-1, width)[1:]
                shares = table / np.maximum(table.sum(axis=1, keepdims=True), np.finfo(float).tiny)
                distances += (
                    pdist(shares.cumsum(axis=1), "chebyshev") if ordered else pdist(shares, "cityblock") / 2
                )
        if not distances.any():
            return levels
        squares = squareform(distances**2)
        centred = squares - squares.mean(axis=0) - squares.mean(axis=1, keepdims=True) + squares.mean()
        place = np.linalg.eigh(-centred)[1][:, -1].round(10)
        # The direction is arbitrary, so take the one nearer to the order that the levels had.
        return levels.take(
            np.argsort(place if place @ np.arange(len(place)) ** 2 >= 0 else -place, kind="stable")
        )
