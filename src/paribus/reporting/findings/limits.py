"""What the review left out, pooled or sampled."""

from collections.abc import Iterator

from paribus.diagnostics.strata import FEWEST_ROWS
from paribus.reporting.findings.wording import Finding, of_model
from paribus.reporting.review import Review, Reviews
from paribus.runtime.phrases import series_of

_LISTED_GROUPS = 20


def of_limits(reviews: Reviews) -> Iterator[Finding]:
    champion = reviews.champion
    if champion.is_withheld:
        yield Finding(
            f"With fewer than {FEWEST_ROWS} rows, any result would show them. Pass include_rows=True to see"
            " the review."
        )
        return
    for review in reviews.each:
        yield from (Finding(of_model(review, text)) for text in (*_savings(review), *review.remarks))
    if reviews.comparisons:
        yield Finding(
            f"Shapes, ICE, ALE, SHAP and interactions are those of {champion.subject.name}. To see those of"
            " another model, put it first."
        )
    if (groups := champion.rows.groups) is not None:
        sizes = [
            f"{name} ({rows:,} rows)"
            for name, rows in zip(groups.strata.names, groups.strata.rows, strict=True)
        ]
        listed = series_of(sizes) if len(sizes) <= _LISTED_GROUPS else f"{len(sizes)} in all"
        yield Finding(
            f"The groups by {groups.label} are {listed}. Each has its own partial dependence, and its own ALE"
            " where it has the rows; all other plots of features pool them.",
            card=None if champion.observed is None else ("groups", None),
        )
    yield from map(Finding, _coverage(champion))


def _savings(review: Review) -> Iterator[str]:
    parts: dict[int, list[str]] = {}
    for part, rows in review.sampled.items():
        parts.setdefault(rows, []).append(part)
    savings = [f"{rows:,} sampled rows for {series_of(some)}" for rows, some in parts.items()]
    if review.coarse:
        savings.append("coarser grids")
    if savings:
        yield f"To fit a time budget of {review.time_budget:g} s, the review uses {'; '.join(savings)}."
    if review.omitted:
        yield f"The time budget left no time for {series_of(review.omitted)}."


def _coverage(review: Review) -> Iterator[str]:
    provenance, features = review.provenance, review.subject.features
    if provenance.n_rows < provenance.total_rows:
        yield f"As asked, the review rests on {str(provenance).split('; ')[0]}."
    if len(review.outputs) < len(provenance.outputs):
        kind = "classes" if provenance.of_classes else "outputs"
        yield f"The page shows the first {len(review.outputs)} of {len(provenance.outputs):,} {kind}."
    if len(review.detailed) < len(review.curves):
        yield (
            "ICE, ALE, SHAP plots, interactions and the check for unrealistic rows cover the"
            f" {len(review.detailed)} most important of {len(features):,} features."
        )
    undrawn = [feature.label for name, feature in features.items() if not review.axes.can_draw(name)]
    if undrawn:
        yield f"There is no panel for {series_of(undrawn)}, whose levels are too many or too rare."
    if len(review.curves) + len(undrawn) < len(features):
        yield f"The {len(review.curves):,} most important of {len(features):,} features have a panel."
    if review.misses is not None and review.misses.n_columns < len(features) - len(undrawn):
        yield f"Misses were sought along the {review.misses.n_columns} most important features."
    if review.detailed and review.curves[review.detailed[0]].percentiles is None:
        yield "There are no ICE bands, since the rows are so few that a band would show single ones."
    if review.axes.overruled:
        yield "The grids are round numbers: those asked for are rows' own values, and need include_rows=True."
    if not review.subject.has_y:
        yield "No observed values were given, so the predictions were not checked against any."
