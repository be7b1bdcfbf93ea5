"""Panels as the plain data that the page's script draws."""

from dataclasses import dataclass, fields, is_dataclass, replace
from math import floor, log10
from typing import Any

import numpy as np

from paribus.data.axes import Axis
from paribus.plots.build.coordinates import continuous_coordinates
from paribus.plots.panels import WEAK, Density, Dots, Panel, Scatter, Sheet, Traces
from paribus.reporting.axes import HistogramBars
from paribus.reporting.tables import cell

Chart = dict[str, Any]

_SLIMMEST, _WIDEST = 0.004, 0.03  # the bar of a single value, as a share of the ruler
_TINY = 1e-15  # a range that rounding by powers of ten would blur


@dataclass(frozen=True, eq=False)
class Histogram(Density):
    """Bars that differ in width. Their heights are weights, which the script draws as areas."""

    names: tuple[str, ...] = ()


def charts_of(sheet: Sheet, view: str, heading: str = "", **row_fields: Any) -> list[Chart]:
    """`view` is the switch that shows them, and `row_fields` go into the CSV lines of their single rows."""
    charts = []
    for panel in sheet.panels:
        footer = list(sheet.footer)
        if sheet.interval and any(isinstance(one, Dots) and one.lower is not None for one in panel.layers):
            footer.append(f"whiskers: {sheet.interval}")
        chart = {**_plain(panel), "view": view, "heading": heading or panel.title, "footer": footer}
        # Whether ALE is the remedy is for the findings to say, which have seen it.
        chart["notes"] = [note.removesuffix(": prefer ALE") for note in panel.notes]
        if row_fields:
            # The script writes those lines from what it draws, so that the page carries no other rows.
            chart["fields"] = {name: cell(value) for name, value in row_fields.items()}
            chart["cells"] = [cell(name) for name in panel.y.names]
        charts.append(chart)
    return charts


def with_histogram(panel: Panel, axis: Axis, bars: HistogramBars | None) -> Panel:
    """With the strata's histogram in place of its own, whose bars can count single rows."""
    if panel.density is None or panel.horizontal:
        return panel
    if bars is None or not len(bars.weights):
        return replace(panel, density=None, other_densities=())
    coords = replace(continuous_coordinates(axis.label, [axis.column]), ruler=panel.x)
    starts, ends = coords.place(bars.starts), coords.place(bars.ends)
    single = starts == ends
    gaps = np.diff(np.sort(panel.x.forward(starts[single]))) / np.ptp(panel.x.forward(panel.x.limits))
    slim = coords.bars_at(starts, float(np.clip(0.8 * gaps.min(initial=1), _SLIMMEST, _WIDEST)))
    low, high = np.clip(panel.x.limits, *panel.x.span)
    middles = starts / 2 + ends / 2
    kept = np.where(bars.starts.missing, single, (low <= middles) & (middles <= high))
    starts, ends = np.where(single, slim, [starts, ends])[:, kept]
    names = tuple(name for name, keep in zip(bars.names, kept, strict=True) if keep)
    histogram = Histogram(panel.density.label, starts, ends, bars.weights[kept], tallest=0.0, names=names)
    return replace(panel, density=histogram, other_densities=())


def with_bar_names(panel: Panel, names: tuple[str, ...]) -> Panel:
    """For a panel with an equal bar under each bin, so that a bar's hover gives its bin's range."""
    bars = panel.density
    if bars is None or panel.horizontal or len(bars.heights) != len(names):
        return panel
    return replace(panel, density=Histogram(**vars(bars), names=names))


def _plain(value: Any, digits: int = 6) -> Any:
    if isinstance(value, str):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype.kind == "f":
            return _rounded(value, digits)
        return (value.astype(int) if value.dtype == bool else value).tolist()
    if isinstance(value, tuple | list):
        return [_plain(item, digits) for item in value]
    if isinstance(value, float | np.floating):
        return float(value) if np.isfinite(value) else None
    if not is_dataclass(value):
        return value.item() if isinstance(value, np.generic) else value
    digits = 4 if isinstance(value, Traces | Scatter | Density) else digits
    parts = {field.name: getattr(value, field.name) for field in fields(value)}
    parts = {name: part for name, part in parts.items() if part is not None and part is not False}
    if "strength" in parts:
        parts["weak"] = parts.pop("strength") < WEAK
    if isinstance(value, Traces):  # all lines share their places along the feature
        parts |= {n: parts[n][0] for n in "xy" if (parts[n] == parts[n][0]).all() and len(parts[n]) > 1}
    return {"type": type(value).__name__, **{name: _plain(part, digits) for name, part in parts.items()}}


def _rounded(values: np.ndarray, digits: int) -> Any:
    """Short numbers that keep this many digits of the array's range, with None for what cannot be drawn."""
    is_finite = np.isfinite(values)
    short = np.where(is_finite, values, 0).astype(float)
    size = float(np.ptp(short[is_finite])) if is_finite.any() else 0.0
    if size > _TINY:  # a lone value stays whole, since its axis may be very short
        short = short.round(max(digits - floor(log10(size)), 0))
    if (short == short.round()).all() and np.abs(short).max(initial=0) < 2**53:
        short = short.astype(np.int64)
    return np.ma.array(short, mask=~is_finite).tolist() if not is_finite.all() else short.tolist()
