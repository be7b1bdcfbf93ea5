"""NumPy arrays and SciPy sparse matrices."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from paribus.data.columns import Column
from paribus.data.tables.base import FLAGS, RowIndexer, Table, holds, scramble


def _column(name: int, data: np.ndarray) -> Column:
    if data.dtype.kind == "b":
        return Column(name, data.astype(np.int32), FLAGS, ordered=True)
    if data.dtype.kind in "OUST":
        import pandas as pd

        from paribus.data.tables.pandas import read_series

        return read_series(pd.Series(data, dtype=object, name=name))
    return Column(name, np.ascontiguousarray(data), whole=data.dtype.kind in "iu")


def _dtype_for(dtype: np.dtype, columns: Mapping[int, Column]) -> np.dtype:
    widen = dtype.kind in "iu" and not all(holds(dtype, column.data) for column in columns.values())
    return np.dtype(np.float64) if widen else dtype


class ArrayTable(Table):
    def __init__(self, array: np.ndarray) -> None:
        super().__init__(array, range(array.shape[1]))

    def read(self, position: int) -> Column:
        return _column(position, self.native[:, position])

    @property
    def may_have_levels(self) -> bool:
        return self.native.dtype.kind in "OUST"

    @property
    def all_floats(self) -> bool:
        return bool(self.native.dtype.kind == "f")

    @cached_property
    def _complete(self) -> bool:
        kind = self.native.dtype.kind
        return kind in "iub" or (kind == "f" and not np.isnan(self.native.min()))

    def may_have_gaps(self, position: int) -> bool:
        return not self._complete

    def take(self, rows: RowIndexer) -> Table:
        return ArrayTable(self.native[rows] if isinstance(rows, slice) else self._gather(rows))

    def _gather(self, rows: np.ndarray) -> np.ndarray:
        # `take` is several times quicker than indexing, but first copies an array in any other order.
        return self.native.take(rows, axis=0) if self.native.flags.c_contiguous else self.native[rows]

    def select(self, positions: Sequence[int]) -> Table:
        return ArrayTable(self.native[:, list(positions)])

    def edited(self, rows: np.ndarray, columns: Mapping[int, Column]) -> np.ndarray:
        dtype = self.native.dtype
        if dtype.kind in "US":  # a new level may be longer than the dtype's width
            dtype = np.result_type(dtype, *(c.values().astype(dtype.kind) for c in columns.values()))
        array = self._gather(rows).astype(_dtype_for(dtype, columns), copy=False)
        for position, column in columns.items():
            if dtype.kind == "O":
                import pandas as pd

                from paribus.data.tables.pandas import write_series

                array[:, position] = write_series(column, pd.Series(self.native[:, position], dtype=object))
            else:
                array[:, position] = column.values()
        return array


class SparseTable(Table):
    def __init__(self, matrix: Any, absent_is_missing: bool) -> None:
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        super().__init__(matrix, range(matrix.shape[1]))
        self.absent_is_missing = absent_is_missing

    @property
    def cells_per_row(self) -> int:
        return 4 * (self.native.nnz // max(len(self), 1) + 1)

    @property
    def may_have_levels(self) -> bool:
        return False

    @cached_property
    def _by_column(self) -> Any:
        return self.native.tocsc()

    def read(self, position: int) -> Column:
        matrix = self._by_column
        stored = slice(matrix.indptr[position], matrix.indptr[position + 1])
        if self.absent_is_missing:
            data = np.full(len(self), np.nan, np.promote_types(matrix.dtype, np.float32))
        else:
            data = np.zeros(len(self), matrix.dtype)
        data[matrix.indices[stored]] = matrix.data[stored]
        return _column(position, data)

    def fingerprints(self, positions: Sequence[int]) -> np.ndarray:
        matrix = self.native
        hashes = scramble(matrix.data, matrix.indices) * np.isin(matrix.indices, positions)
        return np.diff(np.concatenate([np.zeros(1, np.uint64), np.cumsum(hashes)])[matrix.indptr])

    def take(self, rows: RowIndexer) -> Table:
        return SparseTable(self.native[rows], self.absent_is_missing)

    def select(self, positions: Sequence[int]) -> Table:
        return SparseTable(self.native[:, list(positions)], self.absent_is_missing)

    def edited(self, rows: np.ndarray, columns: Mapping[int, Column]) -> Any:
        old = self.native[rows].tocoo()
        kept = ~np.isin(old.col, list(columns))
        entries = [(old.data[kept], old.row[kept], old.col[kept])]
        for position, column in columns.items():
            stored = np.flatnonzero(~column.missing if self.absent_is_missing else column.data != 0)
            entries.append((column.data[stored], stored, np.full(len(stored), position)))
        data, row, col = (np.concatenate(part) for part in zip(*entries, strict=True))
        places = (row.astype(np.int32), col.astype(np.int32))  # scikit-learn's trees refuse wider indices
        return type(self.native)((data.astype(_dtype_for(old.dtype, columns)), places), shape=old.shape)
