"""Views of scikit-learn's estimators, other than pipelines and wrappers."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from paribus.models import opaque
from paribus.models.ancestry import library_of
from paribus.models.links import IDENTITY, Link
from paribus.models.model import Model
from paribus.models.predictions import Checked
from paribus.models.sklearn import kernels, linear, networks, trees
from paribus.models.structure import Trees

_LOSS_LINKS = {
    "IdentityLink": IDENTITY,
    "LogLink": Link("exp"),
    "LogitLink": Link("sigmoid"),
    "HalfLogitLink": Link("sigmoid", 2.0),
    "MultinomialLogit": Link("softmax"),
}
# Their `predict` is a pure function, and starts no threads apart from those of BLAS.
_PURE = """
    AdaBoostClassifier AdaBoostRegressor BernoulliNB CategoricalNB ComplementNB DummyRegressor GaussianNB
    GaussianProcessClassifier GaussianProcessRegressor GradientBoostingClassifier GradientBoostingRegressor
    KernelRidge MLPClassifier MLPRegressor MultinomialNB NuSVC NuSVR OneClassSVM
    QuadraticDiscriminantAnalysis SVC SVR
"""
_THREAD_SAFE = {*_PURE.split(), *linear.LINEAR, *trees.TREES}


def view(model: Any, name: str) -> Model:
    """`name` is that of scikit-learn's own class."""
    found = _with_margin(opaque.view(model), model, name)
    found = replace(found, precision=precision_of(model))
    if name in linear.LINEAR:
        found = replace(found, structure=linear.read(model))
    if name == "PLSRegression":
        found = replace(found, margin=found.response, structure=linear.read_centred(model))
    if name in kernels.KERNELS:
        found = kernels.view(found, model, name)
    if name in networks.NETWORKS:
        found = networks.view(found, model)
    if name in trees.READERS:
        levels = trees.native_levels(model)
        found = replace(
            found,
            categorical=frozenset(levels),
            levels=partial(opaque.present_levels, levels),
            structure=Trees(partial(trees.READERS[name], model)),
        )
    return replace(found, thread_safe=_is_thread_safe(model))


def precision_of(estimator: Any) -> float:
    """As `Model.precision`. A product of float32 matrices is rounded differently in each size of batch."""
    for name, fitted in getattr(estimator, "__dict__", {}).items():
        first = fitted[0] if isinstance(fitted, list) and fitted else fitted
        if name.endswith("_") and name != "classes_" and getattr(first, "dtype", None) == np.float32:
            return 1e-5
    return 1e-9


def _with_margin(found: Model, model: Any, name: str) -> Model:
    if name.startswith(("GradientBoosting", "HistGradientBoosting")):
        link = _LOSS_LINKS.get(type(model._loss.link).__name__)
        if name == "HistGradientBoostingRegressor":
            return replace(found, margin=Checked(model._raw_predict), link=link)
        return replace(found, margin=found.margin or found.response, link=link)
    if name in linear.GLMS:
        link = _LOSS_LINKS.get(type(model._base_loss.link).__name__)
        return replace(found, margin=Checked(model._linear_predictor), link=link)
    if name in linear.LINEAR and found.quantity == "probability":
        return replace(found, link=linear.probability_link(model, name))
    if name in linear.LINEAR:
        return replace(found, margin=found.response)
    if name == "AdaBoostClassifier" and (n_classes := len(model.classes_)) > 1:
        return replace(
            found, link=Link("sigmoid") if n_classes == 2 else Link("softmax", 1 / (n_classes - 1))
        )
    if name == "IsolationForest":
        link = Link("custom", function=partial(_isolation_score, model.offset_))
        return replace(found, margin=Checked(partial(_path_length, model)), link=link)
    return found


def _path_length(model: Any, table: Any) -> np.ndarray:
    return -np.log2(-model.score_samples(table))


def _isolation_score(offset: float, lengths: np.ndarray) -> np.ndarray:
    return -np.exp2(-lengths) - offset


def _is_thread_safe(model: Any) -> bool:
    if library_of(type(model)) != "sklearn" or type(model).__name__ not in _THREAD_SAFE:
        return False
    kernel = getattr(model, "kernel", None)
    if callable(kernel) and library_of(type(kernel)) != "sklearn":
        return False
    if type(model).__name__.startswith("AdaBoost"):
        return _is_thread_safe(model.estimators_[0])
    start = getattr(model, "init", None)
    return start in (None, "zero") or _is_thread_safe(start)
