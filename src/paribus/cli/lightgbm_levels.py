"""LightGBM keeps the levels of each category column, but not always which columns those were."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from paribus.cli.column_types import ColumnType
from paribus.cli.messages import InputError, some
from paribus.cli.spelling import match_labels


def with_placed_levels(
    estimator: Any, types: list[ColumnType], sample: pd.DataFrame, named: Sequence[str]
) -> list[ColumnType]:
    """Settle from the data what the file leaves in doubt. `named` are the columns of --categorical."""
    stored = getattr(getattr(estimator, "booster_", estimator), "pandas_categorical", None) or []
    if len(stored) <= sum(wanted.kind == "levels" for wanted in types):
        return types
    return _place_levels(stored, types, sample, named)


def _place_levels(
    stored: Sequence[Sequence[Hashable]],
    types: Sequence[ColumnType],
    sample: pd.DataFrame,
    named: Sequence[str],
) -> list[ColumnType]:
    """Give each list to the column that holds its values. Lists and columns are in the same order."""
    values = [pd.Series(sample[name].dropna().unique()) for name in sample]
    values = [column[column.astype(str).str.strip() != ""] for column in values]

    def fit(position: int, levels: Sequence[Hashable]) -> float:
        if types[position].kind == "levels":
            return 10.0 if list(types[position].levels) == list(levels) else -np.inf
        matched = len(match_labels(values[position], levels))
        overlap = matched / max(len(values[position]) + len(levels) - matched, 1)
        hinted = sample.columns[position] in named or isinstance(
            sample.dtypes.iloc[position], pd.CategoricalDtype
        )
        return overlap + 2 * hinted + 0.5 * (types[position].kind == "codes") if matched else -np.inf

    fits = np.array([[fit(position, levels) for position in range(len(types))] for levels in stored])
    # best[i, j]: the highest total fit of the lists from i on, among the columns from j on.
    best = np.full((len(stored) + 1, len(types) + 1), -np.inf)
    best[-1] = 0
    for i in reversed(range(len(stored))):
        best[i, :-1] = np.maximum.accumulate((fits[i] + best[i + 1, 1:])[::-1])[::-1]

    def placings(i: int, start: int) -> Iterator[tuple[int, ...]]:
        if i == len(stored):
            yield ()
            return
        for j in range(start, len(types)):
            if np.isfinite(best[i, start]) and np.isclose(fits[i, j] + best[i + 1, j + 1], best[i, start]):
                yield from ((j, *rest) for rest in placings(i + 1, j + 1))

    found = list(islice(placings(0, 0), 2))
    if len(found) != 1:
        raise InputError(
            f"LightGBM does not record which columns had the levels {some(stored, 3)}, and the data do not "
            "settle it. Check that they hold those values, and name each of them with --categorical."
        )
    placed: Mapping[int, Sequence[Hashable]] = dict(zip(found[0], stored, strict=True))
    return [
        ColumnType("levels", placed[j], category=True, ordered=wanted.kind != "codes")
        if j in placed and wanted.kind != "levels"
        else wanted
        for j, wanted in enumerate(types)
    ]
