"""Random wrappers and steps, nested, against plain loops."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn import ensemble
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from tests import oracle
from tests.composition.samples import THREE, TWO, X, Y, check_all, forest, light

pytestmark = pytest.mark.filterwarnings("ignore")


def product(table):
    values = np.asarray(table, float)
    return np.column_stack([values, np.where(values[:, 0] > 1, values[:, -1], 0.0)])


STEPS = st.sampled_from(
    [
        StandardScaler(),
        PCA(2),
        PolynomialFeatures(2, interaction_only=True),
        FunctionTransformer(product),
        make_column_transformer((FunctionTransformer(product), [0, 1]), remainder="passthrough"),
        make_column_transformer(
            (FunctionTransformer(lambda column: column**2), [1]), remainder="passthrough"
        ),
    ]
)


def behind_a_step(models):
    return st.builds(lambda step, model: make_pipeline(clone(step), clone(model)), STEPS, models)


def members(models):
    return st.lists(models, min_size=1, max_size=2).map(
        lambda some: [(f"m{k}", m) for k, m in enumerate(some)]
    )


def around_regressors(models):
    return (
        behind_a_step(models)
        | st.builds(ensemble.VotingRegressor, members(models))
        | st.builds(
            ensemble.StackingRegressor, members(models), models, cv=st.just(2), passthrough=st.booleans()
        )
        | st.builds(
            TransformedTargetRegressor, models, func=st.just(np.arcsinh), inverse_func=st.just(np.sinh)
        )
        | st.builds(ensemble.BaggingRegressor, models, n_estimators=st.just(2), random_state=st.just(0))
    )


def around_classifiers(models):
    return (
        behind_a_step(models)
        | st.builds(ensemble.VotingClassifier, members(models), voting=st.just("soft"))
        | st.builds(ensemble.StackingClassifier, members(models), models, cv=st.just(2))
        | st.builds(
            CalibratedClassifierCV, models, method=st.sampled_from(["sigmoid", "isotonic"]), cv=st.just(2)
        )
        | st.builds(OneVsRestClassifier, models)
    )


def nested(leaves, wrap):
    return wrap(wrap(st.sampled_from(leaves)) | st.sampled_from(leaves))


QUICK = settings(max_examples=8, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))


@QUICK
@given(nested([light(), Ridge(), DecisionTreeRegressor(max_depth=4, random_state=0)], around_regressors))
def test_regressors(model):
    model = clone(model).fit(X, Y)
    check_all(model, oracle.predictor(model))


@QUICK
@given(
    nested([light(True), LogisticRegression(), forest()], around_classifiers), st.sampled_from([TWO, THREE])
)
def test_classifiers(model, y):
    model = clone(model).fit(X, y)
    check_all(model, oracle.predictor(model))
