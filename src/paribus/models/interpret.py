"""interpret's explainable boosting machines: a table of scores for each column or set of columns."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from paribus.data.columns import Column
from paribus.models import opaque
from paribus.models.ancestry import class_names, stock_name
from paribus.models.links import LINKS, Link
from paribus.models.model import Model
from paribus.models.predictions import Checked
from paribus.models.terms import Encode, Factor, OnDistinct, Term, Terms

_LINKS = {**LINKS, "mlogit": Link("softmax")}


def view(model: Any) -> Model:
    name = stock_name(model, "interpret")
    if name is None or class_names(model).isdisjoint(["EBMModel", "BaseEBM"]):
        return opaque.view(model)
    if not hasattr(model, "term_scores_"):
        raise opaque.not_fitted(model)
    found = opaque.view(model)
    # It takes columns by the text of their names, and makes names up for those of an array.
    if all(own == f"feature_{position:04}" for position, own in enumerate(model.feature_names_in_)):
        found = replace(found, columns=None)
    kinds = enumerate(model.feature_types_in_)
    found = replace(
        found, spell=str, categorical=frozenset(j for j, kind in kinds if kind in ("nominal", "ordinal"))
    )
    if model.link_ not in _LINKS:
        return found
    margin = found.margin or Checked(model._predict_score)
    return replace(found, margin=margin, link=_LINKS[model.link_], structure=_read(model))


def _read(model: Any) -> Terms:
    @cache
    def factor(position: int, resolution: int, width: int) -> Factor:
        bins = model.bins_[position][resolution]
        encode: Encode = partial(_bins, model.feature_types_in_[position], bins, width)
        if isinstance(bins, dict):
            return Factor((position,), OnDistinct(encode), width, "levels")
        return Factor((position,), encode, width, "bins")

    terms = []
    for positions, scores in zip(model.term_features_, model.term_scores_, strict=True):
        # Terms of more columns have coarser bins, where a column has any.
        resolutions = [min(len(model.bins_[position]), len(positions)) - 1 for position in positions]
        terms.append(Term.of(list(map(factor, positions, resolutions, scores.shape)), scores))
    return Terms(np.array(model.intercept_, np.float64, ndmin=1), terms=tuple(terms))


def _bins(kind: str, bins: Any, width: int, columns: Sequence[Column]) -> np.ndarray:
    """By its own rules for values. The first bin is for missing, and the last for what it never saw."""
    from interpret.glassbox._ebm._bin import eval_terms

    values = columns[0].values()
    ((found,),) = eval_terms(values[:, None], len(values), ["column"], [kind], [[bins]], [(0,)])
    return np.where(found < 0, width - 1, found)
