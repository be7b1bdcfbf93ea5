"""The quantiles that one model predicts, as a fan around their middle."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from paribus.plots.build.curves import mean_series
from paribus.plots.build.series import Series, Spread
from paribus.plots.palette import BLUE
from paribus.plots.panels import Style
from paribus.results.effects import Effect

_QUANTILE = re.compile(r"(?:quantile|expectile) (\d[\d.e-]*)")


def quantile_order(labels: Sequence[Hashable], outputs: Sequence[int]) -> list[int]:
    """These outputs from the lowest quantile to the highest; empty unless there are several, all named so."""
    found = {output: _QUANTILE.fullmatch(str(labels[output])) for output in outputs}
    levels = {output: float(match[1]) for output, match in found.items() if match}
    return sorted(levels, key=levels.__getitem__) if 1 < len(levels) == len(outputs) else []


def fan_series(effect: Effect, outputs: Sequence[int], unsupported: bool) -> list[Series]:
    """The middle quantile, or the middle two, within a range for each pair. `outputs` are in rising order."""
    names = [str(effect.outputs[output]) for output in outputs]
    pairs = len(outputs) // 2
    spreads = tuple(
        Spread(
            Style(f"{names[n]} to {names[-1 - n].split()[-1]}", BLUE),
            np.array([effect.values[outputs[n]], effect.values[outputs[-1 - n]]]),
            opacity=0.15 + 0.2 * n / pairs,
        )
        for n in range(pairs)
    )
    if len(outputs) % 2:
        lines = [mean_series(effect, outputs[pairs], Style(names[pairs], BLUE), unsupported)]
    else:
        lines = [
            mean_series(effect, outputs[n], Style("", BLUE, 1.0), unsupported) for n in (pairs - 1, pairs)
        ]
    return [replace(lines[0], spreads=spreads), *lines[1:]]
