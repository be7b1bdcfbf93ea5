"""Fonts, widths and colours: those of the user's style sheet, and Paribus's own where that is silent."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties

from paribus.plots.draw.colours import Colour, Palette, are_default, choose_palette, line_styles, tint
from paribus.plots.draw.text import fallback_families
from paribus.plots.panels import Sheet

SMALLEST_FONT = 5.0  # points: what journals accept

_SMALL = 0.88  # of a font's size
_SIZE_KEYS = ("font.size", "axes.labelsize", "xtick.labelsize")
_FRAME_KEYS = (
    *("axes.grid", "axes.edgecolor", "axes.facecolor", "axes.linewidth", "axes.titlelocation"),
    *("axes.spines.top", "axes.spines.right", "axes.spines.left", "axes.titleweight"),
    *("xtick.direction", "xtick.top", "xtick.major.size", "xtick.minor.visible"),
)


@dataclass(frozen=True)
class DrawOptions:
    """What the user asked of the drawing, and the characters that its fonts must have."""

    legend: bool | str | None
    notes: bool | None
    color: Any
    characters: Collection[str]
    beside_formulas: Collection[str] = ()  # those of them in a text that has a formula


@dataclass(frozen=True, eq=False, kw_only=True)
class Theme:
    label: FontProperties
    tick: FontProperties
    title: FontProperties  # of a panel
    heading: FontProperties  # of the figure
    legend: FontProperties
    note: FontProperties
    line_width: float
    marker_size: float
    palette: Palette
    dashes_are_free: bool  # no series is dashed, so dashes can mark what is unrealistic
    own_frame: bool  # spines, ticks and grid are ours to choose
    own_sizes: bool  # so are the sizes of text and lines
    all_notes: bool  # even a narrow panel has those that fit
    roomy: bool = False  # the figure was sized to suit its panels, so their names and numbers all fit

    @property
    def em(self) -> float:
        """The size of the ticks' font, in points, which other lengths follow."""
        return self.tick.get_size_in_points()

    @property
    def muted(self) -> Colour:
        return tint(rcParams["text.color"], 0.65)


def choose_theme(sheet: Sheet, options: DrawOptions, ax: Axes | None, shrink: float = 1.0) -> Theme:
    """With the fonts of the user's Axes, or else of rcParams. Default sizes are scaled by `shrink`."""
    if ax is None:
        label = FontProperties(size=rcParams["axes.labelsize"], weight=rcParams["axes.labelweight"])
        title = FontProperties(size=rcParams["axes.titlesize"], weight=rcParams["axes.titleweight"])
        tick = FontProperties(size=rcParams["xtick.labelsize"])
    else:
        label, title = ax.xaxis.label.get_fontproperties(), ax.title.get_fontproperties()
        tick = ax.xaxis.majorTicks[0].label1.get_fontproperties()
    own_frame, own_sizes = ax is None and are_default(*_FRAME_KEYS), ax is None and are_default(*_SIZE_KEYS)
    scale = max(_SMALL * shrink, SMALLEST_FONT / rcParams["font.size"]) if own_sizes else 1.0
    # A text with a formula is set in the first font alone, which must therefore have its characters.
    leading = fallback_families(options.beside_formulas, label)[:1]
    families = [*leading, *label.get_family(), *fallback_families(options.characters, label)]

    def font(like: FontProperties, size: float | str | None = None, *, bold: bool = False) -> FontProperties:
        new = like.copy()
        if size is not None:
            new.set_size(size)
        new.set_size(new.get_size_in_points() * scale)
        new.set_family(families)
        if bold:
            new.set_weight("bold")
        return new

    em, palette = tick.get_size_in_points() * scale, choose_palette(sheet, options.color)
    heading = 1.4 * rcParams["font.size"] if own_sizes else rcParams["figure.titlesize"]
    return Theme(
        label=font(label),
        tick=font(tick),
        title=font(title, bold=own_frame),
        heading=font(title, heading, bold=own_frame),
        legend=font(tick, None if are_default("legend.fontsize") else rcParams["legend.fontsize"]),
        note=font(tick, max(_SMALL * em, min(em, 6.0)) / scale),  # text of 6 points has nothing to spare
        line_width=em / 4.6 if own_sizes and are_default("lines.linewidth") else rcParams["lines.linewidth"],
        marker_size=(0.6 if own_sizes else 0.45) * em
        if are_default("lines.markersize")
        else rcParams["lines.markersize"],
        palette=palette,
        dashes_are_free=not any(palette.appearance(style).dashed for style in line_styles(sheet)),
        own_frame=own_frame,
        own_sizes=own_sizes,
        all_notes=bool(options.notes),
    )
