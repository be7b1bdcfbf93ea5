import numpy as np
import pytest

from paribus.diagnostics.noise import fit_dispersion, mean_interval, z_scores
from paribus.diagnostics.totals import Family, Totals

ROWS, CELLS = 200_000, 1_000
RANDOM = np.random.default_rng(0)
CELL = np.arange(ROWS) % CELLS
MEAN = 0.1 * np.exp(RANDOM.uniform(-1, 1, ROWS))
WEIGHTS = RANDOM.uniform(0.05, 1, ROWS)
OUTCOMES = {
    "event": (RANDOM.random(ROWS) < MEAN).astype(float),
    "amount": RANDOM.poisson(MEAN * WEIGHTS) / WEIGHTS,
    "number": MEAN + 2 * RANDOM.normal(size=ROWS),
}


def fitted(kind, predicted=MEAN):
    family = Family(kind, mean=np.array([MEAN.mean()]), bias=np.zeros(1))
    totals = Totals.of_rows(family, OUTCOMES[kind][None], predicted[None], WEIGHTS).in_cells(CELL, CELLS)
    return family, fit_dispersion(family, totals), totals


@pytest.mark.parametrize(("kind", "variance"), [("amount", MEAN * WEIGHTS), ("number", 4 * WEIGHTS**2)])
def test_the_data_tell_an_exposure_from_a_weight_that_only_counts(kind, variance):
    _, dispersion, totals = fitted(kind)
    np.testing.assert_allclose(dispersion.variance(totals)[0], np.bincount(CELL, variance), rtol=0.04)


@pytest.mark.parametrize("kind", OUTCOMES)
def test_scores_are_the_test_behind_the_interval(kind):
    given = fitted(kind)
    (lower, upper), scores, predicted = (
        mean_interval(*given),
        z_scores(*given),
        given[2].mean(given[2].predicted),
    )
    missed = (predicted < lower) | (predicted > upper)
    assert 0.025 < missed.mean() < 0.065 and 0.025 < (np.abs(scores) > 1.96).mean() < 0.065
    assert np.mean(missed == (np.abs(scores) > 1.96)) > 0.98
    too_high = z_scores(*fitted(kind, np.where(CELL == 7, 0.95, MEAN)))
    assert too_high.argmin() == 7 and too_high.min() < -4
