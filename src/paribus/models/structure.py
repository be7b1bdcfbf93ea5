"""The parts that any model is read into: what predicts, a step in front of it, or a function behind it.

A structure computes its model's margins, from which the model's link gives the response. Parts nest freely.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from paribus.data.columns import Column
from paribus.models.dependencies import Dependencies
from paribus.models.forest import Forest
from paribus.models.terms import Head, Terms

if TYPE_CHECKING:
    from paribus.models.model import Model


@dataclass(frozen=True, eq=False)
class Trees:
    """A sum of trees, read when it is first needed."""

    read: Callable[[], Forest]  # raises Unreadable, with the reason

    @cached_property
    def forest(self) -> Forest:
        return self.read()


@dataclass(frozen=True, eq=False)
class Kernel:
    """``margins = head(intercept + weights @ exp(-sum over columns of gamma * (row - centre) ** 2))``."""

    centres: np.ndarray  # float64 (columns, centres)
    gammas: np.ndarray  # float64 (columns, centres)
    weights: np.ndarray  # float64 (sums, centres)
    intercept: np.ndarray  # float64 (sums,)
    head: Head | None = None


@dataclass(frozen=True)
class Opaque:
    """Known only through its own predictions."""

    reason: str | None = None  # shown to the user; None if its class is simply not known


@dataclass(frozen=True, eq=False)
class Branch:
    """A part of a step that can be run alone."""

    inputs: tuple[int, ...]
    transform: Callable[[Any], Any]  # from a table of just those columns to one of just `outputs`
    outputs: range


@dataclass(frozen=True, eq=False)
class Step:
    """A row-wise function from one table to another."""

    name: str
    transform: Callable[[Any], Any]
    # Whether any of it is the user's own code, which may read a frame's index or write to its input.
    foreign: bool = False
    branches: tuple[Branch, ...] = ()  # if any, they make all its outputs
    # An optional shortcut: from its input and some replaced columns to just the outputs that depend on them.
    changes: Callable[[Any, Mapping[int, Column]], Mapping[int, Column]] | None = None
    transformers: tuple[Any, ...] = ()  # the fitted steps of a pipeline that it runs


@dataclass(frozen=True, eq=False)
class Prepared:
    """A step in front of a model. That inner model has the same outputs and link as the whole."""

    step: Step
    dependencies: Dependencies | None  # None where they must be observed
    inner: "Model"


@dataclass(frozen=True, eq=False)
class Combined:
    """A row-wise function of the responses of some models, which all take the same table."""

    members: tuple["Model", ...]
    # From an array (outputs, rows) for each member to margins; or a final model that takes those as columns.
    function: "Callable[..., np.ndarray] | Model"
    affine: bool = False  # linear plus a constant, so it can be applied to means, H and SHAP
    jumps: bool = False  # it may be discontinuous, like a vote, so the rounding of its inputs can matter
    foreign: bool = False  # it is the user's own
    passthrough: Literal["before", "after"] | None = None  # where the table's own columns join the members
    first_passed: int = 0  # the position of the first of those columns in the function's input

    def passed(self, positions: Sequence[int]) -> tuple[int, ...]:
        """The positions in the function's input of some of the table's columns."""
        return tuple(self.first_passed + position for position in positions)


@dataclass(frozen=True, eq=False)
class Averaged:
    """The mean of some models on whichever scale is asked for. Each applies its own link, and any offset."""

    members: tuple["Model", ...]


@dataclass(frozen=True, eq=False)
class TwoScales:
    """A structure for each scale, where the response is not best computed as a link of the margins."""

    response: "Model"
    margin: "Structure"  # for the link scale, and for offsets


Structure: TypeAlias = Trees | Terms | Kernel | Opaque | Prepared | Combined | Averaged | TwoScales


def children(structure: Structure) -> Sequence["Model"]:
    if isinstance(structure, Prepared):
        return [structure.inner]
    if isinstance(structure, TwoScales):
        return [structure.response]
    if isinstance(structure, Combined) and not callable(structure.function):
        return [*structure.members, structure.function]
    return structure.members if isinstance(structure, Combined | Averaged) else ()


def parts(model: "Model") -> Iterator["Model"]:
    """The model and every model within it, outermost first."""
    yield model
    for child in children(model.structure):
        yield from parts(child)


def reruns_at_each_point(model: "Model") -> bool:
    """Whether a sweep may run a step, or a final tree model, anew for every row at every point."""
    for part in parts(model):
        structure = part.structure
        if isinstance(structure, Prepared) and structure.step.changes is None:
            if structure.dependencies is None or not structure.dependencies.column_wise:
                return True
        elif isinstance(structure, Combined) and structure.jumps and not callable(structure.function):
            return True
    return False


def reached_columns(model: "Model", n_columns: int) -> set[int]:
    """The positions of the columns that no step is known to drop."""
    structure = model.structure
    if isinstance(structure, Prepared) and (dependencies := structure.dependencies) is not None:
        reached = list(reached_columns(structure.inner, len(dependencies)))
        return set(dependencies.sources[np.isin(dependencies.outputs, reached)].tolist())
    if isinstance(structure, Averaged) or (isinstance(structure, Combined) and not structure.passthrough):
        return set().union(*(reached_columns(member, n_columns) for member in structure.members))
    if isinstance(structure, TwoScales):
        return reached_columns(structure.response, n_columns)
    return set(range(n_columns))


def keeps_order(model: "Model", positions: Sequence[int]) -> bool:
    """Whether every transformation of these columns is known to be monotone."""
    structure = model.structure
    if isinstance(structure, Combined):
        reached = [(member, positions) for member in structure.members]
        if structure.passthrough and not callable(structure.function):
            reached.append((structure.function, structure.passed(positions)))
        return all(keeps_order(part, own) for part, own in reached)
    if not isinstance(structure, Prepared):
        return all(keeps_order(child, positions) for child in children(structure))
    if structure.dependencies is None:
        return False
    outputs, _ = structure.dependencies.derived(positions)
    is_monotone = not structure.dependencies.may_turn[outputs].any()
    return is_monotone and keeps_order(structure.inner, outputs.tolist())
