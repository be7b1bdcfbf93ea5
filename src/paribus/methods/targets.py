"""The observed values on the scale of the model's outputs, and the checks that the two can be compared."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from paribus.data.columns import Column
from paribus.data.rows import Block
from paribus.engines.base import Engine
from paribus.methods.study import Study
from paribus.models import view
from paribus.models.model import Model
from paribus.models.public.declare import Declared

_CHECKED_ROWS = 256
_DECLARE = 'paribus.declare(model, returns="margin", link="logit", classes=[...])'


def class_numbers(classes: Sequence[Hashable], target: Column) -> np.ndarray:
    """Each row's class, as its place among the classes."""
    labels, codes = (
        (target.levels, target.data)
        if target.levels is not None
        else np.unique(target.data, return_inverse=True)
    )
    place_of = {label: place for place, label in enumerate(classes)}
    places = np.array([place_of.get(label, -1) for label in labels.tolist()], int)[codes]
    if (places < 0).any():
        unknown = labels.tolist()[codes[places.argmin()]]
        raise ValueError(
            f"y holds {unknown!r}, which is not one of the model's classes, {list(classes)[:20]}."
        )
    return places


def classes_of(model: Model) -> tuple[Hashable, ...] | None:
    """The classes of a single-target classifier, or the labels that a clusterer gives."""
    return model.outputs if model.classes is None and model.quantity == "share" else model.classes


def holds_proportions(model: Model, targets: Sequence[Column]) -> bool:
    """Whether y is the share of successes, as a binomial model may be fitted to, and not a class."""
    if model.quantity != "probability" or len(model.classes or ()) != 2 or len(targets) != 1:
        return False
    values = targets[0].data
    if targets[0].kind != "number" or np.isin(values, np.array(model.classes)).all():
        return False
    return bool(values.min() >= 0 and values.max() <= 1 and (values % 1).any())


def classes_by_target(model: Model, n_outputs: int) -> list[list[Hashable]] | None:
    """Each target's classes, for a classifier whose outputs are those of several targets side by side."""
    known = getattr(model.estimator, "classes_", None)
    if isinstance(known, list) and np.ndim(known[0]) and sum(map(len, known)) == n_outputs:
        return [list(classes) for classes in known]
    return None


def as_outputs(model: Model, block: Block, n_outputs: int) -> np.ndarray:
    """(outputs, rows): the targets themselves, or for a classifier whether each row is of each class."""
    targets, classes = block.targets, classes_of(model)
    if holds_proportions(model, targets):
        return np.array([1 - targets[0].floats(), targets[0].floats()])[-n_outputs:]
    if classes is not None and len(targets) == 1:
        return _indicators(classes, targets[0])[-n_outputs:]
    by_target = classes_by_target(model, n_outputs)
    if by_target is not None and len(by_target) == len(targets):
        return np.concatenate(list(map(_indicators, by_target, targets)))
    if len(targets) == 1 and model.objective is not None and len(model.objective.quantiles) == n_outputs:
        targets = targets * n_outputs
    if len(targets) != n_outputs:
        raise ValueError(
            f"y has {len(targets)} columns, and the model has {n_outputs} outputs; pass a column for each."
            " If the outputs are those of classes, say so with paribus.declare(model, classes=[...])."
        )
    return np.array([_numbers(target) for target in targets])


def _indicators(classes: Sequence[Hashable], target: Column) -> np.ndarray:
    return (class_numbers(classes, target) == np.arange(len(classes))[:, None]).astype(float)


def _numbers(target: Column) -> np.ndarray:
    try:
        values = np.array(target.values(), float)
    except (TypeError, ValueError):
        raise ValueError(
            f"y holds {target.kind}s such as {target.values()[0]!r}, and the model predicts numbers. If it is"
            " a classifier, say so with paribus.declare(model, classes=[...])."
        ) from None
    if not np.isfinite(values).all():
        raise ValueError("y has infinite values; leave those rows out of X and y.")
    return values


def as_survival(model: Model, block: Block) -> tuple[np.ndarray, np.ndarray] | None:
    """Whether each row's event was seen, and its time; None if y and the model are not about survival."""
    family = None if model.objective is None else model.objective.family
    if family not in (None, "hazard", "survival time") or any(t.kind == "date" for t in block.targets):
        return None
    if len(block.targets) == 1 and family is not None:
        times = _numbers(block.targets[0])  # the boosters mark a censored time by its sign
        return times > 0, np.abs(times)
    if len(block.targets) == 2:
        for event, time in (block.targets, block.targets[::-1]):
            if time.kind != "level" and _is_flag(event) and not _is_flag(time):
                return _numbers(event) == 1, time.floats()
    return None


def _is_flag(target: Column) -> bool:
    return set(np.unique(target.data).tolist() if target.levels is None else target.levels) <= {0, 1}


def is_undeclared(model: Model) -> bool:
    """Whether it is a bare function or network, of whose outputs nothing is known."""
    described = model.quantity != "prediction" or model.margin is not None or model.objective is not None
    if described or model.estimator is None:
        return False
    if isinstance(model.estimator, Declared):  # which may say nothing of its outputs
        return model.estimator.link is None and is_undeclared(view(model.estimator.model))
    return callable(model.estimator) or not hasattr(model.estimator, "predict")


def rows_with_y(study: Study) -> Block:
    """Enough rows, with their y, to tell what a model's outputs are."""
    return study.data.sample.draw(_CHECKED_ROWS, study.seed)


def check_outputs(study: Study, engine: Engine) -> None:
    """Refuse an undeclared function whose outputs cannot be predictions of y, such as a network's logits."""
    if not is_undeclared(study.model):
        return
    predictions, sample = engine.predict(rows_with_y(study)), study.data.sample
    if len(predictions) == 1 and as_survival(study.model, sample) is not None:
        return
    for outputs, observed in zip(predictions, as_outputs(study.model, sample, len(predictions)), strict=True):
        low, high = observed.min(), observed.max()
        if low < high and not low <= outputs.mean() <= high:
            finding = f"is {outputs.mean():.3g} on average, and y lies between {low:.3g} and {high:.3g}"
        # The logits of balanced classes average about zero, but most lie far from it.
        elif low < high and np.isin(observed, (0, 1)).all() and np.mean(np.abs(outputs - 0.5) > 1) > 0.25:
            finding = f"runs from {outputs.min():.3g} to {outputs.max():.3g}, and y is 0 or 1"
        else:
            continue
        raise ValueError(
            f"The output of {study.model.name} {finding}. Say what it returns: {_DECLARE} for logits, or"
            ' paribus.declare(model, link="identity") if it does predict y.'
        )


def check_comparable(model: Model) -> None:
    """Refuse a model whose predictions are not in the units of y."""
    if model.objective is not None and not model.objective.in_units_of_y:
        raise ValueError(
            f"{model.name} predicts a {model.objective.family}, which cannot be set beside y. Use"
            " permutation_importance, with a score of the order of its predictions."
        )


def as_classifier(model: Model, sample: Block, rows: Block, predictions: np.ndarray) -> Model | None:
    """A function read as a classifier of y's labels in sorted order; None if they do not match in number.

    `predictions` (outputs, rows) are those of `rows`. They must not contradict that order.
    """
    if len(sample.targets) != 1:
        return None
    target = sample.targets[0]
    classes = tuple(sorted(target.take(np.unique(target.data, return_index=True)[1]).values().tolist()))
    if len(classes) != max(len(predictions), 2):
        return None
    if target.kind != "number" and not _is_flag(target):
        observed = _indicators(classes, rows.targets[0])[-len(predictions) :]
        centred = predictions - predictions.mean(axis=1, keepdims=True)
        agreement = np.vecdot(centred, observed)
        chance = np.sqrt(np.vecdot(centred, centred) * observed.var(axis=1))  # its standard deviation
        if (agreement < -3 * chance).any():
            raise ValueError(
                f"The outputs of {model.name} are not those of {list(classes)[-len(predictions) :][:20]}, in"
                " that order. Give the order with paribus.declare(model, classes=[...])."
            )
    are_probabilities = predictions.min() >= 0 and predictions.max() <= 1
    return replace(model, classes=classes, quantity="probability" if are_probabilities else "score")
