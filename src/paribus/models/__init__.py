"""One view of every kind of model, and one tree format for every tree library."""

from dataclasses import replace
from importlib import import_module
from typing import Any

from paribus.models import opaque
from paribus.models.model import Composed, Model
from paribus.models.objectives import read_decision, read_objective
from paribus.models.structure import children

# Each has a module here of the same name with a `view`, imported only for a model that is its own.
# Those that build on scikit-learn's classes come before it.
LIBRARIES = ("catboost", "lightgbm", "xgboost", "sklearn", "statsmodels", "torch")


def view(model: Any) -> Model:
    """Describe a fitted model or a function from a table to predictions, without calling it."""
    if isinstance(model, Model):
        return model
    if isinstance(model, Composed):
        return model.as_model()
    found = _read(model)
    is_wrapper = found.estimator is not None or bool(children(found.structure))
    found = replace(found, estimator=model)
    if is_wrapper:
        return found
    return replace(
        found, objective=found.objective or read_objective(found), decide=found.decide or read_decision(found)
    )


def _read(model: Any) -> Model:
    ancestry = set(map(opaque.library_of, type(model).__mro__))
    for library in LIBRARIES:
        if library in ancestry:
            return import_module(f"paribus.models.{library}").view(model)
    return opaque.view(model)
