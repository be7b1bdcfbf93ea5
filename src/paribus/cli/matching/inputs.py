"""From models and files to what the library is given: one typed frame, and models that take it."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from paribus.cli.matching.challengers import share_frame
from paribus.cli.matching.classes import Classes, holds_classes, name_classes, recode_target, stated_classes
from paribus.cli.matching.column_types import ColumnType, column_types
from paribus.cli.matching.conversion import Converters, MatchedModel, Planner, convert, decimal_mark
from paribus.cli.matching.levels import Recoding
from paribus.cli.matching.lightgbm_levels import with_placed_levels
from paribus.cli.matching.names import ROLES, given_names, match_columns, named_once, with_stated_names
from paribus.cli.options import flag
from paribus.cli.reading.cells import CellParser, is_text
from paribus.cli.reading.sources import Source
from paribus.cli.reading.tables import RawTable, read_table, refuse_formulas, refuse_total_row
from paribus.cli.spelling import require_name, split_list
from paribus.models import view
from paribus.models.model import Model
from paribus.models.public.declare import declare


@dataclass(frozen=True)
class TypedData:
    models: Sequence[Model]  # with the frame's names as their columns
    frame: Any  # of pandas or Dask
    dtypes: Mapping[str, Any]
    levels: Mapping[str, Sequence[Hashable]]  # of the columns that hold any


def prepare(
    models: Sequence[Model],
    source: Source,
    options: Mapping[str, Any],
    *,
    uses_target: bool,
    keeps: Callable[[str], bool],
) -> TypedData:
    """`keeps` tells by its name whether a column that no model takes is wanted."""
    named = with_stated_names(models, split_list(options["columns"])) if "columns" in options else models
    table = read_table(source, named[0])
    header = list(table.frame.columns)
    roles = {r: require_name(options[r], header, flag(r), source.name) for r in ROLES if r in options}
    categorical = [
        require_name(name, header, "--categorical", source.name) for name in options.get("categorical", ())
    ]
    columns = [match_columns(model, header, roles, source.name) for model in named]
    features = [name for own in columns for name in own]

    levels = {level for model in models for known in model.levels().values() for level in known}
    refuse_total_row(table, levels, source.name)
    table = table.select([*features, *roles.values(), *filter(keeps, named_once(header))])
    refuse_formulas(table, levels)

    matched = [_match(model, own, table, categorical) for model, own in zip(models, columns, strict=True)]
    parser = CellParser(
        missing=options.get("missing", ()), typed=table.is_parquet, inferred_encoding=table.inferred_encoding
    )
    others = {name: kind for name, kind in _other_types(table, roles, parser).items() if name not in features}
    target = roles["y"] if "y" in roles and roles["y"] not in features else None
    is_labels = target and ("classes" in options or holds_classes(models[0], table.sample[target], parser))
    if target and (is_labels or not uses_target):
        del others[target]
    decimal = source.decimal or decimal_mark(table, [others, *(one.types for one in matched)], parser)

    planner = Planner(table, replace(parser, decimal=decimal), categorical)
    matched = [planner.with_converters(one) for one in matched]
    return _typed_data(
        matched, planner, planner.plan(others), options, target if is_labels else None, scored=uses_target
    )


def _match(model: Model, columns: Sequence[str], table: RawTable, categorical: Sequence[str]) -> MatchedModel:
    types = column_types(model, len(columns))
    types = with_placed_levels(model.estimator, types, table.sample[list(columns)], categorical)
    names = given_names(model, columns)
    return MatchedModel(
        model=replace(model, columns=tuple(names), n_columns=len(names), spell=None),
        names=dict(zip(columns, names, strict=True)),
        types=dict(zip(columns, types, strict=True)),
    )


def _other_types(table: RawTable, roles: Mapping[str, str], parser: CellParser) -> dict[str, ColumnType]:
    """Of the columns, as if no model took them. Parquet's have their types already."""
    types = {} if table.is_parquet else dict.fromkeys(table.frame.columns, ColumnType("unused"))
    for role, name in reversed(list(roles.items())):
        # A target of words is left for the library, which knows what to say of it.
        has_words = role == "y" and is_text(table.sample[name]) and parser.guess(table.sample[name]) == "text"
        types[name] = ColumnType("unused" if role == "by" or has_words else "numbers")
    return types


def _typed_data(
    matched: Sequence[MatchedModel],
    planner: Planner,
    converters: Converters,
    options: Mapping[str, Any],
    labels: str | None,
    *,
    scored: bool,
) -> TypedData:
    """`converters` are for the columns that no model takes, but `labels`: the target, if it holds classes."""
    table, parser = planner.table, planner.parser
    counts = table.counts([labels])[labels] if labels else None
    if "classes" in options:
        classes = stated_classes(matched, split_list(options["classes"]))
    else:
        classes = name_classes(matched, table, counts, parser, scored=scored)
    if labels and classes[0] is not None:
        converters = converters | {labels: recode_target(counts, classes[0], parser)}
    matched = _declared(matched, classes, options)

    names = {name: name for name in table.frame.columns}
    if len(matched) == 1:
        models, converters = [matched[0].model], converters | matched[0].converters
        names |= matched[0].names
    else:
        models, shared = share_frame(matched, table, parser)
        converters = converters | shared
    frame = loaded = convert(converters, names, table.loaded_rows).reset_index(drop=True)
    if not table.in_memory:
        frame = table.frame.map_partitions(partial(convert, converters, names), meta=loaded.iloc[:0])
    levels = {names[name]: own.levels for name, own in converters.items() if isinstance(own, Recoding)}
    return TypedData(models, frame, loaded.dtypes.to_dict(), levels)


def _declared(
    matched: Sequence[MatchedModel], classes: Sequence[Classes | None], options: Mapping[str, Any]
) -> list[MatchedModel]:
    """With what the options say of them. Of several, --base-margin is for those that XGBoost fitted."""
    shared = {name: options[name] for name in ("link", "returns") if name in options}
    if "outputs" in options:
        shared["outputs"] = split_list(options["outputs"])
    with_base = [one for one in matched if one.model.base_score is not None] or matched
    found = []
    for one, labels in zip(matched, classes, strict=True):
        statements = dict(shared)
        if labels != one.model.classes:
            statements["classes"] = labels
        if "base_margin" in options and one in with_base:
            statements["base_margin"] = options["base_margin"]
        found.append(replace(one, model=view(declare(one.model, **statements))) if statements else one)
    return found
