"""Which score a model gets, and how each scorer is answered: by an engine, or by calling the model."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline

from paribus.data.features import unknown_name
from paribus.data.rows import Block
from paribus.engines.base import Engine, Swap, Sweep, columns_of
from paribus.methods import targets
from paribus.methods.importance import metrics
from paribus.methods.importance.metrics import Metric
from paribus.methods.study import Study
from paribus.models.decisions import top_class, top_score
from paribus.models.model import Model
from paribus.models.public.base import ComposedModel
from paribus.results.base import Provenance

ScorerLike: TypeAlias = str | Callable[..., float | Mapping[str, float]]  # a function takes (model, X, y)
Scoring: TypeAlias = ScorerLike | Collection[ScorerLike] | Mapping[str, ScorerLike]
Scores = dict[str, float]  # by label: a function may give several at once

_BY_FAMILY = {
    "binomial": "neg_log_loss",
    "expectile": "neg_mean_expectile_loss",
    "gamma": "neg_mean_gamma_deviance",
    "hazard": "concordance",
    "poisson": "neg_mean_poisson_deviance",
    "quantile": "neg_mean_pinball_loss",
    "survival time": "concordance",
    "tweedie": "neg_mean_tweedie_deviance",
}


class NoDefaultScore(ValueError):
    """The model's objective implies no score of y, so the user must choose one."""


def default_scoring(study: Study) -> str:
    """The name of the score that suits what the model was trained to predict."""
    model, sample = study.model, study.data.sample
    family = None if model.objective is None else model.objective.family
    if family == "clustering":
        if any(target.kind == "number" and (target.data % 1).any() for target in sample.targets):
            raise NoDefaultScore(f"{model.name} gives clusters, and y is not labels; pass scoring=.")
        return "adjusted_rand_score"
    if model.quantity == "probability":
        return "neg_log_loss"
    if targets.classes_of(model) is not None:
        return "accuracy"
    if family in _BY_FAMILY:
        return _BY_FAMILY[family]
    if family in ("ranking", "margin") or model.quantity == "score":
        raise NoDefaultScore(
            f"{model.name} gives a {family or 'score'} that is not in the units of y, so no score suits it by"
            " default; pass scoring=, such as a function of (model, X, y)."
        )
    if targets.as_survival(model, sample) and len(study.start()[1].outputs) == 1:
        return "concordance"
    return "r2"


def named_scorers(scoring: Scoring) -> dict[str, ScorerLike]:
    """From each score's label to a scorer or its name."""
    if isinstance(scoring, str) or callable(scoring):
        scoring = [scoring]
    if isinstance(scoring, list | tuple | set):
        items = sorted(scoring) if isinstance(scoring, set) else scoring
        labels = [_label(item) for item in items]
        if len(set(labels)) < len(labels):
            raise ValueError(
                f"scoring has repeated names, {labels}; pass a dictionary that names each score."
            )
        scoring = dict(zip(labels, items, strict=True))
    if not isinstance(scoring, Mapping) or not scoring:
        raise TypeError(
            f"scoring is {scoring!r}; pass a scorer or its name, or a list or dictionary of those."
        )
    known = [*get_scorer_names(), *metrics.OF_NUMBERS]
    for scorer in scoring.values():
        if not callable(scorer) and scorer not in known:
            raise ValueError(f"scoring: {unknown_name(scorer, known, 'the scorers of scikit-learn')}")
    return dict(scoring)


def _label(scorer: ScorerLike) -> str:
    if isinstance(scorer, str):
        return scorer
    return getattr(getattr(scorer, "_score_func", scorer), "__name__", "score")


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
            inputs = (_edited(block, swap) for swap in swaps)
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


def _edited(block: Block, swap: Swap) -> Any:
    return block.table.edited(np.arange(len(block)), columns_of(swap))


def start_scorers(
    study: Study, scoring: Scoring | None, sweeps: Sequence[Sweep] = ()
) -> tuple[list[Scorer], Provenance]:
    """Each scorer with its engine, checked along these sweeps, and the record of how they are served."""
    named = named_scorers(default_scoring(study) if scoring is None else scoring)
    engine, provenance = study.start(sweeps, uses=["swapped"])
    scorers = [
        _route(Scorer(label, scorer, study.model, engine, n_outputs=len(provenance.outputs)), study, sweeps)
        for label, scorer in named.items()
    ]
    if any(scorer.engine is None for scorer in scorers):
        if study.engine not in ("auto", "predict") or study.offset is not None:
            raise ValueError(
                "scoring: this scorer must call the model itself, so leave out engine and offset."
            )
        provenance = replace(provenance, engine="predict", fallback="the scorer must call the model itself")
    return scorers, provenance


def evaluate(study: Study, scoring: Scoring | None = None) -> Scores:
    """The model's scores on the study's rows, or on a sample of those that are not in memory."""
    block = study.rows.in_memory or study.rows.sample
    scores: Scores = {}
    for scorer in start_scorers(study, scoring)[0]:
        scores |= score_of(scorer, block)
    return scores


def score_of(scorer: Scorer, block: Block) -> Scores:
    """The score of the rows as they are, by label."""
    metric = scorer.metric(block)
    if metric is None or scorer.engine is None:
        return scorer.overall(block, [()])[0]
    values = metric.by_row(scorer.prepare(scorer.engine.predict(block)), slice(None))
    return {scorer.label: float(values @ metrics.shares_of(block))}


def _route(scorer: Scorer, study: Study, sweeps: Sequence[Sweep]) -> Scorer:
    """Settle how the model is read for this score, and which of its methods is wanted."""
    is_own_metric = isinstance(scorer.scorer, str) and scorer.scorer not in get_scorer_names()
    # A user's own function may look at X or at the model, and has no such attribute.
    methods = "predict" if is_own_metric else getattr(get_scorer(scorer.scorer), "_response_method", ())
    methods = (methods,) if isinstance(methods, str) else tuple(methods)
    model = scorer.model
    if not methods or (model.objective is not None and model.objective.family == "clustering"):
        return replace(scorer, engine=None)
    if hasattr(model.estimator, "classes_") and model.quantity in ("probability", "score"):
        if is_own_metric:
            raise ValueError(
                f"scoring={scorer.scorer!r} is not a score of a classifier such as {model.name}."
            )
        return _of_classifier(scorer, methods, study, sweeps)
    if model.quantity == "score" and model.classes is None and "predict" in methods and not is_own_metric:
        return replace(scorer, engine=None)  # an outlier detector's `predict` is not its score
    return _of_outputs(scorer, methods, study, "regression" if is_own_metric else _metric_kind(scorer.scorer))


def _metric_kind(scorer: ScorerLike) -> str:
    """The module of scikit-learn's metrics that it comes from, such as "regression" or "classification"."""
    module = getattr(getattr(get_scorer(scorer), "_score_func", None), "__module__", None) or ""
    return module.removeprefix("sklearn.metrics._")


def _of_classifier(scorer: Scorer, methods: Sequence[str], study: Study, sweeps: Sequence[Sweep]) -> Scorer:
    """For a classifier with scikit-learn's methods, of which the scorer gets the one that it would call."""
    model = scorer.model
    method = next((method for method in methods if hasattr(model.estimator, method)), None)
    if method is None:
        raise ValueError(f"scoring={scorer.label!r} needs {' or '.join(methods)}, which {model.name} lacks.")
    if model.classes is None:  # it has several targets
        return scorer if scorer.scorer == "neg_log_loss" else replace(scorer, engine=None)
    scorer = replace(scorer, method=method, n_outputs=1 if len(model.classes) == 2 else scorer.n_outputs)
    if method == "predict" and model.decide is None and _is_one_vs_rest(model.estimator):
        by_margin = hasattr(model.estimator, "decision_function")
        scorer = _of_classifier(scorer, ("decision_function", "predict_proba"), study, sweeps)
        if by_margin:
            return replace(scorer, method=method, model=replace(model, quantity="score", decide=top_score))
        return replace(scorer, method=method, model=replace(model, decide=top_class))
    if method == "predict":
        return replace(scorer, engine=None) if model.decide is None else scorer
    is_decision = model.quantity == "score" and hasattr(model.estimator, "decision_function")
    if method == ("decision_function" if is_decision else "predict_proba"):
        return scorer
    if method == "decision_function" and _is_its_margin(model, targets.rows_with_y(study)):
        return replace(scorer, engine=study.on_scale("link").start(sweeps, uses=["swapped"])[0])
    return replace(scorer, engine=None)


def _is_one_vs_rest(estimator: Any) -> bool:
    """Such a classifier takes the top class of its decision function if it has one, else of probabilities."""
    while type(estimator) is Pipeline:
        estimator = estimator[-1]
    return type(estimator) is OneVsRestClassifier


def _is_its_margin(model: Model, block: Block) -> bool:
    """Whether the decision function is the margin, as it is unless a wrapper has given it a meaning."""
    if model.margin is None:
        return False
    own = np.atleast_2d(np.asarray(model.estimator.decision_function(_edited(block, ()))).T)
    margins = model.margin(_edited(block, ()))
    return own.shape == margins.shape and np.allclose(own, margins, atol=0)


def _of_outputs(scorer: Scorer, methods: Sequence[str], study: Study, kind: str) -> Scorer:
    """For any other model: its outputs are numbers, unless it is known, or the scorer says, otherwise."""
    engine, sample = study.start()[0], study.data.sample
    model = replace(scorer.model, classes=targets.classes_of(scorer.model))
    if targets.holds_proportions(model, sample.targets) or (
        kind == "regression" and model.quantity != "share"
    ):
        if model.classes is not None and len(model.classes) == 2:
            scorer = replace(scorer, n_outputs=1)
        return _of_numbers(replace(scorer, model=replace(model, classes=None)), methods, study, kind)
    may_classify = targets.is_undeclared(model) or model.quantity == "probability"
    if model.classes is None and ("predict" not in methods or (may_classify and kind == "classification")):
        rows = targets.rows_with_y(study)
        found = targets.as_classifier(model, sample, rows, engine.predict(rows))
        if found is not None and (found.quantity == "probability" or "decision_function" in methods):
            model = found
    if model.classes is None:
        return _of_numbers(scorer, methods, study, kind)
    usable = [m for m in methods if m != "predict_proba" or model.quantity == "probability"]
    if not usable:
        raise ValueError(f"scoring={scorer.label!r} needs probabilities, which {model.name} does not give.")
    decide = model.decide or (top_score if model.quantity == "score" else top_class)
    return replace(
        scorer,
        model=replace(model, decide=decide),
        method="predict_proba" if "predict_proba" in usable else usable[0],
        n_outputs=1 if len(model.classes) == 2 else scorer.n_outputs,
    )


def _of_numbers(scorer: Scorer, methods: Sequence[str], study: Study, kind: str) -> Scorer:
    """Refuse where the outputs are not what the scorer takes them for."""
    assert scorer.engine is not None
    model, rows = scorer.model, targets.rows_with_y(study)
    if "predict" not in methods:
        predictions = scorer.engine.predict(rows)
        if scorer.scorer != "neg_log_loss" or predictions.min() < 0 or predictions.max() > 1:
            raise ValueError(
                f"scoring={scorer.label!r} is for a classifier, and the outputs of {model.name} are not"
                " probabilities of the labels in y. Say what they are with"
                ' paribus.declare(model, classes=[...]), and returns="margin" with a link for logits.'
            )
    elif scorer.scorer == "concordance":
        is_known = model.objective is not None or targets.as_survival(model, rows) is None
        if not is_known and score_of(scorer, study.data.sample.draw(4_000, study.seed))[scorer.label] < 0.4:
            raise ValueError(
                f"Concordance takes the output of {model.name} for a risk, but rows with a higher one live"
                " longer. Pass a function that returns its negative."
            )
    elif kind in ("regression", "classification"):
        targets.check_outputs(study, scorer.engine)
    return scorer
