"""One column of a table, in a form that no longer depends on its container."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from functools import cached_property
from typing import Literal

import numpy as np

Kind = Literal["number", "level", "date", "duration"]


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers with NaN, codes of levels with -1, or datetime64 (UTC) and timedelta64 with NaT."""

    name: Hashable
    data: np.ndarray
    levels: np.ndarray | None = None  # objects; what each code stands for
    ordered: bool = False
    whole: bool = False  # its dtype holds only integers, though gaps may have made `data` floats
    zone: tzinfo | None = None

    def __len__(self) -> int:
        return len(self.data)

    @property
    def kind(self) -> Kind:
        if self.levels is not None:
            return "level"
        return "date" if self.data.dtype.kind == "M" else "duration" if self.data.dtype.kind == "m" else "number"

    @cached_property
    def missing(self) -> np.ndarray:
        return self.data < 0 if self.levels is not None else np.isnan(self.data)

    def holding(self, data: np.ndarray) -> "Column":
        return replace(self, data=data)

    def take(self, rows: np.ndarray | slice) -> "Column":
        return self.holding(self.data[rows])

    def with_missing_last(self) -> "Column":
        data = self.data.astype(np.float64) if self.kind == "number" and self.data.dtype.kind != "f" else self.data
        gap = -1 if self.kind == "level" else np.nan if self.kind == "number" else "NaT"
        return self.holding(np.append(data, np.array(gap, data.dtype)))

    def floats(self) -> np.ndarray:
        """Numbers, codes or clock ticks as float64, with NaN for missing."""
        if self.kind == "number":
            return self.data.astype(np.float64, copy=False)
        return np.where(self.missing, np.nan, self.data.astype(np.int64))

    def values(self) -> np.ndarray:
        """The values as users know them. Levels and dates with a zone are objects, with None for missing."""
        if self.levels is not None:
            values = np.append(self.levels, np.array([None]))[self.data]
            flags = len(self.levels) > 0 and isinstance(self.levels[0], bool) and not self.missing.any()
            return values.astype(bool) if flags and all(isinstance(v, bool) for v in self.levels) else values
        if self.zone is not None:
            moments = self.data.astype("M8[us]").tolist()
            return np.array([m and m.replace(tzinfo=UTC).astimezone(self.zone) for m in moments], object)
        return self.data


def objects(items: object) -> np.ndarray:
    """A flat array of Python objects, even where the items are tuples."""
    listed = items.tolist() if isinstance(items, np.ndarray) else list(items)  # type: ignore[call-overload]
    return np.fromiter(listed, object, len(listed))
