"""Opening the data. Text files and workbooks give cells of text, because the model decides their types."""

import re
from collections.abc import Hashable, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from paribus.cli.messages import InputError, describe
from paribus.cli.reading.cells import first_cell
from paribus.cli.reading.delimited import decode, read_delimited
from paribus.cli.reading.headers import below_header
from paribus.cli.reading.sources import WORKBOOKS, Source, is_parquet
from paribus.models.model import Model

_OTHER_FORMATS = (".xls", ".xlsb", ".ods", ".json", ".jsonl", ".feather", ".pkl", ".gz", ".zip")
_SAMPLE_ROWS = 2_000
_TOTAL = re.compile(r"\s*(grand |sub-?)?totals?:?\s*", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class RawTable:
    """The data as the files have them."""

    frame: Any  # of pandas, indexed by the rows' numbers from 1, or of Dask
    is_parquet: bool = False
    separator: str | None = None
    inferred_encoding: bool = False
    uncalculated: frozenset[str] = frozenset()  # the cells of a workbook that are formulas without a value
    _counts: dict[str, pd.Series] = field(default_factory=dict)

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
    def loaded_rows(self) -> pd.DataFrame:
        """As many rows as can be had without another pass over the files."""
        return self.frame if self.in_memory else self.sample

    def random_rows(self, total_rows: int) -> pd.DataFrame:
        """Rows from all over the data, which may be sorted."""
        rows = self.frame.sample(frac=min(2 * _SAMPLE_ROWS / total_rows, 1.0), random_state=0)
        return (rows if self.in_memory else rows.compute()).reset_index(drop=True)

    def counts(self, names: Sequence[str]) -> dict[str, pd.Series]:
        """For each of these columns, how many of all the rows hold each value."""
        if new := [name for name in names if name not in self._counts]:
            found = _count_each(self.frame[new]) if self.in_memory else _count_partitions(self.frame[new])
            self._counts.update(zip(new, found, strict=True))
        return {name: self._counts[name] for name in names}


def _count_partitions(frame: Any) -> list[pd.Series]:
    import dask

    by_partition = dask.compute(*map(dask.delayed(_count_each), frame.to_delayed()))
    by_column = (pd.concat(counts) for counts in zip(*by_partition, strict=True))
    return [counts.groupby(counts.index, sort=False, dropna=False).sum() for counts in by_column]


def _count_each(frame: pd.DataFrame) -> list[pd.Series]:
    return [_count(column) for _, column in frame.items()]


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
            return RawTable(_read_partitions(source.parts), is_parquet=True)
        table = _read_file(path, source, model)
    except InputError:
        raise
    except Exception as error:  # damage makes readers raise anything
        raise InputError(f"{source.name} cannot be read: {describe(error)[:300]}") from error
    if table.frame.empty:
        raise InputError(f"{path} has no rows of data.")
    return replace(table, frame=table.frame.rename_axis("row"))


def _read_partitions(parts: Sequence[str]) -> Any:
    import dask.dataframe

    # Dask cannot read a folder that is split by a category column unless it is told to convert none.
    return dask.dataframe.read_parquet(parts[0] if len(parts) == 1 else parts, index=False, categories=[])


def _read_file(path: Path, source: Source, model: Model) -> RawTable:
    if is_parquet(path):
        import pyarrow.parquet

        # Without pandas' metadata, an index is a column like any other.
        frame = pyarrow.parquet.ParquetFile(path).read().to_pandas(ignore_metadata=True, date_as_object=False)
        return RawTable(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), is_parquet=True)
    if path.suffix.lower() in WORKBOOKS:
        from paribus.cli.reading.workbooks import read_workbook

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
