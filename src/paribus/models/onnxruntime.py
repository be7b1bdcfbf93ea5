"""ONNX Runtime's sessions, which are known only by their predictions."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from paribus.data.tables import as_table
from paribus.models import encoding, opaque
from paribus.models.model import Model
from paribus.models.predictions import Checked
from paribus.models.structure import Opaque

_DTYPES = {"float": "float32", "double": "float64", "string": "object"}  # NumPy spells the others alike
_FLOATS = ("tensor(float)", "tensor(double)", "tensor(float16)")
_REMEDY = "Pass a function that runs the session on a table and returns the output to explain."


def view(session: Any) -> Model:
    if not hasattr(session, "get_inputs"):
        return opaque.view(session)
    inputs = session.get_inputs()
    widths = [_width(own) for own in inputs]
    if len(inputs) > 1 and any(width not in (1, None) for width in widths):
        raise ValueError(f"model has several inputs, and not a column for each. {_REMEDY}")
    output = _choose_output(session)
    run = _Run(session, output.name)
    found = Model(
        type(session).__name__,
        Checked(run),
        structure=Opaque("an ONNX graph is not read"),
        n_columns=widths[0],
        precision=1e-2 if "float16" in output.type else 1e-5,
    )
    if len(inputs) > 1:
        columns = tuple(own.name for own in inputs)
        found = replace(found, columns=columns, n_columns=len(columns), spell=_Spelling(columns))
    if not output.type.startswith("seq(map") and "probabilit" not in output.name.lower():
        return found
    classes = run.classes(widths) if output.type.startswith("seq(map") else None
    response, outputs = Checked(run, positive=True), opaque.outputs_of(classes)
    return replace(found, response=response, quantity="probability", outputs=outputs, classes=classes)


def _width(tensor: Any) -> int | None:
    if not tensor.type.startswith("tensor") or len(tensor.shape) > 2:
        raise ValueError(f"model takes a {tensor.type} of shape {tensor.shape}, not a table. {_REMEDY}")
    if len(tensor.shape) == 1:
        return 1
    return tensor.shape[1] if tensor.shape and isinstance(tensor.shape[1], int) else None


def _choose_output(session: Any) -> Any:
    """A classifier has its labels too, which cannot be averaged."""
    outputs = session.get_outputs()
    numeric = [own for own in outputs if own.type in _FLOATS or own.type.startswith("seq(map")] or outputs
    if len(numeric) > 1:
        raise ValueError(f"model has several outputs, {[own.name for own in numeric]}. {_REMEDY}")
    return numeric[0]


def _dtype(tensor: Any) -> np.dtype:
    element = tensor.type.removeprefix("tensor(").removesuffix(")")
    return np.dtype(_DTYPES.get(element, element))


@dataclass(frozen=True)
class _Spelling:
    """Converters write an underscore for whatever else is in a column's name."""

    inputs: tuple[str, ...]

    def __call__(self, name: Hashable) -> str:
        return str(name) if str(name) in self.inputs else re.sub(r"\W", "_", str(name))


@dataclass(frozen=True, eq=False)
class _Run:
    session: Any
    output: str

    def __call__(self, table: Any) -> np.ndarray:
        inputs = self.session.get_inputs()
        if len(inputs) == 1 and _dtype(inputs[0]).kind == "f":
            values = encoding.numbers(table, _dtype(inputs[0]))
            arrays = [values.toarray() if sparse.issparse(values) else values]
        else:
            read = as_table(table)
            columns = [read.column(position).values()[:, None] for position in range(table.shape[1])]
            arrays = [np.hstack(columns)] if len(inputs) == 1 else columns
        found = self._run(arrays)
        return np.array([list(row.values()) for row in found]) if isinstance(found, list) else found

    def classes(self, widths: list[int | None]) -> tuple[Hashable, ...] | None:
        """The keys of a map of probabilities, which only a prediction shows. None if it refuses zeros."""
        try:
            return tuple(self._run([np.zeros((1, width or 1)) for width in widths])[0])
        except Exception:  # ONNX Runtime's errors share no narrower class
            return None

    def _run(self, arrays: list[np.ndarray]) -> Any:
        inputs, n_rows = self.session.get_inputs(), len(arrays[0])
        feed = {own.name: _as_tensor(array, own) for own, array in zip(inputs, arrays, strict=True)}
        batch = inputs[0].shape[0] if inputs[0].shape else None
        if not isinstance(batch, int) or batch < 1:
            return self.session.run([self.output], feed)[0]
        # The graph was exported for one size of batch. The last is filled up with rows from the start.
        pieces = []
        for start in range(0, n_rows, batch):
            rows = np.arange(start, start + batch) % n_rows
            pieces += self.session.run([self.output], {name: values[rows] for name, values in feed.items()})
        joined = (
            [row for piece in pieces for row in piece]
            if isinstance(pieces[0], list)
            else np.concatenate(pieces)
        )
        return joined[:n_rows]


def _as_tensor(values: np.ndarray, tensor: Any) -> np.ndarray:
    dtype = _dtype(tensor)
    if dtype.kind in "iu" and values.dtype.kind == "f" and not (values % 1 == 0).all():
        raise ValueError(
            f"model takes whole numbers for {tensor.name!r}, and X or the grid has fractions or gaps."
        )
    values = values.astype(str).astype(object) if dtype.kind == "O" else np.ascontiguousarray(values, dtype)
    return values.ravel() if len(tensor.shape) == 1 else values
