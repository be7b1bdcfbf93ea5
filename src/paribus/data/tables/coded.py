"""A table for a model that takes some number, such as -999, for missing."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from paribus.data.columns import Column
from paribus.data.tables.base import RowIndexer, Table


def is_code(numbers: Any, code: float) -> np.ndarray:
    # In float32, as XGBoost compares them.
    with np.errstate(over="ignore"):
        return np.asarray(numbers, np.float32) == np.float32(code)


class CodedTable(Table):
    """Reads the code as missing, and writes missing as the code. The container itself keeps the code."""

    def __init__(self, table: Table, codes: Mapping[int, float]) -> None:
        """`codes` are by position. The other columns are left as they are."""
        super().__init__(table.native, table.names)
        self._table, self._codes = table, codes

    @property
    def as_stored(self) -> Table:
        return self._table

    @property
    def cells_per_row(self) -> int:
        return self._table.cells_per_row

    @property
    def has_index(self) -> bool:
        return self._table.has_index

    @property
    def may_have_levels(self) -> bool:
        return self._table.may_have_levels

    def index_fingerprints(self) -> np.ndarray:
        return self._table.index_fingerprints()

    def fingerprints(self, positions: Sequence[int]) -> np.ndarray:
        return self._table.fingerprints(positions)

    def read(self, position: int) -> Column:
        column = self._table.read(position)
        if column.kind != "number" or position not in self._codes:
            return column
        coded = is_code(column.data, self._codes[position])
        data = np.where(coded, np.nan, column.data) if coded.any() else column.data
        return replace(column, data=data, missing_code=self._codes[position])

    def take(self, rows: RowIndexer) -> Table:
        return CodedTable(self._table.take(rows), self._codes)

    def select(self, positions: Sequence[int]) -> Table:
        codes = {new: self._codes[old] for new, old in enumerate(positions) if old in self._codes}
        return CodedTable(self._table.select(positions), codes)

    def edited(self, rows: np.ndarray, columns: Mapping[int, Column]) -> Any:
        return self._table.edited(rows, {j: self._coded(j, column) for j, column in columns.items()})

    def _coded(self, position: int, column: Column) -> Column:
        if column.kind != "number" or position not in self._codes or not column.missing.any():
            return column
        return column.holding(np.where(column.missing, self._codes[position], column.data))
