"""matplotlib's ticks, as dense as their labels allow, clear of the density, and with a ruler's marks."""

from collections.abc import Iterator, Sequence
from datetime import UTC
from functools import lru_cache

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axis import Axis
from matplotlib.font_manager import FontProperties

from paribus.plots.draw.text import height, width
from paribus.plots.panels import Ruler

_MOST_TICKS = 8
_CALENDAR_DAYS = (-719_162, 2_932_896)  # the years 1 to 9999


def set_ticks(axis: Axis, ruler: Ruler, reserved: float = 0.0) -> None:
    """`reserved` is the share of the axis, at its bottom or right, that holds the density."""
    axis.set_major_locator(RulerLocator(ruler, reserved))
    axis.set_major_formatter(RulerFormatter(ruler))
    axis.set_minor_formatter(ticker.NullFormatter())
    if ruler.kind != "number" or ruler.knee or ruler.marks:
        axis.set_minor_locator(ticker.NullLocator())


class RulerFormatter(ticker.Formatter):
    """Every label is complete: a factor or a date in the corner would collide with other text."""

    def __init__(self, ruler: Ruler) -> None:
        self.ruler = ruler

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        named = self.ruler.named_places
        scaled = tuple(value for value in values if value not in named)
        labels = dict(zip(scaled, _labels(self.ruler, scaled), strict=True)) | named
        return [labels[value] for value in values]


class RulerLocator(ticker.Locator):
    """Follows the view and the size of its axis, so that it suits any zoom or layout."""

    axis: Axis

    def __init__(self, ruler: Ruler, reserved: float) -> None:
        self.ruler, self.reserved = ruler, reserved

    def __call__(self) -> Sequence[float]:
        ax, label = self.axis.axes, self.axis.majorTicks[0].label1
        upright = self.axis is ax.yaxis
        length = round((ax.bbox.height if upright else ax.bbox.width) * 72 / ax.figure.dpi)
        low, high = sorted(self.axis.get_view_interval())
        stacked = upright or bool(label.get_rotation())
        font = label.get_fontproperties().copy()
        return list(_choose(self.ruler, (low, high), length, self.reserved, font, upright, stacked))


@lru_cache(maxsize=512)  # a layout asks for the same ticks many times
def _choose(
    ruler: Ruler,
    view: tuple[float, float],
    length: float,
    reserved: float,
    font: FontProperties,
    upright: bool,
    stacked: bool,
) -> tuple[float, ...]:
    """The ticks of an axis of so many points. `stacked` labels need room for their height, not width."""
    start, end = ruler.forward(view)
    if not start < end or length < 1:
        return ()
    strip, em = reserved * (end - start), font.get_size_in_points()
    low, high = ruler.inverse([start + strip, end] if upright else [start, end - strip]) if strip else view

    def spaced(ticks: dict[float, str], gap: float) -> list[float]:
        """Those that keep clear of all that were kept before them."""
        kept: dict[float, tuple[float, float]] = {}
        for place, label in ticks.items():
            middle = float(ruler.forward(place) - start) / (end - start) * length
            extent = height(label, font) * (0.85 if upright else 1.3) if stacked else width(label, font)
            half = (extent + gap) / 2
            if all(abs(middle - other) >= half + other_half for other, other_half in kept.values()):
                kept[place] = middle, half
        return list(kept)

    named = [(place, name) for place, name in ruler.named_places.items() if low <= place <= high]
    # The first level may lead a ranking, and the last mark may be missing.
    marks = dict(named if ruler.kind == "level" else named[::-1])
    first, last = max(low, ruler.span[0]), min(high, ruler.span[1])
    ticks: dict[float, str] = {}
    if ruler.kind != "level" and first < last:
        most = min(max(length / ((2.2 if upright else 3) * em), 3), _MOST_TICKS)
        for candidate in _candidates(ruler, first, last):
            places = tuple(float(place) + 0.0 for place in candidate if first <= place <= last)
            if len(places) < min(len(ticks), 2):
                break
            ticks = dict(zip(places, _labels(ruler, places), strict=True))
            if len(ticks) <= most and len(spaced(ticks, 0.6 * em)) == len(ticks):
                break
    gap = 0.0 if ruler.kind == "level" else 0.5 * em if ticks else 0.9 * em  # marks alone may be numbers
    return tuple(sorted(spaced(marks | ticks, gap)))


def _candidates(ruler: Ruler, low: float, high: float) -> Iterator[Sequence[float]]:
    """Sets of ticks from matplotlib's locators, from dense to sparse."""
    if ruler.kind == "date":
        ends = dates.num2date(np.clip([low, high], *_CALENDAR_DAYS), UTC)
        for fewest, most in ((4, 11), (2, 7), (2, 6), (1, 4)):  # with these, some interval always suits
            yield dates.AutoDateLocator(UTC, minticks=fewest, maxticks=most).tick_values(*ends)
    elif ruler.knee and max(-low, high) > 3 * ruler.knee:
        for powers in _powers(ruler.knee / 2, max(-low, high)):
            yield [*(-power for power in reversed(powers)), 0.0, *powers]
    elif ruler.log and high > 3 * low:
        yield from _powers(low, high)
    else:
        for bins in range(_MOST_TICKS, 0, -1):
            yield ticker.MaxNLocator(bins, steps=[1, 2, 5, 10], integer=ruler.whole).tick_values(low, high)


def _powers(low: float, high: float) -> Iterator[Sequence[float]]:
    for multiples in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
        places = ticker.LogLocator(subs=multiples, numticks=1_000).tick_values(low, high)
        places = [place for place in places if low <= place <= high]
        yield places
    for stride in (2, 4, 8, 16):
        yield places[::-stride][::-1]


@lru_cache(maxsize=512)
def _labels(ruler: Ruler, places: tuple[float, ...]) -> list[str]:
    if not len(places):
        return []
    if ruler.kind == "date":
        calendar = dates.ConciseDateFormatter(dates.AutoDateLocator(), UTC, usetex=False)
        *labels, last = calendar.format_ticks(np.clip(places, *_CALENDAR_DAYS))
        return [*labels, f"{last}\n{calendar.get_offset()}".strip()]
    largest = max(map(abs, places))
    if ruler.log or ruler.knee or not 1e-4 <= largest < 1e4:
        # Four digits get no comma, as they may be a year.
        separator = "," if largest >= 1e4 else ""
        digits = _digits(places, 9 if largest < 1e9 else 1)
        return [ticker.Formatter.fix_minus(f"{place:{separator}.{digits}g}") for place in places]
    plain = ticker.ScalarFormatter(useOffset=False, useMathText=False)
    plain.set_scientific(False)
    plain.set_usetex(False)
    plain.create_dummy_axis()
    if np.ptp(places) < 1e-7 * largest:  # it would round these to one value
        return [plain.fix_minus(f"{place:.{_digits(places, 9)}g}") for place in places]
    return plain.format_ticks(list(places))


def _digits(places: Sequence[float], least: int) -> int:
    """The significant digits that place each tick to a thousandth of the nearest gap."""
    error = 1e-3 * np.diff(np.unique(places)).min(initial=max(map(abs, places)))
    exact = (n for n in range(least, 17) if all(abs(float(f"{p:.{n}g}") - p) <= error for p in places))
    return next(exact, 17)
