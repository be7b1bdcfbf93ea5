"""The arguments that the methods share: their types, their documentation and the object that carries them."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from paribus.engines import EngineName
from paribus.engines.base import Scale
from paribus.models.model import ModelLike as ModelLike
from paribus.runtime.docstrings import documenting


class Tabular(Protocol):
    """A pandas, polars or Dask frame, an Arrow table, a NumPy array or a SciPy sparse matrix."""

    @property
    def shape(self) -> tuple[Any, ...]: ...


TableLike: TypeAlias = Tabular | Sequence[Sequence[Any]]
ColumnKey: TypeAlias = Hashable  # a column's name or position
Features: TypeAlias = ColumnKey | tuple[ColumnKey, ...] | Sequence[ColumnKey | tuple[ColumnKey, ...]]
Columns: TypeAlias = ColumnKey | Sequence[ColumnKey]
ColumnSets: TypeAlias = Mapping[Any, Sequence[ColumnKey]]
RowValues: TypeAlias = str | int | ArrayLike  # a column of X by name or position, or a value for each row
Percentiles: TypeAlias = tuple[float, float]
GridChoice: TypeAlias = int | Literal["exact", "quantile"] | ArrayLike
Grid: TypeAlias = GridChoice | Mapping[Any, Any]  # the mapping is {feature: choice}, or an earlier result
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Options:
    """What a call says of its data, and of how to compute. `documented` describes each."""

    y: RowValues | None = None
    categorical: Columns | None = None
    one_hot: ColumnSets | None = None
    scale: Scale | None = "response"  # None is the link, where the model has one
    sample_weight: RowValues | None = None
    offset: RowValues | None = None
    by: RowValues | None = None
    sample: int | None = None
    engine: EngineName = "auto"
    random_state: Seed = 0
    n_jobs: int | None = None


documented = documenting(
    """
    model : estimator, callable or list
        A fitted estimator, pipeline or Booster; a function from a table to predictions; a list of models,
        for their mean; or what `declare`, `combine` or `refits` returns.
    X : table
        A pandas, polars or Dask frame, an Arrow table, a NumPy array or a SciPy sparse matrix. Columns are
        matched to the model by name, and those that it does not use are ignored.
    y : array-like or column name
        The observed values, in the units that the model predicts; for a classifier, the classes.
    features : name, position, tuple or list, optional
        A column, a tuple for a pair, or a list of those. By default every column.
    grid : int, "exact", "quantile", dict or result, optional
        A number of points (by default 100 a curve and 30 an axis of a pair); "exact" for every step of a tree
        model; "quantile" for points spaced as the data are; ``{feature: values}``; or an earlier result,
        for its points.
    percentiles : (float, float), optional
        The grid's range, as shares. By default it is (0.01, 0.99), and a column with few distinct values
        uses them all.
    categorical : name or list, optional
        Further columns to treat as levels.
    one_hot : dict, optional
        ``{name: columns}``: dummy columns that are one feature.
    scale : {"response", "link"}
        The prediction or probability, or the margin behind it.
    sample_weight : array-like or column name, optional
        A weight of 2 equals a repeated row.
    offset : array-like or column name, optional
        Added on the link scale, such as the logarithm of an exposure. The link must be known or declared.
    by : array-like or column name, optional
        Gives a result for each group. A number with more than 12 values is cut into quartiles.
    sample : int, optional
        Use this many rows, drawn at random. By default all are used.
    tolerance : float, optional
        Draw rows until the standard error is at most this share of the curve's range.
    engine : {"auto", "trees", "linear", "terms", "kernel", "predict"}, default "auto"
        "predict" calls the model itself; any other name raises, with the reason, if it cannot serve. On the
        same rows all engines agree, but on a slow one H, SHAP and the report use samples.
    random_state : int, Generator or None, default 0
        The seed of any sampling.
    n_jobs : int, optional
        Threads; the result does not depend on them. By default all cores, but one for code that is not known
        to be safe in threads.
    """
)
