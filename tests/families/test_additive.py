"""Explainable boosting machines, pyGAM, and steps that fold into a linear model."""

import numpy as np
import polars as pl
import pygam
import pytest
from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor
from scipy import sparse
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA, FastICA, TruncatedSVD
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, RobustScaler, StandardScaler
from sklearn.random_projection import SparseRandomProjection

import paribus as pb
from paribus.models import view
from paribus.models.sklearn.pipelines.folding import fold, fold_steps
from tests import oracle
from tests.families.checks import COUNTS, FRAME, NUMBERS, THREE, TWO, WEIGHTS, Y, check_engine, check_parts

QUICK = {
    "outer_bags": 1,
    "max_rounds": 20,
    "smoothing_rounds": 0,
    "interaction_smoothing_rounds": 0,
    "n_jobs": 1,
}
GAPS = FRAME.assign(b=FRAME.b.mask(FRAME.index % 5 == 0), c=FRAME.c.mask(FRAME.index % 7 == 0))


@pytest.mark.parametrize(("target", "interactions"), [(TWO, [(0, 3), (1, 2)]), (THREE, 0)])
@pytest.mark.filterwarnings("ignore:::interpret")
def test_a_boosting_machine_of_classes(target, interactions):
    model = ExplainableBoostingClassifier(interactions=interactions, **QUICK).fit(GAPS, target)
    X = GAPS.assign(c=GAPS.c.mask(GAPS.index == 3, "new"))
    check_engine(model, X, oracle.predictor(model), "terms")
    check_engine(model, X, model.decision_function, "terms", scale="link")


@pytest.mark.filterwarnings("ignore:::interpret")
def test_a_boosting_machine_has_exact_parts_and_steps():
    X = GAPS[["a", "b", "k", "c"]]
    options = {"objective": "poisson_deviance", "interactions": [(0, 3), (0, 1, 2)], "max_bins": 8}
    model = ExplainableBoostingRegressor(max_interaction_bins=5, **options, **QUICK).fit(X, COUNTS)
    check_parts(model, X, lambda table: np.log(model.predict(table)))
    effects = pb.partial_dependence(model, pl.from_pandas(X), "a", grid="exact")
    assert set(np.concatenate(model.bins_[0])) <= set(effects["a"].grid[0])
    oracle.check_effects(effects, oracle.predictor(model), X)


def test_a_boosting_machine_fitted_to_an_array():
    X = NUMBERS.to_numpy()
    model = ExplainableBoostingRegressor(feature_types=["continuous", "continuous", "nominal"], **QUICK)
    check_engine(model.fit(X, Y), X, model.predict, "terms")


@pytest.mark.parametrize(
    ("kind", "target"), [(pygam.LinearGAM, Y), (pygam.LogisticGAM, TWO), (pygam.PoissonGAM, COUNTS)]
)
def test_pygam(kind, target):
    pytest.importorskip("pygam", minversion="0.10")  # older ones cannot fit with NumPy 2
    terms = pygam.s(0, n_splines=6, by=1) + pygam.l(1) + pygam.f(2) + pygam.te(0, 1, n_splines=[4, 5])
    model = kind(terms).fit(NUMBERS, target.to_numpy())
    check_engine(model, NUMBERS, model.predict_mu, "terms")
    if kind is pygam.LogisticGAM:
        check_parts(model, NUMBERS, lambda table: model._linear_predictor(table.to_numpy()))


@pytest.mark.parametrize(
    ("steps", "target", "engine"),
    [
        ([StandardScaler(), PolynomialFeatures(3), Ridge()], Y, "terms"),
        (
            [PolynomialFeatures((2, 3), interaction_only=True), RobustScaler(), LogisticRegression()],
            THREE,
            "terms",
        ),
        (
            [PolynomialFeatures(2), MinMaxScaler(), SelectKBest(f_regression, k=6), PoissonRegressor()],
            COUNTS,
            "terms",
        ),
        ([PolynomialFeatures(2), StandardScaler(), PCA(4, whiten=True), LogisticRegression()], TWO, "terms"),
        ([StandardScaler(), PCA(2), Ridge()], np.c_[Y, COUNTS], "linear"),
        ([PLSRegression(2)], np.c_[Y, COUNTS], "linear"),
        ([FastICA(2, random_state=0), Ridge()], Y, "linear"),
        ([SparseRandomProjection(2, random_state=0), Ridge()], Y, "linear"),
    ],
)
@pytest.mark.filterwarnings("ignore:::sklearn")
def test_steps_fold(steps, target, engine):
    model = make_pipeline(*steps).fit(NUMBERS, target)
    check_engine(model, NUMBERS, oracle.predictor(model), engine)


def test_a_polynomial_has_exact_parts():
    X = NUMBERS.assign(flag=FRAME.flag)
    model = make_pipeline(StandardScaler(), PolynomialFeatures(4), Ridge()).fit(X, Y)
    check_parts(model, X, model.predict)


def test_sparse_rows_fold():
    X = sparse.csr_matrix(NUMBERS.where(NUMBERS > 1, 0).to_numpy())
    for step, engine in (TruncatedSVD(2), "linear"), (PolynomialFeatures(2), "terms"):
        model = make_pipeline(step, LogisticRegression()).fit(X, TWO)
        check_engine(model, X, oracle.predictor(model), engine)


def test_float32_rows_stay_fast():
    model = make_pipeline(PolynomialFeatures(2), Lasso(0.01)).fit(NUMBERS, Y)
    check_engine(model, NUMBERS.astype("float32"), model.predict, "terms", tolerance=1e-5)


def test_a_scaler_is_folded_only_for_a_gain_and_with_no_loss():
    inner, scaler = view(Ridge().fit(NUMBERS, Y)), StandardScaler().fit(NUMBERS)
    assert fold_steps([scaler], inner) == ([scaler], inner)
    assert fold(scaler, inner) is not None
    assert fold(StandardScaler().fit(NUMBERS + 1e9), inner) is None
    assert fold(MinMaxScaler(clip=True).fit(NUMBERS), inner) is None


@pytest.mark.parametrize("steps", [[], [PolynomialFeatures(2)]])
def test_an_outlier_in_the_swept_column_costs_no_digits(steps):
    model = make_pipeline(*steps, LinearRegression()).fit(NUMBERS, Y)
    X = NUMBERS.assign(a=NUMBERS.a.mask(NUMBERS.index == 100, 1e18))
    effects = pb.ice(model, X, "a", grid=[0.0, 1.0])
    assert effects.provenance.fallback is None
    oracle.check_effects(effects, oracle.predictor(model), X)


@pytest.mark.parametrize("last", [Ridge(), LogisticRegression(), PoissonRegressor()])
def test_pieces_threads_and_compiled_links_change_nothing(monkeypatch, last):
    model = make_pipeline(PolynomialFeatures(2), last).fit(NUMBERS, TWO)
    X = NUMBERS.iloc[np.arange(600) % len(NUMBERS)].reset_index(drop=True)
    options = {"sample_weight": np.resize(WEIGHTS, 600), "offset": np.resize(Y, 600)}

    def results():
        curves = pb.ice(model, X, ["a", "k"], grid=7, by=np.arange(600) % 2, **options)
        shuffled = pb.permutation_importance(model, X, np.resize(TWO, 600), n_repeats=2, **options)
        return curves["a"].individual, curves["k"].groups[1].values, shuffled.repeats["b"]

    whole = results()
    for name, value in {
        "WORKING_CELLS": 1,
        "_CACHED_CELLS": 50,
        "_TASK_CELLS": 1,
        "MARGINS_TO_COMPILE": 1,
    }.items():
        monkeypatch.setattr(f"paribus.engines.terms.engine.{name}", value)
    for found, expected in zip(results(), whole, strict=True):
        oracle.assert_close(found, expected, 1e-12)
