"""Comparisons that set each result's own panels side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from paribus.plots.build.choices import (
    MOST_LEVELS,
    MOST_PANELS,
    Centring,
    choose_features,
    figure_columns,
)
from paribus.plots.build.comparison.common import (
    common_features,
    common_footer,
    common_outputs,
    output_labels,
    parts_of,
)
from paribus.plots.build.effects import regions_sheet
from paribus.plots.build.limits import extent, share_values
from paribus.plots.build.monotonicity import monotonicity_sheet
from paribus.plots.build.rankings import Scores, ranking
from paribus.plots.build.shap import shap_sheet
from paribus.plots.palette import INK, nth_style
from paribus.plots.panels import Cells, Dots, Line, Panel, Sheet, Style
from paribus.results.base import Result
from paribus.results.monotonicity import Monotonicity, MonotonicityCheck
from paribus.results.regions import Regions
from paribus.results.shap import ShapValues
from paribus.runtime.phrases import joined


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
    common_features({name: parts_of(result.effect) for name, result in named.items()})
    sheets = {
        name: regions_sheet(
            named[name],
            output=outputs,
            centered=centered,
            unsupported=unsupported,
            max_levels=max_levels,
            logx=logx,
        )
        for name, outputs in output_labels(named, output).items()
    }
    return sheet_of("regions", named, _one_style_per_label(side_by_side(matching_panels(sheets))), sharey)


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
    chosen, remarks = choose_features(
        common_features({name: parts_of(result) for name, result in named.items()}),
        features,
        top,
        lambda checks: max(check.share for check in checks.values()),
        MOST_PANELS // len(named),
    )
    rows = []
    for checks in chosen:
        sheets = {
            n: monotonicity_sheet(check, max_levels=max_levels, logx=logx) for n, check in checks.items()
        }
        rows += matching_panels(sheets)
    return sheet_of("monotonicity", named, side_by_side(rows), sharey, remarks)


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
        return replace(sheet_of("SHAP values", named, panels, sharey), columns=None)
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
        for name, outputs in output_labels(named, output).items()
    }
    return sheet_of("SHAP values", named, side_by_side(matching_panels(sheets)), sharey, remarks)


def matching_panels(sheets: Mapping[str, Sheet]) -> list[dict[str, Panel]]:
    """The first panel of each result's sheet, then the second of each, and so on."""
    rows = zip(*(sheet.panels for sheet in sheets.values()), strict=False)
    return [dict(zip(sheets, row, strict=True)) for row in rows]


def side_by_side(rows: Sequence[Mapping[str, Panel]]) -> list[Panel]:
    """Each panel under its result's name. Cells that show the same thing get one range of colours."""
    panels = []
    for row in rows:
        titled = [replace(panel, title=joined(name, panel.title)) for name, panel in row.items()]
        if all(panel.cells and panel.value.label == titled[0].value.label for panel in titled):
            limits = extent(panel.value.limits for panel in titled)
            titled = [panel.with_limits(limits) for panel in titled]
        panels += titled
    return panels


def sheet_of(
    subject: str,
    named: Mapping[str, Result],
    panels: Sequence[Panel],
    sharey: bool,
    remarks: Sequence[str] = (),
) -> Sheet:
    """With a column for each result."""
    shared = share_values(panels, across_labels=False) if sharey else panels
    footer = (*common_footer(named), *remarks)
    return Sheet(f"Comparison of {subject}", tuple(shared), footer, figure_columns(len(named)))


def _one_style_per_label(panels: Sequence[Panel]) -> list[Panel]:
    """Colour the regions anew: each sheet began with the first colour, whatever its regions were."""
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
