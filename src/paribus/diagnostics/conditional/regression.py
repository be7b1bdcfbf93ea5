"""A linear prediction of one feature from the others, with only its significant terms."""

from dataclasses import dataclass

import numpy as np

from paribus.diagnostics.conditional.predictors import (
    FALSE_ALARM,
    Cases,
    Predictor,
    TrainingSet,
    effective_rows,
)

_MOST_TERMS, _SCREENED_TERMS = 200, 80  # of more than the first number, those most correlated take part
_RANKED_TERMS = 12  # put in order one by one; the others follow by their correlation


@dataclass(frozen=True, eq=False)
class LinearIndex:
    """A linear prediction of a feature."""

    intercept: float
    parts: list[tuple[Predictor, np.ndarray]]  # what each predictor adds, at all its entries
    residuals: np.ndarray  # (rows,), widened to what new rows would show
    shares: dict[str, float]  # by label, of the variance explained

    def __call__(self, cases: Cases) -> np.ndarray:
        return self.intercept + np.sum([part[cases(predictor)] for predictor, part in self.parts], axis=0)


def fit_index(training: TrainingSet, y: np.ndarray) -> LinearIndex | None:
    """None if no term predicts y (rows,)."""
    sizes, rows = [len(predictor.terms) for predictor in training.predictors], training.rows
    if not sum(sizes) or effective_rows(training.weights) < 10 or not np.ptp(y):
        return None
    terms = np.concatenate([predictor.terms[:, : rows[-1] + 1] for predictor in training.predictors])
    terms = terms if terms.shape[1] == len(rows) else terms.take(rows, axis=1)
    centred = y - training.weights @ y
    chosen, slopes, gains = _select(terms, centred, training.weights)
    fitted = slopes @ terms[chosen]
    shift = training.weights @ fitted
    # A few extreme rows can fake a correlation, but then they also inflate this estimate of its error.
    products = training.weights * (fitted - shift) * centred
    if products.sum() <= 3 * np.sqrt(products @ products):
        return None
    owners = np.repeat(np.arange(len(sizes)), sizes)[chosen]
    parts: list[tuple[Predictor, np.ndarray]] = []
    shares: dict[str, float] = {}
    for place in np.unique(owners):
        predictor, its = training.predictors[place], owners == place
        parts.append((predictor, slopes[its] @ predictor.terms[chosen[its] - sum(sizes[:place])]))
        label = predictor.feature.label
        shares[label] = shares.get(label, 0.0) + gains[its].sum() / gains.sum()
    widening = 1 / (1 - (len(chosen) + 1) / effective_rows(training.weights))
    return LinearIndex(training.weights @ y - shift, parts, (centred - fitted + shift) * widening, shares)


def _select(
    terms: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The terms to use for a centred y, strongest first, with their slopes and the variance that each adds.

    Least angle regression orders the terms. A model is charged for its size and for the number of others of
    that size, as in the extended BIC, so that a few strong terms pass, and so do very many weak ones.
    """
    from scipy.linalg import solve_triangular
    from scipy.special import gammaln
    from sklearn.linear_model import lars_path_gram

    n_rows, n_terms, spread = effective_rows(weights), len(terms), np.sqrt(weights @ y**2)
    strength = np.abs(terms @ (weights * y / spread).astype(np.float32))
    most = n_terms if n_terms <= _MOST_TERMS else _SCREENED_TERMS
    screened = np.argsort(-strength, kind="stable")[: min(most, int(n_rows / 4))]
    design = terms[screened] * np.sqrt(weights)
    means = design @ np.sqrt(weights)  # near 0, as the terms are standardised, so no digits cancel
    gram = design @ design.T - np.outer(means, means) + 1e-6 * np.eye(len(design))  # terms may be collinear
    moments = design @ (np.sqrt(weights) * y / spread)
    ranked = lars_path_gram(moments, gram, n_samples=1, max_iter=_RANKED_TERMS, return_path=False)[1]
    order = np.array(list(dict.fromkeys([*ranked, *range(len(screened))])))
    # The models along that order are nested, so that one factorisation fits them all.
    factor = np.linalg.cholesky(gram[np.ix_(order, order)])
    steps = solve_triangular(factor, moments[order], lower=True)
    sizes = np.arange(1, len(order) + 1)
    log_choices = gammaln(n_terms + 1) - gammaln(sizes + 1) - gammaln(n_terms - sizes + 1)
    misfit = n_rows * np.log(np.maximum(1 - np.cumsum(steps**2), 1e-5)) + 2 * sizes
    if (misfit + 2 * log_choices).min() > 2 * np.log(FALSE_ALARM):
        size = 0
    else:  # once there is dependence, a spare term costs less than a missed one
        size = int((misfit + log_choices).argmin()) + 1
    slopes = solve_triangular(factor[:size, :size].T, steps[:size]) if size else np.zeros(0)
    return screened[order[:size]], slopes * spread, steps[:size] ** 2
