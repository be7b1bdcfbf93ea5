"""Sheets of SHAP values: dependence on one feature, and a summary of all."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from paribus.data.columns import Column
from paribus.data.rows import sample_positions
from paribus.plots.build.choices import MOST_LEVELS, MOST_PANELS, choose_features, choose_outputs, find_key
from paribus.plots.build.curves import along, curve_panel, mean_series
from paribus.plots.build.rulers import level_ruler, share_values, value_ruler
from paribus.plots.build.tracks import Track, level_track, scale_track, shading, tally
from paribus.plots.build.words import amount, column_of, weight_label
from paribus.plots.palette import BLUE, INK, MARKS
from paribus.plots.panels import ColourScale, Dots, Layer, Line, Panel, Ruler, Scatter, Sheet, Style
from paribus.results.shap import ShapValues
from paribus.runtime.checks import check_choice

_MOST_POINTS, _MOST_SUMMARY_POINTS = 5_000, 2_000  # of one feature
_POINTS = Style("", BLUE)
_CURVE = Style("partial dependence, less the base value", INK)


def shap_sheet(
    result: ShapValues,
    *,
    kind: Literal["dependence", "summary"] | None = None,
    feature: Any = None,
    features: Any = None,
    top: int | None = None,
    output: Any = None,
    color_by: Any = None,
    partial_dependence: bool = False,
    unsupported: bool = True,
    max_levels: int = MOST_LEVELS,
    sharey: bool = True,
) -> Sheet:
    """Dependence panels for the features that were named, here or in the call; otherwise the summary."""
    check_choice("kind", kind, (None, "dependence", "summary"))
    if feature is not None and features is not None:
        raise ValueError("feature and features mean the same; pass one of them.")
    features = feature if features is None else features
    provenance, outputs = result.provenance, choose_outputs(result.outputs, output)
    places = {name: place for place, name in enumerate(result.feature_names)}
    size = result.importance[outputs].sum(axis=0)
    summary = kind == "summary" or (kind is None and features is None and not result.curves)
    if summary and (color_by is not None or partial_dependence):
        raise ValueError("color_by and partial_dependence belong to a dependence plot; pass feature= too.")
    offered = places if summary or features is not None else {n: places[n] for n in result.curves or places}
    most = 20 if summary else MOST_PANELS // len(outputs)
    chosen, footer = choose_features(offered, features, top, lambda place: float(size[place]), most)
    rows = sample_positions(len(result.row_indices), _MOST_SUMMARY_POINTS if summary else _MOST_POINTS, 0)
    if len(rows) < len(result.row_indices):
        footer.append(f"{len(rows):,} of the rows are drawn")
    if result.standard_error is not None:
        footer.append(f"mean standard error {amount(result.standard_error.mean())}")
    if summary:
        panels = [_summary(result, chosen, one, rows) for one in outputs]
    else:
        panels = []
        for place in chosen:
            name = result.feature_names[place]
            if partial_dependence and name not in result.curves:
                raise ValueError(f"partial_dependence: name {name!r} in shap_dependence to get its curve.")
            partner = result.partner(name) if color_by is None else color_by
            other = (
                None if partner is None or partner is False else places[find_key(partner, places, "color_by")]
            )
            panels += [
                _dependence(result, place, other, one, rows, partial_dependence, unsupported, max_levels)
                for one in outputs
            ]
    if sharey:
        panels = share_values(panels, across_labels=provenance.of_classes)
    title = "SHAP summary" if summary else "SHAP dependence"
    columns = len(outputs) if 1 < len(outputs) <= 4 else None
    return Sheet(title, tuple(panels), (str(provenance), *footer), columns)


def _label(result: ShapValues, output: int) -> str:
    return f"SHAP value, in {result.provenance.describe(result.outputs[output])}"


def _dependence(
    result: ShapValues,
    place: int,
    partner: int | None,
    output: int,
    rows: np.ndarray,
    with_curve: bool,
    unsupported: bool,
    most: int,
) -> Panel:
    feature, column, values = result.features[place], result.data[place], result.values[output, :, place]
    if feature.as_levels or column.kind == "level":
        points, weights = tally(column, result.weights)
        means = tally(column, values)[1] / tally(column, None)[1]
        track = level_track(feature.label, [points], [weights], None if column.ordered else means, most)
        inside = np.ones(len(column), bool)
    else:
        inside = ~_outlying(column.floats())
        track = scale_track(feature.label, [column.take(inside)])
    everywhere = np.where(inside, track.place(column), np.nan)
    rows = rows[np.isfinite(everywhere[rows])]
    x, y = everywhere[rows], values[rows]
    if track.rows is not None:
        for row in np.unique(x):
            x[everywhere[rows] == row] += _swarm(y[everywhere[rows] == row], np.ptp(y))
    colours, shades = None, None
    if partner is not None:
        other = result.features[partner]
        colours, shades = shading(other.label, result.data[partner].take(rows), other.as_levels)
    layers: list[Layer] = [Scatter(_POINTS, x, y, shades)]
    reach = [y]
    if with_curve:
        series = mean_series(result.curves[feature.name], output, _CURVE, unsupported)
        series = replace(series, values=series.values - result.base[output], interval=None)
        curve = curve_panel(track, [series], "", "")
        drawn = [layer for layer in curve.layers if isinstance(layer, Line | Dots)]
        layers += [replace(one, x=one.y, y=one.x) if curve.horizontal else one for one in drawn]
        reach.append(series.values[np.isfinite(track.place(series.axis.column))])
    beyond = int((~inside).sum())
    notes = [f"{beyond:,} outlying row{'s lie' if beyond > 1 else ' lies'} beyond the axis"] * (beyond > 0)
    panel = along(track, value_ruler(_label(result, output), reach), layers, notes)
    return _with_density(replace(panel, colours=colours, zero=True), track, result, place, everywhere)


def _with_density(panel: Panel, track: Track, result: ShapValues, place: int, x: np.ndarray) -> Panel:
    label, column = weight_label(result.provenance), result.data[place]
    if track.rows is not None:
        density, aside = track.level_density(label)
        return replace(panel, density=density, aside=aside)
    weights = np.ones(len(x)) if result.weights is None else result.weights
    scaled = np.isfinite(x) & np.isfinite(column.floats())
    if not scaled.any():
        return panel
    low, high = x[scaled].min(), x[scaled].max()
    by_one = track.ruler.whole and high - low <= 100
    edges = np.arange(low - 0.5, high + 1) if by_one else np.linspace(low, high, 51 if low < high else 2)
    heights = np.histogram(x[scaled], edges, weights=weights[scaled])[0]
    return replace(panel, density=track.density(label, edges, heights, weights[column.missing].sum()))


def _outlying(numbers: np.ndarray) -> np.ndarray:
    """Finite values so far from the central 98% that they would squeeze it into a corner."""
    finite = np.isfinite(numbers)
    if not finite.any():
        return finite
    low = np.quantile(numbers[finite], 0.01, method="higher")
    high = np.quantile(numbers[finite], 0.99, method="lower")
    slack = (high - low) / 2 or np.inf
    return np.asarray(finite & ((numbers < low - slack) | (numbers > high + slack)))


def _summary(result: ShapValues, places: list[int], output: int, rows: np.ndarray) -> Panel:
    size = result.importance[output]
    places = sorted(places, key=lambda place: -size[place])
    values = result.values[output][np.ix_(rows, np.array(places))].T
    y = [row + _swarm(own, np.ptp(values)) for row, own in enumerate(values)]
    shades = np.concatenate([_ranks(result.data[p].take(rows), result.features[p].as_levels) for p in places])
    label = "feature's value, by percentile" + " (grey: levels, missing)" * bool(np.isnan(shades).any())
    return Panel(
        value_ruler(_label(result, output), [values]),
        level_ruler("", [result.features[place].label for place in places]),
        (Scatter(_POINTS, values.ravel(), np.concatenate(y), shades),),
        colours=ColourScale(Ruler(label, (0.0, 100.0)), MARKS),
        zero=True,
        aside=("mean size", *column_of(size[places])),
    )


def _ranks(column: Column, as_levels: bool) -> np.ndarray:
    """Each row's percentile, from 0 at the lowest value to 100 at the highest; NaN without an order."""
    ranks = np.full(len(column), np.nan)
    flags = column.levels is not None and all(isinstance(level, bool) for level in column.levels)
    if column.ordered or flags or not (as_levels or column.kind == "level"):
        _, which, counts = np.unique(column.data[~column.missing], return_inverse=True, return_counts=True)
        middles = np.cumsum(counts) - counts / 2
        if len(middles):
            ranks[~column.missing] = np.interp(middles, middles[[0, -1]], [0, 100])[which]
    return ranks


def _swarm(values: np.ndarray, length: float) -> np.ndarray:
    """Offsets within a row that are wider where the values crowd."""
    bins = ((values - values.min()) / (length or 1) * 100).astype(int)
    crowd = np.sqrt(np.bincount(bins)[bins] - 1)
    spread = np.arange(len(values)) * 0.618034 % 1 - 0.5  # the golden ratio fills a range evenly
    return np.asarray(0.76 * spread * crowd / max(crowd.max(), 3))
