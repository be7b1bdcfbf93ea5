"""Which columns of X the model gets, and where the weights, offset, groups and targets come from."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from paribus.data.columns import Column
from paribus.data.features import find_column, unknown_name
from paribus.data.rows import Block
from paribus.data.tables import Table, as_column, as_table


def is_name(value: Any) -> bool:
    return isinstance(value, str | int | np.integer) and not isinstance(value, bool)


@dataclass(frozen=True, eq=False)
class Roles:
    given: Sequence[int]  # the positions in X of the model's columns, in its order
    # For "sample_weight", "offset", "by" and "y", where used: a position in X, or columns of their own.
    sources: Mapping[str, int | tuple[Column, ...]]

    @classmethod
    def of(
        cls,
        names: Sequence[Hashable],
        arguments: Mapping[str, Any],
        expected: Sequence[Hashable] | int | None,
        spell: Callable[[Hashable], Hashable] | None = None,
    ) -> "Roles":
        """`expected` is the model's column names, or failing those their number, if either is known."""
        places = {name: place for place, name in enumerate(names)}
        sources = {
            role: find_column(value, places, role) if is_name(value) else _read(value, role)
            for role, value in arguments.items()
            if value is not None
        }
        if isinstance(expected, Sequence) and not isinstance(names, range):
            return cls(_match(names, expected, spell or (lambda name: name)), sources)
        given = list(range(len(names)))
        count = len(expected) if isinstance(expected, Sequence) else expected
        for role in ("y", "sample_weight", "offset", "by"):
            if count is not None and len(given) > count and isinstance(place := sources.get(role), int):
                given = [other for other in given if other != place]
        if count is not None and len(given) != count:
            raise ValueError(f"X has {len(given)} columns, and the model was trained on {count}.")
        return cls(given, sources)

    @property
    def unlisted(self) -> set[int]:
        """The positions in X of the columns that serve as weights, offset or target."""
        return {place for role, place in self.sources.items() if role != "by" and isinstance(place, int)}

    def label(self, role: str, names: Sequence[Hashable], unnamed: str) -> str | None:
        source = self.sources.get(role)
        if source is None:
            return None
        name = names[source] if isinstance(source, int) else source[0].name
        return unnamed if name == role else f"x{name}" if isinstance(name, int) else str(name)

    def block(self, table: Table, first_row: int = 0) -> Block:
        found: dict[str, tuple[Column, ...]] = {}
        for role, source in self.sources.items():
            found[role] = (table.read(source),) if isinstance(source, int) else source
            if len(found[role][0]) != len(table):
                raise ValueError(
                    f"{role} has {len(found[role][0]):,} values, and X has {len(table):,} rows;"
                    " pass one value a row, or one column's name."
                )
        weights, offset = (
            _numbers(found[r][0], r) if r in found else None for r in ("sample_weight", "offset")
        )
        if weights is not None and (weights < 0).any():
            raise ValueError(f"sample_weight has negative values, such as {weights.min():g}; use 0 or more.")
        targets = found.get("y", ())
        if any(target.missing.any() for target in targets):
            raise ValueError("y has missing values; leave those rows out of X and y.")
        as_given = list(self.given) == list(range(len(table.names)))
        index = np.arange(first_row, first_row + len(table))
        by = found["by"][0] if "by" in found else None
        return Block(table if as_given else table.select(self.given), index, weights, offset, by, targets)


def _read(values: Any, role: str) -> tuple[Column, ...]:
    if role == "y" and (len(values.shape) if hasattr(values, "shape") else np.ndim(values)) == 2:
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
