"""The smallest difference between two predictions that is not rounding."""

import numpy as np

from paribus.engines.base import rounding
from paribus.models.model import Model

_SINGLE, _DOUBLE = 1e-6, 1e-12


def resolution(model: Model, predictions: np.ndarray) -> float:
    """Relative to their size. It is far finer than what an engine's check allows over a whole long sum."""
    return _SINGLE if rounding(model, predictions) > 1e-8 else _DOUBLE
