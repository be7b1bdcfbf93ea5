import inspect

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn import inspection as stock
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC

import paribus.sklearn as facade
from paribus.data.rows import SAMPLE_ROWS, sample_positions
from paribus.engines.trees.engine import TreeEngine
from paribus.models.sklearn import trees
from paribus.sklearn import PartialDependenceDisplay, partial_dependence, permutation_importance
from tests import oracle

random = np.random.default_rng(0)
X = random.normal(size=(150, 4))
X[:, 3] = X[:, 3].round()
Y = 100 + X[:, 0] * X[:, 1] + X[:, 2] + X[:, 3]
CLASSES = np.array(["a", "b", "c"])[np.digitize(Y, [99.5, 100.5])]
FRAME = pd.DataFrame(
    {
        "a": np.where(np.arange(150) % 9, X[:, 0], np.nan),
        "age": random.integers(18, 90, 150),
        "town": random.choice(np.array(["Cork", "Ayr", np.nan], object), 150),
        "size": pd.Categorical.from_codes(random.integers(0, 3, 150), ["low", "mid", "high"], True),
        "flag": X[:, 1] > 0,
    }
)


@pytest.fixture(scope="module")
def pipeline():
    encode = make_column_transformer((OneHotEncoder(), ["town", "size"]), remainder="passthrough")
    y = Y + FRAME["age"] / 30 + FRAME["town"].isna() + FRAME["size"].cat.codes
    return make_pipeline(encode, HistGradientBoostingRegressor(max_iter=8)).fit(FRAME, y)


def draw(*arguments, **options):
    return PartialDependenceDisplay.from_estimator(*arguments, ax=Figure().add_subplot(), **options)


@pytest.mark.parametrize(
    "name", ["partial_dependence", "permutation_importance", "PartialDependenceDisplay.from_estimator"]
)
def test_signatures(name):
    def parameters(module):
        first, _, rest = name.partition(".")
        function = getattr(getattr(module, first), rest) if rest else getattr(module, first)
        return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]

    assert parameters(facade) == parameters(stock)


@pytest.mark.parametrize("features", [[0], [3], [1, 0], [2, 0, 3]], ids=str)
@pytest.mark.parametrize(
    ("model", "y", "response"),
    [
        (GradientBoostingRegressor(n_estimators=5), Y, "auto"),
        (GradientBoostingClassifier(n_estimators=5), CLASSES, "auto"),
        (GradientBoostingClassifier(n_estimators=5), Y > 100, "decision_function"),
        (RandomForestClassifier(3), CLASSES, "predict_proba"),
        (LinearRegression(), np.column_stack([Y, X[:, 0]]), "auto"),
        (LogisticRegression(), CLASSES, "decision_function"),
        (SVC(), Y > 100, "auto"),
    ],
)
def test_equals_scikit_learns_brute(model, y, response, features):
    model.fit(X, y)
    options = {"grid_resolution": 4, "response_method": response, "sample_weight": np.arange(150)}
    expected = stock.partial_dependence(model, X, features, method="brute", kind="both", **options)
    for kind in ("both", "average"):
        found = partial_dependence(model, X, features, kind=kind, **options)
        for key in found.keys() - {"grid_values"}:
            np.testing.assert_allclose(found[key], expected[key], atol=1e-10, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("percentiles", [(0.05, 0.95), (0, 1), (0.3, 0.31)])
def test_grids_and_deciles_are_scikit_learns_to_the_last_bit(dtype, percentiles):
    table, model = X.astype(dtype), LinearRegression().fit(X, Y)
    options = {"features": [0, 3], "percentiles": percentiles, "grid_resolution": 20}
    found = draw(model, table, **options)
    expected = stock.PartialDependenceDisplay.from_estimator(model, table, ax=Figure().gca(), **options)
    for ours, theirs in zip(found.pd_results, expected.pd_results, strict=True):
        np.testing.assert_array_equal(ours.grid_values[0], theirs.grid_values[0], strict=True)
    np.testing.assert_array_equal(list(found.deciles.values()), list(expected.deciles.values()))


def test_recursion_is_the_exact_curve_on_the_link_scale():
    model = HistGradientBoostingRegressor(loss="poisson", max_iter=10).fit(X, Y)
    subgroup = X[X[:, 1] > 0]
    found = partial_dependence(model, subgroup, 0, method="recursion", grid_resolution=5)
    expected = oracle.dependence(lambda t: np.log(model.predict(t))[None], subgroup, [0], found.grid_values)
    oracle.assert_close(found.average, expected)


def test_a_category_after_numbers_does_not_move_the_slope():
    frame = FRAME[["size"]].assign(a=X[:, 0], b=X[:, 1])[["a", "b", "size"]]
    model = HistGradientBoostingRegressor(max_iter=30).fit(frame, 10 * frame["a"])
    a, b = (np.ptp(partial_dependence(model, frame, name).average) for name in "ab")
    assert a > 20 > 1 > b


@pytest.mark.parametrize(
    ("features", "custom", "grid"),
    [
        ("town", None, ["Ayr", "Cork", None]),
        ("size", None, ["low", "mid", "high"]),
        ("flag", None, [False, True]),
        ("age", {1: [20.5, 40]}, [20.5, 40]),
        (0, {"a": [1, np.nan, -1]}, [1, np.nan, -1]),
    ],
)
def test_columns_of_every_kind(pipeline, features, custom, grid):
    found = partial_dependence(pipeline, FRAME, features, custom_values=custom)
    np.testing.assert_equal(found.grid_values[0].tolist(), grid)
    name = features or "a"
    values = [np.nan if value is None else value for value in grid]
    oracle.assert_close(found.average, oracle.dependence(oracle.predictor(pipeline), FRAME, [name], [values]))


@pytest.mark.parametrize(
    ("column", "low", "high"),
    [
        (np.arange(150) // 3, 2, 47),
        (np.where(np.arange(150) < 146, 0, np.arange(150.0) - 145), 0, 4),
        (np.arange(150) * 1e-14, 7e-14, 142e-14),
        (np.where(np.arange(150) < 120, np.arange(150), np.resize([np.nan, np.inf], 150)), 5.7, 113.3),
    ],
    ids=["integers", "nearly all zero", "tiny", "missing and infinite"],
)
def test_grids_that_scikit_learn_refuses_or_spoils(column, low, high):
    (grid,) = partial_dependence(
        lambda t: np.zeros(len(t)), column[:, None], 0, grid_resolution=4
    ).grid_values
    assert grid.dtype == column.dtype
    assert len(np.unique(grid)) == 4
    np.testing.assert_allclose(grid[[0, -1]], [low, high], rtol=0.08)


def test_other_containers_and_column_orders():
    import dask.dataframe as dd

    frame = pd.DataFrame(X, columns=list("abcd"))
    model = GradientBoostingRegressor(n_estimators=5).fit(frame, Y)
    expected = partial_dependence(model, frame, "a", kind="both")
    for table in (pl.from_pandas(frame), frame[list("dcba")], dd.from_pandas(frame, 3)):
        oracle.assert_close(
            partial_dependence(model, table, "a", kind="both").individual, expected.individual
        )
    model.fit(X, Y)
    for table in (sparse.csr_array(X), X.tolist(), pd.DataFrame(X, columns=[3, 2, 1, 0])):
        oracle.assert_close(
            partial_dependence(model, table, 0).average, partial_dependence(model, X, 0).average
        )


def test_a_long_dask_frame_keeps_its_rare_values_and_says_what_is_sampled():
    import dask.dataframe as dd

    rows = SAMPLE_ROWS + 100
    frame = pd.DataFrame({"count": np.arange(rows) % 2, "town": "Ayr"})
    frame.loc[np.setdiff1d(np.arange(rows), sample_positions(rows, SAMPLE_ROWS, 0))[0]] = 7, "Cork"
    table, model = dd.from_pandas(frame, 2), lambda t: t["count"]
    found = partial_dependence(model, table, ["count", "town"])
    assert [grid.tolist() for grid in found.grid_values] == [[0, 1, 7], ["Ayr", "Cork"]]
    assert permutation_importance(model, table, frame["count"], n_repeats=1).sampled_rows == SAMPLE_ROWS


def test_an_unfitted_model_raises_scikit_learns_error():
    with pytest.raises(NotFittedError):
        partial_dependence(LinearRegression(), X, 0)


def test_the_display_reads_the_model_once_and_asks_the_engine_once(monkeypatch):
    calls, sums, read = [], TreeEngine.sums, trees.READERS["GradientBoostingRegressor"]
    monkeypatch.setitem(trees.READERS, "GradientBoostingRegressor", lambda m: calls.append("read") or read(m))
    monkeypatch.setattr(TreeEngine, "sums", lambda *arguments: calls.append("sum") or sums(*arguments))
    model = GradientBoostingRegressor(n_estimators=5).fit(X, Y)
    display = draw(model, X, ["a", 1, ("a", "c")], feature_names=list("abcd"), custom_values={"b": [0, 1]})
    assert calls == ["read", "sum", "sum"]  # first on the few rows of the check
    assert isinstance(display, stock.PartialDependenceDisplay)
    assert display.lines_[0, 1].get_xdata().tolist() == [0, 1]
    assert display.contours_[0, 2] is not None


@pytest.mark.parametrize("kind", ["average", "both"])
def test_the_display_draws_every_kind_of_column_and_pair(pipeline, kind):
    pairs = [("a", "age"), ("age", "town"), ("town", "size")]
    state = np.random.get_state()[1].copy(), np.random.get_state()[2]  # noqa: NPY002
    display = draw(pipeline, FRAME, [*FRAME, *pairs], kind=kind, subsample=5, n_cols=8)
    display.figure_.draw_without_rendering()
    np.testing.assert_equal(np.random.get_state()[1:3], state)  # noqa: NPY002
    assert [label.get_text() for label in display.axes_[0, 2].get_xticklabels()] == ["Ayr", "Cork", "missing"]
    assert display.contours_[0, 5] is not None
    assert display.heatmaps_[0, 6].get_array().shape == (10, 3)


def test_the_display_draws_dates():
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=150)})
    display = draw(lambda t: t["day"].dt.month, frame, ["day"])
    display.figure_.draw_without_rendering()
    assert display.lines_[0, 0].get_ydata()[[0, -1]].tolist() == [1, 5]


def test_the_display_draws_local_times_and_durations_in_days():
    moments = pd.date_range("2024-01-01", periods=3, freq="12h", tz="Asia/Tokyo")
    frame = pd.DataFrame({"at": moments, "wait": moments - moments[0]})
    display = draw(lambda t: t["at"].dt.hour, frame, ["at", "wait"])
    assert display.lines_[0, 0].get_xdata()[0] == np.datetime64("2024-01-01T00:00")
    assert display.lines_[0, 1].get_xdata().tolist() == [0, 0.5, 1]
    assert display.axes_[0, 1].get_xlabel() == "wait (days)"


@pytest.mark.parametrize("centered", [False, True])
@pytest.mark.parametrize("level", [0, 100])
def test_a_flat_surface_is_drawn_and_the_curves_beside_it_are_in_view(level, centered):
    display = draw(
        lambda t: level + t[:, 0] - X[:, 0].mean(), X, [0, (1, 2)], grid_resolution=4, centered=centered
    )
    low, high = display.axes_[0, 0].get_ylim()
    curve = display.lines_[0, 0].get_ydata()
    assert low < curve.min() < curve.max() < high < low + 4 * np.ptp(curve)
    assert display.contours_[0, 1] is not None


def test_dollars_in_the_data_stay_text():
    frame = pd.DataFrame({"$a^$": ["$1_$2", "missing", None]})
    display = draw(lambda t: t["$a^$"].isna(), frame, [0])
    display.figure_.draw_without_rendering()  # as mathtext, either would raise
    labels = [label.get_text() for label in display.axes_[0, 0].get_xticklabels()]
    assert labels == [r"\$1_\$2", "missing", "(missing)"]


def test_the_target_is_a_class():
    model = LogisticRegression().fit(X, CLASSES)
    line = draw(model, X, [2], target="c").lines_[0, 0]
    oracle.assert_close(line.get_ydata(), partial_dependence(model, X, 2).average[2])
    for target in (None, "d", 0):
        with pytest.raises(ValueError, match=f"target is {target!r}"):
            draw(model, X, [2], target=target)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": "x9"}, "Did you mean"),
        ({"features": -1}, r"position in \[0, 3\]"),
        ({"features": [0, 0]}, "none twice"),
        ({"custom_values": {"age": [1]}}, "custom_values: 'age' is not in"),
        ({"custom_values": {0: [[1]]}}, "flat list"),
        ({"categorical_features": [True]}, "mask of 1"),
        ({"response_method": "decision_function"}, "no decision function"),
        ({"response_method": "predict_proba", "method": "recursion"}, "must be 'decision_function'"),
        ({"kind": "all"}, "kind is 'all'"),
        ({"grid_resolution": 1}, "grid_resolution is 1"),
        ({"features": [0, 1], "custom_values": dict.fromkeys([0, 1], range(3_000))}, "over the limit"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        partial_dependence(RandomForestClassifier(2).fit(X, CLASSES), X, **{"features": 0, **options})


@pytest.mark.parametrize("labels", [("no", "yes"), (0, 1), (False, True)])
@pytest.mark.parametrize("response_method", ["predict_proba", "decision_function"])
def test_either_of_two_classes_can_be_the_target(labels, response_method):
    model = LogisticRegression().fit(X, np.where(X[:, 0] > 0, labels[1], labels[0]))
    answers = {
        "predict_proba": model.predict_proba,
        "decision_function": lambda t: model.decision_function(t)[:, None] * [-1, 1],
    }
    for number, target in enumerate(labels):
        options = {"target": target, "response_method": response_method, "kind": "both"}
        (result,) = draw(model, X, [0], grid_resolution=4, **options).pd_results
        expected = oracle.curves(answers[response_method], X, [0], result.grid_values)[number]
        oracle.assert_close(result.individual[0], expected)
        oracle.assert_close(result.average[0], expected.mean(axis=0))


def test_centring_a_surface_subtracts_one_constant():
    grid = {0: [1.0, 2.0], 1: [3.0, 5.0]}
    options = {"custom_values": grid, "categorical_features": [0, 1], "centered": True}
    display = draw(lambda t: t[:, 0] + 10 * t[:, 1], X, [(0, 1)], **options)
    oracle.assert_close(display.heatmaps_[0, 0].get_array().data, np.array([[0, 20], [1, 21]]))
    oracle.assert_close(display.pd_results[0].average[0], np.array([[31, 51], [32, 52]]))
    display.plot(ax=Figure().subplots(), centered=True)
    oracle.assert_close(display.heatmaps_[0, 0].get_array().data, np.array([[0, 20], [1, 21]]))


def test_centring_keeps_both_effects_in_contours():
    grid = {0: [1.0, 2.0], 1: [3.0, 5.0]}
    display = draw(lambda t: t[:, 0] * t[:, 1], X, [(0, 1)], custom_values=grid, centered=True)
    contours = display.contours_[0, 0]
    assert (contours.zmin, contours.zmax) == pytest.approx((0, 2 * 5 - 1 * 3))
