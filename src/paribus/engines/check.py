"""Comparing what an engine will be asked with the model's own predictions. A check can only refute."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from functools import reduce as fold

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
from paribus.models.structure import Trees, children

_FEWEST_CHANGED_ROWS = 64
_SWEPT_ROWS, _SWEEPS = 12, 8


@dataclass(frozen=True, eq=False)
class Probe:
    """Some rows as they are; with grid values in every column; and a few of them along some sweeps."""

    rows: Block
    all_sweeps: Sequence[Sweep]
    uses: Sequence[Operation]

    @cached_property
    def swaps(self) -> list[Swap]:
        """The rows as they are, and then with points spread over each whole grid, missing included."""
        random, n_rows = np.random.default_rng(0), len(self.rows)
        every = [setting for sweep in self.all_sweeps for setting in sweep]
        first_of = {position: setting for setting in reversed(every) for position in setting.positions}
        settings = [s for s in distinct(first_of.values()) if all(first_of[p] is s for p in s.positions)]
        rounds = min(-(-_FEWEST_CHANGED_ROWS // n_rows), 4) if settings else 0
        orders = random.permuted(np.tile(np.arange(rounds * n_rows), (len(settings), 1)), axis=1)
        chosen = [
            (order * (setting.size - 1) // max(rounds * n_rows - 1, 1)).reshape(rounds, n_rows)
            for setting, order in zip(settings, orders, strict=True)
        ]
        return [(), *(tuple((s, c[k]) for s, c in zip(settings, chosen, strict=True)) for k in range(rounds))]

    @cached_property
    def sweeps(self) -> list[Sweep]:
        """Some of each size of sweep, each cut down to its ends and middle."""
        if "sums" not in self.uses and "curves" not in self.uses:
            return []
        singles, pairs = ([s for s in self.all_sweeps if (len(s) > 1) == paired] for paired in (False, True))
        return [
            tuple(
                setting.take(_spread(setting.size, 3)[len(sweep) > 1 and setting.size > 1 :])
                for setting in sweep
            )
            for some, most in ((singles, _SWEEPS), (pairs, _SWEEPS // 4))
            for sweep in (some[k] for k in _spread(len(some), most))
        ]

    @cached_property
    def swept(self) -> np.ndarray:
        return _spread(len(self.rows), _SWEPT_ROWS)

    @cached_property
    def pieces(self) -> list[tuple[np.ndarray, Swap]]:
        """What the model is asked: some of the rows, and what is put into them."""
        pieces = [(np.arange(len(self.rows)), swap) for swap in self.swaps]
        for sweep in self.sweeps:
            for point in np.ndindex(shape_of(sweep)):
                chosen = (np.full(len(self.swept), place) for place in point)
                pieces.append((self.swept, tuple(zip(sweep, chosen, strict=True))))
        return pieces

    @cached_property
    def stacked(self) -> Block:
        """All the pieces, one below the other."""
        rows = np.concatenate([rows for rows, _ in self.pieces])
        pools: dict[int, list[Column]] = {}
        picks: dict[int, np.ndarray] = {}
        first = 0
        for some, swap in self.pieces:
            for setting, chosen in swap:
                for position, points in zip(setting.positions, setting.points, strict=True):
                    if position not in pools:
                        pools[position], picks[position] = [self.rows.table.column(position)], rows.copy()
                    pool = pools[position]
                    if pool[-1] is not points:
                        pool.append(points)
                    picks[position][first : first + len(some)] = sum(map(len, pool[:-1])) + chosen
            first += len(some)
        columns = {
            position: fold(Column.joined, pool).take(picks[position]) for position, pool in pools.items()
        }
        return edited_block(self.rows, rows, columns)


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
        probe = _with_one_swap(probe)
        expected = np.hstack([plain.swapped(probe.rows.take(rows), [swap])[0] for rows, swap in probe.pieces])
        _compare_all(engine, probe, expected, stacked=False)
    return expected[:, : len(probe.rows)]


def _with_one_swap(probe: Probe) -> Probe:
    """The probe with one feature changed at a time."""
    simpler = replace(probe)
    changes = [change for swap in probe.swaps[1:2] for change in swap]
    vars(simpler)["swaps"] = [(), *((changes[k],) for k in _spread(len(changes), 2 * _SWEEPS))]
    return simpler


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
                found = zip(getattr(engine, operation)(swept, probe.sweeps), probe.sweeps, strict=True)
                flat = np.concatenate([v.reshape(*v.shape[:2], size_of(sweep)) for v, sweep in found], axis=2)
                compare(operation, flat, own, len(swept) if operation == "sums" else 1)
    except Unreadable:
        raise
    except Exception as error:  # the model took these rows, so the fault is in how it was read
        raise Unreadable(f"as read, it fails where it does not itself ({error!r:.200})") from error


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
    halves = np.array_split(np.random.default_rng(0).permutation(len(rows)), 2)
    apart = np.empty_like(together)
    for half in halves:
        apart[:, half] = plain.predict(rows.take(half))
    size, precision = np.abs(together).max(), rounding(plain.model, together)
    # A function may compute in float32 and not show it; but then the differences are small beside the spread.
    tolerance = max(precision * size, min(1e-5 * size, 1e-3 * together.std()))
    gap = np.abs(apart - together).max()
    if gap > tolerance and np.array_equal(plain.predict(rows), together):  # else its output is random
        raise ValueError(
            f"model looks across rows, or reorders them: {plain.model.name} gives a row another "
            f"prediction, by up to {gap:.3g}, when it is among other rows. Fix any means, ranks or the like "
            "when fitting, and return predictions in the order of the rows."
        )
