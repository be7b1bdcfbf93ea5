"""The view of a pipeline: its final estimator, behind as few `Prepared` parts as its steps allow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import narwhals as nw

from paribus import models
from paribus.data.tables import as_table
from paribus.models import compose, opaque
from paribus.models.model import Model
from paribus.models.sklearn.pipelines.folding import fold_steps
from paribus.models.sklearn.pipelines.sklearn_steps import flatten, is_pipeline, read_step, steps_of
from paribus.models.sklearn.pipelines.step_info import StepInfo
from paribus.models.structure import Step, reached_columns

_Stage = tuple[list[Any], StepInfo]  # consecutive steps that an engine runs as one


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
    for stage, info in reversed(_stages(steps)):
        found = _behind(stage, info, found)
    return replace(found, name=name)


def _stages(steps: Sequence[Any]) -> list[_Stage]:
    """Group neighbours that are all column-wise, or all of unknown dependencies."""
    stages: list[_Stage] = []
    width = None
    for step in steps:
        info = read_step(step, width)
        width = info.n_outputs
        if stages and _joins_last(stages, info):
            earlier, so_far = stages.pop()
            stages.append(([*earlier, step], so_far.then(info)))
        else:
            stages.append(([step], info))
    return stages


def _joins_last(stages: Sequence[_Stage], info: StepInfo) -> bool:
    last = stages[-1][1]
    if last.dependencies is None:
        return info.dependencies is None
    # Behind a step that mixes columns, a ColumnTransformer runs at each point. It stays a stage of its own,
    # so that only the branches whose columns changed need run.
    keeps_branches = len(stages) > 1 and bool(last.branches or info.branches)
    return last.column_wise and info.column_wise and not keeps_branches


def _behind(steps: Sequence[Any], info: StepInfo, inner: Model) -> Model:
    if info.n_outputs is not None and inner.n_columns not in (None, info.n_outputs):
        info = StepInfo(None, foreign=True)  # the step does not work as its reader expects
    name = ", ".join(type(step).__name__ for step in steps)
    transforms = [step.transform for step in steps]
    if info.dependencies is None and inner.columns is not None:
        transforms.append(_MatchByName(inner, compose.ColumnCheck(name)))
    step = Step(name, compose.pipe(*transforms), info.foreign, info.branches, transformers=tuple(steps))
    listed = {j: levels for j, levels in info.encoded.items() if levels is not None}
    found = replace(
        opaque.with_columns(compose.prefixed(step, info.dependencies, inner), steps[0]),
        categorical=frozenset(info.encoded),
        levels=partial(opaque.present_levels, listed),
        missing_codes=_missing_codes(info, inner),
    )
    return compose.inherit_levels(found, inner, info.intact)


def _missing_codes(info: StepInfo, inner: Model) -> dict[int, float]:
    """A column has the model's code for missing if it reaches the model only as it is."""
    if info.dependencies is None or not inner.missing_codes:
        return {}
    of_copies = {j: inner.missing_codes.get(j) for j in info.intact if j not in info.imputed}
    codes = {}
    for source in set(info.intact.values()):
        outputs, _ = info.dependencies.derived([source])
        if (code := compose.shared([of_copies.get(j) for j in outputs.tolist()])) is not None:
            codes[source] = code
    return codes


@dataclass(frozen=True, eq=False)
class _MatchByName:
    """Matches a step's output to the model behind it. The user's step may pass on whatever columns X has."""

    inner: Model
    check_columns: compose.ColumnCheck

    def __call__(self, output: Any) -> Any:
        if not nw.dependencies.is_into_dataframe(output):
            return output
        names, expected = tuple(as_table(output).names), self.inner.columns or ()
        self.check_columns(names)
        if names == expected:
            return output
        spelled = set(map(self.inner.spell, names) if self.inner.spell else names)
        absent = [j for j, name in enumerate(expected) if name not in spelled]
        if not reached_columns(self.inner, len(expected)).isdisjoint(absent):
            return output  # for the model to take by position, or to refuse
        if absent:  # a later step drops them
            filled = nw.from_native(output).with_columns(nw.lit(0.0).alias(str(expected[j])) for j in absent)
            output = filled.to_native()
        return compose.columns_for(self.inner, output)
