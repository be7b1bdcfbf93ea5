"""Permutation importance."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import reduce as fold
from typing import Any

import numpy as np

from paribus.data.axes import Feature
from paribus.data.features import listed, own_values
from paribus.data.rows import SAMPLE_ROWS, add, even_slices
from paribus.engines import EngineName
from paribus.engines.base import WORKING_CELLS, swap_chunks
from paribus.methods.options import (
    ColumnSets,
    Features,
    ModelLike,
    Options,
    RowValues,
    Seed,
    TableLike,
)
from paribus.methods.scoring import Judge, named_scorers
from paribus.methods.study import Study, begin
from paribus.results.base import ByFeature
from paribus.results.importances import Importances
from paribus.runtime import limits
from paribus.runtime.checks import check_count
from paribus.runtime.workers import progress

_PIECE_ROWS = 65_536  # scored at a time, where the scores add up


def permutation_importance(
    model: ModelLike,
    X: TableLike,
    y: RowValues,
    features: Features | None = None,
    *,
    scoring: Any = None,
    n_repeats: int = 5,
    groups: ColumnSets | None = None,
    one_hot: ColumnSets | None = None,
    sample_weight: RowValues | None = None,
    offset: RowValues | None = None,
    sample: int | None = None,
    engine: EngineName = "auto",
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> Importances:
    """How far the score falls when a feature is shuffled among the rows.

    Correlated features share their importance out, and shuffling one alone makes unrealistic rows: shuffle
    them together as a group.

    Args:
        y: An array or a column's name.
        features: Names or positions, with a tuple for columns that are shuffled together; None for all.
        scoring: The name of a scikit-learn scorer, a scorer, or a list or dictionary of those. By default
            R², or log loss for a classifier (accuracy, if it gives no probabilities).
        n_repeats: Shuffles of each feature.
        groups: ``{name: columns}`` to shuffle together. With `features=None` each replaces its columns.

    The other options are those of `partial_dependence`.
    """
    if y is None:
        raise ValueError("y is None; pass the observed values, or the name of their column.")
    options = Options(
        y=y,
        one_hot=one_hot,
        sample_weight=sample_weight,
        offset=offset,
        sample=sample,
        engine=engine,
        random_state=random_state,
        n_jobs=n_jobs,
    )
    study = begin(model, X, options)
    check_count("n_repeats", n_repeats)
    if scoring is None and study.model.classes is not None and study.model.quantity != "probability":
        scoring = "accuracy"
    scorers = named_scorers(scoring, study.model.classes is not None)
    shuffled = _shuffled(study, features, groups)
    if study.rows.in_memory is None and sample is None:  # a shuffle must be able to reach every row
        study = study.sampled(SAMPLE_ROWS)
    rows = study.rows.in_memory or study.rows.draw(study.rows.n_rows, study.seed)
    limits.check_result(n_repeats * max(len(rows), len(shuffled)), "pass fewer n_repeats")
    chosen, provenance = study.start(
        study.own_sweeps([f.positions for f in shuffled.values()]), uses=("swapped",)
    )
    random = np.random.default_rng(study.seed)
    orders = [random.permutation(len(rows)) for _ in range(n_repeats)]
    judge = Judge(scorers, model, chosen, rows)
    if judge.needs_model:
        if study.engine not in ("auto", "predict") or offset is not None:
            raise ValueError(
                "scoring: this scorer must call the model itself, so leave out engine and offset."
            )
        provenance = replace(provenance, engine="predict", fallback="the scorer must call the model itself")
    baseline, scores = judge.baseline(), shuffled_scores(judge, list(shuffled.values()), orders)

    labels = {key: feature.label for key, feature in shuffled.items()}
    first, *others = (
        Importances(
            name,
            float(baseline[name]),
            ByFeature(dict(zip(shuffled, baseline[name] - values, strict=True))),
            labels,
            provenance,
        )
        for name, values in scores.items()
    )
    return replace(first, others=tuple(others))


def _shuffled(study: Study, features: Any, groups: Mapping[Hashable, Any] | None) -> dict[Hashable, Feature]:
    catalogue = study.catalogue
    if not isinstance(groups or {}, Mapping):
        raise TypeError(f"groups is {groups!r}; pass {{name: columns}}.")
    joint = {name: catalogue.joint(name, columns, "groups") for name, columns in (groups or {}).items()}
    if features is None:
        taken = {position for feature in joint.values() for position in feature.positions}
        alone = {f.name: f for f in catalogue.everything() if not taken.issuperset(f.positions)}
        if clash := alone.keys() & joint.keys():
            raise ValueError(
                f"groups: {clash.pop()!r} is already a column of X; give the group another name."
            )
        return alone | joint
    if isinstance(features, Mapping):
        return _shuffled(study, list(features), features)
    shuffled: dict[Hashable, Feature] = {}
    for key in [features] if isinstance(features, tuple) else listed(features):
        if isinstance(key, tuple | list):
            shuffled[tuple(key)] = catalogue.joint(
                " + ".join(catalogue.feature(k).label for k in key), key, "features"
            )
        else:
            shuffled[key] = joint.get(key) or catalogue.feature(key)
    if not shuffled:
        raise ValueError("features is empty; name at least one, or pass None for all.")
    return shuffled


def shuffled_scores(
    judge: Judge, features: Sequence[Feature], orders: Sequence[np.ndarray]
) -> dict[str, np.ndarray]:
    """Each score's (features, orders) when row i takes a feature from row order[i]."""
    rows = judge.rows
    # By order first: the features of one order share a pass through a pipeline.
    shuffles = [(feature, order) for order in orders for feature in features]
    if judge.needs_model:
        in_order = np.arange(len(rows))
        scores = [
            judge.of_table(rows.table.edited(in_order, own_values(rows.table, f.positions).columns(order)))
            for f, order in progress(shuffles)
        ]
    else:
        width = len(judge.engine.predict(rows.take(slice(1))))
        held = min(len(rows), _PIECE_ROWS) if judge.adds_up else len(rows)
        batches = even_slices(len(shuffles), max(3 * WORKING_CELLS // (held * width), 1))
        tallies = (tally for some in progress(batches) for tally in _tallies(judge, shuffles[some], held))
        scores = list(map(judge.scores, tallies))
    return {name: np.reshape([score[name] for score in scores], (len(orders), -1)).T for name in scores[0]}


def _tallies(judge: Judge, shuffles: Sequence[tuple[Feature, np.ndarray]], most: int) -> list[Any]:
    own = {f: own_values(judge.rows.table, f.positions) for f in dict.fromkeys(f for f, _ in shuffles)}
    swaps = [((own[feature], order),) for feature, order in shuffles]
    pieces = zip(
        progress(even_slices(len(judge.rows), most)), swap_chunks(judge.rows, swaps, most), strict=True
    )
    return fold(add, ([judge.tally(p, rows) for p in judge.engine.swapped(*piece)] for rows, piece in pieces))
