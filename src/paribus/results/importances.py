"""The result of permutation importance."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from paribus.results.base import ByFeature, Provenance
from paribus.results.plotting import PlottedAsImportances
from paribus.results.tables import from_rows

if TYPE_CHECKING:
    import pandas as pd

_SCORE_NAMES = {
    "adjusted_rand_score": "adjusted Rand index",
    "f1": "F1",
    "neg_brier_score": "Brier score",
    "neg_mean_expectile_loss": "expectile loss",
    "neg_mean_gamma_deviance": "gamma deviance",
    "neg_mean_pinball_loss": "pinball loss",
    "neg_mean_poisson_deviance": "Poisson deviance",
    "neg_mean_tweedie_deviance": "Tweedie deviance",
    "r2": "R²",
    "roc_auc": "ROC AUC",
}


def score_name(scoring: str) -> str:
    """A score's name for people: "Poisson deviance" for "neg_mean_poisson_deviance"."""
    return _SCORE_NAMES.get(scoring) or str(scoring).removeprefix("neg_").replace("_", " ")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Importances(PlottedAsImportances):
    """How far the score falls when a feature is shuffled.

    With several scores the attributes are those of the first, and ``result[name]`` gives each one's.

    Attributes
    ----------
    mean : mapping of float
        By feature, the fall in the score, averaged over the shuffles.
    repeats : mapping of ndarray of shape (n_repeats,)
        The fall in each shuffle.
    standard_error : mapping of float
        Of `mean`, over other rows and other shuffles; with `refits`, over other fits too. NaN where there
        are too few rows to tell.
    lower, upper : mapping of float
        The ends of the band around `mean`.
    interval : str
        What the band covers, and what it holds fixed.
    scoring : str
        The score's name.
    baseline : float
        The score with nothing shuffled. Higher is better, so a loss is negative.
    conditional : bool
        Whether each feature was drawn given the others.
    groups : mapping of tuple
        The columns behind each entry that has several.
    labels : mapping of str
        Each entry's name as text.
    others : tuple of Importances
        The further scores.
    provenance : Provenance
        How it was computed.

    Examples
    --------
    >>> import numpy as np
    >>> import paribus as pb
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> result = pb.permutation_importance(lambda X: X[:, 0], X, X[:, 0])
    >>> result.measure
    'fall in R² when shuffled'
    >>> result.lower[0] < 2 < result.upper[0], result.mean[1]
    (True, 0.0)
    """

    scoring: str
    baseline: float
    repeats: ByFeature[np.ndarray]
    standard_error: ByFeature[float]
    lower: ByFeature[float]
    upper: ByFeature[float]
    interval: str
    labels: Mapping[Hashable, str]
    provenance: Provenance
    conditional: bool = False
    groups: Mapping[Hashable, tuple[Hashable, ...]] = field(default_factory=dict)
    others: tuple["Importances", ...] = ()

    @cached_property
    def mean(self) -> ByFeature[float]:
        """By feature, the fall in the score, averaged over the shuffles."""
        return ByFeature({name: float(falls.mean()) for name, falls in self.repeats.items()})

    @property
    def score_name(self) -> str:
        """For people: "log loss", "R²"."""
        return score_name(self.scoring)

    @property
    def is_loss(self) -> bool:
        """Whether the score is the negative of a loss, so that its fall is a rise in that."""
        return str(self.scoring).startswith("neg_")

    @property
    def measure(self) -> str:
        """What the values are: "rise in log loss when shuffled"."""
        change = "rise" if self.is_loss else "fall"
        how = "shuffled among similar rows" if self.conditional else "shuffled"
        return f"{change} in {self.score_name} when {how}"

    @property
    def scores(self) -> dict[str, "Importances"]:
        """The result for each score, by its name."""
        return {result.scoring: result for result in (replace(self, others=()), *self.others)}

    def __getitem__(self, scoring: str) -> "Importances":
        return ByFeature(self.scores)[scoring]

    def to_frame(self) -> "pd.DataFrame":
        """A row for each score and feature, most important first.

        Returns
        -------
        pandas.DataFrame
            With the columns feature, scoring, importance, standard_error, lower and upper.
        """
        rows = [
            (name, one.scoring, one.mean[name], one.standard_error[name], one.lower[name], one.upper[name])
            for one in self.scores.values()
            for name in sorted(one.mean, key=one.mean.__getitem__, reverse=True)
        ]
        return from_rows(rows, ["feature", "scoring", "importance", "standard_error", "lower", "upper"])

    def _summary(self) -> tuple[str, "pd.DataFrame"]:
        return "Conditional importance" if self.conditional else "Permutation importance", self.to_frame()
