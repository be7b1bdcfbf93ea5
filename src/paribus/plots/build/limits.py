"""The limits of the value axis: of one panel, shared by several, or on a log scale."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from paribus.plots.panels import Band, Bars, Cells, Dots, Panel, Ruler


def extent(arrays: Iterable[ArrayLike]) -> tuple[float, float]:
    """The lowest and highest finite value; zeros if there is none."""
    values = np.concatenate([np.zeros(0), *(np.ravel(array) for array in arrays)])
    values = values[np.isfinite(values)]
    return (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)


def padded(low: float, high: float, margin: float = 0.05) -> tuple[float, float]:
    """A range with margins. One that is only rounding error is widened, so that it looks flat."""
    size = max(abs(low), abs(high))
    pad = (high - low) * margin if high - low > 1e-12 * size else 0.05 * size or 0.5
    return low - pad, high + pad


def value_ruler(label: str, arrays: Iterable[np.ndarray], *, log: bool = False) -> Ruler:
    if not log:
        return Ruler(label, padded(*extent(arrays)))
    low, high = padded(*extent(np.log(array[array > 0]) for array in arrays))
    return Ruler(label, (float(np.exp(low)), float(np.exp(high))), log=True)


def level_ruler(label: str, names: Sequence[str]) -> Ruler:
    return Ruler(label, (-0.5, max(len(names), 1) - 0.5), "level", tuple(names))


def share_values(panels: Sequence[Panel], *, across_labels: bool) -> list[Panel]:
    """Give one range to the panels whose values have the same label, or to all. Surfaces are left alone."""
    alike: dict[Hashable, list[Panel]] = defaultdict(list)
    for panel in panels:
        if panel.cells is None:
            alike[across_labels or panel.value.label].append(panel)
    shared: dict[Panel, Panel] = {}
    for members in alike.values():
        # A flat panel's range is arbitrary, and must not widen that of the others.
        varying = [panel for panel in members if not _is_flat(panel)] or members
        limits = extent(p.value.limits if p in varying else np.mean(p.value.limits) for p in members)
        shared |= {panel: panel.with_limits(limits) for panel in members}
    return [shared.get(panel, panel) for panel in panels]


def _is_flat(panel: Panel) -> bool:
    middle = float(np.mean(panel.value.limits))
    return bool(np.allclose(panel.value.limits, padded(middle, middle), rtol=1e-9, atol=0))


def logarithmic(panels: Sequence[Panel], *, horizontal_only: bool = False) -> tuple[Panel, ...]:
    """Put the values on a log scale; or, where some are zero or less, on one that is linear near zero."""
    alike: dict[Hashable, list[Panel]] = defaultdict(list)
    for panel in panels:
        if not horizontal_only or (panel.horizontal and panel.cells is None):
            alike[panel.cells is None, panel.value.limits].append(panel)
    changed: dict[Panel, Panel] = {}
    for members in alike.values():
        ruler = _log_ruler(members[0].value, members)
        changed |= {panel: panel.with_value(replace(ruler, label=panel.value.label)) for panel in members}
    return tuple(changed.get(panel, panel) for panel in panels)


def _log_ruler(ruler: Ruler, panels: Sequence[Panel]) -> Ruler:
    """A ruler for the values that this one shows. Intervals may run off it, towards zero."""
    points, ends = [], []
    for panel in panels:
        if panel.reference:
            points.append(np.array([panel.reference]))
        for layer in panel.layers:
            if isinstance(layer, Cells):
                points.append(layer.values)
            elif not isinstance(layer, Band):
                points.append(layer.x if panel.horizontal else layer.y)
            if isinstance(layer, Band | Dots) and layer.lower is not None and layer.upper is not None:
                ends += [layer.lower, layer.upper]
    shown = [np.clip(values, *ruler.limits) for values in points]
    low, high = extent(shown)
    margin = 0.05 if panels[0].cells is None else 0.0
    if low > 0:
        scale = replace(ruler, log=True)
        ends = [np.clip(values, max(low / 2, ruler.limits[0]), ruler.limits[1]) for values in ends]
        if any(isinstance(layer, Bars) and layer.starts is None for layer in panels[0].layers):
            ends.append(np.array([low / 2]))  # or the shortest bar would have no length
        low, high = extent(shown + ends)
    else:
        scale = replace(ruler, knee=max(-low, high) / 100 or 1.0)
        low, high = extent(shown + [np.clip(values, *ruler.limits) for values in ends])
        if panels[0].cells is not None:  # a diverging scale keeps its middle
            return scale
    start, end = scale.forward([low, high])
    start, end = scale.inverse(padded(start, end, margin))
    return replace(scale, limits=(float(start), float(end)))
