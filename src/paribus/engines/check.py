"""Comparing what an engine will be asked with the model's own predictions. A check can only refute."""

from dataclasses import replace

import numpy as np

from paribus.data.rows import Block
from paribus.engines.base import Engine, Operation
from paribus.engines.precision import rounding
from paribus.engines.probe import Probe, checked_points
from paribus.engines.sweeps import size_of
from paribus.models.forest import Unreadable
from paribus.models.model import Model
from paribus.models.structure import Prepared, Trees, children
from paribus.models.terms import Terms

_SHORT_CURVE = 128  # points
_FLOAT32_PRECISION = 1e-5


def check_engine(engine: Engine, brute_force: Engine, probe: Probe) -> np.ndarray:
    """The model's own (outputs, rows). Raises Unreadable where the engine differs from it."""
    try:
        expected = brute_force.predict(probe.stacked)
        _compare(engine, probe, expected, stacked=True)
    except Exception as error:
        if isinstance(error, Unreadable) and not engine.model.foreign:
            raise
        # The user's code may not take a label twice, nor grid values in all columns at once.
        probe = probe.with_one_change_a_swap()
        expected = probe.predict_unstacked(brute_force)
        _compare(engine, probe, expected, stacked=False)
    return expected[:, : len(probe.rows)]


def _compare(engine: Engine, probe: Probe, expected: np.ndarray, *, stacked: bool) -> None:
    """`expected` is (outputs, rows of `probe.stacked`)."""
    tolerance = _precision(engine, probe.rows, expected) * np.abs(expected).max()
    n_swapped = len(probe.swaps) * len(probe.rows)
    try:
        # Where no swaps will be asked for, a bare model is spared planning them.
        if stacked and "swapped" not in probe.uses and not children(engine.model.structure):
            _require_close("predictions", engine.predict(probe.stacked), expected, tolerance)
        else:
            found = np.hstack(list(engine.swapped(probe.rows, probe.swaps)))
            _require_close("predictions", found, expected[:, :n_swapped], tolerance)
        if probe.sweeps:
            _compare_sweeps(engine, probe, expected[:, n_swapped:], tolerance)
    except Unreadable:
        raise
    except Exception as error:  # the model took these rows, so the fault is in how it was read
        raise Unreadable(f"as read, it fails where it does not itself ({error!r:.200})") from error


def _compare_sweeps(engine: Engine, probe: Probe, expected: np.ndarray, tolerance: float) -> None:
    rows = probe.rows.take(probe.swept_rows)
    if rows.weights is not None:  # so that no row's error is hidden, and no two cancel
        rows = replace(rows, weights=np.linspace(0.5, 1.5, len(rows)))
    curves = expected.reshape(len(expected), -1, len(rows)).swapaxes(1, 2)  # (outputs, rows, points)
    if "curves" in probe.uses:
        _require_close("curves", _at_checked_points(engine, "curves", rows, probe), curves, tolerance)
    if "sums" in probe.uses:
        sums = _at_checked_points(engine, "sums", rows, probe)
        _require_close("sums", sums / len(rows), rows.weigh(curves) / len(rows), tolerance)


def _require_close(what: str, found: np.ndarray, expected: np.ndarray, tolerance: float) -> None:
    if found.shape != expected.shape:
        raise Unreadable(f"its {what} were read as having the shape {found.shape}, not {expected.shape}")
    error = np.abs(found - expected).max()
    if not error <= tolerance:  # which refuses NaN too
        raise Unreadable(f"its {what} as read differ from its own predictions by up to {error:.3g}")


def _at_checked_points(engine: Engine, operation: Operation, rows: Block, probe: Probe) -> np.ndarray:
    """The engine's curves or sums, with the points of all sweeps along the last axis."""
    compute = getattr(engine, operation)
    if _keeps_plans(engine.model) and all(len(s) == 1 and size_of(s) <= _SHORT_CURVE for s in probe.sweeps):
        found = [values[:, :, checked_points(values.shape[2])] for values in compute(rows, probe.sweeps)]
    else:
        found = [values.reshape(*values.shape[:2], -1) for values in compute(rows, probe.short_sweeps)]
    return np.concatenate(found, axis=2)


def _keeps_plans(model: Model) -> bool:
    """Whether whole curves cost less than a few points, since what is made for them serves the answer too."""
    structure = model.structure
    if isinstance(structure, Prepared):
        known = structure.dependencies
        return known is not None and known.column_wise and _keeps_plans(structure.inner)
    return isinstance(structure, Trees | Terms)


def _precision(engine: Engine, rows: Block, predictions: np.ndarray) -> float:
    """Steps compute in the dtype that they are given, and a float32 product differs from batch to batch."""
    precision = rounding(engine.model, predictions)
    if precision >= _FLOAT32_PRECISION or isinstance(engine.model.structure, Trees):
        return precision
    columns = map(rows.table.try_read, range(min(len(rows.table.names), 64)))
    if any(column is not None and column.data.dtype == np.float32 for column in columns):
        return _FLOAT32_PRECISION
    return precision
