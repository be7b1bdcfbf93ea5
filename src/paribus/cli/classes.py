"""Matching the target's labels to a model's classes, which its file may know only as 0, 1 and so on."""

import re
from collections.abc import Callable, Hashable, Sequence

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from paribus.cli.cells import CellParser, Recoding
from paribus.cli.messages import InputError, note, some
from paribus.cli.spelling import loose, match_labels
from paribus.models.combiners import both_classes
from paribus.models.model import Model

Classes = tuple[Hashable, ...]
# Some rows' values of the target, and the model's response to those rows: (outputs, rows).
Trial = Callable[[], tuple[pd.Series, np.ndarray]]

_CLEAR = 2.0  # standard errors
_LEAST_PROBABILITY = 1e-6


def is_numbered(classes: Sequence[Hashable]) -> bool:
    return list(classes) == list(range(len(classes)))


def may_be_proportions(model: Model, target: pd.Series, parser: CellParser) -> bool:
    """Whether a target has too many numbers to be the two classes of a binomial model."""
    is_binomial = model.classes == (0, 1) and model.quantity == "probability"
    return is_binomial and target.nunique() > 2 and parser.guess(target) == "numbers"


def stated_classes(model: Model, texts: Sequence[str]) -> Classes:
    """The labels of --classes, in the types that the model has or returns."""
    if model.classes is None:
        whole = all(re.fullmatch("0|-?[1-9][0-9]*", text) for text in texts)
        return tuple(map(int, texts)) if whole else tuple(texts)
    places = {} if is_numbered(model.classes) else match_labels(texts, model.classes)
    return tuple(model.classes[places[text]] if text in places else text for text in texts)


def read_classes(
    model: Model, counts: pd.Series, parser: CellParser, trial: Trial, *, scored: bool
) -> Classes:
    """What a classifier's classes are called in the target, whose values `counts` has.

    Numbered classes are the target's own numbers, or else its labels in sorted order. People number classes
    in other ways too, so the predictions must bear the reading out. Unless the target is `scored`, only a
    reading that renames the classes matters.
    """
    classes, values = model.classes or (), counts.index.tolist()
    if not is_numbered(classes):
        return classes
    literal = all(value in match_labels([value], classes, parser.decimal) for value in values)
    if not literal and not any(pd.isna(value) or parser.is_gap(value) for value in values):
        labels = _sorted_labels(values, parser)
        classes = tuple(labels) if len(labels) == len(classes) else classes
    places = _places(counts, classes, parser)
    if literal and not scored:
        return classes
    target, response = trial()
    evidence = _Evidence(target.astype(object).map(places).to_numpy(int), response, model)
    order = ", ".join(f"{number} = {label!r}" for number, label in enumerate(classes[:12]))
    if literal:
        reading = f"that they are the numbers in column {counts.name!r}"
        confirmed = evidence.allows_own_numbers(may_start_at_one=0 not in places.values())
    else:
        reading = f"the sorted order of column {counts.name!r} ({order})"
        confirmed = evidence.confirms()
    if not confirmed:
        raise InputError(
            f"The model knows its {len(classes)} classes only by number, from 0, and its predictions do not "
            f"bear out {reading}. Pass --classes A,B,... with the label of every class, in the model's order."
        )
    if not literal:
        note(
            f"the model knows its classes only by number, taken as {order}. --classes A,B,... changes that.",
            shareable=True,
        )
    return classes


def recode_target(counts: pd.Series, classes: Classes, parser: CellParser) -> Recoding:
    dtype = object if any(isinstance(label, str) for label in classes) else np.array(classes).dtype
    return Recoding(
        {value: classes[place] for value, place in _places(counts, classes, parser).items()}, dtype
    )


def _places(counts: pd.Series, classes: Classes, parser: CellParser) -> dict[Hashable, int]:
    """Each value's place among the classes. Every value must have one."""
    values = counts.index.tolist()
    places = match_labels(values, classes, parser.decimal)
    # "None" or "NA" can be a class, but only if the model or the user says so.
    if any(pd.isna(value) or (parser.is_gap(value) and value not in places) for value in values):
        raise InputError(f"--target: column {counts.name!r} has missing values. Remove those rows.")
    if unknown := [value for value in values if value not in places]:
        remedy = " Pass --classes A,B,... to name them in order." if is_numbered(classes) else ""
        raise InputError(
            f"--target: column {counts.name!r} has {some(unknown)}, "
            f"and the model's classes are {some(classes, 12)}.{remedy}"
        )
    return places


def _sorted_labels(values: Sequence[Hashable], parser: CellParser) -> list[str]:
    """A target's labels in the order in which encoders number them."""
    labels = pd.Series(list({loose(value): str(value).strip() for value in reversed(values)}.values()))
    keys = parser.numbers(labels) if parser.guess(labels) == "numbers" else labels
    return [labels[place] for place in np.argsort(keys.to_numpy())]


class _Evidence:
    """What predictions say of a reading, which gives each row the number of a class, and of its rivals."""

    def __init__(self, reading: np.ndarray, response: np.ndarray, model: Model) -> None:
        if model.quantity == "score":
            scores = likelihoods = np.vstack([-response, response]) if len(response) == 1 else response
        else:
            scores = both_classes(response) if len(response) == 1 else response
            likelihoods = np.log(np.maximum(scores, _LEAST_PROBABILITY))
        self.reading = reading
        # Both (classes, rows). The first ignores how common a class is, and the second counts it.
        self.lifts, self.likelihoods = scores - scores.mean(axis=1, keepdims=True), likelihoods

    def confirms(self) -> bool:
        """Whether no other reading fits better, and this one fits clearly better than chance."""
        is_best = (self._best() == self.reading).all()
        return bool(is_best and _standardised_mean(_own(self.lifts, self.reading)) > _CLEAR)

    def allows_own_numbers(self, may_start_at_one: bool) -> bool:
        """A weak model refutes nothing. But labels from 1 are often trained on less 1, so they need proof."""
        if may_start_at_one and self._lead(self.reading, self.reading - 1) <= _CLEAR:
            return False
        # The best of many readings leads by chance, and by more with more classes.
        return self._lead(self._best(), self.reading) <= _CLEAR + np.sqrt(len(self.lifts))

    def _best(self) -> np.ndarray:
        present, of_row = np.unique(self.reading, return_inverse=True)
        means = np.array([self.lifts[:, self.reading == number].mean(axis=1) for number in present])
        return np.asarray(linear_sum_assignment(means, maximize=True)[1][of_row])

    def _lead(self, one: np.ndarray, other: np.ndarray) -> float:
        """By how many standard errors one reading beats another, on the measure on which it does worse."""
        measures = (self.lifts, self.likelihoods)
        return min(_standardised_mean(_own(fits, one) - _own(fits, other)) for fits in measures)


def _own(fits: np.ndarray, reading: np.ndarray) -> np.ndarray:
    return fits[reading, np.arange(len(reading))]


def _standardised_mean(values: np.ndarray) -> float:
    """In standard errors under a true mean of zero, so that a few rows never make a clear case."""
    size = np.linalg.norm(values)
    return float(values.sum() / size) if size > 1e-9 else 0.0
