import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import LinearSVC

import paribus as pb
from benchmarks import observed_coverage
from paribus.data import rows as data_rows
from tests import oracle

RANDOM = np.random.default_rng(0)
N = 1_500
X = pd.DataFrame(
    {
        "age": RANDOM.integers(18, 90, N),
        "power": RANDOM.lognormal(size=N),
        "year": RANDOM.choice([2023, 2024], N),
        "area": RANDOM.choice(["A", "B", "C"], N),
        "email": [f"person{number}@example.com" for number in range(N)],
    }
)
USED = ["age", "power"]
W = RANDOM.uniform(0.1, 2, N)
Y = X.age / 10 + X.power + (X.year - 2023) + RANDOM.normal(size=N)
TREES = GradientBoostingRegressor(n_estimators=20, random_state=0).fit(X[USED], Y)
PREDICTED = TREES.predict(X[USED])


def check_cell(bins, cell, rows, y=Y, predicted=PREDICTED, output=0):
    rows = np.asarray(rows)
    assert bins.row_counts[cell] == rows.sum()
    observed, expected = (np.average(np.asarray(values)[rows], weights=W[rows]) for values in (y, predicted))
    found = bins.exposure, bins.observed[output], bins.predicted[output], bins.ratio[output]
    np.testing.assert_allclose(
        [values[cell] for values in found], [W[rows].sum(), observed, expected, observed / expected]
    )


@pytest.mark.parametrize("table", [X, pl.from_pandas(X)], ids=["pandas", "polars"])
@pytest.mark.parametrize("engine", ["auto", "predict"])
def test_unused_columns_pairs_and_given_edges(table, engine):
    edges = [18, 21, 25, 40, 100]
    found = pb.observed_vs_predicted(
        TREES,
        table,
        Y.to_numpy(),
        ["year", ("age", "area")],
        bins={"age": edges},
        sample_weight=W,
        engine=engine,
    )
    for place, year in enumerate(found["year"].grid[0]):
        check_cell(found["year"], place, X.year == year)
    np.testing.assert_allclose(found["year"].partial_dependence, np.average(PREDICTED, weights=W))
    pair, bands = found["age", "area"], pd.cut(X.age, edges, include_lowest=True).cat.codes
    assert pair.edges[0].tolist() == edges and pair.edges[1] is None
    assert pair.bin_names == (("18 to 21", "22 to 25", "26 to 40", "41 to 100"), ("A", "B", "C"))
    curve = oracle.dependence(oracle.predictor(TREES), X[USED], ["age"], pair.grid[:1], W)
    for band in range(4):
        for place, area in enumerate("ABC"):
            check_cell(pair, (band, place), (bands == band) & (X.area == area))
            assert pair.partial_dependence[0, band, place] == pytest.approx(curve[0, band])
    frame = found.to_frame().query("bin == '22 to 25' and grid_2 == 'B'")
    rows = ((bands == 1) & (X.area == "B")).sum()
    assert frame[["left_edge", "right_edge", "rows", "ratio"]].values.tolist() == [
        [21, 25, rows, pair.ratio[0, 1, 1]]
    ]
    assert b"example.com" not in pickle.dumps(found)


def test_a_dask_frame_gives_the_same():
    table, features = X.assign(y=Y, w=W), ["year", ("age", "area"), "prediction"]
    expected, found = (
        pb.observed_vs_predicted(
            TREES, one, "y", features, bins={"age": [20, 40, 80]}, sample_weight="w", by="area"
        )
        for one in (table, dd.from_pandas(table, npartitions=3))
    )
    pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame())


def test_a_pair_of_used_features_has_its_surface():
    pair = pb.observed_vs_predicted(TREES, X, Y, ("power", "age"), bins=3)["power", "age"]
    expected = oracle.dependence(oracle.predictor(TREES), X[USED], ["power", "age"], pair.grid)
    oracle.assert_close(pair.partial_dependence, expected)


def test_rows_beyond_the_edges_are_left_out_and_missing_has_a_bin():
    gappy = X.assign(share=np.where(X.area == "A", np.nan, X.age / 100).astype(np.float32))
    bins = pb.observed_vs_predicted(TREES, gappy, Y, "share", bins=[0.3, 0.4, 0.405, 0.6], sample_weight=W)[
        "share"
    ]
    present = X.area != "A"
    check_cell(bins, 0, present & X.age.between(30, 40))
    check_cell(bins, 2, present & X.age.between(41, 60))
    check_cell(bins, 3, ~present)
    assert bins.row_counts[1] == 0 and np.isnan(bins.observed[0, 1])
    assert f"left out: {(present & ~X.age.between(30, 60)).sum():,}" in bins.notes[-1]


def test_open_edges_dates_and_an_earlier_result():
    dated = X.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(X.age, "D"))
    edges = {"age": [-np.inf, 30, np.inf], "day": ["2024-01-01", "2024-02-01", "2025-01-01"]}
    found = pb.observed_vs_predicted(TREES, dated, Y, ["age", "day", "power"], bins=edges, sample_weight=W)
    assert found["age"].bin_names == (("up to 30", "over 30"),)
    check_cell(found["age"], 1, X.age > 30)
    check_cell(found["day"], 0, X.age <= 31)
    later = pb.observed_vs_predicted(TREES, dated[:300], Y[:300], ["power", "day"], bins=found)
    assert all(np.array_equal(later[name].edges, found[name].edges) for name in later)
    assert len(found.to_frame()) == 24
    found.plot()


def test_the_outer_edges_of_a_long_table_hold_every_row(monkeypatch):
    monkeypatch.setattr(data_rows, "SAMPLE_ROWS", 1_100)
    outlying = X.assign(size=X.power)
    unsampled = np.setdiff1d(np.arange(N), data_rows.sample_positions(N, 1_100, 0))[:2]
    outlying.loc[unsampled, "size"] = [-5, 500]
    assert pb.observed_vs_predicted(TREES, outlying, Y, "size")["size"].edges[[0, -1]].tolist() == [-5, 500]


def test_along_the_prediction():
    found = pb.observed_vs_predicted(
        TREES, X, Y, ["prediction", ("prediction", "year")], bins=5, sample_weight=W
    )
    bins = found["prediction"]
    places = np.searchsorted(bins.edges[1:-1], PREDICTED)
    for place in range(5):
        check_cell(bins, place, places == place)
        check_cell(found["prediction", "year"], (place, 1), (places == place) & (X.year == 2024))
    assert np.isnan(bins.partial_dependence).all()


@pytest.mark.parametrize("edges", [None, [0, 0.1, 0.3, 0.6, 0.7, 1]])
def test_rounding_does_not_part_equal_predictions(edges):
    forest = RandomForestClassifier(10, random_state=0).fit(X[USED], Y > 7)
    votes = np.rint(10 * forest.predict_proba(X[USED])[:, 1])
    bins = pb.observed_vs_predicted(forest, X, Y > 7, "prediction", bins=edges)["prediction"]
    tops = np.unique(votes) if edges is None else [1, 3, 6, 7, 10]
    assert bins.row_counts.cumsum().tolist() == [(votes <= top).sum() for top in tops]


def test_each_class_is_binned_along_its_own_probability():
    labels = pd.cut(Y, 3, labels=["low", "mid", "top"]).astype(str)
    model = LogisticRegression(max_iter=500).fit(X[USED], labels)
    found = pb.observed_vs_predicted(model, X, labels, "prediction", bins=[0, 0.2, 1], sample_weight=W)
    for label, chances in zip(model.classes_, model.predict_proba(X[USED]).T, strict=True):
        bins = found[f"prediction of {label}"]
        assert bins.outputs == (label,)
        check_cell(bins, 0, chances <= 0.2, labels == label, chances)
    assert len(found.plot(output="mid").axes) < len(found.plot().axes)


def test_groups_and_samples_see_unused_columns():
    found = pb.observed_vs_predicted(TREES, X, Y, "year", by="area", sample_weight=W)["year"]
    check_cell(found.groups["B"], 1, (X.year == 2024) & (X.area == "B"))
    assert pb.observed_vs_predicted(TREES, X, Y, "year", sample=200)["year"].row_counts.sum() == 200


@pytest.mark.parametrize("level", [0.1, 0.9])
def test_a_quantile_model_is_judged_by_coverage(level):
    model = GradientBoostingRegressor(loss="quantile", alpha=level, n_estimators=30).fit(X[USED], Y)
    bins = pb.observed_vs_predicted(model, X, Y, "year", sample_weight=W)["year"]
    check_cell(bins, 0, X.year == 2023, model.predict(X[USED]) >= Y, np.full(N, level))
    assert bins.provenance.quantity == "coverage"
    assert bins.lower[0, 0] > level > bins.upper[0, 1]  # the year that it does not know of


@pytest.mark.parametrize("argument", ["exposure", "offset"])
def test_a_model_fitted_with_an_exposure_asks_for_it(argument):
    claims = np.random.default_rng(1).poisson(0.3 * W)
    given = {"exposure": W} if argument == "exposure" else {"offset": np.log(W)}
    model = smf.glm("claims ~ age", X.assign(claims=claims), family=sm.families.Poisson(), **given).fit()
    with pytest.raises(ValueError, match=r"offset=.*sample_weight"):
        pb.observed_vs_predicted(model, X[USED], claims, "age")
    for y, options in ((claims, {"offset": np.log(W)}), (claims / W, {"sample_weight": W})):
        bins = pb.observed_vs_predicted(model, X[USED], y, "age", bins=1, **options)["age"]
        assert bins.ratio[0, 0] == pytest.approx(1)


@pytest.mark.parametrize(
    "outcome",
    [observed_coverage.claim_frequency, observed_coverage.pure_premium, observed_coverage.rare_events],
)
@pytest.mark.parametrize("rows_a_bin", [30, 100])
def test_intervals_of_rare_outcomes_cover_and_stay_in_range(outcome, rows_a_bin):
    lower, predicted, upper = observed_coverage.simulate(outcome, rows_a_bin, repeats=20)
    assert observed_coverage.coverage(lower, predicted, upper) >= 0.93
    assert (lower >= 0).all() and (lower < upper).all()
    assert outcome is not observed_coverage.rare_events or (upper <= 1).all()


def test_intervals_follow_noise_that_differs_between_bins():
    lower, predicted, upper = observed_coverage.simulate(
        observed_coverage.noise_that_grows_twentyfold, 300, 20
    )
    assert 0.93 <= observed_coverage.coverage(lower, predicted, upper) <= 0.99
    widths = (upper - lower).mean(axis=0)
    assert widths[-1] > 5 * widths[0]


@pytest.mark.parametrize("origin", [0, 1e9])
def test_with_even_noise_the_interval_is_near_students(origin):
    model = LinearRegression().fit(X[USED], Y + origin)
    bins, residuals = (
        pb.observed_vs_predicted(model, X, Y + origin, "area")["area"],
        Y + origin - model.predict(X[USED]),
    )
    for place, area in enumerate("ABC"):
        low, high = stats.ttest_1samp(residuals[X.area == area], 0).confidence_interval()
        assert bins.upper[0, place] - bins.lower[0, place] == pytest.approx(high - low, rel=0.06)


def test_the_interval_of_a_plain_share_lies_within_clopper_and_pearsons():
    y = (np.random.default_rng(2).random(N) < 0.02).astype(int)
    model = LogisticRegression(C=1e-9).fit(X[USED], y)
    bins = pb.observed_vs_predicted(model, X, y, "area")["area"]
    for place, area in enumerate("ABC"):
        low, high = stats.binomtest(y[X.area == area].sum(), (X.area == area).sum()).proportion_ci()
        assert low <= bins.lower[0, place] < 1.15 * low and 0.95 * high < bins.upper[0, place] <= high


@pytest.mark.parametrize(
    ("features", "bins", "message"),
    [
        ("age", [30, 20], "rising"),
        ("age", [30], "two or more"),
        ("age", [20, np.nan], "rising"),
        ("age", ["a", "b"], "do not suit"),
        ("age", 0, "whole number"),
        ("area", {"area": [1, 2]}, "levels"),
        ("age", {"agee": [1, 2]}, "Did you mean 'age'"),
        (["age", "power"], [1, 2], "several features"),
        (("prediction", "prediction"), None, "not a pair"),
        (("email", "power"), 100, "over the limit"),
    ],
)
def test_bad_bins_are_refused(features, bins, message):
    with pytest.raises(ValueError, match=message):
        pb.observed_vs_predicted(TREES, X, Y, features, bins=bins)


def test_scores_are_not_set_beside_shares():
    with pytest.raises(ValueError, match="scores"):
        pb.observed_vs_predicted(LinearSVC().fit(X[USED], Y > 7), X, Y > 7)
