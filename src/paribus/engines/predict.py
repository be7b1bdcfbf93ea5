"""The engine for any model: its own predict, on batches of edited rows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from paribus.data.columns import Column
from paribus.data.rows import Block, even_slices
from paribus.data.tables import as_table
from paribus.data.tables.base import scramble
from paribus.engines.base import WORKING_CELLS, Engine, Scale
from paribus.engines.sweeps import (
    Swap,
    Sweep,
    at_points,
    columns_of,
    edited_block,
    in_grid_shapes,
    shape_of,
    size_of,
)
from paribus.models.model import Model
from paribus.models.predictions import finite
from paribus.runtime.progress import progress
from paribus.runtime.workers import calling_from_threads, count_threads, run

# Enough rows to hide the cost of a call, and few enough that a network's layers stay in the cache.
_BATCH_ROWS = 16_384
# With fewer points in all, it does not pay to look for equal rows, or to try whether labels may repeat.
_MANY_POINTS = 8

_Tile = tuple[int, "_UniqueRows", slice, slice]  # a sweep's number, its rows, some of those, some points


class PredictEngine(Engine):
    name = "predict"
    is_fast = False
    # On a table this short a call costs more than its rows do, so two long calls beat one for each point.
    _most_rows_to_run_twice = 256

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
        for (number, unique, rows, points), part in self._tiles(block, sweeps):
            if number == len(found):
                found.append(np.empty((len(part), len(unique.kept), size_of(sweeps[number]))))
            found[number][:, rows, points] = part
            if rows.stop == len(unique.kept) and points.stop == found[number].shape[2]:
                found[number] = unique.expand(found[number]).reshape(len(part), -1, *shape_of(sweeps[number]))
        return found

    def sums(self, block: Block, sweeps: Sequence[Sweep]) -> list[np.ndarray]:
        totals: list[np.ndarray] = []
        for (number, unique, rows, points), part in self._tiles(block, sweeps):
            if number == len(totals):
                totals.append(np.zeros((block.n_groups, len(part), size_of(sweeps[number]))))
            groups = None if block.groups is None else block.groups[unique.kept[rows]]
            piece = replace(block, index=unique.kept[rows], weights=unique.weights[rows], groups=groups)
            totals[number][:, :, points] += piece.weigh(part)
        return in_grid_shapes(totals, sweeps)

    def _tiles(self, block: Block, sweeps: Sequence[Sweep]) -> Iterator[tuple[_Tile, np.ndarray]]:
        """Each batch of rows and points, in order, with its predictions (outputs, rows, points)."""

        def work(tile: _Tile) -> np.ndarray:
            number, unique, rows, points = tile
            kept, flat = unique.kept[rows], np.arange(points.start, points.stop)
            predictions = self._at_points(block, kept, sweeps[number], flat)
            return predictions.reshape(-1, len(flat), len(kept)).swapaxes(1, 2)

        many_points = sum(map(size_of, sweeps)) >= _MANY_POINTS
        sees_labels = self._sees_labels(block)  # then rows that differ only in their labels are not equal
        hashes = _fingerprints(block) if many_points and not sees_labels else None
        repeats_rows = not sees_labels or (many_points and self.may_repeat_rows(block))
        most = _batch_rows(block)
        batches = even_slices(len(sweeps), max(WORKING_CELLS // len(block), 1))
        for some in progress(batches, [sum(map(size_of, sweeps[some])) for some in batches]):
            tiles = []
            for number in range(some.start, some.stop):
                unique = _UniqueRows(block, sweeps[number], hashes)
                for rows in even_slices(len(unique.kept), most):
                    at_once = most // (rows.stop - rows.start) if repeats_rows else 1
                    points = even_slices(size_of(sweeps[number]), at_once)
                    tiles += [(number, unique, rows, piece) for piece in points]
            yield from zip(tiles, self._run(work, tiles), strict=True)

    def _at_points(self, block: Block, rows: np.ndarray, sweep: Sweep, points: np.ndarray) -> np.ndarray:
        """(outputs, points * rows), from one call if that is safe, and else from one for each point."""
        repeated, columns = np.tile(rows, len(points)), at_points(sweep, np.repeat(points, len(rows)))
        if len(points) == 1 or not self._sees_labels(block):
            return self.call(block, repeated, columns)
        found = self._under_two_labellings(edited_block(block, repeated, columns))
        if found is not None:
            return found
        return np.hstack([self._at_points(block, rows, sweep, point) for point in points[:, None]])

    def _sees_labels(self, block: Block) -> bool:
        """Whether the user's code is given an index, which it may read or align by."""
        return self.model.foreign and block.table.has_index

    def may_repeat_rows(self, block: Block) -> bool:
        """Whether to try a row at several points in one call."""
        if not self._sees_labels(block):
            return True
        if len(block) > self._most_rows_to_run_twice or block.table.has_labels:
            return False
        # Two copies first, since a join on the index would square their number.
        return self._under_two_labellings(block.take(np.tile(np.arange(len(block)), 2))) is not None

    def _under_two_labellings(self, repeated: Block) -> np.ndarray | None:
        """The predictions for rows whose labels repeat, unless any of them depends on the labels.

        Repeated labels mislead code that aligns by them, and new ones mislead code that reads them. So every
        row is predicted both ways, and the two must agree.
        """
        renumbered = replace(repeated, table=as_table(repeated.table.native.reset_index(drop=True)))
        rows = np.arange(len(repeated))
        with suppress(Exception):  # an error of the model's own recurs when it is called at each point
            found = self.call(renumbered, rows, {})
            if np.array_equal(found, self.call(repeated, rows, {})):
                return found
        return None


def _batch_rows(block: Block) -> int:
    return int(np.clip(WORKING_CELLS // block.table.cells_per_row, 256, _BATCH_ROWS))


def _fingerprints(block: Block) -> np.ndarray:
    hashes = block.table.fingerprints(range(len(block.table.names)))
    for salt, extra in enumerate((block.offset, block.groups), len(block.table.names)):
        if extra is not None:
            hashes += scramble(extra, salt)
    return hashes


class _UniqueRows:
    """One row of each set that differ only in the swept columns, with the weight of them all."""

    def __init__(self, block: Block, sweep: Sweep, hashes: np.ndarray | None) -> None:
        self.kept, self.weights = np.arange(len(block)), block.weights_or_ones()
        self._inverse: np.ndarray | None = None
        if hashes is None:
            return
        others = hashes - block.table.fingerprints([p for setting in sweep for p in setting.positions])
        in_order = np.sort(others)
        if (in_order[1:] == in_order[:-1]).any():
            _, self.kept, self._inverse = np.unique(others, return_index=True, return_inverse=True)
            self.weights = np.bincount(self._inverse, self.weights)

    def expand(self, values: np.ndarray) -> np.ndarray:
        """From (outputs, kept rows, points) to (outputs, all rows, points)."""
        return values if self._inverse is None else values[:, self._inverse]
