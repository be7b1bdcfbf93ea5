"""The result of searching for the regions in which a feature acts differently."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from paribus.results.base import Provenance, Result
from paribus.results.effects import Effect

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Split:
    """Rows with ``feature <= threshold``, or with one of `levels`, against the others."""

    feature: Hashable
    threshold: Any  # None for a split on levels, and for missing against present
    levels: tuple[Any, ...] | None
    missing_left: bool  # whether missing values go with the threshold or the levels
    explained: float  # the share of all the centred ICE curves' spread that it removes
    left: str  # each side in words: "d ≤ 0.6"
    right: str
    within: str  # the region that it divides, in words; empty for all rows


@dataclass(frozen=True, eq=False, repr=False)
class Regions(Result):
    """`splits`, best first, and the partial dependence within each region that they leave."""

    splits: tuple[Split, ...]
    effect: Effect  # over all rows; its groups are the regions
    provenance: Provenance

    @property
    def curves(self) -> Mapping[Hashable, Effect]:
        """From each region, in words, to its curve."""
        return self.effect.groups or {"all rows": self.effect}

    @property
    def explained(self) -> float:
        return sum(split.explained for split in self.splits)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each region, output and grid point."""
        import pandas as pd

        frames = [curve.to_frame().assign(region=region) for region, curve in self.curves.items()]
        return pd.concat(frames, ignore_index=True)

    def _summary(self) -> tuple[str, "pd.DataFrame"]:
        import pandas as pd

        rows = [(split.within or "all rows", split.left, split.explained) for split in self.splits]
        table = pd.DataFrame(rows or [("all rows", "none", 0.0)], columns=["within", "split", "explained"])
        return f"Regions of {self.effect.label}", table
