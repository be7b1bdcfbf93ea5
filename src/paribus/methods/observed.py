"""Observed against predicted means, by the bins of a feature."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from functools import reduce as fold
from typing import Any

import numpy as np

from paribus.data.axes import Feature
from paribus.data.bins import Bins
from paribus.data.distributions import survey
from paribus.data.features import feature_column
from paribus.data.grids import make_axis
from paribus.data.rows import Block, add
from paribus.engines import EngineName
from paribus.engines.base import WORKING_CELLS, Engine
from paribus.methods.axes import features_of
from paribus.methods.dependence import notes_on
from paribus.methods.grouping import group_sizes, with_total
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
from paribus.methods.study import begin
from paribus.methods.targets import as_outputs
from paribus.results.base import ByFeature, Provenance
from paribus.results.observed import ObservedBins, ObservedVsPredicted
from paribus.runtime import limits
from paribus.runtime.checks import check_count


def observed_vs_predicted(
    model: ModelLike,
    X: TableLike,
    y: RowValues,
    features: Features | None = None,
    *,
    bins: int = 20,
    categorical: Columns | None = None,
    one_hot: ColumnSets | None = None,
    sample_weight: RowValues | None = None,
    offset: RowValues | None = None,
    by: RowValues | None = None,
    sample: int | None = None,
    engine: EngineName = "auto",
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> ObservedVsPredicted:
    """For each bin or level: the observed mean with its 95% interval, the mean prediction, the partial
    dependence and the exposure.

    `y` is an array or a column's name, in the units that the model predicts: for a frequency model, claims
    divided by exposure, with the exposure as `sample_weight`. For a classifier it holds the classes. Numbers
    with more than `bins` values are cut at quantiles. The other options are those of `partial_dependence`.
    """
    if y is None:
        raise ValueError("y is None; pass the observed values, or the name of their column.")
    options = Options(
        y=y,
        categorical=categorical,
        one_hot=one_hot,
        sample_weight=sample_weight,
        offset=offset,
        by=by,
        sample=sample,
        engine=engine,
        random_state=random_state,
        n_jobs=n_jobs,
    )
    study = begin(model, X, options)
    check_count("bins", bins)
    requests = study.catalogue.requests(features, pairs=False)
    wanted = features_of(requests)
    binned, axes = {}, {}
    for feature, found in zip(wanted, survey(study.data, wanted), strict=True):
        binned[feature] = Bins.of(found, bins, most_values=bins, as_levels=feature.as_levels)
        limits.check(len(binned[feature]), limits.LEVELS, f"{feature.label!r} has", "bins", "leave it out")
        axes[feature] = make_axis(study.context.table, feature, binned[feature].points, found)
    settings = [axis.setting for axis in axes.values()]
    chosen, provenance = study.start([(setting,) for setting in settings], uses=("sums",))
    n_outputs = len(provenance.outputs)
    # Sums are of the distance from a rough mean, so that their squares lose no digits.
    centre = as_outputs(study.model, study.data.sample.take(slice(1_000)), n_outputs).mean(
        axis=1, keepdims=True
    )
    tallies, totals, sizes = study.add_up(
        partial(_summarise, binned, [(s,) for s in settings], centre), chosen
    )

    def of_part(
        feature: Feature, sums: np.ndarray, curve: np.ndarray, part: int, record: Provenance
    ) -> ObservedBins:
        edges = binned[feature].edges
        return ObservedBins(
            replace(axes[feature], trimmed=0.0),
            None if edges is None else edges.values(),
            *_means(sums[part], centre, study.model.quantity == "probability"),
            curve[part] / sizes[0, part],
            record.noting(*notes_on([axes[feature]])),
        )

    results = {
        feature: study.in_parts(
            sizes, provenance, partial(of_part, feature, with_total(tally), with_total(total))
        )
        for feature, tally, total in zip(wanted, tallies, totals, strict=True)
    }
    return ObservedVsPredicted(ByFeature({key: results[f] for key, (f,) in requests.items()}), provenance)


def _summarise(
    binned: Mapping[Feature, Bins], sweeps: Sequence[Any], centre: np.ndarray, engine: Engine, block: Block
) -> Any:
    def tally(chunk: Block) -> list[np.ndarray]:
        """For each feature, (groups, 3 + 4 * outputs, bins)."""
        w, y = chunk.weights_or_ones(), as_outputs(engine.model, chunk, len(centre)) - centre
        amounts = [
            w,
            w * w,
            (w > 0) * 1.0,
            *(w * y),
            *(w * w * y),
            *((w * y) ** 2),
            *(w * engine.predict(chunk)),
        ]
        tallies = []
        for feature, bins in binned.items():
            cell = bins.assign(feature_column(chunk.table, feature, keep=False))
            cell = cell if chunk.groups is None else chunk.groups * len(bins) + cell
            sums = [np.bincount(cell, amount, chunk.n_groups * len(bins)) for amount in amounts]
            tallies.append(np.reshape(sums, (len(amounts), chunk.n_groups, -1)).swapaxes(0, 1))
        return tallies

    tallies = fold(add, map(tally, block.chunks(WORKING_CELLS // (2 * len(centre)))))
    return tallies, engine.sums(block, sweeps), group_sizes(block)


def _means(sums: np.ndarray, centre: np.ndarray, shares: bool) -> tuple[Any, Any, Any, Any, Any]:
    """The exposure, the observed mean with the ends of its interval, and the mean prediction."""
    from scipy.special import ndtri, stdtrit

    exposure, squares, count = sums[:3]
    first, cross, second, predicted = np.split(sums[3:], 4)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = first / exposure
        observed = mean + centre
        observed[np.abs(observed) < 1e-12 * np.abs(centre)] = 0  # a bin of zeros, but for rounding
        if shares:  # Wilson's interval, which stays within 0 and 1 and is never empty
            observed = observed.clip(0, 1)
            pull = ndtri(0.975) ** 2 * squares / exposure**2
            middle = (observed + pull / 2) / (1 + pull)
            half = np.sqrt(pull * observed * (1 - observed) + pull**2 / 4) / (1 + pull)
        else:
            scatter = np.maximum(second - 2 * mean * cross + mean**2 * squares, 0)
            middle, half = (
                observed,
                stdtrit(count - 1, 0.975) * np.sqrt(scatter * count / (count - 1)) / exposure,
            )
        return (
            exposure,
            observed,
            np.minimum(middle - half, observed),
            np.maximum(middle + half, observed),
            predicted / exposure,
        )
