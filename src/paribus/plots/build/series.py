"""Values along one feature, and other views of them: centred, or as slopes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from paribus.data.axes import Axis
from paribus.plots.build.choices import Centring
from paribus.plots.build.coordinates import Coordinates
from paribus.plots.panels import Style
from paribus.results.effects import Effect
from paribus.results.uncertainty import Uncertainty


@dataclass(frozen=True, eq=False)
class Spread:
    """A range around a series that is no uncertainty: between percentiles of rows, or quantile outputs."""

    style: Style
    ends: np.ndarray  # (2, points)
    opacity: float


@dataclass(frozen=True, eq=False)
class Series:
    """Values along an axis: (points,), or (rows, points) for the curves of single rows."""

    style: Style
    axis: Axis
    values: np.ndarray
    interval: np.ndarray | None = None  # (2, points)
    strength: np.ndarray | None = None
    shades: np.ndarray | None = None  # (rows,)
    form: Literal["line", "marked line", "dots"] = "line"
    names: Sequence[str] | None = None  # of the points, where each stands for a range
    uncertainty: Uncertainty | None = None  # names `interval`, and has the replicates that `mapped` needs
    spreads: tuple[Spread, ...] = ()  # widest first
    own: np.ndarray | None = None  # (2, rows): each row's own coordinate, and its prediction

    def mapped(self, function: Callable[[np.ndarray], np.ndarray]) -> "Series":
        """With a function along the last axis applied. Only replicates can tell the new interval."""
        values = function(self.values)
        band = self.uncertainty and self.uncertainty.derived(values, function)
        interval = None if band is None else np.array([band.lower, band.upper])
        return replace(self, values=values, interval=interval, uncertainty=band, spreads=(), own=None)


def centred(
    series: Sequence[Series], coords: Coordinates, effect: Effect, how: Centring
) -> tuple[list[Series], str]:
    """The series set to zero at the effect's default base or its first point, and a note that says where."""
    column = effect.axes[0].column
    places, order = coords.place(column), coords.on_scale(column)
    place = places[effect.default_base[0]]
    if how == "first" or not np.isfinite(place):
        place = places[order[0] if len(order) else np.isfinite(places).argmax()]
    return [_less_value_at(one, coords, place) for one in series], f"zero at {coords.name_of(place)}"


def _less_value_at(series: Series, coords: Coordinates, place: float) -> Series:
    def level(values: np.ndarray) -> np.ndarray:
        return value_at(replace(series, values=values), coords, np.array([place]))

    shifted = series.mapped(lambda values: values - level(values))
    if series.own is None:
        return shifted
    return replace(shifted, own=np.array([series.own[0], series.own[1] - level(series.values).ravel()]))


def differentiate(series: Series, coords: Coordinates) -> Series:
    """The slope between each point's neighbours; NaN off the scale."""
    order = coords.on_scale(series.axis.column)
    places, first = np.unique(coords.place(series.axis.column)[order], return_index=True)

    def slopes(values: np.ndarray) -> np.ndarray:
        found = np.full(values.shape, np.nan)
        if len(places) > 1:
            found[..., order[first]] = np.gradient(values[..., order[first]], axis=-1) / np.gradient(places)
        return found

    return series.mapped(slopes)


def value_at(series: Series, coords: Coordinates, places: np.ndarray) -> np.ndarray:
    """(..., places): a series read off at some coordinates; NaN at a level or mark that it lacks."""
    own, order = coords.place(series.axis.column), coords.on_scale(series.axis.column)
    point_at = {place: point for point, place in enumerate(own.tolist())}
    points = np.array([point_at.get(place, -1) for place in places.tolist()], int)
    found = np.where(points >= 0, series.values[..., points], np.nan)
    between = (points < 0) & (places >= coords.ruler.span[0]) & (places <= coords.ruler.span[1])
    if len(order) and between.any():
        at = np.interp(places[between], own[order], np.arange(len(order)))
        left, right = order[np.floor(at).astype(int)], order[np.ceil(at).astype(int)]
        share = 0 if series.axis.steps else at % 1
        found[..., between] = series.values[..., left] * (1 - share) + series.values[..., right] * share
    return found
