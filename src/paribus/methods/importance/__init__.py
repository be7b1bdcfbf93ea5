"""Permutation importance."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from paribus.data.axes import Feature
from paribus.data.rows import SAMPLE_ROWS
from paribus.diagnostics.association import dependent_groups
from paribus.engines import EngineName
from paribus.methods.importance.falls import Falls, measure_falls
from paribus.methods.importance.scoring import Scoring, default_scoring, start_scorers
from paribus.methods.importance.shuffles import ConditionalShuffles, MarginalShuffles, Shuffles
from paribus.methods.options import (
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
from paribus.results.importances import Importances
from paribus.results.uncertainty import Uncertainty
from paribus.runtime import limits
from paribus.runtime.checks import check_count
from paribus.runtime.progress import stages
from paribus.runtime.workers import count_threads

_MATCHED_CELLS, _FEWEST_MATCHED_ROWS = 20_000_000, 2_000  # of X, for conditional importance
_INTERVAL = "95% band: rows and shuffles vary; model fixed"


@documented
def permutation_importance(
    model: ModelLike,
    X: TableLike,
    y: RowValues,
    features: Features | None = None,
    *,
    scoring: Scoring | None = None,
    n_repeats: int = 5,
    groups: ColumnSets | Literal["auto"] | None = None,
    conditional: bool = False,
    one_hot: ColumnSets | None = None,
    sample_weight: RowValues | None = None,
    offset: RowValues | None = None,
    sample: int | None = None,
    engine: EngineName = "auto",
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> Importances:
    """How far the score falls when a feature is shuffled among the rows.

    Shuffling one of several correlated features makes unrealistic rows. `groups` shuffles them together, and
    `conditional` asks what each adds to the others.

    Parameters
    ----------
    y : array-like or column name
        The observed values; for a classifier, the classes; for a survival model, ``(event, time)``. On rows
        that the model was fitted to, a feature also gets credit for the noise that it helped to fit.
    features : name, position, tuple or list, optional
        A column, a tuple of columns to shuffle together, or a list of those. By default every column.
    scoring : str, callable, list or dict, optional
        A scikit-learn scorer or its name, a function of ``(model, X, y)``, or several of those. By default
        the score that suits the model's objective: log loss, deviance, pinball loss, concordance, accuracy
        for a classifier without probabilities, and otherwise R².
    n_repeats : int, default 5
        Shuffles of each feature.
    groups : dict or "auto", optional
        ``{name: columns}`` to shuffle together; with ``features=None`` each replaces its columns. "auto"
        groups the features that depend on each other strongly, under names such as "height + weight".
    conditional : bool, default False
        Shuffle each feature only among rows that are alike in the other columns.
    sample : int, optional
        Use this many rows, drawn at random. By default all are used, but at most 100,000 of a Dask frame or
        with `conditional`.

    Returns
    -------
    Importances
        The mean fall for each feature, with a 95% band.

    Raises
    ------
    ValueError
        If no score suits the model, as with a ranker, or if a function's outputs cannot be predictions of y.

    References
    ----------
    Breiman (2001), Random forests. Molnar, König, Bischl and Casalicchio (2023), Model-agnostic feature
    importance and effects with dependent features: a conditional subgroup approach.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import paribus as pb
    >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 2000))
    >>> X = pd.DataFrame({"a": a, "twin": a + noise / 10, "b": b})
    >>> def ranking(**options):
    ...     result = pb.permutation_importance(lambda X: 2 * X["a"] + X["b"], X, 2 * a + b, **options)
    ...     return {name: round(fall, 1) for name, fall in result.mean.items()}
    >>> ranking()
    {'a': 1.6, 'twin': 0.0, 'b': 0.4}
    >>> ranking(conditional=True)
    {'a': 0.0, 'twin': 0.0, 'b': 0.4}
    >>> ranking(groups="auto")
    {'b': 0.4, 'a + twin': 1.6}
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
    return importance_of(
        study, features, scoring=scoring, n_repeats=n_repeats, groups=groups, conditional=conditional
    )


def importance_of(
    study: Study,
    features: Features | None = None,
    *,
    scoring: Scoring | None = None,
    n_repeats: int = 5,
    groups: ColumnSets | Literal["auto"] | None = None,
    conditional: bool = False,
) -> Importances:
    """`permutation_importance` of a study that has y."""
    check_count("n_repeats", n_repeats)
    if not isinstance(conditional, bool | np.bool_):
        raise TypeError(f"conditional is {conditional!r}; pass True or False.")
    entries = _entries(study, features, groups)
    shuffled = list(entries.values())
    if study.rows is study.data and conditional:
        most = _MATCHED_CELLS // len(study.context.table.names)
        study = study.sampled(int(np.clip(most, _FEWEST_MATCHED_ROWS, SAMPLE_ROWS)))
    elif study.rows.in_memory is None:  # a shuffle must be able to reach every row
        study = study.sampled(SAMPLE_ROWS)
    limits.check_result(n_repeats * max(study.rows.n_rows, len(shuffled)), "pass fewer n_repeats")
    scoring = default_scoring(study) if scoring is None else scoring

    def measure(study: Study, errors: bool = False) -> tuple[dict[str, Falls], Provenance]:
        scorers, provenance = start_scorers(study, scoring, study.own_sweeps([f.positions for f in shuffled]))
        shuffles = _shuffles(study, shuffled, n_repeats, conditional)
        return measure_falls(scorers, shuffles, errors=errors), provenance

    def means(study: Study) -> np.ndarray:
        return np.array([falls.repeats.mean(axis=1) for falls in measure(study)[0].values()])

    with stages(1, count_replicates(study)) as next_stage:
        found, provenance = measure(study, errors=True)
        next_stage()
        band = _band(study, list(found.values()), means)
    assert band.standard_error is not None
    names = study.context.table.names
    together = {
        key: tuple(names[position] for position in feature.positions)
        for key, feature in entries.items()
        if len(feature.positions) > 1
    }

    def by_feature(values: np.ndarray) -> ByFeature[float]:
        return ByFeature(dict(zip(entries, values.tolist(), strict=True)))

    first, *others = (
        Importances(
            scoring=label,
            baseline=falls.baseline,
            repeats=ByFeature(dict(zip(entries, falls.repeats, strict=True))),
            standard_error=by_feature(band.standard_error[number]),
            lower=by_feature(band.lower[number]),
            upper=by_feature(band.upper[number]),
            interval=band.interval,
            labels={key: feature.label for key, feature in entries.items()},
            provenance=provenance,
            conditional=bool(conditional),
            groups=together,
        )
        for number, (label, falls) in enumerate(found.items())
    )
    return replace(first, others=tuple(others))


def _band(study: Study, found: Sequence[Falls], means: Callable[[Study], np.ndarray]) -> Uncertainty:
    """Of the mean falls (scores, features), which `means` gives for a replicate's study."""
    estimate = np.array([falls.repeats.mean(axis=1) for falls in found])
    row_error = np.array([falls.standard_error for falls in found])
    replicates = study.model.replicates
    if replicates is None:
        return Uncertainty.of_error(estimate, row_error, interval=_INTERVAL)
    if replicates.kind != "halves":
        band = uncertainty_of(study, estimate, np.array(replicated(study, means)))
        return replace(band, standard_error=row_error) if band.standard_error is None else band
    with stages(1, 1) as next_stage:
        held_out = np.array(replicated(study, means, rows="other"))
        next_stage()
        in_sample = np.array(replicated(study, means, rows="own"))
    # On the rows that it was fitted to, a model credits features with the noise that it has learned. So the
    # band is that of the held-out figures, stretched to take in the band of the model's own. The held-out
    # figures alone would be too narrow: both of a pair rest on both halves, one as fit and one as rows.
    crossed = uncertainty_of(study, held_out.mean(axis=0), held_out)
    own = uncertainty_of(study, estimate, in_sample)
    return replace(
        own,
        lower=np.minimum(crossed.lower, own.lower),
        upper=np.maximum(crossed.upper, own.upper),
        standard_error=np.fmax(np.asarray(crossed.standard_error), np.asarray(own.standard_error)),
    )


def _shuffles(study: Study, features: Sequence[Feature], n_repeats: int, conditional: bool) -> Shuffles:
    block = study.rows.in_memory or study.rows.draw(study.rows.n_rows, study.seed)
    if conditional:
        return ConditionalShuffles(block, features, n_repeats, study.seed, count_threads(study.n_jobs))
    random = np.random.default_rng(study.seed)
    return MarginalShuffles(block, features, [random.permutation(len(block)) for _ in range(n_repeats)])


def _entries(
    study: Study, features: Features | None, groups: ColumnSets | str | None
) -> dict[Hashable, Feature]:
    """From each key of the result to the columns that are shuffled for it."""
    catalogue = study.catalogue
    if isinstance(groups, str) and groups == "auto":
        return _grouped_by_dependence(study, _entries(study, features, None))
    groups = {} if groups is None else groups
    if not isinstance(groups, Mapping):
        raise TypeError(f"groups is {groups!r}; pass {{name: columns}} or 'auto'.")
    joint = {name: catalogue.joint(name, columns, "groups") for name, columns in groups.items()}
    if features is None:
        taken = {position for feature in joint.values() for position in feature.positions}
        alone = {f.name: f for f in catalogue.everything() if not taken.issuperset(f.positions)}
        if clash := alone.keys() & joint.keys():
            raise ValueError(
                f"groups: {clash.pop()!r} is already a column of X; give the group another name."
            )
        return alone | joint
    if isinstance(features, Mapping):
        return _entries(study, list(features), features)
    entries: dict[Hashable, Feature] = {}
    for key in catalogue.keys(features):
        if catalogue.is_several(key):
            label = " + ".join(catalogue.feature(part).label for part in key)
            entries[tuple(key)] = catalogue.joint(label, key, "features")
        else:
            entries[key] = joint.get(key) or catalogue.feature(key)
    if not entries:
        raise ValueError("features is empty; name at least one, or pass None for all.")
    return entries


def _grouped_by_dependence(study: Study, entries: Mapping[Hashable, Feature]) -> dict[Hashable, Feature]:
    """Each entry gives way to any group that it is in, with members that were not asked for."""
    kept, joint = dict(entries), {}
    for members in dependent_groups(study.context, study.catalogue.everything()):
        positions = tuple(position for member in members for position in member.positions)
        replaced = [key for key, feature in entries.items() if set(feature.positions) <= set(positions)]
        if replaced:
            name = " + ".join(member.label for member in members)
            while name in entries:  # a column may be named for its formula
                name = f"({name})"
            joint[name] = Feature(name, positions, as_levels=True)
        for key in replaced:
            del kept[key]
    return kept | joint
