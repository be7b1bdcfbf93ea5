"""Interventional SHAP values."""

from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from paribus.data.axes import Feature
from paribus.data.columns import Column
from paribus.data.features import own_values
from paribus.data.roles import is_name
from paribus.data.rows import Block, Dataset, LocalDataset, even_slices
from paribus.engines import EngineName
from paribus.engines.base import WORKING_CELLS, Additive, Engine, Players, Scale
from paribus.engines.precision import resolution, rounding
from paribus.methods.axes import build_axes
from paribus.methods.dependence import sweep_effects
from paribus.methods.dependence.means import predicted_sums
from paribus.methods.kept_rows import may_drop, rows_at
from paribus.methods.options import (
    Columns,
    ColumnSets,
    Features,
    ModelLike,
    Options,
    RowValues,
    Seed,
    TableLike,
    documented,
)
from paribus.methods.study import Study, begin
from paribus.models.model import Model
from paribus.results.base import ByFeature
from paribus.results.kept_rows import KeptRows, without_unused_levels
from paribus.results.shap import ShapValues
from paribus.runtime import limits
from paribus.runtime.checks import check_count
from paribus.runtime.progress import progress, stages

_CHECKED_ROWS = 64
_CURVE_ROWS = 2_000


@documented
def shap_dependence(
    model: ModelLike,
    X: TableLike,
    features: Features | None = None,
    *,
    rows: int | ArrayLike | None = None,
    sample: int | None = 2_000,
    background: TableLike | int | None = None,
    permutations: int | None = None,
    categorical: Columns | None = None,
    one_hot: ColumnSets | None = None,
    scale: Scale | None = None,
    sample_weight: RowValues | None = None,
    engine: EngineName = "auto",
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> ShapValues:
    """Interventional SHAP values: how much each feature adds to each of some rows' predictions.

    They are exact for trees and sums of terms, on the scale on which those add up. Deep forests use a sample
    of the background, and say so. Any other model gets an estimate with its standard error. An offset belongs
    to no feature, so there is none.

    Parameters
    ----------
    features : name, position or list, optional
        Those whose dependence ``.plot()`` draws; by default it draws a summary. All are computed.
    rows : int or list of int, optional
        The positions in X of the rows to explain, in place of a sample.
    sample : int or None, default 2000
        How many rows to explain, drawn at random; None for all.
    background : table or int, optional
        The rows that a prediction is compared with: by default all of X, or else another table or a number
        of rows of X.
    permutations : int, optional
        For an estimate, how many orders of the features to try, each both ways: by default 32, and fewer for
        a wide table. At most 10,000.
    scale : {"response", "link"}, optional
        By default the link, where the model has one.

    Returns
    -------
    ShapValues
        Its `values` add up with `base` to each prediction, which is checked reference the model itself.

    Examples
    --------
    >>> import numpy as np
    >>> import paribus as pb
    >>> from sklearn.linear_model import LinearRegression
    >>> X = np.array([[0.0, 0.0], [2.0, 0.0], [0.0, 2.0], [2.0, 2.0]])
    >>> model = LinearRegression().fit(X, 3 * X[:, 0] - X[:, 1])
    >>> pb.shap_dependence(model, X, rows=[3]).values.round(2)
    array([[[ 3., -1.]]])
    """
    if permutations is not None:
        check_count("permutations", permutations, least=3)
        limits.check(permutations, limits.PERMUTATIONS, "permutations asks for", "orders", "pass fewer")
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
    if rows is not None:
        chosen = rows_at(study, rows)
        if len(np.unique(chosen.index)) < len(chosen):
            raise ValueError(f"rows is {rows!r:.60}, which names a row twice; name each once.")
        # A row that is named is explained, and drawn, whatever its weight.
        study = replace(study, rows=LocalDataset(replace(chosen, weights=None), study.seed))
    found = shap_of(study, features, background=background, permutations=permutations)
    return found.with_provenance(replace(found.provenance, rows_chosen=rows is not None))


def shap_of(
    study: Study,
    features: Features | None = None,
    *,
    background: TableLike | int | None = None,
    permutations: int | None = None,
) -> ShapValues:
    """Explain the study's rows, on its scale."""
    requests = {} if features is None else study.catalogue.requests(features, pairs=False)
    asked = [feature for (feature,) in requests.values()]
    everything = study.catalogue.everything(unlisted=True)
    players = [feature.positions for feature in everything]
    if any(feature not in everything for feature in asked):
        raise ValueError(f"features: {features!r} names part of a one_hot set; name the set instead.")
    engine, provenance = study.start(study.own_sweeps(players), uses=("swapped",))
    limits.check_result(study.rows.n_rows * len(players) * len(provenance.outputs), "pass a smaller sample")
    rows = study.rows.draw(study.rows.n_rows, study.seed)
    reference, note = _background(study, engine, background, players)

    errors, notes = None, [note]
    draws = permutations or int(np.clip(512 // len(players), 4, 32))
    # The passes, in rough units of one row's prediction: the background, the rows explained, and the curves.
    explaining = len(rows) * (1 if engine.additive else 2 * draws * len(players))
    with stages(
        reference.n_rows, explaining, 100 * len(asked) * min(reference.n_rows, _CURVE_ROWS)
    ) as next_stage:
        if engine.additive:
            summary = reference.add_up(partial(_summarise, players), engine)
            next_stage()
            values, base = cast(Additive, engine).shap(rows, players, summary)
        else:
            totals, sizes = reference.add_up(predicted_sums, engine)
            next_stage()
            base = totals[0] / sizes[0, 0]
            values, errors = _estimate(engine, rows, players, reference, base, draws)
            notes.append(f"estimated from {2 * draws} orders of the features")
        next_stage()
        curves = {}
        if asked:
            axes = build_axes(study, {feature.name: (feature,) for feature in asked}, None, None)
            over = replace(study, data=reference, rows=reference)
            if not engine.additive:  # the estimate cost far less than a curve over all rows would
                over = over.sampled(_CURVE_ROWS)
            started = engine, replace(provenance, n_rows=over.rows.n_rows, total_rows=reference.n_rows)
            curves = dict(sweep_effects(over, axes, started=started))

    checked = np.linspace(0, len(rows) - 1, min(len(rows), _CHECKED_ROWS)).astype(int)
    own = study.own_engine().predict(rows.take(checked))
    if engine.is_fast and (error := _error_of_sum(study.model, values[:, checked], base, own)):
        reason = f"its SHAP values missed its own predictions by up to {error:.3g}"
        if study.engine != "auto":
            raise ValueError(
                f"engine={study.engine!r} cannot serve {study.model.name}: {reason}. Use 'auto'."
            )
        slow = shap_of(
            replace(study, engine="predict"), features, background=background, permutations=permutations
        )
        return replace(slow, provenance=replace(slow.provenance, fallback=reason))

    is_zero = np.abs(values).max(axis=(0, 1)) <= resolution(study.model, own) * np.abs(own).max()
    dropped = [
        feature
        for feature, no_effect in zip(everything, is_zero, strict=True)
        if no_effect and feature not in asked and may_drop(study.model, feature.positions)
    ]
    return ShapValues(
        values=np.ascontiguousarray(values),
        base=base,
        row_indices=rows.index,
        features=tuple(everything),
        data=tuple(_kept_column(rows, feature, blank=feature in dropped) for feature in everything),
        weights=rows.weights,
        curves=ByFeature(curves),
        background_rows=reference.n_rows,
        provenance=provenance.noting(*notes),
        standard_error=errors,
        dropped=tuple(feature.name for feature in dropped),
        rows=KeptRows(rows.index, total=study.data.n_rows, block=study.data.with_unused(rows)),
    )


def _background(study: Study, engine: Engine, background: Any, players: Players) -> tuple[Dataset, str]:
    """The rows to compare with, and a note that says which they are."""
    reference, most = study.data, None
    if background is None and engine.additive:
        most = cast(Additive, engine).shap_background_limit(players, study.rows.n_rows)
    elif is_name(background):
        most = check_count("background", background, otherwise=" or a table")
    elif background is not None:
        reference = study.as_dataset(background)
    if most is not None and most < reference.n_rows:
        sample = LocalDataset(_weighted_sample(reference, most), study.seed)
        return sample, f"background sampled to {most:,} rows"
    return reference, f"background of {reference.n_rows:,} rows"


def _error_of_sum(model: Model, values: np.ndarray, base: np.ndarray, own: np.ndarray) -> float:
    """How far `base` plus the rows' values is from the model's `own` predictions; 0 if only by rounding."""
    error = float(np.abs(values.sum(axis=2) + base[:, None] - own).max())
    size = max(np.abs(part).max() for part in (values, base, own))
    return 0.0 if error <= 4 * rounding(model, own) * size else error


def _kept_column(rows: Block, feature: Feature, *, blank: bool) -> Column:
    if blank:
        return Column(feature.name, np.full(len(rows), np.nan))
    return without_unused_levels(rows.column(feature))


def _weighted_sample(data: Dataset, count: int) -> Block:
    """A uniform sample or, where rows have weights, rows drawn in proportion to them."""
    pool = data.sample
    if pool.weights is None:
        return data.draw(count, data.seed)
    chosen = np.random.default_rng(data.seed).choice(len(pool), count, p=pool.weights / pool.weights.sum())
    distinct, repeats = np.unique(chosen, return_counts=True)
    return replace(pool.take(distinct), weights=repeats.astype(float))


def _summarise(players: Players, engine: Engine, block: Block) -> Any:
    return cast(Additive, engine).summarise_shap(block, players)


def _estimate(
    engine: Engine, rows: Block, players: Players, reference: Dataset, base: np.ndarray, draws: int
) -> tuple[np.ndarray, np.ndarray]:
    """Walk from each row to a random background row, a feature at a time, in an order and in its reverse."""
    pool, random, count = reference.sample, np.random.default_rng(reference.seed), len(players)
    per_row = draws * count * len(base)
    limits.check(
        per_row, limits.SHAP_GAINS, "The estimate of one row needs", "numbers", "pass fewer permutations"
    )
    chances = pool.weights_or_ones() / pool.weights_or_ones().sum()
    values, errors = np.empty((2, len(base), len(rows), count))
    for some in progress(even_slices(len(rows), max(3 * WORKING_CELLS // per_row, 1))):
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
    return values, errors
