"""A sheet of monotonicity tests: the mean curve, the worst row's, and the steps at which rows go wrong."""

from dataclasses import replace
from typing import Any

import numpy as np

from paribus.diagnostics.words import amount, spell_apart, spell_share
from paribus.plots.build.choices import MOST_LEVELS, by_key, choose_features
from paribus.plots.build.coordinates import Coordinates, continuous_coordinates, coordinates_of
from paribus.plots.build.curves import curve_panel
from paribus.plots.build.formatting import own_notes, weight_label
from paribus.plots.build.series import Series
from paribus.plots.palette import BLUE, DISTINCT, INK
from paribus.plots.panels import Density, Panel, Sheet, Style
from paribus.results.monotonicity import Monotonicity, MonotonicityCheck

_MEAN = Style("mean of all rows", INK)
_WORST_ROW = Style("worst row", BLUE, 1.4)
_WORST_STEP = Style("its worst step", DISTINCT[1], marker="diamond")


def monotonicity_sheet(
    result: Monotonicity | MonotonicityCheck,
    *,
    features: Any = None,
    top: int | None = None,
    max_levels: int = MOST_LEVELS,
    logx: bool | None = None,
) -> Sheet:
    """A panel for each feature. With `top`, those that most rows violate come first."""
    chosen, footer = choose_features(by_key(result), features, top, lambda check: check.share)
    panels = [
        _panel(check, max_levels, logx).with_notes(own_notes(check.provenance, result.provenance))
        for check in chosen
    ]
    return Sheet("Monotonicity", tuple(panels), (str(result.provenance), *footer))


def _panel(check: MonotonicityCheck, max_levels: int, logx: bool | None) -> Panel:
    axis, worst, provenance = check.axis, check.worst, check.provenance
    if axis.kind == "level":
        coords = coordinates_of([axis], None, max_levels)
    else:  # without weights, so that no end is cut off for having few rows: a violation can lie anywhere
        coords = continuous_coordinates(axis.label, [axis.column], logx=logx)
    label = provenance.describe(provenance.outputs[0] if worst is None else worst.output)
    series = [Series(_MEAN, axis, check.mean)]
    if worst is None or check.worst_curve is None:
        panel = curve_panel(coords, series, label, weight_label(provenance))
        return replace(panel, title=f"{axis.label}, {check.required}: holds")
    ends = np.isin(axis.values, [worst.start, worst.end])
    series += [
        Series(_WORST_ROW, axis, check.worst_curve),
        Series(_WORST_STEP, axis, np.where(ends, check.worst_curve, np.nan), form="dots"),
    ]
    panel = curve_panel(coords, series, label, weight_label(provenance))
    start, end = spell_apart(axis.values[ends])
    where = f"at {end}" if axis.steps else f"from {start} to {end}"
    verb = "rises" if worst.change > 0 else "falls"
    note = f"row {worst.row} {verb} by {amount(abs(worst.change))} {where}"
    return replace(
        panel,
        title=f"{axis.label}, {check.required}: fails for {spell_share(check.share)}",
        notes=(note, *panel.notes),
        density=panel.density if coords.rows is not None else _violations(check, coords),
    )


def _violations(check: MonotonicityCheck, coords: Coordinates) -> Density:
    """A bar at each step, as tall as the percentage of rows that go the wrong way there."""
    places, wrong = coords.place(check.axis.column), check.step_shares > 0
    starts = coords.bars_at((places[1:] if check.axis.steps else places[:-1])[wrong], 0.006)[0]
    ends, heights = coords.bars_at(places[1:][wrong], 0.006)[1], 100 * check.step_shares[wrong]
    tallest = float(heights.max(initial=0)) or 100.0
    return Density(
        "% of rows that fail at a step", starts, ends, heights, tallest, scaled=True, of_data=False
    )
