"""The parts of `Forest.encode`: from the user's container to the numbers that splits compare."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse


def numbers(table: Any, dtype: Any, coded: Mapping[int, np.ndarray] | None = None) -> Any:
    """The table as floats, with NaN for missing and `coded` in place of some columns. It may be a view."""
    with np.errstate(over="ignore"):
        if sparse.issparse(table):
            values = table.tocsr().astype(dtype, copy=False)
            if not coded:
                return values
            return rewrite(values, list(coded), lambda _: np.column_stack(list(coded.values())))
        if not coded and isinstance(table, np.ndarray):
            return np.asarray(table, dtype)
        if not coded and isinstance(table, pd.DataFrame) and all(map(_is_plain, table.dtypes.tolist())):
            return table.to_numpy(dtype)
        values = np.empty(table.shape, dtype, order="F")
        for position in range(table.shape[1]):
            if coded and position in coded:
                values[:, position] = coded[position]
            elif isinstance(column := _column(table, position), pd.Series):
                values[:, position] = column.to_numpy(dtype, na_value=np.nan)
            else:
                values[:, position] = np.asarray(column)
        return values


def rewrite(
    values: Any, columns: Sequence[int], function: Callable[[np.ndarray], np.ndarray], absent: float = 0.0
) -> Any:
    """A copy of `values` with `function` applied to a dense block of these columns."""
    if len(columns) == 0:
        return values
    if not sparse.issparse(values):
        values = values.copy(order="K")
        values[:, columns] = function(values[:, columns])
        return values
    stored = values[:, columns].tocoo()
    block = np.full(stored.shape, absent, values.dtype)
    block[stored.row, stored.col] = stored.data
    entries = values.tocoo()
    kept = ~np.isin(entries.col, columns)
    # The whole block is stored, zeros too, because an absent entry may mean missing.
    data = np.append(entries.data[kept], function(block)).astype(values.dtype)
    row = np.append(entries.row[kept], np.repeat(np.arange(len(block)), len(columns)))
    column = np.append(entries.col[kept], np.tile(columns, len(block)))
    return type(values)((data, (row, column)), shape=values.shape)


def category_columns(table: Any) -> list[int]:
    """The positions of a frame's columns that have a categorical dtype."""
    if isinstance(table, pd.DataFrame):
        return [j for j, dtype in enumerate(table.dtypes) if isinstance(dtype, pd.CategoricalDtype)]
    return _columns_of(table, nw.Categorical, nw.Enum)


def text_columns(table: Any) -> list[int]:
    """The positions of a frame's columns that hold levels in any form but pandas' categories."""
    if isinstance(table, pd.DataFrame):
        kinds = enumerate(table.dtypes)
        return [j for j, dtype in kinds if dtype.kind in "OU" and not isinstance(dtype, pd.CategoricalDtype)]
    return _columns_of(table, nw.Categorical, nw.Enum, nw.String)


def _columns_of(table: Any, *kinds: Any) -> list[int]:
    if not nw.dependencies.is_into_dataframe(table):
        return []
    dtypes = nw.from_native(table, eager_only=True).schema.dtypes()
    return [j for j, dtype in enumerate(dtypes) if isinstance(dtype, kinds)]


def factorize(table: Any, position: int) -> tuple[np.ndarray, list[Any]]:
    """A column as indices, -1 for missing, into a list of values, of which some may not occur."""
    column = _column(table, position)
    if nw.dependencies.is_polars_series(column) and column.dtype.to_python() is str:
        distinct = column.drop_nulls().unique()
        return column.replace_strict(
            distinct, range(len(distinct)), default=-1
        ).to_numpy(), distinct.to_list()
    if nw.dependencies.is_pyarrow_chunked_array(column):
        column = column.to_pandas()
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes, column.dtype.categories.tolist()
    indices, values = pd.factorize(column if isinstance(column, pd.Series) else np.asarray(column))
    return indices, values.tolist()


def codes(table: Any, position: int, levels: Sequence[Hashable] | None, unseen: float = np.nan) -> np.ndarray:
    """The index in `levels` of each value of a column, or NaN if missing. By default, its dtype's levels."""
    indices, distinct = factorize(table, position)
    lookup = {level: code for code, level in enumerate(distinct if levels is None else levels)}
    found = np.array([*(lookup.get(value, unseen) for value in distinct), np.nan])[indices]
    if None in lookup:  # scikit-learn counts None, though not NaN, as a level
        gaps = np.flatnonzero(indices < 0)
        values = np.asarray(_column(table, position))[gaps]
        found[gaps[np.array([value is None for value in values], bool)]] = lookup[None]
    return found


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _column(table: Any, position: int) -> Any:
    if isinstance(table, pd.DataFrame):
        return table.iloc[:, position]
    if sparse.issparse(table):
        return table.tocsr()[:, [position]].toarray()[:, 0]
    if isinstance(table, np.ndarray):
        return np.asarray(table)[:, position]
    return table.to_series(position) if nw.dependencies.is_polars_dataframe(table) else table.column(position)
