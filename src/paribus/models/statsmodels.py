"""The results of statsmodels' `fit`."""

import re
from collections.abc import Hashable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtr
from statsmodels.base.model import Model as Unfitted

from paribus.models import encoding, opaque
from paribus.models.ancestry import class_names, stock_name
from paribus.models.compose import pipe
from paribus.models.forest import Unreadable
from paribus.models.formulas import Formula
from paribus.models.links import IDENTITY, Link, named_link
from paribus.models.model import Model
from paribus.models.predictions import Checked, as_pandas
from paribus.models.structure import Opaque
from paribus.models.terms import Head, Terms

_LINEAR = {"GLS", "GLSAR", "MixedLM", "OLS", "QuantReg", "RLM", "WLS"}
_ZERO_INFLATED = {"ZeroInflatedGeneralizedPoisson", "ZeroInflatedNegativeBinomialP", "ZeroInflatedPoisson"}
_COUNTS = {"GeneralizedPoisson", "NegativeBinomial", "NegativeBinomialP", "Poisson", *_ZERO_INFLATED}
_MULTICLASS = {"MNLogit", "OrderedModel"}
_LINKS: dict[str | None, Link] = {
    **dict.fromkeys(_LINEAR, IDENTITY),
    **dict.fromkeys(_COUNTS, Link("exp")),
    "Logit": Link("sigmoid"),
    "Probit": Link("custom", function=ndtr),
}


def view(results: Any) -> Model:
    if isinstance(results, Unfitted):
        raise ValueError(
            f"model is a {type(results).__name__} that is not fitted. Pass what its fit() returns."
        )
    model = getattr(results, "model", None)
    if not isinstance(model, Unfitted):
        return opaque.view(results)
    kind = stock_name(model, "statsmodels")
    _refuse_unless_row_wise(model, kind)
    found = _with_scales(results, kind)
    formula = _formula_of(model)
    if formula is not None:
        levels = formula.levels()
        found = replace(found, categorical=frozenset(levels), levels=partial(dict, levels))
        found = replace(found, columns=formula.columns, n_columns=len(formula.columns))
    elif not hasattr(model, "formula") and model.exog is not None:
        design = model.data.orig_exog
        columns = opaque.labels(design.columns) if isinstance(design, pd.DataFrame) else None
        found = replace(found, columns=columns, n_columns=model.exog.shape[1])
    if (found.margin is None and kind not in _MULTICLASS) or stock_name(results, "statsmodels") is None:
        return found
    try:
        return replace(found, structure=_read(results, kind, formula))
    except Unreadable as refusal:
        return replace(found, structure=Opaque(str(refusal)), foreign=True)


def coefficients_and_covariance(results: Any) -> tuple[np.ndarray, np.ndarray, float]:
    """The parameters as one vector, their covariance, and the degrees of freedom of its t distribution."""
    if "Regularized" in type(results).__name__ or type(results).__name__.startswith("L1"):
        raise ValueError("A penalised fit has no covariance that gives an honest band")
    freedom = getattr(results, "df_resid_inference", None) or results.df_resid
    parameters = np.asarray(results.params, np.float64).ravel(order="F")
    return parameters, np.asarray(results.cov_params()), float(freedom) if results.use_t else np.inf


def with_coefficients(results: Any, parameters: np.ndarray) -> Any:
    """A shallow copy that predicts with other parameters."""
    moved = copy(getattr(results, "_results", results))
    moved.params = parameters.reshape(np.shape(results.params), order="F")
    return moved


def _refuse_unless_row_wise(model: Any, kind: str | None) -> None:
    name = type(model).__name__
    if "TimeSeriesModel" in class_names(model):
        raise ValueError(
            f"model is a {name}, which forecasts from dates and its own past, not from a row of X. For the "
            "effect of its exogenous columns, pass a function of a row, such as "
            "lambda X: X @ results.params[X.columns]."
        )
    if kind in _ZERO_INFLATED and np.ptp(np.asarray(model.exog_infl), axis=0).any():
        raise ValueError(
            f"model is a {name} whose inflation has columns of its own, which it cannot find in X. Pass a "
            "function, such as pb.declare(lambda X: results.predict(X[counted], exog_infl=X[inflating]), "
            "link='log')."
        )


def _with_scales(results: Any, kind: str | None) -> Model:
    """The view of its response and margin, with what its outputs are."""
    model = results.model
    predict = partial(_predict, results, hasattr(model, "formula"))
    if kind in _ZERO_INFLATED:
        predict = partial(_predict_inflated, predict, np.asarray(model.exog_infl)[:1])
    found = Model(
        type(model).__name__,
        Checked(predict),
        precision=1e-5 if np.asarray(results.params).dtype == np.float32 else 1e-9,
        trained_with_offset=any(np.any(getattr(model, name, None)) for name in ("offset", "exposure")),
    )
    if kind in _MULTICLASS:
        classes = _multinomial_classes(model) if kind == "MNLogit" else opaque.labels(model.labels)
        outputs = opaque.outputs_of(classes)
        response = Checked(predict, positive=True)
        return replace(found, response=response, quantity="probability", outputs=outputs, classes=classes)
    link = _LINKS.get(kind)
    if kind in ("GLM", "GEE", "BetaModel"):
        own = model.link if kind == "BetaModel" else model.family.link
        link = named_link(own) or Link("custom", function=own.inverse)
    if kind in _LINEAR:
        found = replace(found, margin=found.response)
    elif kind in _ZERO_INFLATED:  # its own linear predictor leaves out the inflation
        found = replace(found, margin=Checked(pipe(predict, np.log)), link=link)
    elif link is not None:
        found = replace(found, margin=Checked(partial(predict, which="linear")), link=link)
    if kind in ("Logit", "Probit") or type(getattr(model, "family", None)).__name__ == "Binomial":
        classes = _binomial_classes(model)
        found = replace(found, quantity="probability", outputs=classes[1:], classes=classes)
    return found


def _read(results: Any, kind: str | None, formula: Formula | None) -> Terms:
    model, parameters = results.model, np.asarray(results.params, np.float64)
    if hasattr(model, "formula") and formula is None:
        raise Unreadable("the columns of its formula are not known")
    width = _design_width(results, kind)
    coefficients, intercept, head = parameters[:width, None], np.zeros(1), None
    if kind in _ZERO_INFLATED:
        inflation, coefficients = parameters[: model.k_inflate], parameters[model.k_inflate :][:width, None]
        intercept = np.log1p(-model.model_infl.predict(inflation, np.asarray(model.exog_infl)[:1]))
    elif kind in _MULTICLASS:
        coefficients, head = _class_sums(model, kind, parameters, width)
        intercept = np.zeros(coefficients.shape[1])
    if formula is None:
        return Terms(intercept, coefficients.T, head=head)
    return replace(formula.terms(coefficients, intercept), head=head)


def _design_width(results: Any, kind: str | None) -> int:
    """From the parameters, since `remove_data` may have dropped the design itself."""
    model = results.model
    if kind == "MixedLM":
        return model.k_fe
    if kind in _ZERO_INFLATED:
        return len(results.params) - model.k_inflate - model.model_main.k_extra
    if kind == "BetaModel":
        return len(results.params) - model.exog_precision.shape[1]
    if kind == "OrderedModel":
        return model.k_vars
    return len(results.params) - getattr(model, "k_extra", 0)


def _class_sums(model: Any, kind: str | None, parameters: np.ndarray, width: int) -> tuple[np.ndarray, Head]:
    """The coefficients (design columns, sums), and the function from their sums to the probabilities."""
    if kind == "OrderedModel":
        thresholds = model.transform_threshold_params(parameters)
        return parameters[:width, None], partial(_ordinal_probabilities, model.distr, thresholds)
    if parameters.shape[1] == 1:
        return parameters, Link("sigmoid")
    return np.column_stack([np.zeros(width), parameters]), Link("softmax")


def _ordinal_probabilities(distribution: Any, thresholds: np.ndarray, sums: np.ndarray) -> np.ndarray:
    chances = np.diff(distribution.cdf(thresholds[:, None] - sums), axis=0)
    return chances[1:] if len(chances) == 2 else chances


def _binomial_classes(model: Any) -> tuple[Hashable, ...]:
    """Failure, then success. A formula makes two columns of text or flags, and the first is the success."""
    levels = _dummy_levels(model)
    return levels[::-1] if levels is not None and len(levels) == 2 else (0, 1)


def _multinomial_classes(model: Any) -> tuple[Hashable, ...]:
    target = np.asarray(model.data.orig_endog)
    if target.ndim == 0 or target.size > len(target):  # removed, or already a column for each class
        return _dummy_levels(model) or opaque.labels(model._ynames_map.values())
    # It names its classes by their text.
    by_text = {str(value): value for value in opaque.labels(pd.unique(target.ravel()))}
    labels = (by_text.get(str(name), name) for name in model._ynames_map.values())
    return tuple(int(label) if isinstance(label, float) and label.is_integer() else label for label in labels)


def _dummy_levels(model: Any) -> tuple[Hashable, ...] | None:
    """The target's own values, where a formula made a column such as "y[yes]" of each."""
    if not hasattr(model, "formula") or not isinstance(names := model.endog_names, list):
        return None
    matches = [match for name in names if (match := re.fullmatch(r"(.+?)\[(?:T\.)?(.*)\]", str(name)))]
    if len(matches) < max(len(names), 2):
        return None
    frame = _formula_frame(model)
    values: list[Any] = [False, True]
    for name in frame.columns:
        if str(name) in matches[0].string:
            values += frame[name].drop_duplicates().tolist()
    by_text = {str(value): value for value in values}
    return tuple(by_text.get(match[2], match[2]) for match in matches)


def _formula_frame(model: Any) -> pd.DataFrame:
    """The table that a formula was fitted to, which may have been a dictionary or another library's frame."""
    return pd.DataFrame(as_pandas(getattr(model.data, "frame", None)))


def _formula_of(model: Any) -> Formula | None:
    if not hasattr(model, "formula") or _spec_of(model) is None:
        return None
    formula = Formula(partial(_spec_of, model), _formula_frame(model).dtypes.to_dict())
    return formula if formula.columns else None


def _spec_of(model: Any) -> Any:
    """statsmodels 0.15 renamed it, and some models keep one of their own."""
    found = (
        getattr(owner, name, None) for name in ("model_spec", "design_info") for owner in (model, model.data)
    )
    return next((spec for spec in found if spec is not None), None)


def _predict_inflated(predict: Any, constants: np.ndarray, table: Any) -> Any:
    return predict(table, exog_infl=np.repeat(constants, table.shape[0], axis=0))


def _predict(results: Any, has_formula: bool, table: Any, **options: Any) -> Any:
    if not has_formula:
        values = encoding.numbers(table, np.float64)
        return results.predict(values.toarray() if sparse.issparse(values) else values, **options)
    frame = as_pandas(table)
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(
            f"X is a {type(table).__name__}, but a formula needs named columns. Pass a data frame."
        )
    # Rows with gaps are dropped and put back by label, which fails if labels repeat.
    if not frame.index.is_unique and frame.isna().any(axis=None):
        frame = frame.reset_index(drop=True)
    return results.predict(frame, **options)
