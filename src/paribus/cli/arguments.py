"""From options as they are typed to the library's arguments, once the columns are known."""

from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

import paribus
from paribus.cli.matching.inputs import TypedData
from paribus.cli.messages import InputError, abridged
from paribus.cli.options import flag
from paribus.cli.reading.cells import CellParser
from paribus.cli.spelling import Names, match_labels, require_name, split_list

_GRID_WORDS = ("exact", "quantile")
_FORMS = {
    "--grid": "one number of points, 'exact', 'quantile', a result's .json file, or values as in age=20,40",
    "--bins": "one number of bins, a result's .json file, or edges as in age=18,25,40,100",
    "--relative": "a feature and its base, as in area=A",
}


def result_file(texts: Sequence[str]) -> Path | None:
    """The earlier result that --grid or --bins names, if it names one."""
    if len(texts) != 1 or not texts[0].lower().endswith(".json"):
        return None
    path = Path(texts[0]).expanduser()
    return path if "=" not in texts[0] or path.exists() else None


class OptionConverter:
    def __init__(self, data: TypedData, sets: Sequence[str], *, any_column: bool) -> None:
        """`sets` are the ``NAME=A,B`` options, each of which defines a feature.

        With `any_column`, the prediction and the columns that no model takes are features too.
        """
        self._data = data
        self._columns = list(
            dict.fromkeys(str(name) for model in data.models for name in model.columns or ())
        )
        names = [*self._columns, *(text.partition("=")[0] for text in sets if "=" in text)]
        if any_column:
            names += [*data.dtypes, "prediction"]
        self._features = list(dict.fromkeys(names))
        self._names = Names(self._features, "The model")
        self._place = "the data" if any_column else "the model's columns"

    def convert(self, options: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self._convert(name, value) for name, value in options.items()}

    def _convert(self, name: str, value: Any) -> Any:
        option, outputs = flag(name), self._data.models[0].outputs
        match name:
            case "y" | "sample_weight" | "offset" | "by":
                return require_name(value, list(self._data.dtypes), option, "the data")
            case "color_by":
                return require_name(
                    value, list(dict.fromkeys([*self._features, *self._data.dtypes])), option, "the data"
                )
            case "categorical":
                return [self._name(text, option) for text in value]
            case "features":
                return [self._feature(text) for text in value]
            case "groups" if value == ("auto",):
                return "auto"
            case "one_hot" | "groups":
                return dict(self._column_set(text, option) for text in value)
            case "grid" | "bins":
                return self._points(value, option)
            case "rows":
                return [row for rows in value for row in rows]
            case "scoring":
                return value[0] if len(value) == 1 else list(value)
            case "labels":
                return figure_labels(value, [*self._features, *(outputs or ())])
            case "output":
                return output_label(value, outputs)
        return value

    def directions(self, options: Mapping[str, Any]) -> dict[Hashable, int]:
        """Those of --increasing and --decreasing, which each take a name or a list of names."""
        found: dict[Hashable, int] = {}
        for name, direction in ("increasing", 1), ("decreasing", -1):
            for text in options.get(name, ()):
                for listed in [text] if self._names.find(text) else split_list(text) or [text]:
                    if found.setdefault(self._name(listed, flag(name)), direction) != direction:
                        raise InputError(f"{listed!r} is both --increasing and --decreasing. Choose one.")
        return found

    def bases(self, texts: Sequence[str]) -> dict[str, Any]:
        """Those of --relative, which may also stand alone."""
        assigned = [self._assignment(text, "--relative") for text in texts if text]
        return {name: self._values(name, [value], "--relative")[0] for name, value in assigned}

    def _name(self, text: str, option: str) -> str:
        return require_name(text, self._features, option, self._place)

    def _feature(self, text: str) -> str | tuple[str, ...]:
        """A whole name wins over a pair, so a name may hold a colon."""
        if found := self._split(text):
            return found if len(found) > 1 else found[0]
        return self._name(next((part for part in text.split(":") if not self._split(part)), text), "-f")

    def _split(self, text: str) -> tuple[str, ...]:
        """The features that are joined by colons in this text; none if it does not consist of features."""
        if (whole := self._names.find(text)) is not None:
            return (whole,)
        for cut in (cut for cut, mark in enumerate(text) if mark == ":"):
            head = self._names.find(text[:cut])
            if head is not None and (rest := self._split(text[cut + 1 :])):
                return (head, *rest)
        return ()

    def _column_set(self, text: str, option: str) -> tuple[str, list[str]]:
        name, _, listed = text.partition("=")
        if not name or not listed:
            alone = ", or 'auto' alone" if option == "--groups" else ""
            raise InputError(f"{option} {text}: write a name and its columns, as in hue=red,green{alone}.")
        return name, [self._name(column, option) for column in split_list(listed)]

    def _points(self, texts: Sequence[str], option: str) -> Any:
        """A grid, or the edges of bins."""
        if len(texts) == 1 and texts[0].isdecimal():
            return int(texts[0])
        if len(texts) == 1 and texts[0] in _GRID_WORDS and option == "--grid":
            return texts[0]
        if path := result_file(texts):
            return paribus.load(path)
        points: dict[str, Any] = {}
        for name, listed in (self._assignment(text, option) for text in texts):
            is_count = option == "--bins" and listed.isdecimal()
            points[name] = int(listed) if is_count else self._values(name, split_list(listed), option)
        return points

    def _assignment(self, text: str, option: str) -> tuple[str, str]:
        """``NAME=REST``, where the name too may hold an equals sign."""
        cuts = [cut for cut, mark in enumerate(text) if mark == "="]
        if not cuts:
            raise InputError(f"{option} {text}: pass {_FORMS[option]}.")
        cut = max((cut for cut in cuts if self._names.find(text[:cut])), default=cuts[0])
        return self._name(text[:cut], option), text[cut + 1 :]

    def _values(self, name: str, texts: list[str], option: str) -> list[Any]:
        if name in self._data.levels:
            return _labels(texts, self._data.levels[name], f"{option} {name}")
        dtype = self._data.dtypes.get(name)
        holds_numbers = name == "prediction" if dtype is None else dtype.kind in "biuf"
        if not holds_numbers:
            return texts
        try:
            return CellParser().numbers(pd.Series(texts, name=name, dtype=object)).tolist()
        except InputError:
            raise InputError(f"{option} {name}: it holds numbers, and these are {abridged(texts)}.") from None


def output_label(text: str, outputs: Sequence[Hashable] | None) -> Hashable:
    """That of --class. Outputs without labels have numbers."""
    if outputs:
        return _labels([text], outputs, "--class")[0]
    return int(text) if text.isdecimal() else text


def figure_labels(texts: Sequence[str], known: Sequence[Hashable]) -> dict[Hashable, str]:
    """Those of --label. A name that is not `known` may be a level's."""
    labels = {}
    for text in texts:
        name, found, label = text.partition("=")
        if not found:
            raise InputError(f"--label {text}: write a name and its text, as in 'age=Age (years)'.")
        places = match_labels([name], known)
        labels[known[places[name]] if places else name] = label
    return labels


def _labels(texts: Sequence[str], known: Sequence[Hashable], option: str) -> list[Hashable]:
    places = match_labels(texts, known)
    if unknown := [text for text in texts if text not in places]:
        raise InputError(f"{option}: {unknown[0]!r} is not one of {abridged(known, 12)}.")
    return [known[places[text]] for text in texts]
