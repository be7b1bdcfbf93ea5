"""Curves and surfaces: the results of partial dependence, ICE and ALE."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from paribus.data.axes import Axis
from paribus.data.rows import Block
from paribus.diagnostics.pattern import Pattern, find_pattern
from paribus.diagnostics.support import Support, estimate_support
from paribus.results.base import ByFeature, Provenance, titled
from paribus.results.kept_rows import KeptRows, without_unused_levels
from paribus.results.plotting import PlottedAsEffects
from paribus.results.relative import Base, default_point, relative_effect, relative_effects
from paribus.results.tables import from_rows, grid_columns, stack, tidy
from paribus.results.uncertainty import Uncertainty

if TYPE_CHECKING:
    import pandas as pd

Method = Literal["partial dependence", "ICE", "ALE"]


@dataclass(frozen=True, eq=False)
class RowPercentiles:
    """How the ICE curves of all rows lie around their mean.

    Attributes
    ----------
    levels : tuple of int
        Which weighted percentiles these are: 5, 25, 50, 75 and 95.
    values : ndarray of shape (levels, outputs, grid)
        Of the rows' predictions at each point.
    centred : ndarray of shape (levels, outputs, grid)
        Of the rows' changes from the effect's `default_base`.
    against : ndarray of shape (outputs,)
        The weighted share of rows whose curve, regressed on the mean curve, slopes down.
    n_rows : int
        How many rows they cover: all, unless a sample was asked for.

    Examples
    --------
    >>> import pandas as pd, paribus as pb
    >>> X = pd.DataFrame({"a": [0, 1, 2], "b": [1, 1, -1]})
    >>> pb.ice(lambda X: X["a"] * X["b"], X, "a")["a"].percentiles.against.round(2)
    array([0.33])
    """

    levels: tuple[int, ...]
    values: np.ndarray
    centred: np.ndarray
    against: np.ndarray
    n_rows: int


@dataclass(frozen=True, eq=False, repr=False)
class Effect(PlottedAsEffects):
    """How the prediction depends on one feature or on a pair.

    Attributes
    ----------
    grid : tuple of ndarray
        The points along each axis. Missing is the last, where the column has any.
    values : ndarray of shape (outputs, *grid)
    lower, upper, standard_error : ndarray of shape (outputs, *grid), or None
        There is a band only for `refits`, a list of models, or a sample of the rows.
    interval : str or None
        What the band lets vary, and what it holds fixed.
    counts : ndarray of shape grid
        The weight of the rows at or nearest to each point. For an ALE of numbers: of the rows in the bin or
        cell that ends at the point, so the first entry along such an axis is 0.
    individual : ndarray of shape (outputs, curves, grid), or None
        The ICE curves of the rows at `row_indices`.
    own_predictions : ndarray of shape (outputs, curves), or None
        With `rows=`, what is predicted for those rows as they are.
    percentiles : RowPercentiles or None
        For ICE, the spread of all rows' curves.
    missing_share : float
        For ALE, the weight left out of its bins for having no value.
    groups : mapping
        With `by`, from each group's label to its `Effect`.
    base : tuple of int, or None
        After `relative`, the point along each axis that the values are relative to.
    is_ratio, is_difference : bool
        Whether the values are divided by the one at `base`; whether they are one result less another.

    Examples
    --------
    >>> import numpy as np, paribus as pb
    >>> X = np.array([[0, 10], [1, 20], [2, 30]])
    >>> effect = pb.partial_dependence(lambda X: X.sum(axis=1), X, 0)[0]
    >>> effect.grid, effect.values
    ((array([0, 1, 2]),), array([[20., 21., 22.]]))
    """

    method: Method
    axes: tuple[Axis, ...]
    values: np.ndarray
    counts: np.ndarray
    provenance: Provenance
    # `support` is estimated on first use from a few thousand rows of X, which a pickle or a file never holds.
    context: Block | None = None
    known_support: Support | None = None
    uncertainty: Uncertainty | None = None
    individual: np.ndarray | None = None
    rows: KeptRows | None = None  # those behind `individual`
    own_predictions: np.ndarray | None = None
    percentiles: RowPercentiles | None = None
    missing_share: float = 0.0
    base: tuple[int, ...] | None = None
    is_ratio: bool = False
    is_difference: bool = False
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
    def lower(self) -> np.ndarray | None:
        return None if self.uncertainty is None else self.uncertainty.lower

    @property
    def upper(self) -> np.ndarray | None:
        return None if self.uncertainty is None else self.uncertainty.upper

    @property
    def interval(self) -> str | None:
        return None if self.uncertainty is None else self.uncertainty.interval

    @property
    def standard_error(self) -> np.ndarray | None:
        return None if self.uncertainty is None else self.uncertainty.standard_error

    @property
    def replicates(self) -> np.ndarray | None:
        """(replicates, outputs, *grid): the values of each refit, or of each model of a list."""
        return None if self.uncertainty is None else self.uncertainty.replicates

    @property
    def row_indices(self) -> np.ndarray | None:
        """The positions in X of the rows behind `individual`."""
        return None if self.rows is None else self.rows.index

    @property
    def against(self) -> np.ndarray | None:
        """(outputs,): for ICE, the weighted share of all rows that move against the mean."""
        return None if self.percentiles is None else self.percentiles.against

    @property
    def default_base(self) -> tuple[int, ...]:
        """The point along each axis that is nearest to the median, or is the heaviest level."""
        return tuple(map(default_point, self.axes))

    @property
    def reference(self) -> float | None:
        """The value that means "no effect", where there is one."""
        if self.is_difference:
            return 0.0
        if self.is_ratio:
            return 1.0
        return 0.0 if self.method == "ALE" or self.base is not None else None

    @cached_property
    def support(self) -> Support:
        """`unsupported`, with the features that are its cause."""
        if self.known_support is not None:
            return self.known_support
        if self.context is None:
            raise ValueError(f"The result for {self.label} does not record where it is unsupported.")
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
        against = [None] * len(self.values) if self.against is None else self.against.tolist()
        ratios = self.scale == "response" and self.provenance.link == "log" and self.reference != 0
        return tuple(
            find_pattern(self.axes[0], mean, scale=spread, against=share, ratios=ratios)
            for mean, spread, share in zip(self.values, self.provenance.spread, against, strict=True)
        )

    @property
    def pattern(self) -> Pattern:
        """The curve's shape; with several outputs, that of the one that moves most."""
        return self.patterns[int(np.argmax(self.spread))]

    @property
    def spread(self) -> np.ndarray:
        """(outputs,): the distance from the lowest value to the highest."""
        flat = self.values.reshape(len(self.values), -1)
        return np.fmax.reduce(flat, axis=1) - np.fmin.reduce(flat, axis=1)

    def relative(self, base: Base | object = None, *, ratio: bool = True) -> "Effect":
        """As `Effects.relative`. For a single feature, `base` may also be the value itself."""
        return relative_effect(self, base, ratio)

    def transposed(self) -> Self:
        """The surface of (b, a), from that of (a, b)."""
        if len(self.axes) == 1:
            return self
        support = self.known_support
        return replace(
            self,
            axes=self.axes[::-1],
            values=self.values.mT,
            counts=self.counts.T,
            known_support=support and replace(support, unsupported=support.unsupported.T),
            uncertainty=self.uncertainty and self.uncertainty.rearranged(np.matrix_transpose),
            base=self.base and self.base[::-1],
            groups=self._each_group(Effect.transposed),
        )

    def detached(self) -> Self:
        """What a pickle or a file holds: no row of X, but for the features of those behind ICE curves."""
        return replace(
            self,
            axes=tuple(map(_detached_axis, self.axes)),
            context=None,
            known_support=self.known_support if self.context is None else self.support,
            rows=None if self.rows is None else self.rows.detached(),
            groups=self._each_group(Effect.detached),
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self.detached())

    def _each_group(self, change: Callable[["Effect"], "Effect"]) -> Mapping[Hashable, "Effect"]:
        return ByFeature({label: change(group) for label, group in self.groups.items()}) or {}

    def to_frame(self, *, individual: bool | None = None) -> "pd.DataFrame":
        """The numbers as a tidy pandas frame.

        Parameters
        ----------
        individual : bool, optional
            False leaves the ICE curves out.

        Returns
        -------
        DataFrame
            A row for each output and grid point, and for each group and ICE curve where there are any. The
            means have no `row`, and the mean of all groups no `group`.
        """
        cells = grid_columns(self.axes, self.outputs)
        means: dict[str, Any] = {**cells, "value": self.values}
        if self.standard_error is not None:
            means["standard_error"] = self.standard_error
        if self.uncertainty is not None:
            means |= {"lower": self.lower, "upper": self.upper}
        means["weight"] = self.counts
        if self.percentiles is not None:
            names = (f"percentile_{level}" for level in self.percentiles.levels)
            means |= dict(zip(names, self.percentiles.values, strict=True))
        parts = [tidy(means, self.values.shape)]
        for label, group in self.groups.items():
            parts.append(group.to_frame(individual=False).assign(group=str(label)))
        if self.individual is not None and self.rows is not None and individual is not False:
            curves = {**cells, "output": cells["output"][..., None], "value": self.individual}
            frame = tidy({**curves, "row": self.rows.index[:, None]}, self.individual.shape)
            parts.append(frame.astype({"row": "Int64"}))
        return stack(parts)

    def _summary(self) -> tuple[str, "pd.DataFrame"]:
        table = self.to_frame(individual=False).drop(columns=["feature", "feature_2"], errors="ignore")
        has_support = len(self.axes) == 1 and (self.context or self.known_support)
        derivation = self.support.derivation(self.label) if has_support else None
        return titled(f"{self.method} of {self.label}", self.interval, derivation), table


@dataclass(frozen=True, eq=False, repr=False)
class Effects(PlottedAsEffects, Mapping[Any, Effect]):
    """An `Effect` for each feature or pair, under the key that it was asked for by.

    A pair's key in the other order gives its surface transposed.

    Attributes
    ----------
    method : {"partial dependence", "ICE", "ALE"}
    interval : str or None
        What the effects' bands let vary, and what they hold fixed.
    row_indices : ndarray or None
        For ICE, the positions in X of the rows whose curves are kept.

    Examples
    --------
    >>> import pandas as pd, paribus as pb
    >>> X = pd.DataFrame({"a": [0, 1, 2], "b": [5, 5, 7]})
    >>> effects = pb.partial_dependence(lambda X: X["a"] * X["b"], X, ["a", ("a", "b")])
    >>> effects["a", "b"].values.shape, effects["b", "a"].values.shape
    ((1, 3, 2), (1, 2, 3))
    """

    method: Method
    effects: ByFeature[Effect]
    provenance: Provenance

    def __getitem__(self, key: Any) -> Effect:
        if isinstance(key, tuple) and key not in self.effects and key[::-1] in self.effects:
            turned = self.effects[key[::-1]]
            if len(turned.axes) == 2:
                return turned.transposed()
        return self.effects[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.effects)

    def __len__(self) -> int:
        return len(self.effects)

    @property
    def interval(self) -> str | None:
        return next((effect.interval for effect in self.values() if effect.interval is not None), None)

    @property
    def row_indices(self) -> np.ndarray | None:
        return next((effect.row_indices for effect in self.values() if effect.rows is not None), None)

    def relative(self, base: Base | None = None, *, ratio: bool = True) -> "Effects":
        """Relativities: each effect divided by its value at a base, or less that value.

        For a model with a log link and no interactions, the ratios are the exponentiated coefficients. Each
        output, group and ICE curve is relative to its own value at the base. A band from `refits` or a list
        of models is worked out anew from the replicates; that of a sample is dropped.

        Parameters
        ----------
        base : dict, optional
            ``{feature: value}``, each on its grid. By default the heaviest level, or the point nearest to the
            median.
        ratio : bool, default True
            False subtracts the value at the base, as ALE and the link scale need.

        Returns
        -------
        Effects

        Examples
        --------
        >>> import pandas as pd, paribus as pb
        >>> X = pd.DataFrame({"area": ["A", "B", "B"], "cars": [1, 2, 3]})
        >>> effects = pb.partial_dependence(lambda X: X["cars"] * (1 + (X["area"] == "B") / 2), X)
        >>> effects.relative({"area": "A"})["area"].values
        array([[1. , 1.5]])
        """
        return relative_effects(self, base, ratio)

    def detached(self) -> Self:
        """What a pickle or a file holds: no row of X, but for the features of those behind ICE curves."""
        return replace(self, effects=ByFeature({key: effect.detached() for key, effect in self.items()}))

    def to_frame(self, *, individual: bool | None = None) -> "pd.DataFrame":
        """The frames of all its effects, one below the other.

        Parameters
        ----------
        individual : bool, optional
            False leaves the ICE curves out.

        Returns
        -------
        DataFrame
        """
        return stack([effect.to_frame(individual=individual) for effect in self.values()])

    def _summary(self) -> tuple[str, "pd.DataFrame"]:
        rows = [
            (e.label, " × ".join(str(len(axis)) for axis in e.axes), np.nanmin(e.values), np.nanmax(e.values))
            for e in self.values()
        ]
        return titled(self.method, self.interval), from_rows(rows, ["feature", "points", "lowest", "highest"])


def _detached_axis(axis: Axis) -> Axis:
    setting = replace(axis.setting, points=tuple(map(without_unused_levels, axis.setting.points)))
    return replace(axis, column=without_unused_levels(axis.column), setting=setting)
