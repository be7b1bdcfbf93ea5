import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import paribus as pb
from tests.datasets import load
from tests.plots.helpers import model, sheet


def at(cells, table, x, y):
    return table[np.searchsorted(cells.y_edges, y) - 1, np.searchsorted(cells.x_edges, x) - 1]


def test_each_point_lies_in_the_cell_with_its_value(X):
    grid = {"a": [1, -1, 0], "gappy": [0.2, 0.8, np.nan]}
    effect = pb.partial_dependence(model, X, ("a", "gappy"), grid=grid)["a", "gappy"]
    (panel,) = sheet(effect).panels
    ((missing, _),) = panel.y.marks
    found = [[at(panel.cells, panel.cells.values, x, y) for y in (0.2, 0.8, missing)] for x in grid["a"]]
    assert_array_equal(found, effect.values[0])


@pytest.mark.parametrize("sign", [1, -1])
def test_an_outer_cell_far_from_its_neighbour_does_not_reach_far_beyond_its_point(X, sign):
    grid = {"a": sign * np.array([0, 1, 1.1, 1.2, 1.3]), "d": [0, 1]}
    cells = sheet(pb.partial_dependence(model, X, ("a", "d"), grid=grid)).panels[0].cells
    assert_allclose(np.sort(sign * cells.x_edges)[[0, -1]], [-0.05, 1.35])
    assert_allclose(cells.y_edges, [-0.5, 0.5, 1.5])


def test_levels_go_down_the_side_whichever_comes_first(X):
    one, other = sheet(pb.partial_dependence(model, X, [("colour", "a"), ("a", "colour")], grid=5)).panels
    assert one.y.names == other.y.names == ("green", "blue", "red", "(missing)")
    assert_allclose(one.cells.values, other.cells.values)
    assert_allclose(one.cells.values[:, 0] - one.cells.values[2, 0], [2, 1, 0, 3])


def test_the_interaction_view_is_blank_for_an_additive_pair(X):
    effects = pb.partial_dependence(model, X, [("a", "size"), ("a", "d")], grid=12)
    additive, joint = sheet(effects, interaction=True).panels
    assert np.abs(additive.cells.values).max() < 1e-6 * additive.colours.ruler.limits[1]
    assert at(joint.cells, joint.cells.values, 1.5, 0.9) > 0.8
    assert at(joint.cells, joint.cells.values, -1.5, 0.9) < -0.8


def test_a_small_table_is_grey_only_far_from_its_rows(X):
    effects = pb.partial_dependence(
        lambda X: X["a"], X[["a", "twin", "d", "wait"]], [("a", "twin"), ("d", "wait")]
    )
    correlated, independent = sheet(effects).panels
    assert at(correlated.cells, correlated.cells.empty, -1.5, 1.5)
    assert not at(correlated.cells, correlated.cells.empty, 0.1, 0.1)
    assert independent.cells.empty.mean() < 0.01
    assert not sheet(effects, grey=False).panels[0].cells.empty.any()


def test_the_sea_is_grey():
    X = load("california")[["Latitude", "Longitude"]]
    result = pb.partial_dependence(lambda X: X["Latitude"], X, ("Longitude", "Latitude"))
    cells = sheet(result, unsupported=False).panels[0].cells
    assert at(cells, cells.empty, -122, 34)
    assert not at(cells, cells.empty, -118.25, 34.05)


def test_groups_are_small_multiples_on_one_colour_scale(X):
    panels = sheet(pb.partial_dependence(model, X, ("a", "d"), by="size", grid=4)).panels
    assert len({panel.title for panel in panels}) == 3
    assert len({panel.colours for panel in panels}) == 1


def test_an_ale_surface_marks_exactly_its_empty_cells(X):
    effect = pb.ale(model, X, ("a", "twin"), bins=8)["a", "twin"]
    cells = sheet(effect).panels[0].cells
    x, y = (edges[:-1] + np.diff(edges) / 4 for edges in effect.grid)
    assert_array_equal(at(cells, cells.empty, x[:, None], y), effect.counts[1:, 1:] == 0)
    assert_array_equal(at(cells, cells.values, x[:, None], y), effect.values[0, :-1, :-1])
    assert cells.empty.any()
