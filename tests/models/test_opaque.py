"""Functions, estimators known only by their methods, statsmodels and PyTorch."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.miscmodels.ordinal_model import OrderedModel
from xgboost import Booster, XGBRegressor

import paribus as pb
from paribus.models import view
from tests.models.oracle import assert_close, check_view
from tests.models.samples import FRAME, FRAME_Y, KINDS, TARGETS, X


@pytest.mark.parametrize("rows", [1, 2, 3])
@pytest.mark.parametrize("container", [np.asarray, np.ndarray.tolist, pd.DataFrame, pl.from_numpy])
def test_a_function_may_return_any_container(container, rows):
    table = X[:rows]
    assert_close(view(lambda t: container(t[:, :2])).response(table), table[:, :2].T)
    response = view(lambda t: container(t[:, 0])).response(table)
    assert_close(response, table[:, :1].T)
    assert not np.shares_memory(response, table)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda t: t[1:, 0], r"shape \(3,\) for 4 rows"),
        (lambda t: t.T, r"shape \(3, 4\) for 4 rows"),
        (lambda t: t[:, :, None], "shape"),
        (lambda t: 1.0, "shape"),
        (lambda t: t[:, :0], "0 values a row"),
        (lambda t: None, "non-numeric"),
        (lambda t: ["1"] * 4, "non-numeric"),
        (lambda t: pd.Series(["1"] * 4), "non-numeric"),
        (lambda t: [[1], [1, 2], [1], [1]], "non-numeric"),
        (lambda t: t[:, 0] * 1j, "non-numeric"),
        (lambda t: [0, 1, np.nan, np.inf], "non-finite.* 2 of 4 rows"),
    ],
)
def test_bad_predictions_are_refused(function, message):
    with pytest.raises(ValueError, match=message):
        view(function).response(X[:4])


@pytest.mark.parametrize(
    "model",
    [
        Ridge(),
        make_pipeline(StandardScaler(), Ridge()),
        XGBRegressor(),
        Booster(),
        LGBMRegressor(),
        CatBoostRegressor(),
        sm.OLS(TARGETS["number"], X),
    ],
)
def test_unfitted_models_are_refused(model):
    with pytest.raises(ValueError, match="not fitted"):
        view(model)


@pytest.mark.parametrize("thing", [None, "model.pkl", X, Ridge, StandardScaler().fit(X)])
def test_other_things_are_refused(thing):
    with pytest.raises(TypeError, match="model is"):
        view(thing)


def test_a_view_is_its_own_view():
    found = view(np.sum)
    assert view(found) is found


def test_a_function_imports_no_library():
    code = (
        "import sys; from paribus.models import view, LIBRARIES; view(abs); "
        "assert not set(LIBRARIES) & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


class Homemade:
    def __init__(self, inner):
        self.predict_proba = inner.predict_proba


def test_two_unlabelled_probabilities_are_a_binary_classifier():
    inner = LogisticRegression().fit(X, TARGETS["two"])
    found = check_view(Homemade(inner), X, inner.predict_proba(X)[:, 1])
    assert (found.quantity, found.thread_safe) == ("probability", False)


class WithoutProbabilities:
    def __init__(self, predict):
        self.function = predict

    def predict(self, table):
        return self.function(table)

    def predict_proba(self, table):
        raise NotImplementedError


def test_fractions_without_probabilities_are_a_regression():
    effect = pb.partial_dependence(WithoutProbabilities(lambda t: t[:, 0] / 2), X, 0, grid=[1, 4])[0]
    assert (effect.values.tolist(), effect.provenance.quantity) == ([[0.5, 2]], "prediction")


def test_a_reader_that_misses_a_key_falls_back(monkeypatch):
    monkeypatch.setattr("paribus.models.statsmodels._read", lambda *_: {}["renamed"])
    results = sm.OLS(TARGETS["number"], X).fit()
    effect = pb.partial_dependence(results, X, 0, grid=[0, 1])[0]
    assert "renamed" in effect.provenance.fallback
    assert_close(np.diff(effect.values), results.params[None, :1])


@pytest.mark.parametrize(
    "predict", [lambda t: 1 + (t[:, 0] > 0), lambda t: 1.0 + np.digitize(t[:, 0], [0, 9])]
)
def test_whole_numbers_without_probabilities_may_be_classes_or_counts(predict):
    model = WithoutProbabilities(predict)
    with pytest.raises(ValueError, match=r"may be classes.*pass model\.predict"):
        pb.partial_dependence(model, X, 0)
    as_counts, as_classes = model.predict, pb.declare(model.predict, classes=[1, 2, 3])
    assert pb.partial_dependence(as_counts, X, 0, grid=[-1, 1])[0].values.tolist() == [[1, 2]]
    assert pb.partial_dependence(as_classes, X, 0, grid=[-1, 1])[0].values.tolist() == [
        [1, 0],
        [0, 1],
        [0, 0],
    ]


@pytest.mark.parametrize(
    ("build", "target", "kind", "quantity"),
    [
        (sm.OLS, "number", "identity", "prediction"),
        (sm.Logit, "two", "sigmoid", "probability"),
        (sm.Probit, "two", "custom", "probability"),
        (sm.Poisson, "three", "exp", "prediction"),
        (sm.MNLogit, "three", "identity", "probability"),
        (OrderedModel, "three", "identity", "probability"),
        (lambda y, x: sm.GLM(y, x, sm.families.Poisson(), offset=x[:, 1]), "three", "exp", "prediction"),
        (lambda y, x: sm.GLM(y, x, sm.families.Binomial()), "two", "sigmoid", "probability"),
        (
            lambda y, x: sm.GLM(y, x, sm.families.Binomial(sm.families.links.CLogLog())),
            "two",
            "custom",
            "probability",
        ),
    ],
)
def test_statsmodels(build, target, kind, quantity):
    results = build(TARGETS[target], X).fit(disp=0)
    found = check_view(results, X, results.predict(X))
    assert (found.link.kind, found.quantity, found.n_columns) == (kind, quantity, 3)
    assert_close(found.response(X[:1]), found.response(X)[:, :1])


def test_statsmodels_formula():
    training = FRAME.rename(columns={"x": "girth cm"}).assign(y=np.exp(FRAME_Y / 4), unused=1)
    formula = "y ~ np.abs(Q('girth cm')) * kind + C(count)"
    results = smf.glm(formula, training, family=sm.families.Poisson()).fit()
    table = training[["girth cm", "kind", "count"]]
    for container in table.set_axis([0] * len(table)), pl.from_pandas(table):
        assert_close(view(results).response(container), results.predict(table).to_numpy()[None])
    found = view(results)
    assert_close(found.link(found.margin(table)), found.response(table))
    assert found.columns == tuple(table)
    assert found.levels() == {1: tuple(KINDS), 2: (0, 1, 2, 3, 4)}
    assert found.categorical == {1, 2}
    with pytest.raises(TypeError, match="named columns"):
        found.response(X)


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_torch_module_is_evaluated_and_left_as_it_was(precision):
    torch = pytest.importorskip("torch")
    nn, dtype = torch.nn, getattr(torch, precision)
    torch.manual_seed(0)
    module = nn.Sequential(
        nn.ReLU(inplace=True), nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, 2)
    )
    expected = module.to(dtype).eval()(torch.tensor(X, dtype=dtype)).detach().numpy().T
    module.train()[1].eval()
    state, table = {name: value.clone() for name, value in module.state_dict().items()}, X.copy()
    for container in table, pd.DataFrame(table), pl.from_numpy(table):
        assert_close(view(module).response(container), expected)
    assert_close(view(module).response(X[:1]), expected[:, :1], 1e-5)
    assert [part.training for part in module] == [True, False, True, True, True]
    assert all(torch.equal(value, state[name]) for name, value in module.state_dict().items())
    np.testing.assert_array_equal(table, X)
