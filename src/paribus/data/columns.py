"""One column of a table, in a form that no longer depends on its container."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from functools import cached_property
from numbers import Real
from typing import Any, Literal

import numpy as np

Kind = Literal["number", "level", "date", "duration"]
_TIME_KINDS: dict[str, Kind] = {"M": "date", "m": "duration"}


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers with NaN, codes of levels with -1, or datetime64 (UTC) and timedelta64 with NaT."""

    name: Hashable
    data: np.ndarray
    levels: np.ndarray | None = None  # objects; what each code stands for
    ordered: bool = False
    whole: bool = False  # its dtype holds only integers, though gaps may have made `data` floats
    zone: tzinfo | None = None
    marker: object = None  # how the column spells missing: encoders tell None from NaN
    missing_code: float | None = None  # a number that the model takes for missing, and that `data` has as NaN

    def __len__(self) -> int:
        return len(self.data)

    @property
    def kind(self) -> Kind:
        if self.levels is not None:
            return "level"
        return _TIME_KINDS.get(self.data.dtype.kind, "number")

    @cached_property
    def missing(self) -> np.ndarray:
        return self.data < 0 if self.levels is not None else np.isnan(self.data)

    def holding(self, data: np.ndarray) -> "Column":
        """The same column with other data. The fields are spelled out, since `replace` is slow."""
        return Column(
            self.name, data, self.levels, self.ordered, self.whole, self.zone, self.marker, self.missing_code
        )

    def take(self, rows: np.ndarray | slice) -> "Column":
        return self.holding(self.data[rows])

    def joined(self, other: "Column") -> "Column":
        """Our values, then theirs."""
        if self.levels is None or other.levels is None or other.levels is self.levels:
            ours, theirs = self, other.data
        else:
            ours = self.like(other.levels)
            theirs = np.append(ours.data, np.int32(-1))[other.data]
        marker = self.marker if self.missing.any() else other.marker
        return replace(ours, data=np.concatenate([self.data, theirs]), marker=marker)

    def with_missing_last(self) -> "Column":
        data = self.data
        if self.kind == "number" and data.dtype.kind != "f":
            data = data.astype(np.float64)
        missing = {"level": -1, "number": np.nan}.get(self.kind, "NaT")
        return self.holding(np.append(data, np.array(missing, data.dtype)))

    def like(self, values: Iterable[Any]) -> "Column":
        """A column of the same kind that holds these values, given as users know them."""
        items = list(values)
        gaps = np.array([is_missing(item) for item in items], bool)
        present = [item for item, gap in zip(items, gaps, strict=True) if not gap]
        if self.levels is not None:
            levels = list(dict.fromkeys([*self.levels, *present]))
            code = {level: number for number, level in enumerate(levels)}
            data = np.full(len(items), -1, np.int32)
            data[~gaps] = [code[item] for item in present]
            return replace(self, data=data, levels=objects(levels))
        if self.kind == "number":
            numbers = np.array(present)
            if numbers.dtype.kind in "US":
                raise ValueError("they are text")
            if numbers.dtype.kind in "iu" and not gaps.any():
                return self.holding(numbers)
            data = np.full(len(items), np.nan)
            data[~gaps] = numbers
            return self.holding(data)
        data = np.full(len(items), "NaT", self.data.dtype)
        data[~gaps] = [self._as_time(item) for item in present]
        return self.holding(data)

    def _as_time(self, value: Any) -> np.generic:
        import pandas as pd

        if isinstance(value, Real) and not isinstance(value, np.timedelta64):
            raise ValueError("they are bare numbers")
        if self.kind == "duration":
            return pd.Timedelta(value).to_numpy()
        moment = pd.Timestamp(value)
        return (moment if moment.tz else moment.tz_localize(self.zone)).to_numpy()

    def floats(self) -> np.ndarray:
        """Numbers, codes or clock ticks as float64, with NaN for missing."""
        if self.kind == "number":
            return self.data.astype(np.float64, copy=False)
        return np.where(self.missing, np.nan, self.data.astype(np.int64))

    def values(self) -> np.ndarray:
        """The values as users know them. Levels, and dates with a zone, are objects."""
        if self.levels is not None:
            values = np.append(self.levels, objects([self.marker]))[self.data]
            is_boolean = len(self.levels) > 0 and all(isinstance(level, bool) for level in self.levels)
            return values.astype(bool) if is_boolean and not self.missing.any() else values
        if self.zone is not None:
            moments = self.data.astype("M8[us]").tolist()
            return np.array([m and m.replace(tzinfo=UTC).astimezone(self.zone) for m in moments], object)
        return self.data


def is_missing(value: Any) -> bool:
    """None, NaN, NaT or pandas' NA."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def objects(items: Iterable[Any]) -> np.ndarray:
    """A flat array of Python objects, even where the items are tuples."""
    listed = items.tolist() if isinstance(items, np.ndarray) else list(items)
    return np.fromiter(listed, object, len(listed))
