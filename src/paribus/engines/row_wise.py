"""Refusing a model whose prediction for one row depends on the other rows that it is given."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from paribus.data.rows import Block
from paribus.engines.base import Engine
from paribus.engines.building import Builder
from paribus.engines.precision import rounding
from paribus.models import compose
from paribus.models.ancestry import library_of
from paribus.models.dependencies import Dependencies
from paribus.models.model import Model
from paribus.models.structure import Step, Trees, children, parts


def require_row_wise(model: Model, rows: Block, builder: Builder) -> Model:
    """The model, behind a step that numbers its rows afresh if it is row-wise only then."""
    if not _may_look_across_rows(model):
        return model
    try:
        _refuse_looking_across_rows(builder.brute_force(model), rows)
    except Exception as error:
        # Code that joins fresh frames to its input needs the labels 0, 1, 2... that all of X has.
        if not (rows.table.has_index and np.array_equal(rows.table.native.index, rows.index)):
            raise
        model = _with_renumbering(model, len(rows.table.names))
        try:
            _refuse_looking_across_rows(builder.brute_force(model), rows)
        except Exception:
            raise error from error.__cause__
    return model


def _may_look_across_rows(model: Model) -> bool:
    """Trees and scikit-learn's own estimators cannot; a formula, a network or the user's code can."""
    predictors = (part for part in parts(model) if not children(part.structure))
    return model.foreign or any(
        not isinstance(part.structure, Trees)
        and library_of(type(part.estimator)) not in ("sklearn", "builtins")
        for part in predictors
    )


def _refuse_looking_across_rows(engine: Engine, rows: Block) -> None:
    """Predict the same rows in other batches and orders, in which a row-wise model gives the same answers."""
    together = engine.predict(rows)
    if len(rows) < 2:
        return
    gap = 0.0
    for half in np.array_split(np.random.default_rng(0).permutation(len(rows)), 2):
        gap = max(gap, np.abs(engine.predict(rows.take(half)) - together[:, half]).max())
    # A half may hold every level and both extremes of a column, which a row on its own does not.
    for row in np.array([[together[0].argmin()], [together[0].argmax()]]):
        with suppress(Exception):  # code that squeezes its arrays cannot take one row
            gap = max(gap, np.abs(engine.predict(rows.take(row)) - together[:, row]).max())
    size, precision = np.abs(together).max(), rounding(engine.model, together)
    # A function may compute in float32 and not show it; but then the differences are small beside the spread.
    tolerance = max(precision * size, min(1e-5 * size, 1e-3 * together.std()))
    if gap > tolerance and np.array_equal(engine.predict(rows), together):  # else its output is random
        raise ValueError(
            f"model looks across rows, or reorders them: {engine.model.name} gives a row another "
            f"prediction, by up to {gap:.3g}, when it is among other rows. Fix any means, ranks or the like "
            "when fitting, and return predictions in the order of the rows."
        )


def _with_renumbering(model: Model, n_columns: int) -> Model:
    step = Step("renumbering of rows", _renumbered)
    found = compose.prefixed(step, Dependencies.one_each(range(n_columns)), model)
    return replace(model, response=found.response, margin=found.margin, structure=found.structure)


def _renumbered(frame: Any) -> Any:
    return frame.reset_index(drop=True)
