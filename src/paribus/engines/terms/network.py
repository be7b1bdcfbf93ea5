"""A network's later layers, on few enough rows at a time to stay in the cache."""

import numpy as np

from paribus.data.rows import even_slices
from paribus.engines.compiled import network as compiled
from paribus.engines.terms.sweeps import Line, SweptSums
from paribus.models.terms import Layers

_CACHED_CELLS = 49_152
_FEWEST_ROWS = 256  # in a product of matrices
_POINTS_FOR_RAMPS = 6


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
    points, weights, is_last = line.points[order], layers.weights[0], len(layers.weights) == 1
    starts = by_row
    if line.starts is not None:
        starts = np.add(starts[:, None], line.starts, order="C").reshape(-1, len(weights))
    turns = np.empty((3, max(len(points), len(weights))), np.intp)
    most = -(-max(_CACHED_CELLS // max(map(len, layers.biases)), _FEWEST_ROWS) // len(points))
    scratch = _Scratch(layers, min(most, len(starts)) * len(points))
    second, floor = (scratch.sums[0], -np.inf) if is_last else (scratch.inputs[1], 0.0)
    found = np.empty((len(layers.biases[-1]), len(starts), len(points)))
    on = (starts + line.slopes * points[0] > 0).astype(float)
    gradients = on @ (line.slopes[:, None] * weights)
    intercepts = np.multiply(on, starts, out=on) @ weights + layers.biases[0]
    for rows in even_slices(len(starts), most):
        compiled.ramps(
            starts[rows],
            line.slopes,
            points,
            weights,
            floor,
            intercepts[rows],
            gradients[rows],
            turns,
            second,
        )
        count = (rows.stop - rows.start) * len(points)
        last = second[:count] if is_last else scratch.run(1, count)
        found[:, rows] = last.T.reshape(len(found), -1, len(points))
    return found.take(np.argsort(order), axis=2)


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
