"""A Dask frame as a dataset: partitions are summarised where they lie, and only samples are collected."""

from collections.abc import Callable, Hashable, Mapping, Sequence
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
from paribus.data.roles import Roles
from paribus.data.rows import SAMPLE_ROWS, Block, Dataset, Summary, Tool, add, sample_positions
from paribus.data.tables import as_table
from paribus.runtime.cluster import Cluster

Sources = Mapping[str, tuple[Column, ...]]


def open_partitions(
    X: Any,
    arguments: Mapping[str, Any],
    find_roles: Callable[[Sequence[Hashable], Mapping[str, Any]], Roles],
    seed: int,
) -> tuple[Dataset, Sequence[Hashable], Roles]:
    """`arguments` holds names of columns, Dask series that are aligned with X, or arrays in memory."""
    names = as_table(pd.DataFrame(columns=X.columns)).names
    if not names:
        raise ValueError("X is empty: it has 0 columns.")
    lazy = {role: value for role, value in arguments.items() if isinstance(value, dd.Series | dd.DataFrame)}
    for role, value in arguments.items():
        _check_alignment(role, value, X)
    roles = find_roles(names, {**arguments, **{role: value._meta for role, value in lazy.items()}})

    named = {role: place for role, place in roles.sources.items() if isinstance(place, int)}
    kept = list(dict.fromkeys([*roles.given, *named.values()]))
    places = {role: [kept.index(place)] for role, place in named.items()}
    frame = X[[names[place] for place in kept]]
    for role, value in lazy.items():
        meta = _beside(frame._meta, value._meta, role)
        places[role] = list(range(frame.shape[1], meta.shape[1]))
        frame = dd.map_partitions(
            _beside, frame, value, role, meta=meta, enforce_metadata=False, align_dataframes=False
        )
    arrays = {role: s for role, s in roles.sources.items() if role not in places and not isinstance(s, int)}
    return (
        PartitionedDataset(frame, _Layout(len(roles.given), places, roles.start), arrays, seed),
        names,
        roles,
    )


def _check_alignment(role: str, value: Any, X: Any) -> None:
    if isinstance(value, dd.Series | dd.DataFrame) and value.npartitions != X.npartitions:
        raise ValueError(
            f"{role} has {value.npartitions} partitions, and X has {X.npartitions};"
            " make it a column of X, and pass its name."
        )
    in_pandas = isinstance(value, pd.Series | pd.DataFrame)
    if in_pandas and X.known_divisions and not value.index.is_monotonic_increasing:
        raise ValueError(
            f"{role} is matched to X by position, and Dask keeps X sorted by its index while {role} is not;"
            " make it a column of X, and pass its name."
        )


def _beside(frame: pd.DataFrame, values: pd.Series | pd.DataFrame, role: str) -> pd.DataFrame:
    if len(frame) + len(values) and not frame.index.equals(values.index):
        raise ValueError(
            f"{role} is not aligned with X: a partition of it has other rows, or another index;"
            " make it a column of X, and pass its name."
        )
    columns = enumerate(pd.DataFrame(values).items())
    return frame.assign(**{f"paribus {role} {number}": column for number, (_, column) in columns})


@dataclass(frozen=True, eq=False)
class _Layout:
    """How a partition becomes a block. The model's columns come first, in its order."""

    n_given: int
    places: Mapping[str, Sequence[int]]  # each role's columns
    start: float  # as in `Roles`
    dtypes: Sequence[Any] = ()

    def block(self, frame: pd.DataFrame, arrays: Sources, first_row: int) -> Block:
        table = as_table(cast(frame, self.dtypes))
        sources = {role: tuple(map(table.read, places)) for role, places in self.places.items()}
        return Roles(range(self.n_given), {**sources, **arrays}, self.start).block(table, first_row)


class PartitionedDataset(Dataset):
    def __init__(self, frame: Any, layout: _Layout, arrays: Sources, seed: int) -> None:
        self.seed, self._layout, self._arrays, self._cluster = seed, layout, arrays, Cluster()
        # Dask would merge partitions by how many columns are read, and so differently for each of these.
        with dask.config.set({"optimization.tune.active": False}):
            self._parts, indexes = frame.to_delayed(), frame.index.to_delayed()
        # The sample's places depend on the lengths, which for Parquet are known without reading a column.
        lengths = self._cluster.gather([(len, index) for index in indexes])
        if len(lengths) != len(self._parts):
            lengths = self._cluster.gather([(len, part) for part in self._parts])
        survey = self._survey(lengths)
        if survey.lengths != lengths:  # as where the partitions were cut by their size in bytes
            survey = self._survey(survey.lengths)
        self._layout = replace(layout, dtypes=common_dtypes(frame.columns.tolist(), survey.described))
        self._census = survey.census
        self._sample = self._joined(survey.rows, sample_positions(self.n_rows, SAMPLE_ROWS, seed))

    def _survey(self, lengths: list[int]) -> "_Survey":
        """It holds the sample and the census only if `lengths` proves right."""
        self._lengths, self._starts, self.n_rows = lengths, np.cumsum([0, *lengths]).tolist(), sum(lengths)
        if not self.n_rows:
            raise ValueError(f"X is empty: it has 0 rows and {self._layout.n_given} columns.")
        for role, columns in self._arrays.items():
            if len(columns[0]) != self.n_rows:
                raise ValueError(f"{role} has {len(columns[0]):,} values, and X has {self.n_rows:,} rows.")
        rows = self._by_partition(sample_positions(self.n_rows, SAMPLE_ROWS, self.seed))
        tasks = [(some, *task) for some, task in zip(rows, self._tasks(), strict=True)]
        survey: _Survey = self._cluster.reduce(partial(_inspect, self._layout), None, tasks, add)
        return survey

    def _tasks(self) -> list[tuple[Any, int, int, Sources]]:
        """Each partition with its length, its first row's position and its part of the arrays."""
        return [
            (part, stop - start, start, self._arrays_at(slice(start, stop)))
            for part, (start, stop) in zip(self._parts, pairwise(self._starts), strict=True)
        ]

    def _by_partition(self, positions: np.ndarray) -> list[np.ndarray]:
        pieces = np.split(positions, np.searchsorted(positions, self._starts[1:-1]))
        return [piece - start for piece, start in zip(pieces, self._starts, strict=False)]

    def _arrays_at(self, rows: np.ndarray | slice) -> Sources:
        return {role: tuple(column.take(rows) for column in some) for role, some in self._arrays.items()}

    def _joined(self, pieces: Sequence[pd.DataFrame], positions: np.ndarray) -> Block:
        frame = pd.concat([cast(p, self._layout.dtypes) for p in pieces if len(p)], ignore_index=True)
        return replace(self._layout.block(frame, self._arrays_at(positions), 0), index=positions)

    def draw(self, count: int, seed: int) -> Block:
        positions = sample_positions(self.n_rows, count, seed)
        held = np.searchsorted(self._sample.index, positions).clip(max=len(self._sample) - 1)
        if np.array_equal(self._sample.index[held], positions):
            return self._sample.take(held)
        wanted = zip(self._parts, self._lengths, self._by_partition(positions), strict=True)
        tasks = [(_take, part, length, rows) for part, length, rows in wanted if len(rows)]
        return self._joined(self._cluster.gather(tasks), positions)

    def add_up(self, summarise: Callable[[Tool, Block], Summary], tool: Tool) -> Summary:
        tasks = [task for task, length in zip(self._tasks(), self._lengths, strict=True) if length]
        total: Summary = self._cluster.reduce(partial(_summarise, self._layout, summarise), tool, tasks, add)
        return total

    def census(self, features: Sequence[Any], gaps_only: Sequence[bool]) -> tuple[float, list[Any]] | None:
        return None if self._census is None else self._census.answer(features, gaps_only)


@dataclass(frozen=True, eq=False)
class _Survey:
    """All that the first reading finds out. Only `lengths` lists the empty partitions."""

    lengths: list[int]
    rows: list[pd.DataFrame]
    described: list[Description]
    census: Census | None

    def __add__(self, other: "_Survey") -> "_Survey":
        census = self.census + other.census if self.census and other.census else self.census or other.census
        return _Survey(
            self.lengths + other.lengths, self.rows + other.rows, self.described + other.described, census
        )


def _inspect(
    layout: _Layout, _: None, rows: np.ndarray, frame: pd.DataFrame, length: int, first: int, arrays: Sources
) -> _Survey:
    if len(frame) != length or not length:
        return _Survey([len(frame)], [], [], None)
    described = describe(frame)
    alone = replace(layout, dtypes=common_dtypes(frame.columns.tolist(), [described]))
    census = Census.of(alone.block(frame, arrays, first))
    return _Survey([length], [frame.take(rows).reset_index(drop=True)], [described], census)


def _unchanged(frame: pd.DataFrame, length: int) -> pd.DataFrame:
    if len(frame) != length:
        raise ValueError(
            f"A partition of X had {length:,} rows and now has {len(frame):,};"
            " pass a frame that gives the same rows each time, such as X.persist()."
        )
    return frame


def _take(frame: pd.DataFrame, length: int, rows: np.ndarray) -> pd.DataFrame:
    return _unchanged(frame, length).take(rows).reset_index(drop=True)


def _summarise(
    layout: _Layout,
    summarise: Callable[[Tool, Block], Summary],
    tool: Tool,
    frame: pd.DataFrame,
    length: int,
    first_row: int,
    arrays: Sources,
) -> Summary:
    return summarise(tool, layout.block(_unchanged(frame, length), arrays, first_row))
