"""All that was computed of one model, and of several side by side."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from paribus.data.grids import CURVE_POINTS
from paribus.diagnostics.strata import FEWEST_ROWS
from paribus.methods.disagreement import Disagreement
from paribus.methods.misses import Misses
from paribus.methods.stratified import StratifiedRows
from paribus.plots.build.choices import variation
from paribus.reporting.axes import Axes
from paribus.reporting.observed import Observed
from paribus.reporting.shap_summary import ShapSummary
from paribus.reporting.subject import Pair, Subject
from paribus.results.base import Provenance
from paribus.results.effects import Effect
from paribus.results.importances import Importances
from paribus.results.interactions import Interactions
from paribus.results.monotonicity import Monotonicity
from paribus.results.regions import Regions
from paribus.results.shap import ShapValues

MOST_OUTPUTS = 100  # that the page shows
MANY_OUTPUTS = 12
COARSE_POINTS = 20  # of the curves of features that are not detailed
MOST_SEARCHED = 100  # features, in a search for segments
MUCH_UNSUPPORTED = 0.25  # of the rows behind a curve
_NOTABLE = 0.04  # an interaction's strength, as a share of the predictions' standard deviation
_DRAWN_CHARTS, _DRAWN_OF_MANY, _DETAILED_CHARTS = 1_000, 800, 60  # features times outputs


@dataclass(frozen=True, kw_only=True)
class Sizes:
    """How much the page shows. Every chart is there once for each output, so many outputs get less each."""

    drawn: int  # features that get a card
    detailed: int  # those that get every view
    points: int  # of a curve
    bins: int  # of observed values
    edges: int  # of ALE
    explained: int  # rows that get SHAP values
    surfaces: int
    pair_points: int
    regions: int

    @classmethod
    def of(cls, n_outputs: int) -> "Sizes":
        many = n_outputs > MANY_OUTPUTS
        return cls(
            drawn=(_DRAWN_OF_MANY if many else _DRAWN_CHARTS) // n_outputs,
            detailed=min(max(_DETAILED_CHARTS // n_outputs, 3 if many else 5), 30),
            points=COARSE_POINTS if many else CURVE_POINTS,
            bins=8 if many else 20,
            edges=10 if many else 40,
            explained=200 if many else 1_000,
            surfaces=1 if many else 4,
            pair_points=10 if many else 40,
            regions=0 if many else 3,
        )


@dataclass(eq=False, kw_only=True)
class Review:
    """The results for one model, which the `parts` fill in. A challenger gets only some of them."""

    subject: Subject
    rows: StratifiedRows
    axes: Axes
    time_budget: float

    # For each feature, most important first: (outputs,), or (1,) where one score covers them all.
    importance: Mapping[Hashable, np.ndarray] = field(default_factory=dict)
    permutation: Importances | None = None
    conditional: Importances | None = None
    grouped: Importances | None = None
    curves: Mapping[Hashable, Effect] = field(default_factory=dict)  # most important first
    detailed: Sequence[Hashable] = ()  # the features that get every view
    ale: Mapping[Hashable, Effect] = field(default_factory=dict)
    shap: ShapValues | None = None
    shap_summaries: Mapping[Hashable, ShapSummary] = field(default_factory=dict)
    misses: Misses | None = None
    observed: Observed | None = None
    monotonicity: Monotonicity | None = None
    interactions: Interactions | None = None
    notable: Sequence[Pair] = ()  # the interactions worth a word, strongest first
    surfaces: Mapping[Pair, Effect] = field(default_factory=dict)
    regions: Mapping[Pair, Regions] = field(default_factory=dict)

    omitted: list[str] = field(default_factory=list)  # the parts for which there was no time
    sampled: dict[str, int] = field(default_factory=dict)  # those that got fewer rows for lack of time
    coarse: bool = False  # whether time also cost any points of a grid
    remarks: list[str] = field(default_factory=list)  # why any other part is absent

    @property
    def provenance(self) -> Provenance:
        return self.subject.provenance

    @property
    def outputs(self) -> range:
        """The positions of those that the page shows."""
        return range(min(len(self.provenance.outputs), MOST_OUTPUTS))

    @property
    def is_withheld(self) -> bool:
        """Whether the rows are so few that any result would show them."""
        return len(self.rows.block) < FEWEST_ROWS and not self.subject.request.include_rows

    def rank(self, sizes: Mapping[Hashable, np.ndarray]) -> None:
        self.importance = dict(sorted(sizes.items(), key=lambda item: -item[1].mean()))

    def ranking(self, output: int) -> dict[Hashable, float]:
        """Each feature's importance for one output, the largest first."""
        sizes = {name: float(size[min(output, len(size) - 1)]) for name, size in self.importance.items()}
        return dict(sorted(sizes.items(), key=lambda item: -item[1]))


@dataclass(frozen=True, eq=False)
class Comparison:
    """A challenger beside the champion."""

    challenger: Review
    provenance: Provenance  # of the predictions, which are on the response scale
    disagreements: Sequence[Sequence[Disagreement]]  # for each output shown: of all rows, then of segments
    # For each feature, (outputs,): the standard deviation over the data of the gap between the two curves.
    curve_gaps: Mapping[Hashable, np.ndarray]


@dataclass(frozen=True, eq=False)
class Reviews:
    champion: Review
    comparisons: Sequence[Comparison] = ()
    scores: Mapping[str, list[float]] = field(default_factory=dict)  # by scoring: one for each model

    @property
    def each(self) -> list[Review]:
        return [self.champion, *(comparison.challenger for comparison in self.comparisons)]


def unrealistic_share(effect: Effect) -> float:
    """Of all the rows behind a curve or surface."""
    return float((effect.unsupported * effect.counts).sum() / (effect.counts.sum() or 1))


def variations(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(outputs,): the standard deviation of each curve over the data."""
    return np.array([variation(curve[None], weights) for curve in values])


def notable_pairs(interactions: Interactions, outputs: Sequence[int]) -> list[Pair]:
    """The pairs whose interaction is worth a word in any of these outputs, the strongest first."""
    total, numerator = interactions.total[outputs], interactions.total_numerator[outputs]
    variance = np.divide(numerator, total, out=np.full(len(total), np.inf), where=total > 0)
    squares = {pair: numerators[outputs] for pair, numerators in interactions.pairwise_numerator.items()}
    notable = [pair for pair in squares if (squares[pair] > _NOTABLE**2 * variance).any()]
    return sorted(notable, key=lambda pair: -squares[pair].max())
