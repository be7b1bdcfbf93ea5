"""What a model was trained to predict, and how a classifier turns its outputs into a class."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from paribus.models.model import Model

# From a classifier's response (outputs, rows) to each row's class, as its place in `Model.classes`.
Decision = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Objective:
    loss: str


@dataclass(frozen=True)
class TopClass:
    """The class with the highest output; of two classes with one output, the second above a threshold."""

    threshold: float

    def __call__(self, response: np.ndarray) -> np.ndarray:
        return (response[0] > self.threshold).astype(int) if len(response) == 1 else response.argmax(axis=0)


def read_objective(model: "Model") -> Objective | None:
    """From the view of one estimator, not of a wrapper. None where it is not known."""
    return None


def read_decision(model: "Model") -> Decision | None:
    """The rule of the estimator's own `predict`. None where it is not known."""
    from paribus.models.structure import Opaque

    if model.classes is None or isinstance(model.structure, Opaque):
        return None
    return TopClass(0.5 if model.quantity == "probability" else 0.0)
