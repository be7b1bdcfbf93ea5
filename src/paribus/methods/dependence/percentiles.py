"""How the ICE curves of all rows lie: their percentiles, and the share that move against the mean.

Percentiles are read from a histogram at each point, since histograms add up over blocks and partitions.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from paribus.data.axes import Axis, Setting
from paribus.data.rows import Block, sample_positions
from paribus.engines.base import WORKING_CELLS, Engine
from paribus.engines.precision import rounding
from paribus.methods import row_curves
from paribus.methods.dependence.means import Means, mean_of_curves
from paribus.methods.grouping import group_sizes, per_weight, with_total
from paribus.methods.study import Study
from paribus.results.effects import RowPercentiles
from paribus.results.relative import default_point
from paribus.results.uncertainty import Bounds

LEVELS = (5, 25, 50, 75, 95)
_PILOT_ROWS = 256  # whose curves place the bins
_MOST_BINS, _FEWEST_BINS = 1_025, 65  # odd, so that the centre has a bin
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
    pilot, lines = sample_positions(len(block), _PILOT_ROWS, study.seed), _lines(study, engine, axes)

    def summarise(number: int, rows: Block, curves: np.ndarray) -> CurveSummary:
        line, mean = lines[number], means[number]
        if mean is None:
            mean = mean_of_curves(rows, curves)
            mean = replace(mean, values=mean.values[..., line.places])
        bins = _Bins(engine, line, curves[:, pilot], mean)
        counter = _Counter(bins, rows)
        counter.add(rows, curves)
        percentiles = bins.read(counter.counts(), group_sizes(rows), bounds)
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
    pilot, lines, summaries = study.rows.draw(_PILOT_ROWS, study.seed), _lines(study, engine, axes), []
    cells = [min(_histogram_cells(mean) * _MOST_BINS, _HISTOGRAM_CELLS) for mean in means]
    for batch in row_curves.batches(cells, _HISTOGRAM_CELLS):
        curves = engine.curves(pilot, [(lines[number].setting,) for number in batch])
        all_bins = [_Bins(engine, lines[k], some, means[k]) for k, some in zip(batch, curves, strict=True)]
        all_counts, sizes = study.add_up(partial(_count, all_bins), engine)
        for number, bins, counts in zip(batch, all_bins, all_counts, strict=True):
            summaries.append(CurveSummary(means[number], bins.read(counts, sizes, bounds)))
    return summaries


def _histogram_cells(means: Means) -> int:
    """For each bin: two for each group, output and point."""
    return int(2 * means.values[1:].size)


# Weights: the histograms (groups, outputs, points, 2, bins), of values and of changes from the base; and that
# of the rows (2, groups, outputs) that move against the mean of all rows, and against their own group's.
_Counts = tuple[np.ndarray, np.ndarray]


def _count(all_bins: Sequence["_Bins"], engine: Engine, block: Block) -> tuple[list[_Counts], np.ndarray]:
    counters = [_Counter(bins, block) for bins in all_bins]
    row_curves.summarise_curves(
        engine,
        block,
        [bins.line.setting for bins in all_bins],
        lambda number, rows, curves: counters[number].add(rows, curves),
        n_outputs=len(all_bins[0].centres),
    )
    return [counter.counts() for counter in counters], group_sizes(block)


class _Bins:
    """The bins at each point of one feature, placed by the curves (outputs, rows, points) of a few rows."""

    def __init__(self, engine: Engine, line: _Line, pilot: np.ndarray, means: Means) -> None:
        self.line, self.base = line, int(line.places[default_point(line.axis)])
        self.n_groups = len(means.values) - 1
        self.n_bins = int(np.clip(_HISTOGRAM_CELLS // _histogram_cells(means), _FEWEST_BINS, _MOST_BINS)) | 1
        rising = np.sort(np.stack([pilot, pilot - pilot[..., [self.base]]], axis=1), axis=2)
        last = pilot.shape[1] - 1
        low, middle, high = (rising[:, :, round(last * share)] for share in (0.05, 0.5, 0.95))
        # The bins keep some width where these rows all agree, since others need not.
        least = 0.02 * (high[:, 0].max(axis=1) - low[:, 0].min(axis=1)) + 1e-9 * np.abs(pilot).max() + 1e-300
        self.centres = np.ascontiguousarray(middle)  # (outputs, 2, points)
        self.scales = np.ascontiguousarray(np.maximum((high - low) / 2, least[:, None, None]))

        # A row's slope on the mean curve is its curve times a direction, (1 + groups, outputs, points).
        present = np.isfinite(line.axis.column.floats())
        shapes = np.nan_to_num(means.values) * present
        shapes = (shapes - shapes.sum(axis=2, keepdims=True) / max(present.sum(), 1)) * present
        height, size = np.ptp(shapes, axis=2), np.abs(np.nan_to_num(means.values)).max(axis=2)
        moving = height > 1e-12 * size
        directions = shapes / np.where(moving, np.vecdot(shapes, shapes), np.inf)[..., None]
        self.directions = np.add.reduceat(directions, np.unique(line.places, return_index=True)[1], axis=2)
        precision = 1e-6 if rounding(engine.model, pilot) > 1e-9 else 1e-13
        self.flat = np.clip(precision * size / np.where(moving, height, np.inf), _FLAT_SLOPE, 0.5)

    def read(self, counts: _Counts, sizes: np.ndarray, bounds: Bounds) -> list[RowPercentiles]:
        """For all rows, then for each group."""
        histograms, against = counts
        shares = per_weight(np.concatenate([against[0].sum(axis=0, keepdims=True), against[1]]), sizes)
        found = []
        for part, counted in enumerate(histograms if self.n_groups == 1 else with_total(histograms)):
            below = counted.cumsum(axis=-1)  # (outputs, points, 2, bins)
            places = np.array(
                [(below >= below[..., -1:] * (p / 100 - 1e-12)).argmax(axis=-1) for p in LEVELS]
            )
            squashed = ((2 * places + 1) / self.n_bins - 1).swapaxes(2, 3)
            values = (self.centres + self.scales * squashed / (1 - np.abs(squashed)))[..., self.line.places]
            if not sizes[0, part]:  # a sample may lack a group
                values[:] = np.nan
            plain, centred = np.clip(values[:, :, 0], *bounds), values[:, :, 1].copy()
            found.append(RowPercentiles(LEVELS, plain, centred, shares[part], int(sizes[1, part])))
        return found * 2 if self.n_groups == 1 else found


class _Counter:
    """Fills one feature's histograms from the pieces of a block."""

    def __init__(self, bins: _Bins, block: Block) -> None:
        n_outputs, _, n_points = bins.centres.shape
        self._bins = bins
        # Weights are counted as whole multiples of a tiny unit. Where most rows fall in one bin, as the
        # changes of an additive feature do, adding floats to it would take twice as long.
        self._unit = 2.0 ** (np.frexp(block.group_weights().sum())[1] - 62)
        self._histograms = np.zeros((n_outputs, n_points, 2, bins.n_groups, bins.n_bins), np.int64)
        self._against = np.zeros((2, bins.n_groups, n_outputs))

    def add(self, rows: Block, curves: np.ndarray) -> None:
        from paribus.methods.dependence.histogram_kernel import add_to_histograms  # loads numba

        bins, weights, groups = self._bins, rows.weights_or_ones(), rows.group_numbers()
        units, first_bins = (weights / self._unit).astype(np.int64), (groups * bins.n_bins).astype(np.int32)
        for output, by_row in enumerate(curves):
            by_point = row_curves.points_first(by_row)
            add_to_histograms(
                by_point,
                bins.base,
                units,
                first_bins,
                bins.n_bins,
                bins.centres[output],
                bins.scales[output],
                self._histograms[output].reshape(len(by_point), 2, -1),
                np.empty((2, len(rows)), np.uint32),
            )
            parts = slice(1 if bins.n_groups == 1 else None)  # a single group's mean is that of all rows
            directions = bins.directions[parts, output]
            # A direction sums to zero only roughly, which would matter under a large constant.
            slopes = directions @ by_point - directions.sum(axis=1)[:, None] * by_point[bins.base]
            falls = slopes < -bins.flat[parts, output, None]
            in_own_group = falls[0] if bins.n_groups == 1 else falls[groups + 1, np.arange(len(rows))]
            for against, falling in zip(self._against, (falls[0], in_own_group), strict=True):
                against[:, output] += np.bincount(groups[falling], weights[falling], bins.n_groups)

    def counts(self) -> _Counts:
        return np.moveaxis(self._histograms * self._unit, 3, 0), self._against
