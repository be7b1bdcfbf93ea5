"""Which features depend on each other strongly, and whether one is a function of another."""

from collections.abc import Sequence

import numpy as np

from paribus.data.axes import Feature
from paribus.data.columns import Column
from paribus.data.rows import Block
from paribus.diagnostics.bins import exact_bins, unordered
from paribus.diagnostics.predictors import Predictor, TrainingSet, training_set
from paribus.diagnostics.regression import fit_index

_STRONG = 0.7  # a correlation, or what tells as much
_NEARLY_LINEAR = 0.9  # a share of a column's variance that several others explain together
_LEAST_PART = 0.08  # of that variance, for one of them to count
_FEWEST_TELLING_ROWS = 20


def dependent_groups(block: Block, features: Sequence[Feature]) -> list[list[Feature]]:
    """The sets of two or more features that strong dependence joins, directly or through each other."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    owner = {position: number for number, feature in enumerate(features) for position in feature.positions}
    training = training_set(block)
    predictors = [one for one in training.predictors if one.feature.positions[0] in owner]
    if len(predictors) < 2:
        return []
    training = TrainingSet(predictors, training.rows, training.weights)
    links = np.array([*_pairwise_links(training), *_linear_links(training)], int).reshape(-1, 2)
    ends = np.array([owner[predictor.feature.positions[0]] for predictor in predictors])[links]
    graph = coo_array((np.ones(len(ends)), ends.T), shape=(len(features),) * 2)
    components = connected_components(graph, directed=False)[1]
    groups: dict[int, list[Feature]] = {}
    for feature, component in zip(features, components, strict=True):
        groups.setdefault(component, []).append(feature)
    return [group for group in groups.values() if len(group) > 1]


def _pairwise_links(training: TrainingSet) -> list[tuple[int, int]]:
    """By Linfoot's correlation: that of a normal pair with the same mutual information."""
    from scipy.special import entr

    n_rows, weights = len(training.rows), training.weights
    width = int(np.clip(np.sqrt(n_rows / 5), 3, 32))
    bins = np.array([_narrowed(predictor, width) for predictor in training.predictors])
    links = []
    for first, own in enumerate(bins[:-1]):
        later = bins[first + 1 :]
        cells = (np.arange(len(later))[:, None] * width + later) * width + own
        joint = np.bincount(cells.ravel(), np.tile(weights, len(later)), len(later) * width**2)
        joint = joint.reshape(-1, width, width)
        margins = joint.sum(axis=1), joint.sum(axis=2)
        entropies = [entr(margin).sum(axis=1) for margin in margins]
        # Independent columns seem to share this much, by chance.
        freedom = (np.count_nonzero(margins[0], axis=1) - 1) * (np.count_nonzero(margins[1], axis=1) - 1)
        bias = (freedom + 3 * np.sqrt(2 * freedom) + 6) * (weights @ weights) / 2
        shared = entropies[0] + entropies[1] - entr(joint).sum(axis=(1, 2))
        excess = shared - freedom * (weights @ weights) / 2
        # Columns of few values cannot share much, so it is set against the most that they could.
        most = -np.expm1(-2 * np.maximum(*entropies))
        is_strong = (shared > bias) & (-np.expm1(-2 * excess) > _STRONG**2 * most)
        links += [(first, first + 1 + int(other)) for other in np.flatnonzero(is_strong)]
    return links


def _narrowed(predictor: Predictor, width: int) -> np.ndarray:
    """Bins below `width`: the commonest levels, or neighbouring bins joined."""
    bins = predictor.bins.astype(np.intp)
    if predictor.unordered or bins.max() < width:
        return np.minimum(bins, width - 1)
    return -(-bins * (width - 1) // bins.max())


def _linear_links(training: TrainingSet) -> list[tuple[int, int]]:
    """From a total to its parts, or among dummies, where no single pair is strong."""
    place_of = {predictor: place for place, predictor in enumerate(training.predictors)}
    links = []
    for place, predictor in enumerate(training.predictors):
        if predictor.unordered or not len(predictor.terms):
            continue
        y = predictor.terms[0].astype(float)
        index = fit_index(training.without(predictor.feature.positions), y)
        if index is not None and index.residuals.var() < (1 - _NEARLY_LINEAR) * y.var():
            links += [(place, place_of[other]) for other, part in index.parts if part.var() > _LEAST_PART]
    return links


def determines(source: Column, derived: Column) -> bool:
    """Whether the rows show that one column is a function of the other, as ``a ** 2`` is of ``a``."""
    causes, effects = exact_bins(source)[0], exact_bins(derived)[0]
    order = np.argsort(causes, kind="stable")
    repeated, steps = np.diff(causes[order]) == 0, np.diff(effects[order])
    if steps[repeated].any():
        return False
    # Rows at the commonest value would agree with each other by chance.
    telling = effects[order][1:] != np.bincount(effects).argmax()
    if np.count_nonzero(telling & repeated) >= max(_FEWEST_TELLING_ROWS, telling.sum() / 2):
        return True
    # Any column is a function of one whose values never repeat, so it must also rise and fall but seldom.
    turns = np.count_nonzero(np.diff(np.sign(steps[steps != 0])))
    return not unordered(source, False) and telling.sum() >= _FEWEST_TELLING_ROWS * (turns + 1)
