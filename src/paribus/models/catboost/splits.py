"""The tests that a CatBoost model makes, and the sets of levels that they come to."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from paribus.data.tables.base import scramble
from paribus.models.catboost.levels import Codes, Encoder
from paribus.models.catboost.statistics import Counts, Statistic, key_of, statistic_values
from paribus.models.forest import Unreadable, expect

_NAN_GOES_LEFT = {"AsIs": True, "AsFalse": True, "AsTrue": False}
_MOST_CELLS = 200_000_000  # sets of levels times the levels in them


class Above(NamedTuple):
    column: int
    border: float
    missing_left: bool


class IsLevel(NamedTuple):
    column: int
    hash: int


class StatisticAbove(NamedTuple):
    statistic: Statistic
    border: float


class Tests:
    """Numbers the distinct tests of a model as they are met. A true test leads right."""

    def __init__(self, dump: Mapping[str, Any]) -> None:
        features = dump["features_info"]
        self._floats, self._categories = (
            {feature["feature_index"]: feature for feature in features.get(kind) or ()}
            for kind in ("float_features", "categorical_features")
        )
        self._numbers: dict[Above | IsLevel | StatisticAbove, int] = {}
        counts = {name: Counts.of(table) for name, table in (dump.get("ctr_data") or {}).items()}
        ctrs = features.get("ctrs") or ()
        self.statistics = [self._statistic(ctr, counts[ctr["identifier"]]) for ctr in ctrs]
        # A split names its statistic only by its place among the borders of all features.
        self._first_border = sum(len(feature.get("borders") or ()) for feature in self._floats.values())
        self._first_border += sum(len(feature.get("values") or ()) for feature in self._categories.values())
        self._borders = [
            StatisticAbove(statistic, border)
            for statistic, ctr in zip(self.statistics, ctrs, strict=True)
            for border in ctr["borders"]
        ]

    def listed(self) -> list[Above | IsLevel | StatisticAbove]:
        return list(self._numbers)

    def number(self, split: Mapping[str, Any]) -> int:
        """Of a split, or of a condition within a statistic's key."""
        kind = split.get("split_type") or split["combination_element"]
        test: Above | IsLevel | StatisticAbove
        if kind in ("FloatFeature", "float_feature"):
            feature = self._floats[split["float_feature_index"]]
            missing_left = _NAN_GOES_LEFT[feature["nan_value_treatment"]]
            test = Above(feature["flat_feature_index"], split["border"], missing_left)
        elif kind in ("OneHotFeature", "cat_feature_exact_value"):
            test = IsLevel(self._column(split), (split["value"] + 2**31) % 2**32 - 2**31)
        elif kind == "OnlineCtr":
            test = self._borders[split["split_index"] - self._first_border]
            expect(test.border == split["border"], "a split is not among the borders of its statistic")
        else:
            raise Unreadable(f"CatBoost's {kind} splits are not known")
        return self._numbers.setdefault(test, len(self._numbers))

    def _column(self, element: Mapping[str, Any]) -> int:
        return int(self._categories[element["cat_feature_index"]]["flat_feature_index"])

    def _statistic(self, ctr: Mapping[str, Any], counts: Counts) -> Statistic:
        elements = ctr["elements"]
        categories = [e for e in elements if e["combination_element"] == "cat_feature_value"]
        expect(categories and elements[: len(categories)] == categories, "a statistic has no categories")
        return Statistic(
            columns=tuple(map(self._column, categories)),
            conditions=tuple(map(self.number, elements[len(categories) :])),
            keys=counts.keys,
            values=statistic_values(ctr, counts),
        )

    def conditions(self) -> np.ndarray:
        """(tests, most): the tests that must be settled before each, padded with -1."""
        own = [t.statistic.conditions if isinstance(t, StatisticAbove) else () for t in self._numbers]
        most = max(map(len, own), default=0)
        return np.array([[*some, *[-1] * (most - len(some))] for some in own], int).reshape(len(own), most)


@dataclass(frozen=True, eq=False)
class Splits:
    """Tests whose conditions are settled, as a `Forest` has them. Each array is (splits,)."""

    column: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    level_set: np.ndarray
    level_bits: np.ndarray
    encoder: Encoder


class _LevelSets(NamedTuple):
    """Some splits on the levels of the same columns."""

    splits: np.ndarray
    unseen_go_right: np.ndarray  # (splits,)
    # The levels that go the other way, as pairs of one of the splits and a level's key.
    flipped_in: np.ndarray
    flipped_keys: np.ndarray


def settle(tests: Tests, test: np.ndarray, outcomes: np.ndarray, n_columns: int, levels: list[int]) -> Splits:
    """For pairs of a test and the outcomes of its conditions, sorted by test. `levels` are the categories."""
    column, level_set = np.full((2, len(test)), -1)
    threshold, missing_left = np.zeros(len(test), np.float32), np.ones(len(test), bool)
    by_columns: dict[tuple[int, ...], list[_LevelSets]] = defaultdict(list)
    listed, cells = tests.listed(), 0
    bounds = np.searchsorted(test, np.arange(len(listed) + 1)).tolist()
    for own, start, stop in zip(listed, bounds, bounds[1:], strict=False):
        splits = np.arange(start, stop)
        if start == stop:
            continue
        if isinstance(own, Above):
            column[start], threshold[start], missing_left[start] = own
        elif isinstance(own, IsLevel):
            key = key_of([np.array([own.hash])])
            by_columns[own.column,].append(_LevelSets(splits, np.array([False]), splits, key))
        else:
            cells += len(splits) * len(own.statistic.keys)
            _check_size(cells)
            unseen, which, keys = own.statistic.flipped_levels(own.border, outcomes[splits])
            sets = _LevelSets(splits, np.full(len(splits), unseen), splits[which], keys)
            by_columns[own.statistic.columns].append(sets)

    single = {j: Codes((j,), pd.Index([], np.uint64), np.zeros(1, np.float32)) for j in levels}
    combined: list[Codes] = []
    bits: list[np.ndarray] = []
    for columns, parts in by_columns.items():
        sets = _LevelSets(*map(np.concatenate, zip(*parts, strict=True)))
        codes, goes_right = _code_levels(columns, sets)
        if len(columns) == 1:
            column[sets.splits], single[columns[0]] = columns[0], codes
        else:
            column[sets.splits] = n_columns + len(combined)
            combined.append(codes)
        packed = np.packbits(~goes_right, axis=1, bitorder="little")
        _, first, which = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], True, True)
        level_set[sets.splits] = sum(map(len, bits)) + which
        bits.append(packed[first])
    training_keys = {s.columns[0]: s.keys for s in tests.statistics if len(s.columns + s.conditions) == 1}
    encoder = Encoder(n_columns, single, combined, training_keys)
    return Splits(column, threshold, missing_left, level_set, _as_words(bits), encoder)


def _code_levels(columns: tuple[int, ...], sets: _LevelSets) -> tuple[Codes, np.ndarray]:
    """A code for each level, and (splits, codes) whether it goes right."""
    level, keys = pd.factorize(sets.flipped_keys)
    signatures = np.zeros(1 + len(keys), np.uint64)  # of the splits that flip each level; first, of none
    np.add.at(signatures, 1 + level, scramble(sets.flipped_in, 0))
    code, distinct = pd.factorize(signatures)
    _check_size(len(sets.splits) * len(distinct))
    flipped = np.zeros((len(sets.splits), len(distinct)), bool)
    flipped[np.searchsorted(sets.splits, sets.flipped_in), code[1 + level]] = True
    codes = Codes(columns, pd.Index(keys), np.roll(code, -1).astype(np.float32))
    return codes, flipped != sets.unseen_go_right[:, None]


def _check_size(cells: int) -> None:
    if cells > _MOST_CELLS:
        raise Unreadable("CatBoost's statistics of levels are too many to hold as sets")


def _as_words(bits: list[np.ndarray]) -> np.ndarray:
    """From blocks of rows of bytes, of any widths, to `Forest.level_bits`."""
    width = 4 * -(-max((block.shape[1] for block in bits), default=1) // 4)
    _check_size(width * sum(map(len, bits)))
    padded, first = np.zeros((sum(map(len, bits)), width), np.uint8), 0
    for block in bits:
        padded[first : first + len(block), : block.shape[1]] = block
        first += len(block)
    return padded.view("<u4")
