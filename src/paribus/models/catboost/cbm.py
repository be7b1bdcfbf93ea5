"""CatBoost's binary format, which takes a fraction of the time that writing and parsing its JSON does.

After the mark "CBM1" comes a FlatBuffer with the trees and features. A model with target statistics then has
the number of their tables, and a FlatBuffer for each. Every FlatBuffer follows its length. The fields are
those of `model.fbs`, `features.fbs` and `ctr_data.fbs` in CatBoost's source, and are found by their numbers.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from struct import unpack_from
from typing import Any, NamedTuple

import numpy as np

from paribus.models.forest import expect

_KINDS = ("Borders", "Buckets", "BinarizedTargetMeanValue", "FloatTargetMeanValue", "Counter", "FeatureFreq")
_NAN_AS_TRUE = 2
_BORDER = np.dtype([("feature", "<i4"), ("border", "<f4")])
_LEVEL = np.dtype([("feature", "<i4"), ("hash", "<i4")])
_SLOT = np.dtype([("key", "<u8"), ("row", "<u4")])
_MEAN = np.dtype([("sum", "<f4"), ("count", "<i4")])
_EMPTY_SLOT = np.uint64(2**64 - 1)


class Above(NamedTuple):
    column: int
    border: float
    missing_left: bool


class IsLevel(NamedTuple):
    column: int
    hash: int


@dataclass(frozen=True, eq=False)
class Counts:
    """What training recorded under each key. A key is made of some categories, then of some conditions."""

    kind: str
    columns: tuple[int, ...]
    conditions: tuple[Above | IsLevel, ...]
    keys: np.ndarray  # uint64 (entries,)
    totals: np.ndarray  # (entries + 1, counts); the last row, of zeros, is for any other key
    denominator: int


@dataclass(frozen=True, eq=False)
class Ctr:
    """One statistic of a table of counts, with the borders at which it is split."""

    counts: Counts
    target: int  # which class, or which border of the target
    prior_numerator: float
    prior_denominator: float
    shift: float
    scale: float
    borders: list[float]


@dataclass(frozen=True, eq=False)
class Contents:
    # A split is a place among these tests, and then among the borders of the statistics.
    tests: list[Above | IsLevel]
    ctrs: list[Ctr]
    splits: np.ndarray  # of each tree in turn: one a level if they are symmetric, and else one a node
    tree_sizes: np.ndarray
    leaves: np.ndarray  # (leaves, margins)
    # Where the trees are not symmetric, (nodes, 2): how far on each child lies; 0 for the node's own leaf.
    steps: np.ndarray
    leaf_of_node: np.ndarray


class _Table:
    """A table within a FlatBuffer. A field that has its default value is absent."""

    def __init__(self, data: bytes, pointer: int) -> None:
        self._data = data
        self._start = start = self._follow(pointer)
        layout = start - unpack_from("<i", data, start)[0]
        self._offsets = unpack_from(f"<{unpack_from('<H', data, layout)[0] // 2 - 2}H", data, layout + 4)

    def _follow(self, pointer: int) -> int:
        return int(pointer + unpack_from("<I", self._data, pointer)[0])

    def _place(self, field: int) -> int:
        offset = self._offsets[field] if field < len(self._offsets) else 0
        return offset and self._start + offset

    def _vector(self, field: int) -> tuple[int, int]:
        """Where its items start, and how many there are."""
        if not (place := self._place(field)):
            return 0, 0
        start = self._follow(place)
        return start + 4, unpack_from("<I", self._data, start)[0]

    def scalar(self, field: int, code: str, default: Any = 0) -> Any:
        place = self._place(field)
        return unpack_from(f"<{code}", self._data, place)[0] if place else default

    def array(self, field: int, dtype: Any) -> np.ndarray:
        start, count = self._vector(field)
        return np.frombuffer(self._data, dtype, count, start)

    def table(self, field: int) -> "_Table":
        expect(self._place(field), "a part is absent")
        return _Table(self._data, self._place(field))

    def tables(self, field: int) -> list["_Table"]:
        start, count = self._vector(field)
        return [_Table(self._data, start + 4 * item) for item in range(count)]


class _Features:
    """CatBoost numbers its numeric and its categorical features apart."""

    def __init__(self, trees: _Table) -> None:
        self._columns = {own.scalar(0, "i", -1): own.scalar(1, "i", -1) for own in trees.tables(4)}
        self._numeric: dict[int, tuple[int, bool]] = {}
        self.tests: list[Above | IsLevel] = []
        for feature in trees.tables(5):
            number = feature.scalar(1, "i", -1)
            self._numeric[number] = feature.scalar(2, "i", -1), feature.scalar(5, "b") != _NAN_AS_TRUE
            self.tests += [self._above(number, border) for border in feature.array(3, "<f4").tolist()]
        for feature in trees.tables(6):
            column = self._columns[feature.scalar(0, "i", -1)]
            self.tests += [IsLevel(column, level) for level in feature.array(1, "<i4").tolist()]

    def _above(self, number: int, border: float) -> Above:
        column, missing_left = self._numeric[number]
        return Above(column, border, missing_left)

    def describe(self, base: _Table) -> tuple[str, tuple[int, ...], tuple[Above | IsLevel, ...]]:
        """The kind, categories and conditions by which a statistic finds its counts."""
        combination = base.table(0)
        columns = tuple(self._columns[number] for number in combination.array(0, "<i4").tolist())
        borders = [self._above(*test) for test in combination.array(1, _BORDER).tolist()]
        levels = [IsLevel(self._columns[j], level) for j, level in combination.array(2, _LEVEL).tolist()]
        return _KINDS[base.scalar(1, "b")], columns, (*borders, *levels)


def parse(data: bytes) -> Contents:
    expect(data[:4] == b"CBM1", "they do not begin as a CatBoost model does")
    size, start = _read_size(data, 4)
    trees = _Table(data, start).table(1)
    features, used = _Features(trees), trees.tables(7)
    counts = {}
    for table in _count_tables(data, start + size) if used else ():
        name = features.describe(table.table(0))
        counts[name] = _read_counts(table, *name)
    ctrs = []
    for feature in used:
        ctr = feature.table(0)
        ctrs.append(
            Ctr(
                counts=counts[features.describe(ctr.table(0))],
                target=ctr.scalar(1, "i"),
                prior_numerator=ctr.scalar(2, "f"),
                prior_denominator=ctr.scalar(3, "f", 1),
                shift=ctr.scalar(4, "f"),
                scale=ctr.scalar(5, "f", 1),
                borders=feature.array(1, "<f4").tolist(),
            )
        )
    n_margins = trees.scalar(0, "i")
    return Contents(
        tests=features.tests,
        ctrs=ctrs,
        splits=trees.array(1, "<i4").astype(int),
        tree_sizes=trees.array(2, "<i4").astype(int),
        leaves=trees.array(8, "<f8").reshape(-1, n_margins),
        steps=trees.array(10, ("<u2", 2)).astype(int),
        leaf_of_node=trees.array(11, "<u4").astype(int) // n_margins,
    )


def _read_size(data: bytes, place: int) -> tuple[int, int]:
    """A size, and the place after it. One that needs 64 bits follows the largest that 32 can hold."""
    (size,) = unpack_from("<I", data, place)
    return (size, place + 4) if size < 2**32 - 1 else (unpack_from("<Q", data, place + 4)[0], place + 12)


def _count_tables(data: bytes, place: int) -> Iterator[_Table]:
    count, place = _read_size(data, place)
    for _ in range(count):
        size, place = _read_size(data, place)
        yield _Table(data, place)
        place += size


def _read_counts(
    table: _Table, kind: str, columns: tuple[int, ...], conditions: tuple[Above | IsLevel, ...]
) -> Counts:
    slots, blob = table.array(1, np.uint8).view(_SLOT), table.array(2, np.uint8)
    slots = slots[slots["key"] != _EMPTY_SLOT]
    if kind.endswith("MeanValue"):
        rows = np.column_stack([blob.view(_MEAN)["sum"], blob.view(_MEAN)["count"]])
    else:
        rows = blob.view("<i4").reshape(-1, table.scalar(4, "i") if kind in ("Borders", "Buckets") else 1)
    totals = np.zeros((len(slots) + 1, rows.shape[1]))
    totals[:-1] = rows[slots["row"]]
    return Counts(kind, columns, conditions, np.array(slots["key"]), totals, table.scalar(3, "i"))
