"""Round ticks whose labels fit: in full, without offsets, exponents in a corner or mathtext."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import Formatter, Locator

from paribus.plots.draw.text import TICK, width
from paribus.plots.panels import Ruler

Ticks = dict[float, str]

_DAY = np.timedelta64(1, "D")
_EPOCH = np.datetime64(0, "ms")
# A unit, its length in days, its round multiples, a label's format and that of the line beneath it.
_CALENDAR = (
    ("ms", 1 / 86_400_000, (1, 5, 20, 100, 500), ":%S.%f", "%d %b %Y %H:%M"),
    ("s", 1 / 86_400, (1, 5, 15, 30), "%H:%M:%S", "%d %b %Y"),
    ("m", 1 / 1_440, (1, 5, 15, 30), "%H:%M", "%d %b %Y"),
    ("h", 1 / 24, (1, 3, 6, 12), "%H:%M", "%d %b %Y"),
    ("D", 1, (1, 2, 7, 14), "%d %b", "%Y"),
    ("M", 30.4, (1, 2, 3, 6), "%b", "%Y"),
    ("Y", 365.25, (1, 2, 5, 10, 20, 50, 100, 200, 500, 1_000, 5_000), "%Y", ""),
)


@lru_cache(maxsize=256)
def choose_ticks(ruler: Ruler, low: float, high: float, inches: float, upright: bool) -> Ticks:
    """Places and labels for the part of a ruler from `low` to `high`, drawn at this length."""
    marks = {place: name for place, name in ruler.marks if low <= place <= high}
    if not low < high or (ruler.log and low <= 0):
        return marks

    def clear(one: tuple[float, str], other: tuple[float, str]) -> bool:
        apart = (
            np.log(other[0] / one[0]) / np.log(high / low)
            if ruler.log
            else (other[0] - one[0]) / (high - low)
        )
        needed = 0.17 if upright else (width(one[1], TICK) + width(other[1], TICK)) / 2 + 0.1
        return bool(abs(apart) * inches >= needed)

    for stride in range(1, len(marks) + 1):  # from the last, which may be missing
        thinned = list(marks.items())[::-stride]
        if all(clear(*pair) for pair in pairwise(thinned)):
            marks = dict(thinned)
            break
    start, end = max(low, ruler.span[0]), min(high, ruler.span[1])
    most = min(max(inches / (0.27 if upright else 0.5) * (end - start) / (high - low), 3), 9)
    ticks: Ticks = {}
    if start < end:
        offers = _dates if ruler.kind == "date" else _logs if ruler.log else _numbers
        for offer in offers(start, end, most, ruler.whole):
            if all(clear(*pair) for pair in pairwise(offer.items())):
                ticks = offer or dict(list(ticks.items())[:1])
                break
            ticks = offer
    kept = {p: name for p, name in ticks.items() if all(clear((p, name), mark) for mark in marks.items())}
    labels = {**kept, **marks}
    return {place: labels[place].replace("\n", " ") if upright else labels[place] for place in sorted(labels)}


def _numbers(low: float, high: float, most: float, whole: bool) -> Iterator[Ticks]:
    """Ever sparser ticks."""
    least = max((high - low) / most, 1 if whole else 0, 2 * float(np.spacing(max(-low, high))))
    power = int(np.floor(np.log10(least)))
    for exponent in range(power, power + 4):
        for step in (multiple * 10.0**exponent for multiple in (1, 2, 5)):
            if step >= least:
                places = np.arange(np.ceil(low / step - 1e-9), np.floor(high / step + 1e-9) + 1) * step + 0.0
                yield {float(place): _number(place, exponent, max(-low, high)) for place in places}


def _number(value: float, exponent: int, largest: float) -> str:
    """With the digits down to 10**exponent. Four digits get no comma, as they may be a year."""
    if value and (exponent < -6 or exponent > 7) and not 1e-3 < largest < 1e9:
        digits = int(np.clip(np.floor(np.log10(abs(value)) + 1e-9) - exponent, 0, 16))
        mantissa, power = f"{value:.{digits}e}".split("e")
        text = f"{mantissa}e{int(power)}"
    else:
        text = (
            f"{value:{',' * bool(largest >= 10_000)}.{max(-exponent, 0) if value or exponent >= -6 else 0}f}"
        )
    return text.replace("-", "−")


def _logs(low: float, high: float, most: float, whole: bool) -> Iterator[Ticks]:
    if high / low < 4:
        yield from _numbers(low, high, most, whole)
        return
    powers = range(int(np.floor(np.log10(low))), int(np.ceil(np.log10(high))) + 1)
    offers = [((1, 1.5, 2, 3, 5, 7), 1), ((1, 2, 5), 1), ((1, 3), 1), *(((1,), 2**n) for n in range(8))]
    for multiples, stride in offers:
        places = [(m * 10.0**power, power - (m == 1.5)) for power in powers[::stride] for m in multiples]
        ticks = {place: _number(place, power, place) for place, power in places if low <= place <= high}
        if len(ticks) <= most + 1:
            yield ticks


def _dates(low: float, high: float, most: float, whole: bool) -> Iterator[Ticks]:
    ends = _EPOCH + (np.clip([low, high], -719_162, 2_932_896) * 86_400_000).astype("m8[ms]")  # years 1-9999
    for unit, days, multiples, form, context in _CALENDAR:
        for multiple in multiples:
            if days * multiple < max((high - low) / most, whole):
                continue
            first, last = ends.astype(f"M8[{unit}]").astype(np.int64)
            first -= (first + {"Y": 1970, "D": 3}.get(unit, 0)) % multiple  # round years, and Mondays
            moments = np.arange(first, last + 1, multiple).astype(f"M8[{unit}]").astype("M8[ms]")
            ticks, shown = {}, ""
            for moment in moments[moments >= ends[0]]:
                label, beneath = f"{moment.item():{form}}", moment.item().strftime(context)
                ticks[float((moment - _EPOCH) / _DAY)] = label if beneath == shown else f"{label}\n{beneath}"
                shown = beneath
            yield ticks


class RulerLocator(Locator):
    """Follows the view, so that zooming works. `strip` is the share of the axis that holds the density."""

    axis: Axis

    def __init__(self, ruler: Ruler, upright: bool, strip: float) -> None:
        self.ruler, self.upright, self.strip = ruler, upright, strip

    def ticks(self) -> Ticks:
        ax = self.axis.axes
        inches = (ax.bbox.height if self.upright else ax.bbox.width) / ax.figure.dpi
        log = self.axis.get_scale() == "log"
        low, high = sorted(self.axis.get_view_interval())
        low, high = with_strip((low, high), -self.strip, self.upright, log)
        ruler = replace(self.ruler, log=log)
        return choose_ticks(ruler, low, high, round(inches * (1 - self.strip), 2), self.upright)

    def __call__(self) -> Sequence[float]:
        return list(self.ticks())


class RulerFormatter(Formatter):
    def __init__(self, locator: RulerLocator) -> None:
        self.locator = locator

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: list[float]) -> list[str]:
        ticks = self.locator.ticks()
        return [ticks.get(value) or f"{value:.6g}" for value in values]


def with_strip(limits: tuple[float, float], share: float, upright: bool, log: bool) -> tuple[float, float]:
    """Move the bottom or right end out by this share of the range; or in, if it is negative."""
    if not share:
        return limits
    low, high = np.log(limits) if log else limits
    low, high = (low - share * (high - low), high) if upright else (low, high + share * (high - low))
    return (float(np.exp(low)), float(np.exp(high))) if log else (float(low), float(high))
