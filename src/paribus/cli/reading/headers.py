"""Finding the row that names the columns, among cells of text."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from paribus.cli.messages import InputError, abridged, note
from paribus.cli.spelling import normalise
from paribus.models.model import Model
from paribus.runtime.phrases import counted

ROWS_SEARCHED = 100
NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,]*(e[+-]?\d+)?", re.IGNORECASE)


class Header(NamedTuple):
    row: int
    matches: int  # how many of the model's columns it names


def find_header(rows: Sequence[Sequence[str]], model: Model) -> Header:
    """The first row that names most of the model's columns, or else the first that is no title."""
    filled = [[cell for cell in map(normalise, row) if cell] for row in rows]
    wanted = set(map(normalise, model.columns or ()))
    matches = [len(wanted.intersection(row)) for row in filled]
    if any(matches):
        return Header(matches.index(max(matches)), max(matches))
    # A title is narrower than the table. A row of numbers is never a title.
    width = min(model.n_columns or 2, max(map(len, filled), default=0))
    starts = (i for i, row in enumerate(filled) if row and (len(row) >= width or _all_numbers(row)))
    return Header(next(starts, 0), 0)


def _all_numbers(cells: Iterable[str]) -> bool:
    return all(NUMBER.fullmatch(cell.strip()) for cell in cells if cell.strip())


def below_header(cells: pd.DataFrame, model: Model, place: str) -> pd.DataFrame:
    """Name the columns from the first row, and leave out blank rows and columns."""
    filled = [bool(column.iloc[0].strip()) or not _is_blank(column).all() for _, column in cells.items()]
    cells = cells.loc[:, filled]
    names = [name.strip() for name in cells.iloc[0]]
    # pandas labels the columns of an array 0, 1 and so on.
    labels = [name for name in names if name][: model.n_columns]
    numbered = set(labels) == set(map(str, range(len(labels))))
    if model.columns is not None and not numbered and _is_data(names, cells.iloc[1:ROWS_SEARCHED], model):
        raise InputError(
            f"{place} has no header: its first row holds data, {abridged(names)}. Add a row above it with "
            f"the names of the columns; the model needs {abridged(model.columns, 12)}."
        )
    if model.columns is None and _all_numbers(names) and not numbered:
        note("the first row holds only numbers, so it is read as data, and the columns are x0, x1 and so on.")
        names, cells.index = [f"x{position}" for position in range(len(names))], cells.index + 1
    else:
        cells = cells.iloc[1:]
    return _without_blank_rows(cells).set_axis(names, axis=1)


def _is_blank(column: pd.Series) -> np.ndarray:
    return (column.str.strip() == "").to_numpy(bool)


def _without_blank_rows(cells: pd.DataFrame) -> pd.DataFrame:
    blank = np.ones(len(cells), bool)
    for _, column in cells.items():
        blank[blank] = _is_blank(column[blank])
    # Blank rows at the end are a spreadsheet's habit; those between others might have been data.
    if inner := int(blank[: len(np.trim_zeros(~blank, "b"))].sum()):
        note(f"left out {counted(inner, 'blank row')}.")
    return cells[~blank]


def _is_data(first: Sequence[str], others: pd.DataFrame, model: Model) -> bool:
    """Whether a row names none of the model's columns, and holds a number or a value that recurs below it."""
    if find_header([first], model).matches:
        return False
    return any(
        NUMBER.fullmatch(cell) or (others.iloc[:, position] == cell).any()
        for position, cell in enumerate(first)
        if cell
    )
