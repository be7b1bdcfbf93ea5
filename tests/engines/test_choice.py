"""Which engine serves, and how the predict engine calls a model."""

import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer, StandardScaler

import paribus as pb
from paribus.engines import prepared
from paribus.engines.terms import engine as terms
from paribus.engines.trees import engine as tree_engine
from paribus.methods.ale import local_effects
from paribus.models import view
from paribus.models.structure import Trees
from tests import oracle

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 3))
Y = X[:, 0] * X[:, 1] + X[:, 2]
BOOSTED = GradientBoostingRegressor(n_estimators=10).fit(X, Y)


@pytest.mark.parametrize(
    "misread",
    [
        lambda forest: replace(forest, base=forest.base + 1e-6),
        lambda forest: replace(forest, left=forest.right, right=forest.left),
        lambda forest: replace(forest, threshold=forest.threshold + 0.05),
        lambda forest: replace(forest, left=forest.left + 10**6),
    ],
)
def test_a_misread_model_is_caught(misread):
    model = replace(view(BOOSTED), structure=Trees(lambda: misread(view(BOOSTED).structure.read())))
    effects = pb.partial_dependence(model, X, grid=4)
    assert effects.engine == "predict" and effects.fallback
    oracle.check_effects(effects, oracle.predictor(BOOSTED), X)
    with pytest.raises(ValueError, match="engine='trees' cannot serve"):
        pb.partial_dependence(model, X, engine="trees")


class RowCentre(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        X -= X.mean(axis=1, keepdims=True)  # in place, as users' steps can be
        return X


@pytest.mark.parametrize(
    ("steps", "engine"),
    [
        ([StandardScaler(copy=False), make_pipeline(SplineTransformer(), Ridge())], "linear"),
        ([StandardScaler(), PCA(2), GradientBoostingRegressor(n_estimators=3)], "trees"),
        ([RowCentre(), GradientBoostingRegressor(n_estimators=3)], "trees"),
        ([StandardScaler(), KNeighborsRegressor()], "predict"),
    ],
)
def test_pipelines(steps, engine):
    model, given = make_pipeline(*steps).fit(X.copy(), Y), X.copy()
    effects = pb.ice(model, given, [0, (1, 2)], grid=3)
    assert effects.engine == engine
    np.testing.assert_array_equal(given, X)
    oracle.check_effects(effects, oracle.predictor(model), X)


@pytest.mark.parametrize("last", [Ridge(), GradientBoostingClassifier(n_estimators=4)])
def test_pieces_of_rows_and_threads_change_nothing(last, monkeypatch):
    long = np.tile(X, (12, 1)) + RANDOM.normal(size=(4_800, 3))
    model, weights = make_pipeline(StandardScaler(), last).fit(X, Y > 0), RANDOM.random(4_800)

    def results(n_jobs):
        options = {"sample_weight": weights, "n_jobs": n_jobs}
        return [
            pb.ice(model, long, [0, (0, 1)], curves="all", grid=4, **options),
            pb.partial_dependence(model, long, by=2, **options),
            pb.ale(model, long, **options),
            pb.h_statistic(model, long, **options),
            pb.shap_dependence(model, long, sample=None, **options),
            pb.permutation_importance(model, long, long[:, 2] > 0, **options),
        ]

    whole = results(1)
    for one, other in zip(whole, results(3), strict=True):
        pd.testing.assert_frame_equal(one.to_frame(), other.to_frame(), check_exact=True)
    for module in (terms, prepared, tree_engine, local_effects):
        monkeypatch.setattr(module, "WORKING_CELLS", 1_000)
    for one, other in zip(whole, results(3), strict=True):
        pd.testing.assert_frame_equal(one.to_frame(), other.to_frame(), rtol=1e-9, atol=1e-12)


def test_an_unknown_callable_gets_bounded_batches_on_one_thread():
    calls = []

    def model(X):
        calls.append((threading.current_thread(), X.size))
        return X.sum(axis=1)

    wide = RANDOM.normal(size=(3_000, 1_000))
    effect = pb.partial_dependence(model, wide, 0, grid=5)[0]
    oracle.assert_close(effect.values[0], effect.grid[0] + wide[:, 1:].sum(axis=1).mean())
    assert {thread for thread, _ in calls} == {threading.current_thread()}
    assert max(size for _, size in calls) <= 4_000_000


def test_repeated_rows_are_predicted_once():
    predicted = []

    def model(X):
        predicted.append(len(X))
        return X[:, 0] * X[:, 1]

    repeated = np.column_stack([RANDOM.random(50_000), RANDOM.integers(0, 3, 50_000)])
    effect = pb.partial_dependence(model, repeated, 0)[0]
    assert sum(predicted) < 1_000  # 300, and the rows that are checked
    oracle.assert_close(effect.values[0], effect.grid[0] * repeated[:, 1].mean())


def test_a_statsmodels_formula():
    frame = pd.DataFrame({"a": X[:, 0], "kind": np.where(X[:, 1] > 0, "x", "y"), "y": np.exp(Y).round()})
    model = smf.poisson("y ~ a * kind", frame).fit(disp=False)
    oracle.check_effects(pb.ice(model, frame, grid=4), oracle.predictor(model), frame)


def test_a_torch_module():
    torch = pytest.importorskip("torch", reason="install the torch extra")
    module = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Tanh(), torch.nn.Linear(4, 2))
    predict = oracle.predictor(lambda X: module(torch.tensor(X).float()).detach())
    oracle.check_effects(pb.ice(module, X, grid=4), predict, X, tolerance=1e-5)
