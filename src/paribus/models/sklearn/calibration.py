"""The view of a calibrated classifier: the mean over folds of a function of each fold's scores."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn import calibration
from sklearn.base import BaseEstimator, ClassifierMixin

from paribus.models import combiners, compose, opaque
from paribus.models.decisions import top_class
from paribus.models.estimator_methods import view_method
from paribus.models.forest import Forest, Unreadable
from paribus.models.links import LINKS
from paribus.models.model import Model
from paribus.models.structure import Combined, Prepared, Trees, TwoScales

# From 1.10, a probability is turned into log-odds before a sigmoid is applied to it.
_SIGMOID_TAKES_LOG_ODDS = hasattr(calibration, "_ensure_logits")
# In the order that a calibrator prefers them, which 1.10 reversed.
_SCORE_METHODS = getattr(calibration, "_CLASSIFIER_RESPONSE_METHODS", ("decision_function", "predict_proba"))
# Between neighbouring scores an isotonic curve can be steep enough to magnify a float32 model's rounding.
_ISOTONIC_PRECISION = 1e-3


def view(model: Any) -> Model:
    folds = [_view_fold(fold) for fold in model.calibrated_classifiers_]
    whole = replace(opaque.view(model), name=f"{type(model).__name__}({folds[0].name})", decide=top_class)
    if len(folds) == 1:
        whole = replace(whole, margin=folds[0].margin, link=folds[0].link)
        return compose.wrapper(whole, folds[0].structure, folds)
    whole = compose.wrapper(whole, compose.mean_of(folds), folds)
    if folds[0].margin is None:
        return whole
    log_odds = Combined(tuple(map(compose.on_link_scale, folds)), combiners.log_odds_of_mean)
    margin = compose.combined(whole.name, log_odds).response
    return replace(whole, margin=margin, link=LINKS["logit"], structure=TwoScales(whole, log_odds))


def _view_fold(fold: Any) -> Model:
    method = next(name for name in _SCORE_METHODS if hasattr(fold.estimator, name))
    scores = view_method(fold.estimator, method)
    dtype = np.float32 if scores.precision > 1e-9 else np.float64
    if len(fold.classes) == 2 and fold.method == "sigmoid":
        (sigmoid,) = fold.calibrators
        if method == "predict_proba" and _SIGMOID_TAKES_LOG_ODDS:
            scores = _log_odds(scores, float(np.finfo(dtype).eps))
        line = compose.affine_of([scores], [[-sigmoid.a_]], -sigmoid.b_)
        return compose.combined(scores.name, line, LINKS["logit"])
    if len(fold.classes) == 2 and fold.method == "isotonic":
        (isotonic,) = fold.calibrators
        from paribus.models.sklearn.isotonic import IsotonicCurve  # loads numba

        function: Callable[..., Any] = IsotonicCurve(isotonic.X_thresholds_, isotonic.y_thresholds_)
    else:
        function = partial(_calibrate, _taking_scores(fold, method), dtype)
    found = compose.combined(scores.name, Combined((scores,), function))
    magnified = fold.method == "isotonic" and dtype == np.float32
    return replace(found, precision=_ISOTONIC_PRECISION) if magnified else found


def _log_odds(classifier: Model, least: float) -> Model:
    """Of its probabilities, clipped to `least` from 0 and 1. They are its margins if the clip cannot bind."""
    link, limit = classifier.link, np.log((1 - least) / least)
    if link is not None and link.kind == "sigmoid" and abs(link.factor) * _margin_bound(classifier) < limit:
        margins = compose.affine_of([compose.on_link_scale(classifier)], [[link.factor]])
        return compose.combined(classifier.name, margins)
    return compose.combined(classifier.name, Combined((classifier,), partial(_clipped_log_odds, least)))


def _margin_bound(model: Model) -> float:
    """No margin is larger in size, for any row. It is finite only for trees."""
    structure = model.structure
    if isinstance(structure, Prepared):
        return _margin_bound(structure.inner)
    try:
        return _sum_of_largest_leaves(structure.forest) if isinstance(structure, Trees) else np.inf
    except Unreadable:
        return np.inf


def _sum_of_largest_leaves(forest: Forest) -> float:
    largest = np.zeros(len(forest.roots))
    nodes, trees = forest.roots, np.arange(len(forest.roots))
    while len(nodes):  # one depth at a time
        is_leaf = forest.column[nodes] < 0
        np.maximum.at(largest, trees[is_leaf], np.abs(forest.value[nodes[is_leaf]]).max(axis=1))
        splits = nodes[~is_leaf]
        nodes, trees = np.append(forest.left[splits], forest.right[splits]), np.tile(trees[~is_leaf], 2)
    return float(np.abs(forest.base).max() + largest.sum())


def _clipped_log_odds(least: float, probabilities: np.ndarray) -> np.ndarray:
    return combiners.margins_of(LINKS["logit"], probabilities.clip(least, 1 - least))


class _GivenScores(ClassifierMixin, BaseEstimator):
    """Stands in for a fold's classifier, so that scikit-learn's own code calibrates an engine's scores."""

    classes_: np.ndarray

    def decision_function(self, scores: np.ndarray) -> np.ndarray:
        return scores[:, 0] if scores.shape[1] == 1 else scores


class _GivenProbabilities(ClassifierMixin, BaseEstimator):
    classes_: np.ndarray

    def predict_proba(self, scores: np.ndarray) -> np.ndarray:
        return np.hstack([1 - scores, scores]) if scores.shape[1] == 1 else scores


def _taking_scores(fold: Any, method: str) -> Any:
    stand_in = _GivenScores() if method == "decision_function" else _GivenProbabilities()
    stand_in.classes_ = fold.estimator.classes_
    fold = copy(fold)
    fold.estimator = stand_in
    return fold


def _calibrate(fold: Any, dtype: type, scores: np.ndarray) -> np.ndarray:
    probabilities = np.asarray(fold.predict_proba(scores.T.astype(dtype, copy=False)), np.float64).T
    return probabilities[1:] if len(probabilities) == 2 else probabilities
