import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import paribus as pb
from paribus.plots.build.comparison import comparison_sheet
from paribus.plots.panels import Band, Dots, Line
from tests.plots.helpers import faults, layers, model, words


def doubled(X):
    return 2 * model(X)


def by_level(panel, dots):
    return {panel.y.names[round(y)]: x for x, y in zip(dots.x, dots.y, strict=True)}


def test_two_samples_each_have_their_histogram(X):
    samples = {"all": X, "high": X[X["a"] > 0]}
    results = {name: pb.partial_dependence(model, rows, ["a", "size"]) for name, rows in samples.items()}
    number, level = comparison_sheet(results).panels
    first, (second,) = number.density, number.other_densities
    assert first.starts[first.heights > 0].min() < -1.5 < 0 <= second.starts[second.heights > 0].min()
    assert_allclose([((d.ends - d.starts) * d.heights).sum() for d in (first, second)], 1)
    assert_allclose(level.other_densities[0].heights, samples["high"]["size"].value_counts(True, sort=False))
    figure = pb.compare(results)
    assert "data (all)" in words(figure) and "data (high)" in words(figure)
    assert faults(figure) == []


def test_one_sample_has_one_histogram_whatever_the_grid(X):
    (panel,) = comparison_sheet([pb.partial_dependence(model, X, "a"), pb.ale(model, X, "a")]).panels
    assert panel.density.style is None and not panel.other_densities


def test_a_pair_is_compared_in_either_order(X):
    results = [pb.partial_dependence(model, X, pair, grid=6) for pair in (("a", "d"), ("d", "a"))]
    one, other = comparison_sheet(results).panels
    assert one.x.label == other.x.label == "a"
    assert_allclose(one.cells.values, other.cells.values)


def test_many_folds_are_their_mean_and_range(X):
    results = [pb.partial_dependence(lambda X, n=n: X["d"] + n, X, "d") for n in range(9)]
    for given in (results, {f"fold {n}": result for n, result in enumerate(results)}):
        (panel,) = comparison_sheet(given).panels
        band, line = panel.layers
        assert_allclose([band.lower, line.y, band.upper], line.x + np.array([[0], [4], [8]]))
    (years,) = comparison_sheet(dict(enumerate(results, 2015))).panels
    assert len(layers(years, Line)) == 9 and not layers(years, Band)


def test_importance_h_and_shap_share_one_ranking(X):
    X = X[["a", "d", "gappy", "colour", "size"]][:30]
    models = {"old": model, "new": doubled}
    scored = {
        n: pb.permutation_importance(m, X, m(X), scoring="neg_mean_absolute_error") for n, m in models.items()
    }
    (panel,) = comparison_sheet(scored).panels
    for dots, result in zip(panel.layers, scored.values(), strict=True):
        assert by_level(panel, dots) == dict(result.mean)
    orders = {"old": ["a", "d"], "new": ["d", "a"]}
    _, pairs = comparison_sheet({n: pb.h_statistic(m, X, orders[n]) for n, m in models.items()}).panels
    assert len(pairs.y.names) == 1
    assert_allclose(2 * pairs.layers[0].x, pairs.layers[1].x)
    (panel,) = comparison_sheet({n: pb.shap_dependence(m, X, sample=9) for n, m in models.items()}).panels
    assert_allclose(2 * panel.layers[0].x, panel.layers[1].x, atol=1e-9)


def test_the_same_observations_are_drawn_once_among_each_model_s_predictions(X):
    models = {"old": model, "new": lambda X: 24 - model(X)}
    results = {n: pb.observed_vs_predicted(m, X, model(X), ["a", "colour"]) for n, m in models.items()}
    number, level = comparison_sheet(results).panels
    lines = {line.style.label: line.y for line in layers(number, Line)}
    dots = {one.style.label: by_level(level, one) for one in layers(level, Dots)}
    for name, result in results.items():
        assert_array_equal(lines[f"{name}: mean prediction"], result["a"].predicted[0])
        green = list(result["colour"].grid[0]).index("green")
        assert dots[f"{name}: mean prediction"]["green"] == result["colour"].predicted[0, green]
    assert len(layers(number, Dots)) == 1
    results["new"] = pb.observed_vs_predicted(model, X, model(X), "a", bins=3)
    assert [panel.title for panel in comparison_sheet(results).panels] == ["old, a", "new, a"]


def test_regions_stand_side_by_side_and_each_colour_means_one_region(X):
    other = pb.regions(lambda X: X["a"] * (X["size"] == "low"), X, "a")
    panels = comparison_sheet({"old": pb.regions(model, X, "a"), "new": other}).panels
    styles = {line.style for panel in panels for line in layers(panel, Line)}
    assert len({style.colour for style in styles}) == len({style.label for style in styles}) >= 5


def test_results_of_different_kinds_or_scores_are_refused(X):
    X = X[:40]
    scored = [pb.permutation_importance(model, X, model(X), scoring=s) for s in ("r2", "neg_max_error")]
    with pytest.raises(ValueError, match="no score in common"):
        pb.compare(scored)
    with pytest.raises(TypeError, match=r"Importances and Effects; .* all of one kind"):
        pb.compare([scored[0], pb.ale(model, X, "a")])
    effects = pb.partial_dependence(model, X, "a")
    with pytest.raises(ValueError, match=r"holds plain values, .* holds ratios"):
        pb.compare([effects, effects.relative()])
    with pytest.raises(TypeError, match="'centered'"):
        pb.compare([scored[0]], centered=True)


def test_listed_importances_of_one_model_are_named_by_their_kind(X):
    y = model(X)
    results = [pb.permutation_importance(model, X, y, conditional=kind) for kind in (False, True)]
    (panel,) = comparison_sheet(results).panels
    assert [layer.style.label for layer in panel.layers] == ["plain", "conditional"]


def test_each_kind_of_band_is_explained_once():
    X = pd.DataFrame({"n": np.arange(60.0), "level": ["a", "b", "c"] * 20})
    fits = [lambda X: X["n"] + (X["level"] == "a"), lambda X: 2 * X["n"] * (X["level"] == "a")]
    results = {"list": pb.partial_dependence(fits, X), "sample": pb.partial_dependence(fits[1], X, sample=30)}
    entries = [text.get_text() for text in pb.compare(results).legends[0].get_texts()]
    assert [sum(result.interval in entry for entry in entries) for result in results.values()] == [1, 1]


@pytest.mark.parametrize("features", [["size"], ["a", "size"]])
def test_the_band_of_only_one_result_is_explained_once_and_its_name_stays_text(X, features):
    banded = pb.partial_dependence([model, doubled], X, features, grid=5)
    figure = pb.compare({"$x^$": banded, "plain": pb.partial_dependence(model, X, features, grid=5)})
    assert words(figure).count(banded.interval) == 1


def test_a_difference_does_not_take_other_columns_for_other_rows():
    X = pd.DataFrame({"a": np.arange(20.0), "b": np.arange(20.0) % 3})
    wide, narrow = (pb.partial_dependence(lambda X: X["a"], table, "a") for table in (X, X[["a"]]))
    assert pb.difference(wide, narrow).notes[-1].endswith("on other rows or columns")
    assert pb.difference(wide, wide).notes[-1] == "less the other result"


def test_a_level_that_an_earlier_grid_lacks_is_said_to_be_left_out():
    def model(X):
        return X["n"] * (X["level"] == "a")

    before = pd.DataFrame({"level": list("abab"), "n": [1, 2, 3, 4]})
    now = pb.partial_dependence(
        model, before.assign(level=list("abac")), "level", grid=pb.partial_dependence(model, before)
    )
    assert "the axis leaves out 25% of the data" in comparison_sheet([now]).footer
    assert not pb.partial_dependence(model, before, "level", grid=["a"])["level"].notes
