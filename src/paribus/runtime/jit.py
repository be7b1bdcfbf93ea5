"""The one policy for compiling kernels."""

import sys
import threading
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event

# Kernels allocate nothing, which spares them reference counting and halves the time to compile.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile without the GIL, and cache the result wherever a folder can be written.

    Never `parallel`, whose pool does not survive a fork, and never `fastmath`, which breaks NaN. The cache
    notices edits only in a kernel's own file, so after editing what a kernel inlines, touch that file too.
    """
    try:
        return numba.njit(function, nogil=True, cache=True, **_OPTIONS)
    except RuntimeError:  # no folder to cache in
        return numba.njit(function, nogil=True, **_OPTIONS)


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
