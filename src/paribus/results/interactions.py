"""The result of Friedman's H."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from paribus.results.base import ByFeature, Provenance, Result

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Interactions(Result):
    """Normalised H² and its numerators, each of shape (outputs,).

    A numerator is a mean square, so its root is in the units of the prediction.
    """

    total: np.ndarray
    overall: ByFeature[np.ndarray]
    pairwise: ByFeature[np.ndarray]  # strongest first, by numerator
    threeway: ByFeature[np.ndarray]
    pd_importance: ByFeature[np.ndarray]
    total_numerator: np.ndarray
    overall_numerator: ByFeature[np.ndarray]
    pairwise_numerator: ByFeature[np.ndarray]
    threeway_numerator: ByFeature[np.ndarray]
    pd_importance_numerator: ByFeature[np.ndarray]
    labels: Mapping[Hashable, str]  # of each feature, for display
    provenance: Provenance

    def label(self, key: Any) -> str:
        return self.labels[key] if key in self.labels else " × ".join(self.labels[name] for name in key)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each statistic, feature or set of features, and output."""
        import pandas as pd

        entries = [("total", "all", self.total, self.total_numerator)]
        for statistic in ("overall", "pairwise", "threeway", "pd_importance"):
            numerators = getattr(self, f"{statistic}_numerator")
            entries += [
                (statistic, self.label(k), v, numerators[k]) for k, v in getattr(self, statistic).items()
            ]
        rows = [
            (statistic, features, output, value, numerator, np.sqrt(numerator))
            for statistic, features, values, numerators in entries
            for output, value, numerator in zip(self.outputs, values, numerators, strict=True)
        ]
        return pd.DataFrame(
            rows, columns=["statistic", "feature", "output", "value", "numerator", "strength"]
        )

    def _summary(self) -> tuple[str, "pd.DataFrame"]:
        table = self.to_frame().query("statistic != 'pd_importance'").drop(columns="numerator")
        strongest = table.sort_values("strength", ascending=False).groupby("statistic").head(8).index
        return "Friedman's H²", table.loc[table.index.isin(strongest)]
