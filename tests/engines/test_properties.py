"""Random tables, dtypes, gaps, weights and models: every engine and traversal agrees with plain loops."""

from unittest import mock

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import paribus as pb
from paribus.engines.trees import engine as tree_engine
from tests import oracle

COLUMNS = {
    "float64": lambda random, n: random.normal(size=n) * 10.0 ** random.integers(-3, 4),
    "float32": lambda random, n: random.normal(size=n).astype(np.float32),
    "gaps": lambda random, n: np.where(np.arange(n) % 4 == 3, np.nan, random.integers(0, 9, n)),
    "integers": lambda random, n: random.integers(-5, 50, n),
    "bool": lambda random, n: random.random(n) < 0.4,
    "levels": lambda random, n: pd.Categorical.from_codes(
        np.maximum(random.integers(-1, 6, n), np.arange(n) == 0), list("uvwxyz")
    ),
}
MODELS = {
    "lightgbm": lambda: lightgbm.LGBMClassifier(
        n_estimators=4, min_child_samples=1, min_data_per_group=1, verbose=-1
    ),
    "xgboost": lambda: xgboost.XGBRegressor(
        n_estimators=4, enable_categorical=True, objective="count:poisson"
    ),
    "histogram": lambda: HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=1),
    "forest": lambda: ExtraTreesRegressor(3, random_state=0),
    "linear": lambda: make_pipeline(SimpleImputer(add_indicator=True), LogisticRegression(max_iter=5_000)),
}


@st.composite
def problems(draw, most_rows):
    name = draw(st.sampled_from(sorted(MODELS)))
    kinds = [kind for kind in COLUMNS if kind != "levels" or name not in ("forest", "linear")]
    kinds = draw(st.lists(st.sampled_from(kinds), min_size=2, max_size=4))
    random = np.random.default_rng(draw(st.integers(0, 2**16)))
    n = draw(
        st.sampled_from([rows for rows in (6, 30, 63, 64, 65, 2_048, 2_049, 4_500) if rows <= most_rows])
    )
    X = pd.DataFrame({f"c{j}": COLUMNS[kind](random, n) for j, kind in enumerate(kinds)})
    y = random.permutation(np.arange(n) % draw(st.integers(2, 3)))
    weights = draw(st.sampled_from([None, np.append(random.integers(0, 3, n - 1) * random.random(n - 1), 1)]))
    tolerance = 1e-5 if name == "xgboost" or (name == "linear" and "float32" in kinds) else 1e-9
    return MODELS[name]().fit(X[:200], y[:200]), X, weights, tolerance, draw(st.sampled_from([0, 10**6]))


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(problems(5_000), st.booleans())
def test_curves_surfaces_groups_and_ale(problem, grouped):
    model, X, weights, tolerance, bitset_leaves = problem
    predict, by = oracle.predictor(model), np.arange(len(X)) % 2 if grouped else None
    with mock.patch.object(tree_engine, "_BITSET_LEAVES", bitset_leaves):
        effects = pb.ice(model, X, ["c0", ("c1", "c0")], grid=3, sample_weight=weights, by=by)
        ale = pb.ale(model, X, "c1", bins=3, sample_weight=weights)["c1"]
    assert effects.engine != "predict", effects.fallback
    oracle.check_effects(effects, predict, X, weights, tolerance)
    for label, group in effects["c0"].groups.items():
        own = (by == label) * (1 if weights is None else weights)
        oracle.assert_close(group.values, oracle.dependence(predict, X, ["c0"], group.grid, own), tolerance)
    expected = oracle.ale(predict, X, "c1", ale.grid[0], levels=ale.axes[0].kind == "level", weights=weights)
    np.testing.assert_allclose(ale.values, expected, atol=tolerance * np.abs(predict(X)).max())


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(problems(65))
def test_shap_and_h_on_the_models_own_scale(problem):
    model, X, weights, tolerance, bitset_leaves = problem
    with mock.patch.object(tree_engine, "_BITSET_LEAVES", bitset_leaves):
        shap = pb.shap_dependence(model, X, sample=3, sample_weight=None if weights is None else weights + 1)
        h = pb.h_statistic(model, X, sample_weight=weights, threeway=True)

    def margin(X):
        if isinstance(model, xgboost.XGBModel):
            return model.predict(X, output_margin=True)[:, None].astype(float)
        return np.reshape(getattr(model, "decision_function", model.predict)(X), (len(X), -1))

    expected = oracle.shap(
        margin, X.iloc[shap.row_indices], list(X), X, None if weights is None else weights + 1
    )
    np.testing.assert_allclose(shap.values, expected, atol=tolerance * np.abs(margin(X)).max())
    slow = (
        pb.h_statistic(margin, X, sample_weight=weights, threeway=True)
        .to_frame()
        .set_index(["statistic", "feature"])
    )
    fast = h.to_frame().set_index(["statistic", "feature"])
    np.testing.assert_allclose(
        fast.sort_index().strength, slow.sort_index().strength, atol=1e-5 * np.abs(margin(X)).max()
    )


@pytest.mark.parametrize("points", [62, 63, 64, 127, 200])
def test_row_lists_on_long_grids_in_any_order(points, monkeypatch):
    monkeypatch.setattr(tree_engine, "_BITSET_LEAVES", 0)
    random = np.random.default_rng(points)
    X = pd.DataFrame(
        np.where(random.random((700, 2)) < 0.1, np.nan, random.normal(size=(700, 2))), columns=["a", "b"]
    )
    X["c"] = pd.Categorical(random.integers(0, points, 700))
    model = lightgbm.LGBMRegressor(n_estimators=4, min_child_samples=2, min_data_per_group=2, verbose=-1)
    model.fit(X, X.a.fillna(2) * X.b.fillna(-1) + X.c.cat.codes % 3)
    effects = pb.ice(model, X, ["a", "c"], grid={"a": [*random.normal(size=points), np.nan]}, engine="trees")
    oracle.check_effects(effects, oracle.predictor(model), X, None, 1e-9)
