"""A small table with every ordinary kind of column, and a model of it from each library."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

_ROWS = 150
_random = np.random.default_rng(0)
# The categories are not in sorted order, so a reader that makes its own gives other codes.
X = pd.DataFrame(
    {
        "age": _random.integers(18, 80, _ROWS),
        "hours": np.where(_random.random(_ROWS) < 0.1, np.nan, _random.normal(40, 8, _ROWS).round(2)),
        "job type": pd.Categorical(_random.choice(["shop", "farm", "NA"], _ROWS), ["shop", "NA", "farm"]),
        "income": _random.normal(3000, 2000, _ROWS).round(2),
        "member": _random.random(_ROWS) < 0.4,
    }
)
SIGNAL = (
    (X["age"] - 45) * (X["hours"].fillna(30) - 36) / 100
    + X["job type"].cat.codes
    + X["income"] / 2000
    + X["member"]
)
LATE = (SIGNAL.median() < SIGNAL).astype(int)
DATA = X.assign(late=LATE, weight=_random.integers(1, 4, _ROWS))


def unfitted(library, classifier=True, **options):
    kind = "Classifier" if classifier else "Regressor"
    if library == "sklearn":
        return HistGradientBoostingClassifier(max_iter=8, min_samples_leaf=3, learning_rate=0.3, **options)
    prefix, settings = {
        "xgboost": ("XGB", {"enable_categorical": True}),
        "lightgbm": ("LGBM", {"verbose": -1, "min_child_samples": 3, "min_data_per_group": 3}),
        "catboost": ("CatBoost", {"verbose": 0, "allow_writing_files": False, "thread_count": 1}),
    }[library]
    make = getattr(pytest.importorskip(library), prefix + kind)
    return make(n_estimators=8, max_depth=4, learning_rate=0.3, **settings, **options)


@cache
def fitted(library):
    if library == "linear":
        encode = make_column_transformer((OneHotEncoder(), ["job type"]), remainder=SimpleImputer())
        return make_pipeline(encode, Ridge()).fit(X, SIGNAL)
    return unfitted(library, **{"cat_features": ["job type"]} if library == "catboost" else {}).fit(X, LATE)
