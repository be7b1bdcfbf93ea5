"""The report: `review` computes, `findings` words the results, and `content` lays them out for the page."""

from collections.abc import Hashable, Mapping
from typing import Any

from paribus.data.grids import DEFAULT_PERCENTILES
from paribus.engines.base import Scale
from paribus.reporting.budget import Budget
from paribus.reporting.content import compose
from paribus.reporting.document import Report
from paribus.reporting.review import review
from paribus.reporting.subject import Subject

__all__ = ["Report", "report"]


def report(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    features: Any = None,
    title: str | None = None,
    grid: Any = None,
    percentiles: tuple[float, float] = DEFAULT_PERCENTILES,
    categorical: Any = None,
    one_hot: Mapping[Hashable, Any] | None = None,
    scale: Scale | None = None,
    sample_weight: Any = None,
    offset: Any = None,
    by: Any = None,
    sample: int | None = None,
    engine: str = "auto",
    random_state: int = 0,
    n_jobs: int | None = None,
    time_budget: float | None = 60.0,
    include_rows: bool = True,
) -> Report:
    """Review a model: what it has learned and where it cannot be trusted, as one page that works offline.

    Args:
        y: The observed values, as an array or a column's name. With them the features are ranked by
            permutation, and predictions are compared with observations.
        features: Those to review, with a tuple for a pair whose surface is wanted; None for all.
        title: The page's heading.
        scale: By default curves show the response, and SHAP and interactions the link.
        by: One partial dependence, ICE and ALE curve a group.
        time_budget: Seconds to aim for. Rows are sampled to fit, and the page says so. None sets no limit.
        include_rows: False leaves out all that shows single rows: ICE curves, SHAP points, and levels,
            bins and groups with fewer than five rows.

    The other options are those of `partial_dependence`.
    """
    if not isinstance(title, str | None):
        raise TypeError(f"title is {title!r}; pass text.")
    if include_rows not in (True, False):
        raise TypeError(f"include_rows is {include_rows!r}; pass True or False.")
    budget = Budget(time_budget)
    return compose(review(Subject.of(locals()), budget), title)
