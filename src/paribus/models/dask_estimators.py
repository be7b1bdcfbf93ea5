"""LightGBM's and XGBoost's Dask estimators, which predict only for Dask collections."""

from importlib import import_module
from typing import Any


def in_memory(model: Any) -> Any:
    """The library's ordinary estimator around the same booster. Any other model is returned as it is."""
    module = type(model).__module__ or ""
    if module.startswith("lightgbm.dask") and model.__sklearn_is_fitted__():
        return model.to_local()
    if module.startswith("xgboost.dask") and hasattr(model, "get_booster"):
        kind = getattr(import_module("xgboost"), type(model).__name__.removeprefix("Dask"))
        local = kind.__new__(kind)
        vars(local).update(model.__getstate__())  # without its client
        return local
    return model
