"""`permutation_importance`, with scikit-learn's signature, shuffles and result."""

from contextlib import suppress
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch, check_random_state
from sklearn.utils.random import sample_without_replacement

from paribus.data.roles import check_alignment
from paribus.data.rows import Block
from paribus.data.tables import is_sparse
from paribus.methods.importance.falls import measure_falls
from paribus.methods.importance.scorer import Scorer, ScorerLike, score_of
from paribus.methods.importance.scoring import Scoring, named_scorers, start_scorers
from paribus.methods.importance.shuffles import MarginalShuffles
from paribus.methods.options import ModelLike, Options, RowValues, TableLike, documented
from paribus.methods.study import begin
from paribus.runtime import limits
from paribus.runtime.checks import check_count
from paribus.sklearn.dependence import on_threads


@documented
def permutation_importance(
    estimator: ModelLike,
    X: TableLike,
    y: RowValues | None,
    *,
    scoring: Scoring | None = None,
    n_repeats: int = 5,
    n_jobs: int | None = None,
    random_state: int | np.random.RandomState | None = None,
    sample_weight: RowValues | None = None,
    max_samples: float = 1.0,
) -> Bunch | dict[str, Bunch]:
    """As `sklearn.inspection.permutation_importance`, with the same numbers for the same `random_state`.

    Parameters
    ----------
    estimator : estimator or callable
        Any model that `paribus.permutation_importance` takes.
    y : array-like, column name or None
        The observed values, which a scorer gets as they are. None for a score that needs none.
    scoring : str, callable, list or dict, optional
        By default the estimator's own `score` or, if it has none, the score that suits its objective.
    n_repeats : int, default 5
        Shuffles of each column.
    random_state : int, RandomState or None
        The seed of the shuffles.
    max_samples : int or float, default 1.0
        The number or share of the rows to shuffle and score.

    Returns
    -------
    Bunch, or a dict of them for several scores
        `importances` is (columns, n_repeats), and `importances_mean` and `importances_std` are over repeats.
        `sampled_rows` is there if only a sample of a Dask frame was used.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import LinearRegression
    >>> from paribus.sklearn import permutation_importance
    >>> X = np.random.default_rng(0).normal(size=(2000, 2))
    >>> model = LinearRegression().fit(X, X[:, 0])
    >>> abs(permutation_importance(model, X, X[:, 0], random_state=0).importances_mean).round()
    array([2., 0.])
    """
    check_count("n_repeats", n_repeats)
    if scoring is None and hasattr(estimator, "score"):
        scoring = _own_scoring(estimator)
    if hasattr(y, "__array__") and not hasattr(y, "shape"):
        y = np.asarray(y)
    is_fetched = isinstance(y, str) or hasattr(y, "dask")  # from X, or from a cluster
    is_read = is_fetched or _must_read(y, estimator, scoring)
    study = begin(estimator, X, Options(y=y if is_read else None, sample_weight=sample_weight))
    rows = study.data.in_memory or study.data.sample
    features = study.catalogue.everything(unlisted=True)
    limits.check_result(n_repeats * max(len(rows), len(features)), "pass fewer n_repeats")
    chosen, orders = _shuffles(len(rows), max_samples, n_repeats, random_state)

    with on_threads(n_jobs):
        scorers, _ = start_scorers(study, scoring, study.own_sweeps([f.positions for f in features]))
        if isinstance(estimator, BaseEstimator) or not is_read:
            own_y = None if is_fetched else _as_given(y, X, study.data.n_rows)
            scorers = [_as_in_scikit_learn(replace(scorer, y=own_y), rows) for scorer in scorers]
        shuffles = MarginalShuffles(rows if chosen is None else rows.take(chosen), features, orders)
        found = measure_falls(scorers, shuffles, errors=False)
        baselines = {label: falls.baseline for label, falls in found.items()}
        if chosen is not None:  # scikit-learn takes them from all rows, whatever `max_samples` is
            baselines = {label: score for one in scorers for label, score in score_of(one, rows).items()}

    place_of = {name: place for place, name in enumerate(study.catalogue.names)}
    results = {}
    for label, falls in found.items():
        values = np.zeros((len(place_of), n_repeats))  # a column that the model does not take stays at zero
        values[[place_of[f.name] for f in features]] = falls.repeats + (baselines[label] - falls.baseline)
        results[label] = Bunch(
            importances_mean=values.mean(axis=1), importances_std=values.std(axis=1), importances=values
        )
        if len(rows) < study.data.n_rows:
            results[label]["sampled_rows"] = len(rows)
    is_single = scoring is None or isinstance(scoring, str) or callable(scoring)
    return results[scorers[0].label] if is_single and list(results) == [scorers[0].label] else results


def _must_read(y: Any, estimator: Any, scoring: Scoring | None) -> bool:
    """Whether Paribus must understand y. Otherwise it may be anything that the user's scorer takes."""
    given = [] if scoring is None else named_scorers(scoring).values()
    is_named = scoring is None or any(isinstance(scorer, str) for scorer in given)
    if y is None and is_named:
        raise ValueError("y is None; pass the observed values.")
    # scikit-learn's scorers take only its estimators, so any other model is wrapped in one, which needs y.
    is_wrapped = not isinstance(estimator, BaseEstimator) and any(hasattr(s, "_score_func") for s in given)
    return (is_named or is_wrapped) and not is_sparse(y)


def _own_scoring(estimator: Any) -> ScorerLike:
    """`estimator.score`, by name where it is one that the engines can compute."""
    last = estimator
    while type(last) is Pipeline:
        last = last[-1]
    names = {RegressorMixin.score: "r2", ClassifierMixin.score: "accuracy"}
    return names.get(getattr(last.score, "__func__", None), _own_score)


def _as_in_scikit_learn(scorer: Scorer, rows: Block) -> Scorer:
    """Leave to scikit-learn's own scorer the y that Paribus would refuse, or would score in another way."""
    if not isinstance(scorer.scorer, str) or scorer.scorer not in get_scorer_names():
        return scorer
    if scorer.model.classes is None and scorer.model.quantity != "prediction":  # it has several targets
        return replace(scorer, scorer=get_scorer(scorer.scorer), engine=None)
    with suppress(ValueError):  # such as for a class that the model never saw
        if rows.targets and scorer.metric(rows) is not None:
            return scorer
    return replace(scorer, scorer=get_scorer(scorer.scorer))


def _own_score(estimator: Any, X: Any, y: Any, **weights: np.ndarray) -> float:
    return estimator.score(X, y, **weights)


def _shuffles(
    n_rows: int, max_samples: float, n_repeats: int, random_state: Any
) -> tuple[np.ndarray | None, list[np.ndarray]]:
    """The rows to use, if not all, and their orders: each is a shuffle of the one before."""
    count = max_samples if isinstance(max_samples, Integral) else 0
    if isinstance(max_samples, Real) and not isinstance(max_samples, Integral) and 0 < max_samples <= 1:
        count = int(max_samples * n_rows)
    if not 1 <= count <= n_rows:
        raise ValueError(
            f"max_samples must be <= n_samples, {n_rows:,}, or a share in (0, 1] that leaves a row;"
            f" it is {max_samples!r}."
        )
    source = np.random.RandomState() if random_state is None else check_random_state(random_state)
    random = np.random.RandomState(source.randint(2**31))
    chosen = sample_without_replacement(n_rows, count, random_state=random) if count < n_rows else None
    shuffle, orders = np.arange(count), [np.arange(count)]
    for _ in range(n_repeats):
        random.shuffle(shuffle)
        orders.append(orders[-1][shuffle])
    return chosen, orders[1:]


def _as_given(y: Any, X: Any, n_rows: int) -> Any:
    """In a form whose rows can be picked by position."""
    if y is None:
        return None
    check_alignment("y", y, X)
    if not isinstance(y, pd.Series | pd.DataFrame):
        y = y.tocsr() if is_sparse(y) else np.asarray(y)
    if y.shape[:1] != (n_rows,):
        raise ValueError(f"y has shape {y.shape}, and X has {n_rows:,} rows.")
    return y
