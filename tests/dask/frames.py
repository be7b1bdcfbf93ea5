"""A table with every awkward kind of column, ways to cut it up, and models of it."""

from functools import cache
from itertools import pairwise

import dask.dataframe as dd
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

FEATURES = ["a", "b", "count", "town", "size"]


def table(rows=900):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "a": np.sort(random.normal(size=rows)),
            "b": np.where(random.random(rows) < 0.05, np.nan, random.normal(size=rows)),
            "count": random.integers(0, 6, rows),
            "town": np.sort(random.choice(["Ayr", "Bath", "Cork", "Derry"], rows))[::-1],
            "size": pd.Categorical.from_codes(random.integers(0, 3, rows), ["low", "mid", "high"], True),
            "w": random.integers(0, 4, rows) / 2,
            "shop": pd.Categorical.from_codes(random.integers(0, 2, rows), ["web", "mall"]),
        }
    )
    frame.loc[rows - 20 :, "town"] = np.nan
    return frame.assign(y=formula(frame) + random.normal(size=rows) / 4)


def formula(X):
    steps = (X["town"] == "Bath") + X["size"].cat.codes
    return (X["a"] * (X["b"].fillna(1) > 0) * 3 + X["count"] / 3 + steps).to_numpy(float)


@cache
def pipeline():
    encode = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["town", "size"]), remainder="passthrough"
    )
    frame = table()
    return make_pipeline(encode, HistGradientBoostingRegressor(max_iter=12)).fit(frame[FEATURES], frame["y"])


def from_pieces(pieces):
    return dd.from_map(lambda k: pieces[k], range(len(pieces)), meta=pieces[0][:0], enforce_metadata=False)


def cut(frame, *cuts):
    return from_pieces([frame[start:stop] for start, stop in pairwise([0, *cuts, len(frame)])])


def assert_same(found, expected):
    assert found.provenance.engine == expected.provenance.engine
    assert found.provenance.notes == expected.provenance.notes
    assert found.provenance.n_rows == expected.provenance.n_rows
    pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame(), rtol=1e-9, atol=1e-10)
