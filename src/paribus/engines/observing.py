"""Running a step on edited rows, and predicting from the outputs that are observed to change."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any, Literal

import numpy as np

from paribus.data.axes import Setting
from paribus.data.columns import Column
from paribus.data.rows import Block
from paribus.data.tables import Table, as_table
from paribus.data.tables.differences import changed_columns
from paribus.engines.base import WORKING_CELLS, Engine
from paribus.engines.sweeps import Swap, Sweep, at_points, shape_of, size_of
from paribus.models.compose import ColumnCheck, check_rows
from paribus.models.structure import Branch, Step
from paribus.runtime.progress import progress

Reduction = Literal["sums", "curves"]
# Beyond this many changed columns, predicting anew is quicker than swapping them in.
_MOST_SWAPPED = 32


@dataclass(eq=False)
class Observer:
    """Compares a step's output on edited rows with that on the rows as they are. Nothing is assumed of it."""

    step: Step
    table: Table
    absent_is_missing: bool  # for the model behind the step
    check_columns: ColumnCheck  # shared by an engine's observers
    # For each branch that has run: its input and its output, with the rows as they are.
    _branch_tables: dict[Branch, tuple[Table, Table]] = field(default_factory=dict)

    def transform(self, native: Any) -> Table:
        transformed = check_rows(self.step.name, native.shape[0], self.step.transform(native))
        argument = f"The output of {self.step.name}"
        table = as_table(transformed, absent_is_missing=self.absent_is_missing, argument=argument)
        self.check_columns(table.names)  # an engine takes columns by position
        return table

    @cached_property
    def _rows(self) -> np.ndarray:
        return np.arange(len(self.table))

    @cached_property
    def unchanged(self) -> Table:
        """The output for the rows as they are."""
        if not self.step.foreign:
            return self.transform(self.table.native)
        # Copies both ways: the user's step may write to its input, or return a buffer that it reuses.
        return self.transform(self.table.edited(self._rows, {})).take(self._rows)

    @cached_property
    def reads_labels(self) -> bool:
        """Whether any row's output changes when it is given the previous row's index label."""
        frame = self.table.edited(self._rows, {})
        frame.index = frame.index[np.roll(self._rows, 1)]
        before, after = self.unchanged, self.transform(frame)
        positions = range(len(before.names))
        return not np.array_equal(before.fingerprints(positions), after.fingerprints(positions))

    def outcome(self, columns: Mapping[int, Column]) -> Setting | Table:
        """The outputs that change when these columns are put in, or failing that the whole output.

        The setting has a point for each row, or just one if every changed output is the same in all rows.
        """
        if self.step.changes is not None:
            return _as_setting(self.step.changes(self.table.native, columns))
        reached = [branch for branch in self.step.branches if not columns.keys().isdisjoint(branch.inputs)]
        if len(reached) < len(self.step.branches):
            changes = [self._of_branch(branch, columns) for branch in reached]
            if None not in changes:
                return _as_setting({j: column for some in changes for j, column in (some or {}).items()})
        after = self.transform(self.table.edited(self._rows, columns))
        changed = changed_columns(self.unchanged, after)
        if changed is None or len(changed) > _MOST_SWAPPED:
            return after
        setting = _as_setting(_copies(after, changed))
        return after if setting.size > 1 and 2 * len(changed) > len(after.names) else setting

    def _of_branch(self, branch: Branch, columns: Mapping[int, Column]) -> dict[int, Column] | None:
        """The changed outputs of one branch; None if the whole step must run."""

        def run(inputs: Table, edits: Mapping[int, Column]) -> Table:
            transformed = branch.transform(inputs.edited(self._rows, edits))
            return as_table(check_rows(self.step.name, len(inputs), transformed))

        if branch not in self._branch_tables:
            inputs = self.table.select(branch.inputs)
            self._branch_tables[branch] = inputs, run(inputs, {}).take(self._rows)
        inputs, before = self._branch_tables[branch]
        after = run(inputs, {k: columns[j] for k, j in enumerate(branch.inputs) if j in columns})
        changed = changed_columns(before, after)
        if changed is None or len(changed) > _MOST_SWAPPED or len(after.names) != len(branch.outputs):
            return None
        return {branch.outputs[k]: column for k, column in _copies(after, changed).items()}


def predict_outcomes(
    inner: Engine, prepared: Block, outcomes: Iterable[tuple[int, Setting | Table]]
) -> Iterator[tuple[int, np.ndarray]]:
    """Each numbered outcome's (outputs, rows). Swaps are batched, to share work on unchanged rows."""
    waiting: dict[int, Swap] = {}
    held, in_order = 0, np.arange(len(prepared))
    for number, outcome in outcomes:
        if isinstance(outcome, Table):
            yield number, inner.predict(replace(prepared, table=outcome))
            continue
        waiting[number] = ((outcome, in_order if outcome.size > 1 else np.zeros_like(in_order)),)
        held += (len(outcome.positions) + 1) * len(prepared)
        if held > WORKING_CELLS:
            yield from zip(waiting, inner.swapped(prepared, list(waiting.values())), strict=True)
            waiting, held = {}, 0
    if waiting:
        yield from zip(waiting, inner.swapped(prepared, list(waiting.values())), strict=True)


def observed_sweep(
    inner: Engine, reduction: Reduction, prepared: Block, observer: Observer, sweep: Sweep
) -> np.ndarray:
    """The sums or curves of a sweep, by running the step at each point."""
    # The points at which all rows get the same values, which the inner engine can sweep. They are keyed
    # by the positions of the outputs that change.
    uniform: dict[tuple[int, ...], dict[int, Setting]] = {}

    def by_row() -> Iterator[tuple[int, Setting | Table]]:
        for number in progress(range(size_of(sweep))):
            outcome = observer.outcome(at_points(sweep, np.full(len(prepared), number)))
            if isinstance(outcome, Setting) and outcome.size == 1:
                uniform.setdefault(outcome.positions, {})[number] = outcome
            else:
                yield number, outcome

    found = {
        number: prepared.weigh(values) if reduction == "sums" else values
        for number, values in predict_outcomes(inner, prepared, by_row())
    }
    if uniform:
        joined = [(_concatenated(list(points.values())),) for points in uniform.values()]
        swept = getattr(inner, reduction)(prepared, joined)
        for points, values in zip(uniform.values(), swept, strict=True):
            found |= zip(points, np.moveaxis(values, 2, 0), strict=True)
    values = np.moveaxis(np.array([found[number] for number in range(size_of(sweep))]), 0, 2)
    return values.reshape(*values.shape[:2], *shape_of(sweep))


def _concatenated(points: Sequence[Setting]) -> Setting:
    columns = zip(*(point.points for point in points), strict=True)
    return Setting(
        points[0].positions, tuple(reduce(Column.joined, column) for column in columns), len(points)
    )


def _copies(table: Table, positions: list[int]) -> dict[int, Column]:
    """The user's step may reuse its buffer."""
    columns = {position: table.read(position) for position in positions}
    return {position: column.holding(column.data.copy()) for position, column in columns.items()}


def _as_setting(columns: Mapping[int, Column]) -> Setting:
    points = tuple(columns.values())
    if all(map(_is_constant, points)):
        return Setting(tuple(columns), tuple(column.take(np.zeros(1, int)) for column in points), 1)
    return Setting(tuple(columns), points, len(points[0]))


def _is_constant(column: Column) -> bool:
    bits = column.data.view(f"u{column.data.itemsize}")
    return bool(bits[0] == bits[-1] and (bits == bits[0]).all())
