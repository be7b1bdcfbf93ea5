"""Drawing one panel on an Axes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import Collection
from matplotlib.colorbar import Colorbar
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.ticker import NullLocator
from matplotlib.transforms import Bbox, ScaledTranslation, Transform, TransformedBbox

from paribus.plots.draw.frames import BAR_GAP, BAR_WIDTH, GAP, Edge, Frame, strip_of
from paribus.plots.draw.layers import colour_map, draw_layer, rectangles
from paribus.plots.draw.text import LABEL, MUTED, NOTE, TICK, TITLE, height, plain, width
from paribus.plots.draw.ticks import RulerFormatter, RulerLocator, with_strip
from paribus.plots.palette import DENSITY, GREY
from paribus.plots.panels import Band, Line, Panel, Ruler

_GRID: dict[str, Any] = {"color": GREY, "alpha": 0.22, "linewidth": 0.6, "linestyle": "-"}
_FILL = 0.85  # of the strip, by its tallest bar


def draw_panel(ax: Axes, frame: Frame, *, own_figure: bool) -> None:
    panel = frame.panel
    strip = strip_of(panel)
    ax.set_autoscale_on(False)
    ax.set_axisbelow(True)
    for side, spine in ax.spines.items():
        spine.set(visible=side == "bottom", edgecolor=GREY, linewidth=0.8)
    _scale(ax, panel.x, False, strip * panel.horizontal)
    _scale(ax, panel.y, True, strip * (not panel.horizontal))
    gridded = panel.cells is None
    for axis, ruler, edge in ((ax.xaxis, panel.x, frame.x), (ax.yaxis, panel.y, frame.y)):
        upright, holds_values = axis is ax.yaxis, ruler is panel.value
        marked = ruler.kind != "level" and not (upright and gridded)
        axis.set_tick_params(
            gridOn=gridded and (holds_values or upright), **{f"grid_{k}": v for k, v in _GRID.items()}
        )
        _label(axis, ruler, edge, upright, strip * holds_values, marked)
    colours = None if panel.colours is None else colour_map(panel.colours)
    room = Bbox.from_extents(*((0, 0, 1 - strip, 1) if panel.horizontal else (0, strip, 1, 1)))
    clip = scale_clip = TransformedBbox(room, ax.transAxes)
    if (
        panel.x.span[0] < panel.x.span[1] < np.inf
    ):  # a line whose last bin is cut must stop short of the marks
        scale = Bbox.from_extents(panel.x.limits[0], strip, panel.x.span[1], 1)
        scale_clip = TransformedBbox(scale, ax.get_xaxis_transform())
    for number, layer in enumerate(panel.layers):
        for artist in draw_layer(ax, layer, panel, colours):
            if artist.axes is None:
                ax.add_collection(artist, autolim=False) if isinstance(artist, Collection) else ax.add_artist(
                    artist
                )
            artist.set_zorder(2 + number / (2 * len(panel.layers)))
            artist.set_clip_box(scale_clip if isinstance(layer, Line | Band) else clip)
    ax.update_datalim(np.array([panel.x.limits, panel.y.limits]).T)
    _guides(ax, panel)
    _density(ax, frame, strip)
    _headings(ax, frame)
    if colours is not None and panel.colours is not None and frame.bar is not None:
        ruler = panel.colours.ruler
        bar = Colorbar(_bar_axes(ax, frame.aside_width + BAR_GAP, frame.bar, own_figure), colours)
        bar.ax.spines["outline"].set_visible(False)
        _label(bar.ax.yaxis, ruler, frame.bar, True, 0, ruler.kind != "level")
        bar.ax.yaxis.set_inverted(ruler.kind == "level")


def _bar_axes(ax: Axes, distance: float, edge: Edge, own_figure: bool) -> Axes:
    """On the user's figure an inset, which follows its panel through whatever layout they apply."""
    inch = ax.figure.dpi / ax.bbox.width
    length = max(0.32 * len(edge.names), width(edge.label, LABEL)) if edge.names else np.inf
    share = min(length * ax.figure.dpi / ax.bbox.height, 1)
    bounds = (1 + distance * inch, 1 - share, BAR_WIDTH * inch, share)
    if not own_figure:
        return ax.inset_axes(bounds)
    return ax.figure.add_axes(
        Bbox.from_bounds(*bounds).transformed(ax.transAxes - ax.figure.transFigure).bounds
    )


def _shifted(ax: Axes, transform: Transform, x: float, y: float) -> Transform:
    """A transform moved by so many inches."""
    return transform + ScaledTranslation(x, y, ax.figure.dpi_scale_trans)


def _scale(ax: Axes, ruler: Ruler, upright: bool, strip: float) -> None:
    if ruler.log:
        (ax.set_yscale if upright else ax.set_xscale)("log")
    low, high = with_strip(ruler.limits, strip / (1 - strip), upright, ruler.log)
    (ax.set_ylim if upright else ax.set_xlim)(
        (high, low) if upright and ruler.kind == "level" else (low, high)
    )


def _label(axis: Axis, ruler: Ruler, edge: Edge, upright: bool, strip: float, marked: bool) -> None:
    axis.set_tick_params(
        length=2.5 * marked, pad=GAP * 72 + 1 - 2.5 * marked, labelsize=edge.size, color=GREY
    )
    axis.set_minor_locator(NullLocator())
    if ruler.kind == "level":
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if edge.slanted else {}
        axis.set_ticks(range(len(edge.names)), edge.names, **plain(edge.size, **slant))
    else:
        locator = RulerLocator(ruler, upright, strip)
        axis.set_major_locator(locator)
        axis.set_major_formatter(RulerFormatter(locator))
    axis.set_label_text(edge.label, **plain(LABEL))
    axis.labelpad = GAP * 72


def _guides(ax: Axes, panel: Panel) -> None:
    """The line at zero, and those that set marks apart from the scale."""
    look: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "zorder": 1.5, "marker": ""}
    if panel.zero and panel.value.limits[0] <= 0 <= panel.value.limits[1]:
        if panel.horizontal:
            ax.add_artist(Line2D([0, 0], [0, 1], transform=ax.get_xaxis_transform(), **look))
        else:
            ax.add_artist(Line2D([0, 1], [0, 0], transform=ax.get_yaxis_transform(), **look))
    if panel.cells is None and panel.x.span[0] < panel.x.span[1]:
        for end in filter(np.isfinite, panel.x.span):
            ax.add_artist(
                Line2D([end, end], [0, 1], transform=ax.get_xaxis_transform(), linestyle=":", **look)
            )


def _density(ax: Axes, frame: Frame, strip: float) -> None:
    density = frame.panel.density
    if density is None or not density.tallest:
        return
    lengths = np.minimum(density.heights / density.tallest, 1) * strip * _FILL
    if frame.panel.horizontal:
        path, transform = rectangles(1 - lengths, 1, density.starts, density.ends), ax.get_yaxis_transform()
    else:
        path, transform = rectangles(density.starts, density.ends, 0, lengths), ax.get_xaxis_transform()
    ax.add_artist(PathPatch(path, transform=transform, facecolor=DENSITY, linewidth=0, snap=False))
    if frame.peak:
        beside = _shifted(ax, ax.transAxes, -GAP, 0)
        top = strip * _FILL
        ax.text(0, top, frame.peak, transform=beside, **plain(TICK, ha="right", va="top", color=MUTED))
        ax.add_artist(Line2D([0, 1], [top, top], transform=ax.transAxes, zorder=0.5, **_GRID))


def _headings(ax: Axes, frame: Frame) -> None:
    if frame.notes:
        above = _shifted(ax, ax.transAxes, 0, GAP + frame.notes_height - height(frame.notes, NOTE))
        ax.text(0, 1, frame.notes, transform=above, **plain(NOTE, va="bottom", color=MUTED))
    pad = (GAP + frame.notes_height) * 72 + 0.4 * TITLE
    if frame.title:
        ax.set_title(frame.title, loc="left", y=1, pad=pad, **plain(TITLE, va="baseline", weight="bold"))
    if frame.aside:
        heading, *entries = frame.aside
        corner = _shifted(ax, ax.transAxes, frame.aside_width, 0)
        ax.text(1, 1, heading, transform=corner, **plain(NOTE, ha="right", va="bottom", color=MUTED))
        column = _shifted(ax, ax.get_yaxis_transform(), frame.aside_width, 0)
        look = plain(min(NOTE, frame.y.size), ha="right", va="center", color=MUTED)
        for row, entry in enumerate(entries):
            ax.text(1, row, entry, transform=column, **look)
