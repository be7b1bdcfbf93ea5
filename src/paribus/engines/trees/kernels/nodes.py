"""A forest's nodes as kernels take them, and the plain walk from root to leaf."""

from typing import NamedTuple

import numpy as np

from paribus.engines.trees.kernels.vectors import at, at_most, at_most_or_missing
from paribus.runtime.jit import helper, kernel


class Nodes(NamedTuple):
    """The arrays of a `Forest`."""

    column: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    missing_left: np.ndarray
    level_set: np.ndarray
    level_bits: np.ndarray
    value: np.ndarray
    roots: np.ndarray
    first_margin: np.ndarray


@helper
def level_set(nodes: Nodes, node: int) -> int:
    return nodes.level_set[at(node)] if len(nodes.level_bits) else -1


@helper
def goes_left(nodes: Nodes, node: int, value: float) -> bool:
    levels = level_set(nodes, node)
    if levels < 0:
        return (value <= nodes.threshold[at(node)]) | ((value != value) & nodes.missing_left[at(node)])
    if not (value >= 0 and value < 32 * nodes.level_bits.shape[1]):
        return nodes.missing_left[at(node)]
    return (nodes.level_bits[at(levels), at(int(value) >> 5)] >> (int(value) & 31)) & 1 == 1


@helper
def _child(nodes: Nodes, node: int, left: bool) -> int:
    """Without a branch, which the CPU could not predict."""
    return nodes.right[at(node)] + left * (nodes.left[at(node)] - nodes.right[at(node)])


@kernel
def deepest(nodes: Nodes, pending: np.ndarray) -> int:
    """The greatest depth, or one too large for `pending`, which is (limit + 2, 2)."""
    most = 0
    for root in nodes.roots:
        pending[0, 0], pending[0, 1], top = root, 0, 1
        while top:
            top -= 1
            node, depth = pending[top, 0], pending[top, 1]
            while nodes.column[at(node)] >= 0:
                depth += 1
                if depth + 1 >= len(pending):
                    return depth
                pending[top, 0], pending[top, 1] = nodes.right[at(node)], depth
                node, top = nodes.left[at(node)], top + 1
            most = max(most, depth)
    return most


@kernel
def walk(nodes: Nodes, columns: np.ndarray, margins: np.ndarray) -> None:
    """Add each row's leaves to (margins, rows), the plain way. `columns` is (columns, rows)."""
    for tree in range(len(nodes.roots)):
        for row in range(columns.shape[1]):
            node = nodes.roots[tree]
            while nodes.column[at(node)] >= 0:
                left = goes_left(nodes, node, columns[at(nodes.column[at(node)]), at(row)])
                node = _child(nodes, node, left)
            for k in range(nodes.value.shape[1]):
                margins[at(nodes.first_margin[tree] + k), at(row)] += nodes.value[at(node), at(k)]


@helper
def points_left(nodes: Nodes, node: int, points: np.ndarray, start: int, count: int) -> int:
    """Bit i says whether points[start + i] goes left. Those from `count` on mean nothing."""
    if level_set(nodes, node) >= 0:
        word = 0
        for point in range(count):
            word |= int(goes_left(nodes, node, points[at(start + point)])) << point
        return word
    if nodes.missing_left[at(node)]:
        return at_most_or_missing(points, start, nodes.threshold[at(node)])
    return at_most(points, start, nodes.threshold[at(node)])
