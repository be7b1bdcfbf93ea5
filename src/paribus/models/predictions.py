"""Calling a model: a table that it can take, and whatever it returns as checked float64 (outputs, rows)."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd


def as_pandas(table: Any) -> Any:
    """Another library's frame as pandas', with plain values for its levels. Anything else stays as it is."""
    if isinstance(table, pd.DataFrame) or not nw.dependencies.is_into_dataframe(table):
        return table
    if nw.dependencies.is_pyarrow_table(table):
        return table.to_pandas()
    columns = nw.from_native(table, eager_only=True).iter_columns()
    return pd.DataFrame({column.name: column.to_numpy() for column in columns})


@dataclass(frozen=True, eq=False)
class Checked:
    """A `Predict` made of a function that gives one value, or one row of values, for each row of a table."""

    function: Callable[[Any], Any]
    positive: bool = False  # of two columns, keep the second
    width: int | None = None  # how many outputs it must then have

    def __call__(self, table: Any) -> np.ndarray:
        return as_response(self.function(table), table.shape[0], self.positive, self.width)

    def name_outputs(self, table: Any) -> tuple[Hashable, ...] | None:
        """The column names of what the function returns, if that is a frame."""
        result = self.function(table)
        names = getattr(result, "column_names", getattr(result, "columns", None))
        return None if names is None else tuple(names)


def as_response(result: Any, n_rows: int, positive: bool = False, width: int | None = None) -> np.ndarray:
    values = _as_numbers(result)
    if values.ndim > 2 or len(np.atleast_1d(values)) != n_rows:
        raise ValueError(
            f"model returned an array of shape {values.shape} for {n_rows} rows. "
            f"It must return one prediction a row, in the shape ({n_rows},) or ({n_rows}, outputs)."
        )
    values = values.T if values.ndim == 2 else values.reshape(1, n_rows)
    if positive and len(values) == 2:
        values = values[1:]
    if len(values) == 0 or width not in (None, len(values)):
        raise ValueError(
            f"model returned {len(values)} values a row, not {width or 'one or more'}. "
            "Pass a function that returns the outputs to explain."
        )
    # Always a copy: a function may return part of its input, or a buffer that it reuses.
    return finite(np.array(values, np.float64, order="C"))


def finite(values: np.ndarray, *, on_link_scale: bool = False) -> np.ndarray:
    """Return the predictions (outputs, rows), or refuse them if any is missing or infinite."""
    if not (is_finite := np.isfinite(values)).all():
        if on_link_scale and np.isinf(values).any():
            raise ValueError(
                "model predicts exactly 0, or a probability of 1, for some rows, which is infinite on the "
                "link scale. Pass scale='response'."
            )
        raise ValueError(
            f"model returned non-finite predictions, such as {values[~is_finite][0]}, for "
            f"{np.count_nonzero(~is_finite.all(axis=0))} of {values.shape[1]} rows. Check that it handles "
            "the missing and extreme values of X and of the grid."
        )
    return values


def label_indicators(result: Any, known: tuple[Hashable, ...], shown: tuple[Hashable, ...]) -> np.ndarray:
    """(rows, shown): whether each row's predicted label is each of the `shown` ones."""
    labels = np.asarray(result).ravel()
    numbers = pd.Index(known, dtype=object).get_indexer(pd.Index(labels, dtype=object))
    if (numbers < 0).any():
        raise ValueError(
            f"model returned the label {labels.tolist()[numbers.argmin()]!r}, which is not one of its "
            f"classes, {list(known)[:20]}."
        )
    return numbers[:, None] == np.array([known.index(label) for label in shown])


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
        f"model returned non-numeric predictions: {result!r:.80}. It must return an array of numbers; if "
        "these are classes, pass the estimator itself, or list them in declare(model, classes=)."
    )
