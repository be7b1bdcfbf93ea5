"""Evaluating a forest's tests on a block of rows."""

from collections.abc import Iterator
from math import prod
from typing import cast

import numpy as np
from numpy.typing import DTypeLike

from paribus.engines.trees.kernels import bitsets as kernels
from paribus.engines.trees.kernels.bitsets import Tests
from paribus.engines.trees.kernels.vectors import ROWS, WORDS
from paribus.engines.trees.traversal import Scratch

_SEARCHED_BYTES = 640  # of a column's thresholds, beyond which a binary search beats comparing with each
_TRANSPOSED_CELLS = 65_536  # at a time, which then stay in the cache
# Work is measured in the sets of one block's rows that are counted.
_TASK_SETS = 2_000_000  # in one task: about 30 ms
THREADED_SETS = 100_000  # the fewest that are worth threads


def blocks(task: slice, most: int = ROWS) -> Iterator[slice]:
    """The task's rows, no more at a time than a mask holds."""
    return (slice(first, min(first + most, task.stop)) for first in range(task.start, task.stop, most))


def split_rows(n_rows: int, sets: int) -> list[slice]:
    """Tasks of whole blocks that cost `sets` each. They do not depend on the threads, so no sum does."""
    n_blocks = -(-n_rows // ROWS)
    if n_blocks * sets < THREADED_SETS:
        return [slice(0, n_rows)]
    step = ROWS * int(np.clip(_TASK_SETS // sets, 1, -(-n_blocks // 8)))
    return [slice(first, min(first + step, n_rows)) for first in range(0, n_rows, step)]


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    skip = -raw.ctypes.data % 64
    return raw[skip : skip + size].view(dtype).reshape(shape)


def row_sets(count: int) -> np.ndarray:
    return aligned((count, WORDS), np.int64)


def _rounded_down(tests: Tests, dtype: np.dtype) -> Tests:
    """With thresholds of this dtype, which divide its values as they did before."""
    if dtype == tests.threshold.dtype:
        return tests
    with np.errstate(over="ignore"):
        nearest = tests.threshold.astype(dtype)
        lower = np.nextafter(nearest, dtype.type(-np.inf))
    return tests._replace(threshold=np.where(nearest > tests.threshold, lower, nearest))


class Masks:
    """One thread's masks of up to ROWS rows: those of their own values, then those of swapped values.

    Mask 0 holds the rows that exist. What the others say of further rows means nothing.
    """

    def __init__(self, tests: Tests) -> None:
        self._tests = tests
        self._has_levels = bool((tests.level_set[1:] >= 0).any())
        self._n_thresholds = tests.numeric_ends - tests.starts[:-1]
        self._by_code = row_sets(32 * tests.level_bits.shape[1] + 2)
        self._present = np.zeros(tests.level_bits.shape[1] + 1, np.int64)
        self._places = np.empty(ROWS, np.int64)
        self._everything = np.arange(len(tests.columns))
        self._by_dtype: dict[np.dtype, tuple[Tests, np.ndarray]] = {}
        self._n_rows = 0
        self.sets = row_sets(2 * len(tests.threshold))
        self.spare = row_sets(1)

    @classmethod
    def of(cls, scratch: Scratch, tests: Tests) -> "Masks":
        """The calling thread's own."""
        if "masks" not in scratch:
            scratch["masks"] = cls(tests)
        return cast(Masks, scratch["masks"])

    def fill(self, rows: np.ndarray) -> np.ndarray:
        """For all tests, from (rows, columns)."""
        if len(rows) != self._n_rows:
            self._n_rows = len(rows)
            self.sets[0] = np.packbits(np.arange(ROWS) < len(rows), bitorder="little").view("<i8")
        self._evaluate(rows.T, self._tests.columns, self._everything, self.sets)
        return self.sets

    def fill_swapped(self, values: np.ndarray, columns: np.ndarray) -> None:
        """For the tests of some columns that have any, from (columns, rows)."""
        chosen = self._tests.columns.searchsorted(columns)
        self._evaluate(
            values, self._everything[: len(chosen)], chosen, self.sets[len(self._tests.threshold) :]
        )

    def _evaluate(self, values: np.ndarray, lines: np.ndarray, chosen: np.ndarray, sets: np.ndarray) -> None:
        n_lines, n_rows = values.shape
        if values.dtype not in self._by_dtype or len(self._by_dtype[values.dtype][1]) < n_lines:
            tile = aligned((n_lines, ROWS + 16), values.dtype)  # padded to keep lines in different cache sets
            self._by_dtype[values.dtype] = _rounded_down(self._tests, values.dtype), tile
        tests, tile = self._by_dtype[values.dtype]
        step = (
            max(_TRANSPOSED_CELLS // n_lines, 128)
            if n_lines and values.strides[1] > values.itemsize
            else ROWS
        )
        for some in blocks(slice(0, n_rows), step):
            tile[:n_lines, some] = values[:, some]
        many = self._n_thresholds[chosen] > _SEARCHED_BYTES // tile.itemsize
        if (few := ~many).any():
            kernels.compare_masks(tile, lines[few], chosen[few], n_rows, tests, sets)
        if not few.all():
            kernels.search_masks(tile, lines[many], chosen[many], n_rows, tests, sets, self._places)
        if self._has_levels:
            kernels.fill_level_masks(tile, lines, chosen, n_rows, tests, sets, self._by_code, self._present)


def masks_of_points(tests: Tests, points: np.ndarray) -> np.ndarray:
    """(tests, words) for any number of points (points, columns), with a word to spare."""
    masks = Masks(tests)
    found = np.zeros((len(tests.threshold), len(points) // 64 + 1), np.int64)
    for first in range(0, len(points), ROWS):
        words = found[:, first // 64 : first // 64 + WORDS]
        words[:] = masks.fill(points[first : first + ROWS])[: len(found), : words.shape[1]]
    return found
