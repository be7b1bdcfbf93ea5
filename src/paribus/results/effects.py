"""Curves and surfaces: the results of partial dependence, ICE and ALE."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from paribus.data.axes import Axis
from paribus.data.columns import objects
from paribus.data.rows import Block
from paribus.diagnostics.pattern import Pattern, find_pattern
from paribus.diagnostics.support import Support, estimate_support
from paribus.results.base import ByFeature, Provenance, Result, tidy

if TYPE_CHECKING:
    import pandas as pd

Method = Literal["partial dependence", "ICE", "ALE"]


@dataclass(frozen=True, eq=False, repr=False)
class Effect(Result):
    """How the prediction depends on one feature or on a pair."""

    method: Method
    axes: tuple[Axis, ...]
    values: np.ndarray  # (outputs, *grid)
    # (*grid): the weight of the rows at or nearest to each point. For an ALE of numbers: of the rows in the
    # bin or cell that ends at the point, so the first entry along such an axis is 0.
    counts: np.ndarray
    provenance: Provenance
    context: Block  # a few thousand seeded rows of X, from which `unsupported` is estimated
    standard_error: np.ndarray | None = None  # like `values`; None where every row was used
    individual: np.ndarray | None = None  # (outputs, curves, grid)
    rows: Block | None = None  # the rows of X behind `individual`
    missing_share: float = 0.0  # for an ALE: the weight left out of its bins for having no value
    group: int | None = None  # which of the context's groups its rows are, if not all
    by: str | None = None
    groups: Mapping[Hashable, "Effect"] = field(default_factory=dict)

    @property
    def grid(self) -> tuple[np.ndarray, ...]:
        return tuple(axis.values for axis in self.axes)

    @property
    def label(self) -> str:
        return " × ".join(axis.label for axis in self.axes)

    @property
    def row_indices(self) -> np.ndarray | None:
        """The positions in X of the rows behind `individual`."""
        return None if self.rows is None else self.rows.index

    @cached_property
    def support(self) -> Support:
        """`unsupported`, with the features that are its cause."""
        return estimate_support(self.context, self.axes, self.group)

    @property
    def unsupported(self) -> np.ndarray:
        """For each grid point, the share of rows for which it is unrealistic given their other features."""
        return self.support.unsupported

    @cached_property
    def patterns(self) -> tuple[Pattern, ...]:
        """The curve's shape, for each output."""
        if len(self.axes) > 1:
            raise ValueError(f"{self.label} is a surface, and only a curve has a pattern.")
        individual = [None] * len(self.values) if self.individual is None else self.individual
        curves = zip(self.values, individual, self.provenance.spread, strict=True)
        return tuple(find_pattern(self.axes[0], mean, rows, scale=spread) for mean, rows, spread in curves)

    @property
    def pattern(self) -> Pattern:
        """The curve's shape; with several outputs, that of the one that moves most."""
        return self.patterns[int(np.argmax(self.spread))]

    @property
    def spread(self) -> np.ndarray:
        """(outputs,): the distance from the lowest value to the highest."""
        flat = self.values.reshape(len(self.values), -1)
        return np.fmax.reduce(flat, axis=1) - np.fmin.reduce(flat, axis=1)

    def to_frame(self, *, individual: bool | None = None) -> "pd.DataFrame":
        """A row for each output and grid point, and for each group and ICE curve where there are any.

        The means have no `row`, and the mean of all groups no `group`. `individual=False` leaves curves out.
        """
        import pandas as pd

        places: dict[str, Any] = {}
        for number, (axis, suffix) in enumerate(zip(self.axes, ("", "_2"), strict=False)):
            places[f"feature{suffix}"] = objects([axis.feature.name])
            places[f"grid{suffix}"] = axis.values.reshape(-1, *[1] * (len(self.axes) - 1 - number))
        outputs = objects(self.outputs).reshape(-1, *[1] * len(self.axes))
        errors = {} if self.standard_error is None else {"standard_error": self.standard_error}
        means = {**places, "output": outputs, "value": self.values, **errors, "weight": self.counts}
        parts = [tidy(means, self.values.shape)]
        if self.groups:
            parts += [
                group.to_frame(individual=False).assign(group=str(label))
                for label, group in self.groups.items()
            ]
        if self.individual is not None and self.rows is not None and individual is not False:
            curves = {**places, "output": outputs[..., None], "value": self.individual}
            frame = tidy({**curves, "row": self.rows.index[:, None]}, self.individual.shape)
            parts.append(frame.astype({"row": "Int64"}))
        return pd.concat(parts, ignore_index=True) if len(parts) > 1 else parts[0]

    def _summary(self) -> tuple[str, "pd.DataFrame"]:
        table = self.to_frame(individual=False).drop(columns=["feature", "feature_2"], errors="ignore")
        return f"{_capital(self.method)} of {self.label}", table


@dataclass(frozen=True, eq=False, repr=False)
class Effects(Result, Mapping[Any, Effect]):
    """An `Effect` for each feature or pair, under the key that it was asked for by."""

    method: Method
    effects: ByFeature[Effect]
    provenance: Provenance

    def __getitem__(self, key: Any) -> Effect:
        return self.effects[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.effects)

    def __len__(self) -> int:
        return len(self.effects)

    def to_frame(self, *, individual: bool | None = None) -> "pd.DataFrame":
        """The frames of all its effects, one below the other."""
        return stack([effect.to_frame(individual=individual) for effect in self.values()])

    def _summary(self) -> tuple[str, "pd.DataFrame"]:
        import pandas as pd

        rows = [
            (e.label, " × ".join(str(len(axis)) for axis in e.axes), np.nanmin(e.values), np.nanmax(e.values))
            for e in self.values()
        ]
        return _capital(self.method), pd.DataFrame(rows, columns=["feature", "points", "lowest", "highest"])


def stack(frames: list["pd.DataFrame"]) -> "pd.DataFrame":
    """Join the frames of several features without casting one feature's grid to another's dtype."""
    import pandas as pd

    for name in ("grid", "grid_2"):
        if len({frame[name].dtype for frame in frames if name in frame}) > 1:
            frames = [frame.astype({name: object}) if name in frame else frame for frame in frames]
    return pd.concat(frames, ignore_index=True)


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]
