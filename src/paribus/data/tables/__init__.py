"""One interface to every container. A table never writes to the container that it wraps."""

import sys
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from paribus.data.columns import Column
from paribus.data.tables.arrays import ArrayTable, SparseTable
from paribus.data.tables.base import Table

__all__ = ["Table", "as_column", "as_table", "is_sparse"]


def _is_from(module: str, kind: str, value: Any) -> bool:
    # A value cannot come from a library that nobody has imported.
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], kind))


def is_sparse(value: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value)


def _as_array(values: Any) -> np.ndarray:
    """A list that mixes text with numbers or NaN keeps them, where NumPy would make them text."""
    array = np.asarray(values)
    is_text = array.dtype.kind in "US" and not isinstance(values, np.ndarray)
    return np.asarray(values, object) if is_text else array


def as_table(X: Any, *, absent_is_missing: bool = False, argument: str = "X") -> Table:
    """Wrap a container. `absent_is_missing` says what a sparse matrix's absent entries mean."""
    table: Table
    if _is_from("pandas", "DataFrame", X):
        from paribus.data.tables.pandas import PandasTable

        table = PandasTable(X)
    elif _is_from("polars", "DataFrame", X) or _is_from("pyarrow", "Table", X):
        from paribus.data.tables.narwhals import NarwhalsTable

        table = NarwhalsTable(X)
    elif _is_from("polars", "LazyFrame", X):
        raise TypeError(f"{argument} is a polars LazyFrame; pass {argument}.collect().")
    elif is_sparse(X) and X.ndim == 2:
        table = SparseTable(X.tocsr(), absent_is_missing)
    elif isinstance(X, list | tuple) or hasattr(X, "__array__"):
        array = _as_array(X)
        if array.ndim != 2:
            raise ValueError(
                f"{argument} has shape {array.shape}; pass a table of rows and columns"
                " (for a single feature, reshape(-1, 1))."
            )
        table = ArrayTable(array)
    else:
        raise TypeError(
            f"{argument} is a {type(X).__name__}; pass a pandas or polars frame, an Arrow table,"
            " a NumPy array, a SciPy sparse matrix or a Dask frame."
        )
    if len(set(table.names)) < len(table.names):
        repeated = [name for name, count in Counter(table.names).items() if count > 1]
        raise ValueError(f"{argument} has repeated column names, {repeated}; give each column its own.")
    return table


def as_column(values: Any, argument: str) -> Column:
    """A series, array or list that accompanies X, matched to its rows by position."""
    if _is_from("pandas", "Categorical", values) or _is_from("pandas", "Index", values):
        values = sys.modules["pandas"].Series(values)
    if _is_from("pandas", "Series", values) or _is_from("polars", "Series", values):
        return as_table(values.to_frame(values.name or argument)).column(0)
    if _is_from("pyarrow", "ChunkedArray", values) or _is_from("pyarrow", "Array", values):
        return as_table(sys.modules["pyarrow"].table({argument: values})).column(0)
    array = _as_array(values)
    if array.ndim == 0 or array.size != len(array):
        raise ValueError(
            f"{argument} has shape {array.shape}; pass one value for each row, or a column's name."
        )
    return replace(ArrayTable(array.reshape(-1, 1)).column(0), name=argument)
