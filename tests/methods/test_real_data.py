import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import paribus as pb
from tests import oracle
from tests.datasets import load


def encoded(last):
    numbers = (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number"))
    return make_pipeline(make_column_transformer(numbers, remainder=OneHotEncoder()), last)


@pytest.mark.parametrize(
    ("name", "target", "dropped", "model", "features"),
    [
        (
            "california",
            "MedHouseVal",
            [],
            GradientBoostingRegressor(n_estimators=10),
            ["MedInc", ("Latitude", "Longitude")],
        ),
        (
            "adult",
            "income",
            ["split"],
            lightgbm.LGBMClassifier(n_estimators=10, verbose=-1),
            ["capital_gain", "workclass", ("age", "sex")],
        ),
        (
            "bike_hourly",
            "cnt",
            ["dteday", "casual", "registered"],
            xgboost.XGBRegressor(n_estimators=10, enable_categorical=True, objective="count:poisson"),
            ["hr", "weathersit", ("temp", "workingday")],
        ),
        ("ames", "SalePrice", [], encoded(Ridge()), [4, 7, (18, 7)]),
        ("ames", "SalePrice", [], HistGradientBoostingRegressor(max_iter=4), [4, 7, (18, 7)]),
        ("penguins", "species", [], encoded(RandomForestClassifier(10)), ["sex", 1, (0, 1)]),
    ],
)
def test_values_equal_brute_force(name, target, dropped, model, features):
    frame = load(name)
    frame = frame[:: len(frame) // (700 if name == "ames" else 5_000) + 1]
    X = frame.drop(columns=[target, *dropped])
    model.fit(X, frame[target])
    named = dict(enumerate(X)) | {column: column for column in X}
    features = [tuple(named[k] for k in key) if isinstance(key, tuple) else named[key] for key in features]
    effects = pb.partial_dependence(model, X, features, grid=4)
    assert effects.engine != "predict", effects.fallback
    oracle.check_effects(
        effects, oracle.predictor(model), X, tolerance=1e-5 if name == "bike_hourly" else 1e-9
    )


def test_california_has_unrealistic_latitudes_and_no_houses_at_sea():
    X = load("california").drop(columns="MedHouseVal")
    effects = pb.partial_dependence(
        lambda X: X.MedInc, X, ["Latitude", "HouseAge", ("Latitude", "Longitude")], sample=9
    )
    assert effects["Latitude"].unsupported.mean() > 0.5 > 0.2 > effects["HouseAge"].unsupported.mean()
    surface = effects["Latitude", "Longitude"]
    sea = np.ix_(surface.grid[0] < 34, surface.grid[1] < -121)
    assert not surface.counts[sea].any() and surface.unsupported[sea].min() > 0.9
