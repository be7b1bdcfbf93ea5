"""On a cluster of worker processes."""

import os
import threading
import time
from functools import cache

import numpy as np
import pytest

dd = pytest.importorskip("dask.dataframe")

import paribus as pb  # noqa: E402
from paribus.runtime.workers import count_threads  # noqa: E402
from tests.dask.frames import FEATURES, assert_same, cut, formula, pipeline, table  # noqa: E402

pytestmark = pytest.mark.usefixtures("client")

CALLS = {
    "curves": lambda m, X: pb.partial_dependence(m, X, [*FEATURES, ("a", "town")], sample_weight="w"),
    "groups": lambda m, X: pb.partial_dependence(m, X, ["a", "size"], by="shop"),
    "steps": lambda m, X: pb.partial_dependence(m, X, "a", grid="exact", by="b"),
    "sample": lambda m, X: pb.partial_dependence(m, X, "b", sample=100),
    "ice": lambda m, X: pb.ice(m, X, ["a", "town"], curves=20, grid=8),
    "ale": lambda m, X: pb.ale(m, X, ["a", "town", ("a", "b")], sample_weight="w"),
    "observed": lambda m, X: pb.observed_vs_predicted(m, X, "y", sample_weight="w", by="town"),
    "h": lambda m, X: pb.h_statistic(m, X),
    "shap": lambda m, X: pb.shap_dependence(m, X, "a", sample=50),
    "importance": lambda m, X: pb.permutation_importance(m, X, "y", n_repeats=2),
    "regions": lambda m, X: pb.regions(m, X, "a"),
}
PARTITIONINGS = {
    "one": lambda frame: dd.from_pandas(frame, 1),
    "uneven": lambda frame: cut(frame, 0, 1, 300, 300, 880, 900),
    "many": lambda frame: dd.from_pandas(frame, 10),
}


@cache
def in_memory(call):
    return CALLS[call](pipeline(), table())


@pytest.mark.parametrize("partitioning", PARTITIONINGS)
@pytest.mark.parametrize("call", CALLS)
def test_equals_the_call_in_memory(call, partitioning):
    assert_same(CALLS[call](pipeline(), PARTITIONINGS[partitioning](table())), in_memory(call))


@pytest.mark.parametrize("call", ["groups", "ale", "h", "shap"])
def test_a_plain_function(call):
    frame = table(300)[[*FEATURES, "w", "shop"]]
    assert_same(CALLS[call](formula, cut(frame, 7, 200)), CALLS[call](formula, frame))


def test_parquet_files_whose_categories_are_unknown_and_differ(tmp_path):
    frame = table().astype({"town": "category"})
    for number, start in enumerate(range(0, 900, 300)):
        piece = frame[start : start + 300]
        piece.assign(town=piece["town"].cat.remove_unused_categories()).to_parquet(
            tmp_path / f"{number}.parquet"
        )
    X = dd.read_parquet(tmp_path)
    for call in ("curves", "ice"):
        assert_same(CALLS[call](pipeline(), X), CALLS[call](pipeline(), frame))


class Watched:
    """A model that notes in a folder each time a worker unpickles it, and runs `visit` on workers."""

    def __init__(self, folder, visit=None):
        self.folder, self.visit, self.home = folder, visit, os.getpid()

    def __setstate__(self, state):
        vars(self).update(state)
        with (self.folder / "arrivals").open("a") as arrivals:
            print(os.getpid(), file=arrivals)

    def __call__(self, X):
        if self.visit and os.getpid() != self.home:
            self.visit(self, X)
        return formula(X)

    def arrivals(self):
        return (self.folder / "arrivals").read_text().split()


def test_the_model_reaches_each_worker_once(tmp_path, client):
    client.amm.stop()  # which takes the copy from a worker that is idle for a moment, as under load
    model = Watched(tmp_path)
    pb.partial_dependence(model, dd.from_pandas(table(2_000), 20), "a", grid=3, tolerance=1e-9)
    assert 1 <= len(model.arrivals()) == len(set(model.arrivals())) <= 2


def check_threads(model, X):
    assert count_threads(8) == 1
    caller = model.caller = threading.get_ident()
    time.sleep(0.01)
    assert model.caller == caller


def test_a_task_keeps_to_its_thread_and_a_function_is_called_by_one_at_a_time(tmp_path):
    found = pb.partial_dependence(Watched(tmp_path, check_threads), dd.from_pandas(table(), 12), "count")
    assert_same(found, pb.partial_dependence(formula, table(), "count"))


def refuse(model, X):
    raise ZeroDivisionError("no premium for this row")


def test_an_error_on_a_worker_is_the_models_own(tmp_path):
    with pytest.raises(ZeroDivisionError, match="no premium for this row"):
        pb.partial_dependence(Watched(tmp_path, refuse), dd.from_pandas(table(), 4), "a")


def fail_or_dawdle(model, X):
    with (model.folder / "calls").open("a") as calls:
        calls.write(".")
    if X["b"].iloc[0] == 9 and (model.folder / "dawdling").exists():
        raise ZeroDivisionError
    (model.folder / "dawdling").touch()
    time.sleep(0.05)


def test_a_running_task_stops_once_the_call_has_ended(tmp_path, client):
    frame = table(4_000)
    frame.loc[2_000:, "b"] = 9.0
    with pytest.raises(ZeroDivisionError):
        pb.partial_dependence(
            Watched(tmp_path, fail_or_dawdle), dd.from_pandas(frame, 2), "a", grid=8_000, n_jobs=-1
        )
    while any(client.run(lambda dask_worker: len(dask_worker.state.executing)).values()):
        time.sleep(0.1)
    assert len((tmp_path / "calls").read_text()) < 300  # a whole partition takes 1,000


def die_once(model, X):
    if np.median(X["b"].fillna(0)) > 5:
        try:
            (model.folder / "died").touch(exist_ok=False)
        except FileExistsError:
            return
        os._exit(1)


def test_a_killed_worker_changes_nothing(tmp_path, client):
    frame = table()
    frame.loc[450:600, "b"] = 9.0
    X = dd.from_pandas(frame, 12)
    found = pb.partial_dependence(Watched(tmp_path, die_once), X, "a", grid=5)
    assert (tmp_path / "died").exists()
    client.wait_for_workers(2, timeout=60)
    assert np.array_equal(found["a"].values, pb.partial_dependence(formula, X, "a", grid=5)["a"].values)
    assert_same(found, pb.partial_dependence(formula, frame, "a", grid=5))
