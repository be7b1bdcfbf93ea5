"""The fastest engine that agrees with a model."""

from collections.abc import Sequence

import numpy as np

from paribus.data.rows import Block
from paribus.engines import EngineName
from paribus.engines.base import Operation, Scale
from paribus.engines.building import Builder
from paribus.engines.check import check_engine
from paribus.engines.predict import PredictEngine
from paribus.engines.probe import Probe
from paribus.engines.row_wise import require_row_wise
from paribus.engines.sweeps import Sweep
from paribus.models.forest import Unreadable
from paribus.models.model import Model


class EngineChoice:
    """The engine for one model and scale. It gives way to brute force if a check refutes it.

    `rows` are those to check on.
    """

    def __init__(
        self, model: Model, asked: EngineName, scale: Scale, n_jobs: int | None, rows: Block
    ) -> None:
        self._asked, self.rows = asked, rows
        self._builder = Builder(
            scale, n_jobs, has_offset=rows.offset is not None, labelled=rows.table.has_labels
        )
        self._model = require_row_wise(model, rows, self._builder)
        self._checked: set[tuple[Operation | None, tuple[tuple[int, ...], ...]]] = set()
        self._predictions: np.ndarray | None = None
        self.brute_force = self._builder.brute_force(self._model)
        self.engine = self.brute_force if asked == "predict" else self._builder.fastest(self._model)
        kinds = self.engine.name.split("+")
        if asked not in ("auto", "predict") and (self.engine.fallback or asked not in kinds):
            raise self._refusal(self.engine.fallback or f"the {self.engine.name} engine serves it")

    def check(self, sweeps: Sequence[Sweep], uses: Sequence[Operation]) -> np.ndarray:
        """Check what has not been checked along these features; return the model's own (outputs, rows)."""
        wanted = {
            (operation, tuple(setting.positions for setting in sweep))
            for operation in (None, *uses)
            for sweep in sweeps
        }
        if self._predictions is not None and wanted <= self._checked:
            return self._predictions
        self._checked |= wanted
        if not isinstance(self.engine, PredictEngine) and self.engine is not self.brute_force:
            try:
                probe = Probe.of(self.rows, sweeps, uses)
                self._predictions = check_engine(self.engine, self.brute_force, probe)
            except Unreadable as refusal:
                if self._asked != "auto":
                    raise self._refusal(str(refusal)) from None
                reason = f"{self._model.name}: {refusal}"
                self.engine = self.brute_force = self._builder.brute_force(self._model, reason)
        if self._predictions is None:
            self._predictions = self.brute_force.predict(self.rows)
        return self._predictions

    def _refusal(self, reason: str) -> ValueError:
        return ValueError(f"engine={self._asked!r} cannot serve {self._model.name}: {reason}. Use 'auto'.")
