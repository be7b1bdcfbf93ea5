"""The segments in which two models' predictions differ most, and which of them the observations favour."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from paribus.diagnostics.misses.segments import Scan, Segment
from paribus.diagnostics.strata import FEWEST_ROWS

_MOST_SEGMENTS = 4
_SMALLEST_SHARE, _LARGEST_SHARE = 0.01, 0.5  # of the rows
_PAIR_DISCOUNT = 0.75  # so that one column is preferred where it tells nearly as much
_SLIGHT = 0.05  # of what the first segment explains
_CLEAR = 2.5  # standard errors of the difference in loss; several segments are judged


@dataclass(frozen=True)
class Disagreement:
    """Two models on the same rows.

    Attributes
    ----------
    segment : Segment or None
        None for all rows.
    predicted : tuple of float
        Each model's mean prediction.
    distance : float
        The root mean square of the difference between the two.
    observed : float or None
        The observed mean, if the models predict means.
    judged : bool
        Whether there are observations to judge the models by.
    favoured : {0, 1} or None
        The model whose loss is clearly lower there, if one's is.
    """

    segment: Segment | None
    predicted: tuple[float, float]
    distance: float
    observed: float | None
    judged: bool
    favoured: Literal[0, 1] | None


def find_disagreements(
    scans: Sequence[Scan],
    predictions: np.ndarray,
    weights: np.ndarray,
    observed: np.ndarray | None,
    quantile: float | None = None,
) -> list[Disagreement]:
    """That of all rows, then the segments that explain most of the difference, beyond its overall mean.

    `predictions` is (2, rows). The loss is the squared error, or the pinball loss of a `quantile`. The
    segments are chosen without the observations, so that those can judge them fairly.
    """

    def of_rows(segment: Segment | None, rows: np.ndarray) -> Disagreement:
        shares = weights[rows] / weights[rows].sum()
        first, second = predictions[:, rows]
        return Disagreement(
            segment=segment,
            predicted=(float(shares @ first), float(shares @ second)),
            distance=float(np.sqrt(shares @ (second - first) ** 2)),
            observed=None if observed is None or quantile else float(shares @ observed[rows]),
            judged=observed is not None,
            favoured=None
            if observed is None
            else _favoured(observed[rows] - predictions[:, rows], shares, quantile),
        )

    remaining = np.ones(len(weights), bool)
    found = [of_rows(None, remaining)]
    gaps = predictions[1] - predictions[0]
    overall = float(np.average(gaps, weights=weights))
    least = (1e-5 * np.abs(predictions).mean()) ** 2 * weights.sum()  # models may sum in float32
    while len(found) <= _MOST_SEGMENTS:
        amounts = np.array([weights * (gaps - overall), weights, np.ones(len(weights))])
        amounts = np.concatenate([amounts * remaining, amounts[:2]])
        explained, scan, number = max(
            (_best(scan, amounts, overall, found[1:]) for scan in scans),
            key=lambda one: one[0],
            default=(0, None, 0),
        )
        if scan is None or explained <= least:
            break
        segment, rows = scan.segment(number)
        found.append(of_rows(segment, rows))
        remaining, least = remaining & ~rows, max(least, _SLIGHT * explained)
    return found


def _best(
    scan: Scan, amounts: np.ndarray, overall: float, found: Sequence[Disagreement]
) -> tuple[float, Scan, int]:
    """The sum of squares that the scan's best segment explains among the remaining rows, and its number."""
    gaps, weights, rows, all_gaps, all_weights = scan.sums(amounts)
    total = amounts.shape[1]
    is_open = (rows >= max(_SMALLEST_SHARE * total, 2 * FEWEST_ROWS)) & (2 * rows > scan.rows)
    is_open &= scan.rows <= (_LARGEST_SHARE + 0.05) * total
    # A sentence gives the means of all its rows, where the gap must still show, and be wider than overall.
    mean, mean_of_all = gaps / np.maximum(weights, 1e-300), all_gaps / all_weights
    is_open &= (2 * mean_of_all * mean > mean**2) & (np.abs(mean_of_all + overall) > abs(overall))
    for earlier in filter(None, (one.segment for one in found)):
        is_open &= ~scan.beside(earlier)[0]
    explained = np.where(is_open, gaps * mean, 0)
    discount = _PAIR_DISCOUNT if len(scan.columns) > 1 else 1
    return float(explained.max()) * discount, scan, int(explained.argmax())


def _favoured(residuals: np.ndarray, shares: np.ndarray, quantile: float | None) -> Literal[0, 1] | None:
    losses = residuals**2 if quantile is None else residuals * (quantile - (residuals < 0))
    gains = losses[0] - losses[1]  # of the second model, row by row
    mean = shares @ gains
    error = np.sqrt(shares**2 @ (gains - mean) ** 2 * len(gains) / max(len(gains) - 1, 1))
    if abs(mean) <= max(_CLEAR * error, 1e-5 * (shares @ losses[0])):
        return None
    return 1 if mean > 0 else 0
