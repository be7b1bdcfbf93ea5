import numpy as np
import pytest
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM

import paribus as pb
from paribus.models import view
from tests import oracle
from tests.families.checks import COUNTS, FRAME, NUMBERS, THREE, TWO, WEIGHTS, Y, check_engine

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.filterwarnings("ignore:.*probability.*deprecated:FutureWarning"),
]
FOUR = THREE + 3 * (FRAME.k == 0) * (THREE == 0)
BOTH = np.c_[Y, COUNTS]


def process(kernel=None, **options):
    return GaussianProcessRegressor(kernel, optimizer=None, **options)


@pytest.mark.parametrize(
    ("model", "target", "engine"),
    [
        (SVR(), Y, "kernel"),
        (NuSVR(gamma=2.0), Y, "kernel"),
        (SVR(kernel="linear"), Y, "linear"),
        (SVR(epsilon=100), Y, "linear"),
        (KernelRidge(kernel="rbf"), BOTH, "kernel"),
        (KernelRidge(), Y, "linear"),
        (process(alpha=0.1, normalize_y=True), BOTH, "kernel"),
        (process(ConstantKernel(2) * RBF([1, 2, 3]) + WhiteKernel(0.1) + 3), Y, "kernel"),
        (process((RBF(5) + 0.5) * RBF([1, 9, 9]) + 0.1 * RBF(0.3), alpha=0.1), Y, "kernel"),
    ],
)
def test_kernel_regression(model, target, engine):
    check_engine(model.fit(NUMBERS, target), NUMBERS, model.predict, engine)


@pytest.mark.parametrize("target", [TWO, FOUR])
@pytest.mark.parametrize("shape", ["ovr", "ovo"])
def test_support_vector_classifiers(target, shape):
    model = SVC(decision_function_shape=shape, probability=True, random_state=0).fit(NUMBERS, target)
    check_engine(model, NUMBERS, oracle.predictor(model), "kernel")
    if shape == "ovr":
        check_engine(model, NUMBERS, model.decision_function, "kernel", scale="link")
    plain = NuSVC(nu=0.1, decision_function_shape=shape).fit(NUMBERS, target)
    check_engine(plain, NUMBERS, plain.decision_function, "kernel")


def test_an_outlier_detector_and_sparse_rows():
    X = sparse.csr_matrix(NUMBERS.where(NUMBERS > 1, 0).to_numpy())
    for model in OneClassSVM().fit(X), SVC().fit(X, TWO), SVC().fit(X, THREE):
        check_engine(model, X, model.decision_function, "kernel")


def test_a_kernel_behind_an_encoder():
    X = FRAME[["k", "c"]]
    model = make_pipeline(OneHotEncoder(), SVR()).fit(X, Y)
    oracle.check_effects(pb.partial_dependence(model, X, engine="kernel"), oracle.predictor(model), X)


@pytest.mark.parametrize("far", [60.0, 1e9, 1e200])
def test_an_outlier_in_the_swept_column_does_not_hide_the_others(far):
    model = SVR().fit(NUMBERS, Y)
    X = NUMBERS[:20].assign(a=NUMBERS.a.mask(NUMBERS.index % 3 == 0, far))
    effects = pb.ice(model, X, ["a", "b"], grid={"a": [0.0, 1.0], "b": [2.0]}, engine="kernel")
    oracle.check_effects(effects, oracle.predictor(model), X)


def test_a_process_with_no_noise_has_the_precision_of_its_own_sums():
    model = process().fit(NUMBERS, Y)
    assert 1e-9 < view(model).precision <= 1e-3
    check_engine(model, NUMBERS, model.predict, "kernel", tolerance=view(model).precision)


@pytest.mark.parametrize(
    ("model", "part"), [(SVR(kernel="poly"), "poly"), (process(Matern(), alpha=1), "Matern")]
)
def test_another_kernel_is_named(model, part):
    effects = pb.partial_dependence(model.fit(NUMBERS, Y), NUMBERS[:20], "a", grid=2)
    assert effects.engine == "predict" and part in effects.provenance.fallback


@pytest.mark.parametrize("model", [SVR(), SVC(probability=True)])
def test_blocks_of_rows_and_points_change_nothing(monkeypatch, model):
    model.fit(NUMBERS, TWO)
    X = NUMBERS.iloc[np.arange(300) % len(NUMBERS)].reset_index(drop=True)
    monkeypatch.setattr("paribus.engines.kernel.WORKING_CELLS", 500)
    monkeypatch.setattr("paribus.engines.kernel._TILE_CELLS", 1)
    weights = np.resize(WEIGHTS, 300)
    effects = pb.partial_dependence(
        model, X, ["a", ("b", "k")], grid=3, sample_weight=weights, by=X.index % 2
    )
    assert effects.engine == "kernel"
    odd = {key: effect.groups[1] for key, effect in effects.items()}
    oracle.check_effects(odd, oracle.predictor(model), X[1::2], weights[1::2])


@pytest.mark.parametrize(
    ("kind", "options", "target"),
    [
        (MLPRegressor, {}, Y),
        (MLPRegressor, {"hidden_layer_sizes": (9, 7, 5)}, BOTH),
        (MLPRegressor, {"hidden_layer_sizes": (9, 19)}, BOTH),
        (MLPClassifier, {"hidden_layer_sizes": (9, 5)}, TWO),
        (MLPRegressor, {"activation": "tanh", "hidden_layer_sizes": (9, 5)}, Y),
        (MLPRegressor, {"activation": "identity"}, Y),
        (MLPClassifier, {"activation": "logistic"}, TWO),
        (MLPClassifier, {"hidden_layer_sizes": (9, 5)}, THREE),
        (MLPClassifier, {"hidden_layer_sizes": ()}, THREE),
        (MLPClassifier, {}, np.c_[TWO, FRAME.flag, FRAME.k > 1]),
    ],
)
def test_networks(kind, options, target):
    model = make_pipeline(StandardScaler(), kind(max_iter=5, random_state=0, **options)).fit(NUMBERS, target)
    check_engine(model, NUMBERS, oracle.predictor(model), "terms")
    oracle.check_effects(
        pb.ice(model, NUMBERS[:9], "a", grid=np.sin(np.arange(30)) * 4), oracle.predictor(model), NUMBERS[:9]
    )


def test_components_fold_into_a_network():
    model = make_pipeline(PCA(2), MLPRegressor(max_iter=5)).fit(NUMBERS, Y)
    check_engine(model, NUMBERS, model.predict, "terms")


def test_only_a_poisson_network_has_a_link():
    model = MLPRegressor(loss="poisson", max_iter=5).fit(NUMBERS, COUNTS)
    effects = pb.partial_dependence(model, NUMBERS, "a", offset=Y, grid=3)
    oracle.check_effects(effects, oracle.predictor(lambda X: model.predict(X) * np.exp(Y)), NUMBERS)
    plain = MLPRegressor(max_iter=5).fit(NUMBERS, COUNTS)
    for options in {"offset": Y}, {"scale": "link"}:
        with pytest.raises(ValueError, match="declare"):
            pb.partial_dependence(plain, NUMBERS, **options)


@pytest.mark.parametrize(
    "model", [Ridge(), MLPRegressor(max_iter=5), KernelRidge(kernel="rbf"), GaussianNB()]
)
def test_a_model_fitted_to_float32_has_that_precision(model):
    assert view(model.fit(NUMBERS, TWO)).precision == 1e-9
    assert view(model.fit(NUMBERS.astype("float32"), TWO.astype("float32"))).precision == 1e-5


def test_boosting_gives_its_first_model_float32():
    assert view(GradientBoostingRegressor(n_estimators=2).fit(NUMBERS, Y)).precision == 1e-9
    assert view(GradientBoostingRegressor(n_estimators=2, init=Ridge()).fit(NUMBERS, Y)).precision == 1e-5
