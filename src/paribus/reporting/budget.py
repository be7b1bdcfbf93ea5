"""Fitting the work into a time budget, by choosing how many rows each part of it gets."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from numbers import Real
from time import perf_counter
from typing import Any, TypeVar

import numpy as np

from paribus.data.rows import Block
from paribus.engines.base import Engine

Outcome = TypeVar("Outcome")

# Samples come in few sizes, so that a little noise in the timings seldom changes the result.
_SIZES = [step * 10**power for power in range(1, 12) for step in (1, 2, 3, 5)]
_PROBE_SECONDS = 0.05


@dataclass(frozen=True)
class Work:
    """What a part of the report costs by brute force: ``calls``, and ``predictions * rows**power`` rows."""

    share: float  # of the time that is left
    predictions: float
    calls: float
    least: int = 10  # rows; a part that cannot afford them is left out
    power: int = 1
    essential: bool = False


class Budget:
    def __init__(self, seconds: float | None) -> None:
        if seconds is not None and (
            isinstance(seconds, bool) or not isinstance(seconds, Real) or not seconds > 0
        ):
            raise ValueError(f"time_budget is {seconds!r}; pass a number of seconds, or None for no limit.")
        self.seconds = np.inf if seconds is None else float(seconds)
        self._spent = self._per_call = self._per_row = 0.0
        self._brute_force = True

    def measure(self, engine: Engine, rows: Block) -> None:
        """Learn what a call to the model costs, and what each row adds to it."""
        self._brute_force = engine.name == "predict"
        count, seconds = 1, self._per_call
        self._per_call = min(self._timed(engine.predict, rows.take(slice(1)))[1] for _ in range(2))
        while count < len(rows) and seconds < 2 * self._per_call + _PROBE_SECONDS:
            count = min(8 * count, len(rows))
            seconds = self._timed(engine.predict, rows.take(slice(count)))[1]
        self._per_row = max(seconds - self._per_call, 0.05 * seconds, 1e-9) / count
        if not self._brute_force:  # a fast engine does a method's work in one pass
            self._per_call = 0.0

    def affordable(self, work: Work) -> float:
        """How many rows brute force could get through."""
        seconds = max(self._allowance(work) - work.calls * self._per_call, 0)
        return float((seconds / (self._per_row * max(work.predictions, 1))) ** (1 / work.power))

    def affords(self, work: Work, rows: int) -> bool:
        """Whether these rows are within reach. Only running a fast engine shows what it can do."""
        return not self._brute_force or self.affordable(work) >= rows

    def fit(self, work: Work, most: int, run: Callable[[int], Outcome]) -> Outcome | None:
        """The outcome on as many rows as there is time for, up to `most`; None if they are too few."""
        least = min(work.least, most)
        if not work.essential and not (self.affords(work, least) and self._allowance(work) > 0):
            return None
        allowance, rows = self._allowance(work), max(_round_down(self.affordable(work), most), least)
        while True:
            # Brute force is the worst case. Each run shows whether a much larger one would fit as well.
            outcome, seconds = self._timed(run, rows)
            allowance -= seconds
            more = _round_down(rows * (max(allowance, 0) / max(seconds, 1e-6)) ** (1 / work.power), most)
            if more <= rows or more < min(2 * rows, most):
                return outcome
            rows = more

    def _allowance(self, work: Work) -> float:
        return work.share * (0.9 * self.seconds - self._spent)  # the rest is for diagnostics and the page

    def _timed(self, run: Callable[[Any], Outcome], argument: Any) -> tuple[Outcome, float]:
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
