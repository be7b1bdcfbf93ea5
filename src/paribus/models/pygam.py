"""pyGAM's generalised additive models."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from paribus.data.columns import Column
from paribus.models import encoding, opaque
from paribus.models.ancestry import stock_name
from paribus.models.links import Link, named_link
from paribus.models.model import Model
from paribus.models.predictions import Checked
from paribus.models.terms import Factor, OnDistinct, Term, Terms, as_numbers, powers


def view(model: Any) -> Model:
    if not hasattr(model, "predict_mu") or stock_name(model, "pygam") is None:
        return opaque.view(model)
    if not model._is_fitted:
        raise opaque.not_fitted(model)
    link = named_link(model.link)
    trials = getattr(model.distribution, "levels", 1)
    if link is None or trials != 1:
        link = Link("custom", function=partial(model.link.mu, dist=model.distribution))
    factors = (own for term in model.terms if not term.isintercept for own in _marginals(term))
    found = Model(
        type(model).__name__,
        Checked(partial(_on_numbers, model.predict_mu)),
        margin=Checked(partial(_on_numbers, model._linear_predictor)),
        link=link,
        structure=_read(model),
        n_columns=model.statistics_["m_features"],
        categorical=frozenset(own.feature for own in factors if own.dtype == "categorical"),
    )
    if type(model.distribution).__name__ == "BinomialDist" and trials == 1:
        return replace(found, quantity="probability", outputs=(1,), classes=(0, 1))
    return found


def _on_numbers(predict: Any, table: Any) -> np.ndarray:
    return predict(encoding.numbers(table, np.float64))


def _marginals(term: Any) -> list[Any]:
    """The one-column terms of a tensor product, or else the term itself."""
    return list(term._terms) if term.istensor else [term]


def _read(model: Any) -> Terms:
    intercept, terms = np.zeros(1), []
    for number, term in enumerate(model.terms):
        coefficients = model.coef_[model.terms.get_coef_indices(number)]
        if term.isintercept:
            intercept += coefficients
            continue
        factors = [
            Factor((own.feature,), OnDistinct(partial(_basis, _alone(own))), own.n_coefs)
            for own in _marginals(term)
        ]
        multipliers = [
            getattr(own, "by", None) for own in ([term, *term._terms] if term.istensor else [term])
        ]
        factors += [Factor((by,), partial(powers, 1), 1) for by in multipliers if by is not None]
        terms.append(Term.of(factors, coefficients))
    return Terms(intercept, terms=tuple(terms))


def _alone(term: Any) -> Any:
    """A copy that takes its column as the only one."""
    alone = copy(term)
    alone.feature, alone.by = 0, None
    return alone


def _basis(term: Any, columns: Sequence[Column]) -> np.ndarray:
    values = as_numbers(columns[0])
    valid = np.isfinite(values)
    if term.dtype == "categorical":
        valid &= (term.edge_knots_[0] <= values) & (values <= term.edge_knots_[-1])
    basis = term.build_columns(np.where(valid, values, term.edge_knots_[0])[:, None]).toarray().T
    return np.where(valid, basis, np.nan)
