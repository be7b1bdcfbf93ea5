"""Accumulated local effects (Apley and Zhu 2020)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from functools import reduce as fold
from itertools import product
from math import prod
from typing import Any

import numpy as np

from paribus.data import grids
from paribus.data.axes import Axis, Feature, match_points
from paribus.data.bins import quantile_ranks, tally
from paribus.data.distributions import Distribution, survey
from paribus.data.features import feature_column
from paribus.data.rows import Block, add
from paribus.data.tables.base import scramble
from paribus.engines import EngineName
from paribus.engines.base import WORKING_CELLS, Engine, Scale
from paribus.methods.axes import features_of
from paribus.methods.dependence import notes_on
from paribus.methods.grouping import group_sizes, with_total
from paribus.methods.level_order import LevelOrder
from paribus.methods.options import (
    Columns,
    ColumnSets,
    Features,
    ModelLike,
    Options,
    RowValues,
    Seed,
    TableLike,
)
from paribus.methods.study import Study, begin
from paribus.results.base import ByFeature, Provenance
from paribus.results.effects import Effect, Effects
from paribus.runtime import limits
from paribus.runtime.checks import check_count
from paribus.runtime.workers import progress

_FOLDS = 32  # of rows, left out in turn for the standard error
_FENCE = 3  # widths of the central range, beyond which a value is an outlier


def ale(
    model: ModelLike,
    X: TableLike,
    features: Features | None = None,
    *,
    bins: int = 40,
    percentiles: tuple[float, float] = grids.DEFAULT_PERCENTILES,
    categorical: Columns | None = None,
    one_hot: ColumnSets | None = None,
    scale: Scale = "response",
    sample_weight: RowValues | None = None,
    offset: RowValues | None = None,
    by: RowValues | None = None,
    sample: int | None = None,
    engine: EngineName = "auto",
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> Effects:
    """Accumulated local effects: each row moves only across its own bin, so the rows stay realistic.

    The values lie at the edges of `bins` quantile bins and have mean zero; a pair gives the interaction
    alone. The bins span all values but far outliers, or `percentiles` if that is passed. Rows outside them
    and rows with a missing value are left out, and the result says how many. The other options are those
    of `partial_dependence`.
    """
    options = Options(
        categorical=categorical,
        one_hot=one_hot,
        scale=scale,
        sample_weight=sample_weight,
        offset=offset,
        by=by,
        sample=sample,
        engine=engine,
        random_state=random_state,
        n_jobs=n_jobs,
    )
    study = begin(model, X, options)
    check_count("bins", bins)
    limits.check(bins, limits.GRID_POINTS, "bins asks for", "bins", "pass fewer")
    grids.check_percentiles(percentiles)
    requests = study.catalogue.requests(features)
    order, wanted = LevelOrder(study), features_of(requests)
    axis_of = {
        feature: _axis(study, feature, found, bins, percentiles, order)
        for feature, found in zip(wanted, survey(study.data, wanted), strict=True)
    }
    axes = [tuple(axis_of[feature] for feature in some) for some in requests.values()]
    chosen, provenance = study.start([(axis.setting,) for axis in axis_of.values()], uses=("swapped",))
    copies = _FOLDS * study.context.n_groups * (len(provenance.outputs) + 1)
    limits.check_result(copies * sum(prod(map(len, some)) for some in axes), "ask for fewer bins or pairs")

    summaries, sizes = study.add_up(partial(_summarise, axes, len(provenance.outputs)), chosen)
    effects = {
        key: study.in_parts(
            sizes, provenance, partial(_effect, study, some, list(map(with_total, summary)), sizes[0])
        )
        for key, some, summary in zip(requests, axes, summaries, strict=True)
    }
    return Effects("ALE", ByFeature(effects), provenance)


def _effect(
    study: Study,
    axes: tuple[Axis, ...],
    summary: Sequence[np.ndarray],
    weights: np.ndarray,
    part: int,
    provenance: Provenance,
) -> Effect:
    totals, counts, gaps = (by_part[part] for by_part in summary)
    missing, outside = float(gaps / weights[part]), 1 - (gaps + counts.sum()) / weights[part]
    provenance = provenance.noting(
        *notes_on(axes), *_left_out(missing, "missing"), *_left_out(outside, "outside the bins")
    )
    values, errors = _accumulate(axes, totals, counts)
    if (
        provenance.quantity == "probability"
        and np.ptp(values.reshape(len(values), -1), axis=1).max() > len(axes) ** 2
    ):
        provenance = provenance.noting("steps come from different rows, so their sum can pass 1")
    return Effect(
        "ALE",
        axes,
        values,
        counts,
        provenance,
        study.context,
        errors,
        group=part - 1 if part else None,
        missing_share=missing,
    )


def _left_out(share: float, reason: str) -> list[str]:
    size = f"{share:.1%}" if share >= 0.001 else "under 0.1%"
    return [f"{size} {reason}, left out"] if share > 1e-12 else []


def _axis(
    study: Study,
    feature: Feature,
    found: Distribution,
    bins: int,
    percentiles: tuple[float, float],
    order: LevelOrder,
) -> Axis:
    finite = found.finite()
    if not len(finite.values):
        points = found.values.with_missing_last() if found.missing else found.values.take(slice(1))
    elif feature.as_levels or found.values.levels is not None:
        limits.check(
            len(found.values), limits.ALE_LEVELS, f"{feature.label!r} has", "levels", "merge the rare ones"
        )
        points = found.values if found.values.ordered else order.arrange(feature, found.values)
    else:
        kept = grids.central(finite, percentiles)
        if grids.is_default(percentiles):
            values = finite.values.floats()
            low, high = values[kept][[0, -1]]
            reach = _FENCE * (high - low)
            kept = slice(np.searchsorted(values, low - reach), np.searchsorted(values, high + reach, "right"))
        inside = finite.only(kept)
        points = inside.values.take(np.union1d(0, quantile_ranks(inside, bins)))
    # What lies outside the bins is counted over all rows, and noted on the result.
    return replace(grids.make_axis(study.context.table, feature, points, found), trimmed=0.0)


class _Moves:
    """Where one axis puts each row. Step k leads from point k to point k + 1."""

    def __init__(self, axis: Axis, block: Block) -> None:
        column, last = feature_column(block.table, axis.feature, keep=False), len(axis) - 1
        self.missing = column.missing
        if axis.kind == "level" or last == 0:
            # A row takes part in the steps to the levels on both sides of its own.
            self.cell = np.where(self.missing, -1, match_points(axis.column, column))
            self.points = [np.clip(self.cell + shift, 0, last) for shift in (-1, 0, 1)]
            self.steps = [self.cell - 1, np.where(self.cell == last, -1, self.cell)]
        else:
            edges = axis.column.data
            inside = (column.data >= edges[0]) & (column.data <= edges[-1])
            upper = np.searchsorted(edges[1:-1], column.data) + 1
            self.cell = np.where(inside, upper, -1)
            self.points, self.steps = [upper - 1, upper], [self.cell - 1]


def _summarise(axes: Sequence[tuple[Axis, ...]], n_outputs: int, engine: Engine, block: Block) -> Any:
    def of_chunk(chunk: Block) -> list[Any]:
        moves = {axis: _Moves(axis, chunk) for axis in dict.fromkeys(a for some in axes for a in some)}
        swaps = [
            tuple(zip((axis.setting for axis in some), points, strict=True))
            for some in axes
            for points in product(*(moves[axis].points for axis in some))
        ]
        predictions = iter(engine.swapped(chunk, swaps))
        folds = chunk.group_numbers() * _FOLDS + (scramble(chunk.index, 0) % np.uint64(_FOLDS)).astype(int)
        return [_tally(some, [moves[axis] for axis in some], predictions, chunk, folds) for some in axes]

    width = sum(3 ** len(some) for some in axes) * (n_outputs + 1)
    chunks = list(block.chunks(max(5 * WORKING_CELLS // width, 512)))
    return fold(add, map(of_chunk, progress(chunks))), group_sizes(block)


def _tally(
    axes: Sequence[Axis],
    moves: Sequence[_Moves],
    predictions: Iterator[np.ndarray],
    block: Block,
    folds: np.ndarray,
) -> Any:
    """By group: (folds, 1 + outputs, *steps) of weights and weighted differences; the weight in each cell;
    and the weight with a missing value."""
    groups, weights = block.group_numbers(), block.weights_or_ones()
    corners = [len(move.points) for move in moves]
    differences = np.array([next(predictions) for _ in range(prod(corners))]).reshape(
        *corners, -1, len(block)
    )
    for number in range(len(axes)):
        differences = np.diff(differences, axis=number)
    shape = (block.n_groups * _FOLDS, *(len(axis) - 1 for axis in axes))
    totals = np.zeros((1 + differences.shape[-2], *shape))
    for chosen in np.ndindex(differences.shape[:-2]):
        places = [folds, *(move.steps[k] for move, k in zip(moves, chosen, strict=True))]
        totals += tally(places, shape, [weights, *(differences[chosen] * weights)])
    counts = tally([groups, *(move.cell for move in moves)], [block.n_groups, *map(len, axes)], [weights])[0]
    missing = np.any([move.missing for move in moves], axis=0)
    gaps = np.bincount(groups[missing], weights[missing], block.n_groups)
    return totals.swapaxes(0, 1).reshape(block.n_groups, _FOLDS, len(totals), *shape[1:]), counts, gaps


def _accumulate(
    axes: Sequence[Axis], totals: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The centred effect, and its standard error from leaving out each fold of rows in turn."""
    whole = totals.sum(axis=0)
    others = whole - totals
    with np.errstate(divide="ignore", invalid="ignore"):
        means = np.where(whole[:1] > 0, whole[1:] / whole[:1], 0)
        without = np.where(others[:, :1] > 1e-9 * whole[:1], others[:, 1:] / others[:, :1], means)
    steps = np.concatenate([means[None], without])  # (1 + folds, outputs, *steps)
    if len(axes) == 2:
        _fill_empty(axes, steps, whole[0] > 0)
    values = steps
    for number in range(2, steps.ndim):
        values = _running_sum(values, number)
    if len(axes) == 2:
        values = (
            values
            - _main_effect(axes, values, counts)
            - _main_effect(axes[::-1], values.swapaxes(2, 3), counts.T).swapaxes(2, 3)
        )
    middles = values
    for number, axis in enumerate(axes, 2):
        middles = _in_cells(axis, middles, number)
    along = tuple(range(2, values.ndim))
    values = values - (middles * counts).sum(axis=along, keepdims=True) / (counts.sum() or 1)
    return values[0].copy(), values[1:].std(axis=0) * np.sqrt(_FOLDS - 1)


def _running_sum(steps: np.ndarray, number: int) -> np.ndarray:
    return np.insert(steps.cumsum(axis=number), 0, 0, axis=number)


def _in_cells(axis: Axis, values: np.ndarray, number: int) -> np.ndarray:
    """At each point, the value for the rows counted there: a level's own, or the middle of a bin."""
    return values if axis.kind == "level" else (values + np.roll(values, 1, axis=number)) / 2


def _main_effect(axes: Sequence[Axis], values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Of the first feature, in a surface (..., first, second)."""
    weights = (counts[1:] + counts[:-1]) / 2 if axes[0].kind == "level" else counts[1:]
    steps = (_in_cells(axes[1], np.diff(values, axis=2), 3) * weights).sum(axis=3, keepdims=True)
    total = weights.sum(axis=1, keepdims=True)
    return _running_sum(steps / np.where(total > 0, total, 1), 2)


def _fill_empty(axes: Sequence[Axis], steps: np.ndarray, filled: np.ndarray) -> None:
    """Give each cell without rows the differences of the nearest cell that has some."""
    if filled.all() or not filled.any():
        return
    from scipy.spatial import KDTree

    middles = []
    for axis in axes:
        points = np.arange(len(axis)) if axis.kind == "level" else axis.column.floats()
        middles.append(((points[1:] + points[:-1]) / 2 - points[0]) / np.ptp(points))
    places = np.stack(np.meshgrid(*middles, indexing="ij"), axis=-1)
    steps[:, :, ~filled] = steps[:, :, filled][:, :, KDTree(places[filled]).query(places[~filled])[1]]
