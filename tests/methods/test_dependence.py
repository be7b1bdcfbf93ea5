import dataclasses

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import paribus as pb
from tests import oracle

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(600, 3)), columns=["a", "b", "c"])
Y = 100 + X.a * X.b + X.c
BOOSTED = GradientBoostingRegressor(n_estimators=15).fit(X, Y)


def test_a_category_last_does_not_swap_the_others():
    frame = X[["a", "b"]].assign(kind=pd.Categorical(RANDOM.choice(["x", "y"], 600)))
    effects = pb.partial_dependence(HistGradientBoostingRegressor(max_iter=30).fit(frame, 10 * X.a), frame)
    assert effects["a"].spread > 30 and effects["b"].spread < 1
    assert (effects["a"].pattern.direction, effects["b"].pattern.kind) == ("increasing", "flat")


def test_a_subgroup_of_correlated_rows_gives_their_own_mean():
    frame = X.assign(b=X.a + X.b / 10)
    tree, some = DecisionTreeRegressor(random_state=0).fit(frame, Y), frame[frame.c > 1]
    oracle.check_effects(pb.partial_dependence(tree, some, grid=6), oracle.predictor(tree), some)


def test_columns_are_matched_by_name():
    model = lightgbm.LGBMRegressor(n_estimators=5, verbose=-1).fit(X.rename(columns={"a": "a 1"}), Y)
    frame = X.rename(columns={"a": "a 1"})
    shuffled = frame[["c", "a 1", "b"]].assign(extra="text", w=1.0)
    found, expected = (
        pb.partial_dependence(model, shuffled, sample_weight="w"),
        pb.partial_dependence(model, frame),
    )
    assert list(found) == ["c", "a 1", "b"]
    for key in expected:
        oracle.assert_close(found[key].values, expected[key].values)
    oracle.assert_close(pb.partial_dependence(model, shuffled, 0)[0].values, expected["c"].values)


@pytest.mark.parametrize("dtype", [bool, int, float])
@pytest.mark.parametrize("drop_first", [False, True])
def test_dummies_are_one_feature(dtype, drop_first):
    dummies = pd.get_dummies(RANDOM.choice(["x", "y", "z"], 600), dtype=dtype, drop_first=drop_first)
    frame = pd.concat([X, dummies], axis=1)
    model = GradientBoostingRegressor(n_estimators=9).fit(frame, Y + X.a * frame.z + frame.y)
    effects = pb.partial_dependence(model, frame, one_hot={"kind": list(dummies)})
    assert list(effects) == ["a", "b", "c", "kind"]
    assert effects["kind"].grid[0].tolist() == [*dummies, *["(none)"] * drop_first]
    expected = [
        model.predict(frame.assign(**{d: dtype(d == level) for d in dummies})).mean()
        for level in effects["kind"].grid[0]
    ]
    oracle.assert_close(effects["kind"].values[0], expected)


@pytest.mark.parametrize("engine", ["trees", "predict"])
@pytest.mark.parametrize("method", [pb.ice, pb.ale])
def test_groups_are_the_results_of_their_own_rows(method, engine):
    weights, kind = RANDOM.random(600), pd.Series(RANDOM.choice(["x", "y"], 600)).mask(X.c > 1)
    effect = method(
        BOOSTED,
        X,
        "a",
        by=kind,
        sample_weight=weights,
        engine=engine,
        **({"bins": 4} if method is pb.ale else {"grid": 4}),
    )["a"]
    assert list(effect.groups) == ["x", "y", "missing"]
    for label, group in effect.groups.items():
        own = (kind.fillna("missing") == label).to_numpy()
        given = (oracle.predictor(BOOSTED), X[own])
        if method is pb.ale:
            oracle.assert_close(group.values, oracle.ale(*given, "a", effect.grid[0], weights=weights[own]))
        else:
            oracle.assert_close(group.values, oracle.dependence(*given, ["a"], effect.grid, weights[own]))
            assert own[group.row_indices].all()
        assert group.n_rows == own.sum()


def test_many_numbers_are_cut_into_quartiles():
    groups = pb.partial_dependence(BOOSTED, X.assign(d=np.arange(1, 601)), "a", by="d")["a"].groups
    assert list(groups) == ["d ≤ 150", "150 < d ≤ 300", "300 < d ≤ 450", "d > 450"]
    assert [group.n_rows for group in groups.values()] == [150] * 4


@pytest.mark.parametrize("engine", ["auto", "predict"])
@pytest.mark.parametrize("scale", ["response", "link"])
@pytest.mark.parametrize(
    ("model", "link", "inverse"),
    [
        (HistGradientBoostingRegressor(loss="poisson", max_iter=5).fit(X, np.exp(X.a)), np.log, np.exp),
        (PoissonRegressor().fit(X, np.exp(X.a)), np.log, np.exp),
        (LogisticRegression().fit(X, Y > 100), lambda p: np.log(p / (1 - p)), lambda m: 1 / (1 + np.exp(-m))),
        (pb.declare(RandomForestRegressor(3).fit(X, Y), link="identity"), np.positive, np.positive),
    ],
)
def test_the_offset_is_added_on_the_link_scale(model, link, inverse, scale, engine):
    offset = RANDOM.normal(size=600)

    def predict(frame):
        margin = link(oracle.predictor(getattr(model, "model", model))(frame)) + offset[:, None]
        return margin if scale == "link" else inverse(margin)

    effects = pb.ice(
        model, X.assign(o=offset), ["a", ("a", "b")], offset="o", scale=scale, engine=engine, grid=3
    )
    oracle.check_effects(effects, predict, X)


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeRegressor(max_depth=4, random_state=0),
        make_pipeline(StandardScaler(), DecisionTreeRegressor(max_depth=4, random_state=0)),
        xgboost.XGBRegressor(n_estimators=3, max_depth=4, tree_method="exact"),
    ],
)
def test_the_exact_grid_shows_every_step_where_it_is(model):
    frame = pd.DataFrame({"a": np.linspace(-5, 5, 2_000), "b": np.arange(2_000) % 300})
    model.fit(frame, 50.0 * frame.a.between(4.95, 4.965) + (frame.b > 77))
    effects = pb.partial_dependence(model, frame, grid="exact")
    assert effects["a"].spread > 20 > pb.partial_dependence(model, frame, "a")["a"].spread
    assert 78 in effects["b"].grid[0] and effects["a"].axes[0].steps
    predict, (grid,) = oracle.predictor(model), effects["a"].grid
    oracle.check_effects(effects, predict, frame, tolerance=1e-5)
    just_before = oracle.dependence(predict, frame, ["a"], [np.nextafter(grid[1:], -np.inf)])
    oracle.assert_close(effects["a"].values[:, :-1], just_before, 1e-5)


def test_a_sample_is_stated_and_seeded():
    effect = pb.ice(BOOSTED, X, "a", sample=50, grid=4)["a"]
    assert effect.n_rows == 50 and "a sample of 50 of 600 rows" in repr(effect)
    curves = oracle.curves(oracle.predictor(BOOSTED), X.iloc[effect.row_indices], ["a"], effect.grid)
    oracle.assert_close(effect.values, curves.mean(axis=1))
    oracle.assert_close(effect.standard_error, curves.std(axis=1, ddof=1) * np.sqrt((1 - 50 / 600) / 50))
    np.testing.assert_array_equal(effect.values, pb.ice(BOOSTED, X, "a", sample=50, grid=4)["a"].values)
    assert (effect.values != pb.ice(BOOSTED, X, "a", sample=50, grid=4, random_state=1)["a"].values).any()


@pytest.mark.parametrize("grouped", [False, True])
def test_a_large_sample_has_the_same_means_and_nearly_the_same_errors_on_any_engine(grouped):
    random = np.random.default_rng(0)
    rows, weights = random.normal(size=(30_000, 2)), random.integers(0, 3, 30_000)
    model = GradientBoostingRegressor(n_estimators=9).fit(rows[:500], rows[:500].prod(axis=1) + rows[:500, 1])
    by = np.digitize(random.random(30_000), [0.002, 0.9]) if grouped else None
    options = {"grid": 4, "sample": 20_000, "sample_weight": weights, "by": by}
    fast, slow = (
        pb.partial_dependence(model, rows, 0, engine=e, **options).to_frame() for e in ("trees", "predict")
    )
    np.testing.assert_allclose(fast.value, slow.value, atol=1e-12)
    np.testing.assert_allclose(fast.standard_error, slow.standard_error, rtol=0.1)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_band_of_a_tolerance_covers_as_often_as_it_claims(weighted):
    random = np.random.default_rng(0)
    rows = np.column_stack([random.normal(size=20_000), random.lognormal(size=20_000)])
    options = {"grid": 5, "sample_weight": random.exponential(size=20_000) if weighted else None}

    def model(rows):
        return np.tanh(rows[:, 0]) * (1 + np.sqrt(rows[:, 1])) + rows[:, 1]

    exact, covered = pb.partial_dependence(model, rows, 0, **options)[0].values, []
    for seed in range(100):
        effect = pb.partial_dependence(model, rows, 0, tolerance=0.01, random_state=seed, **options)[0]
        assert effect.n_rows < 10_000 and effect.standard_error.max() <= 0.01 * effect.spread
        covered.append(np.abs(effect.values - exact) <= 1.96 * effect.standard_error)
    assert 0.91 <= np.mean(covered) <= 0.99


def test_results_are_frozen_and_apart_from_x():
    frame = X.copy()
    effect = pb.ice(BOOSTED, frame, "a")["a"]
    with pytest.raises(dataclasses.FrozenInstanceError):
        effect.values = 0
    with pytest.raises(ValueError, match="read-only"):
        effect.values[:] = 0
    frame.iloc[:, :] = 0
    assert effect.context.table.native.to_numpy().any()
    assert effect.to_frame().shape[0] == 100 * 201
