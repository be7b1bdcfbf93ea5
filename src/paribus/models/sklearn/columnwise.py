"""Following a table's columns through the transformers that are known to treat each column alone."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from paribus.models.opaque import labels, library_of

_ONE_TO_ONE = """
    Binarizer MaxAbsScaler MinMaxScaler OrdinalEncoder PowerTransformer QuantileTransformer RobustScaler
    StandardScaler
"""
_SELECTING = """
    GenericUnivariateSelect RFE RFECV SelectFdr SelectFpr SelectFromModel SelectFwe SelectKBest
    SelectPercentile SequentialFeatureSelector VarianceThreshold
"""
_SCALERS, _SELECTORS = set(_ONE_TO_ONE.split()), set(_SELECTING.split())
_ENCODERS = {"OneHotEncoder", "OrdinalEncoder", "TargetEncoder"}

Levels = dict[int, Sequence[Hashable]]


@dataclass(frozen=True)
class Flow:
    """What is known of each column of a transformed table."""

    sources: np.ndarray  # int: the position of the original column behind it
    intact: np.ndarray  # bool: it still holds the original values, gaps aside

    @classmethod
    def start(cls, n_columns: int) -> "Flow":
        return cls(np.arange(n_columns), np.ones(n_columns, bool))

    def take(self, columns: Any) -> "Flow":
        return Flow(self.sources[columns], self.intact[columns])

    def derive(self, counts: Any = 1) -> "Flow":
        """Each column gives way to so many new ones."""
        sources = np.repeat(self.sources, counts)
        return Flow(sources, np.zeros(len(sources), bool))


def exact_name(step: Any) -> str | None:
    return type(step).__name__ if library_of(type(step)) == "sklearn" else None


def flatten(steps: Sequence[Any]) -> list[Any]:
    """The transformers that these steps run, in order, out of nested pipelines and frozen estimators."""
    flat = []
    for step in steps:
        if exact_name(step) == "Pipeline":
            flat += flatten([inner for _, inner in step.steps])
        elif exact_name(step) == "FrozenEstimator":
            flat += flatten([step.estimator])
        elif step is not None and not isinstance(step, str):  # "passthrough"
            flat.append(step)
    return flat


def follow(step: Any, flow: Flow, levels: Levels) -> Flow | None:
    """The columns after a fitted step, or None if it may mix them. Encoders add to `levels`."""
    name = exact_name(step)
    if name in _ENCODERS:
        for source, intact, known in zip(flow.sources.tolist(), flow.intact, step.categories_, strict=True):
            if intact:
                levels.setdefault(source, known)
    if name in _SCALERS:
        return flow.derive()
    if name in _SELECTORS:
        return flow.take(step.get_support())
    match name:
        case "ColumnTransformer":
            inputs = step._transformer_to_input_indices
            parts = [(part, inputs[key]) for key, part, _ in step.transformers_ if len(inputs[key])]
            return _side_by_side([(part, flow.take(columns)) for part, columns in parts], levels)
        case "FeatureUnion":
            return _side_by_side([(part, flow) for _, part in step.transformer_list], levels)
        case "FunctionTransformer" if step.func is None:
            return flow
        case "FunctionTransformer" if _is_elementwise(step.func) and not step.kw_args:
            return flow.derive()
        case "SimpleImputer":
            filled = flow if step.keep_empty_features else flow.take(~pd.isna(step.statistics_))
            return (
                _stack([filled, flow.take(step.indicator_.features_).derive()])
                if step.add_indicator
                else filled
            )
        case "MissingIndicator":
            return flow.take(step.features_).derive()
        case "OneHotEncoder":
            return flow.derive(step._n_features_outs)
        case "TargetEncoder":
            return flow.derive(len(step.classes_) if step.target_type_ == "multiclass" else 1)
        case "KBinsDiscretizer":
            return flow.derive(1 if step.encode == "ordinal" else step.n_bins_)
        case "SplineTransformer":
            return flow.derive(step.n_features_out_ // step.n_features_in_)
        case "PolynomialFeatures" if step.n_features_in_ == 1:
            return flow.derive(step.n_output_features_)
    return None


def may_write(step: Any) -> bool:
    """Whether a step might change the table that it is given."""
    name = exact_name(step)
    if name in ("ColumnTransformer", "FeatureUnion"):
        parts = step.transformers_ if name == "ColumnTransformer" else step.transformer_list
        return any(map(may_write, flatten([part[1] for part in parts])))
    if name == "FunctionTransformer":
        return step.func is not None and not _is_elementwise(step.func)
    return name is None or not getattr(step, "copy", True)


def present_levels(levels: Mapping[int, Sequence[Hashable]]) -> dict[int, tuple[Hashable, ...]]:
    """Encoders list missing values among the levels."""
    return {j: labels(level for level in known if not pd.isna(level)) for j, known in levels.items()}


def _is_elementwise(function: Any) -> bool:
    return isinstance(function, np.ufunc) and function.nin == function.nout == 1 and not function.signature


def _side_by_side(parts: list[tuple[Any, Flow]], levels: Levels) -> Flow | None:
    # Every part is followed, even after one that mixes, for the sake of its encoders.
    flows = [_through(flatten([part]), flow, levels) for part, flow in parts if part != "drop"]
    known = [flow for flow in flows if flow is not None]
    return _stack(known) if known and len(known) == len(flows) else None


def _through(steps: list[Any], flow: Flow, levels: Levels) -> Flow | None:
    for step in steps:
        if (after := follow(step, flow, levels)) is None:
            return None
        flow = after
    return flow


def _stack(flows: list[Flow]) -> Flow:
    return Flow(
        np.concatenate([flow.sources for flow in flows]), np.concatenate([flow.intact for flow in flows])
    )
