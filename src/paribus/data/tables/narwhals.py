"""polars frames and Arrow tables, through narwhals."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import narwhals as nw
import numpy as np

from paribus.data.columns import Column, objects
from paribus.data.tables.base import FLAGS, NestedColumn, RowIndexer, Table, holds, refuse_unknown_levels


def _read_levels(series: Any) -> Column:
    native, ordered = series.to_native(), nw.is_ordered_categorical(series)
    declared = list(series.dtype.categories) if series.dtype == nw.Enum else []
    if series.implementation.is_pyarrow() and series.dtype == nw.Categorical:
        declared = native.combine_chunks().dictionary.to_pylist() if ordered else []
        series = nw.from_native(native.cast(native.type.value_type), series_only=True).alias(series.name)
    elif series.dtype in (nw.Categorical, nw.Enum):
        series = series.cast(nw.String)
    levels = declared or sorted(series.drop_nulls().unique().to_list())
    codes = np.full(len(series), -1, np.int32)
    if levels:
        coded = series.replace_strict(levels, range(len(levels)), return_dtype=nw.Int32)
        codes = coded.fill_null(-1).to_numpy()
    return Column(series.name, codes, objects(levels), ordered=ordered)


def _zone(name: str) -> tzinfo | None:
    """Arrow also takes a fixed offset, such as "+01:00"."""
    return datetime.strptime(name, "%z").tzinfo if name.startswith(("+", "-")) else ZoneInfo(name)


class NarwhalsTable(Table):
    def __init__(self, native: Any) -> None:
        super().__init__(native, getattr(native, "column_names", None) or list(native.columns))

    @property
    def _frame(self) -> Any:
        return nw.from_native(self.native, eager_only=True)

    def read(self, position: int) -> Column:
        series = self._frame.get_column(self.names[position])
        name, dtype = series.name, series.dtype
        if dtype == nw.Boolean:
            return Column(name, series.cast(nw.Int32).fill_null(-1).to_numpy(), FLAGS, ordered=True)
        if dtype.is_numeric():
            # polars would give small integers with gaps as float32.
            widen = not dtype.is_float() and (series.null_count() > 0 or not dtype.is_integer())
            column = Column(
                name, (series.cast(nw.Float64) if widen else series).to_numpy(), whole=dtype.is_integer()
            )
            return column if series.null_count() else replace(column, marker=np.nan)
        if dtype == nw.Datetime and dtype.time_zone:
            moments = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
            return Column(name, moments, zone=_zone(dtype.time_zone))
        if dtype in (nw.Datetime, nw.Date, nw.Duration):
            return Column(name, series.to_numpy())
        if dtype.is_nested():
            raise NestedColumn(name)
        return _read_levels(series)

    def take(self, rows: RowIndexer) -> Table:
        return NarwhalsTable(self._frame[rows].to_native())

    def select(self, positions: Sequence[int]) -> Table:
        return NarwhalsTable(self._frame[:, list(positions)].to_native())

    def edited(self, rows: np.ndarray, columns: Mapping[int, Column]) -> Any:
        frame = self._frame[rows]
        written = [
            _write(column, frame.get_column(self.names[position])) for position, column in columns.items()
        ]
        return frame.with_columns(written).to_native()


def _write(column: Column, like: Any) -> Any:
    def series(values: Any, dtype: Any = None) -> Any:
        return nw.new_series(like.name, values, dtype, backend=like.implementation)

    def cast(new: Any) -> Any:
        # To the native dtype, which knows more than the one that narwhals reports.
        old = like.to_native()
        native = new.to_native().cast(old.type if like.implementation.is_pyarrow() else old.dtype)
        return nw.from_native(native, series_only=True).alias(like.name)

    if column.levels is not None:
        if like.dtype == nw.Enum:
            refuse_unknown_levels(column, like.dtype.categories)
        levels = cast(series([*column.levels.tolist(), None]))
        return levels[np.where(column.missing, len(column.levels), column.data)]
    new = series(column.data)
    if column.kind != "number":
        return cast(new.dt.replace_time_zone("UTC") if column.zone else new)
    if column.missing.any() and (column.marker is None or column.whole):
        new = new.fill_nan(None)
    if like.dtype.is_integer() and not holds(np.dtype(str(like.dtype).lower()), column.data[~column.missing]):
        return new
    return cast(new)
