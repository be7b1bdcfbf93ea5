"""What the views of the boosting libraries share."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from paribus.data.schema import KnownLevels
from paribus.models import encoding
from paribus.models.forest import Forest
from paribus.models.links import Link
from paribus.models.model import Model, Predict
from paribus.models.opaque import outputs_of
from paribus.models.structure import Trees


def with_classes(found: Model, classes: tuple[Hashable, ...], n_margins: int) -> Model:
    """Label a single-target classifier, leaving a binary one a single margin even if it has two."""
    found = replace(found, classes=classes, outputs=outputs_of(classes))
    if len(classes) != 2 or n_margins != 2:
        return found
    assert found.margin is not None and isinstance(found.structure, Trees)
    link, weights = found.link, np.array([0.0, 1.0])
    if link is not None and link.kind == "softmax":
        link, weights = Link("sigmoid", link.factor), np.array([-1.0, 1.0])
    margin = partial(_merged_margins, found.margin, weights)
    trees = Trees(partial(_merged_trees, found.structure.read, weights))
    base_score = found.base_score and partial(_merged_base_score, found.base_score, weights)
    return replace(found, margin=margin, link=link, structure=trees, base_score=base_score)


def taking_text(found: Model) -> Model:
    """Let a model that was trained on pandas categories take the same levels as text, or in any frame."""

    def after(function: Callable[[Any], Any]) -> Any:
        return partial(_on_categories, found.levels, function)

    structure = found.structure
    if isinstance(structure, Trees):
        structure = Trees(partial(_trees_taking_text, structure.read, found.levels))
    return replace(
        found,
        response=after(found.response),
        margin=found.margin and after(found.margin),
        structure=structure,
    )


def _trees_taking_text(read_trees: Callable[[], Forest], levels: KnownLevels) -> Forest:
    forest = read_trees()
    return replace(forest, encode=partial(_on_categories, levels, forest.encode))


def _on_categories(levels: KnownLevels, function: Callable[[Any], Any], table: Any) -> Any:
    positions = encoding.text_columns(table)
    known = levels() if positions else {}
    # Text for levels that were numbers would match none of them, and is left for the library to refuse.
    positions = [j for j in positions if j in known and all(isinstance(level, str) for level in known[j])]
    if not positions:
        return function(table)
    frame = table.copy(deep=False) if isinstance(table, pd.DataFrame) else table.to_pandas()
    for position in positions:
        indices, found = encoding.factorize(frame, position)
        dtype = pd.CategoricalDtype(list(dict.fromkeys([*known[position], *found])))
        codes = np.append(dtype.categories.get_indexer(found), -1)[indices]
        frame.isetitem(position, pd.Categorical.from_codes(codes, dtype=dtype))
    return function(frame)


def as_csr(table: Any) -> Any:
    """The libraries know SciPy's older CSR class best; other containers pass through."""
    return sparse.csr_matrix(table) if sparse.issparse(table) else table


def call_with_csr(method: Callable[..., Any], table: Any, **options: Any) -> Any:
    return method(as_csr(table), **options)


def _merged_margins(margin: Predict, weights: np.ndarray, table: Any) -> np.ndarray:
    return weights[None] @ margin(table)


def _merged_base_score(base_score: Callable[[], np.ndarray], weights: np.ndarray) -> np.ndarray:
    return weights[None] @ base_score()


def _merged_trees(read_trees: Callable[[], Forest], weights: np.ndarray) -> Forest:
    forest = read_trees()
    if forest.value.shape[1] == 2:
        value = forest.value @ weights[:, None]
    else:  # these libraries' readers lay the trees out one after another
        sizes = np.diff(forest.roots, append=len(forest.value))
        value = forest.value * np.repeat(weights[forest.first_margin], sizes)[:, None]
    first_margin = np.zeros_like(forest.first_margin)
    return replace(forest, value=value, first_margin=first_margin, base=weights[None] @ forest.base)
