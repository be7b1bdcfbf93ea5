"""Tiny fitted models, each built around one way of misreading a tree ensemble.

``ZOO[name]()`` fits a model and returns a :class:`Case`. A reader must either
reproduce ``case.predict(case.X)`` or decline the model. Notes that start with "Composed:" mark
sums of trees within something more, and "Fallback:" models that are no sum of constant leaves at all.

Model libraries and pandas are imported inside the builders; the prefix of a name says which library it needs.
"""

from __future__ import annotations

import json
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

N_ROWS = 300
N_TRAIN = 200  # rows used for fitting when the rest is a validation set
LEVELS = ["ash", "birch", "cedar", "elm", "fir", "oak"]
LEVEL_EFFECTS = np.array([3.0, -3.0, 0.0, 5.0, -5.0, 1.0])
LIGHTGBM_ZERO = float(np.float32(1e-35))

Response = Callable[[Any], np.ndarray]


@dataclass(frozen=True)
class Case:
    """A fitted model, data that hits its trap, and the model's own answers.

    ``predict`` (default response) and ``raw`` (margin, or None if the model has
    none) both return float64 arrays of shape ``(rows, outputs)``. For binary
    classifiers ``predict`` has two columns and ``raw`` has one.
    """

    model: Any
    X: Any
    features: list[str | int]
    predict: Response
    raw: Response | None
    note: str


ZOO: dict[str, Callable[[], Case]] = {}


def _register(builder: Callable[[], Case]) -> Callable[[], Case]:
    ZOO[builder.__name__] = builder
    return builder


def _fit_ignoring(message: str, model: Any, X: Any, y: np.ndarray) -> None:
    """Fit while hiding one expected warning, so that builders pass under -W error."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=f"(?s).*{message}")
        model.fit(X, y).predict(X)  # XGBoost repeats its warning on first use


def _as_matrix(method: Callable[[Any], Any]) -> Response:
    def call(X: Any) -> np.ndarray:
        out = method(X)
        if isinstance(out, list):  # one block of probabilities per target
            out = np.hstack(out)
        return np.asarray(out, dtype=np.float64).reshape(X.shape[0], -1)

    return call


def _case(
    model: Any,
    X: Any,
    features: list[str | int],
    note: str,
    *,
    predict: Callable[[Any], Any] | None = None,
    raw: Callable[[Any], Any] | None = None,
) -> Case:
    predict = predict or getattr(model, "predict_proba", model.predict)
    margin = None if raw is None else _as_matrix(raw)
    return Case(model, X, features, _as_matrix(predict), margin, note)


# --------------------------------------------------------------------------- data


def _numeric() -> tuple[np.ndarray, np.ndarray]:
    """Four normal columns: two main effects, one interaction, one noise column."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N_ROWS, 4))
    y = 2 * X[:, 0] + 1.5 * X[:, 1] + X[:, 1] * X[:, 2]
    return X, y + 0.3 * rng.normal(size=N_ROWS)


def _binary(y: np.ndarray) -> np.ndarray:
    """Unbalanced labels, so that the initial score is far from zero."""
    return (y > np.quantile(y, 0.7)).astype(int)


def _ternary(y: np.ndarray) -> np.ndarray:
    return np.digitize(y, np.quantile(y, [0.15, 0.45]))


def _positive(y: np.ndarray) -> np.ndarray:
    return 4 * np.exp(y / 4)


def _codes(n_levels: int = len(LEVELS)) -> np.ndarray:
    return np.random.default_rng(1).integers(n_levels, size=N_ROWS)


def _frame(levels: list[str] = LEVELS) -> tuple[Any, np.ndarray]:
    """Columns x, kind, z; the categorical column is deliberately not the first."""
    import pandas as pd

    X, y = _numeric()
    kind = pd.Categorical.from_codes(_codes(), levels)
    frame = pd.DataFrame({"x": X[:, 0], "kind": kind, "z": X[:, 1]})
    return frame, y + LEVEL_EFFECTS[_codes()]


def _relevel(frame: Any, *, unseen: bool) -> Any:
    """Reverse the level order of `kind`; add missing values and perhaps a new level."""
    kind = frame["kind"].cat.reorder_categories(frame["kind"].cat.categories[::-1])
    kind = kind.mask(frame.index % 11 == 0)
    if unseen:
        kind = kind.cat.add_categories("yew").mask(frame.index % 7 == 0, "yew")
    return frame.assign(kind=kind)


def _sprinkle(X: np.ndarray, columns: list[int], values: list[float]) -> np.ndarray:
    """Overwrite about 40% of each column with draws from `values`."""
    rng = np.random.default_rng(2)
    out = X.astype(np.float64)
    for column in columns:
        hit = rng.random(len(out)) < 0.4
        out[hit, column] = rng.choice(values, size=hit.sum())
    return out


def _informative_gaps(X: np.ndarray, y: np.ndarray, fill: float) -> np.ndarray:
    """Blank column 0 where y is high, so that missingness alone is worth a split."""
    out = X.copy()
    out[y > np.quantile(y, 0.7), 0] = fill
    return out


def _on_edges(X: np.ndarray, splits: Iterable[tuple[int, float]]) -> np.ndarray:
    """Put every split column on a threshold, or one float32 or float64 step off it."""
    pools: dict[int, list[float]] = {}
    for column, threshold in splits:
        for value in (np.float64(threshold), np.float32(threshold)):
            far = value.dtype.type(np.inf)
            near = (np.nextafter(value, -far), value, np.nextafter(value, far))
            pools.setdefault(int(column), []).extend(map(float, near))
    rng = np.random.default_rng(3)
    out = X.copy()
    for column, pool in pools.items():
        out[:, column] = rng.choice(pool, size=len(out))
    return out


# ------------------------------------------------------------------- scikit-learn

_FOREST = {"n_estimators": 5, "max_depth": 4, "random_state": 0, "n_jobs": 1}
_GB = {"n_estimators": 6, "max_depth": 3, "learning_rate": 0.3, "random_state": 0}
_HGB = {"max_iter": 6, "max_leaf_nodes": 8, "min_samples_leaf": 5, "random_state": 0}


def _fit_hgb(model: Any, X: Any, y: np.ndarray) -> Any:
    """Fit on one thread: these estimators have no n_jobs."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, user_api="openmp"):
        return model.fit(X, y)


def _hgb_case(model: Any, X: Any, note: str) -> Case:
    features = list(getattr(X, "columns", [0, 1]))
    return _case(model, X, features, note, raw=model._raw_predict)


def _native_categorical_case(forest: Any, note: str) -> Case:
    frame, y = _frame()
    X_new = _relevel(frame, unseen=True)
    if "categorical_features" in forest.get_params():
        forest.set_params(categorical_features="from_dtype")
    else:
        frame = X_new = frame.assign(kind=_codes())
        note = "Trap absent before scikit-learn 1.10: plain numeric codes are used."
    _fit_ignoring("valid feature names", forest, frame, y)
    return _case(forest, X_new, ["kind", "x"], note)


@_register
def sk_tree_float32_edges() -> Case:
    from sklearn.tree import DecisionTreeRegressor

    X, y = _numeric()
    model = DecisionTreeRegressor(max_depth=4, random_state=0).fit(X, y)
    inner = model.tree_.children_left >= 0
    splits = zip(model.tree_.feature[inner], model.tree_.threshold[inner], strict=True)
    note = "Input is rounded to float32, then compared <= with a float64 threshold."
    return _case(model, _on_edges(X, splits), [0, 1], note)


@_register
def sk_tree_missing() -> Case:
    from sklearn.tree import DecisionTreeRegressor

    X, y = _numeric()
    X = _informative_gaps(X, y, np.nan)
    model = DecisionTreeRegressor(max_depth=4, random_state=0).fit(X, y)
    note = "Column 0 has an infinite threshold; column 1 had no NaN in training."
    return _case(model, _sprinkle(X, [1], [np.nan]), [0, 1], note)


@_register
def sk_forest_string_classes() -> Case:
    from sklearn.ensemble import RandomForestClassifier

    X, y = _numeric()
    labels = np.array(["low", "mid", "high"])[_ternary(y)]
    model = RandomForestClassifier(class_weight="balanced", **_FOREST).fit(X, labels)
    note = "Mean of leaf fractions with no link; columns follow the sorted labels."
    return _case(model, X, [0, 1], note)


@_register
def sk_extra_trees_ragged_outputs() -> Case:
    from sklearn.ensemble import ExtraTreesClassifier

    X, y = _numeric()
    targets = np.column_stack([_binary(X[:, 1]), _ternary(y)])
    model = ExtraTreesClassifier(**_FOREST).fit(X, targets)
    note = "Targets with 2 and 3 classes: leaves are padded, the response has 2 + 3."
    return _case(model, X, [0, 1], note)


@_register
def sk_forest_native_categorical() -> Case:
    from sklearn.ensemble import RandomForestRegressor

    note = "Bitset splits carry threshold -inf; unseen levels count as missing."
    return _native_categorical_case(RandomForestRegressor(**_FOREST), note)


@_register
def sk_extra_trees_hashed_categorical() -> Case:
    from sklearn.ensemble import ExtraTreesRegressor

    note = "The bitset field holds a hash seed, not a set of levels."
    return _native_categorical_case(ExtraTreesRegressor(**_FOREST), note)


@_register
def sk_gb_early_stopped_huber() -> Case:
    from sklearn.ensemble import GradientBoostingRegressor

    X, y = _numeric()
    params = _GB | {"n_estimators": 60, "learning_rate": 0.9, "max_depth": 2}
    model = GradientBoostingRegressor(loss="huber", n_iter_no_change=1, **params)
    model.fit(X, _positive(y))
    note = "Fewer trees than n_estimators; starts at the median; leaves are unscaled."
    return _case(model, X, [0, 1], note, raw=model.predict)


@_register
def sk_gb_exponential() -> Case:
    from sklearn.ensemble import GradientBoostingClassifier

    X, y = _numeric()
    model = GradientBoostingClassifier(loss="exponential", **_GB).fit(X, _binary(y))
    note = "The probability is sigmoid(2 * margin); the start is half the log-odds."
    return _case(model, X, [0, 1], note, raw=model.decision_function)


@_register
def sk_gb_multiclass() -> Case:
    from sklearn.ensemble import GradientBoostingClassifier

    X, y = _numeric()
    model = GradientBoostingClassifier(**_GB).fit(X, _ternary(y))
    note = "One tree per class and round; the start is the centred log prior."
    return _case(model, X, [0, 1], note, raw=model.decision_function)


@_register
def sk_gb_linear_init() -> Case:
    from sklearn.ensemble import GradientBoostingRegressor
    from sklearn.linear_model import LinearRegression

    X, y = _numeric()
    model = GradientBoostingRegressor(init=LinearRegression(), **_GB).fit(X, y)
    note = "Composed: the initial score depends on the row."
    return _case(model, X, [0, 1], note, raw=model.predict)


@_register
def sk_hgb_float64_edges() -> Case:
    from sklearn.ensemble import HistGradientBoostingRegressor

    X, y = _numeric()
    model = _fit_hgb(HistGradientBoostingRegressor(**_HGB), X, y)
    nodes = np.concatenate([trees[0].nodes for trees in model._predictors])
    nodes = nodes[nodes["is_leaf"] == 0]
    splits = zip(nodes["feature_idx"], nodes["num_threshold"], strict=True)
    X_new = _sprinkle(_on_edges(X, splits), [1], [np.nan, np.inf, -np.inf])
    note = "Compared <= in float64, unlike other sklearn trees; infinities are legal."
    return _hgb_case(model, X_new, note)


@_register
def sk_hgb_categorical_frame() -> Case:
    from sklearn.ensemble import HistGradientBoostingClassifier

    frame, y = _frame(LEVELS[::-1])
    model = HistGradientBoostingClassifier(categorical_features="from_dtype", **_HGB)
    _fit_hgb(model, frame, _ternary(y))
    note = "Categoricals move to the front and are coded by sorted value, not dtype."
    return _hgb_case(model, _relevel(frame, unseen=True), note)


@_register
def sk_hgb_categorical_numbers() -> Case:
    from sklearn.ensemble import HistGradientBoostingRegressor

    X, y = _numeric()
    X[:, 1] = 10 * _codes() - 10
    model = HistGradientBoostingRegressor(categorical_features=[1], **_HGB)
    _fit_hgb(model, X, y + LEVEL_EFFECTS[_codes()])
    X_new = _sprinkle(X, [1], [-1, 3, 20.5, 999, np.nan])
    note = "Numbers are labels, not codes: -10 is a level, 3 and 20.5 are missing."
    return _hgb_case(model, X_new, note)


@_register
def sk_hgb_gamma() -> Case:
    from sklearn.ensemble import HistGradientBoostingRegressor

    X, y = _numeric()
    model = HistGradientBoostingRegressor(loss="gamma", **_HGB)
    note = "Log link, as for poisson; no public method returns the margin."
    return _hgb_case(_fit_hgb(model, X, _positive(y)), X, note)


@_register
def sk_bagging_feature_subsets() -> Case:
    from sklearn.ensemble import BaggingRegressor
    from sklearn.tree import DecisionTreeRegressor

    X, y = _numeric()
    tree = DecisionTreeRegressor(max_depth=4)
    model = BaggingRegressor(tree, 5, bootstrap_features=True, random_state=0)
    note = "Each tree indexes its own draw of columns, which may hold repeats."
    return _case(model.fit(X, y), X, [0, 1], note)


@_register
def sk_adaboost_classifier() -> Case:
    from sklearn.ensemble import AdaBoostClassifier

    X, y = _numeric()
    model = AdaBoostClassifier(n_estimators=8, random_state=0).fit(X, _ternary(y))
    note = "Trees cast weighted hard votes; the softmax takes margin / (classes - 1)."
    return _case(model, X, [0, 1], note, raw=model.decision_function)


@_register
def sk_adaboost_regressor() -> Case:
    from sklearn.ensemble import AdaBoostRegressor

    X, y = _numeric()
    model = AdaBoostRegressor(n_estimators=8, random_state=0).fit(X, y)
    return _case(model, X, [0, 1], "Fallback: a weighted median of trees, not a sum.")


@_register
def sk_isolation_forest() -> Case:
    from sklearn.ensemble import IsolationForest

    X, _ = _numeric()
    model = IsolationForest(n_estimators=6, max_features=3, random_state=0).fit(X)
    note = (
        "Leaves are path lengths, not tree_.value, on per-tree column subsets. "
        "The response here is decision_function, as predict gives only -1 or 1."
    )
    return _case(model, X, [0, 1], note, predict=model.decision_function)


@_register
def sk_pipeline_column_transformer() -> Case:
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    frame, y = _frame()
    columns = make_column_transformer(
        (StandardScaler(), ["z"]),
        (OneHotEncoder(handle_unknown="ignore"), ["kind"]),
        remainder="passthrough",
    )
    model = make_pipeline(columns, RandomForestRegressor(**_FOREST)).fit(frame, y)
    note = "The trees see scaled, expanded and reordered columns."
    return _case(model, _relevel(frame, unseen=True), ["x", "kind", "z"], note)


@_register
def sk_transformed_target() -> Case:
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.ensemble import RandomForestRegressor

    X, y = _numeric()
    forest = RandomForestRegressor(**_FOREST)
    model = TransformedTargetRegressor(forest, func=np.log1p, inverse_func=np.expm1)
    model.fit(X, _positive(y))
    note = "An arbitrary inverse transform follows the trees; it acts row by row."
    return _case(model, X, [0, 1], note, raw=model.regressor_.predict)


@_register
def sk_calibrated() -> Case:
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.ensemble import RandomForestClassifier

    X, y = _numeric()
    model = CalibratedClassifierCV(RandomForestClassifier(**_FOREST), cv=2)
    note = "Composed: the mean of one separately calibrated forest per fold."
    return _case(model.fit(X, _binary(y)), X, [0, 1], note)


@_register
def sk_grid_search() -> Case:
    from sklearn.ensemble import GradientBoostingRegressor
    from sklearn.model_selection import GridSearchCV

    X, y = _numeric()
    grid = {"learning_rate": [0.01, 0.5]}
    model = GridSearchCV(GradientBoostingRegressor(**_GB), grid, cv=2).fit(X, y)
    note = "best_estimator_ predicts; estimator is unfitted and has other parameters."
    return _case(model, X, [0, 1], note, raw=model.predict)


# ------------------------------------------------------------------------ XGBoost

_XGB = {"n_estimators": 6, "max_depth": 3, "random_state": 0, "n_jobs": 1}


def _xgb_case(model: Any, X: Any, features: list[str | int], note: str) -> Case:
    raw = partial(model.predict, output_margin=True)
    return _case(model, X, features, note, raw=raw)


def _xgb_early_stopped() -> tuple[Any, np.ndarray]:
    from xgboost import XGBRegressor

    X, y = _numeric()
    params = _XGB | {"n_estimators": 80, "learning_rate": 1.0}
    model = XGBRegressor(early_stopping_rounds=4, **params)
    held_out = [(X[N_TRAIN:], y[N_TRAIN:])]
    return model.fit(X[:N_TRAIN], y[:N_TRAIN], eval_set=held_out, verbose=False), X


@_register
def xgb_float32_edges() -> Case:
    from xgboost import XGBRegressor

    X, y = _numeric()
    model = XGBRegressor(**_XGB).fit(X, y)
    learner = json.loads(model.get_booster().save_raw("json"))["learner"]
    splits = [
        (tree["split_indices"][node], tree["split_conditions"][node])
        for tree in learner["gradient_booster"]["model"]["trees"]
        for node, left in enumerate(tree["left_children"])
        if left >= 0
    ]
    X_new = _sprinkle(_on_edges(X, splits), [1], [np.nan, np.inf, -np.inf])
    note = "Strict < with both sides in float32; the wrapper accepts infinities."
    return _xgb_case(model, X_new, [0, 1], note)


@_register
def xgb_missing_sentinel() -> Case:
    from xgboost import XGBRegressor

    X, y = _numeric()
    X = _informative_gaps(X, y, -999.0)
    model = XGBRegressor(missing=-999.0, **_XGB).fit(X, y)
    X_new = _sprinkle(X, [0, 1], [-999.0, -999.000001, -998.0, np.nan])
    note = "The sentinel is on the wrapper only and matched in float32; NaN counts too."
    return _xgb_case(model, X_new, [0, 1], note)


@_register
def xgb_sparse() -> Case:
    from scipy.sparse import csr_matrix
    from xgboost import XGBRegressor

    X, y = _numeric()
    sparse = csr_matrix(_informative_gaps(X, y, 0.0))
    model = XGBRegressor(**_XGB).fit(sparse, y)
    note = "Absent entries are missing, so toarray() changes the predictions."
    return _xgb_case(model, sparse, [0, 1], note)


@_register
def xgb_early_stopped_wrapper() -> Case:
    model, X = _xgb_early_stopped()
    note = "The wrapper stops at best_iteration, though later trees are stored."
    return _xgb_case(model, X, [0, 1], note)


@_register
def xgb_early_stopped_booster() -> Case:
    model, X = _xgb_early_stopped()
    booster = model.get_booster()
    note = "A bare Booster uses every tree, though it carries best_iteration."
    raw = partial(booster.inplace_predict, predict_type="margin")
    predict = booster.inplace_predict
    return Case(booster, X, [0, 1], _as_matrix(predict), _as_matrix(raw), note)


@_register
def xgb_dart() -> Case:
    from xgboost import XGBRegressor

    X, y = _numeric()
    model = XGBRegressor(booster="dart", rate_drop=0.5, one_drop=1, **_XGB)
    _fit_ignoring("deprecated", model, X, y)
    note = "Trees are weighted by weight_drop; 3.4 saves the model as plain gbtree."
    return _xgb_case(model, X, [0, 1], note)


@_register
def xgb_gblinear() -> Case:
    from xgboost import XGBRegressor

    X, y = _numeric()
    model = XGBRegressor(booster="gblinear", n_estimators=5, n_jobs=1)
    _fit_ignoring("deprecated", model, X, y)
    return _xgb_case(model, X, [0, 1], "Fallback: a linear model with no trees.")


@_register
def xgb_multiclass_parallel_trees() -> Case:
    from xgboost import XGBClassifier

    X, y = _numeric()
    params = _XGB | {"num_parallel_tree": 2, "subsample": 0.7}
    model = XGBClassifier(objective="multi:softmax", **params).fit(X, _ternary(y))
    note = "Classes run 0,0,1,1,2,2 in a round; the vector base_score is a margin."
    return _xgb_case(model, X, [0, 1], note)


@_register
def xgb_vector_leaves() -> Case:
    from xgboost import XGBRegressor

    X, y = _numeric()
    model = XGBRegressor(multi_strategy="multi_output_tree", **_XGB)
    model.fit(X, np.column_stack([y, 10 + X[:, 2]]))
    note = "Leaves live in leaf_weights, indexed by the leaf's right_children entry."
    return _xgb_case(model, X, [0, 2], note)


@_register
def xgb_multilabel() -> Case:
    from xgboost import XGBClassifier

    X, y = _numeric()
    targets = np.column_stack([_binary(y), 1 - _binary(X[:, 2])])
    model = XGBClassifier(**_XGB).fit(X, targets)
    note = "Two independent sigmoids; each base_score entry is a probability."
    return _xgb_case(model, X, [0, 2], note)


@_register
def xgb_tweedie() -> Case:
    from xgboost import XGBRegressor

    X, y = _numeric()
    model = XGBRegressor(objective="reg:tweedie", **_XGB).fit(X, _positive(y))
    note = "base_score is on the response scale, so the margin starts at its log."
    return _xgb_case(model, X, [0, 1], note)


@_register
def xgb_logitraw() -> Case:
    from xgboost import XGBClassifier

    X, y = _numeric()
    model = XGBClassifier(objective="binary:logitraw", base_score=0.3, **_XGB)
    note = "No link anywhere: predict_proba is (1 - margin, margin), outside [0, 1]."
    return _xgb_case(model.fit(X, _binary(y)), X, [0, 1], note)


@_register
def xgb_crossing_quantiles() -> Case:
    from xgboost import XGBRegressor

    X, y = _numeric()
    alphas = np.array([0.45, 0.5, 0.55])
    model = XGBRegressor(objective="reg:quantileerror", quantile_alpha=alphas, **_XGB)
    note = "3.4 sorts each row's quantiles and 3.2 does not; margins are never sorted."
    return _xgb_case(model.fit(X, y), X, [0, 1], note)


@_register
def xgb_pruned_nodes() -> Case:
    from xgboost import XGBRegressor

    X, y = _numeric()
    params = _XGB | {"max_depth": 6, "tree_method": "exact", "gamma": 20}
    model = XGBRegressor(**params).fit(X, y)
    note = "Pruned nodes stay in the arrays, unreachable, with feature 2**31 - 1."
    return _xgb_case(model, X, [0, 1], note)


@_register
def xgb_categorical_reordered() -> Case:
    from xgboost import XGBRegressor

    frame, y = _frame()
    model = XGBRegressor(enable_categorical=True, **_XGB).fit(frame, y)
    note = "Levels are recoded to the training order; listed levels go right."
    return _xgb_case(model, _relevel(frame, unseen=False), ["kind", "x"], note)


@_register
def xgb_categorical_non_ascii() -> Case:
    from xgboost import XGBRegressor

    frame, y = _frame(["ash", "chêne", "elm", "érable", "frêne", "hêtre"])
    model = XGBRegressor(enable_categorical=True, **_XGB).fit(frame, y)
    note = "Level names are stored as signed UTF-8 bytes, and 3.2 truncates them."
    return _xgb_case(model, frame, ["kind", "x"], note)


@_register
def xgb_categorical_codes() -> Case:
    from xgboost import XGBRegressor

    X, y = _numeric()
    X[:, 1] = _codes()
    y = y + LEVEL_EFFECTS[_codes()]
    X = _sprinkle(X, [1], [np.nan])
    params = _XGB | {"feature_types": ["q", "c", "q", "q"]}
    model = XGBRegressor(enable_categorical=True, **params).fit(X, y)
    X_new = _sprinkle(X, [1], [-1, -0.5, 3.7, 99, np.nan])
    note = "Negative and unseen codes go left, NaN takes the default, 3.7 means 3."
    return _xgb_case(model, X_new, [0, 1], note)


# ----------------------------------------------------------------------- LightGBM

_LGB = {
    "n_estimators": 6,
    "num_leaves": 8,
    "learning_rate": 0.3,
    "min_child_samples": 5,
    "random_state": 0,
    "n_jobs": 1,
    "verbose": -1,
}
_LGB_CATEGORICAL = _LGB | {"min_data_per_group": 1, "cat_smooth": 1}


def _lgb_case(model: Any, X: Any, features: list[str | int], note: str) -> Case:
    return _case(model, X, features, note, raw=partial(model.predict, raw_score=True))


@_register
def lgb_float64_edges() -> Case:
    from lightgbm import LGBMRegressor

    X, y = _numeric()
    model = LGBMRegressor(**_LGB).fit(X, y)
    pending = [t["tree_structure"] for t in model.booster_.dump_model()["tree_info"]]
    splits = []
    while pending:
        node = pending.pop()
        if "threshold" in node:
            splits.append((node["split_feature"], node["threshold"]))
            pending += [node["left_child"], node["right_child"]]
    note = "float64 input is compared <= in float64; a float32 copy changes leaves."
    return _lgb_case(model, _on_edges(X, splits), [0, 1], note)


@_register
def lgb_missing_types() -> Case:
    from lightgbm import LGBMRegressor

    X, y = _numeric()
    X = _informative_gaps(X, y, np.nan)
    model = LGBMRegressor(**_LGB).fit(X, y)
    X_new = _sprinkle(X, [0, 1], [np.nan, np.inf, -np.inf])
    note = (
        "NaN takes the default in column 0 but means 0.0 in column 1, which had "
        "none in training. One threshold is inf, which dump_model gives as 1e300."
    )
    return _lgb_case(model, X_new, [0, 1], note)


@_register
def lgb_zero_as_missing() -> Case:
    from lightgbm import LGBMRegressor

    X, y = _numeric()
    X = _informative_gaps(X, y, 0.0)
    model = LGBMRegressor(zero_as_missing=True, **_LGB).fit(X, y)
    X_new = _sprinkle(X, [0, 1], [0.0, -0.0, 1e-36, 1e-34, np.nan])
    note = "Zero, anything within 1e-35 of it, and NaN all take the default branch."
    return _lgb_case(model, X_new, [0, 1], note)


@_register
def lgb_zero_threshold() -> Case:
    from lightgbm import LGBMRegressor

    X, y = _numeric()
    X[:, 0] = np.sign(X[:, 0].round())
    model = LGBMRegressor(**_LGB).fit(X, y)
    X_new = _sprinkle(X, [0], [-LIGHTGBM_ZERO, LIGHTGBM_ZERO, -1e-34, 1e-34])
    note = "A value exactly on the -1e-35 threshold is first zeroed, so it goes right."
    return _lgb_case(model, X_new, [0, 1], note)


@_register
def lgb_integer_array() -> Case:
    from lightgbm import LGBMRegressor

    X = np.column_stack([2**24 + _codes(), np.arange(N_ROWS) % 5])
    y = LEVEL_EFFECTS[_codes()] + X[:, 1]
    model = LGBMRegressor(**_LGB).fit(X.astype(np.float64), y)
    note = "An int64 array is rounded to float32, though an int64 frame is not."
    return _lgb_case(model, X, [0, 1], note)


@_register
def lgb_categorical_frame() -> Case:
    import pandas as pd
    from lightgbm import LGBMRegressor

    frame, y = _frame()
    grades = ["low", "mid", "high"]
    grade = pd.Categorical.from_codes(_ternary(frame["z"]), grades, ordered=True)
    frame = frame.assign(z=grade).rename(columns={"x": "trunk girth", "z": "grade"})
    model = LGBMRegressor(**_LGB_CATEGORICAL).fit(frame, y)
    note = (
        "Levels are recoded and unseen ones become NaN; the ordered column is split "
        "as numeric codes; the model stores 'trunk girth' as 'trunk_girth'."
    )
    return _lgb_case(model, _relevel(frame, unseen=True), list(frame.columns), note)


@_register
def lgb_categorical_codes() -> Case:
    from lightgbm import LGBMRegressor

    X, y = _numeric()
    X[:, 1] = 17 * _codes()
    model = LGBMRegressor(**_LGB_CATEGORICAL)
    model.fit(X, y + LEVEL_EFFECTS[_codes()], categorical_feature=[1])
    X_new = _sprinkle(X, [1], [-1, -0.5, 51.7, 5, 999, np.nan])
    note = "Bitsets span words; NaN, -1 and unseen codes go right, but -0.5 means 0."
    return _lgb_case(model, X_new, [0, 1], note)


@_register
def lgb_random_forest() -> Case:
    from lightgbm import LGBMClassifier

    X, y = _numeric()
    model = LGBMClassifier(boosting_type="rf", subsample=0.7, subsample_freq=1, **_LGB)
    note = "The link takes the mean over rounds, but raw_score=True returns the sum."
    model.fit(X, _binary(y))
    return _case(model, X, [0, 1], note, raw=lambda X: model.predict(X, raw_score=True) / model.n_estimators)


@_register
def lgb_dart_reg_sqrt() -> Case:
    from lightgbm import LGBMRegressor

    X, y = _numeric()
    params = _LGB | {"boosting_type": "dart", "drop_rate": 0.5, "skip_drop": 0.0}
    model = LGBMRegressor(reg_sqrt=True, **params).fit(X, y)
    note = "The response is margin * |margin|; dart weights are already in the leaves."
    return _lgb_case(model, X, [0, 1], note)


@_register
def lgb_linear_tree() -> Case:
    from lightgbm import LGBMRegressor

    X, y = _numeric()
    model = LGBMRegressor(linear_tree=True, **_LGB).fit(X, y)
    note = "Fallback: leaves are linear models, yet leaf_value looks normal."
    return _lgb_case(model, _sprinkle(X, [1], [np.nan]), [0, 1], note)


@_register
def lgb_multiclassova_sigmoid() -> Case:
    from lightgbm import LGBMClassifier

    X, y = _numeric()
    model = LGBMClassifier(objective="multiclassova", sigmoid=0.7, **_LGB)
    note = "One sigmoid(0.7 * margin) per class; rows do not sum to one."
    return _lgb_case(model.fit(X, _ternary(y)), X, [0, 1], note)


@_register
def lgb_early_stopped_booster() -> Case:
    import lightgbm

    X, y = _numeric()
    params = {"learning_rate": 1.0, "seed": 0, "num_threads": 1, "verbose": -1}
    booster = lightgbm.train(
        params,
        lightgbm.Dataset(X[:N_TRAIN], y[:N_TRAIN]),
        num_boost_round=80,
        valid_sets=[lightgbm.Dataset(X[N_TRAIN:], y[N_TRAIN:])],
        callbacks=[lightgbm.early_stopping(4, verbose=False)],
        keep_training_booster=True,
    )
    note = "Unlike XGBoost, a bare Booster stops at best_iteration, counted from 1."
    predict = partial(booster.predict, num_threads=1)
    raw = partial(predict, raw_score=True)
    return _case(booster, X, [0, 1], note, predict=predict, raw=raw)


@_register
def lgb_single_leaf() -> Case:
    from lightgbm import LGBMRegressor

    X, y = _numeric()
    params = _LGB | {"objective": "poisson", "min_child_samples": N_ROWS}
    model = LGBMRegressor(**params).fit(X, _positive(y))
    note = "One tree with no splits and empty node arrays holds the log of the mean."
    return _lgb_case(model, X, [0], note)


@_register
def lgb_prediction_early_stop() -> Case:
    from lightgbm import LGBMClassifier

    X, y = _numeric()
    stop = {"pred_early_stop_freq": 1, "pred_early_stop_margin": 2.0}
    model = LGBMClassifier(pred_early_stop=True, **stop, **_LGB).fit(X, _binary(y))
    note = "Fallback: a wrapper parameter makes confident rows skip the later trees."
    return _lgb_case(model, X, [0, 1], note)


# ----------------------------------------------------------------------- CatBoost

_CB = {
    "iterations": 6,
    "depth": 3,
    "learning_rate": 0.5,
    "random_seed": 0,
    "thread_count": 1,
    "verbose": False,
    "allow_writing_files": False,
}


def _cb_case(model: Any, X: Any, features: list[str | int], note: str) -> Case:
    predict = partial(getattr(model, "predict_proba", model.predict), thread_count=1)
    raw = partial(model.predict, prediction_type="RawFormulaVal", thread_count=1)
    return _case(model, X, features, note, predict=predict, raw=raw)


def _cb_categorical_case(note: str, **params: Any) -> Case:
    from catboost import CatBoostRegressor

    frame, y = _frame()
    frame = frame.astype({"kind": str})
    model = CatBoostRegressor(cat_features=["kind"], **_CB, **params).fit(frame, y)
    X_new = frame.assign(kind=frame["kind"].mask(frame.index % 7 == 0, "yew"))
    return _cb_case(model, X_new[["z", "kind", "x"]], ["kind", "x", "z"], note)


@_register
def cb_float32_edges_scaled() -> Case:
    from catboost import CatBoostRegressor

    X, y = _numeric()
    model = CatBoostRegressor(**_CB).fit(X, y)
    model.set_scale_and_bias(2.5, -4.0)
    splits = [(j, cut) for j, cuts in model.get_borders().items() for cut in cuts]
    note = "float32 input > border sets a leaf bit; the sum is scaled, then biased."
    return _cb_case(model, _on_edges(X, splits), [0, 1], note)


@_register
def cb_nan_max() -> Case:
    from catboost import CatBoostRegressor

    X, y = _numeric()
    X = _informative_gaps(X, y, np.nan)
    model = CatBoostRegressor(nan_mode="Max", **_CB).fit(X, y)
    X_new = _sprinkle(X, [0, 1], [np.nan, np.inf, -np.inf])
    note = "NaN is high in column 0 but low in column 1, which had none in training."
    return _cb_case(model, X_new, [0, 1], note)


@_register
def cb_lossguide_multiclass() -> Case:
    from catboost import CatBoostClassifier

    X, y = _numeric()
    X = _informative_gaps(X, y, np.nan)
    model = CatBoostClassifier(grow_policy="Lossguide", max_leaves=5, **_CB)
    note = "Non-symmetric trees export as nested nodes; leaves hold a value per class."
    return _cb_case(model.fit(X, _ternary(y)), X, [0, 1], note)


@_register
def cb_one_vs_all() -> Case:
    from catboost import CatBoostClassifier

    X, y = _numeric()
    model = CatBoostClassifier(loss_function="MultiClassOneVsAll", **_CB)
    note = "One sigmoid per class, not a softmax; leaf values are stored leaf by leaf."
    return _cb_case(model.fit(X, _ternary(y)), X, [0, 1], note)


@_register
def cb_poisson() -> Case:
    from catboost import CatBoostRegressor

    X, y = _numeric()
    params = _CB | {"loss_function": "Poisson", "learning_rate": 0.1}
    model = CatBoostRegressor(**params).fit(X, _positive(y))
    note = "CatBoostRegressor applies exp by default for Poisson and Tweedie."
    return _cb_case(model, X, [0, 1], note)


@_register
def cb_one_hot() -> Case:
    note = (
        "Splits test a hash of the level; float features are numbered without the "
        "categorical ones; frame columns are matched by name, here out of order."
    )
    return _cb_categorical_case(note, one_hot_max_size=10)


@_register
def cb_ctr() -> Case:
    note = "By default, splits test target statistics of hashed levels."
    return _cb_categorical_case(note)
