"""Opening the data. Text files and workbooks give cells of text, because the model decides their types."""

import glob
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from paribus.cli.messages import Mistake, describe, note, some
from paribus.cli.partitions import read_partitions
from paribus.cli.spelling import loose
from paribus.models.model import Model

TEXT = pd.StringDtype("pyarrow")
_LINES_ABOVE_HEADER, _BLOCK = 100, 1 << 22
_SPACES_ONLY = re.compile(r"\n +(?=\n|\Z)")
_PARQUET, _WORKBOOKS = (".parquet", ".parq", ".pq"), (".xlsx", ".xlsm")
_OTHER_FORMATS = (".xls", ".xlsb", ".ods", ".json", ".jsonl", ".feather", ".pkl", ".gz", ".zip")
_NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,]*(e[+-]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    """Where the data are, and how they are written."""

    name: str
    paths: Sequence[Path]  # the files and folders that are read
    parts: Sequence[str]  # what Dask is given; empty for one file that is read whole
    encoding: str
    sheet: str | None
    decimal: str | None

    @property
    def is_parquet(self) -> bool:
        return bool(self.parts) or _is_parquet(self.paths[0])

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Source":
        paths: list[Path] = []
        partitioned = "scheduler" in options or len(options["data"]) > 1
        for text in options["data"]:
            path = Path(text).expanduser()
            found = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
            if not found:
                raise Mistake(f"The data file {text} does not exist.")
            partitioned |= found != [path] or path.is_dir()
            paths += [path for path in found if path not in paths]
        parts = [str(path.absolute()) for path in paths] if partitioned else []
        for path in paths if partitioned else ():
            if not (_is_parquet(path) or (path.is_dir() and len(paths) == 1)):
                raise Mistake(f"{path} is not Parquet. Several files, and --scheduler, need Parquet files.")
        inside = sorted(path for path in paths[0].rglob("*") if path.suffix in _PARQUET)
        if paths[0].is_dir() and not inside:
            raise Mistake(f"The folder {paths[0]} holds no Parquet files.")
        name = options["data"][0] if len(options["data"]) == 1 else "the data"
        encoding = options.get("encoding", "utf-8-sig")
        return cls(name, paths + inside, parts, encoding, options.get("sheet"), options.get("decimal"))


def read_table(source: Source, model: Model) -> Any:
    """A pandas frame indexed by the rows' numbers from 1, or a Dask frame."""
    path = source.paths[0]
    if path.suffix.lower() in _OTHER_FORMATS and not source.parts:
        raise Mistake(f"{path} is in a format that is not read. Save it as CSV, TSV, Parquet or xlsx.")
    try:
        if source.parts:
            return read_partitions(source.parts)
        if _is_parquet(path):
            frame = _read_parquet(path)
        else:
            read = _read_workbook if path.suffix.lower() in _WORKBOOKS else _read_text
            frame = _below_header(read(source, model), model)
    except Mistake:
        raise
    except UnicodeError as error:
        raise Mistake(
            f"{path} is not {source.encoding.removesuffix('-sig')} text. Save it as UTF-8, "
            "or pass its encoding, such as --encoding cp1252 or --encoding utf-16."
        ) from error
    except Exception as error:  # damage makes readers raise anything
        raise Mistake(f"{source.name} cannot be read: {describe(error)[:300]}") from error
    if frame.empty:
        raise Mistake(f"{path} has no rows of data.")
    return frame


def _is_parquet(path: Path) -> bool:
    if not path.is_file():  # looking into a pipe would consume it
        return False
    with path.open("rb") as file:
        return path.suffix.lower() in _PARQUET or file.read(5) == b"PAR1\x15"


def _read_parquet(path: Path) -> pd.DataFrame:
    import pyarrow.parquet

    # Without pandas' metadata, an index is a column like any other.
    frame = pyarrow.parquet.ParquetFile(path).read().to_pandas(ignore_metadata=True, date_as_object=False)
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def _find_header(rows: Sequence[Sequence[str]], model: Model) -> tuple[int, int]:
    """The place of the first row that names most of the model's columns, and how many it names."""
    filled = [[cell for cell in map(loose, row) if cell] for row in rows]
    wanted = set(map(loose, model.columns or ()))
    scores = [len(wanted.intersection(row)) for row in filled]
    if any(scores):
        return scores.index(max(scores)), max(scores)
    # A title is narrower than the table. A row of numbers is never a title.
    width = min(model.n_columns or 2, max(map(len, filled), default=0))
    starts = (i for i, row in enumerate(filled) if row and (len(row) >= width or _all_numbers(row)))
    return next(starts, 0), 0


def _all_numbers(cells: Iterable[str]) -> bool:
    return all(_NUMBER.fullmatch(cell.strip()) for cell in cells if cell.strip())


def _read_text(source: Source, model: Model) -> pd.DataFrame:
    import duckdb

    path = source.paths[0]
    with path.open(encoding=source.encoding) as file, TemporaryDirectory() as folder:
        top = list(islice(file, _LINES_ABOVE_HEADER))
        if not any(map(str.strip, top)):
            raise Mistake(f"{path} is empty.")
        start, _ = _find_header([re.split('[,;|\t"]', line) for line in top], model)
        copy = Path(folder, "table.csv")
        offline = dict.fromkeys(["autoinstall_known_extensions", "autoload_known_extensions"], False)
        with duckdb.connect(config={**offline, "temp_directory": folder}) as database:
            database.execute("set enable_progress_bar = false")
            # DuckDB sniffs the header alone: given more, it skips rows until the rest agree, even the header.
            copy.write_text(top[start], "utf-8")
            dialect = """header = false, skip = 0, comment = '', quote = '"', escape = '"'"""
            sniffing = f"select Delimiter, len(Columns) from sniff_csv(?, {dialect})"
            ((separator, width),) = database.execute(sniffing, [str(copy)]).fetchall()
            # It reads a copy, since it takes neither a title, mixed line ends nor a line of spaces.
            with copy.open("w", encoding="utf-8", newline="\n") as target:
                blocks = chain(top[start:], iter(lambda: file.read(_BLOCK) + file.readline(), ""))
                target.writelines(_SPACES_ONLY.sub("\n", f"\n{block}")[1:] for block in blocks)
            reading = f"from read_csv(?, auto_detect = false, delim = ?, columns = ?, {dialect})"
            columns = {str(place): "varchar" for place in range(width)}
            try:
                cells = database.sql(reading, params=[str(copy), separator, columns]).to_arrow_table()
            except (duckdb.InvalidInputException, OSError) as error:
                raise _malformed(path, str(error), start) from error
    frame = cells.to_pandas(types_mapper=lambda _: TEXT)
    frame.attrs["separator"] = separator
    return frame


def _malformed(path: Path, message: str, skipped: int) -> Mistake:
    line = re.search(r"Error on Line: (\d+)", message)
    place = f"{path}, line {int(line[1]) + skipped:,}" if line else str(path)
    if counts := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
        amount = "more" if int(counts[2]) > int(counts[1]) else "fewer"
        return Mistake(
            f"{place} has {amount} fields than the header's {counts[1]}. "
            "Complete or remove that line, and put quotes around any value that holds the separator."
        )
    if "unterminated quote" in message:
        return Mistake(f"{place} has a quotation mark that is not closed, or text after one that is.")
    return Mistake(f"{place} cannot be read as a table: {message[:200]}")


def _read_workbook(source: Source, model: Model) -> pd.DataFrame:
    import openpyxl

    def as_text(value: Any) -> str:
        text = "" if value is None else str(value)
        return text.replace(".", source.decimal or ".") if isinstance(value, float) else text

    def rows(sheet: Any) -> Iterator[Any]:
        sheet.reset_dimensions()  # some writers record too few rows
        return iter(sheet.rows)

    def texts(sheet: Any) -> Iterator[list[str]]:
        return ([as_text(cell.value) for cell in row] for row in rows(sheet))

    path = source.paths[0]
    with path.open("rb") as file:
        book = openpyxl.load_workbook(file, read_only=True)
        tops = {sheet.title: list(islice(texts(sheet), _LINES_ABOVE_HEADER)) for sheet in book}
        name, start = _find_sheet(tops, source, model)
        cells, formulas = [], False
        for row in rows(book[name]):
            cells.append([as_text(cell.value) for cell in row])
            formulas = formulas or any(cell.data_type == "f" for cell in row)
        if formulas:
            # A formula that was never calculated stays as it is written, or it would pass for missing.
            results = rows(openpyxl.load_workbook(file, read_only=True, data_only=True)[name])
            for written, row in zip(cells, results, strict=True):
                for place, cell in enumerate(row):
                    if cell.value is not None or cell.data_type == "str":
                        written[place] = as_text(cell.value)
    return pd.DataFrame(cells[start:], dtype=TEXT)


def _find_sheet(tops: Mapping[str, list[list[str]]], source: Source, model: Model) -> tuple[str, int]:
    """From each sheet's first rows, the one that names most of the model's columns, and where."""
    if source.sheet not in (None, *tops):
        raise Mistake(f"--sheet: {source.name} has no sheet {source.sheet!r}, only {some(list(tops), 12)}.")
    found = {
        name: _find_header(top, model)
        for name, top in tops.items()
        if source.sheet in (None, name) and any(map(any, top))
    }
    if not found:
        raise Mistake(f"{source.name} is empty.")
    most = max(score for _, score in found.values())
    best = [name for name, (_, score) in found.items() if score == most]
    if len(best) > 1:
        raise Mistake(f"{source.name} has several sheets that may hold the data: {some(best)}. Pass --sheet.")
    return best[0], found[best[0]][0]


def _below_header(cells: pd.DataFrame, model: Model) -> pd.DataFrame:
    """Name the columns from the first row, and leave out blank rows and columns."""
    cells = cells.fillna("")
    filled = cells.apply(lambda column: column.str.strip() != "").astype(bool)
    used = filled.any().to_numpy()
    cells, filled = cells.loc[:, used], filled.loc[:, used].any(axis=1).to_numpy()
    names = [name.strip() for name in cells.iloc[0]]
    # pandas labels the columns of an array 0, 1 and so on.
    labels = [name for name in names if name][: model.n_columns]
    numbered = set(labels) == set(map(str, range(len(labels))))
    if model.columns is None and _all_numbers(names) and not numbered:
        note("the first row holds only numbers, so it is read as data, and the columns are x0, x1 and so on.")
        names, cells.index = [f"x{place}" for place in range(len(names))], cells.index + 1
    else:
        cells, filled = cells.iloc[1:], filled[1:]
    # Blank rows at the end are a spreadsheet's habit; those between others might have been data.
    if inner := int((~filled[: len(filled) - filled[::-1].argmax()]).sum() if filled.any() else 0):
        note(f"left out {inner:,} blank row{'s' * (inner > 1)}.")
    return cells[filled].set_axis(names, axis=1)
