import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import inspection as stock
from sklearn.cluster import KMeans
from sklearn.ensemble import GradientBoostingClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from paribus.sklearn import permutation_importance

random = np.random.default_rng(0)
X = pd.DataFrame(random.normal(size=(120, 3)), random.permutation(120), list("abc"))
Y = 10 + X["a"] * X["b"] + X["c"]
CLASSES = pd.cut(Y, [0, 9.5, 10.5, 99], labels=["low", "mid", "high"]).astype(str)


def by_label(model, X, y):
    return -(pd.Series(model.predict(X), X.index) - y).abs().mean()


def assert_same(found, expected):
    assert type(found) is type(expected)
    assert list(found) == list(expected)
    for key, value in expected.items():
        if isinstance(value, dict):
            assert_same(found[key], value)
        else:
            np.testing.assert_allclose(found[key], value, atol=1e-9, strict=True)


@pytest.mark.parametrize("max_samples", [1.0, 0.5])
@pytest.mark.parametrize(
    ("model", "y", "options"),
    [
        (RandomForestRegressor(4), Y, {"sample_weight": np.arange(120)}),
        (Ridge(), np.column_stack([Y, X["a"]]), {}),
        (Ridge(), Y, {"scoring": by_label}),
        (Ridge(), Y, {"scoring": ["r2", "neg_mean_absolute_error"]}),
        (Ridge(), Y, {"scoring": ["r2"]}),
        (PoissonRegressor(), Y, {}),
        (GridSearchCV(Ridge(), {"alpha": [1]}, scoring="neg_max_error", cv=2), Y, {}),
        (GradientBoostingClassifier(n_estimators=4), CLASSES, {}),
        (GradientBoostingClassifier(n_estimators=4), Y > 10, {"scoring": ("roc_auc", "neg_log_loss", "f1")}),
        (make_pipeline(StandardScaler(), LogisticRegression()), CLASSES, {"n_jobs": 1}),
        (SVC(), CLASSES, {}),
        (KMeans(2), Y, {}),
    ],
)
def test_equals_scikit_learns(model, y, options, max_samples):
    arguments = model.fit(X, y), X, y
    options = {**options, "random_state": 3, "n_repeats": 3, "max_samples": max_samples}
    assert_same(
        permutation_importance(*arguments, **options), stock.permutation_importance(*arguments, **options)
    )


def test_a_score_that_needs_no_y():
    arguments = KMeans(2).fit(X), X, None
    assert_same(
        permutation_importance(*arguments, random_state=0),
        stock.permutation_importance(*arguments, random_state=0),
    )


def test_a_class_that_the_model_never_saw_counts_as_a_miss():
    model, y = LogisticRegression().fit(X, CLASSES), CLASSES.mask(Y > 12, "huge")
    assert_same(
        permutation_importance(model, X, y, random_state=0),
        stock.permutation_importance(model, X, y, random_state=0),
    )


def test_rows_follow_the_columns_of_x_in_any_container():
    import dask.dataframe as dd

    model = Ridge().fit(X, Y)
    expected = stock.permutation_importance(model, X, Y, random_state=0).importances
    wider = X.assign(y=Y)[["c", "y", "a", "b"]].reset_index(drop=True)
    for table, y in (
        (wider, Y.to_numpy()),
        (pl.from_pandas(wider), pl.Series(Y)),
        (dd.from_pandas(wider, 2), "y"),
    ):
        found = permutation_importance(model, table, y, random_state=0).importances
        np.testing.assert_allclose(found, [expected[2], np.zeros(5), *expected[:2]], atol=1e-9)


def test_the_global_generator_is_left_alone():
    before = np.random.get_state()[1:3]  # noqa: NPY002
    first, second = (permutation_importance(Ridge().fit(X, Y), X, Y).importances for _ in range(2))
    np.testing.assert_equal(np.random.get_state()[1:3], before)  # noqa: NPY002
    assert not np.array_equal(first, second)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_samples": 121}, "max_samples"),
        ({"max_samples": 0.001}, "max_samples"),
        ({"n_repeats": 0}, "n_repeats is 0"),
        ({"n_jobs": 0}, "n_jobs is 0"),
        ({"scoring": "r3"}, "Did you mean 'r2'"),
        ({"y": Y[:5], "scoring": by_label}, "X has 120 rows"),
        ({"y": None}, "y is None"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        permutation_importance(Ridge().fit(X, Y), X, **{"y": Y, **options})
