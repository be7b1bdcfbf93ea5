"""Which columns differ between two tables of the same rows."""

from typing import Any

import numpy as np

from paribus.data.tables import Table, is_sparse
from paribus.data.tables.pandas import PandasTable


def changed_columns(before: Table, after: Table) -> list[int] | None:
    """None where writing those columns into `before` would not give `after`, or is not known to."""
    old, new = before.native, after.native
    if type(old) is not type(new) or old.shape != new.shape or is_sparse(old):
        return None
    if isinstance(old, np.ndarray):
        if old.dtype != new.dtype or old.dtype.kind not in "biuf":
            return None
        return np.flatnonzero((_bits(old) != _bits(new)).any(axis=0)).tolist()
    if list(before.names) != list(after.names):
        return None
    if isinstance(before, PandasTable):
        return _changed_series(before, new) if old.index.equals(new.index) else None
    if old.schema != new.schema:
        return None
    return [position for position, name in enumerate(before.names) if not old[name].equals(new[name])]


def _changed_series(before: PandasTable, frame: Any) -> list[int] | None:
    changed = []
    for position, (old, (_, new)) in enumerate(zip(before.series, frame.items(), strict=True)):
        if old.dtype != new.dtype:
            return None
        is_plain = isinstance(old.dtype, np.dtype) and old.dtype.kind in "biuf"
        if not (np.array_equal(_bits(old.values), _bits(new.values)) if is_plain else old.equals(new)):
            changed.append(position)
    return changed


def _bits(numbers: np.ndarray) -> np.ndarray:
    """Under which NaN equals itself."""
    return numbers.view(f"u{numbers.itemsize}")
