"""What the page holds: the findings, the cards in their sections, and the numbers behind them."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

from jinja2.utils import htmlsafe_json_dumps

from paribus.reporting import tables
from paribus.reporting.cards import Card, fit_cards, importance_cards, interaction_cards
from paribus.reporting.charts import Chart
from paribus.reporting.document import Report
from paribus.reporting.feature_cards import feature_cards
from paribus.reporting.findings import find
from paribus.reporting.findings.comparison import score_texts, which_is_better
from paribus.reporting.findings.misses import missed_outputs
from paribus.reporting.findings.wording import CardKey, Finding
from paribus.reporting.provenance import computations, facts
from paribus.reporting.review import MANY_OUTPUTS, Reviews
from paribus.results.importances import score_name
from paribus.runtime.phrases import counted, series_of

_REPEATED = ("density", "footer", "x", "y", "aside")
_VIEWS = {
    "pd": "Partial dependence",
    "observed": "Observed",
    "ice": "ICE",
    "ale": "ALE",
    "shap": "SHAP",
    "density": "Distribution",
}
_ORDERS = {
    "importance": "importance",
    "name": "name",
    "column": "column",
    "interaction": "interaction",
    "unrealistic": "unrealistic rows",
    "miss": "largest miss",
    "disagreement": "disagreement",
}


def compose(reviews: Reviews, title: str | None) -> Report:
    champion, findings = reviews.champion, find(reviews)
    provenance = champion.provenance
    sections = {
        "importance": importance_cards(reviews),
        "fit": fit_cards(reviews),
        "features": feature_cards(reviews),
        "interactions": interaction_cards(champion),
    }
    cards = [card for some in sections.values() for card in some]
    anchors = _anchors(cards)
    versions = [version for card in sections["features"] for version in card.versions]
    views = {chart["view"] for version in versions for chart in version.charts} | {"density"}
    orders = {"importance", "name", "column"}
    orders |= {order for version in versions for order, key in version.keys.items() if key}
    missed = sorted({output for review in reviews.each for output in missed_outputs(review)})
    page = {
        "summary": _summary(reviews),
        "include_rows": champion.subject.request.include_rows,
        "findings": {heading: [_entry(one, anchors) for one in found] for heading, found in findings.items()},
        "outputs": [str(provenance.outputs[output]) for output in champion.outputs],
        "output_kind": "Class" if provenance.of_classes else "Output",
        "missed_outputs": missed if len(provenance.outputs) > 1 else [],
        "scores": _scores(reviews),
        "sections": [section for section, some in sections.items() if some],
        "views": {view: label for view, label in _VIEWS.items() if view in views},
        "orders": {order: label for order, label in _ORDERS.items() if order in orders},
        "facts": facts(reviews),
        "computations": computations(reviews),
    }
    names = [review.subject.name or review.provenance.model for review in reviews.each]
    plain = {section: [_plain(card, anchors) for card in some] for section, some in sections.items()}
    return Report(
        title=title or f"Review of {series_of(names)}",
        findings=tuple(finding.text for found in findings.values() for finding in found),
        provenance=provenance,
        _table=[lines for card in cards for lines in card.whole_table],
        _page=page,
        _cards=str(htmlsafe_json_dumps(plain, separators=(",", ":"), allow_nan=False)),
    )


def _anchors(cards: Sequence[Card]) -> dict[CardKey, str]:
    """Each card's place in the page's address. A name could be anything, so a number stands for it."""
    numbers = {"feature": count(), "pair": count()}
    keys = (card.key for card in cards)
    return {(kind, name): f"{kind}-{next(numbers[kind])}" if kind in numbers else kind for kind, name in keys}


def _entry(finding: Finding, anchors: Mapping[CardKey, str]) -> dict[str, Any]:
    return {
        "lead": finding.lead,
        "text": finding.text.removeprefix(finding.lead),
        "output": finding.output,
        "target": None if finding.card is None else anchors.get(finding.card),
        "view": finding.view,
    }


def _plain(card: Card, anchors: Mapping[CardKey, str]) -> dict[str, Any]:
    """A download is a version's CSV text, and then the card's."""
    columns = tables.columns_of(card.whole_table)
    versions: list[dict[str, Any]] = [
        {
            "text": version.text,
            "remark": version.remark,
            "warnings": version.warnings,
            "keys": version.keys,
            "charts": version.charts,
            "csv": tables.as_csv(version.table, columns, header=True),
        }
        for version in card.versions
    ]
    for version in versions[1:] if len(versions) > MANY_OUTPUTS else ():
        if len(version["charts"]) == len(versions[0]["charts"]):
            version["charts"] = list(map(_less_repeats, version["charts"], card.versions[0].charts))
    shared = tables.as_csv(card.table, columns, header=False)
    return {"id": anchors[card.key], "title": card.title, "versions": versions, "csv": shared}


def _less_repeats(chart: Chart, first: Chart) -> Chart:
    """The script takes what a chart lacks from the same chart of the first output."""
    return {name: part for name, part in chart.items() if name not in _REPEATED or part != first.get(name)}


def _summary(reviews: Reviews) -> str:
    champion = reviews.champion
    models = series_of([review.provenance.model for review in reviews.each])
    target = champion.subject.request.target
    features = {name for review in reviews.each for name in review.subject.features}
    rows = [] if champion.is_withheld else [str(champion.provenance)]
    return " · ".join(
        [f"{models} for {target}" if target else models, *rows, counted(len(features), "feature")]
    )


def _scores(reviews: Reviews) -> list[list[str]]:
    """The models side by side: a line of headings, and then a line for each."""
    if not reviews.comparisons:
        return []
    each = reviews.each
    columns = {
        "Model": [review.subject.name for review in each],
        "Kind": [one.provenance.model for one in each],
    }
    columns["Features"] = [str(len(review.subject.features)) for review in each]
    for scoring, scores in reviews.scores.items():
        columns[f"{score_name(scoring)} ({which_is_better(scoring)})"] = score_texts(scoring, scores)
    if all(review.misses is not None for review in each):
        verdicts = [review.misses.verdicts for review in each if review.misses is not None]
        columns["Misses"] = [str(sum(len(one.misses) + one.shifted for one in some)) for some in verdicts]
    if reviews.champion.subject.request.monotonic:
        checks = [review.monotonicity for review in each]
        columns["Required directions"] = ["pass" if one is None or one.holds else "fail" for one in checks]
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]
