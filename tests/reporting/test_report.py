"""The report's options, its time budget, and what it gives away of X."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import paribus as pb
from paribus.reporting import budget
from tests.reporting.reading import cards_of, charts_of, finding, switching, table

X = table(200)
NUMBERS, Y = X[["dose", "age"]].astype(float), switching(X)
RIDGE = Ridge().fit(NUMBERS, Y)
QUICK = {"grid": 5, "time_budget": None}


def values(report):
    return report.to_frame()["value"].to_numpy(float)


def test_saves_one_page_that_repeats_and_pickles(tmp_path):
    report = pb.report(RIDGE, NUMBERS, Y, **QUICK)
    report.save(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page == pb.report(RIDGE, NUMBERS, Y, **QUICK).to_html()
    assert page == pickle.loads(pickle.dumps(report)).to_html()
    assert all(word in page for word in ("Ridge", "<td>linear</td>", f"paribus {pb.__version__}", "Seed"))


@pytest.mark.parametrize("form", ["frame", "array", "function", "dask"])
def test_y_and_weights_may_be_columns(form):
    weights = np.arange(len(X)) % 3 + 1.0
    expected = pb.report(RIDGE, NUMBERS, Y, sample_weight=weights, **QUICK)
    model, data, y, w = RIDGE, NUMBERS.assign(y=Y, w=weights), "y", "w"
    if form == "array":
        model, data, y, w = Ridge().fit(NUMBERS.to_numpy(), Y), data.to_numpy(), 2, 3
    elif form == "function":
        model = lambda X: RIDGE.predict(X.drop(columns="w"))  # noqa: E731
    elif form == "dask":
        data = dd.from_pandas(data, npartitions=3)
    report = pb.report(model, data, y, sample_weight=w, **QUICK)
    np.testing.assert_allclose(values(report), values(expected), atol=1e-8)


def test_groups_and_chosen_features():
    report = pb.report(switching, X, features=["dose", ("dose", "age")], by="site", **QUICK)
    frame = report.to_frame().query("method == 'partial dependence' and feature == 'dose'")
    north = frame[frame["group"] == "north"]
    expected = [switching(X[X["site"] == "north"].assign(dose=dose)).mean() for dose in north["grid"]]
    assert len(north) == 5
    np.testing.assert_allclose(north["value"], expected)
    cards = cards_of(report)
    assert [card["title"] for card in cards["features"]] == ["dose", "age"]
    assert cards["interactions"][-1]["title"] == "dose × age"


@pytest.fixture
def clock(monkeypatch):
    """Seconds that pass only when a test says so."""
    now = [0.0]
    monkeypatch.setattr(budget, "perf_counter", lambda: now[0])
    return now


@pytest.mark.parametrize(("seconds", "words"), [(60, "sampled rows for"), (3, "left no time for")])
def test_a_slow_model_is_sampled_to_fit_the_budget(clock, seconds, words):
    def slow(X):
        clock[0] += 0.01 + 2e-4 * len(X)
        return switching(X)

    data = table(20_000)
    report = pb.report(slow, data, switching(data), time_budget=seconds)
    assert 0.3 * seconds < clock[0] < 1.25 * seconds
    assert finding(report, words)
    assert all("sample of" in chart["footer"][0] for chart in charts_of(report) if chart["view"] == "pd")


@pytest.mark.parametrize(("per_row", "expected"), [(1e-6, 1_000_000), (1e-4, 50_000), (1.0, 2_000)])
def test_a_fast_engine_gets_all_rows_if_they_fit(clock, per_row, expected):
    def curves(rows):
        clock[0] += 1 + per_row * rows

    allowed = budget.Budget(60)
    allowed.measure_passes(curves, 1_000_000)
    assert allowed.rows_for(budget.Work(0.1, 1e6, 1), 1_000_000) == expected


def test_a_sample_is_stated():
    assert finding(pb.report(RIDGE, NUMBERS, sample=50, **QUICK), "a sample of 50 of 200 rows")


def test_single_rows_can_be_left_out():
    data = X.assign(site=X["site"].mask(X.index == 7, "Lone Farm"))
    groups = np.where(X.index == 9, "Sole Trader", "others")
    shown, hidden = (
        pb.report(switching, data, Y, by=groups, include_rows=include, **QUICK) for include in (True, False)
    )
    for report, expected in ((shown, True), (hidden, False)):
        layers = {layer["type"] for chart in charts_of(report) for layer in chart["layers"]}
        assert ("Traces" in layers, "Scatter" in layers) == (expected, expected)
        for name in ("Lone Farm", "Sole Trader"):
            assert (name in report.to_html(), name.encode() in pickle.dumps(report)) == (expected, expected)


@pytest.mark.parametrize(("rows", "named"), [(60, True), (300, False)])
def test_names_of_rows_are_carried_only_where_they_are_drawn(rows, named):
    names = [f"customer-{number:03}" for number in range(rows)]
    data = table(rows).assign(name=names)
    report = pb.report(switching, data, switching(data), features=["dose", "name"], **QUICK)
    drawn = {name for chart in charts_of(report) for name in chart["y"]["names"]} & set(names)
    page = report.to_html()
    assert {name for name in names if name in page} == drawn
    assert len(drawn) < rows
    assert bool(drawn) == named


def test_a_wide_table_gets_every_view_for_its_main_features():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 34))).add_prefix("x")
    model = Ridge().fit(data, data["x33"] * 5)
    cards = cards_of(pb.report(model, data, **QUICK))["features"]
    assert cards[0]["title"] == "x33"
    assert [len(card["versions"][0]["charts"]) for card in cards] == [4] * 30 + [1] * 4


@pytest.mark.parametrize(
    "option", [{"time_budget": 0}, {"title": 3}, {"include_rows": "no"}, {"grid": [1, 2]}, {"features": "z"}]
)
def test_a_bad_option_is_named(option):
    with pytest.raises((TypeError, ValueError), match=next(iter(option))):
        pb.report(RIDGE, NUMBERS, **option)
