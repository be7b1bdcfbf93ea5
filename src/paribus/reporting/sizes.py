"""How much the page shows. Every chart is there once for each output, so many outputs get less each."""

from dataclasses import dataclass

from paribus.data.grids import CURVE_POINTS

COARSE_POINTS = 20  # of the curves of features that are not detailed
MANY_OUTPUTS = 12

_DRAWN_CHARTS, _DRAWN_OF_MANY, _DETAILED_CHARTS = 1_000, 800, 60  # features times outputs


@dataclass(frozen=True, kw_only=True)
class Sizes:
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
