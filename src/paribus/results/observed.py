"""The result of comparing observed and predicted means."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from paribus.data.axes import Axis
from paribus.data.columns import objects
from paribus.results.base import ByFeature, Provenance
from paribus.results.plotting import PlottedAsObserved
from paribus.results.tables import grid_columns, stack, tidy

if TYPE_CHECKING:
    import pandas as pd

_MEASURES = ("exposure", "observed", "lower", "upper", "predicted", "ratio", "partial_dependence")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ObservedBins(PlottedAsObserved):
    """Observed and predicted means in the bins of one column, or in the cells of a pair.

    Means are NaN in a bin without rows. For a quantile model, `observed` is the share of outcomes at or below
    the prediction, and `predicted` is the share that there should be.

    Attributes
    ----------
    grid : tuple of ndarray
        For each axis, each bin's level or median. Missing is the last, where there is any.
    edges : ndarray of shape (bins + 1,) or None
        The bins are ``[first, second], (second, third], ...``, and then missing. None where each bin is one
        value. For a pair it is a tuple of the two, as `axis_edges` always is.
    bin_names : tuple of tuple of str
        For each axis, its bins in words, such as "18 to 26".
    row_counts, exposure : ndarray of shape (*bins,)
        How many rows have any weight, and their weight.
    observed, predicted, ratio : ndarray of shape (outputs, *bins)
        The weighted means of y and of the prediction, and the first over the second.
    lower, upper : ndarray of shape (outputs, *bins)
        The ends of the observed mean's interval. A right model's mean prediction lies between them in 95% of
        bins.
    interval : str
        What varies within that interval, and what is held fixed.
    partial_dependence : ndarray of shape (outputs, *bins)
        At `grid`. It is constant along a column that the model does not use, and NaN along the prediction and
        for a quantile model.
    groups : mapping
        With ``by=``, from each group's label to its own `ObservedBins`.

    Examples
    --------
    >>> import pandas as pd, paribus as pb
    >>> X = pd.DataFrame({"a": [0, 1, 2], "b": [1, 1, -1]})
    >>> bins = pb.observed_vs_predicted(lambda X: X["a"], X, [1, 2, 2], "b")["b"]
    >>> bins.grid, bins.ratio
    ((array([-1,  1]),), array([[1., 3.]]))
    """

    axes: tuple[Axis, ...]
    axis_edges: tuple[np.ndarray | None, ...]
    bin_names: tuple[tuple[str, ...], ...]
    row_counts: np.ndarray
    exposure: np.ndarray
    observed: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    predicted: np.ndarray
    partial_dependence: np.ndarray
    provenance: Provenance
    interval: str = "95% interval: outcomes vary, rows and model fixed"
    by: str | None = None
    groups: Mapping[Hashable, "ObservedBins"] = field(default_factory=dict)

    @property
    def axis(self) -> Axis:
        """The first axis, which for a single column is the only one."""
        return self.axes[0]

    @property
    def edges(self) -> np.ndarray | tuple[np.ndarray | None, ...] | None:
        return self.axis_edges[0] if len(self.axes) == 1 else self.axis_edges

    @property
    def grid(self) -> tuple[np.ndarray, ...]:
        return tuple(axis.values for axis in self.axes)

    @property
    def label(self) -> str:
        return " × ".join(axis.label for axis in self.axes)

    @property
    def ratio(self) -> np.ndarray:
        return self.observed / np.where(self.predicted == 0, np.nan, self.predicted)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each output and bin, and for each group where there are any.

        A pair's second axis is in the columns that end in ``_2``. A bin of one value has no edges.
        """
        left, right = zip(*map(_bin_ends, self.axes, self.axis_edges), strict=True)
        names = [objects(names) for names in self.bin_names]
        columns = grid_columns(self.axes, self.outputs, bin=names, left_edge=left, right_edge=right)
        columns["rows"] = self.row_counts
        columns |= {name: getattr(self, name) for name in _MEASURES}
        groups = [group.to_frame().assign(group=str(label)) for label, group in self.groups.items()]
        return stack([tidy(columns, self.observed.shape), *groups])

    def _summary(self) -> tuple[str, "pd.DataFrame"]:
        table = _printed(self.to_frame()).drop(columns=["feature", "feature_2"], errors="ignore")
        return f"Observed and predicted by {self.label}", table


@dataclass(frozen=True, eq=False, repr=False)
class ObservedVsPredicted(PlottedAsObserved, Mapping[Any, ObservedBins]):
    """An `ObservedBins` for each column or pair, under the key that it was asked for by.

    Attributes
    ----------
    interval : str
        What varies within the observed means' intervals, and what is held fixed.

    Examples
    --------
    >>> import pandas as pd, paribus as pb
    >>> X = pd.DataFrame({"a": [0, 1, 2], "b": [1, 1, -1]})
    >>> list(pb.observed_vs_predicted(lambda X: X["a"], X, [1, 2, 2], ["a", ("a", "b")]))
    ['a', ('a', 'b')]
    """

    features: ByFeature[ObservedBins]
    provenance: Provenance

    def __getitem__(self, key: Any) -> ObservedBins:
        return self.features[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.features)

    def __len__(self) -> int:
        return len(self.features)

    @property
    def interval(self) -> str:
        return next(iter(self.values())).interval

    def to_frame(self) -> "pd.DataFrame":
        """The frames of all its columns and pairs, one below the other."""
        return stack([bins.to_frame() for bins in self.values()])

    def _summary(self) -> tuple[str, "pd.DataFrame"]:
        return "Observed and predicted", _printed(self.to_frame())


def _bin_ends(axis: Axis, edges: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Each bin's left and right edge: floats, or objects for dates. NaN where it has none."""
    ends = np.full((2, len(axis)), np.nan)
    if edges is not None:
        if axis.kind != "number":
            ends, edges = ends.astype(object), objects(list(edges))
        ends[:, : len(edges) - 1] = edges[:-1], edges[1:]
    return ends[0], ends[1]


def _printed(table: "pd.DataFrame") -> "pd.DataFrame":
    """The table without what a bin's name says already."""
    return table.drop(columns=table.filter(regex="^(grid|left_edge|right_edge)").columns)
