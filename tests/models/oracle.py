"""Plain loops that hold a view to its contract."""

import math
import pickle

import numpy as np
from scipy import sparse

from paribus.models import view
from paribus.models.structure import Prepared


def dense(values, absent=0.0):
    if not sparse.issparse(values):
        return np.asarray(values)
    entries, filled = values.tocoo(), np.full(values.shape, absent)
    filled[entries.row, entries.col] = entries.data
    return filled


def walk(forest, table, absent_is_missing=False):
    """The forest's margins, (margins, rows), one row and one tree at a time."""
    values = forest.encode(table)
    assert values.shape == (table.shape[0], forest.n_columns)
    assert values.dtype in (np.float32, np.float64)
    assert sparse.issparse(values) == sparse.issparse(table)
    margins = np.tile(forest.base, (table.shape[0], 1))
    for row, total in zip(dense(values, np.nan if absent_is_missing else 0.0).tolist(), margins, strict=True):
        for node, first in zip(forest.roots, forest.first_margin, strict=True):
            while forest.column[node] >= 0:
                x = row[forest.column[node]]
                if math.isnan(x):
                    goes_left = forest.missing_left[node]
                elif forest.level_set[node] >= 0:
                    assert x >= 0 and x == int(x)
                    goes_left = forest.level_bits[forest.level_set[node], int(x) // 32] >> int(x) % 32 & 1
                else:
                    goes_left = x <= forest.threshold[node]
                node = forest.left[node] if goes_left else forest.right[node]
            total[first : first + forest.value.shape[1]] += forest.value[node]
    return margins.T


def assert_close(found, expected, precision=1e-9):
    assert found.shape == expected.shape
    np.testing.assert_allclose(found, expected, rtol=0, atol=precision * np.abs(expected).max())


def copied(thing):
    return pickle.loads(pickle.dumps(thing))


def check_view(model, X, expected, *, engine=None):
    """Check a model's view against its own (rows, outputs) answers, and return the view.

    `engine` names the fast way that must give the same: "trees" or "linear".
    """
    found = copied(view(model))
    expected = np.asarray(expected, np.float64).reshape(X.shape[0], -1).T
    response = found.response(X)
    assert response.dtype == np.float64
    assert_close(response, expected, found.precision)
    assert found.outputs is None or len(found.outputs) == len(response)
    assert found.n_columns in (None, X.shape[1])
    margins = response if found.margin is None else found.margin(X)
    if found.link is not None:
        assert_close(found.link(margins), response, found.precision)
    last, table = found, X
    while isinstance(last.structure, Prepared):
        last, table = last.structure.inner, last.structure.step.transform(copied(table))
        assert (last.outputs, last.quantity) == (found.outputs, found.quantity)
        assert_close(last.response(table), response, found.precision)
    if engine == "trees":
        assert_close(
            walk(copied(last.structure.read()), table, last.absent_is_missing), margins, found.precision
        )
    if engine == "linear":
        coefficients, intercept = last.structure.as_linear()
        summed = coefficients @ dense(table).T + intercept[:, None]
        assert_close(summed, margins, found.precision)
    if engine is not None:
        assert_close(last.link(margins), response, found.precision)
    return found


def own_answers(model, X):
    """What an estimator predicts, with a binary classifier reduced to its positive class."""
    if hasattr(model, "predict_proba"):
        probabilities = model.predict_proba(X)
        return probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities
    return model.decision_function(X) if hasattr(model, "decision_function") else model.predict(X)
