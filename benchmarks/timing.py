"""Timing and printing, shared by the benchmarks."""

import platform
import time
from importlib.metadata import PackageNotFoundError, version

from paribus.runtime.workers import count_threads


def best(job, repeats=5, budget=2.0):
    """The least time of a few runs, and the job's result. A slow job runs once."""
    times = []
    while len(times) < repeats and sum(times) < budget:
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return min(times), result


def warm(job, **options):
    """As `best`, after a run that pays for compiling and importing."""
    job()
    return best(job, **options)


def describe_machine():
    versions = []
    for name in (
        "numpy",
        "numba",
        "scikit-learn",
        "xgboost",
        "xgboost-cpu",
        "lightgbm",
        "catboost",
        "woodelf_explainer",
    ):
        try:
            versions.append(f"{name} {version(name)}")
        except PackageNotFoundError:
            continue
    machine = f"{count_threads(None)} threads, {platform.machine()}, Python {platform.python_version()}"
    return ", ".join([machine, *versions])
