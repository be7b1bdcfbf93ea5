"""Quick versions of the simulations in benchmarks/importance_coverage.py."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_squared_error
from sklearn.tree import DecisionTreeRegressor

import paribus as pb
from benchmarks import importance_coverage as simulation

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(2000, 3))
Y = X[:, 0] + X[:, 1] / 3 + RANDOM.normal(size=2000) / 4
MODEL = LinearRegression().fit(X, Y)


@pytest.mark.parametrize("case", [simulation.CASES[number] for number in (0, 4, 6, 8)], ids=lambda c: c.name)
def test_the_band_covers_other_rows(case, monkeypatch):
    monkeypatch.setattr(simulation, "POPULATION", 20_000)
    covers_strong, covers_weak, _, flags_null = simulation.fixed_model(case, runs=60)
    assert min(covers_strong, covers_weak) >= 0.9
    assert flags_null <= 0.07


def test_the_error_of_a_sample_is_its_scatter():
    runs = [pb.permutation_importance(MODEL, X, Y, 0, sample=200, random_state=seed) for seed in range(80)]
    scatter = np.std([run.mean[0] for run in runs])
    assert 0.9 * scatter < np.mean([run.standard_error[0] for run in runs]) < 1.35 * scatter


def test_any_scorer_gets_about_the_error_that_is_known_by_row(monkeypatch):
    def mean(model, X, y):
        return -mean_squared_error(y, model.predict(X))

    def total(model, X, y):
        return len(y) * mean(model, X, y)

    scoring = {"rows": "neg_mean_squared_error", "mean": mean, "total": total}
    errors = {
        k: v.standard_error[0]
        for k, v in pb.permutation_importance(MODEL, X, Y, scoring=scoring).scores.items()
    }
    assert errors["mean"] == pytest.approx(errors["rows"], rel=0.5)
    assert errors["total"] == pytest.approx(2000 * errors["mean"], rel=0.05)
    monkeypatch.setattr("paribus.methods.importance.falls._PIECE_ROWS", 300)
    in_pieces = pb.permutation_importance(MODEL, X, Y, scoring="neg_mean_squared_error")
    assert in_pieces.standard_error[0] == pytest.approx(errors["rows"])


@pytest.mark.parametrize("break_even", [1.0, 1.02])
def test_a_total_near_zero_gets_the_error_of_a_total(break_even):
    income = break_even * mean_squared_error(Y, MODEL.predict(X))

    def profits(model, X, y):
        mean = income - mean_squared_error(y, model.predict(X))
        return {"mean": mean, "total": len(y) * mean}

    found = pb.permutation_importance(MODEL, X, Y, scoring=profits)
    assert found["total"].standard_error[0] == pytest.approx(2000 * found["mean"].standard_error[0], rel=0.05)


def test_refits_do_not_credit_a_feature_with_the_noise_that_it_fitted():
    rows, y = X[:600], Y[:600] + np.random.default_rng(1).normal(size=600) / 2
    model = DecisionTreeRegressor(random_state=0).fit(rows, y)
    plain = pb.permutation_importance(model, rows, y)
    refitted = pb.permutation_importance(pb.refits(model, rows, y), rows, y)
    assert dict(refitted.mean) == dict(plain.mean)
    assert refitted.lower[2] < 0 < plain.lower[2]
    assert 0 < refitted.lower[0] < refitted.mean[0] < refitted.upper[0]
    assert "refits" in refitted.interval


def test_a_list_of_models_has_their_range():
    folds = [LinearRegression().fit(X[start::40], Y[start::40]) for start in range(3)]
    found, each = pb.permutation_importance(folds, X, Y), [pb.permutation_importance(m, X, Y) for m in folds]
    for feature in range(3):
        means = [one.mean[feature] for one in each]
        assert (found.lower[feature], found.upper[feature]) == pytest.approx((min(means), max(means)))
    assert "range" in found.interval
