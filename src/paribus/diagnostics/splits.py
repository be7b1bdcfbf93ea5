"""The search for the splits on other features that best explain the spread of centred ICE curves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from paribus.data.axes import Feature
from paribus.data.columns import Column
from paribus.diagnostics.bins import MISSING, bin_sums, exact_bins, unordered
from paribus.diagnostics.rounding import round_between
from paribus.diagnostics.rules import Rule, assign_regions, region_labels
from paribus.diagnostics.words import only_value

__all__ = ["Rule", "assign_regions", "find_splits", "region_labels"]

_COMPONENTS = 6
_FEW_LEVELS, _FEW_ROWS = 12, 3  # among more levels than this, those with fewer rows than that stay together


@dataclass(frozen=True, eq=False)
class _Candidate:
    feature: Feature
    bins: np.ndarray  # (rows,)
    values: Column  # of the bins from 1 on


@dataclass(frozen=True, eq=False)
class _Cut:
    score: float
    candidate: _Candidate
    left: np.ndarray  # the bins that go left


def find_splits(
    curves: np.ndarray,
    grid_weights: np.ndarray,
    weights: np.ndarray | None,
    features: Sequence[Feature],
    columns: Sequence[Column],
    *,
    max_splits: int = 3,
    min_explained: float = 0.05,
    min_share: float = 0.02,
    rounding: float = 1e-6,
) -> list[Rule]:
    """Rules in the order in which they apply, each the best that the ones before it leave.

    `curves` is (outputs, rows, grid), and `columns` holds the `features` in those rows. Each rule removes at
    least `min_explained` of the spread, and leaves at least `min_share` of the weight on each side. A spread
    within `rounding`, relative to the predictions' size, is none.
    """
    kept = np.arange(curves.shape[1]) if weights is None else np.flatnonzero(weights > 0)
    size = np.abs(curves[:, kept]).max(initial=0)
    if len(kept) < 2 or not 0 < size < np.inf:
        return []
    shares = np.full(len(kept), 1 / len(kept)) if weights is None else weights[kept] / weights.sum()
    shapes = _centred(curves[:, kept].astype(float) / size, grid_weights)
    shapes -= shares @ shapes
    spread = shares @ np.einsum("rg,rg->r", shapes, shapes)
    least = max(min_explained * spread, rounding**2)
    if spread < least:
        return []
    candidates = []
    for feature, column in zip(features, columns, strict=True):
        bins, values = exact_bins(column.take(kept))
        candidates.append(_Candidate(feature, bins, column.holding(values)))

    def offer(rows: np.ndarray) -> tuple[float, Rule, np.ndarray, np.ndarray] | None:
        """A region's best rule, with the spread that it removes and the rows on each side."""
        local = shapes[rows] - np.average(shapes[rows], axis=0, weights=shares[rows])
        if shares[rows] @ np.einsum("rg,rg->r", local, local) < least:
            return None
        series = np.vstack([np.ones(len(rows)), _components(local, shares[rows])])
        cuts = (_best_cut(candidate, rows, series, shares[rows], min_share) for candidate in candidates)
        # Rounded, so that a tie goes to the first feature whichever engine gave the curves.
        cut = max(filter(None, cuts), key=lambda cut: round(cut.score / spread, 5), default=None)
        if cut is None or cut.score < least / 2:  # the score is a little short of the gain
            return None
        bins = cut.candidate.bins[rows]
        left = np.isin(bins, cut.left)
        sides = shares[rows[left]].sum(), shares[rows[~left]].sum()
        gain = np.sum(((shares[rows] * left) @ local) ** 2) * (1 / sides[0] + 1 / sides[1])
        rule = _rule(cut.candidate, np.unique(bins[left]), np.unique(bins[~left]), sides[0] >= sides[1])
        left = rule.goes_left(_column(cut.candidate, bins))
        return (gain, rule, rows[left], rows[~left]) if gain >= least else None

    rules: list[Rule] = []
    offers = [offer(np.arange(len(kept)))] if max_splits > 0 else []
    while best := max(filter(None, offers), key=lambda found: round(found[0] / spread, 5), default=None):
        region = next(place for place, found in enumerate(offers) if found is best)
        gain, rule, *sides = best
        within = region_labels(rules)[region] if rules else ""
        rules.append(replace(rule, explained=float(gain / spread), within=within, region=region))
        if len(rules) == max_splits:
            break
        offers[region : region + 1] = map(offer, sides)
    return rules


def _centred(curves: np.ndarray, grid_weights: np.ndarray) -> np.ndarray:
    """(rows, outputs × grid), scaled so that a squared distance is a weighted mean over the grid."""
    shares = grid_weights if grid_weights.sum() > 0 else np.ones(len(grid_weights))
    shares = shares / shares.sum()
    centred = (curves - (curves @ shares)[..., None]) * np.sqrt(shares)
    return centred.swapaxes(0, 1).reshape(curves.shape[1], -1)


def _components(shapes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(components, rows): the leading principal components, by subspace iteration."""
    basis = np.random.default_rng(0).normal(size=(shapes.shape[1], min(2 * _COMPONENTS, shapes.shape[1])))
    for _ in range(2):
        basis = np.linalg.qr(shapes.T @ (weights[:, None] * (shapes @ basis)))[0]
    scores = shapes @ basis
    variances, turns = np.linalg.eigh(scores.T @ (weights[:, None] * scores))
    count = min(np.count_nonzero(variances >= 1e-3 * variances[-1]), _COMPONENTS)
    return (scores @ turns[:, ::-1][:, :count]).T


def _best_cut(
    candidate: _Candidate, rows: np.ndarray, series: np.ndarray, weights: np.ndarray, min_share: float
) -> _Cut | None:
    """`series` is (1 + components, rows): ones, then components whose weighted mean is 0."""
    bins = candidate.bins[rows]
    sums = bin_sums(bins, series * weights)
    used = np.flatnonzero(sums[0, 1:]) + 1
    orders, trust = [used], 1.0
    if unordered(candidate.values, candidate.feature.as_levels):
        if len(used) > _FEW_LEVELS:
            used = used[np.bincount(bins)[used] >= _FEW_ROWS]
        rising = [used[np.argsort(component[used] / sums[0, used])] for component in sums[1:4]]
        orders = [*rising, *(order[::-1] for order in rising)]  # the levels left out go to either end
        trust = _trust(sums[:, used], series[1:], weights * np.isin(bins, used))
    best, total = None, sums[0].sum()
    for order in orders:
        for start in [[MISSING], []] if sums[0, MISSING] else [[]]:
            line = np.append(start, order).astype(int)
            left = sums[:, line].cumsum(axis=1)
            allowed = np.flatnonzero(
                np.minimum(left[0], total - left[0]) >= max(min_share * (1 - 1e-9), 1e-9)
            )
            if len(allowed):
                left = left[:, allowed]
                gains = (
                    trust * np.einsum("cb,cb->b", left[1:], left[1:]) * total / (left[0] * (total - left[0]))
                )
                if best is None or gains.max() > best.score:
                    best = _Cut(gains.max(), candidate, line[: allowed[gains.argmax()] + 1])
    return best


def _trust(sums: np.ndarray, components: np.ndarray, weights: np.ndarray) -> float:
    """The share of the differences between levels that is not chance, which sorting them would fit."""
    levels, rows = sums.shape[1], np.count_nonzero(weights)
    if levels <= 2 or rows <= levels:
        return 1.0
    between = np.sum(sums[1:] ** 2 / sums[0])
    within = np.sum(components**2 @ weights) - between
    unevenness = rows * (weights @ weights) / weights.sum() ** 2
    chance = within * (levels - 2) / (rows - levels) * unevenness
    return float(1 - chance / between) if between > chance else 0.0


def _column(candidate: _Candidate, bins: np.ndarray) -> Column:
    return (
        candidate.values.with_missing_last().take(bins - 1)
        if MISSING in bins
        else candidate.values.take(bins - 1)
    )


def _rule(candidate: _Candidate, left: np.ndarray, right: np.ndarray, left_heavier: bool) -> Rule:
    """From the bins on each side. Missing values that the search never saw go with the heavier."""
    feature, values = candidate.feature, candidate.values
    has_missing = MISSING in (left[0], right[0])
    missing_left = bool(left[0] == MISSING if has_missing else left_heavier)
    left, right = left[left != MISSING] - 1, right[right != MISSING] - 1
    if not len(left) or not len(right):
        return Rule(feature, missing_left=True, has_missing=True)
    if feature.as_levels or values.kind == "level":
        if len(left) > len(right):  # name the shorter list
            left, missing_left = right, not missing_left
        levels = tuple(values.take(left).values().tolist())
        return Rule(feature, None, levels, missing_left, has_missing=has_missing)
    cut = round_between(values, values.data[left[-1]], values.data[right[0]])
    threshold = only_value(cut)
    # A Python number is compared in the column's own precision.
    held = threshold if values.kind == "number" else cut.data[0]
    return Rule(feature, threshold, None, missing_left, has_missing=has_missing, cut=held)
