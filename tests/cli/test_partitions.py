"""Folders and globs of Parquet files, in this process and on a cluster."""

import socket

import pytest

from paribus.cli import jobs
from tests.cli.running import check_dependence, read_result, run, save_frame, save_model
from tests.cli.samples import DATA, X, fitted

distributed = pytest.importorskip("distributed")


@pytest.fixture
def folder(tmp_path):
    """Sorted and uneven parts, one of them empty, each with only its own levels."""
    (tmp_path / "parts").mkdir()
    rows = DATA.sort_values("job type").astype({"job type": str})
    for number, part in enumerate([rows[:20], rows[:0], rows[20:90], rows[90:]]):
        part.to_parquet(tmp_path / "parts" / f"{number}.parquet")
    return tmp_path / "parts"


def check(library, data, tmp_path, *options):
    model, out = save_model(fitted(library), tmp_path), tmp_path / "out.json"
    options = "--sample-weight", "weight", "--grid", 3, "--trust-pickle", "-o", out, *options
    outcome = run("plot", model, *data, *options)
    assert outcome.code == 0, outcome.err
    check_dependence(read_result(out), fitted(library), X, DATA["weight"])


def test_a_folder_a_glob_and_a_list(folder, tmp_path):
    check("lightgbm", [folder], tmp_path)
    check("linear", [folder / "*.parquet"], tmp_path)
    check("sklearn", folder.iterdir(), tmp_path)


def test_a_folder_split_by_a_column(tmp_path):
    DATA.to_parquet(tmp_path / "parts", partition_cols=["job type"])
    check("sklearn", [tmp_path / "parts"], tmp_path)


@pytest.mark.parametrize("command", ["report", "importance"])
def test_commands_with_a_target(command, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = save_model(fitted("sklearn"), tmp_path)
    outcome = run(command, model, folder, "--target", "late", "--trust-pickle")
    assert outcome.code == 0, outcome.err


def test_a_scheduler_does_the_work(folder, tmp_path):
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard": False}}
    options |= {"processes": False, "protocol": "tcp://"}  # what crosses a socket is still pickled
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        check("lightgbm", [folder], tmp_path, "--scheduler", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks > 4


def test_mistakes(folder, tmp_path, monkeypatch):
    model = save_model(fitted("linear"), tmp_path)

    def refusal(*arguments):
        return run("plot", model, "--trust-pickle", *arguments).refusal()

    (tmp_path / "empty").mkdir()
    assert "no Parquet files" in refusal(tmp_path / "empty")
    assert "not Parquet" in refusal(folder / "0.parquet", save_frame(DATA, tmp_path))
    monkeypatch.setattr(jobs, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert "no Dask scheduler" in refusal(folder, "--scheduler", address)
