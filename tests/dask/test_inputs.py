"""Labels, unused columns and codes for missing, on the local scheduler."""

import numpy as np
import pandas as pd
import pytest
from xgboost import XGBRegressor

dd = pytest.importorskip("dask.dataframe")

import paribus as pb  # noqa: E402
from paribus.data import partitions, rows  # noqa: E402
from paribus.data.distributions import survey  # noqa: E402
from paribus.data.inputs import open_inputs  # noqa: E402
from paribus.data.schema import Schema  # noqa: E402
from tests.dask.frames import FEATURES, assert_same, cut, formula, from_pieces, pipeline, table  # noqa: E402

DAYS = pd.date_range("2024-01-01", periods=300)


@pytest.fixture
def short_sample(monkeypatch):
    """Makes a small table a long one, most of whose rows stay in their partitions."""
    for module in rows, partitions:
        monkeypatch.setattr(module, "SAMPLE_ROWS", 100)


def opened(X, arguments=None, **schema):
    return open_inputs(X, Schema(**schema), arguments or {}, seed=0)


@pytest.mark.parametrize("index", [DAYS, pd.Index(DAYS.day_of_week), pd.RangeIndex(300)])
def test_every_row_keeps_its_label(index, short_sample):
    def model(X):
        return X["a"].to_numpy() * np.asarray(getattr(X.index, "day_of_week", X.index))

    frame = table(300)[["a", "count"]].set_axis(index)
    X, slope = cut(frame, 7, 200), model(frame.assign(a=1.0))
    effect = pb.ice(model, X, "a", grid=[0, 1], curves=150)["a"]
    np.testing.assert_allclose(effect.values, [[0, slope.mean()]])
    np.testing.assert_allclose(effect.individual[0, :, 1], slope[effect.row_indices])
    assert_same(pb.ale(model, X), pb.ale(model, frame))


def test_files_without_an_index_count_their_rows_on():
    def model(X):
        return X.join(X["a"].rename("twice") * 2)["twice"]

    frame = table(300)[["a", "count"]]
    X = from_pieces([frame[start : start + 100].reset_index(drop=True) for start in (0, 100, 200)])
    assert_same(pb.ice(model, X, grid=3), pb.ice(model, frame, grid=3))


def test_a_series_in_memory_must_not_have_the_labels_in_another_order():
    frame = table(300).set_axis(DAYS)
    X = cut(frame, 100)
    with pytest.raises(ValueError, match="y has the index labels of X in another order"):
        pb.permutation_importance(formula, X, frame["y"].sort_values())
    expected = pb.partial_dependence(formula, frame, "a", sample_weight="w")
    for weights in frame["w"], frame["w"].set_axis(range(300, 0, -1)):
        assert_same(pb.partial_dependence(formula, X, "a", sample_weight=weights), expected)


def test_the_target_never_reaches_a_function():
    def model(X):
        assert "y" not in X
        return formula(X)

    frame = table(300)[[*FEATURES, "y"]]
    assert list(pb.permutation_importance(model, cut(frame, 100), "y", n_repeats=1).repeats) == FEATURES


def test_unused_columns(short_sample):
    frame = table(300).assign(mail=[f"{k}@example.com" for k in range(300)])
    for X in frame, cut(frame, 7, 200):
        inputs = opened(X, {"y": "y"}, columns=FEATURES)
        (shop,) = survey(inputs.data, [inputs.catalogue.feature("shop", unused=True)])
        assert shop.weights.tolist() == frame["shop"].value_counts(sort=False).tolist()
        drawn = inputs.data.with_unused(inputs.data.draw(150, 1))
        assert list(drawn.unused) == ["w", "shop", "mail"]
        for name, column in drawn.unused.items():
            assert column.values().tolist() == frame[name][drawn.index].tolist()


def test_observed_by_a_column_that_the_model_does_not_use():
    frame, features = table(), ["shop", ("w", "a")]
    found, expected = (
        pb.observed_vs_predicted(pipeline(), X, "y", features) for X in (cut(frame, 400), frame)
    )
    assert_same(found, expected)


def test_the_code_for_missing_is_counted_over_all_rows(short_sample):
    frame = pd.DataFrame({"a": np.where(np.arange(3_000) % 50, np.arange(3_000), -999), "b": 1})
    model = XGBRegressor(missing=-999, n_estimators=3, n_jobs=1).fit(frame, frame["a"] < 0)
    found = pb.partial_dependence(model, cut(frame, 1, 1_500), "a")
    assert_same(found, pb.partial_dependence(model, frame, "a"))
    assert np.isnan(found["a"].grid[0][-1])
    assert found["a"].axes[0].weights[-1] == 60


def test_identifiers_are_left_out():
    frame = table(300)[FEATURES].assign(key=[f"key {k}" for k in range(300)])
    found = pb.partial_dependence(formula, cut(frame, 100), grid=3)
    assert list(found) == FEATURES
    assert "key is left out" in found.notes[0]


def test_columns_that_are_a_multiindex():
    flat = table(300)[["a", "count", "w"]]
    frame = flat.set_axis(pd.MultiIndex.from_tuples([("x", "a"), ("x", "n"), ("w", "")]), axis=1)

    def model(X):
        return X.iloc[:, 0] * X.iloc[:, 1]

    expected = pb.partial_dependence(model, frame, ("x", "a"), sample_weight=("w", ""))
    X = cut(frame, 100)
    for weights in ("w", ""), cut(flat, 100)["w"]:
        found = pb.partial_dependence(model, X, ("x", "a"), sample_weight=weights)
        np.testing.assert_allclose(found["x", "a"].values, expected["x", "a"].values)


def test_the_fingerprint_does_not_depend_on_the_partitions():
    frame = table()[FEATURES]
    assert len({opened(X).data.fingerprint for X in (frame, cut(frame, 1, 450, 890), cut(frame))}) == 1
