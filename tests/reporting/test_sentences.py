"""Every number in every sentence, against plain loops: for regression, counts, two classes and three."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import log_loss, mean_poisson_deviance, r2_score

import paribus as pb
from tests.reporting.reading import assert_says, findings, review, rows_where, table

X = table(400).drop(columns="noise")
NORTH = (X["site"] == "north").to_numpy()
WEIGHTS = np.random.default_rng(1).integers(1, 4, len(X)).astype(float)


@pytest.fixture(scope="module")
def few_rows_for_h():
    """Here H is that of all rows."""


def margin(X):
    """Dose rises in the north and falls in the south."""
    slope = np.where(X["site"] == "north", 0.6, -0.1)
    return (slope * (X["dose"] - 5) + 0.05 * (X["age"] - 30)).to_numpy()


@dataclass
class Case:
    margins: object  # (outputs, rows)
    link: object
    declaration: dict
    outputs: list
    weights: np.ndarray

    def predict(self, X):
        return self.link(self.margins(X))

    def mean(self, values, rows=slice(None)):
        return np.average(values[..., rows], axis=-1, weights=self.weights[rows])

    def curves(self, function, name, grid):
        """(outputs, rows, grid)."""
        return np.stack([function(X.assign(**{name: value})) for value in grid], axis=-1)

    @cached_property
    def y(self):
        """The model is wrong for the young."""
        random, young = np.random.default_rng(2), (X["age"] < 25).to_numpy()
        margins = self.margins(X).copy()
        margins[0] += young * (1 if self.declaration["link"] == "log" else 3)
        means = self.link(margins)
        if self.declaration["link"] == "identity":
            return means[0] + random.normal(0, 0.5, len(X))
        if self.declaration["link"] == "log":
            return random.poisson(means[0] * self.weights) / self.weights
        chances = means if len(means) > 1 else np.vstack([1 - means, means])
        return np.array(self.declaration["classes"])[(random.random(len(X)) > chances.cumsum(0)).sum(0)]

    @cached_property
    def observed(self):
        return np.array(
            [self.y == one for one in self.outputs] if "classes" in self.declaration else [self.y]
        )

    @cached_property
    def model(self):
        return pb.declare(lambda X: self.margins(X).T, returns="margin", **self.declaration)

    @cached_property
    def report(self):
        monotonic = {"dose": 1} if len(self.outputs) == 1 else None
        weights = None if (self.weights == 1).all() else self.weights
        return review(self.model, X, self.y, sample_weight=weights, monotonic=monotonic)

    def grid(self, name):
        frame = self.report.to_frame()
        curve = frame[(frame["method"] == "partial dependence") & (frame["feature"] == name)]
        return curve[curve["feature_2"].isna()]["grid"].unique()

    def output_in(self, text):
        return next((k for k, label in enumerate(self.outputs) if f" of {label}" in text), 0)

    def score(self, X):
        predictions = self.predict(X)
        if "classes" in self.declaration:
            return log_loss(self.y, predictions.T.squeeze(), sample_weight=self.weights)
        metric = mean_poisson_deviance if findings(self.report, "deviance") else r2_score
        return metric(self.y, predictions[0], sample_weight=self.weights)


def three(X):
    return np.array([margin(X), -margin(X) / 2, 0.1 * (X["age"].to_numpy() - 30)])


ONES = np.ones(len(X))
CASES = {
    "regression": Case(lambda X: margin(X)[None], np.positive, {"link": "identity"}, ["y"], WEIGHTS),
    "counts": Case(lambda X: margin(X)[None], np.exp, {"link": "log"}, ["y"], WEIGHTS),
    "two": Case(lambda X: margin(X)[None], expit, {"link": "logit", "classes": ["no", "yes"]}, ["yes"], ONES),
    "three": Case(
        three,
        lambda margins: softmax(margins, axis=0),
        {"link": "softmax", "classes": ["ash", "elm", "fir"]},
        ["ash", "elm", "fir"],
        ONES,
    ),
}


def how_far(case, text, rows):
    output = case.output_in(text)
    predicted, observed = case.mean(case.predict(X)[output], rows), case.mean(case.observed[output], rows)
    ratio = [100 * abs(predicted / observed - 1)] if "% too" in text else []
    ratio += [predicted / observed] if "times too" in text else []
    assert ("too high" in text) <= (predicted > observed)
    assert ("too low" in text) <= (predicted < observed)
    return [*ratio, predicted, observed]


def check_overall(case, text):
    assert_says(text, len(X), *how_far(case, text, slice(None)))


def check_miss(case, text):
    words, rest = re.fullmatch(r"Where (.*?) (\([\d,]+ rows\).*)", text).groups()
    along = {f"the {name}": case.predict(X)[case.output_in(text)] for name in ("prediction", "probability")}
    rows = rows_where(X.assign(**along), words)
    assert_says(rest, rows.sum(), *how_far(case, text, rows))


def check_shuffling(case, text):
    name, random = re.search(r"Shuffling (\w+)", text)[1], np.random.default_rng(0)
    shuffled = [
        case.score(X.assign(**{name: X[name].to_numpy()[random.permutation(len(X))]})) for _ in range(5)
    ]
    assert_says(text, case.score(X), np.mean(shuffled))


def check_shape(case, text):
    name, output = re.match(r"\w+", text)[0], case.output_in(text)
    grid = case.grid(name)
    curves = case.curves(case.predict, name, grid)[output]
    mean = case.mean(curves.T)
    pattern, _, rest = text.partition(" The mean ")
    against = case.mean(np.polyfit(mean, curves.T, 1)[0] < -0.001)
    assert_says(rest, mean.min(), mean.max(), *([100 * against] if against >= 0.05 else []))
    pattern, _, ratio = pattern.partition("the highest is")
    assert_says(ratio, *([mean.max() / mean.min()] if case.declaration["link"] == "log" else []))
    for place in re.findall(r"low(?:est)? at (?:about )?([\d.]+\d)", pattern):
        assert abs(float(place) - grid[mean.argmin()]) < 1


def partial(case, *names):
    """The centred partial dependence of the margins at each row's own values: (outputs, rows)."""
    distinct = X[list(names)].drop_duplicates()
    values = {
        row: case.mean(case.margins(X.assign(**dict(zip(names, row, strict=True)))))
        for row in distinct.itertuples(False, None)
    }
    own = np.array([values[row] for row in X[list(names)].itertuples(False, None)]).T
    return own - case.mean(own)[:, None]


def check_total(case, text):
    whole = case.margins(X) - case.mean(case.margins(X))[:, None]
    rest = whole - sum(case.singles[name] for name in X)
    assert_says(text, 100 * (case.mean(rest**2) / case.mean(whole**2))[case.output_in(text)])


def check_pair(case, text):
    output, is_log = case.output_in(text), case.declaration["link"] == "log"
    first, _, switch = text.partition(" As ")
    assert first.startswith(("The strongest pair is dose with site", "The strongest pair is site with dose"))
    strength = np.sqrt(case.mean((case.both - case.singles["dose"] - case.singles["site"]) ** 2))[output]
    assert_says(first, np.exp(strength) if is_log else strength)
    pattern = r"dose goes from (\S+) to (\S+), (.*) where site (?:= north|≠ south), and (.*)"
    *ends, there, elsewhere = re.fullmatch(pattern, switch).groups()
    grid = case.grid("dose").astype(float)
    points = [grid[np.abs(grid - float(end)).argmin()] for end in ends]
    assert_says(" ".join(ends), *points)
    changes = np.diff(case.curves(case.margins, "dose", points)[output])[:, 0]
    for words, rows in ((there, NORTH), (elsewhere, ~NORTH)):
        change = case.mean(changes, rows)
        assert_says(words, np.exp(change) if is_log else abs(change))
        assert is_log or ("rises" if change > 0 else "falls") in words


def check_direction(case, text):
    assert_says(text, 100 * case.mean(~NORTH))


CHECKS = {
    r"Over ": check_overall,
    r"Where ": check_miss,
    r"The model relies most": check_shuffling,
    r".* little to the fit": lambda case, text: assert_says(text, 2),
    r"\w+(, for \w+)?: .* The mean ": check_shape,
    r"Interactions account": check_total,
    r"The strongest pair": check_pair,
    r"Fail: ": check_direction,
}


@pytest.mark.parametrize("name", CASES)
def test_every_number_is_that_of_plain_loops(name):
    case, used = CASES[name], set()
    case.singles, case.both = {one: partial(case, one) for one in X}, partial(case, "dose", "site")
    for text in case.report.findings:
        check = next((check for start, check in CHECKS.items() if re.match(start, text)), None)
        if check is None:
            assert not re.search(r"\d", text), f"no check of {text!r}"
        else:
            check(case, text)
            used.add(check)
    assert used >= {check_overall, check_miss, check_shuffling, check_shape, check_total, check_pair}
    assert findings(case.report, "of rows move the other way")
    assert not findings(case.report, "log of prediction rises")


def test_the_share_that_moves_against_a_long_table_is_that_of_a_stated_sample():
    data = pd.DataFrame({"a": np.arange(12_000) % 5, "b": np.arange(12_000) % 100 < 45})
    report = review(lambda X: X["a"] * np.where(X["b"], -0.5, 1), data, features="a")
    (share,) = re.findall(r"(\d+)% of rows move the other way, in a sample of 10,000", report.findings[1])
    assert abs(int(share) - 45) <= 2
