"""Observed and predicted means in bins made of whole strata, cut so that each miss can be seen."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from paribus.data.axes import Feature
from paribus.data.bins import Bins
from paribus.data.columns import Column
from paribus.data.distributions import Distribution
from paribus.data.rows import Block
from paribus.diagnostics.misses.search import Verdict
from paribus.diagnostics.strata import Ranges, Strata
from paribus.methods.misses import Misses
from paribus.methods.observed import observed_of
from paribus.methods.observed.binning import Binned
from paribus.methods.stratified import GROUP, PREDICTION, StratifiedRows
from paribus.results.observed import ObservedBins

_MOST_VALUES = 32  # that each get a bin of their own, as hours and days do
_ROWS_A_BIN = 40


@dataclass(frozen=True, eq=False, kw_only=True)
class _InStrata(Binned):
    """Each row is put at its stratum's point, so the result learns no edge and no extreme."""

    strata: Strata
    of_groups: bool

    @classmethod
    def of(
        cls, feature: Feature, strata: Strata, *, output: int | None = None, of_groups: bool = False
    ) -> "_InStrata":
        points = strata.as_levels() if of_groups or not isinstance(strata, Ranges) else strata.points
        found = Distribution.of(points, strata.weights)
        return cls(feature, Bins(points, None), found, output, strata=strata, of_groups=of_groups)

    def column(self, block: Block, predictions: np.ndarray) -> Column:
        values = block.by if self.of_groups else super().column(block, predictions)
        assert values is not None
        return self.bins.points.take(self.strata.assign(values))

    def names(self) -> tuple[str, ...]:
        return self.strata.names


@dataclass(frozen=True, eq=False)
class Observed:
    """`along` has an entry for each output that the page shows, which holds that output alone."""

    features: Mapping[Hashable, ObservedBins]
    groups: ObservedBins | None
    along: Sequence[ObservedBins]
    strata: Mapping[Hashable, Strata]  # behind the features' bins


def observe(
    rows: StratifiedRows,
    features: Sequence[Feature],
    misses: Misses,
    *,
    most_bins: int,
    like: Observed | None,
) -> Observed:
    """`like` is another model's result, whose bins are taken over."""
    count = int(np.clip(len(rows.block) // _ROWS_A_BIN, 4, most_bins))
    strata = {f.name: _bins(rows.column(f).strata, count, f.name, misses.verdicts[:3]) for f in features}
    strata |= {} if like is None else {name: like.strata[name] for name in strata.keys() & like.strata.keys()}
    requests: dict[Hashable, _InStrata] = {f.name: _InStrata.of(f, strata[f.name]) for f in features}
    for output in range(len(misses.verdicts)):
        along = _bins(misses.along[output], count, PREDICTION, misses.verdicts[output : output + 1])
        requests[PREDICTION, output] = _InStrata.of(Feature("prediction", ()), along, output=output)
    if rows.groups is not None:
        # The position is never read: it only keeps the column from being sought among the unused ones.
        feature = Feature(rows.groups.label, positions=(0,), as_levels=True)
        requests[GROUP] = _InStrata.of(feature, rows.groups.strata, of_groups=True)
    found = observed_of(rows.study, {key: (binned,) for key, binned in requests.items()}, dependence=False)
    results = {
        key: replace(
            bins,
            axis_edges=(None if key == GROUP else _edges(requests[key].strata),),
            provenance=replace(bins.provenance, n_rows=rows.n_drawn),
        )
        for key, bins in found.items()
    }
    return Observed(
        features={feature.name: results[feature.name] for feature in features},
        groups=results.get(GROUP),
        along=[results[PREDICTION, output] for output in range(len(misses.verdicts))],
        strata=strata,
    )


def _edges(strata: Strata) -> np.ndarray | None:
    """None where each bin is one value. An open end of dates, which have no infinity, is its bin's point."""
    if not isinstance(strata, Ranges) or strata.single.all():
        return None
    is_number = strata.cuts.kind == "number"
    low, high = (-np.inf, np.inf) if is_number else strata.points.data[[0, strata.n_ordered - 1]]
    low = low if strata.lowest[0] is None else strata.lowest[0]
    high = high if strata.highest[-1] is None else strata.highest[-1]
    return strata.cuts.holding(np.array([low, *strata.cuts.data, high])).values()


def _bins(strata: Strata, count: int, key: Hashable, verdicts: Sequence[Verdict]) -> Strata:
    if not isinstance(strata, Ranges) or (len(strata.common) and len(strata) <= _MOST_VALUES):
        return strata
    segments = [miss.segment for verdict in verdicts for miss in verdict.misses]
    limits = [
        (one.first - 1, one.last) for segment in segments for one in segment.conditions if one.key == key
    ]
    cuts = np.union1d(strata.quantile_cuts(count), np.array(limits, int))
    return strata.merged(cuts[(cuts >= 0) & (cuts < len(strata.cuts))].astype(int))
