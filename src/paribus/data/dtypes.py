"""One dtype for each column of a frame whose partitions disagree: the one it would have if read whole."""

from collections.abc import Hashable, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

Description = list[tuple[Any, bool]]  # each column's dtype, and whether it holds any value


def describe(frame: pd.DataFrame) -> Description:
    return [(column.dtype, _has_values(column)) for _, column in frame.items()]


def _has_values(column: pd.Series) -> bool:
    return bool(column.iloc[:1].notna().any() or column.notna().any())


def common_dtypes(names: Sequence[Hashable], described: Sequence[Description]) -> list[Any]:
    columns = zip(*described, strict=True)
    return [_common(name, found) for name, found in zip(names, columns, strict=True)]


def _common(name: Hashable, found: Sequence[tuple[Any, bool]]) -> Any:
    # Where a partition has only missing values, its dtype is a reader's guess.
    dtypes = [dtype for dtype, filled in found if filled] or [dtype for dtype, _ in found]
    if all(isinstance(dtype, pd.CategoricalDtype) for dtype in dtypes):
        return _all_categories(name, dtypes)
    if all(isinstance(dtype, np.dtype) and dtype == found[0][0] and filled for dtype, filled in found):
        return dtypes[0]  # the usual case, for which asking pandas would add a tenth to reading a file
    empty = pd.concat([pd.Series(dtype=_plain_text(dtype)) for dtype in dict.fromkeys(dtypes)])
    return empty.dtype if all(filled for _, filled in found) else empty.reindex([0]).dtype


def _plain_text(dtype: Any) -> Any:
    """Dask turns text into strings whose missing values are pd.NA, which scikit-learn's encoders refuse."""
    return pd.Series([""]).dtype if isinstance(dtype, pd.StringDtype) else dtype


def _all_categories(name: Hashable, dtypes: Sequence[pd.CategoricalDtype]) -> pd.CategoricalDtype:
    lists = [dtype.categories for dtype in dtypes]
    levels = lists[0].append([other for other in lists if not other.equals(lists[0])]).unique()
    ordered = any(dtype.ordered for dtype in dtypes)
    if not all(levels.equals(own) for own in lists):
        if ordered:
            levels = pd.Index(_only_order(name, lists), dtype=levels.dtype)
        elif all(own.is_monotonic_increasing for own in lists):  # as astype("category") leaves them
            levels = pd.Categorical(levels).categories
    return pd.CategoricalDtype(levels.astype(_plain_text(levels.dtype)), ordered)


def _only_order(name: Hashable, lists: Sequence[pd.Index]) -> list[Hashable]:
    """The one order of all the levels that agrees with every partition's."""
    steps = {step for own in lists for step in pairwise(own)}
    sorter: TopologicalSorter[Hashable] = TopologicalSorter({level: () for own in lists for level in own})
    for lower, higher in steps:
        sorter.add(higher, lower)
    try:
        order = list(sorter.static_order())
    except CycleError:
        order = []
    if not order or not steps.issuperset(pairwise(order)):
        raise ValueError(
            f"The partitions of X do not settle the order of the categories of {name!r};"
            f" state it with X.astype({{{name!r}: pd.CategoricalDtype(levels, ordered=True)}})."
        )
    return order


def cast(frame: pd.DataFrame, dtypes: Sequence[Any]) -> pd.DataFrame:
    """A frame with these dtypes, that shares the columns which already have theirs."""
    frame, index = frame.copy(deep=False), frame.index
    frame.index = pd.RangeIndex(len(frame))  # for now, since pandas cannot align repeated labels
    for position, ((_, column), dtype) in enumerate(zip(list(frame.items()), dtypes, strict=True)):
        # Unordered categories compare equal in any order, so they are always recoded.
        if isinstance(dtype, pd.CategoricalDtype) or column.dtype != dtype:
            frame.isetitem(position, _converted(column, dtype))
    frame.index = index
    return frame


def _converted(column: pd.Series, dtype: Any) -> pd.Series:
    if not _has_values(column):
        return pd.Series(dtype=dtype).reindex(column.index)
    if isinstance(dtype, pd.CategoricalDtype):
        return column.cat.set_categories(dtype.categories, ordered=dtype.ordered)
    if isinstance(column.dtype, pd.StringDtype) and isinstance(dtype, np.dtype):
        return pd.Series(column.to_numpy(dtype, na_value=np.nan), dtype=dtype)
    return column.astype(dtype)
