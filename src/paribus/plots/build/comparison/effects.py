"""Sheets that overlay the curves of several results, and set their surfaces side by side."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import replace
from typing import Any

import numpy as np

from paribus.plots.build.choices import (
    MOST_LEVELS,
    MOST_PANELS,
    Centring,
    CurveOptions,
    choose_features,
    key_of,
)
from paribus.plots.build.comparison.common import (
    common_features,
    common_footer,
    common_interval,
    common_outputs,
    common_text,
    parts_of,
)
from paribus.plots.build.comparison.densities import are_equal, with_densities
from paribus.plots.build.coordinates import Coordinates, coordinates_of
from paribus.plots.build.curves import curve_panel, mean_series, support_notes, unknown_support
from paribus.plots.build.effects import finish_values, influence
from paribus.plots.build.formatting import own_notes, trimming, weight_label
from paribus.plots.build.series import Series, centred, value_at
from paribus.plots.build.steps import divided
from paribus.plots.build.surfaces import Part, surface_panels
from paribus.plots.palette import BLUE, nth_style
from paribus.plots.panels import Density, Panel, Sheet, Style
from paribus.results.effects import Effect, Effects
from paribus.results.uncertainty import Uncertainty
from paribus.runtime.phrases import series_of


def compare_effects(
    named: Mapping[str, Effect | Effects],
    *,
    features: Any = None,
    top: int | None = None,
    output: Any = None,
    centered: Centring = False,
    unsupported: bool = True,
    max_levels: int = MOST_LEVELS,
    sharey: bool = True,
    logx: bool | None = None,
    log: bool | None = None,
    folds: bool = False,
) -> Sheet:
    """A panel for each feature and output that all results have. `folds` draws their mean and range alone."""
    options = CurveOptions(centered=centered, unsupported=unsupported, max_levels=max_levels, logx=logx)
    outputs = common_outputs(named, output)
    common = common_features({name: parts_of(result) for name, result in named.items()})
    chosen, remarks = choose_features(
        {key: _in_order_of(key, effects) for key, effects in common.items()},
        features,
        top,
        lambda effects: max(influence(e, range(len(e.values))) for e in effects.values()),
        MOST_PANELS // len(outputs),
    )
    panels = []
    for effects in chosen:
        _check_kinds(effects)
        notes = common_text(
            {name: "; ".join(own_notes(e.provenance, named[name].provenance)) for name, e in effects.items()}
        )
        for label, places in outputs:
            parts = [(*item, place) for item, place in zip(effects.items(), places, strict=True)]
            if len(parts[0][1].axes) == 1:
                made = [_overlay(parts, label, options, folds)]
            else:
                made = surface_panels([(name, divided(one), n) for name, one, n in parts], label, options)
            panels += [panel.with_notes(notes) for panel in made]
    drawn = [effect for effects in chosen for effect in effects.values()]
    are_ratios = all(effect.reference == 1 for effect in drawn)
    if log is None:
        log = are_ratios and not centered
    methods = dict.fromkeys("ALE" if effect.method == "ALE" else "partial dependence" for effect in drawn)
    remarks += _remarks(drawn, bool(centered)) + unknown_support(drawn, unsupported)
    return Sheet(
        f"Comparison of {'relativities' if are_ratios else series_of(list(methods))}",
        finish_values(panels, share=sharey, across_labels=drawn[0].provenance.of_classes, log=log),
        (*common_footer(named), *remarks),
        interval=_range_of(named) if folds else common_interval(named),
    )


def _range_of(fits: Sized) -> str:
    return f"range of {len(fits)} fits"


def _remarks(drawn: Sequence[Effect], centered: bool) -> list[str]:
    remarks = []
    lines = [effect for effect in drawn if len(effect.axes) == 1]
    if len({effect.method == "ALE" for effect in drawn}) > 1:
        if lines and not centered:
            remarks.append("on a common level: ALE is shifted to the mean of partial dependence")
        if len(lines) < len(drawn):
            remarks.append("on a common level: surfaces show the interaction only")
    if any(effect.groups or effect.individual is not None for effect in drawn):
        remarks.append("means over all rows only")
    return remarks + trimming(axis for effect in drawn for axis in effect.axes)


def _in_order_of(key: Any, effects: Mapping[str, Effect]) -> dict[str, Effect]:
    return {
        name: effect if key_of(effect) == key else effect.transposed() for name, effect in effects.items()
    }


def _measure(effect: Effect) -> str:
    if effect.is_difference:
        return "differences"
    return "plain values" if effect.base is None else "ratios" if effect.is_ratio else "changes from a base"


def _check_kinds(effects: Mapping[str, Effect]) -> None:
    if len(set(map(_measure, effects.values()))) > 1:
        listing = ", ".join(f"{name} holds {_measure(effect)}" for name, effect in effects.items())
        raise ValueError(f"results are on different scales: {listing}. Treat each the same way.")
    kinds = {name: " × ".join(axis.kind for axis in effect.axes) for name, effect in effects.items()}
    if len(set(kinds.values())) > 1:
        listing = ", ".join(f"a {kind} in {name}" for name, kind in kinds.items())
        label = next(iter(effects.values())).label
        raise ValueError(f"results: {label} is {listing}. Pass the same categorical= to each.")


def _overlay(parts: Sequence[Part], label: str, options: CurveOptions, folds: bool) -> Panel:
    effects = [divided(effect) for _, effect, _ in parts]
    series = [
        mean_series(effect, place, nth_style(number, name), options.unsupported)
        for number, (effect, (name, _, place)) in enumerate(zip(effects, parts, strict=True))
    ]
    is_ale = [effect.method == "ALE" for effect in effects]
    coords = coordinates_of(
        [one.axis for one in series],
        series[0].values,
        options.max_levels,
        is_ale,
        logx=options.logx,
        cut_tails=True,
    )
    anchor = 0 if all(is_ale) else is_ale.index(False)
    notes, reference = support_notes(effects[anchor], options.unsupported), effects[anchor].reference
    if options.centered:
        series, note = centred(series, coords, parts[0][1], options.centered)
        label, notes, reference = f"change in {label}", [note, *notes], 0.0
    elif all(is_ale):
        label = f"effect on {label}"
    else:
        series = [
            _shifted_to(s, series[anchor], coords) if ale else s
            for s, ale in zip(series, is_ale, strict=True)
        ]
    weight = weight_label(effects[0].provenance)
    panel = curve_panel(
        coords, [_pooled(series, coords)] if folds else series, label, weight, reference=reference
    )
    densities = {one.style: _density(one, coords, weight) for one in series}
    if not folds and not _same_data(effects, list(densities.values())):
        panel = with_densities(panel, densities)
    return replace(panel, notes=(*notes, *panel.notes))


def _density(series: Series, coords: Coordinates, weight: str) -> Density:
    if coords.rows is None:
        return coords.histogram(series.axis, weight)
    return coords.weighted_by(series.axis).level_density(weight)[0]


def _same_data(effects: Sequence[Effect], densities: Sequence[Density]) -> bool:
    """Results on different grids have different histograms of the same rows."""
    if all(are_equal(densities[0], density) for density in densities):
        return True
    records = {(effect.provenance.data_fingerprint, effect.provenance.weights) for effect in effects}
    same_grid = all(np.array_equal(effect.grid[0], effects[0].grid[0]) for effect in effects)
    return len(records) == 1 and bool(effects[0].provenance.data_fingerprint) and not same_grid


def _pooled(series: Sequence[Series], coords: Coordinates) -> Series:
    """The mean of the series and their range, at the points of the first."""
    places = coords.place(series[0].axis.column)
    values = np.array([value_at(one, coords, places) for one in series])
    mean = values.mean(axis=0)
    band = Uncertainty.of_replicates(mean, values, source="folds", interval=_range_of(series))
    style = Style("mean of the fits", BLUE)
    return replace(
        series[0], style=style, values=mean, interval=np.array([band.lower, band.upper]), uncertainty=band
    )


def _shifted_to(series: Series, anchor: Series, coords: Coordinates) -> Series:
    """Shift a series so that its mean over the data is the anchor's."""
    gaps = anchor.values - value_at(series, coords, coords.place(anchor.axis.column))
    known = np.isfinite(gaps)
    weights = anchor.axis.weights[known]
    shift = np.average(gaps[known], weights=weights if weights.any() else None) if known.any() else 0.0
    interval = None if series.interval is None else series.interval + shift
    return replace(series, values=series.values + shift, interval=interval)
