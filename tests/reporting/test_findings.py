"""Each finding, on a model for which its truth is known."""

import numpy as np
import pytest
from sklearn.linear_model import PoissonRegressor

import paribus as pb
from tests.reporting.reading import cards_of, finding, numbers_in, switching, table

X = table()
NOISE = np.random.default_rng(1).normal(0, 0.3, len(X))


def review(model, X, y=None, **options):
    return pb.report(model, X, y, **{"grid": 12, "time_budget": None} | options)


def additive(X):
    return X["dose"] - 0.2 * X["age"]


@pytest.fixture(scope="module")
def report():
    return review(switching, X, switching(X) + NOISE)


def test_names_what_matters_and_what_does_not(report):
    assert report.findings[0].startswith("The model relies most on site, followed by dose")
    assert "noise" in finding(report, "little to the fit")


def test_gives_a_curve_its_shape_and_range(report):
    text = finding(report, "dose: ")
    ends = np.quantile(X["dose"], [0.01, 0.99], method="inverted_cdf")
    assert "rises in a roughly straight line" in text
    assert numbers_in(text) == pytest.approx([switching(X.assign(dose=end)).mean() for end in ends], abs=0.01)


def test_says_where_an_interaction_switches_on(report):
    text = finding(report, "The strongest pair is dose with site")
    _, start, end, rise = numbers_in(text)
    assert text.endswith("where site = north, and stays level elsewhere.")
    assert rise == pytest.approx(2 * (end - start), abs=0.1)


def test_a_right_model_has_no_miss_and_independent_features_no_warning(report):
    assert finding(report, "shows a clear miss").startswith("None of the")
    assert finding(report, "unrealistic").startswith("None of the")


def test_an_additive_model_without_y():
    report = review(additive, X)
    assert finding(report, "add up").startswith("There are none")
    assert finding(report, "relies most on dose").endswith("SHAP values.")
    assert finding(report, "No observed values")


def test_finds_a_planted_miss_with_weights():
    weights = np.random.default_rng(2).integers(0, 4, len(X))
    y, north = additive(X) + NOISE + 5 * (X["site"] == "north"), (X["site"] == "north") & (weights > 0)
    report = review(additive, X, y, sample_weight=weights)
    text = finding(report, "Where site is north")
    means = [np.average(values[north], weights=weights[north]) for values in (additive(X), y)]
    assert "too low" in text
    assert numbers_in(text) == pytest.approx([north.sum(), *means], abs=0.01)
    overall = [np.average(values, weights=weights) for values in (additive(X), y)]
    assert numbers_in(finding(report, "Over "))[1:] == pytest.approx(overall, abs=0.01)


def test_warns_of_correlated_features():
    report = review(additive, X.assign(twin=X["dose"] + NOISE))
    assert numbers_in(finding(report, "dose is correlated with twin"))[0] > 60


def test_a_sentence_names_only_levels_that_are_drawn():
    levels = np.append(np.arange(len(X) - 12) % 30, [30] * 12)
    report = review(
        lambda X: X["code"].astype(float), X[["dose"]].assign(code=levels.astype(str)), grid={"dose": 3}
    )
    drawn = cards_of(report)["features"][0]["versions"][0]["charts"][0]["y"]["names"]
    assert "30" not in drawn
    assert f"highest for {drawn[0]} and lowest for {drawn[-1]}" in finding(report, "code: ")


def test_a_constant_model_has_nothing_to_tell():
    report = review(lambda X: np.ones(len(X)), X[:50])
    assert report.findings[0] == "No feature clearly changes the predictions on these rows."


def test_counts_are_judged_by_deviance_with_their_offset():
    exposure = np.random.default_rng(3).uniform(0.5, 4, len(X))
    counts = np.random.default_rng(4).poisson(exposure * np.exp(0.2 * X["dose"]))
    numbers = X[["dose", "noise"]]
    model = PoissonRegressor(alpha=0).fit(numbers, counts / exposure, sample_weight=exposure)
    report = review(model, numbers, counts, offset=np.log(exposure))
    assert "Shuffling dose raises Poisson deviance" in report.findings[0]
    assert numbers_in(finding(report, "Over "))[1:] == pytest.approx([counts.mean()] * 2, abs=0.01)
