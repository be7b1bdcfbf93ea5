"""The kernel that carries lists of rows down the trees, for all of a batch's sweeps at once.

An item of a list is a row with a tag. Tag 0 is a row on its own path. At a split on a column of sweep s, it
also goes the other way with tag s + 1, and from then on both ways at that sweep's splits.
"""

from typing import NamedTuple

import numpy as np

from paribus.engines.trees.kernels.items import LIST_STEP, ROW_BITS, ROW_MASK, split_list
from paribus.engines.trees.kernels.nodes import Nodes, points_left
from paribus.engines.trees.kernels.vectors import after, at, lowest_bit
from paribus.runtime.jit import helper, kernel

TALLIES = 4  # totals of each tag, used in turn so that an addition seldom waits for the last
# What is noted of a right branch that waits: its node and list, the tag of the split above it with the
# runs of points that go this way, and the heights of the trail and of the active tags above that split.
_NODE, _LOW, _HIGH, _TAG, _FIRST, _LAST, _TRAIL, _ACTIVE = range(8)


class Sweeps(NamedTuple):
    points: np.ndarray  # float64: for each sweep and each column that it frees, a value for every point
    points_at: np.ndarray  # (sweeps, columns): where in `points`; -1 if the column is not freed
    bounds: np.ndarray  # (sweeps + 1,): each one's lines of the output; line 0 is the rows' own margin


class Buffers(NamedTuple):
    """What a walk down one tree works in. `levels` is the greatest depth, plus 2."""

    items: np.ndarray  # int32 zeros (levels * (rows + LIST_STEP),)
    waiting: np.ndarray  # (levels, 8)
    edges: np.ndarray  # int32 (levels * 2 * (points + 3),): where runs of points start and stop
    runs: np.ndarray  # (tags, 2): the span of `edges` that gets here; -1 before the tag's first split
    trail: np.ndarray  # (levels, 3): a tag and the span that it had, for each change on the way here
    active: np.ndarray  # (levels,): the tags that have had a split on the way here
    totals: np.ndarray  # zeros (tags * TALLIES,)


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
    end: int,
) -> int:
    """Append to edges[:end] the runs of the points of edges[first:last] that go one way; return the end."""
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
def _paint_runs(out: np.ndarray, line: int, edges: np.ndarray, first: int, last: int, amount: float) -> None:
    """Add to the points of some runs, in the differences that begin at a line."""
    while first < last:
        out[at(line + edges[at(first)])] += amount
        out[at(line + edges[at(first + 1)])] -= amount
        first = after(first + 1)


@helper
def _take_total(totals: np.ndarray, tag: int) -> float:
    total = 0.0
    for tally in range(TALLIES):
        total += totals[at(TALLIES * tag + tally)]
        totals[at(TALLIES * tag + tally)] = 0.0
    return total


@helper
def _deposit_together(
    items: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    bounds: np.ndarray,
    out: np.ndarray,
    buffers: Buffers,
    n_active: int,
) -> None:
    """Add a leaf's values to (margins, 1, lines), once for all the rows of each tag.

    A row on its own path leaves the leaf along every active sweep, but for the points that get there.
    """
    totals, runs = buffers.totals, buffers.runs
    for place in range(len(items)):
        item = items[at(place)]
        totals[at(TALLIES * (item >> ROW_BITS) + (place & (TALLIES - 1)))] += weights[at(item & ROW_MASK)]
    own, k = _take_total(totals, np.int64(0)), 0
    while k < len(values):
        out[at(k), 0, 0] += own * values[at(k)]
        k = after(k)
    for tag in buffers.active[:n_active]:
        line, weight, k = bounds[at(tag - 1)], own + _take_total(totals, tag), 0
        while k < len(values):
            lines, value = out[at(k), 0], values[at(k)]
            lines[at(line)] -= own * value
            _paint_runs(lines, line, buffers.edges, runs[at(tag), 0], runs[at(tag), 1], weight * value)
            k = after(k)


@helper
def _deposit_apart(
    items: np.ndarray,
    value: float,
    weights: np.ndarray,
    slots: np.ndarray,
    bounds: np.ndarray,
    out: np.ndarray,
    buffers: Buffers,
    n_active: int,
) -> None:
    """As `_deposit_together`, for one value and (slots, lines), row by row."""
    runs, edges = buffers.runs, buffers.edges
    for item in items:
        tag, row = at(item >> ROW_BITS), at(item & ROW_MASK)
        lines, amount = out[at(slots[row])], value * weights[row]
        if tag:
            _paint_runs(lines, bounds[tag - at(1)], edges, runs[tag, 0], runs[tag, 1], amount)
            continue
        lines[0] += amount
        for other in buffers.active[:n_active]:
            lines[at(bounds[at(other - 1)])] -= amount
            _paint_runs(lines, bounds[at(other - 1)], edges, runs[at(other), 0], runs[at(other), 1], amount)


@kernel
def sweep_trees(
    nodes: Nodes,
    trees: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    slots: np.ndarray,
    sweeps: Sweeps,
    tags: np.ndarray,
    out: np.ndarray,
    buffers: Buffers,
) -> None:
    """Add to `out` the rows' own margins, and each sweep's differences along its points.

    `out` is (margins, slots, lines). `tags` gives each column's, or 0 if it is not swept.
    """
    items, waiting, edges = buffers.items, buffers.waiting, buffers.edges
    runs, trail = buffers.runs, buffers.trail
    for tree in trees:
        node, low, high = np.int64(nodes.roots[tree]), 0, columns.shape[1]
        for row in range(high):
            items[row] = row
        for tag in range(len(runs)):
            runs[tag, 0] = -1
        n_waiting = n_trail = n_active = tag = first = last = 0
        while True:
            if tag:  # the split above narrows its sweep's points
                change, span = trail[at(n_trail)], runs[at(tag)]
                change[0], change[1], change[2], buffers.active[at(n_active)] = tag, span[0], span[1], tag
                n_trail, n_active = n_trail + 1, n_active + (span[0] < 0)
                span[0], span[1] = first, last
            column = nodes.column[at(node)]
            if low < high and column >= 0:
                tag, first, middle = tags[at(column)], last, last
                if tag:
                    start = sweeps.points_at[at(tag - 1), at(column)]
                    begin, end = runs[at(tag), 0], runs[at(tag), 1]
                    if begin < 0:
                        edges[last], edges[last + 1] = 0, sweeps.bounds[tag] - sweeps.bounds[tag - 1] - 1
                        begin, end, last = last, last + 2, last + 2
                    first = last
                    for side in range(2):
                        middle = last
                        last = _keep_points(
                            nodes, node, sweeps.points, start, side == 1, edges, begin, end, last
                        )
                left_tag, right_tag = tag * (middle < last), tag * (first < middle)
                tested = columns[at(column)]
                left_end, right_end = split_list(
                    nodes, node, items, low, high, tested, None, left_tag, right_tag
                )
                right = waiting[at(n_waiting)]
                right[_NODE], right[_LOW], right[_HIGH] = nodes.right[at(node)], low, right_end
                right[_TAG], right[_FIRST], right[_LAST] = tag, first, middle
                right[_TRAIL], right[_ACTIVE] = n_trail, n_active
                n_waiting += low < right_end
                node, low, high, first = np.int64(nodes.left[at(node)]), high + LIST_STEP, left_end, middle
                continue
            if low < high:
                arrived, values, margins = (
                    items[low:high],
                    nodes.value[at(node)],
                    out[nodes.first_margin[tree] :],
                )
                if out.shape[1] == 1:
                    _deposit_together(arrived, values, weights, sweeps.bounds, margins, buffers, n_active)
                else:
                    for k in range(len(values)):
                        _deposit_apart(
                            arrived, values[k], weights, slots, sweeps.bounds, margins[k], buffers, n_active
                        )
            if not n_waiting:
                break
            n_waiting -= 1
            right = waiting[at(n_waiting)]
            node, low, high = right[_NODE], right[_LOW], right[_HIGH]
            tag, first, last, n_active = right[_TAG], right[_FIRST], right[_LAST], right[_ACTIVE]
            while n_trail > right[_TRAIL]:
                n_trail -= 1
                change = trail[at(n_trail)]
                runs[at(change[0]), 0], runs[at(change[0]), 1] = change[1], change[2]
