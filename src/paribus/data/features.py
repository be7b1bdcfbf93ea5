"""From the names and positions that users give to features of the table that the model sees."""

import difflib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from paribus.data.axes import Feature, Setting
from paribus.data.columns import Column, is_missing, objects
from paribus.data.tables import Table

NO_DUMMY = "(none)"


def unknown_name(name: Any, known: Iterable[Any], place: str) -> str:
    """A message for a name that is not there, with the nearest one that is."""
    spellings = {str(item).casefold(): item for item in known}
    close = difflib.get_close_matches(str(name).casefold(), spellings, n=1, cutoff=0.5)
    if close:
        return f"{name!r} is not in {place}. Did you mean {spellings[close[0]]!r}?"
    shown = ", ".join(map(repr, list(spellings.values())[:12]))
    return f"{name!r} is not in {place}, which has {shown}{', ...' * (len(spellings) > 12)}."


def find_column(key: Any, places: Mapping[Hashable, int], argument: str, table: str = "X") -> int:
    """The position of a column, given its name or, failing that, its position."""
    if isinstance(key, bool | np.bool_) or not isinstance(key, Hashable):
        raise TypeError(f"{argument}: {key!r} is neither a column's name nor its position.")
    if key in places:
        return places[key]
    if isinstance(key, int | np.integer):
        if -len(places) <= key < len(places):
            return int(key) % len(places)
        raise ValueError(
            f"{argument}: there is no position {key} in {table}, which has {len(places)} columns."
        )
    raise ValueError(f"{argument}: {unknown_name(key, places, table)}")


def listed(keys: Any) -> list[Any]:
    """One key or many, as a list. A tuple counts as many."""
    if keys is None:
        return []
    if isinstance(keys, str) or not isinstance(keys, Iterable):
        return [keys]
    return keys.tolist() if hasattr(keys, "tolist") else list(keys)


class Catalogue:
    """The features of X. `given` lists the positions in X of the model's columns, in its order."""

    def __init__(
        self,
        names: Sequence[Hashable],
        given: Sequence[int],
        *,
        as_levels: Iterable[int] = (),
        unlisted: Iterable[int] = (),
        categorical: Any = None,
        one_hot: Mapping[Hashable, Any] | None = None,
    ) -> None:
        self.names = names
        self._places = {name: place for place, name in enumerate(names)}
        self._position = {place: position for position, place in enumerate(given)}
        self._unlisted = set(unlisted)
        self._as_levels = {*as_levels, *(self._find(key, "categorical") for key in listed(categorical))}
        if not isinstance(one_hot or {}, Mapping):
            raise TypeError(f"one_hot is {one_hot!r}; pass {{name: its dummy columns}}.")
        self._dummies = {name: self.joint(name, keys, "one_hot") for name, keys in (one_hot or {}).items()}
        self._owner: dict[int, Feature] = {}
        for name, feature in self._dummies.items():
            if name in self._places and self._position.get(self._places[name]) not in feature.positions:
                raise ValueError(f"one_hot: {name!r} is already a column of X; give the set another name.")
            if any(self._owner.setdefault(position, feature) != feature for position in feature.positions):
                raise ValueError(f"one_hot: {name!r} shares a column with another set; each belongs to one.")

    def _find(self, key: Any, argument: str) -> int:
        place = find_column(key, self._places, argument)
        if place not in self._position:
            raise ValueError(f"{argument}: the model does not use the column {self.names[place]!r}.")
        return self._position[place]

    def joint(self, name: Hashable, keys: Any, argument: str) -> Feature:
        """Several columns as one feature."""
        known = {} if argument == "one_hot" else self._dummies
        parts = [known[k].positions if k in known else (self._find(k, argument),) for k in listed(keys)]
        positions = tuple(dict.fromkeys(position for part in parts for position in part))
        if not positions:
            raise ValueError(f"{argument}: {name!r} has no columns.")
        return Feature(name, positions, as_levels=True, dummies=argument == "one_hot")

    def feature(self, key: Any, argument: str = "features") -> Feature:
        if isinstance(key, Hashable) and key in self._dummies:
            return self._dummies[key]
        position = self._find(key, argument)
        name = self.names[find_column(key, self._places, argument)]
        return Feature(name, (position,), as_levels=position in self._as_levels)

    def everything(self, *, unlisted: bool = False) -> list[Feature]:
        """All features in the order of X, a set of dummies as one. `unlisted` adds weights and the like."""
        features = (
            self._owner.get(position) or self.feature(self.names[place])
            for place, position in sorted(self._position.items())
            if unlisted or place not in self._unlisted
        )
        return list(dict.fromkeys(features))

    def requests(self, features: Any, *, pairs: bool = True) -> dict[Hashable, tuple[Feature, ...]]:
        """From each key of the result to its feature or pair."""
        if features is None:
            return {feature.name: (feature,) for feature in self.everything()}
        requests: dict[Hashable, tuple[Feature, ...]] = {}
        for key in [features] if isinstance(features, tuple) else listed(features):
            key = tuple(key) if isinstance(key, list) else key
            several = isinstance(key, tuple) and key not in self._places
            found = tuple(self.feature(part) for part in (key if several else [key]))
            if len(found) not in ((1, 2) if pairs else (1,)):
                remedy = "a tuple is one pair" if pairs else "this method takes no pairs"
                raise ValueError(f"features: {key!r} has {len(found)} features, and {remedy}; use a list.")
            if len(found) == 2 and set(found[0].positions) & set(found[1].positions):
                raise ValueError(
                    f"features: the pair {key!r} uses one column twice; name two different ones."
                )
            requests[key] = found
        if not requests:
            raise ValueError("features is empty; name at least one, or pass None for all.")
        return requests


def feature_column(table: Table, feature: Feature, *, keep: bool = True) -> Column:
    """A feature's value in each row. `keep=False` leaves no copy behind in a large table."""
    read = table.column if keep else table.read
    if not feature.dummies:
        return read(feature.positions[0])
    columns = [read(position) for position in feature.positions]
    flags = np.array([_as_flags(column) for column in columns])
    present = ~np.isnan(flags).any(axis=0)
    if not np.isin(flags[:, present], (0, 1)).all() or (flags[:, present].sum(axis=0) > 1).any():
        raise ValueError(
            f"one_hot: the columns of {feature.name!r} are not dummies;"
            " each must hold 0 or 1, with at most one 1 in a row."
        )
    codes = np.where(present, np.where(flags.any(axis=0), flags.argmax(axis=0), len(columns)), -1)
    return Column(feature.name, codes.astype(np.int32), objects([*(c.name for c in columns), NO_DUMMY]))


def _as_flags(column: Column) -> np.ndarray:
    if column.levels is None:
        return column.floats()
    return np.array([*(level if level in (0, 1) else 2 for level in column.levels), np.nan], float)[
        column.data
    ]


def setting_for(table: Table, feature: Feature, points: Column) -> Setting:
    """What the feature's columns must hold for it to take each of these values."""
    if not feature.dummies:
        return Setting(feature.positions, (points,), len(points))
    chosen = points.values().tolist()
    columns = []
    for position in feature.positions:
        flags = [None if is_missing(level) else int(level == table.names[position]) for level in chosen]
        columns.append(table.column(position).like(flags))
    return Setting(feature.positions, tuple(columns), len(points))


def own_values(table: Table, positions: Sequence[int]) -> Setting:
    """Each row's own values in some columns, as points."""
    return Setting(tuple(positions), tuple(table.read(position) for position in positions), len(table))
