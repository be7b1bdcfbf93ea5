"""The observed values, on the scale of the model's outputs."""

import numpy as np

from paribus.data.columns import Column
from paribus.data.rows import Block
from paribus.models.model import Model


def class_numbers(model: Model, target: Column) -> np.ndarray:
    """Each row's class, as its place among the model's classes."""
    assert model.classes is not None
    labels, codes = (
        (target.levels, target.data)
        if target.levels is not None
        else np.unique(target.data, return_inverse=True)
    )
    place_of = {label: place for place, label in enumerate(model.classes)}
    places = np.array([place_of.get(label, -1) for label in labels.tolist()], int)[codes]
    if (places < 0).any():
        stranger = labels.tolist()[codes[places.argmin()]]
        raise ValueError(
            f"y holds {stranger!r}, which is not one of the model's classes, {list(model.classes)[:20]}."
        )
    return places


def as_outputs(model: Model, block: Block, n_outputs: int) -> np.ndarray:
    """(outputs, rows): the targets themselves, or for a classifier whether each row is of each class."""
    targets = block.targets
    if model.classes is not None and len(targets) == 1:
        classes = np.arange(len(model.classes))[-n_outputs:]
        return (class_numbers(model, targets[0]) == classes[:, None]).astype(float)
    if len(targets) != n_outputs:
        raise ValueError(
            f"y has {len(targets)} columns, and the model has {n_outputs} outputs;"
            " pass a column for each, or a model with one output."
        )
    try:
        values = np.array([target.values() for target in targets], float)
    except (TypeError, ValueError):
        raise ValueError(
            f"y holds {targets[0].kind}s such as {targets[0].values()[0]!r}, and the model predicts numbers;"
            " for a probability, pass 1 for the class and 0 for the others."
        ) from None
    if not np.isfinite(values).all():
        raise ValueError("y has infinite values; leave those rows out of X and y.")
    return values
