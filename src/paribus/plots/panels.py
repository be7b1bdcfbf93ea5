"""What a figure shows, as plain data: a `Sheet` of `Panel`s, each with two axes (`Ruler`s) and some layers.

Every coordinate is a float on its ruler, so a renderer needs to know nothing of features or methods.
NaN is never drawn.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

# Strength is 1 less the share of unrealistic rows behind a value. Below this it is drawn as weak.
WEAK = 0.5

Dash = Literal["solid", "dashed", "dotted", "dashdot"]
Marker = Literal["circle", "square", "diamond", "triangle"]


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
    # Where positive, the scale is asinh(value / knee): linear near zero, and logarithmic beyond the knee.
    knee: float = 0.0

    @property
    def named_places(self) -> dict[float, str]:
        """The levels or the marks."""
        return dict(enumerate(self.names)) if self.kind == "level" else dict(self.marks)

    def forward(self, values: ArrayLike) -> np.ndarray:
        """Values as positions, in which equal steps are drawn at equal distances."""
        numbers = np.asarray(values, float)
        return np.log(numbers) if self.log else np.arcsinh(numbers / self.knee) if self.knee else numbers

    def inverse(self, positions: ArrayLike) -> np.ndarray:
        numbers = np.asarray(positions, float)
        return np.exp(numbers) if self.log else np.sinh(numbers) * self.knee if self.knee else numbers


@dataclass(frozen=True)
class Style:
    """Layers with the same label are one entry of the legend; those with none are left out of it."""

    label: str
    colour: str
    width: float = 2.0  # of a line; 2 is the renderer's usual width
    dash: Dash = "solid"
    marker: Marker = "circle"


@dataclass(frozen=True, eq=False)
class Line:
    style: Style
    x: np.ndarray
    y: np.ndarray
    strength: np.ndarray | None = None
    steps: bool = False  # each value holds up to the next point
    markers: bool = False
    names: tuple[str, ...] | None = None  # of the points, where each stands for a range: "18 to 26"


@dataclass(frozen=True, eq=False)
class Band:
    style: Style
    x: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    steps: bool = False
    opacity: float = 0.2


@dataclass(frozen=True, eq=False)
class Dots:
    """Marked points. Their intervals run along the panel's value ruler."""

    style: Style
    x: np.ndarray
    y: np.ndarray
    lower: np.ndarray | None = None
    upper: np.ndarray | None = None
    strength: np.ndarray | None = None
    names: tuple[str, ...] | None = None  # as for a line


@dataclass(frozen=True, eq=False)
class Bars(Dots):
    """Bars along the value ruler, from zero or from `starts` to each point."""

    starts: np.ndarray | None = None
    thickness: float = 0.66  # on the other ruler
    opacity: float = 0.85


@dataclass(frozen=True, eq=False)
class Texts:
    """Short words centred on points. One that would cover an earlier one is left out."""

    style: Style
    x: np.ndarray
    y: np.ndarray
    texts: tuple[str, ...]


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
    # What each column and row stands for, in words: a value or a range; empty for a gap.
    x_names: tuple[str, ...] | None = None
    y_names: tuple[str, ...] | None = None

    @property
    def coloured(self) -> np.ndarray:
        """Which cells show their value."""
        known = np.isfinite(self.values)
        return known if self.empty is None else known & ~self.empty


Layer = Line | Band | Dots | Traces | Scatter | Cells | Texts


@dataclass(frozen=True, eq=False)
class Density:
    """Where the data lie: bars in a strip under a curve, or beside levels."""

    label: str
    starts: np.ndarray
    ends: np.ndarray
    heights: np.ndarray
    tallest: float  # the height that fills the strip; a taller bar is cut to it
    scaled: bool = False  # the strip shows that height
    style: Style | None = None  # of the series whose data these are, where a panel has several sets
    of_data: bool = True  # otherwise the bars measure something else, which the label names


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
    aside: tuple[str, ...] = ()  # a column of text beside the levels: its heading, then one entry each
    reference: float | None = None  # where a line crosses the value ruler: 0 for effects, 1 for ratios
    other_densities: tuple[Density, ...] = ()  # of further sets of data, in the same strip

    @property
    def horizontal(self) -> bool:
        """Whether values run along x, with levels down the side."""
        return self.y.kind == "level"

    @property
    def value(self) -> Ruler:
        """The ruler of the values: x, y, or for cells that of their colours."""
        if self.cells is not None and self.colours is not None:
            return self.colours.ruler
        return self.x if self.horizontal else self.y

    def with_value(self, ruler: Ruler) -> "Panel":
        if self.cells is not None and self.colours is not None:
            return replace(self, colours=replace(self.colours, ruler=ruler))
        return replace(self, x=ruler) if self.horizontal else replace(self, y=ruler)

    def with_limits(self, limits: tuple[float, float]) -> "Panel":
        """With this range of values."""
        return self.with_value(replace(self.value, limits=limits))

    def with_notes(self, notes: Iterable[str]) -> "Panel":
        """With these notes after its own."""
        return replace(self, notes=(*self.notes, *notes))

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
    interval: str = ""  # what the whiskers of dots and bars mean, for the legend
