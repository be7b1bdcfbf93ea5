"""Tools for making a view out of other views: with another link, a step in front, or a function behind."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from paribus.data.roles import Roles
from paribus.data.schema import KnownLevels
from paribus.data.tables import as_table
from paribus.models import combiners
from paribus.models.boosters import taking_text
from paribus.models.dependencies import Dependencies
from paribus.models.forest import Unreadable
from paribus.models.links import IDENTITY, Link
from paribus.models.model import Model, Predict
from paribus.models.predictions import Checked
from paribus.models.structure import (
    Averaged,
    Combined,
    Prepared,
    Step,
    Structure,
    Trees,
    TwoScales,
    children,
    reached_columns,
)

_MOST_DENSE_COLUMNS = 512


def pipe(*functions: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A picklable function that applies these in turn."""
    return partial(_apply_in_turn, functions)


def _apply_in_turn(functions: Sequence[Callable[[Any], Any]], value: Any) -> Any:
    for function in functions:
        value = function(value)
    return value


def shared(values: Sequence[Any]) -> Any:
    """The value that all have, or None."""
    return values[0] if all(value == values[0] for value in values) else None


# Another link.


def through_steps(model: Model, change: Callable[[Model], Model]) -> Model:
    """Apply a change to a model and to the model behind each of its steps, which share outputs and link."""
    if isinstance(model.structure, Prepared):
        inner = through_steps(model.structure.inner, change)
        model = replace(model, structure=replace(model.structure, inner=inner))
    return change(model)


def relinked(model: Model, link: Link) -> Model:
    """The same margins behind another link."""

    def change(part: Model) -> Model:
        margin, structure = part.margin or part.response, part.structure
        if isinstance(structure, TwoScales):
            structure = structure.margin
        if isinstance(structure, Averaged):
            structure = mean_of([on_link_scale(member) for member in structure.members])
        response = Checked(pipe(margin, link, np.transpose))
        return replace(part, response=response, margin=margin, link=link, structure=structure)

    return through_steps(model, change)


def on_link_scale(model: Model) -> Model:
    """A model whose response is this one's margins."""
    return replace(relinked(model, IDENTITY), quantity="score", decide=None)


# A step in front.


def prefixed(step: Step, dependencies: Dependencies | None, inner: Model) -> Model:
    """A model behind a step. The caller adds what it knows of the columns that the step takes."""
    transform = pipe(deepcopy, step.transform) if step.foreign else step.transform

    def after_step(predict: Predict) -> Predict:
        return partial(_predict_after, step.name, transform, inner.n_columns, predict)

    return replace(
        inner,
        response=after_step(inner.response),
        margin=inner.margin and after_step(inner.margin),
        name_outputs=inner.name_outputs and pipe(transform, inner.name_outputs),
        structure=Prepared(step, dependencies, inner),
        columns=None,
        n_columns=None,
        spell=None,
        categorical=frozenset(),
        levels=dict,
        may_know=None,
        # A step that mixes columns takes an absent entry for zero, whatever the model behind it does.
        absent_is_missing=inner.absent_is_missing and dependencies is not None and dependencies.column_wise,
        missing_codes={},
        thread_safe=inner.thread_safe and not step.foreign,
        foreign=inner.foreign or step.foreign,
        replicates=None,
    )


def _predict_after(
    name: str, transform: Callable[[Any], Any], n_columns: int | None, predict: Predict, table: Any
) -> np.ndarray:
    transformed = check_rows(name, table.shape[0], transform(table))
    if transformed.shape[1:] not in ((), (n_columns,)) and n_columns is not None:
        raise ValueError(
            f"The step {name} gave {transformed.shape[1]} columns, and the model behind it takes "
            f"{n_columns}. Its columns must not depend on the rows: fix them when fitting."
        )
    return predict(transformed)


def check_rows(step_name: str, n_rows: int, transformed: Any) -> Any:
    """A step's output, if it has a row for each that it was given."""
    if not hasattr(transformed, "shape"):
        transformed = np.asarray(transformed)
    if transformed.shape[:1] != (n_rows,):
        raise ValueError(
            f"The step {step_name} turned {n_rows} rows into a table of shape {transformed.shape}. It must "
            "keep every row: drop or add rows in X beforehand, and leave that step out."
        )
    return transformed


class ColumnCheck:
    """Remembers the column names of a step's first output, and refuses a later output that has others."""

    def __init__(self, step_name: str) -> None:
        self._step_name = step_name
        self._names: Sequence[Hashable] | None = None

    def __call__(self, names: Sequence[Hashable]) -> None:
        if self._names is None:
            self._names = names
        if names != self._names:
            raise ValueError(
                f"The step {self._step_name} changes its columns from one call to another: "
                f"{list(self._names)[:12]}, and then {list(names)[:12]}. Fix them when fitting."
            )


def columns_for(model: Model, X: Any) -> Any:
    """The model's own columns of a table, in its order."""
    if model.columns is None:
        return X
    table = as_table(X, absent_is_missing=model.absent_is_missing)
    positions = list(Roles.of(table.names, {}, model.columns, model.spell).given)
    return X if positions == list(range(len(table.names))) else table.select(positions).native


def on_columns(step: Step, positions: Sequence[int], inner: Model) -> Model:
    """A model behind a step that only selects these columns."""
    found = prefixed(step, Dependencies.one_each(positions), inner)
    return replace(found, missing_codes={positions[j]: code for j, code in inner.missing_codes.items()})


def inherit_levels(outer: Model, inner: Model, sources: Mapping[int, int]) -> Model:
    """Add what `inner` knows of the columns that reach it unchanged.

    `sources` maps their positions in `inner` to those in `outer`.
    """
    return replace(
        outer,
        categorical=outer.categorical | {sources[j] for j in inner.categorical if j in sources},
        levels=partial(_levels_through, outer.levels, inner.levels, sources),
        may_know=outer.may_know or (inner.may_know and partial(_may_know_through, inner.may_know, sources)),
    )


def _may_know_through(
    may_know: Callable[[int, Sequence[Hashable]], bool],
    sources: Mapping[int, int],
    position: int,
    levels: Sequence[Hashable],
) -> bool:
    return all(may_know(j, levels) for j, source in sources.items() if source == position)


def _levels_through(
    outer: KnownLevels, inner: KnownLevels, sources: Mapping[int, int]
) -> dict[int, tuple[Hashable, ...]]:
    return {sources[j]: levels for j, levels in inner().items() if j in sources} | dict(outer())


# A function behind.


def mean_of(members: Sequence[Model], weights: Any = None) -> Combined:
    shares = np.ones(len(members)) if weights is None else np.asarray(weights, float)
    return Combined(tuple(members), partial(combiners.weighted_sum, shares / shares.sum()), affine=True)


def side_by_side(members: Sequence[Model]) -> Combined:
    return Combined(tuple(members), combiners.stack, affine=True)


def affine_of(members: Sequence[Model], weights: Any, intercept: Any = 0.0) -> Combined:
    """`weights` is (outputs, all members' outputs)."""
    weights = np.asarray(weights, float)
    function = partial(combiners.affine, weights, np.zeros(len(weights)) + intercept)
    return Combined(tuple(members), function, affine=True)


def wrapper(own: Model, structure: Structure, members: Sequence[Model]) -> Model:
    """The view of a wrapper that hands its table to some members. `own` is the view of its own methods."""
    # A wrapper copies a member's column names, as that member's library spells them.
    named = [member for member in members if member.columns is not None]
    source = next((member for member in named if own.columns in (None, member.columns)), None)
    if source is not None:
        own = replace(own, columns=source.columns, n_columns=source.n_columns, spell=source.spell)
    found = with_members(own, structure, members)
    return taking_text(found) if any(map(splits_on_levels, members)) else found


def splits_on_levels(model: Model) -> bool:
    """Whether the table's own categories reach trees, with no step between."""
    structure = model.structure
    if isinstance(structure, Trees):
        return bool(model.categorical)
    return not isinstance(structure, Prepared) and any(map(splits_on_levels, children(structure)))


def combined(name: str, structure: Combined, link: Link | None = None) -> Model:
    """The view of a function of models that has no `predict` of its own. With a link, it gives margins."""
    members = structure.members
    values = partial(_predict_combined, structure)
    found = Model(
        name,
        values if link is None else pipe(values, link),
        margin=None if link is None else values,
        link=link or IDENTITY,
        columns=members[0].columns,
        n_columns=members[0].n_columns,
        spell=members[0].spell,
        thread_safe=not structure.foreign and all(member.thread_safe for member in members),
    )
    return with_members(found, structure, members)


def with_members(outer: Model, structure: Structure, members: Sequence[Model]) -> Model:
    """Give a view its structure, and what it inherits from members that take its table as it is."""
    outer = replace(
        outer,
        structure=structure,
        absent_is_missing=all(member.absent_is_missing for member in members),
        missing_codes=_shared_missing_codes(members),
        trained_with_offset=any(member.trained_with_offset for member in members),
        precision=max(outer.precision, *(member.precision for member in members)),
        foreign=any(member.foreign for member in members) or getattr(structure, "foreign", False),
    )
    for member in members:
        if member.categorical or member.levels is not dict:
            n_columns = outer.n_columns or member.n_columns or 0
            outer = inherit_levels(outer, member, {j: j for j in range(n_columns)})
    return outer


def _shared_missing_codes(members: Sequence[Model]) -> dict[int, float]:
    """Those of the columns in which all members that read the column take the same number for missing."""
    codes = {j: code for member in members for j, code in member.missing_codes.items()}
    for member in members if codes else ():
        reached = reached_columns(member, max(codes, default=0) + 1)
        codes = {
            j: code for j, code in codes.items() if j not in reached or member.missing_codes.get(j) == code
        }
    return codes


def _predict_combined(structure: Combined, table: Any) -> np.ndarray:
    # The user's own code gets a copy, or it could change what the next member sees.
    responses = [m.response(deepcopy(table) if m.foreign else table) for m in structure.members]
    if structure.passthrough is not None:
        columns = [passthrough_columns(table)]
        responses = columns + responses if structure.passthrough == "before" else responses + columns
    if callable(structure.function):
        return structure.function(*responses)
    return structure.function.response(final_table(structure, responses, table))


def passthrough_columns(table: Any) -> np.ndarray:
    """(columns, rows), as a wrapper passes them through: missing values stay."""
    if sparse.issparse(table) and table.shape[1] > _MOST_DENSE_COLUMNS:
        raise Unreadable(f"it passes on a sparse table of over {_MOST_DENSE_COLUMNS} columns")
    try:
        return np.array(np.asarray(table.toarray() if sparse.issparse(table) else table, np.float64).T)
    except (TypeError, ValueError) as error:
        raise Unreadable("it passes on columns that are not numbers") from error


def final_table(structure: Combined, responses: Sequence[np.ndarray], table: Any) -> Any:
    """The input of a final model. If a sparse table is passed through, all zeros are absent entries."""
    joined = np.vstack(responses).T
    return sparse.csr_matrix(joined) if structure.passthrough and sparse.issparse(table) else joined


def with_every_class(classifier: Model) -> Model:
    """Add the negative class to the outputs of a binary classifier."""
    classes = classifier.classes
    if classes is None or len(classes) != 2 or classifier.outputs == classes:
        return classifier
    found = combined(classifier.name, Combined((classifier,), combiners.both_classes, affine=True))
    return replace(found, quantity=classifier.quantity, outputs=classes, classes=classes)
