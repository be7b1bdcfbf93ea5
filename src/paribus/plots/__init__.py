"""Plots: `build` decides what a figure shows, as the plain data of `panels`, and `draw` draws it."""

from collections.abc import Callable
from inspect import signature
from typing import TYPE_CHECKING, Any

from paribus.data.features import unknown_name
from paribus.plots.build import builder_for
from paribus.plots.panels import Sheet
from paribus.results.base import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FIGURE_OPTIONS = ("ax", "ncols", "figsize")


def plot(result: Result, **options: Any) -> "Figure":
    """Draw any result, and return the matplotlib Figure."""
    return render(builder_for(result), result, options)


def render(builder: Callable[..., Sheet], subject: Any, options: dict[str, Any]) -> "Figure":
    """Hand each option to the builder or to the figure, and draw."""
    from paribus.plots.draw.figure import draw  # late, so that building panels never loads matplotlib

    own = list(signature(builder).parameters)[1:]
    known = [*own, *_FIGURE_OPTIONS]
    for name in options:
        if name not in known:
            raise TypeError(unknown_name(name, known, "this plot's list of options"))
    sheet = builder(subject, **{name: value for name, value in options.items() if name in own})
    return draw(sheet, **{name: value for name, value in options.items() if name not in own})
