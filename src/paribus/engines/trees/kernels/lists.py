"""The kernel that carries lists of rows down deep trees, for all of a batch's sweeps at once.

A node has a list of its own rows, and one more for each sweep that has had a split above it: the other rows
that reach it with that sweep's columns free, and the runs of grid points that do. A split on those columns
divides the points, and hands all the rows both ways. Any other split divides the rows.
"""

from typing import NamedTuple

import numpy as np

from paribus.engines.trees.kernels.items import LIST_STEP, copy_list, split_list
from paribus.engines.trees.kernels.nodes import Nodes, points_left
from paribus.engines.trees.kernels.vectors import after, at, lowest_bit
from paribus.runtime.jit import helper, kernel


class Sweeps(NamedTuple):
    points: np.ndarray  # float64: for each sweep and each column that it frees, a value for every point
    points_at: np.ndarray  # (sweeps, columns): where in `points`; -1 if the column is not freed
    bounds: np.ndarray  # (sweeps + 1,): each one's lines of the output; line 0 is the rows' own margin


class ByColumn(NamedTuple):
    """The sweeps, or the groups of swaps, that change each column."""

    members: np.ndarray  # one column's after another's
    bounds: np.ndarray  # (columns + 1,)


class SweepStacks(NamedTuple):
    """What a walk down one tree works in. Each level of the tree has its share of each array."""

    rows: np.ndarray  # uint16
    edges: np.ndarray  # int32: where runs of points start and stop
    lists: np.ndarray  # (levels, 2 sides, most, 5): a sweep, its span of `rows`, and its span of `edges`
    waiting: (
        np.ndarray
    )  # (levels, 8): a right branch, its level, rows and lists, and how full the stacks were
    active: np.ndarray  # (sweeps,): those that have had a split on the way here
    is_active: np.ndarray  # bool (sweeps,)


@helper
def _divide_points(
    nodes: Nodes,
    node: int,
    points: np.ndarray,
    start: int,
    edges: np.ndarray,
    first: int,
    last: int,
    left_end: int,
    right_end: int,
) -> tuple[int, int]:
    """Divide the runs of edges[first:last] between two spans of `edges`. Returns their new ends."""
    for run in range(first, last, 2):
        point, stop = np.int64(edges[at(run)]), edges[at(run + 1)]
        in_left = in_right = 0
        while point < stop:
            count = min(stop - point, 63)
            left = points_left(nodes, node, points, start + point, count)
            left_end, in_left = _add_edges(edges, left_end, left, in_left, point, count)
            right_end, in_right = _add_edges(edges, right_end, ~left, in_right, point, count)
            point += count
        edges[at(left_end)] = edges[at(right_end)] = stop
        left_end, right_end = left_end + in_left, right_end + in_right
    return left_end, right_end


@helper
def _add_edges(
    edges: np.ndarray, end: int, kept: int, inside: int, point: int, count: int
) -> tuple[int, int]:
    """For `count` points as the bits of `kept`. Returns the new end, and whether a run is still open."""
    changes = (kept ^ (kept << 1 | inside)) & ((1 << count) - 1)
    while changes:
        edges[at(end)] = point + lowest_bit(changes)
        end, changes = end + 1, changes & (changes - 1)
    return end, (kept >> (count - 1)) & 1


@helper
def _note(entry: np.ndarray, sweep: int, low: int, high: int, first: int, last: int) -> None:
    entry[0], entry[1], entry[2], entry[3], entry[4] = sweep, low, high, first, last


@helper
def _weight_of(rows: np.ndarray, low: int, high: int, weights: np.ndarray) -> float:
    if not len(weights):
        return float(high - low)
    total = 0.0
    while low < high:  # four at a time, there or not, so that the additions overlap
        some = weights[at(rows[at(low)])]
        for place in low + 1, low + 2, low + 3:
            some += weights[at(rows[at(min(place, high - 1))])] * (place < high)
        total, low = total + some, after(low + 3)
    return total


@helper
def _add_own(lines: np.ndarray, amount: float, bounds: np.ndarray, active: np.ndarray, n_active: int) -> None:
    """To the rows' own margin. Along an active sweep they get only the leaves that its lists lead to."""
    lines[0] += amount
    place = 0
    while place < n_active:
        lines[at(bounds[at(active[at(place)])])] -= amount
        place = after(place)


@helper
def _add_runs(
    lines: np.ndarray, amount: float, bounds: np.ndarray, entry: np.ndarray, edges: np.ndarray
) -> None:
    """To the points of one of `lists`, in its sweep's differences."""
    line, run = bounds[at(entry[0])], entry[3]
    while run < entry[4]:
        lines[at(line + edges[at(run)])] += amount
        lines[at(line + edges[at(run + 1)])] -= amount
        run = after(run + 1)


@helper
def _add_leaf(
    by_slot: np.ndarray,
    value: float,
    own_low: int,
    own_high: int,
    lists: np.ndarray,
    n_active: int,
    weights: np.ndarray,
    slots: np.ndarray,
    bounds: np.ndarray,
    stacks: SweepStacks,
) -> None:
    """Add one value of a leaf to (slots, lines): list by list if there is one slot, and else row by row."""
    rows, edges, active = stacks.rows, stacks.edges, stacks.active
    if not len(slots):
        own = _weight_of(rows, own_low, own_high, weights)
        _add_own(by_slot[0], value * own, bounds, active, n_active)
        for entry in lists:
            amount = value * (own + _weight_of(rows, entry[1], entry[2], weights))
            _add_runs(by_slot[0], amount, bounds, entry, edges)
        return
    for row in rows[own_low:own_high]:
        lines, amount = by_slot[at(slots[row])], value * (weights[row] if len(weights) else 1.0)
        _add_own(lines, amount, bounds, active, n_active)
        for entry in lists:
            _add_runs(lines, amount, bounds, entry, edges)
    for entry in lists:
        for row in rows[entry[1] : entry[2]]:
            amount = value * (weights[row] if len(weights) else 1.0)
            _add_runs(by_slot[at(slots[row])], amount, bounds, entry, edges)


@kernel
def sweep_trees(
    nodes: Nodes,
    trees: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    slots: np.ndarray,
    sweeps: Sweeps,
    by_column: ByColumn,
    out: np.ndarray,
    stacks: SweepStacks,
) -> None:
    """Add to `out` the rows' own margins, and each sweep's differences along its points.

    `out` is (margins, slots, lines). `weights` is empty if all are 1, and `slots` if all are 0.
    """
    rows, edges, active = stacks.rows, stacks.edges, stacks.active
    points, bounds = sweeps.points, sweeps.bounds
    for row in range(columns.shape[1]):
        rows[row] = row
    for tree in trees:
        node, own_low, own_high = np.int64(nodes.roots[tree]), 0, columns.shape[1]
        level = side = n_lists = n_active = n_waiting = free_edge = 0
        free_row = own_high
        stacks.is_active[:] = False
        while True:
            column, lists = nodes.column[at(node)], stacks.lists[at(level), at(side)]
            if column >= 0 and (own_low < own_high or n_lists):
                for place in range(by_column.bounds[at(column)], by_column.bounds[at(column + 1)]):
                    sweep = by_column.members[at(place)]
                    if not stacks.is_active[at(sweep)]:  # it starts with all its points, and no other rows
                        stacks.is_active[at(sweep)], active[at(n_active)] = True, sweep
                        edges[at(free_edge)] = 0
                        edges[at(free_edge + 1)] = bounds[at(sweep + 1)] - bounds[at(sweep)] - 1
                        _note(lists[at(n_lists)], sweep, own_low, own_low, free_edge, free_edge + 2)
                        n_lists, n_active, free_edge = n_lists + 1, n_active + 1, free_edge + 2

                level, n_left, n_right, values = level + 1, 0, 0, columns[at(column)]
                test = nodes.threshold[at(node)], nodes.missing_left[at(node)]
                left, right = stacks.lists[at(level), 0], stacks.lists[at(level), 1]
                left_high, right_high = split_list(
                    nodes, node, test, rows, own_low, own_high, free_row, values, None
                )
                left_low, right_low, free_row = free_row, left_high + LIST_STEP, right_high
                any_left, any_right = left_low < left_high, right_low < right_high
                for entry in lists[:n_lists]:
                    sweep, low, high, first, last = entry[0], entry[1], entry[2], entry[3], entry[4]
                    start = sweeps.points_at[at(sweep), at(column)]
                    if start < 0:
                        middle, end = split_list(nodes, node, test, rows, low, high, free_row, values, None)
                        _note(left[at(n_left)], sweep, free_row, middle, first, last)
                        _note(right[at(n_right)], sweep, middle + LIST_STEP, end, first, last)
                        n_left += any_left | (free_row < middle)
                        n_right += any_right | (middle + LIST_STEP < end)
                    else:  # each side gets the list, and the own rows of the other side
                        shared_low = copy_list(rows, right_low, right_high, free_row)
                        shared_high = copy_list(rows, low, high, shared_low)
                        end = copy_list(rows, left_low, left_high, shared_high)
                        middle = free_edge + bounds[at(sweep + 1)] - bounds[at(sweep)] + 1  # beyond any runs
                        left_end, right_end = _divide_points(
                            nodes, node, points, start, edges, first, last, free_edge, middle
                        )
                        _note(left[at(n_left)], sweep, free_row, shared_high, free_edge, left_end)
                        _note(right[at(n_right)], sweep, shared_low, end, middle, right_end)
                        n_left += (free_row < end) & (free_edge < left_end)
                        n_right += (free_row < end) & (middle < right_end)
                        free_edge = right_end
                    free_row = end
                branch = stacks.waiting[at(n_waiting)]
                branch[0], branch[1], branch[2], branch[3] = (
                    nodes.right[at(node)],
                    level,
                    right_low,
                    right_high,
                )
                branch[4], branch[5], branch[6], branch[7] = n_right, free_row, free_edge, n_active
                n_waiting += any_right | (n_right > 0)
                node, side, n_lists = np.int64(nodes.left[at(node)]), 0, n_left
                own_low, own_high = left_low, left_high
                continue

            k, reaching = 0, lists[:n_lists]
            while k < nodes.value.shape[1] and column < 0:
                value, by_slot = nodes.value[at(node), at(k)], out[at(nodes.first_margin[tree] + k)]
                _add_leaf(
                    by_slot, value, own_low, own_high, reaching, n_active, weights, slots, bounds, stacks
                )
                k = after(k)

            if not n_waiting:
                break
            n_waiting -= 1
            branch, side = stacks.waiting[at(n_waiting)], 1
            node, level, own_low, own_high = branch[0], branch[1], branch[2], branch[3]
            n_lists, free_row, free_edge = branch[4], branch[5], branch[6]
            while n_active > branch[7]:
                n_active -= 1
                stacks.is_active[at(active[at(n_active)])] = False
