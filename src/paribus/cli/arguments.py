"""From options as they are typed to the library's arguments, once the columns are known."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import pandas as pd

from paribus.cli.cells import Reader
from paribus.cli.inputs import Inputs
from paribus.cli.messages import Mistake, flag, some
from paribus.cli.spelling import Names, match_labels, require_name, split_list

_PLACE = "the model's columns"


class Arguments:
    def __init__(self, inputs: Inputs, sets: Sequence[str]) -> None:
        """`sets` are the ``NAME=A,B`` options, each of which defines a feature."""
        self._inputs = inputs
        self._columns = [str(name) for name in inputs.model.columns or ()]
        self._features = list(dict.fromkeys([*self._columns, *(text.partition("=")[0] for text in sets)]))
        self._names = Names(self._features, "The model")

    def convert(self, options: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self._convert(name, value) for name, value in options.items()}

    def _convert(self, name: str, value: Any) -> Any:
        option = flag(name)
        match name:
            case "y" | "sample_weight" | "offset" | "by":
                return require_name(value, list(self._inputs.dtypes), option, "the data")
            case "color_by":
                return require_name(value, self._features, option, _PLACE)
            case "categorical":
                return [require_name(text, self._columns, option, _PLACE) for text in value]
            case "features":
                return [self._feature(text) for text in value]
            case "one_hot" | "groups":
                return dict(self._set(text, option) for text in value)
            case "grid":
                return self._grid(value)
            case "scoring":
                return value[0] if len(value) == 1 else list(value)
            case "output" if self._inputs.model.outputs:
                return _labels([value], self._inputs.model.outputs, option)[0]
            case "output" if value.isdecimal():
                return int(value)
        return value

    def _feature(self, text: str) -> str | tuple[str, ...]:
        """A whole name wins over a pair, so a name may hold a colon."""
        if found := self._reading(text):
            return found if len(found) > 1 else found[0]
        unknown = next((part for part in text.split(":") if not self._reading(part)), text)
        return require_name(unknown, self._features, "-f", _PLACE)

    def _reading(self, text: str) -> tuple[str, ...]:
        if (whole := self._names.find(text)) is not None:
            return (whole,)
        for cut in (cut for cut, mark in enumerate(text) if mark == ":"):
            head = self._names.find(text[:cut])
            if head is not None and (rest := self._reading(text[cut + 1 :])):
                return (head, *rest)
        return ()

    def _set(self, text: str, option: str) -> tuple[str, list[str]]:
        name, _, listed = text.partition("=")
        if not name or not listed:
            raise Mistake(f"{option} {text}: write a name and its columns, as in colour=red,green,blue.")
        return name, [require_name(column, self._features, option, _PLACE) for column in split_list(listed)]

    def _grid(self, texts: Sequence[str]) -> Any:
        if len(texts) == 1 and (texts[0] == "exact" or texts[0].isdecimal()):
            return texts[0] if texts[0] == "exact" else int(texts[0])
        grid = {}
        for text in texts:
            cuts = [cut for cut, mark in enumerate(text) if mark == "="]
            if not cuts:
                raise Mistake(
                    f"--grid {text}: pass one number of points, 'exact', or values as in age=20,40."
                )
            cut = max((cut for cut in cuts if self._names.find(text[:cut])), default=cuts[0])
            name = require_name(text[:cut], self._features, "--grid", _PLACE)
            grid[name] = self._values(name, split_list(text[cut + 1 :]))
        return grid

    def _values(self, name: str, texts: list[str]) -> list[Any]:
        if name in self._inputs.levels:
            return _labels(texts, self._inputs.levels[name], f"--grid {name}")
        if name not in self._columns or self._inputs.dtypes[name].kind not in "biuf":
            return texts
        try:
            return Reader().numbers(pd.Series(texts, name=name, dtype=object)).tolist()
        except Mistake:
            raise Mistake(f"--grid {name}: the column holds numbers, and these are {some(texts)}.") from None


def _labels(texts: Sequence[str], known: Sequence[Hashable], option: str) -> list[Hashable]:
    places = match_labels(texts, known)
    if strangers := [text for text in texts if text not in places]:
        raise Mistake(f"{option}: {strangers[0]!r} is not one of {some(known, 12)}.")
    return [known[places[text]] for text in texts]
