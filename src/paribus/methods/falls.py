"""How far scores fall under shuffles, with a standard error that covers the rows as well as the shuffles.

A row sways a fall twice: by its own score, and through the row to which it gives its values. So each change
in a row's score is credited to both, and the variance of the fall is the scatter of the rows' credits.
"""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from paribus.data.rows import Block, even_slices
from paribus.engines.base import WORKING_CELLS, Engine, swap_chunks
from paribus.methods.metrics import Metric, shares_of
from paribus.methods.scoring import Scorer, Scores
from paribus.methods.shuffles import Shuffle, Shuffles
from paribus.runtime.progress import progress, stages

_Z = ndtri(0.975)
_PIECE_ROWS = 65_536  # scored at a time, where the scores allow it
_BUCKETS = 1_024  # beyond this many rows, credits are pooled at random
_BATCHES, _BATCHED_ROWS = 10, 5_000  # for the error of a score that is not known row by row


@dataclass(frozen=True, eq=False)
class Falls:
    """Of one score."""

    baseline: float
    repeats: np.ndarray  # (features, repeats)
    standard_error: np.ndarray | None  # (features,): of the mean over repeats, if it was asked for


def measure_falls(scorers: Sequence[Scorer], shuffles: Shuffles, *, errors: bool) -> dict[str, Falls]:
    """By the score's label. Scorers that have the same engine share its predictions."""
    tallies: list[_RowTally | _WholeTally] = []
    by_engine: dict[Engine | None, list[_RowTally | _WholeTally]] = defaultdict(list)
    for scorer in scorers:
        metric = scorer.metric(shuffles.block)
        tally = (
            _WholeTally(scorer, shuffles) if metric is None else _RowTally(scorer, shuffles, metric, errors)
        )
        tallies.append(tally)
        by_engine[scorer.engine].append(tally)
    n_batched = sum(isinstance(tally, _WholeTally) for tally in tallies) if errors else 0
    with stages(len(by_engine) * shuffles.n_repeats, 2 * n_batched) as next_stage:
        for engine, its_tallies in progress(list(by_engine.items())):
            _run(engine, its_tallies, shuffles)
        next_stage()
        return {label: falls for tally in progress(tallies) for label, falls in tally.falls(errors).items()}


def _run(engine: Engine | None, tallies: Sequence["_RowTally | _WholeTally"], shuffles: Shuffles) -> None:
    block = shuffles.block
    piecewise = all(isinstance(tally, _RowTally) and tally.metric.piecewise for tally in tallies)
    held = min(len(block), _PIECE_ROWS) if piecewise else len(block)
    width = max(tally.scorer.n_outputs for tally in tallies)
    pieces = even_slices(len(block), held)
    for rows, piece in zip(pieces, block.chunks(held), strict=True):
        predictions = None if engine is None else engine.swapped(piece, [()])
        for tally in tallies:
            tally.start(rows, predictions)
    # By repeat first: the features of one repeat share a pass through a pipeline.
    cases = [
        (repeat, number) for repeat in range(shuffles.n_repeats) for number in range(len(shuffles.features))
    ]
    for some in progress(
        even_slices(len(cases), 1 if engine is None else 3 * WORKING_CELLS // (held * width))
    ):
        drawn = shuffles.take(cases[some])
        chunks = swap_chunks(block, [(shuffle,) for shuffle in drawn], held)
        for rows, (piece, swaps) in zip(progress(pieces), chunks, strict=True):
            predictions = None if engine is None else engine.swapped(piece, swaps)
            for tally in tallies:
                tally.add(cases[some], drawn, rows, predictions)


class _RowTally:
    """Adds up a score that is known row by row."""

    def __init__(self, scorer: Scorer, shuffles: Shuffles, metric: Metric, errors: bool) -> None:
        self.scorer, self.metric, self._errors = scorer, metric, errors
        n_rows, n_features = len(shuffles.block), len(shuffles.features)
        self._shares, self._unshuffled = shares_of(shuffles.block), np.empty(n_rows)
        self._repeats = np.zeros((n_features, shuffles.n_repeats))
        self._n_buckets = min(n_rows, _BUCKETS)
        self._buckets = (
            np.random.default_rng(0).integers(_BUCKETS, size=n_rows)
            if n_rows > _BUCKETS
            else np.arange(n_rows)
        )
        # (features, buckets), summed over repeats: the falls credited, and the weight of the donors' takers.
        self._credits, self._given = np.zeros((2, n_features, self._n_buckets))
        self._moments = np.zeros(
            (n_features, 2)
        )  # the weighted falls times themselves, and times the weights

    def start(self, rows: slice, predictions: np.ndarray | None) -> None:
        assert predictions is not None
        self._unshuffled[rows] = self.metric.by_row(self.scorer.prepare(predictions[0]), rows)

    def add(
        self,
        cases: Sequence[tuple[int, int]],
        drawn: Sequence[Shuffle],
        rows: slice,
        predictions: np.ndarray | None,
    ) -> None:
        assert predictions is not None
        shares, last_donors = self._shares[rows], None
        for (repeat, number), (_, donors), predicted in zip(cases, drawn, predictions, strict=True):
            falls = self._unshuffled[rows] - self.metric.by_row(self.scorer.prepare(predicted), rows)
            falls *= shares
            self._repeats[number, repeat] += falls.sum()
            if not self._errors:
                continue
            if donors is not last_donors:
                last_donors, of_donors = donors, self._buckets[donors[rows]]
                given = self._pool(of_donors, shares)
            self._credits[number] += self._pool(self._buckets[rows], falls) + self._pool(of_donors, falls)
            self._given[number] += given
            self._moments[number] += np.vecdot(falls, falls), np.vecdot(falls, shares)

    def _pool(self, buckets: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.bincount(buckets, values, self._n_buckets)

    def falls(self, errors: bool) -> dict[str, Falls]:
        baseline = float(self._unshuffled @ self._shares)
        return {
            self.scorer.label: Falls(baseline, self._repeats, self._standard_errors() if errors else None)
        }

    def _standard_errors(self) -> np.ndarray:
        if self._n_buckets == 1:
            return np.full(len(self._repeats), np.nan)
        # A row that adds to the score's divisor, as to the variance of y in R², takes from every fall.
        divisor = 1 if self.metric.divisor is None else self.metric.divisor
        own = self._pool(self._buckets, self._shares * divisor)
        n_repeats, means = self._repeats.shape[1], self._repeats.mean(axis=1)
        influences = self._credits / n_repeats - means[:, None] * (own + self._given / n_repeats)
        variances = np.vecdot(influences, influences) * self._n_buckets / (self._n_buckets - 1)
        # Each fall's own square is in there twice, once for each of its rows, and belongs there once.
        squares, products = self._moments.T / n_repeats
        doubled = (squares - 2 * means * products + means**2 * (self._shares @ self._shares)) / n_repeats
        standard = influences / np.sqrt(np.where(variances > 0, variances, 1))[:, None]
        # Where a few rows make most of the variance, it is poorly known: each gives one degree of freedom.
        freedom = 1 / np.clip(np.vecdot(standard**2, standard**2), 1 / self._n_buckets, 1 / 2)
        # Skewed losses need a longer arm on one side, by Edgeworth's expansion. Both arms get that length.
        stretch = 1 + np.abs(np.vecdot(standard**2, standard)) * (2 * _Z**2 + 1) / (6 * _Z)
        return stretch * _widened(np.clip(variances - doubled, variances / 2, variances), freedom)


class _WholeTally:
    """Collects the scores that a scorer gives to all rows at once."""

    def __init__(self, scorer: Scorer, shuffles: Shuffles) -> None:
        self.scorer, self._shuffles = scorer, shuffles
        self._baseline: Scores = {}
        self._repeats: dict[str, np.ndarray] = {}

    def start(self, _: slice, predictions: np.ndarray | None) -> None:
        (self._baseline,) = self.scorer.overall(self._shuffles.block, [()], predictions)
        shape = len(self._shuffles.features), self._shuffles.n_repeats
        self._repeats = {label: np.zeros(shape) for label in self._baseline}

    def add(
        self,
        cases: Sequence[tuple[int, int]],
        drawn: Sequence[Shuffle],
        _: slice,
        predictions: np.ndarray | None,
    ) -> None:
        found = self.scorer.overall(self._shuffles.block, [(shuffle,) for shuffle in drawn], predictions)
        for (repeat, number), scores in zip(cases, found, strict=True):
            for label, score in scores.items():
                self._repeats[label][number, repeat] = self._baseline[label] - score

    def falls(self, errors: bool) -> dict[str, Falls]:
        found = self._standard_errors() if errors else {}
        return {
            label: Falls(float(baseline), self._repeats[label], found.get(label))
            for label, baseline in self._baseline.items()
        }

    def _standard_errors(self) -> dict[str, np.ndarray]:
        """From the falls in batches of rows, each taken together with the rows to which it gives values."""
        shuffles, batches = self._shuffles, _batches(self._shuffles.block, self.scorer)
        falls = {label: np.full((len(shuffles.features), _BATCHES), np.nan) for label in self._baseline}
        for features in progress(shuffles.with_same_donors()):
            for batch in progress(range(_BATCHES)):
                repeat = batch % shuffles.n_repeats
                drawn = shuffles.take([(repeat, number) for number in range(features.start, features.stop)])
                # A scorer may refuse a batch that all rows would pass, such as one that lacks a class.
                with warnings.catch_warnings(action="ignore"), suppress(ValueError, ZeroDivisionError):
                    for label, values in self._falls_in(batches == batch, drawn).items():
                        falls[label][features, batch] = values
        share = float(np.mean(batches >= 0))
        return {label: _error_from_batches(falls[label], share, self._repeats[label]) for label in falls}

    def _falls_in(self, batch: np.ndarray, drawn: Sequence[Shuffle]) -> dict[str, np.ndarray]:
        block, donors = self._shuffles.block, drawn[0][1]
        rows = np.flatnonzero(batch | batch[donors])
        if len(rows) < 2:
            return {}
        in_order = np.arange(len(rows))
        swaps = [((setting.take(donors[rows]), in_order),) for setting, _ in drawn]
        unshuffled, *found = self.scorer.overall(block.take(rows), [(), *swaps])
        falls = {}
        for label, baseline in unshuffled.items():
            # A score that is a total, such as a profit, is only the batch's part of that of all rows.
            growth = len(block) / len(rows)
            is_total = abs(baseline * growth - self._baseline[label]) < abs(self._baseline[label]) / 2
            falls[label] = np.array([baseline - scores[label] for scores in found]) * (
                growth if is_total else 1
            )
        return falls


def _batches(block: Block, scorer: Scorer) -> np.ndarray:
    """Each row's batch, or -1 for none. Every batch gets its share of each class."""
    order, most = np.random.default_rng(0).permutation(len(block)), _BATCHED_ROWS
    if scorer.model.classes is not None and len(block.targets) == 1:
        _, classes, counts = np.unique(block.targets[0].data, return_inverse=True, return_counts=True)
        most = max(most, 20 * _BATCHES * len(block) // counts.min())
        order = order[:most][np.argsort(classes[order[:most]], kind="stable")]
    batches = np.full(len(block), -1)
    batches[order[:most]] = np.arange(len(order[:most])) % _BATCHES
    return batches


def _error_from_batches(falls: np.ndarray, share: float, repeats: np.ndarray) -> np.ndarray:
    """`falls` (features, batches) are NaN where unknown, and the batches hold this share of the rows."""
    known = np.ma.masked_invalid(falls)
    freedom = known.count(axis=1) - 1
    # A batch's fall is the mean of what its rows take and what they give, and their influence is the sum.
    variances = 4 * known.var(axis=1, ddof=1).filled(np.nan) * share / _BATCHES
    if (n_repeats := repeats.shape[1]) > 1:
        # That counts the noise of one shuffle twice, where the mean has it once in `n_repeats`. The noise
        # itself is roughly known, so it may take away no more than it does from a feature of no use.
        variances = np.maximum(variances - (2 - 1 / n_repeats) * repeats.var(axis=1, ddof=1), 0.4 * variances)
    return _widened(variances, freedom)


def _widened(variances: np.ndarray, degrees_of_freedom: np.ndarray) -> np.ndarray:
    """Standard errors of which the usual 1.96 give Student's 95% interval."""
    return np.sqrt(variances) * stdtrit(degrees_of_freedom, 0.975) / _Z
