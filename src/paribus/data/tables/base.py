"""What every container can do."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from paribus.data.columns import Column, objects

RowIndexer = np.ndarray | slice
FLAGS = objects([False, True])
_KEPT_ROWS = 100_000


class NestedColumn(TypeError):
    """A column of lists or the like. A model may take it, but it cannot be a feature."""

    def __str__(self) -> str:
        return f"Column {self.args[0]!r} holds neither numbers, dates nor levels; leave it out of features."


class Table(ABC):
    def __init__(self, native: Any, names: Sequence[Hashable]) -> None:
        self.native = native
        self.names = names
        self._columns: dict[int, Column] = {}

    def __len__(self) -> int:
        return int(self.native.shape[0])

    @property
    def cells_per_row(self) -> int:
        """How many numbers a copy of one row takes."""
        return max(len(self.names), 1)

    @property
    def as_stored(self) -> "Table":
        """The table with no number read as missing."""
        return self

    @property
    def has_index(self) -> bool:
        """Whether its rows have labels, which a model may read. `take` and `edited` keep them."""
        return False

    @property
    def has_labels(self) -> bool:
        """Whether it has an index of dates, names or the like, and not mere numbering."""
        return self.has_index and (
            self.native.index.dtype.kind not in "iu" or self.native.index.name is not None
        )

    @property
    def all_floats(self) -> bool:
        """Whether NumPy can take the container as it is, as one array of floats."""
        return False

    @property
    def may_have_levels(self) -> bool:
        """False only if no column holds text or categories."""
        return True

    def column(self, position: int, *, keep: bool = True) -> Column:
        """Read a column, and keep it for next time. Levels are slow to read, so a sample's always are."""
        column = self._columns.get(position)
        if column is None:
            column = self.read(position)
            if keep or (column.levels is not None and len(self) <= _KEPT_ROWS):
                self._columns[position] = column
        return column

    def try_read(self, position: int) -> Column | None:
        try:
            return self.column(position, keep=False)
        except NestedColumn:
            return None

    def may_have_gaps(self, position: int) -> bool:
        """False only if the column has no missing value; quicker than reading it."""
        return True

    def fingerprints(self, positions: Sequence[int]) -> np.ndarray:
        """A 64-bit hash of each row's values in some columns. It is the sum of the columns' own hashes."""
        total = np.zeros(len(self), np.uint64)
        for position in positions:
            column = self.try_read(position)
            total += scramble(np.arange(len(self)) if column is None else column.data, position)
        return total

    def index_fingerprints(self) -> np.ndarray:
        """A 64-bit hash of each row's label, to add to its `fingerprints`."""
        return np.zeros(len(self), np.uint64)

    @abstractmethod
    def read(self, position: int) -> Column: ...

    @abstractmethod
    def take(self, rows: RowIndexer) -> "Table": ...

    @abstractmethod
    def select(self, positions: Sequence[int]) -> "Table": ...

    @abstractmethod
    def edited(self, rows: np.ndarray, columns: Mapping[int, Column]) -> Any:
        """A new container of these rows, with some columns replaced. Dtypes stay, if they hold the values."""


def scramble(data: np.ndarray, salt: int | np.ndarray) -> np.ndarray:
    """The SplitMix64 finaliser of each value's bits."""
    bits = np.ascontiguousarray(data).view(f"u{data.itemsize}").astype(np.uint64)
    bits += (np.array(salt, np.uint64, ndmin=1) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))


def holds(dtype: np.dtype, numbers: np.ndarray) -> bool:
    """Whether a numeric dtype can take these numbers without truncating any."""
    if dtype.kind == "f" or numbers.dtype == dtype or not numbers.size:
        return True
    limits = np.iinfo(dtype)
    return bool(limits.min <= numbers.min() and numbers.max() <= limits.max and (numbers % 1 == 0).all())


def refuse_unknown_levels(column: Column, known: Sequence[Any]) -> None:
    assert column.levels is not None
    allowed = set(known)
    unknown = [code for code, level in enumerate(column.levels) if level not in allowed]
    if unknown and (used := np.intersect1d(unknown, column.data)).size:
        raise ValueError(
            f"{column.levels[used[0]]!r} is not among the levels of {column.name!r}: {list(known)[:20]}."
        )
