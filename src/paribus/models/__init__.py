"""One view of every kind of model, and one structure for all that can be read of it.

What a view is      `model`, with `links`, `objectives` and `decisions`
What it is made of  `structure`, with `forest`, `terms` and `dependencies`
Making views        `opaque` from any model's methods, and a module for each of `LIBRARIES`
Views of views      `compose`, with `combiners`; `public` has `pb.declare` and `pb.combine`
"""

import inspect
from dataclasses import replace
from importlib import import_module
from typing import Any

from paribus.models import opaque
from paribus.models.ancestry import class_names, first_library, library_of
from paribus.models.decisions import read_decision
from paribus.models.forest import Unreadable
from paribus.models.model import Composed, Model
from paribus.models.objectives import read_objective
from paribus.models.structure import Opaque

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
    # These two modules call `view`, so they cannot be imported before it exists.
    if isinstance(model, list | tuple):
        from paribus.models.public.combine import average

        return average([view(member) for member in model])
    if inspect.ismethod(model):
        from paribus.models.estimator_methods import view_bound

        if (found := view_bound(model)) is not None:
            return found
    model = _without_dask(model)
    found = _read(model)
    if found.estimator is None:
        return _completed(found, model)
    # A pipeline, a search or the like, whose view is that of the estimator inside. MLflow's wrapper lacks
    # the methods that scorers call, so they get that estimator too.
    return found if library_of(type(model)) == "mlflow" else replace(found, estimator=model)


def _read(model: Any) -> Model:
    library = first_library(model, LIBRARIES)
    if library is None:
        return opaque.view(model)
    try:
        return import_module(f"paribus.models.{library}").view(model)
    except Unreadable as refusal:
        reason = str(refusal)
    except (AttributeError, LookupError) as error:
        if isinstance(error, ValueError):  # NotFittedError is both
            raise
        reason = f"this version of {library} could not be read ({type(error).__name__}: {error})"
    return replace(opaque.view(model), structure=Opaque(reason))


def _completed(found: Model, model: Any) -> Model:
    """Fill in what is read alike for all libraries, unless the reader has done so."""
    foreign = found.foreign or (isinstance(found.structure, Opaque) and _runs_own_code(model))
    found = replace(found, estimator=model, foreign=foreign)
    if found.objective is None and (objective := read_objective(model)) is not None:
        found = replace(found, objective=objective, outputs=found.outputs or objective.output_names)
    return replace(found, decide=found.decide or read_decision(found))


def _runs_own_code(model: Any) -> bool:
    """Whether anything but a known library's own code could see the table."""
    if first_library(model, ["torch"]):  # it is given tensors
        return False
    return "MetaEstimatorMixin" in class_names(model) or library_of(type(model)) not in LIBRARIES


def _without_dask(model: Any) -> Any:
    """For a Dask estimator, which predicts only for Dask collections, the plain one with its booster."""
    module = type(model).__module__ or ""
    if module.startswith("lightgbm.dask") and model.__sklearn_is_fitted__():
        return model.to_local()
    if module.startswith("xgboost.dask") and hasattr(model, "get_booster"):
        kind = getattr(import_module("xgboost"), type(model).__name__.removeprefix("Dask"))
        local = kind.__new__(kind)
        vars(local).update(model.__getstate__())  # without its client
        return local
    return model
