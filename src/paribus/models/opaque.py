"""Views of functions, and of estimators known only by their methods. Most readers start from one."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from paribus.data.columns import is_missing
from paribus.data.rows import sample_positions
from paribus.data.tables import Table
from paribus.models.ancestry import library_of
from paribus.models.model import Model
from paribus.models.predictions import Checked, label_indicators
from paribus.models.structure import Opaque

_TRIED_ROWS = 256


def view(model: Any) -> Model:
    if isinstance(model, type):
        raise TypeError(f"model is the class {model.__name__}. Pass a fitted instance of it.")
    name = type(model).__name__
    if (hasattr(model, "predict_proba") and not _is_regressor(model)) or hasattr(model, "decision_function"):
        found = _classifier(model, name)
    elif hasattr(model, "score_samples") and not hasattr(model, "classes_"):
        found = Model(name, Checked(model.score_samples), "score")
    elif hasattr(model, "predict"):
        found = view_predict(model)
    elif callable(model):
        response, reason = Checked(model), "it is a function, which can only be called"
        name = getattr(model, "__name__", name)
        return Model(name, response, name_outputs=response.name_outputs, structure=Opaque(reason))
    else:
        raise TypeError(
            f"model is a {name}, which has no predict, predict_proba or decision_function and cannot be "
            "called. Pass a fitted estimator, or a function from a table to predictions."
        )
    return with_columns(found, model)


def view_predict(model: Any) -> Model:
    """Of an estimator's `predict`: its value, or for a classifier or clusterer each label's share."""
    name, known = type(model).__name__, getattr(model, "classes_", None)
    if known is not None and len(known) and np.ndim(known[0]) == 0 and not _is_multilabel(model):
        classes = labels(known)
        outputs = outputs_of(classes) or classes
        response = Checked(partial(_indicators, model.predict, classes, outputs))
        return Model(name, response, "share", outputs=outputs, classes=classes)
    if (clusters := _clusters(model)) is not None:
        response = Checked(partial(_indicators, model.predict, clusters, clusters))
        return Model(name, response, "share", outputs=clusters)
    response = Checked(model.predict)
    is_stock = library_of(type(model)) == "sklearn"
    return Model(name, response, name_outputs=None if is_stock else response.name_outputs)


def _indicators(
    predict: Callable[[Any], Any], known: tuple[Hashable, ...], shown: tuple[Hashable, ...], table: Any
) -> np.ndarray:
    return label_indicators(predict(table), known, shown)


def _clusters(model: Any) -> tuple[Hashable, ...] | None:
    if hasattr(model, "subcluster_labels_"):
        return labels(np.unique(model.subcluster_labels_))
    return tuple(range(len(model.cluster_centers_))) if hasattr(model, "cluster_centers_") else None


def _is_regressor(model: Any) -> bool:
    """AutoML libraries give one class the methods of every task."""
    if getattr(model, "_estimator_type", None) == "regressor":
        return True
    return hasattr(model, "predict") and "classes_" in dir(model) and getattr(model, "classes_", None) is None


def answering(found: Model, table: Table) -> Model:
    """Try the `predict_proba` of a model that lists no classes. If it raises, the model may be a regressor.

    Only a fraction among its predictions shows that they are not labels, which must not be averaged.
    """
    estimator = found.estimator
    doubtful = found.foreign and found.quantity == "probability" and found.classes is None
    has_both = hasattr(estimator, "predict_proba") and hasattr(estimator, "predict")
    if not (doubtful and isinstance(found.structure, Opaque) and has_both):
        return found
    rows = sample_positions(len(table), _TRIED_ROWS, 0)
    try:
        estimator.predict_proba(table.edited(rows[:8], {}))
    except Exception as error:
        response = Checked(estimator.predict)
        if not (response(table.edited(rows, {})) % 1).any():
            raise ValueError(
                f"model is a {found.name} whose predict_proba raises ({error!r:.200}) and whose predict "
                "gives whole numbers, which may be classes. If it is a regressor, pass model.predict; if it "
                "is a classifier, pb.declare(model.predict, classes=[...])."
            ) from error
        return replace(found, response=response, quantity="prediction", outputs=None)
    return found


def with_columns(found: Model, estimator: Any) -> Model:
    """Add the training columns, as scikit-learn's conventions record them."""
    names = getattr(estimator, "feature_names_in_", None)
    if names is None:
        return replace(found, columns=None, n_columns=getattr(estimator, "n_features_in_", None))
    return replace(found, columns=labels(names), n_columns=len(names))


def labels(values: Any) -> tuple[Hashable, ...]:
    """As Python's own objects, not NumPy's."""
    return tuple(value.item() if isinstance(value, np.generic) else value for value in values)


def present_levels(levels: Mapping[int, Sequence[Hashable]]) -> dict[int, tuple[Hashable, ...]]:
    """Leave out the missing values that encoders list among their levels."""
    return {j: labels(level for level in known if not is_missing(level)) for j, known in levels.items()}


def outputs_of(classes: tuple[Hashable, ...] | None) -> tuple[Hashable, ...] | None:
    """Of two classes, the positive one alone."""
    return classes[1:] if classes is not None and len(classes) == 2 else classes


def not_fitted(model: Any) -> ValueError:
    from sklearn.exceptions import NotFittedError

    return NotFittedError(f"model is a {type(model).__name__} that is not fitted. Fit it first.")


def _classifier(model: Any, name: str) -> Model:
    """Also serves outlier detectors, which have a decision function and no classes."""
    known: Any = getattr(model, "classes_", None)
    known = () if known is None else known
    several_targets = len(known) > 0 and np.ndim(known[0]) > 0
    classes = labels(known) if len(known) and not several_targets and not _is_multilabel(model) else None
    outputs = outputs_of(classes)
    width = None if outputs is None else len(outputs)
    by_pair = getattr(model, "decision_function_shape", None) == "ovo" and width != 1
    if not hasattr(model, "predict_proba"):
        if by_pair:
            return Model(name, Checked(model.decision_function), "score", classes=classes)
        scores = Checked(model.decision_function, width == 1, width)
        return Model(name, scores, "score", outputs=outputs, classes=classes)
    if several_targets and hasattr(model, "order_"):  # a chain gives each target's positive class alone
        return Model(name, Checked(model.predict_proba), "probability")
    if several_targets:
        outputs = tuple(f"target {t}: {label}" for t, target in enumerate(known) for label in labels(target))
        blocks = Checked(partial(_targets_side_by_side, model.predict_proba), width=len(outputs))
        return Model(name, blocks, "probability", outputs=outputs)
    response = Checked(model.predict_proba, width == 1 or len(known) == 0, width)
    found = Model(name, response, "probability", outputs=outputs, classes=classes)
    if hasattr(model, "decision_function") and not by_pair:
        return replace(found, margin=Checked(model.decision_function, width == 1, width), link=None)
    return found


def _is_multilabel(model: Any) -> bool:
    """Whether `classes_` numbers independent targets, as it does in MLPs, ridge and one-vs-rest."""
    binarizer = getattr(model, "_label_binarizer", None) or getattr(model, "label_binarizer_", None)
    return getattr(binarizer, "y_type_", "").startswith("multilabel")


def _targets_side_by_side(predict_proba: Callable[[Any], Any], table: Any) -> Any:
    blocks = predict_proba(table)
    return np.hstack(blocks) if isinstance(blocks, list) else blocks
