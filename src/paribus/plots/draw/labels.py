"""Fitting a panel's text to its size. What has no room is left out, the least important first."""

from collections.abc import Sequence
from dataclasses import replace

from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.font_manager import FontProperties
from matplotlib.transforms import Bbox

from paribus.plots.draw.axes import PanelAxes, strip_of
from paribus.plots.draw.text import LINE_HEIGHT, height, join_remarks, width, wrap
from paribus.plots.draw.theme import SMALLEST_FONT, Theme
from paribus.plots.draw.ticks import set_ticks
from paribus.plots.panels import Ruler

_NOTES = "paribus notes"  # the label of the inset that holds them
_NOTES_SHARE = 0.2  # of a panel's height, at most
_NARROW = 19  # in font sizes: a narrower panel has no notes, unless they are asked for


def label_panel(drawn: PanelAxes, theme: Theme, notes_height: float = 0.0) -> None:
    """Write the title and the axes' labels and levels. `notes_height` is yet to be taken from the panel."""
    ax, panel = drawn.ax, drawn.panel
    wide, high = drawn.size[0], drawn.size[1] - notes_height
    _label(ax.xaxis, panel.x.label, wide + 0.6 * theme.em, theme)
    _label(ax.yaxis, panel.y.label, high, theme)
    if panel.x.kind == "level":
        _names_across(ax.xaxis, panel.x, wide, min(max(0.6 * high, 7 * theme.em), 14 * theme.em), theme)
    if panel.y.kind == "level":
        _names_down(ax.yaxis, panel.y, high, drawn.name_width, theme)
    if drawn.colour_bar is not None and panel.colours is not None:
        ruler, share = panel.colours.ruler, drawn.colour_bar_share
        _label(drawn.colour_bar.yaxis, ruler.label, high * share, theme)
        if ruler.kind == "level":
            _names_down(drawn.colour_bar.yaxis, ruler, high * share, 0.55 * drawn.name_width, theme)
    if panel.title:
        ax.set_title(
            wrap(panel.title, theme.title, wide + theme.em, 2),
            loc="left" if theme.own_frame else None,
            y=rcParams["axes.titley"] or 1.0,  # the pad clears the notes, so no search for a place is needed
            pad=notes_height + (0.6 * theme.em if theme.own_sizes else rcParams["axes.titlepad"]),
            fontproperties=theme.title,
            fontsize=theme.title.get_size(),
            fontweight=theme.title.get_weight(),
            usetex=False,
        )


def _label(axis: Axis, text: str, length: float, theme: Theme) -> None:
    if text:
        axis.label.set(text=wrap(text, theme.label, length, 3), fontproperties=theme.label, usetex=False)
    if theme.own_sizes:
        axis.labelpad = 0.45 * theme.em


def _sized(font: FontProperties, pitch: float) -> FontProperties:
    """A font for lines that lie so far apart. Below a legible size, names are thinned out instead."""
    size, smaller = font.get_size_in_points(), font.copy()
    smaller.set_size(min(size, max(pitch / (0.88 * LINE_HEIGHT), min(SMALLEST_FONT, size))))
    return smaller


def _names_down(axis: Axis, ruler: Ruler, length: float, widest: float, theme: Theme) -> None:
    pitch = length / max(len(ruler.names), 1)
    font = _sized(theme.tick, 0.95 * pitch)
    lines = 2 if pitch >= 2 * height(" ", font) else 1
    if lines == 2 and widest < _NARROW * theme.em / 1.5:  # width is scarce, so use the second line
        longest_word = max(width(word, font) for word in ["", *" ".join(ruler.names).split()])
        widest = min(max(0.7 * widest, longest_word), widest)
    _set_names(axis, ruler, [wrap(name, font, widest, lines) for name in ruler.names], font)


def _names_across(axis: Axis, ruler: Ruler, length: float, deepest: float, theme: Theme) -> None:
    pitch = length / max(len(ruler.names), 1)
    slanted = any(width(name, theme.tick) > pitch - 0.6 * theme.em for name in ruler.names)
    font = _sized(theme.tick, 0.62 * pitch) if slanted else theme.tick
    _set_names(axis, ruler, [wrap(name, font, deepest if slanted else pitch) for name in ruler.names], font)
    for tick in axis.majorTicks:
        tick.label1.set(
            rotation=45 if slanted else 0, ha="right" if slanted else "center", rotation_mode="anchor"
        )


def _set_names(axis: Axis, ruler: Ruler, names: Sequence[str], font: FontProperties) -> None:
    set_ticks(axis, replace(ruler, names=tuple(names)))
    axis.set_tick_params(labelsize=font.get_size_in_points())


def fitting_notes(drawn: PanelAxes, theme: Theme) -> str:
    """As many of the panel's notes as fit above it, each whole."""
    wide, high = drawn.size
    if wide < _NARROW * theme.em and not theme.all_notes:
        return ""
    lines = int(_NOTES_SHARE * high / height(" ", theme.note))
    kept: list[str] = []
    text = ""
    for note in drawn.panel.notes if lines else ():
        longer = wrap(join_remarks([*kept, note]), theme.note, wide - theme.em, lines + 1)
        if longer.count("\n") < lines:
            kept, text = [*kept, note], longer
    each_on_its_lines = "\n".join(wrap(note, theme.note, wide - theme.em, lines) for note in kept)
    return each_on_its_lines if each_on_its_lines.count("\n") <= text.count("\n") else text


def add_notes(ax: Axes, text: str, theme: Theme) -> Axes | None:
    """They are the top label of an empty inset, which matplotlib keeps any later title clear of."""
    for earlier in [child for child in ax.child_axes if child.get_label() == _NOTES]:
        earlier.remove()
    if not text:
        return None
    inset = ax.inset_axes((0, 1, 1, 1e-9), label=_NOTES, frameon=False, navigate=False, xticks=[])
    inset.yaxis.set_visible(False)
    inset.xaxis.set_label_position("top")
    options = {"fontproperties": theme.note, "color": theme.muted, "usetex": False}
    inset.set_xlabel(text, loc="left", labelpad=0.55 * theme.em, **options)
    return inset


def remove_crowded_text(drawn: PanelAxes, theme: Theme, notes_height: float) -> None:
    """Remove the numbers beside levels and the text among the data, where they would collide."""
    panel, high = drawn.panel, drawn.size[1] - notes_height
    if drawn.aside:
        pitch = high / len(panel.y.names)
        font = _sized(theme.note, 0.95 * pitch)
        for text in drawn.aside:
            if font.get_size_in_points() > pitch / 1.1:
                text.remove()
            else:
                text.set_fontproperties(font)
    if drawn.peak is not None and 0.55 * strip_of(panel) * high < height(" ", theme.note):
        drawn.peak.remove()
    taken: list[Bbox] = []
    crowded, gap = [], 0.15 * theme.em * drawn.ax.figure.dpi / 72
    for text in drawn.texts:
        box = text.get_window_extent().padded(gap, 0).expanded(1, 1.05 * drawn.size[1] / high)
        inside = drawn.ax.bbox.x0 <= box.x0 and box.x1 <= drawn.ax.bbox.x1
        if box.count_overlaps(taken) or not inside:
            crowded.append(text)
        else:
            taken.append(box)
    # Half a table would look as if the other half were empty.
    for text in drawn.texts if crowded and panel.cells is not None else crowded:
        text.remove()
