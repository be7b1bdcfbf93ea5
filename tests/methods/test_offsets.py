"""An offset gives the predictions that the model gives with it."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.ensemble import RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import paribus as pb

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(3_000, 2)), columns=["a", "b"])
EXPOSURE = RANDOM.uniform(0.1, 1, 3_000)
CLAIMS, OFFSET = RANDOM.poisson(0.3 * EXPOSURE * np.exp(X["a"] / 2)), np.log(EXPOSURE)
SETTINGS = pytest.mark.parametrize("settings", [{}, {"subsample": 0.5}, {"objective": "reg:tweedie"}])


def booster(**settings):
    return xgboost.XGBRegressor(**{"n_estimators": 9, "objective": "count:poisson", **settings})


def at_one(model, rows=X, **options):
    return pb.partial_dependence(model, rows, "a", grid=[1.0], **{"offset": OFFSET, **options})["a"]


@SETTINGS
@pytest.mark.parametrize("engine", ["trees", "predict"])
def test_it_replaces_the_base_score_of_xgboost_trained_with_a_base_margin(settings, engine):
    model = booster(**settings).fit(X, CLAIMS, base_margin=OFFSET)
    effect = at_one(model, engine=engine)
    assert effect.values.item() == pytest.approx(
        model.predict(X.assign(a=1.0), base_margin=OFFSET).mean(), 1e-5
    )
    assert "replaces base_score" in effect.notes[0]


@SETTINGS
def test_it_is_added_for_xgboost_trained_on_rates(settings):
    model = booster(**settings).fit(X, CLAIMS / EXPOSURE, sample_weight=EXPOSURE)
    assert at_one(model).values.item() == pytest.approx(
        (model.predict(X.assign(a=1.0)) * EXPOSURE).mean(), 1e-5
    )


def test_a_base_margin_behind_a_pipeline_and_on_dask():
    dd = pytest.importorskip("dask.dataframe")
    model = make_pipeline(StandardScaler(), booster()).fit(X, CLAIMS, xgbregressor__base_margin=OFFSET)
    effect = at_one(model, dd.from_pandas(X.assign(o=OFFSET), 3), offset="o")
    assert effect.values.item() == pytest.approx(
        model.predict(X.assign(a=1.0), base_margin=OFFSET).mean(), 1e-5
    )


def test_a_model_with_no_known_link_says_where_the_offset_went():
    model = RandomForestRegressor(2, max_depth=2).fit(X, CLAIMS)
    effect = at_one(model)
    assert effect.values.item() == pytest.approx((model.predict(X.assign(a=1.0)) + OFFSET).mean())
    assert "added to the prediction itself" in effect.notes[0]
