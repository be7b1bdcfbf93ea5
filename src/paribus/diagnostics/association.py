"""Which features depend on each other strongly, and whether one is a function of another."""

from collections.abc import Sequence

import numpy as np

from paribus.data.axes import Feature
from paribus.data.columns import Column
from paribus.data.rows import Block
from paribus.diagnostics.bins import exact_bins, unordered
from paribus.diagnostics.conditional.predictors import Predictor, TrainingSet, training_set
from paribus.diagnostics.conditional.regression import fit_index

_STRONG = 0.7  # a correlation, or what tells as much
_NEARLY_LINEAR = 0.9  # a share of a column's variance that several others explain together
_LEAST_PART = 0.08  # of that variance, for one of them to count
_LONGEST_CHAIN = 6  # of features that are joined only through each other
_FEWEST_INFORMATIVE_ROWS = 20
_FEWEST_REPEATED_VALUES = 6  # between turns, where the rows that share a value agree
_MOST_CODES = 32


def dependent_groups(block: Block, features: Sequence[Feature]) -> list[list[Feature]]:
    """The sets of two or more features that depend on each other strongly."""
    owner = {position: number for number, feature in enumerate(features) for position in feature.positions}
    training = training_set(block)
    predictors = [one for one in training.predictors if one.feature.positions[0] in owner]
    if len(predictors) < 2:
        return []
    training = TrainingSet(predictors, training.rows, training.weights)
    of_columns = np.maximum(_pairwise_strengths(training), _linear_strengths(training))
    owners = np.array([owner[predictor.feature.positions[0]] for predictor in predictors])
    strengths = np.zeros((len(features),) * 2)
    np.maximum.at(strengths, np.ix_(owners, owners), of_columns)
    groups: dict[int, list[Feature]] = {}
    for feature, cluster in zip(features, _clusters(strengths), strict=True):
        groups.setdefault(cluster, []).append(feature)
    return [group for group in groups.values() if len(group) > 1]


def _clusters(strengths: np.ndarray) -> np.ndarray:
    """A label for each feature. Strong pairs are joined, the strongest first.

    Chains of such pairs can run through half of a table, so a large group must also be strong on average.
    """
    clusters = np.arange(len(strengths))
    pairs = np.argwhere(np.triu(strengths, 1) > _STRONG)
    for first, second in pairs[np.argsort(-strengths[tuple(pairs.T)], kind="stable")]:
        if clusters[first] == clusters[second]:
            continue
        ours, theirs = clusters == clusters[first], clusters == clusters[second]
        if ours.sum() + theirs.sum() <= _LONGEST_CHAIN or strengths[np.ix_(ours, theirs)].mean() > _STRONG:
            clusters[theirs] = clusters[first]
    return clusters


def _pairwise_strengths(training: TrainingSet) -> np.ndarray:
    """(predictors, predictors): the correlation of a normal pair with as much information (Linfoot's)."""
    from scipy.special import entr

    n_rows, weights = len(training.rows), training.weights
    width = int(np.clip(np.sqrt(n_rows / 5), 3, 32))
    bins = np.array([_narrowed(predictor, width) for predictor in training.predictors])
    squares = np.zeros((len(bins),) * 2)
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
        np.divide(-np.expm1(-2 * excess), most, out=squares[first, first + 1 :], where=shared > bias)
    return np.asarray(np.sqrt(squares + squares.T))


def _narrowed(predictor: Predictor, width: int) -> np.ndarray:
    """Bins below `width`: the commonest levels, or neighbouring bins joined."""
    bins = predictor.bins.astype(np.intp)
    if predictor.unordered or bins.max() < width:
        return np.minimum(bins, width - 1)
    return -(-bins * (width - 1) // bins.max())


def _linear_strengths(training: TrainingSet) -> np.ndarray:
    """The multiple correlation among a total and its parts, or dummies, of which no pair need be strong."""
    place_of = {predictor: place for place, predictor in enumerate(training.predictors)}
    strengths = np.zeros((len(place_of),) * 2)
    for place, predictor in enumerate(training.predictors):
        if predictor.unordered or not len(predictor.terms):
            continue
        y = predictor.terms[0].astype(float)
        index = fit_index(training.without(predictor.feature.positions), y)
        if index is not None and index.residuals.var() < (1 - _NEARLY_LINEAR) * y.var():
            members = [place, *(place_of[other] for other, part in index.parts if part.var() > _LEAST_PART)]
            np.maximum.at(strengths, np.ix_(members, members), np.sqrt(1 - index.residuals.var() / y.var()))
    return strengths


def determines(source: Column, derived: Column) -> bool:
    """Whether the rows show that one column is a function of the other, as ``a ** 2`` is of ``a``."""
    causes, effects = exact_bins(source)[0], exact_bins(derived)[0]
    order = np.argsort(causes, kind="stable")
    repeated, steps = np.diff(causes[order]) == 0, np.diff(effects[order])
    if steps[repeated].any():
        return False
    # Rows at the commonest value would agree with each other by chance.
    informative = effects[order][1:] != np.bincount(effects).argmax()
    agree = np.count_nonzero(informative & repeated) >= max(_FEWEST_INFORMATIVE_ROWS, informative.sum() / 2)
    if unordered(source, False) or (agree and _holds_codes(source)):
        return bool(agree)
    # Any column is a function of a measurement that is unique to its row, or to its site or patient. So over
    # the distinct values it must also rise and fall but seldom.
    turns = np.count_nonzero(np.diff(np.sign(steps[steps != 0])))
    values_a_turn = np.count_nonzero(informative & ~repeated) / (turns + 1)
    return bool(values_a_turn >= (_FEWEST_REPEATED_VALUES if agree else _FEWEST_INFORMATIVE_ROWS))


def _holds_codes(column: Column) -> bool:
    """Whether it counts through a short range, as months and weekdays do."""
    values = column.floats()
    values = values[np.isfinite(values)]
    return bool(len(values) and (values % 1 == 0).all() and np.ptp(values) < _MOST_CODES)
