from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeRegressor

import paribus as pb
from paribus.plots.panels import WEAK, Band, Dots, Line, Traces
from tests.plots.helpers import layers, model, panel, sheet


def test_a_curve_is_its_values_over_the_histogram(X):
    effect = pb.partial_dependence(model, X, "a")["a"]
    shown = sheet(effect)
    (line,) = shown.panels[0].layers
    assert_array_equal(line.x, effect.grid[0])
    assert_array_equal(line.y, effect.values[0])
    assert shown.panels[0].density.heights.sum() == X["a"].between(*effect.grid[0][[0, -1]]).sum()
    assert shown.footer[0] == "600 rows"
    assert "leaves out" in shown.footer[1]


def test_missing_is_a_point_of_its_own(X):
    effect = pb.partial_dependence(model, X, "gappy")["gappy"]
    shown = panel(effect)
    line, dot = shown.layers
    assert shown.x.marks == ((dot.x[0], "missing"),)
    assert line.x.max() < shown.x.span[1] < dot.x[0] < shown.x.limits[1]
    assert dot.y[0] == effect.values[0, -1]
    assert f"{X['gappy'].isna().mean():.0%} missing" in shown.notes


def test_levels_are_sorted_by_effect_unless_ordered(X):
    colour, size = sheet(pb.partial_dependence(model, X, ["colour", "size"])).panels
    assert colour.y.names == ("green", "blue", "red", "(missing)")
    (dots,) = colour.layers
    assert_allclose(dots.x[np.argsort(dots.y)] - dots.x.min(), [2, 1, 0, 3])
    counts = X["colour"].value_counts()
    assert colour.aside[:4] == ("rows", *(str(counts[name]) for name in colour.y.names[:3]))
    assert size.y.names == ("low", "mid", "high")


def test_only_the_most_frequent_levels_are_drawn_and_it_says_so():
    X = pd.DataFrame({"code": np.repeat([f"c{n}" for n in range(40)], np.arange(1, 41))})
    shown = panel(pb.partial_dependence(lambda X: X["code"].str[1:].astype(float), X, "code"))
    assert shown.y.names == tuple(f"c{n}" for n in range(39, 14, -1))
    assert "25 most frequent of 40 levels (the rest: 15%" in shown.notes[0]


def test_dates_are_days_on_their_own_clock_and_durations_name_their_unit(X):
    zoned = X.assign(day=X["day"].dt.tz_localize("Asia/Tokyo"))
    day, wait = sheet(pb.partial_dependence(model, zoned, ["day", "wait"], percentiles=(0, 1))).panels
    assert day.x.kind == "date"
    assert day.layers[0].x[0] == (X["day"].min() - pd.Timestamp(0)).days
    assert wait.x.label == "wait (hours)"
    assert_allclose(wait.layers[0].x[-1], X["wait"].max() / pd.Timedelta(hours=1))


def test_a_grid_may_be_unsorted_infinite_or_one_point(X):
    effect = pb.partial_dependence(model, X, "a", grid={"a": [1, np.inf, -1, 0, -np.inf]})["a"]
    shown = panel(effect)
    line, dots = shown.layers
    assert_array_equal(line.x, [-1, 0, 1])
    assert_array_equal(line.y, effect.values[0, [2, 3, 0]])
    assert [dict(shown.x.marks)[x] for x in dots.x] == ["∞", "−∞"]
    (dot,) = panel(pb.partial_dependence(model, X, "a", grid={"a": [0.5]})).layers
    assert isinstance(dot, Dots)
    assert_array_equal(dot.x, [0.5])


def test_numbers_that_differ_in_their_last_digits_are_drawn_from_their_lowest():
    X = pd.DataFrame({"id": 2**60 + np.arange(20)})
    shown = panel(pb.partial_dependence(lambda X: X["id"] % 2, X, "id"))
    assert shown.x.label == f"id − {2**60}"
    assert_array_equal(shown.layers[0].x, np.arange(20))


def test_an_exact_grid_is_drawn_as_steps(X):
    fitted = GradientBoostingRegressor(n_estimators=5).fit(X[["a", "d"]], model(X))
    figure = pb.partial_dependence(fitted, X[["a", "d"]], "a", grid="exact").plot()
    assert figure.axes[0].lines[0].get_drawstyle() == "steps-post"


def test_centred_curves_meet_at_the_median_and_slopes_are_per_unit(X):
    result = pb.ice(lambda X: 3 * X["a"] * X["d"], X, "a", curves=50)
    slopes = 3 * X["d"].to_numpy()[result["a"].row_indices]
    traces, mean = panel(result, centered=True, percentiles=False).layers
    (zero,) = mean.x[mean.y == 0]
    assert abs(zero - X["a"].median()) < np.diff(mean.x).max()
    assert_allclose(traces.y, slopes[:, None] * (traces.x - zero), atol=1e-12)
    assert not panel(result, centered="first").layers[0].y[:, 0].any()
    traces, mean = panel(result, derivative=True).layers
    assert_allclose(traces.y, np.broadcast_to(slopes[:, None], traces.y.shape))


def test_ice_is_thinned_coloured_by_its_own_rows_and_says_so(X):
    shown = sheet(pb.ice(lambda X: X["a"] * 0 + X["d"], X, "a", curves="all"), color_by="d")
    (traces,) = layers(shown.panels[0], Traces)
    assert len(traces.y) == 200
    assert_allclose(traces.shades, np.clip(traces.y[:, 0], *shown.panels[0].colours.ruler.limits))
    assert any("200" in remark for remark in shown.footer)


def test_one_wild_curve_does_not_set_the_range(X):
    wild = X.assign(d=np.append(X["d"][:-1], 300))
    shown = panel(pb.ice(lambda X: np.tanh(X["a"]) * X["d"], wild, "a", curves="all"), curves=600)
    assert shown.y.limits[1] < 2
    assert "1 curve runs off the axis" in shown.notes


@pytest.mark.parametrize("name", ["d", "size"])
def test_curves_that_a_shared_range_brings_into_view_are_not_said_to_run_off(X, name):
    odd = X[["a", "d", "size"]][:40].assign(odd=np.arange(40) == 0)
    effects = pb.ice(lambda X: X["a"].clip(-1, 1) / 9 + 5 * X["odd"], odd, [name, "odd"])
    assert "1 curve runs off the axis" in panel(effects[name]).notes
    assert not any("off the axis" in note for note in sheet(effects).panels[0].notes)


@pytest.mark.parametrize(("middle", "name"), [(-118.5, "−118.5"), (20_000.5, "20,000.5"), (0.5, "0.5")])
def test_the_place_of_zero_is_named_as_finely_as_its_axis_needs(middle, name):
    X = pd.DataFrame({"x": middle + np.arange(-4, 5)})
    assert panel(pb.partial_dependence(lambda X: X["x"], X), centered=True).notes[0] == f"zero at {name}"


def test_groups_colour_their_mean_and_their_rows(X):
    effect = pb.ice(lambda X: X["a"] * 0 + X["size"].cat.codes, X, "a", by="size")["a"]
    shown = panel(effect)
    means = {line.style.colour: line for line in layers(shown, Line)[1:]}
    assert [round(line.y[0]) for line in means.values()] == [0, 1, 2]
    assert all(
        name in line.style.label for name, line in zip(("low", "mid", "high"), means.values(), strict=True)
    )
    assert len(layers(shown, Traces)) == 3
    for traces in layers(shown, Traces):
        assert_allclose(traces.y, means[traces.style.colour].y[0], atol=1e-12)


def test_a_group_keeps_its_style_in_every_panel_and_too_many_are_counted(X):
    shown = sheet(pb.partial_dependence(model, X, ["a", "d"], by=(np.arange(600) % 40).astype(str)))
    one, other = ([line.style for line in layers(each, Line)] for each in shown.panels)
    assert one == other
    assert len({(style.colour, style.dash) for style in one}) == 29
    assert "the 28 largest of 40 groups" in shown.footer


def test_classes_are_labelled_and_chosen_by_label(X):
    table = X[["a", "d"]]
    result = pb.partial_dependence(LogisticRegression().fit(table, X["size"]), table, "a")
    assert [line.style.label for line in panel(result).layers] == ["high", "low", "mid"]
    low = panel(result, output="low")
    assert low.y.label == "probability of low"
    assert_array_equal(low.layers[0].y, result["a"].values[1])
    with pytest.raises(ValueError, match="output is 'huge'; pass one of 'high', 'low', 'mid'"):
        result.plot(output="huge")


def test_standard_errors_are_a_band(X):
    effect = pb.partial_dependence(model, X, "a", sample=100)["a"]
    (band,) = layers(panel(effect), Band)
    assert_array_equal([band.lower, band.upper], [effect.lower[0], effect.upper[0]])
    assert band.style.label == effect.interval


def test_unrealistic_stretches_are_weak_and_explained(X):
    effects = pb.partial_dependence(model, X, ["a", "d"])
    assert all(shown.layers[0].strength is None for shown in sheet(effects, unsupported=False).panels)
    assert "support" not in vars(effects["a"])
    a, d = sheet(effects).panels
    assert (a.layers[0].strength < WEAK).mean() > 0.5
    assert "twin" in a.notes[0]
    assert "ALE" in a.notes[0]
    assert (d.layers[0].strength >= WEAK).all()
    assert not d.notes


def test_ale_is_never_weak_and_states_what_is_missing(X):
    a, gappy = sheet(pb.ale(model, X, ["a", "gappy"])).panels
    assert layers(a, Line)[0].strength is None
    assert not layers(gappy, Dots)
    assert f"{X['gappy'].isna().mean():.1%} missing" in " ".join(gappy.notes)


def test_a_long_last_bin_of_ale_is_cut_and_says_so(X):
    skewed = X.assign(d=np.append(X["d"][:-1], 2.5))
    shown = panel(pb.ale(lambda X: X["d"], skewed, "d"))
    assert shown.y.limits[1] < 1
    assert 1 < shown.x.limits[1] < 1.3
    assert "the bins run on to 2.5" in shown.notes


def test_panels_share_a_range_that_a_flat_curve_does_not_widen(X):
    effects = pb.partial_dependence(lambda X: 1_000 + model(X), X, ["a", "twin", "colour"])
    (limits,) = {shown.value.limits for shown in sheet(effects).panels}
    assert np.ptp(limits) < 5
    assert len({shown.value.limits for shown in sheet(effects, sharey=False).panels}) == 3


def test_of_many_features_the_most_influential_are_drawn():
    X = np.random.default_rng(0).choice([-1.0, 1.0], (200, 40))
    effects = pb.partial_dependence(lambda X: X @ 1.2 ** np.arange(40), X)
    shown = sheet(effects, unsupported=False)
    assert [one.title for one in shown.panels] == [f"x{n}" for n in range(39, 15, -1)]
    assert "the 24 most influential of 40 features" in shown.footer
    assert [one.title for one in sheet(effects, top=2).panels] == ["x39", "x38"]
    assert [one.title for one in sheet(effects, features=[3, 0]).panels] == ["x3", "x0"]


def test_a_feature_s_own_notes_stay_with_its_panel(X):
    effects = pb.partial_dependence(model, X, ["a", "d"])
    noted = replace(effects["d"], provenance=effects["d"].provenance.noting("a remark"))
    a, d = sheet(replace(effects, effects={"a": effects["a"], "d": noted})).panels
    assert "a remark" in d.notes
    assert "a remark" not in a.notes


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"centred": True}, TypeError, "'centred'.*Did you mean 'centered'"),
        ({"features": "colur"}, ValueError, "features: .*Did you mean 'colour'"),
        ({"top": 0}, ValueError, "top is 0"),
        ({"derivative": True}, ValueError, "needs a curve over numbers"),
        ({"interaction": True}, ValueError, "needs a pair"),
        ({"color_by": "a"}, ValueError, "use paribus.ice"),
        ({"figsize": 3}, ValueError, "figsize is 3"),
        ({"ax": "left"}, TypeError, "ax is a str"),
    ],
)
def test_bad_options_name_their_cause(X, options, error, message):
    with pytest.raises(error, match=message):
        pb.partial_dependence(model, X, "colour").plot(**options)


def test_an_outlier_among_few_values_does_not_flatten_the_curve():
    X = np.column_stack([np.append(np.arange(1_999) % 50, 50_000), np.arange(2_000) % 7])
    effects = pb.partial_dependence(lambda X: np.tanh(X[:, 0] / 20), X, [0, (0, 1)], grid=60)
    for shown in sheet(effects).panels:
        assert shown.x.limits[1] < 70
        assert any("the grid runs on to 50,000" in note for note in shown.notes)
    asked = pb.partial_dependence(lambda X: X[:, 0], X[:-1], 0, grid=[*range(9), 50_000])
    assert sheet(asked).panels[0].x.limits[1] > 50_000


def test_the_far_part_of_a_wide_exact_step_is_marked():
    X = np.random.default_rng(0).normal(size=(3_000, 2))
    X[:2] = 9
    tree = DecisionTreeRegressor(max_depth=2).fit(X, (X > 0).sum(axis=1))
    effects = pb.partial_dependence(tree, X, [0, (0, 1)], grid="exact")
    curve, surface = sheet(effects).panels
    (line,) = layers(curve, Line)
    np.testing.assert_array_equal(
        line.y, effects[0].values[0, np.searchsorted(effects[0].grid[0], line.x, "right") - 1]
    )
    assert (line.strength[np.abs(line.x) < 2] > 0.5).all() and (line.strength[line.x > 3] < 0.5).all()
    assert surface.cells.empty[-8, -8] and not surface.cells.empty[9, 9]
