"""Observed against predicted means, in the bins of any column, of a pair, or of the prediction itself."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from paribus.data.axes import Axis
from paribus.data.columns import Column
from paribus.data.grids import make_axis
from paribus.data.rows import Block, add_all
from paribus.diagnostics.noise import fit_dispersion, mean_interval
from paribus.diagnostics.totals import Family, Totals
from paribus.engines import EngineName
from paribus.engines.base import WORKING_CELLS, Engine
from paribus.engines.sweeps import Sweep
from paribus.methods.grouping import group_sizes, per_weight, with_total
from paribus.methods.observed.binning import Binned, bin_requests
from paribus.methods.observed.outcomes import outcome_family, outcomes, quantile_levels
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
from paribus.methods.steps import Extremes
from paribus.methods.study import Study, begin
from paribus.methods.targets import check_comparable, check_outputs
from paribus.results.base import ByFeature, Provenance
from paribus.results.observed import ObservedBins, ObservedVsPredicted
from paribus.runtime import limits

Request = tuple[Binned, ...]  # one axis, or the two of a pair


@documented
def observed_vs_predicted(
    model: ModelLike,
    X: TableLike,
    y: RowValues,
    features: Features | None = None,
    *,
    bins: int | ArrayLike | Mapping[Any, Any] | ObservedBins | None = None,
    categorical: Columns | None = None,
    one_hot: ColumnSets | None = None,
    sample_weight: RowValues | None = None,
    offset: RowValues | None = None,
    by: RowValues | None = None,
    sample: int | None = None,
    engine: EngineName = "auto",
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> ObservedVsPredicted:
    """Find where a model misses: the observed mean beside the mean prediction, bin by bin.

    For a frequency model, y is claims over exposure with the exposure as `sample_weight`, or else claims
    with the exposure's logarithm as `offset`. A quantile model is judged by the share of y that it covers.

    Parameters
    ----------
    features : name, position, tuple or list, optional
        Any column of X, whether or not the model uses it; "prediction" for the prediction itself, unless X
        has a column of that name; a tuple for a pair; or a list of those. By default the model's columns.
    bins : int, dict or result, optional
        How many bins of equal weight a number is cut into: by default 20, and 6 for each axis of a pair. Or
        ``{feature: edges or count}``, or an earlier result for its edges. A bin includes its upper edge, and
        the first its lower edge too. Rows beyond your edges are left out, with a note.

    Returns
    -------
    ObservedVsPredicted
        An `ObservedBins` under each key. With several outputs, "prediction" becomes a key for each, such as
        "prediction of setosa", which holds that output alone.

    Raises
    ------
    ValueError
        If the model was fitted with an offset or exposure, and neither `offset` nor `sample_weight` is given.

    Examples
    --------
    >>> import pandas as pd
    >>> import paribus as pb
    >>> X = pd.DataFrame({"age": [20, 22, 30, 50], "year": [2024, 2025, 2024, 2025]})
    >>> found = pb.observed_vs_predicted(lambda t: t["age"] / 10, X, [2.0, 3.3, 3.0, 7.5], "year")
    >>> found["year"].ratio.round(2)
    array([[1. , 1.5]])
    """
    if y is None:
        raise ValueError("y is None; pass the observed values, or the name of their column.")
    options = Options(
        y=y,
        categorical=categorical,
        one_hot=one_hot,
        sample_weight=sample_weight,
        offset=offset,
        by=by,
        sample=sample,
        engine=engine,
        random_state=random_state,
        n_jobs=n_jobs,
    )
    study = begin(model, X, options)
    found = observed_of(study, bin_requests(study, features, bins))
    return replace(found, provenance=found.provenance.noting(*study.catalogue.notes(features)))


def observed_of(
    study: Study, requests: Mapping[Hashable, Request], *, dependence: bool = True
) -> ObservedVsPredicted:
    """Without the partial `dependence`, this is one prediction of each row."""
    check_units(study)
    all_binned = list(dict.fromkeys(binned for request in requests.values() for binned in request))
    study = _including(study, all_binned)
    axes = {
        binned: replace(
            make_axis(study.context.table, binned.feature, binned.bins.points, binned.found), trimmed=0.0
        )
        for binned in all_binned
    }
    of_quantiles = quantile_levels(study.model) is not None
    sweeps = {
        key: tuple(axes[binned].setting for binned in request if not binned.feature.unused)
        for key, request in requests.items()
        if dependence and not of_quantiles and _own_output(request) is None
    }
    swept = {key: sweep for key, sweep in sweeps.items() if sweep}
    engine, provenance = study.start(list(swept.values()), uses=("sums",) if swept else ())
    if of_quantiles:
        provenance = replace(provenance, quantity="coverage")
    check_outputs(study, engine)
    _check_size(study, requests, len(provenance.outputs))
    family = outcome_family(study, engine)

    summarise = partial(_summarise, family, list(requests.values()), list(swept.values()))
    (binned_totals, overall, ranges), sweep_sums, sizes = study.add_up(summarise, engine)
    sums_of = dict.fromkeys(sweeps, overall.predicted.T) | dict(zip(swept, sweep_sums, strict=True))
    widened = dict(zip(all_binned, map(_widened, all_binned, ranges), strict=True))
    results = {}
    for (key, request), totals in zip(requests.items(), binned_totals, strict=True):
        curves = per_weight(with_total(sums_of[key]), sizes) if key in sums_of else None
        own_axes = tuple(axes[binned] for binned in request)
        make = partial(
            _of_part, tuple(widened[binned] for binned in request), own_axes, family, totals, curves
        )
        notes = _notes(request, left_out=int(overall.rows.sum() - totals.rows.sum()))
        results[key] = study.in_parts(sizes, provenance.noting(*notes), make)
    return ObservedVsPredicted(ByFeature(results), provenance)


def check_units(study: Study) -> None:
    """Refuse a model whose predictions, as they stand, are not in the units of y."""
    model = study.model
    check_comparable(model)
    if model.quantity == "score":
        raise ValueError(
            f"{model.name} gives scores, which cannot be set beside the shares of y's classes. Calibrate"
            " it, or name the link of its scores with paribus.declare."
        )
    if model.trained_with_offset and study.offset is None and study.weights is None:
        raise ValueError(
            f"{model.name} was fitted with an offset or exposure, which its predictions here leave out. Pass"
            " offset= (for an exposure, its logarithm), or y per unit of exposure with the exposure as"
            " sample_weight."
        )


def _including(study: Study, all_binned: Sequence[Binned]) -> Study:
    """The study whose blocks also hold those of the columns that the model does not get."""
    unused = [binned.feature for binned in all_binned if binned.feature.unused and binned.output is None]
    if not unused:
        return study
    data = study.data.including(unused)
    return replace(study, data=data, rows=data).sampled(study.rows.n_rows)


def _own_output(request: Request) -> int | None:
    """The output whose prediction is one of the axes, if any is."""
    return next((binned.output for binned in request if binned.output is not None), None)


def _shape(request: Request) -> tuple[int, ...]:
    return tuple(len(binned.bins) for binned in request)


def _check_size(study: Study, requests: Mapping[Hashable, Request], n_outputs: int) -> None:
    size = 0
    for key, request in requests.items():
        cells = prod(_shape(request))
        limits.check(cells, limits.OBSERVED_CELLS, f"The pair {key!r} has", "cells", "pass fewer bins")
        size += cells * Totals.count(n_outputs if _own_output(request) is None else 1)
    n_parts = 1 + (len(study.grouping.labels) if study.grouping else 0)
    limits.check_result(size * n_parts, "ask for fewer features, bins or groups")


def _widened(binned: Binned, extremes: Extremes) -> Binned:
    """In a long table the outer edges came from a sample: move them out to the extremes of all rows."""
    edges = binned.bins.edges
    if edges is None or not len(extremes.values) or not binned.open_ended:
        return binned
    low, high = min(edges.data[0], extremes.values[0]), max(edges.data[-1], extremes.values[1])
    moved = edges.holding(np.concatenate([[low], edges.data[1:-1], [high]]))
    return replace(binned, bins=replace(binned.bins, edges=moved))


def _summarise(
    family: Family, requests: Sequence[Request], sweeps: Sequence[Sweep], engine: Engine, block: Block
) -> Any:
    chunks = block.chunks(max(WORKING_CELLS // Totals.count(len(family.mean)), 256))
    binned = add_all(_add_up_bins(family, requests, engine, chunk) for chunk in chunks)
    return binned, engine.sums(block, sweeps) if sweeps else [], group_sizes(block)


def _add_up_bins(
    family: Family, requests: Sequence[Request], engine: Engine, block: Block
) -> tuple[list[Totals], Totals, list[Extremes]]:
    """Each request's totals, in cells (groups, *bins); each group's totals; and each column's range."""
    predictions, weights = engine.predict(block), block.weights_or_ones()
    of_rows = Totals.of_rows(family, *outcomes(engine.model, block, predictions), weights)
    columns: dict[Binned, Column] = {
        binned: binned.column(block, predictions) for request in requests for binned in request
    }
    places = {binned: binned.bins.assign(column) for binned, column in columns.items()}
    totals = []
    for request in requests:
        output = _own_output(request)
        own = of_rows if output is None else of_rows.of_output(output)
        cells = [block.group_numbers(), *(places[binned] for binned in request)]
        totals.append(own.crossed(cells, (block.n_groups, *_shape(request))))
    ranges = [
        Extremes(np.zeros(0)) if binned.bins.edges is None else Extremes.of(column.data, block.weights)
        for binned, column in columns.items()
    ]
    return totals, of_rows.in_cells(block.group_numbers(), block.n_groups), ranges


def _of_part(
    request: Request,
    axes: tuple[Axis, ...],
    family: Family,
    by_group: Totals,
    curves: np.ndarray | None,
    part: int,
    provenance: Provenance,
) -> ObservedBins:
    """Part 0 is all rows, and the groups follow. `curves` is (parts, outputs, *bins of the used features)."""
    output = _own_output(request)
    if output is not None and len(provenance.outputs) > 1:
        own = slice(output, output + 1)
        family = replace(family, mean=family.mean[own], bias=family.bias[own])
        provenance = replace(provenance, outputs=provenance.outputs[own], spread=provenance.spread[own])
    pooled = by_group.apply(lambda sums: sums.sum(axis=1))
    totals = by_group.apply(lambda sums: sums[:, part - 1]) if part else pooled
    lower, upper = mean_interval(family, fit_dispersion(family, pooled), totals)
    dependence = np.full(lower.shape, np.nan)
    if curves is not None:
        lengths = [1 if axis.feature.unused else len(axis) for axis in axes]
        dependence[:] = curves[part].reshape(-1, *lengths)
    return ObservedBins(
        axes=axes,
        axis_edges=tuple(None if one.bins.edges is None else one.bins.edges.values() for one in request),
        bin_names=tuple(binned.names() for binned in request),
        row_counts=totals.rows.astype(np.int64),
        exposure=totals.weight,
        observed=totals.mean(totals.observed),
        lower=lower,
        upper=upper,
        predicted=totals.mean(totals.predicted),
        partial_dependence=dependence,
        provenance=provenance,
    )


def _notes(request: Request, left_out: int) -> list[str]:
    notes = [f"{one.feature.label} has only one bin" for one in request if len(one.bins) == 1]
    if left_out:
        notes.append(f"rows beyond the bins' edges are left out: {left_out:,}")
    return notes
