"""From the `features` and `bins` of `observed_vs_predicted` to the bins of each column or prediction."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil, floor, log10
from typing import Any

import numpy as np

from paribus.data.axes import Feature
from paribus.data.bins import Bins
from paribus.data.columns import Column
from paribus.data.distributions import Distribution, survey
from paribus.data.features import listed
from paribus.data.rows import Block
from paribus.diagnostics.words import spell, spell_apart
from paribus.methods.study import Study
from paribus.results.observed import ObservedBins, ObservedVsPredicted
from paribus.runtime import limits
from paribus.runtime.checks import check_count

PREDICTION = "prediction"
_CURVE_BINS, _PAIR_BINS = 20, 6


@dataclass(frozen=True, eq=False)
class GivenBins(Bins):
    """Ranges between the user's own edges. A value beyond them has no bin."""

    def assign(self, column: Column) -> np.ndarray:
        assert self.edges is not None
        edges = _in_precision_of(column, self.edges.data)
        inside = (edges[0] <= column.data) & (column.data <= edges[-1])
        ranges = np.where(inside, np.searchsorted(edges[1:-1], column.data), -1)
        return np.where(column.missing, len(self) - 1 if self.points.missing[-1] else -1, ranges)


@dataclass(frozen=True, eq=False)
class Binned:
    """A column of X, or one output of the prediction, with its bins."""

    feature: Feature
    bins: Bins
    found: Distribution
    output: int | None = None  # which output it is, if it is the prediction
    open_ended: bool = False  # the outer bins take in any value beyond their edges

    def column(self, block: Block, predictions: np.ndarray) -> Column:
        if self.output is None:
            return block.column(self.feature)
        return Column(self.feature.name, _rounded(predictions[self.output], self.found.values.data))

    def names(self) -> tuple[str, ...]:
        """Each bin in words."""
        points, edges = self.bins.points, self.bins.edges
        names = [
            "(missing)" if gap else spell(v) for v, gap in zip(points.values(), points.missing, strict=True)
        ]
        if edges is not None:
            whole = edges.kind == "number" and bool((self.found.finite().values.data % 1 == 0).all())
            names[: len(edges) - 1] = _range_names(edges, whole)
        return tuple(names)


def bin_requests(study: Study, features: Any, bins: Any) -> dict[Hashable, tuple[Binned, ...]]:
    """From each key of the result to its one or two axes."""
    requests, predictions = _requests(study, features)
    wanted = list(dict.fromkeys(feature for some in requests.values() for feature in some))
    columns = [feature for feature in wanted if feature not in predictions]
    found = dict(zip(columns, survey(study.data.including(columns), columns), strict=True))
    if predictions:
        sample = study.data.sample
        values = study.start()[0].predict(sample)
        for feature, output in predictions.items():
            column = Column(feature.name, _rounded(values[output], values[output]))
            found[feature] = Distribution.of(column, sample.weights)
    choices = _choices(study, bins, wanted, list(predictions))

    def binned(key: Hashable, feature: Feature, default: int) -> Binned:
        choice = _earlier_choice(bins, key, feature) if feature not in choices else choices[feature]
        if choice is None or np.ndim(choice) == 0:
            count = (
                default if choice is None else check_count("bins", choice, otherwise=" or {feature: edges}")
            )
            made = Bins.of(found[feature], count, most_values=count, as_levels=feature.as_levels)
            made = _cut_between_values(made, found[feature]) if feature in predictions else made
        else:
            made = _given_bins(feature, found[feature], choice)
        limits.check(len(made), limits.LEVELS, f"{feature.label!r} has", "bins", "leave it out")
        return Binned(
            feature, made, found[feature], predictions.get(feature), not isinstance(made, GivenBins)
        )

    return {
        key: tuple(binned(key, feature, _CURVE_BINS if len(some) == 1 else _PAIR_BINS) for feature in some)
        for key, some in requests.items()
    }


def _rounded(predictions: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """To twelve digits, so that the order of a sum cannot put a forest's 0.3 above the edge 0.3."""
    size = float(np.abs(typical).max()) or 1.0
    return predictions.round(12 - round(log10(size)))


def _cut_between_values(bins: Bins, found: Distribution) -> Bins:
    """Ranges that no prediction lies on the edge of, since the next batch may round it the other way."""
    values = found.values.data
    tops = np.searchsorted(values, bins.points.data[:-1] if bins.edges is None else bins.edges.data[1:-1])
    edges = np.concatenate([values[:1], (values[tops] + values[tops + 1]) / 2, values[-1:]])
    return Bins(bins.points, found.values.holding(edges))


def _requests(study: Study, features: Any) -> tuple[dict[Hashable, tuple[Feature, ...]], dict[Feature, int]]:
    """The features behind each key, and the output behind each of those that is the prediction."""
    catalogue = study.catalogue

    def is_prediction(key: Any) -> bool:
        return isinstance(key, str) and key == PREDICTION and key not in catalogue.names

    def parts(key: Any) -> list[Any]:
        return list(key) if catalogue.is_several(key) else [key]

    keys = [] if features is None else catalogue.keys(features)
    if not any(is_prediction(part) for key in keys for part in parts(key)):
        return catalogue.requests(features, unused=True), {}
    labels = study.start()[1].outputs
    names = [PREDICTION] if len(labels) == 1 else [f"{PREDICTION} of {label}" for label in labels]
    predictions = {Feature(name, ()): output for output, name in enumerate(names)}
    requests: dict[Hashable, tuple[Feature, ...]] = {}
    for key in keys:
        along = [is_prediction(part) for part in parts(key)]
        if not any(along):
            requests |= catalogue.requests([key], unused=True)
            continue
        if len(along) > 2 or sum(along) > 1:
            raise ValueError(f"features: {key!r} is not a pair of the prediction and one column; use a list.")
        for prediction in predictions:
            some = [prediction if is_prediction(p) else catalogue.feature(p, unused=True) for p in parts(key)]
            spelled = [prediction.name if is_prediction(part) else part for part in parts(key)]
            requests[tuple(spelled) if len(some) == 2 else prediction.name] = tuple(some)
    return requests, predictions


def _choices(
    study: Study, bins: Any, wanted: Sequence[Feature], predictions: Sequence[Feature]
) -> dict[Feature, Any]:
    """For some of the features, a count or edges."""
    if bins is None or isinstance(bins, ObservedBins | ObservedVsPredicted):
        return {}
    if not isinstance(bins, Mapping):
        if np.ndim(bins) and len(wanted) - max(len(predictions) - 1, 0) > 1:
            raise ValueError(
                "bins is a list of edges, and there are several features; pass {feature: edges}."
            )
        return dict.fromkeys(wanted, bins)
    choices: dict[Feature, Any] = {}
    for key, choice in bins.items():
        named = [feature for feature in predictions if key in (PREDICTION, feature.name)]
        choices |= dict.fromkeys(named or [study.catalogue.feature(key, "bins", unused=True)], choice)
    return choices


def _earlier_choice(bins: Any, key: Hashable, feature: Feature) -> Any:
    """The edges that an earlier result gave this feature, preferably under the same key."""
    if not isinstance(bins, ObservedBins | ObservedVsPredicted):
        return None
    earlier = [bins] if isinstance(bins, ObservedBins) else [bins[key]] if key in bins else bins.values()
    for result in earlier:
        for axis, edges in zip(result.axes, result.axis_edges, strict=True):
            if axis.feature.name == feature.name:
                return limits.LEVELS if edges is None else edges  # without edges, it had a bin a value
    return None


def _given_bins(feature: Feature, found: Distribution, choice: Any) -> GivenBins:
    if feature.as_levels or found.values.levels is not None:
        raise ValueError(
            f"bins: {feature.label!r} holds levels, which have no edges; merge them in a new column."
        )
    items = list(choice) if isinstance(choice, np.ndarray) else listed(choice)
    limits.check(len(items) - 1, limits.LEVELS, f"bins: {feature.label!r} has", "bins", "pass fewer edges")
    try:
        edges = found.values.like(items)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"bins: {feature.label!r} holds {found.values.kind}s, and {items[:5]} do not suit it: {error}."
        ) from None
    low, high = edges.data[:-1], edges.data[1:]
    # The first bin is closed at both ends, so it alone can be a single value.
    if edges.data.ndim != 1 or len(edges) < 2 or not (low[0] <= high[0] and (low < high)[1:].all()):
        raise ValueError(f"bins: the edges of {feature.label!r} are {items[:20]}; pass two or more, rising.")
    finite = found.finite()
    cuts = _in_precision_of(finite.values, edges.data)
    bounds = np.searchsorted(finite.values.data, cuts, "right")  # where each bin's distinct values start
    bounds[0] = np.searchsorted(finite.values.data, cuts[0])
    points = []
    for (first, stop), ends in zip(pairwise(bounds), pairwise(edges.data), strict=True):
        inside = finite.only(slice(first, stop))
        points.append(inside.values.data[inside.ranks([0.5])[0]] if first < stop else _stand_in(*ends))
    column = replace(found.values, data=np.array(points))
    return GivenBins(column.with_missing_last() if found.missing else column, edges)


def _in_precision_of(column: Column, edges: np.ndarray) -> np.ndarray:
    """Or a float32 0.1 would lie above the edge 0.1."""
    return edges.astype(np.float32) if column.data.dtype == np.float32 else edges


def _stand_in(low: Any, high: Any) -> Any:
    """A point for a bin without rows: its closed end, or else one just inside it."""
    return high if np.isfinite(high) else low + 1 if np.isfinite(low) else 0


def _range_names(edges: Column, whole: bool) -> list[str]:
    values = edges.values()
    texts = spell_apart(values)
    names = []
    for place, (low, high) in enumerate(pairwise(edges.data)):
        first, last = texts[place : place + 2]
        if np.isinf(high):
            names.append("any" if np.isinf(low) else f"over {first}" if place else f"{first} or more")
        elif np.isinf(low):
            names.append(f"up to {last}")
        elif whole and floor(high) > low - (place == 0):  # name the whole numbers that it holds
            least, most = floor(low) + 1 if place else ceil(low), floor(high)
            names.append(f"{least} to {most}" if least < most else str(most))
        elif low == high:
            names.append(last)
        else:
            after_one_value = place == 1 and edges.data[0] == low
            names.append(f"over {first} to {last}" if after_one_value else f"{first} to {last}")
    return names
