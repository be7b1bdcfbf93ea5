"""What the two ways through a forest have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from paribus.data.rows import shares_by_group
from paribus.models.forest import Forest
from paribus.models.links import Link


@dataclass(frozen=True, eq=False)
class Points:
    """A setting as the trees see it."""

    columns: np.ndarray  # of the forest; only those that some split tests
    values: np.ndarray  # (columns, points)

    @property
    def size(self) -> int:
        return self.values.shape[1]


@dataclass(frozen=True, eq=False)
class Rows:
    """A block as the trees see it."""

    matrix: np.ndarray  # (rows, columns), float32 or float64, in any memory order
    weights: np.ndarray | None
    offset: np.ndarray | None
    groups: np.ndarray | None
    n_groups: int

    def __len__(self) -> int:
        return len(self.matrix)

    def shares(self, rows: slice) -> np.ndarray:
        """(groups, rows): each row's weight in each group."""
        weights = np.ones(rows.stop - rows.start) if self.weights is None else self.weights[rows]
        return shares_by_group(weights, None if self.groups is None else self.groups[rows], self.n_groups)


TreeSweep = tuple[Points, ...]
TreeSwap = tuple[tuple[Points, np.ndarray], ...]
# Takes the rows' places, and their margins (margins, states, rows) at a run of a plan's states.
Consumer = Callable[[slice, slice, np.ndarray], None]


class Traversal(ABC):
    """Margins include the forest's base and the rows' offsets. A sweep's grid is flattened."""

    def __init__(self, forest: Forest) -> None:
        self.forest = forest

    @abstractmethod
    def margin_sums(self, sweeps: Sequence[TreeSweep]) -> Callable[[Rows, int], list[np.ndarray]]:
        """From rows and threads to each sweep's (groups, margins, points), without base or offset."""

    @abstractmethod
    def plan_curves(self, sweeps: Sequence[TreeSweep]) -> "CurvePlan": ...

    @abstractmethod
    def swapped(self, rows: Rows, swaps: Sequence[TreeSwap], link: Link, threads: int) -> np.ndarray:
        """(swaps, outputs, rows)."""


class CurvePlan(ABC):
    """How to get each row's margins at each state: a run of grid points that the forest cannot tell apart."""

    n_states: int
    state_of: list[np.ndarray]  # for each sweep, the state of each point

    @abstractmethod
    def tasks(self, n_rows: int) -> list[slice]:
        """Pieces of the rows that are each a moment's work."""

    @abstractmethod
    def visit(self, rows: Rows, task: slice, consume: Consumer, room: dict[str, Any]) -> None:
        """`room` belongs to the calling thread, for arrays that outlive a task."""
