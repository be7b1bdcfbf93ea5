"""What SHAP values and regions say of single rows, and what they keep of them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures

import paribus as pb
from paribus.engines.trees.engine import TreeEngine
from paribus.plots.build.shap import shap_sheet
from paribus.plots.panels import Bars, Scatter, Texts
from tests import oracle

RANDOM = np.random.default_rng(0)
N = 300
X = pd.DataFrame(
    {
        "a": RANDOM.normal(size=N),
        "b": RANDOM.uniform(-2, 2, N),
        "area": RANDOM.choice(["north", "south", "west"], N),
        "email": pd.Categorical([f"person{number}@example.com" for number in range(N)]),
        "salary": RANDOM.uniform(1e4, 1e5, N),
    }
)
Y = X.a * (X.b > 0) + X.area.map({"north": 1, "south": -1, "west": 0})
STEP = make_column_transformer(("passthrough", ["a", "b"]), (OneHotEncoder(sparse_output=False), ["area"]))
PIPELINE = make_pipeline(STEP, GradientBoostingRegressor(n_estimators=20, random_state=0)).fit(X, Y)
NUMBERS = X[["a", "b"]]
TREES = GradientBoostingRegressor(n_estimators=10, random_state=0).fit(NUMBERS, Y)


@pytest.mark.parametrize(
    "model", [PIPELINE, lambda t: t.a * (t.b > 0), TREES], ids=["dropped", "ignored", "never given"]
)
def test_a_pickle_holds_only_the_features_of_the_rows_explained(model):
    shap = pb.shap_dependence(model, X, "a", sample=20, permutations=3)
    others = X.b.drop(shap.row_indices)
    for result, hidden in ((shap, others), (pb.regions(model, X, "a"), X.b)):
        data = pickle.dumps(result)
        assert b"example.com" not in data
        assert not any(value.tobytes() in data for value in np.concatenate([X.salary, hidden]))
    assert "example.com" not in shap.to_frame().to_csv()
    loaded = pickle.loads(pickle.dumps(shap))
    pd.testing.assert_frame_equal(loaded.to_frame(), shap.to_frame())

    def shades(result, color_by):
        return shap_sheet(result, feature="b", color_by=color_by).panels[0].layers[0].shades

    salaries = X.salary[shap.row_indices]
    assert np.corrcoef(shades(shap, "salary"), salaries)[0, 1] > 0.99
    np.testing.assert_array_equal(shades(loaded, X.salary.to_numpy()), shades(shap, "salary"))
    with pytest.raises(ValueError, match="color_by"):
        loaded.plot(color_by="salary")


@pytest.mark.parametrize("top", [None, 1])
def test_a_waterfall_walks_from_the_base_to_the_rows_prediction(top):
    shap = pb.shap_dependence(PIPELINE, X, rows=[250, 7])
    assert shap.row_indices.tolist() == [250, 7]
    (panel,) = shap_sheet(shap, kind="waterfall", row=7, top=top).panels
    bars = [layer for layer in panel.layers if isinstance(layer, Bars)]
    _, starts, ends = np.array(
        sorted(bar for one in bars for bar in zip(one.y, one.starts, one.x, strict=True))
    ).T
    oracle.assert_close(starts, np.append(PIPELINE.predict(X).mean(), ends[:-1]))
    oracle.assert_close(ends[-1], PIPELINE.predict(X)[7])
    largest = np.abs(shap.values[0, 1]).argmax()
    assert panel.y.names[1].startswith(f"{X.columns[largest]} = ")
    assert ends[0] - starts[0] == pytest.approx(shap.values[0, 1, largest])
    assert ("4 other features" in panel.y.names) == (top == 1)
    with pytest.raises(ValueError, match=r"rows=\[8\]"):
        shap.plot(kind="waterfall", row=8)
    with pytest.raises(ValueError, match="position in X"):
        shap.plot(kind="waterfall")


def test_a_waterfall_in_log_odds_gives_the_probability():
    model = GradientBoostingClassifier(n_estimators=10).fit(NUMBERS, Y > 0)
    (panel,) = shap_sheet(pb.shap_dependence(model, NUMBERS), row=3).panels
    assert panel.notes == (f"a probability of {model.predict_proba(NUMBERS)[3, 1]:.3g}",)


def test_the_summary_tells_levels_apart():
    shap = pb.shap_dependence(PIPELINE, X)
    layers, own = shap_sheet(shap).panels[0].layers, shap.values[0, :, shap.position("area")]
    names = {layer.texts[0]: layer for layer in layers if isinstance(layer, Texts)}
    points = {
        layer.style.colour: layer for layer in layers if isinstance(layer, Scatter) and layer.shades is None
    }
    assert set(names) == set(X.area)
    for level, text in names.items():
        np.testing.assert_array_equal(points[text.style.colour].x, own[X.area == level])


def test_values_that_do_not_add_up_are_not_returned(monkeypatch):
    exact = TreeEngine.shap
    monkeypatch.setattr(TreeEngine, "shap", lambda *given: (20 * exact(*given)[0], exact(*given)[1]))
    shap = pb.shap_dependence(TREES, NUMBERS, sample=10)
    assert shap.engine == "predict" and "missed its own predictions" in shap.fallback
    oracle.assert_close(shap.values.sum(axis=2)[0] + shap.base, TREES.predict(NUMBERS)[shap.row_indices])
    with pytest.raises(ValueError, match="cannot serve"):
        pb.shap_dependence(TREES, NUMBERS, engine="trees")


@pytest.mark.parametrize("permutations", [10_001, 10**8])
def test_too_many_permutations_are_refused_before_any_prediction(permutations):
    with pytest.raises(ValueError, match="over the limit of 10,000"):
        pb.shap_dependence(lambda t: pytest.fail("predicted"), NUMBERS, permutations=permutations)


def test_a_link_alone_makes_no_regions():
    counts = np.random.default_rng(1).poisson(np.exp(X.a / 2 + X.b))
    additive = PoissonRegressor(alpha=0).fit(NUMBERS, counts)
    found = pb.regions(additive, NUMBERS, "a")
    assert found.splits == () and "log of prediction" in repr(found)
    oracle.check_effects({"a": found.effect}, oracle.predictor(additive), NUMBERS)
    assert pb.regions(additive, NUMBERS, "a", scale="response").splits[0].feature == "b"
    assert pb.regions(LogisticRegression().fit(NUMBERS, counts > 0), NUMBERS, "a").splits == ()
    crossed = make_pipeline(PolynomialFeatures(), PoissonRegressor(alpha=0.01)).fit(
        NUMBERS, np.exp(X.a * X.b / 3)
    )
    assert pb.regions(crossed, NUMBERS, "a").splits[0].feature == "b"


def test_a_large_constant_changes_neither_regions_nor_shap():
    def shifted(by):
        return lambda t: t.a * (t.b > 0.5) + by

    near, far = (pb.regions(shifted(by), NUMBERS, "a") for by in (0, 1e7))
    assert [split.left for split in far.splits] == [split.left for split in near.splits] != []
    near, far = (pb.shap_dependence(shifted(by), NUMBERS, permutations=4) for by in (0, 1e7))
    np.testing.assert_allclose(
        [far.values, far.standard_error], [near.values, near.standard_error], atol=1e-6
    )
    assert far.partner("a") == "b" and far.dropped == ()


def test_columns_that_are_a_multiindex():
    table = NUMBERS.set_axis(pd.MultiIndex.from_tuples([("heat", "min"), ("heat", "max")]), axis=1)
    low, high = table.columns

    def model(t):
        return t[low] * (t[high] > 0)

    shap = pb.shap_dependence(model, table, low, permutations=3)
    regions, check = pb.regions(model, table, low), pb.monotonicity(model, table, {low: 1, high: 1})
    observed = pb.observed_vs_predicted(
        model, table, Y, [low, (low, high), ("prediction", high)], bins={low: 3}
    )
    assert shap.partner(low) == regions.splits[0].feature == high
    assert dict(check.holds) == {low: True, high: False}
    assert observed[low, high].exposure.shape == (3, 6)
    for result in (shap, regions, check, observed):
        assert len(result.to_frame()) and result.plot().axes
    assert shap.plot(color_by=high).axes and shap.plot(row=0).axes
