"""Sheets of SHAP values: dependence on one feature, a summary of all, and one row's waterfall."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from paribus.data.axes import Feature
from paribus.data.columns import Column
from paribus.data.features import is_among
from paribus.data.rows import sample_positions
from paribus.diagnostics.words import amount
from paribus.plots.build.beeswarm import shap_label, summary_panel, swarm_offsets
from paribus.plots.build.choices import (
    MOST_LEVELS,
    MOST_PANELS,
    choose_features,
    choose_outputs,
    figure_columns,
)
from paribus.plots.build.coordinates import (
    Coordinates,
    colour_scale_of,
    continuous_coordinates,
    level_coordinates,
    sum_by_value,
)
from paribus.plots.build.curves import mean_layers, mean_series, oriented_panel
from paribus.plots.build.formatting import weight_label
from paribus.plots.build.limits import share_values, value_ruler
from paribus.plots.build.series import Series
from paribus.plots.build.waterfall import find_row, waterfall_panel
from paribus.plots.palette import BLUE, INK
from paribus.plots.panels import ColourScale, Layer, Panel, Scatter, Sheet, Style
from paribus.results.shap import ShapValues
from paribus.runtime.checks import check_choice

_MOST_POINTS, _MOST_SUMMARY_POINTS = 5_000, 2_000  # of one feature
_SUMMARY_ROWS, _WATERFALL_BARS = 20, 10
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
        panels = [summary_panel(result, chosen, one, rows) for one in outputs]
    else:
        offered = result.curves if result.curves and features is None else result.feature_names
        chosen, footer = _by_importance(result, offered, features, top, outputs, MOST_PANELS // len(outputs))
        rows, panels = _drawn_rows(result, _MOST_POINTS, footer), []
        for place in chosen:
            name = result.feature_names[place]
            colours, shades = _colouring(result, result.partner(name) if color_by is None else color_by, rows)
            for one in outputs:
                curve = _curve(result, name, one, unsupported) if partial_dependence else None
                panel = _dependence(
                    result, place, one, rows, shades=shades, curve=curve, max_levels=max_levels, logx=logx
                )
                panels.append(replace(panel, colours=colours))
    if result.standard_error is not None:
        footer.append(f"mean standard error {amount(result.standard_error.mean())}")
    if sharey:
        panels = share_values(panels, across_labels=result.provenance.of_classes)
    return Sheet(
        f"SHAP {kind}", tuple(panels), (str(result.provenance), *footer), figure_columns(len(outputs))
    )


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
    remarks = [f"the first {len(panels)} of {len(outputs):,} outputs"] if len(panels) < len(outputs) else []
    return panels, remarks


def _colouring(
    result: ShapValues, key: Any, rows: np.ndarray
) -> tuple[ColourScale | None, np.ndarray | None]:
    """The colour scale, and the place of each of these rows on it."""
    if key is None or key is False:
        return None, None
    column = result.column(key, "color_by")
    named = is_among(key, _places(result))
    feature = result.features[result.position(key)] if named else Feature(column.name, ())
    return colour_scale_of(feature.label, column.take(rows), feature.as_levels)


def _curve(result: ShapValues, name: Hashable, output: int, unsupported: bool) -> Series:
    if name not in result.curves:
        raise ValueError(f"partial_dependence: name {name!r} in shap_dependence to get its curve.")
    series = mean_series(result.curves[name], output, _CURVE, unsupported)
    return replace(series, values=series.values - result.base[output], interval=None)


def _dependence(
    result: ShapValues,
    place: int,
    output: int,
    rows: np.ndarray,
    *,
    shades: np.ndarray | None,
    curve: Series | None,
    max_levels: int,
    logx: bool | None,
) -> Panel:
    """The values of these rows along the feature at `place`, over the distribution of all rows."""
    feature, values = result.features[place], result.values[output, :, place]
    column = result.column(feature.name)
    outlying = np.zeros(len(column), bool)
    if feature.as_levels or column.kind == "level":
        levels, weights = sum_by_value(column, result.weights)
        means = None if column.ordered else sum_by_value(column, values)[1] / sum_by_value(column, None)[1]
        coords = level_coordinates(feature.label, [levels], [weights], means, max_levels)
    else:
        coords = continuous_coordinates(feature.label, [column], logx=logx)
        if not (coords.ruler.log or coords.ruler.knee):
            outlying = _outlying(column.floats())
            coords = continuous_coordinates(feature.label, [column.take(~outlying)])
    all_x = np.where(outlying, np.nan, coords.place(column))
    placed = np.isfinite(all_x[rows])
    x, y = all_x[rows][placed], values[rows][placed]
    if coords.rows is not None:
        for members in [x == level for level in np.unique(x)]:
            x[members] += swarm_offsets(y[members], np.ptp(y))
    layers: list[Layer] = [Scatter(Style("", BLUE), x, y, None if shades is None else shades[placed])]
    shown = [y]
    if curve is not None:
        layers += mean_layers(coords, curve)
        shown.append(curve.values[np.isfinite(coords.place(curve.axis.column))])
    beyond = int(outlying.sum())
    notes = [f"{beyond:,} outlying row{'s lie' if beyond > 1 else ' lies'} beyond the axis"] if beyond else []
    panel = oriented_panel(coords, value_ruler(shap_label(result, output), shown), layers, notes)
    return _with_density(replace(panel, reference=0.0), coords, result, column, all_x)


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
