"""From the `grid` and `percentiles` options to an axis for each feature."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from paribus.data import grids
from paribus.data.axes import Axis, Feature, Setting
from paribus.data.columns import Column
from paribus.data.distributions import Distribution, survey
from paribus.data.features import feature_column, listed
from paribus.data.rows import Block
from paribus.engines.base import Engine
from paribus.methods.study import Study
from paribus.runtime import limits
from paribus.runtime.checks import check_count

Requests = Mapping[Hashable, tuple[Feature, ...]]


def features_of(requests: Requests) -> list[Feature]:
    return list(dict.fromkeys(feature for features in requests.values() for feature in features))


def build_axes(
    study: Study, requests: Requests, grid: Any, percentiles: tuple[float, float]
) -> dict[Hashable, tuple[Axis, ...]]:
    grids.check_percentiles(percentiles)
    features = features_of(requests)
    choices = _choices(study, features, grid)
    found = dict(zip(features, survey(study.data, features), strict=True))
    stepped = [f for f in features if _is_exact(choices[f]) and _has_range(f, found[f])]
    steps = (
        _find_steps(study, {feature: found[feature] for feature in stepped}, percentiles) if stepped else {}
    )
    built: dict[tuple[Feature, int], Axis] = {}

    def axis(feature: Feature, default: int) -> Axis:
        choice = choices[feature]
        key = (feature, default if choice is None else 0)
        if key not in built:
            if feature in steps:
                points = steps[feature]
            elif choice is None or _is_exact(choice) or np.ndim(choice) == 0:
                count = default if choice is None or _is_exact(choice) else int(choice)
                points = grids.choose_points(feature, found[feature], count, percentiles)
            else:
                points = grids.given_points(feature, found[feature], choice)
            built[key] = grids.make_axis(
                study.context.table, feature, points, found[feature], steps=feature in steps
            )
        return built[key]

    axes = {
        key: tuple(
            axis(feature, grids.CURVE_POINTS if len(some) == 1 else grids.PAIR_POINTS) for feature in some
        )
        for key, some in requests.items()
    }
    for key, pair in axes.items():
        cells = len(pair[0]) * len(pair[-1]) if len(pair) == 2 else 0
        limits.check(cells, limits.SURFACE_CELLS, f"The surface {key!r} has", "cells", "pass a smaller grid")
    return axes


def _is_exact(choice: Any) -> bool:
    return isinstance(choice, str) and choice == "exact"


def _has_range(feature: Feature, found: Distribution) -> bool:
    return not feature.as_levels and found.values.levels is None and len(found.finite().values) > 1


def _choices(study: Study, features: Sequence[Feature], grid: Any) -> dict[Feature, Any]:
    """For each feature: None for the default, a count, "exact" or values."""
    if isinstance(grid, Mapping):
        given = {study.catalogue.feature(key, "grid"): choice for key, choice in grid.items()}
    elif isinstance(grid, str) or not hasattr(grid, "__iter__") or len(features) == 1:
        given = dict.fromkeys(features, grid)
    else:
        raise ValueError("grid is a list of values, and there are several features; pass {feature: values}.")
    for feature, choice in given.items():
        if hasattr(choice, "__iter__") and not isinstance(choice, str):
            given[feature] = choice if isinstance(choice, np.ndarray) else np.fromiter(listed(choice), object)
            if given[feature].ndim != 1:
                raise ValueError(
                    f"grid: the values of {feature.label!r} have shape {choice.shape}; pass a flat list."
                )
        elif choice is not None and not _is_exact(choice):
            check_count("grid", choice, least=2, otherwise=", {feature: values} or 'exact'")
            limits.check(choice, limits.GRID_POINTS, "grid asks for", "points", "pass fewer")
    return {feature: given.get(feature) for feature in features}


def _find_steps(
    study: Study, found: Mapping[Feature, Distribution], percentiles: tuple[float, float]
) -> dict[Feature, Column]:
    """The ends of each feature's range, and between them the first value of every step.

    Steps are found by narrowing in on them, since rounding and a pipeline's transformations lie between a
    column and the thresholds that it meets.
    """
    engine, _ = study.start()
    features, columns = list(found), [distribution.finite().values for distribution in found.values()]
    if not grids.is_default(percentiles):
        columns = [
            c.take(grids.central(d.finite(), percentiles))
            for c, d in zip(columns, found.values(), strict=True)
        ]
    elif len(study.data.sample) < study.data.n_rows:  # the sample need not hold the extremes
        extremes = study.data.add_up(_Extremes(features), None)
        columns = [
            c.holding(np.union1d(c.data, d.values.data)) for c, d in zip(columns, extremes, strict=True)
        ]
    starts = [[column.data[[0, -1]]] for column in columns]
    lines = [column.data[None] for column in columns]  # each line is a rising run of candidates
    while any(line.size for line in lines):
        labels = _labels(engine, study.context, features, columns, lines)
        for number, (line, label) in enumerate(zip(lines, labels, strict=True)):
            changes = label[:, 1:] != label[:, :-1]
            lines[number], settled = _narrow(
                line[:, :-1][changes], line[:, 1:][changes], columns[number].whole
            )
            starts[number].append(settled)
    steps = {}
    for feature, column, parts in zip(features, columns, starts, strict=True):
        points = column.holding(np.unique(np.concatenate(parts)))
        limits.check(
            len(points), limits.GRID_POINTS, f"{feature.label!r} has", "steps", "pass a count as grid"
        )
        steps[feature] = points.with_missing_last() if found[feature].missing else points
    return steps


class _Extremes:
    def __init__(self, features: Sequence[Feature]) -> None:
        self.features = features

    def __call__(self, _: None, block: Block) -> list[Distribution]:
        whole = (
            Distribution.of(feature_column(block.table, f, keep=False), block.weights) for f in self.features
        )
        return [
            d.only(slice(None, None, max(len(d.weights) - 1, 1))) for d in map(Distribution.finite, whole)
        ]


def _labels(
    engine: Engine,
    block: Block,
    features: Sequence[Feature],
    columns: Sequence[Column],
    lines: Sequence[np.ndarray],
) -> list[np.ndarray]:
    settings = {
        number: Setting(feature.positions, (column.holding(line.ravel()),), line.size)
        for number, (feature, column, line) in enumerate(zip(features, columns, lines, strict=True))
        if line.size
    }
    labels = dict(zip(settings, engine.steps(block.table, list(settings.values())), strict=True))
    return [labels.get(number, line).reshape(line.shape) for number, line in enumerate(lines)]


def _narrow(low: np.ndarray, high: np.ndarray, whole: bool) -> tuple[np.ndarray, np.ndarray]:
    """Lines of candidates across the intervals that have values inside, and the upper ends of the others."""
    floats = low.dtype.kind == "f"
    ranks = [_rank(ends) if floats and not whole else ends.astype(np.int64) for ends in (low, high)]
    wide = ranks[0] + 1 < ranks[1]
    parts = int(np.clip(20_000 // max(wide.sum(), 1), 4, 64))
    first, last = ranks[0][wide, None], ranks[1][wide, None]
    stride = np.maximum(last // parts - first // parts, 1)
    inner = np.minimum(first + stride * np.arange(parts), last)
    lines = np.concatenate([inner, last], axis=1)
    if floats and not whole:
        lines = _rank(lines.astype(f"i{low.itemsize}")).astype(f"i{low.itemsize}").view(low.dtype)
    return lines.astype(low.dtype), high[~wide]


def _rank(values: np.ndarray) -> np.ndarray:
    """Number the floats in order, from their bits. Applied to the numbers, it gives the bits back."""
    bits = values.view(f"i{values.itemsize}")
    return np.where(bits < 0, np.iinfo(bits.dtype).min - bits, bits).astype(np.int64)
