"""The parts of a sum of shallow trees at the rows' own values, for H on all rows."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from paribus.data.rows import add_all
from paribus.data.tables.base import scramble
from paribus.engines.base import WORKING_CELLS, Parts
from paribus.engines.trees.bitsets import Bitsets
from paribus.engines.trees.counting import SetCounter
from paribus.engines.trees.kernels.bitsets import Events, add_events
from paribus.engines.trees.kernels.vectors import ROWS
from paribus.engines.trees.masks import aligned, blocks, split_rows
from paribus.engines.trees.paths import Expansion
from paribus.engines.trees.traversal import EncodedRows, Scratch
from paribus.runtime.workers import run_with_scratch

_EVENT_COST = 10  # on a block of rows, in units of counting one set of them


class TreeParts:
    """`subsets` begins with the single features, in order."""

    def __init__(
        self, bitsets: Bitsets, features: Sequence[np.ndarray], subsets: Sequence[tuple[int, ...]]
    ) -> None:
        self.bitsets, self.n_features = bitsets, len(features)
        self.entries = bitsets.paths.entries(features)
        self.expansion = Expansion(bitsets.paths.n_leaves, self.entries, len(features), subsets)

    def summarise(self, rows: EncodedRows, threads: int) -> tuple[np.ndarray, float]:
        """The expansion's counts, then for each entry the rows that pass its steps; and the total weight."""
        leaf = np.concatenate([self.expansion.leaf, self.entries.leaf])
        chosen = np.concatenate([~self.expansion.freed, self.entries.steps])
        weight = len(rows) if rows.weights is None else rows.weights.sum()
        return SetCounter(self.bitsets.paths, leaf, chosen).count(rows, threads)[0], float(weight)

    def _plan(self, shares: np.ndarray) -> tuple[Events, np.ndarray, np.ndarray]:
        """The events, the bounds of each state's, and the subsets that are listed.

        The states are each feature's total effect, then the pure part of each listed subset.
        """
        entries = self.entries
        passing = shares[len(self.expansion.leaf) :]
        of_leaf, of_entry = self._signatures()
        everything, of_own = np.full_like(entries.steps, -1), of_leaf[entries.leaf]
        # Averaging over one feature alone turns "passes its steps" into the share of rows that do.
        pieces: list[tuple[Any, ...]] = [
            (entries.feature, entries.leaf, everything, np.ones(len(entries)), of_own),
            (entries.feature, entries.leaf, ~entries.steps, -passing, of_own - of_entry),
        ]
        for terms in self.expansion.terms:
            if members := [entry for entry in terms.passes if entry is not None]:  # the others are constants
                steps, signature = (sum(own[entry] for entry in members) for own in (entries.steps, of_entry))
                amount = terms.sign * shares[terms.reach]
                pieces.append((self.n_features + terms.subset, terms.leaf, steps, amount, signature))
        state, leaf, chosen, amount, signature = map(np.concatenate, zip(*pieces, strict=True))
        in_use = np.union1d(np.arange(2 * self.n_features), np.flatnonzero(np.bincount(state)))
        if self.bitsets.paths.leaves.value.shape[1] == 1:
            kept, amount = self._merged(signature + scramble(state, 0), leaf, amount)
            state, leaf, chosen = state[kept], leaf[kept], chosen[kept]
        state = np.searchsorted(in_use, state)
        order = np.argsort(state.astype(np.min_scalar_type(len(in_use))), kind="stable")
        bounds = np.append(0, np.cumsum(np.bincount(state, minlength=len(in_use))))
        events = Events(leaf[order], chosen[order], amount[order])
        return events, bounds, in_use[self.n_features :] - self.n_features

    def _signatures(self) -> tuple[np.ndarray, np.ndarray]:
        """A hash of each leaf's steps and of each entry's. That of several entries is the sum of theirs."""
        paths, entries = self.bitsets.paths, self.entries
        of_leaf, of_entry = np.zeros(paths.n_leaves, np.uint64), np.zeros(len(entries), np.uint64)
        for step, branches in enumerate(paths.leaves.steps.T):
            hashes = scramble(branches, 2) * (branches > 0)
            of_leaf += hashes
            of_entry += hashes[entries.leaf] * (entries.steps >> step & 1 == 1)
        return of_leaf, of_entry

    def _merged(
        self, signature: np.ndarray, leaf: np.ndarray, amount: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The events that stand for all that add to the same rows, as many near the roots do; and amounts."""
        leaves = self.bitsets.paths.leaves
        value = leaves.value[leaf, 0]
        group, distinct = pd.factorize(signature + scramble(leaves.first_margin, 1)[leaf])
        # The largest leaf stands for the others, so nothing is divided by zero.
        largest, kept = np.zeros(len(distinct)), np.empty(len(distinct), np.int64)
        np.maximum.at(largest, group, np.abs(value))
        candidates = np.flatnonzero(np.abs(value) == largest[group])
        kept[group[candidates]] = candidates
        totals = np.bincount(group, amount * value)
        kept = kept[totals != 0]
        kept = kept[np.argsort(leaf[kept])]
        return kept, totals[group[kept]] / value[kept]

    def reducer(
        self, summary: tuple[np.ndarray, float], reduce: Callable[[Parts, np.ndarray], Any]
    ) -> Callable[[EncodedRows, int], Any]:
        bitsets, shares = self.bitsets, summary[0] / summary[1]
        events, bounds, listed = self._plan(shares)
        mean = bitsets.paths.total(shares[: bitsets.paths.n_leaves])
        n_states = len(bounds) - 1
        most = int(np.clip(WORKING_CELLS // (n_states * len(mean)), 64, ROWS))

        def compute(rows: EncodedRows, threads: int) -> Any:
            def piece(block: slice, scratch: Scratch) -> Any:
                masks, n_rows = bitsets.masks(scratch), block.stop - block.start
                masks.fill(rows.matrix[block])
                whole = bitsets.add_trees(scratch, np.zeros(n_rows) - mean[:, None])
                states = aligned((n_states, len(mean), -(-n_rows // 64) * 64), np.float64)
                add_events(masks.sets, bitsets.paths.leaves, events, bounds, states, masks.spare)
                states = states[:, :, :n_rows]
                parts = Parts(whole, states[: self.n_features], states[self.n_features :], listed)
                return reduce(parts, rows.shares(block)[0])

            def work(task: slice, scratch: Scratch) -> Any:
                return add_all(piece(block, scratch) for block in blocks(task, most))

            return add_all(
                run_with_scratch(work, split_rows(len(rows), _EVENT_COST * len(events.leaf) + 1), threads)
            )

        return compute
