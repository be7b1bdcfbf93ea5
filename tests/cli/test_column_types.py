"""Whatever wraps a model, each column of a CSV file reaches it in the type that it was trained on."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import StackingRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder
from sklearn.tree import DecisionTreeRegressor

from tests.cli.running import check_dependence, numbers
from tests.cli.samples import SIGNAL, X, fitted, unfitted

TEXT = X[["age", "income"]].assign(job=X["job type"].astype(str).replace("NA", "mill"))
WITH_NONE = TEXT.assign(job=TEXT["job"].astype(object).where(X["age"] > 30, None))


def lengths(rows):
    return rows.assign(job=rows["job"].str.len() + (rows["job"] == "farm"))


def before(transformer, columns, *steps):
    return make_pipeline(make_column_transformer((transformer, columns), remainder="passthrough"), *steps)


def searched_with_none():
    return GridSearchCV(before(OneHotEncoder(), ["job"], Ridge()), {"ridge__alpha": [1]}, cv=2), WITH_NONE


def stacked():
    members = [("linear", clone(fitted("linear"))), ("boosted", unfitted("lightgbm", classifier=False))]
    return StackingRegressor(members, cv=2), X


def rescaled_target():
    booster = unfitted("lightgbm", classifier=False)
    return TransformedTargetRegressor(booster, func=np.arcsinh, inverse_func=np.sinh), X


def passed_to_a_booster():
    columns = make_column_transformer((SimpleImputer(), ["hours"]), remainder="passthrough")
    return make_pipeline(columns, unfitted("lightgbm", classifier=False)).set_output(transform="pandas"), X


def own_step():
    return make_pipeline(FunctionTransformer(lengths), DecisionTreeRegressor(max_depth=4)), TEXT


def vectorised():
    return before(CountVectorizer(), "job", DecisionTreeRegressor(max_depth=4)), TEXT


def mixed():
    return before(OrdinalEncoder(), ["job"], PCA(2), DecisionTreeRegressor(max_depth=4)), TEXT


def glum():
    model = pytest.importorskip("glum").GeneralizedLinearRegressor(alpha=0.1)
    return model, TEXT.astype({"job": "category"})


@pytest.mark.parametrize(
    "make",
    [searched_with_none, stacked, rescaled_target, passed_to_a_booster, own_step, vectorised, mixed, glum],
)
def test_wrappers_and_steps(make, tmp_path):
    model, rows = make()
    model.fit(rows, SIGNAL)
    features = ["-f", "age"] if rows is WITH_NONE else []
    check_dependence(numbers("plot", model, rows, tmp_path, "--grid", 2, *features), model, rows)


def test_a_formula(tmp_path):
    formulas = pytest.importorskip("statsmodels.formula.api")
    rows = TEXT.assign(band=X["age"] // 30)
    model = formulas.ols("y ~ job + C(band) + income + age", rows.assign(y=SIGNAL)).fit()
    check_dependence(numbers("plot", model, rows, tmp_path, "--grid", 2), model, rows)
