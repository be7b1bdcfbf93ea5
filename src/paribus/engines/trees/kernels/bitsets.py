"""Kernels over a block of rows held as bitsets: one mask for each test, of the rows that go left."""

from typing import Any, NamedTuple

import numpy as np

from paribus.engines.trees.kernels.vectors import (
    ROWS,
    WORDS,
    add_where,
    at_most,
    at_most_or_missing,
    both,
    count,
    either,
    flipped,
    load,
    lowest_bit,
    no_weight,
    occupied,
    store,
    total_weight,
    weigh_where,
)
from paribus.runtime.jit import helper, kernel

at = np.uint64  # an unsigned index spares numba its check for negative ones


class Tests(NamedTuple):
    """The distinct splits, sorted by column. Test 0 stands for "the row exists" and tests no column."""

    columns: np.ndarray  # the columns that have any
    starts: np.ndarray  # (columns + 1,): where each one's tests begin
    threshold: np.ndarray
    missing_left: np.ndarray
    level_set: np.ndarray
    level_bits: np.ndarray


class Leaves(NamedTuple):
    """Sorted by depth, so that the CPU can predict the loops over their steps."""

    steps: np.ndarray  # int32 (leaves, most), leaf to root: 2 * test, plus 1 for going right; padded with 0
    depth: np.ndarray
    value: np.ndarray  # (leaves, width)
    first_margin: np.ndarray


class Events(NamedTuple):
    """Each adds `amount` times a leaf's value to the rows that pass some steps and not all of others."""

    leaf: np.ndarray
    passing: np.ndarray
    failing: np.ndarray  # 0 for no such condition
    amount: np.ndarray


@kernel
def fill_masks(
    tile: np.ndarray, lines: np.ndarray, chosen: np.ndarray, n_rows: int, tests: Tests, masks: np.ndarray
) -> None:
    """Evaluate the numeric tests of tests.columns[chosen], whose values are tile[lines]."""
    words = (n_rows + 63) // 64
    for k in range(len(chosen)):
        start = lines[k] * tile.shape[1]
        for test in range(tests.starts[chosen[k]], tests.starts[chosen[k] + 1]):
            threshold = tests.threshold[test]
            if tests.level_set[test] >= 0:
                break  # they sort last
            if tests.missing_left[test]:
                for word in range(words):
                    masks[at(test), at(word)] = at_most_or_missing(tile, start + 64 * word, threshold)
            else:
                for word in range(words):
                    masks[at(test), at(word)] = at_most(tile, start + 64 * word, threshold)


@kernel
def fill_level_masks(
    tile: np.ndarray,
    lines: np.ndarray,
    chosen: np.ndarray,
    n_rows: int,
    tests: Tests,
    masks: np.ndarray,
    by_code: np.ndarray,
    present: np.ndarray,
) -> None:
    """As `fill_masks`, for tests on levels: find each code's rows, then OR those of a test's codes.

    `by_code` is (codes + 2, WORDS) zeros, the last two for missing and for nobody, and is left so.
    """
    missing, nobody = len(by_code) - 2, len(by_code) - 1
    for k in range(len(chosen)):
        first, last = tests.starts[chosen[k]], tests.starts[chosen[k] + 1]
        if tests.level_set[last - 1] < 0:
            continue
        for row in range(n_rows):
            value = tile[at(lines[k]), at(row)]
            code = int(value) if value >= 0 and value < missing else missing
            by_code[at(code), at(row >> 6)] |= 1 << (row & 63)
            present[at(code >> 5)] |= 1 << (code & 31)
        for test in range(first, last):
            if tests.level_set[test] >= 0:
                rows = load(by_code, missing if tests.missing_left[test] else nobody)
                for word in range(tests.level_bits.shape[1]):
                    codes = present[word] & tests.level_bits[tests.level_set[test], word]
                    while codes:
                        rows = either(rows, load(by_code, 32 * word + lowest_bit(codes)))
                        codes &= codes - 1
                store(masks, test, rows)
        for word in range(len(present)):
            while present[word]:
                store(by_code, 32 * word + lowest_bit(present[word]), load(by_code, nobody))
                present[word] &= present[word] - 1


@helper
def passing(masks: np.ndarray, steps: np.ndarray, depth: int, leaf: int, chosen: int) -> Any:
    """The rows that pass the chosen steps of a leaf."""
    rows = load(masks, 0)
    for step in range(depth):
        move = steps[at(leaf), at(step)] & -((chosen >> step) & 1)  # a step not chosen becomes test 0
        rows = both(rows, flipped(load(masks, move >> 1), move & 1))
    return rows


@kernel
def count_rows(
    masks: np.ndarray, leaves: Leaves, leaf: np.ndarray, chosen: np.ndarray, totals: np.ndarray
) -> None:
    for k in range(len(leaf)):
        totals[k] += count(passing(masks, leaves.steps, leaves.depth[at(leaf[k])], leaf[k], chosen[k]))


@kernel
def weigh_rows(
    masks: np.ndarray,
    leaves: Leaves,
    leaf: np.ndarray,
    chosen: np.ndarray,
    totals: np.ndarray,
    weights: np.ndarray,
    spare: np.ndarray,
) -> None:
    for k in range(len(leaf)):
        rows = passing(masks, leaves.steps, leaves.depth[at(leaf[k])], leaf[k], chosen[k])
        store(spare, 0, rows)
        words, running = occupied(rows), no_weight()
        while words:
            word = lowest_bit(words)
            running = weigh_where(weights, 64 * word, spare[0, at(word)], running)
            words &= words - 1
        totals[k] += total_weight(running)


@helper
def add_leaf(
    margins: np.ndarray, rows: Any, leaves: Leaves, leaf: int, amount: float, spare: np.ndarray
) -> None:
    store(spare, 0, rows)
    in_use = occupied(rows)
    for k in range(leaves.value.shape[1]):
        value, start = amount * leaves.value[at(leaf), at(k)], (leaves.first_margin[at(leaf)] + k) * ROWS
        words = in_use
        while words:
            word = lowest_bit(words)
            add_where(margins, start + 64 * word, spare[0, at(word)], value)
            words &= words - 1


@helper
def copy_margins(source: np.ndarray, target: np.ndarray, n_rows: int) -> None:
    for margin in range(len(source)):
        for row in range(n_rows):
            target[at(margin), at(row)] = source[at(margin), at(row)]


@kernel
def apply_events(
    masks: np.ndarray,
    leaves: Leaves,
    events: Events,
    bounds: np.ndarray,
    restarts: np.ndarray,
    start: np.ndarray,
    margins: np.ndarray,
    states: np.ndarray,
    spare: np.ndarray,
) -> None:
    """For each state: go back to `start` if it restarts, apply its events to `margins`, and note them.

    `start` and `margins` are (margins, ROWS); `states` is (margins, states, rows in use).
    """
    n_rows = states.shape[2]
    for state in range(len(restarts)):
        if restarts[state]:
            copy_margins(start, margins, n_rows)
        for event in range(bounds[state], bounds[state + 1]):
            leaf = events.leaf[at(event)]
            depth = leaves.depth[at(leaf)]
            rows = passing(masks, leaves.steps, depth, leaf, events.passing[at(event)])
            if events.failing[at(event)]:
                rows = both(
                    rows, flipped(passing(masks, leaves.steps, depth, leaf, events.failing[at(event)]), 1)
                )
            add_leaf(margins, rows, leaves, leaf, events.amount[at(event)], spare)
        for margin in range(len(margins)):
            for row in range(n_rows):
                states[at(margin), at(state), at(row)] = margins[at(margin), at(row)]


@kernel
def apply_swap(
    masks: np.ndarray,
    swapped: np.ndarray,
    leaves: Leaves,
    leaf: np.ndarray,
    own: np.ndarray,
    margins: np.ndarray,
    spare: np.ndarray,
) -> None:
    """Move the rows that change leaves when each leaf's `own` steps are taken from `swapped`."""
    for k in range(len(leaf)):
        depth = leaves.depth[at(leaf[k])]
        arriving = passing(masks, leaves.steps, depth, leaf[k], ~own[k])
        before = passing(masks, leaves.steps, depth, leaf[k], own[k])
        after = passing(swapped, leaves.steps, depth, leaf[k], own[k])
        add_leaf(margins, both(arriving, both(after, flipped(before, 1))), leaves, leaf[k], 1.0, spare)
        add_leaf(margins, both(arriving, both(before, flipped(after, 1))), leaves, leaf[k], -1.0, spare)


@kernel
def find_runs(
    masks: np.ndarray,
    leaves: Leaves,
    leaf: np.ndarray,
    chosen: np.ndarray,
    sizes: np.ndarray,
    ends: np.ndarray,
    edges: np.ndarray,
) -> int:
    """Where runs of grid points that pass each entry's steps start and stop; `masks` is (tests, any words).

    Entry k has edges[ends[k - 1] : ends[k]]. Returns how many edges there are, even if they do not fit.
    """
    found = 0
    for k in range(len(leaf)):
        carry = 0
        for word in range(sizes[k] // 64 + 1):
            left = sizes[k] - 64 * word
            points, steps = -1 if left >= 64 else (1 << left) - 1, chosen[k]
            while steps:
                move = leaves.steps[at(leaf[k]), at(lowest_bit(steps))]
                points &= masks[at(move >> 1), at(word)] ^ -(move & 1)
                steps &= steps - 1
            changes, carry = points ^ (points << 1 | carry), (points >> 63) & 1
            while changes:
                if found < len(edges):
                    edges[at(found)] = 64 * word + lowest_bit(changes)
                found += 1
                changes &= changes - 1
        ends[k] = found
    return found


@kernel
def paint(
    surfaces: np.ndarray,
    corners: np.ndarray,
    shapes: np.ndarray,
    leaves: Leaves,
    starts: np.ndarray,
    edges: np.ndarray,
    subset: np.ndarray,
    leaf: np.ndarray,
    down: np.ndarray,
    across: np.ndarray,
    amount: np.ndarray,
) -> None:
    """Add each term to the difference array (cells, margins) of its subset, over the runs of two entries."""
    for k in range(len(leaf)):
        height, width, corner = shapes[at(subset[k]), 0], shapes[at(subset[k]), 1], corners[at(subset[k])]
        for i in range(starts[at(down[k])], starts[at(down[k] + 1)]):
            for j in range(starts[at(across[k])], starts[at(across[k] + 1)]):
                if edges[at(i)] < height and edges[at(j)] < width:
                    cell, signed = (
                        corner + edges[at(i)] * width + edges[at(j)],
                        amount[k] * (1 - 2 * ((i + j) & 1)),
                    )
                    for m in range(leaves.value.shape[1]):
                        margin = leaves.first_margin[at(leaf[k])] + m
                        surfaces[at(cell), at(margin)] += signed * leaves.value[at(leaf[k]), at(m)]


def aligned(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    skip = -raw.ctypes.data % 64
    return raw[skip : skip + size].view(dtype).reshape(shape)


def row_sets(count: int) -> np.ndarray:
    return aligned((count, WORDS), np.int64)
