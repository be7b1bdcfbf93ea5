"""Short numbers, dates and lists for sentences."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from fractions import Fraction
from math import ceil, floor, inf, log10
from typing import Any

import numpy as np

from paribus.data.columns import Column

_CLOCK_STEPS = {
    "date": ("Y", "M", "D", "h", "m", "s", "ms", "us"),
    "duration": ("D", "h", "m", "s", "ms", "us"),
}
_LISTED = 4


def round_between(column: Column, low: Any, high: Any) -> Column:
    """A column of the one roundest value in [low, high), two entries of such a column's data."""
    if column.kind != "number":
        return column.holding(np.array([_round_time(column, low, high)], column.data.dtype))
    if column.data.dtype.kind != "f":
        return column.holding(np.array([int(_round_number(int(low), int(high), True))], column.data.dtype))
    if not np.isfinite([low, high]).all():
        # The gap has no middle, so stay beside its finite end.
        edge = low if np.isfinite(low) else high - abs(high) - 1 if np.isfinite(high) else 0
        return column.holding(np.array([edge], float))
    # By their shortest decimals, a float32 0.1 is 0.1.
    first, last = Fraction(str(low)), Fraction(str(high))
    value = float(_round_number(first, last, first.denominator == last.denominator == 1))
    inside = low <= column.data.dtype.type(value) < high
    return column.holding(np.array([value if inside else low], float))


def _round_number(low: Fraction | int, high: Fraction | int, whole: bool) -> Fraction | int:
    if low >= high:
        return low
    step = Fraction(10) ** (ceil(log10(high - low)) + 1)
    while step >= 1 or not whole:
        first, last = ceil(low / step), ceil(high / step) - 1
        if first <= last:
            return min(max(round(Fraction(low + high) / 2 / step), first), last) * step
        step /= 10
    return low


def _round_time(column: Column, low: Any, high: Any) -> Any:
    middle, shift = low + (high - low) // 2, np.timedelta64(0, "s")
    if column.zone is not None:  # round on the local clock
        shift = np.timedelta64(column.holding(np.array([middle])).values()[0].utcoffset(), "s")
    for unit in _CLOCK_STEPS[column.kind]:
        before = (middle + shift).astype(f"{low.dtype.kind}8[{unit}]")
        for value in (before, before + np.ones((), f"m8[{unit}]")):
            if low <= (moment := (value - shift).astype(low.dtype)) < high:
                return moment
    return low


def only_value(column: Column) -> Any:
    """The value in a column of one, as users know it."""
    value = column.values()[0]
    return value.item() if column.kind == "number" else value


def spell(value: Any) -> str:
    """A value in full, without idle zeros."""
    if isinstance(value, float | np.floating):
        if value == 0 or 1e-5 <= abs(float(value)) < 1e15:
            return np.format_float_positional(value + 0, trim="-")
        return np.format_float_scientific(value, trim="-")
    if isinstance(value, np.datetime64 | datetime):
        import pandas as pd

        clock = pd.Timestamp(value).tz_localize(None).isoformat(" ")
        return clock.removesuffix(" 00:00:00").removesuffix(":00")
    if isinstance(value, np.timedelta64 | timedelta):
        import pandas as pd

        return str(pd.Timedelta(value)).removesuffix(" 00:00:00").removeprefix("0 days ")
    return str(value)


def spell_some(values: Iterable[Any]) -> str:
    """The first few values, and how many more there are."""
    words = [spell(value) for value in values]
    if len(words) > _LISTED + 1:
        words[_LISTED:] = [f"{len(words) - _LISTED} more"]
    return ", ".join(words)


def times(ratio: float) -> str:
    """A ratio to two digits, or as many as tell it from 1: "2.1 times", "1.04 times", "0.47 times"."""
    decimals = max(1 - floor(log10(ratio)), 0) if 0 < ratio < inf else 0
    if 0 < abs(ratio - 1) < 0.5:
        decimals = min(max(2, -floor(log10(abs(ratio - 1)))), 6)
    return f"{ratio:,.{decimals}f} times"


def spell_share(share: float) -> str:
    """A percentage that is never rounded to none or to all."""
    if 0 < share < 0.001:
        return "under 0.1%"
    if 0.999 < share < 1 - 1e-12:
        return "over 99.9%"
    return f"{share:.1%}" if 0 < share < 0.095 or 0.99 < share <= 0.999 else f"{share:.0%}"


def spell_apart(values: np.ndarray, digits: int = 3) -> list[str]:
    """Values to this many digits, or to as many more as tell those that differ apart."""
    if values.dtype.kind == "f":
        for shown in range(digits, 18):
            texts = [spell(v if v % 1 == 0 else float(f"{v:.{shown}g}")) for v in values.tolist()]
            if len(set(texts)) == len(np.unique(values)):
                return texts
    return [spell(value) for value in values]
