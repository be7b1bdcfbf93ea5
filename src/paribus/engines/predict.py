"""The engine for any model: its own predict, on batches of edited rows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from paribus.data.columns import Column
from paribus.data.rows import Block, even_slices
from paribus.data.tables.base import scramble
from paribus.engines.base import WORKING_CELLS, Engine, Scale, Swap, Sweep, columns_of, shape_of, size_of
from paribus.models.model import Model
from paribus.models.predictions import finite
from paribus.runtime.progress import progress
from paribus.runtime.workers import calling_from_threads, count_threads, run

# Enough rows to hide the cost of a call, and few enough that a network's layers stay in the cache.
_BATCH_ROWS = 16_384
# Looking for repeated rows pays only when each is predicted at least this often.
_POINTS_TO_MERGE = 8


class PredictEngine(Engine):
    name = "predict"
    is_fast = False

    def __init__(self, model: Model, scale: Scale, n_jobs: int | None, fallback: str | None = None) -> None:
        super().__init__(model, scale, n_jobs)
        self.fallback = fallback
        self.one_at_a_time = not model.thread_safe if n_jobs is None else n_jobs == 1

    @property
    def threads(self) -> int:
        return 1 if self.one_at_a_time else count_threads(self.n_jobs)

    def call(self, block: Block, rows: np.ndarray, columns: dict[int, Column]) -> np.ndarray:
        """(outputs, rows): one call of the model, on these rows with some columns replaced."""
        # Always a copy, in case the model writes to its input.
        native = block.table.edited(rows, columns)
        if self.scale == "response" and block.offset is None:
            return self.model.response(native)
        margins = (self.model.margin or self.model.response)(native)
        predictions = margins if block.offset is None else self.link(margins + block.offset[rows])
        return finite(predictions, on_link_scale=self.scale == "link")

    def _run(self, work: Callable[[Any], np.ndarray], tasks: Sequence[Any]) -> Iterator[np.ndarray]:
        threads = min(self.threads, len(tasks))
        with calling_from_threads() if threads > 1 else nullcontext():
            yield from run(work, tasks, threads)

    def swapped(self, block: Block, swaps: Sequence[Swap]) -> np.ndarray:
        def work(task: tuple[int, slice]) -> np.ndarray:
            number, rows = task
            columns = columns_of(tuple((setting, chosen[rows]) for setting, chosen in swaps[number]))
            return self.call(block, np.arange(rows.start, rows.stop), columns)

        pieces = even_slices(len(block), _batch_rows(block))
        tasks = [(number, rows) for number in range(len(swaps)) for rows in pieces]
        predictions = np.zeros(0)
        for (number, rows), part in zip(tasks, self._run(work, tasks), strict=True):
            if not predictions.size:
                predictions = np.empty((len(swaps), len(part), len(block)))
            predictions[number, :, rows] = part
        return predictions

    def curves(self, block: Block, sweeps: Sequence[Sweep]) -> list[np.ndarray]:
        found: list[np.ndarray] = []
        for (number, merged, rows, points), part in self._tiles(block, sweeps):
            if number == len(found):
                found.append(np.empty((len(part), len(merged.kept), size_of(sweeps[number]))))
            found[number][:, rows, points] = part
            if rows.stop == len(merged.kept) and points.stop == found[number].shape[2]:
                found[number] = merged.spread(found[number]).reshape(len(part), -1, *shape_of(sweeps[number]))
        return found

    def sums(self, block: Block, sweeps: Sequence[Sweep]) -> list[np.ndarray]:
        totals: list[np.ndarray] = []
        for (number, merged, rows, points), part in self._tiles(block, sweeps):
            if number == len(totals):
                totals.append(np.zeros((block.n_groups, len(part), size_of(sweeps[number]))))
            groups = None if block.groups is None else block.groups[merged.kept[rows]]
            piece = replace(block, index=merged.kept[rows], weights=merged.weights[rows], groups=groups)
            totals[number][:, :, points] += piece.weigh(part)
        return [
            total.reshape(*total.shape[:2], *shape_of(s)) for total, s in zip(totals, sweeps, strict=True)
        ]

    def _tiles(self, block: Block, sweeps: Sequence[Sweep]) -> Iterator[tuple[Any, np.ndarray]]:
        """Each (sweep's number, its merged rows, some of them, some points), with (outputs, rows, points)."""

        def work(task: tuple[int, _Merged, slice, slice]) -> np.ndarray:
            number, merged, rows, points = task
            kept, flat = merged.kept[rows], np.arange(points.start, points.stop)
            chosen = np.unravel_index(flat, shape_of(sweeps[number]))
            columns = columns_of(
                tuple(zip(sweeps[number], np.repeat(chosen, len(kept), axis=1), strict=True))
            )
            predictions = self.call(block, np.tile(kept, len(flat)), columns)
            return predictions.reshape(-1, len(flat), len(kept)).swapaxes(1, 2)

        # The user's code may read labels or align by them, so it gets every row, and none twice.
        by_label = self.model.foreign and block.table.has_index
        worth_merging = sum(map(size_of, sweeps)) >= _POINTS_TO_MERGE and not by_label
        prints = _fingerprints(block) if worth_merging else None
        most = _batch_rows(block)
        batches = even_slices(len(sweeps), max(WORKING_CELLS // len(block), 1))
        for some in progress(batches, [sum(map(size_of, sweeps[some])) for some in batches]):
            tasks = []
            for number in range(some.start, some.stop):
                merged = _Merged(block, sweeps[number], prints)
                for rows in even_slices(len(merged.kept), most):
                    at_once = 1 if by_label else most // (rows.stop - rows.start)
                    points = even_slices(size_of(sweeps[number]), at_once)
                    tasks += [(number, merged, rows, piece) for piece in points]
            yield from zip(tasks, self._run(work, tasks), strict=True)


def _batch_rows(block: Block) -> int:
    return int(np.clip(WORKING_CELLS // block.table.cells_per_row, 256, _BATCH_ROWS))


def _fingerprints(block: Block) -> np.ndarray:
    prints = block.table.fingerprints(range(len(block.table.names)))
    for salt, extra in enumerate((block.offset, block.groups), len(block.table.names)):
        if extra is not None:
            prints += scramble(extra, salt)
    return prints


class _Merged:
    """One row for each set of rows that a sweep makes equal, with the weight of them all."""

    def __init__(self, block: Block, sweep: Sweep, prints: np.ndarray | None) -> None:
        self.kept, self.weights = np.arange(len(block)), block.weights_or_ones()
        self._origin: np.ndarray | None = None
        if prints is None:
            return
        others = prints - block.table.fingerprints([p for setting in sweep for p in setting.positions])
        in_order = np.sort(others)
        if (in_order[1:] == in_order[:-1]).any():
            _, self.kept, self._origin = np.unique(others, return_index=True, return_inverse=True)
            self.weights = np.bincount(self._origin, self.weights)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """From (outputs, kept rows, points) to all rows."""
        return values if self._origin is None else values[:, self._origin]
