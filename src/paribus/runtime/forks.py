"""Keeping OpenMP usable in the child of a fork. Importing this module arranges it.

GNU OpenMP, which LightGBM, XGBoost and scikit-learn use, keeps its threads between calls. A child inherits
the record of them but not the threads, and waits for them for ever. So they are dismissed before each fork,
and both processes start new ones when they next need any.
"""

import os
import sys

_USERS = ("lightgbm", "xgboost", "sklearn", "torch")
_PAUSE_SOFT = 1  # omp_pause_soft, which keeps the number of threads and other settings


def _dismiss_threads() -> None:
    if not any(name in sys.modules for name in _USERS):
        return
    from threadpoolctl import ThreadpoolController

    for library in ThreadpoolController().select(prefix="libgomp").lib_controllers:
        if hasattr(library.dynlib, "omp_pause_resource_all"):  # since GCC 9
            library.dynlib.omp_pause_resource_all(_PAUSE_SOFT)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_dismiss_threads)
