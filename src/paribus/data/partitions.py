"""A Dask frame as a dataset: partitions are summarised where they lie, and only samples are collected."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

from paribus.data.census import Census
from paribus.data.columns import Column
from paribus.data.dtypes import Description, cast, common_dtypes, describe
from paribus.data.fingerprint import checksums, digest
from paribus.data.roles import Roles, check_labels, indexes_of
from paribus.data.rows import (
    SAMPLE_ROWS,
    Block,
    Dataset,
    Shared,
    Summary,
    add,
    readable_columns,
    sample_positions,
)
from paribus.data.tables import as_table
from paribus.runtime.cluster import Cluster

Arrays = Mapping[str, tuple[Column, ...]]


def open_partitions(
    X: Any,
    arguments: Mapping[str, Any],
    find_roles: Callable[[Sequence[Hashable], Mapping[str, Any]], Roles],
    seed: int,
) -> tuple[Dataset, Roles]:
    """`arguments` holds names of columns, Dask series that are aligned with X, or arrays in memory."""
    names = as_table(pd.DataFrame(columns=X.columns)).names
    if not names:
        raise ValueError("X is empty: it has 0 columns.")
    lazy = {role: value for role, value in arguments.items() if isinstance(value, dd.Series | dd.DataFrame)}
    for role, value in lazy.items():
        if value.npartitions != X.npartitions:
            raise ValueError(
                f"{role} has {value.npartitions} partitions, and X has {X.npartitions};"
                " make it a column of X, and pass its name."
            )
    if labelled := [(role, index) for role, value in arguments.items() for index in indexes_of(value)]:
        # The labels of X fit in memory, since these do.
        first, *others = Cluster().gather([(copy, index) for index in X.index.to_delayed()])
        for role, labels in labelled:
            check_labels(role, labels, first.append(others))
    roles = find_roles(names, {**arguments, **{role: value._meta for role, value in lazy.items()}})
    return PartitionedDataset(X, roles, lazy, seed), roles


def _beside(frame: pd.DataFrame, values: pd.Series | pd.DataFrame, role: str) -> pd.DataFrame:
    if len(frame) + len(values) and not frame.index.equals(values.index):
        raise ValueError(
            f"{role} is not aligned with X: a partition of it has other rows, or another index;"
            " make it a column of X, and pass its name."
        )
    frame, depth = frame.copy(deep=False), frame.columns.nlevels
    for number, (_, column) in enumerate(pd.DataFrame(values).items()):
        name = f"paribus {role} {number}"
        frame[name if depth == 1 else (name,) * depth] = column
    return frame


@dataclass(frozen=True, eq=False)
class _Layout:
    """How a partition becomes a block. The model's columns come first, in its order."""

    n_given: int
    places: Mapping[str, Sequence[int]]  # the columns of each role that is not given as an array
    unused: Sequence[int]
    missing_codes: Mapping[int, float] | None
    dtypes: Sequence[Any] = ()

    @classmethod
    def of(
        cls, X: Any, roles: Roles, lazy: Mapping[str, Any], unused: Sequence[Hashable]
    ) -> tuple[Any, "_Layout"]:
        """A frame of just the columns that are needed, and its layout."""
        named = {role: roles.places(role) for role in roles.sources if roles.places(role)}
        carried = [roles.names.index(name) for name in unused]
        kept = list(dict.fromkeys([*roles.given, *roles.places(*named), *carried]))
        frame = X[[roles.names[place] for place in kept]]
        places = {role: [kept.index(place) for place in sources] for role, sources in named.items()}
        for role, value in lazy.items():
            meta = _beside(frame._meta, value._meta, role)
            places[role] = list(range(frame.shape[1], meta.shape[1]))
            frame = dd.map_partitions(
                _beside, frame, value, role, meta=meta, enforce_metadata=False, align_dataframes=False
            )
        return frame, cls(
            n_given=len(roles.given),
            places=places,
            unused=[kept.index(place) for place in carried],
            missing_codes=roles.missing_codes,
        )

    def block(self, frame: pd.DataFrame, arrays: Arrays, first_row: int) -> Block:
        table = as_table(cast(frame, self.dtypes))
        roles = Roles(table.names, range(self.n_given), {**self.places, **arrays}, self.missing_codes)
        unused = {table.names[place]: table.read(place) for place in self.unused}
        return replace(roles.block(table, first_row), unused=unused)


def _partitions(frame: Any) -> list[Any]:
    # Dask would merge partitions by how many columns are read, and so differently for each selection.
    with dask.config.set({"optimization.tune.active": False}):
        return list(frame.to_delayed())


def _by_partition(positions: np.ndarray, lengths: Sequence[int]) -> list[np.ndarray]:
    """From rising positions in X to the rows of each partition."""
    starts = np.cumsum([0, *lengths[:-1]])
    pieces = np.split(positions, np.searchsorted(positions, starts[1:]))
    return [piece - start for piece, start in zip(pieces, starts, strict=True)]


class PartitionedDataset(Dataset):
    def __init__(
        self, X: Any, roles: Roles, lazy: Mapping[str, Any], seed: int, unused: Sequence[Hashable] = ()
    ) -> None:
        super().__init__(seed)
        self._whole, self._roles, self._lazy, self._cluster = X, roles, lazy, Cluster()
        frame, layout = _Layout.of(X, roles, lazy, unused)
        self._layout = layout
        self._arrays = {
            role: tuple(source for source in sources if isinstance(source, Column))
            for role, sources in roles.sources.items()
            if role not in layout.places
        }
        self._parts, indexes = _partitions(frame), _partitions(frame.index)
        # The sample's places depend on the lengths, which for Parquet are known without reading a column.
        lengths = self._cluster.gather([(len, index) for index in indexes])
        if len(lengths) != len(self._parts):
            lengths = self._cluster.gather([(len, part) for part in self._parts])
        found = self._first_pass(lengths)
        if found.lengths != lengths:  # as where the partitions were cut by their size in bytes
            found = self._first_pass(found.lengths)
        self._layout = replace(layout, dtypes=common_dtypes(frame.columns.tolist(), found.described))
        self._census, self._checksums = found.census, found.checksums
        self._sample = self._joined(found.rows, sample_positions(self.n_rows, SAMPLE_ROWS, seed))

    @property
    def fingerprint(self) -> str:
        return digest(self._sample.table.names, self.n_rows, self._checksums)

    def _first_pass(self, lengths: list[int]) -> "_FirstPass":
        """It holds the sample and the census only if `lengths` proves right."""
        self._lengths, self._starts, self.n_rows = lengths, np.cumsum([0, *lengths]).tolist(), sum(lengths)
        if not self.n_rows:
            raise ValueError(f"X is empty: it has 0 rows and {self._layout.n_given} columns.")
        for role, columns in self._arrays.items():
            if len(columns[0]) != self.n_rows:
                raise ValueError(f"{role} has {len(columns[0]):,} values, and X has {self.n_rows:,} rows.")
        rows = _by_partition(sample_positions(self.n_rows, SAMPLE_ROWS, self.seed), lengths)
        tasks = [(some, *task) for some, task in zip(rows, self._tasks(), strict=True)]
        found: _FirstPass = self._cluster.reduce(
            partial(_inspect, self._layout, self.n_rows), None, tasks, add
        )
        return found

    def _tasks(self) -> list[tuple[Any, int, int, Arrays]]:
        """Each partition with its length, its first row's position and its part of the arrays."""
        return [
            (part, stop - start, start, self._arrays_at(slice(start, stop)))
            for part, (start, stop) in zip(self._parts, pairwise(self._starts), strict=True)
        ]

    def _arrays_at(self, rows: np.ndarray | slice) -> Arrays:
        return {role: tuple(column.take(rows) for column in some) for role, some in self._arrays.items()}

    def _joined(self, pieces: Sequence[pd.DataFrame], positions: np.ndarray) -> Block:
        frame = pd.concat([cast(p, self._layout.dtypes) for p in pieces if len(p)])
        return replace(self._layout.block(frame, self._arrays_at(positions), 0), index=positions)

    def take(self, positions: np.ndarray) -> Block:
        held = np.searchsorted(self._sample.index, positions).clip(max=len(self._sample) - 1)
        if np.array_equal(self._sample.index[held], positions):
            return self._sample.take(held)
        return self._joined(self._collect(self._parts, self._lengths, positions), positions)

    def _collect(self, parts: Sequence[Any], lengths: Sequence[int], positions: np.ndarray) -> list[Any]:
        """The rows at these rising positions, as a frame from each partition that has any."""
        starts = np.cumsum([0, *lengths[:-1]]).tolist()
        wanted = zip(parts, lengths, starts, _by_partition(positions, lengths), strict=True)
        return self._cluster.gather([(_take, *task) for task in wanted if len(task[-1])])

    def with_unused(self, block: Block) -> Block:
        names = [self._roles.names[place] for place in self._roles.unused]
        if not names:
            return block
        # Partitions that are cut by their size in bytes are cut elsewhere for these columns.
        parts = _partitions(self._whole[names])
        lengths = self._cluster.gather([(len, part) for part in parts])
        positions, order = np.unique(block.index, return_inverse=True)
        pieces = self._collect(parts, lengths, positions)
        dtypes = common_dtypes(names, [describe(piece) for piece in pieces])
        table = as_table(pd.concat([cast(piece, dtypes) for piece in pieces]).take(order))
        return replace(block, unused=readable_columns(table, range(len(names))))

    def _carrying(self, names: Sequence[Hashable]) -> Dataset:
        return PartitionedDataset(self._whole, self._roles, self._lazy, self.seed, names)

    def add_up(self, summarise: Callable[[Shared, Block], Summary], shared: Shared) -> Summary:
        tasks = [task for task, length in zip(self._tasks(), self._lengths, strict=True) if length]
        total: Summary = self._cluster.reduce(
            partial(_summarise, self._layout, summarise), shared, tasks, add
        )
        return total

    def census(self, features: Sequence[Any], gaps_only: Sequence[bool]) -> tuple[float, list[Any]] | None:
        return None if self._census is None else self._census.answer(features, gaps_only)


@dataclass(frozen=True, eq=False)
class _FirstPass:
    """All that the first reading finds out. Only `lengths` lists the empty partitions."""

    lengths: list[int]
    rows: list[pd.DataFrame]
    described: list[Description]
    census: Census | None
    checksums: Any = 0

    def __add__(self, other: "_FirstPass") -> "_FirstPass":
        census = self.census + other.census if self.census and other.census else self.census or other.census
        return _FirstPass(
            lengths=self.lengths + other.lengths,
            rows=self.rows + other.rows,
            described=self.described + other.described,
            census=census,
            checksums=self.checksums + other.checksums,
        )


def _inspect(
    layout: _Layout,
    total_rows: int,
    _: None,
    rows: np.ndarray,
    frame: pd.DataFrame,
    length: int,
    first: int,
    arrays: Arrays,
) -> _FirstPass:
    if len(frame) != length or not length:
        return _FirstPass([len(frame)], [], [], None)
    frame, described = _labelled(frame, first), describe(frame)
    alone = replace(layout, dtypes=common_dtypes(frame.columns.tolist(), [described]))
    block = alone.block(frame, arrays, first)
    return _FirstPass(
        lengths=[length],
        rows=[frame.take(rows)],
        described=[described],
        census=Census.of(block),
        checksums=checksums(block.table, first, total_rows),
    )


def _unchanged(frame: pd.DataFrame, length: int) -> pd.DataFrame:
    if len(frame) != length:
        raise ValueError(
            f"A partition of X had {length:,} rows and now has {len(frame):,};"
            " pass a frame that gives the same rows each time, such as X.persist()."
        )
    return frame


def _labelled(frame: pd.DataFrame, first_row: int) -> pd.DataFrame:
    """Files without an index each count their rows from 0. Read as one, they would count on."""
    index = frame.index
    if not isinstance(index, pd.RangeIndex) or (index.start, index.step, index.name) != (0, 1, None):
        return frame
    frame = frame.copy(deep=False)
    frame.index = index + first_row
    return frame


def _take(frame: pd.DataFrame, length: int, first_row: int, rows: np.ndarray) -> pd.DataFrame:
    return _labelled(_unchanged(frame, length), first_row).take(rows)


def _summarise(
    layout: _Layout,
    summarise: Callable[[Shared, Block], Summary],
    shared: Shared,
    frame: pd.DataFrame,
    length: int,
    first_row: int,
    arrays: Arrays,
) -> Summary:
    return summarise(shared, layout.block(_labelled(_unchanged(frame, length), first_row), arrays, first_row))
