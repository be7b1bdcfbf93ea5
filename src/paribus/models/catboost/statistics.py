"""CatBoost's target statistics, as sets of levels.

A statistic is looked up by a key made of the hashes of one or more categories, and then of some conditions,
such as ``age > 30``. Once the conditions are settled, a split on it sends a fixed set of levels each way.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from paribus.models.forest import Unreadable

_MULTIPLIER = 0x4906BA494954CB65
_INVERSE = pow(_MULTIPLIER, -1, 2**64)
_EMPTY_SLOT = 2**64 - 1


def key_of(parts: Sequence[np.ndarray]) -> np.ndarray:
    """CatBoost's key for some signed hashes and outcomes of conditions, in arithmetic modulo 2**64."""
    key = np.zeros(np.shape(parts[0]), np.uint64)
    for part in parts:
        key += np.asarray(part).astype(np.int64).view(np.uint64) * np.uint64(_MULTIPLIER)
        key *= np.uint64(_MULTIPLIER)
    return key


def _divided(keys: np.ndarray, times: int) -> np.ndarray:
    """Undo multiplications, as an odd multiplier allows."""
    return keys * np.uint64(pow(_INVERSE, times, 2**64))


@dataclass(frozen=True, eq=False)
class Counts:
    """What training recorded under each key."""

    keys: np.ndarray  # uint64 (entries,)
    totals: np.ndarray  # (entries + 1, counts); the last row, of zeros, is for any other key
    denominator: float

    @classmethod
    def of(cls, table: Mapping[str, Any]) -> "Counts":
        stride, cells = table["hash_stride"], table["hash_map"]
        keys = np.array([int(key) for key in cells[::stride]], np.uint64)
        totals = np.array([[*cells[k::stride], 0] for k in range(1, stride)], np.float64).T
        filled = keys != np.uint64(_EMPTY_SLOT)
        return cls(keys[filled], totals[np.append(filled, True)], table["counter_denominator"])


@dataclass(frozen=True, eq=False)
class Statistic:
    columns: tuple[int, ...]  # its categories, by their positions in the table
    conditions: tuple[int, ...]  # the numbers of the tests whose outcomes follow them in the key
    keys: np.ndarray  # uint64 (entries,)
    values: np.ndarray  # float32 (entries + 1,); the last is for any other key

    def flipped_levels(self, border: float, outcomes: np.ndarray) -> tuple[bool, np.ndarray, np.ndarray]:
        """Whether unseen levels lie above a border, and the levels that lie on the other side.

        Each of `outcomes` holds one outcome of every condition, as its bits. The levels come as pairs of an
        index into `outcomes` and the key of the categories alone.
        """
        above = self.values > np.float32(border)
        keys = self.keys[above[:-1] != above[-1]]
        if not self.conditions:
            return bool(above[-1]), np.zeros(len(keys), int), keys
        # A key is linear in its parts, so the conditions can be taken out. For a key that was made with other
        # outcomes this gives one that no level has.
        conditions = key_of([outcomes >> bit & 1 for bit in range(len(self.conditions))])
        keys = _divided(keys - conditions[:, None], len(self.conditions))
        possible = np.ones(keys.shape, bool)
        if len(self.columns) == 1:  # only then can those be told, by a hash of over 32 bits
            hashes = _divided(keys, 2).view(np.int64)
            possible = hashes == hashes.astype(np.int32)
        return bool(above[-1]), np.nonzero(possible)[0], keys[possible]


def statistic_values(ctr: Mapping[str, Any], counts: Counts) -> np.ndarray:
    """For each row of the counts, in float32 and in CatBoost's order of operations."""
    kind, totals, target = ctr["ctr_type"], counts.totals, ctr["target_border_idx"]
    if kind in ("Counter", "FeatureFreq"):
        good, total = totals[:, 0], np.array(counts.denominator)
    elif kind in ("BinarizedTargetMeanValue", "FloatTargetMeanValue"):
        good, total = totals[:, 0], totals[:, 1]
    elif kind == "Buckets":
        good, total = totals[:, target], totals.sum(axis=1)
    elif kind == "Borders":
        good, total = totals[:, target + 1 :].sum(axis=1), totals.sum(axis=1)
    else:
        raise Unreadable(f"CatBoost's statistic {kind} is not known")
    numerator = good.astype(np.float32) + np.float32(ctr["prior_numerator"])
    denominator = total.astype(np.float32) + np.float32(ctr["prior_denomerator"])  # as CatBoost spells it
    with np.errstate(divide="ignore", invalid="ignore"):
        return (numerator / denominator + np.float32(ctr["shift"])) * np.float32(ctr["scale"])
