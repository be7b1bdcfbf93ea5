"""`partial_dependence`, with scikit-learn's signature and result."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Bunch

from paribus.data.axes import Setting
from paribus.data.columns import Column
from paribus.data.distributions import survey
from paribus.data.features import listed, unknown_name
from paribus.data.grids import check_percentiles
from paribus.engines.base import Scale
from paribus.engines.sweeps import Sweep, distinct, shape_of, size_of
from paribus.methods.arguments import check_options
from paribus.methods.dependence.means import estimate_means, mean_of_curves
from paribus.methods.options import ModelLike, Options, TableLike
from paribus.methods.study import begin
from paribus.models import view
from paribus.models.model import Model
from paribus.runtime import limits
from paribus.runtime.checks import check_choice, check_count
from paribus.runtime.docstrings import documenting
from paribus.runtime.workers import capped_threads, count_threads, run
from paribus.sklearn.grids import FeatureValues, as_array

Kind = Literal["average", "individual", "both"]
Method = Literal["auto", "brute", "recursion"]
ResponseMethod = Literal["auto", "predict_proba", "decision_function"]
Keys = Hashable | Iterable[Hashable]  # names or positions of columns
Request = Mapping[int, Column]  # the points of each feature, by its position in X

KINDS = get_args(Kind)

documented = documenting("""
    estimator : estimator or callable
        Any model that Paribus takes.
    X : table
        A pandas or polars frame, Arrow table, NumPy array, SciPy sparse matrix or Dask frame.
    sample_weight : array of shape (n_rows,), optional
        The rows' weights in the mean. The grid ignores them.
    categorical_features : list of str, int or bool, optional
        Columns of numbers to treat as levels, by name, position or mask. Text and categories always are.
    feature_names : list of str, optional
        Names for the columns of X; by default its own.
    response_method : {"auto", "predict_proba", "decision_function"}, default "auto"
        Which output of a classifier. "auto" is its probabilities, if it has any.
    percentiles : (float, float), default (0.05, 0.95)
        The range of the grid.
    grid_resolution : int, default 100
        The most points along one feature.
    custom_values : mapping, optional
        From a feature to the values of its grid.
    method : {"auto", "brute", "recursion"}, default "auto"
        "auto" and "brute" give the numbers of scikit-learn's "brute". "recursion" gives the exact curve on
        the link scale. None of them changes the time.
""")


@documented
def partial_dependence(
    estimator: ModelLike,
    X: TableLike,
    features: Keys,
    *,
    sample_weight: ArrayLike | None = None,
    categorical_features: Keys | None = None,
    feature_names: Iterable[str] | None = None,
    response_method: ResponseMethod = "auto",
    percentiles: tuple[float, float] = (0.05, 0.95),
    grid_resolution: int = 100,
    custom_values: Mapping[int | str, ArrayLike] | None = None,
    method: Method = "auto",
    kind: Kind = "average",
) -> Bunch:
    """As `sklearn.inspection.partial_dependence`: the joint dependence on all of `features`.

    Parameters
    ----------
    features : str, int or a list of them
        The names or positions of the features that vary together, or a mask of the columns.
    kind : {"average", "individual", "both"}, default "average"
        The mean over the rows, each row's own curve, or both.

    Returns
    -------
    sklearn.utils.Bunch
        ``grid_values`` has an array for each feature. ``average`` has the shape ``(n_outputs, *grid)``, and
        ``individual`` the shape ``(n_outputs, n_rows, *grid)``.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from paribus.sklearn import partial_dependence
    >>> X, y = [[0, 1], [1, 0], [2, 2]], [1, 2, 6]
    >>> partial_dependence(LinearRegression().fit(X, y), X, [0]).average.round(1)
    array([[1., 3., 5.]])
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
    places = inspection.places(features, "features")
    return inspection.compute([{place: inspection.points(place) for place in places}], [kind])[0]


class Inspection:
    """A model with its data, and the options that the function and the display share."""

    def __init__(
        self,
        estimator: ModelLike,
        X: TableLike,
        *,
        sample_weight: Any,
        categorical_features: Any,
        feature_names: Any,
        response_method: str,
        percentiles: tuple[float, float],
        grid_resolution: int,
        custom_values: Mapping[Any, Any] | None,
        method: str,
    ) -> None:
        self.resolution, self._percentiles = grid_resolution, percentiles
        check_count("grid_resolution", self.resolution, least=2)
        limits.check(self.resolution, limits.GRID_POINTS, "grid_resolution asks for", "points", "pass fewer")
        if percentiles is None:
            raise ValueError("percentiles is None; pass two rising shares in [0, 1], such as (0.05, 0.95).")
        check_percentiles(percentiles)
        model = view(estimator)
        scale = _scale(model, method, response_method)
        self.study = begin(model, X, Options(scale=scale, sample_weight=sample_weight))
        self._columns = self.study.catalogue.names
        own = [f"x{k}" for k in self._columns] if isinstance(self._columns, range) else list(self._columns)
        self.names = own if feature_names is None else listed(feature_names)
        if len(set(self.names)) < len(self.names):
            raise ValueError(f"feature_names should not contain duplicates, and is {self.names[:20]}.")
        self.categorical = self.places(categorical_features, "categorical_features")
        self._custom_values = {
            self.place(key, "custom_values"): values for key, values in (custom_values or {}).items()
        }
        self._values: dict[int, FeatureValues] = {}
        self._points: dict[tuple[int, int], Column] = {}

    def place(self, key: Hashable, argument: str) -> int:
        """The position in X of a feature. A number is always a position, as in scikit-learn."""
        if isinstance(key, str | tuple):
            known = self.names[: len(self._columns)] if key in self.names else self._columns
            if key not in known:
                raise ValueError(f"{argument}: {unknown_name(key, self.names, 'feature_names')}")
            return known.index(key)
        if not isinstance(key, int | np.integer) or not 0 <= key < len(self._columns):
            raise ValueError(
                f"{argument}: {key!r} is neither a name nor a position in [0, {len(self._columns) - 1}]."
            )
        return int(key)

    def places(self, keys: Any, argument: str) -> list[int]:
        """From one feature, several, or a mask of the columns."""
        keys = self.study.catalogue.parts(keys)
        if keys and all(isinstance(key, bool | np.bool_) for key in keys):
            if len(keys) != len(self._columns):
                raise ValueError(
                    f"{argument} is a mask of {len(keys)}, and X has {len(self._columns)} columns."
                )
            keys = np.flatnonzero(keys).tolist()
        places = [self.place(key, argument) for key in keys]
        if argument == "features" and (not places or len(set(places)) < len(places)):
            raise ValueError(f"features has {keys!r}; name at least one feature, and none twice.")
        return places

    def values(self, place: int) -> FeatureValues:
        if place not in self._values:
            feature = self.study.catalogue.feature(self._columns[place])
            feature = replace(feature, as_levels=feature.as_levels or place in self.categorical)
            data = self.study.data
            rows = data.in_memory or data.sample
            counted = survey(data, [feature])[0] if len(rows) < data.n_rows else None
            self._values[place] = FeatureValues(feature, rows.column(feature), counted)
        return self._values[place]

    def points(self, place: int, most: int | None = None) -> Column:
        key = (place, min(most or self.resolution, self.resolution))
        if key not in self._points:
            values = self.values(place)
            self._points[key] = (
                values.given_points(self._custom_values[place])
                if place in self._custom_values
                else values.default_points(key[1], self._percentiles)
            )
        return self._points[key]

    def choose_points(self, places: Sequence[int]) -> None:
        """Choose these features' points on several threads, unless that may take a pass over a cluster."""
        threads = 1 if self.study.data.in_memory is None else count_threads(None)
        list(run(self.points, list(dict.fromkeys(places)), threads))

    def compute(self, requests: Sequence[Request], kinds: Sequence[str]) -> list[Bunch]:
        for kind in kinds:
            check_choice("kind", kind, KINDS)
        settings = {
            points: Setting(self.values(place).feature.positions, (points,), len(points))
            for request in requests
            for place, points in request.items()
        }
        grids = [tuple(settings[points] for points in request.values()) for request in requests]
        for grid in grids:
            limits.check(
                size_of(grid), limits.SURFACE_CELLS, "The grid has", "cells", "lower grid_resolution"
            )
        study, sweeps = self.study, [_at_most_a_pair(grid) for grid in grids]
        engine, provenance = study.start([(s,) for s in distinct(settings.values())], uses=("sums", "curves"))

        by_row = [number for number, kind in enumerate(kinds) if kind != "average"]
        curves, means = {}, {}
        if by_row:
            size = study.data.n_rows * len(provenance.outputs) * sum(size_of(sweeps[k]) for k in by_row)
            limits.check_result(size, "pass fewer rows or a lower grid_resolution")
            rows = study.data.in_memory or study.data.draw(study.data.n_rows, study.seed)
            curves = dict(zip(by_row, engine.curves(rows, [sweeps[k] for k in by_row]), strict=True))
            means = {number: mean_of_curves(rows, own) for number, own in curves.items()}
        others = [number for number in range(len(sweeps)) if number not in curves]
        found = estimate_means(study, engine, [sweeps[k] for k in others], None)
        means.update(zip(others, found, strict=True))

        results = [Bunch(grid_values=list(map(as_array, request.values()))) for request in requests]
        for number, (result, grid, kind) in enumerate(zip(results, grids, kinds, strict=True)):
            if kind != "individual":
                result["average"] = means[number].values[0].reshape(-1, *shape_of(grid))
            if kind != "average":
                result["individual"] = curves[number].reshape(-1, study.data.n_rows, *shape_of(grid))
        return results


def _at_most_a_pair(grid: Sweep) -> Sweep:
    """The engines sweep one or two settings, so all but the last become one."""
    if len(grid) <= 2:
        return grid
    cells = np.unravel_index(np.arange(size_of(grid[:-1])), shape_of(grid[:-1]))
    columns: dict[int, Column] = {}
    for setting, chosen in zip(grid, cells, strict=False):
        columns |= setting.columns(chosen)
    return Setting(tuple(columns), tuple(columns.values()), len(cells[0])), grid[-1]


def _scale(model: Model, method: str, response_method: str) -> Scale:
    check_choice("method", method, get_args(Method))
    check_choice("response_method", response_method, get_args(ResponseMethod))
    if response_method == "predict_proba" and method == "recursion":
        raise ValueError("With the 'recursion' method, the response_method must be 'decision_function'.")
    link = method == "recursion" or response_method == "decision_function"
    if (response_method == "predict_proba" and model.quantity != "probability") or (
        link and model.quantity == "probability" and model.margin is None
    ):
        lacking = "decision function" if link else "probabilities"
        raise ValueError(f"{model.name} has no {lacking}; leave method and response_method as 'auto'.")
    return "link" if link else "response"


def on_threads(n_jobs: int | None) -> AbstractContextManager[None]:
    """Cap the threads. scikit-learn's `n_jobs` counts processes, so it does not say that threads are safe."""
    check_options(Options(n_jobs=n_jobs))
    return capped_threads(count_threads(n_jobs))
