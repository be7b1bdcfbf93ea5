"""CatBoost's 64-bit keys for levels and their combinations, and a quick way to look them up."""

from collections.abc import Sequence

import numpy as np

from paribus.runtime.jit import kernel

MULTIPLIER = 0x4906BA494954CB65


def key_of(parts: Sequence[np.ndarray]) -> np.ndarray:
    """From columns of signed hashes, or of outcomes of conditions, to uint64 (rows,)."""
    keys = np.zeros(len(parts[0]), np.uint64)
    for part in parts:
        _extend(keys, np.require(part, np.float64, ["C", "W"]))
    return keys


@kernel
def _extend(keys: np.ndarray, part: np.ndarray) -> None:
    multiplier = np.uint64(MULTIPLIER)
    for row in range(len(keys)):
        keys[row] = multiplier * (keys[row] + multiplier * np.uint64(np.int64(part[row])))


class Lookup:
    """A number for each of some keys, and 0 for any other."""

    def __init__(self, keys: np.ndarray, numbers: np.ndarray) -> None:
        order = np.argsort(keys)
        # The largest possible key comes last, so that every search ends.
        self._keys = np.append(keys[order], np.uint64(2**64 - 1))
        self._numbers = np.append(numbers[order], 0).astype(np.float32)
        # Keys are spread evenly, so their leading bits say nearly where each lies.
        bits = min(len(keys).bit_length() + 4, 22)
        self._shift = np.uint64(64 - bits)
        counts = np.bincount((keys >> self._shift).astype(np.intp), minlength=2**bits)
        self._starts = (np.cumsum(counts) - counts).astype(np.uint32)

    def __call__(self, keys: np.ndarray) -> np.ndarray:
        """float32 (rows,)."""
        found = np.empty(len(keys), np.float32)
        _search(keys, self._keys, self._numbers, self._starts, self._shift, found)
        return found


@kernel
def _search(
    wanted: np.ndarray,
    keys: np.ndarray,
    numbers: np.ndarray,
    starts: np.ndarray,
    shift: np.uint64,
    found: np.ndarray,
) -> None:
    for row in range(len(wanted)):
        place = np.int64(starts[wanted[row] >> shift])
        while keys[place] < wanted[row]:
            place += 1
        found[row] = numbers[place] * (keys[place] == wanted[row])
