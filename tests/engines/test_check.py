"""The check catches a fault in whichever path will answer, and refuses what no path can answer."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import paribus as pb
from paribus.engines.combined import CombinedEngine
from paribus.engines.trees.engine import TreeEngine
from paribus.models import view
from paribus.models.dependencies import Dependencies
from paribus.models.structure import Trees
from tests import oracle
from tests.composition.samples import TWO, X, Y, light

PIPELINE = make_pipeline(StandardScaler(), GradientBoostingRegressor(n_estimators=9)).fit(X, Y)


def assert_caught(result, expected):
    assert result.engine == "predict" and "differ from its own predictions" in result.fallback
    pd.testing.assert_frame_equal(result.to_frame(), expected.to_frame())


@pytest.mark.parametrize("method", [pb.partial_dependence, pb.ice, pb.ale])
def test_a_pipeline_whose_sources_are_permuted(method):
    seen = view(PIPELINE)
    wrong = replace(seen, structure=replace(seen.structure, dependencies=Dependencies.one_each([1, 0, 2])))
    assert_caught(method(wrong, X), method(PIPELINE, X, engine="predict"))


@pytest.mark.parametrize("engine", [TreeEngine, CombinedEngine])
@pytest.mark.parametrize(
    ("operation", "call"),
    [
        ("sums", lambda model, **options: pb.partial_dependence(model, X, grid=5, **options)),
        ("sums", lambda model, **options: pb.partial_dependence(model, X, ("a", "b"), grid=4, **options)),
        ("curves", lambda model, **options: pb.ice(model, X, grid=5, **options)),
        ("swapped", lambda model, **options: pb.ale(model, X, bins=4, **options)),
        ("swapped", lambda model, **options: pb.permutation_importance(model, X, Y, **options)),
    ],
)
def test_an_operation_that_is_slightly_off(engine, operation, call, monkeypatch):
    model = light().fit(X, Y)
    model = pb.combine(np.add, model, model) if engine is CombinedEngine else model
    honest = getattr(engine, operation)

    def sabotaged(*arguments):
        found = honest(*arguments)
        return [values * 1.0001 for values in found] if isinstance(found, list) else found * 1.0001

    monkeypatch.setattr(engine, operation, sabotaged)
    assert_caught(call(model), call(model, engine="predict"))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("rare", [True, 7, np.nan])
def test_a_misreading_of_a_rare_value(seed, rare):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"a": random.normal(size=3_000), "flag": False if rare is True else 0})
    table["flag"] = table["flag"].mask(np.arange(3_000) == random.integers(3_000), rare)
    y = table["a"] + 9 * (table["flag"] != 0)
    model = HistGradientBoostingRegressor(max_iter=3, min_samples_leaf=1).fit(table, y)
    forest = view(model).structure.forest
    blind = replace(forest, encode=lambda rows: forest.encode(rows.assign(flag=0)))
    effects = pb.partial_dependence(replace(view(model), structure=Trees(lambda: blind)), table, "a", grid=3)
    assert effects.engine == "predict"


@pytest.mark.parametrize(
    "model",
    [
        lambda t: t["a"] - t["a"].mean(),
        lambda t: 1e7 + t["a"] / t["b"].max(),
        lambda t: t["a"].sort_values(),
        lambda t: t["a"].sort_index(),
        lambda t: t["a"].diff().fillna(0),
        lambda t: t.groupby("c")["a"].transform("mean"),
        make_pipeline(FunctionTransformer(lambda t: t.rank(pct=True)), light()).fit(X, Y),
        pb.declare(light().fit(X, Y), prepare=lambda t: t - t.mean()),
    ],
)
@pytest.mark.parametrize("engine", ["auto", "predict"])
def test_a_model_that_looks_across_rows_is_refused(model, engine):
    with pytest.raises(ValueError, match="looks across rows, or reorders them"):
        pb.partial_dependence(model, X.set_index(X.index[::-1]), engine=engine)


def test_random_output_and_float32_sums_are_not_that_fault():
    random, weights = np.random.default_rng(0), np.random.default_rng(1).normal(size=(3, 64)).astype("f4")
    noisy = pb.partial_dependence(lambda t: t["a"] + random.normal(size=len(t)) / 100, X, "a", grid=3)["a"]
    np.testing.assert_allclose(noisy.values[0], noisy.grid[0], atol=0.01)

    def network(table):
        return np.exp(np.tanh(table.to_numpy("f4") @ weights).mean(axis=1).astype(float))

    oracle.check_effects(pb.ice(network, X, grid=3), oracle.predictor(network), X, tolerance=1e-5)


def test_a_renamed_private_attribute_means_brute_force_with_the_reason(monkeypatch):
    monkeypatch.setattr("paribus.models.sklearn.estimators.view", lambda model, name: model._renamed)
    effects = pb.partial_dependence(PIPELINE, X, grid=3)
    assert effects.engine == "predict" and "_renamed" in effects.fallback
    oracle.check_effects(effects, oracle.predictor(PIPELINE), X)


def test_brute_force_always_says_why_unless_it_was_asked_for():
    def premium(table):
        return table["a"]

    assert pb.partial_dependence(premium, X, "a", grid=2).fallback.startswith("premium: it is a function")
    assert pb.partial_dependence(premium, X, "a", grid=2, engine="predict").fallback is None


class AutoRegressor:
    def predict(self, table):
        return 2 * table["a"]

    def predict_proba(self, table):
        raise AssertionError("predict_proba() only for classification.")


def test_a_regressor_whose_predict_proba_raises():
    effect = pb.partial_dependence(AutoRegressor(), X, "a", grid=[1.0, 2.0])["a"]
    assert (effect.values.tolist(), effect.provenance.quantity) == ([[2, 4]], "prediction")


def test_a_fingerprint_tells_models_apart_and_not_data():
    def of(model, table=X):
        return pb.partial_dependence(model, table, "a", grid=2).provenance.model_fingerprint

    first, second = (light(True, learning_rate=rate).fit(X, TWO) for rate in (0.1, 0.2))
    assert of(first) == of(first, X[:50]) != of(second)
    assert of(lambda t: t["a"]) != of(lambda t: 2 * t["a"])
