"""Views of the wrappers around one estimator: searches, thresholds and transformed targets."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from paribus import models
from paribus.models import compose
from paribus.models.boosters import taking_text
from paribus.models.links import IDENTITY, Link
from paribus.models.model import Model
from paribus.models.predictions import Checked
from paribus.models.sklearn.pipelines.sklearn_steps import exact_name, read_step
from paribus.models.structure import Opaque


def view_frozen(frozen: Any) -> Model:
    return _wrapping(frozen, frozen.estimator)


def view_search(search: Any) -> Model:
    if not hasattr(search, "best_estimator_"):
        raise ValueError(
            f"model is a {type(search).__name__} with refit=False, so it cannot predict. Use refit=True."
        )
    return _wrapping(search, search.best_estimator_)


def _wrapping(wrapper: Any, estimator: Any) -> Model:
    inner = models.view(estimator)
    return replace(inner, name=f"{type(wrapper).__name__}({inner.name})")


@dataclass(frozen=True)
class _TunedThreshold:
    """The decision of a threshold classifier, whose positive class may be either."""

    threshold: float
    positive: int
    total: float  # of the two classes' scores: 1 for probabilities, 0 for a decision function

    def __call__(self, response: np.ndarray) -> np.ndarray:
        scores = response[0] if self.positive else self.total - response[0]
        return np.where(scores >= self.threshold, self.positive, 1 - self.positive)


def view_threshold(wrapper: Any) -> Model:
    """It changes which class is predicted, and neither probabilities nor margins."""
    estimator = wrapper.estimator_ if hasattr(wrapper, "estimator_") else wrapper.estimator
    found = _wrapping(wrapper, estimator)
    by_probability = found.quantity == "probability"
    if found.classes is None or (by_probability and wrapper.response_method == "decision_function"):
        return replace(found, decide=None)
    if hasattr(wrapper, "best_threshold_"):
        threshold, label = wrapper.best_threshold_, wrapper._curve_scorer._get_pos_label()
    else:
        threshold, label = wrapper.threshold, wrapper.pos_label
    if threshold == "auto":
        threshold = 0.5 if by_probability else 0.0
    positive = 1 if label is None else found.classes.index(label)
    return replace(found, decide=_TunedThreshold(float(threshold), positive, total=float(by_probability)))


def view_transformed_target(model: Any) -> Model:
    """The transformer's inverse joins the link."""
    inner, transformer = models.view(model.regressor_), model.transformer_
    name, link = f"{type(model).__name__}({inner.name})", inner.link
    if link is None:
        inner, link = replace(inner, margin=None, structure=Opaque("its link is not known")), IDENTITY
    is_function = exact_name(transformer) == "FunctionTransformer" and not transformer.inv_kw_args
    if is_function and transformer.inverse_func is np.exp and link.kind == "identity":
        link = Link("exp", link.factor)
    elif not (is_function and transformer.inverse_func is None):
        link = Link("custom", function=partial(_invert, link, transformer))
    is_pure = isinstance(getattr(transformer, "inverse_func", None), np.ufunc | None)
    thread_safe = inner.thread_safe and is_pure and not read_step(transformer, 1).foreign
    found = compose.through_steps(compose.relinked(inner, link), partial(replace, thread_safe=thread_safe))
    own = replace(found, response=Checked(model.predict), structure=Opaque())  # for the check to compare with
    own = taking_text(own) if compose.splits_on_levels(inner) else own
    return replace(found, name=name, response=own.response, objective=None)


def _invert(link: Link, transformer: Any, margins: np.ndarray) -> np.ndarray:
    # A copy, because a scaler may work in place.
    inverted = transformer.inverse_transform(link(margins).T.copy())
    return np.asarray(inverted, np.float64).reshape(margins.shape[1], -1).T
