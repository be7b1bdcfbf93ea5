"""Means of the rows' curves: over all rows, over a sample, or over as many as a tolerance needs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from functools import reduce as fold

import numpy as np

from paribus.data.rows import Block, add, even_slices
from paribus.engines.base import WORKING_CELLS, Engine, Sweep, size_of
from paribus.methods.grouping import group_sizes, with_total
from paribus.methods.study import Study
from paribus.runtime.workers import progress

_FIRST_ROWS = 384  # enough to judge the error by
_EXTREME_ROWS = 64
_ERROR_ROWS = 4_096


@dataclass(frozen=True, eq=False)
class Means:
    values: np.ndarray  # (1 + groups, outputs, *grid): over all rows, then over each group
    errors: np.ndarray | None
    sizes: np.ndarray  # as `group_sizes`, counting the rows that were used


def _per(totals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Divide along the leading axes; NaN where there is no weight."""
    weights = weights.reshape(*weights.shape, *[1] * (totals.ndim - weights.ndim))
    return totals / np.where(weights > 0, weights, np.nan)


def estimate_means(
    study: Study,
    engine: Engine,
    sweeps: Sequence[Sweep],
    tolerance: float | None,
    known: tuple[Block, Mapping[int, np.ndarray]] | None = None,
) -> list[Means]:
    """`known` is all the rows, with their curves for some of the sweeps."""
    if tolerance is not None:
        if isinstance(tolerance, bool) or not isinstance(tolerance, int | float) or not 0 < tolerance < 1:
            raise ValueError(f"tolerance is {tolerance!r}; pass a share of the curve's range, such as 0.01.")
        if study.rows is not study.data:
            raise ValueError("tolerance and a sample both choose the number of rows; pass only one.")
    found: dict[int, Means] = {}
    if known is not None:
        found = {k: _exact(known[0].weigh(curves), group_sizes(known[0])) for k, curves in known[1].items()}
    elif study.rows is not study.data:
        return _of_sample(study, engine, sweeps)
    elif tolerance is not None:
        found = _to_tolerance(study, engine, sweeps, tolerance)
    remaining = [number for number in range(len(sweeps)) if number not in found]
    if remaining:
        totals, sizes = study.add_up(partial(_sums, [sweeps[number] for number in remaining]), engine)
        found |= {number: _exact(total, sizes) for number, total in zip(remaining, totals, strict=True)}
    return [found[number] for number in range(len(sweeps))]


def _sums(sweeps: Sequence[Sweep], engine: Engine, block: Block) -> tuple[list[np.ndarray], np.ndarray]:
    return engine.sums(block, sweeps), group_sizes(block)


def _exact(totals: np.ndarray, sizes: np.ndarray) -> Means:
    return Means(_per(with_total(totals), sizes[0]), None, sizes)


def _moments(engine: Engine, block: Block, sweeps: Sequence[Sweep], origin: np.ndarray) -> list[np.ndarray]:
    """For each sweep, of d = curve - origin (outputs, rows): the sums of w d, w² d and w² d², by group."""
    width = len(origin) * sum(map(size_of, sweeps))

    def of_piece(rows: slice) -> list[np.ndarray]:
        piece = block.take(rows)
        squared = replace(piece, weights=piece.weights_or_ones() ** 2)
        moments = []
        for curves in engine.curves(piece, sweeps):
            curves -= origin[(slice(None), rows, *[None] * (curves.ndim - 2))]
            moments.append(np.array([piece.weigh(curves), squared.weigh(curves), squared.weigh(curves**2)]))
        return moments

    return fold(add, map(of_piece, progress(even_slices(len(block), max(3 * WORKING_CELLS // width, 16)))))


def _mean_and_error(moments: np.ndarray, block: Block, share: float) -> tuple[np.ndarray, np.ndarray]:
    """Of a weighted mean over rows drawn without replacement: for all rows, then for each group."""
    weight, count = group_sizes(block)
    squares = with_total(replace(block, weights=block.weights_or_ones() ** 2).group_weights())
    first, cross, second = map(with_total, moments)
    mean = _per(first, weight)
    scatter = np.maximum(second - 2 * mean * cross + (mean.T**2 * squares).T, 0)
    return mean, np.sqrt(_per(scatter, weight**2 * (count - 1) / np.maximum(count, 1)) * (1 - share))


def _of_sample(study: Study, engine: Engine, sweeps: Sequence[Sweep]) -> list[Means]:
    assert study.rows.in_memory is not None
    block = study.grouped(study.rows.in_memory)
    sizes, share = group_sizes(block), len(block) / study.data.n_rows
    if not engine.is_fast or len(block) <= _ERROR_ROWS:
        return [Means(*found, sizes) for found in _from_curves(engine, block, sweeps, share)]

    # A fast engine adds rows up far quicker than it gives their curves, so only some tell the error.
    def errors(rows: Block) -> list[np.ndarray]:
        some = replace(rows, groups=None, n_groups=1)
        some = some.take(np.flatnonzero(some.weights_or_ones()))
        if not len(some):
            return [np.full_like(whole.values[0], np.nan) for whole in means]
        drawn = some.draw(_ERROR_ROWS, study.seed)
        return [e[0] * np.sqrt(len(drawn) / len(some)) for _, e in _from_curves(engine, drawn, sweeps, share)]

    means = [_exact(totals, sizes) for totals in engine.sums(block, sweeps)]
    overall = errors(block)
    by_group = (
        [overall] if block.groups is None else [errors(block.of_group(k)) for k in range(block.n_groups)]
    )
    return [
        replace(mean, errors=np.array(parts)) for mean, *parts in zip(means, overall, *by_group, strict=True)
    ]


def _from_curves(
    engine: Engine, block: Block, sweeps: Sequence[Sweep], share: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each sweep's means and their errors, for rows that are this share of all."""
    centre = engine.predict(block.take(slice(64))).mean(axis=1)  # keeps the squares from losing digits
    origin = np.broadcast_to(centre[:, None], (len(centre), len(block)))
    for moments in _moments(engine, block, sweeps, origin):
        mean, error = _mean_and_error(moments, block, share)
        yield mean + centre.reshape(-1, *[1] * (mean.ndim - 2)), error


def predicted_sums(engine: Engine, block: Block) -> tuple[np.ndarray, np.ndarray]:
    return block.weigh(engine.predict(block)), group_sizes(block)


def _to_tolerance(
    study: Study, engine: Engine, sweeps: Sequence[Sweep], tolerance: float
) -> dict[int, Means]:
    """The sweeps that reach the tolerance on part of the rows.

    Only the change from each row's own prediction is estimated. The predictions' mean is computed over all
    rows, at the cost of one grid point, and it carries most of what differs between rows.
    """
    pool = study.grouped(study.data.sample)
    if len(pool) < 4 * _FIRST_ROWS:
        return {}
    own, whole = engine.predict(pool), len(pool) == study.data.n_rows
    predicted, sizes = (pool.weigh(own), group_sizes(pool)) if whole else study.add_up(predicted_sums, engine)
    # A few rows with extreme predictions can sway the mean, and a sample that lacks them would not know.
    oddness = (np.abs(own - np.median(own, axis=1, keepdims=True)) * pool.weights_or_ones()).sum(axis=0)
    extreme = np.argsort(-oddness)[: _EXTREME_ROWS * whole]
    order = np.random.default_rng(study.seed).permutation(np.delete(np.arange(len(pool)), extreme))
    certain = _moments(engine, pool.take(extreme), sweeps, own[:, extreme]) if whole else None
    weight, extreme_sizes = sizes[0], group_sizes(pool.take(extreme))
    drawn_share = 1 - extreme_sizes[0] / np.where(weight > 0, weight, 1)

    found: dict[int, Means] = {}
    moments: dict[int, np.ndarray] = {}
    waiting, used, wanted = list(range(len(sweeps))), 0, _FIRST_ROWS
    while waiting and wanted <= len(order) * 0.8:
        new, drawn = order[used:wanted], pool.take(order[:wanted])
        more = _moments(engine, pool.take(new), [sweeps[number] for number in waiting], own[:, new])
        used, needs = wanted, []
        counts = group_sizes(drawn)[1] + extreme_sizes[1]
        for number, added in zip(list(waiting), more, strict=True):
            moments[number] = moments.get(number, 0) + added
            change, error = _mean_and_error(moments[number], drawn, used / (study.data.n_rows - len(extreme)))
            values = (change.T * drawn_share + _per(with_total(predicted), weight).T).T
            if certain is not None:
                values += _per(with_total(certain[number][0]), weight)
            error = (error.T * drawn_share).T
            flat = (len(values), values.shape[1], -1)
            worst = error.reshape(flat).max(axis=2)[weight > 0]
            allowed = tolerance * np.ptp(values.reshape(flat), axis=2)[weight > 0]
            if (worst <= allowed).all():
                found[number] = Means(values, error, np.array([weight, counts]))
                waiting.remove(number)
            else:
                with np.errstate(divide="ignore", invalid="ignore"):
                    needs.append(np.nan_to_num(worst / allowed, nan=2, posinf=4).max() ** 2)
        wanted = int(used * np.clip(1.15 * min(needs, default=1), 1.25, 8))
    return found
