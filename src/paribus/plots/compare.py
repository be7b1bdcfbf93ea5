"""Several results in one figure."""

from typing import TYPE_CHECKING, Any

from paribus.plots import render
from paribus.plots.build.comparison import Compared, _named, comparison_sheet

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def compare(results: Compared, **options: Any) -> "Figure":
    """Overlay the features that several results have in common, and return the matplotlib Figure.

    `results` maps a name to each result of `partial_dependence`, `ice` or `ale`, or lists them. ALE is
    shifted to the level of partial dependence. The options are `features`, `top`, `output`, `centered`,
    `unsupported`, `max_levels`, `sharey`, `ax`, `ncols` and `figsize`.
    """
    return render(comparison_sheet, results, next(iter(_named(results).values())).provenance, options)
