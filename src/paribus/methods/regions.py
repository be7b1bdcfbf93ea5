"""Regions of the data within which a feature acts alike."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from paribus.data.axes import Axis
from paribus.data.distributions import survey
from paribus.data.rows import Block
from paribus.diagnostics.regions.rules import Rule, assign_regions, region_labels
from paribus.diagnostics.regions.splits import find_splits
from paribus.engines import EngineName
from paribus.engines.base import WORKING_CELLS, Scale
from paribus.engines.precision import resolution
from paribus.methods.axes import build_axes
from paribus.methods.dependence import sweep_effects
from paribus.methods.grouping import Grouping
from paribus.methods.options import (
    ColumnKey,
    Columns,
    ColumnSets,
    Grid,
    ModelLike,
    Options,
    Percentiles,
    RowValues,
    Seed,
    TableLike,
    documented,
)
from paribus.methods.study import Study, begin
from paribus.results.regions import Regions, Split
from paribus.runtime.checks import check_count

_SEARCHED_ROWS = 5_000


@documented
def regions(
    model: ModelLike,
    X: TableLike,
    feature: ColumnKey,
    *,
    max_splits: int = 3,
    grid: Grid | None = None,
    percentiles: Percentiles | None = None,
    categorical: Columns | None = None,
    one_hot: ColumnSets | None = None,
    scale: Scale | None = None,
    sample_weight: RowValues | None = None,
    offset: RowValues | None = None,
    sample: int | None = None,
    engine: EngineName = "auto",
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> Regions:
    """Find the splits on other features that best explain how one feature's ICE curves differ.

    The search looks at the centred curves of up to 5,000 rows, and each region's curve is then the mean over
    all its rows. A split must explain 5% of the spread.

    Parameters
    ----------
    feature : name or position
        The column whose effect may differ from region to region.
    max_splits : int, default 3
        The most splits to make.
    scale : {"response", "link"}, optional
        By default the search is on the link scale, where the model has one, and the curves are on the
        response scale. A link alone bends each row's curve differently, which is no interaction. Naming a
        scale uses it for both.

    Returns
    -------
    Regions
        The `splits`, best first, and the `curves` of the regions that they leave.

    Examples
    --------
    >>> import pandas as pd
    >>> import paribus as pb
    >>> X = pd.DataFrame({"dose": [1, 2, 3, 4] * 5, "age": range(20, 60, 2)})
    >>> list(pb.regions(lambda t: t["dose"] * (t["age"] > 40), X, "dose").curves)
    ['age ≤ 40', 'age > 40']
    """
    options = Options(
        categorical=categorical,
        one_hot=one_hot,
        scale="response" if scale is None else scale,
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
    ((axis,),) = build_axes(study, requests, grid, percentiles).values()
    return regions_of(study, axis, max_splits=max_splits, search_scale=scale)


def regions_of(
    study: Study, axis: Axis, *, max_splits: int = 3, search_scale: Scale | None = None
) -> Regions:
    """The curves are on the study's scale. A `search_scale` of None is the link, where the model has one."""
    rules, notes = _search(study.on_scale(search_scale), axis, max_splits, study.scale)
    if rules:
        study = replace(
            study, grouping=Grouping("region", tuple(region_labels(rules)), partial(_assign, rules))
        )
    engine, provenance = study.start([(axis.setting,)], uses=("sums",))
    provenance = provenance.noting(*notes)
    (effect,) = sweep_effects(study, {axis.feature.name: (axis,)}, started=(engine, provenance)).values()
    splits = (
        Split(
            feature=rule.feature.name,
            threshold=rule.threshold,
            levels=rule.levels,
            missing_left=rule.missing_left,
            explained=rule.explained,
            left=rule.left,
            right=rule.right,
            within=rule.within,
        )
        for rule in sorted(rules, key=lambda rule: -rule.explained)
    )
    return Regions(tuple(splits), effect, provenance)


def _search(study: Study, axis: Axis, max_splits: int, curves_scale: Scale) -> tuple[list[Rule], list[str]]:
    """The rules, and notes on how they were found."""
    sweep = (axis.setting,)
    engine, provenance = study.start([sweep], uses=("curves",))
    affordable = max(3 * WORKING_CELLS // (len(axis) * len(provenance.outputs)), 100)
    rows = study.rows.draw(min(_SEARCHED_ROWS, affordable), study.seed)
    others = [
        other
        for other in study.catalogue.everything(identifiers=False)
        if not set(other.positions) & set(axis.feature.positions)
    ]
    is_sample = len(rows) < study.rows.n_rows
    surveyed = zip(others, survey(study.data, others), strict=True)
    (curves,) = engine.curves(rows, [sweep])
    rules = find_splits(
        curves,
        axis.weights,
        rows.weights,
        others,
        [rows.column(other) for other in others],
        max_splits=max_splits,
        rounding=resolution(study.model, curves[:, :64]),
        missing_elsewhere=[other for other, found in surveyed if found.missing and is_sample],
    )
    notes = []
    if study.scale != curves_scale and provenance.quantity != study.model.quantity:
        notes.append(f"splits sought in the {provenance.quantity}")
    if is_sample:
        notes.append(f"splits found on a sample of {len(rows):,} rows")
    return rules, notes


def _assign(rules: Sequence[Rule], block: Block) -> np.ndarray:
    return assign_regions(rules, block.table)
