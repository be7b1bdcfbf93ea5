"""Dividing the rows into groups, for one result each."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from paribus.data.bins import Bins
from paribus.data.columns import Column, is_missing
from paribus.data.distributions import survey_columns
from paribus.data.rows import Block, Dataset
from paribus.diagnostics.words import spell_apart
from paribus.runtime import limits

_MOST_NUMBERS = 12  # distinct ones that each get a group, as months do; more are cut into quartiles


@dataclass(frozen=True, eq=False)
class Grouping:
    name: str
    labels: tuple[Hashable, ...]
    assign: Callable[[Block], np.ndarray]


def _by(block: Block) -> Column:
    assert block.by is not None
    return block.by


def _assign(bins: Bins, block: Block) -> np.ndarray:
    return bins.assign(_by(block))


def group_by_column(data: Dataset, name: str) -> Grouping:
    (found,) = survey_columns(data, [_by], [None])
    bins = Bins.of(found, 4, most_values=_MOST_NUMBERS)
    limits.check(len(bins), limits.GROUPS, f"by: {name!r} has", "levels", "merge the rare ones")
    values = bins.points.values()
    labels = list(values) if values.dtype.kind in "Mm" else values.tolist()
    if bins.edges is not None:
        cuts = distinct_texts(bins.edges.values()[1:-1])
        between = [f"{low} < {name} ≤ {high}" for low, high in pairwise(cuts)]
        ranges = [f"{name} ≤ {cuts[0]}", *between, f"{name} > {cuts[-1]}"] if cuts else [f"any {name}"]
        labels[: len(ranges)] = ranges
    gap = "(missing)" if "missing" in labels else "missing"
    return Grouping(
        name, tuple(gap if is_missing(label) else label for label in labels), partial(_assign, bins)
    )


def distinct_texts(values: np.ndarray) -> list[str]:
    if values.dtype.kind == "M":
        return list(np.datetime_as_string(values, unit="auto"))
    return spell_apart(values, 4) if values.dtype.kind == "f" else [str(value) for value in values]


def group_sizes(block: Block) -> np.ndarray:
    """(2, 1 + groups): the weight and the number of all rows, then of each group's."""
    counts = [len(block)] if block.groups is None else np.bincount(block.groups, minlength=block.n_groups)
    return with_total(np.column_stack([block.group_weights(), counts])).T


def with_total(by_group: np.ndarray) -> np.ndarray:
    """From (groups, ...) to (1 + groups, ...), with the sum first."""
    return np.concatenate([by_group.sum(axis=0, keepdims=True), by_group])


def per_weight(sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """From weighted sums (1 + groups, ...) and `group_sizes` to means; NaN for a group of no weight."""
    return np.asarray((sums.T / np.where(sizes[0] > 0, sizes[0], np.nan)).T)
