"""What is known of a pipeline's steps: the sources of each output, and which columns stay intact."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from functools import reduce as fold
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from paribus.models.compose import in_turn
from paribus.models.dependencies import Dependencies
from paribus.models.opaque import library_of
from paribus.models.sklearn import frame_steps
from paribus.models.structure import Branch

_ONE_TO_ONE = """
    Binarizer MaxAbsScaler MinMaxScaler OrdinalEncoder PowerTransformer QuantileTransformer RobustScaler
    StandardScaler
"""
_SELECTING = """
    GenericUnivariateSelect RFE RFECV SelectFdr SelectFpr SelectFromModel SelectFwe SelectKBest
    SelectPercentile SequentialFeatureSelector VarianceThreshold
"""
# These mix their columns, or read text, and are pure functions of each row once fitted.
_PURE = """
    CountVectorizer FactorAnalysis FastICA GaussianRandomProjection HashingVectorizer IncrementalPCA
    KMeans KNNImputer KernelPCA LinearDiscriminantAnalysis Normalizer Nystroem PCA RBFSampler
    SparseRandomProjection TfidfTransformer TfidfVectorizer TruncatedSVD
"""
_SCALERS, _SELECTORS, _MIXERS = set(_ONE_TO_ONE.split()), set(_SELECTING.split()), set(_PURE.split())
_MONOTONE = "arcsinh arctan cbrt ceil exp expit expm1 floor log log10 log1p log2 logit rint sign sqrt tanh"
_ENCODERS = {"OneHotEncoder", "OrdinalEncoder", "TargetEncoder"}
_MOST_PAIRS = 2_000_000  # of an input and an output, beyond which observing is cheaper than listing


@dataclass(frozen=True, eq=False)
class Reading:
    """What is known of one fitted step, or of several in turn."""

    dependencies: Dependencies | None
    intact: Mapping[int, int] = field(default_factory=dict)  # outputs that hold an input's values, gaps aside
    # The inputs that an encoder takes as levels, with those levels where it tells them.
    encoded: Mapping[int, Sequence[Hashable] | None] = field(default_factory=dict)
    foreign: bool = False  # it may write to its input, read a frame's index or keep state
    branches: tuple[Branch, ...] = ()
    fills_gaps: bool = False  # in some of the intact outputs

    @classmethod
    def keeping(cls, sources: Any) -> "Reading":
        return cls(Dependencies.one_each(sources), dict(enumerate(np.asarray(sources).tolist())))

    @classmethod
    def deriving(cls, n_inputs: int, counts: Any = 1, *, may_turn: bool = True) -> "Reading":
        """Each input gives way to so many new columns."""
        return cls(Dependencies.one_each(np.repeat(np.arange(n_inputs), counts), may_turn=may_turn))

    @property
    def column_wise(self) -> bool:
        return self.dependencies is not None and self.dependencies.column_wise

    def then(self, later: "Reading") -> "Reading":
        first, second = self.dependencies, later.dependencies
        encoded = {self.intact[j]: levels for j, levels in later.encoded.items() if j in self.intact}
        return Reading(
            None if first is None or second is None else first.then(second),
            {output: self.intact[j] for output, j in later.intact.items() if j in self.intact},
            {**encoded, **self.encoded},
            self.foreign or later.foreign,
            fills_gaps=bool(later.intact) and (self.fills_gaps or later.fills_gaps),
        )


def exact_name(step: Any) -> str | None:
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
    """imbalanced-learn's samplers act only in fitting."""
    resamples = "imblearn" in map(library_of, type(pipeline).__mro__)
    return [step for _, step in pipeline.steps if not (resamples and hasattr(step, "fit_resample"))]


def read_step(step: Any, n_inputs: int | None) -> Reading:
    n_inputs = getattr(step, "n_features_in_", n_inputs)
    name = exact_name(step)
    if name is None:
        return _read_frame_step(step)
    found = None if n_inputs is None else _read_known(step, name, n_inputs)
    if found is None:
        found = Reading(None, foreign=name not in _MIXERS)
    if name in _ENCODERS:
        found = replace(found, encoded=dict(enumerate(step.categories_)))
    return found if getattr(step, "copy", True) else replace(found, foreign=True)


def _read_known(step: Any, name: str, n_inputs: int) -> Reading | None:
    if name in _SCALERS:
        return Reading.deriving(n_inputs, may_turn=name in _ENCODERS)
    if name in _SELECTORS:
        return Reading.keeping(step.get_support(indices=True))
    match name:
        case "ColumnTransformer":
            return _read_column_transformer(step)
        case "FeatureUnion":
            parts = [read_chain([part], n_inputs) for _, part in step.transformer_list if part != "drop"]
            return _side_by_side([(part, range(n_inputs)) for part in parts], step.transformer_weights)
        case "FunctionTransformer" if step.func is None:
            return Reading.keeping(range(n_inputs))
        case "FunctionTransformer" if _is_elementwise(step.func) and not step.kw_args:
            return Reading.deriving(n_inputs, may_turn=step.func.__name__ not in _MONOTONE.split())
        case "SimpleImputer":
            return _read_imputer(step, n_inputs)
        case "MissingIndicator":
            return Reading(Dependencies.one_each(step.features_, may_turn=not pd.isna(step.missing_values)))
        case "OneHotEncoder":
            return Reading.deriving(n_inputs, step._n_features_outs)
        case "TargetEncoder":
            return Reading.deriving(n_inputs, len(step.classes_) if step.target_type_ == "multiclass" else 1)
        case "KBinsDiscretizer" if step.encode == "ordinal":
            return Reading.deriving(n_inputs, may_turn=False)
        case "KBinsDiscretizer":
            return Reading.deriving(n_inputs, step.n_bins_)
        case "SplineTransformer":
            return Reading.deriving(n_inputs, step.n_features_out_ // n_inputs)
        case "PolynomialFeatures":
            return Reading(Dependencies.of_sets([np.flatnonzero(powers) for powers in step.powers_]))
    return None


def _read_imputer(step: Any, n_inputs: int) -> Reading:
    kept = np.flatnonzero(~pd.isna(step.statistics_) | step.keep_empty_features)
    sources = np.concatenate([kept, step.indicator_.features_]) if step.add_indicator else kept
    dependencies = Dependencies.one_each(sources, may_turn=not pd.isna(step.missing_values))
    return Reading(dependencies, dict(enumerate(kept.tolist())), fills_gaps=True)


def _is_elementwise(function: Any) -> bool:
    return isinstance(function, np.ufunc) and function.nin == function.nout == 1 and not function.signature


def _read_frame_step(step: Any) -> Reading:
    known = frame_steps.read(step)
    if known is None:
        return Reading(None, foreign=True)
    return Reading(known.dependencies, known.intact, dict.fromkeys(known.encoded), known.foreign)


def read_chain(steps: Sequence[Any], n_inputs: int) -> Reading:
    def extended(so_far: Reading, step: Any) -> Reading:
        return so_far.then(read_step(step, None if so_far.dependencies is None else len(so_far.dependencies)))

    return fold(extended, flatten(steps), Reading.keeping(range(n_inputs)))


def _read_column_transformer(step: Any) -> Reading:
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
        branches.append(
            Branch(tuple(inputs), partial(in_turn, transforms), range(outputs.start, outputs.stop))
        )
    found = _side_by_side(parts, step.transformer_weights)
    # Stacking a sparse table, or weighting a branch, changes what a branch's own output means.
    return (
        found if step.sparse_output_ or step.transformer_weights else replace(found, branches=tuple(branches))
    )


def _sole_column(table: Any) -> Any:
    return table[:, 0] if isinstance(table, np.ndarray) else table[table.columns[0]]


def _dense(table: Any) -> Any:
    return table.toarray() if sparse.issparse(table) else table


def _side_by_side(parts: Sequence[tuple[Reading, Sequence[int]]], weights: Any = None) -> Reading:
    """Each part with the positions of the columns that it takes."""
    encoded = {inputs[j]: levels for part, inputs in parts for j, levels in part.encoded.items()}
    foreign = any(part.foreign for part, _ in parts)
    placed: list[Dependencies] = []
    intact: dict[int, int] = {}
    for part, inputs in parts:
        if part.dependencies is None:
            return Reading(None, encoded=encoded, foreign=foreign)
        first = sum(map(len, placed))
        intact |= {first + output: inputs[j] for output, j in part.intact.items()}
        placed.append(part.dependencies.of_columns(inputs))
    fills_gaps = any(part.fills_gaps for part, _ in parts)
    return Reading(
        Dependencies.side_by_side(placed), {} if weights else intact, encoded, foreign, fills_gaps=fills_gaps
    )
