"""Panels and tables as the plain data that the page's script draws."""

import sys
from dataclasses import fields, is_dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from paribus.diagnostics.words import spell
from paribus.plots.panels import WEAK, Density, Scatter, Sheet, Traces
from paribus.runtime.files import spreadsheet_text

if TYPE_CHECKING:
    import pandas as pd


def charts_of(sheet: Sheet, view: str, heading: str, **row_fields: Any) -> list[dict[str, Any]]:
    """`view` is the switch that shows them, and `row_fields` go into the CSV lines of their single rows."""
    charts = []
    for panel in sheet.panels:
        chart = {**_plain(panel), "view": view, "heading": heading or panel.title, "footer": sheet.footer}
        if row_fields:
            # The script writes those lines from what it draws, so that the page carries no other rows.
            chart["fields"] = {name: _cell(value) for name, value in row_fields.items()}
            chart["cells"] = [_cell(name) for name in panel.y.names]
        charts.append(chart)
    return charts


def _plain(value: Any, digits: int = 6) -> Any:
    if is_dataclass(value):
        digits = 4 if isinstance(value, Traces | Scatter | Density) else digits
        parts = {f.name: part for f in fields(value) if (part := getattr(value, f.name)) is not None}
        if "strength" in parts:
            parts["weak"] = parts.pop("strength") < WEAK
        if isinstance(value, Traces):  # all lines share their places along the feature
            parts |= {n: parts[n][0] for n in "xy" if (parts[n] == parts[n][0]).all() and len(parts[n]) > 1}
        return {"type": type(value).__name__, **{name: _plain(part, digits) for name, part in parts.items()}}
    if isinstance(value, tuple | list):
        return [_plain(item, digits) for item in value]
    if isinstance(value, np.ndarray):
        return (
            _rounded(value, digits)
            if value.dtype.kind == "f"
            else (value * 1 if value.dtype == bool else value).tolist()
        )
    if isinstance(value, float | np.floating):
        return float(value) if np.isfinite(value) else None
    return value.item() if isinstance(value, np.generic) else value


def _rounded(values: np.ndarray, digits: int) -> Any:
    """Short numbers that keep this many digits of the array's range, with None for what cannot be drawn."""
    finite = np.isfinite(values)
    size = float(np.ptp(values[finite])) if finite.any() else 0.0
    # A lone value stays whole, since its axis may be very short.
    decimals = max(digits - int(np.floor(np.log10(size))), 0) if size else sys.float_info.max_10_exp
    short = [round(value, decimals) for value in np.where(finite, values, 0).ravel().tolist()]
    numbers = np.array([int(v) if v % 1 == 0 and abs(v) < 2**53 else v for v in short], object)
    numbers[~finite.ravel()] = None
    return numbers.reshape(values.shape).tolist()


def table_of(frame: "pd.DataFrame") -> str:
    """CSV text in which no name can run as a formula."""
    cells = frame.astype(object).map(_cell).rename(columns=_cell)
    return str(cells.to_csv(index=False, lineterminator="\r\n"))


def _cell(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else f"{value:.10g}"
    if isinstance(value, int | np.integer) and not isinstance(value, np.timedelta64):
        return str(value)
    return (
        ""
        if value is None or type(value).__name__ in ("NaTType", "NAType")
        else spreadsheet_text(spell(value))
    )
