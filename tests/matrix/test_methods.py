"""Every ordinary input, through every method and engine, against plain loops."""

import pickle

import numpy as np
import pytest

import paribus as pb
from tests import oracle
from tests.matrix.inputs import CASES, PAIRS, as_numbers, model_for

pytestmark = pytest.mark.parametrize(("name", "engine"), PAIRS)


@pytest.fixture
def given(name, engine):
    """The case, its model and the oracle's predict. Afterwards nothing may have changed."""
    case, model = CASES[name], model_for(name, engine)

    def state():
        return repr(case.X), as_numbers(case.X).tobytes(), pickle.dumps((model, np.random.get_state()))  # noqa: NPY002

    before = state()
    yield case, model, oracle.predictor(model)
    assert state() == before


def tolerance_of(name):
    return 1e-5 if name == "float32" else 1e-9


def check_result(result, engine):
    assert result.engine == engine, result.fallback
    assert len(pickle.loads(pickle.dumps(result)).to_frame()) > 0
    assert engine in repr(result)
    assert "<b>" not in result._repr_html_()


def test_dependence_and_ice(given, name, engine):
    case, model, predict = given
    a, b, c = case.keys
    effects = pb.ice(model, case.X, [a, b, (a, c)], grid=5, curves=7, **case.options)
    check_result(effects, engine)
    if name == "many levels":
        effects = {key: effects[key] for key in (a, b)}
    oracle.check_effects(effects, predict, case.plain, case.weights, tolerance_of(name))
    for effect in effects.values():
        assert ((effect.unsupported >= 0) & (effect.unsupported <= 1)).all()
        assert effect.unsupported.shape == effect.values.shape[1:]
    assert str(effects[a].pattern).endswith(".")


def test_ale(given, name, engine):
    case, model, predict = given
    a, b, c = case.keys
    effects = pb.ale(model, case.X, [a, (a, b), (c, a)], bins=4, **case.options)
    check_result(effects, engine)
    effect = effects[a]
    levels = effect.axes[0].kind == "level"
    expected = oracle.ale(predict, case.plain, a, effect.grid[0], levels=levels, weights=case.weights)
    size = np.abs(predict(case.plain)).max()
    np.testing.assert_allclose(effect.values, expected, rtol=0, atol=tolerance_of(name) * size)
    assert all(np.isfinite(e.values).all() and e.standard_error is None for e in effects.values())


def test_h_statistic(given, name, engine):
    case, model, predict = given
    found = pb.h_statistic(model, case.X, scale="response", sample=20, threeway=True, **case.options)
    check_result(found, engine)
    rows = pb.ice(model, case.X, case.keys[1], grid=2, sample=20)[case.keys[1]].row_indices
    weights = None if case.weights is None else case.weights[rows]
    expected = oracle.h_squared(predict, oracle.rows(case.plain, rows), case.keys, weights)
    np.testing.assert_allclose(found.total, expected.pop("total"), atol=1e-6)
    for statistic, values in expected.items():
        for key, value in values.items():
            np.testing.assert_allclose(getattr(found, statistic)[key], value, atol=1e-6)


def test_shap(given, name, engine):
    case, model, predict = given
    found = pb.shap_dependence(model, case.X, case.keys[0], sample=4, scale="response", **case.options)
    check_result(found, engine)
    rows = oracle.rows(case.plain, found.row_indices)
    oracle.assert_close(found.values.sum(axis=2) + found.base[:, None], predict(rows).T, tolerance_of(name))
    expected = oracle.shap(predict, rows, case.keys, case.plain, case.weights)
    slack = tolerance_of(name) * np.abs(predict(rows)).max()
    if found.standard_error is not None:
        slack = slack + 5 * found.standard_error + 0.1 * np.abs(expected).max()
    assert (np.abs(found.values - expected) <= slack).all()


def test_importance(given, name, engine):
    case, model, predict = given
    scoring = "neg_log_loss" if case.classes else "neg_mean_squared_error"
    found = pb.permutation_importance(model, case.X, case.y, scoring=scoring, n_repeats=1, **case.options)
    check_result(found, engine)

    def loss(X):
        if not case.classes:
            return np.average((predict(X)[:, 0] - case.y) ** 2, weights=case.weights)
        return -np.log(model.predict_proba(X)[case.y[:, None] == model.classes_]).mean()

    order = np.random.default_rng(0).permutation(len(case.y))
    for key in case.keys:
        shuffled = oracle.with_value(case.plain, key, oracle.column(case.plain, key)[order])
        assert found.mean[key] == pytest.approx(
            loss(shuffled) - loss(case.plain), abs=10 * tolerance_of(name)
        )


def test_observed_vs_predicted(given, name, engine):
    case, model, predict = given
    key = case.keys[0]
    found = pb.observed_vs_predicted(model, case.X, case.y, key, bins=4, **case.options)
    check_result(found, engine)
    bins, tolerance = found[key], tolerance_of(name)
    expected = oracle.dependence(predict, case.plain, [key], bins.grid, case.weights)
    oracle.assert_close(bins.partial_dependence, expected, tolerance)
    mean = np.average(predict(case.plain), axis=0, weights=case.weights)
    oracle.assert_close(np.average(bins.predicted, axis=1, weights=bins.exposure), mean, tolerance)
    y = case.y[:, None] == np.array(found.outputs) if case.classes else case.y[:, None]
    observed = np.average(bins.observed, axis=1, weights=bins.exposure)
    oracle.assert_close(observed, np.average(y, axis=0, weights=case.weights))


def test_regions(given, name, engine):
    case, model, predict = given
    key = case.keys[1]
    found = pb.regions(model, case.X, key, grid=5, **case.options)
    check_result(found, engine)
    assert sum(curve.n_rows for curve in found.curves.values()) == len(case.y)
    assert len(found.curves) == len(found.splits) + 1
    oracle.check_effects({key: found.effect}, predict, case.plain, case.weights, tolerance_of(name))
