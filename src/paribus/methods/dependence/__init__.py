"""Partial dependence and ICE."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from paribus.data.axes import Axis
from paribus.data.bins import sum_by_cell
from paribus.data.rows import Block, sample_positions
from paribus.engines import EngineName
from paribus.engines.base import Engine, Operation, Scale
from paribus.engines.sweeps import Sweep, size_of
from paribus.methods.axes import curve_axes
from paribus.methods.dependence.means import Means, check_tolerance, estimate_means, mean_of_models
from paribus.methods.dependence.percentiles import CurveSummary, in_one_pass, in_second_pass, suits_one_pass
from paribus.methods.kept_rows import each_once, keep_rows, rows_at
from paribus.methods.options import (
    Columns,
    ColumnSets,
    Features,
    Grid,
    ModelLike,
    Options,
    Percentiles,
    RowValues,
    Seed,
    TableLike,
    documented,
)
from paribus.methods.replicates import (
    bounds_of,
    class_shifts_of,
    count_replicates,
    is_mean_of_replicates,
    replicated,
    uncertainty_of,
    with_class_shift,
)
from paribus.methods.study import Study, begin
from paribus.results.base import ByFeature, Provenance
from paribus.results.effects import Effect, Effects, Method
from paribus.results.kept_rows import KeptRows
from paribus.results.uncertainty import Uncertainty
from paribus.runtime import limits
from paribus.runtime.checks import check_count
from paribus.runtime.progress import stages


@documented
def partial_dependence(
    model: ModelLike,
    X: TableLike,
    features: Features | None = None,
    *,
    grid: Grid | None = None,
    percentiles: Percentiles | None = None,
    categorical: Columns | None = None,
    one_hot: ColumnSets | None = None,
    scale: Scale = "response",
    sample_weight: RowValues | None = None,
    offset: RowValues | None = None,
    by: RowValues | None = None,
    sample: int | None = None,
    tolerance: float | None = None,
    engine: EngineName = "auto",
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> Effects:
    """The mean prediction over the rows of X, with a feature or pair set to each value of a grid.

    Where features are correlated this asks the model about rows that cannot exist: `Effect.unsupported`
    says where, and `ale` avoids it. It also averages interactions away, which `ice` shows.

    Returns
    -------
    Effects
        An `Effect` for each feature or pair.

    Examples
    --------
    >>> import pandas as pd, paribus as pb
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> X = pd.DataFrame({"rooms": [1, 1, 2, 2], "garden": [0, 1, 0, 1]})
    >>> model = DecisionTreeRegressor().fit(X, [10, 12, 20, 30])
    >>> effect = pb.partial_dependence(model, X)["rooms"]
    >>> effect.grid[0], effect.values[0]
    (array([1, 2]), array([11., 25.]))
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
    return sweep_effects(study, curve_axes(study, features, grid, percentiles), tolerance=tolerance)


@documented
def ice(
    model: ModelLike,
    X: TableLike,
    features: Features | None = None,
    *,
    curves: int | Literal["all"] = 200,
    rows: int | ArrayLike | None = None,
    grid: Grid | None = None,
    percentiles: Percentiles | None = None,
    categorical: Columns | None = None,
    one_hot: ColumnSets | None = None,
    scale: Scale = "response",
    sample_weight: RowValues | None = None,
    offset: RowValues | None = None,
    by: RowValues | None = None,
    sample: int | None = None,
    tolerance: float | None = None,
    engine: EngineName = "auto",
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> Effects:
    """Individual conditional expectation: single rows' curves, with the mean and percentiles of all rows'.

    A pair gets its mean surface alone.

    Parameters
    ----------
    curves : int or "all", default 200
        How many rows' curves to keep, drawn at random.
    rows : int or list of int, optional
        Keep the curves of the rows at these positions in X instead: "what if" for each of them. The grid and
        the mean still come from all of X.

    Returns
    -------
    Effects
        Each `Effect` has the curves as `individual`, their rows as `row_indices`, and `percentiles`.

    Examples
    --------
    >>> import pandas as pd, paribus as pb
    >>> X = pd.DataFrame({"dose": [1, 2, 3, 3], "weight": [1, 1, 1, -1]})
    >>> effect = pb.ice(lambda X: X["dose"] * X["weight"], X, "dose", rows=[3])["dose"]
    >>> effect.individual[0], effect.against
    (array([[-1., -2., -3.]]), array([0.25]))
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
    if isinstance(curves, str) and curves == "all":
        count = study.rows.n_rows
    else:
        count = check_count("curves", curves, otherwise=" or 'all'")
    chosen = None if rows is None else rows_at(study, rows)
    axes = curve_axes(study, features, grid, percentiles)
    return sweep_effects(study, axes, curves=count, chosen=chosen, row_percentiles=True, tolerance=tolerance)


def sweep_of(axes: Sequence[Axis]) -> Sweep:
    return tuple(axis.setting for axis in axes)


def sweep_effects(
    study: Study,
    axes: Mapping[Hashable, tuple[Axis, ...]],
    *,
    curves: int = 0,
    chosen: Block | None = None,
    row_percentiles: bool = False,
    tolerance: float | None = None,
    started: tuple[Engine, Provenance] | None = None,
) -> Effects:
    """Partial dependence over given axes, with the curves of so many rows, or of the `chosen` ones.

    Either makes it an ICE, which has percentiles; `row_percentiles` asks for those alone.
    """
    check_tolerance(study, tolerance)
    sweeps = [sweep_of(some) for some in axes.values()]
    count = min(curves, study.rows.n_rows) if chosen is None else len(chosen)
    is_ice = bool(count or row_percentiles)
    # By number, the single features of an ICE. A pair gets its mean alone.
    lines = {k: some[0] for k, some in enumerate(axes.values()) if is_ice and len(some) == 1}
    engine, provenance = started or study.start(sweeps, uses=_operations(study, tolerance, is_ice))
    copies = (1 + (len(study.grouping.labels) if study.grouping else 0)) * (1 + count_replicates(study))
    size = copies * sum(map(size_of, sweeps)) + count * sum(map(len, lines.values()))
    limits.check_result(size * len(provenance.outputs), "ask for fewer curves, features or grid points")

    rows = study.grouped(chosen or study.rows.draw(count, study.seed)) if count and lines else None
    one_pass = (
        bool(lines)
        and tolerance is None
        and suits_one_pass(study, engine, list(lines.values()), len(provenance.outputs))
    )
    from_curves = lines.keys() if one_pass and study.rows is study.data else ()
    summed = [] if is_mean_of_replicates(study) else [k for k in range(len(sweeps)) if k not in from_curves]
    with stages(
        sum(map(size_of, sweeps)) * count_replicates(study) / 2,
        sum(size_of(sweeps[number]) for number in summed),
        sum(map(len, lines.values())),
    ) as next_stage:
        replicates = _replicate_means(study, sweeps, tolerance, provenance)
        means = dict(enumerate(map(mean_of_models, replicates))) if is_mean_of_replicates(study) else {}
        next_stage()
        means |= zip(
            summed, estimate_means(study, engine, [sweeps[k] for k in summed], tolerance), strict=True
        )
        next_stage()
        summaries = _summarise_lines(study, engine, provenance, lines, means, rows, one_pass, chosen is None)
    means |= {number: found.means for number, found in summaries.items()}

    method: Method = "ICE" if is_ice else "partial dependence"
    kept = None if rows is None else keep_rows(study, engine, rows, chosen=chosen is not None)
    predictions = None
    if rows is not None and chosen is not None:
        distinct, order = each_once(rows)
        predictions = engine.predict(distinct)[:, order]
    counter, effects = _WeightAtPoints(study), {}
    for number, (key, some) in enumerate(axes.items()):
        make = partial(
            _effect,
            study=study,
            method=method,
            axes=some,
            means=means[number],
            replicates=replicates[number] if replicates else [],
            counts=counter.counts(some),
            summary=summaries.get(number),
            kept=kept,
            predictions=predictions,
        )
        effects[key] = study.in_parts(means[number].sizes, provenance.noting(*notes_on(some)), make)
    n_rows = max(effect.n_rows for effect in effects.values())
    return Effects(method, ByFeature(effects), replace(provenance, n_rows=n_rows))


def notes_on(axes: Sequence[Axis]) -> list[str]:
    return [
        f"{axis.label} is missing in every row" if axis.has_missing else f"{axis.label} is constant"
        for axis in axes
        if len(axis) == 1 and axis.weights[0] > 0 and not axis.trimmed
    ]


def _operations(study: Study, tolerance: float | None, is_ice: bool = False) -> tuple[Operation, ...]:
    by_row = is_ice or tolerance is not None or study.rows is not study.data
    return ("sums", "curves") if by_row else ("sums",)


def _replicate_means(
    study: Study, sweeps: Sequence[Sweep], tolerance: float | None, provenance: Provenance
) -> list[list[Means]]:
    """For each sweep, those of each of the model's replicates; empty if it has none."""

    def compute(own: Study) -> list[Means]:
        return estimate_means(own, own.start(sweeps, uses=_operations(own, tolerance))[0], sweeps, tolerance)

    shifts = class_shifts_of(study, provenance)
    # A shift of the log-odds stands for the fit alone, so there the rows must vary in their classes as well.
    found = replicated(study, compute, rows="any" if shifts is not None and study.scale == "link" else "own")
    if shifts is not None:
        found = [
            [replace(means, values=with_class_shift(means.values, shift, provenance)) for means in each]
            for each, shift in zip(found, shifts, strict=True)
        ]
    return [list(of_sweep) for of_sweep in zip(*found, strict=True)]


def _summarise_lines(
    study: Study,
    engine: Engine,
    provenance: Provenance,
    lines: Mapping[int, Axis],
    means: Mapping[int, Means],
    rows: Block | None,
    one_pass: bool,
    drawn: bool,
) -> dict[int, CurveSummary]:
    """Each line's percentiles, and its curves for `rows`, which may have been `drawn` from the study's."""
    if not lines:
        return {}
    axes, bounds, kept = list(lines.values()), bounds_of(provenance), None
    if one_pass:
        if rows is not None and drawn:
            kept = sample_positions(study.rows.n_rows, len(rows), study.seed)
        known, n_outputs = [means.get(number) for number in lines], len(provenance.outputs)
        found = in_one_pass(study, engine, axes, known, kept=kept, n_outputs=n_outputs, bounds=bounds)
    else:
        # As many rows as the means took, which a tolerance may have made few.
        sample = study.sampled(int(max(means[number].sizes[1, 0] for number in lines)))
        found = in_second_pass(sample, engine, axes, [means[number] for number in lines], bounds=bounds)
    if rows is not None and kept is None:
        distinct, order = each_once(rows)
        curves = engine.curves(distinct, [sweep_of([axis]) for axis in axes])
        found = [replace(one, individual=own[:, order]) for one, own in zip(found, curves, strict=True)]
    return dict(zip(lines, found, strict=True))


def _effect(
    part: int,
    provenance: Provenance,
    *,
    study: Study,
    method: Method,
    axes: tuple[Axis, ...],
    means: Means,
    replicates: Sequence[Means],
    counts: np.ndarray,
    summary: CurveSummary | None,
    kept: KeptRows | None,
    predictions: np.ndarray | None,
) -> Effect:
    """For all rows, which are part 0, or for one group."""
    individual = None if summary is None else summary.individual
    if kept is None or kept.block is None or individual is None:
        kept = predictions = None
    else:
        own = np.flatnonzero(kept.block.group_numbers() == part - 1)
        if kept.chosen:
            kept = replace(kept, own=kept.block.column(axes[0].feature))
        if part:
            kept, individual = kept.take(own), individual[:, own]
            predictions = None if predictions is None else predictions[:, own]
    if means.row_shares is not None:
        provenance = replace(provenance, total_rows=round(means.row_shares[part] * study.data.n_rows))
    return Effect(
        method=method,
        axes=axes,
        values=means.values[part],
        counts=counts[part],
        provenance=provenance,
        context=study.context,
        uncertainty=_uncertainty(study, means, replicates, part, provenance),
        individual=individual,
        rows=kept,
        own_predictions=predictions,
        percentiles=None if summary is None else summary.percentiles[part],
        group=part - 1 if part else None,
    )


def _uncertainty(
    study: Study, means: Means, replicates: Sequence[Means], part: int, provenance: Provenance
) -> Uncertainty | None:
    values, errors = means.values[part], None if means.errors is None else means.errors[part]
    if replicates:
        found = np.array([one.values[part] for one in replicates])
        band = uncertainty_of(study, values, found, bounds_of(provenance))
        return replace(band, standard_error=errors) if band.standard_error is None else band
    if errors is None:
        return None
    freedom = means.degrees_of_freedom
    return Uncertainty.of_error(values, errors, bounds=bounds_of(provenance), degrees_of_freedom=freedom)


class _WeightAtPoints:
    """How much weight lies at each grid point, from the sample of the data."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._located: dict[Axis, np.ndarray] = {}
        self._sample: Block | None = None

    def counts(self, axes: tuple[Axis, ...]) -> np.ndarray:
        """(1 + groups, *grid): for all rows, then for each group."""
        if len(axes) == 1 and self._study.grouping is None:
            return axes[0].weights[None]
        sample = self._sample = self._sample or self._study.grouped(self._study.data.sample)
        for axis in set(axes) - self._located.keys():
            self._located[axis] = axis.locate(sample.column(axis.feature))
        places = [sample.group_numbers(), *(self._located[axis] for axis in axes)]
        counts = sum_by_cell(places, [sample.n_groups, *map(len, axes)], [sample.weights])[0]
        counts *= self._study.data.n_rows / len(sample)
        return np.concatenate([axes[0].weights[None] if len(axes) == 1 else counts.sum(axis=0)[None], counts])
