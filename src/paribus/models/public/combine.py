"""Several models as one: a function of their predictions, or their mean."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from paribus.data.tables import as_table
from paribus.models import compose, view
from paribus.models.estimator_methods import shares_as_classes
from paribus.models.model import Model, ModelLike, Replicates
from paribus.models.predictions import as_response
from paribus.models.public.base import ComposedModel
from paribus.models.structure import Averaged, Combined, Step

_SELECTION = "column selection"
_AFFINE = (np.add, np.subtract, np.negative)
_CONTINUOUS = (*_AFFINE, np.multiply, np.divide, np.maximum, np.minimum, np.exp, np.expm1, np.log, np.log1p)


def combine(function: Callable[..., Any], *models: ModelLike) -> "Combination":
    """Make one model of a function of some models' predictions.

    Each model keeps its fast engine, which a function that called them itself would hide.

    Parameters
    ----------
    function : callable
        Takes an array for each model, (rows,) or (rows, outputs), and returns one. It must treat each row
        alone. A classifier of two classes gives the probability of the positive one. Its bound ``predict``
        gives the class if that is a number, and otherwise 1 or 0 in place of each probability.
    *models : estimator, callable or list
        Anything that is accepted as a model. Each is given its own columns of X, by name.

    Returns
    -------
    Combination
        Accepted wherever a model is. It has no link until one is declared.

    Examples
    --------
    >>> import numpy as np
    >>> import paribus as pb
    >>> frequency, severity = lambda X: 0.1 * X[:, 0], lambda X: 500 + X[:, 1]
    >>> premium = pb.combine(np.multiply, frequency, severity)
    >>> premium.predict(np.array([[2.0, 100.0]]))
    array([120.])
    """
    if not callable(function):
        raise TypeError(f"function is a {type(function).__name__}; pass the function first, then the models.")
    if not models:
        raise TypeError("combine was given no models; pass them after the function.")
    if isinstance(function, np.ufunc) and function.nin != len(models):  # it would write into a further one
        raise TypeError(
            f"{function.__name__} takes {function.nin} arrays, and there are {len(models)} models; pass a "
            "function with an argument for each."
        )
    combination = Combination(function, models)
    combination.as_model()  # refuses now what it would refuse later
    return combination


@dataclass(frozen=True, eq=False, repr=False)
class Combination(ComposedModel):
    """What `combine` returns.

    Attributes
    ----------
    function, models
        As they were given to `combine`.
    """

    function: Callable[..., Any]
    models: tuple[ModelLike, ...]

    def as_model(self) -> Model:
        members = [view(model) for model in self.models]
        return replace(self._view(members), replicates=_joined_replicates(self._view, members))

    def _view(self, members: Sequence[Model]) -> Model:
        function = self.function
        structure = Combined(
            _on_one_table(list(map(shares_as_classes, members))),
            partial(_call_users_function, function),
            affine=function in _AFFINE,
            jumps=function not in _CONTINUOUS,
            foreign=not isinstance(function, np.ufunc),
        )
        name = getattr(function, "__name__", type(function).__name__)
        found = compose.combined(f"{name}({', '.join(member.name for member in members)})", structure)
        return replace(found, base_score=_base_scores(members))


def _call_users_function(function: Callable[..., Any], *responses: np.ndarray) -> np.ndarray:
    # Copies, since the function may work in place.
    arguments = [np.array(response[0] if len(response) == 1 else response.T) for response in responses]
    return as_response(function(*arguments), responses[0].shape[1])


def average(models: Sequence[Model]) -> Model:
    """The view of a list of models."""
    if not models:
        raise ValueError("model is an empty list; pass at least one fitted model.")
    first = models[0]
    for other in models[1:]:
        if (other.quantity, other.classes) != (first.quantity, first.classes):
            raise ValueError(
                f"model is a list whose members predict different things: {_subject(first)} and "
                f"{_subject(other)}. To set them side by side, use compare; for a function of them, combine."
            )
    mean = _mean(models)
    assert isinstance(mean.structure, Averaged)
    return replace(
        mean, replicates=_joined_replicates(_mean, models) or Replicates("folds", mean.structure.members)
    )


def _subject(model: Model) -> str:
    return f"a {model.quantity}" + ("" if model.classes is None else f" of the classes {list(model.classes)}")


def _mean(models: Sequence[Model]) -> Model:
    members, first = _on_one_table(models), models[0]
    name = f"mean of {len(models)} {compose.shared([model.name for model in models]) or 'models'}"
    found = compose.combined(name, compose.mean_of(members))
    if all(member.margin for member in members) and len({_link_key(member) for member in members}) == 1:
        margins = compose.combined(name, compose.mean_of([compose.on_link_scale(m) for m in members]))
        found = replace(found, margin=margins.response, link=first.link)
    return replace(
        found,
        quantity=first.quantity,
        outputs=compose.shared([member.outputs for member in members]),
        classes=first.classes,
        name_outputs=members[0].name_outputs,
        structure=Averaged(members),
        objective=compose.shared([member.objective for member in members]),
        decide=compose.shared([member.decide for member in members]),
        base_score=_base_scores(members),
    )


def _link_key(model: Model) -> Hashable:
    return model.link and (model.link.kind, model.link.factor)


def _base_scores(members: Sequence[Model]) -> Callable[[], np.ndarray] | None:
    """An offset stays ambiguous while it is so for any member."""
    readers = [member.base_score for member in members if member.base_score]
    return partial(_read_all, readers) if readers else None


def _read_all(readers: Sequence[Callable[[], np.ndarray]]) -> np.ndarray:
    return np.concatenate([read() for read in readers])


def _joined_replicates(
    join: Callable[[Sequence[Model]], Model], members: Sequence[Model]
) -> Replicates | None:
    """Replicates of `join(members)`, from those of the members. Members without any are held fixed."""
    given = [member.replicates for member in members if member.replicates is not None]
    # The range of folds says nothing of a function of them, unless they pair off.
    if all(replicates.kind == "folds" for replicates in given):
        if len(given) < len(members) or len({len(replicates.models) for replicates in given}) != 1:
            return None
    else:
        given = [replicates for replicates in given if replicates.kind != "folds"]
    kinds = {replicates.kind for replicates in given}
    if kinds == {"covariance"}:  # each model's coefficients vary on their own
        varied = [
            join([*members[:number], replicate, *members[number + 1 :]])
            for number, member in enumerate(members)
            if member.replicates in given
            for replicate in member.replicates.models
        ]
        freedom = min(replicates.degrees_of_freedom for replicates in given)
        return Replicates("covariance", tuple(varied), degrees_of_freedom=freedom)
    count = len(given[0].models)
    if len(kinds) > 1 or any(len(replicates.models) != count for replicates in given):
        raise ValueError("The models were refitted in different ways; give each refits call the same pairs.")
    columns = [m.replicates.models if m.replicates in given else [m] * count for m in members]
    split = compose.shared([replicates.split for replicates in given])
    return replace(given[0], models=tuple(map(join, zip(*columns, strict=True))), split=split)


def _on_one_table(members: Sequence[Model]) -> tuple[Model, ...]:
    """The members, each taking its own columns from a table that has those of all."""
    if len({(member.columns, member.spell) for member in members}) == 1:
        return tuple(members)
    if any(member.columns is None for member in members):
        # That member takes whatever it is given, so the others' positions are known only with the table.
        return tuple(
            replace(member, n_columns=None)
            if member.columns is None
            else compose.prefixed(Step(_SELECTION, partial(compose.columns_for, member)), None, member)
            for member in members
        )
    spells = tuple(dict.fromkeys(member.spell for member in members if member.spell))
    spell = compose.pipe(*spells)
    names = [list(map(spell, member.columns or ())) for member in members]
    union = tuple(dict.fromkeys(name for own in names for name in own))
    if any(tuple(own) != union for own in names):
        members = [
            _on_columns(member, [union.index(name) for name in own])
            for member, own in zip(members, names, strict=True)
        ]
    return tuple(
        replace(member, columns=union, n_columns=len(union), spell=spell if spells else None)
        for member in members
    )


def _on_columns(member: Model, positions: Sequence[int]) -> Model:
    found = compose.on_columns(Step(_SELECTION, partial(_by_name, member)), positions, member)
    return compose.inherit_levels(found, member, dict(enumerate(positions)))


def _by_name(member: Model, table: Any) -> Any:
    if isinstance(as_table(table).names, range):
        raise TypeError("X has no column names, and the models take different columns. Pass a frame.")
    return compose.columns_for(member, table)
