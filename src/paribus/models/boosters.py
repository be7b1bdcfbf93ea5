"""What the views of the boosting libraries share."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from paribus.models.forest import Forest
from paribus.models.links import Link
from paribus.models.model import Model, Predict
from paribus.models.opaque import outputs_of


def with_classes(found: Model, classes: tuple[Hashable, ...], n_margins: int) -> Model:
    """Label a single-target classifier, leaving a binary one a single margin even if it has two."""
    found = replace(found, classes=classes, outputs=outputs_of(classes))
    if len(classes) != 2 or n_margins != 2:
        return found
    assert found.margin is not None and found.read_trees is not None
    link, weights = found.link, np.array([0.0, 1.0])
    if link is not None and link.kind == "softmax":
        link, weights = Link("sigmoid", link.factor), np.array([-1.0, 1.0])
    margin = partial(_merged_margins, found.margin, weights)
    return replace(
        found, margin=margin, link=link, read_trees=partial(_merged_trees, found.read_trees, weights)
    )


def as_csr(table: Any) -> Any:
    """The libraries know SciPy's older CSR class best; other containers pass through."""
    if not hasattr(table, "tocsr"):
        return table
    from scipy.sparse import csr_matrix

    return csr_matrix(table)


def _merged_margins(margin: Predict, weights: np.ndarray, table: Any) -> np.ndarray:
    return weights[None] @ margin(table)


def _merged_trees(read_trees: Callable[[], Forest], weights: np.ndarray) -> Forest:
    forest = read_trees()
    if forest.value.shape[1] == 2:
        value = forest.value @ weights[:, None]
    else:  # these libraries' readers lay the trees out one after another
        sizes = np.diff(forest.roots, append=len(forest.value))
        value = forest.value * np.repeat(weights[forest.first_margin], sizes)[:, None]
    first_margin = np.zeros_like(forest.first_margin)
    return replace(forest, value=value, first_margin=first_margin, base=weights[None] @ forest.base)
