"""The summary of SHAP values: a swarm of points for each feature."""

import numpy as np
from scipy.optimize import isotonic_regression

from paribus.data.columns import Column
from paribus.diagnostics.words import column_of, level_name
from paribus.plots.build.coordinates import sum_by_value
from paribus.plots.build.limits import level_ruler, value_ruler
from paribus.plots.palette import BLUE, DISTINCT, MARKS
from paribus.plots.panels import ColourScale, Layer, Panel, Ruler, Scatter, Style, Texts
from paribus.results.shap import ShapValues

_NAMED_LEVELS = 2  # on each side of zero
_LETTERS_ACROSS = 86  # of small text, in a summary of the default size


def shap_label(result: ShapValues, output: int) -> str:
    return f"SHAP value, in {result.provenance.describe(result.outputs[output])}"


def summary_panel(result: ShapValues, places: list[int], output: int, rows: np.ndarray) -> Panel:
    """`places` are those of the features to draw."""
    size = result.importance[output]
    places = sorted(places, key=lambda place: -size[place])
    values = result.values[output][np.ix_(rows, np.array(places))].T
    length, ruler = float(np.ptp(values)), value_ruler(shap_label(result, output), [values])
    x, y, shades, by_level = [], [], [], []
    for line, (place, own) in enumerate(zip(places, values, strict=True)):
        column, heights = result.data[place].take(rows), line + swarm_offsets(own, length)
        ranks, plain = _percentiles(column, result.features[place].as_levels), np.ones(len(rows), bool)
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
    points = Scatter(Style("", BLUE), np.concatenate(x), np.concatenate(y), np.concatenate(shades))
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
    """Points and a name in one colour for the levels that add most and least; and which rows are left."""
    levels, totals = sum_by_value(column, values)
    means = totals / sum_by_value(column, None)[1]
    totals[levels.missing] = 0
    order, colours = np.argsort(totals, kind="stable"), iter(DISTINCT)
    lowering = [level for level in order[:_NAMED_LEVELS] if totals[level] < 0]
    raising = [level for level in order[-_NAMED_LEVELS:] if totals[level] > 0]
    letter = (limits[1] - limits[0]) / _LETTERS_ACROSS
    layers: list[Layer] = []
    # A name stays on its own side of zero, so that its place does not mislead.
    start = limits[0]
    for side, end in ((lowering, 0.0), (raising, limits[1])):
        side.sort(key=means.item)
        names = [level_name(levels.values()[level]) for level in side]
        widths = letter * np.array([len(name) + 2 for name in names])
        places = _without_overlap(means[side], widths, (start, end))
        start = (places + widths / 2).max(initial=0)
        for level, name, place in zip(side, names, places, strict=True):
            own, style = column.data == levels.data[level], Style("", next(colours))
            layers.append(Scatter(style, values[own], _below_names(line, heights[own])))
            layers.append(Texts(style, np.array([place]), np.array([line - 0.3]), (name,)))
    return layers, ~np.isin(column.data, levels.data[lowering + raising])


def _without_overlap(wanted: np.ndarray, widths: np.ndarray, stretch: tuple[float, float]) -> np.ndarray:
    """Rising places within a stretch, as near to those wanted as they can be without touching."""
    if not len(wanted):
        return wanted
    packed = np.cumsum(widths) - widths / 2
    shifts = isotonic_regression(wanted - packed).x
    return packed + np.maximum(np.minimum(shifts, stretch[1] - widths.sum()), stretch[0])


def _below_names(line: int, heights: np.ndarray) -> np.ndarray:
    return line + 0.17 + (heights - line) * 0.6


def _percentiles(column: Column, as_levels: bool) -> np.ndarray:
    """Each row's percentile, from 0 at the lowest value to 100 at the highest; NaN without an order."""
    ranks = np.full(len(column), np.nan)
    flags = column.levels is not None and all(isinstance(level, bool) for level in column.levels)
    if column.ordered or flags or not (as_levels or column.kind == "level"):
        _, which, counts = np.unique(column.data[~column.missing], return_inverse=True, return_counts=True)
        middles = np.cumsum(counts) - counts / 2
        if len(middles):
            ranks[~column.missing] = np.interp(middles, middles[[0, -1]], [0, 100])[which]
    return ranks


def swarm_offsets(values: np.ndarray, length: float) -> np.ndarray:
    """Offsets within a row that are wider where the values crowd."""
    bins = ((values - values.min()) / (length or 1) * 100).astype(int)
    crowd = np.sqrt(np.bincount(bins)[bins] - 1)
    spread = np.arange(len(values)) * 0.618034 % 1 - 0.5  # the golden ratio fills a range evenly
    return np.asarray(0.76 * spread * crowd / max(crowd.max(), 3))
