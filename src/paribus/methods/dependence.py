"""Partial dependence and ICE."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from paribus.data.axes import Axis
from paribus.data.bins import tally
from paribus.data.features import feature_column
from paribus.data.grids import DEFAULT_PERCENTILES
from paribus.data.rows import Block
from paribus.engines import EngineName
from paribus.engines.base import Engine, Scale, Sweep, size_of
from paribus.methods.axes import build_axes
from paribus.methods.means import Means, estimate_means
from paribus.methods.options import (
    Columns,
    ColumnSets,
    Features,
    Grid,
    ModelLike,
    Options,
    RowValues,
    Seed,
    TableLike,
)
from paribus.methods.study import Study, begin
from paribus.results.base import ByFeature, Provenance
from paribus.results.effects import Effect, Effects, Method
from paribus.runtime import limits
from paribus.runtime.checks import check_count


def partial_dependence(
    model: ModelLike,
    X: TableLike,
    features: Features | None = None,
    *,
    grid: Grid | None = None,
    percentiles: tuple[float, float] = DEFAULT_PERCENTILES,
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

    Args:
        model: A fitted estimator, Pipeline or Booster, or a callable from a table to predictions.
        X: A pandas or polars frame, Arrow table, NumPy array, SciPy sparse matrix or Dask frame.
        features: A name or position, a tuple for a pair, a list of those, or None for every column.
        grid: A number of points (100 a curve, 30 an axis of a pair), ``{feature: values}``, or "exact" for
            every step of a tree model's curve.
        percentiles: The grid's range. A column with few distinct values uses them all unless this is passed.
        categorical: Further columns to treat as levels.
        one_hot: ``{name: columns}``: dummy columns to sweep as one feature.
        scale: "response" for the probability or prediction, "link" for the margin.
        sample_weight: An array or a column's name. Weight 2 equals a repeated row.
        offset: An array or a column's name, added on the link scale.
        by: A column's name or an array: one result a group. Numbers with many values are cut into quartiles.
        sample: Use this many rows, drawn at random.
        tolerance: Draw rows until the standard error is at most this share of the curve's range.
        engine: "auto", "trees", "linear" or "predict". It changes the time, never the answer.
        random_state: The seed of any sampling.
        n_jobs: Threads: all cores by default, but one for a callable that is not known to be safe.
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
    axes = build_axes(study, study.catalogue.requests(features), grid, percentiles)
    return sweep_effects(study, axes, tolerance=tolerance)


def ice(
    model: ModelLike,
    X: TableLike,
    features: Features | None = None,
    *,
    curves: int | Literal["all"] = 200,
    grid: Grid | None = None,
    percentiles: tuple[float, float] = DEFAULT_PERCENTILES,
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
    """Individual conditional expectation: single rows' curves, with their mean over all rows.

    `curves` is how many rows' curves to keep, or "all". A pair gets its mean surface alone. The other
    options are those of `partial_dependence`.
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
    if not (isinstance(curves, str) and curves == "all"):
        check_count("curves", curves, otherwise=" or 'all'")
    axes = build_axes(study, study.catalogue.requests(features), grid, percentiles)
    return sweep_effects(
        study, axes, curves=study.rows.n_rows if curves == "all" else curves, tolerance=tolerance
    )


def sweep_of(axes: Sequence[Axis]) -> Sweep:
    return tuple(axis.setting for axis in axes)


def sweep_effects(
    study: Study,
    axes: Mapping[Hashable, tuple[Axis, ...]],
    *,
    curves: int = 0,
    tolerance: float | None = None,
    started: tuple[Engine, Provenance] | None = None,
) -> Effects:
    """Partial dependence over given axes, with the curves of this many rows."""
    sweeps = [sweep_of(some) for some in axes.values()]
    engine, provenance = started or study.start(
        sweeps, uses=("sums", "curves") if curves or tolerance or study.rows is not study.data else ("sums",)
    )
    curves = min(curves, study.rows.n_rows)
    lines = [number for number, sweep in enumerate(sweeps) if curves and len(sweep) == 1]
    copies = 1 + (len(study.grouping.labels) if study.grouping else 0)
    size = copies * sum(map(size_of, sweeps)) + curves * sum(size_of(sweeps[number]) for number in lines)
    limits.check_result(size * len(provenance.outputs), "ask for fewer curves, features or grid points")

    individual: dict[int, np.ndarray] = {}
    rows = study.grouped(replace(study.rows.draw(curves, study.seed), targets=())) if lines else None
    if rows is not None:
        individual = dict(zip(lines, engine.curves(rows, [sweeps[number] for number in lines]), strict=True))
    known = (rows, individual) if rows is not None and curves == study.data.n_rows else None
    means = estimate_means(study, engine, sweeps, tolerance, known)

    method: Method = "ICE" if curves else "partial dependence"
    counter = _Counter(study)
    effects = {}
    for number, (key, some) in enumerate(axes.items()):
        make = partial(
            _effect, study, method, some, means[number], counter.counts(some), rows, individual.get(number)
        )
        effects[key] = study.in_parts(means[number].sizes, provenance.noting(*notes_on(some)), make)
    return Effects(
        method, ByFeature(effects), replace(provenance, n_rows=max(e.n_rows for e in effects.values()))
    )


def notes_on(axes: Sequence[Axis]) -> list[str]:
    return [
        f"{axis.label} is missing in every row" if axis.has_missing else f"{axis.label} is constant"
        for axis in axes
        if len(axis) == 1 and axis.weights[0] > 0 and not axis.trimmed
    ]


def _effect(
    study: Study,
    method: Method,
    axes: tuple[Axis, ...],
    means: Means,
    counts: np.ndarray,
    rows: Block | None,
    individual: np.ndarray | None,
    part: int,
    provenance: Provenance,
) -> Effect:
    if rows is None or individual is None:
        rows = None
    elif part:
        rows, individual = rows.of_group(part - 1), individual[:, rows.groups == part - 1]
    errors = None if means.errors is None else means.errors[part]
    arrays = means.values[part], counts[part], provenance, study.context, errors, individual, rows
    return Effect(method, axes, *arrays, group=part - 1 if part else None)


class _Counter:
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
            self._located[axis] = axis.locate(feature_column(sample.table, axis.feature, keep=False))
        places = [sample.group_numbers(), *(self._located[axis] for axis in axes)]
        counts = tally(places, [sample.n_groups, *map(len, axes)], [sample.weights])[0]
        counts *= self._study.data.n_rows / len(sample)
        return np.concatenate([axes[0].weights[None] if len(axes) == 1 else counts.sum(axis=0)[None], counts])
