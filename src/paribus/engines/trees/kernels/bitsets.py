"""Kernels over a block of rows held as bitsets: one mask for each test, of the rows that go left."""

from typing import Any, NamedTuple

import numpy as np

from paribus.engines.trees.kernels.vectors import (
    WORDS,
    add_where,
    after,
    at,
    at_most,
    at_most_or_missing,
    bit_and,
    bit_or,
    bit_xor,
    invert_if,
    load,
    lowest_bit,
    occupied,
    store,
)
from paribus.runtime.jit import helper, kernel


class Tests(NamedTuple):
    """The distinct splits, sorted by column. Test 0 stands for "the row exists" and tests no column."""

    columns: np.ndarray  # the columns that have any
    starts: np.ndarray  # (columns + 1,): where each one's tests begin
    numeric_ends: np.ndarray  # (columns,): where its rising thresholds end, and any tests on levels begin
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


class Runs(NamedTuple):
    """The grid points that pass entry k's steps lie between pairs of edges[bounds[k] : bounds[k + 1]]."""

    bounds: np.ndarray
    edges: np.ndarray  # int32


class Events(NamedTuple):
    """Each adds `amount` times a leaf's value to the rows that pass some of its steps."""

    leaf: np.ndarray
    passing: np.ndarray
    amount: np.ndarray


@kernel
def compare_masks(
    tile: np.ndarray, lines: np.ndarray, chosen: np.ndarray, n_rows: int, tests: Tests, masks: np.ndarray
) -> None:
    """Evaluate the numeric tests of tests.columns[chosen], whose values are tile[lines]."""
    words = (n_rows + 63) // 64
    for k in range(len(chosen)):
        start = lines[k] * tile.shape[1]
        for test in range(tests.starts[chosen[k]], tests.numeric_ends[chosen[k]]):
            threshold = tests.threshold[test]
            if tests.missing_left[test]:
                for word in range(words):
                    masks[at(test), at(word)] = at_most_or_missing(tile, start + 64 * word, threshold)
            else:
                for word in range(words):
                    masks[at(test), at(word)] = at_most(tile, start + 64 * word, threshold)


@kernel
def search_masks(
    tile: np.ndarray,
    lines: np.ndarray,
    chosen: np.ndarray,
    n_rows: int,
    tests: Tests,
    masks: np.ndarray,
    places: np.ndarray,
) -> None:
    """As `compare_masks`, for many tests: find the first that each row passes, and hand the rows upwards."""
    no_rows = bit_xor(load(masks, 0), load(masks, 0))
    for k in range(len(chosen)):
        values, first, last = tile[lines[k]], tests.starts[chosen[k]], tests.numeric_ends[chosen[k]]
        for row in range(n_rows):
            places[at(row)] = first
        span = last - first
        while span > 1:  # all rows halve their span together, so that the CPU never waits for one
            half, row = span // 2, 0
            while row < n_rows:
                place = places[at(row)]
                beyond = tests.threshold[at(place + half - 1)] < values[at(row)]
                places[at(row)], row = place + half * beyond, after(row)
            span -= half
        for test in range(first, last):
            store(masks, test, no_rows)
        for row in range(n_rows):
            found = at(places[at(row)])
            masks[found, at(row >> 6)] |= np.int64(values[at(row)] <= tests.threshold[found]) << (row & 63)
        for word in range(WORDS):
            places[at(word)] = ~at_most(values, 64 * word, np.inf)
        missing, within = load(places, 0), no_rows
        for test in range(first, last):
            within = bit_or(within, load(masks, test))
            store(masks, test, bit_or(within, missing) if tests.missing_left[test] else within)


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
    """As `compare_masks`, for tests on levels: find each code's rows, then OR those of a test's codes.

    `by_code` is (codes + 2, WORDS) zeros, the last two for missing and for no rows, and is left so.
    """
    missing, no_rows = len(by_code) - 2, len(by_code) - 1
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
                rows = load(by_code, missing if tests.missing_left[test] else no_rows)
                for word in range(tests.level_bits.shape[1]):
                    codes = present[word] & tests.level_bits[tests.level_set[test], word]
                    while codes:
                        rows = bit_or(rows, load(by_code, 32 * word + lowest_bit(codes)))
                        codes &= codes - 1
                store(masks, test, rows)
        for word in range(len(present)):
            while present[word]:
                store(by_code, 32 * word + lowest_bit(present[word]), load(by_code, no_rows))
                present[word] &= present[word] - 1


@helper
def passing(masks: np.ndarray, steps: np.ndarray, depth: int, leaf: int, chosen: int) -> Any:
    """The rows that pass the chosen steps of a leaf."""
    rows = load(masks, 0)
    for step in range(depth):
        branch = steps[at(leaf), at(step)] & -((chosen >> step) & 1)  # a step not chosen becomes test 0
        rows = bit_and(rows, invert_if(load(masks, branch >> 1), branch & 1))
    return rows


@kernel
def add_events(
    masks: np.ndarray,
    leaves: Leaves,
    events: Events,
    bounds: np.ndarray,
    states: np.ndarray,
    spare: np.ndarray,
) -> None:
    """Add events[bounds[s] : bounds[s + 1]] to state s of (states, margins, whole words of rows)."""
    for state in range(len(states)):
        for event in range(bounds[state], bounds[state + 1]):
            leaf = events.leaf[at(event)]
            rows = passing(masks, leaves.steps, leaves.depth[at(leaf)], leaf, events.passing[at(event)])
            store(spare, 0, rows)
            for k in range(leaves.value.shape[1]):
                amount = events.amount[at(event)] * leaves.value[at(leaf), at(k)]
                margins, words = states[at(state), at(leaves.first_margin[at(leaf)] + k)], occupied(rows)
                while words:
                    word = lowest_bit(words)
                    add_where(margins, 64 * word, spare[0, at(word)], amount)
                    words &= words - 1


@kernel
def find_runs(
    masks: np.ndarray,
    leaves: Leaves,
    leaf: np.ndarray,
    chosen: np.ndarray,
    sizes: np.ndarray,
    runs: Runs,
) -> int:
    """Fill in `runs`, from the points' `masks` (tests, words). Counts the edges, even if they do not fit."""
    edges, found = runs.edges, 0
    for k in range(len(leaf)):
        carry = 0
        for word in range(sizes[k] // 64 + 1):
            left = sizes[k] - 64 * word
            points, steps = -1 if left >= 64 else (1 << left) - 1, chosen[k]
            while steps:
                branch = leaves.steps[at(leaf[k]), at(lowest_bit(steps))]
                points &= masks[at(branch >> 1), at(word)] ^ -(branch & 1)
                steps &= steps - 1
            changes, carry = points ^ (points << 1 | carry), (points >> 63) & 1
            while changes:
                if found < len(edges):
                    edges[at(found)] = 64 * word + lowest_bit(changes)
                found += 1
                changes &= changes - 1
        runs.bounds[k + 1] = found
    return found


@kernel
def add_rectangles(
    surfaces: np.ndarray,
    corners: np.ndarray,
    shapes: np.ndarray,
    leaves: Leaves,
    runs: Runs,
    subset: np.ndarray,
    leaf: np.ndarray,
    down: np.ndarray,
    across: np.ndarray,
    amount: np.ndarray,
) -> None:
    """Add each term to the difference array (cells, margins) of its subset, over the runs of two entries."""
    bounds, edges = runs
    for k in range(len(leaf)):
        if amount[k] == 0:  # as most are, for a few rows
            continue
        height, width, corner = shapes[at(subset[k]), 0], shapes[at(subset[k]), 1], corners[at(subset[k])]
        for i in range(bounds[at(down[k])], bounds[at(down[k] + 1)]):
            for j in range(bounds[at(across[k])], bounds[at(across[k] + 1)]):
                if edges[at(i)] < height and edges[at(j)] < width:
                    cell = corner + edges[at(i)] * width + edges[at(j)]
                    signed = amount[k] * (1 - 2 * ((i + j) & 1))  # runs start at even edges
                    for m in range(leaves.value.shape[1]):
                        margin = leaves.first_margin[at(leaf[k])] + m
                        surfaces[at(cell), at(margin)] += signed * leaves.value[at(leaf[k]), at(m)]
