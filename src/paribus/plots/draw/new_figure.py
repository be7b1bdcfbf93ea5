"""A sheet on a figure of its own: a title and a legend, panels in a constrained layout, and a footer."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.transforms import ScaledTranslation

from paribus.plots.draw.axes import LONGEST_NAME
from paribus.plots.draw.canvas import new_figure
from paribus.plots.draw.grid import draw_panels, finish_panels, without_repeated_title
from paribus.plots.draw.legends import legend_entries, make_legend
from paribus.plots.draw.text import height, join_remarks, width, wrap
from paribus.plots.draw.theme import DrawOptions, Theme, choose_theme
from paribus.plots.panels import Dots, Panel, Sheet, Texts

# Of a figure whose size is given, at most. The footer is the first to give way, and the title the last.
_TITLE_SHARE, _LEGEND_SHARE, _FOOTER_SHARE = 0.15, 0.3, 0.1
_CRAMPED = 21  # in font sizes: a lower row has no room for titles that repeat its labels


def draw_on_new_figure(
    sheet: Sheet, columns: int | None, figsize: tuple[float, float] | None, options: DrawOptions
) -> Figure:
    """Without a `figsize`, the figure is as large as its panels need. Lengths are in points."""
    columns = min(columns or _columns(sheet), len(sheet.panels))
    theme = choose_theme(sheet, options, None)
    needs = np.array([_space_for(panel, len(sheet.panels), theme) for panel in sheet.panels])
    needs = np.pad(needs, ((0, -len(needs) % columns), (0, 0))).reshape(-1, columns, 5)
    left, widths, right = needs[..., :3].max(axis=0).T  # of each column
    heights, above_and_below = needs[..., 3:].max(axis=1).T  # of each row
    wide, high = (left + widths + right).sum(), (heights + above_and_below).sum()
    if figsize is not None:
        shrink = min(1.5 * 72 * min(figsize[0] / wide, figsize[1] / high), 1.0)
        theme, (wide, high) = choose_theme(sheet, options, None, shrink), np.multiply(figsize, 72)
    figure = new_figure((wide / 72, high / 72))
    with_legend = options.legend in (None, True)
    head, foot = _head_and_foot(figure, sheet, theme, with_legend, limited=figsize is not None)
    if figsize is None:
        theme, high = replace(theme, roomy=True), high + head + foot
        figure.set_size_inches(wide / 72, high / 72)
        # Axes that start at the size which the layout will give them spare a layout before fitting text.
        figure.subplotpars.update(0, 0, widths.sum() / wide, heights.sum() / high, wspace=0, hspace=0)
    grid = figure.add_gridspec(len(heights), columns, width_ratios=widths, height_ratios=heights)
    axes = [figure.add_subplot(grid[number]) for number in range(len(sheet.panels))]
    layout = ConstrainedLayoutEngine(
        w_pad=0.7 * theme.em / 72,
        h_pad=0.6 * theme.em / 72,
        wspace=0,
        hspace=0,
        rect=(0, foot / high, 1, 1 - (head + foot) / high),
    )
    figure.set_layout_engine(layout)
    panels = sheet.panels
    if high - head - foot < _CRAMPED * theme.em * len(heights) or not theme.own_frame:
        panels = tuple(map(without_repeated_title, panels))
    drawn = draw_panels(axes, panels, theme)
    _share_y(axes, sheet.panels)
    if isinstance(options.legend, str) and (entries := legend_entries(sheet, theme, density=False)):
        make_legend(axes[0], entries, theme, 0.8 * drawn[0].size[0], ncols=1, loc=options.legend)
    if figsize is not None:
        layout.execute(figure)
    finish_panels(drawn, theme)
    return figure


def _columns(sheet: Sheet) -> int:
    count = len(sheet.panels)
    if sheet.columns:
        return sheet.columns
    slim = not any(panel.horizontal or panel.colours for panel in sheet.panels)
    return 2 if count == 4 else 4 if count > 15 or (slim and count > 6 and count != 9) else 3


def _space_for(panel: Panel, count: int, theme: Theme) -> np.ndarray:
    """For one of so many panels, roughly: left margin, width, right margin, height, and the other margins."""

    def widest(texts: Iterable[str]) -> float:  # in font sizes, like all lengths here
        return max((width(text, theme.tick) for text in texts), default=0) / theme.em

    sizes: dict[int, tuple[float, float]] = {1: (46, 29), 2: (33, 24), 4: (33, 24)}
    if panel.cells is not None:
        sizes |= {1: (38, 34), 2: (31, 27)}
    wide, high = sizes.get(count, (26.5, 19))
    names = widest(panel.y.names or [f"{limit:,.0f}" for limit in panel.y.limits] + ["−0.00"])
    if panel.horizontal:
        levels = len(panel.y.names)
        series = sum(type(layer) is Dots and len(layer.x) > 1 for layer in panel.layers)
        two_lines = names > LONGEST_NAME - 1 or any(isinstance(layer, Texts) for layer in panel.layers)
        pitch = max(3.0 if two_lines else 1.45, 0.6 * min(series, 5))
        high = max(pitch * levels, min(high, max(2.8 * levels, 22 if panel.colours else 14)))
    cell_texts = () if panel.cells is None or panel.cells.texts is None else panel.cells.texts.flat
    wide = max(wide, max(2.1, 1.1 * widest(cell_texts)) * len(panel.x.names))
    left = min(names, LONGEST_NAME) + (2.8 if panel.y.label else 1.2)
    right = 0.7 + min(widest(panel.aside), 7)
    if panel.colours is not None:
        right += 4 + np.clip(widest(panel.colours.ruler.names), 4, 0.55 * LONGEST_NAME)
    notes, slanted_names = 1.3 * min(len(panel.notes), 2), min(0.7 * widest(panel.x.names), 10)
    return np.array([left, wide, right, high + notes, 7 + slanted_names]) * theme.em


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
        font, place = theme.heading, inset_by(-margin)
        figure.suptitle(
            title, x=0, y=1, transform=place, ha="left", va="top", fontproperties=font, usetex=False
        )
        head = margin + height(title, font)
    if legend and (entries := legend_entries(sheet, theme, density=True)):
        anchor = {"bbox_to_anchor": (0, 1), "bbox_transform": inset_by(-head - margin / 2)}
        key = make_legend(figure, entries, theme, length, loc="upper left", borderaxespad=0, **anchor)
        needed = key.get_window_extent().height * 72 / figure.dpi + margin
        if needed <= _LEGEND_SHARE * high:
            head += needed
        else:
            key.remove()
    for count in range(len(sheet.footer), 0, -1):
        footer = wrap(join_remarks(sheet.footer[:count]), theme.note, length, 12)
        if height(footer, theme.note) <= _FOOTER_SHARE * high:
            options: dict[str, Any] = {
                "va": "bottom",
                "color": theme.muted,
                "usetex": False,
                "fontproperties": theme.note,
            }
            figure.text(0, 0, footer, transform=inset_by(margin), **options)
            foot = margin + height(footer, theme.note)
            break
    return head, foot


def _share_y(axes: Sequence[Axes], panels: Sequence[Panel]) -> None:
    """Curves with one range zoom together. Each keeps its own ticks, which depend on its height."""
    leaders: dict[object, Axes] = {}
    for ax, panel in zip(axes, panels, strict=True):
        scale = replace(panel.y, label="", limits=ax.get_ylim())
        if not panel.horizontal and not panel.cells and leaders.setdefault(scale, ax) is not ax:
            own = ax.yaxis.major, ax.yaxis.minor
            ax.sharey(leaders[scale])
            ax.yaxis.major, ax.yaxis.minor = own
