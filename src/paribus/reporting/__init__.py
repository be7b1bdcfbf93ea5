"""The report: `parts` computes, `findings` words the results, and `content` lays them out for the page."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import nullcontext

from paribus.engines import EngineName
from paribus.engines.base import Scale
from paribus.methods.options import (
    Columns,
    ColumnSets,
    Features,
    Grid,
    ModelLike,
    Options,
    Percentiles,
    RowValues,
    Seed,
    TableLike,
    documented,
)
from paribus.reporting.budget import Budget
from paribus.reporting.content import compose
from paribus.reporting.document import Report
from paribus.reporting.parts import review_all
from paribus.reporting.subject import Request, subjects_of
from paribus.runtime.workers import calling_from_threads

__all__ = ["Report", "report"]


@documented
def report(
    model: ModelLike | Mapping[str, ModelLike],
    X: TableLike,
    y: RowValues | None = None,
    *,
    features: Features | None = None,
    title: str | None = None,
    monotonic: Mapping[Hashable, int] | None = None,
    include_rows: bool = False,
    grid: Grid | None = None,
    percentiles: Percentiles | None = None,
    categorical: Columns | None = None,
    one_hot: ColumnSets | None = None,
    scale: Scale | None = None,
    sample_weight: RowValues | None = None,
    offset: RowValues | None = None,
    by: RowValues | None = None,
    sample: int | None = None,
    engine: EngineName = "auto",
    random_state: Seed = 0,
    n_jobs: int | None = None,
    time_budget: float | None = 60.0,
    files: Mapping[str, str] | None = None,
    notes: Sequence[str] = (),
) -> Report:
    """Review a model: what it has learned and where it cannot be trusted, as one page that works offline.

    Parameters
    ----------
    model : estimator, callable, list or dict
        Any model, or ``{name: model}`` to set challengers beside a champion, which comes first.
    y : array-like or column name, optional
        The observed values. With them the features are ranked by permutation, and misses are sought.
    features : name, position, tuple or list, optional
        Those to review, with a tuple for a pair whose surface is wanted. By default every column.
    title : str, optional
        The page's heading.
    monotonic : dict, optional
        ``{feature: 1 or -1}``: the prediction must rise, or fall, with the feature in every row. The findings
        say whether it does.
    include_rows : bool, default False
        By default nothing in the file shows one row, or a count under five. True adds ICE curves, SHAP
        points, rare levels and grids of the rows' own values, and the page says so.
    grid : int, "exact", "quantile", dict or result, optional
        As for `partial_dependence`. "exact" and "quantile" are made of rows' values, so they take effect only
        with `include_rows`.
    scale : {"response", "link"}, optional
        By default curves show the response, and SHAP and the interactions show the link.
    by : array-like or column name, optional
        Gives a curve for each group, and has each group's predictions checked.
    time_budget : float or None, default 60
        Seconds to aim for. Rows are sampled to fit, and the page says so. None sets no limit.
    files : dict, optional
        ``{what it is: its name}``, for the page to list under Provenance.
    notes : list of str, optional
        Further remarks to list there.

    Returns
    -------
    Report

    Examples
    --------
    >>> import numpy as np, pandas as pd, paribus as pb
    >>> X = pd.DataFrame({"hour": np.arange(480) % 24})
    >>> y = X["hour"] + 5 * (X["hour"] == 8)
    >>> pb.report(lambda X: X["hour"], X, y).findings[1]
    'Where hour is 8 (20 rows), the prediction is 38% too low: 8.0 on average, against 13.0 observed.'
    """
    if not isinstance(title, str | None):
        raise TypeError(f"title is {title!r}; pass text.")
    request = Request(
        features=features,
        grid=grid,
        percentiles=percentiles,
        scale=scale,
        monotonic=monotonic,
        include_rows=include_rows,
        target=_name_of(y),
        files={} if files is None else files,
        notes=notes,
    )
    options = Options(
        y=y,
        categorical=categorical,
        one_hot=one_hot,
        scale="response" if scale is None else scale,
        sample_weight=sample_weight,
        offset=offset,
        by=by,
        sample=sample,
        engine=engine,
        random_state=random_state,
        n_jobs=n_jobs,
    )
    budget = Budget(time_budget)
    subjects = subjects_of(model, X, options, request)
    # The report's matrices are small, and after each product BLAS's threads would spin on the cores that ours
    # need. A model that is called at every point may need them.
    are_fast = all(subject.study.start()[0].is_fast for subject in subjects)
    with calling_from_threads() if are_fast else nullcontext():
        return compose(review_all(subjects, budget), title)


def _name_of(y: RowValues | None) -> str:
    name = y if isinstance(y, str) else getattr(y, "name", None)
    return name if isinstance(name, str) else ""
