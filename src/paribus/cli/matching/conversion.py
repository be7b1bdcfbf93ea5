"""One conversion for each column, from the file's cells to the type that the model was trained on."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import pandas as pd

from paribus.cli.matching.column_types import ColumnType
from paribus.cli.matching.levels import Recoding, recode_hashed, recode_levels, recode_text
from paribus.cli.messages import InputError, abridged, describe, note
from paribus.cli.reading.cells import CellParser, find_decimal, is_text
from paribus.cli.reading.tables import RawTable
from paribus.models.model import Model
from paribus.runtime.phrases import counted

Converters = dict[str, Callable[[pd.Series], pd.Series]]  # by the file's names for the columns


@dataclass(frozen=True, eq=False)
class MatchedModel:
    """One model beside the file. The keys are the file's names for its columns, in the model's order."""

    model: Model
    names: Mapping[str, str]  # those under which the model is given them
    types: Mapping[str, ColumnType]
    converters: Converters = field(default_factory=dict)


def convert(converters: Converters, names: Mapping[str, str], rows: pd.DataFrame) -> pd.DataFrame:
    """The columns that `names` lists, converted and renamed."""
    columns = {
        new: converters[old](rows[old]) if old in converters else rows[old] for old, new in names.items()
    }
    return pd.DataFrame(columns, copy=False)


def decimal_mark(table: RawTable, types: Iterable[Mapping[str, ColumnType]], parser: CellParser) -> str:
    """That of the columns in which some model takes numbers."""

    def holds_numbers(column: pd.Series, wanted: ColumnType) -> bool:
        if wanted.kind in ("unknown", "codes"):
            return parser.guess(column) == "numbers"
        return wanted.kind == "numbers"

    numeric = {
        name: table.loaded_rows[name]
        for own in types
        for name, wanted in own.items()
        if is_text(table.sample[name]) and holds_numbers(table.sample[name], wanted)
    }
    return find_decimal(list(numeric.values()), table.separator)


@dataclass(frozen=True)
class Planner:
    """Works out conversions from the distinct values of all the rows, so that every partition agrees."""

    table: RawTable
    parser: CellParser
    categorical: Sequence[str]  # the columns that the user calls levels

    def plan(self, types: Mapping[str, ColumnType]) -> Converters:
        """For the columns that need converting."""
        kinds = {name: self._kind(name, wanted) for name, wanted in types.items()}
        counts = self.table.counts([name for name in kinds if kinds[name] in ("levels", "hashed", "text")])
        converters: Converters = {}
        for name, kind in kinds.items():
            if kind == "numbers":
                remedy = ", or --categorical if the column is text" if types[name].kind == "unknown" else ""
                converters[name] = partial(self.parser.numbers, remedy=remedy)
            elif kind == "dates":
                converters[name] = self.parser.dates
            elif kind == "text":
                converters[name] = recode_text(counts[name], self.parser)
            elif kind == "levels":
                converters[name] = recode_levels(counts[name], types[name], self.parser)
            elif kind == "hashed":  # for now: the model can only be asked once all its columns convert
                converters[name] = Recoding({value: str(value) for value in counts[name].index}, object, "")
        return converters

    def with_converters(self, one: MatchedModel) -> MatchedModel:
        """Plan a model's columns, and try the model on those that only it can judge."""
        converters = self.plan(one.types)
        hashed = [name for name, wanted in one.types.items() if wanted.kind == "hashed"]
        new = {name: own for name, own in converters.items() if isinstance(own, Recoding) and own.unseen}
        if not hashed and not new:
            return replace(one, converters=converters)
        rows, unknown = convert(converters, one.names, self.table.sample), []
        for name, counts in self.table.counts(hashed).items():
            recoding = recode_hashed(counts.rename(one.names[name]), one.model, rows, self.parser)
            converters[name] = recoding
            unknown += [f"{name}={value}" for value in recoding.unseen]
        if unknown:
            note(f"CatBoost never used or never saw these, so they are new levels: {abridged(unknown)}.")
        for name, counts in self.table.counts(list(new)).items():
            row, unseen = rows.iloc[:1].copy(), new[name].unseen
            row[one.names[name]] = new[name](pd.Series(unseen[:1], row.index, object))
            _try_unseen(one.model, row, counts[counts.index.isin(unseen)])
        return replace(one, converters=converters)

    def _kind(self, name: str, wanted: ColumnType) -> str | None:
        """What to make of a column: numbers, dates, levels, hashed or plain text, or None to leave it."""
        column, parser = self.table.sample[name], self.parser
        is_category = isinstance(column.dtype, pd.CategoricalDtype)
        if wanted.kind == "codes":
            if not is_category and is_text(column) and parser.guess(column) != "numbers":
                raise InputError(
                    f"The model takes column {name!r} as levels, and its file does not record their names. "
                    "Give the column as the training codes, or as Parquet with the training categories."
                )
            given = "the order of its categories" if is_category else "its numbers"
            note(
                f"the model's file has no levels for column {name!r}, so {given} must be the training codes."
            )
            return None if is_category else "numbers"
        if wanted.kind in ("numbers", "levels", "hashed"):
            return wanted.kind
        if is_category or not is_text(column):
            return None
        guess = parser.guess(column)
        if guess != "text" and wanted.kind == "unknown" and (parser.typed or _has_padded_codes(column)):
            note(f"the model does not record the type of column {name!r}, which stays text as in the file.")
            return "text"
        if guess != "text" and (wanted.kind == "unused" or name in self.categorical):  # no reason to insist
            try:
                (parser.numbers if guess == "numbers" else parser.dates)(self.table.loaded_rows[name])
            except InputError:
                return "text"
        return guess


def _has_padded_codes(column: pd.Series) -> bool:
    return bool(column.str.fullmatch("0[0-9]+").any())


def _try_unseen(model: Model, row: pd.DataFrame, counts: pd.Series) -> None:
    """Levels that are new to the model are its to judge, as they would be in use. `row` holds one."""
    amount = counted(int(counts.sum()), "row")
    found = f"{counts.name!r} has {abridged(list(counts.index))} in {amount}, which the model never saw"
    try:
        model.response(row)
    except Exception as error:  # each library refuses in its own way
        raise InputError(
            f"Column {found}, and refuses ({describe(error)[:80]}...). "
            "Correct it, or pass --missing with that text to read it as missing."
        ) from error
    note(f"column {found}. It treats them as it does any new level, which may be as missing.")
