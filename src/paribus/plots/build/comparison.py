"""A sheet that overlays several results."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from paribus.plots.build.choices import MOST_LEVELS, MOST_PANELS, choose_features, choose_outputs
from paribus.plots.build.curves import (
    Centring,
    Series,
    centre,
    curve_panel,
    mean_series,
    support_notes,
    value_at,
)
from paribus.plots.build.effects import by_key, influence, key_of
from paribus.plots.build.rulers import share_values
from paribus.plots.build.steps import divided
from paribus.plots.build.surfaces import surface_panels
from paribus.plots.build.tracks import Track, track_of
from paribus.plots.build.words import own_notes, series_of, trimming, weight_label
from paribus.plots.palette import nth_style
from paribus.plots.panels import Panel, Sheet
from paribus.results.effects import Effect, Effects
from paribus.runtime.checks import check_choice

Compared = Mapping[Any, Effect | Effects] | Sequence[Effect | Effects]

_UNSPECIFIC = {"prediction", "margin"}  # all that is known of a bare function, whatever it returns


def comparison_sheet(
    results: Compared,
    *,
    features: Any = None,
    top: int | None = None,
    output: Any = None,
    centered: Centring = False,
    unsupported: bool = True,
    max_levels: int = MOST_LEVELS,
    sharey: bool = True,
) -> Sheet:
    """A panel for each feature and output that all results have. Surfaces stand side by side."""
    check_choice("centered", centered, (False, True, "first"))
    named = _named(results)
    outputs = _common_outputs(named, output)
    own = {name: {key_of(e): divided(e) for e in by_key(result).values()} for name, result in named.items()}
    common = {
        key: {name: effects[key] for name, effects in own.items()}
        for key in next(iter(own.values()))
        if all(key in effects for effects in own.values())
    }
    if not common:
        listing = "; ".join(f"{name} has {list(effects)[:8]}" for name, effects in own.items())
        raise ValueError(f"results have no feature in common: {listing}. Compute the same features for each.")
    chosen, footer = choose_features(
        common,
        features,
        top,
        lambda effects: max(influence(e, range(len(e.values))) for e in effects.values()),
        MOST_PANELS // len(outputs),
    )
    panels = []
    for effects in chosen:
        _check_kinds(effects)
        notes = [
            f"{name}: {note}"
            for name, effect in effects.items()
            for note in own_notes(effect.provenance, named[name].provenance)
        ]
        for label, places in outputs:
            parts = [(*item, place) for item, place in zip(effects.items(), places, strict=True)]
            if len(parts[0][1].axes) == 1:
                made = [_overlay(parts, label, centered, unsupported, max_levels)]
            else:
                made = surface_panels(
                    parts, label, interaction=False, unsupported=unsupported, grey=True, max_levels=max_levels
                )
            panels += [replace(panel, notes=(*panel.notes, *notes)) for panel in made]
    drawn = [effect for effects in chosen for effect in effects.values()]
    lines = [effect for effect in drawn if len(effect.axes) == 1]
    if len({effect.method == "ALE" for effect in drawn}) > 1:
        if lines and not centered:
            footer.append("on a common level: ALE is shifted to the mean of partial dependence")
        if len(lines) < len(drawn):
            footer.append("on a common level: surfaces show the interaction only")
    if any(effect.standard_error is not None for effect in lines) and not centered:
        footer.append("with 95% intervals")
    if any(effect.groups or effect.individual is not None for effect in drawn):
        footer.append("means over all rows only")
    records = {name: str(result.provenance) for name, result in named.items()}
    alike = len(set(records.values())) == 1
    footer = [text if alike else f"{name}: {text}" for name, text in records.items()] + footer
    footer += trimming(axis for effect in drawn for axis in effect.axes)
    if sharey:
        panels = share_values(panels, across_labels=drawn[0].provenance.of_classes)
    methods = dict.fromkeys("ALE" if effect.method == "ALE" else "partial dependence" for effect in drawn)
    title = f"Comparison of {series_of(list(methods))}"
    return Sheet(title, tuple(panels), tuple(dict.fromkeys(footer)))


def _named(results: Compared) -> dict[str, Effect | Effects]:
    if isinstance(results, Effects) or not isinstance(results, Mapping | list | tuple):
        raise TypeError(f"results is a {type(results).__name__}; pass {{name: result}} or a list of results.")
    items = list(results.values() if isinstance(results, Mapping) else results)
    if not items:
        raise ValueError("results is empty; pass {name: result} or a list of results.")
    for item in items:
        if not isinstance(item, Effect | Effects):
            raise TypeError(
                f"results holds a {type(item).__name__}; pass results of partial_dependence, ice or ale."
            )
    if isinstance(results, Mapping):
        return dict(zip(map(str, results), items, strict=True))
    for names in (
        [item.provenance.model for item in items],
        [item.method for item in items],
        [f"{number}: {item.provenance.model}, {item.method}" for number, item in enumerate(items, 1)],
    ):
        if len(set(names)) == len(items):
            break
    return dict(zip(names, items, strict=True))


def _common_outputs(named: Mapping[str, Effect | Effects], output: Any) -> list[tuple[str, list[int]]]:
    """For each output to draw: what its values are, and its position in each result."""
    records = [result.provenance for result in named.values()]
    quantities = {record.quantity for record in records}
    if len(quantities - _UNSPECIFIC) > 1 or (len(quantities) > 1 and len({r.scale for r in records}) > 1):
        listing = ", ".join(f"{name} is {r.provenance.quantity} ({r.scale})" for name, r in named.items())
        raise ValueError(f"results are on different scales: {listing}. Compute them with the same scale=.")
    if all(len(record.outputs) == 1 for record in records):
        choose_outputs(records[0].outputs, output)
        labels = dict.fromkeys(record.describe() for record in records)
        return [(" / ".join(labels), [0] * len(records))]
    common: list[Hashable] = [one for one in records[0].outputs if all(one in r.outputs for r in records)]
    if not common:
        listing = "; ".join(f"{name} has {list(result.outputs)}" for name, result in named.items())
        raise ValueError(f"results have no output in common: {listing}.")
    chosen = [common[place] for place in choose_outputs(common, output)]
    return [(records[0].describe(one), [record.outputs.index(one) for record in records]) for one in chosen]


def _check_kinds(effects: Mapping[str, Effect]) -> None:
    kinds = {name: " × ".join(axis.kind for axis in effect.axes) for name, effect in effects.items()}
    if len(set(kinds.values())) > 1:
        listing = ", ".join(f"a {kind} in {name}" for name, kind in kinds.items())
        label = next(iter(effects.values())).label
        raise ValueError(f"results: {label} is {listing}. Pass the same categorical= to each.")


def _overlay(
    parts: Sequence[tuple[str, Effect, int]], label: str, centered: Centring, unsupported: bool, most: int
) -> Panel:
    series = [
        mean_series(effect, place, nth_style(number, name), unsupported)
        for number, (name, effect, place) in enumerate(parts)
    ]
    relative = [effect.method == "ALE" for _, effect, _ in parts]
    track = track_of([one.axis for one in series], series[0].values, most, relative)
    anchor = relative.index(False) if not all(relative) else 0
    notes = support_notes(parts[anchor][1], unsupported)
    if centered:
        series, remarks = centre(series, track, centered)
        label, notes = f"change in {label}", remarks + notes
    elif all(relative):
        label = f"effect on {label}"
    else:
        series = [_level(s, series[anchor], track) if r else s for s, r in zip(series, relative, strict=True)]
    panel = curve_panel(track, series, label, weight_label(parts[0][1].provenance))
    return replace(panel, notes=(*notes, *panel.notes), zero=bool(centered) or all(relative))


def _level(series: Series, anchor: Series, track: Track) -> Series:
    """Shift a series so that its mean over the data is the anchor's."""
    gaps = anchor.values - value_at(series, track, track.place(anchor.axis.column))
    known = np.isfinite(gaps)
    weights = anchor.axis.weights[known]
    shift = np.average(gaps[known], weights=weights if weights.any() else None) if known.any() else 0.0
    interval = None if series.interval is None else series.interval + shift
    return replace(series, values=series.values + shift, interval=interval)
