"""Sheets that overlay the curves of several results, and set their surfaces side by side."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import replace
from typing import Any

import numpy as np

from paribus.plots.build.choices import MOST_LEVELS, MOST_PANELS, choose_features
from paribus.plots.build.comparison.common import (
    common_features,
    common_footer,
    common_interval,
    common_outputs,
    common_text,
)
from paribus.plots.build.comparison.densities import are_equal, with_densities
from paribus.plots.build.coordinates import Coordinates, coordinates_of
from paribus.plots.build.curves import curve_panel, mean_series, support_notes, unknown_support
from paribus.plots.build.effects import by_key, finish_values, influence, key_of
from paribus.plots.build.formatting import own_notes, series_of, trimming, weight_label
from paribus.plots.build.series import Centring, Series, centre, value_at, zero_note, zero_place
from paribus.plots.build.steps import divided
from paribus.plots.build.surfaces import surface_panels
from paribus.plots.palette import BLUE, nth_style
from paribus.plots.panels import Density, Panel, Sheet, Style
from paribus.results.effects import Effect, Effects
from paribus.results.uncertainty import Uncertainty
from paribus.runtime.checks import check_choice

Part = tuple[str, Effect, int]  # a result's name, its effect, and the position of an output in that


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
    check_choice("centered", centered, (False, True, "first"))
    outputs = common_outputs(named, output)
    common = common_features(
        {name: {key_of(e): e for e in by_key(one).values()} for name, one in named.items()}
    )
    chosen, remarks = choose_features(
        {key: _aligned(key, effects) for key, effects in common.items()},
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
                made = [_overlay(parts, label, centered, unsupported, max_levels, logx, folds)]
            else:
                parts = [(name, divided(effect), place) for name, effect, place in parts]
                made = surface_panels(
                    parts,
                    label,
                    interaction=False,
                    unsupported=unsupported,
                    grey=True,
                    max_levels=max_levels,
                    logx=logx,
                )
            panels += [replace(panel, notes=(*panel.notes, *notes)) for panel in made]
    drawn = [effect for effects in chosen for effect in effects.values()]
    are_ratios = all(effect.reference == 1 for effect in drawn)
    if log is None:
        log = are_ratios and not centered
    methods = dict.fromkeys("ALE" if effect.method == "ALE" else "partial dependence" for effect in drawn)
    return Sheet(
        f"Comparison of {'relativities' if are_ratios else series_of(list(methods))}",
        finish_values(panels, share=sharey, across_labels=drawn[0].provenance.of_classes, log=log),
        (
            *common_footer(named),
            *remarks,
            *_remarks(drawn, bool(centered)),
            *unknown_support(drawn, unsupported),
        ),
        interval=_range_of(named) if folds else common_interval(named),
    )


def _range_of(fits: Sized) -> str:
    return f"range of {len(fits)} fits"


def _remarks(drawn: Sequence[Effect], centred: bool) -> list[str]:
    remarks = []
    lines = [effect for effect in drawn if len(effect.axes) == 1]
    if len({effect.method == "ALE" for effect in drawn}) > 1:
        if lines and not centred:
            remarks.append("on a common level: ALE is shifted to the mean of partial dependence")
        if len(lines) < len(drawn):
            remarks.append("on a common level: surfaces show the interaction only")
    if any(effect.groups or effect.individual is not None for effect in drawn):
        remarks.append("means over all rows only")
    return remarks + trimming(axis for effect in drawn for axis in effect.axes)


def _aligned(key: Any, effects: Mapping[str, Effect]) -> dict[str, Effect]:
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


def _overlay(
    parts: Sequence[Part],
    label: str,
    centered: Centring,
    unsupported: bool,
    max_levels: int,
    logx: bool | None,
    folds: bool,
) -> Panel:
    effects = [divided(effect) for _, effect, _ in parts]
    series = [
        mean_series(effect, place, nth_style(number, name), unsupported)
        for number, (effect, (name, _, place)) in enumerate(zip(effects, parts, strict=True))
    ]
    is_ale = [effect.method == "ALE" for effect in effects]
    coords = coordinates_of(
        [one.axis for one in series], series[0].values, max_levels, is_ale, logx=logx, cut_tails=True
    )
    anchor = 0 if all(is_ale) else is_ale.index(False)
    notes, reference = support_notes(effects[anchor], unsupported), effects[anchor].reference
    if centered:
        first = parts[0][1]
        place = zero_place(coords, first.axes[0], first.default_base[0], centered)
        series = [centre(one, coords, place) for one in series]
        label, notes, reference = f"change in {label}", [zero_note(coords, place), *notes], 0.0
    elif all(is_ale):
        label = f"effect on {label}"
    else:
        series = [
            _level(s, series[anchor], coords) if ale else s for s, ale in zip(series, is_ale, strict=True)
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
    places = coords.place(series.axis.column)
    placed = np.isfinite(places)
    weights = np.bincount(places[placed].astype(int), series.axis.weights[placed], len(coords.rows))
    return replace(coords, weights=weights).level_density(weight)[0]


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


def _level(series: Series, anchor: Series, coords: Coordinates) -> Series:
    """Shift a series so that its mean over the data is the anchor's."""
    gaps = anchor.values - value_at(series, coords, coords.place(anchor.axis.column))
    known = np.isfinite(gaps)
    weights = anchor.axis.weights[known]
    shift = np.average(gaps[known], weights=weights if weights.any() else None) if known.any() else 0.0
    interval = None if series.interval is None else series.interval + shift
    return replace(series, values=series.values + shift, interval=interval)
