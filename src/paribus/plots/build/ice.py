"""What ICE adds to a mean curve: the curves of single rows, and the percentiles of all."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from paribus.data.rows import sample_positions
from paribus.plots.build.choices import label_of
from paribus.plots.build.coordinates import Coordinates, colour_scale_of
from paribus.plots.build.series import Series, Spread
from paribus.plots.palette import BLUE, DISTINCT, SLATE, nth_style
from paribus.plots.panels import ColourScale, Style
from paribus.results.effects import Effect

_MOST_VERTICES = 500_000  # of a panel's lines; an exact grid can have 100,000 points


def row_series(
    effect: Effect, output: int, coords: Coordinates, groups: Mapping[Style, Effect], most: int, color_by: Any
) -> tuple[list[Series], ColourScale | None, list[str]]:
    """Some of the curves, their colour scale, and a remark for the footer.

    They take the colour of a column or of their group; a few chosen rows each have their own.
    """
    if effect.individual is None or effect.rows is None or not len(effect.rows) or not most:
        return [], None, []
    axis = effect.axes[0]
    drawn = sample_positions(len(effect.rows), min(most, max(_MOST_VERTICES // len(axis), 5)), 0)
    rows, values = effect.rows.take(drawn), effect.individual[output, drawn]
    own = None
    if rows.own is not None and effect.own_predictions is not None:
        own = np.array([coords.place(rows.own), effect.own_predictions[output, drawn]])
    complete = len(drawn) == (len(effect.rows) if rows.chosen else effect.provenance.n_rows)
    footer = [] if complete else [f"ICE curves for {len(drawn):,} of the rows"]
    plain = Series(Style("one row (ICE)", BLUE), axis, values, own=own)
    if color_by is not None:
        column = rows.find(color_by)
        colours, shades = colour_scale_of("" if column.name is None else label_of(column.name), column, False)
        return [replace(plain, shades=shades)], colours, footer
    if rows.chosen and len(rows) <= len(DISTINCT) and not groups:
        named = [
            Series(nth_style(n, f"row {row}"), axis, values[n], own=None if own is None else own[:, [n]])
            for n, row in enumerate(rows.index)
        ]
        return named, None, footer
    coloured = []
    for style, group in groups.items():
        if group.rows is not None and (members := np.isin(rows.index, group.rows.index)).any():
            marks = None if own is None else own[:, members]
            coloured.append(Series(replace(style, label=""), axis, values[members], own=marks))
    return coloured or [plain], None, footer


def percentile_spreads(effect: Effect, output: int, *, centred: bool, alone: bool) -> tuple[Spread, ...]:
    """From the lowest percentile to the highest, and so on inwards."""
    if effect.percentiles is None:
        return ()
    levels = effect.percentiles.levels
    values = (effect.percentiles.centred if centred else effect.percentiles.values)[:, output]
    return tuple(
        Spread(
            Style(f"middle {levels[-1 - n] - levels[n]}% of the rows", BLUE if alone else SLATE),
            values[[n, -1 - n]],
            opacity=0.15 * (n + 1),
        )
        for n in range(len(levels) // 2)
    )
