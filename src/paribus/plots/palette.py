"""Colours that readers with any common colour blindness can tell apart."""

from typing import Final

from paribus.plots.panels import Style

INK, GREY, DENSITY, EMPTY = "#1a1a1a", "#8c8c8c", "#c4c4c4", "#e6e6e6"
SLATE = "#5f8aa8"  # behind other colours, where grey would be taken for the data
# Okabe and Ito's set without its yellow, which is lost on white, and with brown for its black.
DISTINCT = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c510a")
BLUE, ORANGE = DISTINCT[0], DISTINCT[4]
# Stops of viridis, and of ColorBrewer's blues and red-blue.
SEQUENTIAL = (
    *("#440154", "#472d7b", "#3b528b", "#2c728e", "#21918c"),
    *("#28ae80", "#5ec962", "#addc30", "#fde725"),
)
MARKS = SEQUENTIAL[:-1]  # for thin lines and small points
BLUES = ("#f7fbff", "#c6dbef", "#6baed6", "#2171b5", "#08306b")
DIVERGING = ("#2166ac", "#67a9cf", "#d1e5f0", "#ffffff", "#fddbc7", "#ef8a62", "#b2182b")

DASHES: Final = ("solid", "dashed", "dotted", "dashdot")
MARKERS: Final = ("circle", "square", "diamond", "triangle")
MOST_STYLES = len(DISTINCT) * len(DASHES)


def nth_style(number: int, label: str) -> Style:
    """The colours in turn, then again with another dash. Neighbours also differ in their marker."""
    turn, colour = divmod(number % MOST_STYLES, len(DISTINCT))
    return Style(label, DISTINCT[colour], 2.0, DASHES[turn], MARKERS[(turn + colour) % len(MARKERS)])
