"""Counting the pairs of rows that a survival model puts in the right order, in n log n steps."""

import numpy as np

from paribus.runtime.jit import helper, kernel


def concordant_pairs(
    events: np.ndarray, times: np.ndarray, risks: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """For each row, the weight of the rows with which it is concordant. Equal risks count half.

    A pair is concordant if one row has its event while the other still lives, and has the higher risk.
    """
    # A row that is censored outlives an event at the same time.
    ends = 2 * np.unique(times, return_inverse=True)[1] + ~events
    ranks = np.unique(risks, return_inverse=True)[1]
    outliving = _later_and_lower(ends, ranks, weights)
    outlived = _later_and_lower(-ends, ranks.max() - ranks, weights * events)
    return outliving * events + outlived


def _later_and_lower(ends: np.ndarray, ranks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    found = np.empty(len(ends))
    _sweep(np.argsort(-ends), ends, ranks, weights, np.zeros(len(ends) + 1), found)
    return found


@kernel
def _sweep(
    order: np.ndarray,
    ends: np.ndarray,
    ranks: np.ndarray,
    weights: np.ndarray,
    tree: np.ndarray,
    out: np.ndarray,
) -> None:
    """From the last end to the first, with the weights of the later rows by rank in a Fenwick tree."""
    added = 0
    for row in order:
        while ends[order[added]] > ends[row]:
            node = ranks[order[added]] + 1
            while node < len(tree):
                tree[node] += weights[order[added]]
                node += node & -node
            added += 1
        out[row] = (_total_below(tree, ranks[row]) + _total_below(tree, ranks[row] + 1)) / 2


@helper
def _total_below(tree: np.ndarray, rank: int) -> float:
    total = 0.0
    while rank > 0:
        total += tree[rank]
        rank -= rank & -rank
    return total
