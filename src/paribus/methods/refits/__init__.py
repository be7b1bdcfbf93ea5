"""A model together with other fits of it, which give every result a band."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing
from threadpoolctl import ThreadpoolController

from paribus.data.columns import Column
from paribus.data.roles import Roles, check_alignment
from paribus.data.rows import Block
from paribus.data.tables import Table, as_table
from paribus.methods.halves import name_of_half, split_in_halves
from paribus.methods.options import ModelLike, Options, RowValues, Seed, TableLike, documented
from paribus.methods.refits.fitting import Fitter, Training, clone_fitter, declared_like, own_fitter
from paribus.methods.study import begin
from paribus.models import view
from paribus.models.compose import columns_for
from paribus.models.covariance import from_covariance, has_covariance
from paribus.models.model import Model, Replicates
from paribus.models.public.base import ComposedModel
from paribus.models.public.combine import Combination
from paribus.models.public.declare import Declared
from paribus.results.uncertainty import COVARIANCE_STEP
from paribus.runtime import limits
from paribus.runtime.checks import check_count
from paribus.runtime.workers import calling_from_threads, count_threads, run

_FEWEST_UNITS = 4
_COMPARED_ROWS = 256


@dataclass(frozen=True, eq=False, repr=False)
class Refits(ComposedModel):
    """What `refits` returns. It predicts as the given model does.

    Attributes
    ----------
    model : estimator, callable or list
        The given model.
    fits : tuple
        The models fitted to the halves, each two in turn to complementary rows; none for a covariance.
    """

    model: ModelLike
    fits: tuple[ModelLike, ...]
    _replicates: Replicates  # without the views of `fits`, which may hold whole forests once they are used

    def as_model(self) -> Model:
        models = tuple(map(view, self.fits)) or self._replicates.models
        return replace(view(self.model), replicates=replace(self._replicates, models=models))


@documented
def refits(
    model: ModelLike,
    X: TableLike | None = None,
    y: RowValues | None = None,
    *,
    pairs: int = 10,
    fit: Callable[..., Any] | None = None,
    sample_weight: RowValues | None = None,
    offset: RowValues | None = None,
    groups: RowValues | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> Refits:
    """Fit clones to complementary halves of the rows, to ask "would I see this in another sample?".

    Pass what it returns in place of the model. Partial dependence, ALE, H and importance then keep the
    model's own values, and add a 95% band as `lower` and `upper`. The band covers what the learner gives on
    average over samples of this size, so it says nothing of the learner's bias.

    Parameters
    ----------
    model : estimator, callable or list
        A model that was fitted to X and y.
    X : table, optional
        The rows that it was fitted to; a Dask frame is brought into memory. Without X and y, a statsmodels or
        glum result gets its band from the covariance of its coefficients, as a statsmodels result does
        whenever there is no `fit`.
    y : array-like or column name, optional
        The target. A classifier's halves each get half of every class.
    pairs : int, default 10
        How many times to split the rows. Each split takes two fits.
    fit : callable, optional
        ``fit(X, y)`` returns a fitted model, where scikit-learn's `clone` cannot. It gets all columns of X
        but the target, and ``sample_weight=`` and ``offset=`` if those are given.
    sample_weight : array-like or column name, optional
        The weights that the model was fitted with.
    offset : array-like or column name, optional
        The offset that it was fitted with, on the link scale: XGBoost's `base_margin`, LightGBM's
        `init_score`, CatBoost's `baseline` or glum's `offset`.
    groups : array-like or column name, optional
        Rows with one label, such as a patient's visits, stay in one half.
    random_state : int, Generator or None, default 0
        The seed of the splits, and of any clone that has none.
    n_jobs : int, optional
        How many fits run at a time: by default one a core, but one in all for your own `fit`.

    Returns
    -------
    Refits
        Accepted wherever a model is.

    Examples
    --------
    >>> import numpy as np, paribus as pb
    >>> from sklearn.linear_model import LinearRegression
    >>> random = np.random.default_rng(0)
    >>> X = random.normal(size=(400, 2))
    >>> y = 2 * X[:, 0] + random.normal(size=400)
    >>> refitted = pb.refits(LinearRegression().fit(X, y), X, y)
    >>> slope = pb.partial_dependence(refitted, X, 0, grid=[0, 1]).relative({0: 0}, ratio=False)[0]
    >>> bool(slope.lower[0, 1] < 2 < slope.upper[0, 1])
    True
    """
    model = _without_refits(model)
    limits.check(check_count("pairs", pairs), limits.REFIT_PAIRS, "pairs asks for", "pairs", "pass fewer")
    if fit is not None and not callable(fit):
        raise TypeError(f"fit is a {type(fit).__name__}; pass a function of (X, y) that returns a model.")
    core = _undeclared(model)
    if fit is None and has_covariance(core) and (X is None or not hasattr(core, "get_params")):
        if groups is not None:
            raise ValueError(
                "groups: a covariance is the fit's own; fit with clustered errors, or pass fit=."
            )
        return _from_covariance(model)
    if X is None or y is None:
        raise TypeError(f"Pass the X and y that {view(model).name} was fitted to.")

    options = Options(y=y, sample_weight=sample_weight, random_state=random_state, n_jobs=n_jobs)
    study = begin(model, X, options)
    rows = study.data.in_memory or study.data.draw(study.data.n_rows, study.seed)
    table = as_table(_in_memory(X), absent_is_missing=study.model.absent_is_missing)
    given = {"y": y, "sample_weight": sample_weight, "offset": offset, "groups": groups}
    given = {role: _in_memory(values) for role, values in given.items()}
    for role, values in given.items():
        check_alignment(role, values, table.native)
    roles = Roles.of(table.names, given, None)
    whole = roles.block(table)  # with every column but the target, where `rows` has only the model's
    numbers = {"sample_weight": whole.weights, "offset": whole.offset}
    extras = {role: values for role, values in numbers.items() if values is not None}
    is_column = {role: bool(roles.places(role)) for role in extras}
    fitter = clone_fitter(model, is_column) if fit is None else own_fitter(model, fit, is_column)

    units = np.arange(len(rows)) if groups is None else _group_codes(table, roles.sources["groups"][0])
    if units.max() + 1 < _FEWEST_UNITS:
        kind = "rows" if groups is None else "groups"
        raise ValueError(f"There are {units.max() + 1} {kind}, and halves need at least {_FEWEST_UNITS}.")
    classes = _class_codes(study.model, rows, units)
    halves = split_in_halves(rows, pairs, units, classes, study.seed)

    threads = 1 if fit is not None and n_jobs is None else min(count_threads(n_jobs), 2 * pairs)
    target = _target(given["y"], table, roles.places("y"))

    def training(number: int) -> Training:
        own = np.flatnonzero(halves.first[number // 2] == (number % 2 == 0))
        return Training(
            X=whole.table.take(own).native,
            features=rows.table.take(own).native,
            y=_safe_indexing(target, own),
            extras={name: values[own] for name, values in extras.items()},
            seed=int(np.random.default_rng([study.seed, number]).integers(2**31)),
            may_use_threads=threads == 1,
        )

    fits = _fit_all(study.model, fitter, training, 2 * pairs, threads)
    if fit is None:
        _check_members(model, fits, rows.draw(_COMPARED_ROWS, 0).table.native)
    return Refits(model, fits, Replicates("halves", (), halves))


def _without_refits(model: Any) -> Any:
    """New refits take the place of any within."""
    if isinstance(model, Refits):
        return model.model
    if isinstance(model, Declared):
        return replace(model, model=_without_refits(model.model))
    if isinstance(model, Combination):
        return replace(model, models=tuple(map(_without_refits, model.models)))
    return list(map(_without_refits, model)) if isinstance(model, list | tuple) else model


def _undeclared(model: Any) -> Any:
    return _undeclared(model.model) if isinstance(model, Declared) else model


def _from_covariance(model: Any) -> Refits:
    pairs, freedom = from_covariance(_undeclared(model), COVARIANCE_STEP)
    models = tuple(view(declared_like(model, moved)) for pair in pairs for moved in pair)
    return Refits(model, (), Replicates("covariance", models, degrees_of_freedom=freedom))


def _in_memory(values: Any) -> Any:
    return values.compute() if hasattr(values, "__dask_graph__") else values


def _target(y: Any, table: Table, places: Sequence[int]) -> Any:
    """y as a `fit` takes it, in the user's own container. `places` are those of any columns that it names."""
    if places:
        return _safe_indexing(table.native, places[0] if len(places) == 1 else places, axis=1)
    if isinstance(y, tuple) and hasattr(y[0], "shape") and y[0].shape:  # an array for each target
        return np.column_stack(y)
    return np.asarray(y) if isinstance(y, list | tuple) else y


def _group_codes(table: Table, source: int | Column) -> np.ndarray:
    column = source if isinstance(source, Column) else table.read(source)
    if column.missing.any():
        raise ValueError("groups has missing values; give each of those rows a label.")
    return np.asarray(np.unique(column.data, return_inverse=True)[1])


def _class_codes(model: Model, rows: Block, units: np.ndarray) -> np.ndarray | None:
    """Each row's place among the model's classes; None unless y holds just those."""
    if model.classes is None or len(rows.targets) != 1:
        return None
    codes = pd.Index(model.classes, dtype=object).get_indexer(rows.targets[0].values().astype(object))
    if (codes < 0).any():  # proportions, or labels that `fit` encodes
        return None
    for code, label in enumerate(model.classes):
        if len(np.unique(units[codes == code])) < 2:
            raise ValueError(
                f"y has the class {label!r} in fewer than two rows or groups, so a half would lack it."
                " Merge it with another, and fit the model again."
            )
    return np.asarray(codes)


def _fit_all(
    model: Model, fitter: Fitter, training: Callable[[int], Training], count: int, threads: int
) -> tuple[Any, ...]:
    openmp = ThreadpoolController().select(user_api="openmp") if threads > 1 else None

    def fit_one(number: int) -> Any:
        try:
            # OpenMP's limit belongs to the thread that sets it.
            with nullcontext() if openmp is None else openmp.limit(limits=1):
                fitted = fitter(training(number))
            _check_like(model, view(fitted))
        except Exception as error:
            raise ValueError(
                f"The fit to {name_of_half(number)} (fit {number + 1} of {count}) failed:"
                f" {type(error).__name__}: {error}"
            ) from error
        return fitted

    with calling_from_threads() if threads > 1 else nullcontext():
        return tuple(run(fit_one, range(count), threads))


def _check_like(model: Model, refit: Model) -> None:
    """A refit must take the same table and give the same outputs, or its results mean something else."""
    for name in ("columns", "n_columns", "classes"):
        ours, theirs = getattr(model, name), getattr(refit, name)
        if ours is not None and theirs is not None and ours != theirs:
            raise ValueError(f"it has the {name.removeprefix('n_')} {theirs}, and the model has {ours}.")


def _check_members(model: Any, fits: Sequence[Any], table: Any) -> None:
    """Each member of a combination was refitted to y. Refuse if it was evidently fitted to something else."""
    if isinstance(model, Declared):
        table = table if model.prepare is None else model.prepare(table)
        _check_members(model.model, [fit.model for fit in fits], table)
    if not isinstance(model, Combination):
        return
    for number, member in enumerate(model.models):
        views = [view(one) for one in (member, *(fit.models[number] for fit in fits))]
        own, *others = (one.response(columns_for(one, table)) for one in views)
        scatter = np.var(others, axis=0).mean() + 0.01 * own.var()
        if own.shape != others[0].shape or np.mean((own - np.mean(others, axis=0)) ** 2) > 9 * scatter:
            raise ValueError(
                f"{views[0].name} in the combination was not fitted to this y. Refit each model to its own"
                " target, as in combine(function, refits(a, X, y_a), refits(b, X, y_b)), or pass fit=."
            )
