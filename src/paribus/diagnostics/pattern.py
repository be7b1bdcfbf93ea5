"""A curve's shape, in a word and in a sentence."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from paribus.data.axes import Axis
from paribus.data.columns import Column
from paribus.diagnostics.rounding import round_threshold
from paribus.diagnostics.words import only_value, spell, times
from paribus.runtime.phrases import capital

Shape = Literal["flat", "linear", "monotonic", "plateau", "step", "u-shaped", "inverted-u", "irregular"]
Direction = Literal["increasing", "decreasing"]

_ROUNDING = 1e-12  # of the values' size
_NEGLIGIBLE = 0.01  # of the predictions' standard deviation
_SLIGHT = 0.1  # of the same: ups and downs within this are a fit's noise
_TREND = 0.7  # the correlation with the feature at which ups and downs still have a direction
_NEGLIGIBLE_RATIO = 1.02  # of the highest value to the lowest, under a log link
_RARE_LEVEL, _RARE_TAIL = 0.005, 0.01  # of the weight
_MANY_AGAINST = 0.1  # of the rows
# Shares of the curve's height:
_SWING = 0.2  # a smaller move back is a wiggle
_SLOW_SWING = 0.08  # the same, once the curve is smoothed
_DRIFT = 0.1  # the most that a flat stretch may climb
_FLOOR = 0.03  # a valley's floor lies within this of its lowest point
# Shares of the curve's width:
_STRETCH = 0.2  # the shortest flat stretch
_FLAT_FLOOR = 0.25  # the same, between a fall and a rise
_SUDDEN = 0.1  # the widest step
_LONG_TAIL = 0.1  # a shorter stretch of rare values cannot change the shape


@dataclass(frozen=True)
class Pattern:
    """The shape of a mean curve, where the data are. ``str()`` gives it as a sentence.

    It describes the mean alone: single rows can fall where it rises. `paribus.monotonicity` tests every row.

    Attributes
    ----------
    kind : str
        "flat", "linear", "monotonic", "plateau", "step", "u-shaped", "inverted-u" or "irregular". Under a
        log link it is the shape of the curve's logarithm.
    sentence : str
    direction : {"increasing", "decreasing"} or None
    turning_point : object or None
        Where the curve steps, turns, or meets its flat stretch, in the feature's units.
    against : float or None
        For ICE, the weighted share of rows whose curve, regressed on the mean curve, slopes down.
    """

    kind: Shape
    sentence: str
    direction: Direction | None = None
    turning_point: Any = None
    against: float | None = None

    @property
    def label(self) -> str:
        """The shape in a word or two that nobody will take for a test."""
        if self.kind != "monotonic":
            return self.kind
        return "mean rises" if self.direction == "increasing" else "mean falls"

    def __str__(self) -> str:
        return self.sentence


@dataclass(frozen=True)
class _Curve:
    """The points in rising order, with both coordinates scaled to [0, 1]."""

    points: Column
    x: np.ndarray
    y: np.ndarray
    levels: bool
    steps: bool
    logarithm: bool  # `y` is that of the values

    @classmethod
    def of(cls, axis: Axis, points: np.ndarray, y: np.ndarray, *, logarithm: bool = False) -> "_Curve":
        levels = axis.kind == "level"
        x = np.arange(len(y), dtype=float) if levels else _distances(axis.column.data[points])
        y = np.log(y) if logarithm else y
        scaled = (y - y.min()) / (np.ptp(y) or 1)
        return cls(axis.column.take(points), x / x[-1], scaled, levels, axis.steps, logarithm)

    def place(self, x: float) -> tuple[Any, str]:
        """A round value near this share of the width, and the words for it."""
        if self.levels or len(self.x) <= 12:
            return self.point(int(np.abs(self.x - x).argmin()), near=x)
        return self._rounded(x)

    def point(self, index: int, near: float | None = None) -> tuple[Any, str]:
        """One of the points or, if that has many digits, a round value near it."""
        value = only_value(self.points.take(slice(index, index + 1)))
        if self.levels or len(spell(value)) <= 5 or (self.points.kind != "number" and len(self.x) <= 12):
            return value, spell(value)
        return self._rounded(self.x[index] if near is None else near)

    def _rounded(self, x: float) -> tuple[Any, str]:
        data = self.points.data
        shares = np.clip([x - 0.005, x + 0.005], 0, 1)
        if data.dtype.kind in "iu":
            low, high = (int(data[0]) + round((int(data[-1]) - int(data[0])) * share) for share in shares)
        else:
            low, high = data[0] + (data[-1] - data[0]) * shares
        if self.points.kind == "number" and (data % 1 == 0).all():
            low, high = round(low), round(high)
        value, _ = round_threshold(self.points, low, high)
        return value, f"about {spell(value)}"

    def even(self) -> tuple[np.ndarray, np.ndarray]:
        """The curve as it is drawn, at even steps."""
        x = np.linspace(0, 1, 201)
        if self.steps:
            return x, self.y[np.searchsorted(self.x, x, "right") - 1]
        return x, np.interp(x, self.x, self.y)


def find_pattern(
    axis: Axis,
    values: np.ndarray,
    *,
    scale: float | None = None,
    against: float | None = None,
    ratios: bool = False,
) -> Pattern:
    """The shape of a mean curve, `values` (grid,).

    `scale` is the standard deviation of the predictions; a curve that is negligible beside it is flat.
    `against` is the share of rows that move against it. With `ratios`, as under a log link, a doubling
    counts the same wherever it starts.
    """
    values = np.asarray(values, float)
    points, ratios, noise = _usable(axis, values, scale, ratios)
    judged, caveat = _common(axis, points, values, noise)
    y = values[judged]
    if len(points) < 2:
        pattern = Pattern(
            "flat", "Flat: there is only one value" if len(points) else "Flat: there are no values"
        )
    elif np.ptp(y) <= noise:
        pattern = Pattern("flat", "Flat" if np.ptp(y) <= _rounding(y) else "Nearly flat")
    elif not axis.ordered:
        pattern = _extremes(axis.values[points], values[points], y.min(), y.max())
    else:
        pattern = _shape(_Curve.of(axis, judged, y, logarithm=ratios))
        if pattern.kind == "irregular" and np.ptp(y) <= noise * _SLIGHT / _NEGLIGIBLE:
            pattern = Pattern("flat", "Nearly flat, with small ups and downs")

    clauses = [pattern.sentence + caveat]
    if ratios and pattern.kind != "flat":
        clauses.append(f"the highest is {times(values[judged].max() / values[judged].min())} the lowest")
    if axis.has_missing and len(points):
        clauses += _missing_aside(values[points], values[-1], noise)
    if against is not None and against >= _MANY_AGAINST and pattern.kind != "flat":
        clauses.append(f"{against:.0%} of rows move the other way")
    return replace(pattern, sentence="; ".join(clauses) + ".", against=against)


def described_values(axis: Axis, values: np.ndarray, *, scale: float | None, ratios: bool) -> np.ndarray:
    """Those that `find_pattern` speaks of: all but any at rare points, which it sets aside."""
    points, _, noise = _usable(axis, values, scale, ratios)
    described = values[_common(axis, points, values, noise)[0]]
    return np.append(described, values[-1:] if axis.has_missing else [])


def _usable(
    axis: Axis, values: np.ndarray, scale: float | None, ratios: bool
) -> tuple[np.ndarray, bool, float]:
    """The distinct finite points, rising; whether they have ratios; and the move that is negligible."""
    finite = np.flatnonzero(np.isfinite(axis.column.floats()) & np.isfinite(values))
    points = finite[np.unique(axis.column.data[finite], return_index=True)[1]]
    ratios = ratios and bool((values[points] > 0).all())
    noise = _NEGLIGIBLE * (scale or 0)
    if ratios and len(points):
        noise = min(noise, (_NEGLIGIBLE_RATIO - 1) * values[points].min())
    return points, ratios, max(noise, _rounding(values[points]))


def _common(axis: Axis, points: np.ndarray, values: np.ndarray, noise: float) -> tuple[np.ndarray, str]:
    if len(points) < 2:
        return points, ""
    return _without_tails(axis, points) if axis.ordered else _common_levels(axis, points, values, noise)


def _rounding(values: np.ndarray) -> float:
    return float(_ROUNDING * np.abs(values).max(initial=0))


def _without_tails(axis: Axis, points: np.ndarray) -> tuple[np.ndarray, str]:
    """The points less any long end that holds hardly any data, and the words for what is left out."""
    weights = axis.weights[points]
    if axis.kind == "level" or np.count_nonzero(weights) < 2:
        return points, ""
    # Where one value, usually zero, holds nearly all the weight, the others are rare only among themselves.
    weight = min(weights.sum(), 10 * (weights.sum() - weights.max()))
    rare = _RARE_TAIL * weight - axis.trimmed / 2 * weights.sum()  # part of each tail may be off the grid
    first = int(np.searchsorted(np.cumsum(weights), rare))
    last = len(points) - 1 - int(np.searchsorted(np.cumsum(weights[::-1]), rare))
    if axis.steps:  # a step's rows may be counted at the point that ends it
        first, last = max(first - 1, 0), min(last + 1, len(points) - 1)
    x = _distances(axis.column.data[points])
    first = first if x[first] > _LONG_TAIL * x[-1] else 0
    last = last if x[-1] - x[last] > _LONG_TAIL * x[-1] else len(points) - 1
    kept = points[first : last + 1]
    if not 2 <= len(kept) < len(points):
        return points, ""
    curve, ends = _Curve.of(axis, kept, np.zeros(len(kept))), []
    if first > 0:
        ends.append(f"below {curve.point(0)[1]}")
    if last < len(points) - 1:
        ends.append(f"above {curve.point(len(kept) - 1)[1]}")
    return kept, f", rare values {' and '.join(ends)} aside"


def _common_levels(
    axis: Axis, points: np.ndarray, values: np.ndarray, noise: float
) -> tuple[np.ndarray, str]:
    """The levels less the rare ones, unless only those differ, and the words for what is left out."""
    weights = axis.weights[points]
    common = points[weights >= min(_RARE_LEVEL, 0.5 / len(points)) * weights.sum()]
    if noise < np.ptp(values[common]) < np.ptp(values[points]):
        return common, ", rare levels aside"
    return points, ""


def _distances(data: np.ndarray) -> np.ndarray:
    # Large integers are subtracted before they become floats, and small ones after, or they would overflow.
    wide = data if data.itemsize == 8 else data.astype(float)
    return (wide - wide[0]).astype(float)


def _missing_aside(y: np.ndarray, value: float, noise: float) -> list[str]:
    margin = max(_SWING * np.ptp(y), noise)
    if value > y.max() + margin:
        return ["higher where the value is missing"]
    return ["lower where the value is missing"] if value < y.min() - margin else []


def _extremes(levels: np.ndarray, y: np.ndarray, lowest: float, highest: float) -> Pattern:
    def named(value: float) -> str:
        tied = [spell(level) for level in levels[np.abs(y - value) <= _rounding(y)]]
        if len(tied) == 1:
            return tied[0]
        return f"{' and '.join(tied)} (tied)" if len(tied) == 2 else f"{len(tied)} levels that tie"

    return Pattern("irregular", f"Highest for {named(highest)} and lowest for {named(lowest)}")


def _shape(curve: _Curve) -> Pattern:
    turns = _turns(curve.y, _SWING)
    if len(turns) == 2:
        turns = _shallow_turn(curve) or turns
    if len(turns) == 2:
        return _one_way(curve, rising=curve.y[turns[1]] > curve.y[turns[0]])
    if len(turns) == 3:
        return _one_turn(curve, *turns)
    high, low = (curve.point(int(index))[1] for index in (curve.y.argmax(), curve.y.argmin()))
    trend = np.corrcoef(*curve.even())[0, 1]
    course = f"{'Rises' if trend > 0 else 'Falls'} unevenly" if abs(trend) > _TREND else "Goes up and down"
    return Pattern("irregular", f"{course}, highest at {high} and lowest at {low}")


def _shallow_turn(curve: _Curve) -> list[int]:
    """The start, turn and end of a curve that moves back only a little, but for too long to be a wiggle."""
    x, y = curve.even()
    smooth = np.convolve(np.pad(y, 8, "edge"), np.full(17, 1 / 17), "valid")
    turns = _turns(smooth, _SLOW_SWING)
    if len(turns) != 3:
        return []
    first, last = min(turns[:2], turns[1:], key=lambda leg: np.ptp(smooth[leg]))
    if 2 * np.abs(y - smooth)[first : last + 1].max() > np.ptp(smooth[[first, last]]):
        return []
    start, end = np.searchsorted(curve.x, x[turns[0]], "right") - 1, np.searchsorted(curve.x, x[turns[2]])
    pick = np.argmin if smooth[turns[1]] < smooth[turns[0]] else np.argmax
    turn = start + pick(curve.y[start : end + 1])
    return [int(start), int(turn), int(end)] if start < turn < end else []


def _turns(y: np.ndarray, swing: float) -> list[int]:
    """The ends of the moves up and down that exceed `swing`."""
    turns: list[int] = []
    low = high = heading = 0
    for index, value in enumerate(y):
        low, high = index if value < y[low] else low, index if value > y[high] else high
        if heading <= 0 and value - y[low] > swing:
            turns.append(low)
            heading, high = 1, index
        elif heading >= 0 and y[high] - value > swing:
            turns.append(high)
            heading, low = -1, index
    return [*turns, high if heading > 0 else low]


def _one_turn(curve: _Curve, start: int, turn: int, end: int) -> Pattern:
    """It turns at the middle of the valley's floor, which wiggles move less than they do the lowest point."""
    is_valley = curve.y[turn] < curve.y[start]
    x, heights = curve.x, (curve.y - curve.y[turn]) * (1 if is_valley else -1)
    floor, wider = (start + np.flatnonzero(heights[start : end + 1] <= most) for most in (_FLOOR, 3 * _FLOOR))
    middle = np.abs(x - (x[floor[0]] + x[floor[-1]]) / 2).argmin()
    value, words = curve.place(x[middle if len(floor) > 2 and heights[middle] <= 0.05 else turn])
    there, back = ("falls", "rises") if is_valley else ("rises", "falls")
    there, back = (
        verb if heights[side] > _SWING else f"{verb} a little" for verb, side in ((there, start), (back, end))
    )
    sentence = f"{there} to a {'low' if is_valley else 'peak'} at {words}, then {back}"
    # At three times the height, a parabola is 1.7 times as wide. A flat floor is hardly any wider.
    is_flat = np.ptp(x[floor]) >= max(_FLAT_FLOOR, np.ptp(x[wider]) / 1.55)
    if is_flat and heights[floor[0] : floor[-1]].max() <= _DRIFT:
        since, until = (curve.place(x[side])[1] for side in floor[[0, -1]])
        sentence = f"{there} until {since}, is nearly flat until {until}, then {back}"
    return Pattern("u-shaped" if is_valley else "inverted-u", capital(sentence), None, value)


def _one_way(curve: _Curve, rising: bool) -> Pattern:
    from scipy.optimize import isotonic_regression

    direction: Direction = "increasing" if rising else "decreasing"
    verb = "rises" if rising else "falls"
    if len(curve.x) == 2:
        first, last = curve.place(0)[1], curve.place(1)[1]
        return Pattern("monotonic", f"{'Higher' if rising else 'Lower'} at {last} than at {first}", direction)
    curve = curve if rising else replace(curve, y=1 - curve.y)
    x, y = curve.even()
    trend = isotonic_regression(y).x
    start, end = _ramp(x, y)
    off_line = np.abs(y - np.polyval(np.polyfit(x, y, 1), x))
    if np.sqrt(np.mean(off_line**2)) < 0.035 and off_line.max() < 0.15:
        manner = "by a roughly steady percentage" if curve.logarithm else "in a roughly straight line"
        return Pattern("linear", f"{verb.capitalize()} {manner}", direction)
    if (jump := _jump(curve)) is not None:
        value, words = jump
        return Pattern(
            "step", f"Steps {'up' if rising else 'down'} {words}, otherwise nearly flat", direction, value
        )
    length = end - start
    start, end = _flat_until(x, trend, start, length), 1 - _flat_until(x, -trend[::-1], 1 - end, length)
    (first, since), (last, until) = curve.place(start), curve.place(end)
    opening, closing = (
        "nearly flat" if np.ptp(part) > _DRIFT else "flat" for part in (y[x <= start], y[x >= end])
    )
    if start > 0 or end < 1:
        sentence = f"{opening} until {since}, " if start > 0 else ""
        sentence += f"{verb} until {until}, then {closing}" if end < 1 else f"then {verb}"
        return Pattern("plateau", capital(sentence), direction, last if end < 1 else first)
    early, middle, late = np.diff(trend[[0, 67, 133, 200]])
    pace = ""
    if early > 1.5 * late and early > middle:
        pace = ", faster at first"
    elif late > 1.5 * early and late > middle:
        pace = ", faster towards the end"
    overall = " overall" if (np.maximum.accumulate(curve.y) - curve.y).max() > 0.05 else ""
    return Pattern("monotonic", f"The mean {verb}{overall}{pace}", direction)


def _jump(curve: _Curve) -> tuple[Any, str] | None:
    """Where a rising curve makes nearly all of its climb at once, if it does."""
    x, y = curve.x, curve.y
    before = np.cumsum(y)[:-1] / np.arange(1, len(y))
    after = np.cumsum(y[::-1])[-2::-1] / np.arange(len(y) - 1, 0, -1)
    last = int(np.argmax((after - before) ** 2 * np.arange(1, len(y)) * np.arange(len(y) - 1, 0, -1)))
    middle = x[last + 1] if curve.steps else (x[last] + x[last + 1]) / 2
    first = min(np.searchsorted(x, middle - _SUDDEN / 2, "right"), last + 1)
    second = max(np.searchsorted(x, middle + _SUDDEN / 2), last + 1)
    if first == 0 or second >= len(x):
        # At an end of the range, only a leap between neighbouring points tells a step from a steep slope.
        first = second = last + 1
    sides = y[:first], y[second:]
    if max(map(np.ptp, sides)) > _SWING or sides[1][0] - sides[0][-1] < 0.75:
        return None
    if curve.steps or not (curve.levels or x[last + 1] - x[last] > 0.03):
        value, words = curve.place(middle)
        return value, f"at {words}"
    (_, low), (value, high) = curve.place(x[last]), curve.place(x[last + 1])
    return value, f"between {low} and {high.removeprefix('about ')}"


def _ramp(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """The two corners of the flat, rising, flat line that fits best."""
    knots = x[::4]
    for _ in range(2):
        # A ramp is the difference of two hinges, so their products give all that is needed.
        hinges = np.maximum(x - knots[:, None], 0)
        hinges -= hinges.mean(axis=1, keepdims=True)
        products, fits = hinges @ hinges.T, hinges @ y
        first, second = np.triu_indices(len(knots), 1)
        sizes = products[first, first] + products[second, second] - 2 * products[first, second]
        best = np.argmax((fits[first] - fits[second]) / np.sqrt(sizes))
        start, end = knots[first[best]], knots[second[best]]
        knots = x[np.minimum(np.abs(x - start), np.abs(x - end)) < 0.021]
    return float(start), float(end)


def _flat_until(x: np.ndarray, trend: np.ndarray, corner: float, length: float) -> float:
    """Where the flat stretch that opens a rising trend ends, near a ramp's `corner`; 0 if there is none."""
    climb = (trend - trend[2]) / max(np.ptp(trend), 1e-9)
    leaves = float(x[np.searchsorted(climb, _DRIFT / 2) - 1])
    # A ramp fitted to a bent rise starts too late or too early.
    late = np.interp(corner, x, climb) > _DRIFT
    corner = leaves if late else max(corner, leaves - _DRIFT / 2 * length)
    # Against the slope of the rest, measured short of the corner, which an ensemble rounds off.
    inner = 0.85 * corner
    gentle = np.interp(inner, x, climb) * min(1 - corner, length) <= 0.12 * inner
    return corner if corner >= _STRETCH and gentle else 0.0
