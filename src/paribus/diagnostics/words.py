"""Short numbers, dates and lists for sentences."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from math import floor, inf, log10
from typing import Any

import numpy as np

from paribus.data.columns import Column

_LISTED = 4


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


def abridged(words: Sequence[str]) -> list[str]:
    """The first few, and how many more there are."""
    return [*words[:_LISTED], f"{len(words) - _LISTED} more"] if len(words) > _LISTED + 1 else list(words)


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
