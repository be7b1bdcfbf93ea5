"""Matching a column's values to the levels that the model knows."""

import re
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pandas as pd

from paribus.cli.cells import Reader, Recoding
from paribus.cli.messages import Mistake, note, some
from paribus.cli.needs import Need
from paribus.cli.spelling import match_labels
from paribus.models.model import Model

_NO_SUCH_LEVEL = "\x01no such level"
_FILLERS = ("", "nan", "None", "NA")  # what people put for a missing level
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
            f"Column {name!r} mostly holds values that the model never saw, such as {some(strangers, 3)}. "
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


def recode_hashed(
    counts: pd.Series, model: Model, rows: pd.DataFrame, reader: Reader
) -> tuple[Recoding, list[Hashable]]:
    """CatBoost keeps only hashes of its levels, so ask it which spelling it tells from an unknown level."""
    name, gaps = counts.name, [value for value in counts.index if _is_blank(value, reader)]
    counts = counts[~counts.index.isin(gaps)]
    common = list(counts.nlargest(_PROBED_LEVELS).index)
    texts = [spell(value) for spell in _SPELLINGS for value in common]
    trials = list(dict.fromkeys([_NO_SUCH_LEVEL, *texts, *_FILLERS]))
    rows = rows.iloc[:: max(len(rows) // _PROBED_ROWS, 1)]
    table = rows.iloc[np.tile(np.arange(len(rows)), len(trials))].copy()
    table[name] = pd.Series(np.repeat(trials, len(rows)), table.index, object)
    predictions = model.response(table).reshape(-1, len(trials), len(rows))
    known = set(np.array(trials, object)[(predictions != predictions[:, :1]).any(axis=(0, 2))])

    spell = max(_SPELLINGS, key=lambda spell: sum(spell(value) in known for value in common))
    strangers = [value for value in common if spell(value) not in known]
    if (len(common), len(strangers)) == (2, 1):  # of two levels, it needs to know only one
        strangers = []
    filler = next((text for text in _FILLERS if text in known and text not in texts), "")
    if gaps:
        note(f"CatBoost takes no missing level, so those in column {name!r} are given as {filler!r}.")
    return Recoding({value: spell(value) for value in counts.index}, object, filler), strangers


def _is_blank(value: Hashable, reader: Reader) -> bool:
    return pd.isna(value) or str(value).strip() in ("", *reader.missing)


def _as_hashed(value: Hashable) -> str:
    """CatBoost hashes True as 1, and takes 1 but not 1.0."""
    text = str(value).strip()
    return {"true": "1", "false": "0"}.get(text.lower(), re.sub(r"^(-?\d+)[.,]0*$", r"\1", text))


_SPELLINGS: tuple[Callable[[Hashable], str], ...] = (
    lambda value: value if isinstance(value, str) else _as_hashed(value),
    lambda value: str(value).strip(),
    _as_hashed,
)
