"""What the panels in one row of a figure share: a label, a colour bar, and the height of their titles."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from matplotlib.axes import Axes

from paribus.plots.draw.axes import PanelAxes, draw_panel
from paribus.plots.draw.labels import add_notes, fitting_notes, label_panel, remove_crowded_text
from paribus.plots.draw.text import height
from paribus.plots.draw.theme import Theme
from paribus.plots.panels import Panel


def draw_panels(axes: Sequence[Axes], panels: Sequence[Panel], theme: Theme) -> list[PanelAxes]:
    """With their text fitted to the Axes as they are before any layout."""
    drawn: list[PanelAxes] = []
    for number, (ax, panel) in enumerate(zip(axes, panels, strict=True)):
        follows = number > 0 and _row_of(axes[number - 1]) == _row_of(ax)
        # Beside a colour bar, a panel with no label would seem to have that of the bar.
        if follows and panel.cells is None and panels[number - 1].y == panel.y and not drawn[-1].colour_bar:
            panel = replace(panel, y=replace(panel.y, label=""))
        followed = number + 1 < len(axes) and _row_of(axes[number + 1]) == _row_of(ax)
        shared = followed and panels[number + 1].colours == panel.colours
        drawn.append(draw_panel(ax, panel, theme, colour_bar=not shared))
        label_panel(drawn[-1], theme)
    return drawn


def finish_panels(panels: Sequence[PanelAxes], theme: Theme) -> dict[Axes, Axes]:
    """Fit the text again to the Axes as laid out, and add the notes. Returns each one's inset of notes."""
    insets = {}
    for _, members in groupby(panels, lambda drawn: _row_of(drawn.ax)):
        row = list(members)
        notes = [fitting_notes(drawn, theme) for drawn in row]
        tallest = max(height(text, theme.note) for text in notes)
        tallest += 0.3 * theme.em if tallest else 0.0
        for drawn, text in zip(row, notes, strict=True):
            if inset := add_notes(drawn.ax, text, theme):
                insets[drawn.ax] = inset
            label_panel(drawn, theme, tallest)
            remove_crowded_text(drawn, theme, tallest)
    return insets


def without_repeated_title(panel: Panel) -> Panel:
    """A title that only repeats the feature's name goes; levels get that name down their side instead."""
    if panel.cells is not None:
        names = {f"{panel.x.label} × {panel.y.label}", f"{panel.y.label} × {panel.x.label}"}
        return replace(panel, title="") if panel.title in names else panel
    if panel.title == panel.x.label or panel.x.label.startswith(f"{panel.title} ("):
        return replace(panel, title="")
    if panel.horizontal and panel.density is not None and not panel.y.label:
        return replace(panel, title="", y=replace(panel.y, label=panel.title))
    return panel


def _row_of(ax: Axes) -> object:
    spec = ax.get_subplotspec()
    return ax if spec is None else (spec.get_gridspec(), spec.rowspan)
