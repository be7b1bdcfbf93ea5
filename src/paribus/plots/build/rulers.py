"""The range of the values: one panel's, and that which several share."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from paribus.plots.panels import Panel, Ruler


def extent(arrays: Iterable[np.ndarray]) -> tuple[float, float]:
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
    shared = {}
    for members in alike.values():
        # A flat panel's range is arbitrary, and must not widen that of the others.
        telling = [panel for panel in members if not _is_flat(panel)] or members
        ranges = [np.array(p.value.limits if p in telling else [np.mean(p.value.limits)]) for p in members]
        for panel in members:
            ruler = replace(panel.value, limits=extent(ranges))
            shared[panel] = replace(panel, x=ruler) if panel.horizontal else replace(panel, y=ruler)
    return [shared.get(panel, panel) for panel in panels]


def _is_flat(panel: Panel) -> bool:
    middle = float(np.mean(panel.value.limits))
    return bool(np.allclose(panel.value.limits, padded(middle, middle), rtol=1e-9, atol=0))
