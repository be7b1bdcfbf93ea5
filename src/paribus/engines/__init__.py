"""Engines, and the choice of the fastest one that agrees with the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from paribus.data.axes import Setting
from paribus.data.rows import Block
from paribus.data.tables import as_table
from paribus.engines.base import Engine, Scale, distinct, rounding
from paribus.engines.predict import PredictEngine
from paribus.engines.prepared import PreparedEngine
from paribus.engines.terms import TermsEngine
from paribus.models.forest import Unreadable
from paribus.models.model import Model
from paribus.models.structure import Opaque, Prepared, Trees
from paribus.models.terms import Terms

EngineName = Literal["auto", "trees", "linear", "terms", "kernel", "predict"]
ENGINES = get_args(EngineName)
FEWEST_CHECKED_ROWS = 64


@dataclass(frozen=True, eq=False)
class Choice:
    engine: Engine
    fallback: str | None  # why a faster one was passed over, if one was
    predictions: np.ndarray  # (outputs, rows): the model's own, on the rows given


def choose_engine(
    model: Model, asked: str, scale: Scale, n_jobs: int | None, own: Block, settings: Sequence[Setting]
) -> Choice:
    """The fastest engine that agrees with the model, on these rows, and with grid values put in."""
    plain = PredictEngine(model, scale, n_jobs)
    try:
        engine = plain if asked == "predict" else _build(model, asked, scale, n_jobs)
        if isinstance(engine, PredictEngine):
            return Choice(engine, None, plain.predict(own))
        probe = _with_grid_values(own, settings, model)
        expected = plain.predict(probe)
        _compare(engine.predict(probe), expected, model)
        return Choice(engine, None, expected[:, : len(own)])
    except Unreadable as refusal:
        if asked != "auto":
            raise ValueError(f"engine={asked!r} cannot serve {model.name}: {refusal}. Use 'auto'.") from None
        return Choice(plain, str(refusal), plain.predict(own))


def _build(model: Model, asked: str, scale: Scale, n_jobs: int | None) -> Engine:
    structure = model.structure
    if isinstance(structure, Prepared):
        return PreparedEngine(model, _build(structure.inner, asked, scale, n_jobs))
    if model.link is None and scale == "response" and not isinstance(structure, Opaque):
        raise Unreadable("its link is not known")
    if isinstance(structure, Trees) and asked in ("auto", "trees"):
        from paribus.engines.trees.engine import TreeEngine  # loads numba

        return TreeEngine(model, scale, n_jobs, structure)
    if isinstance(structure, Terms) and asked in ("auto", "linear", "terms"):
        return TermsEngine(model, scale, n_jobs, structure)
    if asked != "auto":
        kind = "sum of trees" if asked == "trees" else "linear model"
        raise Unreadable(f"{model.name} is not a known {kind} behind column-wise steps")
    return PredictEngine(model, scale, n_jobs)


def _with_grid_values(own: Block, settings: Sequence[Setting], model: Model) -> Block:
    """The rows, and below them some of the rows again with grid values in every column that has a grid."""
    random = np.random.default_rng(0)
    count = max(len(own), FEWEST_CHECKED_ROWS) if settings else 0
    rows = np.concatenate([np.arange(len(own)), random.integers(len(own), size=count)])
    first_of = {position: setting for setting in reversed(settings) for position in setting.positions}
    columns = {}
    settings = distinct(first_of.values())
    orders = random.permuted(np.tile(np.arange(count), (len(settings), 1)), axis=1)
    for setting, order in zip(settings, orders, strict=True):
        chosen = order * (setting.size - 1) // (count - 1)  # with both ends, since the last may be missing
        for position, points in setting.columns(chosen).items():
            columns[position] = own.table.column(position).joined(points)
    table = as_table(own.table.edited(rows, columns), absent_is_missing=model.absent_is_missing)
    return Block(table, rows, offset=None if own.offset is None else own.offset[rows])


def _compare(found: np.ndarray, expected: np.ndarray, model: Model) -> None:
    if expected.shape != found.shape:
        raise Unreadable(f"it was read as having {len(found)} outputs, and predicts {len(expected)}")
    error = np.abs(found - expected).max()
    if not error <= rounding(model, expected) * np.abs(expected).max():
        raise Unreadable(f"what was read of it differs from its own predictions by up to {error:.3g}")
