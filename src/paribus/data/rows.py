"""Blocks of rows, and the one way to work through all of them: summarise each block, then add."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from paribus.data.columns import Column
from paribus.data.tables import Table
from paribus.data.tables.base import Rows

Summary = TypeVar("Summary")
Tool = TypeVar("Tool")

# Grids and histograms of a longer table come from a seeded sample of this many rows.
SAMPLE_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class Block:
    """Some rows of the table that the model is given, with all that accompanies them."""

    table: Table
    index: np.ndarray  # their positions in X
    weights: np.ndarray | None = None
    offset: np.ndarray | None = None
    by: Column | None = None
    targets: tuple[Column, ...] = ()  # y, a column for each target
    groups: np.ndarray | None = None  # each row's group, below `n_groups`
    n_groups: int = 1

    def __len__(self) -> int:
        return len(self.index)

    def take(self, rows: Rows) -> "Block":
        arrays: dict[str, Any] = {
            f.name: v[rows] for f in fields(self) if isinstance(v := getattr(self, f.name), np.ndarray)
        }
        by = None if self.by is None else self.by.take(rows)
        targets = tuple(target.take(rows) for target in self.targets)
        return replace(self, table=self.table.take(rows), by=by, targets=targets, **arrays)

    def chunks(self, most: int) -> Iterator["Block"]:
        """The rows in order, in even pieces of at most `most`."""
        for rows in even_slices(len(self), most):
            yield self if len(self) <= most else self.take(rows)

    def draw(self, count: int, seed: int) -> "Block":
        """A copy of a uniform sample of the rows, or of all if there are too few, in their order."""
        return self.take(sample_positions(len(self), count, seed))

    def of_group(self, group: int) -> "Block":
        if group not in self._parts:
            self._parts[group] = self.take(np.flatnonzero(self.groups == group))
        return self._parts[group]

    @cached_property
    def _parts(self) -> dict[int, "Block"]:
        return {}

    def weights_or_ones(self) -> np.ndarray:
        return np.ones(len(self)) if self.weights is None else self.weights

    def group_numbers(self) -> np.ndarray:
        return np.zeros(len(self), int) if self.groups is None else self.groups

    def group_weights(self) -> np.ndarray:
        """(groups,): the total weight of each."""
        if self.groups is None:
            return np.array([len(self) if self.weights is None else self.weights.sum()], float)
        return np.bincount(self.groups, self.weights, self.n_groups).astype(float)

    def weigh(self, values: np.ndarray) -> np.ndarray:
        """From (outputs, rows, ...) to weighted sums (groups, outputs, ...)."""
        shares = shares_by_group(self.weights_or_ones(), self.groups, self.n_groups)
        sums = shares @ values.reshape(*values.shape[:2], -1)
        return sums.swapaxes(0, 1).reshape(len(shares), len(values), *values.shape[2:])


def shares_by_group(weights: np.ndarray, groups: np.ndarray | None, n_groups: int) -> np.ndarray:
    """(groups, rows): each row's weight in each group."""
    return weights[None] if groups is None else weights * (groups == np.arange(n_groups)[:, None])


def even_slices(length: int, most: int) -> list[slice]:
    pieces = max(-(-length // max(most, 1)), 1)
    return [slice(length * piece // pieces, length * (piece + 1) // pieces) for piece in range(pieces)]


def sample_positions(length: int, count: int, seed: int) -> np.ndarray:
    if count >= length:
        return np.arange(length)
    return np.sort(np.random.default_rng(seed).choice(length, count, replace=False, shuffle=False))


def add(first: Any, second: Any) -> Any:
    """Add two summaries: anything with a `+`, or lists and tuples of such."""
    if isinstance(first, list | tuple):
        return type(first)(add(a, b) for a, b in zip(first, second, strict=True))
    return None if first is None else first + second


class Dataset(ABC):
    """All the rows of X, wherever they lie."""

    n_rows: int
    seed: int
    in_memory: Block | None = None  # every row, where they are at hand

    @abstractmethod
    def draw(self, count: int, seed: int) -> Block:
        """The rows at `sample_positions`, in memory."""

    @abstractmethod
    def add_up(self, summarise: Callable[[Tool, Block], Summary], tool: Tool) -> Summary:
        """`add` the summaries of blocks that cover the rows. `tool` is heavy, and travels once."""

    def census(self, features: Sequence[Any], gaps_only: Sequence[bool]) -> tuple[float, list[Any]] | None:
        """The total weight and each feature's distribution, if they are known without another pass."""
        return None

    @cached_property
    def sample(self) -> Block:
        """All rows, or a seeded sample of a long table."""
        if self.in_memory is not None and self.n_rows <= SAMPLE_ROWS:
            return self.in_memory
        return self.draw(SAMPLE_ROWS, self.seed)


class LocalDataset(Dataset):
    in_memory: Block

    def __init__(self, block: Block, seed: int) -> None:
        self.in_memory, self.n_rows, self.seed = block, len(block), seed

    def draw(self, count: int, seed: int) -> Block:
        return self.in_memory.draw(count, seed)

    def add_up(self, summarise: Callable[[Tool, Block], Summary], tool: Tool) -> Summary:
        return summarise(tool, self.in_memory)
