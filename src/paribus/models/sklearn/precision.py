"""How exactly a fitted estimator computes."""

from typing import Any

import numpy as np

_SINGLE, _DOUBLE = 1e-5, 1e-9


def precision_of(estimator: Any) -> float:
    """As `Model.precision`. A product of float32 matrices is rounded differently in each size of batch."""
    for name, fitted in getattr(estimator, "__dict__", {}).items():
        if not name.endswith("_") or name == "classes_":
            continue
        first = fitted[0] if isinstance(fitted, list) and fitted else fitted
        if getattr(first, "dtype", None) == np.float32:
            return _SINGLE
    start = getattr(estimator, "init_", None)  # gradient boosting gives its first model float32 rows
    return _DOUBLE if start is None or isinstance(start, str) or "Dummy" in type(start).__name__ else _SINGLE
