"""Each row's outcome beside what the model expects of it, and the family of those outcomes."""

from functools import partial

import numpy as np

from paribus.data.rows import Block
from paribus.diagnostics.totals import Family
from paribus.engines.base import Engine
from paribus.methods.study import Study
from paribus.methods.targets import as_outputs
from paribus.models.model import Model

_ROWS_FOR_BIAS = 256


def outcomes(model: Model, block: Block, predictions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What happened, and its mean if `predictions` are right. All are (outputs, rows).

    A quantile says nothing of y's mean. What happens is that y lies at or below it, or does not.
    """
    y, levels = as_outputs(model, block, len(predictions)), quantile_levels(model)
    if levels is None:
        return y, predictions
    return (y <= predictions).astype(float), np.broadcast_to(levels[:, None], predictions.shape)


def quantile_levels(model: Model) -> np.ndarray | None:
    """(outputs,); None unless the model predicts quantiles."""
    objective = model.objective
    return np.array(objective.quantiles) if objective is not None and objective.family == "quantile" else None


def outcome_family(study: Study, engine: Engine) -> Family:
    """From the values that y takes in all the rows in use, and from the model's objective."""
    model, some = study.model, study.rows.draw(_ROWS_FOR_BIAS, study.seed)
    observed, predicted = outcomes(model, some, engine.predict(some))
    bias = (observed - predicted).mean(axis=1)
    if quantile_levels(model) is not None:
        return Family("event", predicted[:, 0], bias, bounded=True)
    sums, weight, (negative, above_one, between) = study.rows.add_up(
        partial(_describe, len(observed)), engine
    )
    bounded = model.quantity == "probability" or (model.link is not None and model.link.name == "log")
    if negative:
        return Family("number", sums / weight, bias)
    if not above_one and not between:
        return Family("event", sums / weight, bias, bounded=bounded)
    power = None if model.objective is None else model.objective.power
    if not above_one and not power:
        return Family("share", sums / weight, bias, bounded=bounded)
    return Family("amount", sums / weight, bias, power=power or 1.0, bounded=bounded)


def _describe(n_outputs: int, engine: Engine, block: Block) -> tuple[np.ndarray, float, np.ndarray]:
    """The weighted sums of y, the weight, and how many values are below 0, above 1, and between the two."""
    weights = block.weights_or_ones()
    y = as_outputs(engine.model, block, n_outputs)
    counted = y if weights.all() else y[:, weights > 0]
    counts = [np.count_nonzero(where) for where in (counted < 0, counted > 1, (counted > 0) & (counted < 1))]
    return y @ weights, weights.sum(), np.array(counts)
