"""Running every method on one study, within the time budget."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from math import prod
from typing import TypeVar, cast

import numpy as np

from paribus.data import grids
from paribus.data.axes import Axis, Feature
from paribus.diagnostics.association import dependent_groups
from paribus.diagnostics.strata import FEWEST_ROWS, LevelStrata
from paribus.engines.base import Additive
from paribus.methods.ale import ale_effects
from paribus.methods.axes import build_axes
from paribus.methods.dependence import sweep_effects, sweep_of
from paribus.methods.importance import importance_of
from paribus.methods.interactions import interactions_of
from paribus.methods.misses import find_misses
from paribus.methods.monotonicity import monotonicity_of
from paribus.methods.observed import check_units
from paribus.methods.regions import regions_of
from paribus.methods.replicates import count_replicates
from paribus.methods.scoring import NoDefaultScore, default_scoring
from paribus.methods.shap import shap_of
from paribus.methods.stratified import StratifiedRows, most_held
from paribus.methods.study import Study
from paribus.methods.targets import check_outputs
from paribus.plots.build.choices import variation
from paribus.reporting.axes import Axes
from paribus.reporting.budget import Budget, Work
from paribus.reporting.comparison import compare
from paribus.reporting.observed import observe
from paribus.reporting.review import MOST_SEARCHED, Review, Reviews, notable_pairs, unrealistic_share
from paribus.reporting.shap_summary import summarise_shap
from paribus.reporting.sizes import Sizes
from paribus.reporting.subject import Subject
from paribus.results.effects import Effect
from paribus.results.regions import Regions
from paribus.runtime.progress import progress

Outcome = TypeVar("Outcome")

_CURVES = 40
_FOLLOWED_ROWS = 10_000  # for ICE's percentiles: a share of these is within a point of that of all rows
_FEWEST_FOLLOWED = 100  # or the outer percentiles would be the curves of a few rows
_BAND_DIGITS = 3
_SHUFFLED_ROWS = 50_000  # rows times shuffles; more would change no ranking
_MATCHED_ROWS, _MATCHED_FEATURES = 5_000, 10  # for conditional importance
_TOP = 5  # the features whose correlation calls for it
_NAMED_MEMBERS = 4  # of a group
_CORRELATED = 0.25  # the share of unrealistic rows behind a curve
_H_ROWS = 500
_SURFACE_ROWS = 10_000  # where each row's own surface must be computed
_DEEP_ROWS, _DEEP_BACKGROUND = 300, 200  # for the SHAP values of deep trees, which cost their product
_CHALLENGER_COST = 0.6  # of the champion's


def review_all(subjects: Sequence[Subject], budget: Budget) -> Reviews:
    """The champion in full, and of each challenger what is set beside it."""
    costs = [1, *[_CHALLENGER_COST] * (len(subjects) - 1)]
    budgets = [budget.part(cost / sum(costs)) for cost in costs]
    held = min(map(_rows_to_hold, subjects, budgets))
    reviewers = [Reviewer(subject, own, held) for subject, own in zip(subjects, budgets, strict=True)]
    champion = reviewers[0].review
    steps = [*reviewers[0].steps(), *(step for one in reviewers[1:] for step in one.steps(champion))]
    for step in progress(steps):
        step()
    return compare(champion, [reviewer.review for reviewer in reviewers[1:]])


def _rows_to_hold(subject: Subject, budget: Budget) -> int:
    """Time the model, and say how many rows can be predicted for the observed values."""
    study = subject.study
    engine, _ = study.start()
    features = [f for f in subject.features.values() if f not in study.catalogue.identifiers]
    if not engine.is_fast or not features:
        budget.measure_calls(engine.predict, study.context)
    elif budget.must_measure(study.rows.n_rows):
        axes = build_axes(study, {f.name: (f,) for f in features}, Sizes.COARSE_POINTS, None)
        sweeps = [sweep_of(some) for some in axes.values()]
        budget.measure_passes(
            lambda count: engine.sums(study.rows.draw(count, study.seed), sweeps),
            study.rows.n_rows,
            copies=1 + count_replicates(study) / 2,
        )
    return budget.rows_for(
        Work(0.15, predictions=3, calls=3, least=200, essential=True, cheap=True), most_held(study)
    )


class Reviewer:
    def __init__(self, subject: Subject, budget: Budget, held: int) -> None:
        self.subject, self.budget, self.request = subject, budget, subject.request
        rows = StratifiedRows(
            subject.study, fewest=1 if self.request.include_rows else FEWEST_ROWS, most_rows=held
        )
        self.axes = Axes(subject, rows)
        self.review = Review(subject=subject, rows=rows, axes=self.axes, time_budget=budget.whole)
        if held < most_held(subject.study):
            self.review.sampled["the observed values and the distributions"] = held
        self.study = replace(subject.study, grouping=None)
        self.grouped = replace(subject.study, grouping=rows.grouping)
        self.sizes = Sizes.of(len(self.review.outputs))
        self.champion: Review | None = None

    def steps(self, champion: Review | None = None) -> list[Callable[[], None]]:
        """Each fills in part of the review, from the parts before it."""
        self.champion = champion
        if self.review.is_withheld:
            return []
        steps = [self._monotonicity, self._permutation, self._curves, self._misses]
        if champion is None:
            steps += [
                self._correlated,
                self._shap,
                self._ale,
                self._interactions,
                self._surfaces,
                self._regions,
            ]
        return steps

    @cached_property
    def drawable(self) -> list[Hashable]:
        return [name for name in self.subject.features if self.axes.can_draw(name)]

    @cached_property
    def link_study(self) -> Study:
        """For SHAP and the interactions, which prefer the link scale and draw no band from other fits."""
        study, model = self.study.on_scale(self.request.scale), self.study.model
        return study if model.replicates is None else study.of_model(replace(model, replicates=None))

    def _within_budget(
        self,
        part: str,
        work: Work,
        study: Study,
        compute: Callable[[Study], Outcome],
        most: int | None = None,
    ) -> Outcome | None:
        """A method's result on as many rows as there is time for, or None."""
        most = min(most or study.rows.n_rows, study.rows.n_rows)
        rows = self.budget.rows_for(work, most)
        if not rows:
            self.review.omitted += [] if part in self.review.omitted else [part]
            return None
        if rows < most:
            self.review.sampled[part] = min(rows, self.review.sampled.get(part, rows))
        return self.budget.timed(compute, study.sampled(rows))[0]

    def _affordable_axes(
        self, requests: Mapping[Hashable, Sequence[Hashable]], counts: Sequence[int], work: Work
    ) -> tuple[dict[Hashable, tuple[Axis, ...]], Work]:
        """The finest of these grids that leaves time for a fair number of rows, and what it costs."""
        for_pair = any(len(names) > 1 for names in requests.values())
        for count in counts:
            distinct = dict.fromkeys(name for names in requests.values() for name in names)
            made = {name: self._axis(name, count, for_pair) for name in distinct}
            axes = {key: tuple(made[name] for name in names) for key, names in requests.items()}
            cells = sum(prod(map(len, some)) for some in axes.values())
            costed = replace(work, predictions=work.predictions * cells)
            if self.budget.affords(costed, min(100, self.study.rows.n_rows)):
                break
            self.review.coarse = True
        return axes, costed

    def _axis(self, name: Hashable, count: int, for_pair: bool) -> Axis:
        if self.champion is not None and name in self.champion.curves:
            return self.axes.at(name, self.champion.curves[name].axes[0].column)
        return self.axes.curve(name, count, for_pair=for_pair)

    def _monotonicity(self) -> None:
        catalogue = self.study.catalogue
        directions = {
            key: sign
            for key, sign in (self.request.monotonic or {}).items()
            if not catalogue.feature(key, "monotonic", unused=True).unused
        }
        provenance = self.subject.provenance
        if directions and provenance.of_classes and len(provenance.outputs) > 2:
            raise ValueError(
                f"monotonic: the classes of {provenance.model} cannot all rise together. Test one of them"
                " with paribus.monotonicity(output=)."
            )
        if directions:
            work = Work(0.25, grids.CURVE_POINTS * 2 * len(directions), 4 * len(directions), essential=True)
            compute = partial(monotonicity_of, directions=directions)
            self.review.monotonicity = self._within_budget("monotonicity", work, self.study, compute)

    def _permutation(self) -> None:
        study, names = self.study.on_scale("response"), list(self.subject.features)
        if not self.subject.has_y or study.rows.n_rows < 2 or not names:
            return
        check_outputs(study, study.start()[0])
        try:
            scoring = default_scoring(study)
        except NoDefaultScore:
            self.review.remarks.append("No score of y suits this model, so importance is measured without y.")
            return
        for repeats in (int(np.clip(round(_SHUFFLED_ROWS / study.rows.n_rows), 1, 5)), 2):
            work = Work(0.2, repeats * len(names), repeats * len(names), least=50)
            if repeats <= 2 or self.budget.affords(work, min(200, study.rows.n_rows)):
                break
        compute = partial(importance_of, features=names, scoring=scoring, n_repeats=repeats)
        most = None if study.rows.in_memory else len(study.data.sample)
        self.review.permutation = self._within_budget("permutation importance", work, study, compute, most)

    def _curves(self) -> None:
        review, sizes = self.review, self.sizes
        if review.permutation is None and self.champion is None:
            self._explain()
        curves = {}
        if review.permutation is None and review.shap is None:
            curves = self._mean_curves(self.drawable, Sizes.COARSE_POINTS, share=0.15)
        review.importance = _rank(review, curves)
        names = [name for name in review.importance if name in self.drawable][: sizes.drawn]
        if self.champion is None:
            review.detailed = names[: sizes.detailed]
            rest = [name for name in names[sizes.detailed :] if name not in curves]
            curves |= self._mean_curves(rest, Sizes.COARSE_POINTS, share=0.2)
            curves |= self._detailed_curves(review.detailed)
        else:
            names += [name for name in self.champion.curves if name in self.drawable and name not in names]
            curves = self._mean_curves(names, sizes.points, share=0.7)
        review.curves = {name: curves[name] for name in names}

    def _mean_curves(
        self, names: Sequence[Hashable], points: int, share: float, *, follow_rows: bool = False
    ) -> dict[Hashable, Effect]:
        if not names:
            return {}
        work = Work(share, 1.5 if follow_rows else 1, 2 * len(names), essential=True)
        axes, work = self._affordable_axes({n: [n] for n in names}, (points, points // 2, points // 4), work)
        compute = partial(self._follow_rows if follow_rows else sweep_effects, axes=axes)
        study = self.grouped if self.champion is None else self.study
        effects = self._within_budget("partial dependence", work, study, compute)
        return {name: self._without_rows(effect) for name, effect in (effects or {}).items()}

    def _detailed_curves(self, names: Sequence[Hashable]) -> dict[Hashable, Effect]:
        return self._mean_curves(names, self.sizes.points, share=0.3, follow_rows=True)

    def _follow_rows(
        self, study: Study, axes: Mapping[Hashable, tuple[Axis, ...]]
    ) -> Mapping[Hashable, Effect]:
        """The mean of all the study's rows, with the percentiles, and perhaps some curves, of a sample."""
        curves = _CURVES if self.request.include_rows else 0
        enough = bool(curves) or min(study.rows.n_rows, len(self.review.rows.block)) >= _FEWEST_FOLLOWED
        if curves or study.rows.n_rows <= _FOLLOWED_ROWS or not enough:
            return sweep_effects(study, axes, curves=curves, row_percentiles=enough)
        some = study.sampled(_FOLLOWED_ROWS).rows
        plain = replace(
            study, data=some, rows=some, grouping=None, model=replace(study.model, replicates=None)
        )
        followed = sweep_effects(plain, axes, row_percentiles=True, started=study.start())
        return {
            name: replace(effect, method="ICE", percentiles=followed[name].percentiles)
            for name, effect in sweep_effects(study, axes).items()
        }

    def _without_rows(self, effect: Effect) -> Effect:
        """A small group of a sample is as good as one row, and a percentile to many digits is one row's."""
        if self.request.include_rows:
            return effect
        groups = {label: group for label, group in effect.groups.items() if group.n_rows >= FEWEST_ROWS}
        bands = effect.percentiles
        if bands is not None and (size := np.abs(bands.centred).max()) > 0:
            bands = replace(bands, centred=bands.centred.round(_BAND_DIGITS - int(np.ceil(np.log10(size)))))
        return replace(effect, groups=groups, percentiles=bands)

    def _misses(self) -> None:
        review, model = self.review, self.study.model
        if not self.subject.has_y:
            return
        if reason := _why_not_comparable(self.study):
            review.remarks.append(
                f"{model.name} gives {reason}, so its predictions were not compared with y."
            )
            return
        check_units(self.study)
        features = [self.subject.features[name] for name in review.curves]
        columns = [review.rows.column(feature) for feature in features[:MOST_SEARCHED]]
        review.misses = self.budget.timed(
            partial(find_misses, review.rows, outputs=len(review.outputs)), columns
        )[0]
        compute = partial(
            observe,
            features=features,
            misses=review.misses,
            outputs=len(review.outputs),
            most_bins=self.sizes.bins,
            like=None if self.champion is None else self.champion.observed,
        )
        review.observed = self.budget.timed(compute, review.rows)[0]

    def _correlated(self) -> None:
        """Conditional and grouped importance, where the plain ranking may mislead."""
        review, plain = self.review, self.review.permutation
        if plain is None or len(self.subject.features) < 2:
            return
        top = review.detailed[:_TOP]
        context = review.curves[top[0]].context if top else None
        features = [self.subject.features[name] for name in self.drawable]
        groups = [] if context is None else dependent_groups(context, features)
        ranks = {name: rank for rank, name in enumerate(review.importance)}
        groups = [sorted(group, key=lambda feature: ranks[feature.name]) for group in groups]
        joint = {_joint_name(group): [one.name for one in group] for group in groups if group[0].name in top}
        if not joint and all(unrealistic_share(review.curves[name]) < _CORRELATED for name in top):
            return
        names = list(review.curves)[:_MATCHED_FEATURES]
        study = self.study.on_scale("response")
        work = Work(0.15, 2 * len(names), 2 * len(names), least=100)
        measure = partial(importance_of, scoring=plain.scoring, n_repeats=2)
        compute = partial(measure, features=names, conditional=True)
        review.conditional = self._within_budget(
            "conditional importance", work, study, compute, _MATCHED_ROWS
        )
        if joint:
            together = {name for members in joint.values() for name in members}
            entries = [*joint, *(name for name in names if name not in together)]
            compute = partial(measure, features=entries, groups=joint)
            review.grouped = self._within_budget("grouped importance", work, study, compute, _MATCHED_ROWS)

    def _explain(self) -> None:
        study = self.link_study
        players = [feature.positions for feature in study.catalogue.everything(unlisted=True)]
        width, most, total = len(players), self.sizes.explained, study.data.n_rows
        for orders in (16, 8, 4):
            work = Work(0.25, 2 * orders * width, 2 * orders * width, least=30)
            if self.budget.affords(work, min(300, study.rows.n_rows)):
                break
        # An estimate predicts its whole background, which must be no larger than the rest of its work.
        background = self.budget.rows_for(replace(work, predictions=10, essential=True), total)
        engine, _ = study.start()
        if engine.additive and cast(Additive, engine).shap_background_limit(players, most):
            most, background = min(most, _DEEP_ROWS), _DEEP_BACKGROUND
        compute = partial(shap_of, permutations=orders, background=background if background < total else None)
        self.review.shap = self._within_budget("SHAP", work, study, compute, most)

    def _shap(self) -> None:
        review = self.review
        if review.permutation is not None and review.detailed:
            self._explain()
        if review.shap is not None and not self.request.include_rows:
            names = [name for name in review.detailed if name in review.shap.feature_names]
            summaries = {name: summarise_shap(review.shap, name, self.axes) for name in names}
            review.shap_summaries = {name: one for name, one in summaries.items() if one is not None}

    def _ale(self) -> None:
        work = Work(0.2, 3 * len(self.review.detailed), 3 * len(self.review.detailed), least=100)
        rows = self.budget.rows_for(work, self.study.rows.n_rows)
        count = int(np.clip(rows // 25, 4, self.sizes.edges))
        edges = {name: self.axes.edges(name, count) for name in self.review.detailed}
        axes = {name: (axis,) for name, axis in edges.items() if axis is not None}
        effects = (
            self._within_budget("ALE", work, self.grouped, partial(ale_effects, axes=axes)) if axes else None
        )
        found = {}
        for name, effect in ({} if effects is None else effects).items():
            assert effects is not None
            effect = self._without_rows(effect)
            if not self.request.include_rows:  # its own notes give the shares of a few rows
                groups = effect.groups if self.axes.hides_rows(effect.axes[0]) else {}
                effect = replace(effect, provenance=effects.provenance, missing_share=0.0, groups=groups)
            found[name] = effect
        self.review.ale = found

    def _interactions(self) -> None:
        review, study = self.review, self.link_study
        names = list(review.detailed)
        if len(names) < 2:
            return
        cost = len(study.catalogue.everything(unlisted=True)) + min(len(names) * (len(names) - 1) // 2, 15)
        work = Work(0.45, cost, cost, least=30, power=2)
        most = None if study.start()[0].has_parts else _H_ROWS
        compute = partial(interactions_of, features=names)
        review.interactions = self._within_budget("interactions", work, study, compute, most)
        if review.interactions is not None:
            review.notable = notable_pairs(review.interactions, review.outputs)

    def _surfaces(self) -> None:
        review, study = self.review, self.link_study
        asked = [pair for pair in self.subject.pairs if all(name in self.drawable for name in pair)]
        pairs = [*review.notable[: self.sizes.surfaces], *asked]
        pairs = [pair for number, pair in enumerate(pairs) if not {pair, pair[::-1]} & set(pairs[:number])]
        if not pairs:
            return
        counts = [count for count in (40, 20, 10) if count <= self.sizes.pair_points]
        axes, work = self._affordable_axes(
            {pair: pair for pair in pairs}, counts, Work(0.5, 1, len(pairs), least=20)
        )
        most = None if study.start()[0].additive else _SURFACE_ROWS
        surfaces = self._within_budget("surfaces", work, study, partial(sweep_effects, axes=axes), most)
        review.surfaces = (
            {pair: self._in_shared_context(surfaces[pair]) for pair in pairs} if surfaces else {}
        )

    def _in_shared_context(self, effect: Effect) -> Effect:
        """What was learned of realistic rows for the curves then serves again."""
        return replace(effect, context=next(iter(self.review.curves.values()), effect).context)

    def _regions(self) -> None:
        """For each pair, a split on one of its features that changes the other's curve."""
        pairs = [pair for pair in self.review.notable if pair in self.review.surfaces][: self.sizes.regions]
        searched: dict[Hashable, Regions | None] = {}
        found = {}
        for number, pair in enumerate(pairs):
            for name, other in (pair, pair[::-1]):
                if name not in searched:
                    searched[name] = self._split(name, share=0.5 / (len(pairs) - number))
                result = searched[name]
                if result is not None and result.splits and result.splits[0].feature == other:
                    found[pair] = replace(result, effect=self._in_shared_context(result.effect))
                    break
        self.review.regions = found

    def _split(self, name: Hashable, share: float) -> Regions | None:
        counts = (min(50, self.sizes.points), Sizes.COARSE_POINTS)
        axes, work = self._affordable_axes({name: [name]}, counts, Work(share, 2, 3, least=50))
        compute = partial(regions_of, axis=axes[name][0], max_splits=1, search_scale=self.request.scale)
        result = self._within_budget("regions", work, self.link_study, compute)
        return result if result is None or self.request.include_rows or self._is_safe(result) else None

    def _is_safe(self, result: Regions) -> bool:
        """Whether its split leaves enough rows on each side, and names no rare level."""
        if not result.splits or result.splits[0].feature not in self.subject.features:
            return False
        split, strata = result.splits[0], self.axes.strata(result.splits[0].feature)
        if isinstance(strata, LevelStrata):
            common = strata.points.take(strata.named).values().tolist()
            if any(level not in common for level in split.levels or ()):
                return False
        return min(curve.n_rows for curve in result.curves.values()) >= FEWEST_ROWS


def _joint_name(group: Sequence[Feature]) -> str:
    labels = [feature.label for feature in group]
    if len(labels) > _NAMED_MEMBERS + 1:
        labels[_NAMED_MEMBERS:] = [f"{len(labels) - _NAMED_MEMBERS} more"]
    return " + ".join(labels)


def _why_not_comparable(study: Study) -> str:
    model = study.model
    if model.quantity in ("score", "share"):
        return f"{'scores' if model.quantity == 'score' else 'labels'} and no probabilities"
    if model.objective is not None and not model.objective.in_units_of_y:
        return f"a {model.objective.family}"
    return ""


def _rank(review: Review, curves: Mapping[Hashable, Effect]) -> dict[Hashable, np.ndarray]:
    names, shap = list(review.subject.features), review.shap
    if review.permutation is not None:
        sizes = {name: np.array([review.permutation.mean[name]]) for name in names}
    elif shap is not None:
        means = dict(zip(shap.feature_names, shap.importance.T, strict=True))
        sizes = {name: means[name] for name in names if name in means}
    else:
        sizes = {n: np.array([variation(v[None], e.counts) for v in e.values]) for n, e in curves.items()}
    return dict(sorted(sizes.items(), key=lambda item: -item[1].mean()))
