"""Accumulated local effects (Apley and Zhu 2020)."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any, TypeAlias

import numpy as np

from paribus.data import grids
from paribus.data.axes import Axis, Feature
from paribus.data.bins import quantile_ranks
from paribus.data.columns import Column
from paribus.data.distributions import Distribution, survey
from paribus.engines import EngineName
from paribus.engines.base import Scale
from paribus.methods.ale.level_order import LevelOrder
from paribus.methods.ale.local_effects import LocalEffects, accumulate, summarise
from paribus.methods.axes import (
    Requests,
    check_cells,
    choices_of,
    features_of,
    flat_values,
    is_list,
    requests_for,
)
from paribus.methods.dependence import notes_on
from paribus.methods.options import (
    Columns,
    ColumnSets,
    Features,
    ModelLike,
    Options,
    Percentiles,
    RowValues,
    Seed,
    TableLike,
    documented,
)
from paribus.methods.replicates import count_replicates, is_mean_of_replicates, replicated, uncertainty_of
from paribus.methods.study import Study, begin
from paribus.results.base import ByFeature, Provenance
from paribus.results.effects import Effect, Effects
from paribus.results.uncertainty import Uncertainty, jackknife_error
from paribus.runtime import limits
from paribus.runtime.checks import check_count
from paribus.runtime.progress import stages

# A count, the edges of one feature, {feature: either}, or an earlier result.
BinChoice: TypeAlias = int | Sequence[Any] | np.ndarray | Mapping[Any, Any] | Effect

_DEFAULT_BINS = 40
_FOLDS = 32  # of a sample's rows, left out in turn for the standard error
_FENCE = 3  # widths of the central range, beyond which a value is an outlier


@documented
def ale(
    model: ModelLike,
    X: TableLike,
    features: Features | None = None,
    *,
    bins: BinChoice = _DEFAULT_BINS,
    percentiles: Percentiles | None = None,
    categorical: Columns | None = None,
    one_hot: ColumnSets | None = None,
    scale: Scale = "response",
    sample_weight: RowValues | None = None,
    offset: RowValues | None = None,
    by: RowValues | None = None,
    sample: int | None = None,
    engine: EngineName = "auto",
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> Effects:
    """Accumulated local effects: each row moves only across its own bin, so the rows stay realistic.

    The values lie at the edges of the bins and have mean zero; a pair gives the interaction alone. Rows
    outside the bins and rows with a missing value are left out, and the result says how many.

    Parameters
    ----------
    bins : int, dict or result, default 40
        A number of quantile bins; ``{feature: edges}``, where levels are listed in the order to step through;
        or an earlier result, for its edges.
    percentiles : (float, float), optional
        The range of the quantile bins, as shares. By default they span all values but far outliers.

    Returns
    -------
    Effects
        An `Effect` for each feature or pair.

    References
    ----------
    D. W. Apley and J. Zhu (2020), "Visualizing the effects of predictor variables in black box supervised
    learning models".

    Examples
    --------
    >>> import pandas as pd, paribus as pb
    >>> X = pd.DataFrame({"a": [0, 1, 2, 3], "b": [1, 1, 3, 3]})
    >>> pb.ale(lambda X: X["a"] * X["b"], X, "a", bins={"a": [0, 1, 3]})["a"].values
    array([[-2.25, -1.25,  4.75]])
    """
    options = Options(
        categorical=categorical,
        one_hot=one_hot,
        scale=scale,
        sample_weight=sample_weight,
        offset=offset,
        by=by,
        sample=sample,
        engine=engine,
        random_state=random_state,
        n_jobs=n_jobs,
    )
    study = begin(model, X, options)
    study = study.noting(*study.catalogue.notes(features))
    return ale_effects(study, ale_axes(study, requests_for(study, features, bins), bins, percentiles))


def ale_axes(
    study: Study, requests: Requests, bins: BinChoice = _DEFAULT_BINS, percentiles: Percentiles | None = None
) -> dict[Hashable, tuple[Axis, ...]]:
    grids.check_percentiles(percentiles)
    features, choices = features_of(requests), choices_of(study, requests, "bins", bins, _checked)
    found, order = dict(zip(features, survey(study.data, features), strict=True)), LevelOrder(study)
    built: dict[tuple[Feature, int], Axis] = {}

    def axis(feature: Feature, choice: int | np.ndarray | None) -> Axis:
        key = (feature, id(choice))
        if key not in built:
            if isinstance(choice, np.ndarray):
                edges = _given_edges(feature, found[feature], choice)
            else:
                edges = _choose_edges(feature, found[feature], choice or _DEFAULT_BINS, percentiles, order)
            # What lies outside the bins is counted over all rows, and noted on the result.
            built[key] = replace(
                grids.make_axis(study.context.table, feature, edges, found[feature]), trimmed=0.0
            )
        return built[key]

    axes = {}
    for key, some in requests.items():
        axes[key] = tuple(map(axis, some, choices[key]))
        check_cells(key, axes[key], "pass fewer bins")
    return axes


def _checked(feature: Feature, choice: Any) -> int | np.ndarray:
    if is_list(choice):
        edges = flat_values("bins", feature, choice)
        if len(edges) < 2:
            raise ValueError(f"bins: {feature.label!r} has the edges {edges}; pass at least two.")
        return edges
    count = check_count("bins", choice, otherwise=", {feature: edges} or an earlier result")
    limits.check(count, limits.GRID_POINTS, "bins asks for", "bins", "pass fewer")
    return count


def _given_edges(feature: Feature, found: Distribution, values: np.ndarray) -> Column:
    try:
        edges = grids.given_points(feature, found, values)
    except ValueError as error:
        raise ValueError(str(error).replace("grid", "bins", 1)) from None
    if not edges.missing.all():
        edges = edges.take(~edges.missing)
    if feature.as_levels or edges.levels is not None:
        if len(np.unique(edges.data)) < len(edges):
            raise ValueError(f"bins: {feature.label!r} has a level twice; list each once.")
    elif len(edges) > 1 and not (np.isfinite(edges.data).all() and (edges.data[1:] > edges.data[:-1]).all()):
        raise ValueError(f"bins: the edges of {feature.label!r} must be finite and rise; they are {values}.")
    return edges


def _choose_edges(
    feature: Feature, found: Distribution, bins: int, percentiles: Percentiles | None, order: LevelOrder
) -> Column:
    finite = found.finite()
    if not len(finite.values):
        return found.values.with_missing_last() if found.missing else found.values.take(slice(1))
    if feature.as_levels or found.values.levels is not None:
        limits.check(
            len(found.values), limits.ALE_LEVELS, f"{feature.label!r} has", "levels", "merge the rare ones"
        )
        return found.values if found.values.ordered else order.arrange(feature, found.values)
    kept = grids.central(finite, percentiles)
    if percentiles is None:
        values = finite.values.floats()
        low, high = values[kept][[0, -1]]
        reach = _FENCE * (high - low)
        kept = slice(np.searchsorted(values, low - reach), np.searchsorted(values, high + reach, "right"))
    inside = finite.only(kept)
    return inside.values.take(np.union1d(0, quantile_ranks(inside, bins)))


def ale_effects(study: Study, axes: Mapping[Hashable, tuple[Axis, ...]]) -> Effects:
    """ALE over axes whose points are the bins' edges, or levels in their order."""
    all_axes = list(axes.values())
    sweeps = [(axis.setting,) for axis in dict.fromkeys(axis for some in all_axes for axis in some)]
    engine, provenance = study.start(sweeps, uses=("swapped",))
    n_outputs, n_replicates = len(provenance.outputs), count_replicates(study)
    n_folds = 1 if study.rows is study.data or n_replicates else _FOLDS
    copies = (n_folds + n_replicates) * study.context.n_groups * (n_outputs + 2)
    size = copies * sum(prod(map(len, some)) for some in all_axes)
    limits.check(size, limits.ALE_SUMS, "ALE would hold", "sums", "ask for fewer bins, pairs or groups")
    summarise_block = partial(summarise, all_axes, n_outputs, n_folds)

    def compute(own: Study) -> tuple[list[LocalEffects], np.ndarray]:
        return own.add_up(summarise_block, own.start(sweeps, uses=("swapped",))[0])

    with stages(n_replicates, 1) as next_stage:
        replicates = replicated(study, compute)
        next_stage()
        if is_mean_of_replicates(study):
            each = zip(*(found for found, _ in replicates), strict=True)
            local, sizes = list(map(_mean_of_models, each)), replicates[0][1]
        else:
            local, sizes = study.add_up(summarise_block, engine)
    effects = {}
    for number, (key, some) in enumerate(axes.items()):
        others = [found[number] for found, _ in replicates]
        effects[key] = study.in_parts(
            sizes, provenance, partial(_effect, study, some, local[number], others, sizes[0])
        )
    return Effects("ALE", ByFeature(effects), provenance)


def _mean_of_models(each: Sequence[LocalEffects]) -> LocalEffects:
    return replace(each[0], totals=np.mean([local.totals for local in each], axis=0))


def _effect(
    study: Study,
    axes: tuple[Axis, ...],
    by_group: LocalEffects,
    replicates: Sequence[LocalEffects],
    weights: np.ndarray,
    part: int,
    provenance: Provenance,
) -> Effect:
    local = by_group.of_part(part)
    values = accumulate(axes, local.steps()[None], local)[0]
    missing = float(local.missing / weights[part])
    outside = 1 - missing - local.counts.sum() / weights[part]
    notes = [*notes_on(axes), *_left_out(missing, "missing"), *_left_out(outside, "outside the bins")]
    if len(axes) == 1 and (empty := np.count_nonzero(~local.filled)):
        notes.append(f"no rows in {empty} of {len(local.filled)} bins, drawn flat")
    height = np.ptp(values.reshape(len(values), -1), axis=1).max()
    if provenance.quantity == "probability" and height > len(axes) ** 2:
        notes.append("steps come from different rows, so their sum can pass 1")
    return Effect(
        method="ALE",
        axes=axes,
        values=values,
        counts=local.counts,
        provenance=provenance.noting(*notes),
        context=study.context,
        uncertainty=_uncertainty(study, axes, values, local, [one.of_part(part) for one in replicates]),
        missing_share=missing,
        group=part - 1 if part else None,
    )


def _uncertainty(
    study: Study,
    axes: Sequence[Axis],
    values: np.ndarray,
    local: LocalEffects,
    replicates: Sequence[LocalEffects],
) -> Uncertainty | None:
    if replicates:
        # A bin that a half leaves empty takes the step of all rows, or it would pass for a change of the fit.
        found = np.array([accumulate(axes, one.steps(local.steps())[None], one)[0] for one in replicates])
        if local.counts.any():  # a half may lack a small group altogether
            found[[not one.counts.any() for one in replicates]] = np.nan
        return uncertainty_of(study, values, found)
    if study.rows is study.data:
        return None
    left_out = accumulate(axes, local.steps_without_each_fold(), local)
    error = jackknife_error(left_out, study.rows.n_rows / study.data.n_rows)
    return Uncertainty.of_error(values, error, degrees_of_freedom=_FOLDS - 1)


def _left_out(share: float, reason: str) -> list[str]:
    size = f"{share:.1%}" if share >= 0.001 else "under 0.1%"
    return [f"{size} {reason}, left out"] if share > 1e-12 else []
