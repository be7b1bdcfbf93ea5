"""A linear fit that uses only the terms that the data vouch for."""

from dataclasses import dataclass

import numpy as np

FALSE_ALARM = 0.001  # the chance that a search among independent columns finds something
_ROUNDS, _BATCH, _DENSE, _RANKED = 4, 40, 200, 8


@dataclass(frozen=True, eq=False)
class Regression:
    slopes: np.ndarray  # (terms,)
    intercept: float
    residuals: np.ndarray  # (rows,): each from a fit without its own row
    shares: np.ndarray  # (terms,): what each of the strongest adds to the share of variance explained


def effective_rows(weights: np.ndarray) -> float:
    """How many rows of equal weight would tell as much."""
    return float(weights.sum() ** 2 / (weights @ weights))


def regress(terms: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Regression | None:
    """Fit y on standardised `terms` (terms, rows), with weights that sum to 1; None if none predicts it."""
    from scipy.special import fdtrc, ndtri

    rows = effective_rows(weights)
    centred = y - weights @ y
    if not len(terms) or rows < 10 or not np.ptp(y):
        return None
    fits: list[Regression] = []
    chosen, residuals, chance = np.zeros(0, int), centred, FALSE_ALARM
    for _ in range(_ROUNDS):
        scores = _scores(terms, residuals, weights, least=-ndtri(chance / 2 / len(terms)))
        scores[chosen] = 0
        found = np.argsort(-scores)[: min(np.count_nonzero(scores), _BATCH, int(rows / 5) - len(chosen))]
        if not len(found):
            break
        chosen = np.append(chosen, found)
        fit, residuals = _least_squares(terms, chosen, y, weights)
        fits.append(fit)
        chance = 0.3  # now that there is dependence, a spare term costs less than a missed one
    # Many small contributions pass no test one by one.
    if len(chosen) < len(terms) <= min(_DENSE, rows / 4):
        fit, residuals = _least_squares(terms, np.arange(len(terms)), y, weights)
        free = rows - len(terms) - 1
        ratio = (weights @ centred**2 / max(weights @ residuals**2, 1e-300) - 1) * free / len(terms)
        if fits or fdtrc(len(terms), free, ratio) < FALSE_ALARM:
            fits.append(fit)
    best = min(fits, key=lambda fit: weights @ fit.residuals**2, default=None)
    return best if best and weights @ best.residuals**2 < weights @ centred**2 else None


def _scores(terms: np.ndarray, residuals: np.ndarray, weights: np.ndarray, least: float) -> np.ndarray:
    """Each term's z score, or 0 if it is under `least`."""
    pulls = weights * residuals
    sums = np.abs(terms @ pulls.astype(np.float32))
    scores = sums / np.sqrt(max((weights @ weights) * (pulls @ residuals), 1e-300))
    # A few extreme rows can fake a correlation, but then they also inflate this second estimate of its error.
    high = np.flatnonzero(scores > least)
    scores[high] = np.minimum(scores[high], sums[high] / np.sqrt(terms[high] ** 2 @ pulls**2))
    return np.where(scores > least, scores, 0)


def _least_squares(
    terms: np.ndarray, chosen: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> tuple[Regression, np.ndarray]:
    """The fit on some terms, and its plain residuals."""
    design = terms[chosen].astype(float)
    means, mean = design @ weights, weights @ y
    design -= means[:, None]
    weighted = design * weights
    gram, moments = weighted @ design.T, weighted @ (y - mean)
    inverse = np.linalg.inv(gram + 1e-6 * np.eye(len(chosen)))  # terms may be collinear
    slopes, shares = np.zeros((2, len(terms)))
    slopes[chosen] = inverse @ moments
    shares[chosen] = _gains(gram, moments) / (weights @ (y - mean) ** 2)
    residuals = y - mean - slopes[chosen] @ design
    leverage = weights + np.einsum("tr,tr->r", inverse @ design, weighted)
    held_out = residuals / np.maximum(1 - leverage, 1e-3)
    return Regression(slopes, mean - slopes[chosen] @ means, held_out, shares), residuals


def _gains(gram: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """The variance that each term explains, when the best are taken first."""
    gains = np.zeros(len(moments))
    for _ in range(min(len(moments), _RANKED)):
        sizes = np.diag(gram) + 1e-6
        best = np.argmax(moments**2 / sizes)
        gains[best] += moments[best] ** 2 / sizes[best]
        overlap = gram[best] / sizes[best]
        gram, moments = gram - np.outer(overlap, gram[best]), moments - overlap * moments[best]
    return gains
