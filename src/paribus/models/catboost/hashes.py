"""The hashes by which CatBoost knows levels, which it tells only in the export of a model."""

import json
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import catboost
import numpy as np


def spelling(level: Any) -> str:
    """The text that CatBoost hashes for a level."""
    if isinstance(level, bool | np.bool_):
        return str(int(level))
    return level.decode() if isinstance(level, bytes) else str(level)


class Hashes:
    """The signed 32-bit hashes of levels, each asked for once."""

    def __init__(self) -> None:
        self._known: dict[str, int] = {}

    def learn(self, levels: Iterable[Any]) -> None:
        """Asking costs the same for many levels as for one."""
        if new := {spelling(level) for level in levels} - self._known.keys():
            self._known.update(_ask(new))

    def of(self, levels: Sequence[Any]) -> np.ndarray:
        self.learn(levels)
        return np.array([self._known[spelling(level)] for level in levels], np.uint32).view(np.int32)


def _ask(texts: Iterable[str]) -> dict[str, int]:
    pool = catboost.Pool([[text] for text in texts], cat_features=[0], thread_count=1)
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        _smallest_model().save_model(str(path), format="json", pool=pool)
        entries = json.loads(path.read_bytes())["features_info"]["cat_features_hash"]
    return {entry["value"]: entry["hash"] for entry in entries}


@cache
def _smallest_model() -> Any:
    """Any model's export lists the hashes of a pool's levels, and this one's is quick to write."""
    quiet = {"thread_count": 1, "logging_level": "Silent", "allow_writing_files": False}
    return catboost.CatBoost({"iterations": 1, "depth": 1, **quiet}).fit([["a"], ["b"]], [0, 1], [0])
