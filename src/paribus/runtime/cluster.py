"""Running tasks on the active Dask client or a local scheduler, with a progress bar and a prompt Ctrl-C."""

import pickle
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext
from functools import partial, reduce
from typing import Any

import cloudpickle
import dask
from dask.base import get_scheduler
from dask.delayed import Delayed, delayed

from paribus.runtime.progress import abandoned, progress
from paribus.runtime.workers import thread_cap, with_configuration

_ADDED_AT_ONCE = 8


class _Broadcast:
    """A value that Dask passes on unopened. It is pickled once, and unpickled once in each process."""

    def __init__(self, opened: list[Any], packed: bytes | None = None) -> None:
        self._opened, self._packed = opened, packed
        self._opening, self.lock = threading.Lock(), threading.Lock()
        self.cancelled = False  # seen only by tasks in the process that made it

    def __reduce__(self) -> tuple[Any, ...]:
        self._packed = self._packed or cloudpickle.dumps(self._opened)
        return _Broadcast, ([], self._packed)

    def open(self) -> Any:
        with self._opening:
            if not self._opened and self._packed:
                self._opened = pickle.loads(self._packed)
        return self._opened[0]


class Cluster:
    """The scheduler that is active now. A task's arguments may be delayed values, such as partitions."""

    def __init__(self) -> None:
        self._scheduler = get_scheduler()
        self._client = getattr(self._scheduler, "__self__", None)
        self._sent: dict[int, tuple[Any, Any]] = {}

    def gather(self, tasks: Sequence[tuple[Any, ...]]) -> list[Any]:
        """The outcome of each (function, *arguments)."""
        leaves = [delayed(function)(*arguments) for function, *arguments in tasks]
        return list(self._compute(delayed(list)(leaves), leaves, "threads"))

    def reduce(
        self,
        work: Callable[..., Any],
        shared: Any,
        tasks: Sequence[tuple[Any, ...]],
        combine: Callable[[Any, Any], Any],
    ) -> Any:
        """Combine each ``work(shared, *task)``, on the workers and in a fixed order.

        `shared` is sent once, however often it is used. If its `one_at_a_time` is true, threads take turns.
        """
        # With no scheduler, an engine runs in this thread: it has threads of its own, and Ctrl-C reaches it.
        alone = self._scheduler is None and shared is not None
        if id(shared) not in self._sent:
            self._sent[id(shared)] = shared, self._send(shared)
        sent_work, sent_shared = self._send(with_configuration(work)), self._sent[id(shared)][1]
        threads = None if alone else 1
        level = leaves = [delayed(_summarise)(sent_work, sent_shared, threads, *task) for task in tasks]
        while len(level) > 1:
            firsts = range(0, len(level), _ADDED_AT_ONCE)
            level = [delayed(_combine)(combine, *level[k : k + _ADDED_AT_ONCE]) for k in firsts]
        try:
            return self._compute(level[0], leaves, "sync" if alone else "threads")
        finally:
            if isinstance(sent_work, _Broadcast):
                sent_work.cancelled = True

    def _send(self, value: Any) -> Any:
        broadcast = _Broadcast([value])
        if self._client is None:
            return broadcast
        # As a task, which the scheduler can run again: scattered data is lost with the worker that holds it.
        with _large_graphs():
            return self._client.submit(_Broadcast, *broadcast.__reduce__()[1], pure=False)

    def _compute(self, root: Delayed, leaves: Sequence[Delayed], default_scheduler: str) -> Any:
        with closing(progress(leaves)) as bar:  # type: ignore[type-var]
            next(bar)
            if self._client is not None:
                return self._on_client(root, leaves, lambda: next(bar, None))
            keys = {leaf.key for leaf in leaves}
            callbacks = [(None, None, None, lambda key, *_: key in keys and next(bar, None), None)]
            return root.compute(scheduler=self._scheduler or default_scheduler, callbacks=callbacks)

    def _on_client(self, root: Delayed, leaves: Sequence[Delayed], tick: Callable[[], Any]) -> Any:
        from distributed import as_completed

        assert self._client is not None
        watched = [leaf for leaf in leaves if leaf is not root]
        with _large_graphs():
            total, *waiting = self._client.compute([root, *watched])
        try:
            for future in as_completed(waiting, loop=self._client.loop):
                if future.status == "error":
                    future.result()
                future.release()  # so that a worker can forget the outcome once it has been combined
                tick()
            return total.result()
        finally:
            for future in (total, *waiting):  # after an error or Ctrl-C, this drops the tasks still to come
                future.release()


def _large_graphs() -> Any:
    """Dask's warning about a large graph advises scattering, which is not ours to use."""
    return dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})


def _summarise(work: _Broadcast, shared: _Broadcast, threads: int | None, *arguments: Any) -> Any:
    before = thread_cap.set(threads or thread_cap.get())
    asked = abandoned.set(partial(_is_cancelled, work))
    try:
        with shared.lock if getattr(shared.open(), "one_at_a_time", False) else nullcontext():
            return work.open()(shared.open(), *arguments)
    finally:
        thread_cap.reset(before)
        abandoned.reset(asked)


def _is_cancelled(work: _Broadcast) -> bool:
    """Whether the call behind the running task has ended, by an error or Ctrl-C."""
    state = getattr(sys.modules.get("distributed.worker"), "thread_state", None)
    if not hasattr(state, "execution_state"):  # not on a worker
        return work.cancelled
    task = state.execution_state["worker"].state.tasks.get(state.key)  # type: ignore[union-attr]
    return task is not None and task.state == "cancelled"


def _combine(combine: Callable[[Any, Any], Any], *outcomes: Any) -> Any:
    return reduce(combine, outcomes)
