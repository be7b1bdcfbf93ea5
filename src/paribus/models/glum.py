"""glum's generalised linear models, with or without a formula."""

from collections.abc import Hashable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from paribus.models import opaque
from paribus.models.ancestry import stock_name
from paribus.models.compose import pipe
from paribus.models.forest import Unreadable
from paribus.models.formulas import Formula, names_by_factor
from paribus.models.links import Link, named_link
from paribus.models.model import Model
from paribus.models.predictions import Checked, as_pandas
from paribus.models.structure import Opaque
from paribus.models.terms import Factor, LevelCodes, Term, Terms, powers


def view(model: Any) -> Model:
    if not hasattr(model, "coef_"):
        raise opaque.not_fitted(model)
    precision = 1e-5 if model.coef_.dtype == np.float32 else 1e-9
    found = Model(type(model).__name__, Checked(pipe(as_pandas, model.predict)), precision=precision)
    formula = None
    columns: tuple[Hashable, ...]
    if hasattr(model, "X_model_spec_"):
        formula = Formula(partial(getattr, model, "X_model_spec_"), dict.fromkeys(_formula_columns(model)))
        columns, levels = formula.columns, formula.levels()
        # Its formulas keep the levels of a column of numbers as text.
        found = replace(found, categorical=frozenset(levels))
    else:
        columns = _frame_columns(model)
        known = getattr(model, "_categorical_levels_", {})
        levels = {columns.index(name): opaque.labels(values) for name, values in known.items()}
        found = replace(found, categorical=frozenset(levels), levels=partial(dict, levels))
    found = replace(found, columns=columns or None, n_columns=len(columns) or len(model.coef_))
    if stock_name(model, "glum") is None:
        return found
    own = model.link_instance
    link = named_link(own) or Link("custom", function=partial(_inverse, own))
    found = replace(found, margin=Checked(pipe(as_pandas, model.linear_predictor)), link=link)
    if type(model.family_instance).__name__ == "BinomialDistribution":
        found = replace(found, quantity="probability", outputs=(1,), classes=(0, 1))
    coefficients, intercept = np.asarray(model.coef_, np.float64), np.array([model.intercept_], np.float64)
    try:
        if formula is not None:
            return replace(found, structure=formula.terms(coefficients[:, None], intercept))
        if not levels and len(columns) in (0, len(coefficients)):
            return replace(found, structure=Terms(intercept, coefficients[None]))
        return replace(found, structure=Terms(intercept, terms=_column_terms(model, columns, coefficients)))
    except Unreadable as refusal:
        return replace(found, structure=Opaque(str(refusal)))


def coefficients_and_covariance(model: Any) -> tuple[np.ndarray, np.ndarray, float]:
    """The intercept comes first, if any. The degrees of freedom are infinite, as glum's bands are normal."""
    if np.any(getattr(model, "alpha_", getattr(model, "alpha", None))) or model.alpha_search:
        raise ValueError("A penalised fit has no covariance that gives an honest band")
    if getattr(model, "covariance_matrix_", None) is None:
        raise ValueError(
            "model kept no covariance: glum keeps it with fit(..., store_covariance_matrix=True)"
        )
    coefficients = np.append(model.intercept_, model.coef_) if model.fit_intercept else model.coef_
    return np.asarray(coefficients, np.float64), np.asarray(model.covariance_matrix_, np.float64), np.inf


def with_coefficients(model: Any, coefficients: np.ndarray) -> Any:
    """A shallow copy that predicts with other coefficients."""
    moved = copy(model)
    moved.coef_ = coefficients[-len(model.coef_) :].astype(model.coef_.dtype)
    if model.fit_intercept:
        moved.intercept_ = coefficients[0]
    return moved


def _inverse(link: Any, margins: np.ndarray) -> np.ndarray:
    return link.inverse(margins[0])[None]


def _formula_columns(model: Any) -> list[str]:
    """The names in its formula, but for those of functions and modules."""
    spec = model.X_model_spec_
    elsewhere = {variable.root for variable in spec.variables if variable.source != "data"}
    names = (name for own in names_by_factor(spec).values() for name in sorted(own - elsewhere))
    return list(dict.fromkeys(names))


def _frame_columns(model: Any) -> tuple[Hashable, ...]:
    """Empty, if it was fitted to an array."""
    if hasattr(model, "_feature_dtypes_"):  # pandas alone, but with the columns that it ignored too
        return tuple(model._feature_dtypes_)
    return tuple(dict.fromkeys(model.term_names_)) if hasattr(model, "_categorical_levels_") else ()


def _column_terms(model: Any, columns: tuple[Hashable, ...], coefficients: np.ndarray) -> tuple[Term, ...]:
    owners, terms = np.array(list(map(str, model.term_names_))), []
    for position, name in enumerate(columns):
        own = coefficients[owners == str(name)]
        if (levels := model._categorical_levels_.get(name)) is not None:
            # A place for each level, and a last one for missing; those that have no coefficient add nothing.
            table = np.zeros(len(levels) + 1)
            table[int(model.drop_first) :][: len(own)] = own
            has_place = model.cat_missing_method == "zero" or model.has_missing_category_[name]
            codes = LevelCodes(levels, missing=len(levels) if has_place else -1)
            terms.append(Term.of([Factor((position,), codes, len(table), "levels")], table))
        elif len(own):
            terms.append(Term.of([Factor((position,), partial(powers, 1), 1)], own))
    return tuple(terms)
