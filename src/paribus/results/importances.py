"""The result of permutation importance."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from paribus.results.base import ByFeature, Provenance, Result

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Importances(Result):
    """How far the score falls when a feature is shuffled.

    With several scores the fields are those of the first, and ``result[name]`` gives each one's.
    """

    scoring: str
    baseline: float  # the score with nothing shuffled; higher is better
    repeats: ByFeature[np.ndarray]  # (n_repeats,) for each feature
    labels: Mapping[Hashable, str]  # of each feature, for display
    provenance: Provenance
    others: tuple["Importances", ...] = field(default=())  # the further scores

    @cached_property
    def mean(self) -> ByFeature[float]:
        return ByFeature({name: float(drops.mean()) for name, drops in self.repeats.items()})

    @cached_property
    def standard_error(self) -> ByFeature[float]:
        """Of the mean over shuffles; NaN with a single repeat."""
        return ByFeature(
            {
                name: float(drops.std(ddof=1) / np.sqrt(len(drops))) if len(drops) > 1 else np.nan
                for name, drops in self.repeats.items()
            }
        )

    @property
    def scores(self) -> dict[str, "Importances"]:
        first = Importances(self.scoring, self.baseline, self.repeats, self.labels, self.provenance)
        return {result.scoring: result for result in (first, *self.others)}

    def __getitem__(self, scoring: str) -> "Importances":
        return ByFeature(self.scores)[scoring]

    def to_frame(self) -> "pd.DataFrame":
        """A row for each score and feature, most important first."""
        import pandas as pd

        rows = [
            (name, score.scoring, score.mean[name], score.standard_error[name])
            for score in self.scores.values()
            for name in sorted(score.mean, key=score.mean.__getitem__, reverse=True)
        ]
        return pd.DataFrame(rows, columns=["feature", "scoring", "importance", "standard_error"])

    def _summary(self) -> tuple[str, "pd.DataFrame"]:
        return "Permutation importance", self.to_frame()
