"""Fonts, widths and colours: those of the user's style sheet, and Paribus's own where that is silent."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib import colormaps, rcParams, rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import (
    AsinhNorm,
    Colormap,
    LinearSegmentedColormap,
    ListedColormap,
    LogNorm,
    Normalize,
    is_color_like,
    to_rgb,
)
from matplotlib.font_manager import FontProperties

from paribus.plots.draw.text import fallback_families
from paribus.plots.palette import DIVERGING, GREY, INK, SLATE
from paribus.plots.panels import Cells, ColourScale, Line, Sheet, Style

Colour = Any  # whatever matplotlib takes for one

SMALLEST_FONT = 5.0  # points: what journals accept

_MARKERS = {"circle": "o", "square": "s", "diamond": "D", "triangle": "^"}
_SHAPES = ("o", "s", "^", "D", "v", "P", "X", "*")
_DASHES = ("solid", "dashed", "dotted", "dashdot", (0, (7, 1.5)), (0, (4, 1, 1, 1, 1, 1)), (0, (1, 3)))
_SIZE_KEYS = ("font.size", "axes.labelsize", "xtick.labelsize")
_FRAME_KEYS = (
    *("axes.grid", "axes.edgecolor", "axes.facecolor", "axes.linewidth", "axes.titlelocation"),
    *("axes.spines.top", "axes.spines.right", "axes.spines.left", "axes.titleweight"),
    *("xtick.direction", "xtick.top", "xtick.major.size", "xtick.minor.visible"),
)


@dataclass(frozen=True)
class Choices:
    """What the user asked of the drawing, and the characters that its fonts must have."""

    legend: bool | str | None
    notes: bool | None
    color: Any
    characters: Collection[str]


@dataclass(frozen=True)
class Pen:
    colour: Colour
    dash: Any
    marker: str | None = None  # in place of the style's own


@dataclass(frozen=True, eq=False)
class Look:
    label: FontProperties
    tick: FontProperties
    title: FontProperties
    heading: FontProperties
    legend: FontProperties
    note: FontProperties
    line_width: float
    marker_size: float
    pens: Mapping[tuple[str, str], Pen]  # by a style's colour and dash
    colour_map: Colormap | None  # in place of the palette's scales
    monochrome: bool
    dashes_are_free: bool  # no series is dashed, so dashes can mark what is unrealistic
    own_frame: bool  # spines, ticks and grid are ours to choose
    all_notes: bool  # even a narrow panel has those that fit
    sizes_are_ours: bool  # the Axes were not made with these fonts

    @property
    def em(self) -> float:
        return self.tick.get_size_in_points()

    @property
    def muted(self) -> Colour:
        return tint(rcParams["text.color"], 0.65)

    def pen(self, style: Style) -> Pen:
        own = Pen(rcParams["text.color"] if style.colour == INK else style.colour, style.dash)
        pen = self.pens.get((style.colour, style.dash), own)
        return replace(pen, marker=pen.marker or _MARKERS[style.marker])

    def shading(self, scale: ColourScale) -> ScalarMappable:
        ruler = scale.ruler
        if ruler.kind == "level":
            chosen: Any = [self.pen(Style("", colour)).colour for colour in scale.colours]
            if self.monochrome and self.colour_map is not None:
                chosen = self.colour_map(np.linspace(1, 0, len(chosen)))
            colours: Colormap = ListedColormap(chosen)
        elif self.colour_map is None or (scale.colours == DIVERGING and _is_unchosen(self)):
            colours = LinearSegmentedColormap.from_list("", scale.colours)
        else:
            colours = self.colour_map
        norm = (
            LogNorm(*ruler.limits)
            if ruler.log
            else AsinhNorm(ruler.knee, *ruler.limits)
            if ruler.knee
            else Normalize(*ruler.limits)
        )
        return ScalarMappable(norm, colours.with_extremes(bad=GREY))


def _is_unchosen(look: Look) -> bool:
    """Whether the colour map is only the style sheet's general one, which has no middle for zero."""
    return not look.monochrome and look.colour_map == colormaps.get_cmap(rcParams["image.cmap"])


def tint(colour: Colour, strength: float) -> tuple[float, ...]:
    """A colour mixed with the background."""
    paper = rcParams["axes.facecolor"]
    background = np.array(to_rgb("white" if paper == "none" else paper))
    return tuple(background + strength * (np.array(to_rgb(colour)) - background))


def untouched(*keys: str) -> bool:
    return all(rcParams[key] == rcParamsDefault[key] for key in keys)  # type: ignore[index]


def choose_look(sheet: Sheet, choices: Choices, ax: Axes | None, shrink: float = 1.0) -> Look:
    """On the user's Axes its fonts serve. A new figure's may `shrink` to suit it, unless the user set any."""
    scale = 1.0
    if ax is None:
        label, tick = (FontProperties(size=rcParams[key]) for key in _SIZE_KEYS[1:])
        label.set_weight(rcParams["axes.labelweight"])
        title = FontProperties(size=rcParams["axes.titlesize"], weight=rcParams["axes.titleweight"])
        if untouched(*_SIZE_KEYS):
            scale = max(0.88 * shrink, SMALLEST_FONT / rcParams["font.size"])
    else:
        label, title = ax.xaxis.label.get_fontproperties(), ax.title.get_fontproperties()
        tick = ax.xaxis.majorTicks[0].label1.get_fontproperties()
    families = [*label.get_family(), *fallback_families(choices.characters, label)]
    own_frame = ax is None and untouched(*_FRAME_KEYS)

    def font(like: FontProperties, size: float | str | None = None, bold: bool = False) -> FontProperties:
        new = like.copy()
        if size is not None:
            new.set_size(size)
        new.set_size(new.get_size_in_points() * scale)
        new.set_family(families)
        if bold:
            new.set_weight("bold")
        return new

    em = tick.get_size_in_points() * scale
    smaller = max(0.88 * em, min(em, 6.0)) / scale
    pens, colour_map, monochrome = _colours(sheet, choices.color)
    lines = [la.style for panel in sheet.panels for la in panel.layers if isinstance(la, Line)]
    dashes = [pens.get((s.colour, s.dash), Pen(s.colour, s.dash)).dash for s in lines]
    return Look(
        label=font(label),
        tick=font(tick),
        title=font(title, bold=own_frame),
        heading=font(
            title, 1.4 * rcParams["font.size"] if own_frame else rcParams["figure.titlesize"], own_frame
        ),
        legend=font(tick, None if untouched("legend.fontsize") else rcParams["legend.fontsize"]),
        note=font(tick, smaller),
        line_width=em / 4.6 if untouched("lines.linewidth") else rcParams["lines.linewidth"],
        marker_size=0.6 * em if untouched("lines.markersize") else rcParams["lines.markersize"],
        pens=pens,
        colour_map=colour_map,
        monochrome=monochrome,
        dashes_are_free=all(dash in ("solid", "-") for dash in dashes),
        own_frame=own_frame,
        all_notes=bool(choices.notes),
        sizes_are_ours=scale != 1,
    )


def _colours(sheet: Sheet, color: Any) -> tuple[dict[tuple[str, str], Pen], Colormap | None, bool]:
    """Pens and a colour map from the option or the style sheet, and whether they have a single hue."""
    styles = [la.style for panel in sheet.panels for la in panel.layers if not isinstance(la, Cells)]
    scales = [panel.colours for panel in sheet.panels if panel.colours is not None]
    styles += [Style("", one) for scale in scales if scale.ruler.kind == "level" for one in scale.colours]
    series = list(dict.fromkeys((s.colour, s.dash) for s in styles if s.colour not in (INK, GREY, SLATE)))
    colour_map = None if untouched("image.cmap") else colormaps.get_cmap(rcParams["image.cmap"])
    if isinstance(color, Mapping):
        return _named_pens(styles, color), colour_map, False
    dashes: Sequence[Any] = ()
    if color is None:
        cycle = rcParams["axes.prop_cycle"].by_key()
        if untouched("axes.prop_cycle"):
            return {}, colour_map, False
        colours, dashes = cycle.get("color", [rcParams["text.color"]]), cycle.get("linestyle", ())
    elif is_color_like(color):
        colours = [color]
    elif isinstance(color, Colormap) or (isinstance(color, str) and color in colormaps):
        colour_map = colormaps.get_cmap(color)
        spread = np.arange(colour_map.N) if colour_map.N <= 20 else np.linspace(0, 0.85, len(series) or 1)
        colours = list(colour_map(spread))
    elif isinstance(color, list | tuple | np.ndarray) and len(color) and all(map(is_color_like, color)):
        colours = list(color)
    else:
        raise ValueError(
            f"color is {color!r}; pass a colour, a list of them, {{legend entry: colour}} or a colour map."
        )
    monochrome = len(colours) == 1 or all(np.ptp(to_rgb(colour)) < 0.02 for colour in colours)
    if monochrome and (colour_map is None or color is None or is_color_like(color)):
        colours = colours[:1]  # paler greys would look like the marking of what is unrealistic
        colour_map = LinearSegmentedColormap.from_list("", [tint(colours[0], 0.16), colours[0]])
    # A pooled curve is black and solid, so the series beside it start at the first dash.
    pooled = any(isinstance(la, Line) and la.style.colour == INK for p in sheet.panels for la in p.layers)
    lines = {
        (la.style.colour, la.style.dash) for p in sheet.panels for la in p.layers if isinstance(la, Line)
    }
    first = int(pooled and bool(lines & set(series)) and np.max(to_rgb(colours[0])) < 0.2)
    pens = {(SLATE, "solid"): Pen(GREY, "solid")}
    for number, key in enumerate(series, first):
        turn = number // len(colours)
        dash = dashes[number] if number < len(dashes) else _DASHES[turn % len(_DASHES)]
        marker = _SHAPES[number % len(_SHAPES)] if turn else None
        pens[key] = Pen(colours[number % len(colours)], dash, marker)
    return pens, colour_map, monochrome


def _named_pens(styles: Sequence[Style], colours: Mapping[Any, Colour]) -> dict[tuple[str, str], Pen]:
    """A group or class goes by its entry in the legend, or by its bare value."""
    pens = {}
    for name, colour in colours.items():
        if not is_color_like(colour):
            raise ValueError(f"color gives {name!r} the colour {colour!r}, which matplotlib does not know.")
        for style in styles:
            if style.label in (str(name), f"class {name}") or style.label.endswith(f": {name}"):
                pens[style.colour, style.dash] = Pen(colour, style.dash)
    return pens
