"""What the two ways through a forest have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any, TypeVar, cast

import numpy as np

from paribus.data.rows import shares_by_group
from paribus.engines.trees.kernels.lists import Sweeps
from paribus.engines.trees.kernels.nodes import Nodes
from paribus.models.forest import Forest
from paribus.models.links import Link

Scratch = dict[str, Any]  # a thread's own arrays, which outlive a task
Result = TypeVar("Result")

_RECENT = 4
CACHED_CELLS = 65_536  # margins handed on at a time, few enough to stay in the cache


@dataclass(frozen=True, eq=False)
class Points:
    """A setting as the trees see it."""

    columns: np.ndarray  # of the forest; only those that some split tests
    values: np.ndarray  # (columns, points)

    @property
    def size(self) -> int:
        return self.values.shape[1]

    def at(self, chosen: np.ndarray) -> np.ndarray:
        """(columns, chosen)."""
        return self.values.take(chosen, axis=1)

    @cached_property
    def key(self) -> Hashable:
        """Equal for equal points."""
        return self.columns.tobytes(), self.values.shape, self.values.dtype, self.values.tobytes()


@dataclass(frozen=True, eq=False)
class EncodedRows:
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
# From rows and threads to each sweep's (groups, margins, points), without base or offset.
MarginSums = Callable[[EncodedRows, int], list[np.ndarray]]
# Takes the rows' places, and their predictions (outputs, states, rows) at a run of a plan's states.
Consumer = Callable[[slice, slice, np.ndarray], None]


class RecentResults:
    """The last few results of costly planning. A wrapper asks for the same plans block after block."""

    def __init__(self) -> None:
        self._results: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple[type["RecentResults"], tuple[()]]:
        return RecentResults, ()  # quicker made again than sent

    def get(self, key: Hashable, make: Callable[[], Result]) -> Result:
        results = self._results  # replaced and never changed, since threads may share it
        if key not in results:
            self._results = results = dict([*results.items(), (key, make())][-_RECENT:])
        return cast(Result, results[key])


def nodes_of(forest: Forest) -> Nodes:
    return Nodes(*(getattr(forest, name) for name in Nodes._fields))


def lay_out_sweeps(sweeps: Sequence[TreeSweep], n_columns: int) -> Sweeps:
    points_at = np.full((len(sweeps), n_columns), -1, np.int64)
    points, filled = [np.zeros(0)], 0
    for number, sweep in enumerate(sweeps):
        grid = np.indices([feature.size for feature in sweep]).reshape(len(sweep), -1)
        for feature, chosen in zip(sweep, grid, strict=True):
            points_at[number, feature.columns] = filled + len(chosen) * np.arange(len(feature.columns))
            points.append(feature.values[:, chosen].ravel())
            filled += len(points[-1])
    # A spare line after each sweep takes the ends of the runs that reach its last point.
    bounds = np.cumsum([1, *(prod(feature.size for feature in sweep) + 1 for sweep in sweeps)])
    points.append(np.zeros(64))  # they are compared a word at a time
    return Sweeps(np.concatenate(points), points_at, bounds)


def changed_columns(swap: TreeSwap) -> tuple[int, ...]:
    return tuple(column for points, _ in swap for column in points.columns.tolist())


def count_outputs(link: Link, forest: Forest) -> int:
    return len(link(forest.base[:, None]))


class Traversal(ABC):
    """Margins include the forest's base and the rows' offsets. A sweep's grid is flattened."""

    def __init__(self, forest: Forest) -> None:
        self.forest = forest

    @abstractmethod
    def margin_sums(self, sweeps: Sequence[TreeSweep]) -> MarginSums: ...

    @abstractmethod
    def plan_curves(self, sweeps: Sequence[TreeSweep]) -> "CurvePlan": ...

    @abstractmethod
    def swapped(self, rows: EncodedRows, swaps: Sequence[TreeSwap], link: Link, threads: int) -> np.ndarray:
        """(swaps, outputs, rows)."""


class CurvePlan(ABC):
    """How to get each row's margins at each state: a run of grid points that the forest cannot tell apart."""

    n_states: int
    state_of: list[np.ndarray]  # for each sweep, the state of each point

    @abstractmethod
    def tasks(self, n_rows: int) -> list[slice]:
        """Pieces of the rows that are each a moment's work."""

    @abstractmethod
    def visit(self, rows: EncodedRows, task: slice, link: Link, consume: Consumer, scratch: Scratch) -> None:
        """Hand `consume` every state of the task's rows."""

    def add_up(
        self, rows: EncodedRows, task: slice, link: Link, totals: np.ndarray, scratch: Scratch
    ) -> None:
        """Add the weighted predictions of the task's rows to `totals` (outputs, states, groups)."""

        def consume(block: slice, some: slice, values: np.ndarray) -> None:
            own = shares[:, block.start - task.start : block.stop - task.start]
            totals[:, some] += np.vecdot(values[:, :, None], own)

        shares = rows.shares(task)
        self.visit(rows, task, link, consume, scratch)
