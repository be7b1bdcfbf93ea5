"""The search for misses, on planted defects. `benchmarks/misses.py` measures it on real tables."""

import numpy as np
import pandas as pd
import pytest

import paribus as pb
from paribus.methods.misses import find_misses
from paribus.methods.options import Options
from paribus.methods.stratified import StratifiedRows
from paribus.methods.study import begin
from tests.reporting.reading import (
    assert_says,
    downloads_of,
    finding,
    findings,
    misses_in,
    review,
    rows_where,
)

ROWS = 6_000
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "hour": RANDOM.integers(0, 24, ROWS),
        "score": RANDOM.uniform(300, 850, ROWS),
        "area": RANDOM.choice(list("ABCDE"), ROWS),
    }
)
SEX = RANDOM.choice(["F", "M"], ROWS)
DEMAND = np.array([5, 4, 3, 2, 2, 4, 9, 20, 30, 20, 15, 17, 20, 20, 20, 20, 28, 40, 40, 28, 20, 12, 9, 7.0])


def verdict(predicted, y, **options):
    study = begin(lambda X: X["predicted"], X.assign(predicted=predicted), Options(y=y, **options))
    rows = StratifiedRows(study)
    return find_misses(rows, [rows.column(study.catalogue.feature(name)) for name in X]).verdicts[0]


def directions(found):
    return {str(miss.segment): np.sign(miss.observed - miss.expected) for miss in found.misses}


def merged(first, last):
    means = DEMAND.copy()
    means[first : last + 1] = means[first : last + 1].mean()
    return means


def test_neighbours_whose_errors_cancel():
    y = np.random.default_rng(1).poisson(DEMAND[X["hour"]])
    report = review(lambda X: merged(5, 6)[X["hour"]], X, y)
    assert "too high" in finding(report, "Where hour is 5 ")
    assert "too low" in finding(report, "Where hour is 6 ")
    assert len(misses_in(report, X)) == 2
    assert report.findings.index(finding(report, "Where hour is 6 ")) < report.findings.index(
        finding(report, "hour: ")
    )


def test_every_stretch_in_both_directions():
    y = np.random.default_rng(1).poisson(DEMAND[X["hour"]])
    signs = np.zeros(24)
    for miss in verdict(merged(12, 23)[X["hour"]], y).misses:
        (condition,) = miss.segment.conditions
        assert condition.key == "hour"
        signs[condition.first : condition.last + 1] = np.sign(miss.observed - miss.predicted)
    assert signs.tolist() == np.sign(DEMAND - merged(12, 23)).tolist()


def test_a_low_risk_segment_is_judged_by_its_ratio():
    risk = pb.declare(lambda X: np.where(X["score"] > 700, 0.005, 0.3), classes=[0, 1])
    truth = np.where(X["score"] > 700, 0.03, 0.3)
    report = review(risk, X, 1 * (np.random.default_rng(1).random(ROWS) < truth))
    ((rows, text),) = misses_in(report, X.assign(**{"the probability": risk.predict_proba(X)[:, 1]}))
    assert (rows == (X["score"] > 700)).mean() > 0.97
    assert "% too low" in text


def test_groups_that_are_wrong_in_opposite_directions():
    y = 1 * (np.random.default_rng(1).random(ROWS) < np.where(SEX == "F", 0.029, 0.088))
    model = pb.declare(lambda X: np.full(len(X), 0.059), classes=[0, 1])
    report = review(model, X.assign(sex=SEX), y, by="sex")
    assert "too high" in finding(report, "Where sex is F")
    assert "too low" in finding(report, "Where sex is M")
    assert_says(finding(report, "The groups by sex"), (SEX == "F").sum(), (SEX == "M").sum())


def test_a_shift_comes_first_and_then_what_remains():
    means = DEMAND[X["hour"]]
    y = np.random.default_rng(1).poisson(means * 1.6 * np.where(X["area"] == "C", 1.2, 1))
    report = review(lambda X: DEMAND[X["hour"]] + 0 * X["score"], X, y)
    assert "too low throughout" in report.findings[0]
    assert_says(report.findings[0], ROWS, 100 * (1 - means.mean() / y.mean()), means.mean(), y.mean())
    ((rows, text),) = misses_in(report, X)
    assert (rows == (X["area"] == "C")).all()
    predicted, observed = means[rows].mean(), y[rows].mean()
    shifted = predicted * y.mean() / means.mean()
    assert_says(text, rows.sum(), 100 * (1 - predicted / observed), predicted, observed, shifted)


def test_a_large_segment_is_not_taken_for_a_shift():
    noise = np.random.default_rng(1).normal(size=ROWS)
    found = verdict(np.zeros(ROWS), noise + (X["hour"] < 16))
    assert directions(found) == {"hour is 0 to 15": 1}
    assert not found.shifted


def test_a_pair_whose_errors_cancel_along_each_feature():
    noise = np.random.default_rng(1).normal(size=ROWS)
    defect = (X["area"] == "A") * np.where(X["hour"] < 12, 0.6, -0.6)
    found = verdict(np.zeros(ROWS), noise + defect)
    assert directions(found) == {"hour is 0 to 11 and area is A": 1, "hour is 12 to 23 and area is A": -1}


def test_a_miss_along_the_prediction_itself():
    predicted = np.random.default_rng(2).normal(size=ROWS)
    found = verdict(predicted, np.minimum(predicted, 1) + np.random.default_rng(1).normal(size=ROWS))
    assert str(found.misses[0].segment).startswith("the prediction is above 1")


NOISES = {
    "rare events": lambda random, means: 1 * (random.random(ROWS) < means / 2_000),
    "claim costs": lambda random, means: random.poisson(means / 200) * random.lognormal(-0.72, 1.2, ROWS),
    "uneven scatter": lambda random, means: means + random.normal(size=ROWS) * (1 + 4 * (X["area"] == "B")),
}


@pytest.mark.parametrize(
    ("noise", "scale"), [("rare events", 2_000), ("claim costs", 200), ("uneven scatter", 1)]
)
def test_a_right_model_is_seldom_accused(noise, scale):
    random, means = np.random.default_rng(3), DEMAND[X["hour"]]
    verdicts = [verdict(means / scale, NOISES[noise](random, means)) for _ in range(15)]
    assert sum(one.shifted or bool(one.misses) for one in verdicts) <= 2


def test_rounding_is_no_miss():
    means = X["score"].to_numpy() * 1.1
    found = verdict(means.astype(np.float32), means)
    assert not found.misses
    assert not found.shifted


def test_bins_are_given_as_ranges():
    report = review(lambda X: X["score"], X, X["score"] + 1.0 * (SEX == "F") - 0.5, features="score")
    assert not findings(report, "Where")
    for _, line in downloads_of(report).query("method == 'observed' and feature == 'score'").iterrows():
        rows = rows_where(X, f"score is {line['grid']}")
        assert line["rows"] == rows.sum()
        assert line["predicted"] == pytest.approx(X["score"][rows].mean())


def test_of_two_groups_the_one_that_is_wrong_is_named():
    y = 4 * X["hour"].between(8, 10) + 1.5 * (SEX == "F") + np.random.default_rng(1).normal(size=ROWS)
    found = verdict(np.zeros(ROWS), y, by=SEX)
    assert directions(found) == {"hour is 8 to 10": 1, "group is F": 1}
    assert not found.shifted
