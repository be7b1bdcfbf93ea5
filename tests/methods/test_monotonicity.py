import pickle

import dask.dataframe as dd
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor

import paribus as pb
from paribus.engines.trees.engine import TreeEngine
from paribus.methods import row_curves
from tests import oracle

RANDOM = np.random.default_rng(0)
N = 400
X = pd.DataFrame(
    {
        "ltv": RANDOM.integers(20, 60, N) / 50,
        "income": RANDOM.integers(1, 30, N),
        "other": RANDOM.normal(size=N),
    }
)
Y = 4 * X.ltv - X.income / 10 + X.other + RANDOM.normal(size=N)
LABELS = np.where(Y.median() < Y, "bad", "good")
W = RANDOM.integers(0, 4, N).astype(float)
DIRECTIONS = {"ltv": 1, "income": -1}


def booster(**options):
    return lightgbm.LGBMClassifier(n_estimators=8, num_leaves=6, verbose=-1, n_jobs=1, **options)


def check_against_loops(found, predict, table, weights=None, tolerance=1e-9):
    """Trees fitted to `table` cannot tell apart more values than it has."""
    weights = np.ones(len(table)) if weights is None else weights
    for name, check in found.items():
        values = np.unique(table[name].dropna())
        falls = -check.direction * np.diff(oracle.curves(predict, table, [name], [values])[0])[weights > 0]
        violates = falls.max(axis=1) > tolerance
        assert check.exhaustive and check.holds == (not violates.any())
        assert check.violating_rows == violates.sum()
        assert check.share == pytest.approx(np.average(violates, weights=weights[weights > 0]))
        if not check.holds:
            worst = check.worst
            before, after = oracle.curves(
                predict, table.iloc[[worst.row]], [name], [[worst.start, worst.end]]
            )[0, 0]
            assert worst.start < worst.end and weights[worst.row] > 0
            assert worst.change == pytest.approx(after - before, abs=1e-12)
            assert -check.direction * worst.change == pytest.approx(falls.max(), abs=tolerance)


MODELS = {
    "lightgbm": lambda: booster().fit(X, LABELS == "bad"),
    "boosting": lambda: GradientBoostingRegressor(n_estimators=15, random_state=0).fit(X, Y),
    "forest": lambda: RandomForestClassifier(3, random_state=0).fit(X, LABELS),
    "isotonic": lambda: CalibratedClassifierCV(booster(), method="isotonic", cv=2).fit(X, LABELS == "bad"),
    "sigmoid": lambda: CalibratedClassifierCV(booster(), cv=2, ensemble=False).fit(X, LABELS == "bad"),
    "logarithm in front": lambda: make_pipeline(
        make_column_transformer((FunctionTransformer(np.log), ["ltv"]), remainder="passthrough"),
        GradientBoostingRegressor(n_estimators=15, random_state=0),
    ).fit(X, Y),
}


@pytest.mark.parametrize("name", MODELS)
def test_every_row_at_every_step(name, monkeypatch):
    monkeypatch.setattr(row_curves, "HELD_CELLS", 8_000)  # so that the rows come in several pieces
    model = MODELS[name]()
    found = pb.monotonicity(model, X, DIRECTIONS, sample_weight=W)
    check_against_loops(found, oracle.predictor(model), X, W)


def test_a_product_of_tree_models():
    first, second = MODELS["lightgbm"](), MODELS["boosting"]()
    # Whole numbers, or the two models' thresholds would leave steps between the values that the loops try.
    found = pb.monotonicity(pb.combine(np.multiply, first, second), X, {"income": -1})
    check_against_loops(found, lambda t: oracle.predictor(first)(t) * oracle.predictor(second)(t), X)


def test_missing_is_not_a_place_in_the_order():
    gappy = X.assign(ltv=X.ltv.where(X.other < 1))
    model = xgboost.XGBRegressor(n_estimators=10, max_depth=3, n_jobs=1).fit(gappy, Y)
    check_against_loops(
        pb.monotonicity(model, gappy, DIRECTIONS), oracle.predictor(model), gappy, tolerance=5e-6
    )


@pytest.mark.parametrize("engine", ["auto", "predict"])
@pytest.mark.parametrize(
    "model",
    [
        booster(monotone_constraints=[1, -1, 0]),
        xgboost.XGBClassifier(n_estimators=30, monotone_constraints=(1, -1, 0), n_jobs=1),
        CalibratedClassifierCV(booster(monotone_constraints=[1, -1, 0]), method="isotonic", cv=2),
    ],
    ids=["lightgbm", "xgboost", "calibrated"],
)
def test_a_constrained_model_holds(model, engine):
    found = pb.monotonicity(model.fit(X, LABELS == "bad"), X, [1, -1, 0], engine=engine)
    assert found and found.holds and dict(found.share) == {"ltv": 0, "income": 0}
    assert found.worst["ltv"] is None and bool(found.exhaustive) == (engine == "auto")
    mixed = pb.monotonicity(model, X, {"ltv": 1, "income": 1}, engine=engine)
    assert mixed.holds["ltv"] and not mixed.holds and not mixed and not mixed["income"]


def test_one_row_at_one_narrow_step_is_found_even_beyond_the_range_of_x():
    x = np.array([0, 1, 5, 5.0001, 5.0002, 9])
    train = pd.DataFrame({"x": np.tile(x, 2), "flag": np.repeat([0, 1], 6)})
    model = DecisionTreeRegressor().fit(train, [0, 1, 2, 2, 2, 3, 0, 1, 2, 1.999, 2, 3])
    for reach in (9, 0.5):
        table = pd.DataFrame({"x": np.linspace(0, reach, 500), "flag": (np.arange(500) == 321).astype(int)})
        check = pb.monotonicity(model, table, {"x": 1})["x"]
        assert (check.share, check.worst.row, check.exhaustive) == (1 / 500, 321, True)
        assert (check.worst.end, check.worst.change) == pytest.approx((5.00005, -0.001), abs=1e-6)
        assert check.step_shares.tolist().count(1 / 500) == 1 == np.count_nonzero(check.step_shares)
        assert check.verdict == "As x rises, the prediction falls somewhere for 0.2% of the rows."


@pytest.mark.parametrize(
    "function",
    [lambda t: (t.other + t.ltv) - t.ltv, lambda t: (t.other + t.ltv).astype("f4") - t.ltv.astype("f4")],
    ids=["float64", "float32"],
)
def test_rounding_is_not_a_violation(function):
    check = pb.monotonicity(function, X, {"ltv": 1})["ltv"]
    assert (np.diff(oracle.curves(oracle.predictor(function), X, ["ltv"], check.grid)) < 0).any()
    assert (
        check.holds
        and not check.exhaustive
        and "not exhaustive" in repr(check)
        and "not exh" in check.verdict
    )


@pytest.mark.parametrize("slope", [1e-2, 1e-4])
def test_a_slow_slide_is_one_however_large_the_prediction(slope):
    check = pb.monotonicity(lambda t: 1e7 + np.pi - slope * t.ltv * (t.other > 0), X, {"ltv": 1})["ltv"]
    assert check.share == (X.other > 0).mean()
    assert check.worst.change == pytest.approx(-slope * (check.worst.end - check.worst.start), rel=1e-3)


def test_the_fine_grid_covers_the_whole_range():
    top = X.other.max()
    check = pb.monotonicity(lambda t: -np.abs(t.other - top + 0.1), X, {"other": 1})["other"]
    assert check.share == 1 and check.worst.start > top - 0.2


def test_levels_need_an_order():
    worth = {"low": 0.0, "mid": 1.0, "high": 2.0}
    table = X.assign(grade=RANDOM.choice(list(worth), N))

    def model(t):
        return t.grade.map(worth).astype(float) * np.sign(t.other)

    with pytest.raises(ValueError, match="no order"):
        pb.monotonicity(model, table, {"grade": 1})
    given = pb.monotonicity(model, table, {"grade": 1}, grid={"grade": list(worth)})["grade"]
    ordered = table.astype({"grade": pd.CategoricalDtype(list(worth), ordered=True)})
    own = pb.monotonicity(model, ordered, {"grade": 1})["grade"]
    assert given.share == own.share == (X.other < 0).mean() and own.exhaustive
    assert (own.worst.start, own.worst.end, own.worst.change) == ("low", "mid", -1)
    own.plot()


def test_of_several_classes_one_is_named():
    model = LogisticRegression().fit(X, np.digitize(Y, [1, 2.5]))
    with pytest.raises(ValueError, match="as output"):
        pb.monotonicity(model, X, {"ltv": 1})
    assert pb.monotonicity(model, X, {"ltv": 1}, output=2).holds
    assert pb.monotonicity(model, X, {"ltv": 1}, output=0)["ltv"].worst.output == 0


def test_polars_dask_and_a_pickle_give_the_same():
    model = MODELS["lightgbm"]()
    expected = pb.monotonicity(model, X, DIRECTIONS)
    tables = pl.from_pandas(X), dd.from_pandas(X, npartitions=3)
    for found in (
        *(pb.monotonicity(model, t, DIRECTIONS) for t in tables),
        pickle.loads(pickle.dumps(expected)),
    ):
        pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame())
    oracle.assert_close(
        expected["ltv"].mean, oracle.dependence(oracle.predictor(model), X, ["ltv"], expected["ltv"].grid)[0]
    )


def test_a_violation_that_predict_does_not_confirm_is_never_reported(monkeypatch):
    model, curves = booster(monotone_constraints=[1, 0, 0]).fit(X, LABELS == "bad"), TreeEngine.curves

    def with_a_false_dip(self, block, sweeps):
        found = curves(self, block, sweeps)
        if len(block) == N:
            found[0][0, 5, -1] = 0
        return found

    monkeypatch.setattr(TreeEngine, "curves", with_a_false_dip)
    with pytest.raises(RuntimeError, match="For row 5"):
        pb.monotonicity(model, X, {"ltv": 1})


@pytest.mark.parametrize(
    ("directions", "message"),
    [
        ({"ltv": 2}, "1 for increasing"),
        ({"ltv": "up"}, "1 for increasing"),
        ({"ltv": True}, "1 for increasing"),
        ({"ltv": 0}, "nothing to test"),
        ({"lvt": 1}, "Did you mean 'ltv'"),
        (["ltv"], "an entry for each"),
        ("ltv", "an entry for each"),
    ],
)
def test_bad_directions_are_refused(directions, message):
    with pytest.raises(ValueError, match=message):
        pb.monotonicity(lambda t: t.ltv, X, directions)
