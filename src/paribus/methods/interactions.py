"""Friedman's H statistic (Friedman and Popescu 2008)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from functools import reduce as fold
from itertools import combinations
from typing import Any, cast

import numpy as np

from paribus.data.axes import Feature, Setting
from paribus.data.features import listed, own_values
from paribus.data.rows import Block, even_slices
from paribus.engines import EngineName
from paribus.engines.base import WORKING_CELLS, Additive, Engine, Parts, Players, Scale, rounding
from paribus.methods.options import (
    Columns,
    ColumnSets,
    Features,
    ModelLike,
    Options,
    RowValues,
    Seed,
    TableLike,
)
from paribus.methods.study import Study, begin
from paribus.results.base import ByFeature
from paribus.results.interactions import Interactions
from paribus.runtime.checks import check_count
from paribus.runtime.workers import progress

Subset = tuple[int, ...]
_SAMPLE_ROWS = 500
# How many of the strongest features are combined, by whether the cost is linear in rows.
_PAIRED = {True: 100, False: 6}
_TRIPLED = {True: 8, False: 4}


def h_statistic(
    model: ModelLike,
    X: TableLike,
    features: Features | None = None,
    *,
    top: int | None = None,
    threeway: bool | int = False,
    categorical: Columns | None = None,
    one_hot: ColumnSets | None = None,
    scale: Scale | None = None,
    sample_weight: RowValues | None = None,
    sample: int | None = None,
    engine: EngineName = "auto",
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> Interactions:
    """The share of the predictions' variance that comes from interactions: in total, by feature and by pair.

    For shallow trees on the link scale, and for linear models, it is exact on all rows. Elsewhere the cost
    is quadratic in rows, so it uses `sample` rows, 500 by default, and pairs up only the strongest features.

    Args:
        features: The features to report and combine, or tuples that name pairs and triples; None for all.
        top: Pair up this many of the features with the most interaction: by default 6 where the cost is
            quadratic, and 100 where it is not.
        threeway: Also give triples, among the strongest few features or among this many.
        scale: By default the link, where the model has one.

    The other options are those of `partial_dependence`. An offset belongs to no feature, so there is none.
    """
    options = Options(
        categorical=categorical,
        one_hot=one_hot,
        scale=scale,
        sample_weight=sample_weight,
        sample=sample,
        engine=engine,
        random_state=random_state,
        n_jobs=n_jobs,
    )
    study = begin(model, X, options)
    for argument, count in (("top", top), ("threeway", None if isinstance(threeway, bool) else threeway)):
        if count is not None:
            check_count(argument, count, least=2 if argument == "top" else 3)
    players, combined, named = _players(study, features)
    chosen, provenance = study.start(
        study.own_sweeps([f.positions for f in players]), uses=("sums", "curves")
    )
    linear = chosen.has_parts
    if not linear:
        study = study.sampled(sample or _SAMPLE_ROWS)
    measure = (_OnAllRows if linear else _OnSample)(study, chosen, [player.positions for player in players])

    most = {2: top or _PAIRED[linear], 3: _TRIPLED[linear] if threeway is True else int(threeway)}
    singles, notes = [(number,) for number in range(len(players))], []
    if any(0 < count < len(combined) for count in most.values()):
        strength = _Statistics(measure(singles), measure.noise).overall.sum(axis=1)
        combined = sorted(combined, key=lambda number: -strength[number])
    for size, word in ((2, "pairs"), (3, "triples")):
        named += combinations(sorted(combined[: most[size]]), size)
        if 0 < most[size] < len(combined):
            notes.append(f"{word} among the {most[size]} strongest of {len(combined)} features")
    subsets = [*singles, *dict.fromkeys([*(pair for s in named for pair in combinations(s, 2)), *named])]
    found = _Statistics(measure(subsets), measure.noise)

    shown = sorted({*combined, *(number for subset in named for number in subset)})
    ranked = sorted(range(len(players), len(subsets)), key=lambda number: -found.pure[number].sum())

    def by_feature(values: np.ndarray) -> ByFeature[np.ndarray]:
        return ByFeature({players[number].name: values[number] for number in shown})

    def by_subset(size: int, values: np.ndarray) -> ByFeature[np.ndarray]:
        items = {
            tuple(players[k].name for k in subsets[n]): values[n] for n in ranked if len(subsets[n]) == size
        }
        return ByFeature(items, any_order=True)

    def layout(total: np.ndarray, overall: np.ndarray, pure: np.ndarray, lost: np.ndarray) -> tuple[Any, ...]:
        return total, by_feature(overall), by_subset(2, pure), by_subset(3, pure), by_feature(lost)

    shares = [_ratio(part, found.whole) for part in (found.total, found.overall, found.lost)]
    return Interactions(
        *layout(shares[0], shares[1], _ratio(found.pure, found.joint), shares[2]),
        *layout(found.total, found.overall, found.pure, found.lost),
        {players[number].name: players[number].label for number in shown},
        provenance.noting(*notes, n_rows=study.rows.n_rows),
    )  # type: ignore[call-arg]


def _players(study: Study, features: Any) -> tuple[list[Feature], list[int], list[Subset]]:
    """All features, the numbers of those to combine, and the subsets that were named."""
    players = study.catalogue.everything(unlisted=True)
    keys = [features] if isinstance(features, tuple) else listed(features)
    if features is None:
        keys = [feature.name for feature in study.catalogue.everything()]
    if not keys:
        raise ValueError("features is empty; name at least one, or pass None for all.")
    number_of = {player: number for number, player in enumerate(players)}

    def number(key: Any) -> int:
        feature = study.catalogue.feature(key)
        if feature not in number_of:
            raise ValueError(f"features: {key!r} is part of a one_hot set; name the set instead.")
        return number_of[feature]

    named = [tuple(sorted(set(map(number, key)))) for key in keys if isinstance(key, tuple)]
    if any(len(subset) not in (2, 3) for subset in named):
        raise ValueError(f"features is {features!r}; a tuple names two or three different features.")
    return players, list(dict.fromkeys(number(key) for key in keys if not isinstance(key, tuple))), named


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return np.divide(numerator, denominator, out=np.zeros_like(numerator), where=denominator > 0)


class _Moments:
    """Reduces the parts of some rows to weighted sums and sums of squares, which add up over rows."""

    def __init__(self, subsets: Sequence[Subset]) -> None:
        self.subsets = subsets
        self.number_of = {subset: number for number, subset in enumerate(subsets)}

    def __call__(self, parts: Parts, weights: np.ndarray) -> tuple[Any, ...]:
        def moments(values: np.ndarray) -> np.ndarray:
            return np.array([np.vecdot(values, weights), np.vecdot(values * weights, values)])

        singles = parts.pure[: len(parts.total_effect)]
        pure = np.zeros((2, len(self.subsets), len(parts.whole)))
        joint, row_of = pure.copy(), dict(zip(parts.listed.tolist(), parts.pure, strict=True))
        for number in parts.listed[len(singles) :].tolist():
            subset = self.subsets[number]
            within = (
                self.number_of[s] for size in range(len(subset)) for s in combinations(subset, size + 1)
            )
            pure[:, number] = moments(row_of[number])
            joint[:, number] = moments(fold(np.add, (row_of[k] for k in within if k in row_of)))
        total, overall = moments(parts.whole - singles.sum(axis=0)), moments(parts.total_effect - singles)
        return weights.sum(), moments(parts.whole), total, overall, moments(parts.total_effect), pure, joint


class _Statistics:
    """Variances: the numerators, and the denominators `whole` and `joint`."""

    def __init__(self, moments: tuple[Any, ...], noise: np.ndarray) -> None:
        weight, *sums = moments
        variances = [second / weight - (first / weight) ** 2 for first, second in sums]
        floor = noise**2 + 1e-15 * variances[0]  # the model's own rounding, and that of the sums
        self.whole, self.total, self.overall, self.lost, self.pure, self.joint = (
            np.where(variance > floor, variance, 0.0) for variance in variances
        )


def _summarise(players: Players, subsets: Sequence[Subset], engine: Engine, block: Block) -> Any:
    return cast(Additive, engine).summarise_parts(block, players, subsets)


def _reduce(players: Players, subsets: Sequence[Subset], summary: Any, engine: Engine, block: Block) -> Any:
    return cast(Additive, engine).reduce_parts(block, players, subsets, summary, _Moments(subsets))


class _OnAllRows:
    noise = np.zeros(())  # the engine sums the parts themselves, so the model's rounding never enters

    def __init__(self, study: Study, engine: Engine, players: Players) -> None:
        self.study, self.engine, self.players = study, engine, players

    def __call__(self, subsets: Sequence[Subset]) -> Any:
        summary = self.study.add_up(partial(_summarise, self.players, subsets), self.engine)
        return self.study.add_up(partial(_reduce, self.players, subsets, summary), self.engine)


class _OnSample:
    """The parts of any model, by putting every row at every row's values."""

    def __init__(self, study: Study, engine: Engine, players: Players) -> None:
        self.engine, self.players = engine, players
        self.rows = study.rows.draw(study.rows.n_rows, study.seed)
        self.shares = self.rows.weights_or_ones() / self.rows.weights_or_ones().sum()
        predictions = engine.predict(self.rows)
        self.mean = (predictions @ self.shares)[:, None]
        self.whole = predictions - self.mean
        single = rounding(engine.model, predictions) > 1e-9
        self.noise = (5e-7 if single else 2e-15) * np.abs(predictions).max(axis=1) * np.sqrt(len(players))
        self.pure: dict[Subset, np.ndarray] = {}
        self.lost = self._singles()

    def _points(self, subset: Subset) -> tuple[Setting, np.ndarray]:
        """The distinct values that the rows have for some features, and which each row has."""
        positions = [position for number in subset for position in self.players[number]]
        own = own_values(self.rows.table, positions)
        _, first, which = np.unique(
            self.rows.table.fingerprints(positions), return_index=True, return_inverse=True
        )
        order = np.lexsort(
            [column.data[first] for column in own.points]
        )  # trees are quicker along sorted points
        return own.take(first[order]), np.argsort(order)[which]

    def _singles(self) -> np.ndarray:
        """Fill in each feature's pure part, and return its lost part: one matrix of curves gives both."""
        lost = np.tile(self.whole, (len(self.players), 1, 1))
        most = max(2 * WORKING_CELLS // self.whole.size, 1)  # curves at a time, each of up to a point a row
        for some in progress(even_slices(len(self.players), most // len(self.rows))):
            points = [self._points((number,)) for number in range(some.start, some.stop)]
            totals = [np.zeros((len(self.whole), setting.size)) for setting, _ in points]
            for rows in progress(even_slices(len(self.rows), most)):
                curves = self.engine.curves(self.rows.take(rows), [(setting,) for setting, _ in points])
                for part, total, values, (_, which) in zip(lost[some], totals, curves, points, strict=True):
                    values -= self.mean[..., None]
                    total += self.shares[rows] @ values
                    part[:, rows] -= values @ np.bincount(which, self.shares)
            for number, (total, (_, which)) in enumerate(zip(totals, points, strict=True), some.start):
                self.pure[number,] = total[:, which]
        return lost

    def __call__(self, subsets: Sequence[Subset]) -> Any:
        new = sorted((subset for subset in subsets if subset not in self.pure), key=len)
        points = [self._points(subset) for subset in new]
        totals = (
            self.engine.sums(replace(self.rows, weights=self.shares), [(s,) for s, _ in points])
            if new
            else []
        )
        for subset, total, (_, which) in zip(new, totals, points, strict=True):
            smaller = (s for size in range(1, len(subset)) for s in combinations(subset, size))
            self.pure[subset] = total[0][:, which] - self.mean - sum(self.pure[s] for s in smaller)
        parts = Parts(
            self.whole, self.lost, np.array([self.pure[s] for s in subsets]), np.arange(len(subsets))
        )
        return _Moments(subsets)(parts, self.shares)
