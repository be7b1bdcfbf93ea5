"""LightGBM keeps the levels of each category column, but not always which columns those were."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from paribus.cli.matching.column_types import ColumnType
from paribus.cli.messages import InputError, abridged
from paribus.cli.spelling import match_labels


def with_placed_levels(
    estimator: Any, types: list[ColumnType], sample: pd.DataFrame, categorical: Sequence[str]
) -> list[ColumnType]:
    """Settle from the data what the file leaves in doubt. `categorical` is the user's option."""
    stored = getattr(getattr(estimator, "booster_", estimator), "pandas_categorical", None) or []
    if len(stored) <= sum(wanted.kind == "levels" for wanted in types):
        return types
    values = [pd.Series(sample[name].dropna().unique()) for name in sample]
    values = [column[column.astype(str).str.strip() != ""] for column in values]

    def fit(position: int, levels: Sequence[Hashable]) -> float:
        """The model's own record counts most, then a hint from the user or the file, then shared values."""
        if types[position].kind == "levels":
            return 10.0 if list(types[position].levels) == list(levels) else -np.inf
        matched = len(match_labels(values[position], levels))
        overlap = matched / max(len(values[position]) + len(levels) - matched, 1)
        column = sample.iloc[:, position]
        hinted = column.name in categorical or isinstance(column.dtype, pd.CategoricalDtype)
        return overlap + 2 * hinted + 0.5 * (types[position].kind == "codes") if matched else -np.inf

    fits = np.array([[fit(position, levels) for position in range(len(types))] for levels in stored])
    found = list(islice(_best_placements(fits), 2))
    if len(found) != 1:
        raise InputError(
            f"LightGBM does not record which columns had the levels {abridged(stored, 3)}, and the data do "
            "not settle it. Check that they hold those values, and name each of them with --categorical."
        )
    placed = dict(zip(found[0], stored, strict=True))
    return [
        ColumnType("levels", placed[j], category=True, ordered=wanted.kind != "codes")
        if j in placed and wanted.kind != "levels"
        else wanted
        for j, wanted in enumerate(types)
    ]


def _best_placements(fits: np.ndarray) -> Iterator[tuple[int, ...]]:
    """From fits (lists, columns), each choice of rising columns for the lists that has the highest total."""
    n_lists, n_columns = fits.shape
    # best[i, j]: the highest total of the lists from i on, among the columns from j on.
    best = np.full((n_lists + 1, n_columns + 1), -np.inf)
    best[-1] = 0
    for i in reversed(range(n_lists)):
        best[i, :-1] = np.maximum.accumulate((fits[i] + best[i + 1, 1:])[::-1])[::-1]

    def placements(i: int, start: int) -> Iterator[tuple[int, ...]]:
        if i == n_lists:
            yield ()
            return
        for j in range(start, n_columns):
            if np.isfinite(best[i, start]) and np.isclose(fits[i, j] + best[i + 1, j + 1], best[i, start]):
                yield from ((j, *rest) for rest in placements(i + 1, j + 1))

    return placements(0, 0)
