"""The kernel that carries lists of rows, and of their swapped copies, down deep trees.

Swaps that change the same columns form a group. At the first split on a group's columns, each row there gets
a copy for each of its swaps, marked with the swap's number. Above that, the copies would only follow it.
"""

from typing import NamedTuple

import numpy as np

from paribus.engines.trees.kernels.items import LIST_STEP, ROW_BITS, ROW_MASK, split_list
from paribus.engines.trees.kernels.lists import ByColumn
from paribus.engines.trees.kernels.nodes import Nodes
from paribus.engines.trees.kernels.vectors import after, at
from paribus.runtime.jit import helper, kernel


class Swaps(NamedTuple):
    starts: np.ndarray  # (columns, swaps): where in the pool each swap's values of each column begin
    firsts: np.ndarray  # (groups + 1,): each group's first swap
    groups: ByColumn


class SwapStacks(NamedTuple):
    """What a walk down one tree works in. `levels` is the greatest depth, plus 2."""

    rows: np.ndarray  # uint16 (levels * (rows + LIST_STEP),)
    copies: np.ndarray  # int32 (levels * (most copies at a node + LIST_STEP),)
    waiting: np.ndarray  # (levels, 6): a right branch, the spans of its two lists, and the number active
    active: np.ndarray  # (groups,): those that have had a split on the way here
    is_active: np.ndarray  # bool (groups,)


@helper
def _add_copies(rows: np.ndarray, first_swap: int, last_swap: int, copies: np.ndarray, end: int) -> int:
    place = 0
    while place < len(rows):
        swap = first_swap
        while swap < last_swap:
            copies[at(end)] = np.int64(rows[at(place)]) | swap << ROW_BITS
            swap, end = after(swap), end + 1
        place = after(place)
    return end


@kernel
def swap_trees(
    nodes: Nodes, trees: np.ndarray, pool: np.ndarray, swaps: Swaps, out: np.ndarray, stacks: SwapStacks
) -> None:
    """Add the leaves that are reached to `out`, which is (margins, rows, swaps + groups + 1).

    A swap gets those of its copies; a group, those of the rows that have copies; the last line, those of all
    rows. The flat `pool` holds each of the rows' own columns, and then the values that are swapped in.
    """
    n_rows, n_swaps = out.shape[1], swaps.starts.shape[1]
    rows, copies = stacks.rows, stacks.copies
    groups, bounds = swaps.groups
    for row in range(n_rows):
        rows[row] = row
    for tree in trees:
        stacks.is_active[:] = False
        # The node's lists are rows[low:high] and copies[first:last]. New copies join the end of theirs, so
        # the right branch, whose lists lie last, goes first.
        node, low, high, first, last = np.int64(nodes.roots[tree]), 0, n_rows, 0, 0
        n_waiting = n_active = 0
        while True:
            column = nodes.column[at(node)]
            if column >= 0 and (low < high or first < last):
                for group in groups[bounds[at(column)] : bounds[at(column + 1)]]:
                    if not stacks.is_active[at(group)]:
                        stacks.is_active[at(group)], stacks.active[n_active] = True, group
                        n_active += 1
                        swap, next_swap = swaps.firsts[at(group)], swaps.firsts[at(group + 1)]
                        last = _add_copies(rows[low:high], swap, next_swap, copies, last)
                values, starts = pool[column * n_rows :], swaps.starts[at(column)]
                test = nodes.threshold[at(node)], nodes.missing_left[at(node)]
                rows_middle, rows_end = split_list(nodes, node, test, rows, low, high, high, values, None)
                middle, end = split_list(nodes, node, test, copies, first, last, last, pool, starts)
                branch = stacks.waiting[n_waiting]
                branch[0], branch[1], branch[2] = nodes.left[at(node)], high, rows_middle
                branch[3], branch[4], branch[5] = last, middle, n_active
                n_waiting += (high < rows_middle) | (last < middle)
                node = np.int64(nodes.right[at(node)])
                low, high, first, last = rows_middle + LIST_STEP, rows_end, middle + LIST_STEP, end
                continue
            k = 0
            while column < 0 and k < nodes.value.shape[1]:
                value, target = nodes.value[at(node), at(k)], out[at(nodes.first_margin[tree] + k)]
                for item in copies[first:last]:
                    target[at(item & ROW_MASK), at(item >> ROW_BITS)] += value
                for row in rows[low:high]:
                    target[at(row), at(target.shape[1] - 1)] += value
                    group = 0
                    while group < n_active:
                        target[at(row), at(n_swaps + stacks.active[at(group)])] += value
                        group = after(group)
                k = after(k)
            if not n_waiting:
                break
            n_waiting -= 1
            branch = stacks.waiting[n_waiting]
            node, low, high, first, last = branch[0], branch[1], branch[2], branch[3], branch[4]
            while n_active > branch[5]:
                n_active -= 1
                stacks.is_active[stacks.active[n_active]] = False
