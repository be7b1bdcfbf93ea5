"""The few rows and points at which an engine is compared with its model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from paribus.data.rows import Block
from paribus.engines.base import Engine, Operation
from paribus.engines.sweeps import Swap, Sweep, distinct, shape_of, size_of, stacked_block

_FEWEST_CHANGED_ROWS = 40
_SWEPT_ROWS = 10
_MOST_CURVES = 32  # up to so many, all are checked
_CURVES_OF_MANY = 8


@dataclass(frozen=True, eq=False)
class Probe:
    """Some rows as they are; with grid values in every column; and a few of them along some sweeps."""

    rows: Block
    swaps: Sequence[Swap]  # the first changes nothing
    sweeps: Sequence[Sweep]
    uses: Sequence[Operation]

    @classmethod
    def of(cls, rows: Block, sweeps: Sequence[Sweep], uses: Sequence[Operation]) -> "Probe":
        checked = _some_of(sweeps) if "sums" in uses or "curves" in uses else []
        return cls(rows, [(), *_grid_swaps(sweeps, len(rows))], checked, uses)

    @cached_property
    def short_sweeps(self) -> list[Sweep]:
        """The sweeps at just their `checked_points`."""
        return [tuple(s.take(checked_points(s.size)) for s in sweep) for sweep in self.sweeps]

    @property
    def swept_rows(self) -> np.ndarray:
        return _evenly_spaced(len(self.rows), _SWEPT_ROWS)

    def with_one_change_a_swap(self) -> "Probe":
        changes = [change for swap in self.swaps[1:2] for change in swap]
        return replace(self, swaps=[(), *((changes[k],) for k in _evenly_spaced(len(changes), _MOST_CURVES))])

    @cached_property
    def stacked(self) -> Block:
        """All that the model is asked, in one table: each swap's rows, then each short sweep's by point."""
        everyone, swept = np.arange(len(self.rows)), self.swept_rows
        pieces = [(everyone, swap) for swap in self.swaps]
        for sweep in self.short_sweeps:
            points, rows = np.divmod(np.arange(size_of(sweep) * len(swept)), len(swept))
            swap = tuple(zip(sweep, np.unravel_index(points, shape_of(sweep)), strict=True))
            pieces.append((swept[rows], swap))
        return stacked_block(self.rows, pieces)

    def predict_unstacked(self, engine: Engine) -> np.ndarray:
        """The predictions for `stacked`, from calls in which no row stands twice."""
        curves = engine.curves(self.rows.take(self.swept_rows), self.short_sweeps) if self.sweeps else []
        by_point = [np.moveaxis(values, 1, -1).reshape(len(values), -1) for values in curves]
        return np.hstack([*engine.swapped(self.rows, self.swaps), *by_point])


def checked_points(size: int) -> np.ndarray:
    """The middle of an axis, and its end, which is the missing value if there is one."""
    return np.array([(size - 1) // 2, size - 1])


def _grid_swaps(sweeps: Sequence[Sweep], n_rows: int) -> list[Swap]:
    """Points from the whole of each grid, its missing last one included, in every column at once."""
    every = [setting for sweep in sweeps for setting in sweep]
    first_of = {position: setting for setting in reversed(every) for position in setting.positions}
    settings = [s for s in distinct(first_of.values()) if all(first_of[p] is s for p in s.positions)]
    rounds = min(-(-_FEWEST_CHANGED_ROWS // n_rows), 4) if settings else 0
    count = rounds * n_rows
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(count), (len(settings), 1)), axis=1)
    chosen = orders * np.array([setting.size - 1 for setting in settings], int)[:, None] // max(count - 1, 1)
    return [
        tuple(zip(settings, chosen[:, k * n_rows : (k + 1) * n_rows], strict=True)) for k in range(rounds)
    ]


def _some_of(sweeps: Sequence[Sweep]) -> list[Sweep]:
    """All curves if they are few, so that the very plan which answers is tried; and a surface or two."""
    singles, pairs = ([sweep for sweep in sweeps if len(sweep) == size] for size in (1, 2))
    if len(singles) > _MOST_CURVES:
        singles = [singles[k] for k in _evenly_spaced(len(singles), _CURVES_OF_MANY)]
    return [*singles, *(pairs[k] for k in _evenly_spaced(len(pairs), 2))]


def _evenly_spaced(length: int, most: int) -> np.ndarray:
    """Up to so many positions, from the first to the last."""
    count = min(length, most)
    return np.arange(count) * (length - 1) // max(count - 1, 1)
