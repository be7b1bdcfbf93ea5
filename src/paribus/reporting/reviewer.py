"""What every part of a review works with: one study, and as many of its rows as there is time for."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from math import prod
from typing import TypeVar

from paribus.data.axes import Axis
from paribus.diagnostics.strata import FEWEST_ROWS
from paribus.methods.axes import build_axes
from paribus.methods.dependence import sweep_of
from paribus.methods.replicates import count_replicates
from paribus.methods.stratified import StratifiedRows, count_scans, most_held
from paribus.methods.study import Study
from paribus.reporting.axes import Axes
from paribus.reporting.budget import Budget, Work
from paribus.reporting.review import COARSE_POINTS, MOST_OUTPUTS, MOST_SEARCHED, Review, Sizes
from paribus.reporting.subject import Subject

Value = TypeVar("Value")

_FAIR_SAMPLE = 100  # rows; a grid is made coarser before a curve gets fewer


def rows_to_hold(subject: Subject, budget: Budget) -> int:
    """Time the model, and say how many rows can be predicted for the observed values."""
    study = subject.study
    engine, _ = study.start()
    requests = {f.name: (f,) for f in subject.features.values() if f not in study.catalogue.identifiers}
    if not engine.is_fast or not requests:
        budget.measure_calls(engine.predict, study.context)
    elif budget.must_measure(study.rows.n_rows):
        sweeps = [sweep_of(some) for some in build_axes(study, requests, COARSE_POINTS, None).values()]
        budget.measure_passes(
            lambda count: engine.sums(study.rows.draw(count, study.seed), sweeps),
            study.rows.n_rows,
            n_features=len(requests),
            copies=1 + count_replicates(study) / 2,
        )
    work = Work(share=0.15, predictions=3, least=200, essential=True, cheap=True)
    held = budget.rows_for(work, most_held(study))
    if not subject.has_y:
        return held
    n_outputs = min(len(subject.provenance.outputs), MOST_OUTPUTS)
    return budget.rows_to_search(count_scans(min(len(requests), MOST_SEARCHED)) * n_outputs, held)


class Reviewer:
    """Holds a `review` while the parts fill it in. For a challenger, `champion` is the review to match."""

    def __init__(self, subject: Subject, budget: Budget, held: int, champion: Review | None = None) -> None:
        self.subject, self.budget, self.champion = subject, budget, champion
        self.include_rows = subject.request.include_rows
        rows = StratifiedRows(subject.study, fewest=1 if self.include_rows else FEWEST_ROWS, most_rows=held)
        self.axes = Axes(subject, rows)
        self.review = Review(subject=subject, rows=rows, axes=self.axes, time_budget=budget.whole)
        if held < most_held(subject.study):
            self.review.sampled["the observed values and the distributions"] = held
        self.sizes = Sizes.of(len(self.review.outputs))
        self.study = replace(subject.study, grouping=None)
        self.grouped = self.study if champion else replace(subject.study, grouping=rows.grouping)

    @cached_property
    def drawable(self) -> list[Hashable]:
        return [name for name in self.subject.features if self.axes.can_draw(name)]

    @cached_property
    def link_study(self) -> Study:
        """For SHAP and the interactions, which prefer the link scale and draw no band from other fits."""
        study, model = self.study.on_scale(self.subject.request.scale), self.study.model
        return study if model.replicates is None else study.of_model(replace(model, replicates=None))

    def within_budget(
        self,
        part: str,
        work: Work,
        study: Study,
        compute: Callable[[Study], Value],
        most: int | None = None,
    ) -> Value | None:
        """A method's result on as many rows as there is time for, up to `most`; or None."""
        most = min(most or study.rows.n_rows, study.rows.n_rows)
        rows = self.budget.rows_for(work, most)
        if not rows:
            if part not in self.review.omitted:
                self.review.omitted.append(part)
            return None
        if rows < most:
            self.review.sampled[part] = min(rows, self.review.sampled.get(part, rows))
        return self.budget.timed(compute, study.sampled(rows))[0]

    def affordable_axes(
        self, requests: Mapping[Hashable, Sequence[Hashable]], points: int, work: Work
    ) -> tuple[dict[Hashable, tuple[Axis, ...]], Work]:
        """Grids of this many points, or fewer if that leaves time for too few rows; and what they cost."""
        for_pair = any(len(names) > 1 for names in requests.values())
        distinct = dict.fromkeys(name for names in requests.values() for name in names)
        for count in (points, points // 2, points // 4):
            made = {name: self._axis(name, max(count, 5), for_pair) for name in distinct}
            axes = {key: tuple(made[name] for name in names) for key, names in requests.items()}
            cells = sum(prod(map(len, some)) for some in axes.values())
            costed = replace(work, predictions=work.predictions * cells)
            if self.budget.affords(costed, min(_FAIR_SAMPLE, self.study.rows.n_rows)):
                break
            self.review.coarse = True
        return axes, costed

    def _axis(self, name: Hashable, count: int, for_pair: bool) -> Axis:
        if self.champion is not None and name in self.champion.curves:
            return self.axes.at(name, self.champion.curves[name].axes[0].column)
        return self.axes.curve(name, count, for_pair=for_pair)
