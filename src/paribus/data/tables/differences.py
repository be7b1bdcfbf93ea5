"""Which columns differ between two tables of the same rows."""

import numpy as np

from paribus.data.tables import Table, is_sparse


def changed_columns(before: Table, after: Table) -> list[int] | None:
    """None where writing those columns into `before` would not give `after`, or is not known to."""
    old, new = before.native, after.native
    if type(old) is not type(new) or old.shape != new.shape or is_sparse(old):
        return None
    if isinstance(old, np.ndarray):
        if old.dtype != new.dtype or old.dtype.kind not in "biuf":
            return None
        bits = f"u{old.itemsize}"  # under which NaN equals itself
        return np.flatnonzero((old.view(bits) != new.view(bits)).any(axis=0)).tolist()
    if list(before.names) != list(after.names):
        return None
    if before.has_index:
        if old.dtypes.tolist() != new.dtypes.tolist() or not old.index.equals(new.index):
            return None
    elif old.schema != new.schema:
        return None
    return [position for position, name in enumerate(before.names) if not old[name].equals(new[name])]
