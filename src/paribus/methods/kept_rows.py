"""Deciding what a result may keep of the rows that it speaks of."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike

from paribus.data.axes import Setting
from paribus.data.rows import Block
from paribus.engines.base import Engine
from paribus.engines.sweeps import Swap
from paribus.methods.study import Study
from paribus.models.model import Model
from paribus.models.structure import Averaged, Combined, Prepared, Trees
from paribus.results.kept_rows import KeptRows

_TRIED_ROWS = 128
_TRIED_COLUMNS = 256  # in a wider table, only the first so many can be saved


def rows_at(study: Study, rows: int | ArrayLike) -> Block:
    """The rows that the user names by their positions in X, in that order."""
    positions, n_rows = np.array(rows, ndmin=1), study.data.n_rows
    if positions.ndim != 1 or not len(positions) or positions.dtype.kind not in "iu":
        raise ValueError(
            f"rows is {rows!r:.60}; pass positions in X, such as [0, 7], or np.flatnonzero of a mask."
        )
    outside = positions[(positions < 0) | (positions >= n_rows)]
    if len(outside):
        raise ValueError(
            f"rows: X has no position {outside[0]}; they run from 0 to {n_rows - 1:,}, whatever its index."
        )
    rising, order = np.unique(positions.astype(np.int64), return_inverse=True)
    return study.data.take(rising).take(order)


def each_once(rows: Block) -> tuple[Block, np.ndarray]:
    """The distinct rows, since a model must not be given an index label twice, and where each one went."""
    _, firsts, order = np.unique(rows.index, return_index=True, return_inverse=True)
    return rows.take(firsts), order


def keep_rows(study: Study, engine: Engine, rows: Block, *, chosen: bool = False) -> KeptRows:
    names = rows.table.names
    return KeptRows(
        index=rows.index,
        columns={names[position]: rows.table.read(position) for position in _used_positions(study, engine)},
        total=study.data.n_rows,
        chosen=chosen,
        block=study.data.with_unused(replace(rows, targets=())),
    )


def may_drop(model: Model, positions: Sequence[int]) -> bool:
    """False where the columns are known to reach trees or a linear model, with or without an effect."""
    structure = model.structure
    if isinstance(structure, Prepared):
        if structure.dependencies is None or structure.step.foreign:
            return True
        derived = structure.dependencies.derived(positions)[0].tolist()
        return not derived or may_drop(structure.inner, derived)
    if isinstance(structure, Combined | Averaged):
        return all(may_drop(member, positions) for member in structure.members)
    return not (isinstance(structure, Trees) or hasattr(model.estimator, "coef_"))


def _used_positions(study: Study, engine: Engine) -> list[int]:
    """The columns that are known to reach the model, or whose change is seen to move a prediction.

    Only a trial can tell what the user's own code drops. It errs on the safe side: a column that it misses
    is left out of the result.
    """
    table, random = study.context.table, np.random.default_rng(0)
    rows = study.context.draw(_TRIED_ROWS, 0)
    known, swaps = [], {}
    for position in sorted(study.used_positions)[:_TRIED_COLUMNS]:
        column = table.try_read(position)
        if column is not None and not may_drop(study.model, (position,)):
            known.append(position)
        elif column is not None:
            # Each distinct value is as likely as any other, so that a rare one is tried too.
            firsts = np.unique(column.data, return_index=True)[1]
            setting = Setting((position,), (column.take(random.choice(firsts, len(rows))),), len(rows))
            swaps[position] = ((setting, np.arange(len(rows))),)
    if not swaps:
        return known
    own = engine.predict(rows)

    def moves(some: Sequence[Swap]) -> list[bool]:
        try:
            with np.errstate(all="ignore"):
                changes = np.abs(engine.swapped(rows, some) - own).max(axis=(1, 2))
        except Exception:  # the model refuses such rows, so it reads one of these columns
            return [True] if len(some) == 1 else [moves([swap])[0] for swap in some]
        return list(changes > 1e-12 * np.abs(own).max())

    return sorted([*known, *compress(swaps, moves(list(swaps.values())))])
