"""Numbers, dates and levels as text, for sentences, plots and tables."""

from datetime import datetime, timedelta
from math import floor, inf, log10
from typing import Any

import numpy as np

from paribus.data.columns import Column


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


def point_name(value: Any, digits: int = 6) -> str:
    """A grid's value: so many digits of a float, or all before the point, and anything else in full."""
    if isinstance(value, float | np.floating) and np.isfinite(value) and value % 1:
        value = float(f"{value:.{max(digits, len(f'{abs(value):.0f}'))}g}")
    return spell(value)


def amount(value: float, digits: int = 3) -> str:
    """So many significant digits, or all those before the point."""
    text = f"{value:,.0f}" if 10**digits <= abs(value) + 0.5 < 1e12 else f"{value:,.{digits}g}"
    return text.replace("-", "−")


def level_name(value: Any) -> str:
    if value is None:
        return "(missing)"
    return spell(value) if str(value).strip() else repr(value)


def place_name(place: float, length: float, *, is_date: bool) -> str:
    """A coordinate, to three digits of itself or of the `length` of its axis, whichever is finer."""
    if is_date:
        return spell(np.datetime64(round(place * 86_400), "s"))
    size = min(abs(place), length) or 1.0
    rounded = round(float(place), max(2 - int(np.floor(np.log10(size))), 0))
    # Four digits get no comma, as they may be a year.
    return (f"{rounded:,.15g}" if abs(rounded) >= 1e4 else spell(rounded)).replace("-", "−")


def column_of(values: np.ndarray) -> list[str]:
    """Numbers with the same decimals, enough for three digits of the largest."""
    largest = float(np.abs(values).max(initial=0)) or 1.0
    if not 1e-4 <= largest < 1e12:
        return [amount(value) for value in values]
    decimals = max(2 - int(np.floor(np.log10(largest))), 0)
    return [f"{value:z,.{decimals}f}".replace("-", "−") for value in values]


def apart(*values: float) -> list[str]:
    """Numbers with enough digits to tell them apart, and to show two digits of the smallest."""
    texts, sizes = column_of(np.array(values)), np.abs(values)
    uneven = 1e-6 * sizes.max() < sizes.min() < 0.1 * sizes.max()
    for digits in range(3, 12):
        if (uneven and digits == 3) or len(set(texts)) < len(set(values)):
            texts = [amount(value, digits) for value in values]
    return texts
