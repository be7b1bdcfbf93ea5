"""A result's table as CSV, Parquet or a workbook. Text stays text in each."""

import datetime
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from paribus.results.base import Result
from paribus.results.shap import ShapValues
from paribus.runtime import limits
from paribus.runtime.files import spreadsheet_text

_SHEET_NAME_LENGTH = 31


def table_of(result: Result) -> pd.DataFrame:
    frame = result.to_frame()
    if isinstance(result, ShapValues) and result.curves:  # those that were asked for
        frame = frame[frame["feature"].isin(list(result.curves))]
    # As objects, whole numbers stay whole beside missing ones.
    return frame.astype({name: object for name in frame if isinstance(frame[name].dtype, pd.Int64Dtype)})


def to_csv(result: Result) -> bytes:
    def as_cells(column: pd.Series) -> pd.Series:
        texts = [spreadsheet_text(value) if isinstance(value, str) else value for value in column]
        return pd.Series(texts, column.index, object)

    frame = table_of(result)
    frame = frame.assign(**{name: as_cells(frame[name]) for name in frame if frame[name].dtype.kind == "O"})
    return frame.to_csv(index=False).encode()


def to_parquet(result: Result) -> bytes:
    """A column has one type, so one that mixes numbers and levels is text, with its numbers beside it."""
    columns: dict[str, pd.Series] = {}
    for name, column in table_of(result).items():
        columns[name] = column
        if column.dtype == object and not _has_one_type(column):
            columns[name] = column.map(str, na_action="ignore").astype("string")
            if (is_number := column.map(_is_number) & column.notna()).any():
                columns[f"{name}_number"] = column.where(is_number).astype(float)
    return bytes(pd.DataFrame(columns).to_parquet(index=False))


def _has_one_type(column: pd.Series) -> bool:
    import pyarrow as pa

    if pd.api.types.infer_dtype(column) in ("mixed", "mixed-integer"):
        return False
    try:
        pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # intervals, periods and huge integers, as objects
        return False
    return True


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool | np.timedelta64)


def to_workbook(result: Result) -> bytes:
    from openpyxl import Workbook

    sheets = list(_sheets(result))
    longest = max(len(frame) for _, frame in sheets)
    limits.check(longest, limits.SHEET_ROWS, "A sheet would have", "rows", "save it as Parquet or CSV")
    workbook = Workbook(write_only=True)
    workbook.properties.creator = "Paribus"
    workbook.properties.description = f"{result.provenance.describe()}; {result.provenance}"
    for name, (_, frame) in zip(_sheet_names(label for label, _ in sheets), sheets, strict=True):
        sheet = workbook.create_sheet(name)
        sheet.freeze_panes = "A2"
        for row in (frame.columns, *frame.itertuples(index=False)):
            sheet.append([_cell(sheet, value) for value in row])
    file = io.BytesIO()
    workbook.save(file)
    return file.getvalue()


def _sheets(result: Result) -> Iterator[tuple[str, pd.DataFrame]]:
    """One for each feature or pair that has a table of its own; a ranking of features is one table."""
    if isinstance(result, Mapping):
        frames: Iterable[pd.DataFrame] = map(table_of, result.values())
    elif isinstance(result, ShapValues):
        frames = (frame for _, frame in table_of(result).groupby("feature", sort=False))
    else:
        frames = [table_of(result)]
    for frame in frames:
        features = frame.filter(regex="^feature(_2)?$").drop_duplicates()
        yield " × ".join(map(str, features.iloc[0])) if len(features) == 1 else type(result).__name__, frame


def _sheet_names(labels: Iterable[str]) -> Iterator[str]:
    """Excel forbids some characters and one word, and takes names that differ only in case for the same."""
    taken = {"history", ""}
    for label in labels:
        stem = re.sub(r"[\\/*?:\[\]\x00-\x1f']", "_", label)
        name, number = stem[:_SHEET_NAME_LENGTH], 1
        while name.casefold() in taken:
            number += 1
            name = f"{stem[: _SHEET_NAME_LENGTH - len(str(number)) - 1]} {number}"
        taken.add(name.casefold())
        yield name


def _cell(sheet: Any, value: Any) -> Any:
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    if not isinstance(value, tuple) and pd.isna(value):
        return None
    if isinstance(value, bool | np.bool_):
        return bool(value)
    is_moment = (
        isinstance(value, datetime.date | datetime.timedelta) and getattr(value, "tzinfo", None) is None
    )
    if is_moment or (_is_number(value) and np.isfinite(value)):
        return value
    cell = WriteOnlyCell(
        sheet, ILLEGAL_CHARACTERS_RE.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value))
    )
    cell.data_type = "s"  # even if it reads as a formula or an error
    return cell
