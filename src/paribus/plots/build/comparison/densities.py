"""The distributions of several sets of data, in one strip."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from paribus.plots.panels import Density, Panel, Style


def are_equal(one: Density, other: Density) -> bool:
    pairs = [(one.starts, other.starts), (one.heights, other.heights)]
    return all(ours.shape == theirs.shape and np.allclose(ours, theirs) for ours, theirs in pairs)


def with_densities(panel: Panel, densities: Mapping[Style, Density]) -> Panel:
    """Each set in its series' style, as shares of its own total. A level has a bar for each."""
    scaled = []
    for number, (style, density) in enumerate(densities.items()):
        starts, ends = density.starts, density.ends
        heights = density.heights / (density.heights.sum() or 1)
        if panel.horizontal:
            thickness = (ends - starts) / len(densities)
            starts, ends = starts + number * thickness, starts + (number + 1) * thickness
        else:  # the sets' bins may differ in width
            widths = panel.x.forward(ends) - panel.x.forward(starts)
            heights = np.divide(heights, widths, out=np.zeros(len(heights)), where=widths > 0)
        # Bars that are cut, by the strip or by an end of the ruler, do not set the scale.
        whole = (density.heights <= density.tallest) & (ends - starts >= np.median(ends - starts) / 2)
        scaled.append(Density(style.label, starts, ends, heights, heights[whole].max(initial=0), style=style))
    tallest = float(max(density.tallest for density in scaled))
    first, *others = (replace(density, tallest=tallest) for density in scaled)
    return replace(panel, density=first, other_densities=tuple(others), aside=())
