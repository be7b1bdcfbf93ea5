"""Checking where a result goes, and writing it in the format that the extension names."""

import io
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import paribus
from paribus.cli.messages import Mistake, flush_notes
from paribus.runtime.files import spreadsheet_text, write_atomically

FIGURES, TABLES = (".png", ".svg", ".pdf"), (".csv", ".json")


def check_path(text: str, suffixes: Sequence[str], inputs: Sequence[Path]) -> Path:
    """Refuse, before the long work, a path that cannot or must not be written."""
    path = Path(text).expanduser()
    real = path.resolve()
    if real.exists() and any(map(real.samefile, inputs)):
        raise Mistake(f"-o {text} would overwrite an input. Choose another name.")
    if path.suffix.lower() not in suffixes:
        raise Mistake(f"-o {text}: the extension chooses the format, so end it in {', '.join(suffixes)}.")
    if real.exists() and not real.is_file():
        raise Mistake(f"-o {text} is a {'folder' if real.is_dir() else 'special file'}. Name a plain file.")
    if not real.parent.is_dir():
        raise Mistake(f"-o {text}: the folder {real.parent} does not exist.")
    if not os.access(real.parent, os.W_OK | os.X_OK) or (real.exists() and not os.access(real, os.W_OK)):
        raise Mistake(f"-o {text}: you have no permission to write there.")
    return path


def write(result: Any, path: Path, drawing: Mapping[str, Any], origin: Mapping[str, Any]) -> None:
    suffix = path.suffix.lower()
    if suffix in FIGURES:
        write_figure(result.plot(**drawing), path)
        flush_notes()
    elif suffix == ".csv":
        write_atomically(path, _as_cells(_frame(result)).to_csv(index=False).encode())
        flush_notes()
    else:
        provenance = {**asdict(result.provenance), **origin, "paribus": paribus.__version__}
        provenance["notes"] = [*result.notes, *flush_notes()]
        document = {"provenance": provenance, "rows": _frame(result).to_dict("records")}
        write_atomically(
            path, json.dumps(_plain(document), allow_nan=False, ensure_ascii=False).encode() + b"\n"
        )


def write_figure(figure: Any, path: Path) -> None:
    image = io.BytesIO()
    figure.savefig(image, format=path.suffix[1:].lower(), dpi=150)
    write_atomically(path, image.getvalue())


def terminal_table(result: Any) -> str:
    """The result's own printed form, but whole where that would be cut short or give no values."""
    if isinstance(result, paribus.Effects) and len(result) == 1:
        (result,) = result.values()
    title, table = result._summary()
    return f"{result._heading(title)}\n{table.to_string(index=False, float_format='{:.4g}'.format)}"


def _frame(result: Any) -> pd.DataFrame:
    frame = result.to_frame()
    if isinstance(result, paribus.ShapValues) and result.curves:
        frame = frame[frame["feature"].isin(list(result.curves))]
    return frame.astype({name: object for name in frame if isinstance(frame[name].dtype, pd.Int64Dtype)})


def _as_cells(frame: pd.DataFrame) -> pd.DataFrame:
    def cells(column: pd.Series) -> pd.Series:
        texts = [spreadsheet_text(value) if isinstance(value, str) else value for value in column]
        return pd.Series(texts, column.index, object)

    return frame.assign(**{name: cells(frame[name]) for name in frame if frame[name].dtype.kind == "O"})


def _plain(value: Any) -> Any:
    """Strict JSON has no NaN and no infinity: missing is null, and an infinity is text."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if pd.isna(value):
        return None
    if isinstance(value, np.number | np.bool_) and not isinstance(value, np.timedelta64):
        value = value.item()
    if isinstance(value, str | int) or (isinstance(value, float) and np.isfinite(value)):
        return value
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
