"""Drawing each kind of layer, and its entry in the legend."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import LinearSegmentedColormap, ListedColormap, Normalize
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path

from paribus.plots.draw.text import NOTE, ink, plain
from paribus.plots.palette import DENSITY, EMPTY, GREY, INK
from paribus.plots.panels import (
    WEAK,
    Band,
    Bars,
    Cells,
    ColourScale,
    Dots,
    Layer,
    Line,
    Panel,
    Scatter,
    Style,
    Traces,
)

_MARKERS = {"circle": ("o", 5.5), "square": ("s", 5), "diamond": ("D", 4.5), "triangle": ("^", 6)}
_FADED: dict[str, Any] = {"alpha": 0.45, "linestyle": (0, (2, 1.2))}
_HATCHED: dict[str, Any] = {"hatch": "////", "edgecolor": (1, 1, 1, 0.7), "linewidth": 0}
_UNREALISTIC = "mostly unrealistic rows"


def colour_map(scale: ColourScale) -> ScalarMappable:
    levels = scale.ruler.kind == "level"
    colours = (
        ListedColormap(scale.colours) if levels else LinearSegmentedColormap.from_list("", scale.colours)
    )
    return ScalarMappable(Normalize(*scale.ruler.limits), colours.with_extremes(bad=GREY))


def draw_layer(ax: Axes, layer: Layer, panel: Panel, colours: ScalarMappable | None) -> list[Artist]:
    """Artists that are yet to be added to the Axes."""
    match layer:
        case Line():
            return _line(layer)
        case Band():
            return _band(layer)
        case Dots():
            return _dots(layer, panel)
        case Traces():
            return _traces(layer, panel, colours)
        case Scatter():
            return _scatter(ax, layer, colours)
        case Cells():
            assert colours is not None
            return _cells(ax, layer, colours)


def rectangles(left: Any, right: Any, bottom: Any, top: Any) -> Path:
    corners = np.array(np.broadcast_arrays(left, bottom, right, bottom, right, top, left, top), float)
    return Path.make_compound_path_from_polys(corners.T.reshape(-1, 4, 2))


def _pen(style: Style, *, line: bool, markers: bool) -> dict[str, Any]:
    marker, size = _MARKERS[style.marker]
    return {
        "color": ink(style.colour),
        "linewidth": style.width,
        "linestyle": style.dash if line else "none",
        "marker": marker if markers else "",
        "markersize": size * (0.7 if line else 1),
        "markeredgewidth": 1.0,
        "markeredgecolor": ink(style.colour),
        "label": style.label,
    }


def _weak(layer: Line | Dots | Cells) -> np.ndarray:
    return np.zeros(1, bool) if layer.strength is None else layer.strength < WEAK


def _coloured(cells: Cells) -> np.ndarray:
    return np.asarray(np.isfinite(cells.values) & (True if cells.empty is None else ~cells.empty))


def _line(layer: Line) -> list[Artist]:
    pen = _pen(layer.style, line=True, markers=layer.markers)
    pen["drawstyle"] = "steps-post" if layer.steps else "default"
    weak = _weak(layer)
    if not weak.any():
        return [Line2D(layer.x, layer.y, **pen)]
    strong = np.where(weak, np.nan, layer.y)
    faded, pen["label"] = pen | _FADED, ""
    return [Line2D(layer.x, layer.y, **faded), Line2D(layer.x, strong, **pen)]


def _stepped(x: np.ndarray, y: np.ndarray, steps: bool) -> np.ndarray:
    """(..., vertices, 2)"""
    if steps:
        x, y = np.repeat(x, 2, axis=-1)[..., 1:], np.repeat(y, 2, axis=-1)[..., :-1]
    return np.stack([x, y], axis=-1)


def _band(layer: Band) -> list[Artist]:
    known = np.isfinite(layer.lower) & np.isfinite(layer.upper)
    runs = np.split(np.arange(len(known)), np.flatnonzero(np.diff(known)) + 1)
    sides = [
        [_stepped(layer.x[run], side[run], layer.steps) for side in (layer.lower, layer.upper)]
        for run in runs
        if known[run[0]]
    ]
    outlines = [np.concatenate([lower, upper[::-1]]) for lower, upper in sides]
    colour = ink(layer.style.colour)
    return [PolyCollection(outlines, facecolors=colour, alpha=0.2, linewidths=0, label=layer.style.label)]


def _dots(layer: Dots, panel: Panel) -> list[Artist]:
    artists: list[Artist] = []
    bars = isinstance(layer, Bars)
    if bars:
        path = rectangles(0, layer.x, layer.y - 0.33, layer.y + 0.33)
        artists.append(PathPatch(path, facecolor=layer.style.colour, linewidth=0, alpha=0.85))
    if layer.lower is not None and layer.upper is not None:
        ends = np.stack([layer.lower, layer.upper], axis=1)
        ends = np.maximum(ends, panel.value.limits[0]) if panel.value.log else ends
        place = np.repeat((layer.y if panel.horizontal else layer.x)[:, None], 2, axis=1)
        segments = np.stack([ends, place] if panel.horizontal else [place, ends], axis=-1)
        colour = ink(INK if bars else layer.style.colour)
        artists.append(LineCollection(list(segments), colors=colour, linewidths=1.1))
    if not bars:
        pen, weak = _pen(layer.style, line=False, markers=True), np.broadcast_to(_weak(layer), layer.x.shape)
        artists.append(Line2D(layer.x[~weak], layer.y[~weak], **pen))
        if weak.any():
            artists.append(Line2D(layer.x[weak], layer.y[weak], markerfacecolor="white", alpha=0.7, **pen))
    return artists


def _shades(layer: Traces | Scatter, colours: ScalarMappable | None) -> Any:
    return [layer.style.colour] if layer.shades is None or colours is None else colours.to_rgba(layer.shades)


def _traces(layer: Traces, panel: Panel, colours: ScalarMappable | None) -> list[Artist]:
    count = sum(len(other.x) for other in panel.layers if isinstance(other, Traces))
    alpha = min(2.4 / np.sqrt(count) * (1 if layer.shades is None else 2.6), 0.75)
    lines = list(_stepped(layer.x, layer.y, layer.steps))
    return [LineCollection(lines, colors=_shades(layer, colours), linewidths=0.6, alpha=alpha)]


def _scatter(ax: Axes, layer: Scatter, colours: ScalarMappable | None) -> list[Artist]:
    many = len(layer.x) > 500
    look: dict[str, Any] = {
        "s": 7 if many else 13,
        "alpha": 0.6 if layer.shades is not None else 0.35,
        "linewidths": 0,
    }
    return [
        ax.scatter(layer.x, layer.y, color=_shades(layer, colours), rasterized=len(layer.x) > 5_000, **look)
    ]


def _cells(ax: Axes, layer: Cells, colours: ScalarMappable) -> list[Artist]:
    def covering(where: np.ndarray, **look: Any) -> Artist:
        # One rectangle for each run of cells in a row.
        rows, ends = np.nonzero(np.diff(where, axis=1, prepend=False, append=False))
        x, y, rows = layer.x_edges, layer.y_edges, rows[::2]
        return PathPatch(rectangles(x[ends[::2]], x[ends[1::2]], y[rows], y[rows + 1]), **look)

    values = np.ma.masked_where(~_coloured(layer), layer.values)
    shading: dict[str, Any] = {"cmap": colours.cmap.with_extremes(bad="none"), "norm": colours.norm}
    mesh = ax.pcolormesh(layer.x_edges, layer.y_edges, values, rasterized=True, shading="flat", **shading)
    artists: list[Artist] = [mesh]
    if layer.empty is not None and layer.empty.any():
        artists.append(covering(layer.empty, facecolor=EMPTY, linewidth=0, antialiased=False))
    lightness = colours.to_rgba(layer.values)[..., :3] @ [0.3, 0.59, 0.11]
    weak, pale = _weak(layer) & _coloured(layer), lightness > 0.7
    for where, colour in ((weak & ~pale, _HATCHED["edgecolor"]), (weak & pale, (0, 0, 0, 0.3))):
        if where.any():
            artists.append(covering(where, facecolor="none", **(_HATCHED | {"edgecolor": colour})))
    if layer.texts is not None:
        for row, column in np.argwhere(layer.texts != ""):
            colour = INK if lightness[row, column] > 0.55 else "white"
            ax.text(
                column, row, layer.texts[row, column], **plain(NOTE, ha="center", va="center", color=colour)
            )
    return artists


def legend_entries(panels: Sequence[Panel], *, density: bool) -> dict[str, tuple[Artist, ...]]:
    """By label, a handle for each form that it is drawn in: a series may be a line here and dots there."""
    found = [entry for panel in panels for layer in panel.layers for entry in _handles(layer)]
    weights = [panel.density.label for panel in panels if panel.density is not None and density]
    found += [(3, f"data ({label})", "bar", Patch(facecolor=DENSITY, linewidth=0)) for label in weights]
    entries: dict[str, dict[str, Artist]] = {}
    for _, label, form, handle in sorted(found, key=lambda entry: entry[0]):
        if label:
            entries.setdefault(label, {})[form] = handle
    return {
        label: tuple(forms[form] for form in sorted(forms, reverse=True)) for label, forms in entries.items()
    }


def _handles(layer: Layer) -> Iterator[tuple[int, str, str, Artist]]:
    """Each entry's rank in the legend, label, form and handle."""
    if isinstance(layer, Cells):
        if layer.empty is not None and layer.empty.any():
            yield 2, "no data nearby", "cell", Patch(facecolor=EMPTY, linewidth=0)
        if (_weak(layer) & _coloured(layer)).any():
            yield 1, _UNREALISTIC, "cell", Patch(facecolor=GREY, **_HATCHED)
    elif isinstance(layer, Band):
        yield 1, layer.style.label, "band", Patch(facecolor=ink(layer.style.colour), alpha=0.2, linewidth=0)
    elif isinstance(layer, Traces | Scatter):
        colour = layer.style.colour if layer.shades is None else GREY
        yield 1, layer.style.label, "line", Line2D([], [], color=colour, linewidth=0.7, alpha=0.6)
    else:
        line = isinstance(layer, Line)
        form, markers = "line" if line else "dot", not isinstance(layer, Line) or layer.markers
        yield 0, layer.style.label, form, Line2D([], [], **_pen(layer.style, line=line, markers=markers))
        if _weak(layer).any():
            pen = _pen(Style("", GREY), line=line, markers=not line)
            pen |= {"linestyle": _FADED["linestyle"]} if line else {"markerfacecolor": "white"}
            yield 1, _UNREALISTIC, form, Line2D([], [], **pen)
