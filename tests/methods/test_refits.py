import pickle

import dask.dataframe as dd
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost
from scipy import stats
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import paribus as pb
from tests import oracle

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(200, 3)), columns=["a", "b", "c"])
Y = X.a * (1 + X.b) + RANDOM.normal(size=200)
LINE = LinearRegression().fit(X, Y)
TREE = DecisionTreeRegressor(max_depth=3, random_state=0).fit(X, Y)


def recorded(model, y, **options):
    """The refits, and the labels of the rows that each was given."""
    seen = []

    def fit(rows, target):
        seen.append(rows.index.to_numpy())
        return clone(model).fit(rows[list(X)], target)

    return pb.refits(model, options.pop("X", X), y, fit=fit, **options), seen


def test_the_band_is_that_of_plain_loops_over_each_half():
    refitted, halves = recorded(TREE, Y, pairs=4)
    effect = pb.partial_dependence(refitted, X, "a", grid=5)["a"]
    oracle.assert_close(effect.values, pb.partial_dependence(TREE, X, "a", grid=5)["a"].values)
    curves = np.array(
        [
            oracle.dependence(oracle.predictor(fit), X.loc[rows], ["a"], effect.grid)
            for fit, rows in zip(refitted.fits, halves, strict=True)
        ]
    )
    oracle.assert_close(effect.replicates, curves)
    for curve, found in [
        (curves, effect),
        (curves - curves[..., :1], effect.relative(effect.grid[0][0], ratio=False)),
    ]:
        a, b = curve[::2], curve[1::2]
        error = np.sqrt(np.mean((a - b) ** 2 / 4, axis=0) + (curve.mean(axis=0) - found.values) ** 2 / 2)
        oracle.assert_close(found.upper, found.values + stats.t.ppf(0.975, 4) * error)
        oracle.assert_close(found.lower, found.values - stats.t.ppf(0.975, 4) * error)
    assert "refits" in effect.interval and "fixed" in effect.interval


def test_ale_and_h_are_repeated_on_each_half():
    refitted, halves = recorded(TREE, Y, pairs=2)
    local, h = pb.ale(refitted, X, "a", bins=4)["a"], pb.h_statistic(refitted, X)
    totals = []
    for fit, rows, found in zip(refitted.fits, halves, local.replicates, strict=True):
        oracle.assert_close(found, oracle.ale(oracle.predictor(fit), X.loc[rows], "a", local.grid[0]))
        totals.append(pb.h_statistic(fit, X.loc[rows]).total[0])
    a, b = np.array(totals[::2]), np.array(totals[1::2])
    assert h.standard_error.total[0] ** 2 == pytest.approx(
        np.mean((a - b) ** 2 / 4) + (np.mean(totals) - h.total[0]) ** 2 / 2
    )
    assert h.total == pytest.approx(pb.h_statistic(TREE, X).total)
    assert 0 <= h.lower.pairwise["b", "a"] < h.pairwise["a", "b"] < h.upper.pairwise["a", "b"]


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas, lambda frame: dd.from_pandas(frame, 3)])
def test_the_refitted_rows_are_known_when_rounded_and_not_when_reordered(container):
    refitted = pb.refits(LINE, X, Y, pairs=2)

    def replicates(model, table):
        return pb.partial_dependence(model, table, "a", grid=[0.0])["a"].replicates

    for same in (X, X.astype("float32"), X.round(7)):
        oracle.assert_close(replicates(refitted, container(same)), replicates(refitted, X), 1e-5)
    fits = iter(refitted.fits)
    fewer = pb.refits(LINE, X[1:], Y[1:], fit=lambda *_: next(fits), pairs=2)
    other = X[::-1].reset_index(drop=True)
    oracle.assert_close(replicates(refitted, container(other)), replicates(fewer, other))


@pytest.mark.parametrize("order", [np.arange(600)[::-1], [0, 2, 1, *range(3, 600)]])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_importance_refuses_the_refitted_rows_in_another_order(order, dtype):
    rows = np.random.default_rng(0).normal(size=(600, 2))
    refitted = pb.refits(Ridge().fit(rows, rows[:, 0]), rows, rows[:, 0], pairs=1)
    with pytest.raises(ValueError, match="in the order that refits got"):
        pb.permutation_importance(refitted, rows[order].astype(dtype), rows[order, 0])


def test_halves_are_complementary_and_stratified():
    label = pd.Series(np.where(np.arange(200) < 6, "rare", "common"))
    _, halves = recorded(LogisticRegression().fit(X, label), label)
    assert len(halves) == 20 and len({tuple(rows) for rows in halves}) == 20
    for first, second in zip(halves[::2], halves[1::2], strict=True):
        assert sorted([*first, *second]) == list(range(200))
        assert (label[first] == "rare").sum() == 3 and len(first) == 100


@pytest.mark.parametrize("model", [LINE, LogisticRegression().fit(X, Y > 0)])
def test_groups_stay_together(model):
    patient = np.arange(200) // 5
    y = Y if model is LINE else Y > 0
    _, halves = recorded(model, "y", X=X.assign(patient=patient, y=y), groups="patient")
    for first, second in zip(halves[::2], halves[1::2], strict=True):
        assert not set(patient[first]) & set(patient[second]) and len(first) == 100


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas])
def test_weights_reach_the_last_step_of_a_pipeline(container):
    frame = X.assign(w=RANDOM.exponential(size=200), y=Y)
    model = make_pipeline(StandardScaler(), Ridge()).fit(X, Y, ridge__sample_weight=frame.w)
    rows = recorded(LINE, Y, pairs=1)[1][0]
    found = pb.refits(model, container(frame), "y", pairs=1, sample_weight="w").fits[0]
    expected = clone(model).fit(X.loc[rows], Y[rows], ridge__sample_weight=frame.w[rows])
    oracle.assert_close(found[-1].coef_, expected[-1].coef_)


@pytest.mark.parametrize(
    ("model", "keyword"),
    [
        (lightgbm.LGBMRegressor(objective="poisson", n_estimators=3, verbose=-1), "init_score"),
        (xgboost.XGBRegressor(objective="count:poisson", n_estimators=3), "base_margin"),
    ],
)
def test_an_offset_reaches_a_booster(model, keyword):
    offset = RANDOM.normal(size=200)
    counts = RANDOM.poisson(np.exp(offset + X.a))
    model.fit(X, counts, **{keyword: offset})
    rows = recorded(LINE, Y, pairs=1)[1][0]
    expected = clone(model).fit(X.loc[rows], counts[rows], **{keyword: offset[rows]})
    found = pb.refits(model, X, counts, pairs=1, offset=offset).fits[0]
    oracle.assert_close(found.predict(X), expected.predict(X), 1e-6)


@pytest.mark.parametrize("y", [["y", "z"], (Y.to_numpy(), X.c.to_numpy())])
def test_several_targets_go_by_name_or_as_arrays(y):
    frame = X.assign(y=Y, z=X.c)
    model = LinearRegression().fit(X, frame[["y", "z"]])
    found, expected = (pb.refits(model, frame, one, pairs=1).fits[0] for one in (y, frame[["y", "z"]]))
    oracle.assert_close(found.coef_, expected.coef_)


def test_refits_depend_on_the_seed_and_not_on_threads():
    forest = RandomForestRegressor(3).fit(X, Y)
    first, same, other = (
        pb.partial_dependence(pb.refits(forest, X, Y, pairs=2, **options), X, "a", grid=3)["a"].upper
        for options in ({"n_jobs": 1}, {"n_jobs": 2}, {"random_state": 1})
    )
    oracle.assert_close(first, same)
    assert (first != other).all()


def test_fits_on_threads_keep_the_configuration_of_scikit_learn():
    with config_context(transform_output="pandas"):
        model = make_pipeline(StandardScaler(), Ridge()).fit(X, Y)
        fits = pb.refits(model, X, Y, pairs=1, n_jobs=2).fits
    assert [fit[-1].feature_names_in_.tolist() for fit in fits] == [list(X)] * 2


def test_refits_nest_with_declare_and_combine_either_way():
    def band(model):
        return pb.partial_dependence(model, X, "a", grid=3)["a"].upper

    def doubled(table):
        return table.assign(a=2 * table["a"])

    line, tree = pb.refits(LINE, X, Y, pairs=2), pb.refits(TREE, X, Y, pairs=2)
    oracle.assert_close(band(pb.combine(np.add, line, line)), 2 * band(line))
    oracle.assert_close(band(pickle.loads(pickle.dumps(line))), band(line))
    oracle.assert_close(band(pb.refits(LINE.predict, X, Y, pairs=2)), band(line))
    oracle.assert_close(band(pb.refits([LINE, TREE], X, Y, pairs=2)), band([line, tree]))
    oracle.assert_close(
        band(pb.refits(pb.combine(np.add, LINE, TREE), X, Y, pairs=2)), band(pb.combine(np.add, line, tree))
    )
    prepared = LinearRegression().fit(doubled(X), Y)
    oracle.assert_close(band(pb.refits(pb.declare(prepared, prepare=doubled), X, Y, pairs=2)), band(line))
    oracle.assert_close(
        band(pb.declare(pb.refits(prepared, doubled(X), Y, pairs=2), prepare=doubled)), band(line)
    )


@pytest.mark.parametrize("other", [X[:1], X[:60] + 1])
@pytest.mark.parametrize("options", [{}, {"by": "g"}, {"sample": 30}, {"tolerance": 0.1}])
def test_any_table_and_option_gets_a_band(other, options):
    other = other.assign(g=np.arange(len(other)) % 2)
    effects = pb.ice(pb.refits(LINE, X, Y, pairs=3), other, ["a", ("a", "b")], grid=3, **options)
    for effect in [*effects.values(), *effects["a"].groups.values()]:
        assert (effect.lower < effect.values).all() and (effect.values < effect.upper).all()
    assert ("rows of X" in effects.interval) == (len(other) == 1)


def test_bands_of_probabilities_stay_probabilities():
    label = np.digitize(Y, [-2.5, 2.5])
    refitted = pb.refits(LogisticRegression().fit(X, label), X, label, pairs=3)
    effect = pb.partial_dependence(refitted, X, "a", grid=[-6, 0, 6])["a"]
    assert effect.lower.min() > 0 and effect.upper.max() < 1
    oracle.assert_close(effect.replicates.sum(axis=1), np.ones((6, 3)))


def test_a_covariance_gives_the_intervals_of_the_coefficients():
    frame = X.assign(area=RANDOM.choice(list("ABC"), 200), y=RANDOM.poisson(np.exp(X.a / 2)))
    fitted = smf.glm("y ~ a + area", frame, family=sm.families.Poisson()).fit()
    for refitted in (pb.refits(fitted), pb.refits(fitted, frame, "y")):
        area = pb.partial_dependence(refitted, frame, "area").relative({"area": "A"})["area"]
        expected = np.exp(fitted.conf_int().loc[["area[T.B]", "area[T.C]"]].to_numpy())
        oracle.assert_close(np.column_stack([area.lower[0, 1:], area.upper[0, 1:]]), expected, 1e-6)
        assert "coefficients" in area.interval


def test_a_list_of_models_gives_their_mean_and_range():
    folds = [clone(TREE).fit(X[k::3], Y[k::3]) for k in range(3)]
    for method, options in [
        (pb.partial_dependence, {"grid": 4}),
        (pb.ice, {"grid": 4}),
        (pb.ale, {"bins": 4}),
    ]:
        effect = method(folds, X, "a", **options)["a"]
        each = np.array([method(fold, X, "a", **options)["a"].values for fold in folds])
        oracle.assert_close(
            [effect.lower, effect.values, effect.upper], [each.min(0), each.mean(0), each.max(0)]
        )
        assert effect.standard_error is None and "range over 3 models" in effect.interval
    totals = [pb.h_statistic(fold, X).total[0] for fold in folds]
    assert pb.h_statistic(folds, X).upper.total[0] == pytest.approx(max(totals))


def test_a_failed_fit_is_named():
    calls = []

    def fit(rows, y):
        calls.append(None)
        return clone(LINE).fit(rows, y) if len(calls) != 4 else 1 / 0

    with pytest.raises(ValueError, match=r"half B of pair 2 \(fit 4 of 20\) failed: ZeroDivisionError"):
        pb.refits(LINE, X, Y, fit=fit)


def test_a_level_that_a_half_lacks_is_explained():
    frame = X.assign(kind=["rare"] + ["common"] * 199)
    encode = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    refitted = pb.refits(make_pipeline(encode, Ridge()).fit(frame, Y), frame, Y, pairs=1)
    with pytest.raises(ValueError, match=r"(?s)half . of pair 1.*rare level"):
        pb.partial_dependence(refitted, frame)


ONE_RARE = np.arange(200) == 0
CALIBRATED = CalibratedClassifierCV(FrozenEstimator(LogisticRegression().fit(X, Y > 0))).fit(X, Y > 0)


@pytest.mark.parametrize(
    ("model", "y", "options", "message"),
    [
        (LinearRegression(), Y, {}, "fit"),
        (lambda table: table["a"], Y, {}, "cannot be cloned; pass fit="),
        (LINE, None, {}, "Pass the X and y"),
        (LINE, Y[::-1], {}, "another order"),
        (LINE, Y, {"pairs": 0}, "pairs is 0"),
        (LINE, Y, {"pairs": 10**6}, "over the limit"),
        (LINE, Y, {"groups": Y > 0}, "2 groups"),
        (LINE, Y, {"groups": [1, 2]}, "groups has 2 values"),
        (LINE, Y, {"offset": Y}, "takes no offset"),
        (LINE, Y, {"sample_weight": Y**2, "fit": lambda X, y: LINE}, "fit takes no sample_weight"),
        (LINE, Y, {"fit": lambda X, y: None}, "returned None"),
        (LINE, Y, {"fit": lambda X, y: Ridge().fit(X[["a"]], y)}, "the model has"),
        (KNeighborsRegressor().fit(X, Y), Y, {"sample_weight": Y**2}, "takes no sample_weight"),
        (LogisticRegression().fit(X, ONE_RARE), ONE_RARE, {}, "class True in fewer than two"),
        (CALIBRATED, Y > 0, {}, "frozen"),
        (pb.combine(np.multiply, LINE, Ridge().fit(X, X.c + 5)), Y, {}, "not fitted to this y"),
    ],
)
def test_refusals(model, y, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pb.refits(model, X, y, **options)


def test_a_search_over_a_forest_is_refitted_with_its_weights():
    table, weights = np.random.default_rng(0).uniform(size=(60, 2)), np.arange(60) % 2
    target = np.where(weights, 1.0, 100.0)
    search = GridSearchCV(RandomForestRegressor(2, random_state=0), {"max_depth": [1]}, cv=2)
    search.fit(table, target, sample_weight=weights)
    refitted = pb.refits(search, table, target, sample_weight=weights, pairs=1)
    np.testing.assert_allclose([fit.predict(table) for fit in refitted.fits], 1)
