"""One result's curves less another's."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from paribus.data.axes import Axis, match_points
from paribus.results.base import ByFeature, Provenance
from paribus.results.effects import Effect, Effects
from paribus.results.uncertainty import Uncertainty


def difference(a: Effects | Effect, b: Effects | Effect) -> Effects:
    """How one result's curves differ from another's: a challenger's from a champion's, or now from before.

    Both must be on the same points: compute one with ``grid=`` the other, or for ALE ``bins=``. Features that
    only one has are left out, with a note. Refits with as many pairs, or lists of as many models, are
    subtracted replicate by replicate; other bands are taken as independent.

    Parameters
    ----------
    a, b : Effects or Effect
        Two results of `partial_dependence` or `ice`, or two of `ale`. A pair may be in either order.

    Returns
    -------
    Effects
        `a` less `b`. The feature with the largest mean absolute gap, weighted by the rows of `a`, is first.

    Examples
    --------
    >>> import pandas as pd, paribus as pb
    >>> X = pd.DataFrame({"a": [-1, 0, 1], "b": [-1, 0, 1]})
    >>> before = pb.partial_dependence(lambda X: X["a"] + X["b"], X)
    >>> after = pb.partial_dependence(lambda X: X["a"] + 3 * X["b"], X, grid=before)
    >>> gaps = pb.difference(after, before)
    >>> list(gaps), gaps["b"].values
    (['b', 'a'], array([[-2.,  0.,  2.]]))
    """
    ours, theirs = _effects_of("a", a), _effects_of("b", b)
    _check_alike(next(iter(ours.values())), next(iter(theirs.values())))
    by_features = {frozenset(_names(effect)): effect for effect in theirs.values()}
    gaps = {
        key: _less(effect, by_features[frozenset(_names(effect))])
        for key, effect in ours.items()
        if frozenset(_names(effect)) in by_features
    }
    if not gaps:
        raise ValueError(f"The results share no feature: a has {list(ours)}, and b has {list(theirs)}.")
    shared = {frozenset(_names(effect)) for effect in gaps.values()}
    alone = [e.label for e in (*ours.values(), *theirs.values()) if frozenset(_names(e)) not in shared]
    provenance = _provenance(a.provenance, b.provenance)
    if alone:
        provenance = provenance.noting(f"in one result only, and left out: {', '.join(alone)}")
    ranked = sorted(gaps, key=lambda key: -_weighted_gap(gaps[key]))
    return Effects(gaps[ranked[0]].method, ByFeature({key: gaps[key] for key in ranked}), provenance)


def _effects_of(argument: str, result: Any) -> dict[Hashable, Effect]:
    if isinstance(result, Effect):
        names = _names(result)
        return {names[0] if len(names) == 1 else names: result}
    if not isinstance(result, Effects):
        raise TypeError(
            f"{argument} is a {type(result).__name__}; pass a result of partial_dependence, ice or ale."
            " compare draws other results side by side."
        )
    return dict(result)


def _names(effect: Effect) -> tuple[Hashable, ...]:
    return tuple(axis.feature.name for axis in effect.axes)


def _check_alike(a: Effect, b: Effect) -> None:
    if (a.method == "ALE") != (b.method == "ALE"):
        raise ValueError(f"a is {a.method} and b is {b.method}, which differ by a constant; use compare.")
    if a.scale != b.scale or (a.scale == "link" and a.provenance.link != b.provenance.link):
        raise ValueError(
            f"a is the {a.provenance.quantity} and b the {b.provenance.quantity}; compute both on one scale."
        )
    both_classes = a.provenance.of_classes and b.provenance.of_classes
    if a.outputs != b.outputs and (both_classes or len(a.outputs) > 1 or len(b.outputs) > 1):
        raise ValueError(
            f"a has the outputs {list(a.outputs)}, and b has {list(b.outputs)}; they must agree."
        )


def _provenance(a: Provenance, b: Provenance) -> Provenance:
    other = f"less {b.model}" if a.model != b.model else "less the other result"
    if a.total_rows != b.total_rows:
        other += f" on {b.n_rows:,} other rows"
    elif a.data_fingerprint and b.data_fingerprint and a.data_fingerprint != b.data_fingerprint:
        other += " on other rows or columns"  # a fingerprint covers only the columns that its model takes
    return a.noting(other, quantity=f"difference in {a.quantity}", model=f"{a.model} less {b.model}")


def _less(a: Effect, b: Effect) -> Effect:
    b = b if _names(a) == _names(b) else b.transposed()
    option = "bins" if a.method == "ALE" else "grid"
    places = [_places(ours, theirs, option) for ours, theirs in zip(a.axes, b.axes, strict=True)]
    theirs_at_our_base = a.base and tuple(int(p[k]) for p, k in zip(places, a.base, strict=True))
    if (a.is_ratio, theirs_at_our_base) != (b.is_ratio, b.base):
        raise ValueError(
            f"The results for {a.label} are not relative to one base; call relative alike on both."
        )
    cells: Any = (..., *np.ix_(*places))
    theirs = b.values[cells]
    their_band = b.uncertainty and b.uncertainty.rearranged(lambda array: array[cells])
    same_groups = a.by == b.by
    groups = {label: _less(a.groups[label], b.groups[label]) for label in a.groups if label in b.groups}
    return replace(
        a,
        method="ALE" if a.method == "ALE" else "partial dependence",
        # Between two points, a difference is constant only if both curves are.
        axes=tuple(replace(x, steps=x.steps and y.steps) for x, y in zip(a.axes, b.axes, strict=True)),
        values=a.values - theirs,
        provenance=_provenance(a.provenance, b.provenance),
        uncertainty=_uncertainty(a.values, a.uncertainty, theirs, their_band),
        individual=None,
        rows=None,
        own_predictions=None,
        percentiles=None,
        is_difference=True,
        by=a.by if same_groups and groups else None,
        groups=ByFeature(groups) if same_groups and groups else {},
    )


def _places(ours: Axis, theirs: Axis, option: str) -> np.ndarray:
    """For each of our points, the place of the same one among theirs."""
    same_kind = ours.column.kind == theirs.column.kind
    if len(ours) == len(theirs) and same_kind:
        places = match_points(theirs.column, ours.column)
        if (places >= 0).all() and (match_points(ours.column, theirs.column) >= 0).all():
            return places
    raise ValueError(
        f"The results have other points for {ours.label!r}; compute one with {option}= the other, as in"
        f" {'ale' if option == 'bins' else 'partial_dependence'}(model, X, {option}=earlier)."
    )


def _uncertainty(
    a: np.ndarray, ours: Uncertainty | None, b: np.ndarray, theirs: Uncertainty | None
) -> Uncertainty | None:
    gap = a - b
    if ours is not None and theirs is not None:
        if _pair_off(ours, theirs):
            return ours.derived(gap, lambda replicates: replicates - theirs.replicates)
        if (
            ours.standard_error is None
            or theirs.standard_error is None
            or "folds" in (ours.source, theirs.source)
        ):
            return None
        return Uncertainty.of_error(
            gap,
            np.hypot(ours.standard_error, theirs.standard_error),
            source=ours.source,
            interval="95% band: both results vary as their own bands say, independently",
            degrees_of_freedom=min(ours.degrees_of_freedom, theirs.degrees_of_freedom),
        )
    if ours is not None:
        return _beside_fixed(ours, gap, lambda values: values - b, "b")
    return None if theirs is None else _beside_fixed(theirs, gap, lambda values: a - values, "a")


def _pair_off(ours: Uncertainty, theirs: Uncertainty) -> bool:
    """Random halves may pair off even if they differ. The axes of two covariances have nothing in common."""
    if ours.replicates is None or theirs.replicates is None:
        return False
    return ours.source == theirs.source != "covariance" and len(ours.replicates) == len(theirs.replicates)


def _beside_fixed(band: Uncertainty, gap: np.ndarray, subtract: Any, fixed: str) -> Uncertainty:
    """Where only one of the results has a band."""
    ends = subtract(np.array([band.lower, band.upper]))
    moved = band.derived(gap, subtract) or replace(band, lower=ends.min(axis=0), upper=ends.max(axis=0))
    return replace(moved, interval=f"{band.interval}; result {fixed} fixed")


def _weighted_gap(effect: Effect) -> float:
    gaps = np.nan_to_num(np.abs(effect.values)).sum(axis=0)
    return float(np.average(gaps, weights=effect.counts if effect.counts.any() else None))
