"""One view of every kind of model, and one tree format for every tree library."""

from importlib import import_module
from typing import Any

from paribus.models import opaque
from paribus.models.model import Model

# Each has a module here of the same name with a `view`, imported only for a model that is its own.
LIBRARIES = {"catboost", "lightgbm", "sklearn", "statsmodels", "torch", "xgboost"}


def view(model: Any) -> Model:
    """Describe a fitted model or a function from a table to predictions, without calling it."""
    if isinstance(model, Model):
        return model
    for ancestor in type(model).__mro__:
        if (library := opaque.library_of(ancestor)) in LIBRARIES:
            return import_module(f"paribus.models.{library}").view(model)
    return opaque.view(model)
