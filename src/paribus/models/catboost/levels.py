"""From the levels in a table to the codes that the splits of a `Forest` test."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from paribus.data.columns import Column
from paribus.models import encoding
from paribus.models.catboost.hashes import Hashes
from paribus.models.catboost.keys import Lookup, key_of

_RESPELLINGS = (str.lower, str.upper, str.title, str.capitalize, str.strip)


@dataclass(frozen=True, eq=False)
class Codes:
    """A code for the levels of some columns together, shared by those that no split tells apart.

    Code 0 is that of a level that the model never saw.
    """

    columns: tuple[int, ...]
    of_key: Lookup

    def __call__(self, hashes: Sequence[np.ndarray]) -> np.ndarray:
        """From each column's hashes to float32 (rows,)."""
        return self.of_key(key_of(hashes))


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

    def with_combinations(self, hashed: np.ndarray) -> np.ndarray:
        """From the table `with_hashes` to its numbers and codes, then a column for each combination."""
        values = np.empty((len(hashed), self.n_columns + len(self.combined)), np.float32, order="F")
        for output, column in self._outputs(hashed, dict(enumerate(hashed.T))).items():
            values[:, output] = column
        return values

    def changes(self, hashed: np.ndarray, columns: Mapping[int, Column]) -> dict[int, Column]:
        """The columns of the table `with_combinations` that depend on these, once these are put in."""
        outputs = self._outputs(hashed, {position: column.data for position, column in columns.items()})
        return {output: Column(output, values) for output, values in outputs.items()}

    def _outputs(self, hashed: np.ndarray, given: Mapping[int, np.ndarray]) -> dict[int, np.ndarray]:
        with np.errstate(over="ignore"):
            outputs = {
                position: self.single[position]([values])
                if position in self.single
                else values.astype(np.float32)
                for position, values in given.items()
            }
        for output, codes in enumerate(self.combined, self.n_columns):
            if not given.keys().isdisjoint(codes.columns):
                outputs[output] = codes([given.get(j, hashed[:, j]) for j in codes.columns])
        return outputs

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
