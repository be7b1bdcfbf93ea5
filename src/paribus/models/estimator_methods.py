"""Views of one of an estimator's methods, as a wrapper calls it or as a user passes it."""

from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from paribus import models
from paribus.models import combiners, compose, mlflow, opaque
from paribus.models.ancestry import library_of
from paribus.models.model import Model
from paribus.models.predictions import Checked
from paribus.models.structure import Combined


def view_method(estimator: Any, method: str) -> Model:
    """A binary classifier gives its positive class alone, and `predict` gives the share of each label."""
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
        found = opaque.view_predict(estimator)
    else:
        found = Model(whole.name, Checked(getattr(estimator, method), positive=whole.classes is not None))
    found = replace(
        found,
        name=f"{whole.name}.{method}",
        columns=whole.columns,
        n_columns=whole.n_columns,
        spell=whole.spell,
        foreign=whole.foreign,
        estimator=estimator,
    )
    if found.quantity != "share" or whole.decide is None or whole.classes is None:
        return found
    # Where the classifier's rule is known, its labels are a function of its response.
    shown = np.array([whole.classes.index(label) for label in found.outputs or ()])
    labels = Combined((whole,), partial(combiners.indicators, whole.decide, shown), jumps=True)
    return compose.with_members(found, labels, [whole])


def shares_as_classes(found: Model) -> Model:
    """From the share of each class to the class itself, if they are numbers. Other views stay as they are."""
    if found.quantity != "share" or not all(isinstance(label, Real) for label in found.classes or [None]):
        return found
    return compose.combined(found.name, compose.affine_of([compose.with_every_class(found)], [found.classes]))


def view_bound(method: Any) -> Model | None:
    """The view of `model.predict` or the like; None for a method that is to be called as any function is."""
    estimator, name = method.__self__, method.__name__
    if name not in ("predict", "predict_proba", "decision_function") or getattr(estimator, name) != method:
        return None
    if library_of(type(estimator)) == "mlflow" and hasattr(estimator, "loader_module"):
        return mlflow.view(estimator, as_served=True)
    whole = models.view(estimator)
    others = {"predict", "predict_proba", "decision_function", "score_samples"} - {name}
    is_only_method = not any(hasattr(estimator, other) for other in others)
    is_multi_target = whole.classes is None and whole.quantity in ("probability", "score")
    if is_multi_target and name != "decision_function" and not is_only_method:
        return None
    if name == "predict" and is_only_method:
        return whole
    found = view_method(whole.estimator, name)
    if name == "predict_proba":
        found = compose.with_every_class(found)
        found = replace(found, objective=whole.objective, base_score=whole.base_score)
    return replace(found, name=f"{whole.name}.{name}", estimator=whole.estimator)
