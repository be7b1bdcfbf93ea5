"""scikit-learn's linear models: which they are, their coefficients and their classifiers' links."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from paribus.models.combiners import normalised
from paribus.models.links import Link
from paribus.models.terms import Terms

GLMS = {"GammaRegressor", "PoissonRegressor", "TweedieRegressor"}
_REGRESSORS = """
    ARDRegression BayesianRidge ElasticNet ElasticNetCV HuberRegressor Lars LarsCV Lasso LassoCV LassoLars
    LassoLarsCV LassoLarsIC LinearRegression LinearSVR MultiTaskElasticNet MultiTaskElasticNetCV
    MultiTaskLasso MultiTaskLassoCV OrthogonalMatchingPursuit OrthogonalMatchingPursuitCV
    PassiveAggressiveRegressor QuantileRegressor Ridge RidgeCV SGDRegressor TheilSenRegressor
"""
_CLASSIFIERS = """
    LinearDiscriminantAnalysis LinearSVC LogisticRegression LogisticRegressionCV PassiveAggressiveClassifier
    Perceptron RidgeClassifier RidgeClassifierCV SGDClassifier
"""
LINEAR = {*GLMS, *_REGRESSORS.split(), *_CLASSIFIERS.split()}


def read(model: Any) -> Terms:
    stored = model.coef_.toarray() if sparse.issparse(model.coef_) else model.coef_
    coefficients = np.array(stored, np.float64, ndmin=2)
    return Terms(np.zeros(len(coefficients)) + np.ravel(model.intercept_), coefficients)


def read_centred(model: Any) -> Terms:
    """Partial least squares takes the training mean from each row first."""
    coefficients = np.array(model.coef_, np.float64, ndmin=2)
    return Terms(model.intercept_ - coefficients @ model._x_mean, coefficients)


def probability_link(model: Any, name: str) -> Link | None:
    """From a linear classifier's decision function to its `predict_proba`."""
    binary = len(model.classes_) == 2
    if name == "SGDClassifier" and model.loss == "modified_huber":
        return Link("custom", function=_clipped_shares)
    scheme = getattr(model, "multi_class", None)  # an option of logistic regression before 1.8
    if binary:
        return Link("sigmoid", 2.0 if scheme == "multinomial" else 1.0)
    if name == "SGDClassifier" or scheme == "ovr" or getattr(model, "solver", None) == "liblinear":
        return Link("custom", function=_sigmoid_shares)
    return Link("softmax")


def _sigmoid_shares(margins: np.ndarray) -> np.ndarray:
    return _shares(expit(margins))


def _clipped_shares(margins: np.ndarray) -> np.ndarray:
    chances = (np.clip(margins, -1, 1) + 1) / 2
    return chances if len(chances) == 1 else _shares(chances)


def _shares(chances: np.ndarray) -> np.ndarray:
    """Normalise one-against-the-rest chances; where all are zero the classes tie."""
    return normalised(np.where(chances.any(axis=0), chances, 1.0))
