"""Running tasks on threads, in order, with a progress bar and a prompt Ctrl-C."""

import os
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any, TypeVar

from paribus.runtime.progress import progress

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

# A cap on threads from whoever runs us, such as a Dask worker that already has one task on each.
thread_cap: ContextVar[int | None] = ContextVar("thread_cap", default=None)


def count_threads(n_jobs: int | None) -> int:
    """None is every usable core, and a negative number counts back from that, as in scikit-learn."""
    if n_jobs is None or n_jobs < 0:
        n_jobs = max(_usable_cores() + 1 + (n_jobs or -1), 1)
    return min(n_jobs, thread_cap.get() or n_jobs)


@contextmanager
def capped_threads(threads: int) -> Iterator[None]:
    """Set `thread_cap` for code that is not handed `n_jobs`."""
    before = thread_cap.set(threads)
    try:
        yield
    finally:
        thread_cap.reset(before)


def _usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    allowed = os.environ.get("OMP_NUM_THREADS", "")  # which joblib and batch systems set for their workers
    return min(cores, int(allowed)) if allowed.isdigit() and int(allowed) else cores


def run(work: Callable[[Task], Outcome], tasks: Sequence[Task], threads: int) -> Iterator[Outcome]:
    """Yield each task's outcome in order, so that sums do not depend on which thread was quicker."""
    if threads <= 1 or len(tasks) <= 1:
        yield from map(work, progress(tasks))
        return
    # A pool of its own for each call: a shared one would hang after a fork.
    pool = ThreadPoolExecutor(threads, thread_name_prefix="paribus")
    waiting: deque[Future[Outcome]] = deque()
    work, started = with_configuration(work), 0
    try:
        for _ in progress(tasks):
            while started < len(tasks) and len(waiting) <= 2 * threads:  # bounds the outcomes held
                waiting.append(pool.submit(work, tasks[started]))
                started += 1
            yield waiting.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def with_configuration(work: Callable[..., Outcome]) -> Callable[..., Outcome]:
    """Take scikit-learn's settings, such as `transform_output`, along: they belong to the calling thread."""
    sklearn = sys.modules.get("sklearn")
    return work if sklearn is None else partial(_configured, sklearn.get_config(), work)


def _configured(configuration: dict[str, Any], work: Callable[..., Outcome], *arguments: Any) -> Outcome:
    from sklearn import config_context

    with config_context(**configuration):
        return work(*arguments)


def run_with_scratch(
    work: Callable[[Task, dict[str, Any]], Outcome], tasks: Sequence[Task], threads: int
) -> Iterator[Outcome]:
    """As `run`, giving each thread a dictionary of its own in which to keep arrays between tasks."""
    scratch = threading.local()
    return run(lambda task: work(task, scratch.__dict__), tasks, threads)


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


_limiting = threading.Lock()


def _unless_from_race(show: Callable[..., None], message: Warning | str, *details: Any) -> None:
    """scikit-learn empties the filters for a moment, and in another thread takes that for a misuse."""
    if not str(message).startswith("`sklearn.utils.parallel.delayed` should be used with"):
        show(message, *details)


@contextmanager
def calling_from_threads() -> Iterator[None]:
    """Keep BLAS from starting threads beneath ours, and undo what racing models do to the warning filters."""
    # Both belong to the whole process, so only one caller at a time may change and restore them.
    if not _limiting.acquire(blocking=False):
        yield
        return
    try:
        with _thread_pools().limit(limits=1), warnings.catch_warnings():
            warnings.showwarning = partial(_unless_from_race, warnings.showwarning)
            yield
    finally:
        _limiting.release()
