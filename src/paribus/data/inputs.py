"""From X and what accompanies it to a dataset and its features, matched to what a model expects."""

import sys
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from paribus.data.axes import Feature
from paribus.data.columns import Column
from paribus.data.distributions import find_identifiers, survey
from paribus.data.features import Catalogue
from paribus.data.roles import Roles, check_alignment
from paribus.data.rows import Dataset, LocalDataset
from paribus.data.schema import Schema
from paribus.data.tables import as_table

_UNNAMED = {"y": "y", "sample_weight": "weights", "offset": "offset", "by": "group"}
_FIRST_ROWS = 64  # one known level among them spares counting a column's levels


@dataclass(frozen=True, eq=False)
class Inputs:
    data: Dataset
    catalogue: Catalogue
    labels: Mapping[str, str]  # what to call "y", "sample_weight", "offset" and "by", where they were given
    _matched: Schema  # with the columns as X names them

    def like(self, other: Any) -> Dataset:
        """Another table with the model's columns."""
        return _open(other, self._matched, {}, self.data.seed)[0]


def open_inputs(
    X: Any,
    schema: Schema,
    arguments: Mapping[str, Any],
    *,
    seed: int,
    categorical: Any = None,
    one_hot: Mapping[Hashable, Any] | None = None,
) -> Inputs:
    """`arguments` holds "y", "sample_weight", "offset" and "by": each None, a column's name, or values."""
    data, roles = _open(X, schema, arguments, seed)
    # A column of weights is a feature too only if the model is known to take it.
    takes_any = schema.columns is None and schema.n_columns is None
    catalogue = Catalogue(
        roles.names,
        roles.given,
        as_levels=schema.categorical,
        unlisted=roles.places("sample_weight", "offset") if takes_any else (),
        targets=roles.places("y"),
        categorical=categorical,
        one_hot=one_hot,
        find_identifiers=partial(find_identifiers, data),
    )
    labels = {role: roles.label(role, _UNNAMED[role]) for role in roles.sources}
    given = tuple(roles.names[place] for place in roles.given)
    columns = None if isinstance(roles.names, range) else given
    return Inputs(data, catalogue, labels, replace(schema, columns=columns, n_columns=len(given), spell=None))


def _open(X: Any, schema: Schema, arguments: Mapping[str, Any], seed: int) -> tuple[Dataset, Roles]:
    find_roles = partial(
        Roles.of,
        expected=schema.columns or schema.n_columns,
        spell=schema.spell,
        missing_codes=schema.missing_codes,
    )
    data: Dataset
    if "dask.dataframe" in sys.modules and isinstance(X, sys.modules["dask.dataframe"].DataFrame):
        from paribus.data.partitions import open_partitions

        data, roles = open_partitions(X, arguments, find_roles, seed)
    else:
        table = as_table(X, absent_is_missing=schema.absent_is_missing)
        if not len(table) or not len(table.names):
            raise ValueError(f"X is empty: it has {len(table)} rows and {len(table.names)} columns.")
        for role, values in arguments.items():
            check_alignment(role, values, X)
        roles = find_roles(table.names, arguments)
        data = LocalDataset(roles.block(table), seed, whole=table, unused=roles.unused)
    if not data.sample.group_weights().any():
        raise ValueError("sample_weight is all zero; give some rows a weight.")
    _check_levels(data, schema)
    return data, roles


def _check_levels(data: Dataset, schema: Schema) -> None:
    """Refuse a column of which the model knows no level: it would treat all alike, and seem to ignore it."""
    table = data.sample.table
    if not table.may_have_levels:  # which spares asking the model
        return
    levels, first_rows = schema.levels(), table.take(slice(_FIRST_ROWS))

    def is_unknown(position: int, column: Column) -> bool:
        present = column.values()[~column.missing].tolist()
        if known := levels.get(position):
            return set(known).isdisjoint(present)
        return schema.may_know is not None and not schema.may_know(position, present)

    for position in sorted({*levels, *(schema.categorical if schema.may_know else ())}):
        column = first_rows.try_read(position)
        if column is None or column.levels is None or not is_unknown(position, column):
            continue
        (found,) = survey(data, [Feature(column.name, (position,))])
        if len(found.values) and is_unknown(position, found.values):
            known = f" Its levels are {list(levels[position])[:8]}." if levels.get(position) else ""
            raise ValueError(
                f"Column {column.name!r} holds only levels that the model never saw, such as"
                f" {found.values.values()[:3].tolist()}.{known} Spell them as in training."
            )
