"""Drawing each kind of layer."""

from typing import Any, cast

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.text import Text
from numpy.typing import ArrayLike

from paribus.plots.draw.colours import tint
from paribus.plots.draw.theme import Theme
from paribus.plots.palette import INK
from paribus.plots.panels import (
    WEAK,
    Band,
    Bars,
    Cells,
    Dots,
    Layer,
    Line,
    Panel,
    Scatter,
    Style,
    Texts,
    Traces,
)

HATCHED: dict[str, Any] = {"hatch": "////", "edgecolor": (1, 1, 1, 0.8), "linewidth": 0}

_MARKER_SIZES = {"s": 0.9, "D": 0.8, "^": 1.1, "v": 1.1, "*": 1.4}  # for equal areas


def draw_layer(
    ax: Axes, layer: Layer, panel: Panel, theme: Theme, shading: ScalarMappable | None
) -> list[Artist]:
    """`shading` is the panel's colour scale, if it has one."""
    match layer:
        case Line():
            return _line(ax, layer, theme)
        case Band():
            return [_band(ax, layer, theme)]
        case Bars():
            return [_bars(ax, layer, panel, theme), *_whiskers(ax, layer, panel, theme, Style("", INK))]
        case Dots():
            return [*_whiskers(ax, layer, panel, theme, layer.style), *_dots(ax, layer, theme)]
        case Traces():
            return [_traces(ax, layer, panel, theme, shading)]
        case Scatter():
            return [_scatter(ax, layer, theme, shading)]
        case Texts():
            colour = theme.palette.colour(layer.style)
            return [
                _text(ax, *point, colour, theme) for point in zip(layer.x, layer.y, layer.texts, strict=True)
            ]
        case Cells():
            assert shading is not None
            return _cells(ax, layer, theme, shading)


def rectangles(left: ArrayLike, right: ArrayLike, bottom: ArrayLike, top: ArrayLike) -> Path:
    """One path for many bars, which is drawn far faster than a patch for each."""
    corners = np.array(np.broadcast_arrays(left, bottom, right, bottom, right, top, left, top), float)
    return Path.make_compound_path_from_polys(corners.T.reshape(-1, 4, 2))


def line_options(
    style: Style, theme: Theme, *, line: bool, markers: bool, weak: bool = False
) -> dict[str, Any]:
    """The properties of a Line2D, in a panel or in the legend."""
    appearance = theme.palette.appearance(style)
    marker_scale = _MARKER_SIZES.get(str(appearance.marker), 1) * (0.7 if line else max(style.width / 2.4, 1))
    options = {
        "color": appearance.colour,
        "linewidth": theme.line_width * style.width / 2,
        "linestyle": appearance.dash if line else "none",
        "marker": appearance.marker if markers else "",
        "markersize": theme.marker_size * marker_scale,
        "markeredgewidth": theme.line_width / 2,
        "markeredgecolor": appearance.colour,
        "markerfacecolor": theme.palette.fill(style),
        "label": "" if weak else style.label,
    }
    if weak and not line:
        options |= {"markerfacecolor": tint(appearance.colour, 0), "alpha": 0.7}
    elif weak and theme.dashes_are_free:
        options |= {"linestyle": (0, (2, 1.2)), "alpha": 0.45}
    elif weak:
        options |= {"linewidth": 0.6 * options["linewidth"], "alpha": 0.35}
    return options


def weak_points(layer: Line | Dots | Cells) -> np.ndarray:
    return np.zeros(1, bool) if layer.strength is None else layer.strength < WEAK


def _line(ax: Axes, layer: Line, theme: Theme) -> list[Artist]:
    """Where it has weak points, the whole line is drawn faded, and the rest again on top."""
    weak, lines = weak_points(layer), list[Artist]()
    drawstyle = "steps-post" if layer.steps else "default"
    for faded in (True, False) if weak.any() else (False,):
        options = line_options(layer.style, theme, line=True, markers=layer.markers, weak=faded)
        y = layer.y if faded else np.where(weak, np.nan, layer.y)
        lines += ax.plot(layer.x, y, drawstyle=drawstyle, **options)
    return lines


def _dots(ax: Axes, layer: Dots, theme: Theme) -> list[Artist]:
    weak, dots = np.broadcast_to(weak_points(layer), layer.x.shape), list[Artist]()
    for hollow in (False, True) if weak.any() else (False,):
        options = line_options(layer.style, theme, line=False, markers=True, weak=hollow)
        dots += ax.plot(layer.x[weak == hollow], layer.y[weak == hollow], **options)
    return dots


def _band(ax: Axes, layer: Band, theme: Theme) -> Artist:
    return ax.fill_between(
        layer.x,
        layer.lower,
        layer.upper,
        step="post" if layer.steps else None,
        facecolor=theme.palette.colour(layer.style),
        alpha=layer.opacity,
        linewidth=0,
        label=layer.style.label,
    )


def _on_scale(values: ArrayLike, panel: Panel) -> np.ndarray:
    """A log scale has no place for zero or less, which go to its end."""
    return np.maximum(values, panel.value.limits[0] if panel.value.log else -np.inf)


def _bars(ax: Axes, layer: Bars, panel: Panel, theme: Theme) -> Artist:
    ends, places = (layer.x, layer.y) if panel.horizontal else (layer.y, layer.x)
    lengthwise = _on_scale(0 if layer.starts is None else layer.starts, panel), _on_scale(ends, panel)
    across = places - layer.thickness / 2, places + layer.thickness / 2
    path = rectangles(*lengthwise, *across) if panel.horizontal else rectangles(*across, *lengthwise)
    colour = theme.palette.fill(layer.style)
    return ax.add_artist(PathPatch(path, facecolor=colour, linewidth=0, alpha=layer.opacity))


def _whiskers(ax: Axes, layer: Dots, panel: Panel, theme: Theme, style: Style) -> list[Artist]:
    if layer.lower is None or layer.upper is None:
        return []
    lines, places = (ax.hlines, layer.y) if panel.horizontal else (ax.vlines, layer.x)
    lower, upper = _on_scale([layer.lower, layer.upper], panel)
    return [lines(places, lower, upper, theme.palette.colour(style), linewidth=0.6 * theme.line_width)]


def _shades(layer: Traces | Scatter, theme: Theme, shading: ScalarMappable | None) -> Any:
    if layer.shades is None or shading is None:
        return [theme.palette.colour(layer.style)]
    return shading.to_rgba(layer.shades)


def _traces(ax: Axes, layer: Traces, panel: Panel, theme: Theme, shading: ScalarMappable | None) -> Artist:
    count = sum(len(other.x) for other in panel.layers if isinstance(other, Traces))
    alpha = min(2.4 / np.sqrt(count) * (1 if layer.shades is None else 2.6), 0.75)
    if theme.palette.monochrome and layer.shades is None:  # the mean has the same colour
        alpha /= 2
    x, y = layer.x, layer.y
    if layer.steps:
        x, y = np.repeat(x, 2, axis=-1)[:, 1:], np.repeat(y, 2, axis=-1)[:, :-1]
    lines, colours = list(np.stack([x, y], axis=-1)), _shades(layer, theme, shading)
    traces = LineCollection(lines, colors=colours, linewidths=0.32 * theme.line_width, alpha=alpha)
    return ax.add_collection(traces, autolim=False)


def _scatter(ax: Axes, layer: Scatter, theme: Theme, shading: ScalarMappable | None) -> Artist:
    return ax.scatter(
        layer.x,
        layer.y,
        s=(theme.marker_size * (0.5 if len(layer.x) > 500 else 0.68)) ** 2,
        color=_shades(layer, theme, shading),
        marker=theme.palette.appearance(layer.style).marker,
        alpha=0.35 if layer.shades is None else 0.6,
        linewidths=0,
        rasterized=len(layer.x) > 5_000,
    )


def _text(ax: Axes, x: float, y: float, text: str, colour: Any, theme: Theme) -> Text:
    return ax.text(
        x, y, text, color=colour, fontproperties=theme.note, ha="center", va="center", usetex=False
    )


def _cells(ax: Axes, layer: Cells, theme: Theme, shading: ScalarMappable) -> list[Artist]:
    def cover(where: np.ndarray, **options: Any) -> Artist:
        # One rectangle for each run of cells in a row.
        rows, ends = np.nonzero(np.diff(where, axis=1, prepend=False, append=False))
        x, y, rows = layer.x_edges, layer.y_edges, rows[::2]
        return ax.add_artist(
            PathPatch(rectangles(x[ends[::2]], x[ends[1::2]], y[rows], y[rows + 1]), **options)
        )

    mesh = ax.pcolormesh(
        layer.x_edges,
        layer.y_edges,
        np.ma.masked_where(~layer.coloured, layer.values),
        cmap=shading.cmap.with_extremes(bad="none"),
        norm=cast(Normalize, shading.norm),
        rasterized=True,
        shading="flat",
    )
    artists: list[Artist] = [mesh]
    if layer.empty is not None and layer.empty.any():
        artists.append(cover(layer.empty, facecolor=theme.palette.empty, linewidth=0, antialiased=False))
    lightness = shading.to_rgba(layer.values)[..., :3] @ [0.3, 0.59, 0.11]
    weak, pale = weak_points(layer) & layer.coloured, lightness > 0.6
    for where, colour in ((weak & ~pale, HATCHED["edgecolor"]), (weak & pale, (0, 0, 0, 0.35))):
        if where.any():
            artists.append(cover(where, facecolor="none", **(HATCHED | {"edgecolor": colour})))
    if layer.texts is not None:
        for row, column in np.argwhere(layer.texts != ""):
            colour = INK if lightness[row, column] > 0.55 else "white"
            artists.append(_text(ax, column, row, layer.texts[row, column], colour, theme))
    return artists
