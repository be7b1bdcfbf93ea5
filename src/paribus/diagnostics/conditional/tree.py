"""A tree that splits rows only where a feature's distribution demonstrably differs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from paribus.diagnostics.bins import frequent_bins
from paribus.diagnostics.conditional.predictors import BINS, FALSE_ALARM, Cases, Predictor, TrainingSet
from paribus.diagnostics.conditional.regression import LinearIndex

# A number is cut into classes at these quantiles, so that the tree sees any change in its distribution.
_CUTS = np.array([0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97])
_MOST_CLASSES, _MOST_INPUTS, _MOST_LEAVES = 30, 6, 40


@dataclass(frozen=True, eq=False)
class _Inputs:
    """What the tree splits on: rising bins of a few predictors, and last those of any linear index."""

    bins: dict[Predictor, np.ndarray]
    index: LinearIndex | None
    cuts: np.ndarray  # of the index

    def __len__(self) -> int:
        return len(self.bins) + (self.index is not None)

    def __call__(self, cases: Cases) -> np.ndarray:
        """(cases, inputs)."""
        columns = [bins[cases(predictor)] for predictor, bins in self.bins.items()]
        if self.index is not None:
            columns.append(np.searchsorted(self.cuts, self.index(cases)))
        return np.array(columns, np.float32).T


@dataclass(frozen=True, eq=False)
class Tree:
    """The nodes of a tree, each after its parent. With no split, there is only the root."""

    training: TrainingSet
    inputs: _Inputs
    nodes: Any = None  # scikit-learn's own tree, if it has a split

    @property
    def has_splits(self) -> bool:
        return self.nodes is not None

    @cached_property
    def parents(self) -> np.ndarray:
        parents = np.zeros(1 if self.nodes is None else self.nodes.node_count, int)
        if self.nodes is not None:
            splits = np.flatnonzero(self.nodes.children_left > 0)
            parents[self.nodes.children_left[splits]] = parents[self.nodes.children_right[splits]] = splits
        return parents

    def leaves(self, cases: Cases) -> np.ndarray:
        """The node at which each case ends. With no split, one entry stands for all."""
        return np.zeros(1, int) if self.nodes is None else self.nodes.apply(self.inputs(cases))

    def _sums(self, cells: np.ndarray, count: int, amounts: np.ndarray) -> np.ndarray:
        """(nodes, count): of the training rows' amounts, by their cells."""
        sums = np.bincount(self._own_leaves * count + cells, amounts, len(self.parents) * count)
        sums = sums.reshape(-1, count)
        for node in range(len(sums) - 1, 0, -1):
            sums[self.parents[node]] += sums[node]
        return sums

    @cached_property
    def _own_leaves(self) -> np.ndarray:
        return self.leaves(self.training.cases)

    def shares(self, cells: np.ndarray, count: int) -> np.ndarray:
        """(nodes, count): how each node's weight is spread over the training rows' cells."""
        sums = self._sums(cells, count, self.training.weights)
        return sums / sums.sum(axis=1, keepdims=True)

    def probabilities(self, shares: np.ndarray) -> np.ndarray:
        """(nodes, events): the probabilities of events, from their shares of each node.

        A small node says little about a rare event, so it keeps its parent's figure unless it refutes it.
        """
        from scipy.special import rel_entr

        weights = self.training.weights
        totals, squares = (self._sums(np.zeros(len(weights), int), 1, weights**power) for power in (1, 2))
        found, effective_rows = np.clip(shares, 0, 1), totals**2 / squares
        for node, parent in enumerate(self.parents):
            own, prior = found[node], np.clip(found[parent], 1e-9, 1 - 1e-9)
            log_ratio = effective_rows[node] * (rel_entr(own, prior) + rel_entr(1 - own, 1 - prior))
            found[node] = np.where(log_ratio > 3, own, found[parent])
        return found

    def information(self) -> list[tuple[str, float]]:
        """What each predictor tells of the feature, in nats a row, by splits on it or on the index."""
        if self.nodes is None:
            return []
        gains = self.nodes.compute_feature_importances(normalize=False) * np.log(2)
        found = [(predictor.feature.label, gains[place]) for place, predictor in enumerate(self.inputs.bins)]
        if self.inputs.index is not None:
            found += [(label, share * gains[-1]) for label, share in self.inputs.index.shares.items()]
        return found


def fit_tree(
    training: TrainingSet, y: np.ndarray, index: LinearIndex | None, *, levels: bool, depth: int | None = None
) -> Tree:
    """Split while a G test finds that the distribution of y differs. `levels` says that y is their bins."""
    from scipy.special import chdtri
    from sklearn.tree import DecisionTreeClassifier

    classes = classes_of(y, levels=levels)
    cuts = np.zeros(0) if index is None else np.quantile(index(training.cases), np.arange(1, BINS) / BINS)
    inputs = _Inputs(associated(training, classes), index, cuts)
    if not len(inputs) or not classes.any():
        return Tree(training, inputs)
    # Neighbouring cuts are so alike that they count as a few tries.
    critical = chdtri(classes.max(), FALSE_ALARM / 10 / len(inputs))
    fewest = max(len(y) // 100, 12)
    estimator = DecisionTreeClassifier(
        criterion="entropy",
        max_depth=depth,
        max_leaf_nodes=_MOST_LEAVES if depth is None else None,
        min_samples_split=max(3 * fewest, len(y) // 20),
        min_samples_leaf=fewest,
        min_impurity_decrease=critical / (2 * len(y) * np.log(2)),  # G is twice the gain in nats
        random_state=0,
    )
    tree = estimator.fit(inputs(training.cases), classes, check_input=False).tree_
    return Tree(training, inputs, tree if tree.node_count > 1 else None)


def classes_of(y: np.ndarray, *, levels: bool) -> np.ndarray:
    """A few classes, numbered from 0 without gaps, from bins of levels or from numbers."""
    if levels:
        classes = frequent_bins(y, _MOST_CLASSES, 5)
    else:
        cuts = np.sort(y)[(_CUTS * len(y)).astype(int)]
        # A value that spans several cuts is a class apart from both its neighbours.
        classes = np.searchsorted(cuts, y) + np.searchsorted(cuts[1:][cuts[1:] == cuts[:-1]], y, "right")
    return (np.cumsum(np.bincount(classes) > 0) - 1)[classes]


def associated(training: TrainingSet, classes: np.ndarray) -> dict[Predictor, np.ndarray]:
    """The few predictors on which the classes most clearly depend, with rising bins for all their entries."""
    from scipy.special import chdtrc

    shares, predictors = np.bincount(classes) / len(classes), training.predictors
    statistics, freedom = np.zeros((2, len(predictors)))
    is_whole = training.rows[-1] + 1 == len(training.rows)
    rows, tables = slice(len(classes)) if is_whole else training.rows, []  # a slice is quicker
    for place, predictor in enumerate(predictors):
        cells = predictor.coarse[rows] * len(shares) + classes
        table = np.bincount(cells, minlength=predictor.n_coarse * len(shares)).reshape(-1, len(shares))
        sizes = table.sum(axis=1)
        statistics[place] = (table**2 @ (1 / shares)) @ (1 / np.maximum(sizes, 1)) - len(classes)
        freedom[place] = max(int(np.count_nonzero(sizes) - 1) * (len(shares) - 1), 1)
        tables.append(table)
    chances = chdtrc(freedom, np.maximum(statistics, 0)) * len(predictors)
    ranked = np.argsort((freedom - statistics) / np.sqrt(freedom), kind="stable")
    found = {}
    for place in ranked:
        predictor = predictors[place]
        # Putting levels in order fits their noise too, so that they need firmer proof.
        if chances[place] < (FALSE_ALARM / 100 if predictor.unordered else 10 * FALSE_ALARM):
            bins = predictor.bins
            found[predictor] = _ordered_bins(tables[place])[bins] if predictor.unordered else bins
        if len(found) == _MOST_INPUTS:
            break
    return found


def _ordered_bins(table: np.ndarray) -> np.ndarray:
    """A rising bin for each row of a table of counts, along the first axis of its correspondence analysis."""
    sizes, shares = table.sum(axis=1), table.sum(axis=0) / table.sum()
    residuals = (table - np.outer(sizes, shares)) / np.sqrt(np.outer(np.maximum(sizes, 1), shares))
    scores = residuals @ np.linalg.eigh(residuals.T @ residuals)[1][:, -1] / np.sqrt(np.maximum(sizes, 1))
    order = np.argsort(scores, kind="stable")
    bins = np.empty(len(table), int)
    before = np.cumsum(sizes[order]) - sizes[order]
    bins[order] = np.arange(len(table)) if len(table) <= BINS + 1 else before * BINS // sizes.sum()
    return bins
