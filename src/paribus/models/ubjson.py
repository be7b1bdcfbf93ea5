"""A decoder for the part of Universal Binary JSON that XGBoost writes."""

import struct
from typing import Any

import numpy as np

_FORMATS = {"i": ">b", "U": ">B", "I": ">h", "l": ">i", "L": ">q", "d": ">f", "D": ">d"}
_SCALARS = {ord(marker): struct.Struct(code) for marker, code in _FORMATS.items()}
_DTYPES = {ord(marker): np.dtype(code) for marker, code in _FORMATS.items()}
_CONSTANTS = {ord("Z"): None, ord("T"): True, ord("F"): False}
_OPEN_OBJECT, _CLOSE_OBJECT, _STRING, _OPEN_ARRAY, _TYPED = b"{}S[$"
_length = struct.Struct(">xQ").unpack_from  # XGBoost writes every length as "L" and eight bytes


def loads(data: bytes) -> Any:
    """Typed arrays come back as big-endian views of `data`. Damage raises ValueError or LookupError."""
    try:
        value, end = _value(data, 0)
    except struct.error as error:
        raise ValueError("the data ends early") from error
    if end != len(data):
        raise ValueError(f"the data has {len(data)} bytes, but its value ends at {end}")
    return value


def _value(data: bytes, at: int) -> tuple[Any, int]:
    """The value that starts at this byte, and the byte after it."""
    marker = data[at]
    if marker == _OPEN_OBJECT:
        members, at = {}, at + 1
        while data[at] != _CLOSE_OBJECT:
            end = at + 9 + _length(data, at)[0]
            key = data[at + 9 : end].decode()
            members[key], at = _value(data, end)
        return members, at + 1
    if marker == _OPEN_ARRAY and data[at + 1] == _TYPED:
        array = np.frombuffer(data, _DTYPES[data[at + 2]], _length(data, at + 4)[0], at + 13)
        return array, at + 13 + array.nbytes
    if marker == _STRING:
        end = at + 10 + _length(data, at + 1)[0]
        return data[at + 10 : end].decode(), end
    if data.startswith(b"[#", at):
        items, count, at = [], _length(data, at + 2)[0], at + 11
        for _ in range(count):
            item, at = _value(data, at)
            items.append(item)
        return items, at
    if marker in _CONSTANTS:
        return _CONSTANTS[marker], at + 1
    scalar = _SCALARS[marker]
    return scalar.unpack_from(data, at + 1)[0], at + 1 + scalar.size
