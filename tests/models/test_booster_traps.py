"""Settings of XGBoost and LightGBM that change what their numbers mean."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import inspection

import paribus as pb
from paribus.models import view
from tests import oracle

XGBOOST = tuple(map(int, xgboost.__version__.split(".")[:2]))
FOREST = {"boosting_type": "rf", "n_estimators": 20, "subsample": 0.6, "subsample_freq": 1, "verbose": -1}


def sample(rows=300):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(rows, 3)), columns=["a", "b", "c"])
    return X, 10 + X.a + X.a * X.b + random.normal(size=rows) / 4


@pytest.mark.parametrize("engine", ["trees", "predict"])
def test_shap_values_of_a_lightgbm_forest_add_up_to_its_prediction(engine):
    X, y = sample()
    model = lightgbm.LGBMRegressor(**FOREST).fit(X, y)
    found = pb.shap_dependence(model, X[:30], engine=engine)
    oracle.assert_close(found.values.sum(axis=2)[0] + found.base, model.predict(X[:30]))


def test_the_margin_of_a_lightgbm_forest_is_the_link_of_its_prediction():
    X, y = sample()
    classifier = lightgbm.LGBMClassifier(**FOREST).fit(X, y > 10)
    effects = pb.partial_dependence(classifier, X, "a", grid=5, scale="link")
    assert (effects.engine, view(classifier).link.name) == ("trees", "logit")
    oracle.check_effects(effects, lambda t: np.diff(np.log(classifier.predict_proba(t))), X)

    counts = lightgbm.LGBMRegressor(objective="poisson", **FOREST).fit(X, y)
    doubled = pb.partial_dependence(counts, X, "a", grid=5, offset=np.full(len(X), np.log(2)))
    oracle.check_effects(doubled, lambda t: 2 * counts.predict(t)[:, None], X)


@pytest.mark.parametrize("code", [-999, 9999.5])
def test_xgboosts_code_for_missing_is_the_missing_point(code):
    X, y = sample()
    gaps = X.assign(a=X.a.mask(X.c > 1))
    coded = gaps.fillna(code)
    model = xgboost.XGBRegressor(n_estimators=5, missing=code).fit(coded, y + 5 * (X.c > 1))
    plain = xgboost.XGBRegressor(n_estimators=5).fit(gaps, y + 5 * (X.c > 1))
    for method in pb.partial_dependence, pb.ale:
        found, expected = method(model, coded, "a"), method(plain, gaps, "a")
        assert found.engine == "trees"
        np.testing.assert_array_equal(found["a"].grid[0], expected["a"].grid[0])
        np.testing.assert_allclose(found["a"].values, expected["a"].values, atol=1e-5)


@pytest.mark.skipif(XGBOOST < (3, 3), reason="earlier releases cannot train on such levels")
@pytest.mark.parametrize(("dtype", "level"), [("uint16", 50_000), ("uint32", 3_000_000_000)])
def test_xgboosts_unsigned_levels(dtype, level):
    X, y = sample()
    X["c"] = pd.Categorical(np.array([1, 7, level], dtype)[np.arange(len(X)) % 3])
    model = xgboost.XGBRegressor(n_estimators=5, enable_categorical=True).fit(X, y + X.c.cat.codes)
    effects = pb.partial_dependence(model, X, "c")
    assert effects.engine == "trees" and effects["c"].grid[0].tolist() == [1, 7, level]
    oracle.check_effects(effects, oracle.predictor(model), X, tolerance=1e-5)


@pytest.mark.parametrize(
    ("model", "levels"),
    [
        (
            xgboost.XGBRegressor(n_estimators=3, objective="reg:quantileerror", quantile_alpha=[0.1, 0.9]),
            [0.1, 0.9],
        ),
        (lightgbm.LGBMRegressor(n_estimators=3, objective="quantile", alpha=0.25, verbose=-1), [0.25]),
    ],
)
def test_quantiles_name_the_outputs(model, levels):
    X, y = sample()
    model.fit(X, y)
    for given in model, getattr(model, "booster_", None) or model.get_booster():
        assert view(given).outputs == tuple(f"quantile {level}" for level in levels)


@pytest.mark.parametrize("scoring", ["f1", "accuracy", "roc_auc"])
def test_raw_logits_are_scored_as_scikit_learn_scores_them(scoring):
    from paribus.sklearn import permutation_importance

    X, y = sample()
    model = xgboost.XGBClassifier(n_estimators=5, objective="binary:logitraw").fit(X, y > 10)
    options = {"scoring": scoring, "n_repeats": 2, "random_state": 0}
    expected = inspection.permutation_importance(model, X, y > 10, **options).importances
    np.testing.assert_allclose(
        permutation_importance(model, X, y > 10, **options).importances, expected, atol=1e-6
    )


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_softmax_booster_gives_probabilities_and_is_scored_by_its_winner(n_classes):
    X, y = sample()
    labels = pd.qcut(y, n_classes, labels=False)
    hard, soft = (
        xgboost.train({"objective": name, "num_class": n_classes}, xgboost.DMatrix(X, labels), 3)
        for name in ("multi:softmax", "multi:softprob")
    )
    effects = pb.partial_dependence(hard, X, "a", grid=5)
    assert effects.engine == "trees"
    oracle.check_effects(effects, lambda t: soft.inplace_predict(t)[:, n_classes == 2 :], X, tolerance=1e-5)
    for booster in hard, soft:
        found = pb.permutation_importance(booster, X, labels, scoring="accuracy")
        assert found.baseline == pytest.approx(np.mean(hard.inplace_predict(X) == labels))


def test_dask_estimators_need_no_cluster_to_be_explained():
    import dask.dataframe as dd
    from distributed import Client
    from lightgbm.dask import DaskLGBMClassifier, DaskLGBMRegressor
    from xgboost.dask import DaskXGBClassifier, DaskXGBRegressor

    X, y = sample()
    cases = [
        (DaskLGBMRegressor(n_estimators=3, verbose=-1), y),
        (DaskLGBMClassifier(n_estimators=3, verbose=-1), (y > 10).astype(int)),
        (DaskXGBRegressor(n_estimators=3), y),
        (DaskXGBClassifier(n_estimators=3), (y > 10).astype(int)),
    ]
    with Client(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"):
        frame = dd.from_pandas(X, 2)
        for model, target in cases:
            model.fit(frame, dd.from_pandas(target, 2))
    for model, target in cases:
        booster = getattr(model, "booster_", None) or model.get_booster()
        predict = getattr(booster, "inplace_predict", booster.predict)
        for table in X, frame:
            effects = pb.partial_dependence(model, table, "a", grid=5)
            assert effects.engine == "trees"
            oracle.check_effects(effects, lambda t, predict=predict: predict(t)[:, None], X, tolerance=1e-5)
        scoring = "f1" if hasattr(model, "classes_") else "r2"
        assert pb.permutation_importance(model, X, target, scoring=scoring).mean["a"] > 0
