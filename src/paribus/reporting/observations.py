"""Where predictions miss the observations by more than chance, and by enough to matter."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import ndtri, stdtrit

from paribus.data.axes import Feature
from paribus.data.bins import Bins
from paribus.data.distributions import survey
from paribus.data.features import feature_column
from paribus.data.rows import Block
from paribus.reporting.subject import FEW_ROWS, Subject
from paribus.results.observed import ObservedBins, ObservedVsPredicted

FEWEST_ROWS = 30  # in a bin that is tested
_FALSE_ALARM = 0.05  # the chance that a correct model gets any miss reported
_MATERIAL = 0.1  # of the predictions' standard deviation


@dataclass(frozen=True, eq=False)
class Observations:
    bins: ObservedBins
    rows: np.ndarray  # (bins,): how many have any weight
    effective_rows: np.ndarray  # as many of equal weight would tell as much
    overall: np.ndarray  # (2, outputs): the mean prediction and the observed mean of all rows


@dataclass(frozen=True)
class Miss:
    name: Hashable
    output: int
    bin: int
    rows: int
    observed: float
    predicted: float


def bin_count(rows: int) -> int:
    """Few enough that most bins can be tested."""
    return int(np.clip(rows // (FEWEST_ROWS + 10), 4, 20))


def with_counts(subject: Subject, result: ObservedVsPredicted, n_bins: int) -> dict[Hashable, Observations]:
    """Count each bin's rows, and leave out the smallest bins if single rows must not show."""
    study, features = subject.study.sampled(result.n_rows), [subject.features[name] for name in result]
    binned = {
        feature: Bins.of(found, n_bins, most_values=n_bins, as_levels=feature.as_levels)
        for feature, found in zip(features, survey(study.data, features), strict=True)
    }
    observations, counts = {}, study.rows.add_up(partial(_count, binned), None)
    for (name, bins), (rows, squares) in zip(result.items(), counts, strict=True):
        effective = bins.exposure**2 / np.where(squares > 0, squares, 1)
        overall = np.nan_to_num([bins.predicted, bins.observed]) @ bins.exposure / bins.exposure.sum()
        kept = rows >= (0 if subject.include_rows else FEW_ROWS)
        if kept.any():
            observations[name] = Observations(_without(bins, ~kept), rows[kept], effective[kept], overall)
    return observations


def _count(binned: Mapping[Feature, Bins], _: None, block: Block) -> list[np.ndarray]:
    weights, counts = block.weights_or_ones(), []
    for feature, bins in binned.items():
        cell = bins.assign(feature_column(block.table, feature, keep=False))
        counts.append(
            np.array([np.bincount(cell, amount, len(bins)) for amount in (weights > 0, weights**2)])
        )
    return counts


def _without(bins: ObservedBins, small: np.ndarray) -> ObservedBins:
    if not small.any():
        return bins
    kept, axis = np.flatnonzero(~small), bins.axis
    measures = ("exposure", "observed", "lower", "upper", "predicted", "partial_dependence")
    note = f"bins with fewer than {FEW_ROWS} rows are left out"
    return replace(
        bins,
        axis=replace(
            axis, column=axis.column.take(kept), setting=axis.setting.take(kept), weights=axis.weights[kept]
        ),
        edges=None if bins.edges is None else bins.edges[:0],  # they no longer match the bins
        provenance=bins.provenance.noting(note),
        **{name: getattr(bins, name)[..., kept] for name in measures},
    )


def tested_bins(observations: Mapping[Hashable, Observations]) -> int:
    return sum(int((one.rows >= FEWEST_ROWS).sum()) for one in observations.values())


def find_misses(observations: Mapping[Hashable, Observations]) -> list[Miss]:
    """Each feature's worst miss, the worst of all first. The threshold is Bonferroni's, over all bins."""
    found = []
    n_bins = max(tested_bins(observations), 1)
    for name, one in observations.items():
        bins, tested = one.bins, np.flatnonzero(one.rows >= FEWEST_ROWS)
        if not len(tested):
            continue
        gaps = np.abs(bins.observed - bins.predicted)[:, tested]
        needed = stdtrit(one.rows[tested] - 1, 1 - _FALSE_ALARM / 2 / (n_bins * len(gaps)))
        real = gaps > needed * _standard_errors(one, tested)
        floor = np.maximum(
            _MATERIAL * np.array(bins.provenance.spread), 1e-6 * np.nanmax(np.abs(bins.predicted), axis=1)
        )
        harm = np.where(real & (gaps > floor[:, None]), gaps**2 * bins.exposure[tested], 0)
        if harm.any():
            output, place = np.unravel_index(harm.argmax(), harm.shape)
            at = output, tested[place]
            miss = Miss(
                name, int(output), int(at[1]), int(one.rows[at[1]]), bins.observed[at], bins.predicted[at]
            )
            found.append((harm.max(), miss))
    return [miss for _, miss in sorted(found, key=lambda item: -item[0])]


def _standard_errors(one: Observations, tested: np.ndarray) -> np.ndarray:
    """A bin that chanced to get few events also shows little scatter, so its own error is only a floor."""
    bins, effective = one.bins, one.effective_rows[tested]
    own = (bins.upper - bins.lower)[:, tested] / (2 * ndtri(0.975))
    predicted, exposure = bins.predicted[:, tested], bins.exposure[tested]
    if bins.provenance.quantity == "probability":
        expected = predicted * (1 - predicted) / effective
    else:
        expected = np.average(own**2 * exposure, axis=1, weights=exposure)[:, None] / exposure
    return np.asarray(np.sqrt(np.maximum(own**2, expected)))
