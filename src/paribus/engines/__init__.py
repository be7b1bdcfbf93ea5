"""Engines, and the choice of the fastest one that agrees with the model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np

from paribus.data.rows import Block
from paribus.engines.base import Operation, Scale, Sweep
from paribus.engines.building import Builder
from paribus.engines.check import Probe, check_engine, refuse_looking_across_rows
from paribus.engines.predict import PredictEngine
from paribus.models import compose
from paribus.models.dependencies import Dependencies
from paribus.models.forest import Unreadable
from paribus.models.model import Model
from paribus.models.opaque import library_of
from paribus.models.structure import Step, Trees, children, parts

EngineName = Literal["auto", "trees", "linear", "terms", "kernel", "predict"]
ENGINES = get_args(EngineName)


class Choice:
    """The engine for one model and scale. It gives way to the model's own predict if a check refutes it."""

    def __init__(
        self, model: Model, asked: EngineName, scale: Scale, n_jobs: int | None, rows: Block
    ) -> None:
        """`rows` are those to check on."""
        index = rows.table.native.index if rows.table.has_index else None
        labelled = index is not None and (index.dtype.kind not in "iu" or index.name is not None)
        self._builder = Builder(scale, n_jobs, rows.offset is not None, labelled)
        self._asked, self.rows = asked, rows
        self._model = self._row_wise(model) if _may_look_across_rows(model) else model
        self.plain = self._builder.plain(self._model)
        self._checked: set[tuple[Operation | None, tuple[tuple[int, ...], ...]]] = set()
        self.engine = self.plain if asked == "predict" else self._builder.fastest(self._model)
        self.predictions: np.ndarray | None = None  # (outputs, rows): the model's own, after a check
        kinds = set(self.engine.name.split("+"))
        if asked not in ("auto", "predict") and (self.engine.fallback or asked not in kinds):
            raise self._refusal(self.engine.fallback or f"the {self.engine.name} engine serves it")

    def _refusal(self, reason: str) -> ValueError:
        return ValueError(f"engine={self._asked!r} cannot serve {self._model.name}: {reason}. Use 'auto'.")

    def _row_wise(self, model: Model) -> Model:
        rows = self.rows
        try:
            refuse_looking_across_rows(self._builder.plain(model), rows)
        except Exception as error:
            # Code that joins fresh frames to its input needs the labels 0, 1, 2... that all of X has.
            if not (rows.table.has_index and np.array_equal(rows.table.native.index, rows.index)):
                raise
            model = _renumbering(model, len(rows.table.names))
            try:
                refuse_looking_across_rows(self._builder.plain(model), rows)
            except Exception:
                raise error from error.__cause__
        return model

    def check(self, sweeps: Sequence[Sweep], uses: Sequence[Operation]) -> np.ndarray:
        """Check what has not been checked along these features; return the model's own (outputs, rows)."""
        wanted = {
            (operation, tuple(setting.positions for setting in sweep))
            for operation in (None, *uses)
            for sweep in sweeps
        }
        if self.predictions is not None and wanted <= self._checked:
            return self.predictions
        self._checked |= wanted
        if not isinstance(self.engine, PredictEngine) and self.engine is not self.plain:
            try:
                self.predictions = check_engine(self.engine, self.plain, Probe.of(self.rows, sweeps, uses))
            except Unreadable as refusal:
                if self._asked != "auto":
                    raise self._refusal(str(refusal)) from None
                self.engine = self.plain = self._builder.plain(self._model, f"{self._model.name}: {refusal}")
        if self.predictions is None:
            self.predictions = self.plain.predict(self.rows)
        return self.predictions


def _may_look_across_rows(model: Model) -> bool:
    """Trees and scikit-learn's own estimators cannot; a formula, a network or the user's code can."""
    predictors = (part for part in parts(model) if not children(part.structure))
    return model.foreign or any(
        not isinstance(part.structure, Trees)
        and library_of(type(part.estimator)) not in ("sklearn", "builtins")
        for part in predictors
    )


def _renumbering(model: Model, n_columns: int) -> Model:
    step = Step("renumbering of rows", _renumbered)
    found = compose.prefixed(step, Dependencies.one_each(range(n_columns)), model)
    return replace(model, response=found.response, margin=found.margin, structure=found.structure)


def _renumbered(frame: Any) -> Any:
    return frame.reset_index(drop=True)
