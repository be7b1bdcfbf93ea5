"""Matching the target's labels to a model's classes, which its file may know only as 0, 1 and so on."""

import re
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from paribus.cli.matching.conversion import MatchedModel, convert
from paribus.cli.matching.levels import Recoding
from paribus.cli.messages import InputError, abridged, note
from paribus.cli.reading.cells import CellParser
from paribus.cli.reading.tables import RawTable
from paribus.cli.spelling import match_labels, normalise
from paribus.models.combiners import both_classes
from paribus.models.model import Model

Classes = tuple[Hashable, ...]

_SIGNIFICANT = 2.0  # standard errors
_LEAST_PROBABILITY = 1e-6


def holds_classes(model: Model, target: pd.Series, parser: CellParser) -> bool:
    """A classifier's target does, unless it has more than two numbers: a binomial model's proportions."""
    if model.classes == (0, 1) and model.quantity == "probability":
        return target.nunique() <= 2 or parser.guess(target) != "numbers"
    return model.classes is not None


def stated_classes(matched: Sequence[MatchedModel], texts: Sequence[str]) -> list[Classes | None]:
    """For each model, the labels of --classes in the types that it has or returns."""

    def typed(classes: Classes | None) -> Classes:
        if classes is None:
            whole = all(re.fullmatch("0|-?[1-9][0-9]*", text) for text in texts)
            return tuple(map(int, texts)) if whole else tuple(texts)
        places = {} if _is_numbered(classes) else match_labels(texts, classes)
        return tuple(classes[places[text]] if text in places else text for text in texts)

    found = [typed(one.model.classes) for one in matched]
    return [_spelled_as(classes, found[0]) for classes in found]


def name_classes(
    matched: Sequence[MatchedModel],
    table: RawTable,
    counts: pd.Series | None,
    parser: CellParser,
    *,
    scored: bool,
) -> list[Classes | None]:
    """Each model's classes, as the target calls them. `counts` are of its values, if there is a target."""
    found = [one.model.classes for one in matched]
    own = [classes for classes in found if classes and not _is_numbered(classes)]
    for number, one in enumerate(matched):
        if counts is not None and one.model.classes and _is_numbered(one.model.classes):
            found[number] = _read_classes(one, table, counts, parser, scored=scored)
    # Where one model has 1 and another's file leaves "1", all take the spelling of one that has its own.
    return [_spelled_as(classes, own[0] if own else found[0]) for classes in found]


def _is_numbered(classes: Classes) -> bool:
    return list(classes) == list(range(len(classes)))


def _spelled_as(classes: Classes | None, usual: Classes | None) -> Classes | None:
    if classes is None or usual is None or len(places := match_labels(classes, usual)) < len(classes):
        return classes
    return tuple(usual[places[label]] for label in classes)


def _read_classes(
    one: MatchedModel, table: RawTable, counts: pd.Series, parser: CellParser, *, scored: bool
) -> Classes:
    """Numbered classes are the target's own numbers, or else its labels in sorted order.

    People number classes in other ways too, so the predictions must bear the reading out. Unless the target
    is `scored`, only a reading that renames the classes matters.
    """
    classes, values = one.model.classes or (), counts.index.tolist()
    literal = len(match_labels(values, classes, parser.decimal)) == len(values)
    if not literal and not any(pd.isna(value) or parser.means_missing(value) for value in values):
        labels = _sorted_labels(values, parser)
        classes = tuple(labels) if len(labels) == len(classes) else classes
    places = _places(counts, classes, parser)
    if literal and not scored:
        return classes
    rows = table.random_rows(int(counts.sum()))
    response = one.model.response(convert(one.converters, one.names, rows))
    evidence = _Evidence(rows[counts.name].astype(object).map(places).to_numpy(int), response, one.model)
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
    if any(pd.isna(value) or (parser.means_missing(value) and value not in places) for value in values):
        raise InputError(f"--target: column {counts.name!r} has missing values. Remove those rows.")
    if unknown := [value for value in values if value not in places]:
        remedy = " Pass --classes A,B,... to name them in order." if _is_numbered(classes) else ""
        raise InputError(
            f"--target: column {counts.name!r} has {abridged(unknown)}, "
            f"and the model's classes are {abridged(classes, 12)}.{remedy}"
        )
    return places


def _sorted_labels(values: Sequence[Hashable], parser: CellParser) -> list[str]:
    """A target's labels in the order in which encoders number them."""
    labels = pd.Series(list({normalise(value): str(value).strip() for value in reversed(values)}.values()))
    keys = parser.numbers(labels) if parser.guess(labels) == "numbers" else labels
    return [labels[place] for place in np.argsort(keys.to_numpy())]


class _Evidence:
    """What predictions say of a reading, which gives each row the number of a class, and of others."""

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
        return bool(is_best and _z_score(_of_class(self.lifts, self.reading)) > _SIGNIFICANT)

    def allows_own_numbers(self, may_start_at_one: bool) -> bool:
        """A weak model refutes nothing. But labels from 1 are often trained on less 1, so they need proof."""
        if may_start_at_one and self._advantage(self.reading, self.reading - 1) <= _SIGNIFICANT:
            return False
        # The best of many readings leads by chance, and by more with more classes.
        return self._advantage(self._best(), self.reading) <= _SIGNIFICANT + np.sqrt(len(self.lifts))

    def _best(self) -> np.ndarray:
        """The reading that fits best, of all that keep the target's labels apart."""
        from scipy.optimize import linear_sum_assignment  # slow to load, and most commands need none

        present, of_row = np.unique(self.reading, return_inverse=True)
        means = np.array([self.lifts[:, self.reading == number].mean(axis=1) for number in present])
        return np.asarray(linear_sum_assignment(means, maximize=True)[1][of_row])

    def _advantage(self, one: np.ndarray, other: np.ndarray) -> float:
        """By how many standard errors one reading beats another, on the measure on which it does worse."""
        measures = (self.lifts, self.likelihoods)
        return min(_z_score(_of_class(fits, one) - _of_class(fits, other)) for fits in measures)


def _of_class(fits: np.ndarray, reading: np.ndarray) -> np.ndarray:
    """From (classes, rows), each row's entry for the class that it is given."""
    return fits[reading, np.arange(len(reading))]


def _z_score(values: np.ndarray) -> float:
    """In standard errors under a true mean of zero, so that a few rows never make a clear case."""
    size = np.linalg.norm(values)
    return float(values.sum() / size) if size > 1e-9 else 0.0
