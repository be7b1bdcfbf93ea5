"""Each kind of finding, on a model for which its truth is known."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, PoissonRegressor, QuantileRegressor

import paribus as pb
from paribus.reporting.findings.importance import leader_of
from tests.reporting.reading import (
    assert_says,
    cards_of,
    finding,
    findings,
    numbers_in,
    review,
    switching,
    table,
)

X = table()
NOISE = np.random.default_rng(1).normal(0, 0.3, len(X))


def additive(X):
    return X["dose"] - 0.2 * X["age"]


def test_a_right_model_of_independent_features():
    report = review(switching, X, switching(X) + NOISE)
    assert report.findings[0].startswith("The model relies most on site, followed by dose")
    assert "noise" in finding(report, "little to the fit")
    assert "rises in a roughly straight line" in finding(report, "dose: ")
    assert finding(report, "The strongest pair").endswith(", and stays level elsewhere.")
    assert finding(report, "shows a clear miss").startswith("None of the")
    assert finding(report, "unrealistic").startswith("None of the")
    assert "conditional importance" not in set(report.to_frame()["method"])


def test_an_additive_model_without_y():
    report = review(additive, X)
    assert finding(report, "add up").startswith("There are no interactions")
    assert finding(report, "relies most on dose").endswith("SHAP values.")
    assert finding(report, "No observed values")
    (strengths,) = cards_of(report)["interactions"][0]["versions"]
    assert strengths["text"].startswith("There are no interactions")
    assert not strengths["charts"]


def test_correlated_features_get_a_warning_and_two_more_rankings():
    data = X[["dose", "age"]].assign(twin=X["dose"] + NOISE)
    y = data["dose"] + data["twin"] + NOISE[::-1]
    model = LinearRegression().fit(data, y)
    report = review(model, data, y)
    effect = pb.partial_dependence(model, data, "dose", grid=12)["dose"]
    share = 100 * np.average(effect.unsupported, weights=effect.counts)
    assert numbers_in(finding(report, "dose is correlated with twin")) == pytest.approx([share], abs=3)

    plain = pb.permutation_importance(model, data, y).mean
    ranked = sorted(plain, key=plain.get, reverse=True)
    given = pb.permutation_importance(model, data, y, ranked, n_repeats=2, conditional=True).mean
    text = finding(report, "among similar rows")
    name = "dose" if "importance of dose" in text else "twin"
    assert_says(text, given[name], plain[name])
    together = pb.permutation_importance(model, data, y, [("dose", "twin")], n_repeats=2).mean
    assert_says(finding(report, "shuffled together"), *together.values())
    headings = [chart["heading"] for chart in cards_of(report)["importance"][0]["versions"][0]["charts"]]
    assert len(headings) == 3


@pytest.mark.parametrize(
    ("lower", "words"),
    [
        ((1, 1), "A matters most"),
        ((-1, 1), "B matters most of those that clearly do"),
        ((-1, 0), "none clearly matters"),
    ],
)
def test_a_wide_band_at_the_top_does_not_hide_a_clear_one_below(lower, words):
    lower, labels = dict(zip("ab", lower, strict=True)), {"a": "A", "b": "B"}
    assert leader_of(SimpleNamespace(mean={"b": 2, "a": 3}, lower=lower, labels=labels)) == words


def test_an_impossible_ale_is_named_and_not_recommended():
    data = X[["dose"]].assign(twin=X["dose"] + NOISE)
    model = pb.declare(lambda X: 1 / (1 + np.exp(3 * (X["twin"] - X["dose"]))), classes=[0, 1])
    report = review(model, data)
    ale = report.to_frame().query("method == 'ALE' and feature == 'dose'")["value"]
    assert np.ptp(ale) > 1
    assert numbers_in(finding(report, "The ALE of dose"))[0] == pytest.approx(np.ptp(ale), abs=0.01)
    assert not findings(report, "against ALE")
    assert "prefer ALE" not in report.to_html()


def test_ale_is_no_check_of_a_flag_or_of_levels():
    data = X[["dose"]].assign(flag=X["dose"] + NOISE > 5, band=pd.cut(X["dose"] - NOISE, 3).astype(str))
    report = review(lambda X: X["dose"] + 4 * X["flag"] + 4 * (X["band"] == data["band"][0]), data)
    assert finding(report, "flag is correlated") and finding(report, "band is correlated")
    assert finding(report, "against ALE").startswith("Check dose against")


@pytest.mark.parametrize(
    ("rare", "words"), [(np.arange(30, 60), "rare values"), (np.array(["30"] * 5), "rare levels")]
)
def test_a_range_covers_what_the_shape_does(rare, words):
    data = pd.DataFrame({"x": np.append(np.arange(20_000) % 11, np.repeat(rare, 5)).astype(rare.dtype)})
    model = pb.declare(lambda X: 0.1 * X["x"].astype(int), link="log", returns="margin")
    text = finding(review(model, data, grid=None), "x: ")
    assert text.endswith(f"at the {words}.")
    assert_says(text.partition("the highest is")[2], np.e, 1, np.e, np.exp(0.1 * int(rare[-1])))


def test_a_sentence_names_only_levels_that_are_drawn():
    levels = np.append(np.arange(len(X) - 12) % 30, [30] * 12)
    report = review(lambda X: X["code"].astype(float), X[["dose"]].assign(code=levels.astype(str)))
    drawn = sorted(cards_of(report)["features"][0]["versions"][0]["charts"][0]["y"]["names"], key=int)
    assert "30" not in drawn
    assert f"highest for {drawn[-1]} and lowest for {drawn[0]}" in finding(report, "code: ")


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
    assert finding(report, "There are no interactions").endswith("multiply.")


def test_a_quantile_is_judged_by_its_coverage():
    numbers, y = X[["dose"]], X["dose"] + NOISE
    model = QuantileRegressor(quantile=0.9, alpha=0).fit(numbers, y)
    assert finding(review(model, numbers, y), "shows a clear miss")
    text = review(model, numbers, y + 0.3).findings[0]
    assert "too low throughout" in text
    assert_says(text.partition(":")[2], 100 * np.mean(y + 0.3 <= model.predict(numbers)), 90)


def test_required_directions_pass_or_fail():
    report = review(switching, X, monotonic={"dose": 1, "age": -1}, features="site")
    assert report.findings[0].startswith("Pass: As dose rises")
    assert report.findings[1].startswith("Fail: As age rises")
    with pytest.raises(ValueError, match=r"monotonic.*'weight'"):
        review(switching, X, monotonic={"weight": 1})


def test_shapes_are_told_where_y_is_too_noisy_to_rank_by():
    report = review(additive, X, additive(X) + 1e3 * NOISE)
    assert finding(report, "No feature clearly improves")
    assert "rises" in finding(report, "dose: ")
