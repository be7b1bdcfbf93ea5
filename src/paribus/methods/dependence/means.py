"""Means of the rows' curves: over all rows, over a sample, or over as many as a tolerance needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import inf

import numpy as np

from paribus.data.rows import Block, add_all, even_slices
from paribus.engines.base import WORKING_CELLS, Engine
from paribus.engines.sweeps import Swap, Sweep, size_of
from paribus.methods.dependence.sampling import StratifiedSample, has_heavy_tail, influence_of
from paribus.methods.grouping import group_sizes, per_weight, with_total
from paribus.methods.study import Study
from paribus.runtime.progress import progress, stages

_FIRST_ROWS = 384  # enough to judge the error by
_POOL_A_ROW = 250  # rows that are predicted once, to stratify, for each row of a sample
_POINTS_FOR_ENDS = 20
_ERROR_ROWS = 1_024  # of a stratum and group, from which a fast engine judges the error


@dataclass(frozen=True, eq=False)
class Means:
    values: np.ndarray  # (1 + groups, outputs, *grid): over all rows, then over each group
    sizes: np.ndarray  # as `group_sizes`, counting the rows that were used
    # Where rows were sampled:
    errors: np.ndarray | None = None
    degrees_of_freedom: float = inf
    row_shares: np.ndarray | None = None  # (1 + groups,): how the rows of X are shared out


def estimate_means(
    study: Study, engine: Engine, sweeps: Sequence[Sweep], tolerance: float | None = None
) -> list[Means]:
    if not sweeps:
        return []
    if study.rows is not study.data:
        return _of_sample(study, engine, sweeps)
    found = {} if tolerance is None else _to_tolerance(study, engine, sweeps, tolerance)
    remaining = [number for number in range(len(sweeps)) if number not in found]
    if remaining:
        totals, sizes = study.add_up(partial(_sums, [sweeps[number] for number in remaining]), engine)
        found |= {number: _exact(total, sizes) for number, total in zip(remaining, totals, strict=True)}
    return [found[number] for number in range(len(sweeps))]


def check_tolerance(study: Study, tolerance: float | None) -> None:
    if tolerance is None:
        return
    if isinstance(tolerance, bool) or not isinstance(tolerance, int | float) or not 0 < tolerance < 1:
        raise ValueError(f"tolerance is {tolerance!r}; pass a share of the curve's range, such as 0.01.")
    if study.rows is not study.data:
        raise ValueError("tolerance and a sample both choose the number of rows; pass only one.")


def mean_of_curves(rows: Block, curves: np.ndarray) -> Means:
    return _exact(rows.weigh(curves), group_sizes(rows))


def mean_of_models(each: Sequence[Means]) -> Means:
    """Of the mean of several models. Its sampling error is at most the mean of theirs."""
    mean = replace(
        min(each, key=lambda one: one.sizes[1, 0]), values=np.mean([one.values for one in each], axis=0)
    )
    errors = [one.errors for one in each if one.errors is not None]
    return replace(mean, errors=np.sum(errors, axis=0) / len(each)) if errors else mean


def predicted_sums(engine: Engine, block: Block) -> tuple[np.ndarray, np.ndarray]:
    return block.weigh(engine.predict(block)), group_sizes(block)


def _sums(sweeps: Sequence[Sweep], engine: Engine, block: Block) -> tuple[list[np.ndarray], np.ndarray]:
    return engine.sums(block, sweeps), group_sizes(block)


def _exact(totals: np.ndarray, sizes: np.ndarray) -> Means:
    return Means(per_weight(with_total(totals), sizes), sizes)


def _with_weight(block: Block) -> Block:
    if block.weights is None or block.weights.all():
        return block
    return block.take(np.flatnonzero(block.weights))


def _moments(
    engine: Engine, sample: StratifiedSample, rows: np.ndarray, sweeps: Sequence[Sweep], origin: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray]]:
    """What `mean_and_error` takes for some rows of the pool, of each sweep's curves less (outputs, pool)."""

    def of_piece(some: slice) -> tuple[np.ndarray, list[np.ndarray]]:
        piece = sample.pool.take(rows[some])
        plain = replace(piece, groups=sample.cells(rows[some]), n_groups=sample.n_cells)
        squared = replace(plain, weights=piece.weights_or_ones() ** 2)
        moments = []
        for curves in engine.curves(piece, sweeps):
            curves -= origin[(slice(None), rows[some], *[None] * (curves.ndim - 2))]
            moments.append(np.array([plain.weigh(curves), squared.weigh(curves), squared.weigh(curves**2)]))
        return np.array([plain.group_weights(), squared.group_weights()]), moments

    width = max(len(origin) * sum(map(size_of, sweeps)), sample.n_cells)
    return add_all(map(of_piece, progress(even_slices(len(rows), max(3 * WORKING_CELLS // width, 16)))))


def _sampled(sample: StratifiedSample, count: int, values: np.ndarray, errors: np.ndarray) -> Means:
    pool = sample.pool
    weights, in_pool = group_sizes(pool)
    drawn = with_total(np.bincount(pool.group_numbers()[sample.order[:count]], minlength=pool.n_groups))
    errors[drawn < 2] = np.nan
    return Means(
        values=values,
        sizes=np.array([weights * (drawn > 0), drawn]),
        errors=errors,
        degrees_of_freedom=sample.degrees_of_freedom(count),
        row_shares=in_pool / len(pool),
    )


def _trial_predictions(engine: Engine, pool: Block, sweeps: Sequence[Sweep]) -> np.ndarray:
    """(trials, outputs, rows): the rows' own predictions, then those at both ends of each long sweep.

    The ends show the rows that stand out only in how they react.
    """
    swaps: list[Swap] = [()]
    for sweep in sweeps:
        if size_of(sweep) >= _POINTS_FOR_ENDS:
            swaps += [tuple((s, np.full(len(pool), end * (s.size - 1))) for s in sweep) for end in (0, 1)]
    return engine.swapped(pool, swaps)


def _choose_sample(
    study: Study, engine: Engine, sweeps: Sequence[Sweep]
) -> tuple[StratifiedSample, np.ndarray]:
    """The study's uniform sample, unless a larger pool shows a heavy tail; and the median (outputs, 1)."""
    count = study.rows.n_rows
    pool = study.data.sample if count <= len(study.data.sample) else study.rows.draw(count, study.seed)
    if len(pool) > _POOL_A_ROW * count:
        pool = pool.draw(_POOL_A_ROW * count, study.seed)
    pool_share, pool = len(pool) / study.data.n_rows, _with_weight(pool)
    affordable = len(sweeps) * len(pool) <= _POOL_A_ROW * count
    predictions = _trial_predictions(engine, pool, sweeps if affordable else ())
    if has_heavy_tail(pool, predictions):
        influence = influence_of(pool, predictions)
    else:
        pool, pool_share, influence = (
            study.rows.draw(count, study.seed),
            count / study.data.n_rows,
            np.ones(count),
        )
    sample = StratifiedSample(
        study.grouped(pool), influence, pool_share=pool_share, fewest=count, seed=study.seed
    )
    return sample, np.median(predictions[0], axis=1, keepdims=True)


def _of_sample(study: Study, engine: Engine, sweeps: Sequence[Sweep]) -> list[Means]:
    pool_rows = min(_POOL_A_ROW * study.rows.n_rows, len(study.data.sample))
    with stages(pool_rows, study.rows.n_rows * sum(map(size_of, sweeps))) as next_stage:
        sample, centre = _choose_sample(study, engine, sweeps)
        next_stage()
        pool, count = sample.pool, min(study.rows.n_rows, len(sample.pool))
        drawn = sample.order[:count]
        # A fast engine adds rows up far quicker than it gives their curves, so the error uses only some.
        cells = sample.cells(drawn)
        in_cell = np.bincount(cells, minlength=sample.n_cells)
        for_error = np.minimum(in_cell, _ERROR_ROWS) if engine.is_fast else in_cell
        rank = np.arange(count) - np.repeat(in_cell.cumsum() - in_cell, in_cell)
        some = drawn[np.argsort(cells, kind="stable")][rank < np.repeat(for_error, in_cell)]
        origin = np.broadcast_to(centre, (len(centre), len(pool)))  # keeps the squares from losing digits
        weights, moments = _moments(engine, sample, some, sweeps, origin)

    found, scale = [], in_cell / np.maximum(for_error, 1)
    for sums in moments:
        means, errors = sample.mean_and_error(count, weights * scale, (sums.T * scale[:, None]).T)
        found.append(_sampled(sample, count, (means.T + centre).T, errors))
    if len(some) == count:
        return found
    rows = pool.take(drawn)
    rows = replace(rows, weights=rows.weights_or_ones() * sample.expansion(count))
    totals, sizes = _sums(sweeps, engine, rows)
    return [
        replace(one, values=_exact(total, sizes).values) for one, total in zip(found, totals, strict=True)
    ]


def _to_tolerance(
    study: Study, engine: Engine, sweeps: Sequence[Sweep], tolerance: float
) -> dict[int, Means]:
    """The sweeps that reach the tolerance on part of the rows.

    Only the change from each row's own prediction is estimated. The predictions' mean is computed over all
    rows, at the cost of one grid point, and it carries most of what differs between rows.
    """
    pool, pool_share = _with_weight(study.data.sample), len(study.data.sample) / study.data.n_rows
    if len(pool) < 4 * _FIRST_ROWS:
        return {}
    pool = study.grouped(pool)
    trials = _trial_predictions(
        engine, pool, sweeps if len(sweeps) * len(pool) <= _POOL_A_ROW * _FIRST_ROWS else ()
    )
    own = trials[0]
    trials[1:] -= own
    if pool_share == 1:
        predicted = mean_of_curves(pool, own)
    else:
        predicted = _exact(*study.add_up(predicted_sums, engine))
    present = predicted.sizes[0] > 0
    sample = StratifiedSample(
        pool, influence_of(pool, trials), pool_share=pool_share, fewest=_FIRST_ROWS, seed=study.seed
    )

    found: dict[int, Means] = {}
    waiting = {number: np.zeros(()) for number in range(len(sweeps))}  # each one's moments so far
    weights, used, wanted = np.zeros(()), 0, _FIRST_ROWS
    while waiting and wanted <= len(pool) * 0.8:
        more_weights, more = _moments(
            engine, sample, sample.order[used:wanted], [sweeps[number] for number in waiting], own
        )
        weights, used, needs = weights + more_weights, wanted, []
        for number, added in zip(list(waiting), more, strict=True):
            waiting[number] = waiting[number] + added
            change, errors = sample.mean_and_error(used, weights, waiting[number])
            means = _sampled(sample, used, (change.T + predicted.values.T).T, errors)
            flat = (*change.shape[:2], -1)
            worst = errors.reshape(flat).max(axis=2)[present]
            allowed = tolerance * np.ptp(change.reshape(flat), axis=2)[present]
            if (worst <= allowed).all():
                found[number] = means
                del waiting[number]
            else:
                with np.errstate(divide="ignore", invalid="ignore"):
                    needs.append(np.nan_to_num(worst / allowed, nan=2, posinf=4).max() ** 2)
        wanted = int(used * np.clip(1.15 * min(needs, default=1), 1.25, 8))
    return found
