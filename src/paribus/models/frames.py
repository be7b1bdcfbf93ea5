"""For libraries that are dependable on pandas alone."""

from collections.abc import Callable
from typing import Any

import narwhals as nw
import pandas as pd


def as_pandas(table: Any) -> Any:
    """Another library's frame as pandas', with plain values for its levels. Anything else stays as it is."""
    if isinstance(table, pd.DataFrame) or not nw.dependencies.is_into_dataframe(table):
        return table
    if nw.dependencies.is_pyarrow_table(table):
        return table.to_pandas()
    columns = nw.from_native(table, eager_only=True).iter_columns()
    return pd.DataFrame({column.name: column.to_numpy() for column in columns})


def on_pandas(predict: Callable[[Any], Any], table: Any) -> Any:
    return predict(as_pandas(table))
