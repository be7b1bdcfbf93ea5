"""Scores of predictions that an engine has already made, by scikit-learn's scorers or their equals."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from paribus.data.features import unknown_name
from paribus.data.rows import Block
from paribus.engines.base import Engine
from paribus.methods.targets import as_outputs, class_numbers

Scores = dict[str, float]


def named_scorers(scoring: Any, is_classifier: bool) -> dict[str, Any]:
    """From each score's label to a scorer's name, or a callable of (model, X, y)."""
    if scoring is None:
        scoring = "neg_log_loss" if is_classifier else "r2"
    if isinstance(scoring, str) or callable(scoring):
        scoring = [scoring]
    if isinstance(scoring, list | tuple | set):
        items = sorted(scoring) if isinstance(scoring, set) else scoring
        labels = [
            item
            if isinstance(item, str)
            else getattr(getattr(item, "_score_func", item), "__name__", "score")
            for item in items
        ]
        if len(set(labels)) < len(labels):
            raise ValueError(
                f"scoring has repeated names, {labels}; pass a dictionary that names each score."
            )
        scoring = dict(zip(labels, items, strict=True))
    if not isinstance(scoring, Mapping) or not scoring:
        raise TypeError(
            f"scoring is {scoring!r}; pass a scorer or its name, or a list or dictionary of those."
        )
    for scorer in scoring.values():
        if not callable(scorer) and scorer not in get_scorer_names():
            raise ValueError(
                f"scoring: {unknown_name(scorer, get_scorer_names(), 'the scorers of scikit-learn')}"
            )
    return dict(scoring)


class _Regressor(RegressorMixin, BaseEstimator):
    """Stands in for the model: what a scorer passes as X is already the predictions."""

    def predict(self, predictions: np.ndarray) -> np.ndarray:
        return predictions[0] if len(predictions) == 1 else predictions.T


class _Classifier(ClassifierMixin, BaseEstimator):
    classes_: np.ndarray
    cut = 0.0

    def choose(self, predictions: np.ndarray) -> np.ndarray:
        """Each row's class, by number."""
        return (predictions[0] > self.cut) * 1 if len(predictions) == 1 else predictions.argmax(axis=0)

    def predict(self, predictions: np.ndarray) -> np.ndarray:
        return self.classes_[self.choose(predictions)]


class _WithScores(_Classifier):
    def decision_function(self, predictions: np.ndarray) -> np.ndarray:
        return _Regressor().predict(predictions)


class _WithProbabilities(_Classifier):
    cut = 0.5

    def predict_proba(self, predictions: np.ndarray) -> np.ndarray:
        return (
            np.column_stack([1 - predictions[0], predictions[0]]) if len(predictions) == 1 else predictions.T
        )


@dataclass(frozen=True, eq=False)
class Judge:
    """Scores one block of rows against its targets."""

    scorers: Mapping[str, Any]
    estimator: Any  # the user's own
    engine: Engine
    rows: Block

    @cached_property
    def _y(self) -> np.ndarray:
        model, targets = self.engine.model, self.rows.targets
        if model.classes is not None and len(targets) == 1:
            return np.array(model.classes)[class_numbers(model, targets[0])]
        values = np.column_stack([target.values() for target in targets])
        return values[:, 0] if len(targets) == 1 else values

    @cached_property
    def _stand_in(self) -> Any:
        model = self.engine.model
        if model.classes is None:
            return _Regressor()
        stand_in = _WithProbabilities() if model.quantity == "probability" else _WithScores()
        stand_in.classes_ = np.array(model.classes)
        return stand_in

    @cached_property
    def needs_model(self) -> bool:
        """Whether some scorer asks what the engine's numbers cannot tell, and so must call the model."""
        return not all(map(self._can_stand_in, self.scorers.values()))

    def _can_stand_in(self, scorer: Any) -> bool:
        model = self.engine.model
        if self._own(scorer) is not None:
            return True
        # A user's own function may look at X or at the model, and has no such attribute.
        methods = getattr(get_scorer(scorer), "_response_method", ())
        methods = [methods] if isinstance(methods, str) else methods
        wanted = next((method for method in methods if hasattr(self.estimator, method)), None)
        if not isinstance(self.estimator, BaseEstimator):
            return bool(methods)
        if model.quantity == "prediction":
            return wanted == "predict"
        # Only for the models that a fast engine reads is the class known to be the one with the top score.
        known = self.engine.is_fast or (wanted != "predict" and len(methods) == 1)
        return model.classes is not None and known and any(hasattr(self._stand_in, m) for m in methods)

    def _own(self, scorer: Any) -> Callable[[np.ndarray, slice], Any] | None:
        """The default scores as sums over rows, without checks that cost more than the predictions."""
        model = self.engine.model
        if scorer == "r2" and model.classes is None and len(self.rows) > 1:
            return self._squared_errors
        if scorer == "neg_log_loss" and model.quantity == "probability" and model.classes is not None:
            return self._log_likelihood
        if scorer == "accuracy" and self.engine.is_fast and self._known_classes is not None:
            return self._hits
        return None

    @property
    def adds_up(self) -> bool:
        """Whether `tally` may be given the rows a piece at a time."""
        return all(self._own(scorer) is not None for scorer in self.scorers.values())

    @cached_property
    def _shares(self) -> np.ndarray:
        return self.rows.weights_or_ones() / self.rows.weights_or_ones().sum()

    @cached_property
    def _observed(self) -> tuple[np.ndarray, np.ndarray]:
        """The targets (outputs, rows) and their variances."""
        values = as_outputs(self.engine.model, self.rows, len(self.rows.targets))
        return values, np.vecdot((values - np.vecdot(values, self._shares)[:, None]) ** 2, self._shares)

    @cached_property
    def _classes(self) -> np.ndarray:
        return class_numbers(self.engine.model, self.rows.targets[0])

    def _squared_errors(self, predictions: np.ndarray, rows: slice) -> np.ndarray:
        observed, _ = self._observed
        if len(observed) != len(predictions):
            as_outputs(self.engine.model, self.rows, len(predictions))  # raises, and says why
        return np.vecdot((predictions - observed[:, rows]) ** 2, self._shares[rows])

    def _r2(self, errors: np.ndarray) -> float:
        _, variance = self._observed
        # As in scikit-learn, a constant target scores 1 if it is predicted perfectly and 0 if not.
        return float(np.mean(1 - np.divide(errors, variance, out=(errors > 0) * 1.0, where=variance > 0)))

    def _log_likelihood(self, predictions: np.ndarray, rows: slice) -> float:
        classes = self._classes[rows]
        if self.engine.link.kind == "identity":
            predictions = self._settled(predictions)
        if len(predictions) == 1:
            chance = np.abs(classes - 1 + predictions[0])
        else:
            chance = predictions[classes, np.arange(len(classes))]
        # A model that sums in float32 cannot tell a smaller chance from none, so no engine may.
        least = np.finfo(np.float32 if self.engine.model.precision > 1e-9 else np.float64).eps
        return float(np.vecdot(np.log(chance.clip(least, 1 - least)), self._shares[rows]))

    @cached_property
    def _known_classes(self) -> np.ndarray | None:
        """Each row's class by number, if y is one column of the model's classes."""
        classes = self.engine.model.classes
        if classes is None or np.ndim(self._y) != 1:
            return None
        numbers = pd.Index(classes).get_indexer(np.asarray(self._y))
        return numbers if (numbers >= 0).all() else None

    def _hits(self, predictions: np.ndarray, rows: slice) -> float:
        assert self._known_classes is not None
        chosen = self._stand_in.choose(self._settled(predictions))
        return float(np.vecdot(chosen == self._known_classes[rows], self._shares[rows]))

    def tally(self, predictions: np.ndarray, rows: slice = slice(None)) -> list[Any]:
        """For each scorer, what `scores` needs of these rows' predictions (outputs, rows)."""
        settled = (
            predictions if self.adds_up or self.engine.model.classes is None else self._settled(predictions)
        )
        return [
            own(predictions, rows)
            if (own := self._own(scorer))
            else self._call(scorer, self._stand_in, settled)
            for scorer in self.scorers.values()
        ]

    def scores(self, tallies: Sequence[Any]) -> Scores:
        return {
            label: self._r2(tally) if self._own(scorer) == self._squared_errors else tally
            for (label, scorer), tally in zip(self.scorers.items(), tallies, strict=True)
        }

    def baseline(self) -> Scores:
        if self.needs_model:
            return self.of_table(self.rows.table.edited(np.arange(len(self.rows)), {}))
        return self.scores(self.tally(self.engine.predict(self.rows)))

    def of_table(self, native: Any) -> Scores:
        scores: Scores = {}
        for label, scorer in self.scorers.items():
            score = self._call(scorer, self.estimator, native)
            scores |= score if isinstance(score, dict) else {label: score}
        return scores

    def _call(self, scorer: Any, estimator: Any, X: Any) -> Any:
        weights = {} if self.rows.weights is None else {"sample_weight": self.rows.weights}
        return get_scorer(scorer)(estimator, X, self._y, **weights)

    def _settled(self, predictions: np.ndarray) -> np.ndarray:
        """Without the last bits, in which engines differ and which would break ties."""
        if self.engine.link.kind == "identity" and self.engine.model.quantity == "probability":
            return (predictions * 2.0**42).round().clip(
                0, 2.0**42
            ) / 2.0**42  # votes, where zero must be zero
        fractions, exponents = np.frexp(predictions)
        return np.ldexp((fractions * 2.0**42).round(), exponents - 42)
