"""Evaluating a forest's tests on a block of rows."""

import numpy as np

from paribus.engines.trees.kernels import bitsets as kernels
from paribus.engines.trees.kernels.bitsets import Tests, aligned, row_sets
from paribus.engines.trees.kernels.vectors import ROWS, WORDS


class Masks:
    """One thread's room for the masks of up to ROWS rows. Mask 0 holds the rows that exist."""

    def __init__(self, tests: Tests, dtype: np.dtype, n_columns: int) -> None:
        with np.errstate(over="ignore"):
            threshold = tests.threshold.astype(dtype)
            # Rounded down, a threshold divides float32 values as it did before.
            lower = np.nextafter(threshold, dtype.type(-np.inf))
        self._tests = tests._replace(threshold=np.where(threshold > tests.threshold, lower, threshold))
        self._has_levels = bool((tests.level_set[1:] >= 0).any())
        self._by_code = row_sets(32 * tests.level_bits.shape[1] + 2)
        self._present = np.zeros(tests.level_bits.shape[1] + 1, np.int64)
        self._everything = np.arange(len(tests.columns))
        self._tile = aligned((n_columns, ROWS + 16), dtype)  # padded to keep columns in different cache sets
        self._n_rows = 0
        self.sets = row_sets(len(tests.threshold))
        self.spare = row_sets(1)

    def fill(self, rows: np.ndarray) -> np.ndarray:
        """For all tests, from (rows, columns)."""
        return self._evaluate(rows.T, self._tests.columns, self._everything)

    def fill_columns(self, values: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """For the tests of some columns that have any, from (columns, rows)."""
        return self._evaluate(values, np.arange(len(columns)), np.searchsorted(self._tests.columns, columns))

    def _evaluate(self, values: np.ndarray, lines: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        n_rows = values.shape[1]
        self._tile[: len(values), :n_rows] = values
        if n_rows != self._n_rows:
            self._n_rows = n_rows
            self.sets[0] = np.packbits(np.arange(ROWS) < n_rows, bitorder="little").view("<i8")
        given = (self._tile, lines, chosen, n_rows, self._tests, self.sets)
        kernels.fill_masks(*given)
        if self._has_levels:
            kernels.fill_level_masks(*given, self._by_code, self._present)
        return self.sets


def masks_of_points(tests: Tests, points: np.ndarray) -> np.ndarray:
    """(tests, words) for any number of points (points, columns), with a word to spare."""
    masks = Masks(tests, points.dtype, points.shape[1])
    found = np.zeros((len(tests.threshold), len(points) // 64 + 1), np.int64)
    for first in range(0, len(points), ROWS):
        words = found[:, first // 64 : first // 64 + WORDS]
        words[:] = masks.fill(points[first : first + ROWS])[:, : words.shape[1]]
    return found
