"""Which of a step's input columns lie behind each of its output columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import coo_array


@dataclass(frozen=True, eq=False)
class Dependencies:
    """Pairs of an output column and an input column that it may depend on. An output may have no source."""

    outputs: np.ndarray  # int (pairs,)
    sources: np.ndarray  # int (pairs,)
    # bool (output columns,): made by the user's own code, which can read a frame's index as well.
    sees_index: np.ndarray
    # bool (output columns,): not known to be monotone in its source.
    may_turn: np.ndarray

    @classmethod
    def one_each(cls, sources: Any, *, may_turn: Any = False) -> "Dependencies":
        """From the one source of each output."""
        count = len(sources)
        return cls(
            np.arange(count), np.asarray(sources, int), np.zeros(count, bool), np.full(count, may_turn)
        )

    @classmethod
    def of_sets(cls, sets: Sequence[Iterable[int]], *, may_turn: Any = True) -> "Dependencies":
        """From all the sources of each output."""
        pairs = np.array([(output, j) for output, sources in enumerate(sets) for j in set(sources)], int)
        outputs, sources = pairs.reshape(-1, 2).T
        return cls(outputs, sources, np.zeros(len(sets), bool), np.full(len(sets), may_turn))

    @classmethod
    def all_to_all(cls, n_inputs: int, n_outputs: int, *, sees_index: bool = False) -> "Dependencies":
        outputs, sources = np.divmod(np.arange(n_inputs * n_outputs), max(n_inputs, 1))
        return cls(outputs, sources, np.full(n_outputs, sees_index), np.ones(n_outputs, bool))

    @classmethod
    def side_by_side(cls, parts: Sequence["Dependencies"]) -> "Dependencies":
        firsts = np.cumsum([0, *map(len, parts)])
        return cls(
            np.concatenate([part.outputs + first for part, first in zip(parts, firsts, strict=False)]),
            np.concatenate([part.sources for part in parts]),
            np.concatenate([part.sees_index for part in parts]),
            np.concatenate([part.may_turn for part in parts]),
        )

    def of_columns(self, positions: Sequence[int]) -> "Dependencies":
        """The same, for a step whose inputs are these columns of a wider table."""
        return replace(self, sources=np.asarray(positions, int)[self.sources])

    def __len__(self) -> int:
        return len(self.sees_index)

    @cached_property
    def n_sources(self) -> np.ndarray:
        """(output columns,)."""
        return np.bincount(self.outputs, minlength=len(self))

    @property
    def column_wise(self) -> bool:
        return bool(self.n_sources.max(initial=0) <= 1)

    @cached_property
    def _outputs_of(self) -> dict[int, np.ndarray]:
        order = np.argsort(self.sources, kind="stable")
        sources, firsts = np.unique(self.sources[order], return_index=True)
        return dict(zip(sources.tolist(), np.split(self.outputs[order], firsts[1:]), strict=False))

    def derived(self, positions: Iterable[int]) -> tuple[np.ndarray, np.ndarray]:
        """The outputs that depend on these inputs, in order, and for each whether it depends on no other."""
        found = [self._outputs_of[position] for position in positions if position in self._outputs_of]
        outputs, counts = np.unique(np.concatenate([np.zeros(0, int), *found]), return_counts=True)
        return outputs, counts == self.n_sources[outputs]

    def then(self, later: "Dependencies") -> "Dependencies":
        """Of this step followed by another."""

        def matrix(part: Dependencies, n_inputs: int) -> Any:
            ones = np.ones(len(part.outputs))
            return coo_array((ones, (part.outputs, part.sources)), shape=(len(part), n_inputs)).tocsr()

        second = matrix(later, len(self))
        outputs, sources = (second @ matrix(self, self.sources.max(initial=0) + 1)).nonzero()
        sees_index = later.sees_index | (second @ self.sees_index > 0)
        return Dependencies(outputs, sources, sees_index, later.may_turn | (second @ self.may_turn > 0))
