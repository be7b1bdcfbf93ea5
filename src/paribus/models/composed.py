"""What `declare` and `combine` return, and how a model is matched to a wider table when it is called."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from paribus.data.roles import Roles
from paribus.data.tables import as_table
from paribus.models import view
from paribus.models.model import Model
from paribus.models.objectives import top_class, top_score
from paribus.models.opaque import labels
from paribus.models.predictions import label_indicators
from paribus.models.row_functions import both_classes


class ComposedModel(ABC):
    """Accepted wherever a model is. It predicts as scikit-learn's estimators do."""

    @abstractmethod
    def as_model(self) -> Model:
        """The view that the methods work with."""

    @property
    def classes_(self) -> np.ndarray:
        """For a classifier, in the order of `predict_proba`."""
        classes = self.as_model().classes
        if classes is None:
            raise AttributeError(f"{self!r} is not a classifier.")
        return np.array(classes)

    def predict(self, X: Any) -> np.ndarray:
        """The prediction for each row, (rows,) or (rows, outputs); for a classifier, the class."""
        model = self.as_model()
        if model.classes is not None and model.decide is None and (own := self._own_classes(X)) is not None:
            return np.array(model.classes)[own]
        response = model.response(columns_for(model, X))
        if model.classes is not None:
            decide = model.decide or (top_score if model.quantity == "score" else top_class)
            return np.array(model.classes)[decide(response)]
        return response[0] if len(response) == 1 else response.T

    def _own_classes(self, X: Any) -> np.ndarray | None:
        """As `own_classes`, of its `model` if it has just one."""
        return own_classes(getattr(self, "model", None), X)

    @property
    def predict_proba(self) -> Callable[[Any], np.ndarray]:
        """From X to (rows, classes). Only a classifier that gives probabilities has it."""
        model = self.as_model()
        if model.quantity != "probability":
            raise AttributeError(f"{self!r} gives no probabilities; call predict.")
        return partial(_probabilities, model)

    def __sklearn_tags__(self) -> Any:
        """scikit-learn's scorers ask what kind of estimator they are given."""
        from sklearn.utils import Tags, TargetTags

        kind = "regressor" if self.as_model().classes is None else "classifier"
        return Tags(estimator_type=kind, target_tags=TargetTags(required=True))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.as_model().name}>"


def _probabilities(model: Model, X: Any) -> np.ndarray:
    response = model.response(columns_for(model, X))
    return (both_classes(response) if len(response) == 1 else response).T


def own_classes(estimator: Any, X: Any) -> np.ndarray | None:
    """Each row's place among a classifier's classes, by its own `predict`; None for any other model."""
    if not (hasattr(estimator, "classes_") and hasattr(estimator, "predict")):
        return None
    classes = labels(estimator.classes_)
    return label_indicators(estimator.predict(columns_for(view(estimator), X)), classes, classes).argmax(
        axis=1
    )


def columns_for(model: Model, X: Any) -> Any:
    """The model's own columns of a table, in its order."""
    if model.columns is None:
        return X
    table = as_table(X, absent_is_missing=model.absent_is_missing)
    positions = list(Roles.of(table.names, {}, model.columns, model.spell).given)
    return X if positions == list(range(len(table.names))) else table.select(positions).native
