"""A sheet of observed against predicted means."""

from dataclasses import replace
from typing import Any

import numpy as np

from paribus.data.axes import Axis
from paribus.plots.build.choices import (
    MOST_LEVELS,
    MOST_PANELS,
    choose_features,
    choose_groups,
    choose_outputs,
    variation,
)
from paribus.plots.build.curves import Series, curve_panel
from paribus.plots.build.rulers import share_values
from paribus.plots.build.tracks import Track, scale_track, track_of
from paribus.plots.build.words import joined, output_name, own_notes, place_name, weight_label
from paribus.plots.palette import BLUE, INK, ORANGE
from paribus.plots.panels import Density, Panel, Sheet, Style
from paribus.results.observed import ObservedBins, ObservedVsPredicted

_OBSERVED = Style("observed (95% interval)", INK)
_PREDICTED = Style("mean prediction", ORANGE, 1.4, marker="square")
_DEPENDENCE = Style("partial dependence", BLUE, marker="diamond")


def observed_sheet(
    result: ObservedBins | ObservedVsPredicted,
    *,
    features: Any = None,
    top: int | None = None,
    output: Any = None,
    log: bool = False,
    max_levels: int = MOST_LEVELS,
    sharey: bool = True,
) -> Sheet:
    """A panel for each feature, output and group."""
    provenance = result.provenance
    outputs = choose_outputs(provenance.outputs, output)
    items = {result.axis.feature.name: result} if isinstance(result, ObservedBins) else dict(result)
    each = len(outputs) * max(len(next(iter(items.values())).groups), 1)
    chosen, footer = choose_features(
        items,
        features,
        top,
        lambda bins: variation(bins.partial_dependence[outputs], bins.exposure),
        MOST_PANELS // each,
    )
    names, remarks = choose_groups(chosen)
    footer += remarks
    panels = []
    for bins in chosen:
        groups = {name: bins.groups[label] for name, label in names.items() if label in bins.groups}
        for one in outputs:
            for name, part in (groups or {"": bins}).items():
                panel = _panel(part, bins, one, log, max_levels)
                title = joined(bins.axis.label, name, output_name(provenance, one))
                notes = (*panel.notes, *own_notes(bins.provenance, provenance))
                panels.append(replace(panel, title=title, notes=notes))
    if sharey:
        panels = share_values(panels, across_labels=provenance.of_classes)
    footer = list(dict.fromkeys([str(provenance), *footer]))
    return Sheet("Observed and predicted", tuple(panels), tuple(footer), each if 1 < each <= 4 else None)


def _panel(bins: ObservedBins, whole: ObservedBins, output: int, log: bool, most: int) -> Panel:
    """`whole` has all groups, and gives them one order of levels."""
    axis = replace(bins.axis, weights=bins.exposure, trimmed=0.0)
    if _crowded(axis):
        axis, track = _evenly_spaced(axis)
    else:
        track = track_of([replace(whole.axis, weights=whole.exposure)], whole.predicted[output], most)
    interval = np.array([bins.lower[output], bins.upper[output]])
    series = [
        Series(_DEPENDENCE, axis, bins.partial_dependence[output]),
        Series(_PREDICTED, axis, bins.predicted[output], form="marked line"),
        Series(_OBSERVED, axis, bins.observed[output], interval, form="dots"),
    ]
    label, notes = bins.provenance.describe(bins.outputs[output]), []
    label = "mean outcome" + label.removeprefix("prediction") if label.startswith("prediction") else label
    if log:
        if not (whole.predicted[output] > 0).any():
            raise ValueError(
                f"log=True needs positive values, and {axis.label} has no prediction above zero."
            )
        placed = np.isfinite(track.place(axis.column))
        zero = 1e-12 * np.nanmax(whole.predicted[output])  # a mean of zeros may carry rounding error
        if hidden := sum(int((one.values[placed] <= zero).sum()) for one in series):
            notes.append(f"{hidden} value{'s' * (hidden > 1)} of zero or less not drawn")
        series = [replace(one, values=np.where(one.values > zero, one.values, np.nan)) for one in series]
        label += " (log axis)"
    weight = weight_label(bins.provenance)
    if track.rows is not None:
        places = track.place(axis.column)
        placed = np.isfinite(places)
        track = replace(track, weights=np.bincount(places[placed].astype(int), bins.exposure[placed]))
    panel = curve_panel(track, series, label, weight, log=log)
    density = panel.density if track.rows is not None else _exposure(track, axis, weight)
    return replace(panel, density=density, notes=(*panel.notes, *notes))


def _crowded(axis: Axis) -> bool:
    """Whether a skewed feature puts half of its bins into a twelfth of the scale."""
    points = axis.column.floats()[~axis.column.missing]
    if axis.kind != "number" or len(points) < 6 or not np.isfinite(points).all():
        return False
    half = len(points) // 2
    return bool((points[half:] - points[:-half]).min() < np.ptp(points) / 12)


def _evenly_spaced(axis: Axis) -> tuple[Axis, Track]:
    """The bins at 0, 1, 2 and so on, each marked with its own value."""
    present = ~axis.column.missing
    spaced = replace(
        axis, column=axis.column.holding(np.where(present, np.arange(len(axis)), np.nan)), histogram=None
    )
    track = scale_track(f"{axis.label} (bins evenly spaced)", [spaced.column])
    marks = [(float(n), place_name(False, value)) for n, value in enumerate(axis.column.floats()[present])]
    ruler = replace(track.ruler, marks=(*marks, *track.ruler.marks), span=(0.0, 0.0))
    return spaced, replace(track, ruler=ruler)


def _exposure(track: Track, axis: Axis, label: str) -> Density:
    """A bar under each point. Bins differ in width, so equal bars keep area in step with exposure."""
    places = track.place(axis.column)
    length = track.ruler.limits[1] - track.ruler.limits[0]
    half = np.clip(0.42 * np.diff(np.sort(places)).min(initial=np.inf), 0.004 * length, 0.02 * length)
    return Density(label, places - half, places + half, axis.weights, float(axis.weights.max()), scaled=True)
