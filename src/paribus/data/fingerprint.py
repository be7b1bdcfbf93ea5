"""A fingerprint of a table, cheap enough to take on every call.

It tells data sets apart, and is no defence against someone who forges one. It is made of a plain sum of every
value's bits, which notices any single change, and a true hash of some evenly spaced rows, which notices
another order. Both add up over blocks, so neither the container nor its partitions matter.
"""

import hashlib
import zlib
from collections.abc import Hashable, Sequence

import numpy as np

from paribus.data.columns import Column
from paribus.data.tables import Table, is_sparse
from paribus.data.tables.base import scramble

_SPACED_ROWS = 128


def checksums(table: Table, first_row: int, total_rows: int) -> np.ndarray:
    """uint64 (2, columns), for a table that is part of one with `total_rows`."""
    table = table.as_stored
    stride = max(total_rows // _SPACED_ROWS, 1)
    spaced = np.arange(-first_row % stride, len(table), stride)
    if is_sparse(table.native):
        rows = table.fingerprints(range(len(table.names)))[None]
        totals, chosen = rows.sum(axis=1), rows[:, spaced]
    elif isinstance(table.native, np.ndarray) and table.native.dtype == np.float64:
        bits = table.native.view(np.uint64)  # reading a column at a time would stride through all of it
        totals, chosen = bits.sum(axis=0), bits[spaced].T
    else:
        totals = np.zeros(len(table.names), np.uint64)
        chosen = np.zeros((len(table.names), len(spaced)), np.uint64)
        for position in range(len(table.names)):
            if (column := table.try_read(position)) is not None:
                bits = _as_floats(column).view(np.uint64)
                totals[position], chosen[position] = bits.sum(), bits[spaced]
    return np.array([totals, scramble(chosen, spaced + first_row).sum(axis=1)])


def _as_floats(column: Column) -> np.ndarray:
    """The same for equal values, whichever dtype a container or a partition holds them in."""
    if column.levels is not None:
        hashes = [zlib.crc32(str(level).encode(errors="replace")) for level in column.levels]
        return np.array([*hashes, np.nan])[column.data]
    if column.kind != "number":
        column = column.holding(column.data.astype(f"{column.data.dtype.kind}8[us]"))
    return column.floats()


def digest(names: Sequence[Hashable], n_rows: int, sums: np.ndarray) -> str:
    """Sixteen hexadecimal digits, from the `checksums` of all the rows."""
    heading = repr((n_rows, [str(name) for name in names])).encode()
    return hashlib.sha256(heading + sums.astype("<u8").tobytes()).hexdigest()[:16]
