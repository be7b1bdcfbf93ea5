"""How the ICE curves of all rows lie: their percentiles, and the share that move against the mean.

Part 0 is all rows. If there are groups, each is a further part, with histograms of its own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from paribus.data.axes import Axis, Setting
from paribus.data.rows import Block
from paribus.engines.base import WORKING_CELLS, Engine
from paribus.engines.precision import rounding
from paribus.methods import row_curves
from paribus.methods.dependence.histograms import LEVELS, Histograms
from paribus.methods.dependence.means import Means, mean_of_curves
from paribus.methods.grouping import group_sizes, per_weight, with_total
from paribus.methods.study import Study
from paribus.results.effects import RowPercentiles
from paribus.results.relative import default_point
from paribus.results.uncertainty import Bounds

_PILOT_ROWS = 256  # of a part, whose curves place its bins
_MOST_PASSES = 16  # each moves or narrows the bins by a factor of about their number
_MOST_BINS, _FEWEST_BINS = 1_025, 65
_HISTOGRAM_CELLS = 2 * WORKING_CELLS
_FEW_CELLS = 2_000_000  # of curves: too few to pay for a search for points that are alike
_FLAT_SLOPE = 1e-3  # of a row's curve on the mean: any less steep is not a move


@dataclass(frozen=True, eq=False)
class CurveSummary:
    """What is kept of one feature's curves."""

    means: Means
    percentiles: list[RowPercentiles]  # for all rows, then for each group
    individual: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class _Line:
    """An axis, and the points to compute its curves at: one of each run that the model treats alike."""

    axis: Axis
    setting: Setting
    places: np.ndarray  # for each point of the axis, its place in the setting


def _lines(study: Study, engine: Engine, axes: Sequence[Axis]) -> list[_Line]:
    labels = {}
    if study.rows.n_rows * sum(map(len, axes)) > _FEW_CELLS and not engine.model.foreign:
        stepped = [axis.setting for axis in axes if engine.has_steps(axis.setting.positions)]
        labels = (
            dict(zip(stepped, engine.steps(study.context.table, stepped), strict=True)) if stepped else {}
        )
    lines = []
    for axis in axes:
        own = labels.get(axis.setting, np.arange(len(axis)))
        starts = np.append(True, own[1:] != own[:-1])
        setting = axis.setting if starts.all() else axis.setting.take(np.flatnonzero(starts))
        lines.append(_Line(axis, setting, starts.cumsum() - 1))
    return lines


def suits_one_pass(study: Study, engine: Engine, axes: Sequence[Axis], n_outputs: int) -> bool:
    """Whether to hold whole features' curves, so that their means need no pass of their own."""
    # An additive engine's means cost less than it would lose by taking a few features at a time.
    points = sum(map(len, axes)) if engine.additive else max(map(len, axes))
    return (
        study.rows.in_memory is not None and study.rows.n_rows * n_outputs * points <= row_curves.HELD_CELLS
    )


def in_one_pass(
    study: Study,
    engine: Engine,
    axes: Sequence[Axis],
    means: Sequence[Means | None],
    *,
    kept: np.ndarray | None,
    n_outputs: int,
    bounds: Bounds,
) -> list[CurveSummary]:
    """The means that are not known come from the curves too, as do those of the rows at the places `kept`."""
    assert study.rows.in_memory is not None
    block = study.grouped(study.rows.in_memory)
    pilot, lines = np.searchsorted(block.index, _pilot_rows(study)), _lines(study, engine, axes)

    def summarise(number: int, rows: Block, curves: np.ndarray) -> CurveSummary:
        line, mean = lines[number], means[number]
        if mean is None:
            mean = mean_of_curves(rows, curves)
            mean = replace(mean, values=mean.values[..., line.places])

        def count(plans: Sequence[_Plan]) -> tuple[list[_Counts], np.ndarray]:
            counter = _Counter(plans[0], rows)
            counter.add(rows, curves)
            return [counter.counts()], group_sizes(rows)

        (percentiles,) = _percentiles([_Plan.of(engine, line, curves[:, pilot], mean)], count, bounds)
        return CurveSummary(
            mean, percentiles, None if kept is None else curves[:, kept[:, None], line.places]
        )

    return row_curves.summarise_curves(
        engine,
        block,
        [line.setting for line in lines],
        summarise,
        n_outputs=n_outputs,
        fewest_rows=len(block),
    )


def in_second_pass(
    study: Study, engine: Engine, axes: Sequence[Axis], means: Sequence[Means], *, bounds: Bounds
) -> list[CurveSummary]:
    sample, lines, found = study.rows.sample, _lines(study, engine, axes), []
    positions = _pilot_rows(study)
    distinct, order = np.unique(positions, return_inverse=True)
    pilot, order = sample.take(np.searchsorted(sample.index, distinct)), order.reshape(positions.shape)
    cells = [min(_histogram_cells(mean) * _MOST_BINS, _HISTOGRAM_CELLS) for mean in means]
    for batch in row_curves.batches(cells, _HISTOGRAM_CELLS):
        curves = engine.curves(pilot, [(lines[number].setting,) for number in batch])
        plans = [
            _Plan.of(engine, lines[k], own[:, order], means[k]) for k, own in zip(batch, curves, strict=True)
        ]
        found += _percentiles(plans, lambda some: study.add_up(partial(_count, some), engine), bounds)
    return list(map(CurveSummary, means, found))


def _parts(rows: Block) -> list[np.ndarray | slice]:
    """The places among these rows of each part's."""
    groups = range(rows.n_groups if rows.n_groups > 1 else 0)
    return [slice(None), *(np.flatnonzero(rows.groups == group) for group in groups)]


def _pilot_rows(study: Study) -> np.ndarray:
    """(parts, rows): positions in X, drawn by weight. A part that the sample lacks gets any rows."""
    sample, draws = study.grouped(study.rows.sample), []
    shares = np.random.default_rng(study.seed).random(_PILOT_ROWS)
    for part in _parts(sample):
        below = sample.weights_or_ones()[part].cumsum()
        if below.any():
            draws.append(sample.index[part][np.searchsorted(below, shares * below[-1], side="right")])
        else:
            draws.append(np.resize(sample.index, _PILOT_ROWS))
    return np.array(draws)


def _histogram_cells(means: Means) -> int:
    """For each bin: two for each part, output and point."""
    return int(2 * (means.values if len(means.values) > 2 else means.values[0]).size)


@dataclass(frozen=True, eq=False)
class _Plan:
    """How the curves of one feature are counted."""

    line: _Line
    histograms: list[Histograms]  # of each part
    # (1 + groups, outputs, points): a row's slope on a mean curve is its own curve times one of these.
    directions: np.ndarray
    flat: np.ndarray  # (1 + groups, outputs): a slope that is less steep is no move

    @classmethod
    def of(cls, engine: Engine, line: _Line, pilot: np.ndarray, means: Means) -> "_Plan":
        """`pilot` holds the curves (outputs, parts, rows, points) of a few rows."""
        base = int(line.places[default_point(line.axis)])
        n_bins = int(np.clip(_HISTOGRAM_CELLS // _histogram_cells(means), _FEWEST_BINS, _MOST_BINS)) | 1
        histograms = [
            Histograms.for_pilot(pilot[:, part], means.values[part], base, n_bins)
            for part in range(pilot.shape[1])
        ]
        present = np.isfinite(line.axis.column.floats())
        shapes = np.nan_to_num(means.values) * present
        shapes = (shapes - shapes.sum(axis=2, keepdims=True) / max(present.sum(), 1)) * present
        height, size = np.ptp(shapes, axis=2), np.abs(np.nan_to_num(means.values)).max(axis=2)
        moving = height > 1e-12 * size
        directions = shapes / np.where(moving, np.vecdot(shapes, shapes), np.inf)[..., None]
        directions = np.add.reduceat(directions, np.unique(line.places, return_index=True)[1], axis=2)
        precision = 1e-6 if rounding(engine.model, pilot) > 1e-9 else 1e-13
        flat = np.clip(precision * size / np.where(moving, height, np.inf), _FLAT_SLOPE, 0.5)
        return cls(line, histograms, directions, flat)


# Weights: each part's histograms, and that of the rows (2, groups, outputs) that move against the mean of all
# rows, and against their own group's.
_Counts = tuple[list[np.ndarray], np.ndarray]


def _percentiles(
    plans: Sequence[_Plan],
    count: Callable[[Sequence[_Plan]], tuple[list[_Counts], np.ndarray]],
    bounds: Bounds,
) -> list[list[RowPercentiles]]:
    """For each plan, those of all rows and of each group. Where a pilot misled, rows are counted again."""
    waiting, found = dict(enumerate(plans)), {}
    for _ in range(_MOST_PASSES):
        all_counts, sizes = count(list(waiting.values()))
        for (number, plan), (counts, against) in zip(list(waiting.items()), all_counts, strict=True):
            values, better = zip(*map(Histograms.read, plan.histograms, counts), strict=True)
            if any(better):
                histograms = [new or old for new, old in zip(better, plan.histograms, strict=True)]
                waiting[number] = replace(plan, histograms=histograms)
            else:
                found[number] = _of_parts(
                    [part[..., plan.line.places] for part in values], against, sizes, bounds
                )
                del waiting[number]
        if not waiting:
            return [found[number] for number in range(len(plans))]
    raise ValueError(
        "The curves' percentiles do not settle: the model must give the same predictions each time."
    )


def _of_parts(
    values: list[np.ndarray], against: np.ndarray, sizes: np.ndarray, bounds: Bounds
) -> list[RowPercentiles]:
    shares = per_weight(np.concatenate([against[0].sum(axis=0, keepdims=True), against[1]]), sizes)
    found = [
        RowPercentiles(
            LEVELS, np.clip(own[:, :, 0], *bounds), own[:, :, 1].copy(), shares[k], int(sizes[1, k])
        )
        for k, own in enumerate(values)
    ]
    return found * 2 if len(found) == 1 else found


def _count(plans: Sequence[_Plan], engine: Engine, block: Block) -> tuple[list[_Counts], np.ndarray]:
    counters = [_Counter(plan, block) for plan in plans]
    row_curves.summarise_curves(
        engine,
        block,
        [plan.line.setting for plan in plans],
        lambda number, rows, curves: counters[number].add(rows, curves),
        n_outputs=plans[0].flat.shape[1],
    )
    return [counter.counts() for counter in counters], group_sizes(block)


class _Counter:
    """Counts one feature's curves, from the pieces of a block."""

    def __init__(self, plan: _Plan, block: Block) -> None:
        self._plan = plan
        # Weights are counted as whole multiples of a tiny unit. Where most rows fall in one bin, as the
        # changes of an additive feature do, adding floats to it would take twice as long.
        totals = with_total(block.group_weights())[: len(plan.histograms)]
        self._units = 2.0 ** (np.frexp(totals)[1] - 62)
        self._counts = [histograms.zeros() for histograms in plan.histograms]
        self._against = np.zeros((2, block.n_groups, plan.flat.shape[1]))

    def add(self, rows: Block, curves: np.ndarray) -> None:
        plan, weights, groups = self._plan, rows.weights_or_ones(), rows.group_numbers()
        by_point = [row_curves.points_first(by_row) for by_row in curves]
        for histograms, counts, unit, part in zip(
            plan.histograms, self._counts, self._units, _parts(rows), strict=True
        ):
            own = [np.ascontiguousarray(values[:, part]) for values in by_point]
            histograms.add(counts, own, (weights[part] / unit).astype(np.int64))
        base, parts = plan.histograms[0].base, slice(len(plan.histograms))
        for output, values in enumerate(by_point):
            directions = plan.directions[parts, output]
            # A direction sums to zero only roughly, which would matter under a large constant.
            slopes = directions @ values - directions.sum(axis=1)[:, None] * values[base]
            falls = slopes < -plan.flat[parts, output, None]
            in_own_group = falls[0] if rows.n_groups == 1 else falls[groups + 1, np.arange(len(rows))]
            for against, falling in zip(self._against, (falls[0], in_own_group), strict=True):
                against[:, output] += np.bincount(groups[falling], weights[falling], rows.n_groups)

    def counts(self) -> _Counts:
        return [counts * unit for counts, unit in zip(self._counts, self._units, strict=True)], self._against
