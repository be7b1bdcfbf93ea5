"""Each model is scored by its own objective, decision rule and response method."""

from itertools import product

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import xgboost
from scipy.special import expit
from sklearn import inspection, metrics
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import (
    GammaRegressor,
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    SGDClassifier,
    TweedieRegressor,
)
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import paribus as pb
from paribus.methods.importance.concordance import concordant_pairs
from paribus.sklearn import permutation_importance as drop_in

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(300, 3)), columns=list("abc"))
MARGIN = (X.a + X.b / 2).to_numpy()
EVENTS = (RANDOM.random(300) < expit(2 * MARGIN - 1)).astype(int)
WORDS = np.array(["no", "yes"])[EVENTS]
AMOUNTS = np.exp(MARGIN / 2) * RANDOM.gamma(4, 1 / 4, 300)
CLASSES = np.digitize(MARGIN + RANDOM.normal(size=300), [-0.5, 0.5])
WEIGHTS = RANDOM.random(300)
SHUFFLED = X.assign(a=X.a.to_numpy()[np.random.default_rng(0).permutation(300)])
# From 1.10, scikit-learn computes it in the dtype of the scores, and so rounds it for XGBoost's float32.
PRECISION_IN_FLOAT64 = metrics.make_scorer(
    lambda y, scores: metrics.average_precision_score(y, scores.astype(float)),
    response_method=("decision_function", "predict_proba"),
)


@pytest.fixture(autouse=True)
def few_batches(monkeypatch):
    """These tests are of the scores. Their errors, which take most of the time, have tests of their own."""
    monkeypatch.setattr("paribus.methods.importance.falls._BATCHES", 2)


def assert_falls(model, y, score, name=None, **options):
    """`score` takes a table."""
    found = pb.permutation_importance(model, X, y, "a", n_repeats=1, **options)
    assert found.baseline == pytest.approx(score(X), abs=1e-6)
    assert found.mean["a"] == pytest.approx(score(X) - score(SHUFFLED), abs=1e-6)
    assert name in (None, found.score_name)
    return found


def cautious_catboost():
    model = catboost.CatBoostClassifier(30, verbose=0, allow_writing_files=False, thread_count=1)
    model.fit(X, EVENTS).set_probability_threshold(0.15)
    return model


def huber():
    return SGDClassifier("modified_huber", random_state=0).fit(X, EVENTS)


@pytest.mark.parametrize(
    "fit",
    [
        cautious_catboost,
        huber,
        lambda: make_pipeline(StandardScaler(), huber()).fit(X, EVENTS),
        lambda: xgboost.XGBClassifier(n_estimators=5, objective="binary:logitraw").fit(X, EVENTS),
        lambda: FixedThresholdClassifier(LogisticRegression(), threshold=0.2).fit(X, EVENTS),
        lambda: LogisticRegression().fit(X, EVENTS),
    ],
)
def test_the_models_own_rule_and_the_scorers_own_method(fit):
    model, names = fit(), ["f1", "accuracy", "average_precision", "roc_auc"]
    for name in names:
        assert_falls(model, EVENTS, lambda t, n=name: metrics.get_scorer(n)(model, t, EVENTS), scoring=name)
    ours = drop_in(model, X, EVENTS, scoring=names, n_repeats=1, random_state=0)
    scorers = dict(zip(names, names, strict=True)) | {"average_precision": PRECISION_IN_FLOAT64}
    theirs = inspection.permutation_importance(model, X, EVENTS, scoring=scorers, n_repeats=1, random_state=0)
    for name in names:
        np.testing.assert_allclose(ours[name].importances, theirs[name].importances, atol=1e-9)


@pytest.mark.parametrize("y", [EVENTS, CLASSES])
@pytest.mark.parametrize(
    "member",
    [
        RandomForestClassifier(2, random_state=0),  # whose votes tie
        SGDClassifier("modified_huber", random_state=0),  # whose probabilities tie where its margins do not
        SGDClassifier(random_state=0),
    ],
)
def test_one_against_the_rest_is_scored_by_an_engine(member, y):
    model = make_pipeline(StandardScaler(), OneVsRestClassifier(member)).fit(X, y)
    for name in ("accuracy", "f1_macro"):
        found = assert_falls(model, y, lambda t, n=name: metrics.get_scorer(n)(model, t, y), scoring=name)
        assert found.fallback is None


@pytest.mark.parametrize(
    ("y", "scoring"),
    [
        *product([EVENTS, WORDS, CLASSES], ["neg_log_loss", "accuracy"]),
        *product([WORDS, CLASSES], ["roc_auc_ovr", "f1_macro"]),
    ],
)
def test_a_function_of_probabilities_is_a_classifier_where_the_scorer_says_so(y, scoring):
    model = LogisticRegression().fit(X, y)
    functions = [model.predict_proba, lambda t: model.predict_proba(t)]
    if len(model.classes_) == 2:
        functions.append(lambda t: model.predict_proba(t)[:, 1])
    for function in functions:
        assert_falls(function, y, lambda t: metrics.get_scorer(scoring)(model, t, y), scoring=scoring)
    options = {"scoring": scoring, "n_repeats": 1, "random_state": 0}
    expected = inspection.permutation_importance(model, X, y, **options).importances
    np.testing.assert_allclose(drop_in(functions[-1], X, y, **options).importances, expected, atol=1e-9)


def test_probabilities_of_the_other_label_are_refused():
    y = np.array(["good", "bad"])[EVENTS]
    with pytest.raises(ValueError, match=r"declare\(model, classes="):
        pb.permutation_importance(lambda t: expit(2 * t.a), X, y, scoring="roc_auc")


@pytest.mark.parametrize("shift", [-2, 0.4])
@pytest.mark.parametrize("scoring", [None, "neg_log_loss", "accuracy"])
def test_undeclared_logits_are_refused(shift, scoring):
    def logits(t):
        return 2 * t.a + t.b + shift

    with pytest.raises(ValueError, match="declare"):
        pb.permutation_importance(logits, X, EVENTS, scoring=scoring)
    declared = pb.declare(logits, returns="margin", link="logit", classes=[0, 1])
    assert_falls(declared, EVENTS, lambda t: -metrics.log_loss(EVENTS, expit(logits(t))), "log loss")
    assert_falls(logits, EVENTS, lambda t: metrics.roc_auc_score(EVENTS, logits(t)), scoring="roc_auc")


def test_a_known_regressor_may_miss_the_range_of_y():
    model = LinearRegression().fit(X, MARGIN)
    for given in (model, model.predict, pb.declare(lambda t: model.predict(t), link="identity")):
        assert_falls(given, MARGIN + 50, lambda t: model.score(t, MARGIN + 50), "R²")


@pytest.mark.parametrize(
    ("model", "power", "name"),
    [
        (PoissonRegressor(), 1, "Poisson deviance"),
        (make_pipeline(StandardScaler(), GammaRegressor()), 2, "gamma deviance"),
        (TweedieRegressor(power=1.4), 1.4, "Tweedie deviance"),
        (lightgbm.LGBMRegressor(objective="poisson", n_estimators=4, verbose=-1), 1, "Poisson deviance"),
    ],
)
def test_deviance(model, power, name):
    y = AMOUNTS if power == 2 else AMOUNTS.round()
    model.fit(X, y)

    def score(table):
        return -metrics.mean_tweedie_deviance(y, model.predict(table), power=power, sample_weight=WEIGHTS)

    assert_falls(model, y, score, name, sample_weight=WEIGHTS)
    with pytest.raises(ValueError, match="pass another scoring"):
        pb.permutation_importance(model, X, y - 1)


@pytest.mark.parametrize("levels", [[0.9], [0.1, 0.5, 0.9]])
def test_pinball_loss(levels):
    model = xgboost.XGBRegressor(n_estimators=4, objective="reg:quantileerror", quantile_alpha=levels)
    model.fit(X, AMOUNTS)

    def score(table):
        quantiles = zip(model.predict(table).reshape(300, -1).T, levels, strict=True)
        return -np.mean([metrics.mean_pinball_loss(AMOUNTS, q, alpha=level) for q, level in quantiles])

    assert_falls(model, AMOUNTS, score, "pinball loss")


@pytest.mark.parametrize("scoring", ["neg_mean_absolute_error", "neg_root_mean_squared_error", "r2"])
def test_scores_of_several_targets(scoring):
    y = np.column_stack([AMOUNTS, MARGIN + EVENTS])
    model, scorer = LinearRegression().fit(X, y), metrics.get_scorer(scoring)
    options = {"sample_weight": WEIGHTS}
    assert_falls(model, y, lambda t: scorer(model, t, y, **options), scoring=scoring, **options)


def harrell(events, times, risks, weights):
    later = (times[:, None] < times) | ((times[:, None] == times) & ~events)
    pairs = (later & events[:, None]) * np.outer(weights, weights)
    return (pairs * (1 + np.sign(risks[:, None] - risks)) / 2).sum() / pairs.sum()


def test_concordance():
    times, events = np.ceil(3 / AMOUNTS), WEIGHTS < 0.7
    structured = np.array(list(zip(events, times, strict=True)), [("event", bool), ("time", float)])
    signed = np.where(events, times, -times)
    cox = xgboost.XGBRegressor(n_estimators=3, max_depth=2, objective="survival:cox").fit(X, signed)

    def score(table):
        return harrell(events, times, cox.predict(table), WEIGHTS)

    for model, y in ((cox, signed), (cox, (events, times)), (lambda t: cox.predict(t), structured)):
        assert_falls(model, y, score, "concordance", sample_weight=WEIGHTS)
    with pytest.raises(ValueError, match="returns its negative"):
        pb.permutation_importance(lambda t: -cox.predict(t), X, structured)
    assert not concordant_pairs(events & False, times, MARGIN, WEIGHTS).any()


@pytest.mark.parametrize(
    "model", [RandomForestClassifier(5, min_samples_leaf=30), OneVsRestClassifier(LogisticRegression())]
)
def test_several_labels_get_the_mean_of_their_log_losses(model):
    y = np.column_stack([EVENTS, AMOUNTS > 1])
    model.fit(X, y)

    def score(table):
        found = model.predict_proba(table)
        by_target = found if isinstance(found, list) else found.T
        return -np.mean([metrics.log_loss(own, p) for own, p in zip(y.T, by_target, strict=True)])

    assert_falls(model, y, score, "log loss")


def test_a_ranker_asks_for_a_score():
    model = lightgbm.LGBMRanker(n_estimators=2, verbose=-1).fit(X, CLASSES, group=[30] * 10)
    for method in (pb.permutation_importance, drop_in):
        with pytest.raises(ValueError, match="pass scoring="):
            method(model, X, CLASSES)

    def by_query(model, table, y):
        return metrics.ndcg_score(y.reshape(10, 30), model.predict(table).reshape(10, 30))

    found = assert_falls(model, CLASSES, lambda t: by_query(model, t, CLASSES), scoring=by_query)
    assert np.isnan(found.standard_error["a"])  # it scores nothing less than all rows


def test_a_binomial_model_of_proportions():
    y = RANDOM.binomial(10, expit(MARGIN)) / 10
    model = sm.GLM(y, X, sm.families.Binomial()).fit()

    def score(table):
        p = model.predict(table)
        return np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))

    assert_falls(model, y, score, "log loss")
    assert_falls(model, y, lambda t: metrics.r2_score(y, model.predict(t)), scoring="r2")


def test_a_multinomial_logit_takes_its_own_y():
    model = sm.MNLogit(CLASSES + 1, X).fit(disp=0)
    assert_falls(model, CLASSES + 1, lambda t: -metrics.log_loss(CLASSES, model.predict(t)), "log loss")


def test_hard_labels_and_clusters():
    y = np.array(["low", "mid", "high"])[CLASSES]
    model, clusters = LogisticRegression().fit(X, y), KMeans(3, random_state=0).fit(X)
    assert_falls(model.predict, y, lambda t: model.score(t, y), "accuracy")
    assert_falls(clusters, y, lambda t: metrics.adjusted_rand_score(y, clusters.predict(t)))
    with pytest.raises(ValueError, match="pass scoring="):
        pb.permutation_importance(clusters, X, AMOUNTS)


@pytest.mark.parametrize(
    "scoring", ["roc_auc_ovr", "neg_log_loss", "f1_macro", metrics.get_scorer("neg_log_loss")]
)
@pytest.mark.parametrize("y", [EVENTS, CLASSES])
def test_classes_need_not_be_sorted(y, scoring):
    model = LogisticRegression().fit(X, y)
    backwards = pb.declare(lambda t: model.predict_proba(t)[:, ::-1], classes=model.classes_[::-1])
    assert_falls(backwards, y, lambda t: metrics.get_scorer(scoring)(model, t, y), scoring=scoring)


def test_several_targets_share_the_median():
    y = np.column_stack([AMOUNTS, MARGIN])
    model = xgboost.XGBRegressor(n_estimators=3, objective="reg:absoluteerror").fit(X, y)
    assert_falls(model, y, lambda t: -metrics.mean_absolute_error(y, model.predict(t)) / 2, "pinball loss")


def test_a_function_of_the_model_can_call_a_list_of_models():
    folds = [LinearRegression().fit(X[start::2], AMOUNTS[start::2]) for start in range(2)]

    def score(table):
        return metrics.r2_score(AMOUNTS, np.mean([fold.predict(table) for fold in folds], axis=0))

    assert_falls(folds, AMOUNTS, score, scoring=lambda model, t, y: metrics.r2_score(y, model.predict(t)))
