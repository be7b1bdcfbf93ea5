"""How far scores fall under shuffles, with a standard error that covers the rows as well as the shuffles.

A row influences a fall twice: by its own score, and through the row to which it gives its values. So each
change in a row's score is credited to both, and the variance of the fall is that of the rows' credits.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from paribus.data.rows import Block, even_slices
from paribus.engines.base import WORKING_CELLS, Engine
from paribus.engines.sweeps import swap_chunks
from paribus.methods.importance.metrics import Metric, shares_of
from paribus.methods.importance.scorer import Scorer, Scores
from paribus.methods.importance.shuffles import Case, Shuffle, Shuffles
from paribus.results.uncertainty import NORMAL_CRITICAL_VALUE, critical_value
from paribus.runtime.progress import progress, stages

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
    collectors: list[_ByRow | _AllAtOnce] = []
    for scorer in scorers:
        if (metric := scorer.metric(shuffles.block)) is None:
            collectors.append(_AllAtOnce(scorer, shuffles, errors))
        else:
            collectors.append(_ByRow(scorer, shuffles, metric, errors))
    engines = list(dict.fromkeys(scorer.engine for scorer in scorers))
    n_batched = sum(isinstance(one, _AllAtOnce) for one in collectors) if errors else 0
    with stages(len(engines) * shuffles.n_repeats, 2 * n_batched) as next_stage:
        for engine in progress(engines):
            _collect(engine, [one for one in collectors if one.scorer.engine is engine], shuffles)
        next_stage()
        return {label: falls for one in progress(collectors) for label, falls in one.falls().items()}


def _collect(engine: Engine | None, collectors: Sequence["_ByRow | _AllAtOnce"], shuffles: Shuffles) -> None:
    """Hand the collectors the predictions without a shuffle, and then those under each."""
    block = shuffles.block
    piecewise = all(isinstance(one, _ByRow) and one.metric.piecewise for one in collectors)
    most_rows = min(len(block), _PIECE_ROWS) if piecewise else len(block)
    pieces = even_slices(len(block), most_rows)
    for rows, piece in zip(pieces, block.chunks(most_rows), strict=True):
        predictions = None if engine is None else engine.swapped(piece, [()])
        for collector in collectors:
            collector.start(rows, predictions)
    # By repeat first: the features of one repeat share a pass through a pipeline.
    cases = list(product(range(shuffles.n_repeats), range(len(shuffles.features))))
    n_outputs = max(one.scorer.n_outputs for one in collectors)
    most_cases = 1 if engine is None else 3 * WORKING_CELLS // (most_rows * n_outputs)
    for some in progress(even_slices(len(cases), most_cases)):
        drawn = shuffles.take(cases[some])
        chunks = swap_chunks(block, [(shuffle,) for shuffle in drawn], most_rows)
        for rows, (piece, swaps) in zip(progress(pieces), chunks, strict=True):
            predictions = None if engine is None else engine.swapped(piece, swaps)
            for collector in collectors:
                collector.add(cases[some], drawn, rows, predictions)


class _ByRow:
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
        # (features, buckets), summed over repeats: the falls credited, and the weight of the rows given to.
        self._credits, self._given = np.zeros((2, n_features, self._n_buckets))
        # The sums of the weighted falls times themselves, and times the weights.
        self._moments = np.zeros((n_features, 2))

    def start(self, rows: slice, predictions: np.ndarray | None) -> None:
        assert predictions is not None
        self._unshuffled[rows] = self.metric.by_row(self.scorer.prepare(predictions[0]), rows)

    def add(
        self, cases: Sequence[Case], drawn: Sequence[Shuffle], rows: slice, predictions: np.ndarray | None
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

    def falls(self) -> dict[str, Falls]:
        errors = self._standard_errors() if self._errors else None
        return {self.scorer.label: Falls(float(self._unshuffled @ self._shares), self._repeats, errors)}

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
        z = NORMAL_CRITICAL_VALUE
        stretch = 1 + np.abs(np.vecdot(standard**2, standard)) * (2 * z**2 + 1) / (6 * z)
        return stretch * _widened(np.clip(variances - doubled, variances / 2, variances), freedom)


class _AllAtOnce:
    """Collects the scores that a scorer gives to all rows at once."""

    def __init__(self, scorer: Scorer, shuffles: Shuffles, errors: bool) -> None:
        self.scorer, self._shuffles, self._errors = scorer, shuffles, errors
        self._baseline: Scores = {}
        self._repeats: dict[str, np.ndarray] = {}

    def start(self, _: slice, predictions: np.ndarray | None) -> None:
        (self._baseline,) = self.scorer.overall(self._shuffles.block, [()], predictions)
        shape = len(self._shuffles.features), self._shuffles.n_repeats
        self._repeats = {label: np.zeros(shape) for label in self._baseline}

    def add(
        self, cases: Sequence[Case], drawn: Sequence[Shuffle], _: slice, predictions: np.ndarray | None
    ) -> None:
        found = self.scorer.overall(self._shuffles.block, [(shuffle,) for shuffle in drawn], predictions)
        for (repeat, number), scores in zip(cases, found, strict=True):
            for label, score in scores.items():
                self._repeats[label][number, repeat] = self._baseline[label] - score

    def falls(self) -> dict[str, Falls]:
        found = self._standard_errors() if self._errors else {}
        return {
            label: Falls(float(baseline), self._repeats[label], found.get(label))
            for label, baseline in self._baseline.items()
        }

    def _standard_errors(self) -> dict[str, np.ndarray]:
        """From the falls in batches of rows, each taken together with the rows to which it gives values."""
        shuffles, batches = self._shuffles, _batches(self._shuffles.block, self.scorer)
        falls = {label: np.full((len(shuffles.features), _BATCHES), np.nan) for label in self._baseline}
        totals = self._totals()
        for features in progress(shuffles.with_same_donors()):
            for batch in progress(range(_BATCHES)):
                repeat, in_batch = batch % shuffles.n_repeats, batches == batch
                drawn = shuffles.take([(repeat, number) for number in range(features.start, features.stop)])
                rows = np.flatnonzero(in_batch | in_batch[drawn[0][1]])
                for label, scores in self._scores_of(rows, drawn).items():
                    growth = len(batches) / len(rows) if label in totals else 1
                    falls[label][features, batch] = growth * (scores[0] - scores[1:])
        share = float(np.mean(batches >= 0))
        return {label: _error_from_batches(falls[label], share, self._repeats[label]) for label in falls}

    def _totals(self) -> set[str]:
        """The scores that add up over rows, as a profit does, where most are means. Two halves tell which."""
        number = int(np.abs(list(self._repeats.values()))[:, :, 0].sum(axis=0).argmax())
        drawn, n_rows = self._shuffles.take([(0, number)]), len(self._shuffles.block)
        first, second = (self._scores_of(np.arange(start, n_rows, 2), drawn) for start in (0, 1))
        totals = set()
        for label in first.keys() & second.keys():
            of_all = self._baseline[label] - np.array([0, self._repeats[label][number, 0]])
            added = first[label] + second[label]
            if np.abs(added - of_all).sum() < np.abs(added / 2 - of_all).sum():
                totals.add(label)
        return totals

    def _scores_of(self, rows: np.ndarray, drawn: Sequence[Shuffle]) -> dict[str, np.ndarray]:
        """Of some rows as they are, and then under each shuffle; none if they cannot be scored."""
        if len(rows) < 2:
            return {}
        in_order = np.arange(len(rows))
        swaps = [((setting.take(donors[rows]), in_order),) for setting, donors in drawn]
        try:
            with warnings.catch_warnings(action="ignore"):
                found = self.scorer.overall(self._shuffles.block.take(rows), [(), *swaps])
        except (ValueError, ZeroDivisionError):  # as where they lack a class
            return {}
        return {label: np.array([scores[label] for scores in found]) for label in found[0]}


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
    return np.sqrt(variances) * critical_value(degrees_of_freedom) / NORMAL_CRITICAL_VALUE
