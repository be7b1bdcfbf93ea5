"""What a model takes in each of its columns, as far as its file records that."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.base import MetaEstimatorMixin

from paribus.cli.messages import Mistake, some
from paribus.cli.spelling import match_labels
from paribus.models import view
from paribus.models.model import Model
from paribus.models.opaque import library_of
from paribus.models.sklearn.steps import exact_name, flatten, read_chain
from paribus.models.structure import Prepared, Trees
from paribus.models.terms import Terms

_CERTAINTY = ("levels", "text", "codes", "numbers", "unknown", "unused")


@dataclass(frozen=True)
class Need:
    # "codes" are levels that the model knows only by number, and "text" those that it knows only by hash.
    kind: Literal["numbers", "levels", "codes", "text", "unknown", "unused"]
    levels: Sequence[Hashable] = ()  # in training order
    category: bool = False  # it takes pandas' categorical dtype, rather than the plain values
    ordered: bool = False
    gap: Any = np.nan  # how it spells a missing level


def find_needs(loaded: Any, model: Model, width: int) -> list[Need]:
    if members := _members(loaded):
        opinions = zip(*(find_needs(member, view(member), width) for member in members), strict=True)
        return [min(needs, key=lambda need: _CERTAINTY.index(need.kind)) for needs in opinions]
    *steps, last = flatten([loaded])
    library, levels = library_of(type(last)), model.levels()
    reading = read_chain(steps, width)
    encoded = {position: known for position, known in reading.encoded.items() if known is not None}
    # An imputer may have been told that None, or some word, means missing.
    settings = [
        setting for step in steps if hasattr(step, "get_params") for setting in step.get_params().items()
    ]
    marks = [value for name, value in settings if name.endswith("missing_values")]
    words = [mark for mark in marks if isinstance(mark, str)]
    prepared = model.structure if isinstance(model.structure, Prepared) else None
    final = prepared.inner if prepared else model
    plain = library == "sklearn" and reading.column_wise and not isinstance(last, MetaEstimatorMixin)
    takes_numbers = plain or isinstance(final.structure, Trees | Terms)

    def need(position: int) -> Need:
        if position in encoded:
            gap = None if any(value is None for value in [*encoded[position], *marks]) else np.nan
            known = levels.get(position, ())
            return Need("levels", [*known, *(word for word in words if word not in known)], gap=gap)
        if len(levels.get(position, ())):
            ordered = library == "lightgbm" and position not in model.categorical
            return Need("levels", levels[position], category=True, ordered=ordered)
        if position in model.categorical:
            return Need("text" if library == "catboost" else "codes")
        if prepared and prepared.dependencies and position not in prepared.dependencies.sources:
            return Need("unused")
        return Need("numbers" if takes_numbers and not words else "unknown")

    return [need(position) for position in range(width)]


def _members(model: Any) -> list[Any]:
    """The fitted models to which one of scikit-learn's wrappers hands its columns as they are."""
    match exact_name(model):
        case "CalibratedClassifierCV":
            return [fold.estimator for fold in model.calibrated_classifiers_]
        case "VotingClassifier" | "VotingRegressor" | "StackingClassifier" | "StackingRegressor":
            return list(model.estimators_)
        case "TunedThresholdClassifierCV" | "FixedThresholdClassifier":
            return [model.estimator_]
        case "TransformedTargetRegressor":
            return [model.regressor_]
    return [model.best_estimator_] if hasattr(model, "best_estimator_") else []


def unplaced_levels(loaded: Any, needs: Sequence[Need]) -> list[list[Hashable]]:
    """LightGBM's lists of levels, if its file leaves in doubt which column some of them belong to."""
    stored = getattr(getattr(loaded, "booster_", loaded), "pandas_categorical", None) or []
    return stored if len(stored) > sum(need.kind == "levels" for need in needs) else []


def place_levels(
    stored: Sequence[Sequence[Hashable]], needs: Sequence[Need], sample: pd.DataFrame, named: Sequence[str]
) -> list[Need]:
    """Give each list to the column that holds its values. Lists and columns are in the same order."""
    values = [pd.Series(sample[name].dropna().unique()) for name in sample]
    values = [column[column.astype(str).str.strip() != ""] for column in values]

    def fit(position: int, levels: Sequence[Hashable]) -> float:
        if needs[position].kind == "levels":
            return 10.0 if list(needs[position].levels) == list(levels) else -np.inf
        matched = len(match_labels(values[position], levels))
        overlap = matched / max(len(values[position]) + len(levels) - matched, 1)
        hinted = sample.columns[position] in named or isinstance(
            sample.dtypes.iloc[position], pd.CategoricalDtype
        )
        return overlap + 2 * hinted + 0.5 * (needs[position].kind == "codes") if matched else -np.inf

    fits = np.array([[fit(position, levels) for position in range(len(needs))] for levels in stored])
    # best[i, j]: the highest total fit of the lists from i on, among the columns from j on.
    best = np.full((len(stored) + 1, len(needs) + 1), -np.inf)
    best[-1] = 0
    for i in reversed(range(len(stored))):
        best[i, :-1] = np.maximum.accumulate((fits[i] + best[i + 1, 1:])[::-1])[::-1]

    def placings(i: int, start: int) -> Iterator[tuple[int, ...]]:
        if i == len(stored):
            yield ()
            return
        for j in range(start, len(needs)):
            if np.isfinite(best[i, start]) and np.isclose(fits[i, j] + best[i + 1, j + 1], best[i, start]):
                yield from ((j, *rest) for rest in placings(i + 1, j + 1))

    found = list(islice(placings(0, 0), 2))
    if len(found) != 1:
        raise Mistake(
            f"LightGBM does not record which columns had the levels {some(stored, 3)}, and the data do not "
            "settle it. Check that they hold those values, and name each of them with --categorical."
        )
    placed: Mapping[int, Sequence[Hashable]] = dict(zip(found[0], stored, strict=True))
    return [
        Need("levels", placed[j], category=True, ordered=need.kind != "codes")
        if j in placed and need.kind != "levels"
        else need
        for j, need in enumerate(needs)
    ]
