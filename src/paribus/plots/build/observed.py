"""A sheet of observed against predicted means."""

from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from paribus.data.axes import Axis
from paribus.data.columns import objects
from paribus.diagnostics.words import amount, spell_apart
from paribus.plots.build.choices import (
    MOST_LEVELS,
    MOST_PANELS,
    by_key,
    choose_features,
    choose_groups,
    choose_outputs,
    figure_columns,
    variation,
)
from paribus.plots.build.coordinates import Coordinates, continuous_coordinates, coordinates_of
from paribus.plots.build.curves import curve_panel
from paribus.plots.build.formatting import output_name, own_notes, weight_label
from paribus.plots.build.levels import evident_order
from paribus.plots.build.limits import extent, level_ruler, share_values
from paribus.plots.build.series import Series
from paribus.plots.palette import BLUE, DIVERGING, GREY, INK, ORANGE
from paribus.plots.panels import Cells, ColourScale, Density, Line, Panel, Ruler, Sheet, Style
from paribus.results.observed import ObservedBins, ObservedVsPredicted
from paribus.runtime.checks import check_count
from paribus.runtime.phrases import joined, series_of

_OBSERVED = Style("observed", INK)
_PREDICTED = Style("mean prediction", ORANGE, 1.4, marker="square")
_QUANTILE_LEVEL = replace(_PREDICTED, label="the quantile's level")
_DEPENDENCE = Style("partial dependence", BLUE, marker="diamond")
_RANGE = Style("the bin's range", GREY, 1.0)
_LEAST_REACH = 0.1  # of the colours from a ratio of 1, so that a miss of 1% is not deep red
_MOST_TEXTS = 100  # cells of a pair that still show their numbers
# The axis as it is drawn, its coordinates, and the places of the edges if the bins are ranges.
_Layout = tuple[Axis, Coordinates, np.ndarray | None]


def observed_sheet(
    result: ObservedBins | ObservedVsPredicted,
    *,
    features: Any = None,
    top: int | None = None,
    output: Any = None,
    ratio: bool = False,
    log: bool = False,
    logx: bool | None = None,
    max_levels: int = MOST_LEVELS,
    sharey: bool = True,
) -> Sheet:
    """A panel for each column or pair, output and group."""
    provenance = result.provenance
    labels = [provenance.outputs[one] for one in choose_outputs(provenance.outputs, output)]
    items = {key: bins for key, bins in by_key(result).items() if _outputs(bins, labels)}
    each = max(len(_outputs(bins, labels)) * max(len(bins.groups), 1) for bins in items.values())
    chosen, footer = choose_features(
        items,
        features,
        top,
        lambda bins: variation(bins.predicted[_outputs(bins, labels)], bins.exposure),
        MOST_PANELS // each,
    )
    names, remarks = choose_groups(chosen)
    panels = []
    for bins in chosen:
        groups = {name: bins.groups[label] for name, label in names.items() if label in bins.groups}
        for one in _outputs(bins, labels):
            for name, part in (groups or {"": bins}).items():
                if len(bins.axes) == 2:
                    panel = _pair_panel(part, bins, one, max_levels)
                else:
                    layout = _laid_out(part, bins, one, max_levels, logx)
                    panel = _panel(part, bins, one, layout, ratio=ratio, log=log)
                title = joined(bins.label, name, output_name(bins.provenance, one))
                panels.append(replace(panel, title=title).with_notes(own_notes(bins.provenance, provenance)))
    if sharey:
        panels = share_values(panels, across_labels=provenance.of_classes)
    footer = list(dict.fromkeys([str(provenance), *footer, *remarks]))
    return Sheet(
        "Observed and predicted", tuple(panels), tuple(footer), figure_columns(each), result.interval
    )


def _outputs(bins: ObservedBins, labels: list[Any]) -> list[int]:
    """Bins of one output's prediction hold that output alone."""
    return [bins.outputs.index(label) for label in labels if label in bins.outputs]


def _panel(
    bins: ObservedBins, whole: ObservedBins, output: int, layout: _Layout, *, ratio: bool, log: bool
) -> Panel:
    axis, coords, edges = layout
    names = None if bins.axis_edges[0] is None else bins.bin_names[0]
    series = [replace(one, names=names) for one in _series(bins, axis, output, ratio)]
    label = bins.provenance.describe(bins.outputs[output])
    if ratio:
        label = "observed / predicted"
    elif label.startswith("prediction"):
        label = "mean outcome" + label.removeprefix("prediction")
    notes = []
    if log:
        if not (whole.predicted[output] > 0).any():
            raise ValueError(
                f"log=True needs positive values, and {axis.label} has no prediction above zero."
            )
        placed = np.isfinite(coords.place(axis.column))
        if hidden := sum(int((one.values[placed] <= 0).sum()) for one in series):
            notes.append(f"{hidden} {'value' if hidden == 1 else 'values'} of zero or less not drawn")
        series = [replace(one, values=np.where(one.values > 0, one.values, np.nan)) for one in series]
        label += " (log axis)"
    weight = weight_label(bins.provenance)
    panel = curve_panel(coords.weighted_by(axis), series, label, weight, log=log)
    if coords.rows is None:
        ranges = () if edges is None else (_ranges(edges, series[-1].values, coords.ruler),)
        panel = replace(panel, layers=(*ranges, *panel.layers), density=_exposure(coords, axis, weight))
    return replace(panel, reference=1.0 if ratio else None).with_notes(notes)


def _series(bins: ObservedBins, axis: Axis, output: int, ratio: bool) -> list[Series]:
    """Back to front, so the observed means are last."""
    observed, predicted = bins.observed[output], bins.predicted[output]
    interval, dependence = np.array([bins.lower[output], bins.upper[output]]), bins.partial_dependence[output]
    if ratio:
        if not (predicted > 0).any():
            raise ValueError(f"ratio=True needs positive predictions, and {axis.label} has none.")
        positive = np.where(predicted > 0, predicted, np.nan)
        return [Series(_OBSERVED, axis, observed / positive, interval / positive, form="dots")]
    expected = _QUANTILE_LEVEL if bins.provenance.quantity == "coverage" else _PREDICTED
    series = [
        Series(expected, axis, predicted, form="marked line"),
        Series(_OBSERVED, axis, observed, interval, form="dots"),
    ]
    if np.isfinite(dependence).any() and not axis.feature.unused:
        series.insert(0, Series(_DEPENDENCE, axis, dependence))
    return series


def _laid_out(
    bins: ObservedBins, whole: ObservedBins, output: int, max_levels: int, logx: bool | None
) -> _Layout:
    """`whole` has all groups, and gives them one order of levels."""
    axis, edges = replace(bins.axis, weights=bins.exposure), bins.axis_edges[0]
    n_present = int((~axis.column.missing).sum())
    if edges is not None and len(edges) != n_present + 1:  # some bins were taken out
        edges = None
    if logx is None and _crowded(axis):
        return _evenly_spaced(axis, edges)
    if edges is None:
        of_all = replace(whole.axis, weights=whole.exposure)
        return axis, coordinates_of([of_all], whole.predicted[output], max_levels, logx=bool(logx)), None
    ends, points = axis.column.like(edges), axis.column.floats()[:n_present]
    # An outer bin can reach far beyond its rows. Its range then runs off the panel.
    slack = np.ptp(points) / 2 or np.inf
    near = np.abs(ends.floats() - np.clip(ends.floats(), points.min(), points.max())) < slack
    coords = continuous_coordinates(axis.label, [axis.column, ends.take(near)], logx=bool(logx))
    places = coords.place(ends)
    if far := [coords.name_of(place) for place in places[~near & np.isfinite(places)]]:
        coords = replace(coords, notes=(*coords.notes, f"the bins run on to {series_of(far)}"))
    places[[0, -1]] = np.where(np.isnan(places[[0, -1]]), [-np.inf, np.inf], places[[0, -1]])
    return axis, coords, places


def _crowded(axis: Axis) -> bool:
    """Whether a skewed feature puts half of its bins into a twelfth of the scale."""
    points = axis.column.floats()[~axis.column.missing]
    if axis.kind != "number" or len(points) < 6 or not np.isfinite(points).all():
        return False
    half = len(points) // 2
    return bool((points[half:] - points[:-half]).min() < np.ptp(points) / 12)


def _evenly_spaced(axis: Axis, edges: np.ndarray | None) -> _Layout:
    """The bins at 0, 1, 2 and so on, with their edges marked between them, or else their own values."""
    present = ~axis.column.missing
    column = axis.column.holding(np.where(present, np.arange(len(axis)), np.nan))
    values = axis.values[present] if edges is None else edges
    places = np.arange(len(values)) - (0.0 if edges is None else 0.5)
    coords = continuous_coordinates(f"{axis.label} (bins evenly spaced)", [column, column.holding(places)])
    # A first bin of one value has two equal edges, and shows the second.
    place_of = dict(zip(spell_apart(values), places.tolist(), strict=True))
    marks = [(place, text) for text, place in place_of.items()]
    ruler = replace(coords.ruler, marks=(*marks, *coords.ruler.marks), span=(0.0, 0.0))
    return (
        replace(axis, column=column, histogram=None),
        replace(coords, ruler=ruler),
        None if edges is None else places,
    )


def _ranges(edges: np.ndarray, heights: np.ndarray, ruler: Ruler) -> Line:
    """A stroke through each observed mean, from one edge of its bin to the other."""
    scale = ruler.span if ruler.span[0] < ruler.span[1] else ruler.limits
    edges = np.clip(np.clip(edges, *ruler.limits), *scale)
    heights, gaps = heights[: len(edges) - 1], np.full(len(edges) - 1, np.nan)
    x, y = np.column_stack([edges[:-1], edges[1:], gaps]), np.column_stack([heights, heights, gaps])
    return Line(_RANGE, x.ravel(), y.ravel())


def _exposure(coords: Coordinates, axis: Axis, label: str) -> Density:
    """A bar under each point. Bins differ in width, so equal bars keep area in step with exposure."""
    places = coords.place(axis.column)
    ruler = coords.ruler
    closest = np.diff(np.sort(ruler.forward(places))).min(initial=np.inf)
    closest /= np.ptp(ruler.forward(ruler.limits))
    starts, ends = coords.bars_at(places, float(np.clip(0.84 * closest, 0.008, 0.04)))
    return Density(label, starts, ends, axis.weights, float(axis.weights.max()), scaled=True)


def _pair_panel(bins: ObservedBins, whole: ObservedBins, output: int, max_levels: int) -> Panel:
    """Cells of observed over predicted; of observed less predicted where either can be negative."""
    shown, notes = [], []
    for number, axis in enumerate(whole.axes):
        weights = whole.exposure.sum(axis=1 - number)
        heaviest = np.argsort(-weights, kind="stable")[: check_count("max_levels", max_levels)]
        shown.append(_in_order(axis, np.sort(heaviest)))
        if len(axis) > max_levels:
            notes.append(f"{axis.label}: the {max_levels} heaviest of {len(axis):,} bins")
    cells = np.ix_(*shown)
    as_ratios = not ((whole.predicted[output] <= 0).any() or (whole.observed[output] < 0).any())
    level, label = (1.0, "observed / predicted") if as_ratios else (0.0, "observed − predicted")
    values, overall = (
        (part.ratio if as_ratios else part.observed - part.predicted)[output][cells] for part in (bins, whole)
    )
    predicted = bins.predicted[output]
    missed = ((predicted < bins.lower[output]) | (predicted > bins.upper[output]))[cells]
    # Thin cells stray furthest by chance alone, so the colours span nine tenths of the weight.
    filled = np.isfinite(overall)
    gaps, weights = np.abs(overall[filled] - level), whole.exposure[cells][filled]
    reach = np.quantile(gaps, 0.9, weights=weights, method="inverted_cdf") if filled.any() else 0
    reach = min(reach or extent([gaps])[1] or 1, 1 if as_ratios else np.inf)
    if as_ratios:
        reach = max(reach, _LEAST_REACH)
    texts = None
    if values.size <= _MOST_TEXTS:
        cell_texts = map(_cell_text, values.ravel().tolist(), missed.ravel(), repeat(as_ratios))
        texts = objects(cell_texts).reshape(values.shape)
        notes.append("* the prediction lies outside the 95% interval")
    up, across = (
        level_ruler(axis.label, [names[place] for place in places])
        for axis, names, places in zip(bins.axes, bins.bin_names, shown, strict=True)
    )
    y_edges, x_edges = (np.arange(len(places) + 1) - 0.5 for places in shown)
    layer = Cells(x_edges, y_edges, np.nan_to_num(values, nan=level), ~np.isfinite(values), texts=texts)
    colours = ColourScale(Ruler(label, (level - reach, level + reach)), DIVERGING)
    return Panel(across, up, (layer,), notes=tuple(notes), colours=colours)


def _in_order(axis: Axis, points: np.ndarray) -> np.ndarray:
    """As they are, unless they are levels with an evident order. Missing stays last."""
    if axis.kind != "level" or axis.ordered:
        return points
    missing = axis.column.missing[points]
    point_of = dict(zip(axis.values[points[~missing]].tolist(), points[~missing], strict=True))
    levels = evident_order(list(point_of)) or point_of
    return np.array([*(point_of[level] for level in levels), *points[missing]])


def _cell_text(value: float, missed: bool, as_ratio: bool) -> str:
    if np.isnan(value):
        return ""
    text = f"{value:.2f}" if as_ratio else amount(value)
    return f"{text}*" if missed else text
