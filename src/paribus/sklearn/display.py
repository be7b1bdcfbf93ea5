"""scikit-learn's display, filled in by Paribus's engines."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import wraps
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import inspection as stock
from sklearn.utils import Bunch

from paribus.data.columns import Column, objects
from paribus.data.features import listed
from paribus.methods.grouping import distinct_texts
from paribus.methods.options import ModelLike, TableLike
from paribus.methods.study import Study
from paribus.models.model import Model
from paribus.runtime.checks import check_choice
from paribus.sklearn.dependence import (
    KINDS,
    Inspection,
    Keys,
    Kind,
    Method,
    Request,
    ResponseMethod,
    documented,
    on_threads,
)
from paribus.sklearn.grids import as_array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_VALUES = ("average", "individual")
_HEATMAP_POINTS = 10  # of a number beside levels: each cell is written in
_ROUNDING = 1e-13  # a surface that varies by a smaller share of its size is flat


class PartialDependenceDisplay(stock.PartialDependenceDisplay):
    """As `sklearn.inspection.PartialDependenceDisplay`, which does all the drawing and has its attributes.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from paribus.sklearn import PartialDependenceDisplay
    >>> X, y = [[0, 1], [1, 0], [2, 2]], [1, 2, 6]
    >>> display = PartialDependenceDisplay.from_estimator(LinearRegression().fit(X, y), X, [0, (0, 1)])
    >>> display.axes_.shape
    (1, 2)
    """

    pd_results: list[Bunch]

    @classmethod
    @documented
    def from_estimator(
        cls,
        estimator: ModelLike,
        X: TableLike,
        features: Keys,
        *,
        sample_weight: ArrayLike | None = None,
        categorical_features: Keys | None = None,
        feature_names: Iterable[str] | None = None,
        target: Hashable | None = None,
        response_method: ResponseMethod = "auto",
        n_cols: int = 3,
        grid_resolution: int = 100,
        percentiles: tuple[float, float] = (0.05, 0.95),
        custom_values: Mapping[int | str, ArrayLike] | None = None,
        method: Method = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
        line_kw: Mapping[str, object] | None = None,
        ice_lines_kw: Mapping[str, object] | None = None,
        pd_line_kw: Mapping[str, object] | None = None,
        contour_kw: Mapping[str, object] | None = None,
        ax: "Axes | Iterable[Axes] | None" = None,
        kind: Kind | Sequence[Kind] = "average",
        centered: bool = False,
        subsample: float | None = 1000,
        random_state: int | np.random.RandomState | None = None,
    ) -> Self:
        """Compute all the panels together, and draw them.

        Parameters
        ----------
        features : list
            A panel for each name or position, and a surface for each pair of them.
        target : class or int, optional
            The class or output to draw. Of two classes, the second by default.
        n_cols : int, default 3
            The most panels in a row.
        n_jobs : int, optional
            The most threads; by default all cores.
        verbose : int, default 0
            Ignored. Long calls show a progress bar.
        line_kw : dict, optional
            For matplotlib's ``plot``, for all lines.
        ice_lines_kw : dict, optional
            The same, for single rows' lines.
        pd_line_kw : dict, optional
            The same, for the mean's line.
        contour_kw : dict, optional
            For matplotlib's ``contourf``.
        ax : Axes or array of Axes, optional
            One to divide among the panels, or one for each.
        kind : {"average", "individual", "both"} or a list of them, default "average"
            The mean, single rows' curves, or both; for all panels or for each.
        centered : bool, default False
            Start each curve at zero, and each surface at zero in its first corner.
        subsample : int, float or None, default 1000
            The number or share of rows whose curves are drawn. The mean uses all.
        random_state : int or RandomState, optional
            Chooses those rows.

        Returns
        -------
        PartialDependenceDisplay

        Examples
        --------
        >>> from paribus.sklearn import PartialDependenceDisplay
        >>> X = [[0.0, 1.0], [1.0, 0.0], [2.0, 2.0]]
        >>> display = PartialDependenceDisplay.from_estimator(lambda X: X.sum(axis=1), X, [0])
        >>> display.pd_results[0].average
        array([[1., 2., 3.]])
        """
        inspection = Inspection(
            estimator,
            X,
            sample_weight=sample_weight,
            categorical_features=categorical_features,
            feature_names=feature_names,
            response_method=response_method,
            percentiles=percentiles,
            grid_resolution=grid_resolution,
            custom_values=custom_values,
            method=method,
        )
        panels = _panels(inspection, features)
        kinds = _kinds(kind, panels)
        most = np.inf if isinstance(subsample, Integral) else 1
        if isinstance(subsample, Real) and not 0 < subsample < most:
            raise ValueError(f"subsample is {subsample!r}; pass a number of rows, or a share in (0, 1).")
        with on_threads(n_jobs):
            inspection.choose_points([place for panel in panels for place in panel])
            levels = [_drawn_as_levels(inspection, panel) for panel in panels]
            requests = [_request(inspection, *panel) for panel in zip(panels, levels, strict=True)]
            results = inspection.compute(requests, kinds)
        for result, request, flags, own in zip(results, requests, levels, kinds, strict=True):
            _label_points(result, list(request.values()), flags, own)
        model, n_outputs = inspection.study.model, len(_drawn(results[0]))
        output = _target(model, n_outputs, target)
        if n_outputs == 1 and len(model.classes or ()) == 2 and target in (model.classes or ())[:1]:
            for result in results:
                _for_first_class(result, inspection.study)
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
            centered=centered,
        )
        for axes, result in zip(display.axes_.ravel(), results, strict=False):
            if result.grid_values[0].dtype.kind in "OM":  # text and dates are too wide to lie side by side
                axes.tick_params(axis="x", rotation=90)
        return display

    @wraps(stock.PartialDependenceDisplay.plot)
    def plot(self, *, centered: bool = False, pdp_lim: Any = None, **options: Any) -> Self:
        # scikit-learn would take a surface's first line from every line, and with it one feature's effect.
        results = self.pd_results
        self.pd_results = [_centered(result) for result in results] if centered else results
        try:
            limits = pdp_lim or _limits_for_flat_surfaces(results, self.pd_results, self.target_idx)
            super().plot(pdp_lim=limits, **options)
        finally:
            self.pd_results = results
        return self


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


def _finite(points: Column) -> Column:
    """A contour has no place for missing or infinite values."""
    finite = np.isfinite(points.floats())
    return points if finite.all() else points.take(finite)


def _drawn_as_levels(inspection: Inspection, panel: Sequence[int]) -> tuple[bool, ...]:
    """Which features have levels. In a pair, a constant counts as one, since it spans no contour."""
    return tuple(
        _has_levels(inspection, place) or (len(panel) == 2 and len(_finite(inspection.points(place))) < 2)
        for place in panel
    )


def _request(inspection: Inspection, panel: Sequence[int], levels: Sequence[bool]) -> Request:
    if len(panel) == 2 and not any(levels):
        return {place: _finite(inspection.points(place)) for place in panel}
    most = _HEATMAP_POINTS if any(levels) else None
    return {
        place: inspection.points(place, None if own else most)
        for place, own in zip(panel, levels, strict=True)
    }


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


def _label_points(result: Bunch, grid: Sequence[Column], levels: Sequence[bool], kind: str) -> None:
    """Where matplotlib could not place or print the points of a panel of levels, replace them by text."""
    for number, points in enumerate(grid):
        values = result.grid_values[number] = _for_an_axis(points)
        as_they_are = levels[number] and kind == "average" and values.dtype.kind in "biuf"
        if any(levels) and (points.missing.any() or not as_they_are):
            texts = [_literal(str(value)) for value in values] if levels[number] else distinct_texts(values)
            gap = "(missing)" if "missing" in texts else "missing"
            result.grid_values[number] = np.where(points.missing, gap, objects(texts))


def _centered(result: Bunch) -> Bunch:
    """Each curve less its first value, and a surface less one constant."""
    first = (..., *[slice(1)] * len(result.grid_values))
    curves = {key: result[key] - result[key][first] for key in _VALUES if key in result}
    return Bunch(grid_values=result.grid_values, **curves)


def _limits_for_flat_surfaces(
    results: Sequence[Bunch], shown: Sequence[Bunch], output: int
) -> dict[int, tuple[float, float]] | None:
    """Limits of the value axis where scikit-learn's own would leave no space between the contour levels."""
    surfaces = [_drawn(result)[output] for result in results if len(result.grid_values) == 2]
    if not surfaces or any(np.ptp(values) > _ROUNDING * np.abs(values).max() for values in surfaces):
        return None
    ends = [end(_drawn(result)[output]) for result in shown for end in (np.min, np.max)]
    margin = 0.05 * max(np.ptp(ends), 0.1 * np.abs(surfaces[0]).max()) or 0.05
    return dict.fromkeys((1, 2), (min(ends) - margin, max(ends) + margin))


def _drawn(result: Bunch) -> np.ndarray:
    return result.individual if "individual" in result else result.average


def _deciles(inspection: Inspection, panels: Sequence[tuple[int, ...]]) -> dict[int, np.ndarray]:
    places = dict.fromkeys(place for panel in panels for place in panel)
    return {
        place: _for_an_axis(inspection.values(place).deciles())
        for place in places
        if not _has_levels(inspection, place)
    }


def _target(model: Model, n_outputs: int, target: Any) -> int:
    """Which output to draw. With two classes there is one, for the second."""
    choices = list(model.classes or range(n_outputs))
    if n_outputs == 1 and (model.classes is None or not isinstance(target, str) or target in choices):
        return 0
    if target is None or target not in choices:
        raise ValueError(f"target is {target!r}; pass the class or output to draw, one of {choices[:20]}.")
    return choices.index(target)


def _for_first_class(result: Bunch, study: Study) -> None:
    """From the values for the second of two classes to those for the first."""
    is_share = study.scale == "response" and study.model.quantity in ("probability", "share")
    for key in _VALUES:
        if key in result:
            result[key] = 1 - result[key] if is_share else -result[key]
