"""One conversion for each column, from the file's cells to the type that the model was trained on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd

from paribus.cli.cells import CellParser, Recoding, find_decimal, is_text
from paribus.cli.column_types import ColumnType
from paribus.cli.levels import recode_hashed, recode_levels, recode_text
from paribus.cli.messages import InputError, counted, describe, note, some
from paribus.cli.tables import RawTable
from paribus.models.model import Model

Converters = Mapping[str, Callable[[pd.Series], pd.Series]]  # by the file's names for the columns


def convert(converters: Converters, names: Mapping[str, str], rows: pd.DataFrame) -> pd.DataFrame:
    """The columns that `names` lists, converted and renamed."""
    columns = {
        new: converters[old](rows[old]) if old in converters else rows[old] for old, new in names.items()
    }
    return pd.DataFrame(columns, copy=False)


def decimal_mark(table: RawTable, types: Sequence[tuple[str, ColumnType]], parser: CellParser) -> str:
    """That of the columns in which a model takes numbers."""
    numeric = {
        name: table.at_hand[name]
        for name, wanted in types
        if is_text(table.sample[name])
        and wanted.kind in ("numbers", "unknown", "codes")
        and (wanted.kind == "numbers" or parser.guess(table.sample[name]) == "numbers")
    }
    return find_decimal(list(numeric.values()), table.separator)


@dataclass(frozen=True)
class Planner:
    """Works out conversions from the distinct values of all the rows, so that every partition agrees."""

    table: RawTable
    parser: CellParser
    categorical: Sequence[str]  # the columns that the user calls levels

    def for_others(self, types: Mapping[str, ColumnType]) -> Converters:
        """For columns that no model takes."""
        return self._plan(types)[0]

    def for_model(
        self, model: Model, types: Mapping[str, ColumnType], names: Mapping[str, str]
    ) -> Converters:
        """`names` leads from the file's names to the model's. Where in doubt, the model is tried."""
        converters, counts, unseen = self._plan(types)
        hashed = [name for name, wanted in types.items() if wanted.kind == "hashed"]
        if not hashed and not unseen:
            return converters
        rows, ignored = convert(converters, names, self.table.sample), []
        for name in hashed:
            converters[name], new = recode_hashed(counts[name].rename(names[name]), model, rows, self.parser)
            ignored += [f"{name}={value}" for value in new]
        if ignored:
            note(f"CatBoost treats these as new levels, so it never used or never saw them: {some(ignored)}.")
        for name, new_counts in unseen.items():
            row = rows.iloc[:1].copy()
            row[names[name]] = converters[name](pd.Series(new_counts.index[:1], row.index))
            _try_unseen(model, row, new_counts)
        return converters

    def _plan(
        self, types: Mapping[str, ColumnType]
    ) -> tuple[dict[str, Callable[[pd.Series], pd.Series]], dict[str, pd.Series], dict[str, pd.Series]]:
        """The converters, the counts of each column's levels, and the counts of those that are new."""
        kinds = {name: self._kind(name, wanted) for name, wanted in types.items()}
        counts = self.table.counts([name for name in kinds if kinds[name] in ("levels", "hashed", "text")])
        converters: dict[str, Callable[[pd.Series], pd.Series]] = {}
        unseen = {}
        for name, kind in kinds.items():
            if kind == "numbers":
                remedy = ", or --categorical if the column is text" if types[name].kind == "unknown" else ""
                converters[name] = partial(self.parser.numbers, remedy=remedy)
            elif kind == "dates":
                converters[name] = self.parser.dates
            elif kind == "text":
                converters[name] = recode_text(counts[name], self.parser)
            elif kind == "levels":
                converters[name], new = recode_levels(counts[name], types[name], self.parser)
                if new:
                    unseen[name] = counts[name].loc[new]
            elif kind == "hashed":  # for now: the model can only be asked once all its columns convert
                converters[name] = Recoding({value: str(value) for value in counts[name].index}, object, "")
        return converters, counts, unseen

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
                (parser.numbers if guess == "numbers" else parser.dates)(self.table.at_hand[name])
            except InputError:
                return "text"
        return guess


def _has_padded_codes(column: pd.Series) -> bool:
    return bool(column.str.fullmatch("0[0-9]+").any())


def _try_unseen(model: Model, row: pd.DataFrame, counts: pd.Series) -> None:
    """Levels that are new to the model are its to judge, as they would be in use. `row` holds one."""
    amount = counted(int(counts.sum()), "row")
    found = f"{counts.name!r} has {some(list(counts.index))} in {amount}, which the model never saw"
    try:
        model.response(row)
    except Exception as error:  # each library refuses in its own way
        raise InputError(
            f"Column {found}, and refuses ({describe(error)[:80]}...). "
            "Correct it, or pass --missing with that text to read it as missing."
        ) from error
    note(f"column {found}. It treats them as it does any new level, which may be as missing.")
