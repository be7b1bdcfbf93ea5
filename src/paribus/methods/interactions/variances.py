"""The variances that H is made of: from an engine's own parts on all rows, or from any engine on a few."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any, cast

import numpy as np

from paribus.data.axes import Setting
from paribus.data.features import own_values
from paribus.data.rows import Block, LocalDataset, even_slices
from paribus.engines.base import WORKING_CELLS, Additive, Engine, Parts, Players
from paribus.engines.precision import rounding
from paribus.methods.study import Study
from paribus.runtime.progress import progress

Subset = tuple[int, ...]  # of the features, by number

FOLDS = 16
_ERROR_ROWS = 2_048  # of a larger sample, from which its error is judged


@dataclass(frozen=True, eq=False)
class Variances:
    """Over the rows. The last axis of each is the outputs."""

    whole: np.ndarray  # of the predictions
    total: np.ndarray  # of what all main effects leave over
    overall: np.ndarray  # (features,): of each one's interactions
    total_effect: np.ndarray  # (features,): of all that is lost by averaging over it
    pure: np.ndarray  # (subsets,): of its pure interaction
    joint: np.ndarray  # (subsets,): of its partial dependence


@dataclass(frozen=True, eq=False)
class _Moments:
    """Weighted means, and sums of squares around them: unlike plain ones, they survive a large constant."""

    weight: float
    means: np.ndarray
    squares: np.ndarray

    def __add__(self, other: "_Moments") -> "_Moments":
        weight = self.weight + other.weight
        share, gap = other.weight / (weight or 1), other.means - self.means
        return _Moments(
            weight, self.means + share * gap, self.squares + other.squares + self.weight * share * gap**2
        )

    def variances(self, n_features: int, noise: np.ndarray) -> Variances:
        """What is within the model's own rounding, or that of the sums, is zero."""
        found = self.squares / (self.weight or 1)
        found = np.where(found > noise**2 + 1e-15 * found[0], found, 0.0)
        overall, total_effect, by_subset = np.split(found[2:], [n_features, 2 * n_features])
        pure, joint = np.split(by_subset, 2)
        return Variances(
            whole=found[0], total=found[1], overall=overall, total_effect=total_effect, pure=pure, joint=joint
        )


class _Reducer:
    """From the parts of some rows to their moments, in the order of the fields of `Variances`."""

    def __init__(self, subsets: Sequence[Subset]) -> None:
        from scipy.sparse import csr_array

        number_of = {subset: number for number, subset in enumerate(subsets)}
        cells = [(number_of[outer], number_of[s]) for outer in subsets for s in [*_smaller(outer), outer]]
        # (subsets, subsets): a subset's partial dependence is the sum of the pure parts that its row marks.
        self._within = csr_array((np.ones(len(cells)), np.transpose(cells)))

    def __call__(self, parts: Parts, weights: np.ndarray) -> _Moments:
        weight, listed = float(weights.sum()), parts.listed
        shares, roots = weights / (weight or 1), np.sqrt(weights)

        def moments(values: np.ndarray) -> np.ndarray:
            means = np.vecdot(values, shares)
            deviations = values - means[..., None]
            deviations *= roots
            return np.array([means, np.vecdot(deviations, deviations)])

        singles, within = parts.pure[: len(parts.total_effect)], self._within[listed][:, listed]
        pure, joint = np.zeros((2, 2, self._within.shape[0], len(parts.whole)))
        pure[:, listed] = moments(parts.pure)
        joint[:, listed] = moments((within @ parts.pure.reshape(len(listed), -1)).reshape(parts.pure.shape))
        of_all = [
            np.array([parts.whole, parts.whole - singles.sum(axis=0)]),
            parts.total_effect - singles,
            parts.total_effect,
        ]
        means, squares = np.concatenate([*map(moments, of_all), pure, joint], axis=1)
        return _Moments(weight, means, squares)


def _smaller(subset: Subset) -> list[Subset]:
    return [inner for size in range(1, len(subset)) for inner in combinations(subset, size)]


def _folds(n_rows: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(n_rows) % FOLDS


def _summarise(players: Players, subsets: Sequence[Subset], engine: Engine, block: Block) -> Any:
    return cast(Additive, engine).summarise_parts(block, players, subsets)


def _reduce(players: Players, subsets: Sequence[Subset], summary: Any, engine: Engine, block: Block) -> Any:
    return cast(Additive, engine).reduce_parts(block, players, subsets, summary, _Reducer(subsets))


class FromParts:
    """In time that is linear in rows, for an engine that `has_parts`."""

    def __init__(self, study: Study, engine: Engine, players: Players) -> None:
        self.study, self.engine, self.players = study, engine, players
        # The engine sums the parts itself, in float64, so the model's own rounding never enters.
        self.noise = 1e-14 * np.abs(engine.predict(study.context.take(slice(16)))).max(axis=1)

    def __call__(self, subsets: Sequence[Subset]) -> Variances:
        return self._of(self.study, subsets)

    def _of(self, study: Study, subsets: Sequence[Subset]) -> Variances:
        summary = study.add_up(partial(_summarise, self.players, subsets), self.engine)
        moments: _Moments = study.add_up(partial(_reduce, self.players, subsets, summary), self.engine)
        return moments.variances(len(self.players), self.noise)

    def without_each_fold(self, subsets: Sequence[Subset]) -> tuple[list[Variances], int]:
        """With each fold of some rows left out in turn; and the number of those rows."""
        study = self.study
        rows = study.rows.draw(_ERROR_ROWS, study.seed)
        folds, found = _folds(len(rows), study.seed), []
        for number in progress(range(FOLDS)):
            others = rows.take(np.flatnonzero(folds != number))
            if others.group_weights().any():
                found.append(self._of(replace(study, rows=LocalDataset(others, study.seed)), subsets))
        return found, len(rows)


class FromRows:
    """For any engine, by putting every row at every row's values.

    With `with_error`, sums are kept by fold, so the jackknife costs no further prediction. The first axis of
    the parts is then the weighting: all rows, and then without each fold.
    """

    def __init__(self, study: Study, engine: Engine, players: Players, with_error: bool) -> None:
        self.engine, self.players = engine, players
        self.rows = study.rows.draw(study.rows.n_rows, study.seed)
        self.included = np.ones((1, 1))  # (weightings, folds): 1 over its total weight where it has the fold
        if with_error:
            self.rows = replace(self.rows, groups=_folds(len(self.rows), study.seed), n_groups=FOLDS)
            self.included = np.vstack([np.ones(FOLDS), 1 - np.eye(FOLDS)])
        totals = self.included @ self.rows.group_weights()
        self.included = self.included[totals > 0] / totals[totals > 0, None]
        self.shares = self.included[:, self.rows.group_numbers()] * self.rows.weights_or_ones()

        predictions = engine.predict(self.rows)
        self.mean = (predictions @ self.shares[0])[:, None]
        self.whole = predictions - self.mean
        single = rounding(engine.model, predictions) > 1e-9
        self.noise = (5e-7 if single else 2e-15) * np.abs(predictions).max(axis=1) * np.sqrt(len(players))
        self.pure: dict[Subset, np.ndarray] = {}  # (weightings, outputs, rows)
        self.total_effect = self._singles()

    def _points(self, subset: Subset) -> tuple[Setting, np.ndarray]:
        """The distinct values that the rows have for some features, and which each row has."""
        positions = [position for number in subset for position in self.players[number]]
        own = own_values(self.rows.table, positions)
        _, first, which = np.unique(
            self.rows.table.fingerprints(positions), return_index=True, return_inverse=True
        )
        # Trees are quicker along sorted points.
        order = np.lexsort([column.data[first] for column in own.points])
        return own.take(first[order]), np.argsort(order)[which]

    def _singles(self) -> np.ndarray:
        """Fill in each feature's pure part, and return its total effect: one matrix of curves gives both."""
        total_effect = np.tile(self.whole, (len(self.players), len(self.shares), 1, 1))
        most = max(2 * WORKING_CELLS // self.whole.size, 1)  # curves at a time, each of up to a point a row
        for some in progress(even_slices(len(self.players), most // len(self.rows))):
            points = [self._points((number,)) for number in range(some.start, some.stop)]
            totals = [np.zeros((len(self.whole), len(self.shares), setting.size)) for setting, _ in points]
            for rows in progress(even_slices(len(self.rows), most)):
                curves = self.engine.curves(self.rows.take(rows), [(setting,) for setting, _ in points])
                for part, total, values, (_, which) in zip(
                    total_effect[some], totals, curves, points, strict=True
                ):
                    values -= self.mean[..., None]
                    total += self.shares[:, rows] @ values
                    at_points = np.array([np.bincount(which, shares) for shares in self.shares])
                    part[..., rows] -= (at_points @ values.mT).swapaxes(0, 1)
            for number, (total, (_, which)) in enumerate(zip(totals, points, strict=True), some.start):
                self.pure[number,] = total.swapaxes(0, 1)[..., which]
        return total_effect

    def __call__(self, subsets: Sequence[Subset]) -> Variances:
        new = sorted((subset for subset in subsets if subset not in self.pure), key=len)
        points = [self._points(subset) for subset in new]
        totals = self.engine.sums(self.rows, [(setting,) for setting, _ in points]) if new else []
        for subset, by_fold, (_, which) in zip(new, totals, points, strict=True):
            joint = np.tensordot(self.included, by_fold, 1)[..., which] - self.mean
            self.pure[subset] = joint - sum(self.pure[s] for s in _smaller(subset))
        return self._under(0, subsets)

    def _under(self, weighting: int, subsets: Sequence[Subset]) -> Variances:
        parts = Parts(
            whole=self.whole,
            total_effect=self.total_effect[:, weighting],
            pure=np.array([self.pure[subset][weighting] for subset in subsets]),
            listed=np.arange(len(subsets)),
        )
        return _Reducer(subsets)(parts, self.shares[weighting]).variances(len(self.players), self.noise)

    def without_each_fold(self, subsets: Sequence[Subset]) -> tuple[list[Variances], int]:
        found = [self._under(weighting, subsets) for weighting in range(1, len(self.shares))]
        return found, len(self.rows)
