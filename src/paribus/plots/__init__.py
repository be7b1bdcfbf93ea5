"""Plots: `build` decides what a figure shows, as the plain data of `panels`, and `draw` draws it."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from inspect import signature
from typing import TYPE_CHECKING, Any

from paribus.data.features import unknown_name
from paribus.plots.build import builder_for
from paribus.plots.build.limits import logarithmic
from paribus.plots.panels import Sheet
from paribus.plots.relabel import relabelled
from paribus.results.base import Provenance, Result
from paribus.runtime.checks import check_choice

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The options of every plot. Where a builder has a parameter of the same name, the builder handles it.
_SCALE_OPTIONS = ("log", "logx")
_TEXT_OPTIONS = ("labels", "ylabel", "title", "notes")
_FIGURE_OPTIONS = ("ax", "ncols", "figsize", "legend", "color", "notes")


def plot(result: Result, **options: Any) -> "Figure":
    """Draw any result, and return the matplotlib Figure."""
    return render(builder_for(result), result, result.provenance, options)


def render(
    builder: Callable[..., Sheet], subject: Any, provenance: Provenance, options: Mapping[str, Any]
) -> "Figure":
    """Hand each option to the builder, the finished sheet or the figure, and draw."""
    from paribus.plots.draw.figure import draw  # late, so that building panels never loads matplotlib

    own = list(signature(builder).parameters)[1:]
    known = list(dict.fromkeys([*own, *_SCALE_OPTIONS, *_TEXT_OPTIONS, *_FIGURE_OPTIONS]))
    for name in options:
        if name not in known:
            raise TypeError(unknown_name(name, known, "this plot's list of options"))
    for name in ("log", "logx", "notes"):
        check_choice(name, options.get(name), (None, True, False))
    sheet = builder(subject, **{name: value for name, value in options.items() if name in own})
    rest = {name: value for name, value in options.items() if name not in own and value is not None}
    if rest.get("log"):
        sheet = replace(sheet, panels=logarithmic(sheet.panels))
    elif rest.get("logx"):  # this plot has no feature along x, so it applies to values drawn along x
        sheet = replace(sheet, panels=logarithmic(sheet.panels, horizontal_only=True))
    if "ax" in rest:  # the figure is the user's, and gets no title unless they ask
        sheet = replace(sheet, title="")
    sheet, markup = _with_user_text(sheet, provenance, **{n: rest[n] for n in _TEXT_OPTIONS if n in rest})
    return draw(sheet, markup=markup, **{name: rest[name] for name in _FIGURE_OPTIONS if name in rest})


def _with_user_text(
    sheet: Sheet,
    provenance: Provenance,
    labels: Mapping[Hashable, str] | None = None,
    ylabel: str | None = None,
    title: str | Sequence[str] | bool = True,
    notes: bool = True,
) -> tuple[Sheet, list[str]]:
    """The sheet with the user's labels and titles, and a list of those texts, which may hold formulas."""
    markup: list[str] = []
    if labels is not None:
        lone = len(provenance.outputs) == 1 and not provenance.of_classes
        outputs = dict.fromkeys(provenance.outputs, provenance.describe() if lone else "")
        sheet = relabelled(sheet, labels, outputs)
        markup += labels.values()
    if ylabel is not None:
        if not isinstance(ylabel, str):
            raise TypeError(f"ylabel is {ylabel!r}; pass text.")
        labelled = (panel.with_value(replace(panel.value, label=ylabel)) for panel in sheet.panels)
        sheet = replace(sheet, panels=tuple(labelled))
        markup.append(ylabel)
    if isinstance(title, str) or title is False:
        sheet = replace(sheet, title=title or "")
        markup.append(sheet.title)
    elif title is not True:
        if not isinstance(title, list | tuple) or len(title) != len(sheet.panels):
            raise ValueError(
                f"title is {title!r}; pass text, or one text for each of {len(sheet.panels)} panels."
            )
        titled = (replace(panel, title=str(text)) for panel, text in zip(sheet.panels, title, strict=True))
        sheet = replace(sheet, title="", panels=tuple(titled))
        markup += map(str, title)
    if not notes:
        sheet = replace(sheet, panels=tuple(replace(panel, notes=()) for panel in sheet.panels), footer=())
    return sheet, markup
