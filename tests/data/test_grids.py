import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import paribus as pb
from paribus.data import rows
from tests.matrix.inputs import CASES, as_numbers, function

RANDOM = np.random.default_rng(0)


def first(X):
    return np.nan_to_num(as_numbers(X)[:, 0], posinf=0, neginf=0)


def grid_of(values, method=pb.partial_dependence, **options):
    return method(first, pd.DataFrame({"a": values}), "a", **options)["a"].grid[0]


def test_default_grid_spans_the_central_percentiles():
    np.testing.assert_allclose(grid_of(np.arange(1.0, 1001)), np.linspace(10, 990, 100))


def test_few_values_are_all_used_unless_percentiles_are_passed():
    values = np.repeat([1, 2, 3, 4, 50], [1, 100, 100, 100, 1])
    assert grid_of(values).tolist() == [1, 2, 3, 4, 50]
    assert grid_of(values, percentiles=(0.01, 0.99)).tolist() == [2, 3, 4]


@pytest.mark.parametrize("dtype", ["int16", "uint8", "uint64", "float32"])
def test_grid_is_distinct_values_of_the_dtype(dtype):
    grid = grid_of(RANDOM.integers(0, 120, 2_000).astype(dtype))
    assert grid.dtype == dtype
    assert len(np.unique(grid)) == len(grid) == 100


def test_huge_integers_keep_their_last_digits():
    assert len(set(grid_of(2**62 + np.arange(500)).tolist())) == 100


@pytest.mark.parametrize("values", [RANDOM.normal(size=999) * 1e-12, 1 + np.arange(999) * 2.0**-52])
def test_no_tolerance_merges_close_values(values):
    assert len(np.unique(grid_of(values))) == 100


def test_a_common_zero_leaves_the_percentiles_as_they_are():
    values = np.append(np.zeros(9_000), np.arange(1.0, 1_001))
    assert grid_of(values)[[0, -1]].tolist() == [0, 900]


@pytest.mark.parametrize("zeros", [0.97, 0.998])
def test_mostly_zeros_leave_room_for_the_others(zeros):
    values = np.where(RANDOM.random(90_000) < zeros, 0, RANDOM.uniform(1, 2, 90_000))
    assert grid_of(values)[0] == 0 and grid_of(values)[-1] > 1.9
    assert len(grid_of(values, pb.ale)) == 41


@pytest.mark.parametrize("method", [pb.partial_dependence, pb.ale])
@pytest.mark.parametrize("outlier", [1_000, np.inf])
def test_an_outlier_does_not_stretch_the_grid(method, outlier):
    assert grid_of(np.append(RANDOM.random(150), outlier), method).max() < 1


def test_levels_keep_their_order_drop_the_unused_and_end_with_missing():
    grades = pd.Categorical(["high", "low", None, "mid"], ["low", "mid", "top", "high"], ordered=True)
    assert grid_of(grades).tolist() == ["low", "mid", "high", None]
    for container in (pa.table, pl.from_pandas):
        X = container(pd.DataFrame({"a": grades}))
        X = X.cast({"a": pl.Enum(list(grades.categories))}) if container is pl.from_pandas else X
        assert pb.partial_dependence(first, X)["a"].grid[0].tolist() == ["low", "mid", "high", None]


def test_days_stay_whole_days():
    grid = grid_of(pd.date_range("2020-01-01", periods=731))
    assert grid.dtype.kind == "M" and len(grid) == 100
    assert (grid == grid.astype("M8[D]")).all()


def test_weights_act_as_repeated_rows_in_grids_histograms_and_bins():
    X, repeats = pd.DataFrame({"a": RANDOM.lognormal(size=400)}), RANDOM.integers(0, 4, 400)
    for method in (pb.partial_dependence, pb.ale):
        weighted, repeated = (
            method(first, X, sample_weight=repeats)["a"],
            method(first, X.loc[X.index.repeat(repeats)])["a"],
        )
        np.testing.assert_array_equal(weighted.grid[0], repeated.grid[0])
        np.testing.assert_allclose(weighted.values, repeated.values)
        np.testing.assert_allclose(weighted.counts, repeated.counts)
        np.testing.assert_allclose(weighted.axes[0].histogram[1], repeated.axes[0].histogram[1])


def test_a_long_table_keeps_its_single_gap_rare_level_and_rare_value(monkeypatch):
    monkeypatch.setattr(rows, "SAMPLE_ROWS", 1_500)
    X = pd.DataFrame({"a": RANDOM.random(30_000), "level": "common", "count": 0})
    X.loc[17] = [np.nan, "rare", 5]
    effects = pb.partial_dependence(lambda X: X["count"].to_numpy(), X)
    assert np.isnan(effects["a"].grid[0][-1])
    assert effects["level"].grid[0].tolist() == ["common", "rare"]
    assert effects["count"].grid[0].tolist() == [0, 5]
    np.testing.assert_allclose(effects["a"].values, 5 / 30_000)


@pytest.mark.parametrize(
    "name", ["integers", "nullable integers", "polars numbers", "arrow numbers", "integer array"]
)
def test_fractions_are_not_truncated(name):
    effect = pb.partial_dependence(first, CASES[name].X, 0, grid={0: [2.5, 1, 70_000]})[0]
    assert effect.values.tolist() == [[2.5, 1, 70_000]]


@pytest.mark.parametrize("name", CASES)
def test_the_model_receives_the_dtypes_it_was_given(name):
    def dtypes(X):
        return type(X), str(
            X.schema if hasattr(X, "schema") else X.dtypes if hasattr(X, "dtypes") else X.dtype
        )

    def model(X):
        seen.add(dtypes(X))
        return function(X)

    seen, (a, _, c) = set(), CASES[name].keys
    pb.partial_dependence(model, CASES[name].X, [a, (c, a)], grid=3, sample=5)
    assert seen == {dtypes(CASES[name].X)}


def test_given_dates_and_levels():
    X = CASES["dates with a zone"].X
    (grid,) = pb.partial_dependence(function, X, "a", grid={"a": ["2021-01-01", None]})["a"].grid
    assert grid.tolist() == [pd.Timestamp("2021-01-01", tz="Europe/Paris"), None]
    effect = pb.partial_dependence(first, CASES["category"].X, "a", grid={"a": ["elm", "ash"]})["a"]
    assert effect.grid[0].tolist() == ["elm", "ash"]
    np.testing.assert_allclose(effect.values[0], first(pd.DataFrame({"a": ["elm", "ash"]})))


@pytest.mark.parametrize("name", ["constant", "all missing"])
def test_one_point_with_a_note(name):
    effects = pb.partial_dependence(function, CASES[name].X, grid=5)
    assert effects["a"].values.shape == (1, 1) and effects["a"].notes
    assert effects["b"].values.shape == (1, 5) and not effects["b"].notes
