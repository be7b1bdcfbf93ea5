"""Kernels that find where rows change subtrees along a grid, and write the program that follows them."""

from typing import NamedTuple

import numpy as np

from paribus.engines.trees.kernels.nodes import Nodes, goes_left, points_left
from paribus.engines.trees.kernels.programs import (
    ALL_ROWS,
    DISCARDED,
    LEVELS,
    NO_ROWS,
    REACHING,
    Program,
)
from paribus.engines.trees.kernels.vectors import BYTES, at, lowest_bit
from paribus.runtime.jit import helper, kernel

# A sweep's columns are read at one of its points, numbered from 0; or from each row, as it is or swapped.
OWN, SWAPPED = -1, -2
_PAGE = 255  # splits in one field, whose leaves' numbers then fit in a byte
_CHOICES, _FIELDS, _CHANGES, _BATCHES, _BITS = range(5)  # counters; from _BITS on, those used in each byte
COUNTERS = _BITS + BYTES
_TEST, _LOW, _HIGH, _BOUNDARY, _REGISTER = range(5)  # what is noted of each split of a subtree


class Routes(NamedTuple):
    """What decides the way through a node, besides the node itself."""

    parent: np.ndarray  # int32 (nodes,): -1 at a root
    test: np.ndarray  # int32 (nodes,): its mask; the same test of swapped values is `n_tests` later
    n_tests: int
    points: np.ndarray  # as in `Sweeps`
    points_at: np.ndarray


class Moves(NamedTuple):
    """Each takes the rows that reach one subtree out of its leaves, and into those of another or the same."""

    old: np.ndarray  # -1 if all rows enter from nowhere
    new: np.ndarray
    sweep: np.ndarray
    before: np.ndarray  # where the sweep's columns are read, in the old subtree and above it
    after: np.ndarray  # and in the new one
    margin: np.ndarray
    state: np.ndarray


@helper
def _fixed_child(nodes: Nodes, routes: Routes, node: int, sweep: int, point: int) -> int:
    """Where all rows go from a split at this point; -1 if it depends on the row."""
    start = routes.points_at[at(sweep), at(nodes.column[at(node)])]
    if start < 0 or point < 0:
        return -1
    left = goes_left(nodes, node, routes.points[at(start + point)])
    return nodes.left[at(node)] if left else nodes.right[at(node)]


@helper
def _open_node(nodes: Nodes, routes: Routes, node: int, sweep: int, point: int) -> int:
    """The first node from this one down that is a leaf, or at which rows may part."""
    while nodes.column[at(node)] >= 0:
        child = _fixed_child(nodes, routes, node, sweep, point)
        if child < 0:
            break
        node = child
    return node


@helper
def _first_leaf(nodes: Nodes, routes: Routes, node: int, sweep: int, point: int) -> int:
    while True:
        node = _open_node(nodes, routes, node, sweep, point)
        if nodes.column[at(node)] < 0:
            return node
        node = nodes.left[at(node)]


@helper
def _is_reachable(nodes: Nodes, routes: Routes, node: int, sweep: int, point: int) -> bool:
    while routes.parent[at(node)] >= 0:
        above = routes.parent[at(node)]
        child = _fixed_child(nodes, routes, above, sweep, point)
        if child >= 0 and child != node:
            return False
        node = above
    return True


@kernel
def find_crossings(
    nodes: Nodes, routes: Routes, splits: np.ndarray, sweeps: np.ndarray, sizes: np.ndarray, found: np.ndarray
) -> int:
    """List (child taken, sweep, point) wherever one of a sweep's splits is the first on its path to turn.

    Every split turns at point 0, for the rows whose own values go the other way. Returns how many crossings
    there are, even if they do not fit in `found`.
    """
    count = 0
    for k in range(len(splits)):
        node, sweep = splits[k], sweeps[k]
        start, last = routes.points_at[sweep, nodes.column[node]], 0
        for first in range(0, sizes[sweep], 63):
            width = min(sizes[sweep] - first, 63)
            left = points_left(nodes, node, routes.points, start + first, width)
            turns = ((left ^ (left << 1 | last)) | (first == 0)) & ((1 << width) - 1)
            last = (left >> (width - 1)) & 1
            while turns:
                bit = lowest_bit(turns)
                point, turns = first + bit, turns & (turns - 1)
                if _is_reachable(nodes, routes, node, sweep, point) and _is_reachable(
                    nodes, routes, node, sweep, point - 1
                ):
                    if count < len(found):
                        found[count, 0] = nodes.left[node] if (left >> bit) & 1 else nodes.right[node]
                        found[count, 1], found[count, 2] = sweep, point
                    count += 1
    return count


@helper
def _add_choice(
    program: Program, counts: np.ndarray, test: int, target: int, left: int, right: int, plane: int
) -> None:
    k = at(counts[_CHOICES])
    program.tests[k] = test
    program.operands[k, 0], program.operands[k, 1] = target, left
    program.operands[k, 2], program.operands[k, 3] = right, plane
    counts[_CHOICES] += 1


@helper
def _close_batch(program: Program, counts: np.ndarray) -> None:
    if counts[_FIELDS] > program.batches[counts[_BATCHES], 1]:
        counts[_BATCHES] += 1
        batch = program.batches[counts[_BATCHES]]
        batch[0], batch[1], batch[3] = counts[_CHOICES], counts[_FIELDS], 0
        for byte in range(BYTES):
            counts[_BITS + byte] = 0


@helper
def _add_field(program: Program, counts: np.ndarray, bits: int, margin: int) -> int:
    """Give a field the first place that fits it, and changes that add nothing. Returns its lowest plane."""
    byte = 0
    while counts[_BITS + byte] + bits > 8:
        byte += 1
        if byte == BYTES:
            _close_batch(program, counts)
            byte = 0
    batch, field = program.batches[counts[_BATCHES]], program.fields[counts[_FIELDS]]
    batch[2], batch[3] = margin, max(batch[3], byte + 1)
    field[0], field[1], field[2] = byte, bits, counts[_CHANGES]
    for change in range(counts[_CHANGES], counts[_CHANGES] + (1 << bits)):
        program.changes[at(change), 0], program.changes[at(change), 1] = 0, 0
    counts[_FIELDS] += 1
    counts[_CHANGES] += 1 << bits
    counts[_BITS + byte] += bits
    return 8 * byte + counts[_BITS + byte] - bits


@helper
def _add_path(
    nodes: Nodes, routes: Routes, node: int, sweep: int, point: int, program: Program, counts: np.ndarray
) -> int:
    """Find the rows that reach a node. Returns their register."""
    rows = ALL_ROWS
    while node >= 0 and routes.parent[at(node)] >= 0:
        above = routes.parent[at(node)]
        if _fixed_child(nodes, routes, above, sweep, point) < 0:
            left, right = (rows, NO_ROWS) if nodes.left[at(above)] == node else (NO_ROWS, rows)
            _add_choice(program, counts, routes.test[at(above)], REACHING, left, right, DISCARDED)
            rows = REACHING
        node = above
    return rows


@helper
def _list_subtree(
    nodes: Nodes,
    routes: Routes,
    node: int,
    sweep: int,
    point: int,
    splits: np.ndarray,
    leaves: np.ndarray,
) -> int:
    """Note the leaves that rows can reach, from the left, and from splits[2] on the splits, from the top.

    A split's boundary is the number of the first leaf to its right. Its own leaves lie between the
    boundaries of a low and a high split above it; splits 0 and 1 stand for the ends. Returns the leaves.
    """
    n_splits, n_leaves, low, high = 2, 0, 0, 1
    while True:
        node = _open_node(nodes, routes, node, sweep, point)
        if nodes.column[at(node)] >= 0:
            swapped = point == SWAPPED and routes.points_at[at(sweep), at(nodes.column[at(node)])] >= 0
            split = splits[n_splits]
            split[_TEST] = routes.test[at(node)] + swapped * routes.n_tests
            split[_LOW], split[_HIGH] = low, high
            above = max(low, high)
            split[_REGISTER] = LEVELS if above == 1 else splits[above, _REGISTER] + 1
            split[_BOUNDARY] = nodes.right[at(node)]  # held here until the left side is done
            node, high, n_splits = nodes.left[at(node)], n_splits, n_splits + 1
            continue
        leaves[n_leaves] = node
        n_leaves += 1
        node, splits[high, _BOUNDARY] = splits[high, _BOUNDARY], n_leaves
        if high == 1:
            return n_leaves
        low, high = high, splits[high, _HIGH]


@helper
def _add_splits(
    program: Program, counts: np.ndarray, splits: np.ndarray, n_leaves: int, first: int, last: int, plane: int
) -> None:
    """Write the choices that give a field, from `plane` up, the Gray code of leaves `first` to `last`."""
    for k in range(2, n_leaves + 1):
        test, boundary, target = splits[k, _TEST], splits[k, _BOUNDARY], splits[k, _REGISTER]
        low, high = splits[splits[k, _LOW]], splits[splits[k, _HIGH]]
        if low[_BOUNDARY] < last and high[_BOUNDARY] > first:
            flips = plane + lowest_bit(boundary - first) if first < boundary <= last else DISCARDED
            _add_choice(program, counts, test, target, high[_REGISTER], low[_REGISTER], flips)


@kernel
def write_program(
    nodes: Nodes,
    routes: Routes,
    moves: Moves,
    program: Program,
    counts: np.ndarray,
    splits: np.ndarray,
    leaves: np.ndarray,
) -> None:
    """Write the moves, which are in order of state and margin. Notes where each state with any ends.

    A subtree's field gives a row's leaf less the first leaf, so that rows outside it need no code of their
    own. One more bit then gives the rows that move the difference between the two first leaves.
    """
    nothing = len(program.value) - 1
    splits[0, _BOUNDARY], splits[1, _REGISTER] = 0, NO_ROWS
    for move in range(len(moves.old)):
        old, new, sweep, margin = moves.old[move], moves.new[move], moves.sweep[move], moves.margin[move]
        before, after = moves.before[move], moves.after[move]
        rows = splits[0, _REGISTER] = _add_path(nodes, routes, old, sweep, before, program, counts)
        gained = given_up = nothing
        if old >= 0:
            gained = _first_leaf(nodes, routes, new, sweep, after)
            given_up = _first_leaf(nodes, routes, old, sweep, before)
        if gained != given_up:
            plane = _add_field(program, counts, 1, margin)
            change = program.changes[counts[_CHANGES] - 1]
            change[0], change[1] = gained, given_up
            if counts[_CHOICES] == program.batches[counts[_BATCHES], 0] or rows == ALL_ROWS:
                _add_choice(program, counts, 0, DISCARDED, rows, rows, plane)
            else:
                program.operands[counts[_CHOICES] - 1, 3] = plane
        for leaving in range(1 + (old >= 0)):
            top, point = (old, before) if leaving else (new, after)
            n_leaves = _list_subtree(nodes, routes, top, sweep, point, splits, leaves)
            for first in range(0, max(n_leaves - 1, old < 0), _PAGE):
                last, bits = min(first + _PAGE, n_leaves - 1), 0
                while 1 << bits <= last - first:
                    bits += 1
                plane = _add_field(program, counts, bits, margin)
                for number in range(last - first + 1):
                    change = program.changes[counts[_CHANGES] - (1 << bits) + (number ^ (number >> 1))]
                    change[leaving] = leaves[first + number]
                    change[1 - leaving] = nothing if old < 0 and first == 0 else leaves[first]
                _add_splits(program, counts, splits, n_leaves, first, last, plane)
        following = min(move + 1, len(moves.old) - 1)
        if (
            following == move
            or moves.state[following] != moves.state[move]
            or moves.margin[following] != margin
        ):
            _close_batch(program, counts)
            program.states[moves.state[move] + 1] = counts[_BATCHES]
