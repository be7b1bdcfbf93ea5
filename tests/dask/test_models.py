"""Declared, combined and wrapped models, sent to worker processes."""

from functools import cache

import numpy as np
import pytest
from catboost import CatBoostRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor, StackingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

pytest.importorskip("dask.dataframe")

import paribus as pb
from tests import oracle
from tests.dask.frames import assert_same, cut, table

pytestmark = pytest.mark.usefixtures("client")

FRAME = table(300)
X, Y = FRAME[["a", "count", "w"]], FRAME["y"]


def boosted(rows=slice(None), table=X):
    return GradientBoostingRegressor(n_estimators=6, random_state=0).fit(table[rows], Y[rows])


@cache
def case(name):
    """A model as Paribus takes it, and a plain function that gives its predictions."""
    first, second = boosted(slice(0, None, 2)), Ridge().fit(X, Y)

    def derive(t):  # local, so that it must travel by value
        return t.assign(ratio=t["a"] / (1 + t["count"]))

    if name == "prepare":
        inner = boosted(table=derive(X))
        return pb.declare(inner, prepare=derive), lambda t: inner.predict(derive(t))
    if name == "link":
        declared = pb.declare(lambda t: t["a"] * t["w"], returns="margin", link="log")
        return declared, lambda t: np.exp(t["a"] * t["w"])
    if name == "combine":
        return pb.combine(np.multiply, first, second), lambda t: first.predict(t) * second.predict(t)
    if name == "list":
        return [first, boosted()], lambda t: (first.predict(t) + boosted().predict(t)) / 2
    if name == "calibrated":
        model = CalibratedClassifierCV(GradientBoostingClassifier(n_estimators=5), cv=2).fit(X, Y > 1)
        return model, lambda t: model.predict_proba(t)[:, 1]
    if name == "stacked":
        model = StackingRegressor([("trees", first), ("line", second)], cv=2).fit(X, Y)
    else:
        model = make_pipeline(FunctionTransformer(derive), boosted()).fit(X, Y)
    return model, model.predict


@pytest.mark.parametrize("name", ["prepare", "link", "combine", "list", "calibrated", "stacked", "own step"])
def test_equals_plain_loops_and_the_call_in_memory(name):
    (model, predict), parts = case(name), cut(X, 7, 200)
    found = pb.partial_dependence(model, parts, ["a", ("count", "w")], grid=3)
    oracle.check_effects(found, oracle.predictor(predict), X)
    assert_same(found, pb.partial_dependence(model, X, ["a", ("count", "w")], grid=3))
    assert_same(pb.ale(model, parts, "a", bins=4), pb.ale(model, X, "a", bins=4))


def test_catboost_with_combined_categories():
    frame = FRAME[["a", "size", "shop", "count"]]
    options = {
        "max_ctr_complexity": 4,
        "model_size_reg": 0,
        "one_hot_max_size": 1,
        "allow_writing_files": False,
    }
    model = CatBoostRegressor(20, cat_features=["size", "shop", "count"], verbose=0, **options).fit(frame, Y)
    found = pb.partial_dependence(model, cut(frame, 7, 200), grid=3, engine="trees")
    oracle.check_effects(found, oracle.predictor(model), frame)
