"""scikit-learn's display, filled in by Paribus's engines."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import inspection as stock
from sklearn.utils import Bunch

from paribus.data.columns import Column, objects
from paribus.data.features import listed
from paribus.methods.grouping import distinct_texts
from paribus.models.model import Model
from paribus.runtime.checks import check_choice
from paribus.sklearn.dependence import KINDS, Inspection, Request, at_most
from paribus.sklearn.grids import as_array

_HEATMAP_POINTS = 10  # of a number beside levels: each cell is written in
_ROUNDING = 1e-13  # a surface that varies by a smaller share of its size is flat


class PartialDependenceDisplay(stock.PartialDependenceDisplay):
    """As `sklearn.inspection.PartialDependenceDisplay`, which does all the drawing."""

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        features: Any,
        *,
        sample_weight: Any = None,
        categorical_features: Any = None,
        feature_names: Any = None,
        target: Any = None,
        response_method: str = "auto",
        n_cols: int = 3,
        grid_resolution: int = 100,
        percentiles: tuple[float, float] = (0.05, 0.95),
        custom_values: Mapping[Any, Any] | None = None,
        method: str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
        line_kw: Mapping[str, Any] | None = None,
        ice_lines_kw: Mapping[str, Any] | None = None,
        pd_line_kw: Mapping[str, Any] | None = None,
        contour_kw: Mapping[str, Any] | None = None,
        ax: Any = None,
        kind: str | Sequence[str] = "average",
        centered: bool = False,
        subsample: float | None = 1000,
        random_state: Any = None,
    ) -> Self:
        """Compute all the panels together, and draw them."""
        inspection = Inspection(locals())
        panels = _panels(inspection, features)
        kinds = _kinds(kind, panels)
        if isinstance(subsample, Real) and not 0 < subsample < (
            np.inf if isinstance(subsample, Integral) else 1
        ):
            raise ValueError(f"subsample is {subsample!r}; pass a number of rows, or a share in (0, 1).")
        with at_most(n_jobs):
            inspection.prepare([place for panel in panels for place in panel])
            levels = [_in_cells(inspection, panel) for panel in panels]
            requests = [_request(inspection, *panel) for panel in zip(panels, levels, strict=True)]
            results = inspection.compute(requests, kinds)
        for result, request, flags, own in zip(results, requests, levels, kinds, strict=True):
            _label(result, list(request.values()), flags, own)
        first = results[0]["average" if "average" in results[0] else "individual"]
        output = _target(inspection.study.model, len(first), target)
        display = cls(
            pd_results=results,
            features=panels,
            feature_names=_axis_labels(inspection, panels, literal=feature_names is None),
            target_idx=output,
            deciles=_deciles(inspection, panels),
            kind=kind if isinstance(kind, str) and set(kinds) == {kind} else kinds,
            subsample=subsample,
            # With None, the choice of curves would advance NumPy's global generator.
            random_state=np.random.RandomState() if random_state is None else random_state,
            is_categorical=[
                (any(flags) and own == "average",) * len(flags)
                for flags, own in zip(levels, kinds, strict=True)
            ],
        )
        display.plot(
            ax=ax,
            n_cols=n_cols,
            line_kw=line_kw,
            ice_lines_kw=ice_lines_kw,
            pd_line_kw=pd_line_kw,
            contour_kw=contour_kw,
            pdp_lim=_room_for_flat_surfaces(results, output, centered),
            centered=centered,
        )
        for axes, result in zip(display.axes_.ravel(), results, strict=False):
            if result.grid_values[0].dtype.kind in "OM":  # text and dates are too wide to lie side by side
                axes.tick_params(axis="x", rotation=90)
        return display


def _panels(inspection: Inspection, features: Any) -> list[tuple[int, ...]]:
    panels = [tuple(inspection.places(entry, "features")) for entry in listed(features)]
    if not panels or max(map(len, panels)) > 2:
        raise ValueError(f"features is {features!r}; pass a list of names, positions or pairs of those.")
    if max(map(max, panels)) >= len(inspection.names):
        raise ValueError(f"feature_names has only {len(inspection.names)} names; pass one for each column.")
    return panels


def _kinds(kind: str | Sequence[str], panels: Sequence[tuple[int, ...]]) -> list[str]:
    kinds = [kind] * len(panels) if isinstance(kind, str) else list(kind)
    if len(kinds) != len(panels):
        raise ValueError(f"kind has {len(kinds)} items, and features has {len(panels)}; pass one for each.")
    for own in kinds:
        check_choice("kind", own, KINDS)
    return [own if len(panel) == 1 else "average" for own, panel in zip(kinds, panels, strict=True)]


def _has_levels(inspection: Inspection, place: int) -> bool:
    points = inspection.points(place)
    return place in inspection.categorical or (points.kind == "level" and as_array(points).dtype == object)


def _placeable(points: Column) -> Column:
    """A contour has no place for missing or infinite values."""
    finite = np.isfinite(points.floats())
    return points if finite.all() else points.take(finite)


def _in_cells(inspection: Inspection, panel: Sequence[int]) -> tuple[bool, ...]:
    """Which features have levels. In a pair, a constant counts as one, since it spans no contour."""
    return tuple(
        _has_levels(inspection, place) or (len(panel) == 2 and len(_placeable(inspection.points(place))) < 2)
        for place in panel
    )


def _request(inspection: Inspection, panel: Sequence[int], levels: Sequence[bool]) -> Request:
    if len(panel) == 1 or any(levels):
        most = [_HEATMAP_POINTS if any(levels) and not own else None for own in levels]
        return {place: inspection.points(place, count) for place, count in zip(panel, most, strict=True)}
    return {place: _placeable(inspection.points(place)) for place in panel}


def _literal(text: Any) -> Any:
    return text.replace("$", r"\$") if isinstance(text, str) else text


def _for_an_axis(points: Column) -> np.ndarray:
    """Matplotlib would show a duration as a count of clock ticks, and a time with a zone in UTC."""
    if points.kind == "duration":
        return points.data / np.timedelta64(1, "D")
    if points.zone is not None:
        return pd.DatetimeIndex(points.data, tz="UTC").tz_convert(points.zone).tz_localize(None).to_numpy()
    return as_array(points)


def _axis_labels(inspection: Inspection, panels: Sequence[tuple[int, ...]], *, literal: bool) -> list[Any]:
    """Names that are passed on purpose may hold matplotlib's mathtext, while those of X are data."""
    names = list(map(_literal, inspection.names) if literal else inspection.names)
    for place in {place for panel in panels for place in panel}:
        if inspection.points(place).kind == "duration":
            names[place] = f"{names[place]} (days)"
    return names


def _label(result: Bunch, grid: Sequence[Column], levels: Sequence[bool], kind: str) -> None:
    """Where matplotlib could not place or print the points of a panel of levels, replace them by text."""
    for number, points in enumerate(grid):
        values = result.grid_values[number] = _for_an_axis(points)
        as_they_are = levels[number] and kind == "average" and values.dtype.kind in "biuf"
        if any(levels) and (points.missing.any() or not as_they_are):
            texts = [_literal(str(value)) for value in values] if levels[number] else distinct_texts(values)
            gap = "(missing)" if "missing" in texts else "missing"
            result.grid_values[number] = np.where(points.missing, gap, objects(texts))


def _room_for_flat_surfaces(
    results: Sequence[Bunch], output: int, centered: bool
) -> dict[int, tuple[float, float]] | None:
    """Limits of the value axis where scikit-learn's own would leave no room between the contour levels."""
    drawn = [result.get("individual", result.get("average"))[output] for result in results]
    surfaces = [values for values, r in zip(drawn, results, strict=True) if len(r.grid_values) == 2]
    if not surfaces or any(np.ptp(values) > _ROUNDING * np.abs(values).max() for values in surfaces):
        return None
    ends = [f(values - centered * values[..., :1]) for values in drawn for f in (np.min, np.max)]
    margin = 0.05 * max(np.ptp(ends), 0.1 * np.abs(surfaces[0]).max()) or 0.05
    return dict.fromkeys((1, 2), (min(ends) - margin, max(ends) + margin))


def _deciles(inspection: Inspection, panels: Sequence[tuple[int, ...]]) -> dict[int, np.ndarray]:
    places = dict.fromkeys(place for panel in panels for place in panel)
    return {
        place: _for_an_axis(inspection.values(place).deciles())
        for place in places
        if not _has_levels(inspection, place)
    }


def _target(model: Model, n_outputs: int, target: Any) -> int:
    """Which output to draw. With two classes it is always the positive one, as in scikit-learn."""
    choices = list(model.classes or range(n_outputs))
    if n_outputs == 1 and (model.classes is None or not isinstance(target, str) or target in choices):
        return 0
    if target is None or target not in choices:
        raise ValueError(f"target is {target!r}; pass the class or output to draw, one of {choices[:20]}.")
    return choices.index(target)
