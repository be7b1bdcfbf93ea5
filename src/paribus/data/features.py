"""From the names and positions that users give to features of the table that the model sees."""

import difflib
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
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
    more = ", ..." if len(spellings) > 12 else ""
    return f"{name!r} is not in {place}, which has {shown}{more}."


def is_among(key: Any, names: Container[Hashable]) -> bool:
    try:
        return key in names
    except TypeError:  # a list, or a tuple that holds one
        return False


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
    """The features of X.

    A column's place is its number in X, and its position its number in the table that the model is given.

    Parameters
    ----------
    names
        The columns of X.
    given
        The places of the model's columns, in its order.
    as_levels
        The positions of the columns that the model treats as levels.
    unlisted
        The places of columns that are features only if they are asked for, such as weights.
    targets
        The places of y's columns, which are never features.
    categorical, one_hot
        The user's options.
    find_identifiers
        Picks out the features that name rows.
    """

    def __init__(
        self,
        names: Sequence[Hashable],
        given: Sequence[int],
        *,
        as_levels: Iterable[int] = (),
        unlisted: Iterable[int] = (),
        targets: Iterable[int] = (),
        categorical: Any = None,
        one_hot: Mapping[Hashable, Any] | None = None,
        find_identifiers: Callable[[Sequence[Feature]], list[Feature]] = lambda _: [],
    ) -> None:
        self.names = names
        self._places = {name: place for place, name in enumerate(names)}
        self._position = {place: position for position, place in enumerate(given)}
        self._targets = set(targets)
        self._unlisted = {*unlisted, *self._targets}
        self._find_identifiers = find_identifiers
        self._as_levels = {given[position] for position in as_levels if position < len(given)}
        self._as_levels |= {self._place(key, "categorical", unused=True) for key in self.parts(categorical)}
        if not isinstance(one_hot or {}, Mapping):
            raise TypeError(f"one_hot is {one_hot!r}; pass {{name: its dummy columns}}.")
        self._dummies = {name: self.joint(name, keys, "one_hot") for name, keys in (one_hot or {}).items()}
        self._set_of: dict[int, Feature] = {}
        for name, feature in self._dummies.items():
            if name in self._places and self._position.get(self._places[name]) not in feature.positions:
                raise ValueError(f"one_hot: {name!r} is already a column of X; give the set another name.")
            if any(self._set_of.setdefault(position, feature) != feature for position in feature.positions):
                raise ValueError(f"one_hot: {name!r} shares a column with another set; each belongs to one.")

    def is_several(self, key: Any) -> bool:
        """Whether this is a list or tuple of features. In a MultiIndex, a tuple can be one column's name."""
        return isinstance(key, list | tuple) and not is_among(key, self._places)

    def keys(self, features: Any) -> list[Any]:
        """The entries of a `features` argument. A tuple is one entry: a name, or several taken together."""
        return [features] if isinstance(features, tuple) else listed(features)

    def parts(self, keys: Any) -> list[Any]:
        """One key or many, as a list. A tuple is many, unless it is a name."""
        return [keys] if isinstance(keys, tuple) and not self.is_several(keys) else listed(keys)

    def _place(self, key: Any, argument: str, *, unused: bool = False) -> int:
        place = find_column(key, self._places, argument)
        if place in self._targets:
            raise ValueError(f"{argument}: {self.names[place]!r} is the target y, so it cannot be a feature.")
        if place not in self._position and not unused:
            raise ValueError(f"{argument}: the model does not use the column {self.names[place]!r}.")
        return place

    def _feature_at(self, place: int) -> Feature:
        positions = (self._position[place],) if place in self._position else ()
        return Feature(self.names[place], positions, as_levels=place in self._as_levels)

    def joint(self, name: Hashable, keys: Any, argument: str) -> Feature:
        """Several columns as one feature."""
        sets = {} if argument == "one_hot" else self._dummies
        parts = [sets.get(key) or self._feature_at(self._place(key, argument)) for key in self.parts(keys)]
        positions = tuple(dict.fromkeys(position for part in parts for position in part.positions))
        if not positions:
            raise ValueError(f"{argument}: {name!r} has no columns.")
        return Feature(name, positions, as_levels=True, dummies=argument == "one_hot")

    def feature(self, key: Any, argument: str = "features", *, unused: bool = False) -> Feature:
        """`unused` allows a column that the model is not given."""
        if is_among(key, self._dummies):
            return self._dummies[key]
        return self._feature_at(self._place(key, argument, unused=unused))

    def everything(self, *, unlisted: bool = False, identifiers: bool = True) -> list[Feature]:
        """The model's features in the order of X, a set of dummies as one.

        `unlisted` adds the other columns that it is given, such as weights.
        """
        features = dict.fromkeys(
            self._set_of.get(position) or self._feature_at(place)
            for place, position in sorted(self._position.items())
            if unlisted or place not in self._unlisted
        )
        return [feature for feature in features if identifiers or feature not in self.identifiers]

    def unused(self) -> list[Feature]:
        """The columns that the model is not given, but for the target."""
        places = range(len(self.names))
        return [self._feature_at(p) for p in places if p not in self._position and p not in self._targets]

    @cached_property
    def identifiers(self) -> list[Feature]:
        """The features that hold free text or name rows. A sweep of one takes the square of the rows."""
        return self._find_identifiers(self.everything())

    def notes(self, features: Any) -> tuple[str, ...]:
        """What a result should say of the columns that `requests` left out."""
        if features is not None:
            return ()
        return tuple(
            f"{feature.label} is left out, as an identifier or free text" for feature in self.identifiers
        )

    def requests(
        self, features: Any, *, pairs: bool = True, unused: bool = False
    ) -> dict[Hashable, tuple[Feature, ...]]:
        """From each key of the result to its feature or pair. None is all the model's, but identifiers."""
        if features is None:
            if not (found := self.everything(identifiers=False)):
                raise ValueError(
                    "X has only identifiers, free text, weights or the target; name the features to use."
                )
            return {feature.name: (feature,) for feature in found}
        requests: dict[Hashable, tuple[Feature, ...]] = {}
        for key in self.keys(features):
            parts = key if self.is_several(key) else [key]
            key = tuple(key) if isinstance(key, list) else key
            members = tuple(self.feature(part, unused=unused) for part in parts)
            if len(members) not in ((1, 2) if pairs else (1,)):
                remedy = "a tuple is one pair" if pairs else "this method takes no pairs"
                raise ValueError(f"features: {key!r} has {len(parts)} features, and {remedy}; use a list.")
            first, last = members[0], members[-1]
            if len(members) == 2 and (first == last or set(first.positions) & set(last.positions)):
                raise ValueError(
                    f"features: the pair {key!r} uses one column twice; name two different ones."
                )
            requests[key] = members
        if not requests:
            raise ValueError("features is empty; name at least one, or pass None for all.")
        return requests


def feature_column(table: Table, feature: Feature, *, keep: bool = True) -> Column:
    """A feature's value in each row. `keep=False` leaves no copy behind in a large table."""
    if not feature.dummies:
        return table.column(feature.positions[0], keep=keep)
    # As stored, because a model's code for missing may be 0.
    columns = [table.as_stored.column(position, keep=keep) for position in feature.positions]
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
    of_level = [level if level in (0, 1) else 2 for level in column.levels]  # 2 is refused as no dummy
    return np.array([*of_level, np.nan], float)[column.data]


def setting_for(table: Table, feature: Feature, points: Column) -> Setting:
    """What the feature's columns must hold for it to take each of these values."""
    if feature.unused:
        return Setting((), (), len(points))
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
