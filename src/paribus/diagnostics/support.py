"""The share of rows for which a grid point is unrealistic, given their other features."""

from dataclasses import dataclass

import numpy as np

from paribus.data.axes import Axis
from paribus.data.features import feature_column
from paribus.data.rows import Block
from paribus.diagnostics.evidence import evidence_of, tamed


@dataclass(frozen=True, eq=False)
class Support:
    """Where a curve or surface rests on unrealistic rows, and why."""

    unsupported: np.ndarray  # (*grid): a weighted share of the rows
    correlated: tuple[str, ...]  # the other features that most determine this one, strongest first


def estimate_support(context: Block, axes: tuple[Axis, ...]) -> Support:
    """From a linear fit of each feature on the others."""
    evidence, shares, names = evidence_of(context), [], []
    for axis in axes:
        own = feature_column(context.table, axis.feature).take(evidence.rows).floats()
        rows = len(own)
        y = tamed(np.append(own, axis.column.floats()), rows)
        y -= y[:rows].mean()
        others = [
            evidence.clues[o].feature.positions[0] not in axis.feature.positions for o in evidence.owners
        ]
        terms = evidence.terms[np.array(others, bool)]
        slopes = np.linalg.lstsq(terms.T, y[:rows])[0]
        fit = slopes @ terms
        low, high = np.quantile(y[:rows] - fit, [0.005, 0.995])
        gaps = y[rows:, None] - fit
        shares.append(((gaps < low) | (gaps > high)) @ evidence.weights)
        strong = evidence.owners[np.array(others, bool)][np.abs(slopes) > 0.3 * y[:rows].std()]
        names += [evidence.clues[owner].feature.label for owner in strong]
    return Support(shares[0] if len(axes) == 1 else np.maximum.outer(*shares), tuple(dict.fromkeys(names)))
