"""The cards of the rankings, the fit and the pairs. A card has a version for each output, or one for all."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from paribus.methods.stratified import GROUP, PREDICTION
from paribus.plots.build.comparison import comparison_sheet
from paribus.plots.build.effects import effects_sheet, regions_sheet
from paribus.plots.build.observed import observed_sheet
from paribus.plots.build.rankings import Scores, importances_sheet, interactions_sheet, ranking
from paribus.plots.panels import Sheet
from paribus.reporting import tables
from paribus.reporting.charts import Chart, charts_of, with_bar_names, with_histogram
from paribus.reporting.findings.importance import over_all_outputs
from paribus.reporting.findings.interactions import is_additive, switch_of, total_of
from paribus.reporting.findings.misses import describe_miss
from paribus.reporting.findings.wording import CardKey, of_model
from paribus.reporting.review import Review, Reviews
from paribus.reporting.subject import Pair
from paribus.reporting.tables import Lines
from paribus.results.observed import ObservedBins

_RANKED = 20
_OPEN_END = re.compile(r"\binf\b")  # in a note on how far the outer bins reach


@dataclass(frozen=True, eq=False, kw_only=True)
class Version:
    text: str
    charts: list[Chart]
    table: list[Lines]
    warnings: list[str] = field(default_factory=list)
    remark: str = ""  # beside the title
    keys: Mapping[str, float] = field(default_factory=dict)  # to sort by, the lowest first


@dataclass(frozen=True, eq=False)
class Card:
    key: CardKey
    title: str
    versions: list[Version]
    table: Sequence[Lines] = ()  # what all versions have in common

    @property
    def whole_table(self) -> list[Lines]:
        return [*(lines for version in self.versions for lines in version.table), *self.table]


def importance_cards(reviews: Reviews) -> list[Card]:
    champion = reviews.champion
    if champion.permutation is not None:
        return [Card(("ranking", None), "Permutation importance", [_permutation(reviews)])]
    if not champion.importance:
        return []
    source = champion.shap if champion.shap is not None else next(iter(champion.curves.values()))
    title, measure = "Importance from SHAP values", "mean size of the SHAP values"
    if champion.shap is None:
        title, measure = "Importance from partial dependence", "standard deviation of the partial dependence"
    versions = []
    for output in champion.outputs:
        sizes = champion.ranking(output)
        scores = Scores(
            [champion.subject.features[name].label for name in sizes], np.array([*sizes.values()])
        )
        label = f"{measure}, in {source.provenance.describe(source.outputs[output])}"
        sheet = Sheet(title, (ranking({"": scores}, label, _RANKED),), (str(source.provenance),))
        text = "How far each feature moves the predictions, whether or not that makes them better."
        table = [tables.of_sizes(champion, output, measure)]
        versions.append(Version(text=text, charts=charts_of(sheet, "ranking"), table=table))
    return [Card(("ranking", None), title, versions)]


def _permutation(reviews: Reviews) -> Version:
    charts, table = [], []
    for review in reviews.each:
        kinds = {
            "importance": ("Each feature alone", review.permutation),
            "conditional importance": ("Among similar rows only (conditional)", review.conditional),
            "grouped importance": ("Dependent features together (grouped)", review.grouped),
        }
        for method, (heading, result) in kinds.items():
            if result is not None:
                charts += charts_of(
                    importances_sheet(result, top=_RANKED), "ranking", of_model(review, heading)
                )
                table.append(tables.of_permutation(review, method, result))
    text = "How much worse the model fits the observations when a feature is shuffled among the rows."
    if reviews.champion.conditional is not None:
        text += (
            " Correlated features stand in for each other, and shuffling one alone makes unrealistic rows."
            " The conditional ranking shows what each adds to all the others."
        )
    return Version(text=text, charts=charts, table=table, remark=over_all_outputs(reviews.champion, ""))


def observed_charts(named: Mapping[Review, ObservedBins], output: int) -> list[Chart]:
    """The models' mean predictions beside the observed means of the same bins."""
    (review, bins), *others = named.items()
    only, heading = [bins.outputs[output]], "Observed and predicted"
    if others:
        sheet = comparison_sheet({one.subject.name: own for one, own in named.items()}, output=only)
    else:
        sheet, heading = observed_sheet(bins, output=only), of_model(review, heading)
    panels = []
    for panel in sheet.panels:
        notes = tuple(note for note in panel.notes if not _OPEN_END.search(note))
        panels.append(with_bar_names(replace(panel, notes=notes), bins.bin_names[0]))
    return charts_of(replace(sheet, panels=tuple(panels)), "observed", heading)


def warnings_of_misses(reviews: Reviews, key: object, output: int) -> list[str]:
    return [
        of_model(review, describe_miss(review, output, miss))
        for review in reviews.each
        if review.misses is not None
        for miss in review.misses.verdicts[output].misses
        if any(condition.key == key for condition in miss.segment.conditions)
    ]


def fit_cards(reviews: Reviews) -> list[Card]:
    """Observed against predicted, along the prediction itself and by group."""
    observed = {review: review.observed for review in reviews.each if review.observed is not None}
    groups = {review: one.groups for review, one in observed.items() if one.groups is not None}
    along, by_group = [], []
    for output in reviews.champion.outputs if observed else ():
        each = {review: one.along[output] for review, one in observed.items()}
        version = Version(
            text="Rows of similar predictions, and what happened in them.",
            charts=[chart for review, bins in each.items() for chart in observed_charts({review: bins}, 0)],
            table=[tables.of_observed(review, bins, 0) for review, bins in each.items()],
            warnings=warnings_of_misses(reviews, PREDICTION, output),
        )
        along.append(version)
        if groups:
            version = Version(
                text="The rows of each group, and what happened in them.",
                charts=observed_charts(groups, output),
                table=[tables.of_observed(review, bins, output) for review, bins in groups.items()],
                warnings=warnings_of_misses(reviews, GROUP, output),
            )
            by_group.append(version)
    cards = [Card(("along", None), "Along the prediction", along)] if along else []
    if groups:
        cards.append(Card(("groups", None), f"By {next(iter(groups.values())).label}", by_group))
    return cards


def interaction_cards(review: Review) -> list[Card]:
    cards = []
    if review.interactions is not None:
        versions = [_strengths(review, output) for output in review.outputs]
        cards.append(Card(("pairs", None), "Friedman's H", versions))
    for pair, surface in review.surfaces.items():
        versions = [_pair(review, pair, output) for output in review.outputs]
        cards.append(Card(("pair", pair), surface.label, versions))
    return cards


def _strengths(review: Review, output: int) -> Version:
    result, table = review.interactions, list(tables.of_interactions(review, output))
    assert result is not None
    if is_additive(review, output):
        return Version(text=of_model(review, total_of(review, output)), charts=[], table=table)
    text = (
        "Strength is how far an interaction typically moves the prediction, beyond each feature's own effect."
        " A feature's H² is its square over the variance of the whole prediction. A pair's is over the"
        " variance of that pair's joint effect, so it can exceed the total. With correlated features, either"
        " can pass 1."
    )
    sheet = interactions_sheet(result, kind="ranking", output=[result.outputs[output]])
    return Version(text=text, charts=charts_of(sheet, "ranking"), table=table)


def _pair(review: Review, pair: Pair, output: int) -> Version:
    effect, regions = review.surfaces[pair], review.regions.get(pair)
    only, charts = [effect.outputs[output]], []
    for interaction, heading in ((False, "Joint partial dependence"), (True, "The interaction alone")):
        # Cells that are not greyed would show where rows lie, however few.
        sheet = effects_sheet(
            effect, output=only, interaction=interaction, grey=review.subject.request.include_rows
        )
        charts += charts_of(sheet, "surface", heading)
    if regions is not None:
        sheet = regions_sheet(regions, output=only, centered=True, unsupported=False)
        axis = regions.effect.axes[0]
        panels = tuple(with_histogram(one, axis, review.axes.bars(axis.feature.name)) for one in sheet.panels)
        charts += charts_of(replace(sheet, panels=panels), "regions", "Where it switches")
    text = "" if regions is None else switch_of(regions, output)
    return Version(text=text, charts=charts, table=list(tables.of_pair(review, pair, output)))
