"""A uniform view of any model: its columns, outputs and scales, and the structure behind them."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeAlias, runtime_checkable

import numpy as np

from paribus.data.schema import Schema
from paribus.models.decisions import Decision
from paribus.models.links import IDENTITY, Link
from paribus.models.objectives import Objective
from paribus.models.structure import Opaque, Structure

# From a table in the user's container to float64 (outputs, rows).
Predict = Callable[[Any], np.ndarray]
# A "share" is 1 for the label that a row is given and 0 for the others, so its mean is a share of rows.
Quantity = Literal["prediction", "probability", "score", "share"]


@dataclass(frozen=True, eq=False)
class Replicates:
    """Other fits of a model, whose results give a band. They take the same table as the model."""

    # "folds": the model is their mean. The other kinds come in consecutive pairs. "halves": a pair was fitted
    # to complementary rows. "covariance": a pair lies a standard error either way along one principal axis.
    kind: Literal["folds", "halves", "covariance"]
    models: tuple["Model", ...]
    split: Any = None  # for halves: which rows each was fitted to. Equal splits compare equal.
    degrees_of_freedom: float = np.inf  # of a covariance


@dataclass(frozen=True, eq=False)
class Model(Schema):
    """The view. Making one is cheap and never predicts. Every field is picklable if the model is."""

    name: str  # for people: "XGBClassifier", "Pipeline(StandardScaler, Ridge)"
    response: Predict  # a binary classifier gives its positive class alone, unless `outputs` lists both
    quantity: Quantity = "prediction"
    # The library's own raw score; None where the model has none apart from its response.
    margin: Predict | None = None
    # From margins to response: the identity if there is no margin, and None if the link is not known.
    link: Link | None = IDENTITY
    outputs: tuple[Hashable, ...] | None = None  # labels; None to number whatever `response` returns
    classes: tuple[Hashable, ...] | None = None  # all classes of a single-target classifier
    # From a table to the names that the model gives its outputs, where only a call can tell them.
    name_outputs: Callable[[Any], tuple[Hashable, ...] | None] | None = None
    structure: Structure = field(default_factory=Opaque)

    precision: float = 1e-9  # the rounding error of its own predictions, relative to their size
    thread_safe: bool = False  # known to be safe, and worth it, to call from several threads
    foreign: bool = False  # the user's own code sees the table, and may read a frame's index

    estimator: Any = None  # the user's object, for scorers that must call its methods
    objective: Objective | None = None
    decide: Decision | None = None  # None where only its own `predict` can tell the class
    # For XGBoost, until `base_margin` is declared: the constant (margins,) that an offset might replace.
    base_score: Callable[[], np.ndarray] | None = None
    trained_with_offset: bool = False  # it records an offset or exposure, which `response` leaves out
    replicates: Replicates | None = None


@runtime_checkable
class Composed(Protocol):
    """What `declare`, `combine` and `refits` return."""

    def as_model(self) -> Model: ...


class Estimator(Protocol):
    """A fitted estimator, pipeline, Booster or statsmodels result."""

    def predict(self, *args: Any, **kwargs: Any) -> Any: ...


class Session(Protocol):
    """An ONNX Runtime session."""

    def run(self, *args: Any, **kwargs: Any) -> Any: ...


OneModel: TypeAlias = Estimator | Session | Callable[..., Any] | Composed | Model
ModelLike: TypeAlias = OneModel | Sequence[OneModel]
