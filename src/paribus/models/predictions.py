"""From whatever a model returns to checked float64 (outputs, rows)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Checked:
    """A `Predict` made of a function that gives one value, or one row of values, for each row of a table."""

    function: Callable[[Any], Any]
    positive: bool = False  # of two columns, keep the second
    width: int | None = None  # how many outputs it must then have

    def __call__(self, table: Any) -> np.ndarray:
        values, rows = _as_numbers(self.function(table)), table.shape[0]
        if values.ndim > 2 or len(np.atleast_1d(values)) != rows:
            raise ValueError(
                f"model returned an array of shape {values.shape} for {rows} rows. "
                f"It must return one prediction a row, in the shape ({rows},) or ({rows}, outputs)."
            )
        values = values.T if values.ndim == 2 else values.reshape(1, rows)
        if self.positive and len(values) == 2:
            values = values[1:]
        if len(values) == 0 or self.width not in (None, len(values)):
            raise ValueError(
                f"model returned {len(values)} values a row, not {self.width or 'one or more'}. "
                "Pass a function that returns the outputs to explain."
            )
        # Always a copy: a function may return part of its input, or a buffer that it reuses.
        values = np.array(values, np.float64, order="C")
        if not (finite := np.isfinite(values)).all():
            raise ValueError(
                f"model returned non-finite predictions, such as {values[~finite][0]}, for "
                f"{np.count_nonzero(~finite.all(axis=0))} of {rows} rows. Check that it handles the missing "
                "and extreme values of X and of the grid."
            )
        return values


def _as_numbers(result: Any) -> np.ndarray:
    if hasattr(result, "detach"):  # a tensor, which may track gradients or live on another device
        result = result.detach().cpu().double()
    try:
        values = np.asarray(result)
        if values.dtype.kind in "biuf":
            return values
        if values.dtype == object and not any(v is None or isinstance(v, str | bytes) for v in values.flat):
            return values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise _not_numbers(result) from error
    raise _not_numbers(result)


def _not_numbers(result: Any) -> ValueError:
    return ValueError(
        f"model returned non-numeric predictions: {result!r:.80}. It must return an array of numbers; "
        "for a classifier, pass the estimator itself or a function that returns probabilities."
    )
