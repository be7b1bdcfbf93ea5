import numpy as np
import pandas as pd
import pytest

from paribus.diagnostics.partner import strongest_partner
from tests.diagnostics.build import features_of


def table(rows):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({f"x{place}": rng.normal(size=rows) for place in range(10)})
    return X.assign(
        twin=X.x0 + 0.1 * rng.normal(size=rows),
        count=rng.integers(0, 5, rows),
        city=rng.choice(list("pqrs"), rows),
        zip=rng.integers(0, 200, rows).astype(str),
        id=[f"row {row}" for row in range(rows)],
        gappy=np.where(rng.random(rows) < 0.3, np.nan, rng.random(rows)),
        empty=np.nan,
    )


def partner(X, own, values):
    features, data = features_of(X)
    found = strongest_partner(
        np.atleast_2d(np.asarray(values, float)), X.columns.get_loc(own), features, data
    )
    return None if found is None else X.columns[found]


@pytest.mark.parametrize("rows", [100, 500, 2000])
@pytest.mark.parametrize(
    ("own", "values", "expected"),
    [
        ("x0", lambda X: X.x0 * X.x3, "x3"),
        ("x0", lambda X: 1e-9 * (5 * X.x0**3 + X.x0 * X.x3), "x3"),
        ("x0", lambda X: X.x0 * (X.city == "q"), "city"),
        ("x0", lambda X: X.x0 * X.gappy.isna(), "gappy"),
        ("count", lambda X: (X["count"] - 2) * X.x5, "x5"),
        ("city", lambda X: (X.city == "q") * X.x5, "x5"),
        ("gappy", lambda X: X.gappy.fillna(3) * X.x5, "x5"),
        ("x0", lambda X: [X.x0, X.x0 * X.x3], "x3"),
        ("x0", lambda X: np.sin(3 * X.x0), None),
        ("x0", lambda X: np.floor(3 * X.x0) % 3, None),
        ("x0", lambda X: X.x0.astype(np.float32), None),
        ("x0", lambda X: 0 * X.x0, None),
        ("gappy", lambda X: X.gappy.fillna(3) ** 2, None),
        ("city", lambda X: X.city == "q", None),
        ("id", lambda X: X.x1, None),
    ],
)
def test_partner(rows, own, values, expected):
    X = table(rows)
    assert partner(X, own, values(X)) == expected


def test_too_little_to_tell():
    assert partner(table(2), "x0", [1, 2]) is None
    assert partner(table(50)[["x0"]], "x0", np.arange(50)) is None


def test_among_many_classes_those_that_vary_most_decide():
    X = table(500)
    values = 0.01 * np.random.default_rng(1).normal(size=(500, 500))
    values[321] = X.x0 * X.x3
    assert partner(X, "x0", values) == "x3"
