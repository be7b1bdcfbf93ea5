"""MLflow's pyfunc models and ONNX Runtime's sessions, from local files."""

import os

os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", DO_NOT_TRACK="true")

import mlflow
import numpy as np
import onnxruntime
import polars as pl
import pytest
from lightgbm import LGBMRegressor
from mlflow.models import infer_signature
from onnx import TensorProto, helper
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import paribus as pb
from tests import oracle
from tests.families.checks import FRAME, NUMBERS, THREE, TWO, Y

onnxruntime.disable_telemetry_events()
pytestmark = pytest.mark.filterwarnings("ignore:::mlflow")
FLOATS = NUMBERS.astype(float)


def served(flavour, model, folder, **options):
    if flavour is mlflow.sklearn or flavour is mlflow.lightgbm:
        options["serialization_format"] = "cloudpickle"
    flavour.save_model(model, str(folder / "model"), pip_requirements=[], **options)
    return mlflow.pyfunc.load_model(str(folder / "model"), suppress_warnings=True)


def test_the_model_inside_is_read(tmp_path):
    model = LGBMRegressor(n_estimators=5, verbose=-1).fit(FLOATS, Y)
    loaded = served(mlflow.lightgbm, model, tmp_path)
    effects = pb.partial_dependence(loaded, FLOATS, grid=3)
    assert effects.engine == "trees"
    oracle.check_effects(effects, oracle.predictor(loaded), FLOATS)


def test_a_classifier_inside_gives_probabilities(tmp_path):
    model = LogisticRegression().fit(FLOATS, TWO)
    loaded = served(mlflow.sklearn, model, tmp_path)
    effects = pb.partial_dependence(loaded, FLOATS, grid=3)
    assert effects.engine == "linear"
    oracle.check_effects(effects, oracle.predictor(model), FLOATS)
    labels = pb.partial_dependence(loaded.predict, FLOATS, grid=3)
    oracle.check_effects(labels, oracle.predictor(loaded), FLOATS)
    found = pb.permutation_importance(loaded, FLOATS, TWO, scoring=lambda m, X, y: m.predict_proba(X).max())
    assert found.baseline == pytest.approx(model.predict_proba(FLOATS).max())


@pytest.mark.filterwarnings("ignore:X has feature names")
def test_a_signature_orders_the_columns(tmp_path):
    model = Ridge().fit(FLOATS.to_numpy(), Y)
    loaded = served(mlflow.sklearn, model, tmp_path, signature=infer_signature(FLOATS))
    X = FLOATS[["k", "a", "b"]]
    oracle.check_effects(pb.partial_dependence(loaded, X, grid=3), oracle.predictor(loaded), X)


def test_a_python_model_is_called(tmp_path):
    class Doubled(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            return 2 * model_input.a * model_input.b

    path = str(tmp_path / "model")
    mlflow.pyfunc.save_model(path, python_model=Doubled(), pip_requirements=[])
    effects = pb.partial_dependence(mlflow.pyfunc.load_model(path), pl.from_pandas(FLOATS), "a", grid=3)
    assert "flavour" in effects.provenance.fallback
    oracle.check_effects(effects, oracle.predictor(lambda X: 2 * X.a * X.b), FLOATS)


def session(nodes, inputs, outputs):
    """Outputs are given by name, and ONNX Runtime infers their types."""
    graph = helper.make_graph(nodes, "model", inputs, list(map(helper.make_empty_tensor_value_info, outputs)))
    versions = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 1)]
    model = helper.make_model(graph, opset_imports=versions, ir_version=8)
    return onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])


def ml_node(operator, inputs, outputs, **attributes):
    return helper.make_node(operator, inputs, outputs, domain="ai.onnx.ml", **attributes)


def regressor_node(model, output):
    return ml_node(
        "LinearRegressor", ["X"], [output], coefficients=model.coef_, intercepts=[model.intercept_]
    )


def tensor(name, shape, kind=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, kind, shape)


@pytest.mark.parametrize("batch", [None, 7])
def test_a_session_of_one_input(batch):
    model = Ridge().fit(FLOATS, Y)
    run = session([regressor_node(model, "variable")], [tensor("X", [batch, 3])], ["variable"])
    effects = pb.partial_dependence(run, FLOATS, grid=3)
    oracle.check_effects(effects, oracle.predictor(model), FLOATS, tolerance=1e-5)


def classifier_session(line, zipmap):
    """Named and laid out as skl2onnx converts a logistic regression behind a one-hot encoder."""
    weights, intercepts, classes = line.coef_, line.intercept_, line.classes_.tolist()
    if len(classes) == 2:
        weights, intercepts = np.vstack([0 * weights, weights]), np.append(0, intercepts)
    is_text = isinstance(classes[0], str)
    nodes = [
        ml_node("OneHotEncoder", ["c"], ["one_hot"], cats_strings=["x", "y", "z"]),
        helper.make_node("Flatten", ["one_hot"], ["dummies"]),
        helper.make_node("Concat", ["dummies", "a", "b_2"], ["design"], axis=1),
        ml_node(
            "LinearClassifier",
            ["design"],
            ["label", "probabilities"],
            coefficients=weights.ravel(),
            intercepts=intercepts,
            post_transform="SOFTMAX",
            **{"classlabels_strings" if is_text else "classlabels_ints": classes},
        ),
    ]
    if zipmap:
        keys = {"classlabels_strings" if is_text else "classlabels_int64s": classes}
        nodes.append(ml_node("ZipMap", ["probabilities"], ["output_probability"], **keys))
    inputs = [tensor("a", [None, 1]), tensor("b_2", [None, 1]), tensor("c", [None, 1], TensorProto.STRING)]
    return session(nodes, inputs, ["label", nodes[-1].output[-1]])


@pytest.mark.parametrize("target", [TWO.map({0: "no", 1: "yes"}), THREE + 1])
@pytest.mark.parametrize("zipmap", [True, False])
def test_a_session_of_an_input_a_column(target, zipmap):
    X = FRAME[["a", "b", "c"]].astype({"a": "float32", "b": "float32", "c": object})
    X = X.rename(columns={"b": "b-2"})
    encode = make_column_transformer((OneHotEncoder(), ["c"]), remainder="passthrough")
    model = make_pipeline(encode, LogisticRegression()).fit(X, target)
    effects = pb.partial_dependence(classifier_session(model[-1], zipmap), X[["c", "b-2", "a"]], grid=3)
    assert effects.provenance.quantity == "probability"
    if zipmap:
        assert effects.provenance.outputs == tuple(model.classes_[-len(effects["a"].values) :])
    oracle.check_effects(effects, oracle.predictor(model), X, tolerance=1e-5)


def test_a_session_of_several_outputs_is_refused():
    model, outputs = Ridge().fit(FLOATS, Y), ["variable", "std"]
    run = session([regressor_node(model, name) for name in outputs], [tensor("X", [None, 3])], outputs)
    with pytest.raises(ValueError, match=r"several outputs.*Pass a function"):
        pb.partial_dependence(run, FLOATS)
