import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import Ridge

import paribus as pb
from paribus.runtime import limits

RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"income": RANDOM.random(700), "age": RANDOM.integers(18, 90, 700)})
Y = X.income * X.age
MODEL = GradientBoostingRegressor(n_estimators=3).fit(X, Y)
ONES = np.ones(700)
METHODS = {
    "partial_dependence": pb.partial_dependence,
    "ice": pb.ice,
    "ale": pb.ale,
    "h_statistic": pb.h_statistic,
    "shap_dependence": pb.shap_dependence,
    "regions": lambda model, X, features=0, **options: pb.regions(model, X, features, **options),
    "observed": lambda model, X, **options: pb.observed_vs_predicted(model, X, Y[: len(X)], **options),
    "importance": lambda model, X, **options: pb.permutation_importance(model, X, Y[: len(X)], **options),
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"features": "incme"}, "'incme' is not in X. Did you mean 'income'"),
        ({"features": 7}, "no position 7"),
        ({"features": []}, "features is empty"),
        ({"X": X.set_axis(["age", "age"], axis=1)}, "repeated column names"),
        ({"X": X[:0]}, "X is empty"),
        ({"X": X[["age"]]}, "missing column: 'income'"),
        ({"X": np.zeros((700, 3))}, "3 columns, and the model was trained on 2"),
        ({"X": ONES}, "reshape"),
        ({"model": Ridge()}, "(?i)fit"),
        ({"sample_weight": -ONES}, "sample_weight has negative"),
        ({"sample_weight": ONES * np.nan}, "sample_weight has 700 missing"),
        ({"sample_weight": ONES * 0}, "sample_weight is all zero"),
        ({"sample_weight": ONES[1:]}, "sample_weight has 699 values, and X has 700"),
        ({"sample_weight": "wieght"}, "sample_weight: 'wieght' is not in X"),
        ({"model": lambda X: np.zeros(3)}, "rows"),
        ({"model": lambda X: np.full(len(X), np.inf)}, "finite"),
        ({"engine": "linear"}, "engine='linear' cannot serve GradientBoostingRegressor"),
        ({"engine": "fast"}, "engine is 'fast'"),
        ({"sample": 0}, "sample is 0"),
        ({"n_jobs": 0}, "n_jobs is 0"),
    ],
)
def test_errors_name_the_cause(method, changes, message):
    with pytest.raises(ValueError, match=message):
        METHODS[method](**{"model": MODEL, "X": X, **changes})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grid": {"agee": [1]}}, "grid: 'agee' is not in X. Did you mean 'age'"),
        ({"grid": {"age": ["old"]}}, "grid: 'age' holds numbers"),
        ({"grid": {"age": []}}, "no values"),
        ({"grid": 1}, "grid is 1"),
        ({"grid": "fine"}, "grid is 'fine'"),
        ({"grid": "exact", "engine": "predict"}, "steps of a tree model"),
        ({"percentiles": (5, 95)}, "percentiles is"),
        ({"features": ("age", "age")}, "one column twice"),
        ({"features": (0, 1, 0)}, "a tuple is one pair"),
        ({"scale": "logit"}, "scale is 'logit'"),
        ({"one_hot": {"set": ["age", "income"]}}, "not dummies"),
        ({"tolerance": 5}, "tolerance is 5"),
        ({"tolerance": 0.1, "sample": 10}, "only one"),
        ({"by": np.arange(700).astype(str)}, "700 levels, over the limit"),
        ({"grid": 10**9}, "over the limit"),
        ({"features": (0, 1), "grid": {0: np.arange(3_000), 1: np.arange(3_000)}}, "cells, over the limit"),
        ({"curves": "all", "grid": {0: np.arange(10**6)}}, "would hold .* over the limit"),
    ],
)
def test_sweep_options(options, message):
    with pytest.raises(ValueError, match=message):
        pb.ice(MODEL, X, **options)


def test_a_forest_of_votes_has_no_link():
    forest = RandomForestClassifier(2).fit(X, Y > 20)
    with pytest.raises(ValueError, match="no margin"):
        pb.partial_dependence(forest, X, scale="link")
    with pytest.raises(ValueError, match="offset"):
        pb.partial_dependence(forest, X, offset=ONES)
    with pytest.raises(ValueError, match="y holds 'yes', which is not one of the model's classes"):
        pb.observed_vs_predicted(forest, X, ["yes"] * 700)


@pytest.mark.parametrize("model", [MODEL, Ridge().fit(X, Y)])
def test_a_fast_engine_refuses_the_rows_that_the_model_refuses(model):
    with pytest.raises(ValueError, match="NaN"):
        pb.partial_dependence(model, X.assign(income=X.income.mask(X.index == 333)), "age")


def test_too_deep_a_tree_goes_to_the_predict_engine(monkeypatch):
    monkeypatch.setattr(limits, "TREE_DEPTH", 2)
    monkeypatch.setattr("paribus.engines.trees.engine._BITSET_LEAVES", 0)
    effects = pb.partial_dependence(MODEL, X, "age")
    assert effects.engine == "predict" and "deeper than the limit" in effects.fallback
