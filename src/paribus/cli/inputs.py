"""Matching the data to the model: its columns by name, each in the type that it was trained on."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from paribus.cli.cells import Reader, Recoding, find_decimal, is_text
from paribus.cli.classes import check_sorted_classes, is_numbered, name_classes, sorted_labels
from paribus.cli.levels import recode_hashed, recode_levels, recode_text
from paribus.cli.messages import Mistake, describe, flag, note, some
from paribus.cli.needs import Need, find_needs, place_levels, unplaced_levels
from paribus.cli.spelling import Names, match_labels, require_name, split_list
from paribus.cli.tables import Source, read_table
from paribus.models import view
from paribus.models.model import Model

Convert = Callable[[pd.Series], pd.Series]

_ROLES = ("y", "sample_weight", "offset", "by")
_SAMPLE_ROWS = 2_000
_ROW_LABELS = re.compile(r"|__index_level_\d+__|__null_dask_index__|Unnamed: 0")
_TOTAL = re.compile(r"\s*(grand |sub-?)?totals?:?\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Inputs:
    model: Model  # with the frame's names as its columns
    frame: Any  # of pandas or Dask
    dtypes: Mapping[str, Any]
    levels: Mapping[str, Sequence[Hashable]]  # of the columns that hold any


def prepare(loaded: Any, source: Source, options: dict[str, Any], *, uses_target: bool) -> Inputs:
    model = view(loaded)
    if "columns" in options:
        model = _with_names(model, split_list(options["columns"]))
    table = read_table(source, model)
    header = list(table.columns)
    roles = {
        role: require_name(options[role], header, flag(role), source.name)
        for role in _ROLES
        if role in options
    }
    features = (
        _by_name(model, header, source.name)
        if model.columns
        else _by_place(model, header, roles, source.name)
    )
    whole, separator = isinstance(table, pd.DataFrame), None
    if whole:
        separator = table.attrs.pop("separator", None)
        _refuse_total_row(table, model, source.name)
        table = table.rename_axis("row")
    table = table[list(dict.fromkeys([*features, *roles.values()]))]
    sample = _sample(table)

    needs = find_needs(loaded, model, len(features))
    named = [
        require_name(name, header, "--categorical", source.name) for name in options.get("categorical", ())
    ]
    if stored := unplaced_levels(loaded, needs):
        needs = place_levels(stored, needs, sample[features], named)
    target = roles.get("y") if model.classes is not None and roles.get("y") not in features else None
    others = {name: Need("unused" if role == "by" else "numbers") for role, name in reversed(roles.items())}
    wanted = others | dict(zip(features, needs, strict=True))
    if "y" in roles and roles["y"] not in features and (target or not uses_target):
        del wanted[roles["y"]]

    # What the model itself is given keeps the names that it knows; only LightGBM's differ from the file's.
    spell = model.spell or (lambda name: name)
    trained = view(loaded).columns if "columns" in options else model.columns
    renamed = {old: str(new) for old, new in zip(features, trained or (), strict=False) if spell(old) != new}
    table, sample = table.rename(columns=renamed), sample.rename(columns=renamed)
    features = [renamed.get(name, name) for name in features]
    model = replace(model, columns=tuple(features), n_columns=len(features), spell=None)
    reader = Reader(source.decimal or ".", options.get("missing", ()), source.is_parquet)
    plan = _Plan(model, table, sample, reader)
    wanted = {renamed.get(name, name): need for name, need in wanted.items()}
    if source.decimal is None:
        plan.settle_decimal(wanted, separator)
    plan.add_columns(wanted, named)
    if target or "classes" in options:
        plan.add_classes(target, split_list(options.get("classes", "")))
    if whole:
        frame = sample = _convert(plan.converters, table).reset_index(drop=True)
    else:
        sample = _convert(plan.converters, sample)
        frame = table.map_partitions(partial(_convert, plan.converters), meta=sample.iloc[:0])
    return Inputs(plan.model, frame, sample.dtypes.to_dict(), plan.levels())


def _with_names(model: Model, names: Sequence[str]) -> Model:
    if model.columns is not None:
        raise Mistake(f"--columns is for a model without names, and this one has {some(model.columns)}.")
    if model.n_columns not in (None, len(names)):
        raise Mistake(f"--columns names {len(names)} columns, and the model takes {model.n_columns}.")
    return replace(model, columns=tuple(names), n_columns=len(names))


def _by_name(model: Model, header: Sequence[str], place: str) -> list[str]:
    columns = model.columns or ()
    spelled = Names(header, place)
    found = [spelled.find(name) for name in columns]
    if absent := [name for name, match in zip(columns, found, strict=True) if match is None]:
        close = get_close_matches(str(absent[0]), [name for name in header if name not in found], 1)
        hint = f"Did you mean {close[0]!r}?" if close else f"It has {some(header, 12)}."
        raise Mistake(f"{place} lacks {some(absent)}, which the model needs. {hint}")
    if len(set(found)) < len(found):
        twins = [name for name, match in zip(columns, found, strict=True) if found.count(match) > 1]
        raise Mistake(f"The model needs a column for each of {some(twins)}, and {place} has one for both.")
    return [name for name in found if name is not None]


def _by_place(model: Model, header: Sequence[str], roles: Mapping[str, str], place: str) -> list[str]:
    """The columns in the file's order, if those that have another purpose leave just enough."""
    for spare in (["y"], ["y", "sample_weight", "offset"], _ROLES):
        taken = [roles.get(role) for role in spare]
        names = [name for name in header if name not in taken and not _ROW_LABELS.fullmatch(name)]
        if model.n_columns in (None, len(names)):
            if len(set(names)) < len(names):
                raise Mistake(f"{place} has several columns of one name. Give each its own.")
            note(f"the model has no column names, so it takes these in order: {some(names, 12)}.")
            return names
    raise Mistake(
        f"The model has no column names and takes {model.n_columns} columns, and {place} offers "
        f"{len(names)}: {some(names)}. Pass --columns A,B,... in training order, or --target for that column."
    )


def _refuse_total_row(table: pd.DataFrame, model: Model, place: str) -> None:
    labels = [
        (j, cell) for j, cell in enumerate(table.iloc[-1]) if isinstance(cell, str) and _TOTAL.fullmatch(cell)
    ]
    for position, cell in labels:
        known = any(cell in levels for levels in model.levels().values())
        if not known and (table.iloc[:, position] == cell).sum() == 1:
            raise Mistake(
                f"The last row of {place} is marked {cell!r}, so it is not an observation. Remove it."
            )


def _sample(table: Any) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table.iloc[:: max(len(table) // _SAMPLE_ROWS, 1)]
    for partition in table.partitions:
        if len(rows := partition.head(_SAMPLE_ROWS, compute=False).compute()):
            return rows.reset_index(drop=True)
    raise Mistake("The Parquet files have no rows of data.")


def _convert(converters: Mapping[str, Convert], table: pd.DataFrame) -> pd.DataFrame:
    columns = {name: converters[name](table[name]) if name in converters else table[name] for name in table}
    return pd.DataFrame(columns, copy=False)


def _has_padded_codes(column: pd.Series) -> bool:
    return bool(column.str.fullmatch("0[0-9]+").any())


def _count(column: pd.Series) -> pd.Series:
    counts = column.value_counts(dropna=False, sort=False)
    return counts[counts > 0].set_axis(counts.index[counts > 0].astype(object)).rename(column.name)


class _Plan:
    """Works out one conversion for each column, from the distinct values of all the rows."""

    def __init__(self, model: Model, table: Any, sample: pd.DataFrame, reader: Reader) -> None:
        self.model, self.table, self.sample, self.reader = model, table, sample, reader
        self.cells = table if isinstance(table, pd.DataFrame) else sample  # the rows that are at hand
        self.converters: dict[str, Convert] = {}

    def _counts(self, names: Sequence[str]) -> dict[str, pd.Series]:
        if isinstance(self.table, pd.DataFrame):
            return {name: _count(self.table[name]) for name in names}
        if not names:
            return {}
        import dask

        count = dask.delayed(lambda part: [_count(part[name]) for name in names])
        parts = dask.compute(*map(count, self.table[list(names)].to_delayed()))
        merged = (pd.concat(counts) for counts in zip(*parts, strict=True))
        return {c.name: c.groupby(c.index, sort=False, dropna=False).sum() for c in merged}

    def _rows(self) -> pd.DataFrame:
        return _convert(self.converters, self.sample)[list(self.model.columns or ())]

    def levels(self) -> dict[str, list[Hashable]]:
        recodings = {name: found for name, found in self.converters.items() if isinstance(found, Recoding)}
        return {
            name: list(getattr(found.dtype, "categories", dict.fromkeys(found.labels.values())))
            for name, found in recodings.items()
        }

    def _kind(self, name: str, need: Need, named: Sequence[str]) -> str:
        """What to make of a column: numbers, dates, levels, hashed or plain text, or "" to leave it."""
        column = self.sample[name]
        is_category = isinstance(column.dtype, pd.CategoricalDtype)
        if need.kind == "codes":
            if not is_category and is_text(column) and self.reader.guess(column) != "numbers":
                raise Mistake(
                    f"The model takes column {name!r} as levels, and its file does not record their names. "
                    "Give the column as the training codes, or as Parquet with the training categories."
                )
            given = "the order of its categories" if is_category else "its numbers"
            note(
                f"the model's file has no levels for column {name!r}, so {given} must be the training codes."
            )
            return "" if is_category else "numbers"
        if need.kind in ("numbers", "levels", "text"):
            return "hashed" if need.kind == "text" else need.kind
        if is_category or not is_text(column):
            return ""
        guess = self.reader.guess(column)
        if guess != "text" and need.kind == "unknown" and (self.reader.typed or _has_padded_codes(column)):
            note(f"the model does not record the type of column {name!r}, which stays text as in the file.")
            return "text"
        if guess != "text" and (need.kind == "unused" or name in named):  # no reason to insist
            try:
                getattr(self.reader, guess)(self.cells[name])
            except Mistake:
                return "text"
        return guess

    def settle_decimal(self, needs: Mapping[str, Need], separator: str | None) -> None:
        numeric = [
            self.cells[name]
            for name, need in needs.items()
            if is_text(self.cells[name])
            and need.kind in ("numbers", "unknown", "codes")
            and (need.kind == "numbers" or self.reader.guess(self.sample[name]) == "numbers")
        ]
        self.reader = replace(self.reader, decimal=find_decimal(numeric, separator))

    def add_columns(self, needs: Mapping[str, Need], named: Sequence[str]) -> None:
        kinds = {name: self._kind(name, need, named) for name, need in needs.items()}
        counts = self._counts([name for name, kind in kinds.items() if kind in ("levels", "hashed", "text")])
        strangers: dict[str, Any] = {}
        for name, kind in kinds.items():
            if kind == "numbers":
                remedy = ", or --categorical if the column is text" * (needs[name].kind == "unknown")
                self.converters[name] = partial(self.reader.numbers, remedy=remedy)
            elif kind == "dates":
                self.converters[name] = self.reader.dates
            elif kind == "text":
                self.converters[name] = recode_text(counts[name], self.reader)
            elif kind == "levels":
                self.converters[name], strangers[name] = recode_levels(counts[name], needs[name], self.reader)
            elif kind == "hashed":
                self.converters[name] = Recoding(
                    {value: str(value) for value in counts[name].index}, object, ""
                )
        hashed = [name for name, kind in kinds.items() if kind == "hashed"]
        strangers = {name: counts[name].loc[values] for name, values in strangers.items() if values}
        if hashed or strangers:
            rows = self._rows()
            self._add_hashed([counts[name] for name in hashed], rows)
            self._admit(strangers, rows)

    def _add_hashed(self, columns: Sequence[pd.Series], rows: pd.DataFrame) -> None:
        ignored = []
        for counts in columns:
            self.converters[counts.name], values = recode_hashed(counts, self.model, rows, self.reader)
            ignored += [f"{counts.name}={value}" for value in values]
        if ignored:
            note(f"CatBoost treats these as new levels, so it never used or never saw them: {some(ignored)}.")

    def _admit(self, strangers: Mapping[str, pd.Series], rows: pd.DataFrame) -> None:
        """Levels that are new to the model are its to judge, as they would be in use."""
        for name, counts in strangers.items():
            amount = f"{counts.sum():,} row{'s' * int(counts.sum() > 1)}"
            found = f"{name!r} has {some(list(counts.index))} in {amount}, which the model never saw"
            row = rows.iloc[:1].copy()
            row[name] = self.converters[name](pd.Series(counts.index[:1], row.index))
            try:
                self.model.response(row)
            except Exception as error:  # each library refuses in its own way
                raise Mistake(
                    f"Column {found}, and refuses ({describe(error)[:80]}...). "
                    "Correct it, or pass --missing with that text to read it as missing."
                ) from error
            note(f"column {found}. It treats them as it does any new level, which may be as missing.")

    def add_classes(self, target: str | None, labels: Sequence[str]) -> None:
        if self.model.classes is None:
            raise Mistake("--classes is for classifiers, and this model is not one.")
        if labels:
            self.model = name_classes(self.model, labels)
        if target is None:
            return
        values, classes = self._counts([target])[target].index.tolist(), self.model.classes or ()
        places = match_labels(values, classes, self.reader.decimal)
        # "None" or "NA" can be a class, but only if the model or the user says so.
        if any(pd.isna(value) or (self.reader.is_gap(value) and value not in places) for value in values):
            raise Mistake(f"--target: column {target!r} has missing values. Remove those rows.")
        guessed = not labels and len(places) < len(values) and is_numbered(classes)
        if guessed and len(found := sorted_labels(values, self.reader)) == len(classes):
            self.model, classes = name_classes(self.model, found), tuple(found)
            places = match_labels(values, classes, self.reader.decimal)
        if strangers := [value for value in values if value not in places]:
            remedy = " Pass --classes A,B,... to name them in order." * is_numbered(classes)
            raise Mistake(
                f"--target: column {target!r} has {some(strangers)}, "
                f"and the model's classes are {some(classes, 12)}.{remedy}"
            )
        dtype = object if isinstance(classes[0], str) else np.array(classes).dtype
        self.converters[target] = Recoding({value: classes[place] for value, place in places.items()}, dtype)
        if guessed:
            check_sorted_classes(self.model, self._rows(), self.converters[target](self.sample[target]))
