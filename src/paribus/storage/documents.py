"""The JSON format: a result's provenance and table for any reader, and the whole result for `load`."""

import hashlib
import json
import math
import platform
import sys
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from paribus import __version__
from paribus.results.base import Result
from paribus.runtime import limits
from paribus.storage import unversioned, values
from paribus.storage.tables import table_of

VERSION = 1
_BYTES_A_ROW = 100  # at the least, in `rows`
_LIBRARIES = ("numpy", "pandas", "sklearn", "xgboost", "lightgbm", "catboost", "statsmodels", "torch")
_METHODS = {
    "partial dependence": "partial_dependence",
    "ICE": "ice",
    "ALE": "ale",
    "Importances": "permutation_importance",
    "Interactions": "h_statistic",
    "Monotonicity": "monotonicity",
    "MonotonicityCheck": "monotonicity",
    "ObservedBins": "observed_vs_predicted",
    "ObservedVsPredicted": "observed_vs_predicted",
    "Regions": "regions",
    "ShapValues": "shap_dependence",
}


def to_json(result: Result) -> bytes:
    table, remedy = table_of(result), "save a table as Parquet, or fewer rows' curves"
    limits.check(len(table) * _BYTES_A_ROW, limits.FILE_BYTES, "The file would have over", "bytes", remedy)
    record = asdict(result.provenance)
    origin = {"method": _METHODS[getattr(result, "method", type(result).__name__)], **record.pop("origin")}
    if "paribus" not in origin:  # a result that was loaded keeps the date and versions of its first saving
        origin |= _date_and_versions()
    rows, encoded = _plain(table.to_dict("records")), values.encode(result)
    document = {
        "version": VERSION,
        "provenance": _plain(record | origin),
        "rows": rows,
        "result": encoded,
        "checksum": _checksum(rows, encoded),
    }
    data = json.dumps(document, allow_nan=False, ensure_ascii=False).encode() + b"\n"
    limits.check(len(data), limits.FILE_BYTES, "The file would have", "bytes", remedy)
    return data


def _date_and_versions() -> dict[str, Any]:
    versions = {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
    return {
        "paribus": __version__,
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {"python": platform.python_version(), **versions},
    }


def _checksum(rows: Any, encoded: Any) -> str:
    """Of both, so that a file cannot show one table to its readers and give another to `load`."""
    return hashlib.sha256(json.dumps([rows, encoded], sort_keys=True).encode()).hexdigest()[:16]


def _plain(value: Any) -> Any:
    """Strict JSON has no NaN and no infinity: missing is null, and an infinity is text."""
    if isinstance(value, np.number | np.bool_) and not isinstance(value, np.timedelta64):
        value = value.item()
    if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if pd.isna(value):
        return None
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def read(path: Path) -> Result:
    limits.check(path.stat().st_size, limits.FILE_BYTES, f"{path} has", "bytes", "it is too large to load")
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged, or is not JSON, the only format that loads: {error}") from None
    if not isinstance(document, dict):
        raise ValueError(f"{path} is JSON, but not a result of Paribus.")
    version = document.get("version")
    if isinstance(version, int | float) and version > VERSION and "provenance" in document:
        raise ValueError(
            f"{path} has version {version} of the format, which is newer than this release's {VERSION}. "
            "Upgrade Paribus to open it."
        )
    if not {"provenance", "rows"} <= document.keys():
        raise ValueError(f"{path} is damaged, or is not a result of Paribus: it lacks provenance or rows.")
    try:
        return _result(document)
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: {type(error).__name__}: {error}") from error


def _result(document: dict[str, Any]) -> Result:
    record = document["provenance"]
    if not document.keys() & {"version", "result"}:
        result: Any = unversioned.read(record, document["rows"])
    elif document["version"] != VERSION:
        raise ValueError(f"no release wrote version {document['version']!r}")
    elif _checksum(document["rows"], document["result"]) != document["checksum"]:
        raise ValueError("its contents do not match their checksum")
    else:
        result = values.decode(document["result"])
    if not isinstance(result, Result):
        raise TypeError(f"it holds a {type(result).__name__}")
    origin = {key: value for key, value in record.items() if not hasattr(result.provenance, key)}
    return result.with_provenance(replace(result.provenance, origin=origin))
