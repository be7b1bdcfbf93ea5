"""Opening the data. Text files and workbooks give cells of text, because the model decides their types."""

import re
from collections.abc import Hashable, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from paribus.cli.cells import first_cell
from paribus.cli.delimited import decode, read_delimited
from paribus.cli.headers import below_header
from paribus.cli.messages import InputError, describe
from paribus.cli.partitions import read_partitions
from paribus.cli.sources import WORKBOOKS, Source
from paribus.models.model import Model

_OTHER_FORMATS = (".xls", ".xlsb", ".ods", ".json", ".jsonl", ".feather", ".pkl", ".gz", ".zip")
_SAMPLE_ROWS = 2_000
_TOTAL = re.compile(r"\s*(grand |sub-?)?totals?:?\s*", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class RawTable:
    """The data as the files have them."""

    frame: Any  # of pandas, indexed by the rows' numbers from 1, or of Dask
    separator: str | None = None
    inferred_encoding: bool = False
    uncalculated: frozenset[str] = frozenset()  # the cells of a workbook that are formulas without a value

    @property
    def in_memory(self) -> bool:
        return isinstance(self.frame, pd.DataFrame)

    def select(self, names: Sequence[str]) -> "RawTable":
        return replace(self, frame=self.frame[list(dict.fromkeys(names))])

    @cached_property
    def sample(self) -> pd.DataFrame:
        """Enough rows to tell what the columns hold."""
        if self.in_memory:
            return self.frame.iloc[:: max(len(self.frame) // _SAMPLE_ROWS, 1)]
        for partition in self.frame.partitions:
            if len(rows := partition.head(_SAMPLE_ROWS, compute=False).compute()):
                return rows.reset_index(drop=True)
        raise InputError("The Parquet files have no rows of data.")

    @property
    def at_hand(self) -> pd.DataFrame:
        """As many rows as can be had without another pass over the files."""
        return self.frame if self.in_memory else self.sample

    def random_rows(self, total_rows: int) -> pd.DataFrame:
        """Rows from all over the data, which may be sorted."""
        rows = self.frame.sample(frac=min(2 * _SAMPLE_ROWS / total_rows, 1.0), random_state=0)
        return (rows if self.in_memory else rows.compute()).reset_index(drop=True)

    def counts(self, names: Sequence[str]) -> dict[str, pd.Series]:
        """For each of these columns, how many of all the rows hold each value."""
        if self.in_memory or not names:
            return {name: _count(self.frame[name]) for name in names}
        import dask

        count = dask.delayed(lambda part: [_count(part[name]) for name in names])
        parts = dask.compute(*map(count, self.frame[list(names)].to_delayed()))
        merged = (pd.concat(counts) for counts in zip(*parts, strict=True))
        return {c.name: c.groupby(c.index, sort=False, dropna=False).sum() for c in merged}


def _count(column: pd.Series) -> pd.Series:
    counts = column.value_counts(dropna=False, sort=False)
    return counts[counts > 0].set_axis(counts.index[counts > 0].astype(object)).rename(column.name)


def read_table(source: Source, model: Model) -> RawTable:
    """The model's names tell which row, and which sheet, holds the header."""
    path = source.paths[0]
    if path.suffix.lower() in _OTHER_FORMATS and not source.parts:
        raise InputError(f"{path} is in a format that is not read. Save it as CSV, TSV, Parquet or xlsx.")
    if path.is_file() and not path.stat().st_size:
        raise InputError(f"{path} is empty.")
    try:
        if source.parts:
            return RawTable(read_partitions(source.parts))
        table = _read_file(path, source, model)
    except InputError:
        raise
    except Exception as error:  # damage makes readers raise anything
        raise InputError(f"{source.name} cannot be read: {describe(error)[:300]}") from error
    if table.frame.empty:
        raise InputError(f"{path} has no rows of data.")
    return replace(table, frame=table.frame.rename_axis("row"))


def _read_file(path: Path, source: Source, model: Model) -> RawTable:
    if source.is_parquet:
        import pyarrow.parquet

        # Without pandas' metadata, an index is a column like any other.
        frame = pyarrow.parquet.ParquetFile(path).read().to_pandas(ignore_metadata=True, date_as_object=False)
        return RawTable(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)))
    if path.suffix.lower() in WORKBOOKS:
        from paribus.cli.workbooks import read_workbook

        cells, uncalculated = read_workbook(source, model)
        return RawTable(below_header(cells, model, source.name), uncalculated=uncalculated)
    text, inferred = decode(path, source.encoding)
    cells, separator = read_delimited(text, model, path)
    return RawTable(below_header(cells, model, source.name), separator=separator, inferred_encoding=inferred)


def refuse_total_row(table: RawTable, levels: Set[Hashable], place: str) -> None:
    """`levels` are those that a model knows, which may well include "Total"."""
    for position, cell in enumerate(table.frame.iloc[-1] if table.in_memory else ()):
        is_label = isinstance(cell, str) and _TOTAL.fullmatch(cell) and cell not in levels
        if is_label and (table.frame.iloc[:, position] == cell).sum() == 1:
            raise InputError(
                f"The last row of {place} is marked {cell!r}, so it is not an observation. Remove it."
            )


def refuse_formulas(table: RawTable, levels: Set[Hashable]) -> None:
    """pandas writes a level such as "=1" as a formula, so those among the `levels` of a model stay."""
    formulas = table.uncalculated - levels
    for _, column in table.frame.items() if formulas else ():
        if (marked := column.isin(formulas)).any():
            raise InputError(
                f"{first_cell(column, marked)}, a formula that was never calculated. "
                "Open the workbook in a spreadsheet, recalculate it and save it."
            )
