"""One score of a model, from an engine's predictions or by calling the model."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer

from paribus.data.rows import Block
from paribus.engines.base import Engine
from paribus.engines.sweeps import Swap, columns_of
from paribus.methods import targets
from paribus.methods.importance import metrics
from paribus.methods.importance.metrics import Metric
from paribus.models.model import Model
from paribus.models.public.base import ComposedModel

ScorerLike: TypeAlias = str | Callable[..., float | Mapping[str, float]]  # a function takes (model, X, y)
Scores = dict[str, float]  # by label: a function may give several at once


class _Regressor(RegressorMixin, BaseEstimator):
    """Stands in for the model: what a scorer passes as X is already the predictions (outputs, rows)."""

    def predict(self, predictions: np.ndarray) -> np.ndarray:
        return predictions[0] if len(predictions) == 1 else predictions.T


class _Classifier(ClassifierMixin, BaseEstimator):
    """Likewise for a classifier, of whose methods it has only the one that the scorer is to call."""

    def __init__(self, model: Model, method: str) -> None:
        self.model, self.method = model, method
        # scikit-learn's metrics take the classes to be in sorted order, which a model's own need not be.
        classes = np.array(model.classes)
        order = np.argsort(classes)
        self.classes_ = classes[order]

        def answer(predictions: np.ndarray) -> np.ndarray:
            if method == "predict" and model.decide is not None:
                return classes[model.decide(predictions)]
            if len(predictions) == 1 and method == "predict_proba":
                return np.column_stack([1 - predictions[0], predictions[0]])[:, order]
            if len(predictions) == 1:
                return predictions[0] if order[0] == 0 else -predictions[0]
            return predictions[order].T if len(predictions) == len(order) else predictions.T

        answer.__name__ = method  # by which scikit-learn tells what it was given
        setattr(self, method, answer)


@dataclass(frozen=True, eq=False, repr=False)
class _AsEstimator(ComposedModel):
    """Gives `predict` and `predict_proba` to a model that is no one object, as a list of models is not."""

    model: Model

    def as_model(self) -> Model:
        return self.model


@dataclass(frozen=True, eq=False)
class Scorer:
    """One score, with the way to the predictions that it asks for."""

    label: str
    scorer: ScorerLike
    model: Model  # as this score reads it: a function may be a classifier to one, and a regressor to another
    engine: Engine | None = None  # None where the scorer must call the model itself
    method: str = "predict"  # the model's method that the engine answers for
    n_outputs: int = 1
    y: Any = None  # as the user gave it, by position in X, where the scorer is to get it so

    def metric(self, block: Block) -> Metric | None:
        """The score row by row, if it is one of our own."""
        of_classes = self.model.classes is not None or self.scorer == "neg_log_loss"
        builders = metrics.OF_CLASSES if of_classes else metrics.OF_NUMBERS
        if self.engine is None or not isinstance(self.scorer, str) or self.scorer not in builders:
            return None
        return builders[self.scorer](self.model, block, self.n_outputs)

    def prepare(self, predictions: np.ndarray) -> np.ndarray:
        """An engine's (outputs, rows), rounded to 42 bits: beyond, engines differ and would break ties."""
        predictions = predictions[-self.n_outputs :]
        if self.engine is None or (self.model.classes is None and self.model.quantity == "prediction"):
            return predictions
        if self.engine.link.kind == "identity" and self.model.quantity == "probability":
            if self.method != "decision_function":  # shares of votes, where zero must be exactly zero
                return (predictions * 2.0**42).round().clip(0, 2.0**42) / 2.0**42
        elif self.scorer == "neg_log_loss":
            return predictions
        fractions, exponents = np.frexp(predictions)
        return np.ldexp((fractions * 2.0**42).round(), exponents - 42)

    def overall(
        self, block: Block, swaps: Sequence[Swap], predictions: np.ndarray | None = None
    ) -> list[Scores]:
        """The scorer's own scores after each swap. `predictions` are the engine's, if they are at hand."""
        scorer, y = get_scorer(self.scorer), self._observed(block)
        weights = {} if block.weights is None else {"sample_weight": block.weights}
        inputs: Iterable[Any]
        if self.engine is None:
            estimator = _AsEstimator(self.model) if self.model.estimator is None else self.model.estimator
            inputs = (edited_table(block, swap) for swap in swaps)
        else:
            estimator = _Regressor() if self.model.classes is None else _Classifier(self.model, self.method)
            inputs = map(
                self.prepare, self.engine.swapped(block, swaps) if predictions is None else predictions
            )
        scores = (scorer(estimator, X, y, **weights) for X in inputs)
        return [dict(score) if isinstance(score, Mapping) else {self.label: score} for score in scores]

    def _observed(self, block: Block) -> Any:
        if self.y is not None:
            return self.y.iloc[block.index] if hasattr(self.y, "iloc") else self.y[block.index]
        if not block.targets:
            return None
        classes = self.model.classes
        if classes is not None and len(block.targets) == 1:
            return np.array(classes)[targets.class_numbers(classes, block.targets[0])]
        values = np.column_stack([target.values() for target in block.targets])
        return values[:, 0] if len(block.targets) == 1 else values


def edited_table(block: Block, swap: Swap) -> Any:
    return block.table.edited(np.arange(len(block)), columns_of(swap))


def score_of(scorer: Scorer, block: Block) -> Scores:
    """The score of the rows as they are, by label."""
    metric = scorer.metric(block)
    if metric is None or scorer.engine is None:
        return scorer.overall(block, [()])[0]
    values = metric.by_row(scorer.prepare(scorer.engine.predict(block)), slice(None))
    return {scorer.label: float(values @ metrics.shares_of(block))}
