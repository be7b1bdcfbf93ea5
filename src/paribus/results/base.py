"""What every result shares: a record of how it was computed, a table, a plot and a printed form."""

import os
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from html import escape
from importlib import import_module
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from paribus.data.features import unknown_name
from paribus.engines.base import Scale
from paribus.runtime.phrases import capital

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Value = TypeVar("Value")


@dataclass(frozen=True)
class Provenance:
    """How a result was computed. Every result has one, as `provenance`."""

    model: str
    engine: str
    scale: Scale
    quantity: str  # "prediction", "probability", "score", "log-odds", "log of prediction" or "margin"
    outputs: tuple[Hashable, ...]
    of_classes: bool  # the outputs are classes, so a label reads "probability of >50K"
    n_rows: int  # the rows used; fewer than `total_rows` when they were sampled
    total_rows: int
    weights: str | None = None  # the weight column's name, or "weights"
    offset: str | None = None
    random_state: int = 0
    rows_chosen: bool = False  # the user named the rows in use, so they are no sample
    fallback: str | None = None  # why a faster engine was passed over
    model_fingerprint: str = ""  # equal for one fitted model, whatever the data
    data_fingerprint: str = ""
    link: str | None = None  # "identity", "log", "logit" or "softmax", where the model has one of those
    spread: tuple[float, ...] = ()  # for each output, roughly the standard deviation of the predictions
    notes: tuple[str, ...] = ()  # short remarks for a plot's footer: "one value only"
    # Of a saved result: its "method", "date", the "versions" of libraries, and any files that it came from.
    origin: Mapping[str, Any] = field(default_factory=dict, compare=False)

    def noting(self, *notes: str, **changes: Any) -> Self:
        return replace(self, notes=(*self.notes, *notes), **changes)

    def describe(self, output: Hashable | None = None) -> str:
        """What the values are: "probability of >50K", "log-odds"."""
        if output is None and len(self.outputs) == 1:
            output = self.outputs[0]
        named = output is not None and (self.of_classes or len(self.outputs) > 1)
        numbered = isinstance(output, int) and not self.of_classes
        if not named:
            return self.quantity
        return f"{self.quantity} of output {output}" if numbered else f"{self.quantity} of {output}"

    def __str__(self) -> str:
        if self.n_rows >= self.total_rows:
            parts = [f"{self.n_rows:,} {'row' if self.n_rows == 1 else 'rows'}"]
        elif self.rows_chosen:
            parts = [f"{self.n_rows:,} chosen of {self.total_rows:,} rows"]
        else:
            parts = [f"a sample of {self.n_rows:,} of {self.total_rows:,} rows (seed {self.random_state})"]
        if self.weights:
            parts.append("weighted" if self.weights == "weights" else f"weighted by {self.weights}")
        if self.offset:
            parts.append("with an offset" if self.offset == "offset" else f"offset by {self.offset}")
        return "; ".join([", ".join(parts), *self.notes])


class Result(ABC):
    """Subclasses are frozen dataclasses with a `provenance`."""

    provenance: Provenance

    def __post_init__(self) -> None:
        for item in fields(self):  # type: ignore[arg-type]
            value = getattr(self, item.name)
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    @property
    def engine(self) -> str:
        return self.provenance.engine

    @property
    def scale(self) -> Scale:
        return self.provenance.scale

    @property
    def outputs(self) -> tuple[Hashable, ...]:
        return self.provenance.outputs

    @property
    def n_rows(self) -> int:
        return self.provenance.n_rows

    @property
    def fallback(self) -> str | None:
        """Which part of the model had to be called at every point, and why; None if none had."""
        return self.provenance.fallback

    @property
    def notes(self) -> tuple[str, ...]:
        return self.provenance.notes

    @abstractmethod
    def to_frame(self) -> "pd.DataFrame":
        """The numbers as a tidy pandas frame."""

    @abstractmethod
    def _summary(self) -> tuple[str, "pd.DataFrame"]:
        """A title and a short table, for printing."""

    def plot(self, **options: Any) -> "Figure":
        """Draw the result and return the matplotlib Figure. The manual's page on plots has the options."""
        # An import that points up the layers: late, so that computing never loads matplotlib.
        figure: Figure = import_module("paribus.plots").plot(self, **options)
        return figure

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result in the format that the extension names. The file is replaced all at once.

        Parameters
        ----------
        path : str or path
            ``.json`` holds the whole result, for `load`. ``.csv``, ``.parquet`` and ``.xlsx`` hold its table,
            the last with a sheet for each feature. ``.png``, ``.svg`` and ``.pdf`` hold its plot.

        Examples
        --------
        >>> import numpy as np
        >>> import paribus as pb
        >>> pb.partial_dependence(lambda X: 2 * X[:, 0], np.array([[1.0], [2.0]])).save("curves.xlsx")
        """
        import_module("paribus.storage").save(self, path)

    def with_provenance(self, provenance: Provenance) -> Self:
        return replace(self, provenance=provenance)  # type: ignore[type-var]

    def _heading(self, title: str) -> str:
        heading = f"{title}: {self.provenance.describe()}; {self.provenance}; {self.engine} engine"
        return f"{heading} ({self.fallback})" if self.fallback else heading

    def __repr__(self) -> str:
        title, table = self._summary()
        body = table.to_string(index=False, max_rows=30, float_format="{:.4g}".format)
        return f"{self._heading(title)}\n{body}"

    def _repr_html_(self) -> str:
        title, table = self._summary()
        body = table.to_html(index=False, max_rows=30, float_format="{:.4g}".format)
        return f"<p>{escape(self._heading(title))}</p>{body}"


class ByFeature(Mapping[Any, Value]):
    """A read-only mapping whose keys are features, or tuples of features in any order."""

    def __init__(self, items: Mapping[Any, Value], *, any_order: bool = False) -> None:
        self._items, self.any_order = dict(items), any_order
        self._spellings = {frozenset(key): key for key in self._items} if any_order else {}

    def __getitem__(self, key: Any) -> Value:
        if isinstance(key, tuple):
            key = self._spellings.get(frozenset(key), key)
        if key not in self._items:
            raise KeyError(unknown_name(key, self._items, "this result"))
        return self._items[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return repr(self._items)


def titled(title: str, *remarks: str | None) -> str:
    """A printed result's title: capitalised, with any remarks in brackets."""
    return " ".join([capital(title), *(f"({remark})" for remark in remarks if remark)])
