"""Running every method on one model, within the time budget."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from paribus.data import grids
from paribus.engines.base import Additive, Engine
from paribus.methods.ale import ale
from paribus.methods.dependence import ice, partial_dependence
from paribus.methods.importance import permutation_importance
from paribus.methods.interactions import h_statistic
from paribus.methods.observed import observed_vs_predicted
from paribus.methods.regions import regions
from paribus.methods.shap import shap_dependence
from paribus.methods.targets import as_outputs
from paribus.plots.build.choices import variation
from paribus.reporting.budget import Budget, Work
from paribus.reporting.observations import Observations, bin_count, with_counts
from paribus.reporting.subject import Subject
from paribus.results.base import Provenance
from paribus.results.effects import Effect
from paribus.results.importances import Importances
from paribus.results.interactions import Interactions
from paribus.results.regions import Regions
from paribus.results.shap import ShapValues

Pair = tuple[Hashable, Hashable]

# These keep the page small and quick. A feature counts once for each output.
_DETAILED, _DETAILED_CHARTS, _DRAWN_CHARTS = 30, 60, 1_000
_CURVES, _EXPLAINED_ROWS = 40, 1_000
_COARSE_POINTS, _COARSE_PAIR_POINTS = 20, 10
_SURFACES, _REGIONS = 4, 3
_ALE_LEVELS = 200
_NOTABLE = 0.04  # an interaction's strength, as a share of the predictions' standard deviation
_H_ROWS = 500
_SURFACE_ROWS = 10_000  # where each row's own surface must be computed
_DEEP_ROWS, _DEEP_BACKGROUND = 300, 200  # for the SHAP values of deep trees, which cost their product


@dataclass(frozen=True, eq=False)
class Review:
    """All the results. Those that are absent or empty were not possible, and `omitted` says why."""

    subject: Subject
    time_budget: float
    provenance: Provenance  # of the model and data, before any sampling to save time
    importance: Mapping[Hashable, np.ndarray]  # (outputs,) or (1,) for every feature, most important first
    permutation: Importances | None
    shap: ShapValues | None
    curves: Mapping[Hashable, Effect]  # most important first
    detailed: Sequence[Hashable]  # the features that get every view
    ale: Mapping[Hashable, Effect]
    observations: Mapping[Hashable, Observations]
    interactions: Interactions | None
    notable: Sequence[Pair]  # the interactions worth a word, strongest first
    surfaces: Mapping[Pair, Effect]
    regions: Mapping[Pair, Regions]
    omitted: Sequence[str]  # the parts for which there was no time
    sampled: Mapping[str, int]  # the parts that got fewer rows for lack of time, and how many
    coarse: bool  # whether time also cost any points of a grid


def review(subject: Subject, budget: Budget) -> Review:
    return _Reviewer(subject, budget).run()


class _Reviewer:
    def __init__(self, subject: Subject, budget: Budget) -> None:
        self.subject, self.budget, self.study = subject, budget, subject.study
        self.engine, self.provenance = self.study.start()
        self.omitted: list[str] = []
        self.sampled: dict[str, int] = {}
        self.coarse = False

    @cached_property
    def link_engine(self) -> Engine:
        """The engine behind SHAP and the interactions, which prefer the link scale."""
        scale = self.subject.options.get("scale", "response" if self.study.model.margin is None else "link")
        return self.engine if scale == self.study.scale else self.study.on_scale(scale).start()[0]

    def run(self) -> Review:
        subject, n_outputs = self.subject, len(self.provenance.outputs)
        names = [name for name in subject.features if subject.can_draw(name)]
        self._measure(names)
        n_detailed = int(np.clip(_DETAILED_CHARTS // n_outputs, 5, _DETAILED))
        wide = len(names) > n_detailed
        curves = self._curves(names, _COARSE_POINTS, 0.2, 0) if wide else self._detailed_curves(names)
        permutation = self._permutation()
        shap = self._shap() if subject.include_rows or permutation is None else None
        importance = _rank(list(subject.features), permutation, shap, curves)
        names = [name for name in importance if name in curves][: max(_DRAWN_CHARTS // n_outputs, n_detailed)]
        detailed = names[:n_detailed]
        curves |= self._detailed_curves(detailed) if wide else {}
        observations, effects = self._observations(names), self._ale(detailed)
        interactions = self._interactions(detailed)
        notable = _notable(interactions)
        surfaces = self._surfaces(notable, interactions)
        return Review(
            subject,
            self.budget.seconds,
            self.provenance,
            importance,
            permutation,
            shap,
            {name: curves[name] for name in names},
            detailed,
            effects,
            observations,
            interactions,
            notable,
            surfaces,
            self._regions([pair for pair in notable if pair in surfaces][:_REGIONS], interactions),
            tuple(dict.fromkeys(self.omitted)),
            self.sampled,
            self.coarse,
        )

    def _measure(self, names: Sequence[Hashable]) -> None:
        if not self.engine.is_fast or not names:
            self.budget.measure_calls(self.engine.predict, self.study.context)
        else:
            own: dict[str, Any] = {"features": list(names), "grid": self.subject.grid(names, _COARSE_POINTS)}
            curves = partial(self.subject.call, partial_dependence, **own)
            self.budget.measure_passes(curves, self.study.rows.n_rows)

    def _fit(self, part: str, work: Work, method: Any, most: int | None = None, **own: Any) -> Any:
        """A method's result on as many rows as there is time for, or None."""
        most = min(most or self.study.rows.n_rows, self.study.rows.n_rows)
        rows = self.budget.rows_for(work, most)
        if not rows:
            self.omitted.append(part)
            return None
        if rows < most:
            self.sampled[part] = min(rows, self.sampled.get(part, rows))
        return self.budget.timed(partial(self.subject.call, method, **own), rows)[0]

    def _grid(
        self, groups: Sequence[Sequence[Hashable]], counts: tuple[int, ...], work: Work
    ) -> tuple[dict[Hashable, Any], Work]:
        """The finest of these grids that leaves time for a fair number of rows, and what it costs."""
        for count in counts:
            names = (name for group in groups for name in group)
            grid = self.subject.grid(names, count, for_pairs=len(groups[0]) > 1)
            cells = sum(
                np.prod([self.subject.points(name, grid[name]) for name in group]) for group in groups
            )
            costed = replace(work, predictions=work.predictions * float(cells))
            if self.budget.affords(costed, min(100, self.study.rows.n_rows)):
                break
            self.coarse = True
        return grid, costed

    def _detailed_curves(self, names: Sequence[Hashable]) -> dict[Hashable, Effect]:
        return self._curves(names, grids.CURVE_POINTS, 0.3, _CURVES * self.subject.include_rows)

    def _curves(self, names: Sequence[Hashable], points: int, share: float, rows: int) -> dict[Any, Effect]:
        if not names:
            return {}
        work = Work(share, 1.5 if rows else 1, 2 * len(names), essential=True)
        grid, work = self._grid([[name] for name in names], (points, points // 2, points // 4), work)
        method, own = (ice, {"curves": rows}) if rows else (partial_dependence, {})
        effects = self._fit("partial dependence", work, method, features=list(names), grid=grid, **own)
        return self.subject.without_small_groups(effects)

    def _permutation(self) -> Importances | None:
        if not self.subject.has_y or self.study.rows.n_rows < 2:
            return None
        names, model = list(self.subject.features), self.study.model
        # R² of rare counts is mostly noise. The deviance is what such a model was fitted to.
        counts = model.link is not None and model.link.kind == "exp" and len(self.provenance.outputs) == 1
        counts = counts and bool((as_outputs(model, self.study.data.sample, 1) >= 0).all())
        for repeats in (5, 2):
            work = Work(0.2, repeats * len(names), repeats * len(names), least=50)
            if self.budget.affords(work, min(200, self.study.rows.n_rows)):
                break
        scoring = "neg_mean_poisson_deviance" if counts else None
        most = None if self.study.rows.in_memory else len(self.study.data.sample)
        own = {"features": names, "n_repeats": repeats, "scoring": scoring}
        return cast(
            Importances | None, self._fit("permutation importance", work, permutation_importance, most, **own)
        )

    def _shap(self) -> ShapValues | None:
        players = [feature.positions for feature in self.study.catalogue.everything(unlisted=True)]
        width, most, total = len(players), _EXPLAINED_ROWS, self.study.data.n_rows
        for orders in (16, 8, 4):
            work = Work(0.25, 2 * orders * width, 2 * orders * width, least=30)
            if self.budget.affords(work, min(300, self.study.rows.n_rows)):
                break
        # An estimate predicts its whole background, which must be no larger than the rest of its work.
        background = self.budget.rows_for(replace(work, predictions=10, essential=True), total)
        if self.link_engine.additive and cast(Additive, self.link_engine).shap_background_limit(
            players, most
        ):
            most, background = _DEEP_ROWS, _DEEP_BACKGROUND
        own = {"permutations": orders, "background": background if background < total else None}
        result: ShapValues | None = self._fit("SHAP", work, shap_dependence, most, **own)
        return result

    def _observations(self, names: Sequence[Hashable]) -> dict[Hashable, Observations]:
        if not names or not self.subject.has_y or self.study.model.quantity == "score":
            return {}
        bins = bin_count(self.study.rows.n_rows)
        work = Work(0.35, sum(self.subject.points(name, bins) for name in names), len(names), least=50)
        bins = bin_count(self.budget.rows_for(work, self.study.rows.n_rows))
        own: dict[str, Any] = {"features": list(names), "bins": bins, "by": None}
        found = self._fit("observed values", work, observed_vs_predicted, **own)
        return {} if found is None else with_counts(self.subject, found, bins)

    def _ale(self, names: Sequence[Hashable]) -> dict[Hashable, Effect]:
        # ALE walks through every level, so it cannot leave the rare ones out.
        names = [
            n for n in names if self.subject.points(n, 1) <= _ALE_LEVELS and not self.subject.rare_levels(n)
        ]
        if not names:
            return {}
        work = Work(0.2, 3 * len(names), 3 * len(names), least=100)
        return self.subject.without_small_groups(self._fit("ALE", work, ale, features=list(names)) or {})

    def _interactions(self, names: Sequence[Hashable]) -> Interactions | None:
        if len(names) < 2:
            return None
        pairs, linear = min(len(names) * (len(names) - 1) // 2, 15), self.link_engine.has_parts
        cost = len(self.study.catalogue.everything(unlisted=True)) + pairs
        work, most = Work(0.45, cost, cost, least=30, power=2), None if linear else _H_ROWS
        result: Interactions | None = self._fit("interactions", work, h_statistic, most, features=list(names))
        return result

    def _surfaces(self, notable: Sequence[Pair], interactions: Interactions | None) -> dict[Pair, Effect]:
        asked = [pair for pair in self.subject.pairs if all(map(self.subject.can_draw, pair))]
        pairs = [*notable[:_SURFACES], *asked]
        pairs = [pair for number, pair in enumerate(pairs) if not {pair, pair[::-1]} & set(pairs[:number])]
        if not pairs:
            return {}
        counts = (grids.PAIR_POINTS, 20, _COARSE_PAIR_POINTS)
        grid, work = self._grid(pairs, counts, Work(0.5, 1, len(pairs), least=20))
        own = {"features": pairs, "grid": grid, "by": None} | _scale_of(interactions)
        most = None if self.link_engine.additive else _SURFACE_ROWS
        return dict(self._fit("surfaces", work, partial_dependence, most, **own) or {})

    def _regions(self, pairs: Sequence[Pair], interactions: Interactions | None) -> dict[Pair, Regions]:
        """For each pair, a split on one of its features that changes the other's curve."""
        searched: dict[Hashable, Regions | None] = {}
        found = {}
        for number, pair in enumerate(pairs):
            for name in pair:
                if name not in searched:
                    work = Work(0.5 / (len(pairs) - number), 2, 3, least=50)
                    grid, work = self._grid([[name]], (50, _COARSE_POINTS), work)
                    own: dict[str, Any] = {"feature": [name], "grid": grid, "max_splits": 1} | _scale_of(
                        interactions
                    )
                    searched[name] = self._fit("regions", work, regions, **own)
            options = [
                result
                for name, other in (pair, pair[::-1])
                if (result := searched[name]) is not None and result.splits
                if result.splits[0].feature == other and not self._names_rare_levels(result)
            ]
            if options:
                found[pair] = max(options, key=lambda result: result.explained)
        return found

    def _names_rare_levels(self, result: Regions) -> bool:
        split = result.splits[0]
        return bool(set(split.levels or ()) & set(self.subject.rare_levels(split.feature)))


def _scale_of(interactions: Interactions | None) -> dict[str, Any]:
    """Surfaces and regions share the ranking's scale: on another, the link itself makes interactions."""
    return {} if interactions is None else {"scale": interactions.scale}


def _rank(
    names: Sequence[Hashable],
    permutation: Importances | None,
    shap: ShapValues | None,
    curves: Mapping[Hashable, Effect],
) -> dict[Hashable, np.ndarray]:
    if permutation is not None:
        sizes = {name: np.array([permutation.mean[name]]) for name in names}
    elif shap is not None:
        means = dict(zip(shap.feature_names, shap.importance.T, strict=True))
        sizes = {name: means[name] for name in names if name in means}
    else:
        sizes = {n: np.array([variation(v[None], e.counts) for v in e.values]) for n, e in curves.items()}
    return dict(sorted(sizes.items(), key=lambda item: -item[1].mean()))


def _variance_of(interactions: Interactions) -> np.ndarray:
    """(outputs,): that of the predictions, where there is any interaction, and otherwise infinity."""
    total, numerator = interactions.total, interactions.total_numerator
    return np.divide(numerator, total, out=np.full(len(total), np.inf), where=total > 0)


def _notable(interactions: Interactions | None) -> list[Pair]:
    if interactions is None:
        return []
    floor = _NOTABLE**2 * _variance_of(interactions)
    numerators = interactions.pairwise_numerator
    notable = [pair for pair, numerator in numerators.items() if (numerator > floor).any()]
    return sorted(notable, key=lambda pair: -numerators[pair].max())
