"""Reading scikit-learn's transformers: the sources of each output, and which columns stay intact."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from paribus.models.ancestry import library_of
from paribus.models.compose import pipe
from paribus.models.dependencies import Dependencies
from paribus.models.sklearn.pipelines.step_info import StepInfo
from paribus.models.sklearn.pipelines.third_party_steps import read_third_party
from paribus.models.structure import Branch

# fmt: off
_ONE_TO_ONE = {
    "Binarizer", "MaxAbsScaler", "MinMaxScaler", "OrdinalEncoder", "PowerTransformer", "QuantileTransformer",
    "RobustScaler", "StandardScaler",
}
SELECTORS = {
    "GenericUnivariateSelect", "RFE", "RFECV", "SelectFdr", "SelectFpr", "SelectFromModel", "SelectFwe",
    "SelectKBest", "SelectPercentile", "SequentialFeatureSelector", "VarianceThreshold",
}
# These mix their columns, or read text, and are pure functions of each row once fitted.
_PURE = {
    "CountVectorizer", "FactorAnalysis", "FastICA", "GaussianRandomProjection", "HashingVectorizer",
    "IncrementalPCA", "KMeans", "KNNImputer", "KernelPCA", "LinearDiscriminantAnalysis", "Normalizer",
    "Nystroem", "PCA", "RBFSampler", "SparseRandomProjection", "TfidfTransformer", "TfidfVectorizer",
    "TruncatedSVD",
}
# fmt: on
_MONOTONE = "arcsinh arctan cbrt ceil exp expit expm1 floor log log10 log1p log2 logit rint sign sqrt tanh"
_ENCODERS = {"OneHotEncoder", "OrdinalEncoder", "TargetEncoder"}
_MOST_PAIRS = 2_000_000  # of an input and an output, beyond which observing is cheaper than listing


def exact_name(step: Any) -> str | None:
    """Its class's name if that is scikit-learn's own. A subclass may transform in any way."""
    return type(step).__name__ if library_of(type(step)) == "sklearn" else None


def is_pipeline(step: Any) -> bool:
    return type(step).__name__ == "Pipeline" and library_of(type(step)) in ("sklearn", "imblearn")


def flatten(steps: Sequence[Any]) -> list[Any]:
    """The steps that run in a prediction, in order, out of nested pipelines and frozen estimators."""
    flat = []
    for step in steps:
        if is_pipeline(step):
            flat += flatten(steps_of(step))
        elif exact_name(step) == "FrozenEstimator":
            flat += flatten([step.estimator])
        elif step is not None and not isinstance(step, str):  # "passthrough"
            flat.append(step)
    return flat


def steps_of(pipeline: Any) -> list[Any]:
    """Without imbalanced-learn's samplers, which act only in fitting."""
    resamples = "imblearn" in map(library_of, type(pipeline).__mro__)
    return [step for _, step in pipeline.steps if not (resamples and hasattr(step, "fit_resample"))]


def read_step(step: Any, n_inputs: int | None) -> StepInfo:
    n_inputs = getattr(step, "n_features_in_", n_inputs)
    name = exact_name(step)
    if name is None:
        return read_third_party(step) or StepInfo(None, foreign=True)
    found = None if n_inputs is None else _read_known(step, name, n_inputs)
    if found is None:
        found = StepInfo(None, foreign=name not in _PURE)
    if name in _ENCODERS:
        found = replace(found, encoded=dict(enumerate(step.categories_)))
    return found if getattr(step, "copy", True) else replace(found, foreign=True)


def _read_known(step: Any, name: str, n_inputs: int) -> StepInfo | None:
    if name in _ONE_TO_ONE:
        return StepInfo.per_column(n_inputs, may_turn=name in _ENCODERS)
    if name in SELECTORS:
        return StepInfo.selecting(step.get_support(indices=True))
    match name:
        case "ColumnTransformer":
            return _read_column_transformer(step)
        case "FeatureUnion":
            parts = [read_chain([part], n_inputs) for _, part in step.transformer_list if part != "drop"]
            weighted = bool(step.transformer_weights)
            return StepInfo.side_by_side([(part, range(n_inputs)) for part in parts], weighted)
        case "FunctionTransformer" if step.func is None:
            return StepInfo.selecting(range(n_inputs))
        case "FunctionTransformer" if _is_elementwise(step.func) and not step.kw_args:
            return StepInfo.per_column(n_inputs, may_turn=step.func.__name__ not in _MONOTONE.split())
        case "SimpleImputer":
            return _read_imputer(step, n_inputs)
        case "MissingIndicator":
            return StepInfo(Dependencies.one_each(step.features_, may_turn=not pd.isna(step.missing_values)))
        case "OneHotEncoder":
            return StepInfo.per_column(n_inputs, step._n_features_outs)
        case "TargetEncoder":
            return StepInfo.per_column(
                n_inputs, len(step.classes_) if step.target_type_ == "multiclass" else 1
            )
        case "KBinsDiscretizer" if step.encode == "ordinal":
            return StepInfo.per_column(n_inputs, may_turn=False)
        case "KBinsDiscretizer":
            return StepInfo.per_column(n_inputs, step.n_bins_)
        case "SplineTransformer":
            return StepInfo.per_column(n_inputs, step.n_features_out_ // n_inputs)
        case "PolynomialFeatures":
            return StepInfo(Dependencies.of_sets([np.flatnonzero(powers) for powers in step.powers_]))
    return None


def _read_imputer(step: Any, n_inputs: int) -> StepInfo:
    kept = np.flatnonzero(~pd.isna(step.statistics_) | step.keep_empty_features)
    sources = np.concatenate([kept, step.indicator_.features_]) if step.add_indicator else kept
    dependencies = Dependencies.one_each(sources, may_turn=not pd.isna(step.missing_values))
    return StepInfo(dependencies, dict(enumerate(kept.tolist())), imputed=frozenset(range(len(kept))))


def _is_elementwise(function: Any) -> bool:
    return isinstance(function, np.ufunc) and function.nin == function.nout == 1 and not function.signature


def read_chain(steps: Sequence[Any], n_inputs: int) -> StepInfo:
    """Of several steps in a row."""
    info = StepInfo.selecting(range(n_inputs))
    for step in flatten(steps):
        info = info.then(read_step(step, info.n_outputs))
    return info


def _read_column_transformer(step: Any) -> StepInfo:
    parts, branches = [], []
    for key, transformer, columns in step.transformers_:
        inputs, outputs = step._transformer_to_input_indices[key], step.output_indices_[key]
        if transformer == "drop" or not len(inputs):
            continue
        part, width = read_chain([transformer], len(inputs)), outputs.stop - outputs.start
        if part.dependencies is None and len(inputs) * width <= _MOST_PAIRS:
            # Whatever it does, it is given no other columns.
            everything = Dependencies.all_to_all(len(inputs), width, sees_index=part.foreign)
            part = replace(part, dependencies=everything)
        parts.append((part, inputs))
        as_given = [_sole_column] if np.isscalar(columns) else []
        transforms = [*as_given, *(inner.transform for inner in flatten([transformer])), _dense]
        branches.append(Branch(tuple(inputs), pipe(*transforms), range(outputs.start, outputs.stop)))
    found = StepInfo.side_by_side(parts, bool(step.transformer_weights))
    # Stacking a sparse table, or weighting a branch, changes what a branch's own output means.
    if step.sparse_output_ or step.transformer_weights:
        return found
    return replace(found, branches=tuple(branches))


def _sole_column(table: Any) -> Any:
    return table[:, 0] if isinstance(table, np.ndarray) else table[table.columns[0]]


def _dense(table: Any) -> Any:
    return table.toarray() if sparse.issparse(table) else table
