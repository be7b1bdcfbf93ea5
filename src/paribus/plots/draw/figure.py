"""Drawing a sheet: on a figure of its own, or on the user's Axes."""

from collections.abc import Collection
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import is_math_text
from matplotlib.figure import Figure
from matplotlib.legend import Legend

from paribus.plots.draw.new_figure import draw_on_new_figure
from paribus.plots.draw.text import literal
from paribus.plots.draw.theme import DrawOptions
from paribus.plots.draw.user_axes import draw_on_axes
from paribus.plots.panels import Sheet
from paribus.plots.relabel import rewritten
from paribus.runtime.checks import check_choice, check_count


def draw(
    sheet: Sheet,
    *,
    ax: Any = None,
    ncols: int | None = None,
    figsize: Any = None,
    legend: bool | str | None = None,
    notes: bool | None = None,
    color: Any = None,
    markup: Collection[str] = (),
) -> Figure:
    """`markup` holds the user's own texts, in which formulas are drawn as such."""
    check_choice("legend", legend, (None, True, False, *Legend.codes))
    characters: set[str] = set()
    beside_formulas: set[str] = set()

    def protect(text: str) -> str:
        protected = literal(text, markup)
        characters.update(text)
        if is_math_text(protected):
            beside_formulas.update(text)
        return protected

    sheet = rewritten(sheet, protect, protect, protect)
    options = DrawOptions(
        legend=legend, notes=notes, color=color, characters=characters, beside_formulas=beside_formulas
    )
    if ax is None:
        columns = None if ncols is None else check_count("ncols", ncols)
        return draw_on_new_figure(sheet, columns, _checked_size(figsize), options)
    if ncols is not None or figsize is not None:
        raise ValueError("ncols and figsize shape a new figure; leave them out when passing ax.")
    axes = list(np.ravel(np.array(ax, object)))
    if not all(isinstance(one, Axes) for one in axes):
        raise TypeError(f"ax is a {type(ax).__name__}; pass a matplotlib Axes, or a list of them.")
    if len(axes) < len(sheet.panels):
        raise ValueError(
            f"ax has {len(axes)} Axes, and this plot has {len(sheet.panels)} panels; pass one for each,"
            " or draw fewer with options such as features=, output= or kind=."
        )
    return draw_on_axes(sheet, axes[: len(sheet.panels)], options)


def _checked_size(figsize: Any) -> tuple[float, float] | None:
    if figsize is None:
        return None
    size = np.asarray(figsize)
    if size.shape != (2,) or size.dtype.kind not in "iuf" or not (np.isfinite(size) & (size > 1)).all():
        raise ValueError(f"figsize is {figsize!r}; pass a width and a height in inches, such as (8, 5).")
    return float(size[0]), float(size[1])
