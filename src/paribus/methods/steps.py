"""A feature's full range, and the values within it at which a tree model's prediction can change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from paribus.data.axes import Feature, Setting
from paribus.data.columns import Column
from paribus.data.distributions import Distribution
from paribus.data.grids import even_steps
from paribus.data.rows import Block
from paribus.data.tables import Table
from paribus.engines.base import Engine
from paribus.methods.study import Study
from paribus.models.structure import keeps_order

_DENSE_POINTS = 20_000


@dataclass(frozen=True, eq=False)
class Extremes:
    """The lowest and highest finite value in the rows of any weight, or none. Those of blocks add up."""

    values: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray | None = None) -> "Extremes":
        counted = values[np.isfinite(values) & (weights is None or weights > 0)]
        return cls(np.array([counted.min(), counted.max()]) if len(counted) else counted)

    def __add__(self, other: "Extremes") -> "Extremes":
        return Extremes.of(np.concatenate([self.values, other.values]))


def full_range(study: Study, features: Sequence[Feature], found: Sequence[Distribution]) -> list[Column]:
    """Each feature's distinct finite values, with the extremes of all rows, which a sample may lack."""
    columns = [distribution.finite().values for distribution in found]
    if not features or len(study.data.sample) == study.data.n_rows:
        return columns
    extremes = study.data.add_up(partial(_extremes, features), None)
    return [
        column.holding(np.union1d(column.data, ends.values))
        for column, ends in zip(columns, extremes, strict=True)
    ]


def _extremes(features: Sequence[Feature], _: None, block: Block) -> list[Extremes]:
    return [Extremes.of(block.column(feature).data, block.weights) for feature in features]


def find_steps(engine: Engine, table: Table, candidates: Mapping[Feature, Column]) -> dict[Feature, Column]:
    """The first and last of each feature's rising candidates, and between them the first value of every step.

    Steps are found by narrowing in on them, since rounding and a pipeline's transformations lie between a
    column and the thresholds that it meets. Where those may turn back, a step can begin and end between two
    candidates, so many more are tried.
    """
    candidates = {
        feature: column if keeps_order(engine.model, feature.positions) else _dense(column)
        for feature, column in candidates.items()
    }
    starts = {feature: [column.data[[0, -1]]] for feature, column in candidates.items()}
    # For each feature that is not settled, (runs, values): each run rises across an interval with a step.
    runs = {feature: column.data[None] for feature, column in candidates.items()}
    while runs:
        settings = [
            Setting(feature.positions, (candidates[feature].holding(values.ravel()),), values.size)
            for feature, values in runs.items()
        ]
        for (feature, values), labels in zip(list(runs.items()), engine.steps(table, settings), strict=True):
            labels = labels.reshape(values.shape)
            changes = labels[:, 1:] != labels[:, :-1]
            low, high = values[:, :-1][changes], values[:, 1:][changes]
            runs[feature], settled = _narrow(low, high, candidates[feature].whole)
            starts[feature].append(settled)
            if not runs[feature].size:
                del runs[feature]
    return {f: candidates[f].holding(np.unique(np.concatenate(parts))) for f, parts in starts.items()}


def _dense(candidates: Column) -> Column:
    return candidates.holding(np.union1d(candidates.data, even_steps(candidates, _DENSE_POINTS).data))


def _narrow(low: np.ndarray, high: np.ndarray, whole: bool) -> tuple[np.ndarray, np.ndarray]:
    """Runs of candidates across the intervals that have values inside, and the upper ends of the others."""
    floats = low.dtype.kind == "f"
    ranks = [_rank(ends) if floats and not whole else ends.astype(np.int64) for ends in (low, high)]
    wide = ranks[0] + 1 < ranks[1]
    parts = int(np.clip(20_000 // max(wide.sum(), 1), 4, 64))
    first, last = ranks[0][wide, None], ranks[1][wide, None]
    stride = np.maximum(last // parts - first // parts, 1)
    inner = np.minimum(first + stride * np.arange(parts), last)
    runs = np.concatenate([inner, last], axis=1)
    if floats and not whole:
        runs = _rank(runs.astype(f"i{low.itemsize}")).astype(f"i{low.itemsize}").view(low.dtype)
    return runs.astype(low.dtype), high[~wide]


def _rank(values: np.ndarray) -> np.ndarray:
    """Number the floats in order, from their bits. Applied to the numbers, it gives the bits back."""
    bits = values.view(f"i{values.itemsize}")
    return np.where(bits < 0, np.iinfo(bits.dtype).min - bits, bits).astype(np.int64)
