"""From the levels in a table to the codes that the splits of a `Forest` test."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from paribus.models import encoding
from paribus.models.catboost.export import Hashes
from paribus.models.catboost.statistics import key_of

_RESPELLINGS = (str.lower, str.upper, str.title, str.capitalize, str.strip)


@dataclass(frozen=True, eq=False)
class Codes:
    """A code for the levels of some columns together, shared by those that no split tells apart.

    Code 0 is that of a level that the model never saw.
    """

    columns: tuple[int, ...]
    keys: pd.Index  # uint64
    of_key: np.ndarray  # float32 (keys + 1,), and the last is 0

    def __call__(self, hashes: Sequence[np.ndarray]) -> np.ndarray:
        """From each column's hashes."""
        return self.of_key[self.keys.get_indexer(key_of(hashes))]

    def of_matrix(self, hashes: np.ndarray) -> np.ndarray:
        """From (rows, columns) to (rows, 1)."""
        return self(list(hashes.T))[:, None]


@dataclass(frozen=True, eq=False)
class Encoder:
    n_columns: int
    single: Mapping[int, Codes]  # for every column of levels
    combined: Sequence[Codes]  # for each set of several that a statistic is taken over
    training_keys: Mapping[int, np.ndarray]  # of all the levels of a column, where the model lists them
    hashes: Hashes = field(default_factory=Hashes)

    def __call__(self, table: Any) -> Any:
        """`Forest.encode`, for a model that combines no categories."""
        coded = {j: self.single[j]([hashes])[rows] for j, (rows, hashes) in self._factorize(table).items()}
        return encoding.numbers(table, np.float32, coded)

    def with_hashes(self, table: Any) -> np.ndarray:
        """The table as float64, which holds each level's hash exactly."""
        hashed = {j: hashes[rows] for j, (rows, hashes) in self._factorize(table).items()}
        values = encoding.numbers(table, np.float64, hashed)
        return values.toarray() if hasattr(values, "toarray") else values

    def with_codes(self, hashed: np.ndarray) -> np.ndarray:
        """From the table `with_hashes` to one of numbers and codes."""
        return encoding.numbers(hashed, np.float32, {j: of([hashed[:, j]]) for j, of in self.single.items()})

    def with_combinations(self, hashed: np.ndarray) -> np.ndarray:
        """As `with_codes`, followed by a column for each combination."""
        combinations = [codes([hashed[:, j] for j in codes.columns]) for codes in self.combined]
        return np.vstack([self.with_codes(hashed).T, *combinations]).T

    def _factorize(self, table: Any) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """Each column of levels as indices into hashes."""
        columns = {position: encoding.factorize(table, position) for position in self.single}
        for position, (rows, levels) in columns.items():
            if (rows < 0).any() or any(isinstance(level, float) for level in levels):
                raise ValueError(
                    f"column {position} of X or of the grid has missing or fractional values, but CatBoost"
                    " takes it as levels. Use only integers or text there."
                )
        self.hashes.learn(level for _, levels in columns.values() for level in levels)
        return {position: (rows, self.hashes.of(levels)) for position, (rows, levels) in columns.items()}

    def may_know(self, position: int, levels: Sequence[Hashable]) -> bool:
        """False if the model surely saw none of these levels of a column."""
        if position in self.training_keys:
            return bool(np.isin(key_of([self.hashes.of(levels)]), self.training_keys[position]).any())
        # It lists only the levels that its splits name, so only another spelling of one of those is telling.
        others = [respell(level) for level in levels if isinstance(level, str) for respell in _RESPELLINGS]
        named = self.single[position]([self.hashes.of([*levels, *others])]) > 0
        return bool(named[: len(levels)].any() or not named.any())
