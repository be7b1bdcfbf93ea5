"""A panel that walks from the base value to one row's prediction, a SHAP value at a time."""

from numbers import Integral
from typing import Any

import numpy as np

from paribus.diagnostics.words import amount, column_of, level_name, spell_apart
from paribus.plots.build.formatting import output_name
from paribus.plots.build.limits import level_ruler, value_ruler
from paribus.plots.palette import BLUE, DISTINCT, GREY, INK
from paribus.plots.panels import Bars, Dots, Layer, Line, Panel, Style
from paribus.results.shap import ShapValues
from paribus.runtime.phrases import joined

_RAISES, _LOWERS = Style("raises it", DISTINCT[1]), Style("lowers it", BLUE)
_ENDS, _LINKS = Style("", INK), Style("", GREY, 0.8)


def find_row(result: ShapValues, row: Any) -> int:
    """From a row's position in X to its place among those explained."""
    if row is None and len(result.row_indices) == 1:
        return 0
    if isinstance(row, bool) or not isinstance(row, Integral):
        raise ValueError(f"row is {row!r}; a waterfall shows one row, so pass its position in X.")
    position = int(row) + result.provenance.total_rows if int(row) < 0 else int(row)
    places = np.flatnonzero(result.row_indices == position)
    if not len(places):
        raise ValueError(
            f"row {row} of X is not among the {len(result.row_indices):,} that were explained, which"
            f" row_indices lists; pass rows=[{row}] to shap_dependence."
        )
    return int(places[0])


def waterfall_panel(result: ShapValues, row: int, output: int, shown: list[int]) -> Panel:
    """`row` is a place among the rows explained. The features that are not `shown` share one bar."""
    values, base = result.values[output, row], result.base[output]
    if np.isnan(base):
        raise ValueError("A waterfall starts at the base value, which this file does not record.")
    shown = sorted(shown, key=lambda place: -abs(values[place]))
    rest = [place for place in range(len(values)) if place not in shown]
    if len(rest) == 1:
        shown, rest = shown + rest, []
    names, steps = [_name(result, place, row) for place in shown], values[shown]
    if rest:
        names, steps = [*names, f"{len(rest):,} other features"], np.append(steps, values[rest].sum())
    totals = base + np.concatenate([[0], np.cumsum(steps)])  # before the first step, and after each
    lines = np.arange(1.0, len(steps) + 1)

    downwards = np.arange(len(totals))[:, None] + [0, 1, np.nan]
    layers: list[Layer] = [Line(_LINKS, np.repeat(totals, 3), downwards.ravel())]
    for style, own in ((_RAISES, steps > 0), (_LOWERS, steps < 0)):
        if own.any():
            layers.append(Bars(style, totals[1:][own], lines[own], starts=totals[:-1][own], opacity=1.0))
    layers.append(Dots(_ENDS, totals[[0, -1]], np.array([0.0, len(totals)])))
    first, last = column_of(totals[[0, -1]])
    signed = [f"+{text}" if step > 0 else text for step, text in zip(steps, column_of(steps), strict=True)]
    provenance = result.provenance
    return Panel(
        value_ruler(provenance.describe(result.outputs[output]), [totals]),
        level_ruler("", ["base value", *names, "this row"]),
        tuple(layers),
        title=joined(f"row {result.row_indices[row]}", output_name(provenance, output)),
        notes=_on_response_scale(provenance.quantity, totals[-1]),
        aside=("", first, *signed, last),
    )


def _name(result: ShapValues, place: int, row: int) -> str:
    feature, cell = result.features[place], result.data[place].take(slice(row, row + 1))
    if feature.name in result.dropped:
        return feature.label
    if cell.missing[0]:
        return f"{feature.label} is missing"
    text = level_name(cell.values()[0]) if cell.kind == "level" else spell_apart(cell.values(), digits=5)[0]
    return f"{feature.label} = {text}"


def _on_response_scale(quantity: str, margin: float) -> tuple[str, ...]:
    if quantity == "log-odds":
        return (f"a probability of {amount(np.exp(-np.logaddexp(0, -margin)))}",)
    return (f"a prediction of {amount(np.exp(margin))}",) if quantity == "log of prediction" else ()
