"""What if, relativities, earlier grids and differences."""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LinearRegression, PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import paribus as pb
from paribus.methods import row_curves
from paribus.methods.dependence import percentiles
from tests import oracle

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(500, 3)), columns=["a", "b", "c"])
Y = X.a * (0.5 + X.b) + X.c
BOOSTED = GradientBoostingRegressor(n_estimators=10, max_depth=5, random_state=0).fit(X, Y)
POLICIES = X.assign(area=RANDOM.choice(list("ABC"), 500, p=[0.2, 0.5, 0.3]))


def formula(table):
    return table["a"] * (0.5 + table["b"]) + np.exp(table["c"]) + (table.get("area", "") == "B")


@pytest.mark.parametrize("model", [BOOSTED, formula])
@pytest.mark.parametrize("options", [{}, {"sample": 50}])
def test_chosen_rows_keep_their_order(model, options):
    effect = pb.ice(model, X, "a", rows=[7, 2, 7], grid=5, **options)["a"]
    whole, predict = pb.partial_dependence(model, X, "a", grid=5, **options)["a"], oracle.predictor(model)
    assert (
        effect.row_indices.tolist() == [7, 2, 7] and effect.rows.own.data.tolist() == X.a[[7, 2, 7]].tolist()
    )
    oracle.assert_close(effect.values, whole.values)
    oracle.assert_close(effect.individual, oracle.curves(predict, X, ["a"], whole.grid)[:, [7, 2, 7]])
    oracle.assert_close(effect.own_predictions, predict(X)[[7, 2, 7]].T)
    moved = effect.relative(effect.grid[0][0], ratio=False)
    oracle.assert_close(moved.own_predictions, effect.own_predictions - effect.individual[..., 0])


@pytest.mark.parametrize("features", [[("a", "b"), "a"], ["a", ("a", "b")]])
def test_the_rows_are_named_whichever_feature_comes_first(features):
    assert pb.ice(formula, X, features, rows=[7], grid=3).row_indices.tolist() == [7]


@pytest.mark.parametrize("held", [True, False])
@pytest.mark.parametrize("model", [BOOSTED, formula, lambda table: formula(table) + 1e7])
def test_percentiles_and_the_share_against_cover_all_rows(model, held, monkeypatch):
    if not held:
        monkeypatch.setattr(row_curves, "HELD_CELLS", 1_000)
    weights, side = np.random.default_rng(1).integers(0, 4, 500), (X.c > 0).to_numpy()
    whole = pb.ice(model, X, "a", curves=3, grid=9, sample_weight=weights, by=side)["a"]
    curves = oracle.curves(oracle.predictor(model), X, ["a"], whole.grid)[0]
    for effect, rows in [(whole, slice(None)), (whole.groups[True], side)]:
        own, found = curves[rows], effect.percentiles
        for values, exact in [(found.values, own), (found.centred, own - own[:, effect.default_base])]:
            expected = np.percentile(
                exact, found.levels, axis=0, weights=weights[rows], method="inverted_cdf"
            )
            assert (np.abs(values[:, 0] - expected) <= 0.004 * np.ptp(expected, axis=0) + 1e-4).all()
        slopes = np.polyfit(effect.values[0] - effect.values.mean(), (own - own[:, :1]).T, 1)[0]
        assert effect.against[0] == pytest.approx(np.average(slopes < -1e-3, weights=weights[rows]))
        assert effect.pattern.against == effect.against[0] > 0.05


@pytest.mark.parametrize("held", [10**9, 1_000])
@pytest.mark.parametrize("floor", [0, 1])
@pytest.mark.parametrize("standing_out", ["in a group", "by weight", "just past the 95th percentile"])
def test_percentiles_reach_a_few_rows_that_lie_far_from_the_rest(standing_out, floor, held, monkeypatch):
    monkeypatch.setattr(row_curves, "HELD_CELLS", held)
    rows = np.random.default_rng(2).random((4_000, 2))
    cut = 0.01 if standing_out in ("in a group", "by weight") else 0.055
    far = rows[:, 1] < np.quantile(rows[:, 1], cut)
    weights = np.where(far, 1_000.0, 1) if standing_out == "by weight" else np.ones(len(rows))

    def model(table):
        return (1 + table[:, 0] * table[:, 1]) * np.where(table[:, 1] <= rows[far, 1].max(), 1e6, floor)

    for seed in range(4):  # so that some pilots have too few of those rows
        whole = pb.ice(model, rows, 0, grid=3, sample_weight=weights, by=far, random_state=seed)[0]
        curves = oracle.curves(oracle.predictor(model), rows, [0], whole.grid)[0]
        for effect, own in [(whole, slice(None)), (whole.groups[True], far), (whole.groups[False], ~far)]:
            found = effect.percentiles
            exact = np.percentile(
                curves[own], found.levels, axis=0, weights=weights[own], method="inverted_cdf"
            )
            np.testing.assert_allclose(found.values[:, 0], exact, rtol=0, atol=0.016 * np.ptp(exact) + 1e-12)


@pytest.mark.parametrize("held", [10**9, 1_000])
@pytest.mark.parametrize("feature", ["a", "c"])
def test_points_that_trees_treat_alike_are_computed_once(feature, held, monkeypatch):
    monkeypatch.setattr(row_curves, "HELD_CELLS", held)
    gappy = X.assign(c=X.c.mask(X.b > 1))
    model = lightgbm.LGBMClassifier(n_estimators=3, num_leaves=6, verbose=-1).fit(gappy, Y > 0)
    each_point = pb.ice(model, gappy, feature, curves=5, by=X.b > 0)[feature]
    monkeypatch.setattr(percentiles, "_FEW_CELLS", 0)
    once = pb.ice(model, gappy, feature, curves=5, by=X.b > 0)[feature]
    pd.testing.assert_frame_equal(once.to_frame(), each_point.to_frame(), rtol=1e-12)
    oracle.assert_close(once.percentiles.centred, each_point.percentiles.centred)
    oracle.assert_close(once.groups[True].against, each_point.groups[True].against)


def test_relativities_of_a_log_link_are_its_exponentiated_coefficients():
    encode = make_column_transformer((OneHotEncoder(), ["area"]), remainder="passthrough")
    model = make_pipeline(encode, PoissonRegressor(alpha=0.01)).fit(POLICIES, np.exp(formula(POLICIES) / 9))
    effects, coefficients = pb.ice(model, POLICIES, ["area", "a"], grid={"a": [-1, 0, 2]}), model[-1].coef_
    oracle.assert_close(
        effects.relative({"area": "A"})["area"].values[0], np.exp(coefficients[:3] - coefficients[0])
    )
    by_default = effects.relative()
    oracle.assert_close(by_default["area"].values[0], np.exp(coefficients[:3] - coefficients[1]))
    oracle.assert_close(by_default["a"].individual[0, 5], np.exp(coefficients[3] * np.array([-1, 0, 2])))
    assert "relative to area = B" in repr(by_default["area"]) and by_default["a"].reference == 1


def test_a_surface_is_relative_to_one_cell_and_reads_in_either_order():
    effects = pb.partial_dependence(formula, POLICIES, ("a", "area"), grid={"a": np.linspace(0, 1, 11)})
    values = effects["a", "area"].values
    turned = effects.relative({"a": 0.3, "area": "C"}, ratio=False)["area", "a"]
    oracle.assert_close(turned.values, (values - values[0, 3, 2]).mT)
    assert turned.base == (2, 3) and turned.counts.shape == turned.unsupported.shape == (3, 11)


@pytest.mark.parametrize("method", [pb.partial_dependence, pb.ale])
def test_a_difference_on_an_earlier_grid(method):
    option = "bins" if method is pb.ale else "grid"
    later = POLICIES.assign(a=POLICIES.a + 0.1, b=POLICIES.b.mask(POLICIES.b > 2))[::2].fillna(0)
    before = pickle.loads(pickle.dumps(method(formula, POLICIES, ["b", "a", "area", ("area", "a")])))

    def challenger(table):
        return formula(table) + 3 * table["a"] ** 2

    after = method(challenger, later, ["a", "b", "c", "area", ("a", "area")], **{option: before})
    gaps = pb.difference(after, before)
    assert set(gaps) == {"a", "b", "area", ("a", "area")} and "left out: c" in gaps.notes[-1]
    for key, gap in gaps.items():
        assert all(map(np.array_equal, gap.grid, before[key].grid))
        oracle.assert_close(gap.values, after[key].values - before[key].values)
    sizes = [np.average(np.abs(gap.values[0]), weights=gap.counts) for gap in gaps.values()]
    assert sizes == sorted(sizes, reverse=True)
    assert ("area", "a") in list(method(challenger, later, **{option: before}))
    with pytest.raises(ValueError, match=f"{option}= the other"):
        pb.difference(method(challenger, later, "a"), before)


def test_a_difference_has_its_own_band():
    line = pb.refits(LinearRegression().fit(X, Y), X, Y, pairs=3)
    raised = pb.refits(LinearRegression().fit(X, Y + 1), X, Y + 1, pairs=3)
    a, b, plain, sampled = (
        pb.partial_dependence(model, X, "a", grid=3, sample=sample)
        for model, sample in [(line, None), (raised, None), (BOOSTED, None), (BOOSTED, 50)]
    )
    paired = pb.difference(b, a)["a"]
    oracle.assert_close([paired.lower, paired.upper], np.ones((2, 1, 3)))
    oracle.assert_close(pb.difference(plain, a)["a"].upper, plain["a"].values - a["a"].lower)
    oracle.assert_close(pb.difference(plain, sampled)["a"].upper, plain["a"].values - sampled["a"].lower)
    errors = np.hypot(a["a"].standard_error, sampled["a"].standard_error)
    oracle.assert_close(pb.difference(a, sampled)["a"].standard_error, errors)


def test_a_quantile_grid_follows_the_data():
    skewed = X.assign(a=np.exp(3 * X.a))
    (grid,) = pb.partial_dependence(formula, skewed, "a", grid="quantile")["a"].grid
    assert np.isin(grid, skewed.a).all() and np.diff(np.searchsorted(np.sort(skewed.a), grid)).max() <= 6


def test_ale_in_bins_of_ones_own():
    effects = pb.ale(formula, POLICIES, ["a", "area"], bins={"a": [-1, 0, 0.5, 9], "area": ["C", "A", "B"]})
    predict = oracle.predictor(formula)
    oracle.assert_close(effects["a"].values, oracle.ale(predict, POLICIES, "a", [-1, 0, 0.5, 9]))
    oracle.assert_close(
        effects["area"].values, oracle.ale(predict, POLICIES, "area", list("CAB"), levels=True)
    )
    assert f"{(X.a < -1).mean():.1%} outside the bins, left out" in effects["a"].notes
    assert effects["a"].lower is effects["a"].interval is None
    assert "no rows in 1 of 2 bins" in repr(pb.ale(formula, X, "a", bins=[-9, 9, 10])["a"])


@pytest.mark.parametrize("method", [pb.partial_dependence, pb.ale, pb.ice])
@pytest.mark.parametrize("through", ["pipeline", "function", "unused"])
def test_a_pickle_holds_no_row_that_it_need_not(method, through):
    emails = [f"person{k}@example.org" for k in range(500)]
    frame = X.assign(email=pd.Categorical(emails), salary=1234.5 + np.arange(500)).set_axis(emails)
    keep = make_column_transformer(("passthrough", list(X)))
    models = {"pipeline": make_pipeline(keep, LinearRegression()).fit(frame, Y), "function": formula}
    options = {"curves": 5} if method is pb.ice else {}
    effects = method(models.get(through, BOOSTED), frame, "a", by=X.b.to_numpy() > 0, **options)
    data = pickle.dumps(effects)
    assert b"example.org" not in data and not any(
        value.tobytes() in data for value in frame.salary.to_numpy()
    )
    assert sum(value.tobytes() in data for value in X.c.to_numpy()) == options.get("curves", 0)
    loaded = pickle.loads(data)["a"]
    np.testing.assert_array_equal(loaded.unsupported, effects["a"].unsupported)
    if method is pb.ice:
        assert loaded.rows.find("b").data.tolist() == X.b[loaded.row_indices].tolist()
        assert effects["a"].rows.find("salary").data.tolist() == (1234.5 + loaded.row_indices).tolist()


def test_ice_works_where_the_model_refuses_another_feature_out_of_place():
    frame = X.assign(b=X.c - X.b.abs())
    effect = pb.ice(lambda table: table["a"] + np.sqrt(table["c"] - table["b"]), frame, "a", grid=3)["a"]
    assert list(effect.rows.columns) == ["a", "b", "c"]


@pytest.mark.parametrize("engine", ["auto", "predict"])
@pytest.mark.parametrize("interacts", [True, False])
def test_h_ignores_a_large_constant(engine, interacts):
    model = lightgbm.LGBMRegressor(n_estimators=20, max_depth=3 if interacts else 1, verbose=-1)
    model.fit(X, X.a * X.b + X.c + 1e7)
    expected = oracle.h_squared(lambda table: model.predict(table)[:, None] - 1e7, X[:60], list(X))
    found = pb.h_statistic(model, X[:60], engine=engine)
    assert found.total == pytest.approx(expected["total"], abs=1e-6) and bool(found.total) == interacts
    assert found.pairwise["a", "b"] == pytest.approx(expected["pairwise"]["a", "b"], abs=1e-6)


def test_h_on_a_sample_has_one_error_on_any_engine():
    fast, slow = (pb.h_statistic(BOOSTED, X, sample=80, engine=engine) for engine in ("trees", "predict"))
    pd.testing.assert_frame_equal(fast.to_frame(), slow.to_frame(), atol=1e-7)
    assert fast.standard_error.total > 0 and pb.h_statistic(BOOSTED, X).standard_error is None
    assert "sampled" in pb.h_statistic(formula, pd.concat([X, X[:1]]), ("a", "b")).notes[0]


def test_h_takes_tuples_as_the_names_of_columns():
    frame = X[:40].set_axis(
        pd.MultiIndex.from_tuples([("heat", "in"), ("heat", "out"), ("wind", "in")]), axis=1
    )
    inside, outside, _ = frame.columns

    def model(table):
        return table[inside] * table[outside]

    assert pb.h_statistic(model, frame).pairwise[outside, inside] > 0.5
    assert list(pb.h_statistic(model, frame, (inside, outside)).pairwise) == [(inside, outside)]
    assert len(pb.h_statistic(model, frame, inside).to_frame()) == 3


CURVES = pb.partial_dependence(formula, POLICIES, ["a", "area"], grid={"a": [0, 1]})
WIDE = RANDOM.random((6_000, 2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pb.ice(formula, X, rows=[500]), "no position 500"),
        (lambda: pb.ice(formula, X, rows=X.a > 0), "positions in X"),
        (lambda: CURVES.relative({"a": 0.4}), "not on the grid of 'a', whose nearest point is 0"),
        (lambda: CURVES.relative({"area": "a"}), "Did you mean 'A'"),
        (lambda: CURVES.relative({"b": 0}), "'b' is not in this result"),
        (lambda: pb.ale(formula, X).relative(), "ratio=False"),
        (lambda: pb.partial_dependence(lambda t: t["a"], X, "a", grid=[0, 1]).relative({"a": 0}), "is 0"),
        (lambda: pb.partial_dependence(formula, X, "b", grid=CURVES), "none of these features"),
        (lambda: pb.ale(formula, X, "a", bins={"a": [1, 0]}), "must be finite and rise"),
        (lambda: pb.ale(formula, X, "a", bins={"a": [1]}), "at least two"),
        (lambda: pb.ale(lambda rows: rows[:, 0], WIDE, (0, 1), bins=2500), "over the limit"),
        (lambda: pb.ale(lambda rows: rows[:, 0], WIDE, (0, 1), bins=1500, sample=99), "over the limit"),
        (lambda: pb.difference(CURVES, pb.ale(formula, X)), "use compare"),
        (lambda: pb.difference(CURVES, CURVES.relative()), "one base"),
        (lambda: pb.difference(CURVES, pb.partial_dependence(formula, X, "b")), "share no feature"),
        (lambda: pb.difference(CURVES, 1), "b is a int"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
