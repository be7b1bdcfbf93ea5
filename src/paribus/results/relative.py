"""An effect relative to its value at one point of the grid."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from paribus.data.axes import Axis, match_points
from paribus.data.features import unknown_name
from paribus.diagnostics.words import point_name
from paribus.results.base import ByFeature, Provenance
from paribus.results.uncertainty import POSITIVE, UNBOUNDED

if TYPE_CHECKING:
    from paribus.results.effects import Effect, Effects

Base: TypeAlias = Mapping[Any, object]  # from a feature to one of its grid's values

_CHANGE, _RATIO = "change in ", "relative "


def default_point(axis: Axis) -> int:
    """The heaviest level, or the point nearest to the median. It is the missing point only if all are."""
    present = np.flatnonzero(~axis.column.missing)
    if not len(present):
        return 0
    if axis.kind == "level":
        return int(present[axis.weights[present].argmax()])
    rising = present[np.argsort(axis.column.data[present], kind="stable")]
    below = np.cumsum(axis.weights[rising])
    return int(rising[np.searchsorted(below, below[-1] / 2)])


def _relative_provenance(provenance: Provenance, ratio: bool) -> Provenance:
    quantity = provenance.quantity.removeprefix(_CHANGE)
    if ratio:
        return replace(provenance, quantity=_RATIO + quantity.removeprefix(_RATIO))
    return replace(provenance, quantity=_CHANGE + quantity)


def relative_effects(effects: "Effects", base: Base | None, ratio: bool) -> "Effects":
    if not isinstance(base, Mapping | None):
        raise TypeError(f"base is {base!r}; pass {{feature: value}}.")
    # A feature goes by its name, and by the position that it was asked for by.
    names = {axis.feature.name: axis.feature.name for effect in effects.values() for axis in effect.axes}
    for key, effect in effects.items():
        keys = key if len(effect.axes) == 2 else (key,)
        names |= {part: axis.feature.name for part, axis in zip(keys, effect.axes, strict=True)}
    _check_names(base or {}, names)
    by_name = {names[key]: value for key, value in (base or {}).items()}
    related = {key: _relative_by_name(effect, by_name, ratio) for key, effect in effects.items()}
    provenance = _relative_provenance(effects.provenance, ratio)
    return replace(effects, effects=ByFeature(related), provenance=provenance)


def relative_effect(effect: "Effect", base: object, ratio: bool) -> "Effect":
    names = [axis.feature.name for axis in effect.axes]
    if base is not None and not isinstance(base, Mapping) and len(names) > 1:
        raise TypeError(f"base is {base!r}, and {effect.label} is a pair; pass {{feature: value}}.")
    given = base if isinstance(base, Mapping) else {} if base is None else {names[0]: base}
    _check_names(given, names)
    return _relative_by_name(effect, given, ratio)


def _check_names(base: Base, names: Collection[Hashable]) -> None:
    for name in base:
        if name not in names:
            raise ValueError(f"base: {unknown_name(name, names, 'this result')}")


def _relative_by_name(effect: "Effect", base: Base, ratio: bool) -> "Effect":
    if ratio and effect.reference == 0:
        raise ValueError(f"The values of {effect.label} are changes, which have no ratio; pass ratio=False.")
    if ratio and effect.scale == "link" and effect.provenance.link != "identity":
        raise ValueError("A ratio of margins has no meaning; pass ratio=False, or use scale='response'.")
    points = tuple(
        _find_point(axis, base[axis.feature.name]) if axis.feature.name in base else default_point(axis)
        for axis in effect.axes
    )
    return _relative_to(effect, points, ratio)


def _find_point(axis: Axis, value: object) -> int:
    try:
        wanted = axis.column.like([value])
    except (TypeError, ValueError):
        raise ValueError(f"base: {axis.label!r} holds {axis.column.kind}s, not {value!r}.") from None
    if (point := match_points(axis.column, wanted)[0]) >= 0:
        return int(point)
    if axis.column.levels is not None:
        raise ValueError(f"base: {unknown_name(value, axis.values.tolist(), f'the grid of {axis.label!r}')}")
    gaps = np.nan_to_num(np.abs(axis.column.floats() - wanted.floats()), nan=np.inf)
    nearest = int(gaps.argmin())
    if axis.column.data.dtype.kind == "f":  # even steps are rounded, so 0.3 may be 0.30000000000000004
        size = np.abs(axis.column.data[np.isfinite(axis.column.data)]).max(initial=0)
        if gaps[nearest] <= 4 * np.finfo(axis.column.data.dtype).eps * size:
            return nearest
    raise ValueError(
        f"base: {value!r} is not on the grid of {axis.label!r}, whose nearest point is"
        f" {axis.values[nearest]}; pass that, or compute the effect with a grid= that holds {value!r}."
    )


def _relative_to(effect: "Effect", points: tuple[int, ...], ratio: bool) -> "Effect":
    at_base: Any = (..., *(slice(point, point + 1) for point in points))
    level = effect.values[at_base].ravel()  # (outputs,)
    if ratio and effect.group is None and not level.all():
        raise ValueError(f"{effect.label} is 0 at its base; pass another base, or ratio=False.")

    def relate(values: np.ndarray) -> np.ndarray:
        if not ratio:
            return np.asarray(values - values[at_base])
        return np.asarray(values / np.where(values[at_base] == 0, np.nan, values[at_base]))

    # Only where no value can be negative is the band taken on the scale of logarithms.
    positive = effect.provenance.link == "log" or effect.provenance.of_classes
    bounds, values = POSITIVE if ratio and positive else UNBOUNDED, relate(effect.values)
    own_predictions = None
    if effect.individual is not None and effect.own_predictions is not None:
        # Each row's own prediction goes along as one more point of its curve.
        extended = np.concatenate([effect.individual, effect.own_predictions[..., None]], axis=-1)
        own_predictions = relate(extended)[..., -1]
    provenance = _relative_provenance(effect.provenance, ratio)
    if ratio and provenance.spread:
        spread = np.array(provenance.spread) / np.where(level == 0, 1, np.abs(level))
        provenance = replace(provenance, spread=tuple(spread.tolist()))
    place = ", ".join(
        f"{axis.label} = {'missing' if axis.column.missing[point] else point_name(axis.values[point], 4)}"
        for axis, point in zip(effect.axes, points, strict=True)
    )
    notes = [note for note in provenance.notes if not note.startswith("relative to ")]
    groups = {label: _relative_to(group, points, ratio) for label, group in effect.groups.items()}
    return replace(
        effect,
        values=values,
        uncertainty=effect.uncertainty and effect.uncertainty.derived(values, relate, bounds),
        individual=None if effect.individual is None else relate(effect.individual),
        own_predictions=own_predictions,
        percentiles=None,  # those of ratios do not follow from those of values
        provenance=replace(provenance, notes=(*notes, f"relative to {place}")),
        base=points,
        is_ratio=ratio,
        groups=ByFeature(groups) or {},
    )
