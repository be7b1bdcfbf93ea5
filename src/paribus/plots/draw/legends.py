"""One legend for a sheet, in a place where it covers nothing."""

from collections.abc import Iterator, Sequence
from typing import Any, Final, cast

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.colors import to_hex
from matplotlib.figure import FigureBase
from matplotlib.legend import Legend
from matplotlib.legend_handler import HandlerTuple
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import Bbox

from paribus.plots.draw.axes import PanelAxes, data_box, density_options
from paribus.plots.draw.layers import (
    HATCHED,
    line_options,
    weak_points,
)
from paribus.plots.draw.text import width, wrap
from paribus.plots.draw.theme import Theme
from paribus.plots.palette import GREY, INK
from paribus.plots.panels import Band, Bars, Cells, Dots, Layer, Line, Scatter, Sheet, Style, Traces

# By label, a handle for each form that it is drawn in: a series may be a line here and dots there.
Entries = dict[str, tuple[Artist, ...]]

_UNREALISTIC = "mostly unrealistic rows"
_SERIES, _RANGES, _MARKS, _DATA = range(4)  # the order of the entries
# In font sizes.
_SPACING = {"handlelength": 2.4, "handletextpad": 0.5, "columnspacing": 1.4, "labelspacing": 0.35}
_SLACK = 1.04  # small text drawn at a low resolution is wider than it measures
_CORNERS: Final = ("upper right", "upper left", "lower right", "lower left")


def legend_entries(sheet: Sheet, theme: Theme, *, density: bool) -> Entries:
    """Plain grey bars of the data have an entry only if `density` is true."""
    found = [entry for panel in sheet.panels for layer in panel.layers for entry in _handles(layer, theme)]
    # An entry that serves several series, such as that of their bands, has the colour of none.
    for label in {label for _, label, _, _ in found}:
        handles = [handle for _, own, _, handle in found if own == label]
        if len(set(map(_colour, handles))) > 1 and label != _UNREALISTIC:
            for handle in handles:
                handle.set(color=GREY)
                if isinstance(handle, Line2D):
                    handle.set(markeredgecolor=GREY, markerfacecolor=GREY)
    # Whiskers share the entry of a band that means the same. Several kinds of band explain them already.
    bands = list(
        {label for rank, label, _, _ in found if rank == _RANGES and label and label in sheet.interval}
    )
    interval = sheet.interval if not bands else bands[0] if len(bands) == 1 else ""
    for panel in sheet.panels:
        if any(isinstance(layer, Dots) and layer.lower is not None for layer in panel.layers):
            whisker = Line2D([], [], **line_options(Style("", INK, 1.2), theme, line=True, markers=False))
            if not panel.horizontal:
                whisker.set(linestyle="none", marker="|", markersize=theme.em, mew=whisker.get_linewidth())
            found.append((_RANGES, interval, "line", whisker))
        for one in (panel.density, *panel.other_densities):
            if one is not None and one.heights.any() and (density or one.style is not None):
                label = f"data ({one.label})" if one.of_data else one.label
                found.append((_DATA, label, "bar", Patch(**density_options(one, theme))))
    entries: dict[str, dict[str, Artist]] = {}
    for _, label, form, handle in sorted(found, key=lambda entry: entry[0]):
        if label:
            entries.setdefault(label, {}).setdefault(form, handle)
    return {label: tuple(forms[f] for f in sorted(forms, reverse=True)) for label, forms in entries.items()}


def _handles(layer: Layer, theme: Theme) -> Iterator[tuple[int, str, str, Artist]]:
    """Each entry's place in the order, its label, the form in which it is drawn, and its handle."""
    if isinstance(layer, Cells):
        if layer.empty is not None and layer.empty.any():
            edge: dict[str, Any] = {"edgecolor": GREY, "linewidth": 0.5 if theme.palette.monochrome else 0}
            yield _MARKS, "no data nearby", "cell", Patch(facecolor=theme.palette.empty, **edge)
        if (weak_points(layer) & layer.coloured).any():
            yield _MARKS, _UNREALISTIC, "cell", Patch(facecolor=GREY, **HATCHED)
        return
    label = layer.style.label
    line = isinstance(layer, Line | Traces)
    form = "line" if line else "dot"
    if isinstance(layer, Band | Bars):
        colour = theme.palette.fill if isinstance(layer, Bars) else theme.palette.colour
        yield _RANGES, label, "band", Patch(facecolor=colour(layer.style), alpha=layer.opacity, linewidth=0)
    elif isinstance(layer, Traces | Scatter):
        style = Style(
            "", layer.style.colour if layer.shades is None else GREY, 0.7, marker=layer.style.marker
        )
        options = line_options(style, theme, line=line, markers=not line)
        yield _RANGES, label, form, Line2D([], [], alpha=0.6, **options)
    elif isinstance(layer, Line | Dots):
        options = line_options(
            layer.style, theme, line=line, markers=isinstance(layer, Dots) or layer.markers
        )
        yield _RANGES if layer.style.colour == GREY else _SERIES, label, form, Line2D([], [], **options)
        if weak_points(layer).any():
            options = line_options(Style("", INK), theme, line=line, markers=not line, weak=True)
            yield _MARKS, _UNREALISTIC, form, Line2D([], [], **options)


def make_legend(
    owner: FigureBase | Axes, entries: Entries, theme: Theme, length: float, **options: Any
) -> Legend:
    """A legend in as many columns as fit into so many points, unless `ncols` is given."""
    handle = (_SPACING["handlelength"] + _SPACING["handletextpad"]) * theme.legend.get_size_in_points()
    gap = _SPACING["columnspacing"] * theme.legend.get_size_in_points()
    labels = [wrap(label, theme.legend, length - handle, 4) for label in entries]
    widths = [_SLACK * width(label, theme.legend) + handle + gap for label in labels]
    fitting = (
        count
        for count in range(len(labels), 0, -1)
        if sum(column.max() for column in np.array_split(widths, count)) - gap <= length
    )
    options = {"ncols": next(fitting, 1), "frameon": False, "borderpad": 0, **_SPACING, **options}
    handlers = {tuple: HandlerTuple(ndivide=None, pad=0.2)}
    legend = owner.legend(
        cast(Any, list(entries.values())), labels, prop=theme.legend, handler_map=handlers, **options
    )
    for text in legend.get_texts():
        text.set_usetex(False)
    legend.set_gid(signature(entries))
    return legend


def signature(entries: Entries) -> str:
    """What a legend says, so that a later plot on the same figure need not repeat it."""
    return "\n".join(f"{label} {_colour(handles[0])}" for label, handles in entries.items())


def _colour(handle: Artist) -> str:
    return to_hex(handle.get_color() if isinstance(handle, Line2D) else cast(Patch, handle).get_facecolor())


def legend_inside(panels: Sequence[PanelAxes], entries: Entries, theme: Theme) -> Legend | None:
    """In the first corner of any panel where it fits and covers no data."""
    for drawn in panels:
        if drawn.panel.cells is not None or drawn.ax.get_legend() is not None:
            continue
        ax, box = drawn.ax, data_box(drawn.panel)
        legend = make_legend(ax, entries, theme, 0.8 * drawn.size[0], ncols=1, bbox_to_anchor=box.bounds)
        legend.set_in_layout(False)
        free = box.transformed(ax.transAxes)
        for corner in _CORNERS:
            legend.set_loc(corner)
            extent = legend.get_window_extent().padded(0.5 * theme.em * ax.figure.dpi / 72)
            if extent.height < 0.6 * free.height and extent.width < free.width and not _covers(ax, extent):
                return legend
        legend.remove()
    return None


def _covers(ax: Axes, box: Bbox) -> bool:
    for line in ax.lines:
        path = line.get_transform().transform_path(line.get_path())
        joined = line.get_linestyle() != "None"
        if box.count_contains(path.vertices) or (joined and path.intersects_bbox(box, filled=False)):
            return True
    for collection in ax.collections:
        if isinstance(collection, PathCollection):
            if box.count_contains(collection.get_offset_transform().transform(collection.get_offsets())):
                return True
            continue
        filled = isinstance(collection, PolyCollection)
        paths = map(collection.get_transform().transform_path, collection.get_paths())
        if any(path.intersects_bbox(box, filled) for path in paths):
            return True
    shapes = (patch.get_transform().transform_path(patch.get_path()) for patch in ax.patches)
    words = [text.get_window_extent() for text in ax.texts]
    return any(shape.intersects_bbox(box) for shape in shapes) or bool(box.count_overlaps(words))
