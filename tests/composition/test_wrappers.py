"""scikit-learn's wrappers and ensembles get the engines of their members."""

import numpy as np
import polars as pl
import pytest
from sklearn import ensemble, multioutput
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from sklearn.metrics import f1_score
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC

import paribus as pb
from paribus.models import view
from paribus.models.sklearn.isotonic import IsotonicCurve
from tests import oracle
from tests.composition.samples import (
    LABELS,
    MIXED,
    TARGETS,
    THREE,
    TWO,
    X,
    Y,
    check_all,
    check_exact_h_and_shap,
    curves,
    extreme,
    forest,
    light,
)

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")
METHODS = CalibratedClassifierCV._parameter_constraints["method"][0].options


def named(*models):
    return [(f"m{number}", model) for number, model in enumerate(models)]


def stacking(members, final, **options):
    kind = ensemble.StackingClassifier if hasattr(members[0], "predict_proba") else ensemble.StackingRegressor
    return kind(named(*members), final, cv=2, **options)


def bagging(member, **options):
    kind = (
        ensemble.BaggingRegressor
        if "Classifier" not in repr(member.__sklearn_tags__())
        else ensemble.BaggingClassifier
    )
    return kind(member, n_estimators=3, max_features=2, bootstrap_features=True, random_state=0, **options)


CASES = {
    "voting": (ensemble.VotingRegressor(named(light(), "drop", Ridge()), weights=[1, 2, 3]), Y),
    "soft voting": (ensemble.VotingClassifier(named(light(True), forest()), voting="soft"), THREE),
    "stacking": (stacking([light(), Ridge()], Ridge()), Y),
    "stacking, passthrough": (stacking([light(), Ridge()], Ridge(), passthrough=True), Y),
    "stacking into a GLM": (stacking([light()], PoissonRegressor(), passthrough=True), np.exp(Y)),
    "stacking into trees": (stacking([light(), Ridge()], light(), passthrough=True), Y),
    "stacking float32 into trees": (stacking([extreme(), light()], extreme()), Y),
    "stacked classifiers": (stacking([forest(), LinearSVC()], LogisticRegression()), TWO),
    "stacked classes": (stacking([light(True), forest()], LogisticRegression(), passthrough=True), THREE),
    "stacked labels": (stacking([light(True), forest()], forest(), stack_method="predict"), THREE),
    "stacked into a booster": (stacking([forest()], light(True)), TWO),
    "several targets": (multioutput.MultiOutputRegressor(light()), TARGETS),
    "regressor chain": (multioutput.RegressorChain(light(), order=[2, 0, 1]), TARGETS),
    "long linear chain": (multioutput.RegressorChain(Ridge()), np.tile(TARGETS, 2)),
    "classifier chain": (multioutput.ClassifierChain(forest(), order=[1, 2, 0]), LABELS),
    "chain of probabilities": (
        multioutput.ClassifierChain(LogisticRegression(), chain_method="predict_proba"),
        LABELS,
    ),
    "one against the rest": (OneVsRestClassifier(light(True)), THREE),
    "one against one other": (OneVsRestClassifier(LogisticRegression()), TWO),
    "one label each": (OneVsRestClassifier(forest()), LABELS),
    "bagged boosters": (bagging(light()), Y),
    "bagged logistic": (bagging(LogisticRegression()), THREE),
    "bagged votes": (bagging(LinearSVC()), TWO),
    "boosting from a line": (ensemble.GradientBoostingRegressor(n_estimators=3, init=LinearRegression()), Y),
    "boosting from a forest": (ensemble.GradientBoostingClassifier(n_estimators=3, init=forest()), THREE),
    "boosting from logistic": (
        ensemble.GradientBoostingClassifier(n_estimators=3, init=LogisticRegression()),
        TWO,
    ),
    "tuned threshold": (TunedThresholdClassifierCV(light(True), cv=2), TWO),
    "a transformed blend": (
        TransformedTargetRegressor(
            ensemble.VotingRegressor(named(light(), Ridge())), func=np.log, inverse_func=np.exp
        ),
        np.exp(Y),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_wrapper(name):
    model, y = CASES[name]
    model.fit(X, y)
    tolerance = view(model).precision
    predict = oracle.predictor(model)
    if y is LABELS:
        predict = model.predict_proba
    check_all(model, predict, tolerance=tolerance)
    # The log-odds of a float32 probability near 1 are too rough to compare.
    if hasattr(model, "decision_function") and y is not LABELS and name != "boosting from logistic":
        check_all(model, oracle.predictor(model.decision_function), tolerance=tolerance, scale="link")


@pytest.mark.parametrize("method", sorted(METHODS))
@pytest.mark.parametrize("y", [TWO, THREE], ids=["two", "three"])
@pytest.mark.parametrize(("member", "folds"), [(light(True), True), (forest(), False), (LinearSVC(), False)])
def test_calibrated(method, y, member, folds):
    model = CalibratedClassifierCV(member, method=method, cv=2, ensemble=folds).fit(X, y)
    check_all(model, oracle.predictor(model))


@pytest.mark.parametrize("method", sorted(METHODS))
def test_calibrated_float32(method):
    model = CalibratedClassifierCV(extreme(True), method=method, cv=2).fit(X, (TWO == "yes") * 1)
    effects = pb.partial_dependence(model, X, grid=4)
    assert effects.engine == "trees"
    oracle.check_effects(effects, oracle.predictor(model), X, tolerance=1e-5)


@pytest.mark.parametrize(
    "stumps", [light(True, max_depth=1), ensemble.GradientBoostingClassifier(n_estimators=10, max_depth=1)]
)
def test_a_sigmoid_calibrator_keeps_an_additive_model_additive(stumps):
    model = CalibratedClassifierCV(FrozenEstimator(stumps.fit(X, TWO))).fit(X, TWO)
    found = pb.h_statistic(model, X)
    assert (found.scale, found.total[0]) == ("link", 0)

    def log_odds(table):
        chances = model.predict_proba(table)
        return np.log(chances[:, 1:] / chances[:, :1])

    check_exact_h_and_shap(model, log_odds, tolerance=1e-8)


def test_a_sigmoid_calibrator_of_probabilities_that_it_clips():
    sure = ensemble.GradientBoostingClassifier(n_estimators=2, learning_rate=30, max_depth=1).fit(X, TWO)
    assert np.abs(sure.decision_function(X)).max() > 40
    model = CalibratedClassifierCV(FrozenEstimator(sure)).fit(X, TWO)
    check_all(model, oracle.predictor(model))


def test_the_link_of_calibrated_folds_is_the_log_odds_of_their_mean():
    model = CalibratedClassifierCV(light(True), cv=2).fit(X, TWO)
    check_all(model, lambda table: np.diff(np.log(model.predict_proba(table))), scale="link")


@pytest.mark.parametrize("name", ["voting", "stacking, passthrough", "several targets", "bagged boosters"])
def test_h_and_shap_stay_exact_where_the_parts_add_up(name):
    model, y = CASES[name]
    check_exact_h_and_shap(model.fit(X, y), oracle.predictor(model))


def test_several_targets_of_classes():
    model = multioutput.MultiOutputClassifier(forest()).fit(X, np.column_stack([TWO, THREE]))
    check_all(model, lambda table: np.hstack(model.predict_proba(table)))


def shares(model, labels):
    return lambda table: (model.predict(table)[:, None] == np.array(labels)) * 1.0


@pytest.mark.parametrize("y", [TWO, THREE], ids=["two", "three"])
def test_hard_votes_give_the_share_of_each_label_even_at_ties(y):
    model = ensemble.VotingClassifier(named(forest(), light(True), LinearSVC(), forest())).fit(X, y)
    labels = list(model.classes_[len(model.classes_) == 2 :])
    effects = check_all(model, shares(model, labels))
    assert (list(effects.outputs), effects.provenance.quantity) == (labels, "share")


def test_ties_between_several_classes_are_broken_as_the_model_breaks_them():
    model = ensemble.RandomForestClassifier(10, random_state=0).fit(X, np.arange(len(X)) % 3)
    oracle.check_effects(pb.ice(model.predict, X, "a", grid=12), shares(model, range(3)), X)


@pytest.mark.parametrize(("count", "break_ties"), [(2, False), (5, False), (5, True)])
def test_the_votes_of_a_support_vector_machine(count, break_ties):
    model = SVC(break_ties=break_ties).fit(X, np.arange(len(X)) % count)
    check_all(model.predict, shares(model, range(count == 2, count)))


def test_a_subclass_that_changes_what_is_stacked_is_called():
    class Censored(ensemble.StackingRegressor):
        def transform(self, table):
            return super().transform(table) * (table[["b"]] != X["b"][137]).to_numpy()

    model = Censored(named(Ridge()), cv=2).fit(X, Y)
    oracle.check_effects(pb.partial_dependence(model, X, "a", grid=2), oracle.predictor(model), X)


@pytest.mark.parametrize("names", [["a x", "b", "c"], [0, 1, 2]])
@pytest.mark.parametrize(
    ("model", "y"),
    [(ensemble.VotingRegressor(named(Ridge(), light())), Y), (OneVsRestClassifier(light(True)), THREE)],
)
def test_columns_that_a_member_spells_its_own_way(model, y, names):
    table = X.set_axis(names, axis=1)
    effects = pb.partial_dependence(model.fit(table, y), table[names[::-1]], names[0], grid=2)
    oracle.check_effects(effects, oracle.predictor(model), table)


@pytest.mark.parametrize(
    "model",
    [
        ensemble.VotingRegressor(named(light(), light(max_depth=2))),
        TransformedTargetRegressor(light(), transformer=StandardScaler()),
    ],
)
def test_wrapped_boosters_take_categories_from_polars(model):
    table = MIXED.astype({"kind": "category"})
    model.fit(table, Y + 3 * (table["kind"] == "y"))
    effects = pb.partial_dependence(model, pl.from_pandas(table), "kind")
    assert effects.engine == "trees"
    oracle.check_effects(effects, oracle.predictor(model), table)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (ensemble.VotingRegressor(named(extreme(), light())), Y),
        (stacking([light()], extreme(), passthrough=True), Y),
        (multioutput.RegressorChain(extreme()), TARGETS[:, :2]),
    ],
)
def test_behind_a_sparse_step_each_member_has_its_own_meaning_of_absent(model, y):
    step = make_column_transformer((OneHotEncoder(), ["c"]), remainder="passthrough", sparse_threshold=1)
    model = make_pipeline(step, model).fit(X, y)
    check_all(model, oracle.predictor(model), tolerance=1e-5)


@pytest.mark.parametrize("count", [2, 3])
def test_clusters_are_not_averaged(count):
    model = make_pipeline(StandardScaler(), KMeans(count, random_state=0)).fit(X)
    effects = pb.partial_dependence(model, X, grid=3)
    oracle.check_effects(effects, shares(model, range(count)), X)
    assert effects.provenance.describe(1) == "share of 1"


def test_bound_methods():
    classifier, regressor = light(True).fit(X, TWO), light(objective="poisson").fit(X, np.exp(Y))
    assert check_all(classifier.predict_proba, classifier.predict_proba).outputs == ("no", "yes")
    check_all(classifier.predict, shares(classifier, ["yes"]))
    check_all(regressor.predict, oracle.predictor(regressor))
    line = LogisticRegression().fit(X, THREE)
    check_all(line.decision_function, line.decision_function)


@pytest.mark.parametrize("positive", ["yes", "no"])
def test_a_threshold_decides_the_class_that_is_scored(positive):
    model = FixedThresholdClassifier(light(True), threshold=0.3, pos_label=positive).fit(X, TWO)
    found = pb.permutation_importance(model, X, TWO, scoring="f1_macro", n_repeats=1)
    assert found.engine == "trees"
    assert found.baseline == pytest.approx(f1_score(TWO, model.predict(X), average="macro"))


def test_an_opaque_member_slows_only_itself():
    model = ensemble.VotingRegressor(named(light(), KNeighborsRegressor())).fit(X, Y)
    effects = pb.ice(model, X, grid=3)
    assert effects.engine == "trees+predict" and effects.fallback.startswith("KNeighborsRegressor: ")
    assert effects.fallback in repr(effects)
    oracle.check_effects(effects, oracle.predictor(model), X)
    with pytest.raises(ValueError, match=r"cannot serve.*KNeighborsRegressor"):
        pb.ice(model, X, engine="trees")


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (CalibratedClassifierCV(light(True), method="isotonic", cv=2), TWO),
        (stacking([light(max_depth=1)], light(), passthrough=True), Y),
        (multioutput.RegressorChain(light()), TARGETS[:, ::2]),
        (
            ensemble.VotingRegressor(
                named(light(), make_pipeline(make_column_transformer(("passthrough", ["b"])), Ridge()))
            ),
            Y,
        ),
    ],
)
def test_every_step_of_a_function_of_trees(model, y):
    assert pb.monotonicity(model.fit(X, y), X, {"a": 1})["a"].exhaustive
    effect = pb.partial_dependence(model, X, "a", grid="exact")["a"]
    between = np.linspace(effect.grid[0][0], effect.grid[0][-1], 60)
    expected = curves(oracle.predictor(model), X, ["a"], [between]).mean(axis=1)
    oracle.assert_close(effect.values[:, np.searchsorted(effect.grid[0], between, "right") - 1], expected)


@pytest.mark.parametrize("name", ["voting", "stacked classes", "stacking into trees", "bagged logistic"])
def test_other_containers(name):
    dd = pytest.importorskip("dask.dataframe")
    model, y = CASES[name]
    expected = pb.partial_dependence(model.fit(X, y), X, grid=3)
    for table in (pl.from_pandas(X), dd.from_pandas(X, 3)):
        effects = pb.partial_dependence(model, table, grid=3)
        assert effects.engine == expected.engine
        for feature in X:
            oracle.assert_close(effects[feature].values, expected[feature].values)


def test_imbalanced_learn():
    imblearn = pytest.importorskip("imblearn", reason="imbalanced-learn holds scikit-learn back")
    balanced = imblearn.ensemble

    class Renamed(imblearn.pipeline.Pipeline):
        pass

    for model in (
        imblearn.pipeline.make_pipeline(StandardScaler(), imblearn.over_sampling.SMOTE(), light(True)),
        Renamed(named(imblearn.over_sampling.SMOTE(), LogisticRegression())),
        balanced.BalancedRandomForestClassifier(3, max_depth=3),
        balanced.BalancedBaggingClassifier(n_estimators=2),
        balanced.EasyEnsembleClassifier(2, ensemble.AdaBoostClassifier(n_estimators=2)),
        balanced.RUSBoostClassifier(n_estimators=3),
    ):
        check_all(model.fit(X, TWO), oracle.predictor(model))


@pytest.mark.parametrize("knots", [[0.3], [0.0, 1e-9, 2e-9, 0.5, 1.0], np.linspace(-40, 9, 30_000) ** 3])
def test_an_isotonic_curve_is_numpys_interpolation(knots):
    knots = np.array(knots)
    heights = np.linspace(0, 1, len(knots)) ** 2
    near = [knots, np.nextafter(knots, -np.inf), np.nextafter(knots, np.inf), knots + 5e-10]
    scores = np.concatenate([*near, [-np.inf, np.inf]])[None]
    oracle.assert_close(IsotonicCurve(knots, heights)(scores), np.interp(scores, knots, heights), 1e-12)


@pytest.mark.parametrize("factor", [1e-25, 1e25])
def test_the_size_of_the_weights_does_not_matter_beside_an_intercept(factor):
    model = ensemble.StackingRegressor(named(light(), Ridge()), Ridge(), cv=2).fit(X, Y + 100)
    weights, group = np.linspace(1, 2, len(X)), np.arange(len(X)) % 2
    plain, scaled = (
        pb.partial_dependence(model, X, 0, grid=[-1.0, 1.0], sample_weight=own, by=group)[0]
        for own in (weights, weights * np.where(group, factor, 1))
    )
    assert scaled.fallback is None
    for key in (0, 1):
        oracle.assert_close(scaled.groups[key].values, plain.groups[key].values)
