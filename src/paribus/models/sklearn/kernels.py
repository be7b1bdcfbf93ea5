"""scikit-learn's support vector machines, kernel ridge and Gaussian process regression."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations, product
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from paribus.models.decisions import Decision, Threshold, top_score
from paribus.models.forest import Unreadable
from paribus.models.links import IDENTITY, Link
from paribus.models.model import Model
from paribus.models.structure import Kernel, Opaque, TwoScales
from paribus.models.terms import Terms

_CLASSIFIERS = {"NuSVC", "SVC"}
KERNELS = {*_CLASSIFIERS, "GaussianProcessRegressor", "KernelRidge", "NuSVR", "OneClassSVM", "SVR"}
_LEAST_CHANCE = 1e-7  # libsvm keeps the chance of one class against another this far from 0 and 1


def view(found: Model, model: Any, name: str) -> Model:
    """Add the structure to the plain view."""
    try:
        if name == "GaussianProcessRegressor":
            return _view_process(found, model)
        if name == "KernelRidge":
            return replace(found, structure=_read_ridge(model))
        return _view_svm(found, model, name)
    except Unreadable as refusal:
        return replace(found, structure=Opaque(str(refusal)))


def _dense(values: Any) -> np.ndarray:
    return np.asarray(values.toarray() if sparse.issparse(values) else values, np.float64)


def _expansion(kernel: Any, gamma: Any, centres: Any, weights: np.ndarray, intercept: Any) -> Kernel | Terms:
    """A sum of kernels with weights (sums, centres), around centres (centres, columns)."""
    intercept = np.zeros(len(weights)) + intercept
    if kernel == "linear":
        return Terms(intercept, _dense(centres.T @ weights.T).T)
    if kernel != "rbf":
        raise Unreadable(f"its kernel is {kernel!r}, and only 'rbf' and 'linear' are read")
    if not centres.shape[0]:
        return Terms(intercept, np.zeros((len(weights), centres.shape[1])))
    if sparse.issparse(centres) and np.prod(centres.shape) > max(20 * centres.nnz, 4_000_000):
        raise Unreadable("its support vectors are sparse, and too wide to make dense")
    by_column = np.ascontiguousarray(_dense(centres).T)
    gammas = np.ascontiguousarray(np.broadcast_to(np.transpose(gamma), by_column.shape), np.float64)
    return Kernel(by_column, gammas, np.ascontiguousarray(weights), intercept)


def _read_ridge(model: Any) -> Kernel | Terms:
    gamma = 1 / model.n_features_in_ if model.gamma is None else model.gamma
    weights = _dense(model.dual_coef_).reshape(model.X_fit_.shape[0], -1).T
    return _expansion(model.kernel, gamma, model.X_fit_, weights, 0.0)


def _view_process(found: Model, model: Any) -> Model:
    if not hasattr(model, "X_train_"):
        raise Unreadable("it predicts from its prior")
    # With little noise, a process has huge weights that nearly cancel, and its own sums lose digits.
    summed = sum(height for height, _ in _summands(model.kernel_)) * np.abs(model.alpha_).sum(axis=0).max()
    rounding = np.finfo(float).eps * summed / (np.abs(model.y_train_).mean() or 1.0)
    precision = float(np.clip(rounding, found.precision, 1e-3))
    return replace(found, structure=_read_process(model), precision=precision)


def _read_process(model: Any) -> Kernel | Terms:
    centres = np.asarray(model.X_train_)
    weights = (np.reshape(model.alpha_, (len(centres), -1)) * model._y_train_std).T
    summands = list(_summands(model.kernel_))
    constant = sum(height for height, gamma in summands if not np.any(gamma))
    gaussians = [(height, gamma) for height, gamma in summands if np.any(gamma)]
    intercept = np.ravel(model._y_train_mean) + constant * weights.sum(axis=1)
    if not gaussians:
        return Terms(intercept, np.zeros((len(weights), centres.shape[1])))
    return _expansion(
        "rbf",
        np.vstack([np.broadcast_to(gamma, centres.shape) for _, gamma in gaussians]),
        np.tile(centres, (len(gaussians), 1)),
        np.hstack([height * weights for height, _ in gaussians]),
        intercept,
    )


def _summands(kernel: Any) -> Iterator[tuple[float, Any]]:
    """A process's kernel between new rows and training rows, as a sum of Gaussians: heights and gammas."""
    from sklearn.gaussian_process import kernels  # slow to import, and already loaded for such a model

    kind = type(kernel)  # not isinstance: Matern is a subclass of RBF
    if kind is kernels.RBF:
        yield 1.0, 0.5 / np.ravel(kernel.length_scale).astype(float) ** 2
    elif kind is kernels.ConstantKernel:
        yield float(kernel.constant_value), 0.0
    elif kind is kernels.Sum:
        yield from _summands(kernel.k1)
        yield from _summands(kernel.k2)
    elif kind is kernels.Product:
        for first, second in product(_summands(kernel.k1), _summands(kernel.k2)):
            yield first[0] * second[0], first[1] + second[1]
    elif kind is not kernels.WhiteKernel:  # which is zero between two tables, even for equal rows
        raise Unreadable(f"its kernel has a {kind.__name__}, and only sums and products of RBF are read")


def _view_svm(found: Model, model: Any, name: str) -> Model:
    weights, n_classes = _dense(model.dual_coef_), len(getattr(model, "classes_", ()))
    if n_classes > 2:
        weights = _by_pair(weights, model.n_support_)
    structure = _expansion(model.kernel, model._gamma, model.support_vectors_, weights, model.intercept_)
    if n_classes > 2 and model.decision_function_shape == "ovr":
        structure = replace(structure, head=partial(_votes, n_classes))
    if name not in _CLASSIFIERS:
        return replace(found, structure=structure)
    if found.quantity != "probability":
        return replace(found, structure=structure, decide=_decision(model))
    slopes, shifts = model._probA[:, None], model._probB[:, None]
    if n_classes == 2:
        link = Link("custom", function=partial(_second_probability, slopes, shifts))
        return replace(found, structure=structure, link=link)
    coupled = replace(structure, head=partial(_probabilities, n_classes, slopes, shifts))
    if found.margin is None:
        return replace(found, structure=coupled)
    # Its votes, which are its margins, do not determine its probabilities.
    response = replace(found, margin=None, link=IDENTITY, structure=coupled, estimator=model)
    return replace(found, structure=TwoScales(response, structure))


def _decision(model: Any) -> Decision | None:
    """From the decision function. Probabilities are fitted afterwards, and do not tell the class."""
    if len(model.classes_) == 2:
        return Threshold(0.0, inclusive=True)
    if model.decision_function_shape != "ovr":
        return None
    return top_score if model.break_ties else _most_wins


def _most_wins(votes: np.ndarray) -> np.ndarray:
    return np.rint(votes).argmax(axis=0)


def _by_pair(dual: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """From each vector's weights against the other classes to the weights (pairs of classes, vectors)."""
    ends = np.cumsum(counts)
    own = [slice(end - count, end) for end, count in zip(ends, counts, strict=True)]
    pairs = list(combinations(range(len(counts)), 2))
    weights = np.zeros((len(pairs), dual.shape[1]))
    for of_pair, (first, second) in zip(weights, pairs, strict=True):
        of_pair[own[first]] = dual[second - 1, own[first]]
        of_pair[own[second]] = dual[first, own[second]]
    return weights


def _votes(n_classes: int, decisions: np.ndarray) -> np.ndarray:
    """Each class's wins over the others, with less than a third of a vote to break ties."""
    wins, confidence = np.zeros((2, n_classes, decisions.shape[1]))
    for decision, (first, second) in zip(decisions, combinations(range(n_classes), 2), strict=True):
        wins[first] += decision >= 0
        wins[second] += decision < 0
        confidence[first] += decision
        confidence[second] -= decision
    return wins + confidence / (3 * (np.abs(confidence) + 1))


def _second_probability(slopes: np.ndarray, shifts: np.ndarray, decisions: np.ndarray) -> np.ndarray:
    # scikit-learn reverses libsvm's sign for two classes.
    return _probabilities(2, slopes, shifts, -decisions)[1:]


def _probabilities(
    n_classes: int, slopes: np.ndarray, shifts: np.ndarray, decisions: np.ndarray
) -> np.ndarray:
    """Platt's chance for each pair of classes, coupled."""
    from paribus.models.sklearn.pairwise_coupling import couple  # loads numba

    chances = np.clip(expit(-(decisions * slopes + shifts)), _LEAST_CHANCE, 1 - _LEAST_CHANCE)
    return couple(chances, n_classes)
