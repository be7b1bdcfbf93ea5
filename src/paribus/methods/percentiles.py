"""How the ICE curves of all rows lie: their percentiles, and the share that move against the mean.

Percentiles are read from a histogram at each point, since histograms add up over blocks and partitions.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from paribus.data.axes import Axis
from paribus.data.rows import Block, sample_positions
from paribus.engines.base import WORKING_CELLS, Engine, rounding
from paribus.methods.grouping import group_sizes, with_total
from paribus.methods.means import Means, mean_of_curves
from paribus.methods.study import Study
from paribus.results.effects import RowPercentiles
from paribus.results.relative import default_point
from paribus.results.uncertainty import Bounds
from paribus.runtime.progress import progress
from paribus.runtime.workers import run

LEVELS = (5, 25, 50, 75, 95)
_PILOT_ROWS = 256  # whose curves place the bins
_MOST_BINS, _FEWEST_BINS = 1_025, 65  # odd, so that the centre has a bin
_HISTOGRAM_CELLS = 2 * WORKING_CELLS
_HELD_CELLS = 4 * WORKING_CELLS
_FLAT_SLOPE = 1e-3  # of a row's curve on the mean: any less steep is not a move


@dataclass(frozen=True, eq=False)
class RowCurves:
    """What is kept of one feature's curves."""

    means: Means
    percentiles: list[RowPercentiles]  # for all rows, then for each group
    individual: np.ndarray | None = None


def suits_one_pass(study: Study, engine: Engine, axes: Sequence[Axis], n_outputs: int) -> bool:
    """Whether to hold whole features' curves, so that their means need no pass of their own."""
    # An additive engine's means cost less than it would lose by taking a few features at a time.
    points = sum(map(len, axes)) if engine.additive else max(map(len, axes))
    return study.rows.in_memory is not None and study.rows.n_rows * n_outputs * points <= _HELD_CELLS


def from_held_curves(
    study: Study,
    engine: Engine,
    axes: Sequence[Axis],
    means: Sequence[Means | None],
    *,
    kept: np.ndarray | None,
    n_outputs: int,
    bounds: Bounds,
) -> Iterator[RowCurves]:
    """The means that are not known come from the curves too, as do those of the rows at the places `kept`."""
    assert study.rows.in_memory is not None
    rows = study.grouped(study.rows.in_memory)
    pilot = sample_positions(len(rows), _PILOT_ROWS, study.seed)

    def summarise(task: tuple[int, np.ndarray]) -> RowCurves:
        number, curves = task
        mean = means[number] or mean_of_curves(rows, curves)
        bins = _Bins(engine, axes[number], curves[:, pilot], mean)
        counts = bins.empty()
        bins.count(rows, curves, counts)
        percentiles = bins.read(counts, group_sizes(rows), bounds)
        return RowCurves(mean, percentiles, None if kept is None else curves[:, kept])

    for batch in _batches([len(rows) * n_outputs * len(axis) for axis in axes], _HELD_CELLS):
        curves = engine.curves(rows, [(axes[number].setting,) for number in batch])
        yield from run(summarise, list(zip(batch, curves, strict=True)), engine.threads)
        del curves


def from_second_pass(
    study: Study, engine: Engine, axes: Sequence[Axis], means: Sequence[Means], *, bounds: Bounds
) -> Iterator[RowCurves]:
    pilot = study.rows.draw(_PILOT_ROWS, study.seed)
    cells = [min(_histogram_cells(mean) * _MOST_BINS, _HISTOGRAM_CELLS) for mean in means]
    for batch in _batches(cells, _HISTOGRAM_CELLS):
        curves = engine.curves(pilot, [(axes[number].setting,) for number in batch])
        all_bins = [_Bins(engine, axes[k], some, means[k]) for k, some in zip(batch, curves, strict=True)]
        all_counts, sizes = study.add_up(partial(_count, all_bins), engine)
        for number, bins, counts in zip(batch, all_bins, all_counts, strict=True):
            yield RowCurves(means[number], bins.read(counts, sizes, bounds))


def _batches(sizes: Sequence[int], most: int) -> Iterator[list[int]]:
    """Runs of numbers whose sizes add up to no more than `most`, or are single."""
    batches: list[list[int]] = []
    total = most + 1
    for number, size in enumerate(sizes):
        if total + size > most:
            batches.append([])
            total = 0
        batches[-1].append(number)
        total += size
    return progress(batches, [sum(sizes[number] for number in batch) for batch in batches])


def _histogram_cells(means: Means) -> int:
    """For each bin: two for each group, output and point."""
    return int(2 * means.values[1:].size)


_Counts = tuple[np.ndarray, np.ndarray]  # as `_Bins.empty`


def _count(all_bins: Sequence["_Bins"], engine: Engine, block: Block) -> tuple[list[_Counts], np.ndarray]:
    all_counts = [bins.empty() for bins in all_bins]
    width = sum(bins.centres[:, 0].size for bins in all_bins)
    for piece in progress(list(block.chunks(max(_HELD_CELLS // width, 16)))):
        curves = engine.curves(piece, [(bins.setting,) for bins in all_bins])
        tasks = list(zip(all_bins, [piece] * len(curves), curves, all_counts, strict=True))
        list(run(lambda task: _Bins.count(*task), tasks, engine.threads))
        del curves, tasks
    return all_counts, group_sizes(block)


class _Bins:
    """The bins at each point of one feature, placed by the curves (outputs, rows, points) of a few rows."""

    def __init__(self, engine: Engine, axis: Axis, pilot: np.ndarray, means: Means) -> None:
        self.setting, self.base = axis.setting, default_point(axis)
        self.n_groups = len(means.values) - 1
        self.n_bins = int(np.clip(_HISTOGRAM_CELLS // _histogram_cells(means), _FEWEST_BINS, _MOST_BINS)) | 1
        rising = np.sort(np.stack([pilot, pilot - pilot[..., [self.base]]], axis=1), axis=2)
        last = pilot.shape[1] - 1
        low, middle, high = (rising[:, :, round(last * share)] for share in (0.05, 0.5, 0.95))
        # Where these rows all agree, others need not.
        least = 0.02 * (high[:, 0].max(axis=1) - low[:, 0].min(axis=1)) + 1e-9 * np.abs(pilot).max() + 1e-300
        self.centres = np.ascontiguousarray(middle)  # (outputs, 2, points)
        self.scales = np.ascontiguousarray(np.maximum((high - low) / 2, least[:, None, None]))

        # A row's slope on the mean curve is its curve times a direction, (1 + groups, outputs, points).
        present = np.isfinite(axis.column.floats())
        shapes = np.nan_to_num(means.values) * present
        shapes = (shapes - shapes.sum(axis=2, keepdims=True) / max(present.sum(), 1)) * present
        height, size = np.ptp(shapes, axis=2), np.abs(np.nan_to_num(means.values)).max(axis=2)
        moving = height > 1e-12 * size
        self.directions = shapes / np.where(moving, np.vecdot(shapes, shapes), np.inf)[..., None]
        precision = 1e-6 if rounding(engine.model, pilot) > 1e-9 else 1e-13
        self.flat = np.clip(precision * size / np.where(moving, height, np.inf), _FLAT_SLOPE, 0.5)

    def empty(self) -> _Counts:
        """The histograms, and by group the weight against the mean of all rows and against its own."""
        n_outputs, _, n_points = self.centres.shape
        histograms = np.zeros((n_outputs, n_points, 2, self.n_groups, self.n_bins))
        return histograms, np.zeros((2, self.n_groups, n_outputs))

    def count(self, rows: Block, curves: np.ndarray, counts: _Counts) -> None:
        from paribus.methods.histogram_kernel import add_to_histograms  # loads numba

        histograms, against = counts
        weights = np.array(rows.weights_or_ones(), float)  # a read-only array would compile the kernel anew
        groups = rows.group_numbers()
        first_bins, scratch = (groups * self.n_bins).astype(np.int32), np.empty((2, len(rows)), np.uint32)
        for output, by_row in enumerate(curves):
            by_point = np.require(by_row.T, float, ["C", "W"])
            add_to_histograms(
                by_point,
                self.base,
                weights,
                first_bins,
                self.n_bins,
                self.centres[output],
                self.scales[output],
                histograms[output].reshape(len(by_point), 2, -1),
                scratch,
            )
            directions = self.directions[:, output]
            # A direction sums to zero only roughly, which would matter under a large constant.
            slopes = directions @ by_point - directions.sum(axis=1)[:, None] * by_point[self.base]
            falls = slopes < -self.flat[:, output, None]
            for kind, falling in enumerate([falls[0], falls[groups + 1, np.arange(len(groups))]]):
                against[kind, :, output] += np.bincount(groups, weights * falling, self.n_groups)

    def read(self, counts: _Counts, sizes: np.ndarray, bounds: Bounds) -> list[RowPercentiles]:
        histograms, against = np.moveaxis(counts[0], 3, 0), counts[1]
        shares = np.concatenate([against[0].sum(axis=0, keepdims=True), against[1]])
        shares /= np.where(sizes[0] > 0, sizes[0], np.nan)[:, None]
        found = []
        for part, counted in enumerate(histograms if self.n_groups == 1 else with_total(histograms)):
            below = counted.cumsum(axis=-1)  # (outputs, points, 2, bins)
            places = np.array(
                [(below >= below[..., -1:] * (p / 100 - 1e-12)).argmax(axis=-1) for p in LEVELS]
            )
            squashed = ((2 * places + 1) / self.n_bins - 1).swapaxes(2, 3)
            values = self.centres + self.scales * squashed / (1 - np.abs(squashed))
            if not sizes[0, part]:  # a sample may lack a group
                values[:] = np.nan
            plain, centred = np.clip(values[:, :, 0], *bounds), values[:, :, 1].copy()
            found.append(RowPercentiles(LEVELS, plain, centred, shares[part], int(sizes[1, part])))
        return found * 2 if self.n_groups == 1 else found
