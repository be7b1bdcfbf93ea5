"""Every ordinary input, through the scikit-learn facade and every engine, against plain loops."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from paribus.sklearn import PartialDependenceDisplay, partial_dependence, permutation_importance
from tests import oracle
from tests.matrix.inputs import CASES, PAIRS
from tests.matrix.test_methods import given, tolerance_of  # noqa: F401

on_every_engine = pytest.mark.parametrize(("name", "engine"), PAIRS)
# The display draws what `partial_dependence` computes, so each input takes one engine, and they take turns.
IN_TURN = [(name, case.engines[k % len(case.engines)]) for k, (name, case) in enumerate(CASES.items())]


@on_every_engine
def test_dependence(given, name):  # noqa: F811
    case, model, predict = given
    for places in [[0]] if name == "many levels" else [[0], [2, 0]]:
        points = 5 if len(places) == 1 else 3
        found = partial_dependence(model, case.X, places, grid_resolution=points, kind="both", **case.options)
        curves = oracle.curves(predict, case.plain, [case.keys[k] for k in places], found.grid_values)
        oracle.assert_close(found.individual, curves, tolerance_of(name))
        oracle.assert_close(found.average, np.average(curves, 1, case.weights), tolerance_of(name))
        grid, own = pd.Series(found.grid_values[-1]), pd.Series(oracle.column(case.plain, case.keys[0]))
        assert grid.is_unique and len(grid) >= min(own.nunique(), 3)


@on_every_engine
def test_importance(given, name):  # noqa: F811
    case, model, predict = given
    options = {"scoring": "neg_log_loss" if case.classes else "neg_mean_squared_error", **case.options}
    found = permutation_importance(model, case.X, case.y, n_repeats=1, random_state=0, **options)

    def loss(X):
        if not case.classes:
            return np.average((predict(X)[:, 0] - case.y) ** 2, weights=case.weights)
        return -np.log(model.predict_proba(X)[case.y[:, None] == model.classes_]).mean()

    order = np.random.RandomState(np.random.RandomState(0).randint(2**31)).permutation(len(case.y))
    shuffled = (
        oracle.with_value(case.plain, key, oracle.column(case.plain, key)[order]) for key in case.keys
    )
    expected = [[loss(X) - loss(case.plain)] for X in shuffled]
    np.testing.assert_allclose(found.importances, expected, rtol=0, atol=10 * tolerance_of(name))


@pytest.mark.parametrize(("name", "engine"), IN_TURN)
def test_display(given, name):  # noqa: F811
    case, model, predict = given
    options = {"grid_resolution": 5, **case.options}
    panels = [0] if name == "many levels" else [0, (0, 2)]
    target = model.classes_[-1] if case.classes else None
    display = PartialDependenceDisplay.from_estimator(
        model, case.X, panels, target=target, ax=Figure().add_subplot(), **options
    )
    display.figure_.draw_without_rendering()

    axes, line = display.axes_[0, 0], display.lines_[0, 0]
    drawn = [bar.get_height() for bar in axes.patches] if line is None else line.get_ydata()
    grid = partial_dependence(model, case.X, 0, **options).grid_values
    expected = oracle.dependence(predict, case.plain, case.keys[:1], grid, case.weights)[-1]
    oracle.assert_close(drawn, expected, tolerance_of(name))
    assert panels == [0] or (display.contours_[0, 1] is None) != (display.heatmaps_[0, 1] is None)
