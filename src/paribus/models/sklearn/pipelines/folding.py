"""Folding a pipeline's last steps into the coefficients of the linear model or network behind them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import sparse

from paribus.models import compose, opaque
from paribus.models.model import Model
from paribus.models.sklearn.estimators import precision_of
from paribus.models.sklearn.pipelines.sklearn_steps import SELECTORS, exact_name
from paribus.models.structure import Step
from paribus.models.terms import Factor, Layers, Term, Terms, powers

_PROJECTIONS = {
    "FastICA",
    "GaussianRandomProjection",
    "IncrementalPCA",
    "PCA",
    "SparseRandomProjection",
    "TruncatedSVD",
}
_SCALERS = {"MaxAbsScaler", "MinMaxScaler", "RobustScaler", "StandardScaler"}
# A centre this many scales from zero costs four digits once it is part of the intercept.
_FARTHEST_CENTRE = 1e4


def fold_steps(steps: Sequence[Any], inner: Model) -> tuple[list[Any], Model]:
    """The steps that stay in front, and the view of the others followed by `inner`.

    A column-wise step costs little where it is, and rounds there as the model does. It is folded only to
    reach a step that mixes columns, or, if it is a float64 scaler, into a network.
    """
    kept, best = list(steps), inner
    for number in reversed(range(len(steps))):
        if (folded := fold(steps[number], inner)) is None:
            break
        inner = folded
        name = exact_name(steps[number])
        is_network = isinstance(folded.structure, Terms) and isinstance(folded.structure.head, Layers)
        mixes_columns = name not in _SCALERS | SELECTORS
        if mixes_columns or (name in _SCALERS and is_network and folded.precision <= 1e-9):
            kept, best = list(steps[:number]), folded
    return kept, best


def fold(step: Any, inner: Model) -> Model | None:
    """The view of a step followed by a model, if together they are a sum of terms."""
    after, name = inner.structure, exact_name(step)
    if not isinstance(after, Terms) or after.coefficients is None or after.terms:
        return None
    if name == "PolynomialFeatures" and after.head is None:
        structure = _monomials(step.powers_, after.coefficients, after.intercept)
    elif (affine := _input_coefficients(step, name, after.coefficients)) is not None:
        structure = replace(after, coefficients=affine[0], intercept=after.intercept + affine[1])
    else:
        return None
    behind = compose.prefixed(Step(type(step).__name__, step.transform), None, inner)
    folded = replace(behind, structure=structure, precision=max(inner.precision, precision_of(step)))
    return opaque.with_columns(folded, step)


def _input_coefficients(
    step: Any, name: str | None, coefficients: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """From coefficients of an affine step's outputs to those of its inputs, and what the intercept gains."""
    centre = np.zeros(getattr(step, "n_features_in_", 0))
    if name in _PROJECTIONS:
        if name in ("PCA", "IncrementalPCA") and step.whiten:
            spread = np.sqrt(step.explained_variance_)
            coefficients = coefficients / np.maximum(spread, np.finfo(spread.dtype).eps)
        components = step.components_
        coefficients = (
            (components.T @ coefficients.T).T if sparse.issparse(components) else coefficients @ components
        )
        if getattr(step, "mean_", None) is not None:
            centre = step.mean_
    elif name in _SCALERS and not getattr(step, "clip", False):
        centre, scale = _centre_and_scale(step, name)
        if not np.all(np.abs(centre) <= _FARTHEST_CENTRE * scale):
            return None
        coefficients = coefficients / scale
    elif name in SELECTORS:
        selected, coefficients = coefficients, np.zeros((len(coefficients), len(centre)))
        coefficients[:, step.get_support()] = selected
    else:
        return None
    return coefficients, -coefficients @ centre


def _centre_and_scale(step: Any, name: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Of ``(x - centre) / scale``."""
    if name == "MinMaxScaler":
        return -step.min_ / step.scale_, 1 / step.scale_
    centre = step.mean_ if getattr(step, "with_mean", False) else getattr(step, "center_", None)
    zeros = np.zeros(step.n_features_in_)
    return zeros if centre is None else centre, zeros + 1 if step.scale_ is None else step.scale_


def _monomials(exponents: np.ndarray, coefficients: np.ndarray, intercept: np.ndarray) -> Terms:
    """One term for each set of columns, from the exponents (monomials, columns) and their coefficients."""
    by_columns: dict[tuple[int, ...], list[int]] = {}
    for monomial, of_columns in enumerate(exponents):
        by_columns.setdefault(tuple(np.flatnonzero(of_columns).tolist()), []).append(monomial)
    intercept = intercept + coefficients[:, by_columns.pop((), [])].sum(axis=1)

    @cache
    def factor(column: int, highest: int) -> Factor:
        return Factor((column,), partial(powers, highest), highest)

    terms = []
    for columns, monomials in by_columns.items():
        own = exponents[monomials][:, columns]
        highest = own.max(axis=0).tolist()
        table = np.zeros((*highest, len(intercept)))
        table[tuple(own.T - 1)] = coefficients[:, monomials].T
        terms.append(Term(tuple(map(factor, columns, highest)), table))
    return Terms(intercept, terms=tuple(terms))
