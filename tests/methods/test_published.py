"""Values that R's iml, hstats and ALEPlot publish for least squares on iris, and closed forms."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import Ridge

import paribus as pb

_IRIS = load_iris()
IRIS = pd.DataFrame(_IRIS.data, columns=["SL", "SW", "PL", "PW"]).assign(
    Species=_IRIS.target_names[_IRIS.target]
)


def least_squares(target, numbers, sloped):
    def design(X):
        dummies = np.column_stack([X.Species == name for name in _IRIS.target_names])
        return np.column_stack([dummies, X[numbers], dummies[:, 1:] * X[[sloped]].to_numpy()])

    coefficients = np.linalg.lstsq(design(IRIS), IRIS[target])[0]
    return lambda X: design(X) @ coefficients, IRIS[[*numbers, "Species"]]


def close(found, expected, tolerance=1e-6):
    np.testing.assert_allclose(np.ravel(found), expected, rtol=0, atol=tolerance)


def test_partial_dependence():
    effects = pb.partial_dependence(*least_squares("SL", ["SW", "PL", "PW"], "PW"), grid={"SW": [2, 3, 4]})
    close(effects["Species"].values, [6.847179, 5.737053, 5.260083])
    close(effects["SW"].values, [5.309279, 5.814375, 6.319470])


def test_h():
    h = pb.h_statistic(*least_squares("SW", ["SL", "PL", "PW"], "SL"))
    close(np.sqrt(h.overall["SL"]), 0.4634029)
    close(np.sqrt([h.pairwise["SL", "Species"], h.pairwise["Species", "SL"]]), 0.2624154)
    close(h.total, 0.2147422)
    close(list(h.pd_importance.values()), [1.1343863, 0.0219371, 1.5111315, 5.7125678])
    assert next(iter(h.pairwise)) == ("SL", "Species")


def test_ale():
    effect = pb.ale(*least_squares("SL", ["SW"], "SW"), "SW", bins=5)["SW"]
    close(effect.grid[0], [2, 2.7, 3, 3.1, 3.4, 4.4])
    close(effect.counts, [0, 33, 50, 11, 31, 25])
    close(effect.values + 0.8576317, [0, 0.6103576, 0.8673605, 0.9488453, 1.1848637, 1.9006788])


def friedman(X):
    return 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]


UNIFORM = np.random.default_rng(0).random((20_000, 5))


def test_friedman_h():
    h = pb.h_statistic(friedman, UNIFORM, sample=1_000, top=2, threeway=3)
    close([h.pairwise[0, 1], h.total, h.overall[0], h.overall[1]], [0.1595675, *[0.074924] * 3], 0.03)
    close(list(h.pd_importance.values()), [0.272234, 0.272234, 0.093267, 0.349751, 0.087438], 0.04)
    assert not np.any([h.overall[2], h.overall[3], h.overall[4], *h.threeway.values()])
    assert "a sample of 1,000 of 20,000 rows" in repr(h) and "pairs among the 2 strongest" in repr(h)


def test_friedman_ale_and_its_standard_error():
    effects = pb.ale(friedman, UNIFORM, [0, 2, 3])
    x = effects[0].grid[0]
    error = effects[0].values[0] - (10 * (1 - np.cos(np.pi * x)) / (np.pi * x) - 5.2466307)
    assert np.abs(error).max() < 0.15
    close(effects[2].values, 20 * (effects[2].grid[0] - 0.5) ** 2 - 20 / 12, 0.05)
    assert effects[0].standard_error is None
    parts = [pb.ale(friedman, UNIFORM, 0, bins=5, sample=500, random_state=seed)[0] for seed in range(40)]
    scatter = np.std([part.values[0, [0, -1]] for part in parts], axis=0)
    close(np.mean([part.standard_error[0, [0, -1]] for part in parts], axis=0) / scatter, 1, 0.3)


@pytest.mark.parametrize("levels", [[], [0], [1], [0, 1]])
def test_ale_of_a_product_is_the_centred_product(levels):
    X = np.array(list(product(range(4), range(5), range(3))), float)
    effect = pb.ale(
        lambda X: X[:, 0] * X[:, 1] + X[:, 0] ** 2 + X[:, 1] * X[:, 2], X, (0, 1), categorical=levels
    )[0, 1]
    centred = []
    for number, grid in enumerate(effect.grid):
        counts = effect.counts.sum(axis=1 - number)
        middles = grid if number in levels else (grid + np.roll(grid, 1)) / 2
        centred.append(grid - np.average(middles, weights=counts))
    close(effect.values, np.outer(*centred).ravel(), 1e-12)


def test_ale_fills_empty_cells_and_marks_them():
    X = np.column_stack([UNIFORM[:, 0], UNIFORM[:, 0] + UNIFORM[:, 1] / 10])
    effect = pb.ale(lambda X: X[:, 0] + X[:, 1] ** 2, X, (0, 1), bins=8)[0, 1]
    assert effect.counts[1, -1] == 0 and effect.counts.sum() == len(X)
    close(effect.values, 0, 1e-12)


def test_ale_orders_levels_by_their_other_features_and_reports_missing():
    random = np.random.default_rng(0)
    place = random.integers(0, 5, 2_000)
    X = pd.DataFrame({"kind": np.array(list("caebd"))[place], "x": place + random.normal(size=2_000) * 3})
    effect = pb.ale(lambda X: X.x, X.assign(kind=X.kind.mask(X.index < 200)), "kind")["kind"]
    assert "".join(effect.grid[0]) in ("caebd", "dbeac")
    assert effect.missing_share == pytest.approx(0.1) and "10.0% missing" in repr(effect)


@pytest.mark.parametrize("engine", ["auto", "predict"])
@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1, 1e6), (1e12, 0)])
@pytest.mark.parametrize("model", [Ridge(), GradientBoostingRegressor(max_depth=1, n_estimators=20)])
def test_additive_models_have_no_interaction_at_any_scale(model, scale, shift, engine):
    X = UNIFORM[:100]
    h = pb.h_statistic(model.fit(X, friedman(X) * scale + shift), X, threeway=True, engine=engine)
    assert not np.any([h.total, *h.overall.values(), *h.pairwise.values(), *h.threeway.values()])
    assert pb.regions(model, X, 3, engine=engine).splits == ()


def test_a_small_interaction_beside_a_large_mean_is_found():
    h = pb.h_statistic(lambda X: 1e6 + 1e-3 * X[:, 0] * X[:, 1], UNIFORM[:200, :2])
    assert h.total > 0.05


def test_regions_name_the_switch():
    X = pd.DataFrame(UNIFORM[:8_000, :4], columns=list("abcd"))
    found = pb.regions(lambda X: X.a * (X.d > 0.6), X, "a")
    (split,) = found.splits
    assert (split.feature, split.threshold) == ("d", 0.6) and split.explained > 0.99
    low, high = found.curves.values()
    close(low.values, 0, 1e-12)
    close(high.values, high.grid[0], 1e-12)
