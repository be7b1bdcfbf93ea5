"""What a model takes in each of its columns, as far as its structure records that."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from paribus.models.ancestry import library_of
from paribus.models.model import Model
from paribus.models.structure import Averaged, Combined, Kernel, Prepared, Trees, TwoScales
from paribus.models.terms import Terms

_CERTAINTY = ("levels", "hashed", "codes", "numbers", "unknown", "unused")


@dataclass(frozen=True)
class ColumnType:
    # "codes" are levels that the model knows only by number, and "hashed" those that it knows only by hash.
    kind: Literal["numbers", "levels", "codes", "hashed", "unknown", "unused"]
    levels: Sequence[Hashable] = ()  # in training order
    category: bool = False  # it takes pandas' categorical dtype, rather than the plain values
    ordered: bool = False
    missing: Any = np.nan  # how it spells a missing level


def column_types(model: Model, width: int) -> list[ColumnType]:
    structure = model.structure
    if isinstance(structure, TwoScales):
        return column_types(structure.response, width)
    if isinstance(structure, Combined | Averaged):
        by_member = [column_types(member, width) for member in structure.members]
        return [_most_certain(types) for types in zip(*by_member, strict=True)]
    if isinstance(structure, Prepared) and structure.step.transformers:
        return _of_pipeline(model, structure, width)
    return _of_predictor(model, width)


def _most_certain(types: Iterable[ColumnType]) -> ColumnType:
    return min(types, key=lambda wanted: _CERTAINTY.index(wanted.kind), default=ColumnType("unused"))


def _of_predictor(model: Model, width: int) -> list[ColumnType]:
    library, levels = library_of(type(model.estimator)), model.levels()
    hashes_levels = model.may_know is not None or library == "catboost"
    is_terms = isinstance(model.structure, Terms)  # a formula may read text that it lists no levels for
    is_stock = library == "sklearn" and not model.foreign
    takes_numbers = hashes_levels or is_stock or isinstance(model.structure, Trees | Kernel)

    encoded = _encoded_by_sklearn(model) if is_stock else {}

    def type_of(position: int) -> ColumnType:
        if position in encoded:
            return ColumnType("levels", levels[position], missing=_missing_among(encoded[position]))
        if len(levels.get(position, ())):
            # LightGBM splits an ordered category as a number.
            ordered = position not in model.categorical
            return ColumnType("levels", levels[position], category=not is_terms, ordered=ordered)
        if position in model.categorical and not is_terms:
            return ColumnType("hashed" if hashes_levels else "codes")
        return ColumnType("numbers" if takes_numbers else "unknown")

    return [type_of(position) for position in range(width)]


def _encoded_by_sklearn(model: Model) -> dict[int, list[Hashable]]:
    """HistGradientBoosting has an encoder within, which takes plain values as a pipeline's does."""
    from paribus.models.sklearn.trees import native_levels  # loads scikit-learn

    return native_levels(model.estimator)


def _missing_among(trained: Iterable[Any]) -> Any:
    """scikit-learn's encoders take None for a level of its own, apart from NaN."""
    return None if any(value is None for value in trained) else np.nan


def _of_pipeline(model: Model, structure: Prepared, width: int) -> list[ColumnType]:
    from paribus.models.sklearn.pipelines.sklearn_steps import read_chain  # loads scikit-learn

    transformers, dependencies = structure.step.transformers, structure.dependencies
    reading, levels = read_chain(transformers, width), model.levels()
    settings = [
        setting
        for transformer in transformers
        if hasattr(transformer, "get_params")
        for setting in transformer.get_params().items()
    ]
    # An imputer may have been told that None, or some word, means missing.
    marks = [value for name, value in settings if name.endswith("missing_values")]
    words = [mark for mark in marks if isinstance(mark, str)]
    nested = [*transformers, *(value for _, value in settings if hasattr(value, "transform"))]
    only_numbers = not reading.foreign and not words and all(map(_computes_on_numbers, nested))
    behind = [] if dependencies is None else column_types(structure.inner, len(dependencies))

    def of_output(output: int) -> ColumnType:
        if output in reading.intact and not (words and behind[output].kind == "numbers"):
            return behind[output]
        return ColumnType("numbers" if only_numbers else "unknown")

    def type_of(position: int) -> ColumnType:
        if (encoded := reading.encoded.get(position)) is not None:
            missing = _missing_among([*encoded, *marks])
            known = levels.get(position, ())
            return ColumnType("levels", list(dict.fromkeys([*known, *words])), missing=missing)
        if dependencies is None:
            return ColumnType("unknown")
        return _most_certain(map(of_output, dependencies.outputs[dependencies.sources == position].tolist()))

    return [type_of(position) for position in range(width)]


def _computes_on_numbers(transformer: Any) -> bool:
    """Whether it is scikit-learn's own, and takes text only as an encoder does, whose columns are known."""
    module = type(transformer).__module__
    return module.startswith("sklearn.") and not module.startswith("sklearn.feature_extraction")
