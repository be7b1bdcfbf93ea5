"""The one tree format that every reader produces and every kernel consumes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

_PIECE = 65_536  # nodes


class Unreadable(Exception):
    """A fast engine cannot serve this model. The message is the reason, shown to the user."""


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees whose leaves add up to the model's margins, as flat arrays over the nodes of all trees.

    A row goes left at a numeric split when ``x <= threshold``, at a split on levels when the bit of
    its code is set, and at either by `missing_left` when x is NaN. Readers bend each library's own
    rules into this one, through the thresholds or through `encode`.
    """

    column: np.ndarray  # int32 (nodes,): the column tested; -1 at a leaf or an unreachable node
    threshold: np.ndarray  # float64 (nodes,)
    left: np.ndarray  # int32 (nodes,): numbered across trees; ignored at a leaf
    right: np.ndarray  # int32 (nodes,)
    missing_left: np.ndarray  # bool (nodes,)
    level_set: np.ndarray  # int32 (nodes,): a row of `level_bits`; -1 for a numeric split
    level_bits: np.ndarray  # uint32 (sets, words): bit c % 32 of word c // 32 sends code c left
    value: np.ndarray  # float64 (nodes, width): what a leaf adds to `width` adjacent margins
    roots: np.ndarray  # int32 (trees,)
    first_margin: np.ndarray  # int32 (trees,): the first of the margins that the tree adds to
    base: np.ndarray  # float64 (margins,)
    n_columns: int
    # From what the model's `predict` takes to the (rows, n_columns) float32 or float64 values that its
    # splits compare: an array in any memory order, or a sparse matrix for sparse input. A column split
    # by level holds codes below 32 * words, or NaN. It is picklable, treats each column alone, keeps the
    # columns' order, never writes to its input, and refuses the values that `predict` refuses.
    encode: Callable[[Any], Any]
    # The columns whose finite numbers `encode` does more to than round them; None if that is not known.
    recoded: frozenset[int] | None = None

    def __post_init__(self) -> None:
        # Kernels do not check bounds, so nothing may reach them that this has not passed.
        nodes, trees = len(self.column), len(self.roots)
        layout = {
            "column": (np.int32, (nodes,)),
            "threshold": (np.float64, (nodes,)),
            "left": (np.int32, (nodes,)),
            "right": (np.int32, (nodes,)),
            "missing_left": (np.bool_, (nodes,)),
            "level_set": (np.int32, (nodes,)),
            "level_bits": (np.uint32, (len(self.level_bits), self.level_bits.shape[-1])),
            "value": (np.float64, (nodes, self.value.shape[-1])),
            "roots": (np.int32, (trees,)),
            "first_margin": (np.int32, (trees,)),
            "base": (np.float64, (self.base.size,)),
        }
        for name, (dtype, shape) in layout.items():
            array = np.require(getattr(self, name), dtype, ["C", "W", "A"])
            expect(array.shape == shape, f"{name} has shape {array.shape}, not {shape}")
            object.__setattr__(self, name, array)
        expect(trees > 0 and nodes > 0, "there are no trees")
        expect(_within(self.column, -1, self.n_columns), "a split tests a column that does not exist")
        expect(_within(self.level_set, -1, len(self.level_bits)), "a split's levels do not exist")
        last_start = len(self.base) - self.value.shape[1]
        expect(_within(self.first_margin, 0, last_start + 1), "a tree adds to an output that does not exist")
        # With one way into each node, no walk from a root can loop.
        is_entered, n_ways = np.zeros(nodes, bool), 0
        for entered in self._roots_and_children():
            expect(_within(entered, 0, nodes), "a split leads to a node that does not exist")
            is_entered[entered] = True
            n_ways += len(entered)
        expect(np.count_nonzero(is_entered) == n_ways, "a node has two parents")
        expect(np.isfinite(self.value.sum() + self.base.sum()), "a leaf is not a finite number")

    def _roots_and_children(self) -> Iterator[np.ndarray]:
        """In pieces that stay in the cache."""
        yield self.roots
        for first in range(0, len(self.column), _PIECE):
            piece = slice(first, first + _PIECE)
            if len(splits := np.flatnonzero(self.column[piece] >= 0)):
                yield np.append(self.left[piece].take(splits), self.right[piece].take(splits))

    def count_splits(self) -> np.ndarray:
        """(columns,)."""
        pieces = np.split(self.column, range(_PIECE, len(self.column), _PIECE))
        return np.asarray(sum(np.bincount(piece + 1, minlength=self.n_columns + 1) for piece in pieces))[1:]


def _within(indices: np.ndarray, low: int, high: int) -> bool:
    return bool(indices.min() >= low and indices.max() < high)


def expect(holds: Any, fault: str) -> None:
    if not holds:
        raise Unreadable(f"the model's trees are damaged: {fault}")


@contextmanager
def parsing() -> Iterator[None]:
    """Turn a reader's error on a truncated dump, or on a format that has changed, into a refusal."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise Unreadable(f"the model's trees are damaged or in an unknown format: {error!r}") from error


def starts(sizes: Any) -> np.ndarray:
    """Where each of these consecutive runs begins."""
    return np.cumsum(sizes, dtype=np.int64) - np.asarray(sizes, np.int64)


def ranks(sizes: Any) -> np.ndarray:
    """The position of each item of these consecutive runs within its own run."""
    return np.arange(np.sum(sizes, dtype=np.int64)) - np.repeat(starts(sizes), sizes)


def numbered(chosen: np.ndarray) -> np.ndarray:
    """0, 1, 2... at the chosen nodes and -1 at the others."""
    numbers = np.full(len(chosen), -1, np.int32)
    numbers[chosen] = np.arange(np.count_nonzero(chosen))
    return numbers
