"""What is known of a fitted step, and how that carries over to steps in a row or side by side."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from paribus.models.dependencies import Dependencies
from paribus.models.structure import Branch


@dataclass(frozen=True, eq=False)
class StepInfo:
    """What is known of one fitted step, or of several taken as one. Columns go by position."""

    dependencies: Dependencies | None  # None where they are not known
    # From each output that is a copy of an input, but perhaps for its missing values, to that input.
    intact: Mapping[int, int] = field(default_factory=dict)
    imputed: frozenset[int] = frozenset()  # the intact outputs whose missing values are filled in
    # The inputs that an encoder takes as levels, with those levels where it lists them.
    encoded: Mapping[int, Sequence[Hashable] | None] = field(default_factory=dict)
    foreign: bool = False  # it may write to its input, read a frame's index or keep state
    branches: tuple[Branch, ...] = ()

    @classmethod
    def selecting(cls, inputs: Any) -> "StepInfo":
        """Of a step that passes on these inputs as they are."""
        return cls(Dependencies.one_each(inputs), dict(enumerate(np.asarray(inputs).tolist())))

    @classmethod
    def per_column(cls, n_inputs: int, counts: Any = 1, *, may_turn: bool = True) -> "StepInfo":
        """Of a step that makes `counts` outputs from each input alone."""
        return cls(Dependencies.one_each(np.repeat(np.arange(n_inputs), counts), may_turn=may_turn))

    @classmethod
    def side_by_side(cls, parts: Sequence[tuple["StepInfo", Sequence[int]]], weighted: bool) -> "StepInfo":
        """From each part with the inputs that it takes. If they are `weighted`, no column stays intact."""
        encoded = {inputs[j]: levels for part, inputs in parts for j, levels in part.encoded.items()}
        foreign = any(part.foreign for part, _ in parts)
        placed: list[Dependencies] = []
        intact: dict[int, int] = {}
        imputed: set[int] = set()
        for part, inputs in parts:
            if part.dependencies is None:
                return cls(None, encoded=encoded, foreign=foreign)
            first = sum(map(len, placed))
            placed.append(part.dependencies.of_columns(inputs))
            if not weighted:
                intact |= {first + output: inputs[j] for output, j in part.intact.items()}
                imputed |= {first + output for output in part.imputed}
        return cls(Dependencies.side_by_side(placed), intact, frozenset(imputed), encoded, foreign)

    @property
    def n_outputs(self) -> int | None:
        return None if self.dependencies is None else len(self.dependencies)

    @property
    def column_wise(self) -> bool:
        return self.dependencies is not None and self.dependencies.column_wise

    def then(self, later: "StepInfo") -> "StepInfo":
        """Of this step followed by another."""
        first, second = self.dependencies, later.dependencies
        encoded = {self.intact[j]: levels for j, levels in later.encoded.items() if j in self.intact}
        return StepInfo(
            dependencies=None if first is None or second is None else first.then(second),
            intact={output: self.intact[j] for output, j in later.intact.items() if j in self.intact},
            imputed=later.imputed | {output for output, j in later.intact.items() if j in self.imputed},
            encoded={**encoded, **self.encoded},
            foreign=self.foreign or later.foreign,
        )
