"""The parts about pairs of features: their strengths, their surfaces, and where they switch on."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial

from paribus.diagnostics.strata import FEWEST_ROWS, LevelStrata
from paribus.methods.dependence import sweep_effects, sweep_of
from paribus.methods.interactions import interactions_of
from paribus.methods.regions import regions_of
from paribus.methods.study import Study
from paribus.models.structure import reruns_at_each_point
from paribus.reporting.budget import Work
from paribus.reporting.review import notable_pairs
from paribus.reporting.reviewer import Reviewer
from paribus.results.interactions import Interactions
from paribus.results.regions import Regions

_H_ROWS, _H_PAIRS = 500, 15  # where the cost is the square of the rows
_H_LINEAR_ROWS = 10_000  # elsewhere: more would change no digit that matters
_SURFACE_ROWS = 10_000  # where each row's own surface must be computed
_RERUN_ROWS = 500  # the same, where a step in front of the model runs again at each cell
_SURFACE_CONTEXT = 1_000  # rows from which to judge what is realistic: hatching needs no great precision


def add_strengths(reviewer: Reviewer) -> None:
    review, study = reviewer.review, reviewer.link_study
    names = list(review.detailed)
    if len(names) < 2:
        return
    cost = len(study.catalogue.everything(unlisted=True)) + min(len(names) * (len(names) - 1) // 2, _H_PAIRS)
    work = Work(share=0.45, predictions=cost, least=30, power=2)
    most = _H_LINEAR_ROWS if study.start()[0].has_parts else _H_ROWS
    compute = partial(_strengths, names=names)
    review.interactions = reviewer.within_budget("interactions", work, study, compute, most)
    if review.interactions is not None:
        review.notable = notable_pairs(review.interactions, review.outputs)


def _strengths(study: Study, names: list[Hashable]) -> Interactions:
    """A large sample is taken as all the data, to spare the passes that would measure its slight error."""
    if study.rows.n_rows < _H_LINEAR_ROWS:
        return interactions_of(study, names)
    found = interactions_of(replace(study, data=study.rows), names)
    record = replace(study.start()[1], notes=found.notes)
    return replace(found, provenance=record)


def add_surfaces(reviewer: Reviewer) -> None:
    review, study = reviewer.review, reviewer.link_study
    asked = [pair for pair in reviewer.subject.pairs if all(name in reviewer.drawable for name in pair)]
    pairs = [*review.notable[: reviewer.sizes.surfaces], *asked]
    pairs = [pair for number, pair in enumerate(pairs) if not {pair, pair[::-1]} & set(pairs[:number])]
    if not pairs:
        return
    work = Work(share=0.5, predictions=1, calls=len(pairs), least=20)
    axes, work = reviewer.affordable_axes({pair: pair for pair in pairs}, reviewer.sizes.pair_points, work)
    # One check of the engine serves the regions too.
    sweeps = [sweep_of(some) for some in axes.values()]
    sweeps += dict.fromkeys((setting,) for sweep in sweeps for setting in sweep)
    engine, _ = study.start(sweeps, uses=("sums", "curves"))
    # A sample needs a second pass for its error, so it pays only if it leaves most rows out.
    is_rerun = reruns_at_each_point(study.model)
    enough = _RERUN_ROWS if is_rerun else _SURFACE_ROWS
    most = None if (engine.additive and not is_rerun) or study.rows.n_rows < 2 * enough else enough
    surfaces = reviewer.within_budget("surfaces", work, study, partial(sweep_effects, axes=axes), most)
    if surfaces is not None:
        context = study.context.draw(_SURFACE_CONTEXT, study.seed)
        review.surfaces = {pair: replace(surfaces[pair], context=context) for pair in pairs}


def add_regions(reviewer: Reviewer) -> None:
    """For each pair, a split on one of its features that changes the other's curve."""
    review = reviewer.review
    pairs = [pair for pair in review.notable if pair in review.surfaces][: reviewer.sizes.regions]
    searched: dict[Hashable, Regions | None] = {}
    found = {}
    for number, pair in enumerate(pairs):
        for name, other in (pair, pair[::-1]):
            if name not in searched:
                searched[name] = _regions(reviewer, name, share=0.5 / (len(pairs) - number))
            if (regions := searched[name]) is not None and regions.splits[0].feature == other:
                found[pair] = regions
                break
    review.regions = found


def _regions(reviewer: Reviewer, name: Hashable, share: float) -> Regions | None:
    """None unless there is a split that may be shown."""
    curve = reviewer.review.curves[name]
    work = Work(share=share, predictions=2 * len(curve.axes[0]), calls=3, least=50)
    scale = reviewer.subject.request.scale
    compute = partial(regions_of, axis=curve.axes[0], max_splits=1, search_scale=scale)
    result = reviewer.within_budget("regions", work, reviewer.link_study, compute)
    if result is None or not result.splits or not (reviewer.include_rows or _is_safe(reviewer, result)):
        return None
    return replace(result, effect=replace(result.effect, known_support=curve.support))


def _is_safe(reviewer: Reviewer, result: Regions) -> bool:
    """Whether its split leaves enough rows on each side, and names no rare level."""
    split = result.splits[0]
    if split.feature not in reviewer.subject.features:
        return False
    strata = reviewer.axes.strata(split.feature)
    if isinstance(strata, LevelStrata):
        common = strata.points.take(strata.named).values().tolist()
        if any(level not in common for level in split.levels or ()):
            return False
    return min(curve.n_rows for curve in result.curves.values()) >= FEWEST_ROWS
