"""A panel of values along one feature: lines over a scale, or rows of dots for levels."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from paribus.diagnostics.words import amount, spell_share
from paribus.plots.build.coordinates import Coordinates
from paribus.plots.build.limits import extent, value_ruler
from paribus.plots.build.series import Series, value_at
from paribus.plots.palette import INK
from paribus.plots.panels import WEAK, Band, Bars, Dots, Layer, Line, Panel, Ruler, Scatter, Style, Traces
from paribus.results.effects import Effect
from paribus.runtime.phrases import series_of

_FEW_POINTS = 16  # a line with no more than this shows where it was computed
_FEW_CURVES = 10  # among no more than this, none is an outlier to leave out of view
_MUCH_UNSUPPORTED = 0.25  # of all the rows behind a curve; from here ALE is suggested
_LONG_STRETCH = 0.15  # of the points; from here the causes of a weak stretch are named
_TAIL = 0.02  # of the weight: a weak end that holds less does not set the range of the values
_OWN_VALUE = "the row's own value"


def mean_series(effect: Effect, output: int, style: Style, unsupported: bool) -> Series:
    band = effect.uncertainty and effect.uncertainty.rearranged(lambda values: values[..., output, :])
    return Series(
        style,
        effect.axes[0],
        effect.values[output],
        interval=None if band is None else np.array([band.lower, band.upper]),
        strength=strength_of(effect, unsupported),
        uncertainty=band,
    )


def _has_support(effect: Effect) -> bool:
    """An old file may not record it."""
    if effect.known_support is None:
        return effect.context is not None
    return not np.isnan(effect.unsupported).all()


def unknown_support(effects: Iterable[Effect], unsupported: bool) -> list[str]:
    """A remark for the footer, where a solid line does not vouch for realistic rows."""
    if unsupported and any(effect.method != "ALE" and not _has_support(effect) for effect in effects):
        return ["unrealistic points are not marked, since the file does not record them"]
    return []


def strength_of(effect: Effect, unsupported: bool) -> np.ndarray | None:
    """ALE moves each row only within its own bin, so it has no weak stretch."""
    return 1 - effect.unsupported if unsupported and effect.method != "ALE" and _has_support(effect) else None


def support_notes(effect: Effect, unsupported: bool) -> list[str]:
    if not unsupported or not _has_support(effect):
        return []
    if derivation := effect.support.derivation(effect.label):
        return [derivation]
    strength = strength_of(effect, unsupported)
    if strength is None or not effect.support.correlated:
        return []
    share = float(np.average(1 - strength, weights=effect.counts if effect.counts.any() else None))
    causes = series_of(effect.support.correlated)
    if share >= _MUCH_UNSUPPORTED:
        return [f"{spell_share(share)} unrealistic given {causes}: prefer ALE"]
    weak = (strength < WEAK)[effect.counts > 0]
    return [f"correlated with {causes}"] if weak.sum() > _LONG_STRETCH * len(weak) else []


def curve_panel(
    coords: Coordinates,
    series: Sequence[Series],
    label: str,
    weight: str,
    *,
    log: bool = False,
    reference: float | None = None,
) -> Panel:
    """The series, back to front, over the distribution of the first mean's axis, with `reference` in view."""
    means = [one for one in series if one.values.ndim == 1]
    rows = [one for one in series if one.values.ndim == 2]
    axis = means[0].axis
    shown, notes = _values_to_show(coords, means, rows, log), []
    spacing = 0 if coords.rows is None else min(0.03 * len(coords.rows), 0.2, 0.7 / len(means))
    shifts = spacing * (np.arange(len(means)) - (len(means) - 1) / 2)
    layers = [layer for one in means for layer in _spread_layers(coords, one)]
    layers += [layer for one in rows for layer in _row_layers(coords, one)]
    for one, shift in zip(means, shifts, strict=True):
        layers += mean_layers(coords, one, shift)
    # Chosen rows are marked at their own value, on top of every line.
    for one, shift in zip(means, shifts, strict=True):
        if one.own is not None:
            layers.append(
                Dots(replace(one.style, label=_OWN_VALUE, width=3.4), one.own[0] + shift, one.own[1])
            )
    layers += [Dots(Style(_OWN_VALUE, INK), one.own[0], one.own[1]) for one in rows if one.own is not None]
    if axis.has_missing and coords.rows is None and axis.weights[-1] and len(axis) > 1:
        present = axis.weights[:-1].sum() / (1 - axis.trimmed) if axis.trimmed < 1 else 0
        share = spell_share(axis.weights[-1] / (axis.weights[-1] + present))
        notes.append(f"{share} missing")
    shown += [] if reference is None else [np.array([reference])]
    panel = replace(
        oriented_panel(coords, value_ruler(label, shown, log=log), layers, notes), reference=reference
    )
    if coords.rows is None:
        return replace(panel, density=coords.histogram(axis, weight))
    density, aside = coords.level_density(weight)
    return replace(panel, density=density, aside=aside)


def oriented_panel(coords: Coordinates, value: Ruler, layers: Sequence[Layer], notes: Sequence[str]) -> Panel:
    """A panel from layers that have the feature along x. Levels go down the side instead."""
    if coords.rows is None:
        return Panel(coords.ruler, value, tuple(layers), coords.ruler.label, (*coords.notes, *notes))
    turned = [replace(la, x=la.y, y=la.x) for la in layers if isinstance(la, Dots | Traces | Scatter)]
    side = replace(coords.ruler, label="")
    return Panel(value, side, tuple(turned), coords.ruler.label, (*coords.notes, *notes))


def noting_overflow(panel: Panel) -> Panel:
    """Say what leaves the panel's final range of values: how far a line goes, and how many rows' curves."""
    low, high = panel.value.limits
    ends, curves, points = [np.array([low, high])], 0, 0
    for layer in panel.layers:
        if isinstance(layer, Line | Traces | Scatter):
            in_view = panel.horizontal | ((layer.x >= panel.x.limits[0]) & (layer.x <= panel.x.limits[1]))
            values = layer.x if panel.horizontal else layer.y
            beyond = in_view & ((values < low) | (values > high))
            if isinstance(layer, Line):
                ends.append(values[beyond])
            elif isinstance(layer, Traces):
                curves += int(beyond.any(axis=1).sum())
            else:
                points += int(beyond.sum())
    notes = []
    if furthest := [amount(end) for end in extent(ends) if not low <= end <= high]:
        notes.append(f"runs off the axis, to {series_of(furthest)}")
    if curves:
        notes.append(f"{curves} curve{'s run' if curves > 1 else ' runs'} off the axis")
    elif points:
        notes.append(f"{points} point{'s lie' if points > 1 else ' lies'} off the axis")
    return panel.with_notes(notes)


def _weak_tails(coords: Coordinates, series: Series) -> np.ndarray:
    """(points,): the unrealistic ends of a line, beyond nearly all of the data."""
    tails = np.zeros(len(series.axis), bool)
    order = coords.on_scale(series.axis.column)
    if series.strength is not None and series.axis.weights[order].any():
        for points in (order, order[::-1]):
            shares = np.cumsum(series.axis.weights[points]) / series.axis.weights[order].sum()
            tails[points] |= (shares < _TAIL) & (series.strength[points] < WEAK)
    return tails


def _values_to_show(
    coords: Coordinates, means: Sequence[Series], rows: Sequence[Series], log: bool
) -> list[np.ndarray]:
    """The values that the axis must cover: the means, and all but outlying intervals and single curves."""
    own = [one.own[1] for one in (*means, *rows) if one.own is not None]
    # The rows that the user asked about may be unusual ones, so they keep every tail in view.
    tails = [None] * len(means) if own else _tails_to_leave_out(coords, means)
    shown, intervals = own, []
    for one, tail in zip(means, tails, strict=True):
        shown += [_in_view(coords, one, part, tail) for part in (one.values, *(s.ends for s in one.spreads))]
        if one.interval is not None:
            intervals.append(_in_view(coords, one, one.interval, tail))
    if (
        rows
        and (curves := np.concatenate([_in_view(coords, one, one.values, tails[0]) for one in rows])).size
    ):
        lows, highs = np.fmin.reduce(curves, axis=1), np.fmax.reduce(curves, axis=1)
        ends = [np.quantile(lows, 0.05, method="higher"), np.quantile(highs, 0.95, method="lower")]
        low, high = extent([*shown, ends])
        slack = (high - low) / 2 or np.inf
        outlying = ((lows < low - slack) | (highs > high + slack)) & (len(curves) > _FEW_CURVES)
        shown += [lows[~outlying], highs[~outlying]]
    # Intervals may add the whole range again on each side, or their typical width if that is more.
    low, high = extent(shown)
    widths = np.concatenate([np.zeros(0), *(upper - lower for lower, upper in intervals)])
    widths = widths[np.isfinite(widths)]
    slack = max(high - low, np.median(widths) if len(widths) else 0) or np.inf
    floor = low / 2 if log else low - slack
    return shown + [np.clip(interval, floor, high + slack) for interval in intervals]


def _tails_to_leave_out(coords: Coordinates, means: Sequence[Series]) -> Sequence[np.ndarray | None]:
    """Each mean's unrealistic ends, if showing them would flatten the rest."""
    tails = [_weak_tails(coords, one) for one in means]
    whole = extent(_in_view(coords, one, one.values, None) for one in means)
    rest = extent(_in_view(coords, one, one.values, tail) for one, tail in zip(means, tails, strict=True))
    return tails if np.ptp(whole) > 1.2 * np.ptp(rest) > 0 else [None] * len(means)


def _in_view(
    coords: Coordinates, series: Series, values: np.ndarray, hidden: np.ndarray | None
) -> np.ndarray:
    """`values` lie along the series' axis. Where that is cropped, they are read at its end instead."""
    places, order = coords.place(series.axis.column), coords.on_scale(series.axis.column)
    kept = np.isfinite(places)
    if hidden is not None and len(hidden) == len(kept):
        kept &= ~hidden
    if np.isinf(coords.crop[0]):
        return values[..., kept]
    places[order] = np.clip(places[order], *coords.crop)
    return value_at(replace(series, values=values), coords, places[kept])


def _joined_and_apart(coords: Coordinates, series: Series) -> tuple[np.ndarray, np.ndarray]:
    """Which points a line passes through, and which of the others have a place."""
    places, order = coords.place(series.axis.column), coords.on_scale(series.axis.column)
    placed = np.flatnonzero(np.isfinite(places))
    if coords.rows is not None and series.values.ndim == 2:  # only a line shows which dots are one row's
        order = placed[np.argsort(places[placed])]
    if len(order) < 2 or series.form == "dots":
        order = order[:0]
    return order, np.setdiff1d(placed, order)


def _spread_layers(coords: Coordinates, series: Series) -> list[Layer]:
    places = coords.place(series.axis.column)
    order, apart = _joined_and_apart(coords, series)
    thickness = (
        0.024 * np.ptp(coords.ruler.limits) if coords.rows is None else min(0.1 * len(coords.rows), 0.6)
    )
    layers: list[Layer] = []
    for spread in series.spreads:
        lower, upper = spread.ends
        if len(order):
            x, steps = places[order], series.axis.steps
            layers.append(Band(spread.style, x, lower[order], upper[order], steps, spread.opacity))
        if len(apart):
            shape = {"starts": lower[apart], "thickness": thickness, "opacity": spread.opacity}
            layers.append(Bars(spread.style, places[apart], upper[apart], **shape))
    return layers


def _row_layers(coords: Coordinates, series: Series) -> list[Layer]:
    places = coords.place(series.axis.column)
    order, apart = _joined_and_apart(coords, series)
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


def mean_layers(coords: Coordinates, series: Series, shift: float = 0.0) -> list[Layer]:
    """A line and its band, and dots for the points that it cannot join. `shift` moves the dots aside."""
    places = coords.place(series.axis.column)
    order, apart = _joined_and_apart(coords, series)
    apart = apart[np.isfinite(series.values[apart])]
    interval, strength, steps = series.interval, series.strength, series.axis.steps
    layers: list[Layer] = []
    if len(order):
        x, y = places[order], series.values[order]
        if interval is not None:
            label = "95% interval" if series.uncertainty is None else series.uncertainty.interval
            style = replace(series.style, label=label)
            layers.append(Band(style, x, interval[0, order], interval[1, order], steps))
        if series.own is not None:  # a chosen row's line passes through its own point, on the grid or not
            own_x, own_y = series.own[:, 0]
            if own_x not in x and coords.ruler.span[0] <= own_x <= coords.ruler.span[1]:
                position = np.searchsorted(x, own_x)
                x, y = np.insert(x, position, own_x), np.insert(y, position, own_y)
        line = Line(
            series.style,
            x,
            y,
            strength=None if strength is None else strength[order],
            steps=steps,
            markers=series.form == "marked line" or (len(order) <= _FEW_POINTS and not steps),
            names=_names(series, order),
        )
        layers.append(line)
    if len(apart):
        lower, upper = (None, None) if interval is None else interval[:, apart]
        dots = Dots(
            series.style,
            places[apart] + shift,
            series.values[apart],
            lower=lower,
            upper=upper,
            strength=None if strength is None else strength[apart],
            names=_names(series, apart),
        )
        layers.append(dots)
    return layers


def _names(series: Series, points: np.ndarray) -> tuple[str, ...] | None:
    return None if series.names is None else tuple(series.names[point] for point in points)
