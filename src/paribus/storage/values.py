"""Any value within a result as plain JSON and back, with its type. Only the classes listed here are made.

Text, integers, booleans and None stand for themselves. Anything else is an object of one key, which names its
type. The fields of the listed classes are thus part of the format: a change to them needs a new version.
"""

import base64
import datetime
from collections.abc import Callable, Mapping
from dataclasses import fields
from decimal import Decimal
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from paribus.data.axes import Axis, Feature, Setting
from paribus.data.columns import Column, objects
from paribus.diagnostics.support import Support
from paribus.results.base import ByFeature, Provenance
from paribus.results.effects import Effect, Effects, RowPercentiles
from paribus.results.importances import Importances
from paribus.results.interactions import Interactions
from paribus.results.kept_rows import KeptRows
from paribus.results.monotonicity import Monotonicity, MonotonicityCheck, Violation
from paribus.results.observed import ObservedBins, ObservedVsPredicted
from paribus.results.regions import Regions, Split
from paribus.results.shap import ShapValues
from paribus.results.uncertainty import Uncertainty

_CLASSES: dict[str, type] = {
    kind.__name__: kind
    for family in (
        (Axis, Column, Feature, Setting, Provenance, Support, Uncertainty),
        (Effect, Effects, KeptRows, RowPercentiles, Regions, Split, ShapValues, Importances, Interactions),
        (Monotonicity, MonotonicityCheck, Violation, ObservedBins, ObservedVsPredicted),
    )
    for kind in family
}


class _Codec(NamedTuple):
    kind: type
    to_parts: Callable[[Any], tuple[Any, ...]]
    from_parts: Callable[..., Any]


# Subclasses come before their parents.
_CODECS = {
    "float": _Codec(float, lambda x: (repr(x),), float),
    "tuple": _Codec(tuple, tuple, lambda *items: items),
    "list": _Codec(list, tuple, lambda *items: list(items)),
    "bytes": _Codec(bytes, lambda x: (x.hex(),), bytes.fromhex),
    "decimal": _Codec(Decimal, lambda x: (str(x),), Decimal),
    "NA": _Codec(type(pd.NA), lambda x: (), lambda: pd.NA),
    "NaT": _Codec(type(pd.NaT), lambda x: (), lambda: pd.NaT),
    "timestamp": _Codec(pd.Timestamp, lambda x: (x.asm8, x.tz), lambda at, zone: _in_zone(at, zone)),
    "datetime": _Codec(datetime.datetime, lambda x: (pd.Timestamp(x),), pd.Timestamp.to_pydatetime),
    "date": _Codec(datetime.date, lambda x: (x.isoformat(),), datetime.date.fromisoformat),
    "time": _Codec(datetime.time, lambda x: (x.isoformat(),), datetime.time.fromisoformat),
    "duration": _Codec(pd.Timedelta, lambda x: (x.asm8,), pd.Timedelta),
    "timedelta": _Codec(
        datetime.timedelta, lambda x: (x.days, x.seconds, x.microseconds), datetime.timedelta
    ),
    "interval": _Codec(pd.Interval, lambda x: (x.left, x.right, x.closed), pd.Interval),
    "period": _Codec(pd.Period, lambda x: (str(x), x.freqstr), pd.Period),
    "zone": _Codec(datetime.tzinfo, lambda x: (_zone_key(x),), lambda key: _zone(key)),
}


def encode(value: Any) -> Any:
    if isinstance(value, np.generic):
        return {"scalar": encode(np.asarray(value))}
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"objects": [list(value.shape), [encode(item) for item in value.flat]]}
        return {"array": [list(value.shape), value.dtype.str, base64.b64encode(value.tobytes()).decode()]}
    if (name := type(value).__name__) in _CLASSES:
        value = value.detached() if hasattr(value, "detached") else value
        return {name: {f.name: encode(getattr(value, f.name)) for f in fields(value) if f.name != "origin"}}
    if isinstance(value, Mapping):
        kind = "mapping"
        if isinstance(value, ByFeature):
            kind = "by sets" if value.any_order else "by feature"
        return {kind: [[encode(key), encode(item)] for key, item in value.items()]}
    for name, codec in _CODECS.items():
        if isinstance(value, codec.kind):
            return {name: [encode(part) for part in codec.to_parts(value)]}
    return str(value)  # a level of the user's own class is kept as its text


def decode(encoded: Any) -> Any:
    if encoded is None or isinstance(encoded, str | int):
        return encoded
    ((kind, content),) = encoded.items()
    if kind in _CLASSES:
        return _CLASSES[kind](**{name: decode(item) for name, item in content.items()})
    if kind in _CODECS:
        return _CODECS[kind].from_parts(*map(decode, content))
    match kind:
        case "scalar":
            return decode(content)[()]
        case "objects":
            return objects(map(decode, content[1])).reshape(content[0])
        case "array":
            shape, dtype, data = content
            return np.frombuffer(base64.b64decode(data, validate=True), np.dtype(dtype)).reshape(shape).copy()
        case "mapping" | "by feature" | "by sets":
            items = {decode(key): decode(item) for key, item in content}
            return items if kind == "mapping" else ByFeature(items, any_order=kind == "by sets")
    raise ValueError(f"it holds a value of the unknown type {kind!r}")


def _zone_key(zone: datetime.tzinfo) -> str | datetime.timedelta:
    """A name from the time zone database, or a fixed offset."""
    key = getattr(zone, "key", None) or getattr(zone, "zone", None) or zone.utcoffset(None)
    if key is None:
        raise ValueError(f"The time zone {zone!r} has no name to save. Use a zoneinfo.ZoneInfo.")
    return key


def _zone(key: str | datetime.timedelta) -> datetime.tzinfo:
    return ZoneInfo(key) if isinstance(key, str) else datetime.timezone(key)


def _in_zone(moment: np.datetime64, zone: datetime.tzinfo | None) -> pd.Timestamp:
    return pd.Timestamp(moment, tz="UTC").tz_convert(zone)
