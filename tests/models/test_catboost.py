"""CatBoost with categories, against plain loops over its own predictions."""

import pickle
from dataclasses import replace
from functools import cache

import catboost
import numpy as np
import pandas as pd
import polars as pl
import pytest

import paribus as pb
from paribus.models import view
from paribus.models.catboost import cbm, splits
from paribus.models.structure import Prepared, Trees
from tests import oracle

ROWS = 600
QUIET = {"thread_count": 1, "verbose": False, "allow_writing_files": False}
random = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": np.where(random.random(ROWS) < 0.1, np.nan, random.normal(size=ROWS)),
        "town": random.choice(["Ayr", "Bath", "Cork", "Łódź", ""], ROWS),
        "size": random.integers(0, 9, ROWS) * 1.0,
        "shop": random.integers(-1, 3, ROWS),
        "sex": random.choice(["f", "m"], ROWS),
        "day": random.choice(["mon", "tue", "wed"], ROWS),
    }
)
LEVELS = ["town", "shop", "sex", "day"]
Y = (
    3 * ((X["town"] == "Ayr") ^ (X["shop"] > 0))
    + 3 * ((X["day"] == "mon") ^ (X["age"] > 0))
    + 2 * ((X["town"] == "Cork") ^ (X["sex"] == "f"))
    + X["size"] / 3
    + random.normal(size=ROWS) / 4
)
NEW = X[:90].assign(town=X["town"].mask(X.index % 7 == 0, "Oslo"), shop=X["shop"].mask(X.index % 5 == 0, 9))
STATISTICS = [
    "Borders:TargetBorderCount=3",
    "Buckets:TargetBorderCount=2",
    "BinarizedTargetMeanValue",
    "Counter",
]
CASES = {
    "defaults": (catboost.CatBoostRegressor, Y, {}),
    "two classes": (catboost.CatBoostClassifier, Y.median() < Y, {"nan_mode": "Max"}),
    "three classes": (catboost.CatBoostClassifier, pd.qcut(Y, 3, labels=False), {"depth": 4}),
    "two margins": (catboost.CatBoostClassifier, Y > 4, {"loss_function": "MultiClass", "depth": 4}),
    "every statistic": (
        catboost.CatBoostRegressor,
        Y,
        {"simple_ctr": STATISTICS, "combinations_ctr": STATISTICS, "one_hot_max_size": 3},
    ),
    "no combinations": (catboost.CatBoostRegressor, Y, {"max_ctr_complexity": 1}),
    "depthwise": (catboost.CatBoostRegressor, Y, {"grow_policy": "Depthwise"}),
    "depthwise one-hot": (catboost.CatBoostRegressor, Y, {"grow_policy": "Depthwise", "one_hot_max_size": 9}),
    "lossguide": (catboost.CatBoostRegressor, Y, {"grow_policy": "Lossguide", "max_leaves": 12}),
    "lossguide one-hot": (catboost.CatBoostRegressor, Y, {"grow_policy": "Lossguide", "one_hot_max_size": 9}),
}


@cache
def fitted(name):
    kind, y, options = CASES[name]
    # With few iterations it would make no combinations unless asked.
    options = {"iterations": 25, "learning_rate": 0.3, "max_ctr_complexity": 4, "model_size_reg": 0} | options
    return kind(cat_features=LEVELS, **QUIET, **options).fit(X, y)


def contents(model):
    return cbm.parse(model._serialize_model())


def test_the_cases_have_combinations_of_every_kind():
    tables = [ctr.counts for ctr in contents(fitted("defaults")).ctrs]
    assert {type(test) for counts in tables for test in counts.conditions} == {cbm.Above, cbm.IsLevel}
    assert any(len(counts.columns) > 1 and counts.conditions for counts in tables)
    assert isinstance(view(fitted("defaults")).structure, Prepared)
    assert isinstance(view(fitted("no combinations")).structure, Trees)


@pytest.mark.parametrize("name", CASES)
def test_curves_and_surfaces(name):
    model, weights = fitted(name), np.arange(len(NEW)) % 3
    features = [*X, ("town", "shop"), ("age", "day")]
    effects = pb.ice(model, NEW, features, grid=4, curves=20, sample_weight=weights)
    assert (effects.engine, effects.fallback) == ("trees", None)
    oracle.check_effects(effects, oracle.predictor(model), NEW, weights)


@pytest.mark.parametrize("name", ["defaults", "three classes"])
def test_other_methods_equal_brute_force(name):
    model, y = fitted(name), CASES[name][1][: len(NEW)]
    for method, arguments in (pb.ale, ()), (pb.permutation_importance, (y,)), (pb.h_statistic, ()):
        found, expected = (method(model, NEW, *arguments, engine=engine) for engine in ("trees", "predict"))
        pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame(), atol=1e-9)


def test_an_exact_grid_has_the_borders_of_splits_and_of_combinations():
    model = fitted("defaults")
    effect = pb.partial_dependence(model, NEW, "age", grid="exact")["age"]
    starts, values = effect.grid[0][:-1], effect.values[:, :-2]
    just_before_the_next = [np.nextafter(starts[1:], -np.inf)]
    oracle.assert_close(
        values, oracle.dependence(oracle.predictor(model), NEW, ["age"], just_before_the_next)
    )


def test_shap_is_exact_where_no_categories_are_combined():
    table = X[["age", "size", "day"]].fillna(0)
    options = {"iterations": 15, "max_ctr_complexity": 4, "model_size_reg": 0, "cat_features": ["day"]}
    model = catboost.CatBoostRegressor(**QUIET, **options).fit(table, Y)
    assert any(ctr.counts.conditions for ctr in contents(model).ctrs)
    expected = oracle.shap(oracle.predictor(model), table[:20], list(table), table[:20])
    oracle.assert_close(pb.shap_dependence(model, table[:20]).values, expected)


def test_a_condition_that_its_path_does_not_settle(monkeypatch):
    model = fitted("defaults")
    own = contents(model)
    depths = own.tree_sizes
    leaves = np.split(own.leaves, np.cumsum(2**depths)[:-1])
    upside_down = replace(
        own,
        splits=np.concatenate([some[::-1] for some in np.split(own.splits, np.cumsum(depths)[:-1])]),
        leaves=np.vstack([v.reshape([2] * d).T.reshape(-1, 1) for v, d in zip(leaves, depths, strict=True)]),
    )
    monkeypatch.setattr(cbm, "parse", lambda _: upside_down)
    effects = pb.partial_dependence(model, NEW, grid=4, engine="trees")
    oracle.check_effects(effects, oracle.predictor(model), NEW)


@pytest.mark.parametrize("form", ["cbm", "json", "pickle"])
def test_a_model_from_a_file(form, tmp_path):
    model, path = fitted("two classes"), str(tmp_path / "model")
    if form == "pickle":
        loaded = pickle.loads(pickle.dumps(view(model)))
    else:
        model.save_model(path, format=form)
        loaded = catboost.CatBoostClassifier().load_model(path, format=form)
    effects = pb.partial_dependence(loaded, NEW, grid=4, engine="trees")
    oracle.check_effects(effects, oracle.predictor(model), NEW)


def test_other_containers():
    model = fitted("defaults")
    expected = pb.partial_dependence(model, NEW, "town")["town"].values
    for table in pl.from_pandas(NEW, nan_to_null=False), NEW.astype({"town": "category"}), NEW.to_numpy():
        oracle.assert_close(pb.partial_dependence(model, table, 1, engine="trees")[1].values, expected)


@pytest.mark.parametrize("dtype", [bool, object, "category"])
@pytest.mark.parametrize("one_hot_max_size", [1, 2])
def test_a_rare_boolean_level(dtype, one_hot_max_size):
    flag = np.arange(ROWS) % 200 == 7
    table, y = pd.DataFrame({"size": X["size"], "flag": flag}).astype({"flag": dtype}), 50.0 * flag
    options = {"iterations": 10, "cat_features": ["flag"], "one_hot_max_size": one_hot_max_size}
    model = catboost.CatBoostRegressor(**QUIET, **options).fit(table, y)
    effects = pb.partial_dependence(model, table, engine="trees")
    oracle.check_effects(effects, oracle.predictor(model), table)
    assert np.ptp(effects["flag"].values) > 1


@pytest.mark.parametrize("name", ["defaults", "lossguide"])
@pytest.mark.parametrize("kept", [0, 0.001, 0.3, 0.99])
def test_a_format_that_is_not_understood_falls_back(name, kept, monkeypatch):
    model = fitted(name)
    data = model._serialize_model()
    monkeypatch.setattr(type(model), "_serialize_model", lambda _: data[: int(kept * len(data))])
    assert "damaged" in pb.partial_dependence(model, NEW, "day").fallback


def test_statistics_that_are_too_many_fall_back_with_the_reason(monkeypatch):
    monkeypatch.setattr(splits, "_MOST_CELLS", 10)
    effects = pb.partial_dependence(fitted("defaults"), NEW, "day")
    assert effects.engine == "predict"
    assert "too many" in effects.fallback
