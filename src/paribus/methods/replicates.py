"""Repeating a method for each replicate of a model, and the band that follows."""

from collections.abc import Callable
from math import inf
from typing import Literal, TypeVar

import numpy as np

from paribus.methods.halves import Halves, half_of, name_of_half
from paribus.methods.study import Study
from paribus.models.structure import Averaged
from paribus.results.base import Provenance
from paribus.results.uncertainty import POSITIVE, PROBABILITY, UNBOUNDED, Bounds, Uncertainty
from paribus.runtime.progress import progress

Found = TypeVar("Found")
# Which rows a refit is given: those that it was fitted to, the others, or any half.
WhichHalf = Literal["own", "other", "any"]

_FEWEST_ROWS = 20  # fewer are examples rather than a sample, and are not halved


def is_mean_of_replicates(study: Study) -> bool:
    """Whether a mean over rows for the model is the mean of those for its replicates."""
    replicates = study.model.replicates
    return (
        replicates is not None and replicates.kind == "folds" and isinstance(study.model.structure, Averaged)
    )


def count_replicates(study: Study) -> int:
    return 0 if study.model.replicates is None else len(study.model.replicates.models)


def replicated(study: Study, compute: Callable[[Study], Found], *, rows: WhichHalf = "own") -> list[Found]:
    """What `compute` finds for each of the model's replicates, if it has any.

    A refit gets half of the rows, so that the band covers a change of those too.
    """
    replicates = study.model.replicates
    if replicates is None:
        return []
    if replicates.kind != "halves":
        return [compute(study.of_model(model)) for model in progress(replicates.models)]
    halves, can_halve = _known_halves(study, replicates.split, rows), _can_halve(study)
    found = []
    for number, model in enumerate(progress(replicates.models)):
        own = study.of_model(model)
        try:
            found.append(compute(half_of(own, halves, number, other=rows == "other") if can_halve else own))
        except (ValueError, KeyError) as error:
            raise ValueError(
                f"The refit to {name_of_half(number)} cannot be used on X: {error}\n"
                "If its half lacks a rare level, merge that level, or let the encoder take unknown ones."
            ) from error
    return found


def _known_halves(study: Study, halves: Halves | None, rows: WhichHalf) -> Halves | None:
    """The refits' halves if X has their rows in their order; None if any half of X will do."""
    if halves is None or rows == "any":
        return None
    found = halves.rows_of(study.data)
    if found == "reordered" and rows == "other":
        raise ValueError(
            "X has the rows that were refitted, in another order, so it is not known which of them each"
            " refit has seen. Pass them in the order that refits got."
        )
    return halves if found == "same" else None


def uncertainty_of(
    study: Study, estimate: np.ndarray, found: np.ndarray, bounds: Bounds = UNBOUNDED
) -> Uncertainty:
    """The band of an estimate, from what `replicated` found: (replicates, *estimate.shape)."""
    replicates = study.model.replicates
    assert replicates is not None
    if replicates.kind == "folds":
        interval, freedom = f"range over {len(found)} models; rows fixed", inf
    elif replicates.kind == "covariance":
        interval = "95% band: coefficients vary; rows fixed"
        freedom = replicates.degrees_of_freedom
    else:
        fixed = "learner" if _can_halve(study) else "learner and rows of X"
        interval, freedom = f"95% band: refits to new samples; {fixed} fixed", len(found) // 2
    return Uncertainty.of_replicates(
        estimate, found, source=replicates.kind, interval=interval, bounds=bounds, degrees_of_freedom=freedom
    )


def bounds_of(provenance: Provenance) -> Bounds:
    """The values that a mean of predictions can take."""
    if provenance.quantity in ("probability", "share"):
        return PROBABILITY
    return POSITIVE if provenance.scale == "response" and provenance.link == "log" else UNBOUNDED


def class_shifts_of(study: Study, provenance: Provenance) -> np.ndarray | None:
    """(replicates, classes): what stratifying kept out of each refit's log-probabilities, if it did."""
    replicates, classes = study.model.replicates, study.model.classes
    shifts = None if replicates is None or replicates.split is None else replicates.split.class_shifts
    on_logits = provenance.scale == "link" and provenance.link in ("logit", "softmax")
    if shifts is None or classes is None or len(classes) != shifts.shape[1]:
        return None
    if provenance.quantity != "probability" and not on_logits:
        return None
    return np.stack([shifts, -shifts], axis=1).reshape(-1, len(classes))


def with_class_shift(means: np.ndarray, shift: np.ndarray, provenance: Provenance) -> np.ndarray:
    """Means (parts, outputs, *grid), had the logarithms of the classes' shares moved by `shift`."""
    shifts = shift.reshape(1, -1, *[1] * (means.ndim - 2))
    binary = means.shape[1] == 1
    if provenance.scale == "link":
        return means + (np.diff(shifts, axis=1) if binary else shifts - shifts.mean(axis=1, keepdims=True))
    odds = (np.concatenate([1 - means, means], axis=1) if binary else means) * np.exp(shifts)
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))[:, -means.shape[1] :]


def _can_halve(study: Study) -> bool:
    weighted = int(np.count_nonzero(study.data.sample.weights_or_ones()))
    return min(study.rows.n_rows, weighted) >= _FEWEST_ROWS
