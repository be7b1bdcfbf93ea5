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

    def __init__(self, table: Table, code: float) -> None:
        super().__init__(table.native, table.names)
        self._table, self._code = table, code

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
        if column.kind != "number":
            return column
        coded = is_code(column.data, self._code)
        data = np.where(coded, np.nan, column.data) if coded.any() else column.data
        return replace(column, data=data, missing_code=self._code)

    def take(self, rows: RowIndexer) -> Table:
        return CodedTable(self._table.take(rows), self._code)

    def select(self, positions: Sequence[int]) -> Table:
        return CodedTable(self._table.select(positions), self._code)

    def edited(self, rows: np.ndarray, columns: Mapping[int, Column]) -> Any:
        return self._table.edited(rows, {position: self._coded(c) for position, c in columns.items()})

    def _coded(self, column: Column) -> Column:
        if column.kind != "number" or not column.missing.any():
            return column
        return column.holding(np.where(column.missing, self._code, column.data))
