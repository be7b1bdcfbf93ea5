import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

import paribus as pb
from paribus.plots.build.comparison import comparison_sheet
from paribus.plots.panels import Dots, Line, Scatter
from tests.plots.helpers import layers, model, sheet


def test_interactions_rank_by_strength_and_fill_the_matrix(X):
    result = pb.h_statistic(model, X, ["a", "d", "size"], sample=30)
    overall, pairs, matrix = sheet(result).panels
    strength = np.sqrt(result.pairwise_numerator["a", "d"][0])
    assert overall.y.names[-1] == "size"
    assert set(pairs.y.names[0].split(" × ")) == {"a", "d"}
    assert pairs.layers[0].x[0] == matrix.cells.values[0, 0] == strength
    assert pairs.aside[:2] == ("H²", f"{result.pairwise['a', 'd'][0]:.3f}")
    assert len(sheet(result, kind="matrix").panels) == 1


def test_importances_have_a_ranking_with_error_bars_for_each_score(X):
    result = pb.permutation_importance(model, X, model(X), scoring=["r2", "neg_mean_absolute_error"])
    for panel, score in zip(sheet(result, top=4).panels, result.scores.values(), strict=True):
        (bars,) = panel.layers
        assert_array_equal(bars.x, sorted(score.mean.values(), reverse=True)[:4])
        assert_array_equal(bars.lower, [score.lower[name] for name in panel.y.names])
        assert_array_equal(bars.upper, [score.upper[name] for name in panel.y.names])
        assert panel.title == score.score_name
        assert "the top 4 of 8" in panel.notes
    assert panel.x.label == "rise in mean absolute error when shuffled"


def test_regions_have_a_curve_each(X):
    result = pb.regions(model, X, "a")
    (panel,) = sheet(result).panels
    lines = {line.style.label: line.y for line in layers(panel, Line)}
    assert len(result.curves) > 1
    for name, curve in result.curves.items():
        assert_array_equal(lines[name], curve.values[0])


def test_shap_dependence_is_coloured_by_its_partner_under_the_curve(X):
    table = X[["a", "d", "wait"]][:60]
    result = pb.shap_dependence(lambda X: 5 + np.tanh(X["a"]) * (X["d"] > 0.6), table, "a")
    (panel,) = sheet(result, partial_dependence=True).panels
    points, curve = panel.layers
    assert_array_equal(points.x, table["a"].to_numpy()[result.row_indices])
    assert_array_equal(points.y, result.values[0, :, 0])
    assert_allclose(curve.y, result.curves["a"].values[0] - result.base[0])
    assert panel.colours.ruler.label == "d"
    (summary,) = sheet(result, kind="summary").panels
    (points,) = layers(summary, Scatter)
    assert summary.y.names[-1] == "wait"
    assert_array_equal(points.x[points.y.round() == summary.y.names.index("d")], result.values[0, :, 1])
    with pytest.raises(ValueError, match="name 'd' in shap_dependence"):
        result.plot(feature="d", partial_dependence=True)


def test_a_comparison_overlays_what_is_common_and_matches_levels_by_name(X):
    champion = pb.partial_dependence(model, X, ["a", "colour"])
    challenger = pb.partial_dependence(model, X, ["colour", "d"], grid={"colour": ["red", "green"]})
    (panel,) = comparison_sheet({"champion": champion, "challenger": challenger}).panels
    first, second = (
        {panel.y.names[round(y)]: x for x, y in zip(d.x, d.y, strict=True)} for d in layers(panel, Dots)
    )
    assert second == pytest.approx({name: first[name] for name in ("red", "green")})


def test_ale_is_put_on_the_level_of_partial_dependence(X):
    results = [method(lambda X: 50 + 2 * X["a"], X, "a") for method in (pb.ale, pb.partial_dependence)]
    shown = comparison_sheet(results)
    for line in layers(shown.panels[0], Line):
        assert_allclose(line.y, 50 + 2 * line.x, atol=0.01)
    assert any("common level" in remark for remark in shown.footer)


def test_a_comparison_refuses_what_cannot_be_compared(X):
    table = X[["a", "d"]]
    fitted = LogisticRegression().fit(table, X["twin"] > 0)
    on = {scale: pb.partial_dependence(fitted, table, "a", scale=scale) for scale in ("response", "link")}
    with pytest.raises(ValueError, match=r"different scales.*probability.*log-odds"):
        pb.compare(on)
    with pytest.raises(ValueError, match="no feature in common"):
        pb.compare([on["link"], pb.partial_dependence(fitted, table, "d", scale="link")])
    with pytest.raises(TypeError, match="a list of results"):
        pb.compare(on["link"])


def test_a_constant_feature_keeps_its_interval_in_view(X):
    result = pb.observed_vs_predicted(model, X.assign(a=1.0), model(X.assign(a=1.0)) + 1e-9, "a")
    (panel,) = sheet(result).panels
    assert panel.value.limits[0] <= result["a"].lower[0, 0] < result["a"].upper[0, 0] <= panel.value.limits[1]
