"""The parts that test a model: against required directions, and against the observations."""

from functools import partial

from paribus.data.grids import CURVE_POINTS
from paribus.methods.misses import find_misses
from paribus.methods.monotonicity import monotonicity_of
from paribus.methods.observed import check_units
from paribus.methods.study import Study
from paribus.methods.targets import as_survival
from paribus.reporting.budget import Work
from paribus.reporting.observed import observe
from paribus.reporting.review import MOST_SEARCHED
from paribus.reporting.reviewer import Reviewer


def add_monotonicity(reviewer: Reviewer) -> None:
    subject, study = reviewer.subject, reviewer.study
    directions = {
        key: sign
        for key, sign in (subject.request.monotonic or {}).items()
        if not study.catalogue.feature(key, "monotonic", unused=True).unused  # it may be another model's
    }
    if not directions:
        return
    if subject.provenance.of_classes and len(subject.provenance.outputs) > 2:
        raise ValueError(
            f"monotonic: the classes of {study.model.name} cannot all rise together. Test one of them with"
            " paribus.monotonicity(output=)."
        )
    work = Work(
        share=0.25, predictions=2 * CURVE_POINTS * len(directions), calls=4 * len(directions), essential=True
    )
    compute = partial(monotonicity_of, directions=directions)
    reviewer.review.monotonicity = reviewer.within_budget("monotonicity", work, study, compute)


def add_misses(reviewer: Reviewer) -> None:
    review, champion = reviewer.review, reviewer.champion
    if not reviewer.subject.has_y:
        return
    if reason := _why_not_comparable(reviewer.study):
        review.remarks.append(f"The predictions were not set beside the observed means, since {reason}.")
        return
    check_units(reviewer.study)
    features = [reviewer.subject.features[name] for name in review.curves]
    searched = [name for name in review.importance if name in reviewer.drawable][:MOST_SEARCHED]
    columns = [review.rows.column(reviewer.subject.features[name]) for name in searched]
    search = partial(find_misses, columns=columns, outputs=len(review.outputs))
    review.misses, _ = reviewer.budget.timed(search, review.rows)
    in_bins = partial(
        observe,
        features=features,
        misses=review.misses,
        most_bins=reviewer.sizes.bins,
        like=None if champion is None else champion.observed,
    )
    review.observed, _ = reviewer.budget.timed(in_bins, review.rows)


def _why_not_comparable(study: Study) -> str:
    model = study.model
    if model.quantity in ("score", "share"):
        return f"the model gives {'scores' if model.quantity == 'score' else 'labels'} and no probabilities"
    if model.objective is not None and not model.objective.in_units_of_y:
        return f"the model predicts a {model.objective.family}"
    if len(study.start()[1].outputs) == 1 and as_survival(model, study.data.sample) is not None:
        return "y holds survival times"
    return ""
