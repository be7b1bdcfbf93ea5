"""Which score a model gets, and which of its methods and engines each scorer needs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline

from paribus.data.features import unknown_name
from paribus.data.rows import Block
from paribus.engines.sweeps import Sweep
from paribus.methods import targets
from paribus.methods.importance import metrics
from paribus.methods.importance.scorer import Scorer, ScorerLike, Scores, edited_table, score_of
from paribus.methods.study import Study
from paribus.models.decisions import top_class, top_score
from paribus.models.model import Model
from paribus.results.base import Provenance

Scoring: TypeAlias = ScorerLike | Collection[ScorerLike] | Mapping[str, ScorerLike]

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
    own = np.atleast_2d(np.asarray(model.estimator.decision_function(edited_table(block, ()))).T)
    margins = model.margin(edited_table(block, ()))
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
