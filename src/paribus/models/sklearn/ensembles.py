"""Views of the ensembles whose members may be any estimators: each is a function of its members' views."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
from scipy import sparse

from paribus import models
from paribus.models import combiners, compose, opaque
from paribus.models.decisions import top_class, top_score
from paribus.models.estimator_methods import shares_as_classes, view_method
from paribus.models.links import IDENTITY
from paribus.models.model import Model
from paribus.models.structure import Combined, Opaque, Step, Trees, TwoScales, parts
from paribus.models.terms import Terms

# A tree model that takes another's predictions runs three times, to find rows within rounding of a split.
# In a chain that cost multiplies.
_MOST_CHAINED_TREES = 2


def _view_ensemble(model: Any, structure: Combined, margins: Combined | None = None) -> Model:
    """`structure` gives its response, and `margins` its decision function if it has one besides."""
    members = structure.members
    names = ", ".join(dict.fromkeys(member.name for member in members))
    found = replace(opaque.view(model), name=f"{type(model).__name__}({names})")
    found = compose.wrapper(found, structure, members)
    if found.classes is not None:
        found = replace(found, decide=top_score if found.quantity == "score" else top_class)
    if found.margin is None:
        return found
    response = replace(found, margin=None, link=IDENTITY)
    return replace(found, structure=TwoScales(response, margins or Opaque()))


def _with_shared_objective(found: Model, members: Sequence[Model]) -> Model:
    return replace(found, objective=compose.shared([member.objective for member in members]))


def view_voting(model: Any) -> Model:
    weights = model._weights_not_none
    if getattr(model, "voting", None) != "hard":
        method = "predict_proba" if hasattr(model, "classes_") else "predict"
        members = [view_method(estimator, method) for estimator in model.estimators_]
        return _with_shared_objective(_view_ensemble(model, compose.mean_of(members, weights)), members)
    votes = [compose.with_every_class(view_method(estimator, "predict")) for estimator in model.estimators_]
    weights = np.ones(len(votes)) if weights is None else weights
    return _view_ensemble(model, Combined(tuple(votes), partial(combiners.majority, weights)))


def view_stacking(model: Any) -> Model:
    if isinstance(getattr(model, "_label_encoder", None), list):
        return replace(opaque.view(model), structure=Opaque("it stacks classifiers of several labels"))
    methods = [method for method in model.stack_method_ if method != "drop"]
    members = tuple(map(_view_output, model.estimators_, methods))
    final = models.view(model.final_estimator_)
    if final.margin is None or final.link is None:
        margins = final.margin and _stacked(model, members, compose.on_link_scale(final))
        found = _view_ensemble(model, _stacked(model, members, final), margins)
    else:
        margins = _stacked(model, members, compose.on_link_scale(final))
        found = _view_ensemble(model, margins)
        if found.margin is not None:
            found = replace(found, link=final.link, structure=margins)
        elif final.link != IDENTITY:
            found = replace(found, structure=_stacked(model, members, final))
    precision, foreign = max(found.precision, final.precision), found.foreign or final.foreign
    return replace(
        found, decide=final.decide, objective=final.objective, precision=precision, foreign=foreign
    )


def _view_output(estimator: Any, method: str) -> Model:
    """What a wrapper takes from a member as columns for another model."""
    return shares_as_classes(view_method(estimator, method))


def _stacked(stacking: Any, members: tuple[Model, ...], final: Model) -> Combined:
    """The response of a model whose columns are the members' outputs, and then perhaps the table's own."""
    linear = final.structure.as_linear() if isinstance(final.structure, Terms) else None
    n_stacked = sum(stacking._n_feature_outs)
    if linear is None or final.link != IDENTITY:
        side: Literal["after"] | None = "after" if stacking.passthrough else None
        return Combined(members, final, jumps=_may_jump(final), passthrough=side, first_passed=n_stacked)
    weights, intercept = linear
    if stacking.passthrough:  # the final model's terms in the table's own columns are one more member
        weights, direct = np.hsplit(weights, [n_stacked])
        response = compose.pipe(compose.passthrough_columns, partial(np.matmul, direct))
        terms = Terms(np.zeros(len(direct)), np.ascontiguousarray(direct))
        members = (*members, Model(final.name, response, structure=terms, n_columns=direct.shape[1]))
        weights = np.hstack([weights, np.eye(len(direct))])
    return compose.affine_of(members, weights, intercept)


def _may_jump(model: Model) -> bool:
    return any(isinstance(part.structure, Trees | Opaque) or part.foreign for part in parts(model))


def view_multi_output(model: Any) -> Model:
    if not hasattr(model, "classes_"):
        members = [view_method(estimator, "predict") for estimator in model.estimators_]
        return _with_shared_objective(_view_ensemble(model, compose.side_by_side(members)), members)
    if hasattr(model, "predict_proba"):
        members = [compose.with_every_class(view_method(e, "predict_proba")) for e in model.estimators_]
    else:
        members = [_view_output(estimator, "predict") for estimator in model.estimators_]
    return _view_ensemble(model, compose.side_by_side(members))


def view_one_vs_rest(model: Any) -> Model:
    def members(method: str) -> list[Model]:
        return [view_method(estimator, method) for estimator in model.estimators_]

    margins = None
    if hasattr(model, "decision_function"):
        margins = compose.side_by_side(members("decision_function"))
    if not hasattr(model, "predict_proba"):
        found = opaque.view(model) if margins is None else _view_ensemble(model, margins)
    elif model.multilabel_ or len(model.estimators_) == 1:
        found = _view_ensemble(model, compose.side_by_side(members("predict_proba")), margins)
    else:
        found = _view_ensemble(
            model, Combined(tuple(members("predict_proba")), combiners.normalised), margins
        )
    return replace(found, decide=None)  # it prefers margins, and breaks ties its own way


def view_chain(model: Any) -> Model:
    """Each member takes the table's columns and then what the members before it predicted."""
    shown = next(m for m in ("predict_proba", "decision_function", "predict") if hasattr(model, m))
    passed = getattr(model, "chain_method_", "predict")
    passes_labels = passed == "predict" and hasattr(model, "classes_")
    members = [models.view(estimator) for estimator in model.estimators_]
    if not passes_labels and sum(map(_may_jump, members[1:])) > _MOST_CHAINED_TREES:
        reason = f"more than {_MOST_CHAINED_TREES} of its tree models take other models' predictions"
        return replace(opaque.view(model), structure=Opaque(reason))

    outputs = [_view_output(estimator, shown) for estimator in model.estimators_]
    rest = outputs[-1]  # the outputs from one member on, given that member's columns
    for number in reversed(range(len(members) - 1)):
        feed = _view_output(model.estimators_[number], passed)
        jumps = not passes_labels and _may_jump(members[number + 1])
        later = compose.combined(rest.name, Combined((feed,), rest, jumps=jumps, passthrough="before"))
        rest = compose.combined(outputs[number].name, compose.side_by_side([outputs[number], later]))
    in_order = partial(combiners.pick, np.argsort(model.order_))
    return _view_ensemble(
        model, Combined((_on_array(rest, range(model.n_features_in_)),), in_order, affine=True)
    )


def _on_array(member: Model, positions: Sequence[int], dtype: Any = None) -> Model:
    """These wrappers turn any table into an array before a member sees it."""
    step = Step("conversion to an array", partial(_as_array, list(positions), dtype))
    return replace(compose.on_columns(step, positions, member), foreign=False)


def _as_array(positions: list[int], dtype: Any, table: Any) -> Any:
    if sparse.issparse(table):
        return table.tocsr()[:, positions].astype(dtype or table.dtype)
    return np.asarray(table, dtype)[:, positions]


def view_bagging(model: Any) -> Model:
    def mean(view_member: Callable[[Any], Model]) -> Combined:
        subsets = zip(model.estimators_, model.estimators_features_, strict=True)
        return compose.mean_of([_on_array(view_member(member), columns) for member, columns in subsets])

    if not hasattr(model, "classes_"):
        structure = mean(partial(view_method, method="predict"))
        return _with_shared_objective(_view_ensemble(model, structure), structure.members)
    margins = None
    if hasattr(model, "decision_function"):
        margins = mean(partial(view_method, method="decision_function"))
    return _view_ensemble(model, mean(partial(_view_bagged_classifier, len(model.classes_))), margins)


def _view_bagged_classifier(n_classes: int, member: Any) -> Model:
    """A bagged classifier's probabilities or vote. Its classes are numbers, of which it may lack some."""
    found = view_method(member, "predict_proba" if hasattr(member, "predict_proba") else "predict")
    if len(member.classes_) == n_classes:
        return found
    places = np.eye(n_classes)[n_classes == 2 :, member.classes_]
    return compose.combined(found.name, compose.affine_of([compose.with_every_class(found)], places))


def view_boosting_from_model(model: Any, own: Model) -> Model:
    """Boosting whose trees add to the margin of an `init` model. `own` has its methods and link."""
    from_zero = copy(model)
    from_zero.init = from_zero.init_ = "zero"
    trees = compose.on_link_scale(models.view(from_zero))
    classifies = hasattr(model, "classes_")
    start = view_method(model.init_, "predict_proba" if classifies else "predict")
    start = _on_array(start, range(model.n_features_in_), np.float32)
    if classifies:
        start = compose.combined(start.name, Combined((start,), partial(_start_margins, model._loss.link)))
    structure = Combined((trees, start), partial(combiners.weighted_sum, (1.0, 1.0)), affine=True)
    # The init model is given float32, in which its products differ from one batch to another.
    return compose.with_members(replace(own, precision=1e-5), structure, [trees, start])


def _start_margins(link: Any, probabilities: np.ndarray) -> np.ndarray:
    least = np.finfo(np.float64).eps
    clipped = probabilities.clip(least, 1 - least)
    return link.link(clipped[0])[None] if len(clipped) == 1 else link.link(clipped.T).T
