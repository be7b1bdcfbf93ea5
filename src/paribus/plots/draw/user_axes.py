"""A sheet on the user's Axes, whose style it keeps."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast
from weakref import WeakKeyDictionary

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.gridspec import GridSpec
from matplotlib.layout_engine import (
    ConstrainedLayoutEngine,
    LayoutEngine,
    PlaceHolderLayoutEngine,
    TightLayoutEngine,
)
from matplotlib.legend import Legend
from matplotlib.transforms import ScaledTranslation

from paribus.plots.build.limits import extent
from paribus.plots.draw.axes import PanelAxes
from paribus.plots.draw.grid import draw_panels, finish_panels, without_repeated_title
from paribus.plots.draw.legends import Entries, legend_entries, legend_inside, make_legend, signature
from paribus.plots.draw.text import wrap
from paribus.plots.draw.theme import DrawOptions, Theme, choose_theme
from paribus.plots.panels import Panel, Sheet

_LEGEND_SHARE = 0.27  # of the height of the panel or figure that it is put under, at most
_LOWEST = 5  # in font sizes: a legend gives way before it squeezes a panel to less
_MARGINS = ("left", "right", "bottom", "top", "wspace", "hspace")
# Margins that an earlier plot set, and that a later one on the same figure may therefore change.
_OUR_MARGINS: WeakKeyDictionary[Figure, list[float]] = WeakKeyDictionary()


def draw_on_axes(sheet: Sheet, axes: Sequence[Axes], options: DrawOptions) -> Figure:
    """The rest of the figure is the user's, so the footer joins the first panel's notes."""
    figure = axes[0].get_figure(root=True)
    assert figure is not None
    theme = choose_theme(sheet, options, axes[0])
    panels = [
        _widened(without_repeated_title(panel), ax) for ax, panel in zip(axes, sheet.panels, strict=True)
    ]
    panels[0] = replace(panels[0], notes=(*panels[0].notes, *sheet.footer))
    if sheet.title and len(panels) == 1:
        panels[0] = replace(panels[0], title=sheet.title)
    elif sheet.title:
        title = wrap(sheet.title, theme.heading, axes[0].figure.bbox.width * 0.95 * 72 / figure.dpi, 2)
        axes[0].figure.suptitle(title, fontproperties=theme.heading, usetex=False)
    drawn = draw_panels(axes, panels, theme)
    engine = _layout_for(figure)
    if engine is not None:
        engine.execute(figure)
    _add_legend(sheet, drawn, theme, options.legend, engine)
    notes = finish_panels(drawn, theme)
    if engine is None:
        for ax, inset in notes.items():
            if _collides(inset.xaxis.label, figure, ax):
                inset.remove()
    elif engine is not figure.get_layout_engine():  # the figure's own runs again when it is drawn
        for _ in range(2):  # ticks change with the first
            engine.execute(figure)
        _OUR_MARGINS[figure] = _margins(figure)
    return figure


def _layout_for(figure: Figure) -> LayoutEngine | None:
    """The figure's own engine; or, if nobody has placed its Axes, a tight layout for this once.

    A constrained one would move the Axes off their grid, and so spoil a later `tight_layout`.
    """
    engine = figure.get_layout_engine()
    if engine is not None and not isinstance(engine, PlaceHolderLayoutEngine):
        return engine
    defaults = [rcParams[cast(Any, f"figure.subplot.{side}")] for side in _MARGINS]
    if figure.subfigs or _margins(figure) not in (defaults, _OUR_MARGINS.get(figure)):
        return None
    for ax in figure.axes:
        spec = ax.get_subplotspec()
        grid = None if spec is None else spec.get_topmost_subplotspec().get_gridspec()
        if not isinstance(grid, GridSpec) or grid.locally_modified_subplot_params() or not ax.get_in_layout():
            return None
    return TightLayoutEngine(pad=0.6)


def _margins(figure: Figure) -> list[float]:
    return [getattr(figure.subplotpars, side) for side in _MARGINS]


def _widened(panel: Panel, ax: Axes) -> Panel:
    """Keep in view what the Axes already holds, or those that share an axis with it."""
    if panel.cells is not None:
        return panel
    if panel.horizontal and ax.has_data():
        raise ValueError(
            "ax already holds a plot, whose rows these levels would relabel; use paribus.compare."
        )
    rulers = [panel.x, panel.y]
    for number, shared in enumerate([ax.get_shared_x_axes(), ax.get_shared_y_axes()]):
        ruler, others = rulers[number], filter(Axes.has_data, shared.get_siblings(ax))
        held = np.ravel([other.dataLim.get_points()[:, number] for other in others])
        if ruler.kind != "level":
            rulers[number] = replace(
                ruler, limits=extent([ruler.limits, held[held > 0] if ruler.log else held])
            )
    return replace(panel, x=rulers[0], y=rulers[1])


def _add_legend(
    sheet: Sheet,
    drawn: Sequence[PanelAxes],
    theme: Theme,
    legend: bool | str | None,
    engine: LayoutEngine | None,
) -> None:
    """Where the user says; or else in a free corner, below the panels, or nowhere."""
    entries, figure = legend_entries(sheet, theme, density=False), drawn[0].ax.get_figure(root=True)
    assert figure is not None
    if legend is None:  # one plain curve needs no key, nor does what an earlier plot's legend explains
        plain = len(entries) == 1 and not sheet.interval and not any(panel.colours for panel in sheet.panels)
        shown = {line for other in figure.findobj(Legend) for line in (other.get_gid() or "").split("\n")}
        legend = not plain and not set(signature(entries).split("\n")) <= shown
    if not legend or not entries:
        return
    if isinstance(legend, str):
        make_legend(drawn[0].ax, entries, theme, 0.8 * drawn[0].size[0], ncols=1, loc=legend)
    elif legend_inside(drawn, entries, theme) is None:
        _legend_below(drawn, entries, theme, engine)
        if engine is not None:
            engine.execute(figure)


def _legend_below(
    drawn: Sequence[PanelAxes], entries: Entries, theme: Theme, engine: LayoutEngine | None
) -> None:
    """Under a lone panel at the bottom, or under the figure; and else nowhere."""
    ax, figure = drawn[-1].ax, drawn[-1].ax.figure
    under_figure = engine is not None and not figure.legends and not figure.get_supxlabel()
    spec = ax.get_subplotspec()
    if not under_figure or (len(drawn) == 1 and spec is not None and spec.is_last_row()):
        depth = ax.bbox.y0 - (ax.xaxis.get_tightbbox() or ax.bbox).y0
        below = ax.transAxes + ScaledTranslation(0, -depth / figure.dpi, figure.dpi_scale_trans)
        anchor = {"bbox_to_anchor": (0.5, 0), "bbox_transform": below, "borderaxespad": 0.4}
        legend = make_legend(ax, entries, theme, drawn[-1].size[0], loc="upper center", **anchor)
        small = legend.get_window_extent().height <= _LEGEND_SHARE * ax.bbox.height
        if small and (engine is not None or not _collides(legend, figure, ax)):
            return
        legend.remove()
    if not under_figure:
        return
    constrained = isinstance(engine, ConstrainedLayoutEngine)
    length = figure.bbox.width * 72 / figure.dpi - 2 * theme.em
    legend = make_legend(
        figure, entries, theme, length, loc=f"{'outside ' if constrained else ''}lower center"
    )
    needed = legend.get_window_extent().height * 72 / figure.dpi
    share = needed / (figure.bbox.height * 72 / figure.dpi)
    if share > _LEGEND_SHARE or min(one.size[1] for one in drawn) * (1 - 1.5 * share) < _LOWEST * theme.em:
        legend.remove()
    elif not constrained:
        # A tight layout ignores a figure's legend, but does make room for blank text under the lowest labels.
        bottom = min(other.bbox.y0 for other in figure.axes)
        for other in (other for other in figure.axes if np.isclose(other.bbox.y0, bottom)):
            offset = (0, -needed - 0.5 * theme.em)
            other.annotate(" ", (0.5, 0), offset, other.xaxis.label, "offset points", va="bottom", fontsize=1)


def _collides(artist: Artist, figure: Any, own: Axes) -> bool:
    """Whether it leaves the figure or reaches another Axes, where no layout can make room."""
    box = artist.get_window_extent()
    others = [ax.get_tightbbox() for ax in figure.axes if ax is not own and not ax.bbox.overlaps(own.bbox)]
    inside = figure.bbox.count_contains(box.corners()) == 4
    return not inside or bool(box.count_overlaps(list(filter(None, others))))
