"""What a figure shows, as plain data: a `Sheet` of `Panel`s, each two `Ruler`s and some layers.

Every coordinate is a float on its ruler, so a renderer needs to know nothing of features or methods.
NaN is never drawn.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

# Strength is 1 less the share of unrealistic rows behind a value. Below this it is drawn as weak.
WEAK = 0.5


@dataclass(frozen=True)
class Ruler:
    """One axis of a panel.

    Dates are days since 1970 on the data's own clock, and durations are numbers in the unit that the label
    names. Level k lies at k; upright, level 0 is at the top.
    """

    label: str
    limits: tuple[float, float]  # rising, margins included
    kind: Literal["number", "date", "level"] = "number"
    names: tuple[str, ...] = ()  # of the levels
    marks: tuple[tuple[float, str], ...] = ()  # places set apart from the scale: missing, infinite
    span: tuple[float, float] = (-np.inf, np.inf)  # the part that is scale, clear of the marks
    whole: bool = False  # ticks belong at integers only
    log: bool = False


@dataclass(frozen=True)
class Style:
    """Layers with the same label are one entry of the legend; those with none are left out of it."""

    label: str
    colour: str
    width: float = 2.0  # of a line, in points
    dash: Literal["solid", "dashed", "dotted", "dashdot"] = "solid"
    marker: Literal["circle", "square", "diamond", "triangle"] = "circle"


@dataclass(frozen=True, eq=False)
class Line:
    style: Style
    x: np.ndarray
    y: np.ndarray
    strength: np.ndarray | None = None
    steps: bool = False  # each value holds up to the next point
    markers: bool = False


@dataclass(frozen=True, eq=False)
class Band:
    style: Style
    x: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    steps: bool = False


@dataclass(frozen=True, eq=False)
class Dots:
    """Marked points. Their intervals run along the panel's value ruler."""

    style: Style
    x: np.ndarray
    y: np.ndarray
    lower: np.ndarray | None = None
    upper: np.ndarray | None = None
    strength: np.ndarray | None = None


class Bars(Dots):
    """Horizontal bars from zero to each point."""


@dataclass(frozen=True, eq=False)
class Traces:
    """Faint lines, one for each of some rows of X."""

    style: Style
    x: np.ndarray  # (lines, points), like y
    y: np.ndarray
    shades: np.ndarray | None = None  # (lines,) on the panel's colour scale; NaN is grey
    steps: bool = False


@dataclass(frozen=True, eq=False)
class Scatter:
    """Small points, each from one row of X."""

    style: Style
    x: np.ndarray
    y: np.ndarray
    shades: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Cells:
    """Rectangles coloured by the panel's colour scale. The tables are (rows along y, columns along x)."""

    x_edges: np.ndarray
    y_edges: np.ndarray
    values: np.ndarray
    empty: np.ndarray | None = None  # drawn grey, whatever their value
    strength: np.ndarray | None = None
    texts: np.ndarray | None = None


Layer = Line | Band | Dots | Traces | Scatter | Cells


@dataclass(frozen=True, eq=False)
class Density:
    """Where the data lie: bars in a strip under a curve, or beside levels."""

    label: str
    starts: np.ndarray
    ends: np.ndarray
    heights: np.ndarray
    tallest: float  # the height that fills the strip; a taller bar is cut to it
    scaled: bool = False  # the strip shows that height


@dataclass(frozen=True)
class ColourScale:
    """Colours evenly spaced over the ruler's limits, or one for each of its levels."""

    ruler: Ruler
    colours: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Panel:
    x: Ruler
    y: Ruler
    layers: tuple[Layer, ...]  # back to front
    title: str = ""
    notes: tuple[str, ...] = ()  # short remarks that belong next to this panel
    density: Density | None = None
    colours: ColourScale | None = None
    zero: bool = False  # a reference line at zero on the value ruler
    aside: tuple[str, ...] = ()  # a column of text beside the levels: its heading, then one entry each

    @property
    def horizontal(self) -> bool:
        """Whether values run along x, with levels down the side."""
        return self.y.kind == "level"

    @property
    def value(self) -> Ruler:
        return self.x if self.horizontal else self.y

    @property
    def cells(self) -> Cells | None:
        return next((layer for layer in self.layers if isinstance(layer, Cells)), None)


@dataclass(frozen=True, eq=False)
class Sheet:
    """A figure. One label has one style in all its panels, so that a single legend serves."""

    title: str
    panels: tuple[Panel, ...]
    footer: tuple[str, ...]
    columns: int | None = None  # panels a row, where the rows have a meaning
