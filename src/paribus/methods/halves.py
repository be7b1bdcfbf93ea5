"""Splitting rows into complementary halves, and finding those halves again in the X of a method."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal

import numpy as np

from paribus.data.fingerprint import canonical_floats
from paribus.data.rows import Block, Dataset, LocalDataset, Shared, Summary
from paribus.data.tables.base import scramble
from paribus.methods.study import Study

RowTest = Callable[[np.ndarray], np.ndarray]  # from positions in X to whether each is in a half

_COMPARED_COLUMNS = 256


@dataclass(frozen=True, eq=False)
class Halves:
    """Which rows each refit was fitted to."""

    first: np.ndarray  # bool (pairs, rows): the row is in the pair's first half
    column_checksums: np.ndarray  # (columns, 2): of each one's values in any order, and of their order
    # Stratified halves agree in their classes' shares, where samples do not. For each pair, (pairs, classes):
    # how far the logarithm of each class's weight would rise in the first half, and fall in the second.
    class_shifts: np.ndarray | None = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Halves) and np.array_equal(self.first, other.first)

    def __hash__(self) -> int:
        return hash(self.first.shape)

    def rows_of(self, data: Dataset) -> Literal["same", "reordered", "other"]:
        """Whether a table may have the rows that were split.

        One of the same length passes for the same unless its columns show another order, since they may have
        been rounded, or changed by a preparation. That does no harm to other rows: for them these halves are
        as random as any.
        """
        if data.n_rows != self.first.shape[1]:
            return "other"
        ours, theirs = self.column_checksums, data.add_up(_column_checksums, None)
        has_values = np.isin(ours[:, 0], theirs[:, 0])
        is_moved = has_values & ~np.isin(ours[:, 1], theirs[:, 1])
        return "reordered" if has_values.all() and is_moved.any() else "same"


def _column_checksums(_: None, block: Block) -> np.ndarray:
    sums = np.zeros((min(len(block.table.names), _COMPARED_COLUMNS), 2), np.uint64)
    for position in range(len(sums)):
        if (column := block.table.as_stored.try_read(position)) is not None:
            with np.errstate(over="ignore"):
                values = canonical_floats(column).astype(np.float32)  # as a copy of X may hold them
            sums[position] = scramble(values, 0).sum(), scramble(values, block.index).sum()
    return sums


def name_of_half(number: int) -> str:
    return f"half {'AB'[number % 2]} of pair {number // 2 + 1}"


def split_in_halves(
    rows: Block, pairs: int, units: np.ndarray, classes: np.ndarray | None, seed: int
) -> Halves:
    """Random halves of the units, each with half of every class.

    Parameters
    ----------
    units, classes : ndarray of shape (rows,)
        Codes from 0. The rows of a unit stay together.
    """
    random, n_units = np.random.default_rng(seed), units.max() + 1
    plain = np.array([random.permutation(n_units) % 2 == 0 for _ in range(pairs)])
    columns, weights = _column_checksums(None, rows), rows.weights_or_ones()
    if classes is None:
        return Halves(plain[:, units], columns)

    # A unit belongs with the rarest class that it holds, so that both halves get some of each.
    rarity = np.argsort(np.argsort(np.bincount(classes), kind="stable"))
    strata = np.full(n_units, len(rarity))
    np.minimum.at(strata, units, rarity[classes])
    stratified = np.empty_like(plain)
    for first in stratified:
        dealt = np.lexsort([random.random(n_units), strata])
        first[dealt] = (np.arange(n_units) + random.integers(2)) % 2 == 0

    totals = np.bincount(classes, weights)

    def imbalance(first: np.ndarray) -> np.ndarray:
        """(classes,): the first half's weight less the second's, as a share of both."""
        gaps = np.bincount(classes, np.where(first[units], weights, -weights))
        return np.asarray(gaps / np.where(totals > 0, totals, 1))

    shifts = [imbalance(first) - imbalance(even) for first, even in zip(plain, stratified, strict=True)]
    return Halves(stratified[:, units], columns, np.array(shifts))


def half_of(study: Study, halves: Halves | None, number: int, *, other: bool) -> Study:
    """The study of a refit's half of the rows, or of the `other`. Without `halves`, they are drawn anew."""
    pair, is_first = number // 2, (number % 2 == 0) != other
    holds: RowTest = partial(_in_random_half, study.seed + pair, is_first)
    if halves is not None:
        holds = (halves.first[pair] == is_first).take
    data = _subset(study.data, holds, study.seed + number)
    rows = data if study.rows is study.data else _subset(study.rows, holds, data.seed)
    return replace(study, data=data, rows=rows)


def _in_random_half(salt: int, is_first: bool, positions: np.ndarray) -> np.ndarray:
    return np.asarray((scramble(positions, salt) >= np.uint64(2**63)) == is_first)


def _subset(whole: Dataset, holds: RowTest, seed: int) -> Dataset:
    if whole.in_memory is None:
        return _PartitionedHalf(whole, holds, seed)
    return LocalDataset(_those_held(holds, whole.in_memory), seed)


class _PartitionedHalf(Dataset):
    """Those rows of a Dask frame that pass a test. They stay where they lie."""

    def __init__(self, whole: Dataset, holds: RowTest, seed: int) -> None:
        super().__init__(seed)
        self._whole, self._holds = whole, holds
        self._held = holds(np.arange(whole.n_rows))
        self.n_rows = int(self._held.sum())

    @property
    def fingerprint(self) -> str:
        return self._whole.fingerprint

    @cached_property
    def sample(self) -> Block:
        return _those_held(self._holds, self._whole.sample)

    def take(self, positions: np.ndarray) -> Block:
        return self._whole.take(np.flatnonzero(self._held)[positions])

    def add_up(self, summarise: Callable[[Shared, Block], Summary], shared: Shared) -> Summary:
        return self._whole.add_up(partial(_summarise_held, self._holds, summarise), shared)

    def with_unused(self, block: Block) -> Block:
        return self._whole.with_unused(block)

    def _carrying(self, names: Sequence[Hashable]) -> Dataset:
        return _PartitionedHalf(self._whole._carrying(names), self._holds, self.seed)


def _those_held(holds: RowTest, block: Block) -> Block:
    return block.take(np.flatnonzero(holds(block.index)))


def _summarise_held(
    holds: RowTest,
    summarise: Callable[[Shared, Block], Summary],
    shared: Shared,
    block: Block,
) -> Summary:
    half = _those_held(holds, block)
    if not len(half):  # engines take no empty block
        half = replace(block.take(slice(1)), weights=np.zeros(1))
    return summarise(shared, half)
