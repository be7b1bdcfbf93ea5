"""A panel of values along one feature: lines over a scale, or rows of dots for levels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from paribus.data.axes import Axis
from paribus.plots.build.rulers import extent, value_ruler
from paribus.plots.build.tracks import Track
from paribus.plots.build.words import percent, place_name, series_of
from paribus.plots.panels import WEAK, Band, Dots, Layer, Line, Panel, Ruler, Scatter, Style, Traces
from paribus.results.effects import Effect

Centring = bool | Literal["first"]

_Z95 = 1.959964
_FEW_POINTS = 16  # a line with no more than this shows where it was computed
_MUCH_UNSUPPORTED = 0.25  # of all the rows behind a curve; from here ALE is suggested
_LONG_STRETCH = 0.15  # of the points; from here the causes of a weak stretch are named


@dataclass(frozen=True, eq=False)
class Series:
    """Values along an axis: (points,), or (rows, points) for the curves of single rows."""

    style: Style
    axis: Axis
    values: np.ndarray
    interval: np.ndarray | None = None  # (2, points)
    strength: np.ndarray | None = None
    shades: np.ndarray | None = None  # (rows,)
    form: Literal["line", "marked line", "dots"] = "line"
    names: Sequence[str] | None = None  # of the points, where each stands for a range


def mean_series(effect: Effect, output: int, style: Style, unsupported: bool) -> Series:
    values, interval = effect.values[output], None
    if effect.standard_error is not None:
        interval = values + _Z95 * effect.standard_error[output] * np.array([[-1], [1]])
    return Series(style, effect.axes[0], values, interval, strength_of(effect, unsupported))


def strength_of(effect: Effect, unsupported: bool) -> np.ndarray | None:
    """ALE moves each row only within its own bin, so it has no weak stretch."""
    return 1 - effect.unsupported if unsupported and effect.method != "ALE" else None


def support_notes(effect: Effect, unsupported: bool) -> list[str]:
    strength = strength_of(effect, unsupported)
    if strength is None or not effect.support.correlated:
        return []
    share = float(np.average(1 - strength, weights=effect.counts if effect.counts.any() else None))
    causes = series_of(effect.support.correlated)
    if share >= _MUCH_UNSUPPORTED:
        return [f"{percent(share)} unrealistic given {causes}: prefer ALE"]
    weak = (strength < WEAK)[effect.counts > 0]
    return [f"correlated with {causes}"] if weak.sum() > _LONG_STRETCH * len(weak) else []


def centre(series: Sequence[Series], track: Track, how: Centring) -> tuple[list[Series], list[str]]:
    """Set every curve to zero at the median or the most frequent level, or at the first point."""
    axis = series[0].axis
    places, order = track.place(axis.column), track.on_scale(axis.column)
    if len(order):
        below = np.cumsum(axis.weights[order])
        point = order[0 if how == "first" else np.searchsorted(below, below[-1] / 2)]
    else:
        weights = np.where(np.isfinite(places) & np.isfinite(series[0].values), axis.weights, -1)
        point = np.argmax(weights >= 0 if how == "first" else weights)
    moved = [
        replace(one, values=one.values - value_at(one, track, places[[point]]), interval=None)
        for one in series
    ]
    return moved, [f"zero at {_point_name(track, places[point])}"]


def value_at(series: Series, track: Track, places: np.ndarray) -> np.ndarray:
    """(..., places): a series read off at some coordinates; NaN at a level or mark that it lacks."""
    own, order = track.place(series.axis.column), track.on_scale(series.axis.column)
    point_at = {place: point for point, place in enumerate(own.tolist())}
    points = np.array([point_at.get(place, -1) for place in places.tolist()], int)
    found = np.where(points >= 0, series.values[..., points], np.nan)
    between = (points < 0) & (places >= track.ruler.span[0]) & (places <= track.ruler.span[1])
    if len(order) and between.any():
        at = np.interp(places[between], own[order], np.arange(len(order)))
        left, right = order[np.floor(at).astype(int)], order[np.ceil(at).astype(int)]
        share = 0 if series.axis.steps else at % 1
        found[..., between] = series.values[..., left] * (1 - share) + series.values[..., right] * share
    return found


def _point_name(track: Track, place: float) -> str:
    if track.ruler.kind == "level":
        return track.ruler.names[int(place)]
    return dict(track.ruler.marks).get(place) or place_name(track.ruler.kind == "date", place)


def differentiate(series: Series, track: Track) -> Series:
    """The slope between each point's neighbours; NaN off the scale."""
    order = track.on_scale(series.axis.column)
    places, first = np.unique(track.place(series.axis.column)[order], return_index=True)
    slopes = np.full(series.values.shape, np.nan)
    if len(places) > 1:
        steps = np.gradient(series.values[..., order[first]], axis=-1)
        slopes[..., order[first]] = steps / np.gradient(places)
    return replace(series, values=slopes, interval=None)


def curve_panel(
    track: Track, series: Sequence[Series], label: str, weight: str, *, log: bool = False
) -> Panel:
    """The series, back to front, over the distribution of the first mean's axis."""
    means = [one for one in series if one.values.ndim == 1]
    rows = [one for one in series if one.values.ndim == 2]
    axis = means[0].axis
    reach, notes = _reach(track, means, rows, log)
    layers = [layer for one in rows for layer in _row_layers(track, one)]
    spacing = 0 if track.rows is None else min(0.03 * len(track.rows), 0.2, 0.7 / len(means))
    for number, one in enumerate(means):
        layers += _mean_layers(track, one, spacing * (number - (len(means) - 1) / 2))
    if axis.has_missing and track.rows is None and axis.weights[-1] and len(axis) > 1:
        present = axis.weights[:-1].sum() / (1 - axis.trimmed) if axis.trimmed < 1 else 0
        share = percent(axis.weights[-1] / (axis.weights[-1] + present))
        notes.append(f"{share} missing")
    panel = along(track, value_ruler(label, reach, log=log), layers, notes)
    if track.rows is None:
        return replace(panel, density=track.histogram(axis, weight))
    density, aside = track.level_density(weight)
    return replace(panel, density=density, aside=aside)


def along(track: Track, value: Ruler, layers: Sequence[Layer], notes: Sequence[str]) -> Panel:
    """A panel from layers that have the feature along x. Levels go down the side instead."""
    if track.rows is None:
        return Panel(track.ruler, value, tuple(layers), track.ruler.label, (*track.notes, *notes))
    turned = [replace(la, x=la.y, y=la.x) for la in layers if isinstance(la, Dots | Traces | Scatter)]
    side = replace(track.ruler, label="")
    return Panel(value, side, tuple(turned), track.ruler.label, (*track.notes, *notes))


def _reach(
    track: Track, means: Sequence[Series], rows: Sequence[Series], log: bool
) -> tuple[list[np.ndarray], list[str]]:
    """What the value ruler must cover: all means, and the intervals and single curves that are not wild."""

    def shown(one: Series, values: np.ndarray) -> np.ndarray:
        places, order = track.place(one.axis.column), track.on_scale(one.axis.column)
        if np.isinf(track.window[0]):
            return values[..., np.isfinite(places)]
        places[order] = np.clip(places[order], *track.window)
        return value_at(replace(one, values=values), track, places)

    reach, notes = [shown(one, one.values) for one in means], []
    if rows and (curves := np.concatenate([shown(one, one.values) for one in rows])).size:
        lows, highs = np.fmin.reduce(curves, axis=1), np.fmax.reduce(curves, axis=1)
        ends = [np.quantile(lows, 0.05, method="higher"), np.quantile(highs, 0.95, method="lower")]
        low, high = extent([*reach, np.array(ends)])
        slack = (high - low) / 2 or np.inf
        wild = (lows < low - slack) | (highs > high + slack)
        reach += [lows[~wild], highs[~wild]]
        if wild.any():
            notes.append(f"{wild.sum()} curve{'s run' if wild.sum() > 1 else ' runs'} off the axis")
    low, high = extent(reach)
    intervals = [shown(one, one.interval) for one in means if one.interval is not None]
    widths = np.concatenate([np.zeros(0), *(upper - lower for lower, upper in intervals)])
    widths = widths[np.isfinite(widths)]
    slack = max(high - low, np.median(widths) if len(widths) else 0) or np.inf  # a typical one is not wild
    floor = low / 2 if log else low - slack
    return reach + [np.clip(interval, floor, high + slack) for interval in intervals], notes


def _row_layers(track: Track, series: Series) -> list[Layer]:
    places, order = track.place(series.axis.column), track.on_scale(series.axis.column)
    if track.rows is not None:
        order = np.argsort(places)[: np.isfinite(places).sum()]
    order = order if len(order) > 1 else order[:0]
    apart = np.setdiff1d(np.flatnonzero(np.isfinite(places)), order)
    layers: list[Layer] = []
    if len(order):
        values = series.values[:, order]
        x = np.broadcast_to(places[order], values.shape)
        layers.append(Traces(series.style, x, values, series.shades, series.axis.steps))
    if len(apart):
        shades = None if series.shades is None else np.repeat(series.shades, len(apart))
        x = np.tile(places[apart], len(series.values))
        style = replace(series.style, label="") if layers else series.style
        layers.append(Scatter(style, x, series.values[:, apart].ravel(), shades))
    return layers


def _mean_layers(track: Track, series: Series, shift: float) -> list[Layer]:
    places, order = track.place(series.axis.column), track.on_scale(series.axis.column)
    order = order if len(order) > 1 and series.form != "dots" else order[:0]
    apart = np.setdiff1d(np.flatnonzero(np.isfinite(places) & np.isfinite(series.values)), order)
    interval, strength, steps = series.interval, series.strength, series.axis.steps
    layers: list[Layer] = []
    if len(order):
        x, y = places[order], series.values[order]
        if interval is not None:
            style = replace(series.style, label="95% interval")
            layers.append(Band(style, x, interval[0, order], interval[1, order], steps))
        markers = series.form == "marked line" or (len(order) <= _FEW_POINTS and not steps)
        own = None if strength is None else strength[order]
        layers.append(Line(series.style, x, y, own, steps, markers, _names(series, order)))
    if len(apart):
        lower, upper = (None, None) if interval is None else interval[:, apart]
        own = None if strength is None else strength[apart]
        layers.append(
            Dots(
                series.style,
                places[apart] + shift,
                series.values[apart],
                lower,
                upper,
                own,
                _names(series, apart),
            )
        )
    return layers


def _names(series: Series, points: np.ndarray) -> tuple[str, ...] | None:
    return None if series.names is None else tuple(series.names[point] for point in points)
