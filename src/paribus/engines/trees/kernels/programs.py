"""Kernels that add trees to the margins of a block of rows, at the cost of one table look-up a byte.

A row's leaf within a subtree is a *field* of a few bits, and each of those bits is a set of rows, a *plane*.
Eight planes, transposed, give each row a byte, which indexes a table of what its fields add up to.

The field is the Gray code of the leaf's number, so that each split flips one plane, for the rows that end
up anywhere to the right of it. That set is a choice, by the split's test, between two sets found above it.
"""

from typing import NamedTuple

import numpy as np

from paribus.engines.trees.kernels.vectors import (
    BYTES,
    LINE_WORDS,
    WORDS,
    after,
    at,
    choose_rows,
    combine_four,
    dot,
    load,
    look_up,
    prefetch,
    store,
    transpose_planes,
)
from paribus.runtime.jit import helper, kernel

_AHEAD = 6  # choices by which a mask is fetched early
_CHANGES_AHEAD = 48  # and changes by which their values are
# A program's registers are sets of rows: the planes, these four, and one for each level of a tree.
NO_ROWS, ALL_ROWS, REACHING, DISCARDED, LEVELS = range(8 * BYTES, 8 * BYTES + 5)
# A program adds margins. Or it multiplies their exponentials, and gives the response of one of these links.
ADDING, EXP, SIGMOID, SOFTMAX = range(4)
ODDS_MODES = {"exp": EXP, "sigmoid": SIGMOID, "softmax": SOFTMAX}


class Program(NamedTuple):
    """States, each made of batches, each made of choices and then of fields."""

    # A choice sets a register to one of two others, row by row, and flips a plane where it is set.
    tests: np.ndarray  # int32 (choices,): the mask that chooses
    operands: np.ndarray  # uint8 (choices, 4): the register set, those read if left and if right, the plane
    fields: np.ndarray  # int32 (fields, 3): its byte, its bits, and the first of its 2 ** bits changes
    changes: np.ndarray  # int32 (changes, 2): the node whose value is added, and the one taken away
    batches: np.ndarray  # (batches + 1, 4): its first choice, first field, first margin, and bytes in use
    states: np.ndarray  # (states + 1,): each one's first batch
    restarts: np.ndarray  # bool (states,): whether it builds on the starting margins, or on the last state
    value: np.ndarray  # (nodes + 1, width), of which the last changes nothing
    mode: int


class Memory(NamedTuple):
    registers: np.ndarray  # (registers, WORDS); the planes are zero between batches
    tables: np.ndarray  # (256 * BYTES,)
    sizes: np.ndarray  # (BYTES,): how much of each table is filled
    margins: np.ndarray  # (margins, ROWS): they carry the last state on to the next call


@helper
def _choose(
    masks: np.ndarray, program: Program, first: int, last: int, n_rows: int, registers: np.ndarray
) -> None:
    operands, final = program.operands, program.batches[program.states[-1], 0] - 1
    for choice in range(first, last):
        k = at(choice)
        test, coming = WORDS * program.tests[k], WORDS * program.tests[at(min(choice + _AHEAD, final))]
        target, plane = WORDS * np.int64(operands[k, 0]), WORDS * np.int64(operands[k, 3])
        left, right = WORDS * np.int64(operands[k, 1]), WORDS * np.int64(operands[k, 2])
        for word in range(0, WORDS, LINE_WORDS):
            prefetch(masks, coming + word)
            choose_rows(masks, test + word, registers, target + word, left + word, right + word, plane + word)
            if 64 * (word + LINE_WORDS) >= n_rows:
                break


@helper
def _combined(total: float, amount: float, adding: bool) -> float:
    return total + amount if adding else total * amount


@helper
def _tabulate(
    program: Program, first: int, last: int, output: int, tables: np.ndarray, sizes: np.ndarray
) -> None:
    """Fill each byte's table with the sums of its fields' changes. Later fields take the higher bits."""
    adding = program.mode == ADDING
    for byte in range(BYTES):
        tables[256 * byte], sizes[byte] = 0.0 if adding else 1.0, 1
    for field in range(first, last):
        byte, bits = program.fields[at(field), 0], program.fields[at(field), 1]
        start, size = 256 * byte, sizes[at(byte)]
        for code in range((1 << bits) - 1, -1, -1):  # code 0 last, since it overwrites what the others read
            change = at(program.fields[at(field), 2] + code)
            coming = min(change + at(_CHANGES_AHEAD), at(len(program.changes) - 1))
            for side in range(2):
                prefetch(program.value, program.changes[coming, side] * program.value.shape[1])
            gained = program.value[at(program.changes[change, 0]), at(output)]
            given_up = program.value[at(program.changes[change, 1]), at(output)]
            amount = gained - given_up if adding else gained / given_up
            if size < 4:
                first_old, last_old = tables[at(start)], tables[at(start + size - 1)]
                tables[at(start + code * size)] = _combined(first_old, amount, adding)
                tables[at(start + code * size + size - 1)] = _combined(last_old, amount, adding)
            else:
                low = 0
                while low < size:
                    combine_four(tables, start + low, start + code * size + low, amount, adding)
                    low = after(low + 3)
        sizes[at(byte)] = size << bits


@helper
def _note_state(margins: np.ndarray, mode: int, states: np.ndarray, state: int, spare: np.ndarray) -> None:
    n_rows = states.shape[2]
    if mode == SOFTMAX:
        for first in range(0, n_rows, 256):
            count = min(n_rows - first, 256)
            for row in range(count):
                spare[at(row)] = margins[0, at(first + row)]
            for margin in range(1, len(margins)):
                for row in range(count):
                    spare[at(row)] += margins[at(margin), at(first + row)]
            for row in range(count):
                spare[at(row)] = 1 / spare[at(row)]
            for margin in range(len(margins)):
                for row in range(count):
                    states[at(margin), at(state), at(first + row)] = (
                        margins[at(margin), at(first + row)] * spare[at(row)]
                    )
        return
    for margin in range(len(margins)):
        source, target = margins[margin], states[margin, state]
        if mode == SIGMOID:
            for row in range(n_rows):
                target[at(row)] = 1 / (1 + source[at(row)])
        else:
            for row in range(n_rows):
                target[at(row)] = source[at(row)]


@kernel
def run_states(
    masks: np.ndarray,
    program: Program,
    first_state: int,
    start: np.ndarray,
    states: np.ndarray,
    shares: np.ndarray,
    totals: np.ndarray,
    memory: Memory,
) -> None:
    """Fill `states` (margins, states, rows).

    Given `shares` (groups, rows), add to `totals` (margins, states, groups) instead, through one state of
    `states`.
    """
    registers, tables, sizes, margins = memory
    n_rows, batches = states.shape[2], program.batches
    for number in range(totals.shape[1] if len(shares) else states.shape[1]):
        state = first_state + number
        if program.restarts[state]:
            for margin in range(len(margins)):
                for row in range(n_rows):
                    margins[at(margin), at(row)] = start[at(margin), at(row)]
        for batch in range(program.states[state], program.states[state + 1]):
            _choose(masks, program, batches[batch, 0], batches[batch + 1, 0], n_rows, registers)
            n_bytes = batches[batch, 3]
            for byte in range(n_bytes):
                for word in range(0, (n_rows + 63) // 64, 4):
                    transpose_planes(registers, 8 * WORDS * byte + word)
            for output in range(program.value.shape[1]):
                _tabulate(program, batches[batch, 1], batches[batch + 1, 1], output, tables, sizes)
                target = margins[batches[batch, 2] + output]
                look_up(registers, tables, target, n_rows, n_bytes, program.mode == ADDING)
            for plane in range(8 * n_bytes):
                store(registers, plane, load(registers, NO_ROWS))
        _note_state(margins, program.mode, states, 0 if len(shares) else number, tables)
        for group in range(len(shares)):
            for margin in range(len(margins)):
                totals[margin, number, group] += dot(states[margin, 0], shares[group])
