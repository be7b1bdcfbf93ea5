"""Splitting rows into complementary halves."""

import numpy as np

from paribus.methods.replicates import Split


def split_in_halves(
    pairs: int, units: np.ndarray, classes: np.ndarray | None, weights: np.ndarray, seed: int
) -> Split:
    """Random halves of the units, each with half of every class.

    Parameters
    ----------
    units, classes : ndarray of shape (rows,)
        Codes from 0. The rows of a unit stay together.
    """
    random, n_units = np.random.default_rng(seed), units.max() + 1
    plain = np.array([random.permutation(n_units) % 2 == 0 for _ in range(pairs)])
    if classes is None:
        return Split(plain[:, units])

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

    shifts = [imbalance(free) - imbalance(held) for free, held in zip(plain, stratified, strict=True)]
    return Split(stratified[:, units], np.array(shifts))
