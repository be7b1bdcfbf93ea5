"""How far chance moves an observed mean: its variance and its interval.

A cell with few events shows too little scatter to judge its own error by, and one with none shows no scatter.
So the variance comes from the outcome's family, times a dispersion that is pooled over all cells.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from paribus.diagnostics.totals import Family, Totals

_BEYOND_DOUBT = 0.001  # the chance that a cell's scatter falls so far short of the pooled dispersion
_NORMAL_EVENTS = 1e7  # from here on a count is normal, and its own quantiles lose digits
# Shapes of k + 1/3 and k + 2/3 give the mid-p interval of k events, to within a hundredth of an event or so.
_LOWER_SHAPE, _UPPER_SHAPE = 1 / 3, 2 / 3


@dataclass(frozen=True, eq=False)
class Dispersion:
    """The variance of a row's outcome is the family's, times ``per_weight / weight + per_row``.

    The first part is that of a rate over an exposure. The second is that of rows whose weights only say how
    much they count. The data decide between them. Each field is (outputs,).
    """

    per_weight: np.ndarray
    per_row: np.ndarray
    degrees: np.ndarray  # of freedom: few where the scatter comes from a few large values
    total: np.ndarray  # the variance of the sum over the rows that it was fitted to

    def variance(self, totals: Totals) -> np.ndarray:
        """(outputs, *cells): the variance of the weighted sum of outcomes, if the predictions are right."""
        _, weighted, squared = totals.family_variances
        return np.asarray((self.per_weight * weighted.T + self.per_row * squared.T).T)


def fit_dispersion(family: Family, totals: Totals) -> Dispersion:
    """Pool the scatter within cells that share no row. It is NaN if no cell has two rows."""
    totals = totals.apply(lambda sums: sums.reshape(len(sums), -1))
    totals = totals.apply(lambda sums: sums[:, sums[0] > 1])
    squares, fourth_powers = totals.residual_powers[2:].sum(axis=-1)
    v0, v1, v2 = totals.family_variances.sum(axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        # Satterthwaite's match of a sum of squares to a chi-squared.
        degrees = np.fmin(2 * squares**2 / fourth_powers, np.maximum((totals.rows - 1).sum(), 1))
        if family.kind == "event":  # its mean fixes its variance
            return Dispersion(np.zeros_like(degrees), np.ones_like(degrees), degrees, v2)
        weighted, squared = (scatter.sum(axis=-1) for scatter in _scatter(family, totals))
        # Solve  weighted = per_weight v0 + per_row v1  and  squared = per_weight v1 + per_row v2,
        # for the share of `squared` that goes with the weight. Equal weights leave it open, and immaterial.
        share = v1 * (weighted * v2 - squared * v1) / (v0 * v2 - v1**2) / squared
        share = np.nan_to_num(share, nan=1.0).clip(0, 1)
        return Dispersion(share * squared / v1, (1 - share) * squared / v2, degrees, squared)


def mean_interval(
    family: Family, dispersion: Dispersion, totals: Totals, level: float = 0.95
) -> tuple[np.ndarray, np.ndarray]:
    """The ends (outputs, *cells) of an interval for each cell's expected outcome, within its range."""
    tail, mean = (1 - level) / 2, totals.mean(totals.observed)
    with np.errstate(divide="ignore", invalid="ignore"):
        scale = _scale(family, dispersion, totals)
        if family.kind != "event":  # Student's allowance for a dispersion that was itself estimated
            scale = (scale.T * (special.stdtrit(dispersion.degrees, tail) / special.ndtri(tail)) ** 2).T
        half = -special.ndtri(tail) * np.sqrt(scale * _unit_variance(family, mean))
        lower, upper = mean - half, mean + half
        if family.kind == "number":
            return lower, upper
        # Skewed like a count: `events` of size `scale` have the same mean and variance.
        events = mean / scale
        if family.kind == "amount":
            skewed = events < _NORMAL_EVENTS
            events = np.where(skewed, events, 0)
            low = scale * special.gammaincinv(events + _LOWER_SHAPE, tail)
            high = scale * special.gammainccinv(events + _UPPER_SHAPE, tail)
        else:
            others = np.maximum(1 - mean, 0) / scale
            skewed = np.minimum(events, others) < _NORMAL_EVENTS
            low = special.betaincinv(events + _LOWER_SHAPE, others + _UPPER_SHAPE, tail)
            high = special.betainccinv(events + _UPPER_SHAPE, others + _LOWER_SHAPE, tail)
    return np.minimum(np.where(skewed, low, lower), mean), np.maximum(np.where(skewed, high, upper), mean)


def z_scores(family: Family, dispersion: Dispersion, totals: Totals) -> np.ndarray:
    """(outputs, *cells): how far the outcomes lie above the predictions, as a standard normal score.

    It is the test behind `mean_interval`, so skew is allowed for. A cell that cannot be judged scores 0.
    """
    mean, predicted = totals.mean(totals.observed), totals.mean(totals.predicted)
    with np.errstate(divide="ignore", invalid="ignore"):
        # An event's variance is known, and a real miss would raise the cell's own scatter.
        scale = (_pooled_scale if family.kind == "event" else _scale)(family, dispersion, totals)
        # A prediction at the edge of the range, or beyond it, gets the benefit of the doubt.
        inside = family.within_range(predicted)
        expected = np.clip(mean, np.minimum(predicted, inside), np.maximum(predicted, inside))
        scores = (mean - expected) / np.sqrt(scale * _unit_variance(family, inside))
        if family.kind != "number":
            events, above = mean / scale, mean > expected
            shape = events + np.where(above, _LOWER_SHAPE, _UPPER_SHAPE)
            if family.kind == "amount":
                given = (shape, expected / scale)
                tail = np.where(above, special.gammainc(*given), special.gammaincc(*given))
            else:
                others = np.maximum(1 / scale + 1 - shape, _LOWER_SHAPE)
                tail = special.betainc(
                    np.where(above, shape, others),
                    np.where(above, others, shape),
                    np.where(above, expected, 1 - expected),
                )
            skewed = np.sign(mean - expected) * np.maximum(-special.ndtri(tail), 0)
            scores = np.where((events < _NORMAL_EVENTS) & np.isfinite(skewed), skewed, scores)
        if family.kind != "event":  # from Student's t to the normal, by Wallace's approximation
            degrees = dispersion.degrees.reshape(-1, *[1] * (scores.ndim - 1))
            normal = np.sqrt(degrees * np.log1p(scores**2 / degrees)) * (8 * degrees + 1) / (8 * degrees + 3)
            scores = np.sign(scores) * normal
    return np.where(np.isnan(scores), 0, scores)


def _scatter(family: Family, totals: Totals) -> tuple[np.ndarray, np.ndarray]:
    """The sums of w d² and (w d)², where d is a residual less its cell's mean, made up for that mean."""
    cross, weighted, squared, _ = totals.residual_powers
    mean = (totals.mean(totals.observed - totals.predicted).T - family.bias).T
    weighted = np.maximum(weighted - mean**2 * totals.weight, 0)
    squared = np.maximum(squared - 2 * mean * cross + mean**2 * totals.squared_weight, 0)
    correction = totals.rows / np.where(totals.rows > 1, totals.rows - 1, np.nan)
    return weighted * correction, squared * correction


def _unit_variance(family: Family, mean: np.ndarray) -> np.ndarray:
    if family.kind == "number":
        return np.ones_like(mean)
    return mean if family.kind == "amount" else mean * np.maximum(1 - mean, 0)


def _pooled_scale(family: Family, dispersion: Dispersion, totals: Totals) -> np.ndarray:
    """The variance of each cell's mean over `_unit_variance`: for a count, the size of one event."""
    at_predicted = _unit_variance(family, family.within_range(totals.mean(totals.predicted)))
    return np.asarray(dispersion.variance(totals) / totals.weight**2 / at_predicted)


def _scale(family: Family, dispersion: Dispersion, totals: Totals) -> np.ndarray:
    """The pooled scale, unless the cell's own scatter is larger, or is smaller beyond doubt."""
    at_predicted = _unit_variance(family, family.within_range(totals.mean(totals.predicted)))
    at_observed = _unit_variance(family, totals.mean(totals.observed))
    pooled = _pooled_scale(family, dispersion, totals)
    own = _scatter(family, totals)[1] / totals.weight**2 / np.where(at_observed > 0, at_observed, np.nan)
    # A cell has its share of the degrees of freedom, and less if it had fewer events than expected.
    degrees = (dispersion.variance(totals).T * dispersion.degrees / dispersion.total).T
    degrees = degrees * np.minimum(at_observed / at_predicted, 1)
    # The low quantile of chi-squared over its degrees, by Wilson and Hilferty's cube.
    spread = 2 / (9 * degrees)
    least_share = np.maximum(1 - spread + special.ndtri(_BEYOND_DOUBT) * np.sqrt(spread), 0) ** 3
    return np.asarray(np.fmax(own, np.fmin(pooled, own / least_share)))
