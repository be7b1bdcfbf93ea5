"""Colours and dashes: the user's choice, or their style sheet's, in place of those that a sheet names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np
from matplotlib import colormaps, rcParams, rcParamsDefault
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

from paribus.plots.palette import DIVERGING, EMPTY, GREY, INK, SLATE
from paribus.plots.panels import Cells, ColourScale, Line, Sheet, Style

Colour = Any  # whatever matplotlib takes for one
Key = tuple[str, str]  # a style's colour and dash, which all layers of one series share

_MARKERS = {"circle": "o", "square": "s", "diamond": "D", "triangle": "^"}
_SHAPES = ("o", "s", "^", "D", "v", "P", "X", "*")
_DASHES = ("solid", "dashed", "dotted", "dashdot", (0, (7, 1.5)), (0, (4, 1, 1, 1, 1, 1)), (0, (1, 3)))


@dataclass(frozen=True)
class Appearance:
    colour: Colour
    dash: Any
    marker: str | None = None  # in place of the style's own

    @property
    def dashed(self) -> bool:
        return self.dash not in ("solid", "-")


@dataclass(frozen=True, eq=False)
class Palette:
    """What replaces a sheet's own colours. Whatever it lacks is drawn as the sheet says."""

    of_series: Mapping[Key, Appearance] = field(default_factory=dict)
    sequential: Colormap | None = None
    diverging: Colormap | None = None
    monochrome: bool = False

    def appearance(self, style: Style) -> Appearance:
        own = Appearance(rcParams["text.color"] if style.colour == INK else style.colour, style.dash)
        appearance = self.of_series.get((style.colour, style.dash), own)
        return replace(appearance, marker=appearance.marker or _MARKERS[style.marker])

    def colour(self, style: Style) -> Colour:
        return self.appearance(style).colour

    def fill(self, style: Style) -> Colour:
        """Of markers and bars. In one hue, they are paler for a series whose line is dashed."""
        appearance = self.appearance(style)
        return tint(appearance.colour, 0.45) if self.monochrome and appearance.dashed else appearance.colour

    @property
    def empty(self) -> Colour:
        """Of cells with no data. In one hue, grey would be read as a value."""
        return tint(GREY, 0) if self.monochrome else EMPTY

    def shading(self, scale: ColourScale) -> ScalarMappable:
        ruler = scale.ruler
        colours = self.diverging if scale.colours == DIVERGING else self.sequential
        if ruler.kind == "level" and self.monochrome and colours is not None:
            colours = ListedColormap(colours(np.linspace(1, 0, len(scale.colours))))
        elif ruler.kind == "level":
            colours = ListedColormap([self.colour(Style("", colour)) for colour in scale.colours])
        elif colours is None:
            colours = LinearSegmentedColormap.from_list("", scale.colours)
        norm = Normalize(*ruler.limits)
        if ruler.log:
            norm = LogNorm(*ruler.limits)
        elif ruler.knee:
            norm = AsinhNorm(ruler.knee, *ruler.limits)
        return ScalarMappable(norm, colours.with_extremes(bad=GREY))


def tint(colour: Colour, strength: float) -> tuple[float, ...]:
    """A colour mixed with the background."""
    paper = rcParams["axes.facecolor"]
    background = np.array(to_rgb("white" if paper == "none" else paper))
    return tuple(background + strength * (np.array(to_rgb(colour)) - background))


def are_default(*keys: str) -> bool:
    """Whether the user's style leaves these rcParams as matplotlib has them."""
    return all(rcParams[cast(Any, key)] == rcParamsDefault[cast(Any, key)] for key in keys)


def line_styles(sheet: Sheet) -> list[Style]:
    return [layer.style for panel in sheet.panels for layer in panel.layers if isinstance(layer, Line)]


def choose_palette(sheet: Sheet, color: Any) -> Palette:
    """From the option `color`, or without it from the style sheet."""
    # A style sheet's colour map has no middle to stand for zero, so a diverging scale does not take it.
    palette = Palette(
        sequential=None if are_default("image.cmap") else colormaps.get_cmap(rcParams["image.cmap"])
    )
    if isinstance(color, Mapping):
        return replace(palette, of_series=_named(sheet, color))
    if color is None and are_default("axes.prop_cycle"):
        return palette
    if isinstance(color, Colormap) or (
        isinstance(color, str) and color in colormaps and not is_color_like(color)
    ):
        chosen = colormaps.get_cmap(color)
        places = np.arange(chosen.N) if chosen.N <= 20 else np.linspace(0, 0.85, len(_series(sheet)) or 1)
        return Palette(_cycled(sheet, list(chosen(places))), chosen, chosen)
    cycle = rcParams["axes.prop_cycle"].by_key() if color is None else {"color": _checked(color)}
    colours = cycle.get("color", [rcParams["text.color"]])
    grey = all(np.ptp(to_rgb(colour)) < 0.02 for colour in colours)
    if grey and color is None:
        colours = colours[:1]  # paler greys would look like the marking of what is unrealistic
    series = _cycled(sheet, colours, cycle.get("linestyle", ()))
    if color is not None and not _series(sheet):
        series[INK, "solid"] = Appearance(colours[0], "solid")
    if not grey and len(colours) > 1:
        return replace(palette, of_series=series)
    ramp = LinearSegmentedColormap.from_list("", [tint(colours[0], 0.16), colours[0]])
    return Palette(series, ramp, ramp, monochrome=True)


def _checked(color: Any) -> list[Colour]:
    if is_color_like(color):
        return [color]
    if isinstance(color, list | tuple | np.ndarray) and len(color) and all(map(is_color_like, color)):
        return list(color)
    raise ValueError(f"color is {color!r}; pass a colour, a list of them, {{group: colour}} or a colour map.")


def _styles(sheet: Sheet) -> list[Style]:
    styles = [la.style for panel in sheet.panels for la in panel.layers if not isinstance(la, Cells)]
    scales = [panel.colours for panel in sheet.panels if panel.colours is not None]
    return styles + [
        Style("", one) for scale in scales if scale.ruler.kind == "level" for one in scale.colours
    ]


def _series(sheet: Sheet) -> list[Key]:
    """Those that have a colour of their own, in the order in which they are drawn."""
    return list(
        dict.fromkeys((s.colour, s.dash) for s in _styles(sheet) if s.colour not in (INK, GREY, SLATE))
    )


def _cycled(sheet: Sheet, colours: Sequence[Colour], dashes: Sequence[Any] = ()) -> dict[Key, Appearance]:
    """The colours in turn, then again with another dash and marker."""
    # A pooled curve is black and solid, so lines beside it must not be both.
    drawn = {style.colour for style in line_styles(sheet)} - {GREY}
    taken = INK in drawn and len(drawn) > 1 and max(to_rgb(colours[0])) < 0.2
    palette: dict[Key, Appearance] = {(SLATE, "solid"): Appearance(GREY, "solid")}
    for number, key in enumerate(_series(sheet), 1 if taken else 0):
        turn, colour = divmod(number, len(colours))
        dash = dashes[number] if number < len(dashes) else _DASHES[turn % len(_DASHES)]
        palette[key] = Appearance(colours[colour], dash, _SHAPES[number % len(_SHAPES)] if turn else None)
    return palette


def _named(sheet: Sheet, colours: Mapping[Any, Colour]) -> dict[Key, Appearance]:
    """A series goes by its entry in the legend, or by the bare value of its group or class."""
    palette: dict[Key, Appearance] = {}
    for name, colour in colours.items():
        if not is_color_like(colour):
            raise ValueError(f"color gives {name!r} the colour {colour!r}, which matplotlib does not know.")
        for style in _styles(sheet):
            if str(name) in (style.label, style.label.removeprefix("class "), *style.label.split(": ", 1)):
                palette[style.colour, style.dash] = Appearance(colour, style.dash)
    return palette
