"""Sheets of SHAP values: dependence on one feature, a summary of all, and one row's waterfall."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from scipy.optimize import isotonic_regression

from paribus.data.axes import Feature
from paribus.data.columns import Column
from paribus.data.features import is_among
from paribus.data.rows import sample_positions
from paribus.plots.build.choices import MOST_LEVELS, MOST_PANELS, choose_features, choose_outputs
from paribus.plots.build.coordinates import (
    Coordinates,
    continuous_coordinates,
    level_coordinates,
    shading,
    sum_by_value,
)
from paribus.plots.build.curves import along, curve_panel, mean_series
from paribus.plots.build.formatting import amount, column_of, level_name, weight_label
from paribus.plots.build.limits import level_ruler, share_values, value_ruler
from paribus.plots.build.waterfall import find_row, waterfall_panel
from paribus.plots.palette import BLUE, DISTINCT, INK, MARKS
from paribus.plots.panels import ColourScale, Dots, Layer, Line, Panel, Ruler, Scatter, Sheet, Style, Texts
from paribus.results.shap import ShapValues
from paribus.runtime.checks import check_choice

_MOST_POINTS, _MOST_SUMMARY_POINTS = 5_000, 2_000  # of one feature
_SUMMARY_ROWS, _WATERFALL_BARS = 20, 10
_NAMED_LEVELS = 2  # on each side of zero
_LETTERS_ACROSS = 78  # of small text, in a summary of the default size
_POINTS = Style("", BLUE)
_CURVE = Style("partial dependence, less the base value", INK)


def shap_sheet(
    result: ShapValues,
    *,
    kind: Literal["dependence", "summary", "waterfall"] | None = None,
    row: int | None = None,
    feature: Any = None,
    features: Any = None,
    top: int | None = None,
    output: Any = None,
    color_by: Any = None,
    partial_dependence: bool = False,
    unsupported: bool = True,
    max_levels: int = MOST_LEVELS,
    logx: bool | None = None,
    sharey: bool = True,
) -> Sheet:
    """A waterfall for a `row`; dependence panels for features named here or in the call; or the summary."""
    check_choice("kind", kind, (None, "dependence", "summary", "waterfall"))
    if feature is not None and features is not None:
        raise ValueError("feature and features mean the same; pass one of them.")
    features = feature if features is None else features
    if kind is None and row is None:
        kind = "summary" if features is None and not result.curves else "dependence"
    kind = kind or "waterfall"
    if kind != "waterfall" and row is not None:
        raise ValueError(f"row belongs to kind='waterfall', and kind is {kind!r}.")
    if kind != "dependence" and (color_by is not None or partial_dependence):
        raise ValueError("color_by and partial_dependence belong to a dependence plot; pass feature= too.")
    outputs = choose_outputs(result.outputs, output)
    if kind == "waterfall":
        panels, footer = _waterfalls(result, row, features, top, outputs)
    elif kind == "summary":
        chosen, footer = _by_importance(result, result.feature_names, features, top, outputs, _SUMMARY_ROWS)
        rows = _drawn_rows(result, _MOST_SUMMARY_POINTS, footer)
        panels = [_summary(result, chosen, one, rows) for one in outputs]
    else:
        offered = result.curves if result.curves and features is None else result.feature_names
        chosen, footer = _by_importance(result, offered, features, top, outputs, MOST_PANELS // len(outputs))
        rows, panels = _drawn_rows(result, _MOST_POINTS, footer), []
        for place in chosen:
            name = result.feature_names[place]
            if partial_dependence and name not in result.curves:
                raise ValueError(f"partial_dependence: name {name!r} in shap_dependence to get its curve.")
            colouring = _colouring(result, result.partner(name) if color_by is None else color_by, rows)
            panels += [
                _dependence(
                    result, place, colouring, one, rows, partial_dependence, unsupported, max_levels, logx
                )
                for one in outputs
            ]
    if result.standard_error is not None:
        footer.append(f"mean standard error {amount(result.standard_error.mean())}")
    if sharey:
        panels = share_values(panels, across_labels=result.provenance.of_classes)
    columns = len(outputs) if 1 < len(outputs) <= 4 else None
    return Sheet(f"SHAP {kind}", tuple(panels), (str(result.provenance), *footer), columns)


def _by_importance(
    result: ShapValues,
    offered: Iterable[Hashable],
    features: Any,
    top: int | None,
    outputs: list[int],
    most: int,
) -> tuple[list[int], list[str]]:
    """The places of the features to draw, and a remark if some are left out."""
    size, places = result.importance[outputs].sum(axis=0), _places(result)
    return choose_features({name: places[name] for name in offered}, features, top, size.item, most)


def _places(result: ShapValues) -> dict[Hashable, int]:
    return {name: place for place, name in enumerate(result.feature_names)}


def _drawn_rows(result: ShapValues, most: int, footer: list[str]) -> np.ndarray:
    rows = sample_positions(len(result.row_indices), most, 0)
    if len(rows) < len(result.row_indices):
        footer.append(f"{len(rows):,} of the rows are drawn")
    return rows


def _waterfalls(
    result: ShapValues, row: int | None, features: Any, top: int | None, outputs: list[int]
) -> tuple[list[Panel], list[str]]:
    place, panels = find_row(result, row), []
    for output in outputs[:MOST_PANELS]:
        size = np.abs(result.values[output, place])
        shown, _ = choose_features(_places(result), features, top, size.item, _WATERFALL_BARS)
        panels.append(waterfall_panel(result, place, output, shown))
    return panels, [f"the first {len(panels)} of {len(outputs):,} outputs"] if len(panels) < len(
        outputs
    ) else []


def _colouring(
    result: ShapValues, key: Any, rows: np.ndarray
) -> tuple[ColourScale | None, np.ndarray | None]:
    """The colour scale, and the place of each of these rows on it."""
    if key is None or key is False:
        return None, None
    column = result.column(key, "color_by")
    named = is_among(key, _places(result))
    feature = result.features[result.position(key)] if named else Feature(column.name, ())
    return shading(feature.label, column.take(rows), feature.as_levels)


def _label(result: ShapValues, output: int) -> str:
    return f"SHAP value, in {result.provenance.describe(result.outputs[output])}"


def _dependence(
    result: ShapValues,
    place: int,
    colouring: tuple[ColourScale | None, np.ndarray | None],
    output: int,
    rows: np.ndarray,
    with_curve: bool,
    unsupported: bool,
    most: int,
    logx: bool | None,
) -> Panel:
    feature, values = result.features[place], result.values[output, :, place]
    column, (colours, shades) = result.column(feature.name), colouring
    if feature.as_levels or column.kind == "level":
        points, weights = sum_by_value(column, result.weights)
        means = sum_by_value(column, values)[1] / sum_by_value(column, None)[1]
        coords = level_coordinates(
            feature.label, [points], [weights], None if column.ordered else means, most
        )
        inside = np.ones(len(column), bool)
    else:
        coords, inside = (
            continuous_coordinates(feature.label, [column], logx=logx),
            np.ones(len(column), bool),
        )
        if not (coords.ruler.log or coords.ruler.knee):
            inside = ~_outlying(column.floats())
            coords = continuous_coordinates(feature.label, [column.take(inside)])
    everywhere = np.where(inside, coords.place(column), np.nan)
    placed = np.isfinite(everywhere[rows])
    rows, shades = rows[placed], None if shades is None else shades[placed]
    x, y = everywhere[rows], values[rows]
    if coords.rows is not None:
        for row in np.unique(x):
            x[everywhere[rows] == row] += _swarm(y[everywhere[rows] == row], np.ptp(y))
    layers: list[Layer] = [Scatter(_POINTS, x, y, shades)]
    reach = [y]
    if with_curve:
        series = mean_series(result.curves[feature.name], output, _CURVE, unsupported)
        series = replace(series, values=series.values - result.base[output], interval=None)
        curve = curve_panel(coords, [series], "", "")
        drawn = [layer for layer in curve.layers if isinstance(layer, Line | Dots)]
        layers += [replace(one, x=one.y, y=one.x) if curve.horizontal else one for one in drawn]
        reach.append(series.values[np.isfinite(coords.place(series.axis.column))])
    beyond = int((~inside).sum())
    notes = [f"{beyond:,} outlying row{'s lie' if beyond > 1 else ' lies'} beyond the axis"] if beyond else []
    panel = along(coords, value_ruler(_label(result, output), reach), layers, notes)
    return _with_density(replace(panel, colours=colours, reference=0.0), coords, result, column, everywhere)


def _with_density(
    panel: Panel, coords: Coordinates, result: ShapValues, column: Column, x: np.ndarray
) -> Panel:
    label = weight_label(result.provenance)
    if coords.rows is not None:
        density, aside = coords.level_density(label)
        return replace(panel, density=density, aside=aside)
    weights = np.ones(len(x)) if result.weights is None else result.weights
    scaled = np.isfinite(x) & np.isfinite(column.floats())
    if not scaled.any():
        return panel
    low, high = x[scaled].min(), x[scaled].max()
    by_one = coords.ruler.whole and high - low <= 100
    start, end = coords.ruler.forward([low, high])
    even = coords.ruler.inverse(np.linspace(start, end, 51 if low < high else 2))
    even[[0, -1]] = low, high
    edges = np.arange(low - 0.5, high + 1) if by_one else even
    heights = np.histogram(x[scaled], edges, weights=weights[scaled])[0]
    return replace(panel, density=coords.density(label, edges, heights, weights[column.missing].sum()))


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
    length, ruler = float(np.ptp(values)), value_ruler(_label(result, output), [values])
    x, y, shades, by_level = [], [], [], []
    for line, (place, own) in enumerate(zip(places, values, strict=True)):
        column, heights = result.data[place].take(rows), line + _swarm(own, length)
        ranks, plain = _ranks(column, result.features[place].as_levels), np.ones(len(rows), bool)
        if np.isnan(ranks).all():
            layers, plain = _named_levels(column, own, line, heights, ruler.limits)
            heights = _below_names(line, heights)
            by_level += layers
        x.append(own[plain])
        y.append(heights[plain])
        shades.append(ranks[plain])
    label = "feature's value, by percentile"
    if np.isnan(np.concatenate(shades)).any():
        label += " (grey: missing, other levels)"
    points = Scatter(_POINTS, np.concatenate(x), np.concatenate(y), np.concatenate(shades))
    return Panel(
        ruler,
        level_ruler("", [result.features[place].label for place in places]),
        (points, *sorted(by_level, key=lambda layer: isinstance(layer, Texts))),
        colours=ColourScale(Ruler(label, (0.0, 100.0)), MARKS),
        reference=0.0,
        aside=("mean size", *column_of(size[places])),
    )


def _named_levels(
    column: Column, values: np.ndarray, line: int, heights: np.ndarray, limits: tuple[float, float]
) -> tuple[list[Layer], np.ndarray]:
    """Points and a name in one colour for the levels that pull most each way; and which rows are left."""
    levels, pulls = sum_by_value(column, values)
    means = pulls / sum_by_value(column, None)[1]
    pulls[levels.missing] = 0
    order, colours = np.argsort(pulls, kind="stable"), iter(DISTINCT)
    lowering = [level for level in order[:_NAMED_LEVELS] if pulls[level] < 0]
    raising = [level for level in order[-_NAMED_LEVELS:] if pulls[level] > 0]
    letter = (limits[1] - limits[0]) / _LETTERS_ACROSS
    layers: list[Layer] = []
    # A name stays on its own side of zero, so that its place does not mislead.
    start = limits[0]
    for side, end in ((lowering, 0.0), (raising, limits[1])):
        side.sort(key=means.item)
        names = [level_name(levels.values()[level]) for level in side]
        widths = letter * np.array([len(name) + 1 for name in names])
        places = _side_by_side(means[side], widths, (start, end))
        start = (places + widths / 2).max(initial=0)
        for level, name, place in zip(side, names, places, strict=True):
            own, style = column.data == levels.data[level], Style("", next(colours))
            layers.append(Scatter(style, values[own], _below_names(line, heights[own])))
            layers.append(Texts(style, np.array([place]), np.array([line - 0.3]), (name,)))
    return layers, ~np.isin(column.data, levels.data[lowering + raising])


def _side_by_side(wanted: np.ndarray, widths: np.ndarray, stretch: tuple[float, float]) -> np.ndarray:
    """Rising places within a stretch, as near to those wanted as they can be without touching."""
    if not len(wanted):
        return wanted
    packed = np.cumsum(widths) - widths / 2
    shifts = isotonic_regression(wanted - packed).x
    return packed + np.maximum(np.minimum(shifts, stretch[1] - widths.sum()), stretch[0])


def _below_names(line: int, heights: np.ndarray) -> np.ndarray:
    return line + 0.17 + (heights - line) * 0.6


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
