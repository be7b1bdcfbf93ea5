"""Any row-wise step in front of a fast engine, whatever it does with a rare row."""

import category_encoders as ce
import numpy as np
import pandas as pd
import polars as pl
import pytest
import skrub
from feature_engine import discretisation, encoding, imputation, selection
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer as Function
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, SplineTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import paribus as pb
from paribus.models import view
from tests import oracle
from tests.composition.samples import (
    MIXED,
    RANDOM,
    X,
    Y,
    check_all,
    check_exact_h_and_shap,
    curves,
    extreme,
    light,
)

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")


def ratio(table):
    return table.assign(ratio=table["a"] / table["b"], square=table["c"] ** 2)


def in_place(table):
    table["a"] *= table["b"]
    return table


def joining(table):
    return table.join((table[["a"]] * table[["b"]].to_numpy()).add_suffix("b"))


def by_label(table):
    table = table.copy()
    table.loc[table[table["a"] > 1].index, "b"] = 0.0
    return table


def one_hot(**options):
    return make_column_transformer((OneHotEncoder(), ["kind"]), remainder=StandardScaler(), **options)


def branches(*parts, **options):
    return make_column_transformer(*parts, (OneHotEncoder(), ["kind"]), remainder="passthrough", **options)


STEPS = {
    "own step": [Function(ratio), one_hot()],
    "own step behind known ones": [one_hot(), Function(lambda x: np.column_stack([x, x[:, 0] * x[:, 3]]))],
    "in place": [Function(in_place), one_hot()],
    "joining": [Function(joining), one_hot()],
    "assigning by label": [Function(by_label), one_hot()],
    "making categories": [Function(lambda t: ratio(t).astype({"kind": "category"})), one_hot()],
    "a lambda on one column": [branches((Function(lambda t: np.sin(3 * t)), ["a"]))],
    "a lambda on two": [branches((Function(lambda t: t[["a"]] * t[["b"]].to_numpy()), ["a", "b"]))],
    "components of a branch": [branches((PCA(2), ["a", "b", "c"]), (StandardScaler(), ["a"]))],
    "components": [one_hot(), PCA(3)],
    "polynomial": [one_hot(), PolynomialFeatures(2)],
    "a union": [one_hot(), make_union(PCA(1), StandardScaler())],
    "sparse": [Function(ratio), one_hot(sparse_threshold=1)],
    "target encoder": [ce.TargetEncoder(cols=["kind", "c"])],
    "binary encoder": [ce.BinaryEncoder(cols=["kind"]), StandardScaler()],
    "scorecard": [
        imputation.AddMissingIndicator(missing_only=False),
        discretisation.EqualWidthDiscretiser(variables=["a"], bins=4),
        encoding.OneHotEncoder(),
        selection.DropConstantFeatures(),
    ],
    "table vectoriser": [skrub.TableVectorizer(), skrub.SquashingScaler()],
}
COLUMN_WISE = ["a lambda on one column", "target encoder", "binary encoder", "scorecard", "table vectoriser"]


# A linear model takes the steps that may fold into it, and those that several points at once could mislead.
BEFORE_A_LINE = ["in place", "assigning by label", "making categories", "components", "polynomial", "sparse"]


@pytest.mark.parametrize(
    ("name", "last"), [*((name, light) for name in STEPS), *((name, Ridge) for name in BEFORE_A_LINE)]
)
def test_step(name, last, monkeypatch):
    if last is light:  # the step runs at each point, as on a long table
        monkeypatch.setattr("paribus.engines.prepared._FEW_POINTS", 99)
    model, table = make_pipeline(*STEPS[name], last()).fit(MIXED.copy(), Y), MIXED.copy()
    tolerance = 1e-5 if name == "table vectoriser" else 1e-9  # it works in float32
    check_all(model, oracle.predictor(lambda t: model.predict(t.copy())), table, tolerance)
    pd.testing.assert_frame_equal(table, MIXED)


@pytest.mark.parametrize("name", COLUMN_WISE)
def test_h_and_shap_stay_exact_with_one_source_a_column(name):
    model = make_pipeline(*STEPS[name], light()).fit(MIXED, Y)
    check_exact_h_and_shap(model, oracle.predictor(model), MIXED)


@pytest.mark.parametrize("name", ["own step", "a lambda on two", "components"])
def test_many_points_and_importance(name):
    model = make_pipeline(*STEPS[name], extreme()).fit(MIXED, Y)
    effect = pb.ice(model, MIXED, "b", grid=12, curves="all")["b"]
    oracle.assert_close(effect.individual, curves(oracle.predictor(model), MIXED, ["b"], effect.grid), 1e-5)
    fast, slow = (
        pb.permutation_importance(model, MIXED, Y, n_repeats=2, engine=engine)
        for engine in ("trees", "predict")
    )
    assert dict(fast.mean) == pytest.approx(dict(slow.mean), abs=1e-5)


class Ratio(TransformerMixin, BaseEstimator):
    """It records no columns, so it is given X as it is."""

    def fit(self, table, y=None):
        return self

    def transform(self, table):
        return ratio(table)


@pytest.mark.parametrize(
    "table",
    [MIXED[["c", "kind", "b", "a"]], MIXED.assign(target=Y), MIXED.drop(columns="kind")],
    ids=["in another order", "with more", "without one that is dropped"],
)
def test_an_own_step_passes_its_columns_on_by_name(table):
    chosen = make_column_transformer((StandardScaler(), ["a", "c", "ratio"]))
    model = make_pipeline(Ratio(), chosen, light()).fit(MIXED, Y)
    check_all(model, oracle.predictor(model), table)


@pytest.mark.parametrize(
    "step",
    [
        lambda t: t.assign(kind=t["kind"].astype("category").cat.codes),
        lambda t: t[["a", "c"]].assign(c=t["c"] - t["c"].min()),
    ],
)
def test_a_step_that_learns_levels_or_extremes_anew_is_refused(step):
    model = make_pipeline(Function(step), light()).fit(MIXED, Y + 2 * (MIXED["kind"] == "z"))
    with pytest.raises(ValueError, match="across rows"):
        pb.partial_dependence(model, MIXED)


CODED = MIXED.assign(a=X["a"].mask(X["b"] > 1.3, -999))


@pytest.mark.parametrize(
    ("step", "table", "missing"),
    [
        (branches(), CODED, -999.0),
        (branches((StandardScaler(), ["b"])), CODED, -999.0),
        (branches((SimpleImputer(), ["c"]), (PCA(1), ["b", "c"])), CODED, -999.0),
        (SimpleImputer(), X.assign(a=X["a"].mask(X["b"] > 1.3)), np.nan),
    ],
)
def test_a_code_for_missing_holds_in_each_column_that_is_passed_on(step, table, missing):
    model = make_pipeline(step, extreme().set_params(missing=-999)).fit(table, Y + 5 * (X["b"] > 1.3))
    effect = pb.partial_dependence(model, table, "a", grid=3)["a"]
    assert effect.engine == "trees" and effect.grid[0][0] > -9 and np.isnan(effect.grid[0][-1])
    assert effect.values[0, -1] == pytest.approx(model.predict(table.assign(a=missing)).mean(), rel=1e-5)


def test_a_code_for_missing_is_a_number_to_a_scaler_or_to_another_model():
    booster = extreme().set_params(missing=-999)
    scaled = make_pipeline(branches((StandardScaler(), ["a"]), ("passthrough", ["a"])), clone(booster))
    assert view(scaled.fit(CODED, Y)).missing_codes == {1: -999, 2: -999}
    product = pb.combine(np.multiply, booster.fit(X[["a", "b"]], Y), Ridge().fit(X[["c", "a"]], Y))
    assert view(product).missing_codes == {1: -999}


def test_text_that_is_passed_through_to_trees():
    steps = make_column_transformer((StandardScaler(), ["a", "b"]), remainder="passthrough")
    model = make_pipeline(steps, HistGradientBoostingRegressor(max_iter=3, categorical_features=[3]))
    check_all(model.fit(MIXED, Y + (MIXED["kind"] == "y")), oracle.predictor(model), MIXED)


def test_an_absent_entry_is_zero_to_a_step_that_mixes_columns():
    table = sparse.csr_matrix(X)
    model = make_pipeline(TruncatedSVD(2), extreme()).fit(table, Y)
    effects = pb.partial_dependence(model, table, 2)
    assert effects[2].grid[0].tolist() == [0, 1, 2, 3]
    oracle.check_effects(effects, oracle.predictor(model), table, tolerance=1e-5)


@pytest.mark.parametrize(
    "step",
    [Function(np.square), make_column_transformer((Function(abs), ["a"])), SplineTransformer(3, degree=1)],
)
def test_steps_between_the_rows_behind_a_transformation_that_turns(step):
    model = make_pipeline(step, DecisionTreeRegressor(max_depth=1)).fit(X[["a"]], X["a"].abs() < 0.5)
    ends = pd.DataFrame({"a": [-1.5, 1.5]})  # which the tree cannot tell apart
    assert pb.partial_dependence(model, ends, grid="exact")["a"].values[0, 1] > 0.9
    found = pb.monotonicity(model, ends, {"a": 1})["a"]
    assert (found.holds, found.exhaustive) == (False, False)


def test_every_step_is_known_behind_monotone_transformations():
    model = make_pipeline(Function(np.exp), StandardScaler(), light()).fit(X, Y)
    assert pb.monotonicity(model, X, {"b": 1})["b"].exhaustive


def test_levels_that_a_step_has_not_seen_in_these_rows():
    model = skrub.tabular_pipeline("regressor").set_params(histgradientboostingregressor__max_iter=5)
    model.fit(MIXED, Y + (MIXED["kind"] == "z"))
    rows = MIXED[MIXED["kind"] == "x"]
    effects = pb.ice(model, rows, "kind", grid={"kind": ["x", "z"]})
    assert effects.engine == "trees"
    oracle.check_effects(effects, oracle.predictor(model), rows)


def test_text_beside_numbers():
    table = X.assign(note=[" ".join(RANDOM.choice(["late", "paid", "new", "old"], 2)) for _ in range(len(X))])
    words = make_column_transformer((TfidfVectorizer(), "note"), remainder="passthrough", sparse_threshold=1)
    model = make_pipeline(words, extreme()).fit(table, Y + table["note"].str.contains("late"))
    check_all(model, oracle.predictor(model), table, 1e-5)


@pytest.mark.parametrize("branch", [False, True])
def test_a_tie_between_two_columns_in_one_row_at_one_point(branch):
    table = pd.DataFrame({"a": RANDOM.integers(0, 5, 60_000) * 1.0, "b": RANDOM.random(60_000)})
    table.loc[41_234] = 1.0, 7.0

    def tie(rows):
        return rows.assign(a=np.where((rows["a"] == 3) & (rows["b"] == 7), 1e6, rows["a"]))

    step = make_column_transformer((Function(tie), ["a", "b"])) if branch else Function(tie)
    training = pd.concat([table[:50], pd.DataFrame({"a": [0.0, 1, 2, 3, 4], "b": 7.0})])
    model = make_pipeline(step, DecisionTreeRegressor()).fit(training, tie(training)["a"])
    effects = pb.partial_dependence(model, table, "a")
    assert effects.engine == "trees"
    oracle.assert_close(effects["a"].values[0], np.array([0, 1, 2, 3 + (1e6 - 3) / 60_000, 4]))


def test_a_step_on_one_column_that_reads_dates_from_the_index():
    table = X.set_index(pd.date_range("2024-01-01", periods=len(X)))
    weekly = make_column_transformer(
        (Function(lambda t: t.mul(t.index.day_of_week, axis=0)), ["a"]), remainder="passthrough"
    )
    model = make_pipeline(weekly, light()).fit(table, Y * table.index.day_of_week)
    check_all(model, oracle.predictor(model), table)


def test_a_step_that_needs_rows_numbered_from_zero():
    def widen(table):
        return pd.concat([table, pd.DataFrame({"ab": (table["a"] * table["b"]).to_numpy()})], axis=1)

    model = make_pipeline(Function(widen), light()).fit(X, Y)
    check_all(model, oracle.predictor(model))


def test_a_step_that_reuses_its_buffer():
    buffers = {}

    def product(table):
        buffer = buffers.setdefault(len(table), np.empty((len(table), 3)))
        buffer[:] = table.assign(a=table["a"] * table["b"])
        return buffer

    model = make_pipeline(Function(product), light()).fit(X, Y)
    check_all(model, oracle.predictor(model))


def test_polars_and_dask_through_an_own_step():
    dd = pytest.importorskip("dask.dataframe")
    inner = light().fit(ratio(X), Y)
    expected = pb.partial_dependence(lambda table: inner.predict(ratio(table)), X, grid=3)

    def of_polars(table):
        return table.with_columns(square=pl.col("c") ** 2, ratio=pl.col("a") / pl.col("b"))

    for prepare, table in ((of_polars, pl.from_pandas(X)), (ratio, dd.from_pandas(X, 3))):
        effects = pb.partial_dependence(pb.declare(inner, prepare=prepare), table, grid=3)
        assert effects.engine == "trees"
        for feature in X:
            oracle.assert_close(effects[feature].values, expected[feature].values)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table[table["a"] < 100], r"step FunctionTransformer turned \d+ rows into"),
        (
            lambda table: table.assign(more=1) if (table["a"] > 100).any() else table,
            "FunctionTransformer.*columns",
        ),
        (
            lambda table: table[["b", "a", "c"]] if table["a"].eq(1_000).all() else table,
            "changes its columns",
        ),
        (lambda table: table if (table["a"] < 100).all() else 1 / 0, "division by zero"),
    ],
)
def test_a_step_that_fails_at_one_point_gives_an_error(spoil, message):
    model = make_pipeline(Function(spoil), light()).fit(X, Y)
    # Only with a named index does each call hold a single point.
    table = X.rename_axis("id") if message == "changes its columns" else X
    with pytest.raises((ValueError, ZeroDivisionError), match=message):
        pb.partial_dependence(model, table, "a", grid=[*range(20), 1_000, *range(2_000, 2_040)])


def test_exact_steps_are_refused_where_they_differ_by_row():
    model = make_pipeline(*STEPS["a lambda on two"], light()).fit(MIXED, Y)
    assert pb.partial_dependence(model, MIXED, "c", grid="exact")["c"].axes[0].steps
    with pytest.raises(ValueError, match="grid='exact'"):
        pb.partial_dependence(model, MIXED, "a", grid="exact")


def test_an_encoder_of_pairs_is_not_taken_to_keep_columns_apart():
    if "composite_cols" not in ce.TargetEncoder().get_params():
        pytest.skip("this category_encoders has no composite columns")
    model = make_pipeline(ce.TargetEncoder(cols=["kind"], composite_cols=[("kind", "c")]), light()).fit(
        MIXED, Y
    )
    assert view(model).structure.dependencies is None
    check_all(model, oracle.predictor(model), MIXED)


@pytest.mark.parametrize("sparse", [0, 1])
def test_a_step_on_one_column_that_looks_up_one_row_by_its_number(sparse):
    table = pd.concat([MIXED] * 14, ignore_index=True).sample(frac=1, random_state=0)
    lookup = Function(lambda t: t.mul(np.where(t.index == 3_217, 1e3, 1.0), axis=0))
    model = make_pipeline(branches((lookup, ["b"]), sparse_threshold=sparse), Ridge()).fit(MIXED, Y)
    effects = pb.partial_dependence(model, table, "b", grid=3)
    assert effects.engine == "linear"
    oracle.check_effects(effects, oracle.predictor(model), table)
    with pytest.raises(ValueError, match="Name the index"):
        pb.h_statistic(model, table)
    assert pb.h_statistic(model, table.rename_axis("id"), sample=20).n_rows == 20


def by_label_beyond_the_data(table):
    table = table.copy()
    table.loc[table.index[table["a"] > 50], "b"] = 0.0
    return table


def reading_a_label_beyond_the_data(table):
    return table.assign(b=table["b"].mask((table["a"] > 50) & (table.index == 7), 0.0))


@pytest.mark.parametrize("step", [joining, by_label_beyond_the_data, reading_a_label_beyond_the_data])
def test_code_that_uses_labels_is_right_on_few_rows_and_many_points(step):
    inner, table = Ridge().fit(step(X), Y), X[:12]

    def predict(rows):
        return inner.predict(step(rows))

    for model in (predict, pb.declare(inner, prepare=step)):
        effects = pb.ice(model, table, "a", grid=[*range(5), 99, *range(6, 12)])
        oracle.check_effects(effects, oracle.predictor(predict), table)


def test_code_that_ignores_labels_gets_many_points_at_once():
    inner, calls = Ridge().fit(ratio(X), Y), []

    def step(rows):
        calls.append(len(rows))
        return ratio(rows)

    for model in (lambda rows: inner.predict(step(rows)), pb.declare(inner, prepare=step)):
        calls.clear()
        pb.partial_dependence(model, X, "a", grid=np.linspace(0, 1, 200))
        assert len(calls) < 40


def test_a_step_that_joins_on_the_index_is_never_given_a_tall_stack():
    lengths = []

    def step(rows):
        lengths.append(len(rows))
        return joining(rows)

    model = pb.declare(Ridge().fit(joining(X), Y), prepare=step)
    pb.permutation_importance(model, X[:200], Y[:200], n_repeats=15)
    assert max(lengths) <= 2 * 200


@pytest.mark.parametrize("step", [ratio, joining, by_label_beyond_the_data])
def test_many_shuffles_of_few_rows_behind_a_step(step):
    model, table = pb.declare(Ridge().fit(step(X), Y), prepare=step), X[:30]
    fast, slow = (
        pb.permutation_importance(model, table, Y[:30], n_repeats=15, engine=engine)
        for engine in ("auto", "predict")
    )
    assert fast.engine == "linear"
    for name in table:
        np.testing.assert_allclose(fast.repeats[name], slow.repeats[name], atol=1e-9)


@pytest.mark.parametrize("pair", [("a", "c"), ("c", "a")])
def test_a_surface_of_a_mixed_feature_and_a_plain_one(pair):
    table = pd.concat([MIXED] * 9, ignore_index=True)  # enough for the step to run at each point
    model = make_pipeline(*STEPS["a lambda on two"], light()).fit(MIXED, Y)
    grid = {"a": [-1.0, 1.0], "c": list(range(9))}
    effect = pb.partial_dependence(model, table, [pair], grid=grid)[pair]
    assert effect.engine == "trees"
    oracle.assert_close(effect.values, curves(oracle.predictor(model), MIXED, pair, effect.grid).mean(axis=1))
