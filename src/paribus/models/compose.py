"""Making views out of views: another link, a step in front, or a function behind."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from paribus.data.schema import KnownLevels
from paribus.models import row_functions
from paribus.models.dependencies import Dependencies
from paribus.models.forest import Unreadable
from paribus.models.links import IDENTITY, Link
from paribus.models.model import Model, Predict
from paribus.models.predictions import Checked
from paribus.models.structure import Averaged, Combined, Opaque, Prepared, Step, Structure, TwoScales

_MOST_DENSE_COLUMNS = 512


def in_turn(functions: Sequence[Callable[[Any], Any]], value: Any) -> Any:
    for function in functions:
        value = function(value)
    return value


def at_core(model: Model, change: Callable[[Model], Model]) -> Model:
    """Change a model, and alike the models behind each of its steps, which must keep its outputs and link."""
    if isinstance(model.structure, Prepared):
        inner = at_core(model.structure.inner, change)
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
        response = Checked(partial(in_turn, [margin, link, np.transpose]))
        return replace(part, response=response, margin=margin, link=link, structure=structure)

    return at_core(model, change)


def on_link_scale(model: Model) -> Model:
    """A model whose response is this one's margins."""
    return replace(relinked(model, IDENTITY), quantity="score", decide=None)


def is_identity(link: Link | None) -> bool:
    return link is not None and link.kind == "identity" and link.factor == 1


def prefixed(step: Step, dependencies: Dependencies | None, inner: Model) -> Model:
    """A model behind a step. It knows nothing yet of the columns that the step takes."""
    before = [deepcopy, step.transform] if step.foreign else [step.transform]

    def after_step(predict: Predict) -> Predict:
        return partial(_after, step.name, partial(in_turn, before), inner.n_columns, predict)

    return replace(
        inner,
        response=after_step(inner.response),
        margin=inner.margin and after_step(inner.margin),
        name_outputs=inner.name_outputs and partial(in_turn, [*before, inner.name_outputs]),
        structure=Prepared(step, dependencies, inner),
        columns=None,
        n_columns=None,
        spell=None,
        categorical=frozenset(),
        levels=dict,
        may_know=None,
        # A step that mixes columns takes an absent entry for zero, whatever the model behind it does.
        absent_is_missing=inner.absent_is_missing and dependencies is not None and dependencies.column_wise,
        missing_code=None,
        thread_safe=inner.thread_safe and not step.foreign,
        foreign=inner.foreign or step.foreign,
        replicates=None,
    )


def _with_shape(table: Any) -> Any:
    return table if hasattr(table, "shape") else np.asarray(table)


def _after(
    name: str, transform: Callable[[Any], Any], n_columns: int | None, predict: Predict, table: Any
) -> np.ndarray:
    transformed = same_rows(name, table.shape[0], transform(table))
    if transformed.shape[1:] not in ((), (n_columns,)) and n_columns is not None:
        raise ValueError(
            f"The step {name} gave {transformed.shape[1]} columns, and the model behind it takes "
            f"{n_columns}. Its columns must not depend on the rows: fix them when fitting."
        )
    return predict(transformed)


def same_rows(name: str, n_rows: int, transformed: Any) -> Any:
    """A step's output, if it has a row for each that it was given."""
    transformed = _with_shape(transformed)
    if transformed.shape[:1] != (n_rows,):
        raise ValueError(
            f"The step {name} turned {n_rows} rows into a table of shape {transformed.shape}. It must keep "
            "every row: drop or add rows in X beforehand, and leave that step out."
        )
    return transformed


class Layout:
    """The column names of a step's first output, which all later ones must have."""

    def __init__(self) -> None:
        self._names: Sequence[Hashable] | None = None

    def check(self, step_name: str, names: Sequence[Hashable]) -> None:
        if self._names is None:
            self._names = names
        if names != self._names:
            raise ValueError(
                f"The step {step_name} changes its columns from one call to another: "
                f"{list(self._names)[:12]}, and then {list(names)[:12]}. Fix them when fitting."
            )


def passing_through(whole: Model, inner: Model, sources: Mapping[int, int]) -> Model:
    """Add what `inner` knows of the columns that reach it unchanged, from their positions in `whole`."""
    return replace(
        whole,
        categorical=whole.categorical | {sources[j] for j in inner.categorical if j in sources},
        levels=partial(_levels_through, whole.levels, inner.levels, sources),
        may_know=whole.may_know or (inner.may_know and partial(_may_know_through, inner.may_know, sources)),
    )


def _may_know_through(
    may_know: Callable[[int, Sequence[Hashable]], bool],
    sources: Mapping[int, int],
    position: int,
    levels: Sequence[Hashable],
) -> bool:
    return all(may_know(j, levels) for j, source in sources.items() if source == position)


def _levels_through(
    own: KnownLevels, inner: KnownLevels, sources: Mapping[int, int]
) -> dict[int, tuple[Hashable, ...]]:
    return {sources[j]: levels for j, levels in inner().items() if j in sources} | dict(own())


def on_columns(model: Model, positions: Sequence[int], select: Callable[[Any], Any]) -> Model:
    """A model that is given just these columns of a wider table."""
    found = prefixed(Step("column selection", select), Dependencies.one_each(positions), model)
    return passing_through(replace(found, missing_code=model.missing_code), model, dict(enumerate(positions)))


def with_parts(whole: Model, structure: Structure, members: Sequence[Model]) -> Model:
    """Give a view its structure, with what follows from the members, which take its table as it is."""
    whole = replace(
        whole,
        structure=structure,
        absent_is_missing=all(member.absent_is_missing for member in members),
        missing_code=shared([member.missing_code for member in members]),
        trained_with_offset=any(member.trained_with_offset for member in members),
        precision=max(whole.precision, *(member.precision for member in members)),
        foreign=any(member.foreign for member in members) or getattr(structure, "foreign", False),
    )
    for member in members:
        if member.categorical or member.levels is not dict:
            n_columns = whole.n_columns or member.n_columns or 0
            whole = passing_through(whole, member, {j: j for j in range(n_columns)})
    return whole


def shared(values: Sequence[Any]) -> Any:
    """The value that all have, or None."""
    return values[0] if all(value == values[0] for value in values) else None


def combined(name: str, structure: Combined, link: Link | None = None) -> Model:
    """The view of a function of models that has no `predict` of its own. With a link, it gives margins."""
    members = structure.members
    values = partial(_of_members, structure)
    whole = Model(
        name,
        values if link is None else partial(in_turn, [values, link]),
        margin=None if link is None else values,
        link=link or IDENTITY,
        columns=members[0].columns,
        n_columns=members[0].n_columns,
        spell=members[0].spell,
        thread_safe=not structure.foreign and all(member.thread_safe for member in members),
    )
    return with_parts(whole, structure, members)


def _of_members(structure: Combined, table: Any) -> np.ndarray:
    # The user's own code gets a copy, or it could change what the next member sees.
    responses = [m.response(deepcopy(table) if m.foreign else table) for m in structure.members]
    if structure.passthrough is not None:
        columns = [own_columns(table)]
        responses = columns + responses if structure.passthrough == "before" else responses + columns
    if callable(structure.function):
        return structure.function(*responses)
    return structure.function.response(final_table(structure, responses, table))


def own_columns(table: Any) -> np.ndarray:
    """(columns, rows), as a wrapper passes them through: missing values stay."""
    if sparse.issparse(table) and table.shape[1] > _MOST_DENSE_COLUMNS:
        raise Unreadable(f"it passes on a sparse table of over {_MOST_DENSE_COLUMNS} columns")
    try:
        return np.array(np.asarray(table.toarray() if sparse.issparse(table) else table, np.float64).T)
    except (TypeError, ValueError) as error:
        raise Unreadable("it passes on columns that are not numbers") from error


def final_table(structure: Combined, responses: Sequence[np.ndarray], given: Any) -> Any:
    """The table of a function that is a model. Joined to sparse columns, its zeros are absent."""
    joined = np.vstack(responses).T
    return sparse.csr_matrix(joined) if structure.passthrough and sparse.issparse(given) else joined


def mean_of(members: Sequence[Model], weights: Any = None) -> Combined:
    shares = np.ones(len(members)) if weights is None else np.asarray(weights, float)
    return Combined(tuple(members), partial(row_functions.weighted_sum, shares / shares.sum()), affine=True)


def side_by_side(members: Sequence[Model]) -> Combined:
    return Combined(tuple(members), row_functions.stack, affine=True)


def with_every_class(classifier: Model) -> Model:
    """Its outputs, with that of the negative class too where it has two."""
    if classifier.classes is None or len(classifier.classes) != 2 or classifier.outputs == classifier.classes:
        return classifier
    found = combined(classifier.name, Combined((classifier,), row_functions.both_classes, affine=True))
    classes = classifier.classes
    return replace(found, quantity=classifier.quantity, outputs=classes, classes=classes)


def as_labels(classifier: Model, labels: Model) -> Model:
    """Add a structure to `labels`, the view of a classifier's own `predict`, if its rule is known."""
    if classifier.decide is None or classifier.classes is None or labels.outputs is None:
        return labels
    shown = np.array([classifier.classes.index(label) for label in labels.outputs])
    decide = partial(row_functions.indicators, classifier.decide, shown)
    return with_parts(labels, Combined((classifier,), decide, jumps=True), [classifier])


def is_opaque(model: Model) -> bool:
    return isinstance(model.structure, Opaque)
