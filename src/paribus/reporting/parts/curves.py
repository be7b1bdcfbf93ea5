"""The parts that follow the prediction along one feature: partial dependence, ICE and ALE."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import ceil, log10

import numpy as np

from paribus.data.axes import Axis
from paribus.diagnostics.strata import FEWEST_ROWS
from paribus.methods.ale import ale_effects
from paribus.methods.dependence import sweep_effects, sweep_of
from paribus.methods.study import Study
from paribus.reporting.budget import Work
from paribus.reporting.review import COARSE_POINTS, variations
from paribus.reporting.reviewer import Reviewer
from paribus.results.effects import Effect

_CURVES = 40
_ICE_ROWS = 10_000  # for ICE's percentiles: a share of these is within a point of that of all rows
_FEWEST_ICE_ROWS = 100  # or the outer percentiles would be the curves of a few rows
_BAND_DIGITS = 3  # to more, a percentile is plainly one row's value
_ROWS_A_BIN = 25  # of ALE


def add_curves(reviewer: Reviewer) -> None:
    review, sizes, champion = reviewer.review, reviewer.sizes, reviewer.champion
    curves = {}
    if not review.importance:
        curves = _curves(reviewer, reviewer.drawable, COARSE_POINTS, share=0.15 if champion is None else 0.7)
        review.rank({name: variations(effect.values, effect.counts) for name, effect in curves.items()})
    names = [name for name in review.importance if name in reviewer.drawable][: sizes.drawn]
    if champion is None:
        review.detailed = names[: sizes.detailed]
        others = [name for name in names[sizes.detailed :] if name not in curves]
        curves |= _curves(reviewer, others, COARSE_POINTS, share=0.2)
        curves |= _curves(reviewer, review.detailed, sizes.points, share=0.3, with_ice=True)
    else:
        names += [name for name in champion.curves if name in reviewer.drawable and name not in names]
        curves |= _curves(reviewer, [name for name in names if name not in curves], sizes.points, share=0.7)
    review.curves = {name: curves[name] for name in names}


def _curves(
    reviewer: Reviewer, names: Sequence[Hashable], points: int, *, share: float, with_ice: bool = False
) -> dict[Hashable, Effect]:
    if not names:
        return {}
    work = Work(share=share, predictions=1.5 if with_ice else 1, calls=2 * len(names), essential=True)
    axes, work = reviewer.affordable_axes({name: [name] for name in names}, points, work)
    compute = partial(_with_ice, reviewer, axes=axes) if with_ice else partial(sweep_effects, axes=axes)
    effects = reviewer.within_budget("partial dependence", work, reviewer.grouped, compute)
    assert effects is not None  # it is essential
    return {name: one if reviewer.include_rows else _without_rows(one) for name, one in effects.items()}


def _with_ice(
    reviewer: Reviewer, study: Study, axes: Mapping[Hashable, tuple[Axis, ...]]
) -> Mapping[Hashable, Effect]:
    """The mean of all the study's rows, with the percentiles, and perhaps some curves, of a sample."""
    if reviewer.include_rows:
        return sweep_effects(study, axes, curves=_CURVES)
    weighted_rows = study.rows.n_rows * len(reviewer.review.rows.block) / reviewer.review.rows.n_drawn
    if study.rows.n_rows <= _ICE_ROWS:
        return sweep_effects(study, axes, row_percentiles=weighted_rows >= _FEWEST_ICE_ROWS)
    started = study.start([sweep_of(some) for some in axes.values()], uses=("sums", "curves"))
    some, model = study.sampled(_ICE_ROWS).rows, replace(study.model, replicates=None)
    sample = replace(study, model=model, data=some, rows=some, grouping=None)
    of_sample = sweep_effects(sample, axes, row_percentiles=True, started=started)
    return {
        name: replace(effect, method="ICE", percentiles=of_sample[name].percentiles)
        for name, effect in sweep_effects(study, axes).items()
    }


def _without_rows(effect: Effect) -> Effect:
    """In a sample, the curve of a small group is as good as that of a single row."""
    groups = {label: group for label, group in effect.groups.items() if group.n_rows >= FEWEST_ROWS}
    bands = effect.percentiles
    if bands is not None and 0 < (size := np.abs(bands.centred).max()) < np.inf:
        bands = replace(bands, centred=bands.centred.round(_BAND_DIGITS - ceil(log10(size))))
    return replace(effect, groups=groups, percentiles=bands)


def add_ale(reviewer: Reviewer) -> None:
    review = reviewer.review
    work = Work(share=0.2, predictions=3 * len(review.detailed), least=100)
    rows = reviewer.budget.rows_for(work, reviewer.study.rows.n_rows)
    count = int(np.clip(rows // _ROWS_A_BIN, 4, reviewer.sizes.edges))
    edges = {name: reviewer.axes.edges(name, count) for name in review.detailed}
    axes = {name: (axis,) for name, axis in edges.items() if axis is not None}
    compute = partial(ale_effects, axes=axes)
    effects = reviewer.within_budget("ALE", work, reviewer.grouped, compute) if axes else None
    if effects is None or reviewer.include_rows:
        review.ale = effects or {}
        return
    shown = {}
    for name, effect in effects.items():
        groups = effect.groups if reviewer.axes.has_rows_in_each_group(effect.axes[0]) else {}
        # Its own notes give the shares that it leaves out, which can be those of a few rows.
        shown[name] = _without_rows(replace(effect, provenance=effects.provenance, groups=groups))
    review.ale = shown
