"""The parts of `Forest.encode`: from the user's container to the numbers that splits compare."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse

from paribus.data.columns import Column
from paribus.data.tables import as_table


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
        values, wrapped = np.empty(table.shape, dtype, order="F"), as_table(table)
        for position in range(table.shape[1]):
            if coded and position in coded:
                values[:, position] = coded[position]
            elif (column := wrapped.read(position)).levels is None:
                values[:, position] = column.data
            else:  # flags, or numbers held as categories
                values[:, position] = np.append(column.levels.astype(dtype), np.nan)[column.data]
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
        return [j for j, dtype in enumerate(table.dtypes.tolist()) if isinstance(dtype, pd.CategoricalDtype)]
    return _columns_of(table, nw.Categorical, nw.Enum)


def text_columns(table: Any) -> list[int]:
    """The positions of a frame's columns that hold levels in any form but pandas' categories."""
    if isinstance(table, pd.DataFrame):
        kinds = enumerate(table.dtypes.tolist())
        return [j for j, dtype in kinds if dtype.kind in "OU" and not isinstance(dtype, pd.CategoricalDtype)]
    return _columns_of(table, nw.Categorical, nw.Enum, nw.String)


def _columns_of(table: Any, *kinds: Any) -> list[int]:
    if not nw.dependencies.is_into_dataframe(table):
        return []
    dtypes = nw.from_native(table, eager_only=True).schema.dtypes()
    return [j for j, dtype in enumerate(dtypes) if isinstance(dtype, kinds)]


def factorize(table: Any, position: int) -> tuple[np.ndarray, list[Any]]:
    """A column as indices, -1 for missing, into a list of values, of which some may not occur."""
    return _factorize(as_table(table).read(position))


def _factorize(column: Column) -> tuple[np.ndarray, list[Any]]:
    if column.levels is not None:
        return column.data, column.levels.tolist()
    indices, values = pd.factorize(column.data)
    return indices, list(map(int, values)) if column.whole else values.tolist()


def codes(
    table: Any, levels: Mapping[int, Sequence[Hashable] | None], unseen: float = np.nan
) -> dict[int, np.ndarray]:
    """By column, each value's index in its levels, or NaN if missing. None takes the dtype's levels."""
    if not levels:
        return {}
    wrapped, found = as_table(table), {}
    for position, known in levels.items():
        indices, values = _factorize(wrapped.read(position))
        lookup = {level: code for code, level in enumerate(values if known is None else known)}
        found[position] = np.array([*(lookup.get(value, unseen) for value in values), np.nan])[indices]
        if None in lookup:  # scikit-learn counts None, though not NaN, as a level
            gaps = np.flatnonzero(indices < 0)
            cells = np.asarray(wrapped.select([position]).take(gaps).native)[:, 0]
            found[position][gaps[np.array([cell is None for cell in cells], bool)]] = lookup[None]
    return found


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"
