"""Matching a column's values to the levels that the model knows."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from paribus.cli.matching.column_types import ColumnType
from paribus.cli.messages import InputError, abridged, note
from paribus.cli.reading.cells import CellParser
from paribus.cli.spelling import match_labels
from paribus.models.model import Model

_NO_SUCH_LEVEL = "\x01no such level"
_FILLERS = ("", "nan", "None", "NA")  # what people put for a missing level
_PROBED_LEVELS, _PROBED_ROWS = 200, 50


@dataclass(frozen=True)
class Recoding:
    """Gives a column the model's own levels. It is fixed beforehand, so that all partitions agree."""

    labels: Mapping[Hashable, Hashable]  # from each value in the file to its level; absent ones are missing
    dtype: Any
    missing: Any = np.nan  # how a column of objects spells it
    unseen: Sequence[Hashable] = field(default=(), compare=False)  # values that the model does not know

    @property
    def levels(self) -> list[Hashable]:
        return list(getattr(self.dtype, "categories", dict.fromkeys(self.labels.values())))

    def __call__(self, column: pd.Series) -> pd.Series:
        indices, values = pd.factorize(column)  # -1, and so the last entry below, where it is missing
        found = [*(self.labels.get(value, self.missing) for value in values), self.missing]
        distinct = pd.Series(found, dtype=object)
        if isinstance(self.dtype, pd.CategoricalDtype):
            return pd.Series(distinct.astype(self.dtype).array[indices], column.index, name=column.name)
        return pd.Series(distinct.to_numpy()[indices], column.index, self.dtype, column.name)


def recode_levels(counts: pd.Series, wanted: ColumnType, parser: CellParser) -> Recoding:
    """`counts` has the number of rows of each value in a column."""
    name, known = counts.name, list(wanted.levels)
    values = [
        value for value in counts.index if not pd.isna(value) and str(value).strip() not in parser.missing
    ]
    # "NA" is a level only if the model knows it in that very spelling.
    spelled = {str(level).strip() for level in known}
    missing = [value for value in values if parser.means_missing(value) and value.strip() not in spelled]
    values = [value for value in values if value not in missing]
    places = match_labels(values, known, parser.decimal)
    unseen = [value for value in values if value not in places]
    if parser.inferred_encoding and (accented := [value for value in unseen if not value.isascii()]):
        raise InputError(
            f"Read as cp1252, column {name!r} has {abridged(accented, 3)}, which the model never saw. "
            "Pass the file's encoding, such as --encoding cp1250, or --encoding cp1252 if that is right."
        )
    if counts[counts.index.isin(unseen)].sum() > counts[counts.index.isin(values)].sum() / 2:
        raise InputError(
            f"Column {name!r} mostly holds values that the model never saw, such as {abridged(unseen, 3)}. "
            f"Its levels are {abridged(known, 8)}."
        )
    if words := [value for value in missing if value.strip()]:
        note(f"read {abridged(words)} as missing in column {name!r}.")
    if not values:
        note(f"column {name!r} has no values, so it is missing in every row.")
    labels: dict[Hashable, Any] = {value: known[place] for value, place in places.items()}
    if respelled := [
        v for v, level in labels.items() if isinstance(level, str) and str(v).strip() != level.strip()
    ]:
        note(f"read {abridged(respelled)} as {abridged([labels[v] for v in respelled])} in column {name!r}.")
    numeric = pd.api.types.infer_dtype(known) in ("integer", "floating", "mixed-integer-float")
    if numeric and unseen:
        labels.update(zip(unseen, parser.numbers(pd.Series(unseen, name=name)).tolist(), strict=True))
    else:
        labels.update({value: str(value) for value in unseen})
    if wanted.category:
        categories = list(dict.fromkeys([*known, *(labels[value] for value in unseen)]))
        return Recoding(labels, pd.CategoricalDtype(categories, wanted.ordered), unseen=unseen)
    if not numeric or wanted.missing is None:
        return Recoding(labels, object, wanted.missing, unseen)
    complete = len(labels) == len(counts)
    dtype = pd.Series(list(labels.values())).dtype if complete else np.float64
    return Recoding(labels, dtype, unseen=unseen)


def recode_text(counts: pd.Series, parser: CellParser) -> Recoding:
    """Text for which the model lists no levels."""
    kept = [value for value in counts.index if not pd.isna(value) and not parser.means_missing(value)]
    if words := [value for value in counts.index if parser.means_missing(value) and value.strip()]:
        note(f"read {abridged(words)} as missing in column {counts.name!r}.")
    return Recoding({value: value for value in kept}, object)


def recode_hashed(counts: pd.Series, model: Model, rows: pd.DataFrame, parser: CellParser) -> Recoding:
    """CatBoost keeps only hashes of its levels, so ask it which spelling it tells from an unknown level."""
    name, missing = counts.name, [value for value in counts.index if is_blank(value, parser)]
    counts = counts[~counts.index.isin(missing)]
    common = list(counts.nlargest(_PROBED_LEVELS).index)
    texts = [spell(value) for spell in _SPELLINGS for value in common]
    known = _known_spellings(model, rows, name, list(dict.fromkeys([*texts, *_FILLERS])))

    spell = max(_SPELLINGS, key=lambda spell: sum(spell(value) in known for value in common))
    unseen = [value for value in common if spell(value) not in known]
    if (len(common), len(unseen)) == (2, 1):  # of two levels, it needs to know only one
        unseen = []
    filler = next((text for text in _FILLERS if text in known and text not in texts), "")
    if missing:
        note(f"CatBoost takes no missing level, so those in column {name!r} are given as {filler!r}.")
    return Recoding({value: spell(value) for value in counts.index}, object, filler, unseen)


def _known_spellings(model: Model, rows: pd.DataFrame, name: Hashable, texts: list[str]) -> set[str]:
    """Those whose hashes the model lists for a column or, if it lists none, that change a prediction."""
    position = list(rows).index(name)
    if model.may_know is not None and not model.may_know(position, [_NO_SUCH_LEVEL]):
        return {text for text in texts if model.may_know(position, [text])}
    trials = [_NO_SUCH_LEVEL, *texts]
    rows = rows.iloc[:: max(len(rows) // _PROBED_ROWS, 1)]
    table = rows.iloc[np.tile(np.arange(len(rows)), len(trials))].copy()
    table[name] = pd.Series(np.repeat(trials, len(rows)), table.index, object)
    predictions = model.response(table).reshape(-1, len(trials), len(rows))
    return set(np.array(trials, object)[(predictions != predictions[:, :1]).any(axis=(0, 2))])


def is_blank(value: Hashable, parser: CellParser) -> bool:
    return pd.isna(value) or str(value).strip() in ("", *parser.missing)


def _as_hashed(value: Hashable) -> str:
    """CatBoost hashes True as 1, and takes 1 but not 1.0."""
    text = str(value).strip()
    return {"true": "1", "false": "0"}.get(text.lower(), re.sub(r"^(-?\d+)[.,]0*$", r"\1", text))


_SPELLINGS: tuple[Callable[[Hashable], str], ...] = (
    lambda value: value if isinstance(value, str) else _as_hashed(value),
    lambda value: str(value).strip(),
    _as_hashed,
)
