"""Applying a link to many margins at once."""

import numpy as np

from paribus.models.links import Link

# With fewer margins than this in all, loading the compiled links costs far more than they save.
MARGINS_TO_COMPILE = 1_000_000


def link_in_place(link: Link, margins: np.ndarray) -> np.ndarray:
    """As ``link(margins)``, several times faster for the named kinds. It may overwrite the margins."""
    if link.kind not in ("sigmoid", "exp", "softmax"):
        return link(margins)
    from paribus.engines.compiled import exponential  # loads numba

    margins = np.ascontiguousarray(margins, np.float64)
    flat = margins.reshape(-1)
    if link.kind == "sigmoid":
        exponential.sigmoid(flat, float(link.factor))
    elif link.kind == "exp":
        exponential.exponentiate(flat, float(link.factor))
    else:
        margins -= margins.max(axis=0) if link.factor > 0 else margins.min(axis=0)
        exponential.exponentiate(flat, float(link.factor))
        margins *= 1 / margins.sum(axis=0)
    return margins
