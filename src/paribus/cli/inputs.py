"""From models and files to what the library is given: one typed frame, and models that take it."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from paribus.cli.cells import CellParser, Recoding, is_text
from paribus.cli.classes import (
    Classes,
    is_numbered,
    may_be_proportions,
    read_classes,
    recode_target,
    stated_classes,
)
from paribus.cli.column_types import ColumnType, column_types
from paribus.cli.conversion import Converters, Planner, convert, decimal_mark
from paribus.cli.levels import is_blank
from paribus.cli.lightgbm_levels import with_placed_levels
from paribus.cli.matching import ROLES, given_names, match_columns, named_once, with_names
from paribus.cli.messages import flag
from paribus.cli.sources import Source
from paribus.cli.spelling import match_labels, require_name, split_list
from paribus.cli.tables import RawTable, read_table, refuse_formulas, refuse_total_row
from paribus.models import compose, view
from paribus.models.dependencies import Dependencies
from paribus.models.model import Model
from paribus.models.public.declare import declare
from paribus.models.structure import Step


@dataclass(frozen=True)
class TypedData:
    models: Sequence[Model]  # with the frame's names as their columns
    frame: Any  # of pandas or Dask
    dtypes: Mapping[str, Any]
    levels: Mapping[str, Sequence[Hashable]]  # of the columns that hold any


@dataclass(frozen=True, eq=False)
class _Matched:
    """One model beside the file. The keys are the file's names for its columns, in the model's order."""

    model: Model
    names: Mapping[str, str]  # those under which the model is given them
    types: Mapping[str, ColumnType]
    converters: Converters = field(default_factory=dict)


def prepare(
    models: Sequence[Model],
    source: Source,
    options: Mapping[str, Any],
    *,
    uses_target: bool,
    keeps: Callable[[str], bool],
) -> TypedData:
    """`keeps` tells by its name whether a column that no model takes is wanted."""
    expected = _with_stated_columns(models, options)
    table = read_table(source, expected[0])
    header = list(table.frame.columns)
    roles = {r: require_name(options[r], header, flag(r), source.name) for r in ROLES if r in options}
    named = [require_name(n, header, "--categorical", source.name) for n in options.get("categorical", ())]
    columns = [match_columns(model, header, roles, source.name) for model in expected]
    levels = {level for model in models for known in model.levels().values() for level in known}
    refuse_total_row(table, levels, source.name)
    features = list(dict.fromkeys(name for own in columns for name in own))
    table = table.select([*features, *roles.values(), *filter(keeps, named_once(header))])
    refuse_formulas(table, levels)

    matched = [_match(model, own, table, named) for model, own in zip(models, columns, strict=True)]
    return _converted(matched, table, source, options, roles=roles, named=named, uses_target=uses_target)


def _converted(
    matched: Sequence[_Matched],
    table: RawTable,
    source: Source,
    options: Mapping[str, Any],
    *,
    roles: Mapping[str, str],
    named: Sequence[str],
    uses_target: bool,
) -> TypedData:
    """Plan the conversion of each column, and then name the classes, which takes predictions."""
    features = [name for one in matched for name in one.names]
    parser = CellParser(
        missing=options.get("missing", ()), typed=source.is_parquet, inferred_encoding=table.inferred_encoding
    )
    target = roles.get("y") if roles.get("y") not in features else None
    of_classes = matched[0].model.classes is not None or "classes" in options
    if (
        target
        and "classes" not in options
        and may_be_proportions(matched[0].model, table.sample[target], parser)
    ):
        of_classes = False
    others = _other_types(table, roles, features, parser)
    if target and (of_classes or not uses_target):
        del others[target]
    all_types = [*others.items(), *(item for one in matched for item in one.types.items())]
    parser = replace(parser, decimal=source.decimal or decimal_mark(table, all_types, parser))
    planner = Planner(table, parser, named)
    matched = [replace(one, converters=planner.for_model(one.model, one.types, one.names)) for one in matched]
    converters = dict(planner.for_others(others))

    counts = table.counts([target])[target] if target and of_classes else None
    classes = _classes(matched, options, planner, counts, scored=uses_target)
    if counts is not None and classes[0] is not None:
        converters[counts.name] = recode_target(counts, classes[0], parser)
    declared = _declared([one.model for one in matched], classes, options)
    matched = [replace(one, model=model) for one, model in zip(matched, declared, strict=True)]
    if len(matched) == 1:
        return _typed(table, declared, converters | dict(matched[0].converters), matched[0].names)
    shared, adapted = _sharing_a_frame(matched, planner)
    return _typed(table, adapted, converters | shared, {})


def _with_stated_columns(models: Sequence[Model], options: Mapping[str, Any]) -> Sequence[Model]:
    """--columns is for the models that have no names, and is refused if all have."""
    if "columns" not in options:
        return models
    nameless = [model for model in models if model.columns is None] or models
    names = split_list(options["columns"])
    return [with_names(model, names) if model in nameless else model for model in models]


def _match(model: Model, columns: Sequence[str], table: RawTable, named: Sequence[str]) -> _Matched:
    types = column_types(model, len(columns))
    types = with_placed_levels(model.estimator, types, table.sample[list(columns)], named)
    names = given_names(model, columns)
    return _Matched(
        model=replace(model, columns=tuple(names), n_columns=len(names), spell=None),
        names=dict(zip(columns, names, strict=True)),
        types=dict(zip(columns, types, strict=True)),
    )


def _other_types(
    table: RawTable, roles: Mapping[str, str], features: Sequence[str], parser: CellParser
) -> dict[str, ColumnType]:
    """Of the columns that no model takes. Parquet's have their types already."""
    types = {} if parser.typed else dict.fromkeys(table.frame.columns, ColumnType("unused"))
    for role, name in reversed(list(roles.items())):
        # A target of words is left for the library, which knows what to say of it.
        has_words = role == "y" and is_text(table.sample[name]) and parser.guess(table.sample[name]) == "text"
        types[name] = ColumnType("unused" if role == "by" or has_words else "numbers")
    return {name: wanted for name, wanted in types.items() if name not in features}


def _classes(
    matched: Sequence[_Matched],
    options: Mapping[str, Any],
    planner: Planner,
    counts: pd.Series | None,
    *,
    scored: bool,
) -> list[Classes | None]:
    """Each model's classes, as the user or the target calls them. `counts` are of the target's values."""

    def trial(one: _Matched, counts: pd.Series) -> tuple[pd.Series, np.ndarray]:
        rows = planner.table.random_rows(int(counts.sum()))
        return rows[counts.name], one.model.response(convert(one.converters, one.names, rows))

    found: list[Classes | None] = []
    for one in matched:
        classes = one.model.classes
        if "classes" in options:
            classes = stated_classes(one.model, split_list(options["classes"]))
        elif classes is not None and counts is not None:
            classes = read_classes(
                one.model, counts, planner.parser, partial(trial, one, counts), scored=scored
            )
        found.append(classes)
    # Where one model has 1 and another's file leaves "1", all take the spelling of one that has its own.
    own = [one.model.classes for one in matched if one.model.classes and not is_numbered(one.model.classes)]
    usual = own[0] if own and "classes" not in options else found[0]
    return [_spelled_as(classes, usual) for classes in found]


def _spelled_as(classes: Classes | None, usual: Classes | None) -> Classes | None:
    if classes is None or usual is None or len(places := match_labels(classes, usual)) < len(classes):
        return classes
    return tuple(usual[places[label]] for label in classes)


def _declared(
    models: Sequence[Model], classes: Sequence[Classes | None], options: Mapping[str, Any]
) -> list[Model]:
    """With what the options say of them. Of several, --base-margin is for those that XGBoost fitted."""
    shared = {name: options[name] for name in ("link", "returns") if name in options}
    if "outputs" in options:
        shared["outputs"] = split_list(options["outputs"])
    with_base = [model for model in models if model.base_score is not None] or models
    found = []
    for model, labels in zip(models, classes, strict=True):
        statements = dict(shared)
        if labels != model.classes:
            statements["classes"] = labels
        if "base_margin" in options and model in with_base:
            statements["base_margin"] = options["base_margin"]
        found.append(view(declare(model, **statements)) if statements else model)
    return found


def _sharing_a_frame(matched: Sequence[_Matched], planner: Planner) -> tuple[dict[str, Any], list[Model]]:
    """Converters for one frame with the file's names, and the models as they take that frame.

    A column whose levels the models take differently stays as the file spells it, and each recodes its own.
    """
    shared, disputed = {}, []
    for name in dict.fromkeys(name for one in matched for name in one.names):
        own = [one.converters.get(name) for one in matched if name in one.names]
        if any(isinstance(converter, Recoding) for converter in own) and own.count(own[0]) < len(own):
            disputed.append(name)
        elif any(own):
            shared[name] = next(filter(None, own))
    for name, counts in planner.table.counts([] if planner.parser.typed else disputed).items():
        spelled = {value: value for value in counts.index if not is_blank(value, planner.parser)}
        shared[name] = Recoding(spelled, object)

    def adapted(one: _Matched) -> Model:
        own = {name: converter for name, converter in one.converters.items() if name in disputed}
        if not own and all(old == new for old, new in one.names.items()):
            return one.model
        step = Step("the file's columns", partial(convert, own, one.names))
        model = compose.prefixed(step, Dependencies.one_each(range(len(one.names))), one.model)
        return replace(
            model,
            columns=tuple(one.names),
            n_columns=len(one.names),
            categorical=one.model.categorical | {j for j, name in enumerate(one.names) if name in disputed},
            missing_code=one.model.missing_code,
        )

    return shared, [adapted(one) for one in matched]


def _typed(
    table: RawTable, models: Sequence[Model], converters: Converters, renamed: Mapping[str, str]
) -> TypedData:
    names = {name: renamed.get(name, name) for name in table.frame.columns}
    frame = typed = convert(converters, names, table.at_hand).reset_index(drop=True)
    if not table.in_memory:
        frame = table.frame.map_partitions(partial(convert, converters, names), meta=typed.iloc[:0])
    levels = {
        names[name]: list(getattr(converter.dtype, "categories", dict.fromkeys(converter.labels.values())))
        for name, converter in converters.items()
        if isinstance(converter, Recoding)
    }
    return TypedData(models, frame, typed.dtypes.to_dict(), levels)
