"""What the axes cover, and in which order levels come."""

import numpy as np
import pandas as pd
import pytest

import paribus as pb
from paribus.plots.build.levels import evident_order
from tests.plots.helpers import sheet

RNG = np.random.default_rng(0)


def share_of(ruler, value):
    low, high = ruler.forward(ruler.limits)
    return (ruler.forward(value) - low) / (high - low)


@pytest.mark.parametrize("sign", [1, -1])
def test_an_unrealistic_tail_does_not_flatten_the_other_panels(sign):
    risk = np.append(RNG.integers(50, 101, 3_990), np.arange(102, 122, 2))
    X = pd.DataFrame({"risk": sign * risk, "age": RNG.integers(18, 80, 4_000)})
    effects = pb.partial_dependence(lambda X: np.exp((X["risk"].abs() - 100) / 8) + X["age"] / 100, X)
    steep, gentle = sheet(effects).panels
    assert steep.y.limits == gentle.y.limits
    assert gentle.y.limits[1] < 2 < 12 < effects["risk"].values.max()
    assert any(note.startswith("runs off the axis, to 12.") for note in steep.notes)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_long_end_with_hardly_any_data_is_cut_unless_it_was_asked_for(sign):
    X = pd.DataFrame({"age": sign * np.append(RNG.integers(0, 26, 5_000), np.arange(30, 101, 5))})
    (panel,) = sheet(pb.partial_dependence(lambda X: X["age"], X)).panels
    assert 25 < max(map(abs, panel.x.limits)) < 32
    assert any("runs on to" in note and "100" in note for note in panel.notes)
    asked = pb.partial_dependence(lambda X: X["age"], X, grid={"age": sign * np.arange(0, 200, 5)})
    assert max(map(abs, sheet(asked).panels[0].x.limits)) > 195


@pytest.mark.parametrize("zeros", [0.0, 0.9])
def test_a_skewed_feature_gets_an_axis_that_shows_where_it_acts(zeros):
    gains = np.where(RNG.uniform(size=5_000) < 0.05, 99_999, RNG.uniform(1, 9_000, 5_000).round(-2))
    X = pd.DataFrame(
        {
            "gain": gains * (RNG.uniform(size=5_000) >= zeros)
            + RNG.choice([0, 30_000], 5_000, p=[0.995, 0.005])
        }
    )
    effects = pb.partial_dependence(lambda X: np.tanh(X["gain"] / 5_000), X)
    (panel,) = sheet(effects).panels
    assert share_of(panel.x, 10_000) > 0.35
    assert share_of(sheet(effects, logx=False).panels[0].x, 10_000) < 0.2
    assert effects.plot().axes[0].get_xscale() == "asinh"


def test_logx_is_a_log_axis_where_it_can_be_with_missing_set_apart():
    X = pd.DataFrame({"dose": [0.01, 0.1, 1, 10, 100, np.nan], "shift": [-100, -1, 0, 1, 10, 100]})
    dose, shift = sheet(pb.partial_dependence(lambda X: X["shift"], X), logx=True).panels
    assert dose.x.log and shift.x.knee
    ((missing, _),) = dose.x.marks
    assert 0.08 < share_of(dose.x, missing) - share_of(dose.x, 100) < 0.2


def test_a_few_values_and_an_outlier_have_a_bar_each():
    X = pd.DataFrame({"count": np.append(np.arange(500) % 5, 100)})
    density = sheet(pb.partial_dependence(lambda X: X["count"], X)).panels[0].density
    drawn = (density.heights > 0) & (density.ends > density.starts)
    bars = list(zip(density.starts[drawn], density.ends[drawn], strict=True))
    assert [[value for value in range(5) if start <= value <= end] for start, end in bars] == [
        [0],
        [1],
        [2],
        [3],
        [4],
    ]


@pytest.mark.parametrize(
    "levels",
    [
        ["A", "B", "C", "E", "F"],
        ["A1", "A2", "B1", "B5"],
        ["band 2", "band 10", "band 11"],
        ["<18", "18-25", "26-100", "100+"],
        ["under 1 year", "1 year", "2 years", "10+ years"],
        ["(-inf, -2.5]", "(-2.5, 0]", "(0, 1,000]", "(1,000, inf]"],
        ["Mon", "Tue", "Sat"],
        ["January", "May", "December"],
        ["low", "medium", "very_high"],
        ["AAA", "A", "BB"],
        [2, 10, 30],
    ],
)
def test_levels_with_an_evident_order_keep_it(levels):
    X = pd.DataFrame({"grade": levels[::-1] * 3})
    effects = pb.partial_dependence(lambda X: 1.0 * (X["grade"] == levels[1]), X, categorical="grade")
    assert sheet(effects).panels[0].y.names == tuple(map(str, levels))


@pytest.mark.parametrize(
    "levels", [["M", "F"], ["N", "E", "S", "W"], ["1st-4th", "9th", "Masters"], ["a", 1]]
)
def test_other_levels_have_none(levels):
    assert evident_order(levels) is None
