"""What every engine can do: predict with some features replaced, row by row or summed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, Literal

import numpy as np

from paribus.data.axes import Setting
from paribus.data.columns import Column
from paribus.data.rows import Block, even_slices
from paribus.data.tables import Table, as_table
from paribus.models.links import IDENTITY, Link
from paribus.models.model import Model
from paribus.runtime.workers import count_threads

Scale = Literal["response", "link"]
Sweep = tuple[Setting, ...]  # every row is put at every combination of the settings' points
Operation = Literal["sums", "curves", "swapped"]
Swap = tuple[tuple[Setting, np.ndarray], ...]  # each row is put at its own point of each setting
Players = Sequence[tuple[int, ...]]  # for each feature, the positions of its columns

# The most numbers that a working array holds: 32 MB.
WORKING_CELLS = 4_000_000


class Engine(ABC):
    """All engines give the same numbers. Offsets and weights come with the block."""

    name: str
    # Whether the predictions are a known sum of simple terms, so that the methods of `Additive` work.
    additive = False
    is_fast = True  # no part of it calls the model at each point
    fallback: str | None = None  # which part does, and why, unless that was asked for
    one_at_a_time = False  # whether threads must take turns to use it

    def __init__(self, model: Model, scale: Scale, n_jobs: int | None) -> None:
        self.model, self.scale, self.n_jobs = model, scale, n_jobs
        self.link: Link = IDENTITY if scale == "link" or model.link is None else model.link

    @property
    def threads(self) -> int:
        return count_threads(self.n_jobs)

    @property
    def has_parts(self) -> bool:
        """Whether `Additive.reduce_parts` works."""
        return self.additive

    def predict(self, block: Block) -> np.ndarray:
        """(outputs, rows)."""
        return self.swapped(block, [()])[0]

    @abstractmethod
    def swapped(self, block: Block, swaps: Sequence[Swap]) -> np.ndarray:
        """(swaps, outputs, rows)."""

    @abstractmethod
    def curves(self, block: Block, sweeps: Sequence[Sweep]) -> list[np.ndarray]:
        """For each sweep, (outputs, rows, *grid)."""

    @abstractmethod
    def sums(self, block: Block, sweeps: Sequence[Sweep]) -> list[np.ndarray]:
        """For each sweep, the weighted sums over rows, (groups, outputs, *grid)."""

    def has_steps(self, positions: Sequence[int]) -> bool:
        """Whether predictions are step functions of these columns, so that `steps` works for them."""
        return False

    def steps(self, table: Table, settings: Sequence[Setting]) -> list[np.ndarray]:
        """For each setting, a label for each point: the model cannot tell points of one label apart."""
        raise ValueError(
            f"grid='exact' needs the steps of a tree model, and {self.model.name} has none that are known."
        )


@dataclass(frozen=True, eq=False)
class Parts:
    """Functions of the rows' own values, each known up to a constant, from which H is made."""

    whole: np.ndarray  # (outputs, rows): the prediction
    # (features, outputs, rows): the prediction less the partial dependence on all other features.
    total_effect: np.ndarray
    # (listed, outputs, rows): the partial dependence on a subset less the pure parts of its own subsets.
    pure: np.ndarray
    # Which of the subsets these are. The single features come first, and are always listed; the pure part
    # of a subset that is not listed is zero.
    listed: np.ndarray


class Additive(Engine):
    """An engine that can work against all rows in linear time, while `additive` holds."""

    @abstractmethod
    def summarise_parts(self, block: Block, players: Players, subsets: Sequence[tuple[int, ...]]) -> Any:
        """What `reduce_parts` must know of background rows. Summaries add up."""

    @abstractmethod
    def reduce_parts(
        self,
        block: Block,
        players: Players,
        subsets: Sequence[tuple[int, ...]],
        summary: Any,
        reduce: Callable[[Parts, np.ndarray], Any],
    ) -> Any:
        """Add up ``reduce(parts, weights)`` over pieces of the block."""

    @abstractmethod
    def summarise_shap(self, block: Block, players: Players) -> Any:
        """What `shap` must know of background rows. Summaries add up."""

    @abstractmethod
    def shap(self, block: Block, players: Players, summary: Any) -> tuple[np.ndarray, np.ndarray]:
        """Interventional SHAP values (outputs, rows, features), and the background's mean (outputs,)."""

    def shap_background_limit(self, players: Players, explained: int) -> int | None:
        """How many background rows it can afford, where the cost is not linear in them."""
        return None


def shape_of(sweep: Sweep) -> tuple[int, ...]:
    return tuple(setting.size for setting in sweep)


def size_of(sweep: Sweep) -> int:
    return prod(shape_of(sweep))


def at_points(sweep: Sweep, points: np.ndarray) -> dict[int, Column]:
    """What to write into a table so that each of its rows is at its point of the flattened grid."""
    return columns_of(tuple(zip(sweep, np.unravel_index(points, shape_of(sweep)), strict=True)))


def columns_of(swap: Swap) -> dict[int, Column]:
    return {j: column for setting, chosen in swap for j, column in setting.columns(chosen).items()}


def positions_of(swap: Swap) -> list[int]:
    return [position for setting, _ in swap for position in setting.positions]


def points_of(sweep: Sweep) -> Swap:
    """The sweep's combinations of points, in order."""
    return tuple(zip(sweep, np.unravel_index(np.arange(size_of(sweep)), shape_of(sweep)), strict=True))


def in_grid_shapes(found: Sequence[np.ndarray], sweeps: Sequence[Sweep]) -> list[np.ndarray]:
    """From a last axis of each sweep's points to an axis for each of its settings."""
    return [values.reshape(*values.shape[:2], *shape_of(s)) for values, s in zip(found, sweeps, strict=True)]


def has_labels(rows: Block) -> bool:
    """Whether the rows have an index of dates, names or the like, and not mere numbering."""
    if not rows.table.has_index:
        return False
    index = rows.table.native.index
    return index.dtype.kind not in "iu" or index.name is not None


def edited_block(block: Block, rows: np.ndarray, columns: dict[int, Column]) -> Block:
    """These rows with some columns replaced, to be predicted one by one: it has offsets, and no weights."""
    absent_is_missing = getattr(block.table, "absent_is_missing", False)
    table = as_table(block.table.edited(rows, columns), absent_is_missing=absent_is_missing)
    return Block(table, block.index[rows], offset=None if block.offset is None else block.offset[rows])


def distinct(settings: Iterable[Setting]) -> list[Setting]:
    return list(dict.fromkeys(settings))


def pack(sweeps: Sequence[Sweep]) -> list[list[int]]:
    """Share sweeps out among as few batches as will give each column one setting at most."""
    batches: list[tuple[dict[int, Setting], list[int]]] = []
    for number, sweep in enumerate(sweeps):
        wanted = {position: setting for setting in sweep for position in setting.positions}
        for owners, members in batches:
            if all(owners.get(position, setting) is setting for position, setting in wanted.items()):
                owners.update(wanted)
                members.append(number)
                break
        else:
            batches.append((wanted, [number]))
    return [members for _, members in batches]


def point_tables(table: Table, settings: Iterable[Setting]) -> Iterator[tuple[list[Setting], Any]]:
    """Containers whose first rows hold the points of several settings side by side.

    One pass of a column-wise transformation over such a container serves all its settings.
    """
    settings = distinct(settings)
    for members in pack([(setting,) for setting in settings]):
        batch = [settings[member] for member in members]
        rows = np.arange(max(setting.size for setting in batch))
        columns: dict[int, Column] = {}
        for setting in batch:
            columns |= setting.columns(rows % setting.size)
        yield batch, table.edited(np.zeros_like(rows), columns)


def swap_chunks(block: Block, swaps: Sequence[Swap], most: int) -> Iterator[tuple[Block, Sequence[Swap]]]:
    """Split the rows, leaving each piece's settings no more points than it has rows."""
    if len(block) <= most:
        yield block, swaps
        return
    for rows in even_slices(len(block), most):
        in_order = np.arange(rows.stop - rows.start)
        cut = {
            (setting, id(chosen)): (setting.take(chosen[rows]), in_order)
            if setting.size > most
            else (setting, chosen[rows])
            for swap in swaps
            for setting, chosen in swap
        }
        yield (
            block.take(rows),
            [tuple(cut[setting, id(chosen)] for setting, chosen in swap) for swap in swaps],
        )


def join_rows(pieces: Sequence[np.ndarray], axis: int) -> np.ndarray:
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis)


def join_curves(pieces: Iterable[list[np.ndarray]]) -> list[np.ndarray]:
    """From each piece's curves for all sweeps to each sweep's curves for all rows."""
    return [join_rows(parts, 1) for parts in zip(*pieces, strict=True)]


def rounding(model: Model, predictions: np.ndarray) -> float:
    """How far a model's own predictions may be from exact, relative to their magnitude."""
    with np.errstate(over="ignore"):
        single = np.array_equal(predictions, predictions.astype(np.float32))
    return max(model.precision, 1e-5) if single else model.precision


def resolution(model: Model, predictions: np.ndarray) -> float:
    """The smallest difference between two predictions that is not rounding, relative to their size.

    It is far finer than `rounding`, which must allow for a whole long sum.
    """
    return 1e-6 if rounding(model, predictions) > 1e-8 else 1e-12
