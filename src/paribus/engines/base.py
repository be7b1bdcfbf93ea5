"""What every engine can do: predict with some features replaced, row by row or summed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from paribus.data.axes import Setting
from paribus.data.rows import Block
from paribus.data.tables import Table
from paribus.engines.sweeps import Swap, Sweep
from paribus.models.links import IDENTITY, Link
from paribus.models.model import Model
from paribus.runtime.workers import count_threads

Scale = Literal["response", "link"]
Operation = Literal["sums", "curves", "swapped"]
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
