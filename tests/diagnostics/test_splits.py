import pickle

import numpy as np
import pandas as pd
import pytest

import paribus as pb
from paribus.data.tables import as_table
from paribus.diagnostics.regions.rules import assign_regions, region_labels
from paribus.diagnostics.regions.splits import find_splits
from tests.diagnostics.build import features_of

GRID = np.linspace(0, 1, 20)


@pytest.fixture
def X():
    rng, n = np.random.default_rng(0), 2000
    return pd.DataFrame(
        {
            "b": rng.normal(size=n),
            "d": rng.random(n),
            "single": rng.random(n).astype(np.float32),
            "count": rng.integers(0, 50, n),
            "gappy": np.where(rng.random(n) < 0.2, np.nan, rng.random(n)),
            "city": rng.choice(list("pqrst"), n),
            "flag": rng.random(n) < 0.3,
            "day": pd.Timestamp("2020-01-01", tz="Asia/Tokyo") + pd.to_timedelta(rng.random(n) * 700, "D"),
            "wait": pd.to_timedelta(rng.random(n) * 100, "h"),
            "id": [f"row {row}" for row in range(n)],
            "zip": rng.integers(0, 300, n).astype(str),
            "empty": np.nan,
            "endless": np.where(rng.random(n) < 0.3, np.inf, 1.5),
        }
    )


def search(X, slopes, weights=None, categorical=None, **options):
    curves = np.asarray(slopes, float)[None, :, None] * GRID + X.b.to_numpy()[:, None]
    return find_splits(
        curves, np.ones(len(GRID)), weights, *features_of(X, categorical=categorical), **options
    )


@pytest.mark.parametrize(
    ("test", "labels"),
    [
        (lambda X: X.d > 0.6, ["d ≤ 0.6", "d > 0.6"]),
        (lambda X: X.single > 0.3, ["single ≤ 0.3", "single > 0.3"]),
        (lambda X: X["count"] > 17, ["count ≤ 17", "count > 17"]),
        (lambda X: X.gappy > 0.5, ["gappy ≤ 0.5 or missing", "gappy > 0.5"]),
        (lambda X: X.gappy <= 0.5, ["gappy ≤ 0.5", "gappy > 0.5 or missing"]),
        (lambda X: X.gappy.isna(), ["gappy is missing", "gappy is present"]),
        (lambda X: X.city.isin(["q", "t"]), ["city in {q, t}", "city not in {q, t}"]),
        (lambda X: X.city != "r", ["city = r", "city ≠ r"]),
        (lambda X: X.flag, ["flag = False", "flag = True"]),
        (lambda X: X.day > "2021-03-01", ["day ≤ 2021-03-01", "day > 2021-03-01"]),
        (lambda X: X.wait > "2D", ["wait ≤ 2 days", "wait > 2 days"]),
        (lambda X: X.endless > 2, ["endless ≤ 1.5", "endless > 1.5"]),
    ],
)
def test_finds_the_split_that_made_the_curves(X, test, labels):
    rules = pickle.loads(pickle.dumps(search(X, test(X))))
    assert region_labels(rules) == labels
    assert rules[0].explained == pytest.approx(1)
    codes = assign_regions(rules, as_table(X))
    assert abs(np.corrcoef(codes, test(X))[0, 1]) == pytest.approx(1)


@pytest.mark.parametrize(("name", "step"), [("d", 0.518653), ("single", 0.318653), ("b", -1.118653)])
def test_a_threshold_is_short_and_selects_the_rows_that_were_used(X, name, step):
    slopes = 1.0 * (X[name] > step) + np.random.default_rng(1).normal(0, 0.2, len(X))
    (rule,) = search(X, slopes, max_splits=1)
    printed = rule.left.removeprefix(f"{name} ≤ ")
    assert len(printed.strip("-0.").replace(".", "")) <= 3
    assert float(printed) == rule.threshold == pytest.approx(step, abs=0.005)
    right = X[name] > float(printed)
    assert (assign_regions([rule], as_table(X)) == right).all()
    assert rule.explained == pytest.approx(slopes.groupby(right).transform("mean").var() / slopes.var())


def test_a_split_that_explains_everything_keeps_every_row(X):
    right = X.d > 0.518653
    assert (assign_regions(search(X, right), as_table(X)) == right).all()


@pytest.mark.parametrize("gap", [7, 9])
def test_missing_values_outside_the_searched_sample_are_named(gap):
    X = pd.DataFrame({"a": np.arange(60_000) % 2, "b": np.arange(60_000) // 2 % 10 * 1.0})
    X.loc[gap, "b"] = np.nan
    found = pb.regions(lambda t: t.a * (3.0 * (t.b > 6) + (t.b > 2) + 9 * (t.b > 8)), X, "a", max_splits=2)
    for label, curve in found.curves.items():
        query = label.replace("≤", "<=").replace("missing", "b != b")
        assert len(X.query(query)) == curve.n_rows


def test_nested_regions_and_their_shares_of_the_spread(X):
    slopes = 3.0 * (X.d > 0.6) + 1.5 * (X.d > 0.3) + 2 * X.flag * (X.d > 0.6)
    rules = search(X, slopes, min_explained=0.01)
    assert region_labels(rules) == [
        "d ≤ 0.3",
        "d ≤ 0.6 and d > 0.3",
        "d > 0.6 and flag = False",
        "d > 0.6 and flag = True",
    ]
    assert (rules[0].threshold, rules[0].within) == (0.6, "")
    assert {rule.within for rule in rules[1:]} == {"d ≤ 0.6", "d > 0.6"}
    assert rules[0].explained == pytest.approx(
        slopes.groupby(X.d > 0.6).transform("mean").var() / slopes.var()
    )
    assert slopes.groupby(assign_regions(rules, as_table(X))).first().tolist() == [0, 1.5, 4.5, 6.5]
    assert len(search(X, slopes, max_splits=2, min_explained=0.01)) == 2


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
@pytest.mark.parametrize("rows", [20, 2000])
def test_additive_curves_have_no_regions(X, scale, rows):
    X = X[:rows]
    curves = scale * (np.sin(3 * GRID) + 50 * X.flag.to_numpy()[None, :, None])
    noisy = curves * (1 + 1e-6 * np.random.default_rng(1).normal(size=curves.shape))
    for values in (curves, curves.astype(np.float32), noisy):
        assert find_splits(values, np.ones(len(GRID)), None, *features_of(X)) == []


def test_many_levels_explain_only_what_they_cause(X):
    assert search(X, np.random.default_rng(1).normal(size=len(X))) == []
    assert search(X, X.d)[0].feature.name == "d"
    assert search(X, X.zip.astype(int) % 2)[0].feature.name == "zip"


def test_weight_two_is_a_repeated_row(X):
    weights = np.random.default_rng(1).integers(0, 3, len(X))
    X = X[["b", "d", "city"]]
    repeated = X.loc[X.index.repeat(weights)]
    first, second = search(X, X.d * X.b.abs(), weights), search(repeated, repeated.d * repeated.b.abs())
    assert region_labels(first) == region_labels(second)
    assert [rule.explained for rule in first] == pytest.approx([rule.explained for rule in second])


def test_small_regions_are_refused(X):
    rules = search(X, X.d > 0.99, min_share=0.1)
    assert np.bincount(assign_regions(rules, as_table(X))).min() >= 200


def test_levels_are_matched_by_value_in_other_tables(X):
    other = X[:4].assign(city=["t", "new", "s", "t"], count=[7, 8, 3, 99])
    assert assign_regions(search(X, X.city == "t"), as_table(other)).tolist() == [0, 1, 1, 0]
    rules = search(X, X["count"].isin([3, 7]), categorical="count")
    assert rules[0].levels == (3, 7)
    assert assign_regions(rules, as_table(other)).tolist() == [0, 1, 0, 1]


def test_any_output_can_hold_the_interaction(X):
    curves = np.stack([np.ones((len(X), 1)) * GRID, (X.d.to_numpy() > 0.6)[:, None] * GRID])
    assert find_splits(curves, np.ones(len(GRID)), None, *features_of(X))[0].left == "d ≤ 0.6"


def test_nothing_to_split(X):
    assert search(X[:1], [1]) == []
    assert find_splits(np.outer(X.d, GRID)[None], np.ones(len(GRID)), None, [], []) == []
    assert region_labels([]) == ["all rows"]
