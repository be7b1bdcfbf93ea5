import numpy as np
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor, RandomForestRegressor

import paribus as pb
from paribus.engines.trees import engine as tree_engine
from paribus.engines.trees import shap as tree_shap
from tests import oracle

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(300, 4))
Y = X[:, 0] * X[:, 2] + X[:, 1]
KEYS = [0, 1, 2, 3]


def test_the_link_is_the_default_and_another_table_can_be_the_background():
    model = GradientBoostingClassifier(n_estimators=5).fit(X, np.digitize(Y, [-1, 1]))
    found = pb.shap_dependence(model, X, sample=5, background=X[:40] + 1)
    assert (found.scale, found.background_rows, found.standard_error) == ("link", 40, None)
    oracle.assert_close(
        found.values, oracle.shap(model.decision_function, X[found.row_indices], KEYS, X[:40] + 1)
    )
    explanation = found.to_explanation()
    oracle.assert_close(
        explanation.values.sum(axis=1) + explanation.base_values, model.decision_function(explanation.data)
    )


def test_a_deep_forest_samples_its_background_and_says_so(monkeypatch):
    monkeypatch.setattr(tree_engine, "_BITSET_LEAVES", 0)
    monkeypatch.setattr(tree_shap, "_PAIRS_BY_TREES", 1)
    model = RandomForestRegressor(3, random_state=0).fit(X, Y)
    found = pb.shap_dependence(model, X, sample=5)
    assert "background sampled to 64 rows" in repr(found)
    oracle.assert_close(found.values.sum(axis=2)[0] + found.base, model.predict(X[found.row_indices]))
    whole = pb.shap_dependence(model, X, sample=5, background=X)
    oracle.assert_close(whole.values, oracle.shap(oracle.predictor(model), X[whole.row_indices], KEYS, X))


def test_the_estimate_is_as_far_from_exact_as_its_error_says():
    model = GradientBoostingRegressor(n_estimators=30, max_depth=4, random_state=0).fit(X, Y)
    exact, estimate = (pb.shap_dependence(model, X, 0, engine=engine) for engine in ("trees", "predict"))
    assert 0.88 < np.mean(np.abs(estimate.values - exact.values) < 2 * estimate.standard_error) < 0.99
    assert exact.partner(0) == 2
    oracle.check_effects(exact.curves, oracle.predictor(model), X)
