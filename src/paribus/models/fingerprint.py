"""A short digest that tells one fitted model from another."""

import dataclasses
import hashlib
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from paribus.models.forest import Unreadable
from paribus.models.model import Model
from paribus.models.structure import Opaque, Trees, parts

_MOST_OBJECTS = 2_000
_MOST_NUMBERS = 512  # of each array, evenly spread, so that a large forest costs no more than a small one


def fingerprint(model: Model, predictions: np.ndarray) -> str:
    """Sixteen hexadecimal digits, from the fitted numbers that were read.

    Of a model that could not be read there are only its `predictions`, so its digest depends on the data too.
    """
    digest = hashlib.blake2b(digest_size=8)
    for content in _contents(model):
        digest.update(content)
    if any(isinstance(part.structure, Opaque) or part.foreign for part in parts(model)):
        digest.update(predictions.astype(np.float32).tobytes())
    return digest.hexdigest()


def _contents(model: Model) -> Iterator[bytes]:
    """Breadth first, so that the limit cuts off details and not whole members."""
    waiting: deque[Any] = deque([model])
    for _ in range(_MOST_OBJECTS):
        if not waiting:
            return
        item = waiting.popleft()
        if isinstance(item, str | int | float | np.generic):
            yield str(item).encode()
        elif isinstance(item, np.ndarray):
            if item.dtype.kind in "biuf":
                yield item.flat[:: item.size // _MOST_NUMBERS + 1].tobytes()
        else:
            waiting.extend(_within(item))


def _within(item: Any) -> list[Any]:
    """The objects that an item holds, as far as they may lead to fitted numbers."""
    if isinstance(item, Model):
        return [item.name, item.link, item.structure]
    if isinstance(item, Trees):
        with suppress(Unreadable):
            return [item.forest.base, item.forest.value, item.forest.threshold, item.forest.column]
        return []
    if isinstance(item, list | tuple | Mapping):
        return list(item.values() if isinstance(item, Mapping) else item)[:_MOST_NUMBERS]
    if isinstance(item, partial):
        return [item.args, item.keywords]
    if dataclasses.is_dataclass(item) and not isinstance(item, type):
        return [getattr(item, field.name) for field in dataclasses.fields(item)]
    if hasattr(item, "__self__"):  # a step's `transform`
        return [item.__self__]
    return [
        value
        for name, value in getattr(item, "__dict__", {}).items()
        if name.endswith("_") and name[0] != "_"
    ]
