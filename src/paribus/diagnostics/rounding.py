"""Round numbers, dates and durations, for thresholds, limits and grids."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from paribus.data.columns import Column

_DAY = 86_400
_CLOCK_SECONDS = [_DAY * days for days in (10_000, 1_000, 500, 200, 100, 50, 20, 10, 5, 2, 1)]
_CLOCK_SECONDS += [21_600, 10_800, 3_600, 1_800, 600, 300, 60, 30, 10, 5, 1]
_POWERS = 20  # of ten that are tried; a float has fewer digits
_FACTORS = (5, 2, 1)  # of each power


def round_within(column: Column, low: np.ndarray, high: np.ndarray, *, threshold: bool = False) -> np.ndarray:
    """For each two entries of the column's data, the roundest value strictly between; `low` if none is.

    For a `threshold`, `low` itself will do, and only the number of digits counts: 0.615 is no rounder than
    0.614.
    """
    found = low.copy()
    pairs = np.flatnonzero((low < high) & np.isfinite(low) & np.isfinite(high))
    if len(pairs):
        low, high = low[pairs], high[pairs]
        candidates = _candidates(column, low, high, (1,) if threshold else _FACTORS)
        inside = (low <= candidates if threshold else low < candidates) & (candidates < high)
        found[pairs] = np.where(inside.any(axis=0), candidates[inside.argmax(axis=0), range(len(pairs))], low)
    return found


def round_threshold(column: Column, low: Any, high: Any) -> tuple[Any, Any]:
    """The roundest value in [low, high): as users know it, and as the column's data compare with it."""
    low, high = np.array([[low], [high]], column.data.dtype)
    found = column.holding(round_within(column, low, high, threshold=True))
    if column.kind != "number":
        return found.values()[0], found.data[0]
    # By its shortest decimals a float32 0.1 is 0.1, and NumPy compares it in the column's own precision.
    value = float(str(found.data[0])) if found.data.dtype.kind == "f" else found.data[0].item()
    return value, value


def round_steps(column: Column, low: np.generic, high: np.generic, count: int) -> np.ndarray:
    """The multiples of one round step from `low` to `high`: as many as can be, up to about `count`."""
    first, last = column.holding(np.array([low, high])).floats()
    steps = _steps(column, last - first, _FACTORS)
    steps = steps[steps >= (last - first) / count * (1 - 1e-15)]
    if first == last or not len(steps):
        return column.data[:0]
    counts = np.ceil(first / steps[-1]) + np.arange((last - first) // steps[-1] + 1)
    values = np.unique(_multiples(column, counts, steps[-1]))
    return values[(low <= values) & (values <= high)]


def _candidates(column: Column, low: np.ndarray, high: np.ndarray, factors: Sequence[int]) -> np.ndarray:
    """(candidates, pairs): values near the middle of each pair, the roundest first."""
    if column.kind != "date":
        return _nearest_multiples(column, low, high, factors)
    middle = low + (high - low) // 2
    shift = np.zeros(len(middle), "m8[D]")
    if column.zone is not None:  # round on the local clock
        shift = np.array([moment.utcoffset() for moment in column.holding(middle).values()], "m8[s]")
    starts = [
        (middle + shift).astype(f"M8[{unit}]") + np.array(later, f"m8[{unit}]")
        for unit in "YM"
        for later in (0, 1)
    ]
    local = (np.array([low, high]) + shift).astype(low.dtype)
    multiples = _nearest_multiples(column, local[0], local[1], factors)
    return np.asarray(
        np.vstack([start.astype(low.dtype) for start in starts] + [multiples]) - shift, low.dtype
    )


def _nearest_multiples(
    column: Column, low: np.ndarray, high: np.ndarray, factors: Sequence[int]
) -> np.ndarray:
    first, last = column.holding(low).floats(), column.holding(high).floats()
    steps = _steps(column, float(np.abs([first, last]).max()), factors)[:, None, None]
    # Where the nearest multiple is `high` itself, the one before it may be `low`.
    counts = np.round((first / 2 + last / 2) / steps) - np.array([[0], [1]])
    return _multiples(column, counts, steps).reshape(-1, len(low))


def _steps(column: Column, size: float, factors: Sequence[int]) -> np.ndarray:
    """Falling steps, from above `size` to the finest that the column's values can tell."""
    if column.kind != "number":
        tick = np.ones(1, np.int64).view(f"m8[{np.datetime_data(column.data.dtype)[0]}]")[0]
        ticks = np.timedelta64(1, "s") / tick  # in a second
        seconds = np.array([*_CLOCK_SECONDS, *(10.0**-power for power in range(1, 7))])
        whole_days = not (column.floats() % max(_DAY * ticks, 1)).any()
        return np.asarray(ticks * seconds[(seconds * ticks >= 1) & (seconds >= (_DAY if whole_days else 0))])
    top = min(int(np.floor(np.log10(size or 1))) + 1, 307)
    powers = range(top, top - _POWERS, -1)
    steps = np.array([float(f"{factor}e{power}") for power in powers for factor in factors])
    whole = column.data.dtype.kind != "f" or np.array_equal(column.data, column.data.round())
    return steps[steps >= (1 if whole else np.finfo(float).tiny)]


def _multiples(column: Column, counts: np.ndarray, steps: np.ndarray) -> np.ndarray:
    dtype = column.data.dtype
    with np.errstate(all="ignore"):  # a multiple that the dtype cannot hold lies in no range
        # Dividing by a whole number gives the float that prints shortest: 3 / 10 is 0.3, and 3 * 0.1 is not.
        values = np.where(steps < 1, counts / np.round(1 / steps), counts * steps)
        return values.astype(np.int64).view(dtype) if dtype.kind in "Mm" else (values + 0.0).astype(dtype)
