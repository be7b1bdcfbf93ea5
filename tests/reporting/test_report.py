"""The report's options, its time budget, and what it gives away of X."""

import pickle
import re
from datetime import date

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier

import paribus as pb
from paribus.methods import study
from paribus.reporting import budget
from tests.reporting.reading import cards_of, charts_of, finding, switching, table

X = table(200)
NUMBERS, Y = X[["dose", "age"]].astype(float), switching(X)
RIDGE = Ridge().fit(NUMBERS, Y)
QUICK = {"grid": 5, "time_budget": None}


def values(report):
    """Without the SHAP values, which for a function are estimates."""
    return report.to_frame().query("method != 'SHAP summary'")["value"].to_numpy(float)


def test_saves_one_page_that_repeats_and_pickles(tmp_path):
    report = pb.report(RIDGE, NUMBERS, Y, **QUICK)
    report.save(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page == pb.report(RIDGE, NUMBERS, Y, **QUICK).to_html()
    assert page == pickle.loads(pickle.dumps(report)).to_html()
    assert all(
        word in page
        for word in ("Ridge", f"<td>{report.provenance.engine}</td>", f"paribus {pb.__version__}", "Seed")
    )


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
    assert allowed.rows_for(budget.Work(share=0.1, predictions=1e6), 1_000_000) == expected


@pytest.mark.parametrize("seconds", [0.01, 0.1])
def test_the_reports_own_work_counts_where_the_model_costs_nothing(clock, seconds):
    data = pd.concat([NUMBERS] * 150, ignore_index=True)
    report = pb.report(RIDGE, data, np.tile(Y, 150), grid=5, time_budget=seconds)
    assert finding(report, "To fit a time budget")
    assert int(finding(report, "Over ").split()[1].replace(",", "")) < len(data)


def test_a_sample_is_stated():
    assert finding(pb.report(RIDGE, NUMBERS, sample=50, **QUICK), "a sample of 50 of 200 rows")


def test_an_identifier_gets_no_panel():
    data = table(300).assign(name=[f"customer-{number:03}" for number in range(300)])
    report = pb.report(switching, data, switching(data), features=["dose", "name"], **QUICK)
    assert finding(report, "There is no panel for name")
    assert "customer-" not in report.to_html()


def test_provenance_has_files_date_fingerprints_classes_and_notes():
    model = LogisticRegression().fit(NUMBERS, np.where(Y > 3, "high", "low"))
    report = pb.report(model, NUMBERS, files={"Data file": "<d>.csv"}, notes=["a guess"], **QUICK)
    facts = dict(re.findall(r"<dt>(.*?)</dt>\s*<dd>(.*?)</dd>", report.to_html()))
    record = pb.partial_dependence(model, NUMBERS, "dose").provenance
    assert facts["Data file"] == "&lt;d&gt;.csv"
    assert abs((date.fromisoformat(facts["Date"]) - date.today()).days) <= 1
    assert (facts["Classes"], facts["Notes"]) == ("high and low", "a guess")
    assert facts["Model fingerprint"] == record.model_fingerprint
    assert facts["Data fingerprint"] == record.data_fingerprint


def test_only_html_is_saved(tmp_path):
    report = pb.report(RIDGE, NUMBERS[:20], features="age", **QUICK)
    with pytest.raises(ValueError, match="print the page"):
        report.save(tmp_path / "r.pdf")
    assert not list(tmp_path.iterdir())


def test_the_model_is_read_and_x_is_opened_once(monkeypatch):
    calls = []
    for name in ("view", "open_inputs", "EngineChoice"):
        plain = getattr(study, name)
        monkeypatch.setattr(
            study, name, lambda *a, name=name, plain=plain, **k: calls.append(name) or plain(*a, **k)
        )
    pb.report(LogisticRegression().fit(NUMBERS, Y > 3), NUMBERS, Y > 3, **QUICK)
    assert calls == ["view", "open_inputs", "EngineChoice", "EngineChoice"]  # an engine for each scale


def _other_kinds():
    labels, tuples = np.where(Y > 3, "high", "low"), NUMBERS.set_axis([("a", "dose"), ("a", "age")], axis=1)
    tuples.columns = pd.MultiIndex.from_tuples(tuples.columns)
    dated = NUMBERS.set_axis(pd.date_range("2020-01-01", periods=len(X)))
    forest, both = (
        RandomForestClassifier(3, max_depth=2, random_state=0),
        np.column_stack([Y > 3, X["age"] > 30]),
    )
    yield "calibrated", CalibratedClassifierCV(forest, cv=2).fit(NUMBERS, labels), NUMBERS, labels
    yield "combined", pb.combine(np.multiply, RIDGE, RIDGE), NUMBERS, Y**2
    yield "list", [RIDGE, Ridge(100).fit(NUMBERS, Y)], NUMBERS, Y
    yield "refits", pb.refits(RIDGE, NUMBERS, Y, pairs=2), NUMBERS, Y
    yield "tuples", lambda X: X["a", "dose"] * X["a", "age"] / 30, tuples, Y
    yield "dated", lambda X: X["dose"] + X.index.day_of_week, dated, Y.to_numpy()
    yield "labels", VotingClassifier([("a", forest)]).fit(NUMBERS, labels), NUMBERS, labels
    yield "scores", RidgeClassifier().fit(NUMBERS, labels), NUMBERS, labels
    yield "multi-label", clone(forest).fit(NUMBERS, both), NUMBERS, both


@pytest.mark.parametrize(
    ("model", "data", "y"), [pytest.param(*kind[1:], id=kind[0]) for kind in _other_kinds()]
)
def test_every_kind_of_model_gets_its_own_curves(model, data, y):
    report, name = pb.report(model, data, y, **QUICK), data.columns[0]
    frame = report.to_frame()
    lines = frame[(frame["method"] == "partial dependence") & frame["feature"].map(name.__eq__).eq(True)]
    lines = lines[lines["feature_2"].isna()] if "feature_2" in lines else lines
    effect = pb.partial_dependence(model, data, [name], grid={name: lines["grid"].unique().tolist()})[name]
    np.testing.assert_allclose(lines["value"], effect.values.ravel(), atol=1e-9)
    if effect.lower is not None:
        np.testing.assert_allclose(lines["lower"], effect.lower.ravel())
    assert ("observed" in set(frame["method"])) == (report.provenance.quantity not in ("share", "score"))


def test_a_wide_table_gets_every_view_for_its_main_features():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 34))).add_prefix("x")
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
