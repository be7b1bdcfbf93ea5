"""The column-wise steps of category_encoders, feature-engine and skrub, which know their columns by name.

Only listed classes are trusted, and none of these libraries is imported. Any other step is observed.
"""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from paribus.models.ancestry import library_of
from paribus.models.dependencies import Dependencies
from paribus.models.sklearn.pipelines.step_info import StepInfo

_CATEGORY_ENCODERS = """
    BackwardDifferenceEncoder BaseNEncoder BinaryEncoder CatBoostEncoder CountEncoder GLMMEncoder GrayEncoder
    HelmertEncoder JamesSteinEncoder LeaveOneOutEncoder MEstimateEncoder OneHotEncoder OrdinalEncoder
    PolynomialEncoder QuantileEncoder RankHotEncoder SumEncoder SummaryEncoder TargetEncoder WOEEncoder
""".split()  # noqa: SIM905
_FEATURE_ENGINE_ENCODERS = """
    CountFrequencyEncoder DecisionTreeEncoder MeanEncoder OneHotEncoder OrdinalEncoder RareLabelEncoder
    StringSimilarityEncoder WoEEncoder
""".split()  # noqa: SIM905
_FEATURE_ENGINE_OTHERS = """
    AddMissingIndicator ArbitraryDiscretiser ArbitraryNumberImputer ArbitraryOutlierCapper ArcSinhTransformer
    ArcsinTransformer BoxCoxTransformer CategoricalImputer CyclicalFeatures DatetimeFeatures
    DecisionTreeDiscretiser EndTailImputer EqualFrequencyDiscretiser EqualWidthDiscretiser
    GeometricWidthDiscretiser LogCpTransformer LogTransformer MeanMedianImputer MeanNormalizationScaler
    PowerTransformer ReciprocalTransformer Winsorizer YeoJohnsonTransformer
""".split()  # noqa: SIM905


def read_third_party(step: Any) -> StepInfo | None:
    library, name = library_of(type(step)), type(step).__name__
    if library == "skrub":
        return _read_skrub(step, name)
    if library == "category_encoders" and name in _CATEGORY_ENCODERS:
        if any(value for option, value in step.get_params().items() if "composite" in option):
            return None
        return _by_name(step.feature_names_in_, step.feature_names_out_, step.cols, encodes=True)
    if library != "feature_engine":
        return None
    if type(step).__module__.startswith("feature_engine.selection"):
        return _by_name(step.feature_names_in_, step.get_feature_names_out(), ())
    is_listed = name in _FEATURE_ENGINE_ENCODERS or name in _FEATURE_ENGINE_OTHERS
    if is_listed and step.variables_ is not None:  # with None, it reads the index
        inputs, outputs = step.feature_names_in_, step.get_feature_names_out()
        return _by_name(inputs, outputs, step.variables_, encodes=name in _FEATURE_ENGINE_ENCODERS)
    return None


def _by_name(
    inputs: Sequence[Hashable],
    outputs: Sequence[Hashable],
    rewritten: Collection[Hashable],
    encodes: bool = False,
) -> StepInfo:
    """A new column's name begins with that of its source. Where several names fit, all count as sources."""
    place = {name: j for j, name in enumerate(inputs)}
    changed = [place[name] for name in rewritten if name in place]
    adds_columns = any(name not in place for name in outputs)
    sources, intact = [], {}
    for output, name in enumerate(outputs):
        if name in place and name not in rewritten:
            intact[output] = place[name]
        if name in place and (name not in rewritten or not adds_columns):
            sources.append([place[name]])
        else:
            fitting = [j for j in changed if name == inputs[j] or str(name).startswith(f"{inputs[j]}_")]
            sources.append(fitting or changed)
    may_turn = [output not in intact for output in range(len(sources))]
    encoded = dict.fromkeys(changed if encodes else ())
    return StepInfo(Dependencies.of_sets(sources, may_turn=may_turn), intact, encoded=encoded)


def _read_skrub(step: Any, name: str) -> StepInfo | None:
    if name == "SquashingScaler":
        return StepInfo.per_column(step.n_features_in_, may_turn=False)
    if name not in ("TableVectorizer", "ApplyToCols") or not hasattr(step, "input_to_outputs_"):
        return None
    place = {column: j for j, column in enumerate(step.feature_names_in_)}
    source_of = {
        made: place[column] for column, all_made in step.input_to_outputs_.items() for made in all_made
    }
    sources = np.array([(place | source_of)[output] for output in step.all_outputs_], int)
    own_code = [place[column] for column, part in step.transformers_.items() if not _is_stock(part)]
    # It passes numbers on, in float32; dates and text become columns that rise and fall.
    passed = [place[column] for column, part in step.transformers_.items() if _keeps_order(part)]
    dependencies = Dependencies.one_each(sources, may_turn=~np.isin(sources, passed))
    dependencies = replace(dependencies, sees_index=np.isin(sources, own_code))
    return StepInfo(dependencies, foreign=bool(own_code))


def _keeps_order(transformer: Any) -> bool:
    return _is_stock(transformer) and type(transformer).__name__.endswith(("PassThrough", "Scaler"))


def _is_stock(transformer: Any) -> bool:
    name = type(transformer).__name__
    is_encoder = library_of(type(transformer)) == "sklearn" and name.endswith(("Encoder", "Scaler"))
    return is_encoder or library_of(type(transformer)) == "skrub"
