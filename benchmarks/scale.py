"""Time partial dependence over Parquet files on a local Dask cluster: python -m benchmarks.scale --help."""

import tempfile
from functools import partial
from pathlib import Path
from uuid import uuid4

import click
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster
from sklearn.ensemble import HistGradientBoostingRegressor

import paribus as pb
from benchmarks.timing import best

COLUMNS = [f"x{number}" for number in range(10)]
MOST_ROWS_A_FILE = 500_000
ROWS_IN_MEMORY = 2_000_000
TARGET = 1.5


def make_table(rows, seed):
    frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, len(COLUMNS))), columns=COLUMNS)
    return frame.assign(x1=frame["x1"] + seed / 100)  # files differ, so that none can stand for another


def fit_model():
    X = make_table(50_000, 0)
    y = X["x0"] * X["x1"] + np.sin(X).sum(axis=1)
    return HistGradientBoostingRegressor(max_iter=100, early_stopping=False).fit(X, y)


def write_files(folder, rows):
    """A multiple of twenty files, so that a tenth of them is a tenth of the rows, and at least two."""
    count = 20 * -(-rows // (20 * MOST_ROWS_A_FILE))
    paths = [str(folder / f"{number:05}.parquet") for number in range(count)]
    for number, path in enumerate(paths):
        make_table(rows * (number + 1) // count - rows * number // count, number).to_parquet(path)
    return paths


def read(X):
    # Through a function of each whole partition, or Dask would answer from the files' metadata.
    # The token keeps it from answering with the previous run's result, which it may not have let go yet.
    lengths = X.map_partitions(lambda frame, _: pd.Series([len(frame)]), uuid4().hex, meta=(None, int))
    return lengths.sum().compute()


def predicted_sum(model, value, frame):
    return pd.Series([model.predict(frame.assign(x0=value)).sum()])


def check(model, X, effect, rows):
    """One point of a curve against the model's own predictions for every row."""
    point = len(effect.grid[0]) * 3 // 4
    sums = X.map_partitions(partial(predicted_sum, model, effect.grid[0][point]), meta=(None, float))
    np.testing.assert_allclose(effect.values[0, point], sums.sum().compute() / rows, rtol=1e-9)
    assert effect.n_rows == rows


@click.command()
@click.option("--rows", default=50_000_000, show_default=True, type=click.IntRange(1_000))
@click.option("--workers", default=CPU_COUNT, show_default=True, type=click.IntRange(1))
@click.option("--repeats", default=2, show_default=True, type=click.IntRange(1), help="The best one counts.")
def main(rows, workers, repeats):
    """All ten curves of a model of 100 trees, from workers of one thread and 1.5 GB each."""
    model = fit_model()
    table = make_table(min(rows, ROWS_IN_MEMORY), 0)
    pb.partial_dependence(model, table[:10_000])  # compiles the kernels
    timed = partial(best, repeats=repeats, budget=np.inf)
    seconds_a_row = best(partial(pb.partial_dependence, model, table, n_jobs=workers), 9, 9)[0] / len(table)
    options = {"threads_per_worker": 1, "memory_limit": "1.5GB", "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=workers, host="127.0.0.1", **options) as cluster,
        Client(cluster),
    ):
        paths = write_files(Path(folder), rows)
        pb.partial_dependence(model, dd.from_pandas(table[:50_000], 4 * workers))  # each worker loads them
        print(f"{workers} workers; in memory {1e-6 / seconds_a_row:.2f} million rows a second")
        print(f"{'rows':>12} {'Dask':>8} {'reading':>8} {'in memory':>10} {'ratio':>6}")
        times = []
        for some in (paths[: len(paths) // 10], paths):
            X = dd.read_parquet(some)
            reading, count = timed(partial(read, X))
            seconds, effects = timed(partial(pb.partial_dependence, model, X))
            check(model, X, effects["x0"], count)
            computing = count * seconds_a_row
            ratio = seconds / (reading + computing)
            print(f"{count:12,} {seconds:7.2f}s {reading:7.2f}s {computing:9.2f}s {ratio:5.2f}x")
            times.append(seconds)
    print(f"Ten times the rows took {times[1] / times[0]:.1f} times as long. The answers match predict.")
    print(f"The ratio at full size is {ratio:.2f}x, against a target of {TARGET}x.")


if __name__ == "__main__":
    main()
