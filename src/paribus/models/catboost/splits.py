"""The tests that a CatBoost model makes, and the sets of levels that they come to."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from paribus.data.tables.base import scramble
from paribus.models.catboost.cbm import Above, Contents
from paribus.models.catboost.keys import Lookup, key_of
from paribus.models.catboost.levels import Codes, Encoder
from paribus.models.catboost.statistics import flipped_levels
from paribus.models.forest import Unreadable, expect

_MOST_CELLS = 200_000_000  # sets of levels times the levels in them


def conditions_of(contents: Contents) -> np.ndarray:
    """(tests, most): the tests that must be settled before each, padded with -1."""
    number_of = {test: number for number, test in enumerate(contents.tests)}
    own = [[number_of[test] for test in ctr.counts.conditions] for ctr in contents.ctrs]
    conditions = np.full((1 + len(own), max(map(len, own), default=0)), -1)
    for row, numbers in zip(conditions[1:], own, strict=True):
        row[: len(numbers)] = numbers
    return np.repeat(conditions, [len(contents.tests), *(len(ctr.borders) for ctr in contents.ctrs)], axis=0)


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


def settle(
    contents: Contents, test: np.ndarray, outcomes: np.ndarray, n_columns: int, levels: list[int]
) -> Splits:
    """For pairs of a test and the outcomes of its conditions, sorted by test. `levels` are the categories."""
    column, level_set = np.full((2, len(test)), -1)
    threshold, missing_left = np.zeros(len(test), np.float32), np.ones(len(test), bool)
    by_columns: dict[tuple[int, ...], list[_LevelSets]] = defaultdict(list)
    firsts = np.cumsum([len(contents.tests), *(len(ctr.borders) for ctr in contents.ctrs)])
    bounds = np.searchsorted(test, firsts)
    expect(bounds[-1] == len(test), "a split tests a feature that does not exist")
    for split, number in enumerate(test[: bounds[0]].tolist()):
        if isinstance(own := contents.tests[number], Above):
            column[split], threshold[split], missing_left[split] = own
        else:
            splits, key = np.array([split]), key_of([np.array([own.hash])])
            by_columns[own.column,].append(_LevelSets(splits, np.array([False]), splits, key))
    _check_size(int(np.diff(bounds) @ [len(ctr.counts.keys) for ctr in contents.ctrs]))
    for ctr, first, start, stop in zip(contents.ctrs, firsts, bounds, bounds[1:], strict=False):
        if start < stop:
            borders = np.array(ctr.borders, np.float32)[test[start:stop] - first]
            unseen, which, keys = flipped_levels(ctr, borders, outcomes[start:stop])
            sets = _LevelSets(np.arange(start, stop), unseen, start + which, keys)
            by_columns[ctr.counts.columns].append(sets)

    single = {j: Codes((j,), Lookup(np.zeros(0, np.uint64), np.zeros(0))) for j in levels}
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
        _, first, which = np.unique(
            packed.view(f"V{packed.shape[1]}")[:, 0], return_index=True, return_inverse=True
        )
        level_set[sets.splits] = sum(map(len, bits)) + which
        bits.append(packed[first])
    tables = [ctr.counts for ctr in contents.ctrs if not ctr.counts.conditions]
    training_keys = {counts.columns[0]: counts.keys for counts in tables if len(counts.columns) == 1}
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
    codes = Codes(columns, Lookup(keys, code[1:]))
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
