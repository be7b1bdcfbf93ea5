"""Comparisons made of each result's own panels: side by side, or one over the other."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from paribus.plots.build.choices import MOST_LEVELS, MOST_PANELS, choose_features, variation
from paribus.plots.build.comparison.common import (
    common_features,
    common_footer,
    common_interval,
    common_outputs,
    common_text,
)
from paribus.plots.build.comparison.densities import are_equal, with_densities
from paribus.plots.build.effects import by_key, key_of, regions_sheet
from paribus.plots.build.formatting import joined
from paribus.plots.build.limits import extent, share_values
from paribus.plots.build.monotonicity import monotonicity_sheet
from paribus.plots.build.observed import observed_sheet
from paribus.plots.build.rankings import Scores, ranking
from paribus.plots.build.series import Centring
from paribus.plots.build.shap import shap_sheet
from paribus.plots.palette import GREY, INK, nth_style
from paribus.plots.panels import Cells, Dots, Layer, Line, Panel, Sheet, Style
from paribus.results.base import Result
from paribus.results.monotonicity import Monotonicity, MonotonicityCheck
from paribus.results.observed import ObservedBins, ObservedVsPredicted
from paribus.results.regions import Regions
from paribus.results.shap import ShapValues


def compare_regions(
    named: Mapping[str, Regions],
    *,
    output: Any = None,
    centered: Centring = False,
    unsupported: bool = True,
    max_levels: int = MOST_LEVELS,
    sharey: bool = True,
    logx: bool | None = None,
) -> Sheet:
    """Each result's regions, side by side."""
    common_features({name: by_key(result.effect) for name, result in named.items()})
    sheets = {
        name: regions_sheet(
            named[name],
            output=outputs,
            centered=centered,
            unsupported=unsupported,
            max_levels=max_levels,
            logx=logx,
        )
        for name, outputs in _own_outputs(named, output).items()
    }
    rows = [{name: sheet.panels[n] for name, sheet in sheets.items()} for n in _positions(sheets)]
    return _gathered("regions", named, _one_style_a_label(_side_by_side(rows)), sharey)


def compare_monotonicity(
    named: Mapping[str, Monotonicity | MonotonicityCheck],
    *,
    features: Any = None,
    top: int | None = None,
    max_levels: int = MOST_LEVELS,
    sharey: bool = True,
    logx: bool | None = None,
) -> Sheet:
    """Each result's test of each feature, side by side."""
    own = {name: {one.axis.feature.name: one for one in _parts(result)} for name, result in named.items()}
    chosen, remarks = choose_features(
        common_features(own),
        features,
        top,
        lambda checks: max(check.share for check in checks.values()),
        MOST_PANELS // len(named),
    )
    rows = [
        {
            n: monotonicity_sheet(check, max_levels=max_levels, logx=logx).panels[0]
            for n, check in checks.items()
        }
        for checks in chosen
    ]
    return _gathered("monotonicity", named, _side_by_side(rows), sharey, remarks)


def compare_shap(
    named: Mapping[str, ShapValues],
    *,
    kind: Literal["dependence", "summary", "waterfall"] | None = None,
    row: int | None = None,
    features: Any = None,
    top: int | None = None,
    output: Any = None,
    color_by: Any = None,
    max_levels: int = MOST_LEVELS,
    sharey: bool = True,
    logx: bool | None = None,
) -> Sheet:
    """One ranking by mean size; or, for a `kind`, a `row` or named features, each result's own plot."""
    places = common_features({n: {key: r.position(key) for key in r.feature_names} for n, r in named.items()})
    asked = [key for key in places if all(key in result.curves for result in named.values())]
    if kind is None and row is None and features is None and not asked:
        panels = []
        for label, outputs in common_outputs(named, output):
            sizes = {
                name: Scores([feature.label for feature in result.features], result.importance[one])
                for (name, result), one in zip(named.items(), outputs, strict=True)
            }
            panels.append(ranking(sizes, f"mean size of SHAP value, in {label}", 20 if top is None else top))
        return replace(_gathered("SHAP values", named, panels, sharey), columns=None)
    options: dict[str, Any] = {"kind": kind, "row": row, "features": features, "top": top}
    remarks: list[str] = []
    if kind == "dependence" or (kind is None and row is None):
        keys = {key: key for key in (asked if features is None and asked else places)}

        def size(key: Any) -> float:
            return max(named[name].importance[:, place].sum() for name, place in places[key].items())

        chosen, remarks = choose_features(keys, features, top, size, MOST_PANELS // len(named))
        options = {"features": chosen, "color_by": False if color_by is None else color_by, "logx": logx}
    sheets = {
        name: shap_sheet(named[name], output=outputs, max_levels=max_levels, **options)
        for name, outputs in _own_outputs(named, output).items()
    }
    rows = [{name: sheet.panels[n] for name, sheet in sheets.items()} for n in _positions(sheets)]
    return _gathered("SHAP values", named, _side_by_side(rows), sharey, remarks)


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
    outputs = _own_outputs(named, output)
    own = {
        name: {key_of(bins): bins for bins in _parts(result) if set(bins.outputs) & set(outputs[name])}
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
        for number in _positions(sheets):
            row = {name: sheet.panels[number] for name, sheet in sheets.items()}
            same_bins = len({bins.bin_names for bins in parts.values()}) == 1
            panels += [_overlaid(row)] if same_bins and _can_overlay(row) else _side_by_side([row])
    sheet = _gathered("observed and predicted", named, panels, sharey, remarks)
    return replace(sheet, columns=None, interval=common_interval(named))


def _parts(result: Any) -> list[Any]:
    return list(result.values()) if isinstance(result, Mapping) else [result]


def _own_outputs(named: Mapping[str, Result], output: Any) -> dict[str, list[Any]]:
    """Each result's own labels for the outputs to draw."""
    places = np.transpose([places for _, places in common_outputs(named, output)])
    return {name: [r.outputs[n] for n in own] for (name, r), own in zip(named.items(), places, strict=True)}


def _positions(sheets: Mapping[str, Sheet]) -> range:
    return range(min(len(sheet.panels) for sheet in sheets.values()))


def _gathered(
    subject: str,
    named: Mapping[str, Result],
    panels: Sequence[Panel],
    sharey: bool,
    remarks: Sequence[str] = (),
) -> Sheet:
    shared = share_values(panels, across_labels=False) if sharey else panels
    footer = (*common_footer(named), *remarks)
    return Sheet(
        f"Comparison of {subject}", tuple(shared), footer, len(named) if 1 < len(named) <= 4 else None
    )


def _side_by_side(rows: Sequence[Mapping[str, Panel]]) -> list[Panel]:
    """Each panel under its result's name. Cells that show the same thing get one scale of colours."""
    panels = []
    for row in rows:
        scales = [panel.colours for panel in row.values() if panel.cells and panel.colours]
        for name, panel in row.items():
            if panel.colours in scales and panel.colours and len({s.ruler.label for s in scales}) == 1:
                limits = extent(np.array(scale.ruler.limits) for scale in scales)
                panel = replace(
                    panel, colours=replace(panel.colours, ruler=replace(panel.colours.ruler, limits=limits))
                )
            panels.append(replace(panel, title=joined(name, panel.title)))
    return panels


def _one_style_a_label(panels: Sequence[Panel]) -> list[Panel]:
    """Each sheet gave out the colours from the first, to groups that need not be those of the others."""
    by_label: dict[str, Style] = {}
    restyled = []
    for panel in panels:
        layers = [layer for layer in panel.layers if not isinstance(layer, Cells)]
        groups = [la.style for la in layers if type(la) in (Line, Dots) and la.style.colour != INK]
        new = {
            (old.colour, old.dash): by_label.setdefault(old.label, nth_style(len(by_label), old.label))
            for old in groups
        }
        styles = [
            replace(new.get((la.style.colour, la.style.dash), la.style), label=la.style.label)
            for la in layers
        ]
        layers = [replace(layer, style=style) for layer, style in zip(layers, styles, strict=True)]
        restyled.append(replace(panel, layers=tuple(layers)))
    return restyled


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
    limits = extent(np.array(panel.value.limits) for panel in row.values())
    notes = common_text({name: "; ".join(panel.notes) for name, panel in row.items()})
    merged = replace(first, layers=(*layers, *shared), notes=tuple(notes))
    merged = merged.with_value(replace(first.value, limits=limits))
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
