"""Fitting the work into a time budget, by choosing how many rows each part of it gets."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from copy import copy
from dataclasses import dataclass, replace
from numbers import Real
from time import perf_counter
from typing import Any, TypeVar

import numpy as np

from paribus.data.rows import Block

Value = TypeVar("Value")

# Samples come in few sizes, so that a little noise in the timings seldom changes the result.
_SIZES = [step * 10**power for power in range(1, 12) for step in (1, 2, 3, 5)]
_PROBE_SECONDS = 0.05
_PILOT_ROWS = 2_000  # a fast engine always gets these
_PASSES = 10  # with a fast engine, the whole report takes about this many times as long as its curves
# However cheap the model, the report has work of its own. In seconds, on one core of a laptop:
_A_CELL = 3e-7  # for each row and feature, to shuffle and bin it
_A_SCANNED_ROW = 3e-7  # for each column or pair, if the search for misses runs its longest
_SEARCH_SHARE = 0.3  # of the budget


@dataclass(frozen=True, kw_only=True)
class Work:
    """A part of the report by brute force: so many `calls`, of ``predictions * rows**power`` rows in all."""

    share: float  # of the time that is left
    predictions: float
    calls: float | None = None  # by default, one for each of the predictions
    least: int = 10  # rows; a part that cannot afford them is left out
    power: int = 1
    essential: bool = False
    cheap: bool = False  # it only predicts, which a fast engine does for many more rows than it sweeps


class Budget:
    def __init__(self, seconds: float | None) -> None:
        if seconds is not None and (
            isinstance(seconds, bool) or not isinstance(seconds, Real) or not seconds > 0
        ):
            raise ValueError(f"time_budget is {seconds!r}; pass a number of seconds, or None for no limit.")
        self.seconds = self.whole = np.inf if seconds is None else float(seconds)
        self._spent = self._per_call = self._per_row = 0.0
        self._fast_rows: float | None = np.inf  # what every part gets, unless the engine is brute force

    def part(self, share: float) -> "Budget":
        """A budget of its own, for one of several models."""
        part = copy(self)
        part.seconds *= share
        return part

    def measure_calls(self, predict: Callable[[Block], Any], rows: Block) -> None:
        """Learn what a call to an opaque model costs, and what each row adds to it."""
        self._fast_rows = None
        count, seconds = 1, 0.0
        self._per_call = min(self.timed(predict, rows.take(slice(1)))[1] for _ in range(2))
        while count < len(rows) and seconds < 2 * self._per_call + _PROBE_SECONDS:
            count = min(8 * count, len(rows))
            seconds = self.timed(predict, rows.take(slice(count)))[1]
        self._per_row = max(seconds - self._per_call, 0.05 * seconds, 1e-9) / count

    def must_measure(self, total: int) -> bool:
        """Whether a fast engine might get fewer rows than these."""
        return total > _PILOT_ROWS and self.seconds < np.inf

    def measure_passes(
        self, curves: Callable[[int], Any], total: int, *, n_features: int = 0, copies: float = 1
    ) -> None:
        """Choose one number of rows for a fast engine, from the time that all curves take on some."""
        rows = _PILOT_ROWS
        fixed = self.timed(curves, rows // 10)[1]  # mostly that of reading the model
        while rows < total:
            seconds = self.timed(curves, rows)[1]
            seconds = max(seconds - fixed, 0.1 * seconds, 1e-6)
            for_model, own = _PASSES * copies * seconds / rows, _A_CELL * n_features  # a row
            affordable = self.seconds / (for_model + own)
            # A short run is a rough guide, so it is trusted only to say that the model is cheap.
            if affordable >= total or for_model < own or seconds > 0.01 * self.seconds:
                self._fast_rows = max(_round_down(affordable, total), _PILOT_ROWS)
                return
            rows *= 5

    def rows_for(self, work: Work, most: int) -> int:
        """As many rows as there is time for, up to `most`; 0 if they are too few."""
        if self._fast_rows is not None:
            return int(min(self._fast_rows * (_PASSES if work.cheap else 1), most))
        allowed = work.share * (0.9 * self.seconds - self._spent)  # the rest is for diagnostics and the page
        seconds = max(allowed - (work.calls or work.predictions) * self._per_call, 0)
        affordable = (seconds / (self._per_row * max(work.predictions, 1))) ** (1 / work.power)
        rows, least = _round_down(affordable, most), min(work.least, most)
        return max(rows, least) if work.essential or affordable >= least else 0

    def rows_to_search(self, n_scans: int, most: int) -> int:
        """For misses, in so many columns and pairs over all outputs."""
        affordable = max(_SEARCH_SHARE * self.seconds / (_A_SCANNED_ROW * n_scans), _PILOT_ROWS)
        return _round_down(affordable, most)

    def affords(self, work: Work, rows: int) -> bool:
        return self.rows_for(replace(work, essential=False), rows) == rows

    def timed(self, run: Callable[[Any], Value], argument: Any) -> tuple[Value, float]:
        """Compiling is left off the clock, or a first report would be sampled and the next one not."""
        compiling: list[float] = []
        events = sys.modules.get("numba.core.event")
        start = perf_counter()
        with events.install_timer("numba:compiler_lock", compiling.append) if events else nullcontext():
            outcome = run(argument)
        seconds = max(perf_counter() - start - sum(compiling), 0)
        self._spent += seconds
        return outcome, seconds


def _round_down(rows: float, most: int) -> int:
    return most if rows >= most else max((size for size in _SIZES if size <= rows), default=0)
