"""Percentiles of many curves, from a histogram at each point. Histograms add up over blocks and partitions.

A value that lies z scales from its histogram's centre goes to the bin at z / (1 + |z|). So every value has a
bin, and those near the centre are the finest.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

LEVELS = (5, 25, 50, 75, 95)
_WIDEST_BIN = 64  # in the scale that the percentiles call for, times the number of bins


@dataclass(frozen=True, eq=False)
class Histograms:
    """Where the bins lie, for the curves of one set of rows."""

    centres: np.ndarray  # (outputs, 2, points): of the values, and of their changes from the base
    scales: np.ndarray  # likewise
    base: int  # the point from which changes are taken
    n_bins: int  # odd, so that the centre has a bin
    resolution: float  # the least scale

    @classmethod
    def for_pilot(cls, pilot: np.ndarray, mean: np.ndarray, base: int, n_bins: int) -> "Histograms":
        """Placed by the curves (outputs, rows, points) of a few rows, and the size of the mean curve."""
        rising = np.sort(np.stack([pilot, pilot - pilot[..., [base]]], axis=1), axis=2)
        percentiles = np.array([rising[:, :, round((pilot.shape[1] - 1) * level / 100)] for level in LEVELS])
        resolution = 1e-9 * max(np.abs(pilot).max(), np.abs(np.nan_to_num(mean)).max()) or 1e-20
        centres = np.ascontiguousarray(percentiles[LEVELS.index(50)])
        return cls(centres, _scales_for(percentiles, resolution), base, n_bins, resolution)

    def zeros(self) -> np.ndarray:
        """The counts of no rows: (outputs, points, 2, bins)."""
        n_outputs, _, n_points = self.centres.shape
        return np.zeros((n_outputs, n_points, 2, self.n_bins), np.int64)

    def add(self, counts: np.ndarray, curves: Sequence[np.ndarray], weights: np.ndarray) -> None:
        """Count each output's curves (points, rows), whose weights are whole numbers."""
        from paribus.methods.dependence.histogram_kernel import add_to_histograms  # loads numba

        scratch = np.empty((2, len(weights)), np.uint32)
        for by_point, centres, scales, own in zip(curves, self.centres, self.scales, counts, strict=True):
            add_to_histograms(by_point, self.base, weights, centres, scales, own, scratch)

    def read(self, counts: np.ndarray) -> tuple[np.ndarray, "Histograms | None"]:
        """The percentiles (levels, outputs, 2, points); and better bins, if these were too coarse."""
        below = counts.cumsum(axis=-1)
        places = np.array([(below >= below[..., -1:] * (p / 100 - 1e-12)).argmax(axis=-1) for p in LEVELS])
        places = places.swapaxes(2, 3)
        squashed = (2 * places + 1) / self.n_bins - 1
        percentiles = self.centres + self.scales * squashed / (1 - np.abs(squashed))
        if not below[..., -1].all():
            return np.full_like(percentiles, np.nan), None
        widths = (2 / self.n_bins * self.scales / (1 - np.abs(squashed)) ** 2).max(axis=0)
        scales = _scales_for(percentiles, self.resolution)
        is_open_ended = np.isin(places, (0, self.n_bins - 1)).any()
        if not is_open_ended and (widths * self.n_bins <= _WIDEST_BIN * scales).all():
            return percentiles, None
        centres = np.ascontiguousarray(percentiles[LEVELS.index(50)])
        scales = np.ascontiguousarray(np.maximum(scales, widths))
        return percentiles, Histograms(centres, scales, self.base, self.n_bins, self.resolution)


def _scales_for(percentiles: np.ndarray, resolution: float) -> np.ndarray:
    """Half the percentiles' spread; but where they agree, still a share of the height of the whole plot."""
    low, high = percentiles[0], percentiles[-1]
    height = high[:, 0].max(axis=1) - low[:, 0].min(axis=1)  # (outputs,)
    return np.maximum((high - low) / 2, 0.02 * height[:, None, None] + resolution, order="C")
