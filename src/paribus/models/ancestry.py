"""Which library a model comes from, told from its classes without importing that library."""

import re
from collections.abc import Iterable
from typing import Any

# scikit-learn adds `set_predict_request` and the like to subclasses; out-of-bag scores are for fitting.
_PREDICTING = re.compile("^(?!set_|_compute_oob_).*(predict|decision_function|score_samples)")
_HELPERS = ("transform", "_iter")  # stacking and pipelines predict through these


def library_of(kind: type) -> str:
    return (kind.__module__ or "").partition(".")[0]


def first_library(model: Any, libraries: Iterable[str]) -> str | None:
    """The first of these libraries that defines the model's class or one of its base classes."""
    ancestry = set(map(library_of, type(model).__mro__))
    return next((library for library in libraries if library in ancestry), None)


def class_names(model: Any) -> set[str]:
    """The names of the model's class and of all its base classes."""
    return {kind.__name__ for kind in type(model).__mro__}


def stock_name(model: Any, library: str) -> str | None:
    """The name of the library's class that predicts; None if a subclass or a patch overrides how it does."""
    patched = (name for name in getattr(model, "__dict__", ()) if hasattr(type(model), name))
    if any(map(_PREDICTING.search, patched)):
        return None
    for kind in type(model).__mro__:
        if library_of(kind) == library:
            return kind.__name__
        inherited = (name for name in _HELPERS if any(hasattr(base, name) for base in kind.__bases__))
        if any(map(_PREDICTING.search, vars(kind))) or not vars(kind).keys().isdisjoint(inherited):
            break
    return None
