"""Arranging a sheet's panels: on a figure of their own, or on the user's Axes.

Margins come from measured text. A layout engine would draw everything twice to find them.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend_handler import HandlerTuple

from paribus.plots.build.rulers import extent
from paribus.plots.draw.axes import draw_panel
from paribus.plots.draw.canvas import new_figure
from paribus.plots.draw.frames import GAP, Frame, frame_of, least_size
from paribus.plots.draw.layers import legend_entries
from paribus.plots.draw.text import HEADING, MUTED, NOTE, TICK, fit, height, plain, width
from paribus.plots.panels import Panel, Sheet
from paribus.runtime.checks import check_count

_BORDER, _GUTTER = 0.14, 0.2  # inches around the figure, and between panels
_HANDLE = 4.4 * TICK / 72  # a legend's handle with its spacing
_SMALLEST = 0.6  # side of an Axes


def draw(sheet: Sheet, *, ax: Any = None, ncols: int | None = None, figsize: Any = None) -> Figure:
    if ax is None:
        columns = _columns(sheet) if ncols is None else check_count("ncols", ncols)
        return _own_figure(sheet, min(columns, len(sheet.panels)), _checked_size(figsize))
    if ncols is not None or figsize is not None:
        raise ValueError("ncols and figsize shape a new figure; leave them out when passing ax.")
    axes = list(np.ravel(np.array(ax, object)))
    if not all(isinstance(one, Axes) for one in axes):
        raise TypeError(f"ax is a {type(ax).__name__}; pass a matplotlib Axes, or a list of them.")
    if len(axes) < len(sheet.panels):
        raise ValueError(
            f"ax has {len(axes)} Axes, and this plot has {len(sheet.panels)} panels; pass one for each,"
            " or draw fewer with options such as features=, output= or kind=."
        )
    return _on_axes(sheet, axes[: len(sheet.panels)])


def _checked_size(figsize: Any) -> tuple[float, float] | None:
    if figsize is None:
        return None
    size = np.asarray(figsize)
    if size.shape != (2,) or size.dtype.kind not in "iuf" or not (np.isfinite(size) & (size > 1)).all():
        raise ValueError(f"figsize is {figsize!r}; pass a width and a height in inches, such as (8, 5).")
    return float(size[0]), float(size[1])


def _columns(sheet: Sheet) -> int:
    count = len(sheet.panels)
    slim = not any(panel.horizontal or panel.colours for panel in sheet.panels)
    return sheet.columns or (
        2 if count == 4 else 4 if count > 15 or (slim and count > 6 and count != 9) else 3
    )


def _natural_size(panel: Panel, count: int) -> tuple[float, float]:
    wide, high = (5.8, 3.6) if count == 1 else (4.2, 3.0) if count in (2, 4) else (3.1, 2.3)
    if panel.cells is not None and count <= 2:
        wide, high = (4.8, 4.2) if count == 1 else (3.9, 3.4)
    if panel.horizontal:
        high = min(high, max(0.34 * len(panel.y.names), 1.2 if panel.colours is None else 2.0))
    least = least_size(panel)
    return max(wide, least[0]), max(high, least[1])


def _table(values: Sequence[float], columns: int) -> np.ndarray:
    """(rows, columns), with zeros after the last panel."""
    return np.pad(values, (0, -len(values) % columns)).reshape(-1, columns)


def _frames(panels: Sequence[Panel], widths: np.ndarray, heights: np.ndarray) -> list[Frame]:
    """`widths` are the columns', and `heights` the panels'. The titles of a row stand level."""
    frames = []
    for start in range(0, len(panels), len(widths)):
        row = []
        for number, wide in zip(range(start, len(panels)), widths, strict=False):
            panel, before = panels[number], panels[number - 1]
            repeated = number > start and not panel.cells and before.y == panel.y
            row.append(frame_of(panel, wide, heights[number], y_label=not repeated))
        notes_height = max(frame.notes_height for frame in row)
        frames += [replace(frame, notes_height=notes_height) for frame in row]
    return frames


def _own_figure(sheet: Sheet, columns: int, figsize: tuple[float, float] | None) -> Figure:
    sizes = [_natural_size(panel, len(sheet.panels)) for panel in sheet.panels]
    widths = _table([size[0] for size in sizes], columns).max(axis=0)
    heights = _table([size[1] for size in sizes], columns).max(axis=1)
    row_of = np.arange(len(sizes)) // columns
    # Beside a long list of levels, a curve keeps a sensible shape instead of filling the row.
    filled = np.minimum(1.35 * np.maximum([size[1] for size in sizes], 2.3) / heights[row_of], 1)
    entries = legend_entries(sheet.panels, density=True)
    # Text wraps anew when the panels are stretched to a given size, so that takes a few rounds.
    for rounds_left in range(3 * (figsize is not None), -1, -1):
        frames = _frames(sheet.panels, widths, heights[row_of] * filled)
        left, right = (
            _table([getattr(f, s) for f in frames], columns).max(axis=0) for s in ("left", "right")
        )
        top, bottom = (
            _table([getattr(f, s) for f in frames], columns).max(axis=1) for s in ("top", "bottom")
        )
        x_ends = _BORDER + np.cumsum(left + widths + right + _GUTTER) - _GUTTER
        room = (figsize[0] if figsize else x_ends[-1] + _BORDER) - 2 * _BORDER
        title = fit(sheet.title, room, HEADING, 2, "bold")
        footer = fit("; ".join(sheet.footer), room, NOTE, 12)
        labels, legend_columns, legend_height = _fit_legend(list(entries), room)
        header = _BORDER + height(title, HEADING) + legend_height + 2 * GAP
        y_ends = header + np.cumsum(top + heights + bottom + _GUTTER) - _GUTTER
        size = np.array([x_ends[-1], y_ends[-1] + height(footer, NOTE) + 2 * GAP]) + _BORDER
        if figsize and rounds_left:
            widths = np.maximum(widths * (1 + (figsize[0] - size[0]) / widths.sum()), _SMALLEST)
            heights = np.maximum(heights * (1 + (figsize[1] - size[1]) / heights.sum()), _SMALLEST)
    figure = new_figure(figsize or tuple(size))
    figure.set_layout_engine("none")
    tall = heights[row_of] * filled
    wide, lefts = np.resize(widths, len(tall)), np.resize(x_ends - right - widths, len(tall))
    bottoms = size[1] - (y_ends - bottom - heights)[row_of] - tall
    axes = [
        figure.add_axes(tuple(box)) for box in np.transpose([lefts, bottoms, wide, tall]) / np.tile(size, 2)
    ]
    for ax, frame in zip(axes, frames, strict=True):
        draw_panel(ax, frame, own_figure=True)
    _link(axes, sheet.panels)
    x, y = _BORDER / size
    figure.suptitle(title, x=x, y=1 - y, **plain(HEADING, ha="left", va="top", weight="bold"))
    figure.text(x, y, footer, **plain(NOTE, va="bottom", color=MUTED))
    if labels:
        anchor = (x, 1 - y - (height(title, HEADING) + GAP) / size[1])
        options = {"loc": "upper left", "bbox_to_anchor": anchor, "borderaxespad": 0, "borderpad": 0}
        _legend(figure, list(entries.values()), labels, ncols=legend_columns, frameon=False, **options)
    return figure


def _link(axes: Sequence[Axes], panels: Sequence[Panel]) -> None:
    """Curves with one range zoom together. Each keeps its own ticks, which depend on its height."""
    leaders: dict[tuple[float, float], Axes] = {}
    for ax, panel in zip(axes, panels, strict=True):
        if not panel.horizontal and not panel.cells and leaders.setdefault(ax.get_ylim(), ax) is not ax:
            own = ax.yaxis.major, ax.yaxis.minor
            ax.sharey(leaders[ax.get_ylim()])
            ax.yaxis.major, ax.yaxis.minor = own


def _fit_legend(labels: Sequence[str], room: float) -> tuple[list[str], int, float]:
    """The labels wrapped, the most columns that fit, and the height."""
    labels = [fit(label, room - _HANDLE, TICK, 3) for label in labels]
    for count in range(len(labels), 0, -1):
        columns = np.array_split(np.array(labels, object), count)
        if count == 1 or sum(max(width(text, TICK) for text in c) + _HANDLE for c in columns) <= room:
            return labels, count, max(sum(height(text, TICK) + GAP for text in c) for c in columns)
    return [], 1, 0.0


def _legend(
    owner: Figure | Axes, handles: Sequence[tuple[Artist, ...]], labels: Sequence[str], **options: Any
) -> None:
    options |= {"handlelength": 2.4, "handletextpad": 0.5, "columnspacing": 1.5, "labelspacing": 0.4}
    options["handler_map"] = {tuple: HandlerTuple(ndivide=None, pad=0.2)}
    legend = owner.legend(cast(Any, handles), labels, fontsize=TICK, **options)
    for text in legend.get_texts():
        text.set(**plain(TICK))


def _on_axes(sheet: Sheet, axes: Sequence[Axes]) -> Figure:
    """The rest of the figure is the user's, so the footer joins the first panel's notes."""
    figure = axes[0].get_figure(root=True)
    assert figure is not None
    for number, (ax, panel) in enumerate(zip(axes, sheet.panels, strict=True)):
        entries = legend_entries([panel], density=False)
        notes = [*panel.notes, *(sheet.footer if number == 0 else ())]
        if panel.cells:  # a legend would hide some
            notes += [f"{'hatched' if 'unrealistic' in label else 'grey'}: {label}" for label in entries]
        panel = _widened(replace(panel, notes=tuple(notes)), ax)
        frame = frame_of(panel, *np.divide(ax.bbox.size, figure.dpi))
        if figure.get_layout_engine() is None and ax.get_subplotspec() is not None and not ax.has_data():
            frame = _make_room(ax, frame)
        draw_panel(ax, frame, own_figure=False)
        if len(entries) > 1 and not panel.cells:
            labels = [fit(label, 0.7 * ax.bbox.width / figure.dpi, TICK, 2) for label in entries]
            _legend(ax, list(entries.values()), labels, loc="best", edgecolor="none")
    return figure


def _widened(panel: Panel, ax: Axes) -> Panel:
    """Keep in view what the Axes already holds."""
    if not ax.has_data() or panel.cells is not None:
        return panel
    if panel.horizontal:
        raise ValueError(
            "ax already holds a plot, whose rows these levels would relabel; use paribus.compare."
        )
    x, y = (
        replace(ruler, limits=extent([np.array(ruler.limits), held[(held > 0) | (not ruler.log)]]))
        for ruler, held in ((panel.x, ax.dataLim.intervalx), (panel.y, ax.dataLim.intervaly))
    )
    return replace(panel, x=x, y=y)


def _make_room(ax: Axes, frame: Frame) -> Frame:
    """Shrink the Axes by what its text needs beyond the margins that matplotlib leaves by default."""
    figure, spec = ax.figure, ax.get_subplotspec()
    assert spec is not None
    size, box = np.divide(figure.bbox.size, figure.dpi), ax.get_position()
    corner, sides = np.array(box.p0), np.array(box.size)
    grid = spec.get_gridspec().get_subplot_params(ax.get_figure(root=True))
    between = sides * size * (grid.wspace, grid.hspace)
    spare = np.array(
        [
            box.x0 * size[0] if spec.is_first_col() else 0.8 * between[0],
            box.y0 * size[1] if spec.is_last_row() else 0.7 * between[1],
            (1 - box.x1) * size[0] if spec.is_last_col() else 0.2 * between[0],
            (1 - box.y1) * size[1] if spec.is_first_row() else 0.3 * between[1],
        ]
    )
    for _ in range(3):
        needed = np.array([frame.left, frame.bottom, frame.right, frame.top]) + GAP
        inset = np.maximum(needed - spare, 0).reshape(2, 2) / size
        inset /= np.maximum(inset.sum(axis=0) / (0.7 * sides), 1)
        frame = frame_of(frame.panel, *(sides - inset.sum(axis=0)) * size)
    ax.set_position((*(corner + inset[0]), *(sides - inset.sum(axis=0))))
    ax.set_in_layout(True)
    return frame
