"""A small table, small models, and the comparison of every method with plain loops."""

from itertools import product

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier, XGBRegressor

import paribus as pb
from tests import oracle

RANDOM = np.random.default_rng(0)
N = 240
X = pd.DataFrame({"a": RANDOM.normal(size=N), "b": RANDOM.random(N) + 0.5, "c": RANDOM.integers(0, 4, N)})
MIXED = X.assign(kind=RANDOM.choice(["x", "y", "z"], N))
Y = (X["a"] * X["b"] + X["c"] / 2 + RANDOM.normal(size=N) / 3).to_numpy()
TWO = np.where(Y > 0.7, "yes", "no")
THREE = np.array(["low", "mid", "top"])[np.digitize(Y, [0.2, 1.3])]
LABELS = np.column_stack([Y > 0.7, X["b"] > 1, X["a"] + X["c"] > 1]).astype(int)
TARGETS = np.column_stack([Y, Y * X["b"], X["a"] - Y])
WEIGHTS = RANDOM.random(N)
_SMALL = {"n_estimators": 5, "n_jobs": 1, "max_depth": 3}


def light(classifies=False, **settings):
    kind = LGBMClassifier if classifies else LGBMRegressor
    return kind(**{**_SMALL, "learning_rate": 0.3, "min_child_samples": 5, "verbose": -1, **settings})


def extreme(classifies=False):
    return (XGBClassifier if classifies else XGBRegressor)(**_SMALL)


def forest():
    return RandomForestClassifier(4, max_depth=4, random_state=0)


def curves(predict, table, keys, grid):
    """As `oracle.curves`, in one call: these models cost by the call, not by the row."""
    points = list(product(*grid))
    stacked = pd.concat([table] * len(points), ignore_index=isinstance(table.index, pd.RangeIndex))
    for key, values in zip(keys, zip(*points, strict=True), strict=True):
        stacked = oracle.with_value(stacked, key, np.repeat(np.array(values, object), len(table)))
    by_point = predict(stacked).reshape(len(points), len(table), -1)
    return by_point.transpose(2, 1, 0).reshape(-1, len(table), *map(len, grid))


def ale(predict, table, key, edges):
    """`oracle.ale`, with the predictions that it asks for made in one call."""
    at_edges = curves(predict, table, [key], [edges]).T
    return oracle.ale(lambda rows: at_edges[np.abs(edges - rows[key].iloc[0]).argmin()], table, key, edges)


def check_all(model, predict, table=X, tolerance=1e-9, **options):
    """Curves, a surface, ICE and ALE, from fast engines alone."""
    first, *_, last = names = list(table)
    effects = pb.ice(
        model, table, [*names, (first, last)], grid=3, curves=9, sample_weight=WEIGHTS, **options
    )
    assert effects.fallback is None and "predict" not in effects.engine
    for key, effect in effects.items():
        expected = curves(predict, table, key if isinstance(key, tuple) else (key,), effect.grid)
        oracle.assert_close(effect.values, np.average(expected, axis=1, weights=WEIGHTS), tolerance)
        if len(effect.grid) == 1:
            oracle.assert_close(effect.individual, expected[:, effect.row_indices], tolerance)
    effect = pb.ale(model, table, first, bins=2, **options)[first]
    assert effect.fallback is None
    size, expected = np.abs(expected).max(), ale(predict, table, first, effect.grid[0])
    np.testing.assert_allclose(effect.values, expected, rtol=0, atol=tolerance * size)
    return effects


def check_exact_h_and_shap(model, predict, table=X, tolerance=1e-9):
    few, names = table[:25], list(table)
    explained = pb.shap_dependence(model, few)
    assert explained.standard_error is None
    oracle.assert_close(explained.values, oracle.shap(predict, few, names, few), tolerance)
    found, expected = pb.h_statistic(model, few), oracle.h_squared(predict, few, names)
    np.testing.assert_allclose(found.total, expected["total"], atol=100 * tolerance)
    np.testing.assert_allclose(found.pairwise["a", "b"], expected["pairwise"]["a", "b"], atol=100 * tolerance)
    np.testing.assert_allclose(found.overall["a"], expected["overall"]["a"], atol=100 * tolerance)
    long = pd.concat([table] * 3, ignore_index=True)
    assert pb.h_statistic(model, long).n_rows == len(long)
