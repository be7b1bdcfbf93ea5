"""A panel of cells for a pair of features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from paribus.data.axes import Axis
from paribus.diagnostics.words import point_name
from paribus.plots.build.choices import CurveOptions
from paribus.plots.build.coordinates import Coordinates, coordinates_of
from paribus.plots.build.curves import strength_of, support_notes
from paribus.plots.build.limits import extent, padded
from paribus.plots.palette import DIVERGING, SEQUENTIAL
from paribus.plots.panels import Cells, ColourScale, Panel, Ruler
from paribus.results.effects import Effect
from paribus.runtime.phrases import joined

Part = tuple[str, Effect, int]  # a name, an effect, and the position of the output to draw

# "Nearby" widens until evenly spread rows would put this many near each cell, so that a small table is not
# greyed by chance.
_ROWS_NEARBY = 9


@dataclass(frozen=True, eq=False)
class _Side:
    """The cells along one axis of a surface."""

    ruler: Ruler
    edges: np.ndarray  # (cells + 1,)
    points: np.ndarray  # (cells,): the grid point that has each cell's value; -1 for a gap
    bins: np.ndarray  # (cells,): the grid point that has its count of rows, which differs for ALE


def surface_panels(parts: Sequence[Part], label: str, options: CurveOptions) -> list[Panel]:
    """A panel for each part, all of one pair, with one order of levels and one colour range."""
    _, first, output = parts[0]
    binned = [effect.method == "ALE" for _, effect, _ in parts]
    options = replace(options, interaction=options.interaction or any(binned))
    both_coords = [
        coordinates_of(
            [effect.axes[n] for _, effect, _ in parts],
            _main_effect(first, output, n),
            options.max_levels,
            binned,
            logx=options.logx,
            cut_tails=True,
        )
        for n in (0, 1)
    ]
    panels = [_panel(part, both_coords, options) for part in parts]
    low, high = extent(_visible_values(panel.cells) for panel in panels if panel.cells)
    size = max(-low, high)
    if options.interaction:
        # The floor keeps an additive model's rounding error from filling the colour range.
        floor = 1e-3 * max(np.ptp(extent([effect.values[output]])) for _, effect, output in parts)
        if size <= floor:
            panels = [replace(panel, notes=("no visible interaction", *panel.notes)) for panel in panels]
        label, size = f"interaction in {label}", max(size, floor)
    if options.interaction or first.reference == 0:
        colours = ColourScale(Ruler(label, padded(-size, size, 0)), DIVERGING)
    else:
        colours = ColourScale(Ruler(label, padded(low, high, 0)), SEQUENTIAL)
    return [replace(panel, colours=colours) for panel in panels]


def _panel(part: Part, both_coords: Sequence[Coordinates], options: CurveOptions) -> Panel:
    title, effect, output = part
    values, binned = effect.values[output], effect.method == "ALE"
    if options.interaction and not binned:
        values = _without_main_effects(values, effect.axes)
    sides, notes = [], []
    for coords, axis in zip(both_coords, effect.axes, strict=True):
        sides.append(_side(coords, axis, binned))
        notes += [f"{axis.label}: {note}" for note in coords.notes]
    notes += support_notes(effect, options.unsupported)
    points = np.ix_(sides[0].points, sides[1].points)
    values = np.where((points[0] < 0) | (points[1] < 0), np.nan, values[points])
    known = np.isfinite(values)
    empty = _empty(effect, both_coords)[np.ix_(sides[0].bins, sides[1].bins)] & known
    all_empty = (empty == known).all()
    if options.grey and all_empty:
        notes.append("no data near any cell")
    if all_empty or not options.grey:
        empty[:] = False
    strength = strength_of(effect, options.unsupported)
    # Names are easier to read down the side than along the bottom.
    across, up = (1, 0) if len(sides[0].ruler.names) > len(sides[1].ruler.names) else (0, 1)
    cells = Cells(
        sides[across].edges,
        sides[up].edges,
        values.transpose(up, across),
        empty=empty.transpose(up, across),
        strength=None if strength is None else strength[points].transpose(up, across),
        x_names=_names(sides[across], effect.axes[across]),
        y_names=_names(sides[up], effect.axes[up]),
    )
    return Panel(sides[across].ruler, sides[up].ruler, (cells,), joined(effect.label, title), tuple(notes))


def _visible_values(cells: Cells) -> np.ndarray:
    """Those of the cells that are coloured, and have not been cropped to nothing."""
    return cells.values[cells.coloured & np.outer(np.diff(cells.y_edges) > 0, np.diff(cells.x_edges) > 0)]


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


def _main_effect(effect: Effect, output: int, kept: int) -> np.ndarray:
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


def _side(coords: Coordinates, axis: Axis, binned: bool) -> _Side:
    places = coords.place(axis.column)
    if coords.rows is not None:
        points = np.full(len(coords.rows), -1)
        points[places[np.isfinite(places)].astype(int)] = np.flatnonzero(np.isfinite(places))
        return _Side(coords.ruler, np.arange(len(points) + 1) - 0.5, points, points)
    points = bins = coords.on_scale(axis.column)
    apart = np.setdiff1d(np.arange(0 if binned else len(axis)), points)
    # Cells are laid out by their positions in the figure, which differ from their values on a log scale.
    places = coords.ruler.forward(places)
    start, stop = (end if np.isinf(end) else float(coords.ruler.forward(end)) for end in coords.ruler.span)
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
        # An outer cell reaches no further out than a typical one, however far it is from its neighbour.
        halves = np.diff(x) / 2
        outer = np.minimum(halves[[0, -1]], max(np.median(halves), 0.015 * (x[-1] - x[0])))
        edges = np.concatenate([x[:1] - outer[0], x[:-1] + halves, x[-1:] + outer[1]])
    if binned or np.isfinite(coords.crop[0]):
        edges = np.clip(edges, low, high)
    edges = np.clip(edges, start, stop)
    # Missing and infinite points get a cell of their own at either end, beyond a gap.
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
