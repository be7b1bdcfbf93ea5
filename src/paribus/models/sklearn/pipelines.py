"""The view of a pipeline: its steps, in as few parts as their dependencies allow, before its last."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import narwhals as nw

from paribus import models
from paribus.data.tables import as_table
from paribus.models import compose, opaque
from paribus.models.composed import columns_for
from paribus.models.model import Model
from paribus.models.sklearn.folding import fold_steps
from paribus.models.sklearn.steps import Reading, flatten, is_pipeline, read_step, steps_of
from paribus.models.structure import Step, reached_columns


def view(pipeline: Any) -> Model:
    *before, last = steps_of(pipeline)
    while is_pipeline(last):
        *inner, last = steps_of(last)
        before += inner
    if last is None or isinstance(last, str):
        raise TypeError(f"model is a Pipeline that ends in {last!r}. Its last step must be an estimator.")
    steps, found = flatten(before), models.view(last)
    name = f"Pipeline({', '.join([*(type(step).__name__ for step in steps), found.name])})"
    steps, found = fold_steps(steps, found)
    for stage, reading in reversed(_stages(steps)):
        found = _behind(stage, reading, found)
    return replace(found, name=name)


def _stages(steps: Sequence[Any]) -> list[tuple[list[Any], Reading]]:
    """Runs of steps that an engine treats as one: those that keep columns apart, or those that may not."""
    stages: list[tuple[list[Any], Reading]] = []
    width = None
    for step in steps:
        reading = read_step(step, width)
        width = None if reading.dependencies is None else len(reading.dependencies)
        if stages and _joins(stages, reading):
            earlier, so_far = stages.pop()
            stages.append(([*earlier, step], so_far.then(reading)))
        else:
            stages.append(([step], reading))
    return stages


def _joins(stages: Sequence[tuple[list[Any], Reading]], reading: Reading) -> bool:
    last = stages[-1][1]
    if last.dependencies is None:
        return reading.dependencies is None
    # Behind a step that mixes, columns change by row, and only a step on its own can run just their branches.
    keeps_branches = len(stages) > 1 and bool(last.branches or reading.branches)
    return last.column_wise and reading.column_wise and not keeps_branches


@dataclass(frozen=True, eq=False)
class _ByName:
    """Matches a step's output to the model behind it, as X is: the user's step passes on whatever X has."""

    step_name: str
    inner: Model
    layout: compose.Layout = field(default_factory=compose.Layout)

    def __call__(self, output: Any) -> Any:
        if not nw.dependencies.is_into_dataframe(output):
            return output
        names, expected = tuple(as_table(output).names), self.inner.columns or ()
        self.layout.check(self.step_name, names)
        if names == expected:
            return output
        spelled = set(map(self.inner.spell, names) if self.inner.spell else names)
        absent = [j for j, name in enumerate(expected) if name not in spelled]
        if not reached_columns(self.inner, len(expected)).isdisjoint(absent):
            return output  # for the model to take by position, or to refuse
        if absent:  # a later step drops them
            filled = nw.from_native(output).with_columns(nw.lit(0.0).alias(str(expected[j])) for j in absent)
            output = filled.to_native()
        return columns_for(self.inner, output)


def _passes_numbers_on(reading: Reading) -> bool:
    """Whether every column of numbers reaches the model as it is, so that X has its code for missing."""
    if reading.dependencies is None or reading.fills_gaps:
        return False
    text = {j for j, levels in reading.encoded.items() if levels is not None and isinstance(levels[0], str)}
    pairs = zip(reading.dependencies.outputs.tolist(), reading.dependencies.sources.tolist(), strict=True)
    return all(output in reading.intact or source in text for output, source in pairs)


def _behind(steps: Sequence[Any], reading: Reading, inner: Model) -> Model:
    if reading.dependencies is not None and inner.n_columns not in (None, len(reading.dependencies)):
        reading = Reading(None, foreign=True)  # a step has changed since this was written
    name = ", ".join(type(step).__name__ for step in steps)
    transforms = [step.transform for step in steps]
    if reading.dependencies is None and inner.columns is not None:
        transforms.append(_ByName(name, inner))
    transform = partial(compose.in_turn, transforms)
    step = Step(name, transform, reading.foreign, reading.branches, transformers=tuple(steps))
    found = compose.prefixed(step, reading.dependencies, inner)
    listed = {j: levels for j, levels in reading.encoded.items() if levels is not None}
    found = replace(
        opaque.with_columns(found, steps[0]),
        categorical=frozenset(reading.encoded),
        levels=partial(opaque.present_levels, listed),
    )
    if _passes_numbers_on(reading):
        found = replace(found, missing_code=inner.missing_code)
    return compose.passing_through(found, inner, reading.intact)
