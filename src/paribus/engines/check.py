"""Comparing what an engine will be asked with the model's own predictions. A check can only refute."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from paribus.data.columns import Column
from paribus.data.rows import Block
from paribus.engines.base import (
    Engine,
    Operation,
    Swap,
    Sweep,
    distinct,
    edited_block,
    rounding,
    shape_of,
    size_of,
)
from paribus.models.forest import Unreadable
from paribus.models.model import Model
from paribus.models.structure import Prepared, Trees, children
from paribus.models.terms import Terms

_FEWEST_CHANGED_ROWS = 40
_SWEPT_ROWS, _SWEEPS, _ALL_SWEEPS = 10, 8, 32
_SHORT_CURVE = 128  # points


@dataclass(frozen=True, eq=False)
class Probe:
    """Some rows as they are; with grid values in every column; and a few of them along some sweeps."""

    rows: Block
    swaps: Sequence[Swap]  # the first changes nothing
    whole_sweeps: Sequence[Sweep]
    uses: Sequence[Operation]

    @classmethod
    def of(cls, rows: Block, sweeps: Sequence[Sweep], uses: Sequence[Operation]) -> "Probe":
        sweeps_used = "sums" in uses or "curves" in uses
        return cls(rows, [(), *_grid_swaps(sweeps, len(rows))], _some_of(sweeps) if sweeps_used else [], uses)

    @cached_property
    def sweeps(self) -> list[Sweep]:
        """At just the middle and the end of each axis."""
        return [tuple(s.take(_checked_points(s.size)) for s in sweep) for sweep in self.whole_sweeps]

    @property
    def swept(self) -> np.ndarray:
        return _spread(len(self.rows), _SWEPT_ROWS)

    def with_one_change_a_swap(self) -> "Probe":
        changes = [change for swap in self.swaps[1:2] for change in swap]
        return replace(self, swaps=[(), *((changes[k],) for k in _spread(len(changes), _ALL_SWEEPS))])

    @cached_property
    def stacked(self) -> Block:
        """All that the model is asked, in one table: each swap's rows, then each sweep's by point."""
        everyone, swept = np.arange(len(self.rows)), self.swept
        pieces = [(everyone, swap) for swap in self.swaps]
        for sweep in self.sweeps:
            points, rows = np.divmod(np.arange(size_of(sweep) * len(swept)), len(swept))
            pieces.append(
                (swept[rows], tuple(zip(sweep, np.unravel_index(points, shape_of(sweep)), strict=True)))
            )
        rows = np.concatenate([some for some, _ in pieces])
        # For each changed column: its own values followed by all points, and which of those each row takes.
        pools: dict[int, tuple[Column, np.ndarray]] = {}
        first = 0
        for some, swap in pieces:
            for setting, chosen in swap:
                for position, column in zip(setting.positions, setting.points, strict=True):
                    pool, picks = pools.get(position) or (self.rows.table.column(position), rows.copy())
                    picks[first : first + len(some)] = len(pool) + chosen
                    pools[position] = pool.joined(column), picks
            first += len(some)
        return edited_block(self.rows, rows, {j: pool.take(picks) for j, (pool, picks) in pools.items()})

    def one_by_one(self, plain: Engine) -> np.ndarray:
        """The predictions for `stacked`, from calls in which no row stands twice."""
        curves = plain.curves(self.rows.take(self.swept), self.sweeps) if self.sweeps else []
        by_point = [np.moveaxis(values, 1, -1).reshape(len(values), -1) for values in curves]
        return np.hstack([*plain.swapped(self.rows, self.swaps), *by_point])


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
    if len(singles) > _ALL_SWEEPS:
        singles = [singles[k] for k in _spread(len(singles), _SWEEPS)]
    return [*singles, *(pairs[k] for k in _spread(len(pairs), 2))]


def _checked_points(size: int) -> np.ndarray:
    return np.array([(size - 1) // 2, size - 1])


def _spread(length: int, most: int) -> np.ndarray:
    """Up to so many positions, from the first to the last."""
    count = min(length, most)
    return np.arange(count) * (length - 1) // max(count - 1, 1)


def check_engine(engine: Engine, plain: Engine, probe: Probe) -> np.ndarray:
    """The model's own (outputs, rows). Raises Unreadable where the engine differs from it."""
    try:
        expected = plain.predict(probe.stacked)
        _compare_all(engine, probe, expected, stacked=True)
    except Exception as error:
        if isinstance(error, Unreadable) and not engine.model.foreign:
            raise
        # The user's code may not take a label twice, nor grid values in all columns at once.
        probe = probe.with_one_change_a_swap()
        expected = probe.one_by_one(plain)
        _compare_all(engine, probe, expected, stacked=False)
    return expected[:, : len(probe.rows)]


def _compare_all(engine: Engine, probe: Probe, expected: np.ndarray, stacked: bool) -> None:
    tolerance = _precision(engine, probe.rows, expected) * np.abs(expected).max()

    def compare(what: str, found: np.ndarray, own: np.ndarray, weight: float = 1.0) -> None:
        if found.shape != own.shape:
            raise Unreadable(f"its {what} were read as having the shape {found.shape}, not {own.shape}")
        if not (error := np.abs(found - own).max() / weight) <= tolerance:
            raise Unreadable(f"its {what} as read differ from its own predictions by up to {error:.3g}")

    rows, n_swapped = probe.rows, len(probe.swaps) * len(probe.rows)
    try:
        if stacked and "swapped" not in probe.uses and not children(engine.model.structure):
            compare("predictions", engine.predict(probe.stacked), expected)
        else:
            compare(
                "predictions", np.hstack(list(engine.swapped(rows, probe.swaps))), expected[:, :n_swapped]
            )
        if not probe.sweeps:
            return
        swept = rows.take(probe.swept)
        if swept.weights is not None:  # so that no row's error is hidden, and no two cancel
            swept = replace(swept, weights=np.linspace(0.5, 1.5, len(swept)))
        points = expected[:, n_swapped:].reshape(len(expected), -1, len(swept)).swapaxes(1, 2)
        for operation, own in (("curves", points), ("sums", swept.weigh(points))):
            if operation in probe.uses:
                flat = np.concatenate(_at_checked_points(engine, operation, swept, probe), axis=2)
                compare(operation, flat, own, len(swept) if operation == "sums" else 1)
    except Unreadable:
        raise
    except Exception as error:  # the model took these rows, so the fault is in how it was read
        raise Unreadable(f"as read, it fails where it does not itself ({error!r:.200})") from error


def _at_checked_points(engine: Engine, operation: str, rows: Block, probe: Probe) -> list[np.ndarray]:
    compute, whole = getattr(engine, operation), probe.whole_sweeps
    if _keeps_plans(engine.model) and all(len(s) == 1 and size_of(s) <= _SHORT_CURVE for s in whole):
        return [values[:, :, _checked_points(values.shape[2])] for values in compute(rows, whole)]
    return [values.reshape(*values.shape[:2], -1) for values in compute(rows, probe.sweeps)]


def _keeps_plans(model: Model) -> bool:
    """Whether whole curves cost less than a few points, since what is made for them serves the answer too."""
    structure = model.structure
    if isinstance(structure, Prepared):
        known = structure.dependencies
        return known is not None and known.column_wise and _keeps_plans(structure.inner)
    return isinstance(structure, Trees | Terms)


def _precision(engine: Engine, rows: Block, predictions: np.ndarray) -> float:
    """Steps compute in the dtype that they are given, and a float32 product differs from batch to batch."""
    precision = rounding(engine.model, predictions)
    if precision >= 1e-5 or isinstance(engine.model.structure, Trees):
        return precision
    columns = (rows.table.try_read(position) for position in range(min(len(rows.table.names), 64)))
    return (
        1e-5
        if any(column is not None and column.data.dtype == np.float32 for column in columns)
        else precision
    )


def refuse_looking_across_rows(plain: Engine, rows: Block) -> None:
    """Predict the same rows in other company and order, in which a row-wise model gives the same answers."""
    together = plain.predict(rows)
    if len(rows) < 2:
        return
    gap = 0.0
    for half in np.array_split(np.random.default_rng(0).permutation(len(rows)), 2):
        gap = max(gap, np.abs(plain.predict(rows.take(half)) - together[:, half]).max())
    # A half may hold every level and both extremes of a column, which a row on its own does not.
    for row in np.array([[together[0].argmin()], [together[0].argmax()]]):
        with suppress(Exception):  # code that squeezes its arrays cannot take one row
            gap = max(gap, np.abs(plain.predict(rows.take(row)) - together[:, row]).max())
    size, precision = np.abs(together).max(), rounding(plain.model, together)
    # A function may compute in float32 and not show it; but then the differences are small beside the spread.
    tolerance = max(precision * size, min(1e-5 * size, 1e-3 * together.std()))
    if gap > tolerance and np.array_equal(plain.predict(rows), together):  # else its output is random
        raise ValueError(
            f"model looks across rows, or reorders them: {plain.model.name} gives a row another "
            f"prediction, by up to {gap:.3g}, when it is among other rows. Fix any means, ranks or the like "
            "when fitting, and return predictions in the order of the rows."
        )
