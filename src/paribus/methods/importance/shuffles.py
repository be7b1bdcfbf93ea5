"""Which row gives its values of a feature to which: any row, or one that is alike in the other features."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from paribus.data.axes import Feature, Setting
from paribus.data.features import own_values
from paribus.data.rows import Block, even_slices
from paribus.diagnostics.matching import match_rows
from paribus.engines.base import WORKING_CELLS

# Row i takes the setting's point donors[i]. The donors are a permutation of the rows.
Shuffle = tuple[Setting, np.ndarray]
Case = tuple[int, int]  # a repeat, and a feature's number


class Shuffles(ABC):
    """The repeated shuffles of some features among a block of rows."""

    def __init__(self, block: Block, features: Sequence[Feature], n_repeats: int) -> None:
        self.block, self.features, self.n_repeats = block, features, n_repeats

    @abstractmethod
    def take(self, wanted: Sequence[Case]) -> list[Shuffle]:
        """The shuffle for each case. It is the same whenever it is asked for."""

    @abstractmethod
    def with_same_donors(self) -> list[slice]:
        """Runs of features that have the same donors in any one repeat."""

    def _own_values(self, wanted: Sequence[Case]) -> dict[int, Setting]:
        numbers = {number for _, number in wanted}
        return {number: own_values(self.block.table, self.features[number].positions) for number in numbers}


class MarginalShuffles(Shuffles):
    """In each repeat, every feature is put in that repeat's order."""

    def __init__(self, block: Block, features: Sequence[Feature], orders: Sequence[np.ndarray]) -> None:
        super().__init__(block, features, len(orders))
        self.orders = orders

    def take(self, wanted: Sequence[Case]) -> list[Shuffle]:
        settings = self._own_values(wanted)
        return [(settings[number], self.orders[repeat]) for repeat, number in wanted]

    def with_same_donors(self) -> list[slice]:
        return even_slices(len(self.features), WORKING_CELLS // len(self.block))


class ConditionalShuffles(Shuffles):
    """Each feature is drawn from its distribution given the other columns."""

    def __init__(
        self, block: Block, features: Sequence[Feature], n_repeats: int, seed: int, threads: int
    ) -> None:
        super().__init__(block, features, n_repeats)
        self.seed, self.matchings = seed, match_rows(block, features, seed, threads)

    def take(self, wanted: Sequence[Case]) -> list[Shuffle]:
        settings = self._own_values(wanted)
        return [
            self.matchings[number].draw(settings[number], np.random.default_rng([self.seed, repeat]))
            for repeat, number in wanted
        ]

    def with_same_donors(self) -> list[slice]:
        return even_slices(len(self.features), 1)
