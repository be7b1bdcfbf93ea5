"""Drawing each kind of layer."""

from typing import Any, cast

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.text import Text
from numpy.typing import ArrayLike

from paribus.plots.draw.colours import tint
from paribus.plots.draw.theme import Theme
from paribus.plots.palette import EMPTY, GREY, INK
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
    """Artists that may be yet to be added to the Axes."""
    match layer:
        case Line():
            return _line(layer, theme)
        case Band():
            return _band(layer, theme)
        case Bars():
            return [_bars(layer, panel, theme), *_whiskers(layer, panel, theme, Style("", INK))]
        case Dots():
            return [*_whiskers(layer, panel, theme, layer.style), *_dots(layer, theme)]
        case Traces():
            return _traces(layer, panel, theme, shading)
        case Scatter():
            return _scatter(ax, layer, theme, shading)
        case Texts():
            colour = theme.palette.appearance(layer.style).colour
            return [_word(*point, colour, theme) for point in zip(layer.x, layer.y, layer.texts, strict=True)]
        case Cells():
            assert shading is not None
            return _cells(ax, layer, theme, shading)


def rectangles(left: ArrayLike, right: ArrayLike, bottom: ArrayLike, top: ArrayLike) -> Path:
    corners = np.array(np.broadcast_arrays(left, bottom, right, bottom, right, top, left, top), float)
    return Path.make_compound_path_from_polys(corners.T.reshape(-1, 4, 2))


def skyline(starts: np.ndarray, ends: np.ndarray, heights: np.ndarray) -> Path:
    """The outline of upright bars, with no line between those that touch."""
    if not len(starts):
        return Path(np.zeros((0, 2)))
    touching = np.isclose(starts[1:] - ends[:-1], 0, atol=1e-9 * np.ptp(np.append(starts, ends)))
    before, after = np.append(False, touching), np.append(touching, False)
    x = np.column_stack([starts, starts, ends, ends])
    y = np.column_stack([np.where(before, heights, 0), heights, heights, np.where(after, heights, 0)])
    return Path(np.column_stack([x.ravel(), y.ravel()]))


def fill_colour(style: Style, theme: Theme) -> Any:
    """In a single hue, a series that its line's dash tells apart has paler markers and bars."""
    appearance = theme.palette.appearance(style)
    return (
        tint(appearance.colour, 0.45)
        if theme.palette.monochrome and appearance.dash not in ("solid", "-")
        else appearance.colour
    )


def line_options(
    style: Style, theme: Theme, *, line: bool, markers: bool, weak: bool = False
) -> dict[str, Any]:
    appearance = theme.palette.appearance(style)
    options = {
        "color": appearance.colour,
        "linewidth": theme.line_width * style.width / 2,
        "linestyle": appearance.dash if line else "none",
        "marker": appearance.marker if markers else "",
        "markersize": theme.marker_size
        * _MARKER_SIZES.get(str(appearance.marker), 1)
        * (0.7 if line else max(style.width / 2.4, 1)),
        "markeredgewidth": theme.line_width / 2,
        "markeredgecolor": appearance.colour,
        "markerfacecolor": fill_colour(style, theme),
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


def coloured_cells(cells: Cells) -> np.ndarray:
    return np.asarray(np.isfinite(cells.values) & (True if cells.empty is None else ~cells.empty))


def empty_colour(theme: Theme) -> Any:
    """In a single hue, grey would be read as a value."""
    return tint(GREY, 0) if theme.palette.monochrome else EMPTY


def _line(layer: Line, theme: Theme) -> list[Artist]:
    def drawn(y: np.ndarray, weak: bool) -> Line2D:
        options = line_options(layer.style, theme, line=True, markers=layer.markers, weak=weak)
        return Line2D(layer.x, y, drawstyle="steps-post" if layer.steps else "default", **options)

    weak = weak_points(layer)
    if not weak.any():
        return [drawn(layer.y, False)]
    return [drawn(layer.y, True), drawn(np.where(weak, np.nan, layer.y), False)]


def _stepped(x: np.ndarray, y: np.ndarray, steps: bool) -> np.ndarray:
    """(..., vertices, 2)"""
    if steps:
        x, y = np.repeat(x, 2, axis=-1)[..., 1:], np.repeat(y, 2, axis=-1)[..., :-1]
    return np.stack([x, y], axis=-1)


def _band(layer: Band, theme: Theme) -> list[Artist]:
    known = np.isfinite(layer.lower) & np.isfinite(layer.upper)
    runs = np.split(np.arange(len(known)), np.flatnonzero(np.diff(known)) + 1)
    sides = [
        [_stepped(layer.x[run], side[run], layer.steps) for side in (layer.lower, layer.upper)]
        for run in runs
        if known[run[0]]
    ]
    outlines = [np.concatenate([lower, upper[::-1]]) for lower, upper in sides]
    colour, label = theme.palette.appearance(layer.style).colour, layer.style.label
    return [PolyCollection(outlines, facecolors=colour, alpha=layer.opacity, linewidths=0, label=label)]


def _on_scale(values: ArrayLike, panel: Panel) -> np.ndarray:
    """A log scale has no place for zero or less, which go to its end."""
    return np.maximum(values, panel.value.limits[0] if panel.value.log else -np.inf)


def _bars(layer: Bars, panel: Panel, theme: Theme) -> Artist:
    ends, places = (layer.x, layer.y) if panel.horizontal else (layer.y, layer.x)
    lengthwise = _on_scale(0 if layer.starts is None else layer.starts, panel), _on_scale(ends, panel)
    across = places - layer.thickness / 2, places + layer.thickness / 2
    path = rectangles(*lengthwise, *across) if panel.horizontal else rectangles(*across, *lengthwise)
    return PathPatch(path, facecolor=fill_colour(layer.style, theme), linewidth=0, alpha=layer.opacity)


def _whiskers(layer: Dots, panel: Panel, theme: Theme, style: Style) -> list[Artist]:
    if layer.lower is None or layer.upper is None:
        return []
    ends = _on_scale(np.stack([layer.lower, layer.upper], axis=1), panel)
    place = np.repeat((layer.y if panel.horizontal else layer.x)[:, None], 2, axis=1)
    segments = np.stack([ends, place] if panel.horizontal else [place, ends], axis=-1)
    return [
        LineCollection(
            list(segments), colors=theme.palette.appearance(style).colour, linewidths=0.6 * theme.line_width
        )
    ]


def _dots(layer: Dots, theme: Theme) -> list[Artist]:
    weak = np.broadcast_to(weak_points(layer), layer.x.shape)
    return [
        Line2D(
            layer.x[own],
            layer.y[own],
            **line_options(layer.style, theme, line=False, markers=True, weak=hollow),
        )
        for own, hollow in ((~weak, False), (weak, True))
        if own.any() or not hollow
    ]


def _shades(layer: Traces | Scatter, theme: Theme, shading: ScalarMappable | None) -> Any:
    if layer.shades is None or shading is None:
        return [theme.palette.appearance(layer.style).colour]
    return shading.to_rgba(layer.shades)


def _traces(layer: Traces, panel: Panel, theme: Theme, shading: ScalarMappable | None) -> list[Artist]:
    count = sum(len(other.x) for other in panel.layers if isinstance(other, Traces))
    alpha = min(2.4 / np.sqrt(count) * (1 if layer.shades is None else 2.6), 0.75)
    if theme.palette.monochrome and layer.shades is None:  # the mean has the same colour
        alpha /= 2
    lines = list(_stepped(layer.x, layer.y, layer.steps))
    colours = _shades(layer, theme, shading)
    return [LineCollection(lines, colors=colours, linewidths=0.32 * theme.line_width, alpha=alpha)]


def _scatter(ax: Axes, layer: Scatter, theme: Theme, shading: ScalarMappable | None) -> list[Artist]:
    points = ax.scatter(
        layer.x,
        layer.y,
        s=(theme.marker_size * (0.5 if len(layer.x) > 500 else 0.68)) ** 2,
        color=_shades(layer, theme, shading),
        marker=theme.palette.appearance(layer.style).marker,
        alpha=0.35 if layer.shades is None else 0.6,
        linewidths=0,
        rasterized=len(layer.x) > 5_000,
    )
    return [points]


def _word(x: float, y: float, text: str, colour: Any, theme: Theme) -> Text:
    font = theme.note.copy()
    return Text(
        x, y, text, color=colour, fontproperties=font, ha="center", va="center", usetex=False, in_layout=False
    )


def _cells(ax: Axes, layer: Cells, theme: Theme, shading: ScalarMappable) -> list[Artist]:
    def covering(where: np.ndarray, **options: Any) -> Artist:
        # One rectangle for each run of cells in a row.
        rows, ends = np.nonzero(np.diff(where, axis=1, prepend=False, append=False))
        x, y, rows = layer.x_edges, layer.y_edges, rows[::2]
        return PathPatch(rectangles(x[ends[::2]], x[ends[1::2]], y[rows], y[rows + 1]), **options)

    mesh = ax.pcolormesh(
        layer.x_edges,
        layer.y_edges,
        np.ma.masked_where(~coloured_cells(layer), layer.values),
        cmap=shading.cmap.with_extremes(bad="none"),
        norm=cast(Normalize, shading.norm),
        rasterized=True,
        shading="flat",
    )
    artists: list[Artist] = [mesh]
    if layer.empty is not None and layer.empty.any():
        artists.append(covering(layer.empty, facecolor=empty_colour(theme), linewidth=0, antialiased=False))
    lightness = shading.to_rgba(layer.values)[..., :3] @ [0.3, 0.59, 0.11]
    weak, pale = weak_points(layer) & coloured_cells(layer), lightness > 0.6
    for where, colour in ((weak & ~pale, HATCHED["edgecolor"]), (weak & pale, (0, 0, 0, 0.35))):
        if where.any():
            artists.append(covering(where, facecolor="none", **(HATCHED | {"edgecolor": colour})))
    if layer.texts is not None:
        for row, column in np.argwhere(layer.texts != ""):
            colour = INK if lightness[row, column] > 0.55 else "white"
            artists.append(_word(column, row, layer.texts[row, column], colour, theme))
    return artists
