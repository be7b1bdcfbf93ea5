"""Axes for a test of a whole curve: every step of a tree model, or else a fine grid over all the data."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from paribus.data import grids
from paribus.data.axes import Axis, Feature, Setting
from paribus.data.columns import Column
from paribus.data.distributions import Distribution, survey
from paribus.data.tables import Table
from paribus.engines.base import Engine
from paribus.methods.axes import build_axes
from paribus.methods.steps import find_steps, full_range
from paribus.methods.study import Study
from paribus.models.structure import keeps_order

_FINE_POINTS = 128  # evenly spaced, and as many again at quantiles
_DOUBLINGS = 2.0 ** np.arange(-8, 21)  # how far beyond the data to look for steps, in their own magnitude


def whole_range_axes(
    study: Study, features: Mapping[Hashable, Feature], grid: Any
) -> dict[Hashable, tuple[Axis, bool]]:
    """For each key an axis in the order to test, without missing, and whether it has every step."""
    distinct = list(dict.fromkeys(features.values()))
    found = dict(zip(distinct, survey(study.data, distinct), strict=True))
    points = _chosen_points(study, distinct, grid)
    exhaustive = set()
    for feature in distinct:
        levels = found[feature].values
        if feature not in points and (feature.as_levels or levels.levels is not None):
            points[feature] = _ordered_levels(feature, levels)
            if levels.levels is not None and len(levels) == len(levels.levels):
                exhaustive.add(feature)
        elif feature not in points and not len(found[feature].finite().values):
            raise ValueError(f"{feature.label!r} has no values in X; pass grid={{{feature.name!r}: values}}.")

    numbers = [feature for feature in distinct if feature not in points]
    ranges = dict(zip(numbers, full_range(study, numbers, [found[f] for f in numbers]), strict=True))
    engine, table = study.start()[0], study.context.table
    stepped = {feature: values for feature, values in ranges.items() if engine.has_steps(feature.positions)}
    points |= {f: _fine_grid(values, found[f]) for f, values in ranges.items() if f not in stepped}
    ordered = {f: values for f, values in stepped.items() if keeps_order(study.model, f.positions)}
    if ordered:
        # XGBoost sets missing values apart with a threshold at twice the extreme, which is no real step.
        near = {feature for feature in ordered if found[feature].missing}
        stepped |= _reaching_outer_steps(engine, table, ordered, near)
    points |= find_steps(engine, table, stepped)
    return {
        key: (
            grids.make_axis(table, f, points[f], found[f], steps=f in stepped),
            f in exhaustive or f in ordered,
        )
        for key, f in features.items()
    }


def _chosen_points(study: Study, features: list[Feature], grid: Any) -> dict[Feature, Column]:
    """The points of those features that `grid` speaks of: numbers in rising order, and levels as given."""
    if grid is None or (isinstance(grid, str) and grid == "exact"):
        return {}
    given_values = isinstance(grid, Mapping) or np.ndim(grid) > 0
    if isinstance(grid, Mapping):
        named = {study.catalogue.feature(key, "grid") for key in grid if not study.catalogue.is_several(key)}
        features = [feature for feature in features if feature in named]
    if not features:
        return {}
    axes = build_axes(study, {feature.name: (feature,) for feature in features}, grid, (0.0, 1.0))
    points = {}
    for (axis,) in axes.values():
        column = axis.column.take(~axis.column.missing)
        if not len(column):
            raise ValueError(
                f"grid: {axis.label!r} has only missing values, which have no place in an order."
            )
        if axis.kind != "level":
            points[axis.feature] = column.holding(np.unique(column.data))
        elif given_values:
            points[axis.feature] = replace(column, ordered=True)
    return points


def _ordered_levels(feature: Feature, levels: Column) -> Column:
    flags = levels.levels is not None and all(isinstance(level, bool) for level in levels.levels)
    if not len(levels) or not (levels.ordered or flags or levels.levels is None):
        raise ValueError(
            f"The levels of {feature.label!r} have no order. Make it an ordered category, or give the order"
            f" with grid={{{feature.name!r}: [...]}}."
        )
    return replace(levels, ordered=True)


def _fine_grid(values: Column, found: Distribution) -> Column:
    """Even steps find what lies between the data, and quantiles what lies where they crowd."""
    finite = found.finite()
    quantiles = finite.values.data[finite.ranks(np.linspace(0, 1, _FINE_POINTS))]
    own = values.data if len(values) <= _FINE_POINTS else quantiles
    return values.holding(np.union1d(grids.even_steps(values, _FINE_POINTS).data, own))


def _reaching_outer_steps(
    engine: Engine, table: Table, values: Mapping[Feature, Column], near: set[Feature]
) -> dict[Feature, Column]:
    """Each feature's values, with one more at an end where the model has steps beyond those of X."""
    tried = {feature: _with_outer_values(column, feature in near) for feature, column in values.items()}
    settings = [Setting(feature.positions, (column,), len(column)) for feature, column in tried.items()]
    try:
        with np.errstate(invalid="raise", divide="raise"):
            labels = engine.steps(table, settings)
    except (ValueError, ArithmeticError):  # a step in front refuses such values, as a logarithm does
        if len(values) > 1:
            return {f: _reaching_outer_steps(engine, table, {f: c}, near)[f] for f, c in values.items()}
        return (
            dict(values) if near >= set(values) else _reaching_outer_steps(engine, table, values, {*values})
        )
    reaching = {}
    for (feature, column), label in zip(tried.items(), labels, strict=True):
        inner = values[feature].data
        first, last = np.searchsorted(column.data, inner[[0, -1]])
        below, above = _last_change(label[first::-1]), _last_change(label[last:])
        outer = column.data[first - below : first], column.data[last + 1 : last + 1 + above]
        reaching[feature] = column.holding(np.concatenate([outer[0], inner, outer[1]]))
    return reaching


def _with_outer_values(column: Column, near: bool) -> Column:
    """The two ends, and values ever further out; if `near`, of the same sign and under twice the size."""
    ends = column.data[[0, -1]]
    if column.kind != "number":
        return column.holding(np.unique(ends))
    low, high = ends.astype(float)
    if near:
        shares = 1 - 2.0 ** -np.arange(1, 9)
        outer = np.concatenate([low - abs(low) * shares, high + abs(high) * shares])
    else:
        reach = (max(abs(low), abs(high)) or 1) * _DOUBLINGS
        outer = np.concatenate([low - reach, high + reach])
    held = np.finfo(np.float32) if ends.dtype.kind == "f" else np.iinfo(ends.dtype)
    outer = outer.round() if column.whole else outer
    outer = outer[(outer >= float(held.min)) & (outer < float(held.max))].astype(ends.dtype)
    return column.holding(np.union1d(ends, outer[(outer < ends[0]) | (outer > ends[1])]))


def _last_change(labels: np.ndarray) -> int:
    """The place from which labels stay the same."""
    changes = np.flatnonzero(labels[1:] != labels[:-1]) + 1
    return int(changes[-1]) if len(changes) else 0
