"""Regions of the data within which a feature acts alike."""

from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial

import numpy as np

from paribus.data.features import feature_column
from paribus.data.grids import DEFAULT_PERCENTILES
from paribus.data.rows import Block
from paribus.diagnostics.splits import Rule, assign_regions, find_splits, region_labels
from paribus.engines import EngineName
from paribus.engines.base import WORKING_CELLS, Scale
from paribus.methods.axes import build_axes
from paribus.methods.dependence import sweep_effects, sweep_of
from paribus.methods.grouping import Grouping
from paribus.methods.options import (
    ColumnKey,
    Columns,
    ColumnSets,
    Grid,
    ModelLike,
    Options,
    RowValues,
    Seed,
    TableLike,
)
from paribus.methods.study import begin
from paribus.results.regions import Regions, Split
from paribus.runtime.checks import check_count

_SEARCHED_ROWS = 5_000


def regions(
    model: ModelLike,
    X: TableLike,
    feature: ColumnKey,
    *,
    max_splits: int = 3,
    grid: Grid | None = None,
    percentiles: tuple[float, float] = DEFAULT_PERCENTILES,
    categorical: Columns | None = None,
    one_hot: ColumnSets | None = None,
    scale: Scale = "response",
    sample_weight: RowValues | None = None,
    offset: RowValues | None = None,
    sample: int | None = None,
    engine: EngineName = "auto",
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> Regions:
    """Find up to `max_splits` splits on other features that best explain how one feature's ICE curves differ.

    The search looks at the centred curves of up to 5,000 rows, and each region's curve is then the mean over
    all its rows. A split must explain 5% of the spread. The other options are those of `partial_dependence`.
    """
    options = Options(
        categorical=categorical,
        one_hot=one_hot,
        scale=scale,
        sample_weight=sample_weight,
        offset=offset,
        sample=sample,
        engine=engine,
        random_state=random_state,
        n_jobs=n_jobs,
    )
    study = begin(model, X, options)
    check_count("max_splits", max_splits)
    requests = study.catalogue.requests(feature, pairs=False)
    if len(requests) != 1:
        raise ValueError(f"feature is {feature!r}; regions takes one feature at a time.")
    axes = build_axes(study, requests, grid, percentiles)
    ((axis,),) = axes.values()
    chosen, provenance = study.start([(axis.setting,)], uses=("sums", "curves"))
    affordable = max(3 * WORKING_CELLS // (len(axis) * len(provenance.outputs)), 100)
    rows = study.rows.draw(min(_SEARCHED_ROWS, affordable), study.seed)
    others = [f for f in study.catalogue.everything() if not set(f.positions) & set(axis.feature.positions)]
    columns = [feature_column(rows.table, other) for other in others]
    (curves,) = chosen.curves(rows, [sweep_of([axis])])
    rules = find_splits(curves, axis.weights, rows.weights, others, columns, max_splits=max_splits)
    if rules:
        study = replace(
            study, grouping=Grouping("region", tuple(region_labels(rules)), partial(_assign, rules))
        )
    if len(rows) < study.rows.n_rows:
        provenance = provenance.noting(f"splits found on a sample of {len(rows):,} rows")
    (effect,) = sweep_effects(study, axes, started=(chosen, provenance)).values()
    splits = (
        Split(rule.feature.name, *(getattr(rule, field.name) for field in fields(Split)[1:]))
        for rule in sorted(rules, key=lambda rule: -rule.explained)
    )
    return Regions(tuple(splits), effect, provenance)


def _assign(rules: Sequence[Rule], block: Block) -> np.ndarray:
    return assign_regions(rules, block.table)
