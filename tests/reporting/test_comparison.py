"""Champion against challenger."""

import re

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score

from tests.reporting.reading import assert_says, cards_of, finding, findings, review, rows_where, table

X = table()
Y = X["dose"] + 3 * (X["age"] < 24) + np.random.default_rng(1).normal(0, 0.5, len(X))


def old(X):
    return X["dose"]


def new(X):
    """Right about the young, and wrong about high doses."""
    return X["dose"] + 3 * (X["age"] < 24) - 4 * (X["dose"] > 9)


@pytest.fixture(scope="module")
def report():
    return review({"old": old, "new": new}, X, Y, monotonic={"dose": 1}, grid=None)


def test_scores_and_verdicts_stand_side_by_side(report):
    assert_says(finding(report, "The R² is"), r2_score(Y, old(X)), r2_score(Y, new(X)))
    assert finding(report, "Pass: old")
    assert finding(report, "Fail: new")
    assert re.search(r"<td>old</td>.*<td>pass</td>.*\n.*<td>new</td>.*<td>fail</td>", report.to_html())
    distance = np.sqrt(np.mean((new(X) - old(X)) ** 2))
    assert_says(finding(report, "typically differs"), distance, old(X).mean(), new(X).mean(), Y.mean())


def test_segments_of_disagreement_and_whom_the_observations_favour(report):
    favoured = {}
    for text in findings(report, "They disagree where"):
        words, rest = re.fullmatch(r"They disagree where (.*?) (\([\d,]+ rows\).*)", text).groups()
        rows = rows_where(X, words)
        assert_says(rest, rows.sum(), old(X)[rows].mean(), new(X)[rows].mean(), Y[rows].mean())
        favoured[words] = re.search(r"favour (\w+)", rest)[1]
    assert favoured == {"age is 20 to 23": "new", "dose is above 9": "old"}
    assert "too low" in finding(report, "old: Where age is 20 to 23")


def test_curves_are_overlaid_and_their_gaps_ranked(report):
    gaps = dict(re.findall(r"(\w+) \((\S+?)\)", finding(report, "disagree most on")))
    expected = {"age": np.std(3 * (X["age"] < 24)), "dose": np.std(4 * (X["dose"] > 9))}
    assert {name: float(gap) for name, gap in gaps.items()} == pytest.approx(expected, abs=0.15)
    card = next(card for card in cards_of(report)["features"] if card["title"] == "dose")
    lines = {layer["style"]["label"]: layer for layer in card["versions"][0]["charts"][0]["layers"]}
    for name, model in (("old", old), ("new", new)):
        expected = [model(X.assign(dose=dose)).mean() for dose in lines[name]["x"]]
        assert lines[name]["y"] == pytest.approx(expected, abs=1e-4)
    assert set(report.to_frame()["model"]) == {"old", "new"}


def test_models_may_use_different_columns():
    models = {
        name: LinearRegression().fit(X[columns], Y)
        for name, columns in {"a": ["dose"], "b": ["dose", "age"]}.items()
    }
    report = review(models, X, features=["dose", "age"], random_state=None, sample=300)
    assert [card["title"] for card in cards_of(report)["features"]] == ["dose", "age"]
    assert "most on age" in finding(report, "disagree most")
    assert not findings(report, "favour")
    with pytest.raises(ValueError, match="no model under review uses the column 'noise'"):
        review(models, X, features="noise")


def test_models_of_other_outputs_are_refused():
    numbers = X[["dose", "age"]]
    models = {labels: LogisticRegression().fit(numbers, np.where(Y > 5, *labels)) for labels in ("ab", "xy")}
    with pytest.raises(ValueError, match="same outputs"):
        review(models, numbers)
    with pytest.raises(ValueError, match="model"):
        review({}, numbers)
