"""`permutation_importance`, with scikit-learn's signature, shuffles and result."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch, check_random_state
from sklearn.utils.random import sample_without_replacement

from paribus.data.rows import Block
from paribus.data.tables import is_sparse
from paribus.methods.importance import shuffled_scores
from paribus.methods.options import Options
from paribus.methods.scoring import Judge, named_scorers
from paribus.methods.study import begin
from paribus.models import view
from paribus.models.model import Model
from paribus.runtime import limits
from paribus.runtime.checks import check_count
from paribus.sklearn.dependence import at_most

_ONLY = ""  # the label of a score that is not one of several


def permutation_importance(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    scoring: Any = None,
    n_repeats: int = 5,
    n_jobs: int | None = None,
    random_state: Any = None,
    sample_weight: Any = None,
    max_samples: float = 1.0,
) -> Bunch | dict[str, Bunch]:
    """As `sklearn.inspection.permutation_importance`, with the same numbers for the same `random_state`."""
    model = view(estimator)
    check_count("n_repeats", n_repeats)
    scoring = _default_scoring(estimator, model) if scoring is None else scoring
    single = isinstance(scoring, str) or callable(scoring)
    scorers = named_scorers({_ONLY: scoring} if single else scoring, model.classes is not None)
    # A scorer gets y as it came, which may be anything. Paribus reads it to fetch it, or for its own scores.
    elsewhere = isinstance(y, str) or hasattr(y, "dask")
    own_scores = any(scorer in ("r2", "neg_log_loss") for scorer in scorers.values())
    if y is None and own_scores:
        raise ValueError("y is None; pass the observed values.")
    study = begin(model, X, Options(y=y if elsewhere or own_scores else None, sample_weight=sample_weight))
    rows = study.data.in_memory or study.data.sample
    features = study.catalogue.everything(unlisted=True)
    limits.check_result(n_repeats * max(len(rows), len(features)), "pass fewer n_repeats")
    chosen, orders = _shuffles(len(rows), max_samples, n_repeats, random_state)

    with at_most(n_jobs):
        engine, _ = study.start(study.own_sweeps([f.positions for f in features]), uses=("swapped",))

        def judge(block: Block) -> Judge:
            if elsewhere:
                return Judge(scorers, estimator, engine, block)
            return _Judge(scorers, estimator, engine, block, _at(y, block, study.data.n_rows))

        baseline = judge(rows).baseline()  # scikit-learn takes it from all rows, whatever `max_samples` is
        scores = shuffled_scores(judge(rows if chosen is None else rows.take(chosen)), features, orders)

    place_of = {name: place for place, name in enumerate(study.catalogue.names)}
    results = {}
    for label, shuffled in scores.items():
        falls = np.zeros((len(place_of), n_repeats))  # a column that the model does not take stays at zero
        falls[[place_of[feature.name] for feature in features]] = baseline[label] - shuffled
        results[label] = Bunch(
            importances_mean=falls.mean(axis=1), importances_std=falls.std(axis=1), importances=falls
        )
        if len(rows) < study.data.n_rows:
            results[label]["sampled_rows"] = len(rows)
    return results[_ONLY] if single and _ONLY in results else results


def _default_scoring(estimator: Any, model: Model) -> Any:
    """`estimator.score`, by name where it is one that the engines can compute."""
    if not hasattr(estimator, "score"):
        return "r2" if model.classes is None else "accuracy"
    last = estimator
    while type(last) is Pipeline:
        last = last[-1]
    names = {RegressorMixin.score: "r2", ClassifierMixin.score: "accuracy"}
    return names.get(getattr(last.score, "__func__", None), _own_score)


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


def _at(y: Any, block: Block, n_rows: int) -> Any:
    if y is None:
        return None
    labelled = isinstance(y, pd.Series | pd.DataFrame)
    y = y if labelled else y.tocsr() if is_sparse(y) else np.asarray(y)
    if y.shape[:1] != (n_rows,):
        raise ValueError(f"y has shape {y.shape}, and X has {n_rows:,} rows.")
    return y if len(block) == n_rows else y.iloc[block.index] if labelled else y[block.index]


@dataclass(frozen=True, eq=False)
class _Judge(Judge):
    """Gives a scorer what scikit-learn would: the user's own y, and a frame with its index."""

    y: Any

    @cached_property
    def _y(self) -> Any:
        return self.y

    def _call(self, scorer: Any, estimator: Any, X: Any) -> Any:
        if isinstance(X, pd.DataFrame):
            X = X.set_axis(self.rows.table.native.index)
        return super()._call(scorer, estimator, X)
