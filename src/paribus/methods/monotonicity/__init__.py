"""Whether every row's prediction moves one way with a feature."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from paribus.data.axes import Axis
from paribus.data.features import listed
from paribus.data.rows import Block
from paribus.diagnostics.words import only_value
from paribus.engines import EngineName
from paribus.engines.base import Engine, Scale
from paribus.engines.precision import resolution, rounding
from paribus.methods.monotonicity.whole_range import whole_range_axes
from paribus.methods.options import (
    ColumnKey,
    Columns,
    Grid,
    ModelLike,
    Options,
    RowValues,
    Seed,
    TableLike,
    documented,
)
from paribus.methods.row_curves import points_first, summarise_curves
from paribus.methods.study import Study, begin
from paribus.results.base import ByFeature, Provenance
from paribus.results.monotonicity import Monotonicity, MonotonicityCheck, Violation
from paribus.runtime.checks import check_choice

Directions = Mapping[ColumnKey, int] | Sequence[int]
_ROWS_FOR_SIZE = 256


@documented
def monotonicity(
    model: ModelLike,
    X: TableLike,
    directions: Directions,
    *,
    output: Hashable | Sequence[Hashable] | None = None,
    grid: Grid | None = None,
    categorical: Columns | None = None,
    scale: Scale = "response",
    sample_weight: RowValues | None = None,
    offset: RowValues | None = None,
    sample: int | None = None,
    engine: EngineName = "auto",
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> Monotonicity:
    """Test whether the prediction only rises, or only falls, with a feature, for every row of X.

    A tree model, or any function of tree models, is tried at every step that it has. Any other model is tried
    on a fine grid over the range of X, and its result is not `exhaustive`; nor is that of trees behind a
    transformation that is not known to be monotone. Rounding is not a violation.

    Parameters
    ----------
    directions : dict or list
        ``{feature: 1}`` for increasing and ``-1`` for decreasing; 0 leaves a feature out. A list has an entry
        for each of the model's columns, like scikit-learn's ``monotonic_cst``.
    output : label or list, optional
        The outputs to test; by default all. Of three or more classes, not all can rise, so name one.
    grid : int, dict or result, optional
        A number of points, or ``{feature: values}``, in place of the model's steps. Levels that have no
        order of their own are tested in the order given here.

    Returns
    -------
    Monotonicity
        For each feature, whether it `holds`, the `share` of rows that violate it, and the `worst` row and
        step, whose change comes from the model's own ``predict``. Rows of no weight do not count.

    Examples
    --------
    >>> import pandas as pd
    >>> import paribus as pb
    >>> X = pd.DataFrame({"ltv": [50, 70, 90, 90], "slope": [1, 1, 1, -2]})
    >>> found = pb.monotonicity(lambda t: t["ltv"] * t["slope"], X, {"ltv": 1})["ltv"]
    >>> found.holds, found.share, found.worst.row
    (False, 0.25, 3)
    """
    options = Options(
        categorical=categorical,
        scale=scale,
        sample_weight=sample_weight,
        offset=offset,
        sample=sample,
        engine=engine,
        random_state=random_state,
        n_jobs=n_jobs,
    )
    return monotonicity_of(begin(model, X, options), directions, output=output, grid=grid)


def monotonicity_of(
    study: Study,
    directions: Directions,
    *,
    output: Hashable | Sequence[Hashable] | None = None,
    grid: Grid | None = None,
) -> Monotonicity:
    signs = _signs(study, directions)
    features = {key: study.catalogue.feature(key, "directions") for key in signs}
    axes = whole_range_axes(study, features, grid)
    engine, provenance = study.start([(axis.setting,) for axis, _ in axes.values()], uses=("curves",))
    outputs = _outputs(provenance, output)
    provenance = replace(
        provenance,
        outputs=tuple(provenance.outputs[one] for one in outputs),
        spread=tuple(provenance.spread[one] for one in outputs),
    )

    own = study.own_engine()
    predictions = own.predict(study.context.draw(_ROWS_FOR_SIZE, 0))
    search = _Search(
        axes=[axis for axis, _ in axes.values()],
        signs=list(signs.values()),
        outputs=outputs,
        rounding=resolution(study.model, predictions),
        sizes=np.median(np.abs(predictions), axis=1) + predictions.std(axis=1),
    )
    totals = study.rows.add_up(partial(_search, search), engine)
    checks = {
        key: _check(own, search, axis, signs[key], found, exhaustive, provenance)
        for (key, (axis, exhaustive)), found in zip(axes.items(), totals, strict=True)
    }
    return Monotonicity(ByFeature(checks), provenance)


def _signs(study: Study, directions: Directions) -> dict[Hashable, int]:
    if not isinstance(directions, Mapping):
        names, entries = study.context.table.names, listed(directions)
        if len(entries) != len(names) or any(isinstance(entry, str) for entry in entries):
            raise ValueError(
                f"directions is {directions!r}; pass {{feature: 1 or -1}}, or a list with an entry for each"
                f" of the model's {len(names)} columns."
            )
        directions = dict(zip(names, entries, strict=True))
    for key, sign in directions.items():
        if isinstance(sign, bool) or not isinstance(sign, Hashable) or sign not in (1, -1, 0):
            raise ValueError(f"directions: {key!r} has {sign!r}; pass 1 for increasing or -1 for decreasing.")
    signs = {key: int(sign) for key, sign in directions.items() if sign}
    if not signs:
        raise ValueError("directions has nothing to test; pass {feature: 1 or -1}.")
    return signs


def _outputs(provenance: Provenance, output: Hashable | Sequence[Hashable] | None) -> list[int]:
    labels = provenance.outputs
    if output is None and provenance.of_classes and len(labels) == 2:
        return [1]  # the positive class, as where a classifier gives that alone
    if output is None and provenance.of_classes and len(labels) > 2:
        raise ValueError(
            f"The outputs of {provenance.model} are classes, which cannot all rise together;"
            f" pass one of {list(labels)[:20]} as output."
        )
    wanted = labels if output is None else listed(output)
    for label in wanted or [output]:
        check_choice("output", label, labels)
    return [labels.index(label) for label in wanted]


@dataclass(frozen=True, eq=False)
class _Search:
    axes: Sequence[Axis]
    signs: Sequence[int]
    outputs: Sequence[int]
    rounding: float
    sizes: np.ndarray  # (all outputs,): of a typical prediction, below which rounding does not shrink


@dataclass(frozen=True, eq=False)
class _WorstRow:
    """The row with the largest step the wrong way so far."""

    size: float
    row: Block
    output: int  # among those tested
    curve: np.ndarray


@dataclass(frozen=True, eq=False)
class _Totals:
    """Of one feature in some rows. Those of blocks add up."""

    weight: float
    violating_weight: float
    violating_rows: int
    step_weights: np.ndarray  # (outputs, points - 1)
    sums: np.ndarray  # (outputs, points)
    worst_row: _WorstRow | None

    def __add__(self, other: "_Totals") -> "_Totals":
        return _Totals(
            weight=self.weight + other.weight,
            violating_weight=self.violating_weight + other.violating_weight,
            violating_rows=self.violating_rows + other.violating_rows,
            step_weights=self.step_weights + other.step_weights,
            sums=self.sums + other.sums,
            worst_row=max(
                filter(None, (self.worst_row, other.worst_row)), key=lambda one: one.size, default=None
            ),
        )


def _search(search: _Search, engine: Engine, block: Block) -> list[_Totals]:
    settings = [axis.setting for axis in search.axes]
    return summarise_curves(engine, block, settings, partial(_totals, search), n_outputs=len(search.sizes))


def _totals(search: _Search, number: int, rows: Block, curves: np.ndarray) -> _Totals:
    from paribus.diagnostics.reversals import find_reversals  # loads numba

    sign, weights = search.signs[number], rows.weights_or_ones()
    found = [
        find_reversals(
            points_first(curves[output]).T, sign, weights, rounding=search.rounding, size=search.sizes[output]
        )
        for output in search.outputs
    ]
    violates, worst_row = np.any([one.anywhere for one in found], axis=0), None
    if violates.any():
        largest = np.array([one.largest for one in found])
        output, row = (int(place) for place in np.unravel_index(largest.argmax(), largest.shape))
        curve = curves[search.outputs[output], row].copy()
        worst_row = _WorstRow(largest[output, row], rows.take(np.array([row])), output, curve)
    return _Totals(
        weight=weights.sum(),
        violating_weight=weights[violates].sum(),
        violating_rows=int(violates.sum()),
        step_weights=np.array([one.step_weights for one in found]),
        sums=np.array([one.sums for one in found]),
        worst_row=worst_row,
    )


def _check(
    own: Engine,
    search: _Search,
    axis: Axis,
    sign: int,
    found: _Totals,
    exhaustive: bool,
    provenance: Provenance,
) -> MonotonicityCheck:
    worst_row = found.worst_row
    worst = None if worst_row is None else _confirmed(own, search, axis, sign, worst_row, provenance)
    if worst_row is None or worst is None:
        worst_row = None
        found = replace(found, violating_weight=0, violating_rows=0, step_weights=0 * found.step_weights)
    if not exhaustive:
        provenance = provenance.noting(f"not exhaustive: {len(axis):,} values tried")
    return MonotonicityCheck(
        axis=axis,
        direction=sign,
        share=float(found.violating_weight / found.weight),
        violating_rows=found.violating_rows,
        worst=worst,
        exhaustive=exhaustive,
        mean=found.sums[0 if worst_row is None else worst_row.output] / found.weight,
        worst_curve=None if worst_row is None else worst_row.curve,
        step_shares=found.step_weights.max(axis=0) / found.weight,
        provenance=provenance,
    )


def _confirmed(
    own: Engine, search: _Search, axis: Axis, sign: int, worst_row: _WorstRow, provenance: Provenance
) -> Violation | None:
    """The worst row's largest step, by the model's own predict; None if that rounds it away."""
    output, rising = search.outputs[worst_row.output], sign * worst_row.curve
    start = int(np.diff(rising).argmin())
    ends = np.array([start, start + 1])
    size = max(np.abs(worst_row.curve[ends]).max(), search.sizes[output])
    if worst_row.size <= search.rounding * size:  # a long fall, in steps that are each within rounding
        end = int((np.maximum.accumulate(rising) - rising).argmax())
        ends = np.array([rising[:end].argmax(), end])
    (values,) = own.curves(worst_row.row, [(axis.setting.take(ends),)])
    change, expected = float(np.diff(values[output, 0])[0]), float(np.diff(worst_row.curve[ends])[0])
    first, last = (only_value(axis.column.take(ends[[side]])) for side in (0, 1))
    row = int(worst_row.row.index[0])
    if abs(change - expected) > max(2 * rounding(own.model, values) * size, 0.01 * abs(expected)):
        raise RuntimeError(
            f"For row {row}, as {axis.label} goes from {first} to {last}, the {provenance.engine} engine"
            f" finds a change of {expected:.6g} and {provenance.model} itself {change:.6g}. If the model's"
            " output is not random, pass engine='predict'."
        )
    if sign * change >= 0:
        return None
    return Violation(
        row=row, start=first, end=last, change=change, output=provenance.outputs[worst_row.output]
    )
