"""Kernels that count or weigh many sets of rows, each given by some of the steps on the path to a leaf.

The sets are merged into a trie, from the root down. A node of the trie divides one set in two by a test:
node n makes set 2 n, of the rows that go left, and set 2 n + 1. Node 0 has test 0, so set 0 is all rows.
"""

from typing import NamedTuple

import numpy as np

from paribus.engines.trees.kernels.bitsets import Leaves
from paribus.engines.trees.kernels.vectors import (
    LINE_WORDS,
    WORDS,
    after,
    at,
    bit_and,
    bit_xor,
    combine_four,
    count,
    load,
    lowest_bit,
    occupied,
    prefetch,
    store,
)
from paribus.runtime.jit import helper, kernel

_AHEAD = 6  # nodes by which a mask is fetched early
DENSE_SLOTS, SPARSE_SLOTS = 1_024, 32
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # the multiplier of Fibonacci hashing


class Trie(NamedTuple):
    """Its nodes in depth-first order, so that only two sets a level are held at a time."""

    test: np.ndarray  # int32 (nodes,)
    divided: np.ndarray  # uint8 (nodes,): where the set that it divides is held: 2 * level, plus 1 if right


class Queues(NamedTuple):
    """Sets wait to be weighed with others of their kind: the dense ones first, and then the sparse."""

    sets: np.ndarray  # (DENSE_SLOTS + SPARSE_SLOTS, WORDS)
    nodes: np.ndarray  # whose each set is
    tables: np.ndarray  # zeros (8 * 256,)
    sums: np.ndarray  # zeros (DENSE_SLOTS,)


@kernel
def merge_sets(
    leaves: Leaves,
    leaf: np.ndarray,
    chosen: np.ndarray,
    table: np.ndarray,
    nodes: np.ndarray,
    sets: np.ndarray,
) -> int:
    """Fill `nodes` with (set divided, test), parents first, and `sets` with each leaf's chosen set.

    `table` is zeros for a hash table: a power of two, and more than `nodes` holds. Returns how many nodes
    there are, or 0 if they do not fit.
    """
    nodes[0, 0], nodes[0, 1], n_nodes, last_slot = 0, 0, 1, at(len(table) - 1)
    for k in range(len(leaf)):
        rows, hashed = 0, at(0)
        for step in range(leaves.depth[at(leaf[k])] - 1, -1, -1):
            if not (chosen[k] >> step) & 1:
                continue
            branch = leaves.steps[at(leaf[k]), at(step)]
            slot = ((hashed + at(branch | 1)) * _GOLDEN >> at(32)) & last_slot
            while table[slot]:
                if nodes[at(table[slot]), 0] == rows and nodes[at(table[slot]), 1] == branch >> 1:
                    break
                slot = (slot + at(1)) & last_slot
            if not table[slot]:
                if n_nodes == len(nodes):
                    return 0
                table[slot], nodes[at(n_nodes), 0], nodes[at(n_nodes), 1] = n_nodes, rows, branch >> 1
                n_nodes += 1
            rows, hashed = 2 * table[slot] + (branch & 1), (hashed + at(branch)) * _GOLDEN
        sets[k] = rows
    return n_nodes


@kernel
def order_depth_first(nodes: np.ndarray, trie: Trie, places: np.ndarray, free: np.ndarray) -> None:
    """Put each of `nodes` at its place in `trie`, which is zeros. `places` and `free` are ones."""
    for node in range(len(nodes) - 1, 0, -1):  # `places` first holds the size of each subtree
        places[at(nodes[at(node), 0] >> 1)] += places[at(node)]
    places[0] = 0
    for node in range(1, len(nodes)):
        parent, side = at(nodes[at(node), 0] >> 1), nodes[at(node), 0] & 1
        place = free[parent]
        free[parent] += places[at(node)]
        places[at(node)], free[at(node)] = place, place + 1
        trie.test[at(place)] = nodes[at(node), 1]
        trie.divided[at(place)] = (trie.divided[at(places[parent])] | 1) + 1 + side


@helper
def _divide(masks: np.ndarray, trie: Trie, node: int, held: np.ndarray) -> int:
    """Put a node's two sets in `held`, which starts with all rows. Returns the place of the left one."""
    coming = trie.test[at(min(node + _AHEAD, len(trie.test) - 1))]
    for word in range(0, WORDS, LINE_WORDS):
        prefetch(masks, WORDS * coming + word)
    whole: int = trie.divided[at(node)]
    rows, left = load(held, whole), (whole | 1) + 1
    going_left = bit_and(rows, load(masks, trie.test[at(node)]))
    store(held, left + 1, bit_xor(rows, going_left))
    store(held, left, going_left)
    return left


@kernel
def count_left(masks: np.ndarray, trie: Trie, held: np.ndarray, totals: np.ndarray) -> None:
    """Add the size of each node's left set to its total."""
    store(held, 0, load(masks, 0))
    for node in range(len(trie.test)):
        totals[node] += count(load(held, _divide(masks, trie, node, held)))


@kernel
def subtract_sides(
    trie: Trie, side: np.ndarray, totals: np.ndarray, held: np.ndarray, sets: np.ndarray
) -> None:
    """From the total of one side of each node to `sets` (nodes, 2). held[0] is the total of all rows."""
    for node in range(len(trie.test)):
        whole = np.int64(trie.divided[node])
        known, other, left = np.int64(side[node]), 1 - side[node], (whole | 1) + 1
        sets[node, at(known)] = held[at(left + known)] = totals[node]
        sets[node, at(other)] = held[at(left + other)] = held[at(whole)] - totals[node]


@helper
def _weigh_sparse(queues: Queues, n_sets: int, weights: np.ndarray, totals: np.ndarray) -> None:
    """Row by row."""
    for slot in range(DENSE_SLOTS, DENSE_SLOTS + n_sets):
        total, words = 0.0, occupied(load(queues.sets, slot))
        while words:
            word = at(lowest_bit(words))
            bits, words = queues.sets[at(slot), word], words & (words - 1)
            while bits:  # three at a time, there or not, so that the CPU nearly always predicts this branch
                some = -0.0
                for _ in range(3):
                    some += weights.flat[at(WORDS * lowest_bit(bits)) + word]
                    bits &= bits - 1
                total += some
        totals[at(queues.nodes[at(slot)])] += total


@helper
def _weigh_dense(queues: Queues, n_sets: int, weights: np.ndarray, totals: np.ndarray) -> None:
    """Word by word, with a table for each byte of what any subset of its eight rows weighs."""
    tables, sums = queues.tables, queues.sums
    for word in range(WORDS):
        for byte in range(8):
            start, first, second = 256 * byte, weights[8 * byte, word], weights[8 * byte + 1, word]
            tables[start + 1], tables[start + 2], tables[start + 3] = first, second, first + second
            for bit in range(2, 8):
                for low in range(start, start + (1 << bit), 4):
                    combine_four(tables, low, low + (1 << bit), weights[8 * byte + bit, word], True)
        slot = 0
        while slot < n_sets:
            bits, total = queues.sets.flat[at(WORDS * slot + word)], -0.0
            for byte in range(0, 8, 2):  # in pairs, so that the additions overlap
                even, odd = bits >> 8 * byte & 255, bits >> 8 * byte + 8 & 255
                total += tables[at(256 * byte + even)] + tables[at(256 * byte + 256 + odd)]
            sums[at(slot)], slot = sums[at(slot)] + total, after(slot)
    for slot in range(n_sets):
        totals[at(queues.nodes[slot])] += sums[slot]
        sums[slot] = 0.0


@kernel
def weigh_sides(
    masks: np.ndarray,
    trie: Trie,
    side: np.ndarray,
    is_dense: np.ndarray,
    weights: np.ndarray,
    held: np.ndarray,
    queues: Queues,
    totals: np.ndarray,
) -> None:
    """Add the weight of one side of each node to its total. `is_dense` only chooses the quicker way.

    `weights` is (65, WORDS), by a row's bit and word; the last line is zero, for no bit.
    """
    store(held, 0, load(masks, 0))
    n_dense = n_sparse = 0
    for node in range(len(trie.test)):
        rows = load(held, _divide(masks, trie, node, held) + side[node])
        dense, has_rows = int(is_dense[node]), int(occupied(rows) != 0)
        slot = dense * n_dense + (1 - dense) * (DENSE_SLOTS + n_sparse)  # with no branch to mispredict
        store(queues.sets, slot, rows)
        queues.nodes[at(slot)] = node
        n_dense, n_sparse = n_dense + dense, n_sparse + (has_rows & ~dense)
        is_last = node + 1 == len(trie.test)
        if n_sparse == SPARSE_SLOTS or is_last:
            _weigh_sparse(queues, n_sparse, weights, totals)
            n_sparse = 0
        if n_dense == DENSE_SLOTS or is_last:
            _weigh_dense(queues, n_dense, weights, totals)
            n_dense = 0
