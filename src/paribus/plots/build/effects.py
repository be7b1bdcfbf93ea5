"""Sheets for partial dependence, ICE, ALE and regions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from paribus.data.features import find_column
from paribus.data.rows import sample_positions
from paribus.plots.build.choices import (
    MOST_LEVELS,
    MOST_PANELS,
    choose_features,
    choose_groups,
    choose_outputs,
    label_of,
    variation,
)
from paribus.plots.build.curves import (
    Centring,
    Series,
    centre,
    curve_panel,
    differentiate,
    mean_series,
    support_notes,
)
from paribus.plots.build.rulers import share_values
from paribus.plots.build.steps import divided
from paribus.plots.build.surfaces import surface_panels
from paribus.plots.build.tracks import shading, track_of
from paribus.plots.build.words import capital, joined, output_name, own_notes, percent, trimming, weight_label
from paribus.plots.palette import BLUE, DISTINCT, INK, nth_style
from paribus.plots.panels import ColourScale, Panel, Sheet, Style
from paribus.results.effects import Effect, Effects
from paribus.results.regions import Regions
from paribus.runtime.checks import check_choice, check_count

_TITLES = {"ICE": "Individual conditional expectation (ICE)", "ALE": "Accumulated local effects (ALE)"}
_MOST_VERTICES = 500_000  # of a panel's ICE lines; an exact grid can have 100,000 points


@dataclass(frozen=True)
class _View:
    centered: Centring
    derivative: bool
    color_by: Any
    curves: int
    unsupported: bool
    max_levels: int


def effects_sheet(
    result: Effect | Effects,
    *,
    features: Any = None,
    top: int | None = None,
    output: Any = None,
    centered: Centring = False,
    derivative: bool = False,
    color_by: Any = None,
    curves: int = 200,
    interaction: bool = False,
    unsupported: bool = True,
    grey: bool = True,
    max_levels: int = MOST_LEVELS,
    sharey: bool = True,
) -> Sheet:
    """A panel for each feature or pair; several where outputs or groups cannot share one."""
    check_choice("centered", centered, (False, True, "first"))
    view = _View(centered, derivative, color_by, check_count("curves", curves), unsupported, max_levels)
    provenance = result.provenance
    outputs = choose_outputs(provenance.outputs, output)
    effects, footer = _suited(by_key(result), view, interaction)
    sample = next(iter(effects.values()))
    overlaid = provenance.of_classes and len(outputs) <= len(DISTINCT)
    overlaid &= not sample.groups and result.method != "ICE"
    batches = [outputs] if overlaid else [[one] for one in outputs]
    chosen, remarks = choose_features(
        effects, features, top, lambda effect: influence(effect, outputs), MOST_PANELS // len(batches)
    )
    footer += remarks + trimming(axis for effect in chosen for axis in effect.axes)
    chosen = [effect if derivative else divided(effect) for effect in chosen]
    names, remarks = choose_groups(chosen)
    styles = {name: nth_style(number, name) for number, name in enumerate(names)}
    footer += remarks
    panels: list[Panel] = []
    for effect in chosen:
        groups = {name: effect.groups[label] for name, label in names.items() if label in effect.groups}
        own: list[Panel] = []
        if len(effect.axes) == 1:
            for batch in batches:
                panel, remarks = _curves(effect, groups, styles, batch, view)
                own.append(panel)
                footer += remarks
        else:
            for one in outputs:
                named = output_name(provenance, one)
                own += surface_panels(
                    [(joined(name, named), part, one) for name, part in (groups or {"": effect}).items()],
                    provenance.describe(provenance.outputs[one]),
                    interaction=interaction,
                    unsupported=unsupported,
                    grey=grey,
                    max_levels=max_levels,
                )
        notes = own_notes(effect.provenance, provenance)
        panels += [replace(panel, notes=(*panel.notes, *notes)) for panel in own]
    if sharey and not derivative:  # each feature's slope has its own unit
        panels = share_values(panels, across_labels=provenance.of_classes)
    title = _TITLES.get(result.method, capital(result.method))
    columns = len(batches) if 1 < len(batches) <= 4 else None
    return Sheet(title, tuple(panels), tuple(dict.fromkeys([str(provenance), *footer])), columns)


def regions_sheet(
    result: Regions,
    *,
    output: Any = None,
    centered: Centring = False,
    curves: int = 200,
    unsupported: bool = True,
    max_levels: int = MOST_LEVELS,
    sharey: bool = True,
) -> Sheet:
    """The curve of each region, and how much of the ICE curves' spread the splits explain."""
    sheet = effects_sheet(
        replace(result.effect, by=None, provenance=result.provenance),
        output=output,
        centered=centered,
        curves=curves,
        unsupported=unsupported,
        max_levels=max_levels,
        sharey=sharey,
    )
    finding = (
        f"the regions explain {percent(result.explained)} of the spread of the centred ICE curves"
        if result.splits
        else "no split on another feature changes the shape of this curve"
    )
    panels = tuple(replace(panel, notes=(finding, *panel.notes)) for panel in sheet.panels)
    return replace(sheet, title=f"Regions of {result.effect.label}", panels=panels)


def by_key(result: Effect | Effects) -> dict[Any, Effect]:
    return dict(result) if isinstance(result, Effects) else {key_of(result): result}


def key_of(effect: Effect) -> Any:
    names = tuple(axis.feature.name for axis in effect.axes)
    return names if len(names) > 1 else names[0]


def influence(effect: Effect, outputs: Sequence[int]) -> float:
    """How far the mean moves over the data; or single rows or groups, whose moves can cancel in it."""
    parts = [effect.values, *(group.values for group in effect.groups.values())]
    size = max(variation(values[list(outputs)], effect.counts) for values in parts)
    if effect.individual is None or not effect.individual.size:
        return size
    return max(size, float(effect.individual[list(outputs)].std(axis=-1).mean()))


def _suited(
    effects: dict[Any, Effect], view: _View, interaction: bool
) -> tuple[dict[Any, Effect], list[str]]:
    """The effects that can be drawn in this view. An option that suits none of them is refused."""
    lines = [effect for effect in effects.values() if len(effect.axes) == 1]
    if interaction and len(lines) == len(effects):
        raise ValueError("interaction=True needs a pair of features, such as ('age', 'hours').")
    if view.color_by is not None and all(effect.individual is None for effect in lines):
        raise ValueError("color_by colours the curves of single rows, and there are none; use paribus.ice.")
    if view.centered and view.derivative:
        raise ValueError("centered and derivative are two views of the curves; pass one of them.")
    if view.centered and not lines:
        raise ValueError("centered needs a curve; for a surface, try interaction=True.")
    if not view.derivative:
        return effects, []
    sloped = {key: e for key, e in effects.items() if e in lines and e.axes[0].kind != "level"}
    if not sloped:
        raise ValueError("derivative=True needs a curve over numbers or dates; try centered=True.")
    return sloped, ["levels and pairs have no slope, and are left out"] * (len(sloped) < len(effects))


def _curves(
    effect: Effect,
    groups: Mapping[str, Effect],
    styles: Mapping[str, Style],
    outputs: Sequence[int],
    view: _View,
) -> tuple[Panel, list[str]]:
    provenance, first = effect.provenance, outputs[0]
    track = track_of(effect.axes, effect.values[first], view.max_levels, [effect.method == "ALE"])
    if len(outputs) > 1:
        label = provenance.quantity
        named = {one: nth_style(n, output_name(provenance, one)) for n, one in enumerate(outputs)}
        series = [mean_series(effect, one, style, view.unsupported) for one, style in named.items()]
    else:
        label = provenance.describe(provenance.outputs[first])
        name = "all rows" if groups else "ALE" if effect.method == "ALE" else "partial dependence"
        style = Style(name, INK if groups or effect.individual is not None else BLUE, 2.2)
        series = [mean_series(effect, first, style, view.unsupported)]
        series += [
            mean_series(group, first, styles[name], view.unsupported) for name, group in groups.items()
        ]
    rows, colours, footer = _row_series(effect, groups, styles, first, view)
    notes = support_notes(effect, view.unsupported)
    if any(one.interval is not None for one in series):
        moved = view.centered or view.derivative
        footer.append("standard errors are not drawn in this view" if moved else "with 95% intervals")
    series += rows
    if view.centered:
        series, remarks = centre(series, track, view.centered)
        label, notes = f"change in {label}", remarks + notes
    elif view.derivative:
        series = [differentiate(one, track) for one in series]
        label = f"slope of {label}"
        notes = [f"per {'unit' if effect.axes[0].kind == 'number' else track.unit}", *notes]
    elif effect.method == "ALE":
        label = f"effect on {label}"
    panel = curve_panel(track, series, label, weight_label(provenance))
    zero = bool(view.centered or view.derivative or effect.method == "ALE")
    title = joined(panel.title, output_name(provenance, first) * (len(outputs) == 1))
    return replace(panel, title=title, notes=(*notes, *panel.notes), colours=colours, zero=zero), footer


def _row_series(
    effect: Effect, groups: Mapping[str, Effect], styles: Mapping[str, Style], output: int, view: _View
) -> tuple[list[Series], ColourScale | None, list[str]]:
    """Some of the ICE curves, in the colour of a feature or of their group."""
    if effect.individual is None or effect.rows is None or not len(effect.rows):
        return [], None, []
    axis, kept = effect.axes[0], len(effect.rows)
    drawn = sample_positions(kept, min(view.curves, max(_MOST_VERTICES // len(axis), 5)), 0)
    values = effect.individual[output, drawn]
    total = effect.provenance.n_rows
    footer = [f"ICE curves for {len(drawn):,} of the rows"] if len(drawn) < total else []
    plain = Series(Style("one row (ICE)", BLUE), axis, values)
    if view.color_by is not None:
        table = effect.rows.table
        places = {name: place for place, name in enumerate(table.names)}
        position = find_column(view.color_by, places, "color_by", "the model's input")
        colours, shades = shading(label_of(table.names[position]), table.read(position).take(drawn), False)
        return [replace(plain, shades=shades)], colours, footer
    members = {
        name: np.isin(effect.rows.index[drawn], group.rows.index)
        for name, group in groups.items()
        if group.rows is not None
    }
    coloured = [Series(replace(styles[name], label=""), axis, values[own]) for name, own in members.items()]
    return [one for one in coloured if len(one.values)] or [plain], None, footer
