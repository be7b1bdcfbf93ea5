"""How much of a difference between predictions may be rounding."""

import numpy as np

from paribus.models.model import Model


def rounding(model: Model, predictions: np.ndarray) -> float:
    """How far a model's own predictions may be from exact, relative to their magnitude."""
    with np.errstate(over="ignore"):
        single = np.array_equal(predictions, predictions.astype(np.float32))
    return max(model.precision, 1e-5) if single else model.precision


def resolution(model: Model, predictions: np.ndarray) -> float:
    """The smallest difference between two predictions that is not rounding, relative to their size.

    It is far finer than `rounding`, which must allow for a whole long sum.
    """
    return 1e-6 if rounding(model, predictions) > 1e-8 else 1e-12
