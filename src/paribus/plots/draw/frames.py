"""The text around a panel, fitted to its size, and the margins that it needs. All lengths are inches."""

from dataclasses import dataclass

from paribus.plots.draw.text import LABEL, NOTE, TICK, TITLE, fit, height, width
from paribus.plots.draw.ticks import choose_ticks
from paribus.plots.panels import Dots, Panel, Ruler

GAP = 0.05  # between an axis and its tick labels, and between those and its label
BAR_GAP, BAR_WIDTH = 0.12, 0.13
_NAME_WIDTH, _SLANTED_WIDTH = 2.3, 1.7
_SINE = 0.71  # of the 45 degrees at which crowded names slant


@dataclass(frozen=True)
class Edge:
    """What is written along one ruler."""

    label: str
    names: tuple[str, ...]  # of its levels
    size: float  # of the tick labels, in points
    slanted: bool
    ticks: float  # the depth of the tick labels
    overhang: float  # how far they may pass the ruler's ends

    @property
    def depth(self) -> float:
        return self.ticks + (height(self.label, LABEL) + GAP if self.label else 0)


@dataclass(frozen=True)
class Frame:
    panel: Panel
    x: Edge
    y: Edge
    bar: Edge | None
    title: str
    notes: str
    aside: tuple[str, ...]
    peak: str  # the height that fills the density's strip, where it is shown
    left: float
    right: float
    bottom: float
    notes_height: float  # the room between the title and the panel

    @property
    def top(self) -> float:
        heading = height(" ", NOTE) * bool(self.aside)
        return max(height(self.title, TITLE) + self.notes_height, heading) + 2 * GAP

    @property
    def aside_width(self) -> float:
        return _aside_width(self.aside)


def strip_of(panel: Panel) -> float:
    """The share of the value axis that is given to the density."""
    return 0.0 if panel.density is None else 0.2 if panel.density.scaled else 0.15


def least_size(panel: Panel) -> tuple[float, float]:
    """The width and height at which levels are still readable."""
    lines = 1 + any(width(name, TICK) > _NAME_WIDTH for name in panel.y.names)
    dots = min(sum(isinstance(layer, Dots) for layer in panel.layers), 5)
    cells = panel.cells
    texts = [] if cells is None or cells.texts is None else cells.texts.ravel().tolist()
    column = max([0.22, *(width(text, NOTE) + 0.04 for text in texts)])
    return column * len(panel.x.names), max(0.165 * lines, 0.08 * dots) * len(panel.y.names)


def frame_of(panel: Panel, wide: float, high: float, *, y_label: bool = True) -> Frame:
    strip = strip_of(panel)
    x = _edge(panel.x, wide, strip * panel.horizontal, upright=False)
    peak = ""
    if panel.density is not None and panel.density.scaled:
        peak = (
            f"{panel.density.tallest:,.0f}" if panel.density.tallest >= 10 else f"{panel.density.tallest:.2g}"
        )
    y = _edge(panel.y, high, strip * (not panel.horizontal), upright=True, labelled=y_label, beside=peak)
    bar = None if panel.colours is None else _edge(panel.colours.ruler, high, 0, upright=True, widest=1.3)
    title = fit(panel.title, wide, TITLE, 2, "bold")
    notes = fit("; ".join(panel.notes), wide, NOTE, 8)
    aside = (fit(panel.aside[0], 0.9, NOTE), *panel.aside[1:]) if panel.aside else ()
    right = _aside_width(aside) + (BAR_GAP + BAR_WIDTH + bar.depth if bar else 0)
    left = max(y.depth, x.overhang)
    right = max(right, 0 if x.slanted else x.overhang)
    return Frame(panel, x, y, bar, title, notes, aside, peak, left, right, x.depth, height(notes, NOTE))


def _aside_width(aside: tuple[str, ...]) -> float:
    return max(width(text, NOTE) for text in aside) + GAP if aside else 0.0


def _edge(
    ruler: Ruler,
    length: float,
    strip: float,
    *,
    upright: bool,
    labelled: bool = True,
    beside: str = "",
    widest: float = _NAME_WIDTH,
) -> Edge:
    label = fit(ruler.label, length, LABEL, 3) if labelled else ""
    size, slanted, names = TICK, False, []
    if ruler.kind != "level":
        texts = list(choose_ticks(ruler, *ruler.limits, round(length * (1 - strip), 2), upright).values())
    else:
        pitch = length / max(len(ruler.names), 1)
        if upright:
            lines = 2 if pitch >= height("\n ", TICK) else 1
            size = min(TICK, TICK * pitch / height(" ", TICK))
            names = [fit(name, widest, size, lines) for name in ruler.names]
        elif slanted := any(width(name, TICK) > pitch - 2 * GAP for name in ruler.names):
            size = min(TICK, TICK * pitch * _SINE / height(" ", TICK))
            names = [fit(name, _SLANTED_WIDTH, size) for name in ruler.names]
        else:
            names = [fit(name, pitch, size) for name in ruler.names]
        texts = names
    longest = max(width(text, size) for text in [*texts, beside])
    if upright:
        return Edge(label, tuple(names), size, False, longest + 2 * GAP, 0)
    if slanted:
        overhang = max(width(name, size) * _SINE - n * pitch for n, name in enumerate(names))
        return Edge(
            label, tuple(names), size, True, (longest + height(" ", size)) * _SINE + 2 * GAP, overhang
        )
    tallest = max(height(text, size) for text in [*texts, ""])
    return Edge(label, tuple(names), size, False, tallest + 2 * GAP, 0 if names else longest / 2)
