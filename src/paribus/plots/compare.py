"""Several results in one figure."""

from typing import TYPE_CHECKING, Unpack

from paribus.plots import render
from paribus.plots.build.comparison import Compared, comparison_of
from paribus.results.plotting import ComparisonOptions, documented_plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@documented_plot
def compare(results: Compared, **options: Unpack[ComparisonOptions]) -> "Figure":
    """Draw several results of one kind together, on what they have in common.

    Curves are overlaid, with ALE shifted to the level of partial dependence. Importance, H and SHAP share one
    ranking, and observed means with the same bins share a panel. Surfaces, regions and tests of monotonicity
    stand side by side. An option that does not apply to the kind of result is a TypeError.

    Parameters
    ----------
    results : dict or list
        ``{name: result}``, or a list, which is named by model or method.
    folds : bool, optional
        Draw curves as their mean and a band of their range. That is the default for more than seven of one
        model that are listed, or are named like "fold 1".
    ratio : bool, default False
        Draw observed means over predicted ones.
    kind : {"dependence", "summary", "waterfall"}, optional
        Set these plots of SHAP values side by side.
    row : int, optional
        For waterfalls, the row's position in X.
    color_by : column or array-like, optional
        Colours the dependence plots of SHAP values.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import pandas as pd, paribus as pb
    >>> X = pd.DataFrame({"age": [20, 35, 50, 65]})
    >>> champion = pb.partial_dependence(lambda X: X["age"] ** 2, X)
    >>> challenger = pb.partial_dependence(lambda X: 60 * X["age"], X)
    >>> figure = pb.compare({"champion": champion, "challenger": challenger})
    >>> [line.get_label() for line in figure.axes[0].lines]
    ['champion', 'challenger']
    """
    builder, named = comparison_of(results)
    return render(builder, named, next(iter(named.values())).provenance, options)
