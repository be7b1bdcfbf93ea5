"""A uniform view of any model: its columns, outputs, scales and the fast ways into it."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from paribus.models.forest import Forest
from paribus.models.links import IDENTITY, Link

# From a table in the user's container to float64 (outputs, rows).
Predict = Callable[[Any], np.ndarray]
# By position, the training levels of the columns that a model took as categories or text, where known.
Levels = Callable[[], Mapping[int, tuple[Hashable, ...]]]
Quantity = Literal["prediction", "probability", "score"]


@dataclass(frozen=True, eq=False)
class Linear:
    """``margins = coefficients @ row + intercept``."""

    coefficients: np.ndarray  # float64 (margins, columns)
    intercept: np.ndarray  # float64 (margins,)


@dataclass(frozen=True, eq=False)
class Preparation:
    """The leading steps of a pipeline, in which each output column depends on one input column."""

    transform: Callable[[Any], Any]
    sources: np.ndarray  # int (output columns,): the position of the input column behind each
    rest: "Model"  # what predicts from the transformed table; it has the whole model's outputs and link


@dataclass(frozen=True, eq=False)
class Model:
    """Building a view is cheap and never predicts. Every field is picklable if the model is."""

    name: str  # for people: "XGBClassifier", "Pipeline(StandardScaler, Ridge)"
    response: Predict  # a binary classifier gives its positive class alone
    quantity: Quantity = "prediction"
    # The library's own raw score; None where the model has none apart from its response.
    margin: Predict | None = None
    # From margins to response. With no margin it is the identity; None means a margin whose link is unknown.
    link: Link | None = IDENTITY
    outputs: tuple[Hashable, ...] | None = None  # labels; None to number whatever `response` returns
    classes: tuple[Hashable, ...] | None = None  # all classes of a single-target classifier

    columns: tuple[Hashable, ...] | None = None  # the names it was trained with, in order
    n_columns: int | None = None
    # From a table's column name to its spelling in `columns`, where the library rewrites names.
    spell: Callable[[Hashable], Hashable] | None = None
    categorical: frozenset[int] = frozenset()  # positions of the columns that it treats as levels
    levels: Levels = dict
    absent_is_missing: bool = False  # what an absent entry of a sparse matrix means: missing, or zero

    precision: float = 1e-9  # how far, relative to its output, an exact sum may be from its own
    thread_safe: bool = False  # known to be safe, and worth it, to call from several threads

    # The part of its margin that an offset takes the place of, as one did in training. Usually 0.
    replaced_by_offset: Callable[[], float] = float

    read_trees: Callable[[], Forest] | None = None  # raises Unreadable, with the reason
    linear: Linear | None = None
    preparation: Preparation | None = None
