"""Matching names and labels as people type them to those that a model knows."""

import csv
import re
import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from paribus.cli.messages import InputError, abridged
from paribus.data.features import unknown_name

_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]{1,3})?")


def normalise(name: Any) -> str:
    """What is left of a name once case, spacing, underscores and Unicode's forms are set aside."""
    text = unicodedata.normalize("NFKC", str(name)).casefold()
    return re.sub(r"[\s_\ufeff\u200b]+", " ", text).strip()


class Names:
    """The columns of `place`, to be looked up by their closest spelling."""

    def __init__(self, names: Sequence[str], place: str) -> None:
        self._place = place
        self._spelled: dict[tuple[int, str], list[str]] = {}
        for name in names:
            for key in self._forms(name):
                self._spelled.setdefault(key, []).append(name)

    @staticmethod
    def _forms(name: str) -> Iterable[tuple[int, str]]:
        return enumerate([name, name.strip().replace(" ", "_"), normalise(name)])

    def find(self, name: Any) -> str | None:
        found = next(filter(None, map(self._spelled.get, self._forms(str(name)))), [])
        if len(found) > 1:
            raise InputError(
                f"{self._place} has several columns that match {name!r}: {abridged(found)}. Keep one."
            )
        return found[0] if found else None


def require_name(name: Any, names: Sequence[str], option: str, place: str) -> str:
    found = Names(names, place).find(name)
    if found is None:
        raise InputError(f"{option}: {unknown_name(name, names, place)}")
    return found


def split_list(text: str) -> list[str]:
    """Items between commas; one that holds a comma goes in double quotes."""
    return next(csv.reader([text], skipinitialspace=True), [])


def match_labels(
    values: Iterable[Hashable], known: Sequence[Hashable], decimal: str = "."
) -> dict[Hashable, int]:
    """The place in `known` of each value that stands for exactly one of them, the closest spelling first."""

    def meaning(value: Any) -> Any:
        text = normalise(value)
        digits = {"true": "1", "false": "0"}.get(text, text.replace(decimal, "."))
        return Decimal(digits) if _NUMBER.fullmatch(digits) else text

    places: dict[Hashable, int] = {}
    pending = list(values)
    for form in (str, lambda value: str(value).strip(), normalise, meaning):
        if not pending:
            break
        spelled: dict[Any, list[int]] = {}
        for place, label in enumerate(known):
            spelled.setdefault(form(label), []).append(place)
        places |= {value: found[0] for value in pending if len(found := spelled.get(form(value), [])) == 1}
        pending = [value for value in pending if value not in places]
    return places


def short_names(paths: Sequence[Path]) -> list[str]:
    """The shortest names that tell some files apart."""
    for names in ([path.stem for path in paths], [path.name for path in paths], list(map(str, paths))):
        if len(set(names)) == len(paths):
            return names
    raise InputError(f"One file is named twice in {abridged(names)}.")
