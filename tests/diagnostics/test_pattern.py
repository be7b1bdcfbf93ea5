import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor

from paribus.diagnostics.pattern import find_pattern
from tests.diagnostics.build import axis_of, block_of

SHAPES = {
    "line": (lambda x: x, "linear", "increasing", None),
    "cap": (lambda x: np.minimum(x, 6.2), "plateau", "increasing", 6.2),
    "hinge": (lambda x: -np.maximum(x, 4), "plateau", "decreasing", 4),
    "step": (lambda x: 5.0 * (x > 3), "step", "increasing", 3),
    "bowl": (lambda x: (x - 4) ** 2 / 5, "u-shaped", None, 4),
    "tick": (lambda x: np.maximum(x - 2, 0.7 * (2 - x)), "u-shaped", None, 2),
    "hill": (lambda x: 6 * np.exp(-((x - 6) ** 2) / 4), "inverted-u", None, 6),
    "log": (lambda x: 3 * np.log(x + 0.5), "monotonic", "increasing", None),
    "wave": (lambda x: 3 * np.sin(1.5 * x), "irregular", None, None),
}
EVEN = np.linspace(0, 10, 101)


def axis_at(points, **options):
    points = pd.Series(points)
    return axis_of(block_of(pd.DataFrame({"x": points})), "x", points, **options)


def check(pattern, name, within, unit=1, origin=0):
    _, kind, direction, turn = SHAPES[name]
    assert (pattern.kind, pattern.direction) == (kind, direction)
    expected = None if turn is None else pytest.approx(origin + unit * turn, abs=within * unit)
    assert pattern.turning_point == expected


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-9, 0), (1e9, -1e12), (1, 1e6)])
def test_shapes_in_any_units(name, unit, origin):
    check(
        find_pattern(axis_at(origin + unit * EVEN), origin + unit * SHAPES[name][0](EVEN)),
        name,
        0.15,
        unit,
        origin,
    )


@pytest.mark.parametrize("name", SHAPES)
def test_uneven_and_unsorted_grids(name):
    x = np.random.default_rng(0).permutation(10 * np.linspace(0, 1, 41) ** 2)
    check(find_pattern(axis_at(x), SHAPES[name][0](x)), name, 0.3)


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize(
    "model",
    [GradientBoostingRegressor(n_estimators=60, random_state=0), RandomForestRegressor(15, random_state=0)],
)
def test_fitted_ensembles(name, model):
    rng = np.random.default_rng(0)
    X = 10 * rng.random((1000, 2))
    model.fit(X, SHAPES[name][0](X[:, 0]) + X[:, 1] + 0.5 * rng.normal(size=len(X)))
    rows = np.column_stack([np.repeat(EVEN, 50), np.tile(X[:50, 1], len(EVEN))])
    check(find_pattern(axis_at(EVEN), model.predict(rows).reshape(-1, 50).mean(axis=1)), name, 0.5)


DAYS = pd.date_range("2020-01-01", periods=101, tz="Asia/Tokyo")
GRADES = pd.Categorical(["low", "mid", "high", "top"], ["low", "mid", "high", "top"], ordered=True)


@pytest.mark.parametrize(
    ("points", "values", "sentence"),
    [
        (EVEN, np.minimum(EVEN, 6.2), "Rises until about 6.2, then flat."),
        (EVEN, np.clip(EVEN, 3, 7), "Flat until about 3, rises until about 7, then flat."),
        (
            range(1, 13),
            [0, 2, 3, 6, 9, 9, 9, 9, 9, 9, 7.6, 7.6],
            "Rises until 5, is nearly flat until 10, then falls a little.",
        ),
        (
            EVEN,
            np.maximum(np.abs(EVEN - 5), 2),
            "Falls until about 3, is nearly flat until about 7, then rises.",
        ),
        (
            range(24),
            np.arange(24) % 8 + np.arange(24) / 50,
            "Goes up and down, highest at 23 and lowest at 0.",
        ),
        (EVEN, 0.1 + 1e-17 * EVEN, "Flat."),
        (DAYS, np.minimum(np.arange(101), 60), "Rises until about 2020-03-01, then flat."),
        (
            2**60 + np.arange(101),
            np.minimum(np.arange(101), 60),
            f"Rises until about {2**60 + 60}, then flat.",
        ),
        (np.arange(-100, 101, 2, dtype=np.int8), np.abs(EVEN - 7), "Falls to a low at about 40, then rises."),
        ([1.5], [3], "Flat: there is only one value."),
        ([np.nan], [3], "Flat: there are no values."),
        ([False, True], [3, 2], "Lower at True than at False."),
        ([1, 2, 3], [0, 1, 0], "Rises to a peak at 2, then falls."),
        ([1, 2, 3, 4], [0, 0, 1, 1], "Steps up between 2 and 3, otherwise nearly flat."),
        (GRADES, [0, 1, 2, 2], "Rises until high, then flat."),
        (["a", "b", "c"], [2, 3, 1], "Highest for b and lowest for c."),
        ([1, 2, 3, np.nan], [1, 2, 3, np.nan], "Rises in a roughly straight line."),
        (
            [1, 2, 3, np.nan],
            [1, 2, 3, -5],
            "Rises in a roughly straight line; lower where the value is missing.",
        ),
    ],
)
def test_sentences(points, values, sentence):
    assert str(find_pattern(axis_at(points), np.array(values, float))) == sentence


def test_exact_steps_hold_until_the_next_point():
    pattern = find_pattern(axis_at([0.0, 1.0, 7.0, 10.0], steps=True), np.array([0, 0.02, 1, 1]))
    assert (pattern.kind, pattern.turning_point) == ("step", 7)


def test_rare_levels_are_not_named():
    axis = axis_of(block_of(pd.DataFrame({"x": ["a"] * 500 + ["b"] * 500 + ["c"]})), "x")
    assert (
        str(find_pattern(axis, np.array([1, 2, 9]))) == "Highest for b and lowest for a, rare levels aside."
    )


def test_a_curve_that_is_negligible_beside_the_predictions_is_flat():
    assert [find_pattern(axis_at(EVEN), EVEN, scale=scale).kind for scale in (10, 1e4)] == ["linear", "flat"]


def test_share_of_rows_against_the_mean():
    pattern = find_pattern(axis_at(EVEN), EVEN, against=0.2)
    assert pattern.against == 0.2
    assert str(pattern).endswith("; 20% of rows move the other way.")
    assert find_pattern(axis_at(EVEN), EVEN).against is None


@settings(deadline=None, derandomize=True, database=None, max_examples=200)
@given(st.dictionaries(st.integers(-999, 999), st.integers(-9, 9), min_size=1), st.booleans(), st.booleans())
def test_direction_and_turning_point_agree_with_any_curve(curve, steps, rising):
    x, y = np.array(sorted(curve)) / 7, np.array(list(curve.values()), float)
    y = np.sort(y) if rising else y
    pattern = find_pattern(axis_at(x, steps=steps), y)
    assert (pattern.kind == "flat") == (np.ptp(y) == 0)
    if pattern.direction or (rising and np.ptp(y)):
        assert pattern.direction == ("increasing" if y[-1] > y[0] else "decreasing")
    assert pattern.turning_point is None or x[0] <= pattern.turning_point <= x[-1]


@pytest.mark.parametrize(
    ("slope", "opening"), [(1, "Rises unevenly"), (-1, "Falls unevenly"), (0, "Goes up and down")]
)
def test_ups_and_downs_keep_their_trend(slope, opening):
    pattern = find_pattern(axis_at(EVEN), slope * EVEN + 2.5 * np.sin(4 * EVEN))
    assert (pattern.kind, str(pattern).split(",")[0]) == ("irregular", opening)
