"""scikit-learn's multi-layer perceptrons."""

from dataclasses import replace
from typing import Any

import numpy as np

from paribus.models.compose import pipe
from paribus.models.links import IDENTITY, Link
from paribus.models.model import Model
from paribus.models.terms import Layers, Terms

NETWORKS = {"MLPClassifier", "MLPRegressor"}
_OUTPUTS = {"identity": IDENTITY, "logistic": Link("sigmoid"), "softmax": Link("softmax"), "exp": Link("exp")}


def view(found: Model, model: Any) -> Model:
    """Add the structure to the plain view. Only the Poisson loss gives a network a margin."""
    first, *weights = (np.ascontiguousarray(layer, np.float64) for layer in model.coefs_)
    intercept, *biases = (np.ascontiguousarray(layer, np.float64) for layer in model.intercepts_)
    output = _OUTPUTS[model.out_activation_]
    if output.kind == "exp":
        found, output = replace(found, margin=pipe(found.response, np.log), link=output), IDENTITY
    if weights:
        head: Layers | Link | None = Layers(model.activation, tuple(weights), tuple(biases), output)
    else:
        head = None if output == IDENTITY else output
    return replace(found, structure=Terms(intercept, first.T, head=head))
