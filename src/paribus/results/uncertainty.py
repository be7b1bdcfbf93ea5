"""Bands: how far an estimate would move, and under what."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf
from typing import Literal, Self

import numpy as np

Source = Literal["halves", "covariance", "folds", "sample"]
Bounds = tuple[float, float]  # of the values that an estimate can take
UNBOUNDED: Bounds = (-inf, inf)
POSITIVE: Bounds = (0.0, inf)
PROBABILITY: Bounds = (0.0, 1.0)

# How many standard errors the replicates from a covariance lie from the fit. A short step gives derivatives.
COVARIANCE_STEP = 0.01
NORMAL_CRITICAL_VALUE = 1.959963984540054
_SAMPLE_INTERVAL = "95% band: sampled rows vary; model fixed"


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """The band around an estimate, with the replicates that it comes from.

    Attributes
    ----------
    source : {"halves", "covariance", "folds", "sample"}
        Refits to complementary halves, a fit's own covariance, a list of models, or a sample of the rows.
    lower, upper : ndarray
        Shaped like the estimate: a pointwise 95% interval, or for a list of models their range.
    interval : str
        What varies and what is held fixed.
    standard_error : ndarray or None
        Shaped like the estimate. A list of models has one only where rows were sampled.
    replicates : ndarray of shape (replicates, ...) or None
        The estimate from each refit or model. Refits come in pairs.
    degrees_of_freedom : float
        Of the Student's t behind the interval.

    Examples
    --------
    >>> import pandas as pd, paribus as pb
    >>> X = pd.DataFrame({"a": [0, 1, 2], "b": [1, 1, -1]})
    >>> folds = [lambda X: X["a"], lambda X: 3 * X["a"]]
    >>> band = pb.partial_dependence(folds, X, "a")["a"].uncertainty
    >>> band.interval, band.upper
    ('range over 2 models; rows fixed', array([[0., 3., 6.]]))
    """

    source: Source
    lower: np.ndarray
    upper: np.ndarray
    interval: str
    standard_error: np.ndarray | None = None
    replicates: np.ndarray | None = None
    degrees_of_freedom: float = inf

    def __post_init__(self) -> None:
        for array in (self.lower, self.upper, self.standard_error, self.replicates):
            if isinstance(array, np.ndarray):
                array.flags.writeable = False

    @classmethod
    def of_error(
        cls,
        estimate: np.ndarray,
        standard_error: np.ndarray,
        *,
        source: Source = "sample",
        interval: str = _SAMPLE_INTERVAL,
        bounds: Bounds = UNBOUNDED,
        degrees_of_freedom: float = inf,
    ) -> Self:
        """The symmetric interval of a known standard error, cut off at the bounds."""
        margin = critical_value(degrees_of_freedom) * standard_error
        return cls(
            source=source,
            lower=np.clip(estimate - margin, *bounds),
            upper=np.clip(estimate + margin, *bounds),
            interval=interval,
            standard_error=standard_error,
            degrees_of_freedom=degrees_of_freedom,
        )

    @classmethod
    def of_replicates(
        cls,
        estimate: np.ndarray,
        replicates: np.ndarray,
        *,
        source: Source,
        interval: str,
        bounds: Bounds = UNBOUNDED,
        degrees_of_freedom: float = inf,
    ) -> Self:
        """Within bounds, the interval is symmetric in the logarithm or the log-odds wherever those exist."""
        if source == "folds":
            return cls(source, replicates.min(axis=0), replicates.max(axis=0), interval, None, replicates)

        def error(centre: np.ndarray, others: np.ndarray) -> np.ndarray:
            return np.sqrt(
                _variance_of_halves(centre, others) if source == "halves" else _variance_of_steps(others)
            )

        plain = cls.of_error(
            estimate,
            error(estimate, replicates),
            source=source,
            interval=interval,
            bounds=bounds,
            degrees_of_freedom=degrees_of_freedom,
        )
        if bounds not in (POSITIVE, PROBABILITY):
            return replace(plain, replicates=replicates)
        from scipy.special import expit, logit

        forth, back = (np.log, np.exp) if bounds == POSITIVE else (logit, expit)
        with np.errstate(all="ignore"):
            centre, linked = forth(estimate), forth(replicates)
            margin = critical_value(degrees_of_freedom) * error(centre, linked)
            lower, upper = back(centre - margin), back(centre + margin)
        inside = np.isfinite(centre) & np.isfinite(linked).all(axis=0) & np.isfinite(upper)
        return replace(
            plain,
            lower=np.where(inside, np.minimum(lower, estimate), plain.lower),
            upper=np.where(inside, np.maximum(upper, estimate), plain.upper),
            replicates=replicates,
        )

    def derived(
        self, estimate: np.ndarray, function: Callable[[np.ndarray], np.ndarray], bounds: Bounds = UNBOUNDED
    ) -> Self | None:
        """The band of `estimate`, which is `function` of the old one; None without replicates.

        The function is given all replicates at once, so it must work along trailing axes.
        """
        if self.replicates is None:
            return None
        return self.of_replicates(
            estimate,
            function(self.replicates),
            source=self.source,
            interval=self.interval,
            bounds=bounds,
            degrees_of_freedom=self.degrees_of_freedom,
        )

    def rearranged(self, arrange: Callable[[np.ndarray], np.ndarray]) -> Self:
        """With every array indexed or transposed alike, along its trailing axes."""
        return replace(
            self,
            lower=arrange(self.lower),
            upper=arrange(self.upper),
            standard_error=None if self.standard_error is None else arrange(self.standard_error),
            replicates=None if self.replicates is None else arrange(self.replicates),
        )


def critical_value(degrees_of_freedom: float | np.ndarray) -> float | np.ndarray:
    """How many standard errors a 95% interval reaches to either side, by Student's t."""
    if np.all(degrees_of_freedom == inf):
        return NORMAL_CRITICAL_VALUE
    from scipy.special import stdtrit

    return np.asarray(stdtrit(degrees_of_freedom, 0.975))


def jackknife_error(left_out: np.ndarray, share: float) -> np.ndarray:
    """From the estimates without each fold in turn, (folds, ...), of a sample that is this share of all."""
    return np.asarray(left_out.std(axis=0) * np.sqrt((len(left_out) - 1) * (1 - share)))


def _variance_of_halves(estimate: np.ndarray, replicates: np.ndarray) -> np.ndarray:
    """Of a fit to all rows, from the fits to complementary halves; NaN where no pair has two values.

    Half the gap within a pair measures all the variance that shrinks with more rows, but only half of what
    does not, such as a forest's own randomness. That part also sets the estimate apart from the halves' mean.
    """
    first, second = replicates[::2], replicates[1::2]
    complete = np.isfinite(first + second)
    with np.errstate(invalid="ignore"):
        within = np.sum(((first - second) / 2) ** 2, axis=0, where=complete) / complete.sum(axis=0)
        apart = np.sum((first + second) / 2 - estimate, axis=0, where=complete) / complete.sum(axis=0)
    return np.asarray(within + apart**2 / 2)


def _variance_of_steps(replicates: np.ndarray) -> np.ndarray:
    """The delta method, from a step either way along each independent direction of the coefficients."""
    slopes = (replicates[::2] - replicates[1::2]) / (2 * COVARIANCE_STEP)
    return np.asarray((slopes**2).sum(axis=0))
