"""A network's later layers, on few enough rows at a time to stay in the cache."""

import numpy as np

from paribus.data.rows import even_slices
from paribus.engines.compiled import network as compiled
from paribus.engines.terms.sweeps import Line, SweptSums
from paribus.models.terms import Layers

_CACHED_CELLS = 49_152
_FEWEST_ROWS = 256  # in a product of matrices
_POINTS_FOR_RAMPS = 6
_MOST_FUSED_OUTPUTS = 2  # of a third and last layer, which the kernel then computes along with the second


def forward(layers: Layers, first: SweptSums, rows: slice) -> np.ndarray:
    """From the first layer's sums to the last layer's, (outputs, rows, points)."""
    by_row, line = np.ascontiguousarray(first.by_row[rows]), first.line
    if layers.activation == "relu" and line is not None and len(line.points) >= _POINTS_FOR_RAMPS:
        found = _along_line(layers, by_row, line)
        return found.reshape(len(found), len(by_row), -1)
    by_point = np.zeros((1, by_row.shape[1])) if first.by_point is None else first.by_point
    return _at_each_point(layers, by_row, np.ascontiguousarray(by_point))


def _at_each_point(layers: Layers, by_row: np.ndarray, by_point: np.ndarray) -> np.ndarray:
    most = max(_CACHED_CELLS // max(map(len, layers.weights)), _FEWEST_ROWS)
    scratch = _Scratch(layers, min(most, len(by_row) * len(by_point)))
    found = np.empty((len(layers.biases[-1]), len(by_row), len(by_point)))
    for points in even_slices(len(by_point), most):
        n_points = points.stop - points.start
        for rows in even_slices(len(by_row), most // n_points):
            compiled.activate_pairs(by_row[rows], by_point[points], scratch.activation, scratch.inputs[0])
            last = scratch.run(0, (rows.stop - rows.start) * n_points)
            found[:, rows, points] = last.T.reshape(len(found), -1, n_points)
    return found


def _along_line(layers: Layers, by_row: np.ndarray, line: Line) -> np.ndarray:
    """For relu: the second layer's sums are piecewise linear in the feature, with a kink for each unit."""
    order = np.argsort(line.points, kind="stable")
    points, weights, n_layers = line.points[order], layers.weights[0], len(layers.weights)
    starts = by_row
    if line.starts is not None:
        starts = np.add(starts[:, None], line.starts, order="C").reshape(-1, len(weights))
    is_on = (starts + line.slopes * points[0] > 0).astype(float)
    gradients = is_on @ (line.slopes[:, None] * weights)
    intercepts = np.multiply(is_on, starts, out=is_on) @ weights + layers.biases[0]
    turns = np.empty((3, max(len(points), len(weights))), np.intp)
    floor = -np.inf if n_layers == 1 else 0.0  # the last layer has no relu

    def ramps(rows: slice, last_weights: np.ndarray, out: np.ndarray) -> None:
        first = intercepts[rows], gradients[rows]
        compiled.ramps(starts[rows], line.slopes, points, weights, floor, last_weights, *first, turns, out)

    found = np.empty((len(starts) * len(points), len(layers.biases[-1])))
    if n_layers == 1:
        ramps(slice(None), np.empty((0, 0)), found)
    elif n_layers == 2 and found.shape[1] <= _MOST_FUSED_OUTPUTS:
        ramps(slice(None), np.ascontiguousarray(layers.weights[1].T), found)
        found += layers.biases[1]
    else:
        most = -(-max(_CACHED_CELLS // max(map(len, layers.biases)), _FEWEST_ROWS) // len(points))
        scratch = _Scratch(layers, min(most, len(starts)) * len(points))
        for rows in even_slices(len(starts), most):
            ramps(rows, np.empty((0, 0)), scratch.inputs[1])
            cells = found[rows.start * len(points) : rows.stop * len(points)]
            cells[:] = scratch.run(1, len(cells))
    sums = found.T.reshape(-1, len(starts), len(points))
    return sums if (np.diff(order) > 0).all() else sums.take(np.argsort(order), axis=2)


class _Scratch:
    """Each layer's inputs and sums, for up to `most` rows."""

    def __init__(self, layers: Layers, most: int) -> None:
        self.layers, self.activation = layers, compiled.ACTIVATIONS.index(layers.activation)
        self.inputs = [np.empty((most, len(weights))) for weights in layers.weights]
        self.sums = [np.empty((most, len(bias))) for bias in layers.biases]

    def run(self, first_layer: int, count: int) -> np.ndarray:
        """From the first rows of a layer's inputs to the last layer's sums."""
        weights, biases = self.layers.weights, self.layers.biases
        for layer in range(first_layer, len(weights)):
            sums = np.dot(self.inputs[layer][:count], weights[layer], out=self.sums[layer][:count])
            if layer + 1 < len(weights):
                compiled.activate_pairs(sums, biases[layer][None], self.activation, self.inputs[layer + 1])
        return sums + biases[-1]
