"""The search for the splits on other features that best explain the spread of centred ICE curves.

It is a regression tree whose outcome is a curve. Unlike scikit-learn's, it splits on sets of levels and on
dates, and rounds its thresholds.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from paribus.data.axes import Feature
from paribus.data.columns import Column
from paribus.diagnostics.bins import MISSING, bin_sums, exact_bins, unordered
from paribus.diagnostics.regions.rules import Rule, region_labels
from paribus.diagnostics.rounding import round_threshold

_COMPONENTS = 6
_FEW_LEVELS, _FEW_ROWS = 12, 3  # among more levels than this, those with fewer rows than that stay together
_ROUNDING_LOSS = 0.01  # the share of a split's gain that may be given up for a shorter threshold


@dataclass(frozen=True, eq=False)
class _Candidate:
    """A feature to split on, with a bin for each of its values."""

    feature: Feature
    column: Column
    bins: np.ndarray  # (rows,)
    values: Column  # of the bins from 1 on


@dataclass(frozen=True, eq=False)
class _Cut:
    """The bins in `order`, of which the first `size` go left."""

    score: float
    candidate: _Candidate
    order: np.ndarray
    size: int
    good_sizes: tuple[int, int]  # the least and the most that score nearly as well


@dataclass(frozen=True, eq=False)
class _Region:
    rows: np.ndarray
    missing_elsewhere: frozenset[Feature]  # those that can be missing in its rows outside the sample

    def side(self, rule: Rule, goes_left: np.ndarray, *, left: bool) -> "_Region":
        ruled_out = set() if rule.missing_left == left else {rule.feature}
        return _Region(self.rows[goes_left == left], self.missing_elsewhere - ruled_out)


@dataclass(frozen=True, eq=False)
class _Split:
    gain: float  # the spread that it removes
    rule: Rule
    sides: list[_Region]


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
    missing_elsewhere: Collection[Feature] = (),
) -> list[Rule]:
    """Rules in the order in which they apply, each the best that the ones before it leave.

    `curves` is (outputs, rows, grid), and `columns` holds the `features` in those rows. Each rule removes at
    least `min_explained` of the spread, and leaves at least `min_share` of the weight on each side. A spread
    within `rounding`, relative to the predictions' size, is none. If the rows are a sample, then
    `missing_elsewhere` has the features that can be missing in the others.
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
    for feature, column in zip(features, (column.take(kept) for column in columns), strict=True):
        bins, values = exact_bins(column)
        candidates.append(_Candidate(feature, column, bins, column.holding(values)))

    def best_split(region: _Region) -> _Split | None:
        rows, own = region.rows, shares[region.rows]
        local = shapes[rows] - own @ shapes[rows] / own.sum()
        if own @ np.einsum("rg,rg->r", local, local) < least:
            return None
        series = np.vstack([np.ones(len(rows)), _components(local, own)])
        cuts = (_best_cut(candidate, rows, series, own, min_share) for candidate in candidates)
        # Rounded, so that a tie goes to the first feature whichever engine gave the curves.
        cut = max(filter(None, cuts), key=lambda cut: round(cut.score / spread, 5), default=None)
        if cut is None or cut.score < least / 2:  # the score is a little short of the gain
            return None
        rule = _rule(cut, region, own)
        left = rule.goes_left(cut.candidate.column.take(rows))
        gain = np.sum(((own * left) @ local) ** 2) * (1 / own[left].sum() + 1 / own[~left].sum())
        sides = [region.side(rule, left, left=True), region.side(rule, left, left=False)]
        return _Split(gain, rule, sides) if gain >= least else None

    rules: list[Rule] = []
    by_region = [best_split(_Region(np.arange(len(kept)), frozenset(missing_elsewhere)))]
    while best := max(filter(None, by_region), key=lambda split: round(split.gain / spread, 5), default=None):
        region = by_region.index(best)
        within = region_labels(rules)[region] if rules else ""
        rules.append(replace(best.rule, explained=float(best.gain / spread), within=within, region=region))
        if len(rules) == max_splits:
            break
        by_region[region : region + 1] = map(best_split, best.sides)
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
    variances, rotation = np.linalg.eigh(scores.T @ (weights[:, None] * scores))
    count = min(np.count_nonzero(variances >= 1e-3 * variances[-1]), _COMPONENTS)
    return (scores @ rotation[:, ::-1][:, :count]).T


def _best_cut(
    candidate: _Candidate, rows: np.ndarray, series: np.ndarray, weights: np.ndarray, min_share: float
) -> _Cut | None:
    """`series` is (1 + components, rows): ones, then components whose weighted mean is 0."""
    bins = candidate.bins[rows]
    sums = bin_sums(bins, series * weights)
    used = np.flatnonzero(sums[0, 1:]) + 1
    orders, shrinkage = [used], 1.0
    if unordered(candidate.values, candidate.feature.as_levels):
        if len(used) > _FEW_LEVELS:
            used = used[np.bincount(bins)[used] >= _FEW_ROWS]
        rising = [used[np.argsort(component[used] / sums[0, used])] for component in sums[1:4]]
        orders = [*rising, *(order[::-1] for order in rising)]  # the levels left out go to either end
        shrinkage = _share_beyond_chance(sums[:, used], series[1:], weights * np.isin(bins, used))
    if sums[0, MISSING]:  # it may go either way
        orders = [one for order in orders for one in (np.append(MISSING, order), order)]
    best, total, spread = None, sums[0].sum(), np.sum(series[1:] ** 2 @ weights)
    for order in orders:
        left = sums[:, order].cumsum(axis=1)
        allowed = np.flatnonzero(np.minimum(left[0], total - left[0]) >= max(min_share * (1 - 1e-9), 1e-9))
        if not len(allowed):
            continue
        left = left[:, allowed]
        gains = shrinkage * np.einsum("cb,cb->b", left[1:], left[1:]) * total / (left[0] * (total - left[0]))
        top = int(gains.argmax())
        if best is None or gains[top] > best.score:
            # A split that leaves nothing unexplained gives nothing up.
            loss = np.clip(spread - gains[top], 0, _ROUNDING_LOSS * gains[top])
            worse = np.flatnonzero(gains < gains[top] - loss)
            first, last = (
                worse[worse < top].max(initial=-1) + 1,
                worse[worse > top].min(initial=len(gains)) - 1,
            )
            sizes = allowed + 1
            best = _Cut(gains[top], candidate, order, sizes[top], good_sizes=(sizes[first], sizes[last]))
    return best


def _share_beyond_chance(sums: np.ndarray, components: np.ndarray, weights: np.ndarray) -> float:
    """Of the differences between levels. Sorting the levels fits the rest too."""
    levels, rows = sums.shape[1], np.count_nonzero(weights)
    if levels <= 2 or rows <= levels:
        return 1.0
    between = np.sum(sums[1:] ** 2 / sums[0])
    within = np.sum(components**2 @ weights) - between
    unevenness = rows * (weights @ weights) / weights.sum() ** 2
    chance = within * (levels - 2) / (rows - levels) * unevenness
    return float(1 - chance / between) if between > chance else 0.0


def _rule(cut: _Cut, region: _Region, weights: np.ndarray) -> Rule:
    """Missing values that the search never saw go with the heavier side."""
    feature, values, bins = cut.candidate.feature, cut.candidate.values, cut.candidate.bins[region.rows]
    goes_left, missing = np.isin(bins, cut.order[: cut.size]), bins == MISSING
    left, right = (np.unique(bins[side & ~missing]) - 1 for side in (goes_left, ~goes_left))
    if not len(left) or not len(right):
        return Rule(feature, missing_left=True, has_missing=True)
    is_heavier = weights[goes_left].sum() >= weights[~goes_left].sum()
    rule = Rule(
        feature,
        missing_left=bool(goes_left[missing][0] if missing.any() else is_heavier),
        has_missing=bool(missing.any()) or feature in region.missing_elsewhere,
    )
    if feature.as_levels or values.kind == "level":
        if len(left) > len(right):  # name the shorter list
            left, rule = right, replace(rule, missing_left=not rule.missing_left)
        return replace(rule, levels=tuple(values.take(left).values().tolist()))
    # The threshold lies from the last value that must go left, up to the first that must go right.
    least, most = cut.good_sizes
    low = max(cut.order[least - 1], left[0] + 1)
    high = cut.order[min(most, len(cut.order) - 1)]
    threshold, held = round_threshold(values, values.data[low - 1], values.data[high - 1])
    return replace(rule, threshold=threshold, cut=held)
