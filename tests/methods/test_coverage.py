"""Quick, seeded runs of the simulations in benchmarks/coverage.py."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

import paribus as pb
from benchmarks import coverage


@pytest.mark.parametrize(("name", "runs"), [("linear", 24), ("LightGBM", 8)])
def test_refits_cover_the_expected_curve(name, runs):
    learner = replace(coverage.LEARNERS[name], results=("raw", "centred"))
    for share in coverage.coverage_of_refits(learner, runs, pairs=4).values():
        assert share >= 0.88


def test_stratified_halves_still_show_that_the_share_of_a_class_varies():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(1_000, 1)), random.random(1_000) < 0.3
    refitted = pb.refits(LogisticRegression().fit(X, y), X, y, pairs=30)
    for scale, error in [("response", np.sqrt(0.3 * 0.7 / 1_000)), ("link", (0.3 * 0.7 * 1_000) ** -0.5)]:
        effect = pb.partial_dependence(refitted, X, 0, grid=[0.0], scale=scale)[0]
        assert effect.standard_error[0, 0] == pytest.approx(error, rel=0.3)


def test_groups_widen_the_band_of_rows_that_come_in_fives():
    random = np.random.default_rng(0)
    X, y = np.repeat(random.normal(size=(80, 1)), 5, axis=0), np.repeat(random.normal(size=80), 5)
    refitted = pb.refits(LinearRegression().fit(X, y), X, y, pairs=30, groups=np.arange(400) // 5)
    effect = pb.partial_dependence(refitted, X, 0, grid=[0.0])[0]
    assert effect.standard_error[0, 0] == pytest.approx(y.std() / np.sqrt(80), rel=0.3)


@pytest.mark.parametrize("name", list(coverage.FUNCTIONS)[1:])
def test_a_sample_covers_despite_a_heavy_tail_or_a_rare_subgroup(name):
    assert coverage.coverage_of_sample(coverage.FUNCTIONS[name], 60, sample=200) >= 0.9


def test_h_on_a_sample_covers():
    assert coverage.coverage_of_sampled_h(12) >= 0.85
