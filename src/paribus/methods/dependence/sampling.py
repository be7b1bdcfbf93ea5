"""Choosing rows for an estimate, and judging its error."""

import numpy as np

from paribus.data.rows import Block
from paribus.methods.grouping import with_total

_FEWEST_IN_STRATUM = 4
_ROWS_A_STRATUM = 12  # a smaller sample gets fewer strata
_LOWEST_LEVEL = -3
_KURTOSIS = 6  # twice that of a normal distribution


def influence_of(pool: Block, predictions: np.ndarray) -> np.ndarray:
    """Each row's influence on a mean, where a typical one's is about 1, from (trials, outputs, rows)."""
    weights = pool.weights_or_ones()
    distances = _distances(predictions)
    typical = distances.mean(axis=1, keepdims=True)
    return np.asarray(
        weights / weights.mean() * (1 + (distances / np.where(typical > 0, typical, 1)).max(axis=0))
    )


def has_heavy_tail(pool: Block, predictions: np.ndarray) -> bool:
    """Whether a few rows make much of the variance in any trial, so that a uniform sample may misjudge it."""
    squares = (_distances(predictions) * pool.weights_or_ones()) ** 2
    squares /= squares.max() or 1
    return bool(((squares**2).mean(axis=1) > _KURTOSIS * squares.mean(axis=1) ** 2).any())


def _distances(predictions: np.ndarray) -> np.ndarray:
    """(trials, rows): from the median; zero where that is only rounding."""
    distances = np.abs(predictions - np.median(predictions, axis=2, keepdims=True)).sum(axis=1)
    return np.where(distances > 1e-12 * np.abs(predictions).max(), distances, 0)


class StratifiedSample:
    """An order of a pool's rows, of which the first so many are always a stratified sample.

    A few rows with extreme predictions or weights can move a mean, and a uniform sample that lacks them would
    not know. So rows are stratified by their influence, in factors of 2, and each stratum is drawn from in
    proportion to it. The most extreme rows are then all taken.

    Parameters
    ----------
    pool : Block
    influence : ndarray of shape (rows,)
        Positive.
    pool_share : float
        The share of all rows that were drawn for the pool.
    fewest : int
        The smallest sample that will be taken.
    """

    def __init__(
        self, pool: Block, influence: np.ndarray, *, pool_share: float, fewest: int, seed: int
    ) -> None:
        self.pool, self._pool_share = pool, pool_share
        level = np.maximum(np.rint(np.log2(influence)), _LOWEST_LEVEL).astype(np.int8) - _LOWEST_LEVEL
        levels = np.flatnonzero(np.bincount(level))[-max(fewest // _ROWS_A_STRATUM, 1) :]
        self._stratum = np.searchsorted(levels, level).astype(np.int8)
        self._sizes = np.bincount(self._stratum)

        shuffled = np.random.default_rng(seed).permutation(len(pool))
        by_stratum = shuffled[np.argsort(self._stratum[shuffled], kind="stable")]
        rank = np.concatenate([np.arange(size) for size in self._sizes])
        # Strata take turns, each as often as its total influence says.
        turn = (rank + 0.5) / np.repeat(np.bincount(self._stratum, 2.0**level), self._sizes)
        self.order = by_stratum[np.argsort(np.where(rank < _FEWEST_IN_STRATUM, 0, turn), kind="stable")]

    @property
    def n_cells(self) -> int:
        return len(self._sizes) * self.pool.n_groups

    def cells(self, rows: np.ndarray) -> np.ndarray:
        """For some places in the pool, a number for each stratum and group."""
        return self._stratum[rows].astype(int) * self.pool.n_groups + self.pool.group_numbers()[rows]

    def expansion(self, count: int) -> np.ndarray:
        """For each of the first rows, how many of the pool it stands for."""
        strata = self._stratum[self.order[:count]]
        return np.asarray((self._sizes / np.bincount(strata))[strata])

    def degrees_of_freedom(self, count: int) -> int:
        return max(count - len(self._sizes), 1)

    def mean_and_error(
        self, count: int, weights: np.ndarray, moments: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The weighted mean of some values d and its standard error, each (1 + groups, ...).

        The sums are over the first `count` rows in each cell: `weights` (2, cells) holds those of w and w²,
        and `moments` (3, cells, ...) those of w d, w² d and w² d².
        """
        beyond = [1] * (moments.ndim - 2)

        def by_part(sums: np.ndarray) -> np.ndarray:
            """(1 + groups, strata, ...)."""
            return with_total(sums.reshape(len(self._sizes), -1, *sums.shape[1:]).swapaxes(0, 1))

        plain, squared = map(by_part, weights.reshape(2, -1, *beyond))
        first, cross, second = map(by_part, moments)
        drawn = np.bincount(self._stratum[self.order[:count]]).reshape(-1, *beyond)
        expansion = self._sizes.reshape(-1, *beyond) / drawn
        total = (expansion * plain).sum(axis=1, keepdims=True)
        total[total == 0] = np.nan
        mean = (expansion * first).sum(axis=1, keepdims=True) / total
        # Of each row's weighted deviation from the mean, which is zero outside the group.
        deviations, squares = first - mean * plain, second - 2 * mean * cross + mean**2 * squared
        variances = (squares - deviations**2 / drawn) / np.maximum(drawn - 1, 1)
        of_sample = (expansion * (expansion - 1) * drawn * variances).sum(axis=1)
        of_pool = (1 - self._pool_share) * (expansion * squares).sum(axis=1) * count / max(count - 1, 1)
        return mean[:, 0], np.sqrt(np.maximum(of_sample + of_pool, 0)) / total[:, 0]
