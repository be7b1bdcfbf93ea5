"""Sweeps and swaps, the two ways to replace features' values, and the engines' tools for them."""

from collections.abc import Iterable, Iterator, Sequence
from math import prod
from typing import Any

import numpy as np

from paribus.data.axes import Setting
from paribus.data.columns import Column
from paribus.data.rows import Block, even_slices
from paribus.data.tables import Table, as_table

Sweep = tuple[Setting, ...]  # every row is put at every combination of the settings' points
Swap = tuple[tuple[Setting, np.ndarray], ...]  # each row is put at its own point of each setting


def shape_of(sweep: Sweep) -> tuple[int, ...]:
    return tuple(setting.size for setting in sweep)


def size_of(sweep: Sweep) -> int:
    return prod(shape_of(sweep))


def at_points(sweep: Sweep, points: np.ndarray) -> dict[int, Column]:
    """What to write into a table so that each of its rows is at its point of the flattened grid."""
    return columns_of(tuple(zip(sweep, np.unravel_index(points, shape_of(sweep)), strict=True)))


def columns_of(swap: Swap) -> dict[int, Column]:
    return {j: column for setting, chosen in swap for j, column in setting.columns(chosen).items()}


def positions_of(swap: Swap) -> list[int]:
    return [position for setting, _ in swap for position in setting.positions]


def points_of(sweep: Sweep) -> Swap:
    """The sweep's combinations of points, in order."""
    return tuple(zip(sweep, np.unravel_index(np.arange(size_of(sweep)), shape_of(sweep)), strict=True))


def in_grid_shapes(found: Sequence[np.ndarray], sweeps: Sequence[Sweep]) -> list[np.ndarray]:
    """From a last axis of each sweep's points to an axis for each of its settings."""
    return [values.reshape(*values.shape[:2], *shape_of(s)) for values, s in zip(found, sweeps, strict=True)]


def edited_block(block: Block, rows: np.ndarray, columns: dict[int, Column]) -> Block:
    """These rows with some columns replaced, to be predicted one by one: it has offsets, and no weights."""
    absent_is_missing = getattr(block.table, "absent_is_missing", False)
    table = as_table(block.table.edited(rows, columns), absent_is_missing=absent_is_missing)
    return Block(table, block.index[rows], offset=None if block.offset is None else block.offset[rows])


def stacked_block(block: Block, pieces: Sequence[tuple[np.ndarray, Swap]]) -> Block:
    """As `edited_block`, for several sets of the rows, each under its own swap, one below the other."""
    rows = np.concatenate([some for some, _ in pieces])
    # For each changed column: its own values followed by all points, and which of those each row takes.
    pools: dict[int, tuple[Column, np.ndarray]] = {}
    first = 0
    for some, swap in pieces:
        for setting, chosen in swap:
            for position, column in zip(setting.positions, setting.points, strict=True):
                pool, picks = pools.get(position) or (block.table.column(position), rows.copy())
                picks[first : first + len(some)] = len(pool) + chosen
                pools[position] = pool.joined(column), picks
        first += len(some)
    return edited_block(block, rows, {j: pool.take(picks) for j, (pool, picks) in pools.items()})


def distinct(settings: Iterable[Setting]) -> list[Setting]:
    return list(dict.fromkeys(settings))


def pack(sweeps: Sequence[Sweep]) -> list[list[int]]:
    """Share sweeps out among as few batches as will give each column one setting at most."""
    batches: list[tuple[dict[int, Setting], list[int]]] = []
    for number, sweep in enumerate(sweeps):
        wanted = {position: setting for setting in sweep for position in setting.positions}
        for owners, members in batches:
            if all(owners.get(position, setting) is setting for position, setting in wanted.items()):
                owners.update(wanted)
                members.append(number)
                break
        else:
            batches.append((wanted, [number]))
    return [members for _, members in batches]


def point_tables(table: Table, settings: Iterable[Setting]) -> Iterator[tuple[list[Setting], Any]]:
    """Containers whose first rows hold the points of several settings side by side.

    One pass of a column-wise transformation over such a container serves all its settings.
    """
    settings = distinct(settings)
    for members in pack([(setting,) for setting in settings]):
        batch = [settings[member] for member in members]
        rows = np.arange(max(setting.size for setting in batch))
        columns: dict[int, Column] = {}
        for setting in batch:
            columns |= setting.columns(rows % setting.size)
        yield batch, table.edited(np.zeros_like(rows), columns)


def swap_chunks(block: Block, swaps: Sequence[Swap], most: int) -> Iterator[tuple[Block, Sequence[Swap]]]:
    """Split the rows, leaving each piece's settings no more points than it has rows."""
    if len(block) <= most:
        yield block, swaps
        return
    for rows in even_slices(len(block), most):
        in_order = np.arange(rows.stop - rows.start)
        cut = {
            (setting, id(chosen)): (setting.take(chosen[rows]), in_order)
            if setting.size > most
            else (setting, chosen[rows])
            for swap in swaps
            for setting, chosen in swap
        }
        yield (
            block.take(rows),
            [tuple(cut[setting, id(chosen)] for setting, chosen in swap) for swap in swaps],
        )


def join_rows(pieces: Sequence[np.ndarray], axis: int) -> np.ndarray:
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis)


def join_curves(pieces: Iterable[list[np.ndarray]]) -> list[np.ndarray]:
    """From each piece's curves for all sweeps to each sweep's curves for all rows."""
    return [join_rows(parts, 1) for parts in zip(*pieces, strict=True)]
