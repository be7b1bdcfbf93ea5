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
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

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


def session(model, X=None, **options):
    graph = to_onnx(model, X, **options).SerializeToString()
    return onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])


@pytest.mark.parametrize("batch", [None, 7])
def test_a_session_of_one_input(batch):
    model = Ridge().fit(FLOATS, Y)
    run = session(model, initial_types=[("X", FloatTensorType([batch, 3]))])
    oracle.check_effects(
        pb.partial_dependence(run, FLOATS, grid=3), oracle.predictor(model), FLOATS, tolerance=1e-5
    )


@pytest.mark.parametrize("target", [TWO.map({0: "no", 1: "yes"}), THREE + 1])
@pytest.mark.parametrize("zipmap", [True, False])
def test_a_session_of_an_input_a_column(target, zipmap):
    X = (
        FRAME[["a", "b", "c"]]
        .astype({"a": "float32", "b": "float32", "c": object})
        .rename(columns={"b": "b-2"})
    )
    encode = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["c"]), (StandardScaler(), ["a", "b-2"])
    )
    model = make_pipeline(encode, LogisticRegression()).fit(X, target)
    effects = pb.partial_dependence(
        session(model, X[:1], options={"zipmap": zipmap}), X[["c", "b-2", "a"]], grid=3
    )
    assert effects.provenance.quantity == "probability"
    if zipmap:
        assert effects.provenance.outputs == tuple(model.classes_[-len(effects["a"].values) :])
    oracle.check_effects(effects, oracle.predictor(model), X, tolerance=1e-5)


def test_a_session_of_several_outputs_is_refused():
    from sklearn.linear_model import BayesianRidge

    run = session(
        BayesianRidge().fit(FLOATS, Y), FLOATS.to_numpy(np.float32)[:1], options={"return_std": True}
    )
    with pytest.raises(ValueError, match=r"several outputs.*Pass a function"):
        pb.partial_dependence(run, FLOATS)
