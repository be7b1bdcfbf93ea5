"""By default nothing in the file, drawn or not, shows one row or a count under five."""

import pickle
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import GradientBoostingRegressor

import paribus as pb
from paribus.data.columns import Column
from paribus.diagnostics.strata import stratify
from tests.reporting.reading import charts_of, downloads_of, finding, own_text, review, rows_where

ROWS = 800
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "salary": np.append(RANDOM.lognormal(10.8, 0.5, ROWS - 1).round(), 3_141_592),
        "bonus": np.where(RANDOM.random(ROWS) < 0.8, 0, RANDOM.uniform(1_000, 9_000, ROWS).round(2)),
        "age": np.append(RANDOM.integers(20, 60, ROWS - 3), [87, np.nan, np.nan]),
        "hired": pd.Timestamp("2001-01-01") + pd.to_timedelta(RANDOM.integers(0, 6e8, ROWS), "s"),
        "town": np.append(
            RANDOM.choice(["Ayr", "Bath", "Cork"], ROWS - 3), ["Lone Farm", "Two Oaks", "Two Oaks"]
        ),
    }
).astype({"town": "category"})
GROUPS = np.where(X.index == 9, "Sole Trader", RANDOM.choice(["F", "M"], ROWS))


def pay(X):
    extra = (X["town"] == "Bath") * X["salary"] / 2 + (X["town"] == "Lone Farm") * 1e5
    days = X["hired"].to_numpy().astype("M8[D]").astype(float)
    return X["salary"] + extra + X["bonus"] + 100 * X["age"].fillna(30) + days / 365


Y = pay(X) * np.where(X["salary"] > 90_000, 1.5, 1) + RANDOM.normal(0, 500, ROWS)


@pytest.fixture(scope="module")
def report():
    return pb.report(pay, X, Y, by=GROUPS, time_budget=None)


@cache
def numbers_of(report):
    """With commas read both as thousands and as separators."""
    texts = own_text(report), re.sub(r"(?<=\d),(?=\d{3}\b(?![.,\]]))", "", own_text(report))
    return {float(number) for text in texts for number in re.findall(r"\d+(?:\.\d+)?", text)}


def values_in(report, values):
    """Those of the values that the file holds. A round one can be there by chance."""
    return [value for value in values if value % 50 and value in numbers_of(report)]


def test_no_value_of_a_row_is_in_the_file(report):
    # Among some 10,000 numbers of five digits, a few meet one of 800 salaries by chance.
    decoys = np.mean([len(values_in(report, X["salary"] + shift)) for shift in (-2, -1, 1, 2)])
    assert len(values_in(report, X["salary"])) <= decoys + 3 * np.sqrt(decoys + 1)
    assert not values_in(report, [*np.sort(X["salary"])[[0, 1, -2, -1]], *X["bonus"], *Y])
    assert not any(str(moment) in own_text(report) for moment in X["hired"])
    for name in ("Lone Farm", "Two Oaks", "Sole Trader"):
        assert name.encode() not in pickle.dumps(report)
    ages = report.to_frame().query("feature == 'age' and method in ('partial dependence', 'ALE')")["grid"]
    assert ages.max() < 60


def test_it_is_still_informative(report):
    views = {chart["view"]: chart for chart in charts_of(report) if chart["title"] == "salary"}
    assert set(views) >= {"pd", "observed", "ice", "ale", "shap"}
    assert all("Band" in [layer["type"] for layer in views[view]["layers"]] for view in ("ice", "shap"))
    assert not any(
        layer["type"] in ("Traces", "Scatter") for one in charts_of(report) for layer in one["layers"]
    )
    assert "contains single rows" not in report.to_html()


def test_no_count_is_under_five_nor_any_difference_of_counts(report):
    assert (
        min(height for chart in charts_of(report) for height in chart.get("density", {}).get("heights", [5]))
        >= 5
    )
    lines = downloads_of(report)
    lines["rows"] = lines["rows"].fillna(lines["value"].where(lines["method"] == "distribution"))
    assert lines["weight"].min() >= 5
    for name, counted in lines.dropna(subset="rows").groupby("feature"):
        assert counted["rows"].min() >= 5
        assert counted.query("method == 'observed'")["rows"].sum() == ROWS
        if name in ("salary", "bonus"):
            stated = [rows_where(X, f"{name} is {words}") for words in counted["grid"]]
            assert [rows.sum() for rows in stated] == counted["rows"].tolist()
            # Rows that no stated range tells apart are the fewest that sums and differences can count.
            assert np.unique(stated, axis=1, return_counts=True)[1].min() >= 5
    towns = next(c for c in charts_of(report) if c["title"] == "town" and c["view"] == "pd")["density"][
        "heights"
    ]
    assert sum(towns) == ROWS


def test_rows_are_added_on_request_and_the_page_says_so():
    data = X[["salary", "town"]]
    report = review(lambda X: X["salary"] * (1 + (X["town"] == "Bath")), data, by=GROUPS, include_rows=True)
    assert len(values_in(report, X["salary"])) > 700
    assert all(words in own_text(report) for words in ("Lone Farm", "Sole Trader", '"Traces"', '"Scatter"'))
    assert own_text(report).index("contains single rows") < own_text(report).index("Findings")


@pytest.mark.parametrize("grid", ["exact", "quantile"])
def test_grids_of_the_rows_own_values_need_include_rows(grid):
    numbers = X[["salary", "bonus"]]
    report = review(GradientBoostingRegressor(n_estimators=5).fit(numbers, Y), numbers, grid=grid)
    assert finding(report, "need include_rows=True")
    assert not report.to_frame().query("method == 'partial dependence'")["grid"].astype(float).mod(10).any()


def test_a_violation_in_one_row_does_not_give_it_away():
    def model(X):
        return X["age"].fillna(0) * np.where(X["salary"] > 3e6, -1, 1)

    options = {"monotonic": {"age": 1}, "features": "bonus"}
    assert not re.search(r"\d", review(model, X, **options).findings[0])
    assert "row 799" in review(model, X, include_rows=True, **options).findings[0]


def test_four_rows_give_no_results():
    report = review(pay, X[:4], Y[:4])
    assert finding(report, "fewer than 5 rows")
    assert report.to_frame().empty
    assert "4 rows" not in own_text(report)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.floats(-1e9, 1e9, width=32) | st.sampled_from([0, 1, np.nan, np.inf]), st.integers(1, 9)
        ),
        min_size=5,
        max_size=60,
    ),
    st.sampled_from([np.float32, np.float64]),
    st.booleans(),
)
def test_strata_hold_five_rows_each(runs, dtype, as_levels):
    column = Column("a", np.repeat(*map(np.array, zip(*runs, strict=True))).astype(dtype))
    strata = stratify(column, None, as_levels=as_levels)
    assert np.bincount(strata.assign(column)).tolist() == strata.rows.tolist()
    assert strata.rows.min() >= 5
    assert len(set(strata.names)) == len(strata)
