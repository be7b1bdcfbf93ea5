"""One view of every kind of model, and one structure for all that can be read of it."""

import inspect
from dataclasses import replace
from importlib import import_module
from typing import Any

from paribus.models import dask_estimators, opaque
from paribus.models.model import Composed, Model
from paribus.models.objectives import read_decision, read_objective, top_class
from paribus.models.structure import Opaque, children

# Each has a module here of the same name with a `view`, imported only for a model that is its own.
# Those that build on scikit-learn's classes come before it.
LIBRARIES = (
    "catboost",
    "lightgbm",
    "xgboost",
    "glum",
    "interpret",
    "imblearn",
    "sklearn",
    "statsmodels",
    "pygam",
    "mlflow",
    "onnxruntime",
    "torch",
)


def view(model: Any) -> Model:
    """Describe a fitted model or a function from a table to predictions, without calling it."""
    if isinstance(model, Model):
        return model
    if isinstance(model, Composed) and not isinstance(model, type):
        return replace(model.as_model(), estimator=model)
    if isinstance(model, list | tuple):
        return import_module("paribus.models.combination").average([view(member) for member in model])
    if inspect.ismethod(model) and (found := import_module("paribus.models.methods").view_bound(model)):
        return found
    model = dask_estimators.in_memory(model)
    found = _read(model)
    if found.estimator is not None and opaque.library_of(type(model)) == "mlflow":
        return found  # scorers get the model inside, which has the methods that are explained
    if found.estimator is not None or children(found.structure):  # a wrapper, which has all from its parts
        return replace(found, estimator=model)
    foreign = found.foreign or (isinstance(found.structure, Opaque) and _runs_own_code(model))
    found = replace(found, estimator=model, foreign=foreign)
    objective = found.objective or read_objective(found)
    outputs = found.outputs or (objective and objective.output_names) or None
    decide = found.decide or read_decision(found)
    if (
        decide is None
        and found.classes
        and found.quantity == "probability"
        and not hasattr(model, "classes_")
    ):
        decide = top_class  # such as a Logit or a Booster, which never chooses a class itself
    return replace(found, objective=objective, outputs=outputs, decide=decide)


def _read(model: Any) -> Model:
    ancestry = set(map(opaque.library_of, type(model).__mro__))
    library = next((library for library in LIBRARIES if library in ancestry), None)
    if library is None:
        return opaque.view(model)
    try:
        return import_module(f"paribus.models.{library}").view(model)
    except (AttributeError, LookupError) as error:
        if isinstance(error, ValueError):  # NotFittedError is both
            raise
        reason = f"this version of {library} could not be read ({type(error).__name__}: {error})"
        return replace(opaque.view(model), structure=Opaque(reason))


def _runs_own_code(model: Any) -> bool:
    """Whether anything but a known library's own code could see the table."""
    ancestry = type(model).__mro__
    if any(opaque.library_of(kind) == "torch" for kind in ancestry):  # it is given tensors
        return False
    is_wrapper = any(kind.__name__ == "MetaEstimatorMixin" for kind in ancestry)
    return is_wrapper or opaque.library_of(type(model)) not in LIBRARIES
