"""The results of statsmodels' `fit`."""

import re
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtr
from statsmodels.base.model import Model as Unfitted

from paribus.models import encoding, opaque
from paribus.models.links import IDENTITY, Link
from paribus.models.model import Model
from paribus.models.predictions import Checked

_FAMILY_LINKS = {"Identity": IDENTITY, "Log": Link("exp"), "Logit": Link("sigmoid")}
_DISCRETE_LINKS: dict[str | None, Link] = {
    **dict.fromkeys(["GeneralizedPoisson", "NegativeBinomial", "NegativeBinomialP", "Poisson"], Link("exp")),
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
    kind, has_formula = opaque.stock_name(model, "statsmodels"), hasattr(model, "formula")
    predict = partial(_predict, results, has_formula)
    found = Model(type(model).__name__, Checked(predict))
    link = _DISCRETE_LINKS.get(kind)
    if kind in ("GLM", "GEE"):
        own = model.family.link
        link = _FAMILY_LINKS.get(type(own).__name__) or Link("custom", function=own.inverse)
    if link is not None:
        found = replace(found, margin=Checked(partial(predict, which="linear")), link=link)
    if kind in ("Logit", "Probit") or type(getattr(model, "family", None)).__name__ == "Binomial":
        found = replace(found, quantity="probability", outputs=(1,), classes=(0, 1))
    if kind in ("MNLogit", "OrderedModel"):
        found = _with_classes(found, model, kind)
    if has_formula:
        return _with_formula_columns(found, model)
    design = model.data.orig_exog
    if isinstance(design, pd.DataFrame):
        return replace(found, columns=opaque.labels(design.columns), n_columns=design.shape[1])
    return replace(found, n_columns=None if model.exog is None else model.exog.shape[1])


def _with_classes(found: Model, model: Any, kind: str) -> Model:
    classes = opaque.labels(model._ynames_map.values() if kind == "MNLogit" else model.labels)
    response = Checked(partial(_transposed, found.response), positive=True)
    outputs = opaque.outputs_of(classes)
    return replace(found, response=response, quantity="probability", outputs=outputs, classes=classes)


def _transposed(predict: Any, table: Any) -> np.ndarray:
    return predict(table).T


def _with_formula_columns(found: Model, model: Any) -> Model:
    """The columns of the training frame that the right-hand side of the formula names."""
    frame = model.data.frame
    design = getattr(model.data, "model_spec", None) or getattr(model.data, "design_info", None)
    factors = getattr(design, "factor_infos", None)  # patsy's account of the terms
    if factors is None or not isinstance(frame, pd.DataFrame):
        return found
    used = {word for factor in factors for word in _words(factor.name())}
    columns = tuple(name for name in frame.columns if name in used)
    levels: dict[int, tuple[Hashable, ...]] = {}
    for factor, info in factors.items():
        # A column on its own, or as the first argument of C; either may be quoted with Q.
        direct = re.fullmatch(r"""(?:C\()?(?:Q\(['"](.*?)['"]\)|(\w+))(?:\)|,.*\))?""", factor.name())
        if info.type == "categorical" and direct and (name := direct[1] or direct[2]) in columns:
            levels[columns.index(name)] = opaque.labels(info.categories)
    if not columns:
        return found
    return replace(
        found,
        columns=columns,
        n_columns=len(columns),
        categorical=frozenset(levels),
        levels=partial(dict, levels),
    )


def _words(code: str) -> list[str]:
    """The names in a term: those quoted with Q, and the identifiers that are not called or attributes."""
    found = re.findall(r"""Q\((['"])(.*?)\1\)|(['"]).*?\3|(?<![.\w])(\w+)\b(?!\(|=[^=])""", code)
    return [quoted or bare for _, quoted, _, bare in found]


def _predict(results: Any, has_formula: bool, table: Any, **options: Any) -> Any:
    if not has_formula:
        values = encoding.numbers(table, np.float64)
        return results.predict(values.toarray() if sparse.issparse(values) else values, **options)
    if nw.dependencies.is_pyarrow_table(table):
        table = table.to_pandas()
    if isinstance(table, pd.DataFrame):
        # Rows with gaps are dropped and put back by label, which fails if labels repeat.
        return results.predict(table.reset_index(drop=True), **options)
    if not nw.dependencies.is_into_dataframe(table):
        raise TypeError(
            f"X is a {type(table).__name__}, but a formula needs named columns. Pass a data frame."
        )
    columns = nw.from_native(table, eager_only=True).iter_columns()
    return results.predict(pd.DataFrame({column.name: column.to_numpy() for column in columns}), **options)
