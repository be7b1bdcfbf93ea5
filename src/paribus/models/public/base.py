"""The base of what `declare`, `combine` and `refits` return."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from paribus.models import view
from paribus.models.combiners import both_classes
from paribus.models.compose import columns_for
from paribus.models.decisions import top_class, top_score
from paribus.models.model import Model
from paribus.models.opaque import labels
from paribus.models.predictions import label_indicators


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
        """Predict for each row.

        Parameters
        ----------
        X : data frame, array or sparse matrix
            The model's columns, and perhaps others if it knows its own by name.

        Returns
        -------
        ndarray
            (rows,) or (rows, outputs). For a classifier, the class of each row.
        """
        model = self.as_model()
        inner = getattr(self, "model", None)  # a combination has several, and no rule of its own
        if model.classes is not None and model.decide is None and _is_classifier(inner):
            return np.array(model.classes)[_predicted_classes(inner, self._prepared(X))]
        response = model.response(columns_for(model, X))
        if model.classes is not None:
            decide = model.decide or (top_score if model.quantity == "score" else top_class)
            return np.array(model.classes)[decide(response)]
        return response[0] if len(response) == 1 else response.T

    def _prepared(self, X: Any) -> Any:
        """The table that the model inside takes."""
        return X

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


def _is_classifier(estimator: Any) -> bool:
    return hasattr(estimator, "classes_") and hasattr(estimator, "predict")


def _predicted_classes(classifier: Any, X: Any) -> np.ndarray:
    """By its own `predict`, as indices into its classes, which a declaration may have renamed."""
    classes = labels(classifier.classes_)
    predicted = classifier.predict(columns_for(view(classifier), X))
    return label_indicators(predicted, classes, classes).argmax(axis=1)
