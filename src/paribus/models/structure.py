"""The parts that any model is read into: what predicts, a step in front of it, or a function behind it.

A structure computes its model's margins, from which the model's link gives the response. Parts nest freely.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from paribus.models.dependencies import Dependencies
from paribus.models.forest import Forest
from paribus.models.terms import Terms

if TYPE_CHECKING:
    from paribus.data.axes import Setting
    from paribus.models.model import Model


@dataclass(frozen=True, eq=False)
class Trees:
    """A sum of trees, read when it is first needed."""

    read: Callable[[], Forest]  # raises Unreadable, with the reason

    @cached_property
    def forest(self) -> Forest:
        return self.read()


@dataclass(frozen=True)
class Opaque:
    """Known only through its own predictions."""

    reason: str | None = None  # why, where there is more to say than that its class is not known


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
    # Whether any of it is the user's own code, which may write to its input and is called from one thread.
    foreign: bool = False
    branches: tuple[Branch, ...] = ()  # if any, they make all its outputs
    # For a step that is constant between some of its inputs' values: a label for each point of a setting,
    # equal for points that give every row the same prediction.
    label_points: Callable[["Setting"], np.ndarray] | None = None


@dataclass(frozen=True, eq=False)
class Prepared:
    """A step in front of a model, which has the whole model's outputs and link."""

    step: Step
    dependencies: Dependencies | None  # None where they must be observed
    inner: "Model"


@dataclass(frozen=True, eq=False)
class Affine:
    """``weights @ values + intercept``: the one function that passes through means, H and SHAP."""

    weights: np.ndarray  # (outputs, inputs)
    intercept: np.ndarray  # (outputs,)

    @classmethod
    def of_weights(cls, weights: Any) -> "Affine":
        return cls(np.array(weights, float, ndmin=2), np.zeros(len(np.atleast_2d(weights))))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """From (inputs, rows) to (outputs, rows)."""
        return self.weights @ values + self.intercept[:, None]


@dataclass(frozen=True, eq=False)
class Combined:
    """A row-wise function of the responses of some models, which all take the same table."""

    members: tuple["Model", ...]
    # From their outputs (inputs, rows) to margins; or a model that takes them as its columns.
    function: "Callable[[np.ndarray], np.ndarray] | Model"
    passthrough: Literal["before", "after"] | None = None  # where the table's own columns join the inputs
    # Whether it may jump, as a vote or a threshold does, so that the last bits of its inputs can matter.
    jumps: bool = False


@dataclass(frozen=True, eq=False)
class Averaged:
    """The mean of some models on whichever scale is asked for. Each applies its own link, and any offset."""

    members: tuple["Model", ...]


Structure: TypeAlias = Trees | Terms | Opaque | Prepared | Combined | Averaged


def children(structure: Structure) -> Sequence["Model"]:
    if isinstance(structure, Prepared):
        return [structure.inner]
    if isinstance(structure, Combined) and not callable(structure.function):
        return [*structure.members, structure.function]
    return structure.members if isinstance(structure, Combined | Averaged) else ()


def parts(model: "Model") -> Iterator["Model"]:
    """The model and every model within it, outermost first."""
    yield model
    for child in children(model.structure):
        yield from parts(child)
