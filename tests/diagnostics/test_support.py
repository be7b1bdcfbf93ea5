import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.special import ndtr

import paribus as pb
from paribus.data.tables.pandas import read_series
from paribus.diagnostics.association import determines
from paribus.diagnostics.support import estimate_support
from tests.datasets import load
from tests.diagnostics.build import axis_of, block_of


def support(X, *names, weights=None, grid=None, **options):
    block = block_of(X, weights)
    axes = tuple(axis_of(block, name, grid or (100 if len(names) == 1 else 30), **options) for name in names)
    return estimate_support(block.draw(4000, 0), axes), *(axis.values for axis in axes)


def correlated(r, rows=4000, causes=3, width=6):
    X = np.random.default_rng(0).normal(size=(rows, width))
    X[:, 0] = r * X[:, 1 : causes + 1].sum(axis=1) / np.sqrt(causes) + np.sqrt(1 - r**2) * X[:, 0]
    return X


def closed_form(v, r):
    h = 2.576 * np.sqrt(1 - r**2)
    return 1 - ndtr((v + h) / r) + ndtr((v - h) / r)


def independent(rows, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "normal": rng.normal(size=rows),
            "skewed": rng.lognormal(0, 1.5, rows),
            "discrete": rng.integers(0, 5, rows),
            "zeros": rng.exponential(size=rows) * (rng.random(rows) < 0.1),
            "level": rng.choice(list("abcd"), rows, p=[0.5, 0.3, 0.14, 0.06]),
            "gappy": np.where(rng.random(rows) < 0.6, np.nan, rng.random(rows)),
            "flag": rng.random(rows) < 0.1,
            "day": pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(rng.integers(0, 900, rows), "D"),
            "zip": rng.integers(0, 300, rows).astype(str),
            "id": [f"row {row}" for row in range(rows)],
            "endless": rng.choice([-np.inf, 0, 1, np.inf], rows),
            "constant": 1.0,
            "empty": np.nan,
            "blank": None,
        }
    )


@pytest.mark.parametrize("r", [0.5, 0.7, 0.9, 0.99])
@pytest.mark.parametrize(("rows", "causes", "width"), [(1500, 1, 2), (4000, 3, 300), (20_000, 40, 41)])
def test_normal_features_match_the_closed_form(r, rows, causes, width):
    found, grid = support(correlated(r, rows, causes, width), 0)
    assert found.unsupported == pytest.approx(closed_form(grid, r), abs=0.1)
    assert found.correlated
    assert set(found.correlated) <= {f"x{cause + 1}" for cause in range(causes)}


def test_skewed_features_match_it_on_their_own_scale():
    X = correlated(0.8)
    X[:, 0] = np.exp(X[:, 0])
    found, grid = support(X, 0)
    assert found.unsupported == pytest.approx(closed_form(np.log(grid), 0.8), abs=0.1)


@pytest.mark.parametrize("rows", [200, 350, 10_000])
@pytest.mark.parametrize("seed", range(3))
def test_independent_features_are_supported(rows, seed):
    noise = pd.DataFrame(np.random.default_rng(seed + 10).normal(size=(rows, 60))).add_prefix("noise")
    block = block_of(X := independent(rows, seed).join(noise))
    context = block.draw(4000, 0)
    for name in X.columns[:8]:
        found = estimate_support(context, (axis_of(block, name),))
        assert (name, found.unsupported.max(), found.correlated) == (name, 0, ())
    assert not estimate_support(
        context, (axis_of(block, "skewed", 30), axis_of(block, "level"))
    ).unsupported.any()


def test_values_that_are_rare_for_every_row():
    X = independent(4000)
    assert support(X, "normal", grid=[4, 0, -4, np.nan])[0].unsupported.tolist() == [1, 0, 1, 1]
    assert support(X, "level", grid=["b", "unseen"])[0].unsupported.tolist() == [0, 1]


@pytest.mark.parametrize("rows", [300, 4000])
def test_levels_and_gaps_that_other_features_rule_out(rows):
    X = independent(rows)
    X["size"] = np.where(X.level == "a", np.nan, X.normal.to_numpy()[::-1])
    X["kind"] = np.where(X.discrete < 2, "small", "large")
    found, _ = support(X, "size")
    share = (X.level == "a").mean()
    assert found.unsupported[[50, -1]] == pytest.approx([share, 1 - share], abs=0.02)
    assert found.correlated == ("level",)
    found, grid = support(X, "kind")
    assert found.unsupported == pytest.approx([(X.kind != kind).mean() for kind in grid], abs=0.02)
    assert support(X, "discrete", categorical="discrete")[0].correlated == ("kind",)


def test_hundreds_of_levels_can_determine_a_number():
    X = independent(4000)
    X["place"] = np.random.default_rng(1).random(300)[X.zip.astype(int)] + 0.01 * X.normal
    found, _ = support(X, "place")
    assert found.unsupported.min() > 0.7
    assert found.correlated == ("zip",)


def test_dummies_do_not_count_against_each_other():
    X = pd.get_dummies(independent(2000)[["normal", "level"]], dtype=int)
    assert not support(X, "level", one_hot={"level": list(X.columns[1:])})[0].unsupported.any()
    assert support(X, "level_a")[0].unsupported == pytest.approx([0.5, 0.5], abs=0.05)


def test_weights_choose_the_population():
    X = np.vstack([correlated(0.9, 2000), 5 * np.random.default_rng(1).normal(size=(2000, 6))])
    weights = np.repeat([1.0, 0.0], 2000) * np.random.default_rng(2).integers(1, 4, 4000)
    found, grid = support(X, 0, weights=weights)
    assert found.unsupported == pytest.approx(closed_form(grid, 0.9), abs=0.1)
    X = independent(2000).assign(copy=lambda X: X.flag)
    found, _ = support(X, "flag", weights=np.where(X.flag, 9.0, 1.0))
    assert found.unsupported == pytest.approx([0.5, 0.5], abs=0.06)


def test_a_pair_is_unsupported_away_from_its_diagonal():
    found, first, second = support(correlated(0.95, causes=1), 0, 1)
    apart = np.abs(first[:, None] - second)
    assert found.unsupported[apart > 1.2].min() == 1
    assert found.unsupported[apart < 0.5].max() == 0


@pytest.mark.parametrize("rows", [1, 2, 3, 40, 500])
def test_any_column_and_pair_gets_shares(rows):
    X = independent(rows).assign(twin=lambda X: X.normal)
    for names in [*zip(X.columns), *zip(X.columns, np.roll(X.columns, 3), strict=True)]:
        found, *grid = support(X, *names)
        assert found.unsupported.shape == tuple(map(len, grid))
        assert ((found.unsupported >= 0) & (found.unsupported <= 1)).all()


def test_a_single_column_and_a_sparse_table():
    X = correlated(0.9)
    assert not support(X[:, :1], 0)[0].unsupported.any()
    assert support(scipy.sparse.csr_array(X), 0)[0].unsupported == pytest.approx(support(X, 0)[0].unsupported)


def test_threads_agree_and_the_context_is_not_kept():
    block = block_of(correlated(0.8))
    axes = (axis_of(block, 0),)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(estimate_support, [block] * 4, [axes] * 4))
    assert all(np.array_equal(each.unsupported, found[0].unsupported) for each in found)
    watch = weakref.ref(block)
    del block
    gc.collect()
    assert watch() is None


def test_california():
    X = load("california").iloc[:, :8]
    latitude, age = support(X, "Latitude")[0], support(X, "HouseAge")[0]
    assert latitude.unsupported.mean() > 0.6
    assert latitude.correlated[0] == "Longitude"
    assert age.unsupported.mean() < 0.2
    found, north, east = support(X, "Latitude", "Longitude")
    assert found.unsupported[np.ix_(north < 34.5, east < -121.5)].min() > 0.95
    assert found.unsupported[np.abs(north - 34).argmin(), np.abs(east + 118.2).argmin()] < 0.3


@pytest.mark.parametrize("rows", [20, 120])
def test_a_small_table_does_not_support_values_far_beyond_it(rows):
    X = np.random.default_rng(0).normal(size=(rows, 3))
    for grid, expected in [([100, 200], [1, 1]), ([0, 100], [0, 1])]:
        effect = pb.partial_dependence(lambda X: X[:, 0], X, 0, grid=grid)[0]
        assert effect.unsupported.tolist() == expected


def test_a_group_that_the_sample_lacks_is_judged_as_all_rows_are():
    X = correlated(0.9, rows=40_000)
    effect = pb.partial_dependence(lambda X: X[:, 0], X, 0, grid=5, by=np.arange(40_000) == 0)[0]
    assert 0 not in effect.context.index
    np.testing.assert_array_equal(effect.groups[True].unsupported, effect.unsupported)
    assert effect.unsupported[0] > 0.5


@pytest.mark.parametrize("features", [0, (0, 2)])
def test_the_groups_shares_average_to_that_of_all_rows(features):
    X = correlated(0.8, rows=700)
    effect = pb.partial_dependence(lambda X: X[:, 0], X, features, grid=9, by=X[:, 1] > 0.5)[features]
    low, high = effect.groups.values()
    mean = (low.n_rows * low.unsupported + high.n_rows * high.unsupported) / 700
    np.testing.assert_allclose(mean, effect.unsupported, atol=1e-9)
    assert high.unsupported[0].mean() > low.unsupported[0].mean()


@pytest.mark.parametrize("rows", [3000, 30_000])
def test_a_level_is_judged_against_its_own_share(rows):
    X = independent(rows)
    assert support(X, "zip")[0].unsupported.mean() < 0.01
    X["region"] = X.zip.astype(int) % 4
    assert support(X, "zip")[0].correlated[:1] == ("region",)


@pytest.mark.parametrize(
    "source", [np.random.default_rng(5).normal(size=500), np.random.default_rng(5).integers(18, 90, 500)]
)
def test_a_derived_column_is_named(source):
    X = independent(500).assign(a=source, square=source**2, near=lambda X: X.normal + X.discrete / 20)
    for name in ("a", "square"):
        assert support(X, name)[0].derivation(name).endswith("derive it with declare(prepare=)")
    assert support(X, "a")[0].derivation("a").startswith("a determines square")
    assert support(X, "square")[0].determined_by == ("a",)
    assert support(X, "near")[0].correlated[0] == "normal"
    assert support(X, "near")[0].derivation("near") is None


@pytest.mark.parametrize("sites", [15, 120])
def test_measurements_that_repeat_within_a_site_do_not_determine_each_other(sites):
    random = np.random.default_rng(sites)
    X = pd.DataFrame({"acidity": random.normal(size=sites), "height": random.permutation(900)[:sites]})
    X = X.assign(double=2 * X.acidity).loc[np.arange(600) % sites]
    assert determines(read_series(X.acidity), read_series(X.double))
    assert not determines(read_series(X.acidity), read_series(X.height))
    assert not determines(read_series(X.height), read_series(X.acidity))


def test_a_code_determines_what_is_looked_up_by_it():
    month = pd.Series(np.arange(600) % 12 + 1)
    assert determines(read_series(month), read_series(month % 2))
