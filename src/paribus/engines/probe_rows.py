"""The rows on which an engine is checked: some at random, and those with rare values."""

import numpy as np

from paribus.data.columns import Column
from paribus.data.rows import Block, sample_positions

_RANDOM_ROWS = 32, 192  # for a small table, and where more are little beside the work
_RARE_ROWS = 128
_SEARCHED_COLUMNS = 128
_FEW_VALUES = 32


def choose_probe_rows(sample: Block, context: Block) -> Block:
    """Levels are searched in all of `sample`, and numbers in `context`, a few thousand of its rows."""
    table = context.table
    rare = [np.zeros(0, int)]
    for position in sample_positions(len(table.names), _SEARCHED_COLUMNS, 0).tolist():
        column = table.try_read(position)
        if column is not None and column.levels is not None:
            rare.append(sample.index[_rarest(sample.table.column(position).data + 1)])
        elif column is not None:
            rare.append(context.index[_unusual(column)])
    # The rarest of each column first, so that the limit cuts off the most common.
    ranks = np.concatenate([np.arange(len(rows)) for rows in rare])
    in_x = np.concatenate(rare)[np.argsort(ranks, kind="stable")][:_RARE_ROWS]
    count = int(np.clip(len(sample) // 512, *_RANDOM_ROWS))
    chosen = np.union1d(np.searchsorted(sample.index, in_x), sample_positions(len(sample), count, 0))
    return sample.take(chosen)


def _rarest(codes: np.ndarray) -> np.ndarray:
    """A row of each of the least common codes."""
    counts = np.bincount(codes)
    a_row = np.zeros(len(counts), int)
    a_row[codes] = np.arange(len(codes))
    present = np.flatnonzero(counts)
    return a_row[present[np.argsort(counts[present], kind="stable")[:_FEW_VALUES]]]


def _unusual(column: Column) -> np.ndarray:
    """A row of each value if they are few whole numbers; else a missing one, the lowest and the highest."""
    values, gaps = column.floats(), column.missing
    if gaps.all():
        return np.zeros(1, int)
    if gaps.any():
        return np.array([gaps.argmax(), np.nanargmin(values), np.nanargmax(values)])
    ends = np.array([values.argmin(), values.argmax()])
    if column.whole and values[ends[1]] - values[ends[0]] < _FEW_VALUES:
        return _rarest((values - values[ends[0]]).astype(int))
    return ends
