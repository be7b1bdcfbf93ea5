"""Counts of every column, taken while a partition is first read, which spare a pass over the files."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from paribus.data.axes import Feature
from paribus.data.columns import Column
from paribus.data.distributions import FEW_VALUES, Distribution
from paribus.data.rows import Block
from paribus.runtime import limits

_FIRST_ROWS = 4 * FEW_VALUES


@dataclass(frozen=True, eq=False)
class _Count:
    missing: float
    # None where the values are many, or where partitions hold them in different forms.
    found: Distribution | None = None
    form: Any = None

    @classmethod
    def of(cls, column: Column, weights: np.ndarray | None, dtype: Any = None) -> "_Count":
        found = Distribution.of(column, weights)
        # Only text is sure to have its levels in sorted order, whichever of them a partition holds.
        levels = None if column.levels is None or isinstance(dtype, pd.StringDtype) else list(column.levels)
        return cls._bounded(found, (str(dtype), column.data.dtype, levels))

    @classmethod
    def _bounded(cls, found: Distribution, form: Any) -> "_Count":
        size = len(found.values if found.values.levels is None else found.values.levels)
        return cls(found.missing, found, form) if size <= limits.LEVELS else cls(found.missing)

    def __add__(self, other: "_Count") -> "_Count":
        if self.found is None or other.found is None or self.form != other.form:
            return _Count(self.missing + other.missing)
        return self._bounded(self.found + other.found, self.form)


@dataclass(frozen=True, eq=False)
class Census:
    weight: float
    counts: dict[Hashable, _Count]  # by position in the table, ("unused", name), or None for `by`

    @classmethod
    def of(cls, block: Block) -> "Census":
        counts: dict[Hashable, _Count] = {}
        for position, (_, series) in enumerate(block.table.native.items()):
            if _seems_few(series):
                counts[position] = _Count.of(block.table.read(position), block.weights, series.dtype)
            else:
                coded = block.table.as_stored is not block.table and series.dtype.kind in "iuf"
                gaps = block.table.read(position).missing if coded else series.isna().to_numpy()
                counts[position] = _Count(block.weight_of(gaps))
        for name, column in block.unused.items():
            counts["unused", name] = _Count.of(column, block.weights)
        if block.by is not None:
            counts[None] = _Count.of(block.by, block.weights)
        return cls(block.group_weights().sum(), counts)

    def __add__(self, other: "Census") -> "Census":
        return Census(self.weight + other.weight, {k: v + other.counts[k] for k, v in self.counts.items()})

    def answer(
        self, features: Sequence[Feature | None], gaps_only: Sequence[bool]
    ) -> tuple[float, list[Distribution]] | None:
        """As `Dataset.census`."""
        answers = []
        for feature, sampled in zip(features, gaps_only, strict=True):
            count = self.counts[_key(feature)]
            found = Distribution.of_gaps(count.missing) if sampled else count.found
            if found is None or (feature is not None and feature.dummies):
                return None
            answers.append(found)
        return self.weight, answers


def _key(feature: Feature | None) -> Hashable:
    if feature is None:
        return None
    return ("unused", feature.name) if feature.unused else feature.positions[0]


def _seems_few(series: pd.Series) -> bool:
    # Other columns may hold lists and the like, and are counted only if they are asked for.
    plain = series.dtype.kind != "O" or isinstance(series.dtype, pd.StringDtype | pd.CategoricalDtype)
    return plain and series.iloc[:_FIRST_ROWS].nunique() <= FEW_VALUES
