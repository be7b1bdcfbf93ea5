"""The report's numbers as tidy frames with common columns. None of them holds a row of X."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from paribus.reporting.findings import score_name
from paribus.reporting.review import Pair, Review
from paribus.reporting.sentences import drawn_points
from paribus.reporting.subject import FEW_ROWS
from paribus.results.base import Provenance
from paribus.results.effects import Effect, stack

_ORDER = ("method", "feature", "grid", "feature_2", "grid_2", "group", "output", "quantity", "value")


def joined(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    frame = stack([frame for frame in frames if len(frame)] or list(frames))
    return frame[
        [*(name for name in _ORDER if name in frame), *(name for name in frame if name not in _ORDER)]
    ]


def _labelled(frame: pd.DataFrame, method: str, provenance: Provenance) -> pd.DataFrame:
    return frame.assign(method=method, quantity=provenance.quantity)


def _of_effect(effect: Effect) -> pd.DataFrame:
    method = "ALE" if effect.method == "ALE" else "partial dependence"
    return joined([_labelled(effect.to_frame(individual=False), method, effect.provenance)])


def of_feature(review: Review, name: Hashable) -> pd.DataFrame:
    effect = review.curves[name]
    frames = [_of_effect(effect)]
    if name in review.detailed:
        shares = pd.Series(effect.unsupported.tolist() * len(effect.outputs))  # groups follow, and get none
        frames[0] = frames[0].assign(unrealistic=shares)
    if name in review.ale:
        frames.append(_of_effect(review.ale[name]))
    if name in review.observations:
        bins = review.observations[name].bins
        frame = bins.to_frame().rename(columns={"observed": "value", "exposure": "weight"})
        frames.append(_labelled(frame, "observed", bins.provenance))
    return _without_strays(review, joined(frames), [name])


def of_pair(review: Review, pair: Pair) -> pd.DataFrame:
    frame = _without_strays(review, _of_effect(review.surfaces[pair]), pair)
    if pair not in review.regions:
        return frame
    effect = review.regions[pair].effect
    regions = _without_strays(review, _of_effect(effect), [effect.axes[0].feature.name])
    return joined([frame, regions.assign(method="regions")])


def _without_strays(review: Review, frame: pd.DataFrame, names: Sequence[Hashable]) -> pd.DataFrame:
    """Drop the rare levels that no plot shows, whose lines would give away single rows unseen."""
    for column, name in zip(("grid", "grid_2"), names, strict=False):
        if name in review.curves and review.subject.has_levels(name):
            effect, found = review.curves[name], review.subject.tallies[name]
            common = found.only(found.weights >= FEW_ROWS).values.values()
            shown = np.array([*common, *effect.grid[0][drawn_points(effect)]], object)
            frame = frame[frame[column].astype(object).isin(shown) | frame[column].isna()]
    return frame


def importance_measure(review: Review) -> tuple[str, str]:
    """The name of the ranking, and of what it measures."""
    if review.permutation is not None:
        return "Permutation importance", score_name(review.permutation)
    if review.shap is not None:
        return "Importance from SHAP values", "mean size of the SHAP values"
    return "Importance from partial dependence", "standard deviation of the partial dependence"


def of_importance(review: Review) -> pd.DataFrame:
    permutation, measure = review.permutation, importance_measure(review)[1]
    if permutation is not None:
        frame = permutation.to_frame().drop(columns="scoring").rename(columns={"importance": "value"})
    else:
        rows = [
            (name, output, size)
            for name, sizes in review.importance.items()
            for output, size in zip(review.provenance.outputs, sizes, strict=True)
        ]
        frame = pd.DataFrame(rows, columns=["feature", "output", "value"])
    return joined([frame.assign(method="importance", quantity=measure)])


def of_interactions(review: Review) -> list[pd.DataFrame]:
    """One frame, or none if they were not measured."""
    if review.interactions is None:
        return []
    frame = review.interactions.to_frame().query("statistic != 'pd_importance'")
    methods = "H² " + frame["statistic"]
    frame = frame.drop(columns=["statistic", "numerator"])
    return [joined([frame.assign(method=methods, quantity=review.interactions.provenance.quantity)])]
