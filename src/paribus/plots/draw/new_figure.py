"""A sheet on a figure of its own: a title and a legend, panels in a constrained layout, and a footer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.transforms import ScaledTranslation

from paribus.plots.draw.canvas import new_figure
from paribus.plots.draw.grid import draw_panels, finish_panels, without_repeated_title
from paribus.plots.draw.legends import legend_entries, make_legend
from paribus.plots.draw.text import height, join_remarks, width, wrap
from paribus.plots.draw.theme import DrawOptions, Theme, choose_theme
from paribus.plots.panels import Dots, Panel, Sheet

# Of a figure whose size is given, at most. The footer is the first to give way, and the title the last.
_TITLE_SHARE, _LEGEND_SHARE, _FOOTER_SHARE = 0.15, 0.3, 0.1
_CRAMPED = 21  # in font sizes: a lower row has no room for titles that repeat its labels


def draw_on_new_figure(
    sheet: Sheet, columns: int | None, figsize: tuple[float, float] | None, options: DrawOptions
) -> Figure:
    legend = options.legend
    columns = min(columns or _columns(sheet), len(sheet.panels))
    theme = choose_theme(sheet, options, None)
    plots, margins = np.swapaxes(
        [_natural_size(panel, len(sheet.panels), theme) for panel in sheet.panels], 0, 1
    )
    widths, heights = _grid(plots, columns)
    size = np.array([widths.sum(), heights.sum()]) + [part.sum() for part in _grid(margins, columns)]
    if figsize is not None:
        shrink = min(1.5 * min(np.multiply(figsize, 72) / size), 1.0)
        theme, size = choose_theme(sheet, options, None, shrink), np.multiply(figsize, 72)
    figure = new_figure((size[0] / 72, size[1] / 72))
    padding = 0.6 * theme.em / 72
    layout = ConstrainedLayoutEngine(w_pad=padding, h_pad=padding, wspace=0.02, hspace=0.02)
    figure.set_layout_engine(layout)
    grid = figure.add_gridspec(len(heights), columns, width_ratios=widths, height_ratios=heights)
    axes = [figure.add_subplot(grid[number]) for number in range(len(sheet.panels))]
    head, foot = _head_and_foot(figure, sheet, theme, legend in (None, True), limited=figsize is not None)
    if figsize is None:
        size[1] += head + foot
        figure.set_size_inches(size / 72)
    layout.set(rect=(0, foot / size[1], 1, 1 - (head + foot) / size[1]))
    cramped = size[1] - head - foot < _CRAMPED * theme.em * len(heights)
    panels = [
        without_repeated_title(panel) if cramped or not theme.own_frame else panel for panel in sheet.panels
    ]
    drawn = draw_panels(axes, panels, theme)
    _link(axes, sheet.panels)
    if isinstance(legend, str) and (entries := legend_entries(sheet, theme, density=False)):
        make_legend(axes[0], entries, theme, 0.8 * drawn[0].size[0], ncols=1, loc=legend)
    layout.execute(figure)
    finish_panels(drawn, theme)
    return figure


def _columns(sheet: Sheet) -> int:
    count = len(sheet.panels)
    if sheet.columns:
        return sheet.columns
    slim = not any(panel.horizontal or panel.colours for panel in sheet.panels)
    return 2 if count == 4 else 4 if count > 15 or (slim and count > 6 and count != 9) else 3


def _natural_size(panel: Panel, count: int, theme: Theme) -> np.ndarray:
    """(2, 2): the width and height of a panel's plot, then roughly those of the text around it, in points."""
    sizes: dict[int, tuple[float, float]] = {1: (46, 29), 2: (33, 24), 4: (33, 24)}  # in font sizes
    if panel.cells is not None:
        sizes |= {1: (38, 34), 2: (31, 27)}
    wide, high = sizes.get(count, (25, 19))
    names = max(width(name, theme.tick) for name in ("0.000", *panel.y.names)) / theme.em
    if panel.horizontal:
        series = min(sum(type(layer) is Dots for layer in panel.layers), 5)
        pitch = max(2.8 if names > 18 else 1.45, 0.7 * series)
        high = max(
            min(high, max(2.8 * len(panel.y.names), 16 if panel.colours else 14)), pitch * len(panel.y.names)
        )
    texts = [] if panel.cells is None or panel.cells.texts is None else panel.cells.texts.ravel().tolist()
    column = max([2.1, *(1.2 * width(text, theme.note) / theme.em for text in texts)])
    wide = max(wide, column * len(panel.x.names))
    beside = min(names, 19) + 3.5 + (5 if panel.aside else 0) + (8 if panel.colours else 0)
    slanted = min(0.7 * max(width(name, theme.tick) for name in ("", *panel.x.names)) / theme.em, 10)
    return np.array([[wide, high], [beside, 7 + slanted + 1.3 * min(len(panel.notes), 2)]]) * theme.em


def _grid(sizes: np.ndarray, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """The widths of the columns and heights of the rows that hold panels of these (panels, 2) sizes."""
    table = np.pad(sizes, ((0, -len(sizes) % columns), (0, 0))).reshape(-1, columns, 2)
    return table[..., 0].max(axis=0), table[..., 1].max(axis=1)


def _head_and_foot(
    figure: Figure, sheet: Sheet, theme: Theme, legend: bool, *, limited: bool
) -> tuple[float, float]:
    """Write the title, legend and footer, and return the points that they take at the top and the bottom."""
    wide, high = figure.get_size_inches() * 72
    high = high if limited else np.inf
    margin = 0.7 * theme.em
    length, head, foot = wide - 2 * margin, 0.0, 0.0

    def inset_by(points: float) -> Any:
        return figure.transFigure + ScaledTranslation(margin / 72, points / 72, figure.dpi_scale_trans)

    if sheet.title:
        lines = int(np.clip(_TITLE_SHARE * high / height(" ", theme.heading), 1, 3))
        title = wrap(sheet.title, theme.heading, length, lines)
        options: dict[str, Any] = {
            "ha": "left",
            "va": "top",
            "usetex": False,
            "fontproperties": theme.heading,
        }
        figure.suptitle(title, x=0, y=1, transform=inset_by(-margin), **options)
        head = margin + height(title, theme.heading)
    if legend and (entries := legend_entries(sheet, theme, density=True)):
        anchor = {
            "bbox_to_anchor": (0, 1),
            "bbox_transform": inset_by(-head - margin / 2),
            "borderaxespad": 0,
        }
        key = make_legend(figure, entries, theme, length, loc="upper left", **anchor)
        needed = key.get_window_extent().height * 72 / figure.dpi + margin
        if needed <= _LEGEND_SHARE * high:
            head += needed
        else:
            key.remove()
    for count in range(len(sheet.footer), 0, -1):
        footer = wrap(join_remarks(sheet.footer[:count]), theme.note, length, 12)
        if height(footer, theme.note) <= _FOOTER_SHARE * high:
            options = {"va": "bottom", "color": theme.muted, "usetex": False, "fontproperties": theme.note}
            figure.text(0, 0, footer, transform=inset_by(margin), **options)
            foot = margin + height(footer, theme.note)
            break
    return head, foot


def _link(axes: Sequence[Axes], panels: Sequence[Panel]) -> None:
    """Curves with one range zoom together. Each keeps its own ticks, which depend on its height."""
    leaders: dict[object, Axes] = {}
    for ax, panel in zip(axes, panels, strict=True):
        scale = replace(panel.y, label="", limits=ax.get_ylim())
        if not panel.horizontal and not panel.cells and leaders.setdefault(scale, ax) is not ax:
            own = ax.yaxis.major, ax.yaxis.minor
            ax.sharey(leaders[scale])
            ax.yaxis.major, ax.yaxis.minor = own
