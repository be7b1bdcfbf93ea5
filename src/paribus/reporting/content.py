"""What the page holds: findings, a card for each ranking, feature and pair, and their numbers."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from paribus.plots.build.effects import effects_sheet, regions_sheet
from paribus.plots.build.observed import observed_sheet
from paribus.plots.build.rankings import importances_sheet, interactions_sheet
from paribus.plots.build.rulers import level_ruler
from paribus.plots.build.shap import shap_sheet
from paribus.plots.build.words import column_of
from paribus.plots.palette import BLUE
from paribus.plots.panels import Bars, Panel, Ruler, Sheet, Style
from paribus.reporting import tables
from paribus.reporting.charts import charts_of, table_of
from paribus.reporting.document import Report
from paribus.reporting.findings import Finding, find
from paribus.reporting.observations import Miss, find_misses
from paribus.reporting.provenance import computations, facts
from paribus.reporting.review import Pair, Review
from paribus.reporting.sentences import miss_of, shape_of, switch_of, unrealistic_share, warning_of
from paribus.results.effects import Effect

Card = dict[str, Any]

_RANKED = 20
_VIEWS = {"pd": "Partial dependence", "observed": "Observed", "ice": "ICE", "ale": "ALE", "shap": "SHAP"}


def compose(review: Review, title: str | None) -> Report:
    findings, provenance = find(review), review.provenance
    misses = {miss.name: miss for miss in find_misses(review.observations)}
    numbers = {name: tables.of_feature(review, name) for name in review.curves}
    surfaces = {pair: tables.of_pair(review, pair) for pair in review.surfaces}
    rankings = [tables.of_importance(review), *tables.of_interactions(review)]
    features = [_feature(review, name, misses.get(name), numbers[name]) for name in review.curves]
    anchors = {name: card["id"] for name, card in zip(review.curves, features, strict=True)}
    pairs = [_pair(review, pair, surfaces[pair]) for pair in review.surfaces]
    cards = {
        "importance": [_importance(review, rankings[0])] if review.importance else [],
        "features": features,
        "interactions": [*(_interactions(review, frame) for frame in rankings[1:]), *pairs],
    }

    def entry(finding: Finding) -> dict[str, Any]:
        pair = finding.pair if finding.pair in review.surfaces else None
        target = anchors.get(finding.feature) if pair is None else _pair_id(review, pair)
        lead = review.curves[finding.feature].label if finding.feature in anchors else ""
        lead = lead if finding.text.startswith((f"{lead}:", f"{lead},", f"{lead} is")) else ""
        return {
            "lead": lead,
            "text": finding.text.removeprefix(lead),
            "target": target,
            "output": finding.output,
        }

    used = {chart["view"] for card in features for chart in card["versions"][0]["charts"]}
    count, target = len(review.subject.features), review.subject.target
    page = {
        "summary": f"{provenance.model}{f' for {target}' * bool(target)} · {provenance}"
        f" · {count:,} feature{'s' * (count > 1)}",
        "findings": {heading: [entry(finding) for finding in found] for heading, found in findings.items()},
        "outputs": [str(output) for output in provenance.outputs],
        "output_kind": "Class" if provenance.of_classes else "Output",
        "views": {view: label for view, label in _VIEWS.items() if view in used},
        "facts": facts(review),
        "computations": computations(review),
        "sections": {section: bool(some) for section, some in cards.items()},
    }
    sentences = tuple(finding.text for found in findings.values() for finding in found)
    frame = tables.joined([*rankings, *numbers.values(), *surfaces.values()])
    return Report.of(title or f"Review of {provenance.model}", sentences, provenance, frame, page, cards)


def _card(
    identifier: str, title: str, versions: list[dict[str, Any]], frame: pd.DataFrame, **more: Any
) -> Card:
    """A card has a version for each output, or one for all."""
    return {"id": identifier, "title": title, "versions": versions, "csv": table_of(frame), **more}


def _importance(review: Review, frame: pd.DataFrame) -> Card:
    if review.permutation is not None:
        charts = charts_of(importances_sheet(review.permutation, top=_RANKED), "ranking", "")
        text = "How much worse the model fits the observations when one feature is shuffled among the rows."
        return _card("ranking", "Permutation importance", [{"text": text, "charts": charts}], frame)
    source = review.shap or next(iter(review.curves.values()))
    title, measure = tables.importance_measure(review)
    text = "How far each feature moves the predictions, whether or not that makes them better."
    labels = [review.subject.features[name].label for name in review.importance]
    versions = []
    for output, sizes in zip(source.outputs, np.array(list(review.importance.values())).T, strict=True):
        order = np.argsort(-sizes, kind="stable")[:_RANKED]
        panel = Panel(
            Ruler(f"{measure}, in {source.provenance.describe(output)}", (0.0, 1.05 * sizes.max() or 1.0)),
            level_ruler("", [labels[place] for place in order]),
            (Bars(Style("", BLUE), sizes[order], np.arange(len(order), dtype=float)),),
            notes=(f"the top {len(order)} of {len(sizes):,}",) * (len(order) < len(sizes)),
            aside=("size", *column_of(sizes[order])),
        )
        sheet = Sheet(title, (panel,), (str(source.provenance),))
        versions.append({"text": text, "charts": charts_of(sheet, "ranking", "")})
    return _card("ranking", title, versions, frame)


def _feature(review: Review, name: Hashable, miss: Miss | None, frame: pd.DataFrame) -> Card:
    effect, detailed, rank = review.curves[name], name in review.detailed, list(review.curves).index(name)
    warnings = [warning_of(effect) if detailed else "", miss and miss_of(review, miss)]
    versions = [
        {"text": shape_of(effect, number), "charts": _feature_charts(review, name, output)}
        for number, output in enumerate(effect.outputs)
    ]
    overall = {} if review.interactions is None else review.interactions.overall_numerator
    keys = {
        "importance": rank,
        "column": min(review.subject.features[name].positions),
        "interaction": -float(overall[name].max()) if name in overall else 0,
        "unrealistic": -unrealistic_share(effect) if detailed else 0,
        "miss": 0 if miss is None else -abs(miss.predicted - miss.observed),
    }
    if effect.individual is not None:
        frame = frame.assign(curve=None)  # the script numbers the ICE curves
    return _card(
        f"feature-{rank}", effect.label, versions, frame, keys=keys, warnings=list(filter(None, warnings))
    )


def _mean_only(effect: Effect) -> Effect:
    groups = {label: _mean_only(group) for label, group in effect.groups.items()}
    mean = replace(effect, method="partial dependence", individual=None, rows=None, groups=groups)
    # The estimate of support is costly, and depends on the grid and the rows alone.
    vars(mean).update({name: value for name, value in vars(effect).items() if name == "support"})
    return mean


def _feature_charts(review: Review, name: Hashable, output: Hashable) -> list[dict[str, Any]]:
    effect, detailed, only = review.curves[name], name in review.detailed, [output]
    mean = effects_sheet(_mean_only(effect), output=only, unsupported=detailed)
    charts = charts_of(mean, "pd", "Partial dependence")
    if name in review.observations:
        sheet = observed_sheet(review.observations[name].bins, output=only)
        charts += charts_of(sheet, "observed", "Observed and predicted")
    if effect.individual is not None:
        ice = effects_sheet(effect, output=only)
        fields = {"method": "ICE", "feature": name, "output": output, "quantity": effect.provenance.quantity}
        charts += charts_of(ice, "ice", "Single rows (ICE)", **fields)
    if name in review.ale:
        charts += charts_of(
            effects_sheet(review.ale[name], output=only), "ale", "Accumulated local effects (ALE)"
        )
    shap = review.shap
    if detailed and shap is not None and review.subject.include_rows and name in shap.feature_names:
        partner = shap.partner(name)
        colour = partner if partner in review.curves else False
        fields = {"method": "SHAP", "feature": name, "output": output, "quantity": shap.provenance.quantity}
        sheet = shap_sheet(shap, features=[name], output=only, color_by=colour)
        charts += charts_of(sheet, "shap", "SHAP values", **fields)
    return charts


def _interactions(review: Review, frame: pd.DataFrame) -> Card:
    result = review.interactions
    assert result is not None
    text = (
        "Strength is how far an interaction typically moves the prediction, beyond each feature's own effect."
    )
    versions = [
        {
            "text": text,
            "charts": charts_of(interactions_sheet(result, kind="ranking", output=[output]), "ranking", ""),
        }
        for output in result.outputs
    ]
    return _card("pairs", "Friedman's H", versions, frame)


def _pair_id(review: Review, pair: Pair) -> str:
    return f"pair-{list(review.surfaces).index(pair)}"


def _pair(review: Review, pair: Pair, frame: pd.DataFrame) -> Card:
    effect, regions, versions = review.surfaces[pair], review.regions.get(pair), []
    for number, output in enumerate(effect.outputs):
        # Cells that are not greyed show where rows lie, however few.
        options: dict[str, Any] = {"output": [output], "grey": review.subject.include_rows}
        charts = charts_of(effects_sheet(effect, **options), "surface", "Joint partial dependence")
        charts += charts_of(
            effects_sheet(effect, interaction=True, **options), "surface", "The interaction alone"
        )
        if regions is not None:
            sheet = regions_sheet(regions, output=[output], centered=True)
            charts += charts_of(sheet, "regions", "Where it switches")
        versions.append({"text": "" if regions is None else switch_of(regions, number), "charts": charts})
    return _card(_pair_id(review, pair), effect.label, versions, frame)
