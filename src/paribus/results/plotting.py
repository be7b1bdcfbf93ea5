"""The `plot` method of each kind of result, with its options typed and described once."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, Union, Unpack

import numpy as np
from numpy.typing import ArrayLike

from paribus.results.base import Result
from paribus.runtime.docstrings import documenting

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.colors import Colormap
    from matplotlib.figure import Figure

Colour: TypeAlias = str | tuple[float, ...]
Colours: TypeAlias = Union[Colour, Sequence[Colour], Mapping[Any, Colour], "Colormap"]
Keys: TypeAlias = Hashable | Sequence[Hashable]


class FigureOptions(TypedDict, total=False):
    """The options of every plot."""

    labels: Mapping[Any, str] | None
    ylabel: str | None
    title: str | Sequence[str] | bool | None
    notes: bool | None
    legend: bool | str | None
    color: Colours | None
    logx: bool | None
    log: bool | None
    ax: Union["Axes", Sequence["Axes"], np.ndarray, None]
    ncols: int | None
    figsize: tuple[float, float] | None


class _PanelOptions(FigureOptions, total=False):
    output: Keys | None
    max_levels: int
    sharey: bool


class _FeatureOptions(TypedDict, total=False):
    features: Keys | None
    top: int | None


class RegionOptions(_PanelOptions, total=False):
    centered: bool | Literal["first"]
    unsupported: bool
    curves: int
    percentiles: bool


class EffectOptions(_FeatureOptions, RegionOptions, total=False):
    derivative: bool
    color_by: Hashable | ArrayLike | None
    interaction: bool
    grey: bool


class ImportanceOptions(FigureOptions, total=False):
    top: int
    scoring: str | None


class InteractionOptions(FigureOptions, total=False):
    kind: Literal["both", "ranking", "matrix"]
    output: Keys | None
    top: int


class ObservedOptions(_FeatureOptions, _PanelOptions, total=False):
    ratio: bool


class _ShapViews(_FeatureOptions, _PanelOptions, total=False):
    kind: Literal["dependence", "summary", "waterfall"] | None
    row: int | None
    color_by: Hashable | ArrayLike | None
    unsupported: bool


class ShapOptions(_ShapViews, total=False):
    feature: Keys | None
    partial_dependence: bool


class MonotonicityOptions(_FeatureOptions, FigureOptions, total=False):
    max_levels: int


class ComparisonOptions(_ShapViews, total=False):
    centered: bool | Literal["first"]
    scoring: str | None
    ratio: bool
    folds: bool


documented_plot = documenting(
    """
    features : name, pair or list, optional
        Which to draw, in this order. By default all.
    top : int, optional
        Draw this many features, the most influential first. By default there are up to 24 panels.
    output : label or list, optional
        The classes or outputs to draw. By default all.
    max_levels : int, default 25
        Draw only this many levels of a feature, the most frequent.
    sharey : bool, default True
        Give the panels one range of values.
    centered : bool or "first", default False
        Set every curve to zero at the median or the most frequent level, or at the first point.
    unsupported : bool, default True
        Mark where a curve rests on unrealistic rows. False spares the estimate.
    curves : int, default 200
        The most ICE curves to draw; 0 for none.
    percentiles : bool, default True
        Under ICE curves, shade the middle 50% and 90% of all rows.
    scoring : str, optional
        Draw this score of permutation importance alone.
    labels : dict, optional
        ``{feature or output: text}``, used wherever the name would be. The text may hold a formula, as in
        ``"Displacement (in$^3$)"``. Levels can be renamed too, and keys that the plot lacks are ignored.
    ylabel : str, optional
        The label of the values, whichever axis or colour bar shows them.
    title : str, list of str or False, optional
        The figure's title, a title for each panel, or none.
    notes : bool, optional
        The remarks above the panels and in the footer. By default narrow panels have none; True shows any
        that fit.
    legend : bool or str, optional
        False leaves it out, and a matplotlib location such as "upper left" puts it in the first panel. By
        default it goes where it covers nothing, and is left out if there is no such place.
    color : colour, list, dict or colour map, optional
        One colour, with which series differ by dash and marker; a colour for each series;
        ``{group, class or name: colour}``; or a colour map. By default, those of the style sheet.
    logx : bool, optional
        Put the feature on a log axis, which is even near zero if it reaches that. By default a very skewed
        feature gets one. In a ranking it is the same as `log`.
    log : bool, optional
        Put the values on a log axis or colour scale. By default only ratios have one.
    ax : Axes or array of Axes, optional
        One for each panel, whose style is kept. By default there is a new figure.
    ncols : int, optional
        Panels in a row of a new figure.
    figsize : (float, float), optional
        Of a new figure, in inches.
    """
)


class PlottedAsEffects(Result):
    @documented_plot
    def plot(self, **options: Unpack[EffectOptions]) -> "Figure":  # type: ignore[override]
        """Draw a curve for each feature, a row of dots for each level, or a surface for each pair.

        Parameters
        ----------
        derivative : bool, default False
            Draw slopes. Levels and pairs are left out.
        color_by : column or array-like, optional
            Colours the ICE curves. The model need not use the column.
        interaction : bool, default False
            Draw a surface less each feature's own effect.
        grey : bool, default True
            Grey the cells of a surface that have no data nearby.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import pandas as pd, paribus as pb
        >>> X = pd.DataFrame({"age": [20, 35, 50, 65]})
        >>> effects = pb.partial_dependence(lambda X: X["age"] ** 2, X)
        >>> effects.plot(labels={"age": "Age (years)"}, color="black").axes[0].get_xlabel()
        'Age (years)'
        """
        return super().plot(**options)


class PlottedAsRegions(Result):
    @documented_plot
    def plot(self, **options: Unpack[RegionOptions]) -> "Figure":  # type: ignore[override]
        """Draw the curve of each region.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import numpy as np, paribus as pb
        >>> X = np.random.default_rng(0).normal(size=(200, 2))
        >>> found = pb.regions(lambda X: X[:, 0] * (X[:, 1] > 0), X, 0)
        >>> found.plot(centered=True).get_suptitle()
        'Regions of x0'
        """
        return super().plot(**options)


class PlottedAsImportances(Result):
    @documented_plot
    def plot(self, **options: Unpack[ImportanceOptions]) -> "Figure":  # type: ignore[override]
        """Draw a ranking of the features for each score, with their intervals.

        Parameters
        ----------
        top : int, default 25
            How many features to draw.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import numpy as np, paribus as pb
        >>> X = np.random.default_rng(0).normal(size=(200, 2))
        >>> pb.permutation_importance(lambda X: X[:, 0], X, X[:, 0]).plot().axes[0].get_xlabel()
        'fall in R² when shuffled'
        """
        return super().plot(**options)


class PlottedAsInteractions(Result):
    @documented_plot
    def plot(self, **options: Unpack[InteractionOptions]) -> "Figure":  # type: ignore[override]
        """Draw features, pairs and triples by the strength of their interactions, and a matrix of the pairs.

        Parameters
        ----------
        kind : {"both", "ranking", "matrix"}, default "both"
        top : int, default 12
            How many entries a ranking has, and how many features the matrix.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import numpy as np, paribus as pb
        >>> X = np.random.default_rng(0).normal(size=(50, 3))
        >>> len(pb.h_statistic(lambda X: X[:, 0] * X[:, 1], X).plot(kind="matrix").axes)
        1
        """
        return super().plot(**options)


class PlottedAsObserved(Result):
    @documented_plot
    def plot(self, **options: Unpack[ObservedOptions]) -> "Figure":  # type: ignore[override]
        """Draw each bin's observed mean and interval, mean prediction and partial dependence.

        Parameters
        ----------
        ratio : bool, default False
            Draw the observed mean over the predicted one instead, as a pair's cells always are.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import numpy as np, paribus as pb
        >>> X = np.random.default_rng(0).uniform(1, 2, size=(200, 1))
        >>> bins = pb.observed_vs_predicted(lambda X: X[:, 0], X, X[:, 0] ** 2)
        >>> bins.plot(log=True).axes[0].get_yscale()
        'log'
        """
        return super().plot(**options)


class PlottedAsShap(Result):
    @documented_plot
    def plot(self, **options: Unpack[ShapOptions]) -> "Figure":  # type: ignore[override]
        """Draw the values along a feature, a summary of all features, or one row's waterfall.

        Parameters
        ----------
        kind : {"dependence", "summary", "waterfall"}, optional
            By default "dependence" if a feature was named, here or in the call, and otherwise "summary".
        feature : name or list, optional
            The same as `features`.
        row : int, optional
            For a waterfall, the row's position in X.
        color_by : column, array-like or False, optional
            Colours a dependence plot. By default it is the feature that interacts most.
        partial_dependence : bool, default False
            Add the curve, less the base value. The feature must have been named in the call.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import numpy as np, paribus as pb
        >>> X = np.random.default_rng(0).normal(size=(30, 2))
        >>> pb.shap_dependence(lambda X: X[:, 0] * X[:, 1], X).plot().get_suptitle()
        'SHAP summary'
        """
        return super().plot(**options)


class PlottedAsMonotonicity(Result):
    @documented_plot
    def plot(self, **options: Unpack[MonotonicityOptions]) -> "Figure":  # type: ignore[override]
        """Draw each feature's mean curve, its worst row, and where rows go the wrong way.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import numpy as np, paribus as pb
        >>> X = np.random.default_rng(0).normal(size=(30, 2))
        >>> pb.monotonicity(lambda X: X[:, 0] * X[:, 1], X, {0: 1}).plot().axes[0].get_xlabel()
        'x0'
        """
        return super().plot(**options)
