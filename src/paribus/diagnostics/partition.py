"""A tree that parts rows only where a feature's distribution demonstrably differs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from paribus.diagnostics.bins import frequent_bins
from paribus.diagnostics.evidence import BINS, Clue
from paribus.diagnostics.regression import FALSE_ALARM

_CUTS = np.array([0.04, 0.2, 0.4, 0.6, 0.8, 0.96])  # the tails get classes of their own
_CLASSES, _CANDIDATES, _WIDTH = 30, 8, BINS + 1


@dataclass(frozen=True, eq=False)
class Partition:
    """Nodes, each after its parent."""

    members: list[np.ndarray]  # each node's rows
    parents: list[int]
    splits: dict[int, tuple[int, int, int]]  # node: its input, the last bin to go left, and its left child
    information: np.ndarray  # (inputs,): in nats a row

    def leaves(self, inputs: np.ndarray) -> np.ndarray:
        """The node at which each case of `inputs` (inputs, cases) ends."""
        ends = np.zeros(inputs.shape[1], int)
        waiting = {0: np.arange(len(ends))}
        for node in range(len(self.members)):
            cases = waiting.pop(node)
            if node in self.splits:
                place, last, child = self.splits[node]
                left = inputs[place, cases] <= last
                waiting[child], waiting[child + 1] = cases[left], cases[~left]
            else:
                ends[cases] = node
        return ends


def _classes(y: np.ndarray, levels: bool) -> np.ndarray:
    """A few classes, numbered from 0 without gaps, from bins of levels or from numbers."""
    if levels:
        classes = frequent_bins(y, _CLASSES, 5)
    else:
        cuts = np.sort(y)[(_CUTS * len(y)).astype(int)]
        # A value that spans several cuts is a class apart from both its neighbours.
        classes = np.searchsorted(cuts, y) + np.searchsorted(cuts[1:][cuts[1:] == cuts[:-1]], y, "right")
    return (np.cumsum(np.bincount(classes) > 0) - 1)[classes]


def candidates(clues: Sequence[Clue], rows: np.ndarray, y: np.ndarray, levels: bool) -> dict[int, np.ndarray]:
    """The few clues most associated with y at these rows, each with rising bins for all its entries."""
    from scipy.special import chdtrc

    classes = _classes(y, levels)
    shares = np.bincount(classes) / len(y)
    statistics, freedom = np.zeros((2, len(clues)))
    tables = []
    for place, clue in enumerate(clues):
        cells = clue.coarse[rows] * len(shares) + classes
        table = np.bincount(cells, minlength=clue.width * len(shares)).reshape(clue.width, -1)
        sizes = table.sum(axis=1)
        statistics[place] = (table**2 @ (1 / shares)) @ (1 / np.maximum(sizes, 1)) - len(y)
        freedom[place] = max(int(np.count_nonzero(sizes) - 1) * (len(shares) - 1), 1)
        tables.append(table)
    # Putting levels in order fits their noise too, so only those with proven dependence take part.
    proven = chdtrc(freedom, np.maximum(statistics, 0)) < FALSE_ALARM / 100 / max(len(clues), 1)
    ranked = np.argsort((freedom - statistics) / np.sqrt(freedom), kind="stable")
    kept = [place for place in ranked if proven[place] or not clues[place].unordered][:_CANDIDATES]
    return {
        place: _line_up(tables[place])[clues[place].bins] if clues[place].unordered else clues[place].bins
        for place in kept
    }


def _line_up(table: np.ndarray) -> np.ndarray:
    """A rising bin for each row of a table of counts, along its first axis of correspondence."""
    sizes, shares = table.sum(axis=1), table.sum(axis=0) / table.sum()
    surprise = (table - np.outer(sizes, shares)) / np.sqrt(np.outer(np.maximum(sizes, 1), shares))
    scores = surprise @ np.linalg.eigh(surprise.T @ surprise)[1][:, -1] / np.sqrt(np.maximum(sizes, 1))
    order = np.argsort(scores, kind="stable")
    bins = np.empty(len(table), int)
    before = np.cumsum(sizes[order]) - sizes[order]
    bins[order] = np.arange(len(table)) if len(table) <= _WIDTH else before * BINS // sizes.sum()
    return bins


def grow(inputs: np.ndarray, y: np.ndarray, levels: bool, searched: int, most: int = 40) -> Partition:
    """At most `most` splits on `inputs` (inputs, rows), which were picked from `searched` columns."""
    from scipy.special import chdtri, xlogy

    count = len(y)
    tree = Partition([np.arange(count)], [0], {}, np.zeros(len(inputs)))
    entropy = xlogy(np.arange(count + 1), np.arange(count + 1))
    cells = inputs + _WIDTH * np.arange(len(inputs))[:, None]
    smallest = max(count // 100, 12)
    for node, rows in enumerate(tree.members):
        if len(rows) < max(3 * smallest, count // 20) or len(tree.splits) == most or not len(inputs):
            continue
        classes = _classes(y[rows], levels)
        width = classes.max() + 1
        counts = np.bincount(
            (cells[:, rows] * width + classes).ravel(), minlength=len(inputs) * _WIDTH * width
        )
        left = counts.reshape(len(inputs), _WIDTH, width).cumsum(axis=1)
        totals, sizes = left[0, -1], left.sum(axis=2)
        gains = (
            (entropy[left] + entropy[totals - left]).sum(axis=2) - entropy[sizes] - entropy[len(rows) - sizes]
        )
        gains -= entropy[totals].sum() - entropy[len(rows)]
        gains[np.minimum(sizes, len(rows) - sizes) < smallest] = 0
        place, last = divmod(int(gains.argmax()), _WIDTH)
        # Twice the gain is a G statistic. Neighbouring cuts are so alike that they count as a few tries.
        chance = FALSE_ALARM / 20 / max(searched, 1) if node == 0 else FALSE_ALARM / len(inputs)
        if width > 1 and 2 * gains[place, last] > chdtri(width - 1, chance):
            goes_left = inputs[place, rows] <= last
            tree.splits[node] = place, last, len(tree.members)
            tree.members.extend([rows[goes_left], rows[~goes_left]])
            tree.parents.extend([node, node])
            tree.information[place] += gains[place, last] / count
    return tree


def chances(tree: Partition, shares: np.ndarray, sizes: Sequence[float]) -> np.ndarray:
    """(nodes, events): the probabilities of events, from their `shares` of the nodes' `sizes` rows.

    A small node says little about a rare event, so it keeps its parent's figure unless its rows refute it.
    """
    from scipy.special import rel_entr

    found = np.clip(shares, 0, 1)
    for node, parent in enumerate(tree.parents):
        own, prior = found[node], np.clip(found[parent], 1e-9, 1 - 1e-9)
        surprise = sizes[node] * (rel_entr(own, prior) + rel_entr(1 - own, 1 - prior))
        found[node] = np.where(surprise > 3, own, found[parent])
    return found
