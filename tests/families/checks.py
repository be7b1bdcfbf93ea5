"""Data for every family of model, and one comparison of all that an engine does with plain loops."""

import numpy as np
import pandas as pd

import paribus as pb
from tests import oracle

_random = np.random.default_rng(0)
N = 240
FRAME = pd.DataFrame(
    {
        "a": _random.normal(size=N),
        "b": _random.uniform(1, 3, N),
        "k": _random.integers(0, 4, N),
        "c": _random.choice(["x", "y", "z"], N),
        "flag": _random.random(N) < 0.4,
    }
)
NUMBERS = FRAME[["a", "b", "k"]]
SIGNAL = (FRAME.a * (1 + (FRAME.c == "y")) + np.sin(2 * FRAME.b) * FRAME.k / 2 + FRAME.flag) / 2
Y = SIGNAL + _random.normal(size=N) / 2
COUNTS = pd.Series(_random.poisson(np.exp(SIGNAL / 2)))
TWO = (Y.median() < Y).astype(int)
THREE = pd.qcut(Y, 3, labels=False)
WEIGHTS = _random.uniform(0, 2, N)
FEW = 24


def as_rows(method):
    return lambda X: np.asarray(method(X), float).reshape(X.shape[0], -1)


def _keys(X):
    return list(getattr(X, "columns", range(X.shape[1])))


def _head(X):
    return X[:FEW]


def check_engine(model, X, predict, engine, *, tolerance=1e-9, **options):
    """Sums, curves and swaps."""
    predict, X, keys = as_rows(predict), _head(X), _keys(X)
    features = [*keys, (keys[0], keys[-1])] if len(keys) > 1 else keys
    effects = pb.partial_dependence(model, X, features, grid=3, sample_weight=WEIGHTS[:FEW], **options)
    assert (effects.engine, effects.provenance.fallback) == (engine, None)
    for key, effect in effects.items():
        curves = _curves(predict, X, key if isinstance(key, tuple) else (key,), effect.grid)
        oracle.assert_close(effect.values, np.average(curves, axis=1, weights=WEIGHTS[:FEW]), tolerance)
    for key, effect in pb.ice(model, X, keys[:1], grid=3, **options).items():
        oracle.assert_close(effect.individual, _curves(predict, X, (key,), effect.grid), tolerance)
    if not hasattr(X, "nnz"):
        effect = pb.ale(model, X, keys[:1], bins=2, **options)[keys[0]]
        oracle.assert_close(effect.values, oracle.ale(predict, X, keys[0], effect.grid[0]), 100 * tolerance)


def _curves(predict, X, keys, grid):
    """As the oracle's, in one call: formulas are slow to start."""
    if not isinstance(X, pd.DataFrame):
        return oracle.curves(predict, X, keys, grid)
    points = np.unravel_index(np.arange(np.prod([len(axis) for axis in grid])), [len(axis) for axis in grid])
    stacked = X.iloc[np.tile(np.arange(len(X)), len(points[0]))].reset_index(drop=True)
    for key, axis, chosen in zip(keys, grid, points, strict=True):
        stacked = oracle.with_value(stacked, key, np.repeat(np.asarray(axis)[chosen], len(X)))
    found = predict(stacked).reshape(len(points[0]), len(X), -1)
    return found.transpose(2, 1, 0).reshape(-1, len(X), *map(len, grid))


def check_parts(model, X, margin, *, exact=True):
    """H and SHAP, on the scale of the margin."""
    margin, X, keys, weights = as_rows(margin), X[:12], _keys(X), WEIGHTS[:12]
    values = pb.shap_dependence(model, X, sample_weight=weights)
    assert (values.standard_error is None) == exact
    if exact:
        oracle.assert_close(values.values, oracle.shap(margin, X, keys, X, weights))
    found = pb.h_statistic(model, X, [*keys, tuple(keys[:3])], sample_weight=weights)
    expected = oracle.h_squared(margin, X, keys, weights)
    np.testing.assert_allclose(found.total, expected["total"], atol=1e-8)
    for name in ("overall", "pd_importance", "pairwise", "threeway"):
        assert getattr(found, name)
        for key, value in getattr(found, name).items():
            np.testing.assert_allclose(value, expected[name][key], atol=1e-8)
