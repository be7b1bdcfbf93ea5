"""Naming the classes of a model whose file knows them only as 0, 1 and so on."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from paribus.cli.cells import Reader
from paribus.cli.messages import Mistake, note, some
from paribus.cli.spelling import loose
from paribus.models.model import Model
from paribus.models.opaque import outputs_of


def is_numbered(classes: Sequence[Hashable]) -> bool:
    return list(classes) == list(range(len(classes)))


def name_classes(model: Model, labels: Sequence[str]) -> Model:
    classes = model.classes or ()
    if not is_numbered(classes):
        raise Mistake(f"The model has its own classes, {some(classes)}; leave out --classes.")
    if not len(set(labels)) == len(labels) == len(classes):
        raise Mistake(f"--classes: the model has {len(classes)} classes; list their labels in its order.")
    return replace(model, classes=tuple(labels), outputs=outputs_of(tuple(labels)))


def sorted_labels(values: Sequence[Hashable], reader: Reader) -> list[str]:
    """A target's labels in the order in which encoders number them."""
    labels = pd.Series(list({loose(value): str(value).strip() for value in reversed(values)}.values()))
    keys = reader.numbers(labels) if reader.guess(labels) == "numbers" else labels
    return [labels[place] for place in np.argsort(keys.to_numpy())]


def check_sorted_classes(model: Model, rows: pd.DataFrame, target: pd.Series) -> None:
    """People may number classes in any order, so the model's predictions must bear the sorted one out."""
    classes, scores = list(model.classes or ()), model.response(rows)
    scores = np.vstack([-scores, scores]) if len(scores) == 1 else scores
    means = pd.DataFrame(scores.T).groupby(target.map(classes.index).to_numpy()).mean()
    order = ", ".join(f"{number} = {label!r}" for number, label in enumerate(classes[:12]))
    if (linear_sum_assignment(means, maximize=True)[1] != means.index).any():
        raise Mistake(
            "The model knows its classes only by number, and its predictions contradict the sorted order of "
            f"column {target.name!r} ({order}). Pass --classes A,B,... in the model's order."
        )
    note(f"the model knows its classes only by number, taken as {order}. --classes A,B,... changes that.")
