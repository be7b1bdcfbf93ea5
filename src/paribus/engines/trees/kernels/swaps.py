"""The kernel that carries lists of rows, and of their swapped copies, down deep trees.

Swaps that change the same columns form a group. At the first split on a group's columns, each row there gets
a copy for each of its swaps, tagged with the swap's number. Above that, the copies would only follow it.
"""

from typing import NamedTuple

import numpy as np

from paribus.engines.trees.kernels.items import LIST_STEP, ROW_BITS, ROW_MASK, split_list
from paribus.engines.trees.kernels.nodes import Nodes
from paribus.engines.trees.kernels.vectors import after, at
from paribus.runtime.jit import helper, kernel


class Swaps(NamedTuple):
    starts: np.ndarray  # (columns, swaps): where in the pool each swap's values of each column begin
    firsts: np.ndarray  # (groups + 1,): each group's first swap
    changing: np.ndarray  # the groups that change each column, one column after the other
    bounds: np.ndarray  # (columns + 1,)


class Lists(NamedTuple):
    """What a walk down one tree works in. `levels` is the greatest depth, plus 2."""

    rows: np.ndarray  # int32 zeros (levels * (rows + LIST_STEP),)
    copies: np.ndarray  # int32 zeros (levels * (most copies at a node + LIST_STEP),)
    waiting: (
        np.ndarray
    )  # (levels, 6): a right branch, the ends of its two lists, and how many groups are active
    active: np.ndarray  # (groups,): those that have had a split on the way here
    is_active: np.ndarray  # bool (groups,)


@helper
def _add_copies(rows: np.ndarray, first_swap: int, last_swap: int, copies: np.ndarray, end: int) -> int:
    place = 0
    while place < len(rows):
        swap = first_swap
        while swap < last_swap:
            copies[at(end)] = rows[at(place)] | swap << ROW_BITS
            swap, end = after(swap), end + 1
        place = after(place)
    return end


@kernel
def swap_trees(
    nodes: Nodes, trees: np.ndarray, pool: np.ndarray, swaps: Swaps, out: np.ndarray, lists: Lists
) -> None:
    """Add the leaves that are reached to `out`, which is (margins, rows, swaps + groups + 1).

    A swap gets those of its copies; a group, those of the rows that have copies; the last line, those of all
    rows. The flat `pool` holds each of the rows' own columns, and then the values that are swapped in.
    """
    n_rows, n_swaps, waiting = out.shape[1], swaps.starts.shape[1], lists.waiting
    untagged = np.int64(0)
    for tree in trees:
        for row in range(n_rows):
            lists.rows[row] = row
        lists.is_active[:] = False
        node, low, high = np.int64(nodes.roots[tree]), 0, n_rows
        first = last = n_waiting = n_active = 0  # the copies' list, and the heights of the stacks
        while True:
            column = nodes.column[at(node)]
            if column >= 0 and (low < high or first < last):
                for group in swaps.changing[swaps.bounds[at(column)] : swaps.bounds[at(column + 1)]]:
                    if not lists.is_active[at(group)]:
                        lists.is_active[at(group)], lists.active[n_active] = True, group
                        n_active += 1
                        swap, next_swap = swaps.firsts[at(group)], swaps.firsts[at(group + 1)]
                        last = _add_copies(lists.rows[low:high], swap, next_swap, lists.copies, last)
                values, starts = pool[column * n_rows :], swaps.starts[at(column)]
                rows_left, rows_right = split_list(
                    nodes, node, lists.rows, low, high, values, None, untagged, untagged
                )
                left, right = split_list(
                    nodes, node, lists.copies, first, last, pool, starts, untagged, untagged
                )
                branch = waiting[n_waiting]
                branch[0], branch[1], branch[2] = nodes.right[at(node)], low, rows_right
                branch[3], branch[4], branch[5] = first, right, n_active
                n_waiting += (low < rows_right) | (first < right)
                node = np.int64(nodes.left[at(node)])
                low, high, first, last = high + LIST_STEP, rows_left, last + LIST_STEP, left
                continue
            k = 0
            while column < 0 and k < nodes.value.shape[1]:
                value, target = nodes.value[at(node), at(k)], out[at(nodes.first_margin[tree] + k)]
                for item in lists.copies[first:last]:
                    target[at(item & ROW_MASK), at(item >> ROW_BITS)] += value
                for item in lists.rows[low:high]:
                    target[at(item), at(target.shape[1] - 1)] += value
                    group = 0
                    while group < n_active:
                        target[at(item), at(n_swaps + lists.active[at(group)])] += value
                        group = after(group)
                k = after(k)
            if not n_waiting:
                break
            n_waiting -= 1
            branch = waiting[n_waiting]
            node, low, high, first, last = branch[0], branch[1], branch[2], branch[3], branch[4]
            while n_active > branch[5]:
                n_active -= 1
                lists.is_active[lists.active[n_active]] = False
