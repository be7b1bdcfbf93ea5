"""Sheets for partial dependence, ICE, ALE and regions."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from paribus.diagnostics.words import spell_share
from paribus.plots.build.choices import (
    MOST_LEVELS,
    MOST_PANELS,
    Centring,
    CurveOptions,
    by_key,
    choose_features,
    choose_groups,
    choose_outputs,
    figure_columns,
    variation,
)
from paribus.plots.build.coordinates import coordinates_of
from paribus.plots.build.curves import (
    curve_panel,
    mean_series,
    noting_overflow,
    support_notes,
    unknown_support,
)
from paribus.plots.build.formatting import output_name, own_notes, trimming, weight_label
from paribus.plots.build.ice import percentile_spreads, row_series
from paribus.plots.build.limits import logarithmic, share_values
from paribus.plots.build.quantiles import fan_series, quantile_order
from paribus.plots.build.series import Series, centred, differentiate
from paribus.plots.build.steps import divided
from paribus.plots.build.surfaces import surface_panels
from paribus.plots.palette import BLUE, DISTINCT, INK, nth_style
from paribus.plots.panels import Panel, Sheet, Style
from paribus.results.effects import Effect, Effects
from paribus.results.regions import Regions
from paribus.runtime.phrases import capital, joined

_TITLES = {"ICE": "Individual conditional expectation (ICE)", "ALE": "Accumulated local effects (ALE)"}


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
    percentiles: bool = True,
    interaction: bool = False,
    unsupported: bool = True,
    grey: bool = True,
    max_levels: int = MOST_LEVELS,
    sharey: bool = True,
    logx: bool | None = None,
    log: bool | None = None,
) -> Sheet:
    """A panel for each feature or pair; several where outputs or groups cannot share one."""
    options = CurveOptions(
        centered=centered,
        unsupported=unsupported,
        max_levels=max_levels,
        logx=logx,
        derivative=derivative,
        color_by=color_by,
        curves=curves,
        percentiles=percentiles,
        interaction=interaction,
        grey=grey,
    )
    provenance = result.provenance
    outputs = choose_outputs(provenance.outputs, output)
    effects, footer = _drawable(by_key(result), options)
    first = next(iter(effects.values()))
    # Classes or quantiles have one unit, so they can share a panel and a range.
    alike = provenance.of_classes or bool(quantile_order(provenance.outputs, outputs))
    overlaid = alike and not first.groups and result.method != "ICE"
    overlaid &= len(outputs) <= len(DISTINCT) or not provenance.of_classes
    batches = [outputs] if overlaid else [[one] for one in outputs]  # the outputs of each panel
    chosen, remarks = choose_features(
        effects, features, top, lambda effect: influence(effect, outputs), MOST_PANELS // len(batches)
    )
    footer += remarks + trimming(axis for effect in chosen for axis in effect.axes)
    footer += unknown_support(chosen, unsupported)
    names, remarks = choose_groups(chosen)
    styles = {label: nth_style(number, name) for number, (name, label) in enumerate(names.items())}
    footer += remarks
    panels: list[Panel] = []
    for effect in chosen:
        own: list[Panel] = []
        if len(effect.axes) == 1:
            for batch in batches:
                panel, remarks = _curves(effect, styles, batch, options)
                own.append(panel)
                footer += remarks
        else:
            own = _surfaces(divided(effect), styles, outputs, options)
            if effect.interval is not None:
                footer.append("the band of a surface is not drawn")
        notes = own_notes(effect.provenance, provenance)
        panels += [panel.with_notes(notes) for panel in own]
    if log is None:
        log = first.is_ratio and not (first.is_difference or centered or derivative or interaction)
    # Each feature's slope has its own unit.
    finished = finish_values(panels, share=sharey and not derivative, across_labels=alike, log=log)
    return Sheet(
        _title(first),
        finished,
        tuple(dict.fromkeys([str(provenance), *footer])),
        columns=figure_columns(len(batches)),
        interval=first.interval or "",
    )


def _title(effect: Effect) -> str:
    if effect.is_difference:
        return f"Difference in {effect.method}"
    if effect.is_ratio:
        return "Relativities"
    return _TITLES.get(effect.method, capital(effect.method))


def finish_values(
    panels: Sequence[Panel], *, share: bool, across_labels: bool, log: bool
) -> tuple[Panel, ...]:
    """Settle each panel's range of values, and note what then runs off it."""
    if share:
        panels = share_values(panels, across_labels=across_labels)
    return tuple(map(noting_overflow, logarithmic(panels) if log else panels))


def regions_sheet(
    result: Regions,
    *,
    output: Any = None,
    centered: Centring = False,
    curves: int = 200,
    percentiles: bool = True,
    unsupported: bool = True,
    max_levels: int = MOST_LEVELS,
    sharey: bool = True,
    logx: bool | None = None,
) -> Sheet:
    """The curve of each region, and how much of the ICE curves' spread the splits explain."""
    sheet = effects_sheet(
        replace(result.effect, by=None, provenance=result.provenance),
        output=output,
        centered=centered,
        curves=curves,
        percentiles=percentiles,
        unsupported=unsupported,
        max_levels=max_levels,
        sharey=sharey,
        logx=logx,
    )
    if result.splits:
        finding = (
            f"the regions explain {spell_share(result.explained)} of the spread of the centred ICE curves"
        )
    elif result.effect.groups:
        finding = "the file does not record how much the regions explain"
    else:
        finding = "no split on another feature changes the shape of this curve"
    panels = tuple(replace(panel, notes=(finding, *panel.notes)) for panel in sheet.panels)
    return replace(sheet, title=f"Regions of {result.effect.label}", panels=panels)


def influence(effect: Effect, outputs: Sequence[int]) -> float:
    """How far the mean moves over the data; or single rows or groups, whose moves can cancel in it."""
    parts = [effect.values, *(group.values for group in effect.groups.values())]
    size = max(variation(values[list(outputs)], effect.counts) for values in parts)
    if effect.individual is None or not effect.individual.size:
        return size
    return max(size, float(effect.individual[list(outputs)].std(axis=-1).mean()))


def _drawable(effects: dict[Any, Effect], options: CurveOptions) -> tuple[dict[Any, Effect], list[str]]:
    """The effects that can be drawn with these options. An option that suits none of them is refused."""
    lines = [effect for effect in effects.values() if len(effect.axes) == 1]
    if options.interaction and len(lines) == len(effects):
        raise ValueError("interaction=True needs a pair of features, such as ('age', 'hours').")
    if options.color_by is not None and all(effect.individual is None for effect in lines):
        raise ValueError("color_by colours the curves of single rows, and there are none; use paribus.ice.")
    if options.centered and options.derivative:
        raise ValueError("centered and derivative are two views of the curves; pass one of them.")
    if options.centered and not lines:
        raise ValueError("centered needs a curve; for a surface, try interaction=True.")
    if not options.derivative:
        return effects, []
    sloped = {key: e for key, e in effects.items() if e in lines and e.axes[0].kind != "level"}
    if not sloped:
        raise ValueError("derivative=True needs a curve over numbers or dates; try centered=True.")
    return sloped, [] if len(sloped) == len(effects) else ["levels and pairs have no slope, and are left out"]


def _groups(effect: Effect, styles: Mapping[Hashable, Style]) -> dict[Style, Effect]:
    return {style: effect.groups[label] for label, style in styles.items() if label in effect.groups}


def _surfaces(
    effect: Effect, styles: Mapping[Hashable, Style], outputs: Sequence[int], options: CurveOptions
) -> list[Panel]:
    """A panel for each output and group."""
    provenance, panels = effect.provenance, []
    groups = {style.label: group for style, group in _groups(effect, styles).items()} or {"": effect}
    for output in outputs:
        parts = [
            (joined(name, output_name(provenance, output)), part, output) for name, part in groups.items()
        ]
        panels += surface_panels(parts, provenance.describe(provenance.outputs[output]), options)
    return panels


def _means(
    effect: Effect,
    groups: Mapping[Style, Effect],
    outputs: Sequence[int],
    options: CurveOptions,
    with_rows: bool,
) -> list[Series]:
    """The mean of each output, or of all rows and each group."""
    provenance, first = effect.provenance, outputs[0]
    quantiles = quantile_order(provenance.outputs, outputs)
    # Effects on quantiles, unlike the quantiles themselves, do not lie one above the other.
    if quantiles and effect.reference is None and not options.centered and not options.derivative:
        return fan_series(effect, quantiles, options.unsupported)
    if len(outputs) > 1:
        styles = {one: nth_style(n, output_name(provenance, one)) for n, one in enumerate(outputs)}
        return [mean_series(effect, one, style, options.unsupported) for one, style in styles.items()]
    name = "ALE" if effect.method == "ALE" else "partial dependence"
    name = "all rows" if groups else f"difference in {name}" if effect.is_difference else name
    if groups and np.isnan(effect.values).all():  # unknown, so it gets no entry in the legend
        name = ""
    pooled = Style(name, INK, 2.3) if groups or with_rows else Style(name, BLUE)
    return [
        mean_series(part, first, style, options.unsupported)
        for style, part in {pooled: effect, **groups}.items()
    ]


def _curves(
    given: Effect, styles: Mapping[Hashable, Style], outputs: Sequence[int], options: CurveOptions
) -> tuple[Panel, list[str]]:
    """A panel of curves or levels, and its remarks for the footer."""
    effect = given if options.derivative else divided(given)
    provenance, first, groups = effect.provenance, outputs[0], _groups(effect, styles)
    coords = coordinates_of(
        effect.axes,
        effect.values[first],
        options.max_levels,
        [effect.method == "ALE"],
        logx=options.logx,
        cut_tails=True,
        including=None if effect.rows is None else effect.rows.own,
    )
    rows, colours, footer = row_series(effect, first, coords, groups, options.curves, options.color_by)
    series = [*_means(effect, groups, outputs, options, bool(rows)), *rows]
    label = provenance.quantity if len(outputs) > 1 else provenance.describe(provenance.outputs[first])
    notes, reference = support_notes(effect, options.unsupported), effect.reference
    if options.centered:
        series, note = centred(series, coords, given, options.centered)
        label, notes, reference = f"change in {label}", [note, *notes], 0.0
    elif options.derivative:
        series = [differentiate(one, coords) for one in series]
        unit = "unit" if effect.axes[0].kind == "number" else coords.unit
        label, notes, reference = f"slope of {label}", [f"per {unit}", *notes], 0.0
    elif effect.method == "ALE":
        label = f"effect on {label}"
    if effect.interval is not None and series[0].interval is None:
        footer.append("the band of a sample is not drawn in this view")
    if options.percentiles and len(outputs) == 1 and not options.derivative and options.centered != "first":
        spreads = percentile_spreads(
            effect, first, centred=bool(options.centered), alone=not rows and not groups
        )
        series[0] = replace(series[0], spreads=spreads)
    panel = curve_panel(coords, series, label, weight_label(provenance), reference=reference)
    title = panel.title if len(outputs) > 1 else joined(panel.title, output_name(provenance, first))
    return replace(panel, title=title, notes=(*notes, *panel.notes), colours=colours), footer
