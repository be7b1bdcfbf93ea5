"""The part of a dense network that follows the sums of its first layer."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from paribus.models.links import Link

Activation = Literal["identity", "relu", "logistic", "tanh"]


@dataclass(frozen=True, eq=False)
class Layers:
    """Each layer takes the activation of the sums before it."""

    activation: Activation
    weights: tuple[np.ndarray, ...]  # float64 (inputs, outputs)
    biases: tuple[np.ndarray, ...]  # float64 (outputs,)
    output: Link  # of the last layer's sums
