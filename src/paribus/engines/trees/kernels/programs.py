"""Kernels that add trees to the margins of a block of rows, at the cost of one table look-up a byte.

A row's leaf within a subtree is a *field* of a few bits, and each of those bits is a set of rows, a *plane*.
Eight planes, transposed, give each row a byte, which indexes a table of what its fields add up to.

The field is the Gray code of the leaf's number, so that each split flips one plane, for the rows that end
up anywhere to the right of it. That set is a choice, by the split's test, between two sets found above it.
"""

from typing import NamedTuple

import numpy as np

from paribus.engines.trees.kernels.vectors import (
    ROWS,
    WORDS,
    after,
    at,
    chosen_by,
    load,
    one_of,
    store,
    transpose_planes,
)
from paribus.runtime.jit import helper, kernel

BYTES = 4  # in a batch, which is looked up in one pass over the rows
# A program's registers are sets of rows: the planes, these four, and one for each level of a tree.
NOBODY, EVERYBODY, REACHING, DISCARDED, LEVELS = range(8 * BYTES, 8 * BYTES + 5)


class Program(NamedTuple):
    """States, each made of batches, each made of choices and then of fields."""

    # A choice sets a register to one of two others, row by row, and flips a plane where it is set.
    tests: np.ndarray  # int32 (choices,): the mask that chooses
    operands: np.ndarray  # uint8 (choices, 4): the register set, those read if left and if right, the plane
    fields: np.ndarray  # int32 (fields, 3): its byte, its bits, and the first of its 2 ** bits entries
    entries: np.ndarray  # int32 (entries, 2): the node whose value is added, and the one taken away
    batches: np.ndarray  # (batches + 1, 4): its first choice, first field, first margin, and bytes in use
    states: np.ndarray  # (states + 1,): each one's first batch
    restarts: np.ndarray  # bool (states,): whether it builds on the starting margins, or on the last state
    value: np.ndarray  # (nodes + 1, width), of which the last is zero


@helper
def _choose(masks: np.ndarray, program: Program, first: int, last: int, registers: np.ndarray) -> None:
    operands = program.operands
    for choice in range(first, last):
        k = at(choice)
        rows = chosen_by(
            load(masks, program.tests[k]), load(registers, operands[k, 1]), load(registers, operands[k, 2])
        )
        store(registers, operands[k, 0], rows)
        store(registers, operands[k, 3], one_of(rows, load(registers, operands[k, 3])))


@helper
def _tabulate(
    program: Program, first: int, last: int, output: int, tables: np.ndarray, sizes: np.ndarray
) -> None:
    """Fill each byte's table with the sums of its fields' entries. Later fields take the higher bits."""
    for byte in range(BYTES):
        tables[256 * byte], sizes[byte] = 0.0, 1
    for field in range(first, last):
        byte, bits = program.fields[at(field), 0], program.fields[at(field), 1]
        start, size = 256 * byte, sizes[at(byte)]
        for code in range((1 << bits) - 1, -1, -1):  # code 0 last, since it overwrites what the others read
            entry = at(program.fields[at(field), 2] + code)
            amount = program.value[at(program.entries[entry, 0]), at(output)]
            amount -= program.value[at(program.entries[entry, 1]), at(output)]
            for low in range(size):
                tables[at(start + code * size + low)] = tables[at(start + low)] + amount
        sizes[at(byte)] = size << bits


@helper
def _look_up(codes: np.ndarray, tables: np.ndarray, n_bytes: int, n_rows: int, margins: np.ndarray) -> None:
    """Row 8 i + j has its code at place i of the byte's j-th transposed plane."""
    eighth = 0
    while 8 * eighth < n_rows:
        for j in range(8):
            place = at(eighth + j * (ROWS // 8))
            total = margins[at(8 * eighth + j)]
            for byte in range(n_bytes):
                total += tables[at(256 * byte) + codes[place + at(byte * ROWS)]]
            margins[at(8 * eighth + j)] = total
        eighth = after(eighth)


@kernel
def run_states(
    masks: np.ndarray,
    program: Program,
    first_state: int,
    start: np.ndarray,
    margins: np.ndarray,
    states: np.ndarray,
    registers: np.ndarray,
    codes: np.ndarray,
    tables: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """Fill `states` (margins, states, rows). `margins` (margins, ROWS) carries the last on to the next call.

    `codes` is the planes of `registers` seen as bytes. They are zero, and are left so.
    """
    n_rows, batches = states.shape[2], program.batches
    for number in range(states.shape[1]):
        state = first_state + number
        if program.restarts[state]:
            for margin in range(len(margins)):
                for row in range(n_rows):
                    margins[at(margin), at(row)] = start[at(margin), at(row)]
        for batch in range(program.states[state], program.states[state + 1]):
            _choose(masks, program, batches[batch, 0], batches[batch + 1, 0], registers)
            n_bytes = batches[batch, 3]
            for byte in range(n_bytes):
                for word in range(0, (n_rows + 63) // 64, 4):
                    transpose_planes(registers, 8 * WORDS * byte + word)
            for output in range(program.value.shape[1]):
                _tabulate(program, batches[batch, 1], batches[batch + 1, 1], output, tables, sizes)
                target = margins[batches[batch, 2] + output]
                # With the number of bytes a constant, each loop is compiled without an inner one.
                if n_bytes == 1:
                    _look_up(codes, tables, 1, n_rows, target)
                elif n_bytes == 2:
                    _look_up(codes, tables, 2, n_rows, target)
                elif n_bytes == 3:
                    _look_up(codes, tables, 3, n_rows, target)
                else:
                    _look_up(codes, tables, 4, n_rows, target)
            for plane in range(8 * n_bytes):
                store(registers, plane, load(registers, NOBODY))
        for margin in range(len(margins)):
            for row in range(n_rows):
                states[at(margin), at(number), at(row)] = margins[at(margin), at(row)]
