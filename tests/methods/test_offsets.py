"""An offset gives the predictions that the model gives with it, or is refused."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import PoissonRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import paribus as pb

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(3_000, 2)), columns=["a", "b"])
EXPOSURE = RANDOM.uniform(0.1, 1, 3_000)
CLAIMS, OFFSET = RANDOM.poisson(0.3 * EXPOSURE * np.exp(X["a"] / 2)), np.log(EXPOSURE)
GLM = PoissonRegressor(alpha=0).fit(X, CLAIMS / EXPOSURE, sample_weight=EXPOSURE)
AT_ONE = X.assign(a=1.0)


def booster(**settings):
    return xgboost.XGBRegressor(**{"n_estimators": 9, "objective": "count:poisson", **settings})


def at_one(model, rows=X, **options):
    return pb.partial_dependence(model, rows, "a", grid=[1.0], **{"offset": OFFSET, **options})["a"]


@pytest.mark.parametrize("margin", [OFFSET, OFFSET + np.log(GLM.predict(X)), OFFSET + np.log(0.34)])
@pytest.mark.parametrize("settings", [{}, {"base_score": 3.0}, {"objective": "reg:tweedie"}])
@pytest.mark.parametrize("engine", ["trees", "predict"])
def test_it_replaces_the_base_score_where_that_is_declared(margin, settings, engine):
    model = booster(**settings).fit(X, CLAIMS, base_margin=margin)
    declared = pb.declare(model, base_margin=True)
    for offset, given in ((margin, margin), (None, np.zeros(len(X)))):
        expected = model.predict(AT_ONE, base_margin=given).mean()
        assert at_one(declared, engine=engine, offset=offset).values.item() == pytest.approx(expected, 1e-5)


def test_it_is_added_where_there_was_no_base_margin():
    model = booster().fit(X, CLAIMS / EXPOSURE, sample_weight=EXPOSURE)
    effect = at_one(pb.declare(model, base_margin=False))
    assert effect.values.item() == pytest.approx((model.predict(AT_ONE) * EXPOSURE).mean(), 1e-5)


@pytest.mark.parametrize(
    "wrap", [lambda model: model, lambda model: model.get_booster(), lambda model: [model] * 2]
)
def test_undeclared_it_is_refused_where_the_two_readings_differ(wrap):
    with pytest.raises(ValueError, match=r"declare\(model, base_margin=True\)"):
        at_one(wrap(booster().fit(X, CLAIMS)))
    model = booster(base_score=1.0).fit(X, CLAIMS)
    assert at_one(wrap(model)).values.item() == pytest.approx((model.predict(AT_ONE) * EXPOSURE).mean(), 1e-5)


def test_a_base_margin_behind_a_pipeline_and_on_dask():
    dd = pytest.importorskip("dask.dataframe")
    model = make_pipeline(StandardScaler(), booster()).fit(X, CLAIMS, xgbregressor__base_margin=OFFSET)
    effect = at_one(pb.declare(model, base_margin=True), dd.from_pandas(X.assign(o=OFFSET), 3), offset="o")
    assert effect.values.item() == pytest.approx(model.predict(AT_ONE, base_margin=OFFSET).mean(), 1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "fit",
    [
        lambda: RandomForestRegressor(3, max_depth=8, random_state=0).fit(X, CLAIMS),  # some leaves are zero
        lambda: MLPRegressor(hidden_layer_sizes=(4,), max_iter=9, learning_rate_init=0.1, random_state=0).fit(
            X, CLAIMS + 9
        ),
        lambda: lambda table: GLM.predict(table),
    ],
)
def test_a_link_that_is_not_known_must_be_declared(fit):
    model = fit()
    for options in ({}, {"offset": None, "scale": "link"}):
        with pytest.raises(ValueError, match=r"declare\(model, link="):
            at_one(model, **options)
    own = getattr(model, "predict", model)(AT_ONE)
    assert at_one(pb.declare(model, link="log")).values.item() == pytest.approx((own * EXPOSURE).mean())
    assert at_one(pb.declare(model, link="identity")).values.item() == pytest.approx((own + OFFSET).mean())


@pytest.mark.parametrize("engine", ["auto", "predict"])
def test_each_of_a_list_of_models_takes_it_through_its_own_link(engine):
    folds = [LGBMClassifier(n_estimators=n, verbose=-1).fit(X, CLAIMS > 0) for n in (3, 30)]
    margins = np.array([fold.predict(AT_ONE, raw_score=True) for fold in folds]) + OFFSET
    assert at_one(folds, engine=engine).values.item() == pytest.approx((1 / (1 + np.exp(-margins))).mean())
    assert at_one(folds, engine=engine, scale="link").values.item() == pytest.approx(margins.mean())
