"""Checks of monotonicity, relativities, comparisons of saved results, and reports on several models."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

import paribus as pb
from tests.cli.running import numbers, run, run_on, save_frame, save_model
from tests.cli.samples import DATA, LATE, SIGNAL, X, fitted, unfitted

NUMERIC = X[["age", "income"]]


def test_check_exits_3_on_a_violation(tmp_path):
    model = DecisionTreeRegressor(monotonic_cst=[0, 1], random_state=0).fit(NUMERIC, SIGNAL)
    passed = run_on("check", model, DATA, tmp_path, "--increasing", "income")
    assert passed.code == 0 and "Passed: As income rises" in passed.err
    assert run_on("check", model, DATA, tmp_path, "--decreasing", "income").code == 3
    failed = run_on("check", model, DATA, tmp_path, "--increasing", "income,age", "-o", tmp_path / "out.json")
    assert failed.code == 3 and "Failed: As age rises" in failed.err
    worst = pb.load(tmp_path / "out.json")["age"].worst
    before, after = model.predict(NUMERIC.iloc[[worst.row] * 2].assign(age=[worst.start, worst.end]))
    assert after - before == pytest.approx(worst.change) and worst.change < 0


def premium(rows):
    return rows["age"] * np.where(rows["job type"] == "farm", 1.5, 1.0)


def test_relativities(tmp_path):
    def relativities(*options):
        table = numbers("plot", premium, X[["age", "job type"]], tmp_path, *options)
        return dict(zip(table["grid"], table["value"], strict=True))

    by_job = relativities("-f", "job type", "--relative", "job type=shop")
    assert by_job == pytest.approx({"shop": 1, "farm": 1.5, None: 1})
    by_age = relativities("-f", "age", "--grid", "age=25,50,75", "--relative")
    assert by_age == pytest.approx({25: 0.5, 50: 1, 75: 1.5})
    linked = relativities(
        "-f", "age", "--grid", "age=25,50", "--link", "log", "--scale", "link", "--relative"
    )
    assert linked == pytest.approx({25: -np.log(2), 50: 0})


def test_an_earlier_grid_and_the_difference(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old, new = Ridge().fit(NUMERIC, SIGNAL), Ridge().fit(NUMERIC, 2 * SIGNAL)
    assert run_on("plot", old, DATA, tmp_path, "--grid", 4, "-o", "q1.json").code == 0
    assert run_on("plot", new, DATA[:90], tmp_path, "--grid", 5, "-o", "q2.json").code == 0
    assert "--grid" in run("compare", "q2.json", "q1.json").refusal()
    assert "overwrite" in run_on("plot", new, DATA, tmp_path, "--grid", "q1.json", "-o", "q1.json").refusal()
    assert run_on("plot", new, DATA[:90], tmp_path, "--grid", "q1.json", "-o", "q2.json").code == 0

    assert run("compare", "q2.json", "q1.json", "-o", "change.json").code == 0
    change = pb.load("change.json")["age"]
    gaps = [
        new.predict(NUMERIC[:90].assign(age=age)).mean() - old.predict(NUMERIC.assign(age=age)).mean()
        for age in pb.load("q1.json")["age"].grid[0]
    ]
    np.testing.assert_allclose(change.values[0], gaps)
    assert "income" in run("compare", "q2.json", "q1.json").out
    options = "-f", "age", "--label", "age=Age (years)", "--title", "Two quarters", "--figsize", 4, 3
    assert run("compare", "q2.json", "q1.json", *options, "-o", "both.svg").code == 0
    drawn = (tmp_path / "both.svg").read_text("utf-8")
    assert all(text in drawn for text in ("q1", "q2", "Age (years)", "Two quarters", 'width="288pt"'))


def test_results_without_curves_are_shown_in_turn(tmp_path):
    paths = tmp_path / "a.json", tmp_path / "b.json"
    for path in paths:
        pb.permutation_importance(fitted("linear"), X, SIGNAL, n_repeats=1).save(path)
    assert run("compare", *paths).out.count("income") == 2
    assert "have a difference" in run("compare", *paths, "-o", tmp_path / "out.csv").refusal()
    assert "two files" in run("compare", paths[0]).refusal()


def test_json_records_the_files_and_the_notes(tmp_path):
    rows = DATA.assign(late=np.array(["no", "yes"])[LATE])
    numbers("importance", fitted("sklearn"), rows, tmp_path, "--target", "late")
    record = json.loads((tmp_path / "result.json").read_text("utf-8"))["provenance"]
    files = record["method"], record["model_file"], record["data_files"]
    assert files == ("permutation_importance", "model.pkl", ["data.csv"])
    assert any("0 = 'no', 1 = 'yes'" in text for text in record["notes"])


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_each_model_of_a_report_gets_the_columns_as_it_was_trained(suffix, tmp_path, monkeypatch):
    labels = np.array(["no", "yes"])[LATE]
    fewer = X[["job type", "age"]]
    models = {
        "light": fitted("lightgbm"),
        "cat": fitted("catboost"),
        "small": unfitted("sklearn").fit(fewer, labels),
    }
    paths = [save_model(m, tmp_path, ".pkl").rename(tmp_path / f"{name}.pkl") for name, m in models.items()]
    data, given, report = save_frame(DATA.assign(late=labels), tmp_path, suffix), [], pb.report

    def watched(*arguments, **options):
        given.extend(arguments)
        return report(*arguments, **options)

    watched.__wrapped__ = report
    monkeypatch.setattr(pb, "report", watched)
    options = "--trust-pickle", "--target", "late", "-f", "job type", "-f", "age", "-o", tmp_path / "r.html"
    outcome = run("report", *paths, data, *options)
    assert outcome.code == 0, outcome.err
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "light.pkl, cat.pkl, small.pkl" in page and "knows its classes only by number" in page
    for name, model in models.items():
        found = pb.partial_dependence(given[0][name], given[1], "job type")["job type"]
        rows = fewer if name == "small" else X
        jobs = [pd.Categorical([level] * len(X), dtype=X["job type"].dtype) for level in found.grid[0]]
        expected = [model.predict_proba(rows.assign(**{"job type": job}))[:, 1].mean() for job in jobs]
        np.testing.assert_allclose(found.values[0], expected)
        assert (found.engine, found.outputs, len(jobs)) == ("trees", ("yes",), 3)
    assert "only paribus report" in run("plot", *paths, data).refusal()


def test_a_note_on_one_row_stays_out_of_the_report(tmp_path):
    rows = X.astype({"job type": object})
    rows.loc[3, "job type"] = "astronaut"
    outcome = run_on("report", fitted("sklearn"), rows, tmp_path, "-f", "age", "-o", tmp_path / "out.html")
    assert "'astronaut' in 1 row" in outcome.err
    assert "astronaut" not in (tmp_path / "out.html").read_text("utf-8")
