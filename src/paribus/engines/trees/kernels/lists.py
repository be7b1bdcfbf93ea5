"""Kernels that carry lists of rows down the trees."""

from typing import NamedTuple

import numpy as np

from paribus.engines.trees.kernels.nodes import Nodes, child, goes_left, level_set, points_left
from paribus.engines.trees.kernels.vectors import (
    LIST_STEP,
    after,
    at,
    count_bits,
    load_rows,
    lowest_bit,
    packed,
    packs_quickly,
    rows_at_most,
    store_rows,
)
from paribus.runtime.jit import helper, kernel


class Sweeps(NamedTuple):
    points: np.ndarray  # float64: for each sweep and each column that it frees, a value for every point
    points_at: np.ndarray  # (sweeps, columns): where in `points`; -1 if the column is not freed
    bounds: np.ndarray  # (sweeps + 1,): each one's lines of the output; line 0 is the rows' own margin
    freeing: np.ndarray  # the sweeps that free each column, one column after the other
    freeing_bounds: np.ndarray  # (columns + 1,)


@helper
def _partition(nodes: Nodes, node: int, columns: np.ndarray, rows: np.ndarray, low: int, high: int) -> int:
    """Put the rows that go left first, without branching, and return where the others start.

    The list fills the first half of `rows` but for a step; the second half is room for those that go right.
    """
    column, middle = nodes.column[at(node)], low
    if not packs_quickly() or level_set(nodes, node) >= 0:
        for place in range(low, high):
            row = rows[at(place)]
            left = goes_left(nodes, node, columns[at(column), at(row)])
            rows[at(place)] = rows[at(middle)]
            rows[at(middle)] = row
            middle += left
        return middle
    threshold, missing_left = nodes.threshold[at(node)], nodes.missing_left[at(node)]
    beyond, place, waiting = load_rows(rows, high), low, len(rows) // 2
    while place < high:
        numbers, count = load_rows(rows, place), min(high - place, LIST_STEP)
        going = rows_at_most(columns, column * columns.shape[1], rows, place, threshold, missing_left)
        going &= (1 << count) - 1
        store_rows(rows, middle, packed(numbers, going))
        store_rows(rows, waiting, packed(numbers, ~going))
        middle, waiting = middle + count_bits(going), waiting + count - count_bits(going)
        place = after(place + LIST_STEP - 1)
    place = 0
    while middle + place < high:
        store_rows(rows, middle + place, load_rows(rows, len(rows) // 2 + place))
        place = after(place + LIST_STEP - 1)
    store_rows(rows, high, beyond)  # whole steps have overwritten them
    return middle


@helper
def _keep_points(
    nodes: Nodes,
    node: int,
    points: np.ndarray,
    start: int,
    side: bool,
    edges: np.ndarray,
    first: int,
    last: int,
) -> int:
    """Append to edges[:last] the runs of the points of edges[first:last] that go one way; return the end."""
    end = last
    for run in range(first, last, 2):
        inside, point, stop = 0, np.int64(edges[at(run)]), edges[at(run + 1)]
        while point < stop:
            count = min(stop - point, 63)
            kept = points_left(nodes, node, points, start + point, count) ^ (np.int64(side) - 1)
            changes = (kept ^ (kept << 1 | inside)) & ((1 << count) - 1)
            while changes:
                edges[at(end)] = point + lowest_bit(changes)
                end, changes = end + 1, changes & (changes - 1)
            inside, point = (kept >> (count - 1)) & 1, point + count
        edges[at(end)] = stop
        end += inside
    return end


@helper
def _push(
    stack: np.ndarray, top: int, node: int, low: int, high: int, first: int, last: int, split: int
) -> int:
    stack[at(top), 0], stack[at(top), 1], stack[at(top), 2] = node, low, high
    stack[at(top), 3], stack[at(top), 4], stack[at(top), 5] = first, last, split
    return top + 1


@helper
def _deposit(
    nodes: Nodes,
    leaf: int,
    margin: int,
    rows: np.ndarray,
    low: int,
    high: int,
    weights: np.ndarray,
    slots: np.ndarray,
    out: np.ndarray,
    line: int,
    sign: float,
) -> None:
    """Add a leaf's value, for each of its rows, to the row's slot in one line of (lines, margins, slots)."""
    for k in range(nodes.value.shape[1]):
        value = sign * nodes.value[at(leaf), at(k)]
        if len(weights) == 0:  # one slot, no weights
            out[at(line), at(margin + k), 0] += value * (high - low)
        else:
            for place in range(low, high):
                row = at(rows[at(place)])
                out[at(line), at(margin + k), at(slots[row])] += value * weights[row]


@kernel
def sweep_trees(
    nodes: Nodes,
    trees: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    slots: np.ndarray,
    sweeps: Sweeps,
    out: np.ndarray,
    rows: np.ndarray,
    stack: np.ndarray,
    edges: np.ndarray,
    active: np.ndarray,
    is_active: np.ndarray,
) -> None:
    """Fill `out` with the rows' own margins, then each sweep's differences along its points.

    The rows go down each tree their own way. At the first split on a sweep's columns, a side walk takes
    them through that subtree again with those columns free, together with the runs of points that get there.
    """
    n_active = 0
    for tree in trees:
        margin = nodes.first_margin[tree]
        top = _push(stack, 0, nodes.roots[tree], 0, columns.shape[1], 0, 0, 0)
        while top:
            top -= 1
            node, low, high = stack[at(top), 0], stack[at(top), 1], stack[at(top), 2]
            while n_active > stack[at(top), 3]:
                n_active -= 1
                is_active[active[n_active]] = False
            column = nodes.column[at(node)]
            if column < 0:
                _deposit(nodes, node, margin, rows, low, high, weights, slots, out, 0, 1.0)
                for k in range(n_active):
                    _deposit(
                        nodes,
                        node,
                        margin,
                        rows,
                        low,
                        high,
                        weights,
                        slots,
                        out,
                        sweeps.bounds[active[k]],
                        -1.0,
                    )
                continue
            for k in range(sweeps.freeing_bounds[at(column)], sweeps.freeing_bounds[at(column + 1)]):
                sweep = sweeps.freeing[at(k)]
                if is_active[at(sweep)]:
                    continue
                is_active[at(sweep)], active[n_active] = True, sweep
                n_active += 1
                line = sweeps.bounds[at(sweep)]
                edges[0], edges[1] = 0, sweeps.bounds[at(sweep + 1)] - line - 1
                side = _push(stack, top, node, low, high, 0, 2, -1)
                while side > top:
                    side -= 1
                    here, begin, end = stack[at(side), 0], stack[at(side), 1], stack[at(side), 2]
                    first, last, split = stack[at(side), 3], stack[at(side), 4], stack[at(side), 5]
                    if split >= 0:  # the right side of a free split, whose points are still to be found
                        start = sweeps.points_at[at(sweep), at(nodes.column[at(split)])]
                        first, last = (
                            last,
                            _keep_points(nodes, split, sweeps.points, start, False, edges, first, last),
                        )
                    while first < last and nodes.column[at(here)] >= 0:
                        start = sweeps.points_at[at(sweep), at(nodes.column[at(here)])]
                        if start >= 0:
                            side = _push(stack, side, nodes.right[at(here)], begin, end, first, last, here)
                            first, last = (
                                last,
                                _keep_points(nodes, here, sweeps.points, start, True, edges, first, last),
                            )
                            here = nodes.left[at(here)]
                        else:
                            middle = _partition(nodes, here, columns, rows, begin, end)
                            _push(stack, side, nodes.right[at(here)], middle, end, first, last, -1)
                            side += (begin < middle) & (middle < end)
                            here = nodes.left[at(here)] if begin < middle else nodes.right[at(here)]
                            end = middle if begin < middle else end
                    for edge in range(first, last):
                        sign = 1.0 - 2.0 * (edge & 1)
                        _deposit(
                            nodes,
                            here,
                            margin,
                            rows,
                            begin,
                            end,
                            weights,
                            slots,
                            out,
                            line + edges[at(edge)],
                            sign,
                        )
            middle = _partition(nodes, node, columns, rows, low, high)
            if middle < high:
                top = _push(stack, top, nodes.right[at(node)], middle, high, n_active, 0, 0)
            if low < middle:
                top = _push(stack, top, nodes.left[at(node)], low, middle, n_active, 0, 0)


@kernel
def swap_trees(
    nodes: Nodes,
    trees: np.ndarray,
    pool: np.ndarray,
    sources: np.ndarray,
    changing: np.ndarray,
    changing_bounds: np.ndarray,
    out: np.ndarray,
    queue: np.ndarray,
    own_leaf: np.ndarray,
    parted: np.ndarray,
) -> None:
    """Add to out[0] the rows' own margins, and to out[1 + swap] how each swap changes them.

    A swap reads column c from pool[sources[swap, c]]; the first lines of the pool are the rows' own. Only
    where a swapped row leaves its own path is it queued. The queue then advances a step at a time, so
    that the CPU can overlap the cache misses of different rows.
    """
    for tree in trees:
        queued = 0
        for row in range(pool.shape[1]):
            node, stamp = nodes.roots[tree], tree * pool.shape[1] + row
            while nodes.column[at(node)] >= 0:
                column = at(nodes.column[at(node)])
                left = goes_left(nodes, node, pool[column, at(row)])
                other = nodes.right[at(node)] if left else nodes.left[at(node)]
                for k in range(changing_bounds[column], changing_bounds[column + at(1)]):
                    swap = at(changing[at(k)])
                    differs = goes_left(nodes, node, pool[at(sources[swap, column]), at(row)]) != left
                    leaves = differs & (parted[swap] != stamp)
                    queue[at(queued), 0], queue[at(queued), 1], queue[at(queued), 2] = other, row, swap
                    parted[swap] = stamp if leaves else parted[swap]
                    queued += leaves
                node = nodes.left[at(node)] if left else nodes.right[at(node)]
            own_leaf[row] = node
            for m in range(nodes.value.shape[1]):
                out[0, at(nodes.first_margin[tree] + m), at(row)] += nodes.value[at(node), at(m)]
        walking, arrived = queued, len(queue) // 2  # those that have reached a leaf go to the second half
        while walking:
            kept = 0
            for item in range(walking):
                node, row, swap = queue[at(item), 0], queue[at(item), 1], queue[at(item), 2]
                column = nodes.column[at(node)]
                left = goes_left(nodes, node, pool[at(sources[at(swap), at(max(column, 0))]), at(row)])
                below = child(nodes, node, left)
                inner = column >= 0
                place = at(arrived + inner * (kept - arrived))
                queue[place, 0], queue[place, 1], queue[place, 2] = node + inner * (below - node), row, swap
                kept, arrived = kept + inner, arrived + 1 - inner
            walking = kept
        for item in range(len(queue) // 2, arrived):
            node, row, swap = queue[at(item), 0], queue[at(item), 1], queue[at(item), 2]
            for m in range(nodes.value.shape[1]):
                change = nodes.value[at(node), at(m)] - nodes.value[at(own_leaf[at(row)]), at(m)]
                out[at(swap + 1), at(nodes.first_margin[tree] + m), at(row)] += change
