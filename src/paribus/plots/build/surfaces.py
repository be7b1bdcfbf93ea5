"""A panel of cells for a pair of features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from paribus.data.axes import Axis
from paribus.plots.build.coordinates import Coordinates, coordinates_of
from paribus.plots.build.curves import strength_of, support_notes
from paribus.plots.build.formatting import joined, point_name
from paribus.plots.build.limits import extent, padded
from paribus.plots.palette import DIVERGING, SEQUENTIAL
from paribus.plots.panels import Cells, ColourScale, Panel, Ruler
from paribus.results.effects import Effect

# "Nearby" widens until evenly spread rows would put this many near each cell, so that a small table is not
# greyed by chance.
_ROWS_NEARBY = 9


@dataclass(frozen=True, eq=False)
class _Side:
    """The cells along one ruler, and where each finds its value and its count; -1 for a gap."""

    ruler: Ruler
    edges: np.ndarray
    points: np.ndarray
    bins: np.ndarray


def surface_panels(
    parts: Sequence[tuple[str, Effect, int]],
    label: str,
    *,
    interaction: bool,
    unsupported: bool,
    grey: bool,
    max_levels: int,
    logx: bool | None = False,
) -> list[Panel]:
    """A panel for each (title, effect, output) of one pair, with one order of levels and one colour range."""
    _, first, output = parts[0]
    binned = [effect.method == "ALE" for _, effect, _ in parts]
    interaction = interaction or any(binned)
    both_coords = [
        coordinates_of(
            [effect.axes[n] for _, effect, _ in parts],
            _margin(first, output, n),
            max_levels,
            binned,
            logx=logx,
            cut_tails=True,
        )
        for n in (0, 1)
    ]
    # Names are easier to read down the side than along the bottom.
    sizes = [len(coords.ruler.names) for coords in both_coords]
    across, up = (1, 0) if sizes[0] > sizes[1] else (0, 1)
    panels, shown = [], []
    for title, effect, output in parts:
        values = effect.values[output]
        if interaction and effect.method != "ALE":
            values = _without_main_effects(values, effect.axes)
        sides = [_side(*pair, effect.method == "ALE") for pair in zip(both_coords, effect.axes, strict=True)]
        strength = strength_of(effect, unsupported)
        points = np.ix_(sides[0].points, sides[1].points)
        values = np.where((points[0] < 0) | (points[1] < 0), np.nan, values[points])
        empty = _empty(effect, both_coords)[np.ix_(sides[0].bins, sides[1].bins)] & np.isfinite(values)
        notes = [
            f"{axis.label}: {note}"
            for axis, t in zip(effect.axes, both_coords, strict=True)
            for note in t.notes
        ]
        notes += support_notes(effect, unsupported)
        if grey and (empty == np.isfinite(values)).all():
            notes.append("no data near any cell")
        empty &= grey and (empty != np.isfinite(values)).any()
        heading = joined(effect.label, title)
        cells = Cells(
            sides[across].edges,
            sides[up].edges,
            values.transpose(up, across),
            empty.transpose(up, across),
            None if strength is None else strength[points].transpose(up, across),
            x_names=_names(sides[across], effect.axes[across]),
            y_names=_names(sides[up], effect.axes[up]),
        )
        panels.append(Panel(sides[across].ruler, sides[up].ruler, (cells,), heading, tuple(notes)))
        shown.append(values[~empty & np.outer(*(np.diff(side.edges) > 0 for side in sides))])
    low, high = extent(shown)
    colours = ColourScale(Ruler(label, padded(low, high, 0)), SEQUENTIAL)
    if first.reference == 0 and not interaction:
        size = max(-low, high)
        colours = ColourScale(Ruler(label, padded(-size, size, 0)), DIVERGING)
    elif interaction:
        # The floor keeps an additive model's rounding error from filling the colour range.
        floor = 1e-3 * max(np.ptp(extent([effect.values[output]])) for _, effect, output in parts)
        size = max(-low, high, floor)
        if size == floor:
            panels = [replace(panel, notes=("no visible interaction", *panel.notes)) for panel in panels]
        colours = ColourScale(Ruler(f"interaction in {label}", padded(-size, size, 0)), DIVERGING)
    return [replace(panel, colours=colours) for panel in panels]


def _names(side: _Side, axis: Axis) -> tuple[str, ...]:
    """Each cell's grid value, or on an exact grid the step that it lies on."""
    names = [
        "missing" if gap else point_name(value)
        for value, gap in zip(axis.values, axis.column.missing, strict=True)
    ]
    if axis.steps:
        count = len(axis) - axis.has_missing
        names[:count] = [
            *map("{} to {}".format, names[: count - 1], names[1:count]),
            f"from {names[count - 1]}",
        ]
    return tuple(names[point] if point >= 0 else "" for point in side.points)


def _shares(axis: Axis) -> np.ndarray:
    return axis.weights / axis.weights.sum() if axis.weights.any() else np.full(len(axis), 1 / len(axis))


def _margin(effect: Effect, output: int, kept: int) -> np.ndarray:
    return np.moveaxis(np.nan_to_num(effect.values[output]), kept, 0) @ _shares(effect.axes[1 - kept])


def _without_main_effects(values: np.ndarray, axes: Sequence[Axis]) -> np.ndarray:
    values = values - _shares(axes[0]) @ values
    return np.asarray(values - (values @ _shares(axes[1]))[:, None])


def _empty(effect: Effect, both_coords: Sequence[Coordinates]) -> np.ndarray:
    """Which points of the grid have no data nearby. ALE's cells count only their own rows."""
    filled = effect.counts > 0
    orders = {n: both_coords[n].on_scale(axis.column) for n, axis in enumerate(effect.axes)}
    orders = {n: order for n, order in orders.items() if len(order) > 2}
    if effect.method == "ALE" or not orders:
        return ~filled
    counted = effect.n_rows
    if effect.context is not None and any(axis.steps for axis in effect.axes):  # `divided` counted these
        counted = min(counted, len(effect.context))
    width = (_ROWS_NEARBY * filled.size / max(counted, 1)) ** (1 / len(orders))
    for n, order in orders.items():
        view = np.moveaxis(filled, n, 0)
        for _ in range(min(round((width - 1) / 2), len(order) // 8)):
            before = view[order]
            view[order[1:]] |= before[:-1]
            view[order[:-1]] |= before[1:]
        view[order[1:-1]] |= view[order[:-2]] & view[order[2:]]  # one empty cell between two is no gap
    return ~filled


def _forward_span(ruler: Ruler) -> tuple[float, float]:
    start, end = (end if np.isinf(end) else float(ruler.forward(end)) for end in ruler.span)
    return start, end


def _side(coords: Coordinates, axis: Axis, binned: bool) -> _Side:
    places = coords.place(axis.column)
    if coords.rows is not None:
        points = np.full(len(coords.rows), -1)
        points[places[np.isfinite(places)].astype(int)] = np.flatnonzero(np.isfinite(places))
        return _Side(coords.ruler, np.arange(len(points) + 1) - 0.5, points, points)
    points = bins = coords.on_scale(axis.column)
    apart = np.setdiff1d(np.arange(0 if binned else len(axis)), points)
    # Cells are laid out by their positions on the page, which differ from their values on a log scale.
    places, span = coords.ruler.forward(places), _forward_span(coords.ruler)
    x = places[points]
    low, high = coords.ruler.forward(coords.ruler.limits)
    if len(x) < 2 or x[0] == x[-1]:
        points = bins = points[:1]
        edges = np.add.outer(x[:1], np.array([-0.3, 0.3]) * (high - low)).ravel()
    elif binned:
        # Values sit at the bins' edges: each half of a bin shows the nearer one.
        edges = np.interp(np.arange(2 * len(x) - 1) / 2, np.arange(len(x)), x)
        points, bins = np.repeat(points, 2)[1:-1], np.repeat(points[1:], 2)
    elif axis.steps:
        edges = np.append(x, x[-1] + 0.02 * (x[-1] - x[0]))
    else:
        edges = np.concatenate([[1.5 * x[0] - x[1] / 2], x[:-1] + np.diff(x) / 2, [1.5 * x[-1] - x[-2] / 2]])
    edges = np.clip(np.clip(edges, low, high) if binned or np.isfinite(coords.crop[0]) else edges, *span)
    half = 0.03 * (high - low)
    for point in apart[np.argsort(places[apart])]:
        cell, gap = places[point] + np.array([-half, half]), [-1] if len(edges) else []
        if len(edges) and cell[0] < edges[0]:
            edges, points = np.append(cell, edges), np.append([point, *gap], points)
        elif not len(edges) or cell[0] > edges[-1]:
            edges, points = np.append(edges, cell), np.append(points, [*gap, point])
        bins = points
    if not len(edges):
        edges, points, bins = np.array([low, high]), np.array([-1]), np.array([-1])
    edges = coords.ruler.inverse(edges)
    marks = () if binned else coords.ruler.marks
    ruler = replace(coords.ruler, limits=(float(edges[0]), float(edges[-1])), marks=marks)
    return _Side(ruler, edges, points, bins)
