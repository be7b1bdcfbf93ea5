"""pandas frames, read directly: their extension dtypes must reach the model unchanged."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from paribus.data.columns import Column, objects
from paribus.data.tables.base import (
    FLAGS,
    NestedColumn,
    RowIndexer,
    Table,
    holds,
    refuse_unknown_levels,
    scramble,
)

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal"}
_SMALL_CELLS = 500_000
_INDEX_SALT = 2**32  # that of no column


def read_series(series: pd.Series) -> Column:
    """A column of objects also records how it spells missing."""
    column = _read(series)
    if series.dtype == object:
        gaps = column.missing
        return replace(column, marker=series.iloc[gaps.argmax()] if gaps.any() else np.nan)
    return column


def _read(series: pd.Series) -> Column:
    name, dtype = series.name, series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        codes = series.array.codes.astype(np.int32)
        return Column(name, codes, objects(dtype.categories), ordered=bool(dtype.ordered))
    if dtype.kind == "b":
        return Column(name, series.astype("Int32").to_numpy(np.int32, na_value=-1), FLAGS, ordered=True)
    if dtype.kind in "iuf":
        whole = dtype.kind != "f"
        if isinstance(dtype, np.dtype | pd.SparseDtype):
            return Column(name, np.ascontiguousarray(series.to_numpy()), whole=whole)
        if series.hasnans:
            floats = series.to_numpy(np.float64 if whole else dtype.numpy_dtype, na_value=np.nan)
            return Column(name, floats, whole=whole)
        return Column(name, series.to_numpy(dtype.numpy_dtype), whole=whole)
    content = pd.api.types.infer_dtype(series) if dtype.kind in "OM" else None
    if content in _NUMBERS:
        numbers = series.astype(object).where(series.notna(), np.nan).to_numpy(np.float64)
        return Column(name, numbers, whole=content == "integer")
    if dtype.kind == "M" or content in ("date", "datetime"):
        moments = pd.DatetimeIndex(series)
        return Column(name, (moments.tz_convert(None) if moments.tz else moments).to_numpy(), zone=moments.tz)
    if dtype.kind == "m":
        return Column(name, pd.TimedeltaIndex(series).to_numpy())
    try:
        codes, levels = pd.factorize(series, sort=True)
    except TypeError as error:
        raise NestedColumn(name) from error
    return Column(name, codes.astype(np.int32), objects(levels), ordered=content == "boolean")


def write_series(column: Column, like: pd.Series) -> Any:
    """An array of the column's values in the dtype of `like`."""
    dtype = like.dtype
    if isinstance(dtype, np.dtype) and dtype.kind == "O":
        return _write_objects(column, like)
    if column.levels is not None:
        if isinstance(dtype, pd.CategoricalDtype):
            refuse_unknown_levels(column, dtype.categories.tolist())
            codes = np.append(dtype.categories.get_indexer(pd.Index(column.levels.tolist())), -1)
            return pd.Categorical.from_codes(codes[column.data], dtype=dtype, validate=False)
        if isinstance(dtype, np.dtype):
            return column.levels.astype(dtype)[column.data]
        return pd.array(column.levels, dtype=dtype).take(column.data, allow_fill=True)
    if column.kind != "number":
        moments = pd.Series(column.data)
        if column.zone:
            moments = moments.dt.tz_localize("UTC").dt.tz_convert(column.zone)
        return moments.astype(dtype).array
    if isinstance(dtype, np.dtype):
        return column.data.astype(dtype if holds(dtype, column.data) else np.float64, copy=False)
    plain = getattr(dtype, "numpy_dtype", np.dtype(int))
    if dtype.kind in "iu" and not holds(plain, column.data[~column.missing]):
        dtype = "Float64"
    return pd.Series(column.data).astype(dtype).array


def _write_objects(column: Column, like: pd.Series) -> np.ndarray:
    if column.kind == "date":
        moments = pd.DatetimeIndex(column.data, tz="UTC").tz_convert(column.zone)
        plain_dates = any(type(value) is datetime.date for value in like.dropna().head(1))
        values = objects(moments.date if plain_dates else moments)
    elif column.whole and holds(np.dtype(np.int64), column.data[~column.missing]):
        values = np.where(column.missing, 0, column.data).astype(np.int64).astype(object)
    else:
        values = column.values().astype(object)
    values[column.missing] = column.marker
    return values


class PandasTable(Table):
    def __init__(self, frame: pd.DataFrame) -> None:
        super().__init__(frame, frame.columns.tolist())

    @property
    def has_index(self) -> bool:
        return True

    @property
    def may_have_levels(self) -> bool:
        return any(dtype.kind not in "biufMm" for dtype in self._dtypes)

    @cached_property
    def _dtypes(self) -> set[Any]:
        return set(self.native.dtypes.tolist())

    @property
    def all_floats(self) -> bool:
        dtype, *others = self._dtypes
        return not others and isinstance(dtype, np.dtype) and dtype.kind == "f"

    @cached_property
    def series(self) -> list[pd.Series]:
        """Kept, since pandas makes a column anew each time that it is asked for."""
        return [series for _, series in self.native.items()]

    @cached_property
    def _small_floats(self) -> np.ndarray | None:
        """(columns, rows), for a frame so small that pandas' own cost for each column outweighs a copy."""
        is_small = len(self) * len(self.names) <= _SMALL_CELLS
        return np.ascontiguousarray(self.native.to_numpy().T) if is_small and self.all_floats else None

    def read(self, position: int) -> Column:
        if self._small_floats is not None:
            return Column(self.names[position], self._small_floats[position])
        column = read_series(self.native[self.names[position]])
        # pandas shortens a name of several levels whose last are empty.
        return replace(column, name=self.names[position]) if self.native.columns.nlevels > 1 else column

    def index_fingerprints(self) -> np.ndarray:
        index = self.native.index
        codes = np.arange(len(index)) if index.is_unique else index.factorize()[0]
        return scramble(codes, _INDEX_SALT)

    def take(self, rows: RowIndexer) -> Table:
        taken = PandasTable(self.native.iloc[rows] if isinstance(rows, slice) else self.native.take(rows))
        taken._dtypes = self._dtypes
        return taken

    def select(self, positions: Sequence[int]) -> Table:
        return PandasTable(self.native.iloc[:, list(positions)])

    def edited(self, rows: np.ndarray, columns: Mapping[int, Column]) -> pd.DataFrame:
        if columns and self.all_floats:  # as one array, which is quicker to make and for a model to read
            if self._small_floats is None:
                floats = np.array(self.native.take(rows).to_numpy().T, order="C")
            else:
                floats = self._small_floats.take(rows, axis=1)
            for position, column in columns.items():
                floats[position] = column.data
            return pd.DataFrame(floats.T, self.native.index.take(rows), self.native.columns, copy=False)
        frame = self.native.take(rows)
        for position, column in columns.items():
            values = write_series(column, self.native[self.names[position]])
            if values.dtype == object:  # pandas would infer a new dtype from a bare array of objects
                values = pd.Series(values, index=frame.index, dtype=object)
            frame.isetitem(position, values)
        return frame
