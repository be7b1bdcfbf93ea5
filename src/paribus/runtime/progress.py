"""One progress bar for a call, however its loops are nested, and what is said when the work proves long."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from time import monotonic
from typing import Any, TypeVar

Task = TypeVar("Task")

_QUIET_SECONDS = 1.5
_LONG_SECONDS = 60
_REDRAW_SECONDS = 0.1
_ADVICE = "this will take over a minute; sample= uses fewer rows, as does tolerance= for curves"

# Says whether whoever runs us has stopped waiting, where Ctrl-C cannot reach this thread.
abandoned: ContextVar[Callable[[], bool]] = ContextVar("abandoned", default=bool)


@dataclass(eq=False)
class _Loop:
    done: float = 0.0  # the share of its work that is finished
    current: float = 0.0  # the share of the task under way, which any loop within divides further


class _Bar:
    """The loops under way in the main thread, outermost first. It appears once they have lasted a while."""

    def __init__(self) -> None:
        self.loops: list[_Loop] = []
        self.message: str | None = None
        self._said: set[str] = set()
        self._line: Any = None
        self._started = self._next_draw = 0.0
        self._advised = False

    def enter(self, loop: _Loop) -> None:
        if not self.loops:
            self._started, self._advised = monotonic(), False
            self._next_draw = self._started + _QUIET_SECONDS
        self.loops.append(loop)

    def leave(self, loop: _Loop) -> None:
        if loop in self.loops:
            del self.loops[self.loops.index(loop) :]
        if not self.loops and self._line is not None:
            self._line.close()
            self._line = None

    def update(self) -> None:
        now = monotonic()
        if now < self._next_draw:
            return
        done = 0.0
        for loop in reversed(self.loops):
            done = loop.done + loop.current * done
        if 0 < done < 1:
            self._next_draw = now + _REDRAW_SECONDS
            self._draw(done, (now - self._started) / done)

    def _draw(self, done: float, seconds: float) -> None:
        from tqdm import tqdm

        if self.message is not None and self.message not in self._said:
            self._said.add(self.message)
            tqdm.write(f"paribus: {self.message}", file=sys.stderr)
        if seconds > _LONG_SECONDS and not self._advised:
            self._advised = True
            tqdm.write(f"paribus: {_ADVICE}", file=sys.stderr)
        left = tqdm.format_interval(seconds * (1 - done))
        if self._line is None:
            layout = "paribus {percentage:3.0f}%|{bar}| {desc} left"
            self._line = tqdm(desc=left, total=1, initial=done, leave=False, bar_format=layout)
        else:
            self._line.n = done
            self._line.set_description_str(left)


_bar = _Bar()


def _is_watched() -> bool:
    shown = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    return shown and threading.current_thread() is threading.main_thread()


def progress(tasks: Sequence[Task], weights: Sequence[float] | None = None) -> Iterator[Task]:
    """Iterate over tasks of equal work, or of these weights. A loop within divides its task's share."""
    if not _is_watched():
        for task in tasks:
            if abandoned.get()():
                raise CancelledError
            yield task
        return
    weights = weights if weights is not None and any(weights) else [1] * len(tasks)
    loop, total = _Loop(), sum(weights)
    _bar.enter(loop)
    try:
        for task, weight in zip(tasks, weights, strict=True):
            loop.current = weight / total
            yield task
            loop.done += loop.current
            loop.current = 0.0
            _bar.update()
    finally:
        _bar.leave(loop)


@contextmanager
def stages(*weights: float) -> Iterator[Callable[[], object]]:
    """Share the bar out among the passes of a call, by their work. Call what it gives between passes."""
    with closing(progress(weights, weights)) as passes:  # type: ignore[type-var]
        next(passes)
        yield lambda: next(passes, None)


def before_long_work(message: str | None) -> None:
    """Say this above the next bar, unless it has been said before. None takes the last message back."""
    if _is_watched():
        _bar.message = message
