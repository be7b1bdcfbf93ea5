"""Drawing one panel on an Axes. Its title, labels and notes are added by `labels`, once its size is known."""

from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.ticker import NullLocator
from matplotlib.transforms import Bbox, ScaledTranslation, TransformedBbox, blended_transform_factory

from paribus.plots.draw.colours import tint
from paribus.plots.draw.layers import draw_layer, rectangles
from paribus.plots.draw.text import width, wrap
from paribus.plots.draw.theme import Theme
from paribus.plots.draw.ticks import set_ticks
from paribus.plots.palette import GREY
from paribus.plots.panels import Band, Density, Line, Panel, Ruler

LONGEST_NAME = 19  # of a level, in font sizes

_TALLEST_BAR, _TALLEST_SCALED_BAR = 0.85, 0.75  # of the strip; a scale's number must clear the lowest tick
_GRID: dict[str, Any] = {"color": GREY, "alpha": 0.22, "linewidth": 0.6}
_NARROW = 18  # in font sizes: a narrower panel has no column of text beside it


@dataclass(eq=False)
class PanelAxes:
    """A panel on its Axes, with the text that is removed if it does not fit."""

    ax: Axes
    panel: Panel
    name_width: float  # the most that a level's name may take, in points
    colour_bar: Axes | None = None
    colour_bar_share: float = 1.0  # of the panel's height
    aside: list[Text] = field(default_factory=list)  # the numbers beside levels
    texts: list[Text] = field(default_factory=list)  # among the data
    peak: Text | None = None  # the height of the density's tallest bar

    @property
    def size(self) -> tuple[float, float]:
        """In points."""
        wide, high = np.multiply(self.ax.bbox.size, 72 / self.ax.figure.dpi)
        return wide, high


def strip_of(panel: Panel) -> float:
    """The share of the value axis that is given to the density."""
    return 0.0 if panel.density is None else 0.2 if panel.density.scaled else 0.15


def data_box(panel: Panel) -> Bbox:
    """The part of the Axes that the density leaves free, as shares."""
    strip = strip_of(panel)
    return Bbox.from_extents(0, 0, 1 - strip, 1) if panel.horizontal else Bbox.from_extents(0, strip, 1, 1)


def draw_panel(ax: Axes, panel: Panel, theme: Theme, *, colour_bar: bool) -> PanelAxes:
    drawn = PanelAxes(ax, panel, name_width=LONGEST_NAME * theme.em)
    if not theme.roomy:
        drawn.name_width = min(0.62 * drawn.size[0], drawn.name_width)
    strip = strip_of(panel)
    ax.set_autoscale_on(False)
    _scale(ax.xaxis, panel.x, strip if panel.horizontal else 0.0, theme)
    _scale(ax.yaxis, panel.y, 0.0 if panel.horizontal else strip, theme)
    if theme.own_frame:
        _frame(ax, panel, theme)
    if panel.cells is not None:
        ax.grid(False)
    shading = None if panel.colours is None else theme.palette.shading(panel.colours)
    clip = line_clip = TransformedBbox(data_box(panel), ax.transAxes)
    if panel.x.span[0] < panel.x.span[1] < np.inf:  # a line that is cut must stop short of the marks
        scale = Bbox.from_extents(panel.x.limits[0], strip, panel.x.span[1], 1)
        line_clip = TransformedBbox(scale, ax.get_xaxis_transform())
    for number, layer in enumerate(panel.layers):
        for artist in draw_layer(ax, layer, panel, theme, shading):
            artist.set(zorder=2 + number / (2 * len(panel.layers)), in_layout=False)
            artist.set_clip_box(line_clip if isinstance(layer, Line | Band) else clip)
            if isinstance(artist, Text):
                drawn.texts.append(artist)
    _guides(ax, panel)
    _densities(drawn, theme)
    # A later plot on this Axes keeps these limits in view, and not what runs off them.
    ax.ignore_existing_data_limits = True
    ax.update_datalim(np.transpose([panel.x.limits, panel.y.limits]))
    beside = _aside(drawn, theme)
    if colour_bar and shading is not None and panel.colours is not None:
        _colour_bar(drawn, panel.colours.ruler, shading, beside, theme)
    return drawn


def _scale(axis: Axis, ruler: Ruler, strip: float, theme: Theme) -> None:
    """Set the scale, ticks and limits. The limits reach on over the share `strip`, for the density."""
    ax = axis.axes
    upright = axis is ax.yaxis
    set_scale, set_limits = (ax.set_yscale, ax.set_ylim) if upright else (ax.set_xscale, ax.set_xlim)
    if ruler.log:
        set_scale("log")
    elif ruler.knee:
        set_scale("asinh", linear_width=ruler.knee)
    low, high = ruler.limits
    start, end = ruler.forward(ruler.limits)
    extra = (end - start) * strip / (1 - strip)
    if strip and upright:
        low = float(ruler.inverse(start - extra))
    elif strip:
        high = float(ruler.inverse(end + extra))
    set_limits((high, low) if upright and ruler.kind == "level" else (low, high))
    _ticks(axis, ruler, strip, theme)


def _ticks(axis: Axis, ruler: Ruler, strip: float, theme: Theme) -> None:
    set_ticks(axis, ruler, strip)
    axis.set_tick_params(labelfontfamily=theme.tick.get_family())
    if theme.own_sizes:
        axis.set_tick_params(labelsize=theme.em)
    if ruler.kind == "level" or ruler.marks:  # further ticks copy the first
        axis.majorTicks[0].label1.set_usetex(False)
    if theme.own_frame:
        length = 0.0 if ruler.kind == "level" else 0.3 * theme.em
        axis.set_tick_params(length=length, pad=0.55 * theme.em - length, color=GREY)
        axis.set_minor_locator(NullLocator())


def _frame(ax: Axes, panel: Panel, theme: Theme) -> None:
    """A base line and a faint grid."""
    ax.set_axisbelow(True)
    for side, spine in ax.spines.items():
        spine.set(visible=side == "bottom", edgecolor=GREY, in_layout=False)
    if panel.cells is None:
        ax.grid(True, axis="both" if panel.horizontal else "y", **_GRID)
        ax.yaxis.set_tick_params(length=0, pad=0.55 * theme.em)


def _guides(ax: Axes, panel: Panel) -> None:
    """The reference line, and those that set marks apart from the scale."""
    options: dict[str, Any] = {"color": GREY, "marker": "", "zorder": 1.5, "in_layout": False}
    options["linewidth"] = min(rcParams["axes.linewidth"], 0.8)
    reference = panel.reference
    if reference is not None and panel.value.limits[0] <= reference <= panel.value.limits[1]:
        (ax.axvline if panel.horizontal else ax.axhline)(reference, linestyle="-", **options)
    if panel.cells is None and panel.x.span[0] < panel.x.span[1]:
        for end in filter(np.isfinite, panel.x.span):
            ax.axvline(end, linestyle=":", **options)


def density_options(density: Density, theme: Theme) -> dict[str, Any]:
    """Grey bars; or where there are several sets of data, each in its series' colour and dash."""
    if density.style is None:
        strength = 0.5 if theme.palette.monochrome else 0.23  # in one hue, pale grey is that of the band
        return {"facecolor": tint(rcParams["text.color"], strength), "linewidth": 0}
    own = theme.palette.appearance(density.style)
    return {
        "facecolor": (own.colour, 0.18),
        "edgecolor": own.colour,
        "ls": own.dash,
        "lw": 0.3 * theme.line_width,
    }


def _densities(drawn: PanelAxes, theme: Theme) -> None:
    ax, panel = drawn.ax, drawn.panel
    if panel.density is None or not panel.density.tallest:
        return
    top = strip_of(panel) * (_TALLEST_SCALED_BAR if panel.density.scaled else _TALLEST_BAR)
    transform = ax.get_yaxis_transform() if panel.horizontal else ax.get_xaxis_transform()
    for density in (panel.density, *panel.other_densities):
        lengths = np.minimum(density.heights / density.tallest, 1) * top
        if panel.horizontal:
            path = rectangles(1 - lengths, 1, density.starts, density.ends)
        else:
            path = _outline(density.starts, density.ends, lengths)
        options = density_options(density, theme)
        ax.add_artist(PathPatch(path, transform=transform, snap=False, in_layout=False, **options))
    if panel.density.scaled and not panel.horizontal:
        tallest = panel.density.tallest
        peak = f"{tallest:,.0f}" if tallest >= 10 else f"{tallest:.2g}"
        drawn.peak = _beside(ax, peak, (0, top), "axes fraction", -0.55 * theme.em, "top", theme)
        ax.plot([0, 1], [top, top], transform=ax.transAxes, zorder=0.5, linestyle="-", marker="", **_GRID)


def _outline(starts: np.ndarray, ends: np.ndarray, heights: np.ndarray) -> Path:
    """Of upright bars, with no line between those that touch."""
    if not len(starts):
        return Path(np.zeros((0, 2)))
    touching = np.isclose(starts[1:] - ends[:-1], 0, atol=1e-9 * np.ptp(np.append(starts, ends)))
    before, after = np.append(False, touching), np.append(touching, False)
    x = np.column_stack([starts, starts, ends, ends])
    y = np.column_stack([np.where(before, heights, 0), heights, heights, np.where(after, heights, 0)])
    return Path(np.column_stack([x.ravel(), y.ravel()]))


def _beside(ax: Axes, text: str, point: Any, system: Any, offset: float, align: str, theme: Theme) -> Text:
    """Muted text that ends so many points to the right of a point."""
    options = {"ha": "right", "va": align, "color": theme.muted, "usetex": False, "annotation_clip": False}
    return ax.annotate(
        text, point, (offset, 0), system, "offset points", fontproperties=theme.note, **options
    )


def _aside(drawn: PanelAxes, theme: Theme) -> float:
    """Add the column of text beside the levels, if the panel can spare it, and return its width."""
    ax, panel = drawn.ax, drawn.panel
    if not panel.aside:
        return 0.0
    heading, *entries = panel.aside
    heading = wrap(heading, theme.note, 7 * theme.em)
    offset = max(width(text, theme.note) for text in (heading, *entries)) + 0.4 * theme.em
    names = min(max(width(name, theme.tick) for name in ("", *panel.y.names)), drawn.name_width)
    if not theme.roomy and 1.2 * drawn.size[0] - names - offset < _NARROW * theme.em:
        return 0.0
    drawn.aside.append(_beside(ax, heading, (1, 1), "axes fraction", offset, "bottom", theme))
    for row, entry in enumerate(entries):
        drawn.aside.append(_beside(ax, entry, (1, row), ax.get_yaxis_transform(), offset, "center", theme))
    return offset


def _colour_bar(drawn: PanelAxes, ruler: Ruler, shading: ScalarMappable, beside: float, theme: Theme) -> None:
    """In an inset, which follows its panel through any layout. It starts so many points `beside` that."""
    ax = drawn.ax
    if ruler.names:  # a few levels need no tall bar, though its label does need some length
        length = max(3.2 * theme.em * len(ruler.names), width(ruler.label, theme.label) + 2 * theme.em)
        drawn.colour_bar_share = min(length / drawn.size[1], 1)
    inches = ax.figure.dpi_scale_trans + ScaledTranslation(1, 0, cast(Any, ax.transAxes))
    bounds = (beside + 0.8 * theme.em) / 72, 1 - drawn.colour_bar_share, theme.em / 72, drawn.colour_bar_share
    drawn.colour_bar = ax.inset_axes(bounds, transform=blended_transform_factory(inches, ax.transAxes))
    Colorbar(drawn.colour_bar, shading)
    drawn.colour_bar.spines["outline"].set_visible(not theme.own_frame)
    drawn.colour_bar.yaxis.set_inverted(ruler.kind == "level")
    _ticks(drawn.colour_bar.yaxis, ruler, 0.0, theme)
