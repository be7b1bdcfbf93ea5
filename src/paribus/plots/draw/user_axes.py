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
    theme, legend = choose_theme(sheet, options, axes[0]), options.legend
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

    lay_out = (lambda _: None) if engine is None else engine.execute
    lay_out(figure)
    entries = legend_entries(sheet, theme, density=False)
    # One plain curve needs no key.
    lone = len(entries) == 1 and not sheet.interval and all(panel.colours is None for panel in panels)
    wanted = not lone and not _shown_already(figure, entries) if legend is None else legend
    if isinstance(legend, str) and entries:
        make_legend(axes[0], entries, theme, 0.8 * drawn[0].size[0], ncols=1, loc=legend)
    elif entries and wanted and legend_inside(drawn, entries, theme) is None:
        _legend_below(drawn, entries, theme, engine)
        lay_out(figure)
    insets = finish_panels(drawn, theme)
    if engine is not None and engine is not figure.get_layout_engine():  # its own runs again when it is drawn
        for _ in range(2):  # ticks change with the first
            lay_out(figure)
        _OUR_MARGINS[figure] = _margins(figure)
    for inset in insets if engine is None else ():
        if _collides(inset.xaxis.label, figure, next(ax for ax in axes if inset in ax.child_axes)):
            inset.remove()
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
    rulers = []
    for number, (ruler, shared) in enumerate(
        [(panel.x, ax.get_shared_x_axes()), (panel.y, ax.get_shared_y_axes())]
    ):
        held = [
            other.dataLim.get_points()[:, number] for other in shared.get_siblings(ax) if other.has_data()
        ]
        held = [ends[ends > 0] if ruler.log else ends for ends in held]
        rulers.append(
            ruler if ruler.kind == "level" else replace(ruler, limits=extent([np.array(ruler.limits), *held]))
        )
    return replace(panel, x=rulers[0], y=rulers[1])


def _shown_already(figure: Figure, entries: Entries) -> bool:
    """Whether an earlier plot on this figure has a legend that says it all."""
    shown = {line for legend in figure.findobj(Legend) for line in (legend.get_gid() or "").split("\n")}
    return set(signature(entries).split("\n")) <= shown


def _legend_below(
    drawn: Sequence[PanelAxes], entries: Entries, theme: Theme, engine: LayoutEngine | None
) -> None:
    """Under a lone panel at the bottom, or under the figure; and else nowhere."""
    ax, page = drawn[-1].ax, drawn[-1].ax.figure
    under_figure = engine is not None and not page.legends and not page.get_supxlabel()
    spec = ax.get_subplotspec()
    if not under_figure or (len(drawn) == 1 and spec is not None and spec.is_last_row()):
        depth = ax.bbox.y0 - (ax.xaxis.get_tightbbox() or ax.bbox).y0
        below = ax.transAxes + ScaledTranslation(0, -depth / page.dpi, page.dpi_scale_trans)
        anchor = {"bbox_to_anchor": (0.5, 0), "bbox_transform": below, "borderaxespad": 0.4}
        legend = make_legend(ax, entries, theme, drawn[-1].size[0], loc="upper center", **anchor)
        small = legend.get_window_extent().height <= _LEGEND_SHARE * ax.bbox.height
        if small and (engine is not None or not _collides(legend, page, ax)):
            return
        legend.remove()
    if not under_figure:
        return
    constrained = isinstance(engine, ConstrainedLayoutEngine)
    length = page.bbox.width * 72 / page.dpi - 2 * theme.em
    legend = make_legend(page, entries, theme, length, loc=f"{'outside ' if constrained else ''}lower center")
    needed = legend.get_window_extent().height * 72 / page.dpi
    share = needed / (page.bbox.height * 72 / page.dpi)
    if share > _LEGEND_SHARE or min(one.size[1] for one in drawn) * (1 - 1.5 * share) < _LOWEST * theme.em:
        legend.remove()
    elif not constrained:
        # A tight layout ignores a figure's legend, but does make room for blank text under the lowest labels.
        bottom = min(other.bbox.y0 for other in page.axes)
        for other in (other for other in page.axes if np.isclose(other.bbox.y0, bottom)):
            offset = (0, -needed - 0.5 * theme.em)
            other.annotate(" ", (0.5, 0), offset, other.xaxis.label, "offset points", va="bottom", fontsize=1)


def _collides(artist: Artist, figure: Any, own: Axes) -> bool:
    """Whether it leaves the figure or reaches another Axes, where no layout can make room."""
    box = artist.get_window_extent()
    others = [ax.get_tightbbox() for ax in figure.axes if ax is not own and not ax.bbox.overlaps(own.bbox)]
    return figure.bbox.count_contains(box.corners()) < 4 or bool(
        box.count_overlaps(list(filter(None, others)))
    )
