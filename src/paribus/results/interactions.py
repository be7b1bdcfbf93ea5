"""The result of Friedman's H."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from paribus.results.base import ByFeature, Provenance, titled
from paribus.results.plotting import PlottedAsInteractions
from paribus.results.tables import from_rows

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Interactions(PlottedAsInteractions):
    """Friedman's H², as shares of variance. Every number is an array of shape (outputs,).

    Each has a twin ending in ``_numerator``: a mean square, whose root is in the prediction's units.

    Attributes
    ----------
    total : ndarray
        The share of the predictions' variance that is due to all interactions.
    overall : mapping
        By feature, the share that is due to its interactions with anything.
    pairwise, threeway : mapping
        By pair or triple, in any order, the share of the variance of its own partial dependence that its
        parts do not explain. The largest numerator comes first.
    pd_importance : mapping
        By feature, the share of the predictions' variance that is lost by averaging over it.
    lower, upper, standard_error : Interactions or None
        With the same keys, as in ``h.lower.pairwise["a", "b"]``. There is a band only for `refits`, a list
        of models, or a sample of the rows.
    interval : str or None
        What the band lets vary, and what it holds fixed.

    Examples
    --------
    >>> import pandas as pd, paribus as pb
    >>> X = pd.DataFrame({"a": [-1, -1, 1, 1], "b": [-1, 1, -1, 1]})
    >>> pb.h_statistic(lambda X: X["a"] + X["a"] * X["b"], X).pairwise["b", "a"].round(3)
    array([0.5])
    """

    total: np.ndarray
    overall: ByFeature[np.ndarray]
    pairwise: ByFeature[np.ndarray]
    threeway: ByFeature[np.ndarray]
    pd_importance: ByFeature[np.ndarray]
    total_numerator: np.ndarray
    overall_numerator: ByFeature[np.ndarray]
    pairwise_numerator: ByFeature[np.ndarray]
    threeway_numerator: ByFeature[np.ndarray]
    pd_importance_numerator: ByFeature[np.ndarray]
    labels: Mapping[Hashable, str]  # of each feature, for display
    provenance: Provenance
    lower: "Interactions | None" = None
    upper: "Interactions | None" = None
    standard_error: "Interactions | None" = None
    interval: str | None = None

    def label(self, key: Hashable) -> str:
        """The words for a feature, pair or triple."""
        if key in self.labels or not isinstance(key, tuple):
            return self.labels[key]
        return " × ".join(self.labels[name] for name in key)

    def to_frame(self) -> "pd.DataFrame":
        """The numbers as a tidy pandas frame.

        Returns
        -------
        DataFrame
            A row for each statistic, feature or set of features, and output. `strength` is the root of the
            numerator. Any band is that of `value`.
        """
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
        frame = from_rows(rows, ["statistic", "feature", "output", "value", "numerator", "strength"])
        band = {"standard_error": self.standard_error, "lower": self.lower, "upper": self.upper}
        return frame.assign(
            **{name: one.to_frame()["value"] for name, one in band.items() if one is not None}
        )

    def _summary(self) -> tuple[str, "pd.DataFrame"]:
        table = self.to_frame().query("statistic != 'pd_importance'").drop(columns="numerator")
        strongest = table.sort_values("strength", ascending=False).groupby("statistic").head(8).index
        return titled("Friedman's H²", self.interval), table.loc[table.index.isin(strongest)]
