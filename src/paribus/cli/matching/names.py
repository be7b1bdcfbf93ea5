"""Which of the file's columns are the model's, and what the model calls them."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches

from paribus.cli.messages import InputError, abridged, note
from paribus.cli.spelling import Names
from paribus.models.model import Model
from paribus.models.structure import parts

ROLES = ("y", "sample_weight", "offset", "by")
_ROW_LABELS = re.compile(r"|__index_level_\d+__|__null_dask_index__|Unnamed: 0")


def match_columns(model: Model, header: Sequence[str], roles: Mapping[str, str], place: str) -> list[str]:
    """The file's name for each of the model's columns, in the model's order."""
    return _by_name(model, header, place) if model.columns else _by_position(model, header, roles, place)


def given_names(model: Model, columns: Sequence[str]) -> list[str]:
    """The names under which the model is given those columns: its own, unless it respells the file's so."""
    if model.columns is None:
        return list(columns)
    spell = model.spell or str
    # An ensemble may report LightGBM's spelling, with underscores, where other members need the spaces.
    of_members = {name for part in parts(model) for name in part.columns or ()}

    def given(name: str, own: Hashable) -> str:
        is_original = spell(name) == own or (name.replace(" ", "_") == own and name in of_members)
        return name if is_original else str(own)

    return [given(name, own) for name, own in zip(columns, model.columns, strict=True)]


def named_once(header: Sequence[str]) -> list[str]:
    """The columns that could be features: not the rows' labels, nor two of one name."""
    return [name for name in header if not _ROW_LABELS.fullmatch(name) and header.count(name) == 1]


def with_stated_names(models: Sequence[Model], names: Sequence[str]) -> list[Model]:
    """--columns is for the models that have no names, and is refused if all have."""
    if all(model.columns for model in models):
        own = abridged(models[0].columns or ())
        raise InputError(f"--columns is for a model without names, and this one has {own}.")
    for model in models:
        if not model.columns and model.n_columns not in (None, len(names)):
            raise InputError(f"--columns names {len(names)} columns, and the model takes {model.n_columns}.")
    return [
        model if model.columns else replace(model, columns=tuple(names), n_columns=len(names))
        for model in models
    ]


def _by_name(model: Model, header: Sequence[str], place: str) -> list[str]:
    columns = model.columns or ()
    spelled = Names(header, place)
    found = [spelled.find(name) for name in columns]
    if absent := [name for name, match in zip(columns, found, strict=True) if match is None]:
        close = get_close_matches(str(absent[0]), [name for name in header if name not in found], 1)
        hint = f"Did you mean {close[0]!r}?" if close else f"It has {abridged(header, 12)}."
        raise InputError(f"{place} lacks {abridged(absent)}, which the model needs. {hint}")
    if len(set(found)) < len(found):
        alike = [name for name, match in zip(columns, found, strict=True) if found.count(match) > 1]
        raise InputError(
            f"The model needs a column for each of {abridged(alike)}, and {place} has one for both."
        )
    return [name for name in found if name is not None]


def _by_position(model: Model, header: Sequence[str], roles: Mapping[str, str], place: str) -> list[str]:
    """The columns in the file's order, if those that have another purpose leave just enough."""
    for spare in (["y"], ["y", "sample_weight", "offset"], ROLES):
        taken = [roles.get(role) for role in spare]
        names = [name for name in header if name not in taken and not _ROW_LABELS.fullmatch(name)]
        if model.n_columns in (None, len(names)):
            if len(set(names)) < len(names):
                raise InputError(f"{place} has several columns of one name. Give each its own.")
            note(
                f"the model has no column names, so it takes these in order: {abridged(names, 12)}.",
                shareable=True,
            )
            return names
    raise InputError(
        f"The model has no column names and takes {model.n_columns} columns, and {place} offers "
        f"{len(names)}: {abridged(names)}. Pass --columns A,B,... in training order, or --target for that "
        "column."
    )
