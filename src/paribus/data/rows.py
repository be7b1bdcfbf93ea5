"""Blocks of rows, and the one way to work through all of them: summarise each block, then add."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from paribus.data.axes import Feature
from paribus.data.columns import Column
from paribus.data.features import feature_column
from paribus.data.fingerprint import checksums, digest
from paribus.data.tables import Table
from paribus.data.tables.base import RowIndexer

Summary = TypeVar("Summary")
Shared = TypeVar("Shared")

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
    # By name, those columns of X that the model is not given and that a method has asked for.
    unused: Mapping[Hashable, Column] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.index)

    def __getstate__(self) -> dict[str, Any]:
        # They may be anything, such as addresses, and must not leave in a pickled result.
        return vars(self) | {"unused": {}}

    def column(self, feature: Feature) -> Column:
        """Each row's value of a feature, whether or not the model uses it."""
        if feature.unused:
            return self.unused[feature.name]
        return feature_column(self.table, feature, keep=False)

    def take(self, rows: RowIndexer) -> "Block":
        arrays: dict[str, Any] = {
            f.name: v[rows] for f in fields(self) if isinstance(v := getattr(self, f.name), np.ndarray)
        }
        by = None if self.by is None else self.by.take(rows)
        targets = tuple(target.take(rows) for target in self.targets)
        unused = {name: column.take(rows) for name, column in self.unused.items()}
        return replace(self, table=self.table.take(rows), by=by, targets=targets, unused=unused, **arrays)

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

    def weight_of(self, mask: np.ndarray) -> float:
        return float(np.count_nonzero(mask) if self.weights is None else self.weights[mask].sum())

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


def slices_by_size(sizes: Sequence[int], most: int) -> list[slice]:
    """Runs of items whose sizes add up to no more than `most`, or that are single."""
    starts, total = [], most + 1
    for number, size in enumerate(sizes):
        if total + size > most:
            starts.append(number)
            total = 0
        total += size
    return [slice(start, stop) for start, stop in pairwise([*starts, len(sizes)])]


def sample_positions(length: int, count: int, seed: int) -> np.ndarray:
    if count >= length:
        return np.arange(length)
    return np.sort(np.random.default_rng(seed).choice(length, count, replace=False, shuffle=False))


def add(first: Any, second: Any) -> Any:
    """Add two summaries: anything with a `+`, or lists and tuples of such."""
    if isinstance(first, list | tuple):
        return type(first)(add(a, b) for a, b in zip(first, second, strict=True))
    return None if first is None else first + second


def add_all(summaries: Iterable[Summary]) -> Summary:
    return reduce(add, summaries)


class Dataset(ABC):
    """All the rows of X, wherever they lie."""

    n_rows: int
    in_memory: Block | None = None  # every row, where they are at hand
    threads = 1  # for sorting the sample's columns

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.surveyed: dict[Feature, Any] = {}  # the distributions that `survey` has found so far

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """Sixteen hexadecimal digits that tell the model's columns of this X from those of another."""

    @abstractmethod
    def take(self, positions: np.ndarray) -> Block:
        """The rows at these rising positions, in memory."""

    def draw(self, count: int, seed: int) -> Block:
        """A uniform sample of the rows, or all if there are too few, in their order."""
        return self.take(sample_positions(self.n_rows, count, seed))

    @abstractmethod
    def add_up(self, summarise: Callable[[Shared, Block], Summary], shared: Shared) -> Summary:
        """`add` the summaries of blocks that cover the rows. `shared` is heavy, and travels once."""

    @abstractmethod
    def with_unused(self, block: Block) -> Block:
        """Some of the rows, with every column that the model is not given but the target."""

    @abstractmethod
    def _carrying(self, names: Sequence[Hashable]) -> "Dataset":
        """The same rows, in blocks that have these unused columns."""

    def including(self, features: Sequence[Feature]) -> "Dataset":
        """The same rows, in blocks that can give the `column` of each of these features."""
        wanted = [feature.name for feature in features if feature.unused]
        if all(name in self.sample.unused for name in wanted):
            return self
        names = tuple(dict.fromkeys([*self.sample.unused, *wanted]))
        if names not in self._wider:
            self._wider[names] = self._carrying(names)
            self._wider[names].surveyed = self.surveyed
        return self._wider[names]

    @cached_property
    def _wider(self) -> dict[tuple[Hashable, ...], "Dataset"]:
        return {}

    def census(
        self, features: Sequence[Feature | None], gaps_only: Sequence[bool]
    ) -> tuple[float, list[Any]] | None:
        """The total weight and each feature's distribution, if they are known without another pass."""
        return None

    @cached_property
    def sample(self) -> Block:
        """All rows, or a seeded sample of a long table."""
        if self.in_memory is not None and self.n_rows <= SAMPLE_ROWS:
            return self.in_memory
        return self.draw(SAMPLE_ROWS, self.seed)


class LocalDataset(Dataset):
    """Rows in memory. `whole` is all of X, and `unused` the places in it of the columns the model lacks."""

    in_memory: Block

    def __init__(
        self, block: Block, seed: int, *, whole: Table | None = None, unused: Sequence[int] = ()
    ) -> None:
        super().__init__(seed)
        self.in_memory, self.n_rows = block, len(block)
        self._whole, self._unused = whole or block.table, unused

    @cached_property
    def fingerprint(self) -> str:
        table = self.in_memory.table
        return digest(table.names, self.n_rows, checksums(table, 0, self.n_rows))

    def take(self, positions: np.ndarray) -> Block:
        return self.in_memory.take(positions)

    def add_up(self, summarise: Callable[[Shared, Block], Summary], shared: Shared) -> Summary:
        return summarise(shared, self.in_memory)

    def with_unused(self, block: Block) -> Block:
        if not self._unused:
            return block
        return replace(block, unused=readable_columns(self._whole.take(block.index), self._unused))

    def _carrying(self, names: Sequence[Hashable]) -> Dataset:
        columns = {name: self._whole.read(self._whole.names.index(name)) for name in names}
        block = replace(self.in_memory, unused=columns)
        return LocalDataset(block, self.seed, whole=self._whole, unused=self._unused)


def readable_columns(table: Table, positions: Sequence[int]) -> dict[Hashable, Column]:
    """By name, leaving out any that hold lists or the like."""
    columns = {table.names[position]: table.try_read(position) for position in positions}
    return {name: column for name, column in columns.items() if column is not None}
