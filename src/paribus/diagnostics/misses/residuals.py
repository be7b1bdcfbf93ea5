"""One output's residuals, scored over any set of rows, with or without an overall shift."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from paribus.diagnostics.misses.segments import Stratified
from paribus.diagnostics.noise import Dispersion, fit_dispersion, z_scores
from paribus.diagnostics.strata import Ranges
from paribus.diagnostics.totals import Family, Totals

_FEW_ZEROS = 0.05  # of the rows: an amount with fewer is a measurement, and no count
_SCATTER_BINS, _ROWS_FOR_SCATTER = 12, 120
_ROUNDING = 1e-5  # of the predictions' size; models may sum in float32


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What happened in each row, and what was predicted. Every weight is above zero."""

    family: Family
    observed: np.ndarray
    predicted: np.ndarray
    weights: np.ndarray
    along: Stratified  # the prediction, within whose strata scatter is pooled

    @cached_property
    def are_measured(self) -> bool:
        """Whether their variance must be learned, where that of events and counts follows from the mean."""
        if self.family.kind == "event":
            return False
        return self.family.kind == "number" or bool(np.mean(self.observed == 0) < _FEW_ZEROS)

    @cached_property
    def rounding(self) -> float:
        """The gap that means nothing."""
        return _ROUNDING * float(np.abs(self.predicted).mean())

    def mean(self, values: np.ndarray, rows: np.ndarray) -> float:
        weights = self.weights * rows
        return float(values @ weights / weights.sum())

    def residuals(self, expected: np.ndarray, rows: np.ndarray) -> "Residuals":
        """Of some rows. Measurements are standardised, or the noisy rows would drown the others."""
        family, observed, weights = self.family, self.observed, self.weights * rows
        if self.are_measured:
            family = replace(family, kind="number")
            observed = (observed - expected) / np.sqrt(self._scatter(observed - expected, rows))
            expected = np.zeros_like(observed)
        totals = Totals.of_rows(family, observed[None], expected[None], weights)
        dispersion = fit_dispersion(family, totals.in_cells(self.along.codes, len(self.along.strata)))
        return Residuals(family, totals, dispersion)

    def _scatter(self, residuals: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Each row's variance: that among the rows of similar predictions."""
        strata, codes = self.along.strata, self.along.codes
        count = int(np.clip(rows.sum() // _ROWS_FOR_SCATTER, 1, _SCATTER_BINS))
        cuts = strata.quantile_cuts(count) if isinstance(strata, Ranges) else np.zeros(0, int)
        bins = np.searchsorted(cuts, np.arange(len(strata)))[codes]
        sizes = np.maximum(np.bincount(bins, self.weights * rows), 1e-300)
        deviations = residuals - (np.bincount(bins, self.weights * rows * residuals) / sizes)[bins]
        variances = np.bincount(bins, self.weights * rows * deviations**2) / sizes
        least = max(1e-3 * np.average(variances, weights=sizes), self.rounding**2, 1e-300)
        return np.maximum(variances, least)[bins]

    def shifted(self, rows: np.ndarray) -> np.ndarray:
        """All predictions, moved to fit these rows' mean by a sum, a factor or odds: whichever fits best."""
        predicted, target = self.predicted, self.mean(self.observed, rows)
        mean = self.mean(predicted, rows)
        options = [predicted * (target / mean)] if mean * target > 0 else []
        options.append(predicted + (target - mean))
        if self.are_measured:
            variance = self._scatter(self.observed - predicted, rows)
        else:
            highest = np.inf if self.family.kind == "amount" else 1
            odds = [] if self.family.kind == "amount" else [self._with_odds_shifted(target, rows)]
            options = odds + [one for one in options if one.min() >= 0 and one.max() <= highest] or options
            variance = self.family.variance(predicted[None])[0]
        return min(options, key=lambda one: self.mean((self.observed - one) ** 2 / variance, rows))

    def _with_odds_shifted(self, target: float, rows: np.ndarray) -> np.ndarray:
        chances = self.predicted.clip(1e-12, 1 - 1e-12)
        for _ in range(30):  # Newton's method on the log of the odds ratio
            slope = max(self.mean(chances * (1 - chances), rows), 1e-300)
            step = np.clip((target - self.mean(chances, rows)) / slope, -1, 1)
            if abs(step) < 1e-7:
                break
            chances = chances / (chances + (1 - chances) * np.exp(-step))
        return chances


@dataclass(frozen=True, eq=False)
class Residuals:
    """`totals` has a cell for each row, which is empty for a row that is left out."""

    family: Family
    totals: Totals
    dispersion: Dispersion

    def score(self, rows: np.ndarray) -> float:
        """The score of these rows together."""
        return float(self.scores(self.totals.apply(lambda sums: (sums @ rows)[:, None]))[0])

    def scores(self, cells: Totals) -> np.ndarray:
        """(cells,): how far the outcomes lie above what is expected, as standard normal scores."""
        gaps, pooled = (cells.observed - cells.predicted)[0], self.dispersion.variance(cells)[0]
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.family.kind == "number":
                return np.nan_to_num(_measured_scores(cells, gaps, pooled))
            scores = z_scores(self.family, self.dispersion, cells)[0]
            if self.family.kind != "event":
                return np.asarray(scores)
            return np.sign(scores) * np.fmin(np.abs(scores), _skellam_bound(cells, gaps, pooled))


def _measured_scores(cells: Totals, gaps: np.ndarray, pooled: np.ndarray) -> np.ndarray:
    """The larger variance counts: a cell's own guards against outliers, and the pooled against skew."""
    cross, _, squares, _ = cells.residual_powers[:, 0]
    mean, degrees = gaps / cells.weight, cells.rows - 1
    own = (squares - 2 * mean * cross + mean**2 * cells.squared_weight) * cells.rows / degrees
    scores = gaps / np.sqrt(np.fmax(np.fmax(own, pooled), 1e-12 * squares))
    # A cell that is plainly noisier than the others is judged on its own few degrees of freedom.
    student = -np.sign(scores) * special.ndtri(np.maximum(special.stdtr(degrees, -np.abs(scores)), 1e-300))
    return np.where((own > 2 * pooled) & (np.abs(student) < 30), student, scores)


def _skellam_bound(cells: Totals, gaps: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The most that a cell can score if its events are nearly all sure or impossible; elsewhere infinity.

    Its gap is then a few unexpected outcomes either way: a difference of two counts, whose tail is Skellam's.
    """
    chance, size = cells.mean(cells.predicted)[0], np.sqrt(cells.squared_weight / cells.rows)
    excess, expected = np.abs(gaps) / size, variance / size**2
    slope = np.arcsinh(excess / expected)
    bound = np.sqrt(2 * np.maximum(excess * slope - np.hypot(excess, expected) + expected, 0))
    return np.where(variance < 0.7 * chance * (1 - chance) * cells.squared_weight, bound, np.inf)
