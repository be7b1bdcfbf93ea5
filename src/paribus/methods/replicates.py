"""Repeating a method for each replicate of a model, and the band that follows."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import inf
from typing import Literal, TypeVar

import numpy as np

from paribus.data.rows import Block, Dataset, LocalDataset, Shared, Summary
from paribus.data.tables.base import scramble
from paribus.methods.study import Study
from paribus.models.structure import Averaged
from paribus.results.base import Provenance
from paribus.results.uncertainty import POSITIVE, PROBABILITY, UNBOUNDED, Bounds, Uncertainty
from paribus.runtime.progress import progress

Found = TypeVar("Found")
# Which rows a refit is given: those that it was fitted to, the others, or any half.
WhichHalf = Literal["own", "other", "any"]
RowTest = Callable[[np.ndarray], np.ndarray]  # from positions in X to whether each is in a half

_FEWEST_ROWS = 20  # fewer are examples rather than a sample, and are not halved


@dataclass(frozen=True, eq=False)
class Split:
    """Which rows each refit was fitted to."""

    first: np.ndarray  # bool (pairs, rows): the row is in the pair's first half
    # Stratified halves agree in their classes' shares, where samples do not. For each pair, (pairs, classes):
    # how far the logarithm of each class's weight would rise in the first half, and fall in the second.
    class_shifts: np.ndarray | None = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Split) and np.array_equal(self.first, other.first)

    def __hash__(self) -> int:
        return hash(self.first.shape)


def name_of_half(number: int) -> str:
    return f"half {'AB'[number % 2]} of pair {number // 2 + 1}"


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

    A refit gets half of the rows, so that the band covers a change of those too. In a table of another length
    than the one that was refitted, no row is its own, and the halves are drawn anew.
    """
    replicates = study.model.replicates
    if replicates is None:
        return []
    found = []
    for number in progress(range(len(replicates.models))):
        own = study.of_model(replicates.models[number])
        if replicates.kind != "halves":
            found.append(compute(own))
            continue
        try:
            found.append(compute(_halved(own, replicates.split, number, rows) if _can_halve(study) else own))
        except (ValueError, KeyError) as error:
            raise ValueError(
                f"The refit to {name_of_half(number)} cannot be used on X: {error}\n"
                "If its half lacks a rare level, merge that level, or let the encoder take unknown ones."
            ) from error
    return found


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


def _halved(study: Study, split: Split | None, number: int, rows: WhichHalf) -> Study:
    pair, is_first = number // 2, (number % 2 == 0) != (rows == "other")
    holds: RowTest
    if split is not None and rows != "any" and split.first.shape[1] == study.data.n_rows:
        holds = (split.first[pair] == is_first).take
    else:
        holds = partial(_in_random_half, study.seed + pair, is_first)
    data = _half_of(study.data, holds, study.seed + number)
    used = data if study.rows is study.data else _half_of(study.rows, holds, data.seed)
    return replace(study, data=data, rows=used)


def _in_random_half(salt: int, is_first: bool, positions: np.ndarray) -> np.ndarray:
    return np.asarray((scramble(positions, salt) >= np.uint64(2**63)) == is_first)


def _half_of(whole: Dataset, holds: RowTest, seed: int) -> Dataset:
    if whole.in_memory is None:
        return _PartitionedHalf(whole, holds, seed)
    return LocalDataset(_those_held(holds, whole.in_memory), seed)


class _PartitionedHalf(Dataset):
    """Those rows of a Dask frame that pass a test. They stay where they lie."""

    def __init__(self, whole: Dataset, holds: RowTest, seed: int) -> None:
        super().__init__(seed)
        self._whole, self._holds = whole, holds
        self._held = holds(np.arange(whole.n_rows))
        self.n_rows = int(self._held.sum())

    @property
    def fingerprint(self) -> str:
        return self._whole.fingerprint

    @cached_property
    def sample(self) -> Block:
        return _those_held(self._holds, self._whole.sample)

    def take(self, positions: np.ndarray) -> Block:
        return self._whole.take(np.flatnonzero(self._held)[positions])

    def add_up(self, summarise: Callable[[Shared, Block], Summary], shared: Shared) -> Summary:
        return self._whole.add_up(partial(_summarise_held, self._holds, summarise), shared)

    def with_unused(self, block: Block) -> Block:
        return self._whole.with_unused(block)

    def _carrying(self, names: Sequence[Hashable]) -> Dataset:
        return _PartitionedHalf(self._whole._carrying(names), self._holds, self.seed)


def _those_held(holds: RowTest, block: Block) -> Block:
    return block.take(np.flatnonzero(holds(block.index)))


def _summarise_held(
    holds: RowTest,
    summarise: Callable[[Shared, Block], Summary],
    shared: Shared,
    block: Block,
) -> Summary:
    half = _those_held(holds, block)
    if not len(half):  # engines take no empty block
        half = replace(block.take(slice(1)), weights=np.zeros(1))
    return summarise(shared, half)
