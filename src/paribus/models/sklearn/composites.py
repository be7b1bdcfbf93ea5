"""Views of pipelines and of regressors with a transformed target, built on the views of their parts."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from paribus import models
from paribus.models import opaque
from paribus.models.dependencies import Dependencies
from paribus.models.links import IDENTITY, Link
from paribus.models.model import Model, Predict
from paribus.models.predictions import Checked
from paribus.models.sklearn.columnwise import (
    Flow,
    Levels,
    exact_name,
    flatten,
    follow,
    may_write,
    present_levels,
)
from paribus.models.structure import Opaque, Prepared, Step

# Besides the column-wise steps, these are pure functions once fitted.
_PURE_MIXERS = {"Normalizer", "PCA", "PolynomialFeatures", "RBFSampler", "TruncatedSVD"}


def view_pipeline(pipeline: Any) -> Model:
    *steps, last = [step for _, step in pipeline.steps]
    while exact_name(last) == "Pipeline":
        *inner, last = [step for _, step in last.steps]
        steps += inner
    if last is None or isinstance(last, str):
        raise TypeError(f"model is a Pipeline that ends in {last!r}. Its last step must be an estimator.")
    steps, final = flatten(steps), models.view(last)
    whole = _behind(steps, final)
    if whole.n_columns is None:
        return whole

    flow, n_followed = Flow.start(whole.n_columns), 0
    levels: Levels = {}
    while n_followed < len(steps) and (after := follow(steps[n_followed], flow, levels)) is not None:
        flow, n_followed = after, n_followed + 1
    followed, mixing = steps[:n_followed], steps[n_followed:]
    rest = _behind(mixing, final) if mixing else final
    if mixing:
        pure = final.thread_safe and all(map(_is_pure, mixing))
        whole, rest = replace(whole, thread_safe=pure), replace(rest, thread_safe=pure)
    else:
        whole = replace(whole, thread_safe=final.thread_safe, absent_is_missing=final.absent_is_missing)
    if rest.n_columns not in (None, len(flow.sources)):  # a step has changed since this was written
        return whole

    passed = {j: int(flow.sources[j]) for j in np.flatnonzero(flow.intact).tolist()}
    categorical = frozenset(levels) | {passed[j] for j in rest.categorical if j in passed}
    whole = replace(whole, categorical=categorical, levels=partial(_levels, levels, rest, passed))
    if mixing and not followed:
        return whole
    step = Step("steps", partial(_apply, _transforms(followed)))
    return replace(whole, structure=Prepared(step, Dependencies.one_each(flow.sources), rest))


def view_transformed_target(model: Any) -> Model:
    inner = models.view(model.regressor_)
    found = _with_inverse(inner, model.transformer_)
    return replace(found, name=f"{type(model).__name__}({inner.name})", response=Checked(model.predict))


def _behind(steps: list[Any], final: Model) -> Model:
    """The plain view of some transformers followed by a model."""
    name = f"Pipeline({', '.join([*(type(step).__name__ for step in steps), final.name])})"
    if not steps:
        return replace(final, name=name, structure=Opaque())
    transforms = _transforms(steps)
    found = Model(
        name,
        _chained(transforms, final.response),
        final.quantity,
        final.margin and _chained(transforms, final.margin),
        final.link,
        final.outputs,
        final.classes,
        precision=final.precision,
        base_score=final.base_score,
        objective=final.objective,
        decide=final.decide,
    )
    return opaque.with_columns(found, steps[0])


def _transforms(steps: list[Any]) -> list[Callable[[Any], Any]]:
    transforms = [step.transform for step in steps]
    return [deepcopy, *transforms] if any(map(may_write, steps)) else transforms


def _chained(transforms: Sequence[Callable[[Any], Any]], predict: Predict) -> Predict:
    return Checked(partial(_apply, [*transforms, _with_shape, predict, np.transpose]))


def _apply(functions: Sequence[Callable[[Any], Any]], table: Any) -> Any:
    for function in functions:
        table = function(table)
    return table


def _with_shape(table: Any) -> Any:
    return table if hasattr(table, "shape") else np.asarray(table)


def _is_pure(step: Any) -> bool:
    if exact_name(step) in _PURE_MIXERS:
        return True
    return hasattr(step, "n_features_in_") and follow(step, Flow.start(step.n_features_in_), {}) is not None


def _levels(encoded: Levels, rest: Model, passed: Mapping[int, int]) -> dict[int, tuple[Hashable, ...]]:
    return {passed[j]: known for j, known in rest.levels().items() if j in passed} | present_levels(encoded)


def _with_inverse(inner: Model, transformer: Any) -> Model:
    """The view of `inner` followed by the transformer's inverse, which joins its link."""
    margin, link = inner.margin or inner.response, inner.link
    if link is None:
        inner, margin, link = replace(inner, structure=Opaque()), inner.response, IDENTITY
    is_function = exact_name(transformer) == "FunctionTransformer" and not transformer.inv_kw_args
    if not (is_function and transformer.inverse_func is None):
        if is_function and transformer.inverse_func is np.exp and link.kind == "identity":
            link = Link("exp", link.factor)
        else:
            link = Link("custom", function=partial(_invert, link, transformer))
    structure = inner.structure
    if isinstance(structure, Prepared):
        structure = replace(structure, inner=_with_inverse(structure.inner, transformer))
    return replace(
        inner,
        response=Checked(partial(_apply, [margin, link, np.transpose])),
        margin=margin,
        link=link,
        thread_safe=inner.thread_safe and _is_pure_inverse(transformer),
        structure=structure,
    )


def _is_pure_inverse(transformer: Any) -> bool:
    return _is_pure(transformer) and isinstance(getattr(transformer, "inverse_func", None), np.ufunc | None)


def _invert(link: Link, transformer: Any, margins: np.ndarray) -> np.ndarray:
    # A copy, because a scaler may work in place.
    inverted = transformer.inverse_transform(link(margins).T.copy())
    return np.asarray(inverted, np.float64).reshape(margins.shape[1], -1).T
