"""`declare`, `combine` and lists of models, alone and inside each other."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression, Ridge

import paribus as pb
from tests import oracle
from tests.composition.samples import (
    THREE,
    TWO,
    X,
    Y,
    check_all,
    check_exact_h_and_shap,
    extreme,
    forest,
    light,
)

COUNT = light(objective="poisson").fit(X[["a", "b"]], np.exp(Y))
SIZE = Ridge().fit(X[["c", "a"]], Y + 9)


def premium(table):
    return (COUNT.predict(table[["a", "b"]]) * SIZE.predict(table[["c", "a"]]))[:, None]


def test_a_product_of_models_with_columns_of_their_own():
    model = pb.combine(np.multiply, COUNT, SIZE)
    assert check_all(model, premium).engine == "trees+linear"
    wider = X.assign(unused=1)[["unused", "c", "b", "a"]]
    assert set(pb.partial_dependence(model, wider, grid=2)) == set(X)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).predict(wider), premium(X)[:, 0])
    with pytest.raises((TypeError, ValueError), match="names"):
        pb.partial_dependence(model, X.to_numpy())


def test_a_function_beside_a_model():
    model = pb.combine(lambda count, scale: count * scale, COUNT, lambda table: table["c"] + 1)
    effects = pb.ice(model, X, grid=3)
    assert effects.engine == "trees+predict" and "<lambda>" in effects.fallback
    oracle.check_effects(
        effects, lambda t: (COUNT.predict(t[["a", "b"]]) * (t["c"] + 1)).to_numpy()[:, None], X
    )


def test_a_function_that_jumps_within_float32_rounding():
    booster = extreme().fit(X, Y)
    cut = float(np.median(booster.predict(X)[1:]))  # many rows are predicted exactly this
    check_all(pb.combine(lambda p: p >= cut, booster), lambda t: (booster.predict(t)[:, None] >= cut) * 1.0)


def test_a_function_that_has_no_value_beyond_a_probability_of_one():
    votes = forest().fit(X, TWO)
    model = pb.combine(lambda p: np.sqrt(1 - p), votes)
    check_all(model, lambda t: np.sqrt(1 - votes.predict_proba(t)[:, 1:]), tolerance=1e-7)


def test_an_offset_needs_base_margin_declared_inside_a_combination_or_a_list():
    offset = np.log(X["b"].to_numpy())
    booster = extreme().set_params(objective="count:poisson").fit(X, np.exp(Y), base_margin=offset)
    with pytest.raises(ValueError, match="base_margin"):
        pb.ice(pb.declare(pb.combine(np.multiply, booster, SIZE), link="log"), X, offset=offset)
    with pytest.raises(ValueError, match="on the XGBoost model itself"):
        pb.declare(pb.combine(np.multiply, booster, SIZE), link="log", base_margin=True)

    def check(model, join, other):
        def predict(table):
            return join(booster.predict(table, base_margin=offset), other(table))[:, None]

        oracle.check_effects(pb.ice(model, X, "a", grid=2, offset=offset), predict, X, tolerance=1e-5)

    product = pb.combine(np.multiply, pb.declare(booster, base_margin=True), SIZE)
    check(pb.declare(product, link="log"), np.multiply, lambda t: SIZE.predict(t[["c", "a"]]))
    both = pb.declare([booster, COUNT], base_margin=True)
    check(
        both, lambda one, other: (one + other) / 2, lambda t: COUNT.predict(t[["a", "b"]]) * X["b"].to_numpy()
    )


def test_a_combination_remembers_that_a_member_had_an_exposure():
    rate = sm.GLM(np.exp(Y), X, family=sm.families.Poisson(), exposure=X["b"]).fit()
    with pytest.raises(ValueError, match="offset or exposure"):
        pb.observed_vs_predicted(pb.combine(np.multiply, rate, SIZE), X, Y)


@pytest.mark.parametrize("link", ["logit", "softmax"])
def test_an_offset_moves_the_log_odds_between_two_classes(link):
    line = LogisticRegression().fit(X, TWO)
    effects = pb.ice(pb.declare(line.predict_proba, link=link), X, "a", grid=2, offset=np.ones(len(X)))
    oracle.check_effects(effects, lambda t: expit(line.decision_function(t) + 1)[:, None], X)


def test_a_function_gets_the_numbers_that_a_classifier_predicts():
    grader = forest().fit(X, X["c"] + 1)
    check_all(pb.combine(np.log, grader.predict), lambda t: np.log(grader.predict(t))[:, None])


def test_a_difference_keeps_h_and_shap_exact():
    first, second = light().fit(X, Y), light(max_depth=2).fit(X, Y * X["b"])
    check_exact_h_and_shap(
        pb.combine(np.subtract, first, second), lambda t: (first.predict(t) - second.predict(t))[:, None]
    )


def test_they_nest():
    folds = [light().fit(X[k::2].assign(ab=X["a"] * X["b"]), Y[k::2]) for k in range(2)]
    prepared = pb.declare(folds, prepare=lambda t: t.assign(ab=t["a"] * t["b"]))
    model = pb.declare(
        pb.combine(lambda m, p: np.exp(m) * p, prepared, pb.combine(np.multiply, COUNT, SIZE)), link="log"
    )

    def predict(table):
        mean = np.mean([fold.predict(table.assign(ab=table["a"] * table["b"])) for fold in folds], axis=0)
        return np.exp(mean)[:, None] * premium(table)

    check_all(model, predict)
    check_all(model, lambda table: np.log(predict(table)), scale="link")
    check_all(model, lambda table: 2 * predict(table), offset=np.full(len(X), np.log(2)))


def test_a_list_is_its_mean_on_either_scale():
    folds = [light(True).fit(X[k::3], TWO[k::3]) for k in range(3)]
    effects = check_all(folds, lambda t: np.mean([oracle.predictor(fold)(t) for fold in folds], axis=0))
    assert effects.outputs == ("yes",)
    check_exact_h_and_shap(
        folds, lambda t: np.mean([f.predict(t, raw_score=True) for f in folds], axis=0)[:, None]
    )


@pytest.mark.parametrize(
    ("width", "link", "classes", "response"),
    [
        (1, "logit", ["no", "yes"], expit),
        (2, "softmax", ["no", "yes"], lambda margins: softmax(margins, axis=1)[:, 1:]),
        (3, "softmax", ["low", "mid", "top"], lambda margins: softmax(margins, axis=1)),
    ],
)
def test_a_network_that_returns_logits(width, link, classes, response):
    torch = pytest.importorskip("torch", reason="install the torch extra")
    network = torch.nn.Linear(3, width).double()
    model = pb.declare(network, returns="margin", link=link, classes=classes)
    effects = pb.ice(model, X, grid=3)
    assert (list(effects.outputs), effects.provenance.quantity) == (
        classes[-width + (width == 2) :],
        "probability",
    )
    oracle.check_effects(effects, lambda t: response(network(torch.tensor(t.to_numpy())).detach().numpy()), X)
    assert pb.h_statistic(model, X[:40]).total.max() == 0  # linear on the link scale


@pytest.mark.parametrize("method", ["predict_proba", "predict"])
@pytest.mark.parametrize("y", [TWO, THREE], ids=["two", "three"])
def test_a_function_that_classifies(method, y):
    line = LogisticRegression().fit(X, y)
    model = pb.declare(lambda table: getattr(line, method)(table), classes=line.classes_)
    effects, expected = (pb.partial_dependence(m, X, "a", grid=3) for m in (model, getattr(line, method)))
    assert effects.outputs == expected.outputs[-len(effects.outputs) :]
    oracle.assert_close(effects["a"].values, expected["a"].values[-len(effects.outputs) :])
    np.testing.assert_array_equal(model.predict(X), line.predict(X))


class Cautious(LogisticRegression):
    def predict(self, X):
        return self.classes_[(self.predict_proba(X)[:, 1] > 0.9) * 1]


def test_a_declared_classifier_keeps_its_own_rule():
    inner = Cautious().fit(X[["a", "c"]], TWO)
    model = pb.declare(inner, prepare=lambda t: t.assign(a=t["a"] * t["b"]), classes=[0, 1])
    expected = inner.predict(X[["a", "c"]].assign(a=X["a"] * X["b"])) == TWO
    found = pb.permutation_importance(model, X, (TWO == "yes") * 1, scoring="accuracy", n_repeats=1)
    assert found.baseline == pytest.approx(expected.mean())


def test_a_declared_logit_is_scored_by_its_likeliest_class():
    y = (TWO == "yes") * 1
    logit = sm.Logit(y, X).fit(disp=False)
    found = pb.permutation_importance(pb.declare(logit, classes=[0, 1]), X, y, scoring="accuracy")
    assert (found.engine, found.baseline) == ("linear", pytest.approx(np.mean((logit.predict(X) > 0.5) == y)))


def test_outputs_are_named_by_a_returned_frame_unless_declared():
    def bounds(table):
        return pd.DataFrame({"low": table["a"] - 1, "high": table["a"] + 1})

    assert pb.partial_dependence(bounds, X, "a", grid=2).outputs == ("low", "high")
    assert pb.partial_dependence(pb.declare(bounds, outputs=["p5", "p95"]), X, "a", grid=2).outputs == (
        "p5",
        "p95",
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pb.declare(COUNT, link="probit"), "link"),
        (lambda: pb.declare(COUNT, returns="margin"), "needs the link"),
        (lambda: pb.declare(COUNT, returns="margin", link="log"), "applies a link"),
        (lambda: pb.declare(COUNT, base_margin=True), "XGBoost"),
        (lambda: pb.declare(COUNT, classes="ab"), "different labels"),
        (lambda: pb.declare(forest().fit(X, TWO), classes=["yes", "no"]), r"has \['no', 'yes'\]"),
        (lambda: pb.declare(SIZE, outputs=["x", "y"]), "call for 2"),
        (lambda: pb.declare(lambda t: t["a"], link="log"), "returns='margin'"),
        (lambda: pb.declare(lambda t: t["a"], classes=[0, 1]), "no probability"),
        (lambda: pb.declare(lambda t: t["a"], returns="margin", link="softmax"), "Declare 'logit'"),
        (lambda: pb.declare(COUNT, prepare=lambda t: t[["a"]]), "missing column"),
        (lambda: pb.declare(forest().fit(X, TWO), link="logit"), "infinite on the link scale"),
        (lambda: pb.combine(COUNT, SIZE), "function first"),
        (lambda: pb.combine(np.multiply, COUNT, SIZE, SIZE), "takes 2 arrays"),
        (lambda: pb.combine(lambda p: p - p.mean(), COUNT), "across rows"),
        (list, "empty list"),
        (lambda: [COUNT, forest().fit(X, TWO)], "different things"),
    ],
)
def test_what_cannot_be_is_refused(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pb.h_statistic(make(), X[:30])
