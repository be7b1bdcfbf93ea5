"""The fitted models and tables that the benchmark times."""

from dataclasses import dataclass
from functools import cache

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from tests import oracle
from tests.datasets import FOLDER


@dataclass
class Workload:
    model: object
    X: object
    y: object
    weights: object = None

    def predict(self, X):
        return oracle.predictor(self.model)(X)

    @property
    def keys(self):
        return list(getattr(self.X, "columns", range(self.X.shape[1])))

    def head(self, rows):
        return Workload(self.model, self.X[:rows], self.y[:rows])


def _real(name, target, *dropped):
    frame = pd.read_parquet(FOLDER / f"{name}.parquet")
    X = frame.drop(columns=[target, *dropped])
    # Floats, because scikit-learn's partial dependence refuses integers.
    return X.astype(dict.fromkeys(X.select_dtypes("integer"), float)), frame[target]


def synthetic(rows, columns):
    random = np.random.default_rng(0)
    X = random.standard_normal((rows, columns), np.float32)
    slopes = random.normal(size=columns) / 3
    return X, np.sin(X[:, 0] * X[:, 1]) + X[:, 2] ** 2 + X @ slopes + random.normal(size=rows)


def _fitted(model, X, y, rows=None):
    return Workload(model.fit(X[:rows], y[:rows]), X, y)


@cache
def california(kind):
    model = {
        "boosted": GradientBoostingRegressor(n_estimators=200, max_depth=3, random_state=0),
        "forest": RandomForestRegressor(100, n_jobs=-1, random_state=0),
        "network": make_pipeline(StandardScaler(), MLPRegressor(early_stopping=True, random_state=0)),
    }[kind]
    return _fitted(model, *_real("california", "MedHouseVal"))


@cache
def large(kind="xgboost", rows=400_000, columns=20):
    X, y = synthetic(rows, columns)
    if kind == "catboost":
        return _fitted(catboost.CatBoostRegressor(300, verbose=0, allow_writing_files=False), X, y, 50_000)
    if kind == "xgboost":
        model = xgboost.XGBRegressor(n_estimators=300, max_depth=6, learning_rate=0.1)
        return _fitted(model, X, y, 1_000_000 // columns)
    classes = np.digitize(y, np.quantile(y, np.linspace(0, 1, kind + 1)[1:-1]))
    model = xgboost.XGBClassifier(n_estimators=300 if kind == 2 else 100, max_depth=6, learning_rate=0.1)
    return _fitted(model, X, classes, 50_000)


@cache
def adult():
    return _fitted(lightgbm.LGBMClassifier(n_estimators=300, verbose=-1), *_real("adult", "income", "split"))


@cache
def ames(kind):
    numbers = (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number"))
    columns = make_column_transformer(numbers, remainder=OneHotEncoder(sparse_output=kind == "ridge"))
    last = Ridge() if kind == "ridge" else HistGradientBoostingRegressor(random_state=0)
    return _fitted(make_pipeline(columns, last), *_real("ames", "SalePrice", "Order", "PID"))


@cache
def insurance():
    X, claims = _real("fremtpl2freq", "ClaimNb", "IDpol")
    exposure = X.pop("Exposure").to_numpy()
    model = lightgbm.LGBMRegressor(objective="poisson", n_estimators=200, verbose=-1)
    return Workload(model.fit(X, claims / exposure, sample_weight=exposure), X, claims / exposure, exposure)
