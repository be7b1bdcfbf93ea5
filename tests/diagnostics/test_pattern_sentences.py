"""The numbers in a pattern's sentence, against plain loops."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import PoissonRegressor

import paribus as pb
from paribus.diagnostics.pattern import find_pattern
from paribus.diagnostics.words import spell_share, times
from tests import oracle
from tests.diagnostics.build import axis_of, block_of

RANDOM = np.random.default_rng(0)
# Like a bonus-malus: most rows at the bottom, 97% below 100, and a few as far as 230.
SKEWED = np.concatenate([np.full(3_000, 50), RANDOM.integers(51, 100, 1_850), RANDOM.integers(100, 112, 135)])
SKEWED = pd.DataFrame({"x": np.append(SKEWED, np.arange(118, 231, 8))})


@pytest.mark.parametrize("slope", [0.027, -0.01])
def test_a_log_link_is_judged_by_ratios_where_the_data_are(slope):
    model = PoissonRegressor(alpha=0, solver="newton-cholesky").fit(SKEWED, np.exp(slope * (SKEWED.x - 50)))
    pattern = pb.partial_dependence(model, SKEWED, "x")["x"].pattern
    verb, direction = ("Rises", "increasing") if slope > 0 else ("Falls", "decreasing")
    assert (pattern.kind, pattern.direction) == ("linear", direction)
    words = rf"{verb} by a roughly steady percentage, rare values above (\d+) aside; "
    words += "the highest is (.+) times the lowest"
    end, ratio = map(float, re.match(words, str(pattern)).groups())
    assert 0 < (end < SKEWED.x).mean() < 0.012
    curve = oracle.dependence(oracle.predictor(model), SKEWED, ["x"], [[50, end]])
    assert ratio == pytest.approx(curve.max() / curve.min(), abs=0.1)


@pytest.mark.parametrize("side", [1, -1])
def test_a_thin_tail_does_not_make_the_rest_flat(side):
    axis = axis_of(block_of(side * SKEWED), "x")
    pattern = find_pattern(axis, np.exp(0.027 * side * axis.values))
    assert pattern.kind == "monotonic" and pattern.label == ("mean rises" if side > 0 else "mean falls")
    assert str(pattern).startswith("The mean ") and "monotonic" not in str(pattern).lower()


def test_a_column_of_nearly_all_zeros_is_judged_by_its_other_values():
    axis = axis_of(block_of(pd.DataFrame({"x": [0] * 9_950 + list(range(1, 51))})), "x")
    assert str(find_pattern(axis, axis.values)) == "Rises in a roughly straight line."


@pytest.mark.parametrize(
    ("values", "sentence"),
    [
        ([0] * 19 + [1, 2, 3, 4, 5, 6], "Highest for L24 and lowest for 19 levels that tie."),
        ([0.1 + 0.2, 0.3, 0.1], "Highest for L00 and L01 (tied) and lowest for L02."),
    ],
)
def test_levels_that_tie(values, sentence):
    axis = axis_of(block_of(pd.DataFrame({"x": [f"L{k:02}" for k in range(len(values))]})), "x")
    assert str(find_pattern(axis, np.array(values, float))) == sentence


@pytest.mark.parametrize("weighted", [False, True])
def test_the_share_against_the_mean_is_of_all_rows(weighted):
    X = pd.DataFrame(RANDOM.normal(size=(2_000, 2)), columns=["x", "z"])
    weights = np.exp(-X.z / 4) if weighted else None

    def model(t):
        return t.x * (t.z + 0.8)

    effect = pb.ice(model, X, "x", curves=10, grid=7, sample_weight=weights)["x"]
    curves = oracle.curves(oracle.predictor(model), X, ["x"], effect.grid)[0]
    share = np.average([np.polyfit(effect.values[0], row, 1)[0] < 0 for row in curves], weights=weights)
    assert effect.pattern.against == pytest.approx(share, abs=0.002)
    assert str(effect.pattern).endswith(f"; {effect.pattern.against:.0%} of rows move the other way.")


def test_ratios_and_shares_keep_what_matters():
    ratios = [2.117, 0.472, 1.043, 1.0021, 38.4, 0.031]
    assert [times(ratio).split()[0] for ratio in ratios] == ["2.1", "0.47", "1.04", "1.002", "38", "0.031"]
    shares = [0, 1e-5, 0.034, 0.37, 0.996, 0.99999, 1]
    assert list(map(spell_share, shares)) == [
        "0%",
        "under 0.1%",
        "3.4%",
        "37%",
        "99.6%",
        "over 99.9%",
        "100%",
    ]
