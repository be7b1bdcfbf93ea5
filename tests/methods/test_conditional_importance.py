"""The remedies for correlated features, against closed forms."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit

import paribus as pb

SQUARED = {"scoring": "neg_mean_squared_error"}


def correlated(r, rows=4000, causes=3):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(rows, 6)), columns=list("abcdef"))
    return X.assign(a=r * X.iloc[:, 1 : causes + 1].sum(axis=1) / np.sqrt(causes) + np.sqrt(1 - r**2) * X.a)


def conditional(model, X, *features, **options):
    return pb.permutation_importance(model, X, model(X), *features, conditional=True, **SQUARED, **options)


@pytest.mark.parametrize(("r", "causes"), [(0, 1), (0.5, 1), (0.9, 3), (0.99, 4)])
def test_a_normal_feature(r, causes):
    found = conditional(lambda t: 3 * t.a + t.f, correlated(r, causes=causes))
    assert found.mean["a"] == pytest.approx(2 * 9 * (1 - r**2), rel=0.07)
    assert found.mean["f"] == pytest.approx(2, rel=0.07)
    assert found.mean["b"] == 0
    assert found.conditional


def test_a_group_is_drawn_jointly():
    shared, first, second, within = np.random.default_rng(1).normal(size=(4, 4000))
    X = pd.DataFrame(
        {"a": 2 * first + within, "b": 2 * second + within + shared / 2, "c": first, "d": second}
    )
    found = conditional(lambda t: t.a - t.b, X, groups={"ab": ["a", "b"]})
    assert found.mean["ab"] == pytest.approx(2 * 0.25, rel=0.07)
    assert found.groups == {"ab": ("a", "b")}


@pytest.mark.parametrize("spelling", ["text", "dummies"])
def test_levels(spelling):
    X = correlated(0)[["b", "c"]]
    odds = np.exp(2 * np.column_stack([X.b, X.c, 0 * X.b]))
    chances, effects = odds / odds.sum(axis=1, keepdims=True), np.array([1, -1, 0])
    codes = (np.random.default_rng(1).random(4000)[:, None] > chances.cumsum(axis=1)).sum(axis=1)
    X["kind"] = np.array(["x", "y", "z"])[codes]
    if spelling == "text":
        found = conditional(lambda t: (t.kind == "x") * 1.0 - (t.kind == "y"), X, "kind")
    else:
        X = pd.get_dummies(X, dtype=float)
        found = conditional(lambda t: t.kind_x - t.kind_y, X, "kind", one_hot={"kind": list(X.columns[2:])})
    assert found.mean["kind"] == pytest.approx(
        2 * np.mean(chances @ effects**2 - (chances @ effects) ** 2), rel=0.1
    )


def test_a_number_given_a_level_and_a_curve():
    X = correlated(0)
    X["kind"] = np.random.default_rng(1).choice(list("uvwxyz"), 4000)
    X["a"] = X.a / 2 + X.b**2 + X.kind.map(dict(zip("uvwxyz", range(6), strict=True)))
    assert conditional(lambda t: t.a, X, "a").mean["a"] == pytest.approx(0.5, rel=0.12)


def test_draws_are_values_that_the_column_can_hold():
    X = correlated(0.9, 600)
    X = X.assign(
        count=(X.a * 2).round().astype(int),
        amount=X.b.clip(0),
        gappy=X.c.where(X.d > -1),
        flag=expit(X.e) > 0.7,
    )
    seen = []

    def model(table):
        seen.append(table)
        return table["count"] + table.amount + table.gappy.fillna(0) + table.flag

    conditional(model, X)
    everything = pd.concat(seen)
    assert (everything.dtypes == X.dtypes).all()
    assert everything["count"].isin(X["count"]).all()
    assert everything.amount.isin(X.amount).all()
    assert everything.a.between(X.a.min(), X.a.max()).all()


def test_containers_engines_and_threads_agree():
    from sklearn.ensemble import GradientBoostingRegressor

    X = correlated(0.8, 300)
    model = GradientBoostingRegressor(n_estimators=5).fit(X, X.a)
    first, *others = (
        pb.permutation_importance(model, table, X.a.to_numpy(), conditional=True, **options)
        for table, options in ((X, {}), (pl.from_pandas(X), {"n_jobs": 1}), (X, {"engine": "predict"}))
    )
    for other in others:
        assert dict(other.mean) == pytest.approx(dict(first.mean), abs=1e-9)


@pytest.mark.parametrize("rows", [1, 2, 5, 60])
@pytest.mark.parametrize("options", [{"conditional": True}, {"groups": "auto"}])
def test_any_column_and_few_rows(rows, options):
    from tests.diagnostics.test_support import independent

    X = independent(rows)
    found = pb.permutation_importance(lambda t: t.normal, X, X.normal, **SQUARED, **options)
    assert np.isfinite(list(found.mean.values())).all()


def test_automatic_groups_are_named_and_equal_the_same_groups_by_hand():
    X = correlated(0.9, causes=1)
    X = X.assign(square=X.c**2, sign=np.where(X.d > 0, "up", "down"), weak=0.4 * X.e + X.f.to_numpy()[::-1])
    given = (lambda t: t.a + t.c, X, X.a + X.c)
    found = pb.permutation_importance(*given, groups="auto")
    assert found.groups == {"a + b": ("a", "b"), "c + square": ("c", "square"), "d + sign": ("d", "sign")}
    assert dict(found.mean) == dict(pb.permutation_importance(*given, groups=found.groups).mean)
    assert list(pb.permutation_importance(*given, ["b", "e"], groups="auto").mean) == ["e", "a + b"]
    with pytest.raises(TypeError, match="or 'auto'"):
        pb.permutation_importance(*given, groups="all")


def test_a_total_goes_with_its_parts_and_independent_columns_stay_alone():
    X = correlated(0).assign(total=lambda t: t.a + t.b + t.c + t.d)
    assert list(pb.permutation_importance(lambda t: t.a, X, X.a, groups="auto").groups) == [
        "a + b + c + d + total"
    ]
    for rows in (40, 300):
        noise = np.random.default_rng(rows).normal(size=(rows, 30))
        assert not pb.permutation_importance(lambda t: t[:, 0], noise, noise[:, 0], groups="auto").groups


def test_a_long_chain_is_cut_and_a_large_tight_group_is_not():
    random = np.random.default_rng(3)
    chain = [random.normal(size=1500)]
    for _ in range(17):
        chain.append(0.8 * chain[-1] + 0.6 * random.normal(size=1500))
    tight = random.normal(size=1500) + 0.4 * random.normal(size=(9, 1500))
    X = np.column_stack([*chain, *tight])
    groups = list(pb.permutation_importance(lambda t: t[:, 0], X, X[:, 0], groups="auto").groups.values())
    assert groups[-1] == tuple(range(18, 27))
    assert len(groups) >= 4
    assert all(len(group) <= 6 and np.ptp(group) == len(group) - 1 for group in groups[:-1])
