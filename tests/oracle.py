"""Plain loops over the model's own predict: what every engine must equal."""

from itertools import combinations, product
from math import factorial

import numpy as np
import pandas as pd
from scipy import sparse


def predictor(model):
    """A function from a table to (rows, outputs), with the positive class alone for two classes."""
    method = getattr(model, "predict_proba", None) or getattr(model, "predict", model)

    def predict(X):
        out = np.asarray(method(X), np.float64).reshape(X.shape[0], -1)
        return out[:, 1:] if len(getattr(model, "classes_", ())) == 2 else out

    return predict


def with_value(X, key, value):
    """A copy of X with one column set to a value, or to a value for each row."""
    values = value if np.ndim(value) else [value] * X.shape[0]
    if isinstance(X, pd.DataFrame):
        X, dtype = X.copy(), X[key].dtype
        if dtype.kind in "iu" and any(not pd.isna(v) and v % 1 for v in values):
            dtype = float
        X[key] = pd.Series(list(values), index=X.index, dtype=object).astype(dtype)
        return X
    if sparse.issparse(X):
        column = sparse.csr_matrix((values, np.zeros(X.shape[0], int), np.arange(X.shape[0] + 1)))
        return sparse.hstack([X[:, :key], column, X[:, key + 1 :]], format="csr")
    X = X.copy()
    X[:, key] = values
    return X


def curves(predict, X, keys, grid):
    """(outputs, rows, *grid)."""
    found = []
    for point in product(*grid):
        changed = X
        for key, value in zip(keys, point, strict=True):
            changed = with_value(changed, key, value)
        found.append(predict(changed))
    return np.transpose(found, (2, 1, 0)).reshape(-1, X.shape[0], *map(len, grid))


def dependence(predict, X, keys, grid, weights=None):
    return np.average(curves(predict, X, keys, grid), axis=1, weights=weights)


def assert_close(found, expected, tolerance=1e-9):
    assert np.shape(found) == np.shape(expected)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * max(np.abs(expected).max(), 1e-300))


def check_effects(effects, predict, X, weights=None, tolerance=1e-9):
    for key, effect in effects.items():
        keys = key if isinstance(key, tuple) else (key,)
        assert_close(effect.values, dependence(predict, X, keys, effect.grid, weights), tolerance)
        if effect.individual is not None:
            assert_close(
                effect.individual, curves(predict, X, keys, effect.grid)[:, effect.row_indices], tolerance
            )


def column(X, key):
    if isinstance(X, pd.DataFrame):
        return X[key].to_numpy()
    return X[:, key]


def rows(X, chosen):
    return X.iloc[chosen] if isinstance(X, pd.DataFrame) else X[chosen]


def at_own_values(predict, X, keys, background, weights=None):
    """(rows, outputs): for each row of X, the mean over the background with `keys` set to that row's."""
    n, m = X.shape[0], background.shape[0]
    stacked = rows(background, np.tile(np.arange(m), n))
    for key in keys:
        stacked = with_value(stacked, key, np.repeat(column(X, key), m))
    return np.average(predict(stacked).reshape(n, m, -1), axis=1, weights=weights)


def h_squared(predict, X, keys, weights=None):
    def centred(subset):
        values = at_own_values(predict, X, subset, X, weights)
        return values - np.average(values, axis=0, weights=weights)

    def ratio(top, bottom):
        top, bottom = (np.average(part**2, axis=0, weights=weights) for part in (top, bottom))
        return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 1e-20)

    F = {s: centred(s) for size in (1, 2, 3) for s in combinations(keys, size)}
    whole, rest = centred(keys), {j: centred([k for k in keys if k != j]) for j in keys}
    return {
        "total": ratio(whole - sum(F[j,] for j in keys), whole),
        "overall": {j: ratio(whole - F[j,] - rest[j], whole) for j in keys},
        "pd_importance": {j: ratio(whole - rest[j], whole) for j in keys},
        "pairwise": {(j, k): ratio(F[j, k] - F[j,] - F[k,], F[j, k]) for j, k in combinations(keys, 2)},
        "threeway": {
            (j, k, m): ratio(F[j, k, m] - F[j, k] - F[j, m] - F[k, m] + F[j,] + F[k,] + F[m,], F[j, k, m])
            for j, k, m in combinations(keys, 3)
        },
    }


def shap(predict, X, keys, background, weights=None):
    """(outputs, rows, features), by the sum over all coalitions."""
    p = len(keys)
    worth = {
        frozenset(s): at_own_values(predict, X, s, background, weights)
        for size in range(p + 1)
        for s in combinations(keys, size)
    }
    values = [
        sum(
            factorial(len(s)) * factorial(p - len(s) - 1) / factorial(p) * (worth[s | {key}] - worth[s])
            for s in worth
            if key not in s
        )
        for key in keys
    ]
    return np.transpose(values, (2, 1, 0))


def ale(predict, X, key, grid, *, levels=False, weights=None):
    """(outputs, grid), for given edges or levels."""
    values, w = column(X, key), np.ones(X.shape[0]) if weights is None else weights
    if levels:
        members = [np.array([not pd.isna(v) and v == level for v in values]) for level in grid]
        steps = [members[k] | members[k + 1] for k in range(len(grid) - 1)]
    else:
        steps = [
            np.array(
                [not pd.isna(v) and (grid[k] < v <= grid[k + 1] or (k == 0 and v == grid[0])) for v in values]
            )
            for k in range(len(grid) - 1)
        ]
    effect = [np.zeros(predict(X).shape[1])]
    for k, inside in enumerate(steps):
        change = predict(with_value(X, key, grid[k + 1])) - predict(with_value(X, key, grid[k]))
        effect.append(effect[-1] + np.average(change[inside], axis=0, weights=w[inside]))
    effect = np.array(effect)
    if levels or len(grid) == 1:
        centre = np.average(effect, axis=0, weights=[w[m].sum() for m in members] if levels else None)
    else:
        centre = np.average((effect[1:] + effect[:-1]) / 2, axis=0, weights=[w[m].sum() for m in steps])
    return (effect - centre).T
