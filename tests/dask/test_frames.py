"""Awkward frames and arguments, on the local scheduler."""

import pickle

import numpy as np
import pandas as pd
import pytest

dd = pytest.importorskip("dask.dataframe")

import dask  # noqa: E402

import paribus as pb  # noqa: E402
from paribus.data.rows import SAMPLE_ROWS, sample_positions  # noqa: E402
from paribus.methods.options import Options  # noqa: E402
from paribus.methods.study import begin  # noqa: E402
from paribus.runtime.cluster import Cluster  # noqa: E402
from tests.dask.frames import FEATURES, assert_same, cut, formula, from_pieces, pipeline, table  # noqa: E402


def first_column(X):
    return X.iloc[:, 0].to_numpy(float) ** 2


def test_parquet_files_with_unknown_categories(tmp_path):
    frame = table()
    for number, start in enumerate(range(0, 900, 110)):  # the last file has no town at all
        frame[start : start + 110].to_parquet(tmp_path / f"{number}.parquet")
    X, options = dd.read_parquet(tmp_path), {"sample_weight": "w", "by": "shop"}
    expected = pb.partial_dependence(pipeline(), frame, **options)
    assert_same(pb.partial_dependence(pipeline(), X, **options), expected)
    assert_same(pb.partial_dependence(pipeline(), X, sample_weight=X["w"], by=X["shop"]), expected)
    assert_same(pb.partial_dependence(pipeline(), X.repartition(partition_size="9kB"), **options), expected)
    assert_same(pb.ale(pipeline(), X[X["a"] > 0], "b"), pb.ale(pipeline(), frame[frame["a"] > 0], "b"))


def ordered(*levels):
    return pd.Categorical(levels, levels, ordered=True)


@pytest.mark.parametrize(
    ("pieces", "whole"),
    [
        ([[1, 2], [3, np.nan]], [1, 2, 3, np.nan]),
        ([[1, 2], [None, None]], [1, 2, np.nan, np.nan]),
        ([[np.nan], ["b", "a"]], [np.nan, "b", "a"]),
        ([[True], [False, None]], [True, False, None]),
        ([pd.Categorical(["c", "d"]), pd.Categorical(["a"])], pd.Categorical(["c", "d", "a"])),
        ([ordered("mid", "high"), ordered("low", "mid")], ordered("low", "mid", "high")[[1, 2, 0, 1]]),
        (
            [pd.Categorical(["z"], ["z", "a"]), pd.Categorical(["a"], ["a", "z"])],
            pd.Categorical(["z", "a"], ["z", "a"]),
        ),
        ([[None], pd.to_datetime(["2020-01-01"])], pd.to_datetime([None, "2020-01-01"])),
    ],
)
def test_every_partition_reaches_the_model_with_the_dtype_of_the_whole(pieces, whole):
    frame = pd.DataFrame({"a": 1.0, "c": whole})

    def model(X):
        assert repr(X["c"].dtype) == repr(frame["c"].dtype)
        return X["a"] * X["c"].map(str).map(len).astype(float)

    with dask.config.set({"dataframe.convert-string": False}):
        X = from_pieces([pd.DataFrame({"a": 1.0, "c": piece}) for piece in pieces])
    assert_same(pb.partial_dependence(model, X), pb.partial_dependence(model, frame))


@pytest.mark.parametrize("second", [ordered("high"), ordered("mid", "low")])
def test_an_order_that_the_partitions_leave_open_is_refused(second):
    X = from_pieces([pd.DataFrame({"a": 1.0, "c": piece}) for piece in (ordered("low", "mid"), second)])
    with pytest.raises(ValueError, match="order of the categories of 'c'"):
        pb.partial_dependence(first_column, X)


def test_arrays_and_series_beside_x():
    frame = table()
    X = cut(frame, 100, 100, 650)
    expected = pb.observed_vs_predicted(
        pipeline(), frame[FEATURES], frame["y"], sample_weight=frame["w"], by=frame["town"]
    )
    for source in (frame, X):
        found = pb.observed_vs_predicted(
            pipeline(), X[FEATURES], source["y"], sample_weight=source["w"], by=source["town"]
        )
        assert_same(found, expected)
        assert found["a"].by == "town"


def test_several_targets_in_a_dask_frame():
    def model(X):
        return np.column_stack([formula(X), 1 + X["a"] / 9])

    frame = table()
    X = cut(frame, 400)
    found, expected = (pb.observed_vs_predicted(model, t[FEATURES], t[["y", "w"]], "a") for t in (X, frame))
    assert_same(found, expected)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (lambda frame: np.ones(5), "sample_weight has 5 values, and X has 900 rows"),
        (lambda frame: dd.from_pandas(frame["w"], 2), "sample_weight has 2 partitions, and X has 3"),
        (lambda frame: cut(frame, 10, 20)["w"], "sample_weight is not aligned"),
        (lambda frame: frame["w"][::-1], "labels of X in another order"),
        (lambda frame: "a", "sample_weight has negative values"),
    ],
)
def test_weights_that_do_not_fit(weights, message):
    with pytest.raises(ValueError, match=message):
        pb.partial_dependence(formula, dd.from_pandas(table(), 3), "a", sample_weight=weights(table()))


def test_an_empty_frame():
    X = dd.from_pandas(table(), 3)
    with pytest.raises(ValueError, match="X is empty"):
        pb.partial_dependence(formula, X[X["a"] > 99])


@pytest.fixture(scope="module")
def long():
    rows = SAMPLE_ROWS + 30_000
    random = np.random.default_rng(1)
    frame = pd.DataFrame({"a": np.sort(random.normal(size=rows)), "g": random.normal(size=rows)})
    frame["id"] = np.arange(rows).astype(str)
    frame["kind"] = pd.Categorical.from_codes(random.integers(0, 2, rows), ["z", "m", "rare"])
    unsampled = np.setdiff1d(np.arange(rows), sample_positions(rows, SAMPLE_ROWS, 0))[-1]
    frame.loc[unsampled, ["g", "kind"]] = np.nan, "rare"
    return frame.assign(y=first_column(frame))


def test_draws_are_the_rows_at_the_seeded_positions(long):
    data = begin(first_column, cut(long, 5, 5, 70_000), Options()).data
    for count in (1, 300, SAMPLE_ROWS, len(long) + 1):
        positions, block = sample_positions(len(long), count, 3), data.draw(count, 3)
        assert np.array_equal(block.index, positions)
        pd.testing.assert_frame_equal(block.table.native, long.take(positions))


def test_a_long_table_shows_what_its_sample_lacks_and_its_summaries_stay_small(long, monkeypatch):
    sizes, reduce = [], Cluster.reduce

    def measured(*arguments):
        total = reduce(*arguments)
        sizes.append(len(pickle.dumps(getattr(total, "census", total))))
        return total

    monkeypatch.setattr(Cluster, "reduce", measured)
    options = {"features": ["kind", "id"], "grid": {"id": ["7"]}, "by": "g"}
    found = pb.partial_dependence(first_column, cut(long, 5, 70_000), **options)
    assert_same(found, pb.partial_dependence(first_column, long, **options))
    assert found["kind"].grid[0].tolist() == ["z", "m", "rare"]
    assert list(found["kind"].groups)[-1] == "missing"
    assert max(sizes) < 10_000


@pytest.mark.parametrize("convert", [False, True], ids=["agreeing", "differing"])
def test_weighted_counts_of_a_long_table(long, convert):
    frame = long.assign(w=np.arange(len(long)) % 3, few=long["a"].round(), text=long["kind"].astype(str))
    pieces = [frame[:60_000], frame[60_000:]]
    if convert:
        pieces[0] = (
            pieces[0].astype({"few": int}).assign(kind=lambda p: p["kind"].cat.set_categories(["z", "m"]))
        )
    options = {"features": ["g", "few", "text", "kind"], "grid": 12, "sample_weight": "w", "by": "few"}
    found = pb.partial_dependence(first_column, from_pieces(pieces), **options)
    assert_same(found, pb.partial_dependence(first_column, frame, **options))


def test_importance_on_a_long_sorted_table_is_sampled_and_says_so(long):
    frame, options = long[["a", "g", "y"]], {"features": ["a"], "n_repeats": 1}
    found = pb.permutation_importance(first_column, cut(frame, 40_000, 90_000), "y", **options)
    assert (found.provenance.n_rows, found.provenance.total_rows) == (SAMPLE_ROWS, len(long))
    assert_same(found, pb.permutation_importance(first_column, frame, "y", sample=SAMPLE_ROWS, **options))


def test_h_and_shap_of_a_function_on_a_long_sorted_table_are_sampled_as_in_memory(long):
    def model(X):
        return X["a"] * (1 + X["g"].fillna(0))

    frame = long[["a", "g"]]
    for method in (pb.h_statistic, pb.shap_dependence):
        found = method(model, cut(frame, 40_000, 90_000), sample=60)
        assert (found.provenance.n_rows, found.provenance.total_rows) == (60, len(long))
        assert_same(found, method(model, frame, sample=60))


def test_only_the_columns_in_use_are_read_and_no_more_often_than_needed(long):
    reads = []

    def read(start, columns=None):
        piece = long[start : start + 65_000]
        reads.append(tuple(piece.columns if columns is None else columns))
        return piece[list(reads[-1])]

    def model(X):
        return first_column(X)

    X = dd.from_map(read, [0, 65_000], meta=long[:0])
    pb.partial_dependence(model, X[["a", "g"]], "a", grid=3)
    assert all(set(columns) <= {"a", "g"} for columns in reads)
    assert reads.count(("a", "g")) == 2 * 3  # for the lengths, the sample with the census, and the sums


def test_a_scheduler_that_the_user_set_is_used():
    graphs = []

    def scheduler(graph, keys, **options):
        graphs.append(graph)
        return dask.get(graph, keys, **options)

    with dask.config.set(scheduler=scheduler):
        found = pb.partial_dependence(formula, cut(table(), 400), "a")
    assert len(graphs) == 3
    assert_same(found, pb.partial_dependence(formula, table(), "a"))
