"""Friedman's H statistic (Friedman and Popescu 2008)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from paribus.data.axes import Feature
from paribus.engines import EngineName
from paribus.engines.base import Engine, Players, Scale
from paribus.methods.interactions.variances import FOLDS, FromParts, FromRows, Subset, Variances
from paribus.methods.options import (
    Columns,
    ColumnSets,
    Features,
    ModelLike,
    Options,
    RowValues,
    Seed,
    TableLike,
    documented,
)
from paribus.methods.replicates import count_replicates, replicated, uncertainty_of
from paribus.methods.study import Study, begin
from paribus.results.base import ByFeature, Provenance
from paribus.results.interactions import Interactions
from paribus.results.uncertainty import Uncertainty, jackknife_error
from paribus.runtime.checks import check_count
from paribus.runtime.progress import stages

_SAMPLE_ROWS = 500
# How many of the strongest features are combined, by whether the cost is linear in rows.
_PAIRED = {True: 100, False: 6}
_TRIPLED = {True: 8, False: 4}


@documented
def h_statistic(
    model: ModelLike,
    X: TableLike,
    features: Features | None = None,
    *,
    top: int | None = None,
    threeway: bool | int = False,
    categorical: Columns | None = None,
    one_hot: ColumnSets | None = None,
    scale: Scale | None = None,
    sample_weight: RowValues | None = None,
    sample: int | None = None,
    engine: EngineName = "auto",
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> Interactions:
    """The share of the predictions' variance that comes from interactions: in total, by feature and by pair.

    Where the engine knows the model's parts, as for shallow trees and linear models on the link scale, it is
    exact on all rows. Elsewhere the cost is quadratic in rows, so it uses a sample, pairs up only the
    strongest features, and gives a standard error. The default answer thus depends on `engine`; with `sample`
    and `top` given, all engines agree. An offset belongs to no feature, so there is none.

    Parameters
    ----------
    features : name, position, tuple or list, optional
        The features to report and combine, or tuples that name pairs and triples. By default every column.
    top : int, optional
        Pair up this many of the features with the most interaction: by default 6 where the cost is
        quadratic, and 100 where it is not.
    threeway : bool or int, default False
        Also give triples, among the strongest few features or among this many.
    scale : {"response", "link"}, optional
        By default the link, where the model has one.
    sample : int, optional
        Use this many rows, drawn at random. By default 500 where the cost is quadratic, and else all.

    Returns
    -------
    Interactions

    References
    ----------
    J. H. Friedman and B. E. Popescu (2008), "Predictive learning via rule ensembles".

    Examples
    --------
    >>> import pandas as pd, paribus as pb
    >>> X = pd.DataFrame({"a": [-1, -1, 1, 1], "b": [-1, 1, -1, 1]})
    >>> pb.h_statistic(lambda X: X["a"] + X["b"], X).total
    array([0.])
    >>> pb.h_statistic(lambda X: X["a"] * X["b"], X).total
    array([1.])
    """
    options = Options(
        categorical=categorical,
        one_hot=one_hot,
        scale=scale,
        sample_weight=sample_weight,
        sample=sample,
        engine=engine,
        random_state=random_state,
        n_jobs=n_jobs,
    )
    return interactions_of(begin(model, X, options), features, top=top, threeway=threeway, sample=sample)


def interactions_of(
    study: Study,
    features: Features | None = None,
    *,
    top: int | None = None,
    threeway: bool | int = False,
    sample: int | None = None,
) -> Interactions:
    """`sample` is the most rows to use, where the default is not wanted."""
    if top is not None:
        check_count("top", top, least=2)
    if not isinstance(threeway, bool | None):
        check_count("threeway", threeway, least=3)
    players, combined, named = _players(study, features)
    positions = [player.positions for player in players]
    engine, provenance = _start(study, positions)
    n_rows, study = study.rows.n_rows, _affordable(study, engine, sample)
    notes = []
    if sample is None and study.rows.n_rows < n_rows:
        notes.append("sampled, since here the cost is the square of the rows")
    with_error = study.rows is not study.data and not count_replicates(study) and study.rows.n_rows > 1
    measure = _measure(study, engine, positions, with_error)

    most = {
        2: top or _PAIRED[engine.has_parts],
        3: _TRIPLED[engine.has_parts] if threeway is True else int(threeway or 0),
    }
    singles: list[Subset] = [(number,) for number in range(len(players))]
    with stages(1, 1, count_replicates(study) / 2) as next_stage:
        if any(0 < count < len(combined) for count in most.values()):
            strength = measure(singles).overall.sum(axis=1)
            combined = sorted(combined, key=lambda number: -strength[number])
        for size, word in ((2, "pairs"), (3, "triples")):
            named += combinations(sorted(combined[: most[size]]), size)
            if 0 < most[size] < len(combined):
                notes.append(f"{word} among the {most[size]} strongest of {len(combined)} features")
        subsets = [*singles, *dict.fromkeys([*(pair for s in named for pair in combinations(s, 2)), *named])]
        next_stage()
        variances = measure(subsets)
        next_stage()

        def compute(own: Study) -> np.ndarray:
            own_engine = _start(own, positions)[0]
            return _statistics(_measure(_affordable(own, own_engine, sample), own_engine, positions)(subsets))

        estimate = _statistics(variances)
        replicates = np.array(replicated(study, compute))

    arrange = partial(
        _arranged,
        players=players,
        subsets=subsets,
        shown=sorted({*combined, *(number for subset in named for number in subset)}),
        ranked=sorted(range(len(players), len(subsets)), key=lambda number: -variances.pure[number].sum()),
        provenance=provenance.noting(*notes, n_rows=study.rows.n_rows),
    )
    # The band is taken of the roots, which scatter more evenly than the squares.
    if len(replicates):
        roots = uncertainty_of(study, np.sqrt(estimate), np.sqrt(replicates))
        error = uncertainty_of(study, estimate, replicates).standard_error
    elif with_error:
        left_out, n_folded = measure.without_each_fold(subsets)
        squares = np.array([_statistics(one) for one in left_out])
        share, shrinkage = study.rows.n_rows / study.data.n_rows, np.sqrt(n_folded / study.rows.n_rows)
        error, root_error = (shrinkage * jackknife_error(one, share) for one in (squares, np.sqrt(squares)))
        roots = Uncertainty.of_error(np.sqrt(estimate), root_error, degrees_of_freedom=FOLDS - 1)
    else:
        return arrange(estimate)
    return replace(
        arrange(estimate),
        lower=arrange(np.maximum(roots.lower, 0) ** 2),
        upper=arrange(roots.upper**2),
        standard_error=None if error is None else arrange(error),
        interval=roots.interval,
    )


def _start(study: Study, positions: Players) -> tuple[Engine, Provenance]:
    return study.start(study.own_sweeps(positions), uses=("sums", "curves"))


def _affordable(study: Study, engine: Engine, sample: int | None) -> Study:
    return study.sampled(sample if engine.has_parts else sample or _SAMPLE_ROWS)


def _measure(
    study: Study, engine: Engine, positions: Players, with_error: bool = False
) -> FromParts | FromRows:
    if engine.has_parts:
        return FromParts(study, engine, positions)
    return FromRows(study, engine, positions, with_error)


def _players(study: Study, features: Features | None) -> tuple[list[Feature], list[int], list[Subset]]:
    """All features, the numbers of those to combine, and the subsets that were named."""
    catalogue = study.catalogue
    players = catalogue.everything(unlisted=True)
    keys: list[Any] = (
        [feature.name for feature in catalogue.everything()] if features is None else catalogue.keys(features)
    )
    if not keys:
        raise ValueError("features is empty; name at least one, or pass None for all.")
    number_of = {player: number for number, player in enumerate(players)}

    def number(key: object) -> int:
        feature = catalogue.feature(key)
        if feature not in number_of:
            raise ValueError(f"features: {key!r} is part of a one_hot set; name the set instead.")
        return number_of[feature]

    named = [tuple(sorted(set(map(number, key)))) for key in keys if catalogue.is_several(key)]
    if any(len(subset) not in (2, 3) for subset in named):
        raise ValueError(f"features is {features!r}; a tuple names two or three different features.")
    return players, list(dict.fromkeys(number(key) for key in keys if not catalogue.is_several(key))), named


def _statistics(variances: Variances) -> np.ndarray:
    """(2, statistics, outputs): H², then its numerator; in total, by feature twice, and then by subset."""
    of_whole = np.concatenate([variances.total[None], variances.overall, variances.total_effect])
    numerators = np.concatenate([of_whole, variances.pure])
    denominators = np.concatenate([np.broadcast_to(variances.whole, of_whole.shape), variances.joint])
    shares = np.divide(numerators, denominators, out=np.zeros_like(numerators), where=denominators > 0)
    return np.array([shares, numerators])


def _arranged(
    statistics: np.ndarray,
    *,
    players: Sequence[Feature],
    subsets: Sequence[Subset],
    shown: Sequence[int],
    ranked: Sequence[int],
    provenance: Provenance,
) -> Interactions:
    """From the layout of `_statistics` to the result's."""
    total, overall, total_effect, pure = np.split(statistics, [1, 1 + len(players), 1 + 2 * len(players)], 1)

    def by_feature(values: np.ndarray) -> ByFeature[np.ndarray]:
        return ByFeature({players[number].name: values[number] for number in shown})

    def by_subset(size: int, values: np.ndarray) -> ByFeature[np.ndarray]:
        items = {
            tuple(players[k].name for k in subsets[n]): values[n] for n in ranked if len(subsets[n]) == size
        }
        return ByFeature(items, any_order=True)

    return Interactions(
        total=total[0, 0],
        overall=by_feature(overall[0]),
        pairwise=by_subset(2, pure[0]),
        threeway=by_subset(3, pure[0]),
        pd_importance=by_feature(total_effect[0]),
        total_numerator=total[1, 0],
        overall_numerator=by_feature(overall[1]),
        pairwise_numerator=by_subset(2, pure[1]),
        threeway_numerator=by_subset(3, pure[1]),
        pd_importance_numerator=by_feature(total_effect[1]),
        labels={players[number].name: players[number].label for number in shown},
        provenance=provenance,
    )
