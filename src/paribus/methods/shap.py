"""Interventional SHAP values."""

from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from paribus.data.features import feature_column, own_values
from paribus.data.grids import DEFAULT_PERCENTILES
from paribus.data.roles import is_name
from paribus.data.rows import Block, Dataset, LocalDataset, even_slices
from paribus.engines import EngineName
from paribus.engines.base import WORKING_CELLS, Additive, Engine, Players, Scale
from paribus.methods.axes import build_axes
from paribus.methods.dependence import sweep_effects
from paribus.methods.means import predicted_sums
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
from paribus.results.base import ByFeature
from paribus.results.shap import ShapValues
from paribus.runtime import limits
from paribus.runtime.checks import check_count
from paribus.runtime.workers import progress


def shap_dependence(
    model: ModelLike,
    X: TableLike,
    features: Features | None = None,
    *,
    sample: int | None = 2_000,
    background: Any = None,
    permutations: int | None = None,
    categorical: Columns | None = None,
    one_hot: ColumnSets | None = None,
    scale: Scale | None = None,
    sample_weight: RowValues | None = None,
    engine: EngineName = "auto",
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> ShapValues:
    """Interventional SHAP values of all features, for `sample` rows of X (None for all).

    They are exact for trees and linear models on the scale on which those add up. Deep forests use a sample
    of the background, and say so. Any other model gets an estimate with its standard error.

    Args:
        features: Those whose dependence `.plot()` draws; with None it draws a summary of all.
        background: The rows that a prediction is compared with: all of X, another table, or a number of rows.
        permutations: For an estimate, how many orders of the features to try, each both ways: by default 32,
            and fewer for a wide table.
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
    if permutations is not None:
        check_count("permutations", permutations, least=3)
    requests = {} if features is None else study.catalogue.requests(features, pairs=False)
    everything = study.catalogue.everything(unlisted=True)
    players = [feature.positions for feature in everything]
    if any(feature not in everything for (feature,) in requests.values()):
        raise ValueError(f"features: {features!r} names part of a one_hot set; name the set instead.")
    chosen, provenance = study.start(study.own_sweeps(players), uses=("swapped",))
    limits.check_result(study.rows.n_rows * len(players) * len(provenance.outputs), "pass a smaller sample")
    rows = study.rows.draw(study.rows.n_rows, study.seed)

    against, most = study.data, None
    if background is None and chosen.additive:
        most = cast(Additive, chosen).shap_background_limit(players, len(rows))
    elif is_name(background):
        check_count("background", most := background, otherwise=" or a table")
    elif background is not None:
        against = study.as_dataset(background)
    notes = [f"background of {against.n_rows:,} rows"]
    if most is not None and most < against.n_rows:
        against = LocalDataset(_representatives(against, most), study.seed)
        notes = [f"background sampled to {most:,} rows"]

    errors = None
    if chosen.additive:
        summary = against.add_up(partial(_summarise, players), chosen)
        values, base = cast(Additive, chosen).shap(rows, players, summary)
    else:
        draws = permutations or int(np.clip(512 // len(players), 4, 32))
        values, errors, base = _estimate(chosen, rows, players, against, draws)
        notes.append(f"estimated from {2 * draws} orders of the features")

    curves = {}
    if requests:
        axes = build_axes(study, {f.name: (f,) for (f,) in requests.values()}, None, DEFAULT_PERCENTILES)
        over = replace(study, data=against, rows=against)
        if not chosen.additive:  # the estimate cost far less than a curve over all rows would
            over = over.sampled(2_000)
        curves = dict(
            sweep_effects(over, axes, started=(chosen, replace(provenance, total_rows=against.n_rows)))
        )
    data = tuple(feature_column(rows.table, feature) for feature in everything)
    return ShapValues(
        np.ascontiguousarray(values),
        base,
        rows.index,
        tuple(everything),
        data,
        rows.weights,
        ByFeature(curves),
        against.n_rows,
        provenance.noting(*notes),
        errors,
    )


def _representatives(data: Dataset, count: int) -> Block:
    """A uniform sample or, where rows have weights, rows of equal weight drawn in proportion to them."""
    pool = data.sample
    if pool.weights is None:
        return data.draw(count, data.seed)
    chosen = np.random.default_rng(data.seed).choice(len(pool), count, p=pool.weights / pool.weights.sum())
    return replace(pool.take(np.sort(chosen)), weights=None)


def _summarise(players: Players, engine: Engine, block: Block) -> Any:
    return cast(Additive, engine).summarise_shap(block, players)


def _estimate(
    engine: Engine, rows: Block, players: Players, against: Dataset, draws: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Walk from each row to a random background row, a feature at a time, in an order and in its reverse."""
    totals, sizes = against.add_up(predicted_sums, engine)
    base, pool = totals[0] / sizes[0, 0], against.sample
    random, count = np.random.default_rng(against.seed), len(players)
    chances = pool.weights_or_ones() / pool.weights_or_ones().sum()
    values, errors = np.empty((2, len(base), len(rows), count))
    for some in progress(even_slices(len(rows), max(3 * WORKING_CELLS // (draws * count * len(base)), 16))):
        chunk = rows.take(some)
        own, in_order = engine.predict(chunk), np.arange(len(chunk))
        gains = np.zeros((draws, count, len(base), len(chunk)))
        for gain in progress(list(gains)):
            donors = pool.table.take(random.choice(len(pool), len(chunk), p=chances))
            theirs = [(own_values(donors, positions), in_order) for positions in players]
            order = random.permutation(count)
            walks = (order, order[::-1])
            swaps = [tuple(theirs[k] for k in walk[: step + 1]) for walk in walks for step in range(count)]
            for walk, path in zip(walks, np.split(engine.swapped(chunk, swaps), 2), strict=True):
                gain[walk] -= np.diff(path, axis=0, prepend=own[None]) / 2
        # A draw's gains add up to the prediction less its donor's, whose true mean is known. Taking out the
        # part that goes with the donor removes most of the noise, and makes the values add up exactly.
        surplus = gains.sum(axis=1, keepdims=True) - (own - base[:, None])
        scatter = surplus - surplus.mean(axis=0)
        together = np.einsum("dfor,dxor->fo", gains - gains.mean(axis=0), scatter)[..., None]
        alone = together.sum(axis=0)
        gains -= np.divide(together, alone, out=np.full_like(together, 1 / count), where=alone > 0) * surplus
        values[:, some] = gains.mean(axis=0).transpose(1, 2, 0)
        errors[:, some] = gains.std(axis=0, ddof=1).transpose(1, 2, 0) / np.sqrt(draws)
    return values, errors, base
