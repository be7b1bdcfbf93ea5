"""The one policy for compiling kernels."""

import hashlib
import inspect
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache, IndexDataCacheFile

# Kernels allocate nothing, which spares them reference counting and halves the time to compile.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


@cache
def _digest(folder: Path) -> bytes:
    """Of the source files in a folder, and of the options that they are compiled with."""
    sources = [path.read_bytes() for path in sorted(folder.glob("*.py"))]
    return hashlib.sha256(b"".join([repr(_OPTIONS).encode(), *sources])).digest()


class _FolderCache(FunctionCache):
    """Stale once any file beside the kernel's changes. numba's own misses edits to what a kernel inlines."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = _digest(Path(inspect.getfile(function)).parent), self._impl.locator.get_source_stamp()
        self._cache_file = IndexDataCacheFile(self.cache_path, self._impl.filename_base, stamp)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile without the GIL, and cache the result wherever a folder can be written.

    Never `parallel`, whose pool does not survive a fork, and never `fastmath`, which breaks NaN.
    What a kernel calls must lie in its own folder, or the cache will not notice an edit to it.
    """
    compiled = numba.njit(function, nogil=True, **_OPTIONS)
    with suppress(RuntimeError):  # no folder to cache in
        compiled._cache = _FolderCache(function)
    return compiled


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    return numba.njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)


class _Notice(event.Listener):
    """Tells a person at a terminal, once, why the first call is slow."""

    def __init__(self) -> None:
        self._first = threading.Lock()

    def on_start(self, compiling: Any) -> None:
        ours = compiling.data["dispatcher"].py_func.__module__.startswith("paribus.")
        if ours and self._first.acquire(blocking=False) and sys.stderr is not None and sys.stderr.isatty():
            print("paribus: compiling kernels for this machine; this happens once.", file=sys.stderr)

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Notice())
