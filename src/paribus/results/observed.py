"""The result of comparing observed and predicted means."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from paribus.data.axes import Axis
from paribus.data.columns import objects
from paribus.results.base import ByFeature, Provenance, Result, tidy
from paribus.results.effects import stack

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class ObservedBins(Result):
    """One feature's bins or levels. The means are (outputs, bins), and NaN in a bin without rows."""

    axis: Axis  # a point for each bin: its level or its median, and missing last
    edges: np.ndarray | None  # (bins + 1,), missing aside; None where each bin holds a single value
    exposure: np.ndarray  # (bins,): the weight of its rows
    observed: np.ndarray
    lower: np.ndarray  # of the observed mean's 95% interval; NaN where one row gives none
    upper: np.ndarray
    predicted: np.ndarray
    partial_dependence: np.ndarray
    provenance: Provenance
    by: str | None = None
    groups: Mapping[Hashable, "ObservedBins"] = field(default_factory=dict)

    @property
    def grid(self) -> tuple[np.ndarray]:
        return (self.axis.values,)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each output and bin, and for each group where there are any."""
        measures = ("exposure", "observed", "lower", "upper", "predicted", "partial_dependence")
        columns = {
            "feature": objects([self.axis.feature.name]),
            "grid": self.axis.values,
            "output": objects(self.outputs)[:, None],
            **{name: getattr(self, name) for name in measures},
        }
        groups = [group.to_frame().assign(group=str(label)) for label, group in self.groups.items()]
        return stack([tidy(columns, self.observed.shape), *groups])

    def _summary(self) -> tuple[str, "pd.DataFrame"]:
        return f"Observed and predicted by {self.axis.label}", self.to_frame().drop(columns="feature")


@dataclass(frozen=True, eq=False, repr=False)
class ObservedVsPredicted(Result, Mapping[Any, ObservedBins]):
    """`ObservedBins` for each feature, under the key that it was asked for by."""

    features: ByFeature[ObservedBins]
    provenance: Provenance

    def __getitem__(self, key: Any) -> ObservedBins:
        return self.features[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.features)

    def __len__(self) -> int:
        return len(self.features)

    def to_frame(self) -> "pd.DataFrame":
        """The frames of all its features, one below the other."""
        return stack([bins.to_frame() for bins in self.values()])

    def _summary(self) -> tuple[str, "pd.DataFrame"]:
        return "Observed and predicted", self.to_frame()
