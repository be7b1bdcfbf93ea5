"""Fitting a model of the same kind to some of the rows."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from sklearn import get_config
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from paribus.models import view
from paribus.models.ancestry import library_of
from paribus.models.compose import columns_for
from paribus.models.public.combine import Combination
from paribus.models.public.declare import Declared

# What each library's `fit` calls an offset.
_OFFSETS = {"xgboost": "base_margin", "lightgbm": "init_score", "catboost": "baseline", "glum": "offset"}
_REMEDY = "pass fit=, a function of (X, y) that returns a fitted model"


@dataclass(frozen=True, eq=False)
class Training:
    """Some rows, in the user's own containers."""

    X: Any  # every column but the target
    features: Any  # the model's columns alone
    y: Any
    extras: Mapping[str, Any]  # "sample_weight" and "offset", where they were given
    seed: int
    may_use_threads: bool  # no other fit runs beside this one


Fitter = Callable[[Training], Any]


def own_fitter(model: Any, fit: Callable[..., Any], extras: Mapping[str, bool]) -> Fitter:
    """The user's function. `extras` says of each whether it is a column, which it can read itself."""
    parameters = inspect.signature(fit).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    keywords = [name for name in extras if takes_any or name in parameters]
    for name, is_column in extras.items():
        if name not in keywords and not is_column:
            raise TypeError(f"fit takes no {name}, so the refits would ignore it; write fit(X, y, {name}).")

    def fitter(rows: Training) -> Any:
        fitted = fit(rows.X, rows.y, **{name: rows.extras[name] for name in keywords})
        if fitted is None:
            raise TypeError("fit returned None; it must return the fitted model.")
        return declared_like(model, fitted)

    return fitter


def declared_like(model: Any, fitted: Any) -> Any:
    """With the declarations of `model`, unless it has its own."""
    if isinstance(model, Declared) and not isinstance(fitted, Declared):
        return replace(model, model=declared_like(model.model, fitted))
    return fitted


def clone_fitter(model: Any, extras: Mapping[str, bool]) -> Fitter:
    """Refuses now whatever cannot be cloned, or cannot take the extras."""
    if isinstance(model, Declared):
        return partial(_fit_declared, model, clone_fitter(model.model, extras))
    if isinstance(model, list | tuple | Combination):
        members = model.models if isinstance(model, Combination) else model
        fitters = [clone_fitter(member, extras) for member in members]
        if isinstance(model, Combination):
            return lambda rows: replace(model, models=tuple(fitter(rows) for fitter in fitters))
        return lambda rows: [fitter(rows) for fitter in fitters]
    if inspect.ismethod(model):
        of_owner = clone_fitter(model.__self__, extras)
        return lambda rows: getattr(of_owner(rows), model.__name__)

    seen = view(model)
    if not (hasattr(model, "get_params") and hasattr(model, "fit")):
        raise TypeError(f"{seen.name} cannot be cloned; {_REMEDY}.")
    if any(isinstance(part, FrozenEstimator) for part in [model, *model.get_params().values()]):
        raise ValueError(
            f"{seen.name} is frozen in whole or in part, so its clones would not vary; {_REMEDY}."
        )
    if seen.trained_with_offset and "offset" not in extras:
        raise ValueError(f"{seen.name} was fitted with an offset; pass it as offset=.")
    return partial(_fit_clone, model, {name: _keyword(model, name) for name in extras})


def _fit_declared(model: Declared, inner: Fitter, rows: Training) -> Declared:
    if model.base_margin and "offset" not in rows.extras:
        raise ValueError("the model was trained with a base_margin; pass it as offset=")
    if model.prepare is not None:
        rows = replace(rows, features=model.prepare(_copy(rows.features)))
    return replace(model, model=inner(rows))


def _copy(table: Any) -> Any:
    return table.copy() if hasattr(table, "copy") else table


def _keyword(estimator: Any, extra: str) -> str:
    """How `fit` takes a weight or an offset."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        inner = _keyword(last, extra)
        return inner if get_config()["enable_metadata_routing"] else f"{name}__{inner}"
    parameters = inspect.signature(estimator.fit).parameters
    own = extra if extra == "sample_weight" else _OFFSETS.get(library_of(type(estimator)), extra)
    if own in parameters:
        return own
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        # A search or another wrapper hands what it does not know on to its estimator.
        # An unfitted forest has no length, and so no truth value.
        wrapped = getattr(estimator, "estimator", getattr(estimator, "regressor", None))
        return own if wrapped is None else _keyword(wrapped, extra)
    raise TypeError(f"The fit of {type(estimator).__name__} takes no {extra}; leave it out, or {_REMEDY}.")


def _fit_clone(model: Any, keywords: Mapping[str, str], rows: Training) -> Any:
    estimator = clone(model)
    parameters = estimator.get_params()
    changes: dict[str, int] = {}
    for name, value in parameters.items():
        owner, _, own_name = name.rpartition("__")
        if own_name == "random_state" and value is None:
            changes[name] = rows.seed
        # None is one thread in scikit-learn, and all in the boosters.
        is_booster = library_of(type(parameters.get(owner, estimator))) in ("lightgbm", "xgboost")
        if own_name == "n_jobs" and not rows.may_use_threads and (is_booster or value is not None):
            changes[name] = 1
    estimator.set_params(**changes)
    extras = {keywords[name]: values for name, values in rows.extras.items()}
    estimator.fit(columns_for(view(model), rows.features), rows.y, **extras)
    return estimator
