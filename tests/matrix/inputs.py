"""Ordinary tables that break other tools, each with a model for every engine that can take it."""

import warnings
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

ROWS = 120


@dataclass
class Case:
    """`plain` is a pandas frame or an array, which the oracle edits; `X` is what Paribus is given."""

    plain: object
    X: object = None
    options: dict = field(default_factory=dict)
    classes: int = 0
    engines: tuple = ("trees", "linear", "predict")

    def __post_init__(self):
        self.X = self.plain if self.X is None else self.X
        self.keys = list(getattr(self.plain, "columns", range(self.plain.shape[1])))
        self.weights = self.options.get("sample_weight")
        values = as_numbers(self.plain)
        self.y = signal(values)
        if self.classes:
            cuts = np.quantile(self.y, np.linspace(0, 1, self.classes + 1)[1:-1])
            self.y = np.array(["low", "mid", "high"])[np.digitize(self.y, cuts)]


def as_numbers(X):
    """Any container as floats, in a way that depends on each value alone."""
    if sparse.issparse(X):
        return X.toarray()
    if isinstance(X, np.ndarray) and X.dtype != object:
        return X.astype(float)
    frame = X.to_pandas() if hasattr(X, "to_pandas") else pd.DataFrame(X)
    return np.column_stack([_numbers(column) for _, column in frame.items()])


def _numbers(column):
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column.to_numpy(float)
    codes, values = pd.factorize(column)
    return np.array([*map(_number, values.tolist()), np.nan])[codes]


def _number(value):
    if isinstance(value, str):
        return sum(map(ord, value)) % 7 / 3
    if isinstance(value, pd.Timedelta):
        return value.total_seconds() / 1e5
    if hasattr(value, "toordinal"):
        return (pd.Timestamp(value).timestamp() - 1.6e9) / 1e7
    return float(value)


def signal(values):
    a, b, c = np.nan_to_num(values, nan=0.7, posinf=3, neginf=-3).T[:3]
    return np.arcsinh(a) * (1 + np.tanh(b)) + np.sin(c) + b / 2


def function(X):
    return signal(as_numbers(X))


def _frame(a, rows=ROWS, **others):
    random = np.random.default_rng(0)
    columns = {"a": a, "b": random.normal(size=rows), "c": random.integers(0, 4, rows), **others}
    return pd.DataFrame(columns)


def _cases():
    random = np.random.default_rng(1)
    normal, gap = random.normal(size=ROWS), random.random(ROWS) < 0.15
    words = pd.Series(random.choice(["ash", "elm", "$fir$", "</script><b>x", "=1+1"], ROWS))
    whole = pd.Series(random.integers(-40, 400, ROWS))
    days = pd.Timestamp("2020-09-01") + pd.to_timedelta(random.integers(0, 400, ROWS), "D")
    grades = pd.Categorical(
        random.choice(["low", "mid", "high"], ROWS), ["low", "mid", "top", "high"], ordered=True
    )
    mixed = _frame(words.mask(gap), b=np.where(gap[::-1], np.nan, normal))
    opaque = {"engines": ("predict",)}
    spikes = _frame(np.where(random.random(ROWS) < 0.9, 0, normal**2))
    return {
        "floats": Case(_frame(normal)),
        "gaps": Case(_frame(np.where(gap, np.nan, normal))),
        "float32": Case(_frame(normal.astype(np.float32)).astype({"b": np.float32})),
        "integers": Case(_frame(whole.astype(np.int16))),
        "nullable integers": Case(_frame(whole.astype("Int64").mask(gap))),
        "bool": Case(_frame(normal > 0)),
        "nullable bool": Case(_frame(pd.Series(normal > 0, dtype="boolean").mask(gap)), **opaque),
        "mostly zeros": Case(spikes),
        "tiny values": Case(_frame(normal * 1e-12)),
        "last digits": Case(_frame(1 + np.arange(ROWS) * 2.0**-50), engines=("trees", "predict")),
        "outlier": Case(_frame(np.append(normal[1:], 5_000))),
        "infinities": Case(_frame(np.append(normal[2:], [np.inf, -np.inf])), **opaque),
        "constant": Case(_frame(np.ones(ROWS))),
        "all missing": Case(_frame(np.full(ROWS, np.nan)), engines=("linear", "predict")),
        "text": Case(mixed),
        "objects": Case(mixed.astype({"a": object})),
        "category": Case(_frame(words.mask(gap).astype("category").cat.add_categories("unused"))),
        "ordered category": Case(_frame(grades)),
        "many levels": Case(_frame(pd.Series(random.integers(0, 300, ROWS)).map("level {}".format))),
        "dates": Case(_frame(pd.Series(days).mask(gap)), **opaque),
        "dates with a zone": Case(_frame(days.tz_localize("Europe/Paris")), **opaque),
        "durations": Case(_frame(days - days.min()), **opaque),
        "repeated index": Case(_frame(normal).set_axis(np.arange(ROWS)[::-1] // 2)),
        "integer labels": Case(_frame(normal).set_axis([2, 0, 1], axis=1)),
        "polars": Case(mixed, pl.from_pandas(mixed), engines=("predict",)),
        "polars numbers": Case(_frame(whole), pl.from_pandas(_frame(whole))),
        "polars enum": Case(
            _frame(grades),
            pl.from_pandas(_frame(grades)).cast({"a": pl.Enum(list(grades.categories))}),
            **opaque,
        ),
        "polars dates": Case(_frame(days), pl.from_pandas(_frame(days)).cast({"a": pl.Date}), **opaque),
        "arrow": Case(mixed, pa.table(mixed.astype({"a": "category"})), **opaque),
        "arrow numbers": Case(_frame(whole), pa.table(_frame(whole))),
        "array": Case(_frame(normal).to_numpy()),
        "integer array": Case(_frame(whole, b=whole[::-1].to_numpy() % 9).to_numpy()),
        "object array": Case(mixed.to_numpy(object), **opaque),
        "sparse": Case(spikes.to_numpy(), sparse.csr_matrix(spikes.to_numpy())),
        "weights": Case(_frame(normal), options={"sample_weight": random.integers(0, 4, ROWS) * 0.5}),
        "two classes": Case(mixed, classes=2, engines=("trees", "linear")),
        "three classes": Case(mixed, classes=3, engines=("trees", "linear")),
        "two rows": Case(_frame(normal[:2], rows=2)),
        "one row": Case(_frame(normal[:1], rows=1)),
    }


CASES = _cases()
PAIRS = [(name, engine) for name, case in CASES.items() for engine in case.engines]


@cache
def model_for(name, engine):
    case = CASES[name]
    if engine == "predict":
        return function
    X = case.plain
    text = [j for j, dtype in enumerate(getattr(X, "dtypes", [])) if dtype.kind == "O"]
    encode = make_column_transformer((OneHotEncoder(sparse_output=False), text), remainder="passthrough")
    if sparse.issparse(case.X):
        steps = [RandomForestRegressor(5, random_state=0) if engine == "trees" else Ridge()]
    elif engine == "trees":
        boosted = HistGradientBoostingClassifier if case.classes else HistGradientBoostingRegressor
        steps = [encode] * bool(text) + [boosted(max_iter=8, min_samples_leaf=3, learning_rate=0.3)]
    else:
        last = LogisticRegression() if case.classes else Ridge()
        steps = [encode] * bool(text) + [SimpleImputer(keep_empty_features=True), StandardScaler(), last]
    with warnings.catch_warnings(action="ignore"):
        return (make_pipeline(*steps) if steps[1:] else steps[0]).fit(X, case.y)
