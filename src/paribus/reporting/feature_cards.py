"""A card for each feature, with every view of it."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from paribus.data.axes import Axis
from paribus.plots.build.choices import MOST_LEVELS
from paribus.plots.build.comparison import comparison_sheet
from paribus.plots.build.coordinates import coordinates_of
from paribus.plots.build.curves import curve_panel, support_notes
from paribus.plots.build.effects import effects_sheet
from paribus.plots.build.formatting import weight_label
from paribus.plots.build.series import Series, Spread
from paribus.plots.build.shap import shap_sheet
from paribus.plots.palette import BLUE
from paribus.plots.panels import Sheet, Style
from paribus.reporting import tables
from paribus.reporting.cards import Card, Version, observed_charts, warnings_of_misses
from paribus.reporting.charts import Chart, charts_of, with_histogram
from paribus.reporting.findings.importance import over_all_outputs
from paribus.reporting.findings.monotonicity import describe_check
from paribus.reporting.findings.shapes import doubt_about_ale, shape_of, warning_of
from paribus.reporting.findings.wording import of_model
from paribus.reporting.review import Reviews, unrealistic_share
from paribus.results.effects import Effect

_MISSES = 4  # that a card repeats


def feature_cards(reviews: Reviews) -> list[Card]:
    names = dict.fromkeys(name for review in reviews.each for name in review.curves)
    return [_Feature(reviews, name).card() for name in names]


class _Feature:
    def __init__(self, reviews: Reviews, name: Hashable) -> None:
        self.reviews, self.name = reviews, name
        self.users = [review for review in reviews.each if name in review.curves]
        self.review = self.users[0]  # the champion, if it has the feature
        self.effect, self.is_detailed = self.review.curves[name], name in self.review.detailed
        self.bars = self.review.axes.bars(name)
        self.warnings = [warning_of(self.effect) if self.is_detailed else "", *self._failed_checks()]

    def card(self) -> Card:
        versions = [self._version(output) for output in self.review.outputs]
        table = [tables.of_distribution(self.review, self.name)]
        return Card(("feature", self.name), self.effect.label, versions, table)

    def _failed_checks(self) -> Iterator[str]:
        for review in self.users:
            for check in () if review.monotonicity is None else review.monotonicity.values():
                if check.axis.feature.name == self.name and not check.holds:
                    yield f"Fail: {of_model(review, describe_check(review, check))}"

    def _version(self, output: int) -> Version:
        review, name = self.review, self.name
        missed = warnings_of_misses(self.reviews, name, output)
        warnings = [*self.warnings, doubt_about_ale(review, name, output), *missed[:_MISSES]]
        if missed[_MISSES:]:
            warnings.append(f"The findings list {len(missed) - _MISSES} more along this feature.")
        rank = list(review.ranking(output)).index(name)
        remark = f"rank {rank + 1}" + ("" if review.permutation is None else over_all_outputs(review, " "))
        table = [lines for user in self.users for lines in tables.of_feature(user, name, output)]
        if self.effect.individual is not None:
            table[0]["curve"] = None  # the script numbers the ICE curves
        return Version(
            text=of_model(review, shape_of(self.effect, output)),
            charts=[*self._means(output), *self._observed(output), *self._details(output)],
            table=table,
            warnings=list(filter(None, warnings)),
            remark=f"{remark} in {review.subject.name}" if review.subject.name else remark,
            keys=self._keys(output, rank),
        )

    def _keys(self, output: int, rank: int) -> dict[str, float]:
        review, name = self.review, self.name
        strengths = {} if review.interactions is None else review.interactions.overall_numerator
        misses = [miss for one in self.users if one.misses for miss in one.misses.verdicts[output].misses]
        own = [miss for miss in misses if any(one.key == name for one in miss.segment.conditions)]
        gaps = [one.curve_gaps[name][output] for one in self.reviews.comparisons if name in one.curve_gaps]
        champion, columns = self.reviews.champion, review.subject.study.catalogue.names
        column = columns.index(name) if name in columns else min(review.subject.features[name].positions)
        keys = {
            "importance": rank if review is champion else len(champion.importance) + rank,
            "column": column,
            "interaction": -strengths[name][output] if name in strengths else 0,
            "unrealistic": -round(unrealistic_share(self.effect), 2) if self.is_detailed else 0,
            "miss": -max((abs(miss.observed - miss.expected) for miss in own), default=0),
            "disagreement": -max(gaps, default=0),
        }
        return {order: float(f"{key:.4g}") for order, key in keys.items()}

    def _charts(self, sheet: Sheet, axis: Axis, view: str, heading: str, **row_fields: object) -> list[Chart]:
        # The card's warning says this already.
        repeated = support_notes(self.effect, self.is_detailed)
        panels = [with_histogram(panel, axis, self.bars) for panel in sheet.panels]
        panels = [
            replace(one, notes=tuple(note for note in one.notes if note not in repeated)) for one in panels
        ]
        return charts_of(replace(sheet, panels=tuple(panels)), view, heading, **row_fields)

    def _means(self, output: int) -> Iterator[Chart]:
        only, axis = [self.effect.outputs[output]], self.effect.axes[0]
        means = {user.subject.name: self._mean_only(user.curves[self.name]) for user in self.users}
        if len(means) > 1:
            pooled = {name: replace(mean, groups={}) for name, mean in means.items()}
            sheet = comparison_sheet(pooled, output=only, unsupported=self.is_detailed)
            yield from self._charts(sheet, axis, "pd", "Partial dependence")
        if len(means) == 1 or self.effect.groups:
            sheet = effects_sheet(means[self.review.subject.name], output=only, unsupported=self.is_detailed)
            yield from self._charts(sheet, axis, "pd", of_model(self.review, "Partial dependence"))

    def _mean_only(self, effect: Effect) -> Effect:
        """Support is costly to estimate, and depends on the grid and the rows alone."""
        support = (self.effect if effect.group is None else effect).support if self.is_detailed else None
        return replace(
            effect,
            method="partial dependence",
            individual=None,
            rows=None,
            percentiles=None,
            context=None,
            known_support=support,
            groups={label: self._mean_only(group) for label, group in effect.groups.items()},
        )

    def _observed(self, output: int) -> list[Chart]:
        named = {user: user.observed.features[self.name] for user in self.users if user.observed is not None}
        return observed_charts(named, output) if named else []

    def _details(self, output: int) -> Iterator[Chart]:
        review, name, effect = self.review, self.name, self.effect
        only = [effect.outputs[output]]
        fields = {"feature": name, "output": only[0]}
        if effect.individual is not None:
            sheet, quantity = effects_sheet(effect, output=only), effect.provenance.quantity
            yield from self._charts(
                sheet, effect.axes[0], "ice", "Single rows (ICE)", method="ICE", quantity=quantity, **fields
            )
        elif effect.percentiles is not None:
            pooled = replace(effect, groups={}, known_support=effect.support)
            sheet = effects_sheet(pooled, output=only, curves=0, centered=True)
            if effect.percentiles.n_rows < effect.n_rows:
                sample = f"the bands are those of a sample of {effect.percentiles.n_rows:,} rows"
                sheet = replace(sheet, footer=(*sheet.footer, sample))
            yield from self._charts(sheet, effect.axes[0], "ice", "How rows differ (ICE)")
        if (ale := review.ale.get(name)) is not None:
            sheet = effects_sheet(ale, output=only, unsupported=False)
            yield from self._charts(sheet, ale.axes[0], "ale", "Accumulated local effects (ALE)")
        shap = review.shap
        if name in review.shap_summaries:
            yield from self._shap_summary(output)
        elif review.subject.request.include_rows and self.is_detailed and shap and name in shap.feature_names:
            sheet = shap_sheet(shap, features=[name], output=only, color_by=self._partner)
            yield from charts_of(
                sheet, "shap", "SHAP values", method="SHAP", quantity=shap.provenance.quantity, **fields
            )

    @cached_property
    def _partner(self) -> Hashable:
        """The feature that colours the SHAP points of all outputs, or False."""
        partner = None if self.review.shap is None else self.review.shap.partner(self.name)
        return partner if partner in self.review.curves else False

    def _shap_summary(self, output: int) -> list[Chart]:
        summary, shap = self.review.shap_summaries[self.name], self.review.shap
        assert shap is not None
        mean, axis = summary.mean[output], summary.axis
        ends = mean + summary.deviation[output] * np.array([[-1], [1]])
        spread = Spread(Style("± one standard deviation", BLUE), ends, opacity=0.2)
        series = Series(
            Style("mean", BLUE), axis, mean, form="marked line", names=summary.names, spreads=(spread,)
        )
        label = f"SHAP value, in {shap.provenance.describe(shap.outputs[output])}"
        coords = coordinates_of([axis], mean, MOST_LEVELS, logx=None)
        panel = curve_panel(coords, [series], label, weight_label(shap.provenance), reference=0.0)
        return self._charts(Sheet("", (panel,), (str(shap.provenance),)), axis, "shap", "SHAP values")
