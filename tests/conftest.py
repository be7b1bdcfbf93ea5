import gc
import os

# Test processes run side by side, where the models' own threads would mostly wait for each other.
os.environ.update(OMP_NUM_THREADS="1", MPLBACKEND="agg")

import pytest


def pytest_collection_finish():
    """The test libraries make millions of objects, which every full collection would visit again."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    """Ours still run, on any machine."""
    monkeypatch.setattr("paribus.runtime.workers._usable_cores", lambda: 2)
