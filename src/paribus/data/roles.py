"""Which columns of X the model gets, and where the weights, offset, groups and targets come from."""

import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from paribus.data.columns import Column
from paribus.data.features import find_column, is_among, unknown_name
from paribus.data.rows import Block
from paribus.data.tables import Table, as_column, as_table
from paribus.data.tables.coded import CodedTable

# For "sample_weight", "offset", "by" and "y", where used: places in X, or columns of their own.
Sources = Mapping[str, Sequence[int | Column]]


def is_name(value: Any) -> bool:
    return isinstance(value, str | int | np.integer) and not isinstance(value, bool)


def indexes_of(values: Any) -> list[Any]:
    """The index of a pandas series or frame, or those of a tuple of them."""
    pandas = sys.modules.get("pandas")
    parts = values if _is_tuple_of_arrays(values) else [values]
    return [part.index for part in parts if pandas and isinstance(part, pandas.Series | pandas.DataFrame)]


def _is_tuple_of_arrays(values: Any) -> bool:
    return isinstance(values, tuple) and all(len(getattr(part, "shape", ())) == 1 for part in values)


def check_alignment(argument: str, values: Any, X: Any) -> None:
    """Refuse values that have the labels of X in another order. Any other index says nothing of the rows."""
    for labels, labels_of_x in product(indexes_of(values), indexes_of(X)):
        check_labels(argument, labels, labels_of_x)


def check_labels(argument: str, labels: Any, labels_of_x: Any) -> None:
    if len(labels) != len(labels_of_x) or labels.equals(labels_of_x):
        return
    theirs, ours = labels.to_flat_index(), labels_of_x.to_flat_index()
    same_labels = theirs.isin(ours).all() and ours.isin(theirs).all()
    # As objects, the same moments in two zones are equal.
    if same_labels and not theirs.astype(object).equals(ours.astype(object)):
        raise ValueError(
            f"{argument} has the index labels of X in another order, so position and label disagree. Pass"
            f" {argument}.loc[X.index] to match by label, or {argument}.to_numpy() to match by position."
        )


@dataclass(frozen=True, eq=False)
class Roles:
    """A column's place is its number in X."""

    names: Sequence[Hashable]  # the columns of X
    given: Sequence[int]  # the places in X of the model's columns, in its order
    sources: Sources
    missing_codes: Mapping[int, float] | None = None  # the model's

    @classmethod
    def of(
        cls,
        names: Sequence[Hashable],
        arguments: Mapping[str, Any],
        expected: Sequence[Hashable] | int | None,
        spell: Callable[[Hashable], Hashable] | None = None,
        missing_codes: Mapping[int, float] | None = None,
    ) -> "Roles":
        """`expected` is the model's column names, or failing those their number, if either is known."""
        places = {name: place for place, name in enumerate(names)}
        sources = {
            role: _find(value, places, role) or _read(value, role)
            for role, value in arguments.items()
            if value is not None
        }
        if isinstance(expected, Sequence) and not isinstance(names, range):
            given = _match(names, expected, spell or (lambda name: name))
        else:
            given = _in_order(names, sources, len(expected) if isinstance(expected, Sequence) else expected)
        return cls(names, given, sources, missing_codes)

    def places(self, *roles: str) -> list[int]:
        """The columns of X that serve in these roles."""
        return [place for role in roles for place in self.sources.get(role, ()) if isinstance(place, int)]

    @property
    def unused(self) -> list[int]:
        """The places of the columns that the model is not given, but for the target."""
        return sorted(set(range(len(self.names))) - {*self.given, *self.places("y")})

    def label(self, role: str, unnamed: str) -> str:
        source = self.sources[role][0]
        name = self.names[source] if isinstance(source, int) else source.name
        if name == role:  # which `as_column` gives to values that have no name
            return unnamed
        return f"x{name}" if isinstance(name, int) else str(name)

    def block(self, table: Table, first_row: int = 0) -> Block:
        given = table if list(self.given) == list(range(len(table.names))) else table.select(self.given)
        if self.missing_codes:
            given = CodedTable(given, self.missing_codes)

        def read(role: str, source: int | Column) -> Column:
            if isinstance(source, Column):
                return source
            if role == "by" and source in self.given:  # so that the model's code is the missing group
                return given.read(self.given.index(source))
            return table.read(source)

        found: dict[str, tuple[Column, ...]] = {}
        for role, sources in self.sources.items():
            found[role] = tuple(read(role, source) for source in sources)
            if len(found[role][0]) != len(table):
                raise ValueError(
                    f"{role} has {len(found[role][0]):,} values, and X has {len(table):,} rows;"
                    " pass one value a row, or one column's name."
                )
        weights = _numbers(found["sample_weight"][0], "sample_weight") if "sample_weight" in found else None
        offset = _numbers(found["offset"][0], "offset") if "offset" in found else None
        if weights is not None and (weights < 0).any():
            raise ValueError(f"sample_weight has negative values, such as {weights.min():g}; use 0 or more.")
        targets = found.get("y", ())
        if any(target.missing.any() for target in targets):
            raise ValueError("y has missing values; leave those rows out of X and y.")
        return Block(
            table=given,
            index=np.arange(first_row, first_row + len(table)),
            weights=weights,
            offset=offset,
            by=found["by"][0] if "by" in found else None,
            targets=targets,
        )


def _in_order(names: Sequence[Hashable], sources: Sources, count: int | None) -> list[int]:
    """The columns for a model that has no names for them: never the target, and the weights if need be."""
    given = [place for place in range(len(names)) if place not in sources.get("y", ())]
    for role in ("sample_weight", "offset", "by"):
        if count is not None and len(given) > count:
            given = [place for place in given if place not in sources.get(role, ())]
    beside = " beside the target" if isinstance(sources.get("y", [None])[0], int) else ""
    if not given:
        raise ValueError(f"X is empty: it has 0 columns{beside}.")
    if count is not None and len(given) != count:
        raise ValueError(f"X has {len(given)} columns{beside}, and the model was trained on {count}.")
    return given


def _find(value: Any, places: Mapping[Hashable, int], role: str) -> tuple[int, ...]:
    """The columns of X that an argument names; none if it holds values. Only y can name several."""
    if is_name(value) or (isinstance(value, tuple) and is_among(value, places)):
        return (find_column(value, places, role),)
    several = role == "y" and isinstance(value, tuple | list) and len(value) < len(places)
    if several and all(isinstance(key, str | tuple) and is_among(key, places) for key in value):
        return tuple(places[key] for key in value)
    return ()


def _read(values: Any, role: str) -> tuple[Column, ...]:
    if role != "y":
        return (as_column(values, role),)
    if isinstance(values, np.ndarray) and values.dtype.names:  # as scikit-survival holds (event, time)
        return tuple(replace(as_column(values[name], role), name=name) for name in values.dtype.names)
    if _is_tuple_of_arrays(values) and values:
        if len(lengths := {len(part) for part in values}) > 1:
            raise ValueError(f"y holds arrays of {sorted(lengths)} values; give each one value a row.")
        return tuple(as_column(part, role) for part in values)
    if (len(values.shape) if hasattr(values, "shape") else np.ndim(values)) == 2:
        table = as_table(values, argument=role)
        return tuple(table.read(position) for position in range(len(table.names)))
    return (as_column(values, role),)


def _numbers(column: Column, role: str) -> np.ndarray:
    if column.missing.any():
        raise ValueError(
            f"{role} has {column.missing.sum():,} missing values; fill them or leave those rows out."
        )
    if column.kind != "number" and column.values().dtype != bool:
        raise ValueError(f"{role} holds {column.kind}s; pass numbers.")
    numbers = np.array(column.values(), np.float64)
    if not np.isfinite(numbers).all():
        raise ValueError(f"{role} has infinite values; pass finite numbers.")
    return numbers


def _match(
    names: Sequence[Hashable], expected: Sequence[Hashable], spell: Callable[[Hashable], Hashable]
) -> list[int]:
    places: dict[Hashable, list[int]] = {}
    for place, name in enumerate(names):
        places.setdefault(spell(name), []).append(place)
    absent = [name for name in expected if name not in places]
    if absent:
        spare = [name for name in names if spell(name) not in set(expected)]
        more = f" It also lacks {absent[1:11]}." if absent[1:] else ""
        raise ValueError(
            f"The model needs a missing column: {unknown_name(absent[0], spare or names, 'X')}{more}"
        )
    for name in expected:
        if len(places[name]) > 1:
            alike = [names[place] for place in places[name]]
            raise ValueError(f"The columns {alike} of X all match the model's {name!r}; keep only one.")
    return [places[name][0] for name in expected]
