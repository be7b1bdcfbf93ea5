"""The rows of X that a result speaks of one by one."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from paribus.data.columns import Column
from paribus.data.features import find_column, unknown_name
from paribus.data.rows import Block
from paribus.data.tables import as_column


@dataclass(frozen=True, eq=False)
class KeptRows:
    """Some rows' positions and features. A pickle or a file holds neither `block` nor their index labels.

    Attributes
    ----------
    index : ndarray of shape (rows,)
        Their positions in X.
    columns : mapping
        From its name to each column that the model is known, or was seen, to use.
    total : int
        How many rows X has.
    chosen : bool
        Whether the user named them.
    own : Column or None
        For chosen rows, their values of the feature that is swept.
    block : Block or None
        All their columns, for as long as the result stays in the process that made it.
    """

    index: np.ndarray
    columns: Mapping[Hashable, Column] = field(default_factory=dict)
    total: int = 0
    chosen: bool = False
    own: Column | None = None
    block: Block | None = None

    def __len__(self) -> int:
        return len(self.index)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self.detached())

    def detached(self) -> Self:
        """With only what may leave the process."""
        return replace(
            self,
            columns={name: without_unused_levels(column) for name, column in self.columns.items()},
            own=None if self.own is None else without_unused_levels(self.own),
            block=None,
        )

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            index=self.index[rows],
            columns={name: column.take(rows) for name, column in self.columns.items()},
            own=None if self.own is None else self.own.take(rows),
            block=None if self.block is None else self.block.take(rows),
        )

    def find(self, key: Any, argument: str = "color_by") -> Column:
        """The rows' values of a column, given its name, its position, or a value for each row of X."""
        if not isinstance(key, Hashable):
            column = as_column(key, argument)
            if len(column) != self.total:
                raise ValueError(f"{argument} has {len(column):,} values, and X has {self.total:,} rows.")
            return column.take(self.index)
        if self.block is None:
            if key not in self.columns:
                problem = unknown_name(key, self.columns, "this result")
                raise ValueError(f"{argument}: {problem} A saved result keeps only the model's own features.")
            return self.columns[key]
        table, unused = self.block.table, self.block.unused
        if key in unused:
            return unused[key]
        places = {name: place for place, name in enumerate(table.names)}
        if isinstance(key, str) and key not in places:
            raise ValueError(f"{argument}: {unknown_name(key, [*places, *unused], 'X')}")
        return table.read(find_column(key, places, argument, "the model's input"))


def without_unused_levels(column: Column) -> Column:
    """A few rows of a column still list the levels of all the others, which may be names or addresses."""
    if column.levels is None:
        return column
    used = np.unique(column.data[~column.missing])
    codes = np.where(column.missing, -1, np.searchsorted(used, column.data)).astype(column.data.dtype)
    return replace(column, data=codes, levels=column.levels[used])
