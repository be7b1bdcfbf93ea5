"""CSV and its relatives, as cells of text from the header down."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from charset_normalizer import from_bytes

from paribus.cli.messages import InputError, note
from paribus.cli.reading.cells import TEXT
from paribus.cli.reading.headers import NUMBER, ROWS_SEARCHED, find_header
from paribus.models.model import Model

_SEPARATORS = "\t;|,"  # where two fit equally, the comma is the likelier to be part of a name or a number
# What Excel on Windows writes. Other code pages cannot be told from cp1252 by a few accented names.
_DETECTED_ENCODINGS = ["utf_16", "utf_32", "cp1252"]
_SPACES_ONLY = re.compile(r"\n +(?=\n)")
_QUOTED = '"[^"]*(?:""[^"]*)*"'
_BLOCK_BYTES = 1 << 24  # no row may be longer


class Layout(NamedTuple):
    separator: str
    header_line: int  # from 0
    width: int


def decode(path: Path, encoding: str | None) -> tuple[str, bool]:
    """The file's text with plain line ends, and whether its code page had to be inferred."""
    data, inferred = path.read_bytes(), False
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeError as error:
        # UTF-8 is not left to the library, which takes some, such as "5 ℃", for cp1252.
        found = None if encoding else from_bytes(data, cp_isolation=_DETECTED_ENCODINGS, threshold=1).best()
        if found is None:
            raise _wrong_encoding(path, encoding) from error
        text, inferred = str(found), not found.bom
    except LookupError as error:
        raise InputError(f"--encoding: {encoding!r} is not known. Try utf-8, cp1252 or utf-16.") from error
    if "\0" in text[:100]:  # UTF-16 without its mark, or no text at all
        raise _wrong_encoding(path, encoding)
    if inferred:
        note(f"{path.name} is not UTF-8, so it is read as cp1252. --encoding changes that.", shareable=True)
    text = io.IncrementalNewlineDecoder(None, translate=True).decode(text.removeprefix("\ufeff"), final=True)
    return text if text.endswith("\n") else f"{text}\n", inferred


def _wrong_encoding(path: Path, encoding: str | None) -> InputError:
    return InputError(
        f"{path} is not {encoding or 'UTF-8, UTF-16 or cp1252'} text. Save it as UTF-8, "
        "or pass its encoding, such as --encoding cp1250 or --encoding utf-16-le."
    )


def read_delimited(text: str, model: Model, path: Path) -> tuple[pd.DataFrame, str]:
    """The cells, and their separator."""
    if text.isspace():
        raise InputError(f"{path} is empty.")
    top = [line[0] for line in islice(re.finditer(".*\n", text), 2 * ROWS_SEARCHED)]
    layout = _find_layout(top, model)
    body = _SPACES_ONLY.sub("\n", text[sum(map(len, top[: layout.header_line])) :])
    if '"' in body:
        body = _with_strict_quotes(body, layout, path)
    try:
        cells = _parse(body, layout)
    except pa.ArrowInvalid:  # some row is not as wide as the header
        cells = _parse(_with_even_rows(body, layout, path), layout)
    return cells.to_pandas(types_mapper=lambda _: TEXT), layout.separator


def _find_layout(lines: Sequence[str], model: Model) -> Layout:
    """The separator whose header names most of the model's columns, and is as wide as the rows below it.

    Where two split every line evenly, as with decimal commas, it is the one that leaves numbers in the cells.
    """

    def records(start: int, separator: str) -> Iterator[list[str]]:
        with suppress(csv.Error):  # a quotation mark that is never closed makes a field too long
            yield from csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)

    merits = {}
    for separator in _SEPARATORS:
        # One from each line, so that a stray quotation mark in a title cannot swallow the header.
        rows = [next(records(start, separator), []) for start in range(min(len(lines), ROWS_SEARCHED))]
        header = find_header(rows, model)
        width = max(len(rows[header.row]), 1)
        below = [row for row in records(header.row, separator) if row]
        is_table = width > 1 and sum(len(row) == width for row in below) > len(below) / 2
        numbers = [bool(NUMBER.fullmatch(cell)) for row in below for cell in row]
        merit = (header.matches, is_table, width > 1, -header.row, sum(numbers) / max(len(numbers), 1))
        merits[Layout(separator, header.row, width)] = merit
    return max(merits, key=merits.__getitem__)


def _with_strict_quotes(body: str, layout: Layout, path: Path) -> str:
    """Arrow takes a quotation mark after a space for text, and lets an open one swallow the rows below."""
    edge = f"{layout.separator}\n"
    plain = f'(?: ?[^" {edge}]|  )[^{edge}]*| ?'  # a field that does not open a quotation

    def from_first_fault(text: str) -> str:
        fields = f"^(?:(?:{_QUOTED}|{plain})[{edge}])*"
        return str(pc.replace_substring_regex(pa.scalar(text, pa.large_string()), fields, "").as_py())

    if not from_first_fault(body):
        return body
    body = re.sub(f"(?<![^{edge}]) ?({_QUOTED}) *(?=[{edge}])", r"\1", body)
    if rest := from_first_fault(body):
        line = layout.header_line + body.count("\n") - rest.count("\n") + 1
        raise InputError(
            f"{path}, line {line:,} has a quotation mark that is not closed, or text after one that is."
        )
    return body


def _with_even_rows(body: str, layout: Layout, path: Path) -> str:
    """Some programs end each row of data, but not the header, with a separator. Other widths are refused."""
    reader, even = csv.reader(io.StringIO(body), delimiter=layout.separator), io.StringIO()
    writer = csv.writer(even, delimiter=layout.separator)
    for row in filter(None, reader):
        if len(row) < layout.width or any(row[layout.width :]):
            raise InputError(
                f"{path}, line {layout.header_line + reader.line_num:,} has "
                f"{'fewer' if len(row) < layout.width else 'more'} fields than the header's {layout.width}. "
                "Complete or remove that line, and put quotes around any value that holds the separator."
            )
        writer.writerow(row[: layout.width])
    return even.getvalue()


def _parse(body: str, layout: Layout) -> pa.Table:
    names = [str(position) for position in range(layout.width)]
    return pyarrow.csv.read_csv(
        pa.BufferReader(body.encode()),
        pyarrow.csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES),
        pyarrow.csv.ParseOptions(
            delimiter=layout.separator, newlines_in_values=True, ignore_empty_lines=layout.width > 1
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
