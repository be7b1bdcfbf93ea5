"""Pipelines: where each transformed column comes from, and what follows."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn import preprocessing as pre
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from xgboost import XGBRegressor

from paribus.models import view
from paribus.models.structure import reached_columns
from tests.models.oracle import check_view, dense, own_answers
from tests.models.samples import FRAME, FRAME_Y, KINDS, TARGETS, X

GAPS = FRAME.assign(x=FRAME["x"].mask(FRAME.index % 6 == 0), empty=np.nan, z=X[:, 2])
NUMBERS = ["count", "z"]


def columns(*parts, **options):
    return make_column_transformer(*parts, **options)


COLUMNWISE = {
    "scalers": columns(
        (pre.StandardScaler(), ["z"]),
        (pre.MinMaxScaler(), NUMBERS),
        (pre.PowerTransformer(), [4, 2]),
        (pre.QuantileTransformer(n_quantiles=9), slice(4, 5)),
        (pre.FunctionTransformer(np.tanh), NUMBERS),
        (pre.RobustScaler(), []),
    ),
    "imputers": columns(
        (SimpleImputer(add_indicator=True), ["empty", "z", "x"]),
        (SimpleImputer(keep_empty_features=True), ["empty", "z"]),
        (MissingIndicator(), ["z", "x"]),
    ),
    "encoders": columns(
        (pre.OneHotEncoder(drop="first", max_categories=3), ["kind", "count"]),
        (pre.OrdinalEncoder(), ["kind"]),
        (pre.TargetEncoder(), ["count", "kind"]),
        ("drop", ["x", "empty"]),
        remainder="passthrough",
    ),
    "expansions": columns(
        (pre.KBinsDiscretizer([2, 4], strategy="uniform"), NUMBERS),
        (pre.SplineTransformer(include_bias=False), NUMBERS),
        (pre.PolynomialFeatures(3, include_bias=False), ["z"]),
    ),
    "nested": make_pipeline(
        columns(
            (make_pipeline(SimpleImputer(strategy="most_frequent"), pre.OneHotEncoder()), ["kind"]),
            (FeatureUnion([("a", "passthrough"), ("b", "drop"), ("c", pre.SplineTransformer())]), NUMBERS),
            (columns((SimpleImputer(), ["x"]), remainder="passthrough"), ["z", "x"]),
        ),
        VarianceThreshold(),
        SelectKBest(k=12),
    ),
}


@pytest.mark.parametrize("name", COLUMNWISE)
@pytest.mark.filterwarnings("ignore:Skipping features")
def test_sources_against_changing_one_column(name):
    model = make_pipeline(clone(COLUMNWISE[name]), "passthrough", LogisticRegression(max_iter=500))
    model.fit(GAPS, TARGETS["three"])
    preparation = check_view(model, GAPS, own_answers(model, GAPS), engine="linear").structure
    before = dense(preparation.step.transform(GAPS))
    np.testing.assert_array_equal(before, dense(model[:-2].transform(GAPS)))
    for position, column in enumerate(GAPS):
        moved = GAPS.assign(**{column: GAPS[column].array[::-1] if column != "empty" else 1.0})
        changed = (dense(preparation.step.transform(moved)) != before).any(axis=0)
        np.testing.assert_array_equal(
            changed, np.isin(np.arange(len(changed)), preparation.dependencies.derived([position])[0])
        )


class InPlace(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.n_features_in_ = X.shape[1]
        return self

    def transform(self, X):
        X[:, 0] += X[:, 1]
        return X


class OwnScaler(pre.StandardScaler):
    pass


@pytest.mark.parametrize(
    "mixer",
    [
        PCA(2),
        pre.PolynomialFeatures(),
        pre.Normalizer(),
        KNNImputer(),
        pre.FunctionTransformer(np.fliplr),
        columns((PCA(1), [0, 1]), remainder="passthrough"),
        InPlace(),
        OwnScaler(),
    ],
)
def test_a_step_that_may_mix_is_never_taken_to_keep_columns_apart(mixer):
    model = make_pipeline(
        make_pipeline(pre.MinMaxScaler(), clone(mixer)), LGBMRegressor(n_estimators=2, verbose=-1)
    )
    model.fit(X, TARGETS["number"])
    first = check_view(model, X, model.predict(X), engine="trees").structure
    np.testing.assert_array_equal(first.step.transform(X), model[0][0].transform(X))
    assert first.dependencies.sources.tolist() == [0, 1, 2]
    second = first.inner.structure.dependencies
    assert second is None or not second.column_wise


@pytest.mark.parametrize("step", [InPlace(), pre.StandardScaler(copy=False)])
def test_steps_that_work_in_place_get_a_copy(step):
    model, table = make_pipeline(clone(step), Ridge()).fit(X.copy(), TARGETS["number"]), X.copy()
    check_view(model, table, model.predict(X.copy()))
    np.testing.assert_array_equal(table, X)


def test_wrappers_on_either_side():
    inner = GridSearchCV(make_pipeline(pre.SplineTransformer(), Ridge()), {"ridge__alpha": [1, 2]}, cv=2)
    last = TransformedTargetRegressor(inner, func=np.arcsinh, inverse_func=np.sinh)
    first = FrozenEstimator(columns((pre.OrdinalEncoder(), ["kind"]), ("passthrough", ["x"])).fit(FRAME))
    model = TransformedTargetRegressor(make_pipeline(first, last), transformer=pre.StandardScaler())
    found = check_view(model.fit(FRAME, FRAME_Y), FRAME, model.predict(FRAME), engine="linear")
    assert reached_columns(found, FRAME.shape[1]) == {0, 1}
    assert (found.columns, found.categorical) == (tuple(FRAME), {1})


def test_a_pipeline_of_one_step():
    model = Pipeline([("skip", "passthrough"), ("ridge", Ridge())]).fit(X, TARGETS["number"])
    assert check_view(model, X, model.predict(X), engine="linear").name == "Pipeline(Ridge)"


def test_sparse_one_hot_into_xgboost():
    encode = columns((pre.OneHotEncoder(), ["kind", "count"]), remainder="passthrough", sparse_threshold=1)
    model = make_pipeline(encode, XGBRegressor(n_estimators=4, n_jobs=1)).fit(FRAME, FRAME_Y)
    found = check_view(model, FRAME, model.predict(FRAME), engine="trees")
    assert found.structure.inner.absent_is_missing
    assert (found.name, found.thread_safe) == ("Pipeline(ColumnTransformer, XGBRegressor)", False)


def test_categorical_columns_are_those_that_reach_an_encoder_unchanged():
    parts = columns(
        (make_pipeline(pre.Binarizer(), pre.OneHotEncoder()), ["x"]),
        (PCA(1), ["x", "count"]),
        (make_pipeline(SimpleImputer(strategy="most_frequent"), pre.OneHotEncoder()), ["count"]),
    )
    found = view(make_pipeline(parts, Ridge()).fit(FRAME, FRAME_Y))
    assert (found.categorical, found.levels()) == ({2}, {2: (0, 1, 2, 3, 4)})


def test_categorical_columns_of_the_last_step():
    parts = columns((pre.StandardScaler(), ["count", "x"]), remainder="passthrough").set_output(
        transform="pandas"
    )
    model = make_pipeline(parts, LGBMRegressor(n_estimators=4, verbose=-1, n_jobs=1)).fit(FRAME, FRAME_Y)
    found = check_view(model, FRAME, model.predict(FRAME), engine="trees")
    assert isinstance(found.structure.step.transform(FRAME), pd.DataFrame)
    assert (found.categorical, found.levels()) == ({1}, {1: tuple(KINDS)})


def test_threads_need_every_step_to_be_known():
    def is_safe(*steps):
        return view(make_pipeline(*steps, Ridge()).fit(X.copy(), TARGETS["number"])).thread_safe

    assert is_safe(pre.StandardScaler(), PCA())
    assert not is_safe(pre.StandardScaler(), InPlace())
    assert not is_safe(pre.FunctionTransformer(np.fliplr))
