"""From the `grid` and `percentiles` options to an axis for each feature."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any, TypeVar, cast

import numpy as np

from paribus.data import grids
from paribus.data.axes import Axis, Feature
from paribus.data.columns import Column
from paribus.data.distributions import Distribution, survey
from paribus.data.features import listed
from paribus.methods.options import Features, Grid, Percentiles
from paribus.methods.steps import find_steps, full_range
from paribus.methods.study import Study
from paribus.results.effects import Effect, Effects
from paribus.runtime import limits
from paribus.runtime.checks import check_count

Choice = TypeVar("Choice")
Requests = Mapping[Hashable, tuple[Feature, ...]]
GridEntry = int | str | np.ndarray | None  # a count, a word, the points themselves, or the default


def features_of(requests: Requests) -> list[Feature]:
    return list(dict.fromkeys(feature for features in requests.values() for feature in features))


def curve_axes(
    study: Study, features: Features | None, grid: Grid | None, percentiles: Percentiles | None
) -> dict[Hashable, tuple[Axis, ...]]:
    return build_axes(study, requests_for(study, features, grid), grid, percentiles)


def requests_for(study: Study, features: Features | None, earlier: object) -> Requests:
    """With no features named, an earlier result's pairs are asked for too."""
    requests = study.catalogue.requests(features)
    if features is None:
        singles = {feature.name for feature in features_of(requests)}
        pairs = [names for names in _earlier_axes(earlier) if len(names) == 2 and singles.issuperset(names)]
        requests |= study.catalogue.requests(pairs) if pairs else {}
    return requests


def _earlier_axes(result: object) -> dict[tuple[Hashable, ...], tuple[Axis, ...]]:
    """An earlier result's axes, by their features' names; none if it is no such result."""
    effects = (
        result.values() if isinstance(result, Effects) else [result] if isinstance(result, Effect) else []
    )
    return {tuple(axis.feature.name for axis in effect.axes): effect.axes for effect in effects}


def _earlier_points(
    result: Effect | Effects, requests: Requests, argument: str
) -> dict[Hashable, tuple[np.ndarray | None, ...]]:
    """For each request's features, their points in the same curve or surface, or else in any other."""
    earlier = _earlier_axes(result)
    anywhere = {
        axis.feature.name: axis.values
        for axes in sorted(earlier.values(), key=len, reverse=True)  # so that a curve's points prevail
        for axis in axes
    }
    if not any(feature.name in anywhere for feature in features_of(requests)):
        raise ValueError(f"{argument}: the earlier result has none of these features, only {list(anywhere)}.")
    points = {}
    for key, features in requests.items():
        names = tuple(feature.name for feature in features)
        same = earlier.get(names) or earlier.get(names[::-1], ())
        known = anywhere | {axis.feature.name: axis.values for axis in same}
        points[key] = tuple(known.get(name) for name in names)
    return points


def build_axes(
    study: Study, requests: Requests, grid: Grid | Effect | None, percentiles: Percentiles | None
) -> dict[Hashable, tuple[Axis, ...]]:
    grids.check_percentiles(percentiles)
    features = features_of(requests)
    choices = grid_choices(study, requests, grid)
    found = dict(zip(features, survey(study.data, features), strict=True))
    exact = {
        feature: found[feature]
        for key, some in requests.items()
        for feature, choice in zip(some, choices[key], strict=True)
        if _is_word(choice, "exact") and _has_range(feature, found[feature])
    }
    steps = _exact_points(study, exact, percentiles) if exact else {}
    built: dict[tuple[Feature, int], Axis] = {}  # shared among the pairs, which lets engines share work

    def axis(feature: Feature, choice: GridEntry, default: int) -> Axis:
        count = choice if isinstance(choice, int) else default
        key = (feature, id(choice) if isinstance(choice, np.ndarray) else 0 if feature in steps else count)
        if key not in built:
            if feature in steps:
                points = steps[feature]
            elif isinstance(choice, np.ndarray):
                points = grids.given_points(feature, found[feature], choice)
            elif _is_word(choice, "quantile"):
                points = grids.quantile_points(feature, found[feature], count, percentiles)
            else:
                points = grids.choose_points(feature, found[feature], count, percentiles)
            made = grids.make_axis(
                study.context.table, feature, points, found[feature], steps=feature in steps
            )
            built[key] = (
                _with_levels_left_out(made, found[feature]) if isinstance(choice, np.ndarray) else made
            )
        return built[key]

    axes = {}
    for key, some in requests.items():
        default = grids.CURVE_POINTS if len(some) == 1 else grids.PAIR_POINTS
        axes[key] = tuple(axis(f, choice, default) for f, choice in zip(some, choices[key], strict=True))
        check_cells(key, axes[key], "pass a smaller grid")
    return axes


def _with_levels_left_out(axis: Axis, found: Distribution) -> Axis:
    """Given levels, such as last quarter's, may lack some that X has. Their share is `trimmed`."""
    if axis.kind != "level" or not found.weights.any():
        return axis
    share = 1 - axis.weights[~axis.column.missing].sum() / found.weights.sum()
    return replace(axis, trimmed=float(share)) if share > 1e-9 else axis


def check_cells(key: Hashable, axes: Sequence[Axis], remedy: str) -> None:
    if len(axes) == 2:
        limits.check(prod(map(len, axes)), limits.SURFACE_CELLS, f"The surface {key!r} has", "cells", remedy)


def _is_word(choice: object, word: str) -> bool:
    return isinstance(choice, str) and choice == word


def _has_range(feature: Feature, found: Distribution) -> bool:
    return not feature.as_levels and found.values.levels is None and len(found.finite().values) > 1


def grid_choices(study: Study, requests: Requests, grid: Any) -> Mapping[Hashable, tuple[GridEntry, ...]]:
    return choices_of(study, requests, "grid", grid, _checked)


def choices_of(
    study: Study, requests: Requests, argument: str, given: Any, check: Callable[[Feature, Any], Choice]
) -> Mapping[Hashable, tuple[Choice | np.ndarray | None, ...]]:
    """What `grid` or `bins` says of each feature of each request; None where it says nothing."""
    features = features_of(requests)
    if isinstance(given, Effect | Effects):
        return _earlier_points(given, requests, argument)
    if isinstance(given, Mapping):
        choices = {study.catalogue.feature(key, argument): choice for key, choice in given.items()}
    elif not is_list(given) or len(features) == 1:
        choices = dict.fromkeys(features, given)
    else:
        items = "values" if argument == "grid" else "edges"
        raise ValueError(
            f"{argument} is a list of {items}, and there are several features; pass {{feature: {items}}}."
        )
    checked = {feature: check(feature, choice) for feature, choice in choices.items()}
    return {key: tuple(map(checked.get, some)) for key, some in requests.items()}


def is_list(choice: object) -> bool:
    return isinstance(choice, Iterable) and not isinstance(choice, str)


def _checked(feature: Feature, choice: Any) -> GridEntry:
    if choice is None or _is_word(choice, "exact") or _is_word(choice, "quantile"):
        return cast(str | None, choice)
    if is_list(choice):
        return flat_values("grid", feature, choice)
    others = ", 'exact', 'quantile', {feature: values} or an earlier result"
    count = check_count("grid", choice, least=2, otherwise=others)
    limits.check(count, limits.GRID_POINTS, "grid asks for", "points", "pass fewer")
    return count


def flat_values(argument: str, feature: Feature, values: Iterable[Any]) -> np.ndarray:
    array = values if isinstance(values, np.ndarray) else np.fromiter(listed(values), object)
    if array.ndim != 1:
        raise ValueError(
            f"{argument}: the values of {feature.label!r} have shape {array.shape}; pass a flat list."
        )
    return array


def _exact_points(
    study: Study, found: Mapping[Feature, Distribution], percentiles: Percentiles | None
) -> dict[Feature, Column]:
    """The ends of each feature's range, between them the first value of every step, and then missing."""
    engine, _ = study.start()
    if percentiles is None:
        columns = full_range(study, list(found), list(found.values()))
    else:
        finite = [distribution.finite() for distribution in found.values()]
        columns = [one.values.take(grids.central(one, percentiles)) for one in finite]
    steps = find_steps(engine, study.context.table, dict(zip(found, columns, strict=True)))
    for feature, points in steps.items():
        limits.check(
            len(points), limits.GRID_POINTS, f"{feature.label!r} has", "steps", "pass a count as grid"
        )
    return {f: points.with_missing_last() if found[f].missing else points for f, points in steps.items()}
