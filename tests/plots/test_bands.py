"""Bands, percentiles, chosen rows, ratios and fans."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression

import paribus as pb
from paribus.plots.build.comparison import comparison_sheet
from paribus.plots.draw.legends import legend_entries
from paribus.plots.draw.theme import DrawOptions, choose_theme
from paribus.plots.panels import Band, Bars, Dots, Line, Traces
from tests.plots.helpers import layers, model, panel, sheet


def test_folds_are_a_band_and_centred_folds_get_their_own(X):
    folds = [lambda X, n=n: 10 * n + (1 + n) * X["d"] for n in range(9)]
    effect = pb.partial_dependence(folds, X, "d")["d"]
    band, line = panel(effect).layers
    assert_allclose([band.lower, band.upper], [line.x, 80 + 9 * line.x])
    assert band.style.label == effect.interval
    band, line = panel(effect, centered="first").layers
    assert_allclose([band.lower, band.upper], np.outer([1, 9], line.x - line.x[0]), atol=1e-9)
    band, _ = panel(effect, derivative=True).layers
    assert_allclose([band.lower.mean(), band.upper.mean()], [1, 9])


def test_the_legend_says_what_whiskers_mean(X):
    table = X[["a", "d"]]
    refitted = pb.refits(LinearRegression().fit(table, model(X)), table, model(X), pairs=3)
    for result in (
        pb.ale(refitted, table, "a"),
        pb.permutation_importance(refitted, table, model(X)),
        pb.h_statistic([model, lambda X: 2 * model(X)], X[:30], ["a", "d"]),
        pb.partial_dependence([model, lambda X: 2 * model(X)], X, "size"),
    ):
        shown = sheet(result)
        theme = choose_theme(shown, DrawOptions(legend=None, notes=None, color=None, characters=()), None)
        assert result.interval in legend_entries(shown, theme, density=False)


def test_ice_lies_over_the_percentiles_of_all_rows(X):
    effect = pb.ice(lambda X: X["a"] * X["d"], X, "d", curves=5)["d"]
    outer, inner = layers(panel(effect), Band)
    assert_allclose(outer.upper, X["a"].quantile(0.95) * outer.x, rtol=0.03)
    assert_allclose(inner.lower, X["a"].quantile(0.25) * inner.x, rtol=0.03)
    assert [outer.style.label, inner.style.label] == ["middle 90% of the rows", "middle 50% of the rows"]
    alone = panel(effect, curves=0, centered=True)
    assert not layers(alone, Traces)
    (zero,) = np.flatnonzero(layers(alone, Line)[0].y == 0)
    assert abs(alone.layers[0].upper[zero]) < 1e-3
    assert len(layers(panel(pb.ice(model, X, "size")), Bars)) == 2


def test_chosen_rows_are_marked_at_their_own_value_and_prediction(X):
    rows = [7, int(X["a"].argmax())]  # the second lies beyond the grid
    result = pb.ice(model, X, ["a", "size"], rows=rows)
    number, level = sheet(result).panels
    marks = layers(number, Dots)
    assert_allclose([mark.x[0] for mark in marks], X["a"][rows])
    assert_allclose([mark.y[0] for mark in marks], model(X)[rows])
    assert marks[1].x[0] < number.x.limits[1]
    assert [line.style.label for line in layers(number, Line)[1:]] == [f"row {row}" for row in rows]
    assert [level.y.names[round(mark.y[0])] for mark in layers(level, Dots)[-2:]] == list(X["size"][rows])
    centred = panel(result["a"], centered=True)
    for line, mark in zip(layers(centred, Line)[1:], layers(centred, Dots), strict=True):
        assert mark.y[0] == line.y[line.x == mark.x[0]]
    (many,) = layers(panel(pb.ice(model, X, "a", rows=range(20))), Dots)
    assert_allclose(many.y, model(X)[:20])


def test_ratios_have_a_log_axis_and_a_line_at_one_and_differences_a_line_at_zero(X):
    effects = pb.partial_dependence(model, X, "size")
    ratios = panel(effects.relative({"size": "mid"}))
    assert (ratios.reference, ratios.x.log) == (1, True)
    assert ratios.x.limits[0] < 1 < ratios.layers[0].x.max() < ratios.x.limits[1]
    assert not panel(effects.relative(), log=False).x.log
    gaps = panel(pb.difference(pb.partial_dependence(lambda X: model(X) + 3, X, "size"), effects))
    assert gaps.reference == 0
    assert gaps.x.limits[0] < 0 < 3 < gaps.x.limits[1]


@pytest.mark.parametrize("levels", [(0.9, 0.1, 0.5), (0.05, 0.25, 0.5, 0.75, 0.95), (0.1, 0.9)])
def test_quantiles_are_one_fan(X, levels):
    names = [f"quantile {level}" for level in levels]
    quantiles = pb.declare(lambda X: np.outer(X["d"] + 1, levels), outputs=names)
    effects = pb.partial_dependence(quantiles, X, ["d", "size"])
    curve, dots = sheet(effects).panels
    bands = layers(curve, Band)
    assert len(bands) == len(layers(dots, Bars)) == len(levels) // 2
    assert_allclose([bands[0].lower, bands[0].upper], np.outer([min(levels), max(levels)], bands[0].x + 1))
    assert bands[0].style.label == f"quantile {min(levels)} to {max(levels)}"


def test_a_derived_column_is_named_in_place_of_advice_to_use_ale(X):
    table = pd.DataFrame({"a": X["a"], "squared": X["a"] ** 2})
    for method in (pb.partial_dependence, pb.ale):
        notes = " ".join(panel(method(lambda X: X["a"] - X["squared"], table, "a")).notes)
        assert "a determines squared" in notes
        assert "prefer ALE" not in notes


def test_curves_take_the_colour_of_a_column_that_the_model_does_not_use(X):
    fitted = LinearRegression().fit(X[["a", "d"]], model(X))
    effect = pb.ice(fitted, X, "a", curves=30)["a"]
    shown = panel(effect, color_by="size")
    assert shown.colours.ruler.names == ("low", "mid", "high")
    assert_array_equal(layers(shown, Traces)[0].shades, X["size"].cat.codes[effect.row_indices])


def test_a_loaded_result_which_holds_no_rows_is_drawn_the_same(X, tmp_path):
    effects = pb.partial_dependence(model, X, ["a", ("a", "twin")], grid=12)
    effects.save(tmp_path / "effects.json")
    loaded = pb.load(tmp_path / "effects.json")
    assert loaded.plot()._repr_png_() == effects.plot()._repr_png_()
    assert len(comparison_sheet([loaded, effects]).panels) == 3
