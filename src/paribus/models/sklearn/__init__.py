"""scikit-learn's estimators, and those of others that are built on its classes."""

from dataclasses import replace
from typing import Any

from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from paribus import models
from paribus.models import opaque
from paribus.models.model import Model
from paribus.models.sklearn import composites, estimators

_SEARCHES = {
    "BaseSearchCV",
    "GridSearchCV",
    "HalvingGridSearchCV",
    "HalvingRandomSearchCV",
    "RandomizedSearchCV",
}


def view(model: Any) -> Model:
    name = opaque.stock_name(model, "sklearn")
    if name is None or not hasattr(model, "fit"):
        return opaque.view(model)
    # A pipeline is as fitted as its last step, whose own view knows how to tell.
    if name == "Pipeline":
        return composites.view_pipeline(model)
    if name == "FrozenEstimator":
        return _wrapping(model, model.estimator)
    try:
        check_is_fitted(model)
    except NotFittedError as error:
        raise opaque.not_fitted(model) from error
    if name in _SEARCHES:
        if not hasattr(model, "best_estimator_"):
            raise ValueError(
                f"model is a {name} with refit=False, so it cannot predict. Fit it with refit=True."
            )
        return _wrapping(model, model.best_estimator_)
    if name == "TransformedTargetRegressor":
        return composites.view_transformed_target(model)
    return estimators.view(model, name)


def _wrapping(wrapper: Any, estimator: Any) -> Model:
    inner = models.view(estimator)
    return replace(inner, name=f"{type(wrapper).__name__}({inner.name})")
