"""The result of testing whether every row's prediction moves one way with a feature."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from paribus.data.axes import Axis
from paribus.data.columns import objects
from paribus.diagnostics.words import spell, spell_share
from paribus.results.base import ByFeature, Provenance
from paribus.results.plotting import PlottedAsMonotonicity
from paribus.results.tables import tidy

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Violation:
    """One row's move in the wrong direction, as the model's own ``predict`` gives it.

    Attributes
    ----------
    row : int
        The row's position in X.
    start, end : object
        The feature's values before and after the step.
    change : float
        The row's prediction at `end` less that at `start`.
    output : hashable
        The label of the output that moves.

    Examples
    --------
    >>> import pandas as pd, paribus as pb
    >>> X = pd.DataFrame({"a": [0, 1, 2], "b": [1, 1, -1]})
    >>> pb.monotonicity(lambda X: X["a"] * X["b"], X, {"a": 1}).worst["a"].row
    2
    """

    row: int
    start: Any
    end: Any
    change: float
    output: Hashable


@dataclass(frozen=True, eq=False, repr=False)
class MonotonicityCheck(PlottedAsMonotonicity):
    """Whether every row's prediction moves one way with one feature.

    Attributes
    ----------
    axis : Axis
        The feature and the values that were tried, which are also in `grid`.
    direction : {1, -1}
        What was required: 1 for never falling, -1 for never rising.
    holds : bool
        Whether no row goes the wrong way.
    share : float
        The weighted share of rows whose curve goes the wrong way anywhere.
    violating_rows : int
        How many rows do.
    worst : Violation or None
        The largest move in the wrong direction, over all rows and steps.
    exhaustive : bool
        Whether every step of the model was tried. If not, a violation can hide between two points.
    mean : ndarray of shape (points,)
        The partial dependence, of the worst row's output or else of the first that was tested.
    worst_curve : ndarray of shape (points,) or None
        The worst row's prediction at each point.
    step_shares : ndarray of shape (points - 1,)
        The weighted share of rows that go the wrong way from each point to the next; with several outputs,
        in the output where most do.

    Examples
    --------
    >>> import pandas as pd, paribus as pb
    >>> X = pd.DataFrame({"a": [0, 1, 2], "b": [1, 1, -1]})
    >>> pb.monotonicity(lambda X: X["a"] * X["b"], X, {"a": 1})["a"].violating_rows
    1
    """

    axis: Axis
    direction: int
    share: float
    violating_rows: int
    worst: Violation | None
    exhaustive: bool
    mean: np.ndarray
    worst_curve: np.ndarray | None
    step_shares: np.ndarray
    provenance: Provenance

    @property
    def holds(self) -> bool:
        return self.worst is None

    def __bool__(self) -> bool:
        return self.holds

    @property
    def grid(self) -> tuple[np.ndarray]:
        return (self.axis.values,)

    @property
    def required(self) -> str:
        """The direction as a word."""
        return "increasing" if self.direction > 0 else "decreasing"

    @property
    def verdict(self) -> str:
        """The outcome in a sentence, which tells nothing of any one row."""
        quantity, wrong_way = self.provenance.describe(), "falls" if self.direction > 0 else "rises"
        if not self.holds:
            rows = "the rows, by weight" if self.provenance.weights else "the rows"
            least = "" if self.exhaustive else "at least "
            finding = f"{wrong_way} somewhere for {least}{spell_share(self.share)} of {rows}"
        elif self.exhaustive:
            finding = f"never {wrong_way}, for any row at any step"
        else:
            finding = f"never {wrong_way} at the {len(self.axis):,} values tried, which is not exhaustive"
        return f"As {self.axis.label} rises, the {quantity} {finding}."

    def to_frame(self) -> "pd.DataFrame":
        """One row: the verdict, and the worst violation if there is one."""
        return _frame([self])

    def _summary(self) -> tuple[str, "pd.DataFrame"]:
        return f"Monotonicity in {self.axis.label}", _printed([self])


class Verdicts(ByFeature[bool]):
    """A yes or no for each feature. As a whole it is true only if all are, so ``assert`` is safe on it."""

    def __bool__(self) -> bool:
        return all(self.values())


@dataclass(frozen=True, eq=False, repr=False)
class Monotonicity(PlottedAsMonotonicity, Mapping[Any, MonotonicityCheck]):
    """A `MonotonicityCheck` for each feature. It is true if all of them hold.

    Attributes
    ----------
    holds, exhaustive : mapping of bool
        By feature. Each mapping is true as a whole only if it is true for every feature.
    share : mapping of float
    worst : mapping of Violation or None

    Examples
    --------
    >>> import pandas as pd, paribus as pb
    >>> X = pd.DataFrame({"a": [0, 1, 2], "b": [1, 1, -1]})
    >>> pb.monotonicity(lambda X: X["a"] * X["b"], X, {"a": 1, "b": 1}).holds
    {'a': False, 'b': True}
    """

    features: ByFeature[MonotonicityCheck]
    provenance: Provenance

    def __getitem__(self, key: Any) -> MonotonicityCheck:
        return self.features[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.features)

    def __len__(self) -> int:
        return len(self.features)

    def __bool__(self) -> bool:
        return bool(self.holds)

    @property
    def holds(self) -> Verdicts:
        return Verdicts({key: check.holds for key, check in self.items()})

    @property
    def exhaustive(self) -> Verdicts:
        return Verdicts({key: check.exhaustive for key, check in self.items()})

    @property
    def share(self) -> ByFeature[float]:
        return ByFeature({key: check.share for key, check in self.items()})

    @property
    def worst(self) -> ByFeature[Violation | None]:
        return ByFeature({key: check.worst for key, check in self.items()})

    def to_frame(self) -> "pd.DataFrame":
        """A row for each feature: its verdict, and its worst violation if there is one."""
        return _frame(list(self.values()))

    def _summary(self) -> tuple[str, "pd.DataFrame"]:
        return "Monotonicity", _printed(list(self.values()))


def _frame(checks: list[MonotonicityCheck]) -> "pd.DataFrame":
    def of_worst(field: str) -> np.ndarray:
        return objects(None if check.worst is None else getattr(check.worst, field) for check in checks)

    columns = {
        "feature": objects(check.axis.feature.name for check in checks),
        "direction": [check.direction for check in checks],
        "holds": [check.holds for check in checks],
        "share": [check.share for check in checks],
        "violating_rows": [check.violating_rows for check in checks],
        "exhaustive": [check.exhaustive for check in checks],
        "points": [len(check.axis) for check in checks],
        **{field: of_worst(field) for field in ("row", "start", "end", "change", "output")},
    }
    return tidy(columns, (len(checks),)).astype({"row": "Int64", "change": float})


def _printed(checks: list[MonotonicityCheck]) -> "pd.DataFrame":
    """The ends of a step can differ in their last digit, so they are printed in full."""
    table = _frame(checks)[["feature", "direction", "holds", "share", "violating_rows", "exhaustive"]]
    worst = [
        ""
        if (one := check.worst) is None
        else f"row {one.row}: {one.change:+.4g} from {spell(one.start)} to {spell(one.end)}"
        for check in checks
    ]
    return table.assign(direction=[check.required for check in checks], worst=worst)
