"""Observed and predicted means of several results: in one panel where their bins are the same."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from paribus.plots.build.choices import MOST_LEVELS, MOST_PANELS, choose_features, variation
from paribus.plots.build.comparison.common import (
    common_features,
    common_interval,
    common_text,
    output_labels,
    parts_of,
)
from paribus.plots.build.comparison.densities import are_equal, with_densities
from paribus.plots.build.comparison.side_by_side import matching_panels, sheet_of, side_by_side
from paribus.plots.build.limits import extent
from paribus.plots.build.observed import observed_sheet
from paribus.plots.palette import GREY, INK, nth_style
from paribus.plots.panels import Dots, Layer, Line, Panel, Sheet
from paribus.results.observed import ObservedBins, ObservedVsPredicted


def compare_observed(
    named: Mapping[str, ObservedBins | ObservedVsPredicted],
    *,
    features: Any = None,
    top: int | None = None,
    output: Any = None,
    ratio: bool = False,
    max_levels: int = MOST_LEVELS,
    sharey: bool = True,
    logx: bool | None = None,
    log: bool = False,
) -> Sheet:
    """The results' means in one panel where their bins are the same, and else side by side."""
    outputs = output_labels(named, output)
    own = {
        name: {key: bins for key, bins in parts_of(result).items() if set(bins.outputs) & set(outputs[name])}
        for name, result in named.items()
    }
    chosen, remarks = choose_features(
        common_features(own),
        features,
        top,
        lambda parts: max(variation(bins.predicted, bins.exposure) for bins in parts.values()),
        MOST_PANELS // len(next(iter(outputs.values()))),
    )
    options: dict[str, Any] = {"ratio": ratio, "log": log, "logx": logx, "max_levels": max_levels}
    panels = []
    for parts in chosen:
        grouped = len({tuple(bins.groups) for bins in parts.values()}) == 1
        sheets = {
            name: observed_sheet(
                bins if grouped else replace(bins, groups={}),
                output=[one for one in outputs[name] if one in bins.outputs],
                **options,
            )
            for name, bins in parts.items()
        }
        same_bins = len({bins.bin_names for bins in parts.values()}) == 1
        for row in matching_panels(sheets):
            panels += [_overlaid(row)] if same_bins and _can_overlay(row) else side_by_side([row])
    sheet = sheet_of("observed and predicted", named, panels, sharey, remarks)
    return replace(sheet, columns=None, interval=common_interval(named))


def _can_overlay(row: Mapping[str, Panel]) -> bool:
    first = next(iter(row.values()))
    if first.horizontal and first.cells is None:
        return all(set(panel.y.names) == set(first.y.names) for panel in row.values())
    return first.cells is None and all(panel.x.marks == first.x.marks for panel in row.values())


def _overlaid(row: Mapping[str, Panel]) -> Panel:
    """What all panels show alike, once; and the rest in the colour of each one's result."""
    first = next(iter(row.values()))
    row = {name: _in_order_of(panel, first) for name, panel in row.items()}
    # Partial dependence has its own comparison, and would double the lines here.
    own = {
        name: [
            la for la in p.layers if isinstance(la, Line | Dots) and la.style.label != "partial dependence"
        ]
        for name, p in row.items()
    }
    shared = [
        layer
        for layer in next(iter(own.values()))
        if layer.style.colour in (INK, GREY)
        and all(any(_equal(layer, la) for la in some) for some in own.values())
    ]
    layers: list[Layer] = []
    for number, (name, some) in enumerate(own.items()):
        kept = [la for la in some if la.style.colour != GREY and not any(_equal(la, one) for one in shared)]
        shift = min(0.03 * len(first.y.names) + 0.06, 0.7 / len(row)) * (number - (len(row) - 1) / 2)
        for layer in kept:
            colour = nth_style(number, "").colour
            style = replace(layer.style, label=f"{name}: {layer.style.label}", colour=colour)
            layers.append(replace(layer, style=style, y=layer.y + shift if first.horizontal else layer.y))
    limits = extent(panel.value.limits for panel in row.values())
    notes = common_text({name: "; ".join(panel.notes) for name, panel in row.items()})
    merged = replace(first, layers=(*layers, *shared), notes=tuple(notes)).with_limits(limits)
    densities = {nth_style(n, name): p.density for n, (name, p) in enumerate(row.items()) if p.density}
    if first.density is None or all(are_equal(first.density, other) for other in densities.values()):
        return merged
    return with_densities(merged, densities)


def _equal(one: Line | Dots, other: Line | Dots) -> bool:
    if type(one) is not type(other) or one.style != other.style or one.x.shape != other.x.shape:
        return False
    return np.allclose([one.x, one.y], [other.x, other.y], atol=0, equal_nan=True)


def _in_order_of(panel: Panel, first: Panel) -> Panel:
    """With its levels moved to the rows that they have in the first panel."""
    if not panel.horizontal or panel.density is None:
        return panel
    rows = np.array([first.y.names.index(name) for name in panel.y.names])
    layers = [
        replace(la, y=rows[la.y.round().astype(int)] + 0.0) for la in panel.layers if isinstance(la, Dots)
    ]
    density = replace(panel.density, heights=panel.density.heights[np.argsort(rows)])
    return replace(panel, y=first.y, layers=tuple(layers), density=density)
