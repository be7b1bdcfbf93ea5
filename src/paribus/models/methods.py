"""Views of one of an estimator's methods, as a wrapper calls it or as a user passes it."""

from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from paribus import models
from paribus.models import compose, mlflow, opaque, row_functions
from paribus.models.model import Model
from paribus.models.predictions import Checked
from paribus.models.structure import Combined


def view_method(estimator: Any, method: str) -> Model:
    """For a classifier of two classes, the positive class alone. `predict` gives the share of each label."""
    whole = models.view(estimator)
    if method == "predict_proba" and whole.quantity == "probability":
        return whole
    if method == "decision_function" and whole.quantity == "score":
        return whole
    if method == "decision_function" and whole.margin is not None:
        return compose.on_link_scale(whole)
    if method == "predict" and whole.quantity in ("prediction", "share"):
        return whole
    if method == "predict":
        own = opaque.view_predict(estimator)
    else:
        own = Model(whole.name, Checked(getattr(estimator, method), positive=whole.classes is not None))
    own = replace(
        own,
        name=f"{whole.name}.{method}",
        columns=whole.columns,
        n_columns=whole.n_columns,
        spell=whole.spell,
        foreign=whole.foreign,
        estimator=estimator,
    )
    if own.quantity != "share":
        return own
    return compose.as_labels(whole, own)


def view_predicted_values(estimator: Any) -> Model:
    """What `predict` returns, as a number: for a classifier, the class itself."""
    return as_values(view_method(estimator, "predict"))


def as_values(found: Model) -> Model:
    """From the share of each class to the class itself, if it gives classes and they are numbers."""
    if found.quantity != "share" or not all(isinstance(label, Real) for label in found.classes or [None]):
        return found
    values = partial(row_functions.affine, np.array([found.classes], float), np.zeros(1))
    return compose.combined(found.name, Combined((compose.with_every_class(found),), values, affine=True))


def view_bound(method: Any) -> Model | None:
    """None for a method that is just another function."""
    estimator, name = method.__self__, method.__name__
    if name not in ("predict", "predict_proba", "decision_function") or getattr(estimator, name) != method:
        return None
    if opaque.library_of(type(estimator)) == "mlflow" and hasattr(estimator, "loader_module"):
        return mlflow.view(estimator, as_served=True)
    whole = models.view(estimator)
    is_multi_target = whole.classes is None and whole.quantity in ("probability", "score")
    if is_multi_target and name != "decision_function" and not _is_sole_method(estimator, name):
        return None
    if name == "predict" and _is_sole_method(estimator, name):
        return whole
    found = view_method(whole.estimator, name)
    if name == "predict_proba":
        found = replace(
            compose.with_every_class(found), objective=whole.objective, base_score=whole.base_score
        )
    return replace(found, name=f"{whole.name}.{name}", estimator=whole.estimator)


def _is_sole_method(estimator: Any, name: str) -> bool:
    others = {"predict", "predict_proba", "decision_function", "score_samples"} - {name}
    return not any(hasattr(estimator, other) for other in others)
