"""The result of searching for the regions in which a feature acts differently."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from paribus.results.base import Provenance
from paribus.results.effects import Effect
from paribus.results.plotting import PlottedAsRegions
from paribus.results.tables import from_rows, stack

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Split:
    """Rows with ``feature <= threshold``, or with one of `levels`, against the others.

    Attributes
    ----------
    feature : hashable
    threshold : object or None
        None for a split on levels, and for missing against present.
    levels : tuple or None
    missing_left : bool
        Whether missing values go with the threshold or the levels.
    explained : float
        The share of the spread of all the centred ICE curves that it removes.
    left, right : str
        Each side in words, such as "d ≤ 0.6".
    within : str
        The region that it divides, in words; empty for all rows.

    Examples
    --------
    >>> import pandas as pd, paribus as pb
    >>> X = pd.DataFrame({"dose": [1, 2, 3, 4] * 5, "age": range(20, 60, 2)})
    >>> pb.regions(lambda X: X["dose"] * (X["age"] > 40), X, "dose").splits[0].left
    'age ≤ 40'
    """

    feature: Hashable
    threshold: object
    levels: tuple[Hashable, ...] | None
    missing_left: bool
    explained: float
    left: str
    right: str
    within: str


@dataclass(frozen=True, eq=False, repr=False)
class Regions(PlottedAsRegions):
    """The splits that change a feature's effect, and its partial dependence in each region that they leave.

    Attributes
    ----------
    splits : tuple of Split
        Best first.
    curves : mapping
        From each region, in words, to its `Effect`.
    effect : Effect
        Over all rows. Its groups are the regions.
    explained : float
        The share of the spread of the centred ICE curves that the splits remove together.

    Examples
    --------
    >>> import pandas as pd, paribus as pb
    >>> X = pd.DataFrame({"dose": [1, 2, 3, 4] * 5, "age": range(20, 60, 2)})
    >>> pb.regions(lambda X: X["dose"] * (X["age"] > 40), X, "dose").curves["age > 40"].values
    array([[1., 2., 3., 4.]])
    """

    splits: tuple[Split, ...]
    effect: Effect
    provenance: Provenance

    @property
    def curves(self) -> Mapping[Hashable, Effect]:
        return self.effect.groups or {"all rows": self.effect}

    @property
    def explained(self) -> float:
        if self.effect.groups and not self.splits:  # a file of release 0.1 has the regions alone
            return float("nan")
        return sum(split.explained for split in self.splits)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each region, output and grid point."""
        return stack([curve.to_frame().assign(region=region) for region, curve in self.curves.items()])

    def _summary(self) -> tuple[str, "pd.DataFrame"]:
        rows = [(split.within or "all rows", split.left, split.explained) for split in self.splits]
        unsplit = ("all rows", "not recorded" if self.effect.groups else "none", self.explained)
        table = from_rows(rows or [unsplit], ["within", "split", "explained"])
        return f"Regions of {self.effect.label}", table
