"""CatBoost's target statistics, as sets of levels.

A statistic is looked up by a key made of the hashes of one or more categories, and then of some conditions,
such as ``age > 30``. Once the conditions are settled, a split on it sends a fixed set of levels each way.
"""

import numpy as np

from paribus.models.catboost.cbm import Ctr
from paribus.models.catboost.keys import MULTIPLIER, key_of

_INVERSE = pow(MULTIPLIER, -1, 2**64)


def statistic_values(ctr: Ctr) -> np.ndarray:
    """For each row of the counts, in float32 and in CatBoost's order of operations."""
    kind, totals = ctr.counts.kind, ctr.counts.totals
    if kind in ("Counter", "FeatureFreq"):
        part, total = totals[:, 0], np.array(ctr.counts.denominator)
    elif kind == "Buckets":
        part, total = totals[:, ctr.target], totals.sum(axis=1)
    elif kind == "Borders":
        part, total = totals[:, ctr.target + 1 :].sum(axis=1), totals.sum(axis=1)
    else:
        part, total = totals[:, 0], totals[:, 1]
    numerator = part.astype(np.float32) + np.float32(ctr.prior_numerator)
    denominator = total.astype(np.float32) + np.float32(ctr.prior_denominator)
    with np.errstate(divide="ignore", invalid="ignore"):
        return (numerator / denominator + np.float32(ctr.shift)) * np.float32(ctr.scale)


def flipped_levels(
    ctr: Ctr, borders: np.ndarray, outcomes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For splits at some borders, each with an outcome of every condition as the bits of a number.

    It gives whether unseen levels lie above each border, and the levels that lie on the other side, as pairs
    of a split and the key of the categories alone.
    """
    above = statistic_values(ctr) > borders[:, None]
    split, entry = np.nonzero(above[:, :-1] != above[:, -1:])
    keys, n_conditions = ctr.counts.keys[entry], len(ctr.counts.conditions)
    if n_conditions:
        # A key is linear in its parts, so the conditions can be taken out. For a key that was made with other
        # outcomes this gives one that no level has.
        conditions = key_of([outcomes >> bit & 1 for bit in range(n_conditions)])
        keys = _divided(keys - conditions[split], n_conditions)
        if len(ctr.counts.columns) == 1:  # only then can those be told, by a hash of over 32 bits
            hashes = _divided(keys, 2).view(np.int64)
            possible = hashes == hashes.astype(np.int32)
            split, keys = split[possible], keys[possible]
    return above[:, -1], split, keys


def _divided(keys: np.ndarray, times: int) -> np.ndarray:
    """Undo multiplications, as an odd multiplier allows."""
    return keys * np.uint64(pow(_INVERSE, times, 2**64))
