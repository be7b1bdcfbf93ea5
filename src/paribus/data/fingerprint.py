"""A fingerprint of a table, cheap enough to take on every call.

It tells data sets apart, and is no defence against someone who forges one. It is made of a plain sum of every
value's bits, which notices any single change, and a true hash of some evenly spaced rows, which notices
another order. Both add up over blocks, so neither the container nor its partitions matter.
"""

import hashlib
import zlib
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from paribus.data.columns import Column
from paribus.data.tables import Table, is_sparse
from paribus.data.tables.base import scramble

_SPACED_ROWS = 128
_CELLS_AT_ONCE = 1_000_000


def checksums(table: Table, first_row: int, total_rows: int) -> np.ndarray:
    """uint64 (2,), for a table that is part of one with `total_rows`."""
    stride, sums = max(total_rows // _SPACED_ROWS, 1), np.zeros(2, np.uint64)
    for row, position, bits in _pieces(table.as_stored):
        spaced = np.arange(-(first_row + row) % stride, len(bits), stride)
        cells = (first_row + row + spaced)[:, None] * len(table.names) + position + np.arange(bits.shape[1])
        sums += np.array([bits.sum(), scramble(bits[spaced], cells).sum()])
    return sums


def _pieces(table: Table) -> Iterator[tuple[int, int, np.ndarray]]:
    """uint64 (rows, columns) that cover the table, each after the row and column of its first corner."""
    if is_sparse(table.native):
        yield 0, 0, table.fingerprints(range(len(table.names)))[:, None]
    elif table.all_floats:  # which is quicker by rows
        step = max(_CELLS_AT_ONCE // len(table.names), 1)
        for row in range(0, len(table), step):
            part = table if len(table) <= step else table.take(slice(row, row + step))
            yield row, 0, np.asarray(part.native, np.float64).view(np.uint64)
    else:
        for position in range(len(table.names)):
            if (column := table.try_read(position)) is not None:
                yield 0, position, canonical_floats(column).view(np.uint64)[:, None]


def canonical_floats(column: Column) -> np.ndarray:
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
