"""What Paribus must not assume of X and of what accompanies it, in every method."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from xgboost import XGBRegressor

import paribus as pb
import paribus.sklearn as facade
from paribus.data import distributions, grids
from paribus.data.axes import Feature
from paribus.data.columns import Column
from paribus.data.distributions import Distribution, survey
from paribus.data.inputs import open_inputs
from paribus.data.schema import Schema
from tests import oracle

ROWS = 140
random = np.random.default_rng(0)
X = pd.DataFrame({"a": random.integers(-1, 2, ROWS) * 1.0, "b": random.integers(0, 2, ROWS) * 1.0})
Y = X["a"] * 2 + X["b"] + random.normal(size=ROWS) / 10
DAYS = pd.date_range("2024-01-01", periods=ROWS)
INDEXES = {
    "dates": (DAYS, lambda index: index.day_of_week),
    "two levels": (
        pd.MultiIndex.from_arrays([DAYS.month, DAYS.day]),
        lambda index: index.get_level_values(1),
    ),
    "repeated text": (pd.Index(DAYS.day_name()), lambda index: index.str.len()),
    "default": (X.index, lambda index: index % 5),
}
WITH_Y = [pb.permutation_importance, pb.observed_vs_predicted, pb.report]


def opened(table, arguments=None, seed=0, **schema):
    return open_inputs(table, Schema(**schema), arguments or {}, seed=seed)


@pytest.mark.parametrize("name", INDEXES)
@pytest.mark.parametrize("in_a_step", [False, True])
@pytest.mark.parametrize("dtype", [float, object])
def test_every_row_keeps_its_label(name, in_a_step, dtype):
    index, number = INDEXES[name]
    table, own = X.set_axis(index).astype({"b": dtype}), np.asarray(number(index), float)

    def predict(t):
        return (t["a"].to_numpy() + t["b"].to_numpy(float)) * np.asarray(number(t.index))

    model = predict
    if in_a_step:
        step = FunctionTransformer(lambda t: t.assign(a=predict(t))[["a"]])
        model = make_pipeline(step, LinearRegression()).fit(table, predict(table))
    grid = {"a": np.arange(9.0), "b": [0.0, 3.0]}
    effects = pb.ice(model, table, grid=grid, curves=30)
    for key, other in ("a", "b"), ("b", "a"):
        expected = (X[other].to_numpy()[:, None] + grid[key]) * own[:, None]
        oracle.assert_close(effects[key].values[0], expected.mean(axis=0))
        oracle.assert_close(effects[key].individual[0], expected[effects[key].row_indices])
    found = facade.partial_dependence(model, table, "a", custom_values={"a": grid["a"]})
    oracle.assert_close(found.average, effects["a"].values)
    steps = np.diff(pb.ale(model, table, "b")["b"].values[0])
    oracle.assert_close(steps, [own.mean()])
    assert pb.permutation_importance(model, table, predict(table), scoring="r2").baseline == pytest.approx(1)


@pytest.mark.parametrize("idiom", ["join", "loc"])
def test_a_function_may_rely_on_labels_that_are_unique_in_x(idiom):
    def predict(t):
        if idiom == "join":
            return t.join((t["a"] * t["b"]).rename("c"))["c"]
        t.loc[t[t["a"] > 0].index, "b"] = 5.0
        return t["b"]

    table = X.assign(b=random.normal(size=ROWS))
    oracle.check_effects(pb.ice(predict, table, grid=9), lambda t: predict(t).to_numpy()[:, None], table)


@pytest.mark.parametrize("name", ["dates", "two levels", "repeated text", "default"])
@pytest.mark.parametrize("argument", ["y", "sample_weight", "offset", "by"])
def test_labels_in_another_order_are_refused(name, argument):
    table = X.set_axis(INDEXES[name][0])
    values = pd.Series(np.arange(ROWS) % 3 + 1.0, table.index)
    opened(table, {argument: values})
    for reordered in values[::-1], values.to_frame()[::-1]:
        with pytest.raises(ValueError, match=f"{argument} has the index labels of X in another order"):
            opened(table, {argument: reordered})


@pytest.mark.parametrize("method", [*WITH_Y, facade.permutation_importance])
def test_every_method_refuses_a_reordered_target(method):
    with pytest.raises(ValueError, match="another order"):
        method(LinearRegression().fit(X, Y), X, Y.sort_values())


def test_an_unrelated_index_goes_by_position():
    moments = DAYS.tz_localize("UTC")
    pairs = [(X.index * 2, X.index), (DAYS, X.index[::-1]), (moments, moments.tz_convert("Asia/Tokyo"))]
    for ours, theirs in [*pairs, (INDEXES["two levels"][0], X.index)]:
        (target,) = opened(X.set_axis(ours), {"y": Y.set_axis(theirs)}).data.sample.targets
        np.testing.assert_array_equal(target.data, Y)


@pytest.mark.parametrize("method", WITH_Y)
def test_the_target_never_reaches_a_function(method):
    seen = set()

    def predict(t):
        seen.update(t.columns)
        return t["a"] * 2 + t["b"]

    method(predict, X.assign(y=Y, w=1.0), "y", sample_weight="w")
    assert seen == {"a", "b", "w"}  # a function may need its exposure


def test_the_target_is_never_a_feature():
    table = X.assign(y=Y)
    dropping = make_column_transformer(("passthrough", ["a", "b"]))
    for model in lambda t: t["a"], make_pipeline(dropping, LinearRegression()).fit(table, Y):
        assert set(pb.permutation_importance(model, table, "y").mean) == {"a", "b"}
        for method in pb.permutation_importance, pb.observed_vs_predicted:
            with pytest.raises(ValueError, match="'y' is the target"):
                method(model, table, "y", "y")
    with pytest.raises(ValueError, match="2 columns beside the target, and the model was trained on 3"):
        pb.permutation_importance(LinearRegression().fit(table.to_numpy(), Y), table, "y")


def test_a_target_of_several_columns():
    table = X.assign(event=Y > 0, time=Y.abs())
    records = np.rec.fromarrays([Y > 0, Y.abs()], names="event,time")
    for y in ("event", "time"), ["event", "time"], (table["event"], table["time"]), records:
        event, time = opened(table, {"y": y}).data.sample.targets
        np.testing.assert_array_equal(event.values(), Y > 0)
        np.testing.assert_array_equal(time.values(), Y.abs())
    assert opened(table, {"y": ("event", "time")}).data.sample.table.names == ["a", "b"]


def test_columns_that_are_a_multiindex():
    heat, light, wet, y = names = [("heat", "day"), ("light", "day"), ("wet", ""), ("crop", "kg")]
    flat = X.assign(c=np.arange(ROWS) % 4 * 1.0, y=Y)
    whole = flat.set_axis(pd.MultiIndex.from_tuples(names), axis=1)
    table = whole.iloc[:, :3]

    def predict(t):
        return t.iloc[:, 0] * t.iloc[:, 1] + t.iloc[:, 2]

    def assert_same(found, expected):
        pd.testing.assert_frame_equal(*(r.to_frame().select_dtypes("number") for r in (found, expected)))

    for method in pb.partial_dependence, pb.ice, pb.ale, pb.h_statistic, pb.shap_dependence:
        assert_same(method(predict, table), method(predict, flat.iloc[:, :3]))
    for method in pb.partial_dependence, pb.ale, pb.regions, pb.shap_dependence:
        found = method(predict, table, heat)
        assert_same(found, method(predict, flat.iloc[:, :3], "a"))
        found.plot()
    for method in pb.partial_dependence, pb.h_statistic:
        found = method(predict, table, [wet, (heat, light)], sample_weight=light)
        assert_same(found, method(predict, flat.iloc[:, :3], ["c", ("a", "b")], sample_weight="b"))
        found.plot()
    for method in pb.permutation_importance, pb.observed_vs_predicted:
        assert_same(method(predict, whole, y), method(predict, flat, "y"))
        assert_same(method(predict, whole, y, heat), method(predict, flat, "y", "a"))
    assert pb.monotonicity(predict, table, {wet: 1})[wet].holds
    assert facade.partial_dependence(predict, table, [heat, wet]).average.shape == (1, 3, 4)
    facade.PartialDependenceDisplay.from_estimator(predict, table, [heat, (heat, wet)])
    pb.report(predict, whole, y)


@pytest.mark.parametrize(
    "text",
    [
        [f"user{k}@example.com" for k in range(12_000)],
        [f"note {k}" if k % 3 == 0 else "" for k in range(900)],
        pd.Categorical([f"customer {k // 3}" for k in range(4_500)]),
    ],
    ids=["keys", "mostly blank", "three rows each"],
)
def test_identifiers_are_left_out_with_a_note(text):
    rows = np.arange(len(text))
    table, predicted = pd.DataFrame({"a": rows % 7, "town": (rows % 110).astype(str), "id": text}), []

    def predict(t):
        predicted.append(len(t))
        return t["a"] * 1.0

    calls = [(pb.partial_dependence, ()), (pb.ale, ()), (pb.observed_vs_predicted, (table["a"],))]
    for method, y in calls[: 1 if len(text) > 1_000 else None]:
        found = method(predict, table, *y)
        assert list(found) == ["a", "town"]
        assert "id is left out, as an identifier or free text" in found.notes
    assert sum(predicted) < 400 * len(table)
    if len(text) > 10_000:
        with pytest.raises(ValueError, match="'id' has 12,000 levels, over the limit"):
            pb.partial_dependence(predict, table, "id")
    else:
        assert len(pb.partial_dependence(predict, table[:330], "id")["id"].grid[0]) > 100


@pytest.mark.parametrize("engine", ["trees", "predict"])
@pytest.mark.parametrize(("code", "dtype"), [(-999, int), (0, float), (-999.9, np.float32)])
@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, np.array])
def test_the_models_code_for_missing_is_the_missing_point(engine, code, dtype, container):
    gaps = np.arange(ROWS) % 5 == 0
    coded = np.column_stack([np.where(gaps, code, np.arange(ROWS) + 1), X["b"] + 1]).astype(dtype)
    model = XGBRegressor(missing=code, n_estimators=5, n_jobs=1).fit(coded, np.where(gaps, 500, coded[:, 0]))
    tables = [container(values) for values in (coded, np.where(coded == dtype(code), np.nan, coded))]
    for method, y in (pb.partial_dependence, ()), (pb.ale, ()), (pb.observed_vs_predicted, (Y,)):
        found, expected = (method(model, table, *y, 0, engine=engine)[0] for table in tables)
        assert found.notes == expected.notes
        if dtype is not int or method is not pb.partial_dependence:  # whose grid is then of whole numbers
            pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame(), check_dtype=False)
    effect = pb.partial_dependence(model, tables[0], 0, grid=[code, 5], engine=engine)[0]
    np.testing.assert_array_equal(effect.grid[0], [5, np.nan])
    oracle.assert_close(
        effect.values, oracle.dependence(oracle.predictor(model), coded, [0], [[5, code]]), 1e-5
    )
    assert effect.axes[0].weights[-1] == gaps.sum()
    assert facade.partial_dependence(model, tables[0], 0).grid_values[0].min() > 0


@pytest.mark.parametrize("levels", [["north", "south"], ["north", "south", "east", "west"]])
@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
def test_a_column_with_no_known_level_is_refused(library, levels):
    table = X.assign(area=pd.Categorical(np.resize(levels, ROWS)))
    model = {
        "lightgbm": LGBMRegressor(n_estimators=3, verbose=-1),
        "xgboost": XGBRegressor(n_estimators=3, enable_categorical=True),
        "catboost": CatBoostRegressor(5, cat_features=["area"], verbose=0, allow_writing_files=False),
    }[library].fit(table, 9.0 * (table["area"] == "north"))
    with pytest.raises(ValueError, match="'area' holds only levels that the model never saw"):
        pb.partial_dependence(model, table.assign(area=table["area"].str.upper()), "a")
    for level in levels:
        pb.partial_dependence(model, table[table["area"] == level], "a")
    if library != "xgboost":  # which refuses any new level itself
        pb.partial_dependence(model, table.assign(area=["new"] * (ROWS - 2) + levels[:2]), "a")


def test_columns_that_the_model_does_not_use():
    table = X.assign(year=np.arange(ROWS) % 3 + 2020, mail="someone@example.com", y=Y, tags=[[1]] * ROWS)
    inputs = opened(table, {"y": "y"}, columns=["a", "b"])
    assert [feature.name for feature in inputs.catalogue.unused()] == ["year", "mail", "tags"]
    with pytest.raises(ValueError, match="does not use the column 'year'"):
        inputs.catalogue.feature("year")
    year = inputs.catalogue.feature("year", unused=True)
    assert survey(inputs.data, [year])[0].weights.tolist() == [47, 47, 46]
    rows = inputs.data.including([year]).draw(9, 0)
    np.testing.assert_array_equal(rows.column(year).data, table["year"][rows.index])
    rows = inputs.data.with_unused(inputs.data.draw(9, 0))
    assert list(rows.unused) == ["year", "mail"]
    assert b"example.com" not in pickle.dumps(rows)


def test_a_feature_is_surveyed_once(monkeypatch):
    inputs = opened(X)
    first = survey(inputs.data, inputs.catalogue.everything())
    monkeypatch.setattr(distributions, "survey_columns", None)
    assert survey(inputs.data, inputs.catalogue.everything()[::-1]) == first[::-1]


def test_the_fingerprint_follows_the_values_alone():
    def fingerprint(table, seed=0):
        return opened(table, seed=seed).data.fingerprint

    rows = np.arange(1_000)
    table = pd.DataFrame({"a": np.sin(rows), "n": rows % 9, "t": (rows % 3).astype(str)})
    same = [pl.from_pandas(table), table.astype({"n": float, "t": "category"}), table.set_axis(rows + 5)]
    assert {fingerprint(other, 1) for other in same} == {fingerprint(table)}
    changed = [table[::-1], table[1:], table.assign(a=-table["a"]), table.rename(columns={"a": "b"})]
    for column, value in ("a", 0.5), ("n", 77), ("t", "x"):
        changed.append(table.assign(**{column: table[column].mask(rows == 501, value)}))
    assert len({*map(fingerprint, changed), fingerprint(table)}) == len(changed) + 1
    numbers = table[["a", "n"]].to_numpy()
    assert fingerprint(table[["a", "n"]]) == fingerprint(table[["a", "n"]].astype(float))
    assert fingerprint(numbers) == fingerprint(pd.DataFrame(numbers)) != fingerprint(numbers[:, ::-1])


@pytest.mark.parametrize("values", [[0, 1, 2, 3, 4, 100], [0.5, 1.0, 1.25, 80.0], [0, 1, 5_000, 20_000]])
def test_few_values_get_a_bar_each(values):
    table = pd.DataFrame({"a": np.repeat(values, np.arange(len(values)) + 1)})
    edges, weights = pb.partial_dependence(lambda t: t["a"], table)["a"].axes[0].histogram
    np.testing.assert_allclose(((edges[1:] + edges[:-1]) / 2)[weights > 0], values)
    assert weights[weights > 0].tolist() == list(range(1, len(values) + 1))


def test_quantile_points_are_values_that_cut_the_weight_evenly():
    def points(values, count, percentiles=(0, 1)):
        found = Distribution.of(Column("a", values), None)
        return grids.quantile_points(Feature("a", (0,)), found, count, percentiles).data

    skewed = np.arange(1.0, 1_001) ** 3
    np.testing.assert_array_equal(points(skewed, 5), np.array([1, 250, 500, 750, 1_000]) ** 3)
    np.testing.assert_array_equal(points(np.append(skewed, np.nan), 2, None), [10**3, 990**3, np.nan])
    mostly_zero = points(np.append(skewed, np.zeros(30_000)), 10)
    assert (len(mostly_zero), mostly_zero[0], mostly_zero[-1]) == (10, 0, skewed[-1])
