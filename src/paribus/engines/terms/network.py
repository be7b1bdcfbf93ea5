"""A network's later layers, on few enough rows at a time to stay in the cache."""

import numpy as np

from paribus.data.rows import even_slices
from paribus.engines.compiled import network as compiled
from paribus.models.network import Layers

_CACHED_CELLS = 49_152


def forward(layers: Layers, by_row: np.ndarray, by_point: np.ndarray) -> np.ndarray:
    """The last sums (outputs, rows, points), where the first are (rows, units) plus (points, units)."""
    activation = compiled.ACTIVATIONS.index(layers.activation)
    by_row, by_point = np.ascontiguousarray(by_row), np.ascontiguousarray(by_point)
    widths = [len(weights) for weights in layers.weights]
    most = max(_CACHED_CELLS // max(widths), 256)
    activations = [np.empty((most, width)) for width in widths]
    sums = [np.empty((most, len(bias))) for bias in layers.biases]
    found = np.empty((len(layers.biases[-1]), len(by_row), len(by_point)))
    for points in even_slices(len(by_point), most):
        n_points = points.stop - points.start
        for rows in even_slices(len(by_row), most // n_points):
            count = (rows.stop - rows.start) * n_points
            first, second = by_row[rows], by_point[points]
            for weights, bias, active, total in zip(
                layers.weights, layers.biases, activations, sums, strict=True
            ):
                compiled.activate_pairs(first, second, activation, active)
                first, second = np.dot(active[:count], weights, out=total[:count]), bias[None]
            found[:, rows, points] = first.T.reshape(len(found), -1, n_points)
    found += layers.biases[-1][:, None, None]
    return found
