"""scikit-learn's estimators and wrappers, beyond the zoo."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import ensemble, linear_model, svm
from sklearn.base import clone, is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.neighbors import KernelDensity, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import all_estimators

from paribus.models import view
from paribus.models.forest import Unreadable
from paribus.models.sklearn.linear import GLMS, LINEAR
from paribus.models.structure import Opaque, Trees
from tests.models.oracle import assert_close, check_view, own_answers, walk
from tests.models.samples import FRAME, FRAME_Y, KINDS, TARGETS, X

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
FEW = {"n_estimators": 4, "random_state": 0}


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (DecisionTreeClassifier(random_state=0), "two"),
        (ensemble.RandomForestClassifier(**FEW), "two"),
        (ensemble.RandomForestRegressor(**FEW), "numbers"),
        (ensemble.GradientBoostingClassifier(**FEW), "two"),
        (ensemble.GradientBoostingClassifier(init="zero", **FEW), "three"),
        (ensemble.GradientBoostingRegressor(init=DummyRegressor(strategy="median"), **FEW), "number"),
        (ensemble.HistGradientBoostingClassifier(max_iter=4), "two"),
        (ensemble.HistGradientBoostingRegressor(max_iter=4, loss="poisson"), "positive"),
        (ensemble.AdaBoostClassifier(**FEW), "two"),
        (ensemble.AdaBoostClassifier(DecisionTreeClassifier(), **FEW), "three"),
        (ensemble.BaggingClassifier(max_features=2, **FEW), "two"),
        (ensemble.BaggingClassifier(max_samples=3, **FEW), "three"),
        (ensemble.IsolationForest(contamination=0.1, **FEW), "number"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*max_samples")
def test_trees(model, target):
    model = clone(model).fit(X, TARGETS[target])
    check_view(model, X, own_answers(model, X), engine="trees")
    if "Hist" not in type(model).__name__:
        table = sparse.csc_array(np.maximum(X, 0))
        check_view(model, table, own_answers(model, table), engine="trees")


def test_large_trees():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(1500, 3))
    model = ensemble.ExtraTreesRegressor(**FEW).fit(table, rng.normal(size=1500))
    check_view(model, table[:100], model.predict(table[:100]), engine="trees")


def arrow_text(frame):
    # scikit-learn itself misreads the gaps of an Arrow dictionary.
    return pa.table(frame.astype({"kind": "string"} if "kind" in frame else {}))


@pytest.mark.parametrize(
    "convert", [pd.DataFrame.copy, pd.DataFrame.convert_dtypes, pl.from_pandas, arrow_text]
)
def test_frames_with_gaps(convert):
    frame = FRAME.assign(
        kind=FRAME["kind"].mask(FRAME.index % 5 == 0), x=FRAME["x"].mask(FRAME.index % 7 == 0)
    )
    table, y = convert(frame), FRAME_Y + 9 * (FRAME.index % 5 == 0)
    model = ensemble.HistGradientBoostingRegressor(max_iter=4, categorical_features=["kind"]).fit(table, y)
    found = check_view(model, table, model.predict(table), engine="trees")
    assert (found.columns, found.categorical, found.levels()) == (tuple(frame), {1}, {1: tuple(KINDS)})
    table = convert(frame[["x", "count"]])
    model = DecisionTreeRegressor(max_depth=4).fit(table, y)
    check_view(model, table, model.predict(table), engine="trees")


def test_none_is_a_level_apart_from_nan():
    kind = np.resize(np.array(["a", None, np.nan], object), len(X))
    table = pd.DataFrame({"kind": pd.Series(kind, dtype=object)})
    model = ensemble.HistGradientBoostingRegressor(max_iter=4, categorical_features=[0])
    model.fit(table, np.arange(len(X)) % 3)
    check_view(model, table, model.predict(table), engine="trees")


@pytest.mark.parametrize(
    ("model", "value"),
    [(ensemble.GradientBoostingRegressor(**FEW), np.nan), (ensemble.RandomForestRegressor(**FEW), np.inf)],
)
def test_encode_refuses_what_predict_refuses(model, value):
    model, table = clone(model).fit(X, TARGETS["number"]), np.full((1, 3), value)
    for function in model.predict, view(model).structure.read().encode:
        with pytest.raises(ValueError, match="contains"):
            function(table)


@pytest.mark.parametrize(
    "model",
    [
        ensemble.BaggingClassifier(linear_model.LogisticRegression(), **FEW),
        ensemble.AdaBoostClassifier(linear_model.LogisticRegression(), **FEW),
        ensemble.GradientBoostingClassifier(init=linear_model.LogisticRegression(), **FEW),
        ensemble.GradientBoostingClassifier(init=DummyClassifier(strategy="most_frequent"), **FEW),
    ],
)
def test_ensembles_that_are_not_sums_of_trees(model):
    model = clone(model).fit(X, TARGETS["three"])
    found = check_view(model, X, own_answers(model, X))
    if isinstance(found.structure, Trees):  # the others are read as combinations of their parts
        with pytest.raises(Unreadable, match="not of plain trees"):
            found.structure.read()


class Renamed(ensemble.RandomForestRegressor):
    pass


class Doubled(ensemble.RandomForestRegressor):
    def predict(self, X):
        return 2 * super().predict(X)


def test_only_subclasses_that_keep_predict_are_read():
    renamed, doubled = (kind(**FEW).fit(X, TARGETS["number"]) for kind in (Renamed, Doubled))
    check_view(renamed, X, renamed.predict(X), engine="trees")
    assert check_view(doubled, X, doubled.predict(X)).structure == Opaque()
    renamed.predict = doubled.predict
    assert view(renamed).structure == Opaque()


@pytest.mark.parametrize("kind", [kind for name, kind in all_estimators() if name in LINEAR])
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_every_linear_model(kind):
    targets = ["two", "three"] if is_classifier(kind()) else ["positive"]
    for target in ["numbers"] if "MultiTask" in kind.__name__ else targets:
        model = kind().fit(X, TARGETS[target])
        found = check_view(model, X, own_answers(model, X), engine="linear")
        assert found.thread_safe
        assert (found.link.kind == "exp") == (kind.__name__ in GLMS - {"TweedieRegressor"})


@pytest.mark.parametrize("target", ["two", "three"])
@pytest.mark.parametrize(
    "model",
    [
        linear_model.SGDClassifier("log_loss", random_state=0),
        linear_model.SGDClassifier("modified_huber", random_state=0),
        linear_model.LogisticRegression(fit_intercept=False),
        LinearDiscriminantAnalysis(solver="eigen"),
    ],
)
def test_linear_probabilities(model, target):
    model = clone(model).fit(X, TARGETS[target])
    if hasattr(model, "sparsify"):
        model.sparsify()
    check_view(model, X, own_answers(model, X), engine="linear")


def test_labels_are_plain():
    found = view(linear_model.LogisticRegression().fit(X, np.array(["no", "yes"])[TARGETS["two"]]))
    assert (found.outputs, found.classes, found.quantity) == (("yes",), ("no", "yes"), "probability")
    found = view(svm.LinearSVC().fit(X, TARGETS["three"]))
    assert (found.outputs, found.quantity) == ((0, 1, 2), "score")
    assert {type(label) for label in found.outputs} == {int}


@pytest.mark.parametrize(
    "model",
    [
        MLPClassifier(4, max_iter=5, random_state=0),
        OneVsRestClassifier(linear_model.LogisticRegression()),
        ClassifierChain(linear_model.LogisticRegression()),
        linear_model.RidgeClassifier(),
    ],
)
def test_two_labels_are_not_two_classes(model):
    model = clone(model).fit(X, TARGETS["labels"])
    expected = getattr(model, "predict_proba", None) or model.decision_function
    assert check_view(model, X, expected(X)).classes is None


def test_every_class_of_every_target():
    model = MultiOutputClassifier(linear_model.LogisticRegression()).fit(X, TARGETS["labels"])
    found = check_view(model, X, np.hstack(model.predict_proba(X)))
    assert found.outputs == ("target 0: 0", "target 0: 1", "target 1: 0", "target 1: 1")


def test_scores():
    for model, method in [
        (svm.OneClassSVM(), "decision_function"),
        (KernelDensity(), "score_samples"),
        (svm.SVC(decision_function_shape="ovo"), "decision_function"),
    ]:
        model.fit(X, np.arange(len(X)) % 4)
        found = check_view(model, X, getattr(model, method)(X))
        assert (found.quantity, found.outputs) == ("score", None)


def test_thread_safety_is_an_allow_list():
    y = TARGETS["number"]
    assert view(svm.SVR().fit(X, y)).thread_safe
    assert view(ensemble.AdaBoostRegressor(**FEW).fit(X, y)).thread_safe
    assert not view(svm.SVR(kernel=np.inner).fit(X, y)).thread_safe
    assert not view(KNeighborsRegressor().fit(X, y)).thread_safe
    assert not view(ensemble.AdaBoostRegressor(KNeighborsRegressor(), **FEW).fit(X, y)).thread_safe


@pytest.mark.parametrize(
    ("inner", "options", "target", "kind"),
    [
        (linear_model.Ridge(), {"func": np.log, "inverse_func": np.exp}, "positive", "exp"),
        (linear_model.Ridge(), {"transformer": StandardScaler(copy=False)}, "numbers", "custom"),
        (linear_model.Ridge(), {}, "number", "identity"),
        (linear_model.GammaRegressor(), {"func": np.sqrt, "inverse_func": np.square}, "positive", "custom"),
    ],
)
def test_transformed_target_behind_wrappers(inner, options, target, kind):
    search = GridSearchCV(TransformedTargetRegressor(inner, **options), {"regressor__alpha": [1, 9]}, cv=2)
    model = FrozenEstimator(search.fit(X, TARGETS[target].copy()))
    assert check_view(model, X, model.predict(X), engine="linear").link.kind == kind


def test_search_without_refit():
    search = GridSearchCV(linear_model.Ridge(), {"alpha": [1]}, cv=2, refit=False).fit(X, TARGETS["number"])
    with pytest.raises(ValueError, match="refit=True"):
        view(search)


def test_learning_rate_is_read_at_predict_time():
    model = ensemble.GradientBoostingRegressor(**FEW).fit(X, TARGETS["number"]).set_params(learning_rate=0.7)
    assert_close(walk(view(model).structure.read(), X), model.predict(X)[None])
