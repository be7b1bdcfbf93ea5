"""What the user says of a model, where it cannot be read."""

from collections.abc import Callable, Hashable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from paribus.models import combiners, compose, opaque, view
from paribus.models.decisions import top_class
from paribus.models.forest import Forest
from paribus.models.links import IDENTITY, LINKS, Link
from paribus.models.model import Model, ModelLike, Quantity
from paribus.models.predictions import Checked, as_response, label_indicators
from paribus.models.public.base import ComposedModel
from paribus.models.public.combine import average
from paribus.models.structure import Averaged, Combined, Opaque, Prepared, Step, Trees, TwoScales
from paribus.runtime.checks import check_choice

LinkName = Literal["identity", "log", "logit", "softmax"]
Labels = tuple[Hashable, ...]


def declare(
    model: ModelLike,
    *,
    link: LinkName | None = None,
    returns: Literal["response", "margin"] = "response",
    classes: Sequence[Hashable] | None = None,
    outputs: Sequence[Hashable] | None = None,
    base_margin: bool | None = None,
    prepare: Callable[[Any], Any] | None = None,
) -> "Declared":
    """Say what Paribus cannot know of a model, and will not guess.

    Parameters
    ----------
    model : estimator, callable or list
        Anything that is accepted as a model.
    link : {"identity", "log", "logit", "softmax"}, optional
        The link, which gives ``scale="link"`` and ``offset=`` their meaning.
    returns : {"response", "margin"}, default "response"
        Whether the model returns its predictions, or the margins behind them, such as a network's logits.
    classes : list, optional
        It is a classifier of these classes, in the order of its outputs. With two, it may return one output,
        that of the second. It may also return the classes themselves.
    outputs : list, optional
        A name for each output. By default, the column names of a frame that it returns.
    base_margin : bool, optional
        For XGBoost. True: it was trained with a ``base_margin``, so an offset replaces ``base_score``, and no
        offset means 0. False: an offset is added to ``base_score``.
    prepare : callable, optional
        A function from your table to the model's, which treats each row alone. Features are then your own
        columns, and those derived from them move with them.

    Returns
    -------
    Declared
        Accepted wherever a model is.

    Examples
    --------
    >>> import numpy as np
    >>> import paribus as pb
    >>> logits = lambda X: X[:, 0] - 1
    >>> model = pb.declare(logits, returns="margin", link="logit", classes=["no", "yes"])
    >>> pb.partial_dependence(model, np.zeros((5, 1)), 0, grid=[1.0])[0].values
    array([[0.5]])
    """
    if link is not None:
        check_choice("link", link, tuple(LINKS))
    check_choice("returns", returns, ("response", "margin"))
    if returns == "margin" and link is None:
        raise ValueError("returns='margin' needs the link that leads from the margins to the response.")
    if not isinstance(base_margin, bool | np.bool_ | None):
        raise TypeError(f"base_margin is {base_margin!r}; pass True or False, and the values as offset=.")
    if prepare is not None and not callable(prepare):
        raise TypeError(f"prepare is a {type(prepare).__name__}; pass a function from a table to a table.")
    declared = Declared(
        model=model,
        link=link,
        returns=returns,
        classes=_labels("classes", classes, fewest=2),
        outputs=_labels("outputs", outputs, fewest=1),
        base_margin=base_margin,
        prepare=prepare,
    )
    declared.as_model()  # refuses now what it would refuse later
    return declared


def _labels(argument: str, given: Any, fewest: int) -> Labels | None:
    if given is None:
        return None
    labels = opaque.labels(given) if np.iterable(given) and not isinstance(given, str | set) else ()
    if len(labels) < fewest or len(set(labels)) < len(labels):
        raise ValueError(f"{argument} is {given!r}; pass a list of at least {fewest} different labels.")
    return labels


@dataclass(frozen=True, eq=False, repr=False)
class Declared(ComposedModel):
    """What `declare` returns.

    Attributes
    ----------
    model, link, returns, classes, outputs, base_margin, prepare
        As they were given to `declare`.
    """

    model: ModelLike
    link: LinkName | None
    returns: Literal["response", "margin"]
    classes: Labels | None
    outputs: Labels | None
    base_margin: bool | None
    prepare: Callable[[Any], Any] | None

    def as_model(self) -> Model:
        return self._applied(view(self.model))

    def _prepared(self, X: Any) -> Any:
        return X if self.prepare is None else self.prepare(deepcopy(X))

    def _applied(self, model: Model) -> Model:
        """To a view, to each member if it is a list, and to its replicates."""
        replicates = model.replicates
        if isinstance(model.structure, Averaged):
            # In a list of several libraries' models, base_margin speaks of XGBoost's.
            others = self if model.base_score is None else replace(self, base_margin=None)
            members = model.structure.members
            found = average([(self if member.base_score else others)._applied(member) for member in members])
            if replicates is None or replicates.kind == "folds":
                return found
        else:
            found = self._applied_to_one(model)
        if replicates is not None:
            replicates = replace(replicates, models=tuple(map(self._applied, replicates.models)))
        return replace(found, replicates=replicates)

    def _applied_to_one(self, model: Model) -> Model:
        if self.base_margin is not None:
            model = _with_base_margin(model, self.base_margin)
        if self.link is not None and self.returns == "margin":
            model = _from_margins(model, LINKS[self.link], self.classes)
        if self.classes is not None:
            model = _with_classes(model, self.classes)
        if self.link is not None and self.returns == "response":
            if self.link in ("logit", "softmax") and len(model.classes or ()) == 2:
                model = _with_link(_second_class(model), LINKS["logit"])
            else:
                model = _with_link(model, LINKS[self.link])
        if self.outputs is not None:
            model = _with_outputs(model, self.outputs)
        if self.prepare is not None:
            name = getattr(self.prepare, "__name__", "prepare")
            transform = compose.pipe(self.prepare, partial(_prepared_for, name, model))
            model = compose.prefixed(Step(name, transform, foreign=True), None, model)
        return model


def _prepared_for(name: str, model: Model, prepared: Any) -> Any:
    try:
        return compose.columns_for(model, prepared)
    except ValueError as error:
        raise ValueError(
            f"prepare: {name} must give all the model's columns for any rows, even where a column holds one "
            f"value throughout. {error}"
        ) from None


def _followed_by(
    model: Model, function: Callable[[np.ndarray], np.ndarray], link: Link | None = None
) -> Model:
    """A model followed by a function that only checks, picks or subtracts its outputs."""
    found = compose.combined(model.name, Combined((model,), function, affine=True), link)
    return replace(
        model, response=found.response, margin=found.margin, link=found.link, structure=found.structure
    )


def _with_base_margin(model: Model, trained_with_one: bool) -> Model:
    if model.base_score is None:
        raise ValueError(
            f"base_margin is for an XGBoost model on which it is not yet declared, and this is {model.name}."
        )
    if not trained_with_one:
        return replace(model, base_score=None)
    base_score, link = model.base_score(), model.link or IDENTITY

    def without_base_score(part: Model) -> Model:
        structure = part.structure
        if isinstance(structure, Trees):
            structure = Trees(partial(_without_base, structure.read))
        elif not isinstance(structure, Prepared | Opaque):
            raise ValueError(
                f"base_margin=True: {model.name} is a function of other models. Declare it on the XGBoost "
                "model itself, and make this of what that returns."
            )
        margin = compose.pipe(part.margin or part.response, partial(np.add, -base_score[:, None]))
        return replace(part, margin=margin, structure=structure)

    return replace(compose.relinked(compose.through_steps(model, without_base_score), link), base_score=None)


def _without_base(read: Callable[[], Forest]) -> Forest:
    forest = read()
    return replace(forest, base=np.zeros_like(forest.base))


def _from_margins(model: Model, link: Link, classes: Labels | None) -> Model:
    if model.margin is not None and model.link not in (None, IDENTITY):
        raise ValueError(
            f"returns='margin': {model.name} applies a link, so it returns its response. Leave it out."
        )
    quantity: Quantity = "probability" if link.kind in ("sigmoid", "softmax") else "prediction"
    if link.kind == "softmax" and len(classes or model.classes or ()) == 2:
        found = replace(_followed_by(model, _log_odds_of_second, LINKS["logit"]), name_outputs=None)
    elif link.kind == "softmax":
        found = _followed_by(model, _several_margins, link)
    elif model.link == IDENTITY:
        found = compose.relinked(model, link)
    else:
        found = _followed_by(model, combiners.stack, link)
    return replace(found, quantity=quantity, objective=None, decide=top_class if model.classes else None)


def _several_margins(margins: np.ndarray) -> np.ndarray:
    if len(margins) < 2:
        raise ValueError("link='softmax' needs a margin for each class, and there is one. Declare 'logit'.")
    return margins


def _log_odds_of_second(margins: np.ndarray) -> np.ndarray:
    return np.diff(_check_count(2, "classes", _several_margins(margins)), axis=0)


def _second_class(model: Model) -> Model:
    """Keep one output of two: an offset added to both classes would cancel, or spoil their sum."""
    if model.outputs is None or len(model.outputs) == 1:
        return model
    return replace(_followed_by(model, partial(_class_outputs, 1)), outputs=model.outputs[1:])


def _with_link(model: Model, link: Link) -> Model:
    if model.margin is not None and model.link == link:
        return model
    margins = Combined((model,), partial(combiners.margins_of, link), affine=link == IDENTITY)
    return replace(
        model,
        margin=compose.combined(model.name, margins).response,
        link=link,
        quantity="probability" if link.kind in ("sigmoid", "softmax") else model.quantity,
        structure=TwoScales(model, margins),
        base_score=model.base_score if model.margin is None else None,  # which is on the old link's scale
    )


def _with_classes(model: Model, classes: Labels) -> Model:
    outputs = opaque.outputs_of(classes) or classes
    if model.classes is not None:
        if len(model.classes) != len(classes):
            raise ValueError(f"classes lists {len(classes)}, and {model.name} has {len(model.classes)}.")
        if set(model.classes) == set(classes) and model.classes != classes:
            raise ValueError(f"classes is {list(classes)}, and {model.name} has {list(model.classes)}.")
        return replace(model, classes=classes, outputs=classes[-len(model.outputs or outputs) :])
    if model.margin is not None and model.link != IDENTITY:
        check = partial(_check_count, len(outputs), "classes")
        found = replace(model, response=compose.pipe(model.response, check))
    else:
        found = _followed_by(model, partial(_class_outputs, len(outputs)))
        if isinstance(model.structure, Opaque) and isinstance(model.response, Checked):
            response = partial(_labels_or_probabilities, model.response.function, classes, outputs)
            found = replace(found, response=response, structure=model.structure)
        else:
            found = replace(found, response=compose.pipe(found.response, _check_probabilities))
    return replace(found, quantity="probability", classes=classes, outputs=outputs, decide=top_class)


def _class_outputs(width: int, response: np.ndarray) -> np.ndarray:
    return response[1:] if (len(response), width) == (2, 1) else _check_count(width, "classes", response)


def _labels_or_probabilities(
    function: Callable[[Any], Any], classes: Labels, outputs: Labels, table: Any
) -> np.ndarray:
    result = function(table)
    if _holds_labels(result, classes):
        result = label_indicators(result, classes, outputs)
    return _check_probabilities(_class_outputs(len(outputs), as_response(result, table.shape[0])))


def _holds_labels(result: Any, classes: Labels) -> bool:
    """Text and integers are no probabilities, and one column cannot be those of more than two classes."""
    values = np.zeros(0) if hasattr(result, "detach") else np.asarray(result)  # a tensor holds floats
    if values.size and isinstance(values.flat[0], str | bytes):
        return True
    if len(shape := np.shape(result)) > 1 and shape[1] > 1:
        return False
    are_numbers = all(isinstance(label, int | float) for label in classes)
    return are_numbers and (len(classes) > 2 or values.dtype.kind in "iu")


def _check_probabilities(response: np.ndarray) -> np.ndarray:
    if (outside := (response < -1e-6) | (response > 1 + 1e-6)).any():
        raise ValueError(
            f"model is declared a classifier, and returned {response[outside][0]:.4g}, which is no "
            "probability. For logits, also declare returns='margin' and link='logit' or 'softmax'."
        )
    return response


def _with_outputs(model: Model, outputs: Labels) -> Model:
    if model.classes is not None and model.outputs != outputs:
        raise ValueError("outputs: a classifier's outputs are named by its classes; declare those instead.")
    check = partial(_check_count, len(outputs), "outputs")
    margin = model.margin and compose.pipe(model.margin, check)
    return replace(model, response=compose.pipe(model.response, check), margin=margin, outputs=outputs)


def _check_count(count: int, argument: str, response: np.ndarray) -> np.ndarray:
    if len(response) != count:
        raise ValueError(
            f"model returned {len(response)} values a row, and its declared {argument} call for {count}."
        )
    return response
