"""Dividing the wide steps of an exact grid, so that a plot can mark the part of one that has no data."""

from dataclasses import replace
from typing import Any

import numpy as np

from paribus.data.axes import Axis
from paribus.data.bins import sum_by_cell
from paribus.data.distributions import Distribution
from paribus.data.features import feature_column
from paribus.data.grids import PAIR_POINTS, even_steps, make_axis
from paribus.data.rows import Block
from paribus.plots.build.coordinates import coordinates_of
from paribus.results.effects import Effect


def divided(effect: Effect) -> Effect:
    """The same steps on more points. Where the rows lie is then told by the effect's sample of them.

    A loaded result has no such sample, and keeps its points.
    """
    context = effect.context
    if context is None or not any(axis.steps for axis in effect.axes):
        return effect
    axes, sources = zip(*(_divided(axis, context) for axis in effect.axes), strict=True)
    rows = context if effect.group is None else context.of_group(effect.group)
    places = [axis.locate(feature_column(rows.table, axis.feature)) for axis in axes]

    cells: Any = (..., *np.ix_(*sources))

    def finer(values: np.ndarray) -> np.ndarray:
        return values[cells]

    spread = effect.percentiles
    return replace(
        effect,
        axes=axes,
        values=finer(effect.values),
        counts=sum_by_cell(places, list(map(len, axes)), [rows.weights])[0],
        known_support=None,
        uncertainty=effect.uncertainty and effect.uncertainty.rearranged(finer),
        individual=None if effect.individual is None else finer(effect.individual),
        percentiles=spread and replace(spread, values=finer(spread.values), centred=finer(spread.centred)),
        groups={label: divided(group) for label, group in effect.groups.items()},
    )


def _divided(axis: Axis, context: Block) -> tuple[Axis, np.ndarray]:
    """The finer axis, and for each of its points the step that it lies on."""
    if not axis.steps:
        return axis, np.arange(len(axis))
    starts = axis.column.take(~axis.column.missing)
    coords = coordinates_of([axis], None, 1)
    places = coords.place(starts)
    shown = (places >= coords.crop[0]) & (places <= coords.crop[1])
    points = starts.holding(np.union1d(starts.data, even_steps(starts.take(shown), PAIR_POINTS).data))
    source = np.searchsorted(starts.data, points.data, "right") - 1
    if axis.has_missing:
        points, source = points.with_missing_last(), np.append(source, len(starts))
    found = Distribution.of(feature_column(context.table, axis.feature), context.weights)
    finer = make_axis(context.table, axis.feature, points, found, steps=True)
    # A sample may lack the extremes, which the data do hold, and rare gaps.
    weights = finer.weights * axis.weights.sum() / (finer.weights.sum() or 1)
    weights[[0, -1 - axis.has_missing]] += 1e-9 * axis.weights.sum()
    if axis.has_missing:
        weights[-1] = axis.weights[-1]
    return replace(finer, weights=weights, histogram=axis.histogram, trimmed=axis.trimmed), source
