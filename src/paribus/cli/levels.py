"""Matching a column's values to the levels that the model knows, and a target's to its classes."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from paribus.cli.cells import Reader, Recoding
from paribus.cli.messages import Mistake, note, some
from paribus.cli.needs import Need
from paribus.cli.spelling import loose, match_labels, split_list
from paribus.models.model import Model
from paribus.models.opaque import outputs_of

NO_SUCH_LEVEL = "\x01no such level"
_PROBED_LEVELS, _PROBED_ROWS = 200, 50


def recode_levels(counts: pd.Series, need: Need, reader: Reader) -> tuple[Recoding, list[Hashable]]:
    """From the count of each value in a column, its recoding and the values that the model does not know."""
    name, known = counts.name, list(need.levels)
    values = [
        value for value in counts.index if not pd.isna(value) and str(value).strip() not in reader.missing
    ]
    # "NA" is a level only if the model knows it in that very spelling.
    spelled = {str(level).strip() for level in known}
    gaps = [value for value in values if reader.is_gap(value) and value.strip() not in spelled]
    values = [value for value in values if value not in gaps]
    places = match_labels(values, known, reader.decimal)
    strangers = [value for value in values if value not in places]
    if counts.loc[strangers].sum() > counts.loc[values].sum() / 2:
        raise Mistake(
            f"Column {name!r} mostly holds values that the model does not know, such as {some(strangers, 3)}. "
            f"Its levels are {some(known, 8)}."
        )
    if words := [value for value in gaps if value.strip()]:
        note(f"read {some(words)} as missing in column {name!r}.")
    if not values:
        note(f"column {name!r} has no values, so it is missing in every row.")
    labels: dict[Hashable, Any] = {value: known[place] for value, place in places.items()}
    if respelled := [
        v for v, level in labels.items() if isinstance(level, str) and str(v).strip() != level.strip()
    ]:
        note(f"read {some(respelled)} as {some([labels[v] for v in respelled])} in column {name!r}.")
    numeric = pd.api.types.infer_dtype(known) in ("integer", "floating", "mixed-integer-float")
    if numeric and strangers:
        labels.update(zip(strangers, reader.numbers(pd.Series(strangers, name=name)).tolist(), strict=True))
    else:
        labels.update({value: str(value) for value in strangers})
    if need.category:
        categories = list(dict.fromkeys([*known, *(labels[value] for value in strangers)]))
        return Recoding(labels, pd.CategoricalDtype(categories, need.ordered)), strangers
    if not numeric or need.gap is None:
        return Recoding(labels, object, need.gap), strangers
    complete = len(labels) == len(counts)
    return Recoding(labels, pd.Series(list(labels.values())).dtype if complete else np.float64), strangers


def recode_text(counts: pd.Series, reader: Reader) -> Recoding:
    """Text for which the model lists no levels."""
    kept = [value for value in counts.index if not pd.isna(value) and not reader.is_gap(value)]
    if words := [value for value in counts.index if reader.is_gap(value) and value.strip()]:
        note(f"read {some(words)} as missing in column {counts.name!r}.")
    return Recoding({value: value for value in kept}, object)


def recode_hashed(counts: pd.Series, model: Model, rows: pd.DataFrame, reader: Reader) -> Recoding:
    """CatBoost keeps only hashes of its levels, so ask it which spellings it tells from an unknown level."""
    name = counts.name
    texts = {value: "" if pd.isna(value) else str(value) for value in counts.index}

    def spellings(text: str) -> list[str]:
        bare = re.sub(r"^(-?\d+)[.,]0*$", r"\1", text.strip())
        gaps = ["", "nan", "None", "NA"] if not bare or bare in reader.missing else []
        return list(dict.fromkeys([text, bare, bare.capitalize(), bare.lower(), bare.upper(), *gaps]))

    probed = {value: spellings(texts[value]) for value in counts.nlargest(_PROBED_LEVELS).index}
    trials = [NO_SUCH_LEVEL, *dict.fromkeys(text for options in probed.values() for text in options)]
    rows = rows.iloc[:: max(len(rows) // _PROBED_ROWS, 1)]
    table = rows.iloc[np.tile(np.arange(len(rows)), len(trials))].copy()
    table[name] = pd.Series(np.repeat(trials, len(rows)), table.index, object)
    predictions = model.response(table).reshape(-1, len(trials), len(rows))
    known = set(np.array(trials, object)[(predictions != predictions[:, :1]).any(axis=(0, 2))])
    chosen = {
        value: next((text for text in options if text in known), None) for value, options in probed.items()
    }
    strangers = [texts[value] for value, text in chosen.items() if text is None]
    # Of two levels, CatBoost needs to know only one.
    if strangers and not (len(chosen) == 2 and len(strangers) == 1):
        note(f"in column {name!r} the model predicts for {some(strangers)} as for a level that it never saw.")
    labels = {
        value: re.sub(r"^(-?\d+)\.0$", r"\1", text) if isinstance(value, float) else text
        for value, text in texts.items()
    } | {value: text for value, text in chosen.items() if text is not None}
    return Recoding(labels, object, next((text for value, text in labels.items() if pd.isna(value)), ""))


def name_classes(model: Model, values: Sequence[Hashable], options: dict[str, Any], reader: Reader) -> Model:
    """The model with the target's labels as its classes, where it knows them only as 0, 1 and so on."""
    classes, positive = list(model.classes or ()), options.get("positive_class")
    if "classes" in options:
        labels: list[Any] = split_list(options["classes"])
        if len(set(labels)) != len(labels) or len(labels) != len(classes):
            raise Mistake(
                f"--classes: the model has {len(classes)} classes; list one label for each, in its order."
            )
    elif positive is not None:
        places = match_labels(values, [positive], reader.decimal)
        others = _distinct([value for value in values if value not in places])
        if len(classes) != 2 or not places or len(others) > 1:
            raise Mistake(
                f"--positive-class needs a model of two classes, and a --target that holds {positive!r} and one "
                f"other label. The model has {len(classes)}, and the target holds {some(values) or 'none'}."
            )
        labels = [*(others or [f"not {positive}"]), positive]
    else:
        labels = _distinct(values)
        if classes != list(range(len(classes))) or len(labels) != len(classes):
            return model
        cells = pd.Series(labels, dtype=object)
        keys = reader.numbers(cells) if reader.guess(cells) == "numbers" else cells
        labels = [labels[place] for place in np.argsort(keys.to_numpy())]
    if classes != list(range(len(classes))) and match_labels(labels, classes) != {
        v: i for i, v in enumerate(labels)
    }:
        raise Mistake(
            f"The model has its own classes, {some(classes)}; leave out --positive-class and --classes."
        )
    return replace(model, classes=tuple(labels), outputs=outputs_of(tuple(labels)))


def _distinct(values: Sequence[Hashable]) -> list[Any]:
    return list({loose(value): str(value).strip() for value in reversed(values)}.values())


def check_sorted_classes(model: Model, rows: pd.DataFrame, target: pd.Series) -> None:
    """Sorted order is how encoders number classes, but people may not: the model must bear it out."""
    classes, scores = list(model.classes or ()), model.response(rows)
    scores = np.vstack([-scores, scores]) if len(scores) == 1 else scores
    means = pd.DataFrame(scores.T).groupby(target.map(classes.index).to_numpy()).mean()
    remedy = "--positive-class LABEL" if len(classes) == 2 else "--classes A,B,..."
    order = ", ".join(f"{number} = {label!r}" for number, label in enumerate(classes[:12]))
    if (
        means.shape[1] != len(classes)
        or (linear_sum_assignment(means, maximize=True)[1] != means.index).any()
    ):
        raise Mistake(
            f"The model knows its classes only by number, and its predictions contradict the sorted order of "
            f"column {target.name!r} ({order}). Pass {remedy}."
        )
    note(
        f"the model knows its classes only by number, taken in sorted order: {order}. {remedy} changes that."
    )
