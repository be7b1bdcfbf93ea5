"""Numbers, dates and missing values, as files spell them."""

import re
import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from paribus.cli.messages import InputError, abridged, note

TEXT = pd.StringDtype("pyarrow")
# How R, pandas, databases and spreadsheets write a missing value. A level that the model knows comes first.
MISSING = frozenset(["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"])
_BOOLEANS = {"true": "1", "false": "0"}
_ISO_DATE = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?"


def _number_pattern(decimal: str) -> str:
    """The pattern of a number with this decimal mark, and perhaps with its thousands marked."""
    point, groups = re.escape(decimal), _thousands(decimal)
    whole = rf"([0-9]+|[1-9][0-9]{{0,2}}({groups}[0-9]{{3}})+)"
    return rf"([+-]?(({whole}({point}[0-9]*)?|{point}[0-9]+)(e[+-]?[0-9]+)?|inf|infinity))"


def _thousands(decimal: str) -> str:
    return "[, ']" if decimal == "." else "[. ']"


def is_text(column: Any) -> bool:
    return column.dtype.kind not in "biufMm"


def _normalised(column: pd.Series) -> pd.Series:
    text = column.astype(TEXT).fillna("").str.strip().str.lower()
    if pc.all(pc.string_is_ascii(pa.array(text))).as_py():
        return text
    return text.str.replace("−", "-").str.replace("[\xa0\u202f\u2009]", " ", regex=True)


def _parse(digits: pd.Series) -> pd.Series:
    """Numbers as programs write them, and empty cells. Anything else raises ArrowInvalid."""
    cells = pa.array(digits)
    if pc.any(empty := pc.equal(cells, "")).as_py():
        cells = pc.if_else(empty, None, cells)
    values = np.array(cells.cast(pa.float64()))
    if (np.trunc(values) == values).all():
        with suppress(pa.ArrowInvalid):  # 12.0 stays a float
            values = np.array(cells.cast(pa.int64()))
    return pd.Series(values, digits.index, name=digits.name)


def first_cell(column: pd.Series, marked: Any) -> str:
    """The first marked cell, for a message. Only rows that were read whole are numbered."""
    first = int(np.argmax(marked))
    row = f" in data row {column.index[first]:,}" if column.index.name == "row" else ""
    return f"Column {column.name!r} has {column.iloc[first]!r:.60}{row}"


def find_decimal(columns: Sequence[pd.Series], separator: str | None) -> str:
    """The decimal mark of these columns of numbers, if their cells settle it."""
    commas = any(column.astype(TEXT).str.contains(",", regex=False).any() for column in columns)
    if not commas and separator != ";":  # where semicolons are the custom, 1.234 is often a whole number
        return "."
    proof: dict[str, str] = {}  # for each mark, a cell that is a number only if it is the decimal mark
    doubts = []  # a cell of each column whose numbers read both ways, and whether any has a point
    for column in columns:
        text = _normalised(column)
        point, comma = (text.str.fullmatch(_number_pattern(mark)).to_numpy(bool) for mark in ".,")
        for mark, certain in (".", point & ~comma), (",", comma & ~point):
            if certain.any():
                proof.setdefault(mark, first_cell(column, certain))
        if (point == comma).all() and (either := point & text.str.contains("[.,]").to_numpy(bool)).any():
            doubts.append((first_cell(column, either), text[either].str.contains(".", regex=False).any()))
    if len(proof) == 2:
        raise InputError(f"The data mix decimal marks. {proof[',']}. {proof['.']}. Use one throughout.")
    # One stray comma must not turn another column's 1.234 into thousands.
    for place, has_point in doubts:
        if not proof or (has_point and "," in proof):
            raise InputError(
                f"{place}, whose mark may be for decimals or for thousands. Pass --decimal . or --decimal ,"
            )
    return next(iter(proof), ".")


@dataclass(frozen=True, kw_only=True)
class CellParser:
    """Reads cells as one file spells them."""

    decimal: str = "."
    missing: Collection[str] = ()  # the user's further spellings
    typed: bool = False  # the file tells text from numbers, and from missing
    inferred_encoding: bool = False  # so a letter beyond ASCII may have been misread

    def means_missing(self, value: Any) -> bool:
        if not isinstance(value, str):
            return False
        return value.strip() in self.missing or (not self.typed and value.strip().lower() in MISSING)

    def _missing(self, text: pd.Series) -> np.ndarray:
        return text.isin([*MISSING, *(word.lower() for word in self.missing)]).to_numpy(bool)

    def guess(self, column: pd.Series) -> str:
        """What a column of text holds, where the model does not say: numbers, dates or text."""
        text = _normalised(column)
        text = text[~self._missing(text)]
        if text.empty or text.isin(list(_BOOLEANS)).all():
            return "numbers"
        if text.str.fullmatch(f"({_number_pattern('.')}|{_number_pattern(',')})").mean() > 0.5:
            return "numbers"
        return "dates" if text.str.fullmatch(_ISO_DATE, case=False).mean() > 0.5 else "text"

    def numbers(self, column: pd.Series, remedy: str = "") -> pd.Series:
        if not is_text(column):
            if column.dtype.kind in "Mm":
                raise InputError(f"Column {column.name!r} holds dates or durations, and numbers are needed.")
            return column
        if self.decimal == "." and not self.missing:
            text = column.astype(TEXT).fillna("")
            with suppress(pa.ArrowInvalid):  # most files need nothing more, and this is many times faster
                values = _parse(text)
                # A cell that spells NaN, and a column without values, get a note below.
                if values.notna().any() and (text[values.isna()] == "").all():
                    return values
        text = _normalised(column)
        missing, booleans = self._missing(text), text.isin(list(_BOOLEANS)).to_numpy(bool)
        if len(text) and booleans.all():
            return (text == "true").astype(bool)
        if booleans.any() and (booleans | missing).all():
            text = text.replace(_BOOLEANS)
        if (wrong := ~(missing | text.str.fullmatch(_number_pattern(self.decimal)).to_numpy(bool))).any():
            more = f" (and {wrong.sum() - 1:,} more such cells)" if wrong.sum() > 1 else ""
            raise InputError(
                f"{first_cell(column, wrong)}{more}, where a number is needed. "
                f"Correct it, or pass --missing with that text if it means missing{remedy}."
            )
        if len(text) and missing.all():
            note(f"column {column.name!r} has no values, so it is missing in every row.")
        elif (spelled := missing & (text != "").to_numpy(bool)).any():
            note(f"read {abridged(column[spelled].unique().tolist())} as missing in column {column.name!r}.")
        digits = text.mask(missing, "").str.removeprefix("+")
        return _parse(digits.str.replace(_thousands(self.decimal), "", regex=True).str.replace(",", "."))

    def dates(self, column: pd.Series) -> pd.Series:
        text = column.astype(TEXT).str.strip().mask(self._missing(_normalised(column)))
        try:
            with warnings.catch_warnings(action="error", category=FutureWarning):  # pandas 2 only warns
                moments = pd.to_datetime(text, format="ISO8601", errors="coerce")
        except (ValueError, FutureWarning):  # several zones, as across a change of the clocks
            moments = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
        if (wrong := (moments.isna() & text.notna()).to_numpy()).any():
            raise InputError(f"{first_cell(column, wrong)}, which is not a date written as 2024-01-31.")
        return moments
