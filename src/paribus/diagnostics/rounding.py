"""Round numbers, dates and durations, for thresholds, limits and grids."""

from fractions import Fraction
from math import ceil, log10
from typing import Any

import numpy as np

from paribus.data.columns import Column

_DAY = 86_400
_CLOCK_SECONDS = [_DAY * days for days in (10_000, 1_000, 500, 200, 100, 50, 20, 10, 5, 2, 1)]
_CLOCK_SECONDS += [21_600, 10_800, 3_600, 1_800, 600, 300, 60, 30, 10, 5, 1]
_CLOCK_STEPS = {
    "date": ("Y", "M", "D", "h", "m", "s", "ms", "us"),
    "duration": ("D", "h", "m", "s", "ms", "us"),
}
_POWERS = 20  # of ten that are tried; a float has fewer digits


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


def round_within(column: Column, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """For each two entries of the column's data, the roundest value strictly between; `low` if none is."""
    found, pending = low.copy(), np.flatnonzero(low < high)
    if not len(pending):
        return found
    first, last = column.holding(low).floats(), column.holding(high).floats()
    for step in _steps(column, float(np.abs([first, last]).max())):
        middles = first[pending] / 2 + last[pending] / 2
        values = _multiples(column, np.round(middles / step), step)
        inside = (low[pending] < values) & (values < high[pending])
        found[pending[inside]], pending = values[inside], pending[~inside]
        if not len(pending):
            break
    return found


def round_steps(column: Column, low: np.generic, high: np.generic, count: int) -> np.ndarray:
    """The multiples of one round step from `low` to `high`: as many as can be, up to about `count`."""
    first, last = column.holding(np.array([low, high])).floats()
    steps = [step for step in _steps(column, last - first) if step * count >= last - first]
    if first == last or not steps:
        return column.data[:0]
    multiples = np.ceil(first / steps[-1]) + np.arange((last - first) // steps[-1] + 1)
    values = np.unique(_multiples(column, multiples, steps[-1]))
    return values[(low <= values) & (values <= high)]


def _steps(column: Column, size: float) -> list[float]:
    """Falling steps, from above `size` to the finest that the column's values can tell."""
    if column.kind != "number":
        tick = np.ones(1, np.int64).view(f"m8[{np.datetime_data(column.data.dtype)[0]}]")[0]
        ticks = np.timedelta64(1, "s") / tick  # in a second
        seconds = [*_CLOCK_SECONDS, *(10.0**-power for power in range(1, 7))]
        whole_days = not (column.floats() % max(_DAY * ticks, 1)).any()
        return [s * ticks for s in seconds if s * ticks >= 1 and (s >= _DAY or not whole_days)]
    top = min(int(np.floor(np.log10(size or 1))) + 1, 307)
    steps = [float(f"{factor}e{power}") for power in range(top, top - _POWERS, -1) for factor in (5, 2, 1)]
    whole = column.data.dtype.kind != "f" or np.array_equal(column.data, column.data.round())
    return [step for step in steps if step >= (1 if whole else np.finfo(float).tiny)]


def _multiples(column: Column, counts: np.ndarray, step: float) -> np.ndarray:
    # Dividing by a whole number gives the float that prints shortest: 3 / 10 is 0.3, and 3 * 0.1 is not.
    values = counts / round(1 / step, 0) if step < 1 else counts * step
    dtype = column.data.dtype
    if dtype.kind in "Mm":
        return values.astype(np.int64).view(dtype)
    with np.errstate(over="ignore", invalid="ignore"):  # one that the dtype cannot hold lies in no range
        return (values + 0.0).astype(dtype)
