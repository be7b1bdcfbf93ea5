"""Excel's workbooks, as cells of text from the header down."""

import io
import re
import zipfile
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import openpyxl
import pandas as pd

from paribus.cli.messages import InputError, abridged
from paribus.cli.reading.cells import TEXT
from paribus.cli.reading.headers import ROWS_SEARCHED, find_header
from paribus.cli.reading.sources import Source
from paribus.models.model import Model

_RECALCULATES = re.compile(rb"""fullCalcOnLoad=["'](1|true)""")


def read_workbook(source: Source, model: Model) -> tuple[pd.DataFrame, frozenset[str]]:
    """The cells of the sheet that fits, and those of them that hold a formula in place of its value."""

    def as_text(value: Any) -> str:
        text = "" if value is None else str(getattr(value, "text", value))  # an array formula is an object
        return text.replace(".", source.decimal or ".") if isinstance(value, float) else text

    file = io.BytesIO(source.paths[0].read_bytes())
    if not zipfile.is_zipfile(file):
        raise InputError(
            f"{source.name} cannot be read: it is cut short, has a password, or is not an xlsx workbook. "
            "Save it again as xlsx or CSV."
        )
    book = openpyxl.load_workbook(file, read_only=True)
    tops = {
        sheet.title: [[as_text(cell.value) for cell in row] for row in islice(_rows(sheet), ROWS_SEARCHED)]
        for sheet in book
    }
    name, header_row = _find_sheet(tops, source, model)
    cells = []
    formulas: set[tuple[int, int]] = set()
    for i, row in enumerate(_rows(book[name])):
        cells.append([as_text(cell.value) for cell in row])
        formulas.update((i, j) for j, cell in enumerate(row) if cell.data_type == "f")
    values = _calculated(file, name, formulas) if formulas else {}
    for (i, j), value in values.items():
        cells[i][j] = as_text(value)
    uncalculated = frozenset(cells[i][j] for i, j in formulas - values.keys())
    return pd.DataFrame(cells[header_row:], dtype=TEXT).fillna(""), uncalculated


def _rows(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # some writers record too few rows
    return iter(sheet.rows)


def _calculated(file: io.BytesIO, name: str, formulas: set[tuple[int, int]]) -> dict[tuple[int, int], Any]:
    """By row and column, the value of each formula that a spreadsheet has worked out."""
    sheet = openpyxl.load_workbook(file, read_only=True, data_only=True)[name]
    values = {
        (i, j): cell.value
        for i, row in enumerate(_rows(sheet))
        for j, cell in enumerate(row)
        if (i, j) in formulas and (cell.value is not None or cell.data_type == "str")
    }
    # openpyxl reports this setting as on wherever the file leaves it out, so it cannot be asked.
    with zipfile.ZipFile(file) as archive:
        parts = [part for part in archive.namelist() if part.endswith("workbook.xml")]
        if not any(_RECALCULATES.search(archive.read(part)) for part in parts):
            return values
    # A program that cannot calculate stores 0, and asks the spreadsheet to, unless it is given the values.
    given = {j for (_, j), value in values.items() if value != 0 or value is False}
    return {(i, j): value for (i, j), value in values.items() if j in given}


def _find_sheet(tops: Mapping[str, list[list[str]]], source: Source, model: Model) -> tuple[str, int]:
    """From each sheet's first rows, the one that names most of the model's columns, and where."""
    if source.sheet not in (None, *tops):
        raise InputError(
            f"--sheet: {source.name} has no sheet {source.sheet!r}, only {abridged(list(tops), 12)}."
        )
    headers = {
        name: find_header(top, model)
        for name, top in tops.items()
        if source.sheet in (None, name) and any(map(any, top))
    }
    if not headers:
        raise InputError(f"{source.name} is empty.")
    most = max(header.matches for header in headers.values())
    best = [name for name, header in headers.items() if header.matches == most]
    if len(best) > 1:
        raise InputError(
            f"{source.name} has several sheets that may hold the data: {abridged(best)}. Pass --sheet."
        )
    return best[0], headers[best[0]].row
