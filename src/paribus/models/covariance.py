"""Bands by the delta method: copies of a model with its coefficients moved by their standard errors."""

from importlib import import_module
from typing import Any

import numpy as np

from paribus import models
from paribus.models.ancestry import first_library
from paribus.models.model import Model

# The module of each has `coefficients_and_covariance` and `with_coefficients`.
_LIBRARIES = ("glum", "statsmodels")
_REMEDY = "Pass X, y and, where it cannot be cloned, fit= for a band from refits."


def has_covariance(fitted: Any) -> bool:
    """Whether it comes from a library whose fits can have one."""
    return first_library(fitted, _LIBRARIES) is not None


def from_covariance(fitted: Any, step: float = 1.0) -> tuple[list[tuple[Model, Model]], float]:
    """Pairs of models `step` standard errors either way along each axis, and the degrees of freedom.

    The variance of a result is the sum over the pairs of ``((first - second) / (2 * step)) ** 2``.
    """
    models.view(fitted)  # refuses what is not fitted, or not row-wise
    reader = import_module(f"paribus.models.{first_library(fitted, _LIBRARIES)}")
    try:
        coefficients, covariance, freedom = reader.coefficients_and_covariance(fitted)
    except ValueError as refusal:
        raise ValueError(f"{str(refusal).rstrip('.')}. {_REMEDY}") from None
    if covariance.shape != 2 * coefficients.shape or not np.isfinite(covariance).all():
        raise ValueError(f"The covariance of the model's coefficients could not be estimated. {_REMEDY}")

    def moved(change: np.ndarray) -> Model:
        return models.view(reader.with_coefficients(fitted, coefficients + change))

    return [(moved(step * axis), moved(-step * axis)) for axis in _root(covariance).T], freedom


def _root(covariance: np.ndarray) -> np.ndarray:
    """R with R @ R.T equal to the covariance, which may be singular and have scales that differ widely."""
    errors = np.sqrt(np.abs(np.diag(covariance)))
    errors[errors == 0] = 1.0
    variances, axes = np.linalg.eigh(covariance / np.outer(errors, errors))
    kept = variances > 1e-15 * variances.max()
    return errors[:, None] * axes[:, kept] * np.sqrt(variances[kept])
