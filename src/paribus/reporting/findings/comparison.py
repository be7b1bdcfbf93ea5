"""Challengers against the champion, in words."""

from collections.abc import Iterator

import numpy as np

from paribus.diagnostics.words import amount, apart
from paribus.methods.disagreement import Disagreement
from paribus.reporting.findings.misses import card_of
from paribus.reporting.findings.wording import Finding, for_output, quantity_of, with_size
from paribus.reporting.review import Comparison, Review, Reviews
from paribus.results.importances import score_name
from paribus.runtime.phrases import series_of

_FEATURES = 3
_SLIGHT = 0.01  # of the predictions' standard deviation


def of_comparison(reviews: Reviews) -> Iterator[Finding]:
    names = [review.subject.name for review in reviews.each]
    for scoring, scores in reviews.scores.items():
        each = [f"{text} for {name}" for text, name in zip(score_texts(scoring, scores), names, strict=True)]
        yield Finding(f"The {score_name(scoring)} is {series_of(each)}; {which_is_better(scoring)}.")
    for comparison in reviews.comparisons:
        for output in reviews.champion.outputs:
            yield from _of_output(reviews.champion, comparison, output)


def which_is_better(scoring: str) -> str:
    return "lower is better" if scoring.startswith("neg_") else "higher is better"


def score_texts(scoring: str, scores: list[float]) -> list[str]:
    sign = -1 if scoring.startswith("neg_") else 1
    defined = [sign * score for score in scores if np.isfinite(score)]
    texts = iter(apart(*defined) if defined else ())
    return [next(texts) if np.isfinite(score) else "not defined" for score in scores]


def _of_output(champion: Review, comparison: Comparison, output: int) -> Iterator[Finding]:
    names = champion.subject.name, comparison.challenger.subject.name
    overall, *segments = comparison.disagreements[output]
    response = comparison.provenance.describe(comparison.provenance.outputs[output])
    if overall.distance <= 1e-9 * max(np.abs(overall.predicted)):
        yield Finding(f"{names[0]} and {names[1]} give the same {response} in every row.", output)
        return
    yield Finding(
        f"The {response} typically differs by {amount(overall.distance)} between {names[0]} and {names[1]}."
        f" Over all rows it is {_means(overall, names)}.{_favour(overall, names, '')}",
        output,
    )
    gaps = {name: gap[output] for name, gap in comparison.curve_gaps.items()}
    least = _SLIGHT * champion.provenance.spread[output]
    widest = [name for name in sorted(gaps, key=lambda name: -gaps[name]) if gaps[name] > least][:_FEATURES]
    if widest:
        features = {**comparison.challenger.subject.features, **champion.subject.features}
        listed = series_of([f"{features[name].label} ({amount(gaps[name])})" for name in widest])
        yield Finding(
            f"The curves of {names[0]} and {names[1]} disagree most on {listed}. Each figure is the typical"
            f" gap in the {quantity_of(champion, output)}, beyond a constant.",
            output,
            ("feature", widest[0]),
            view="pd",
        )
    for one in segments:
        assert one.segment is not None
        yield Finding(
            f"They disagree where {with_size(champion, one.segment)}{for_output(champion, output)}:"
            f" {_means(one, names)}.{_favour(one, names, ' there')}",
            output,
            card_of(one.segment),
            view="pd" if one.observed is None else "observed",
        )


def _means(found: Disagreement, names: tuple[str, str]) -> str:
    first, second, *observed = apart(*found.predicted, *([] if found.observed is None else [found.observed]))
    text = f"{first} on average for {names[0]} and {second} for {names[1]}"
    return f"{text}, against {observed[0]} observed" if observed else text


def _favour(found: Disagreement, names: tuple[str, str], where: str) -> str:
    if not found.judged:
        return ""
    if found.favoured is None:
        return f" Row by row, the observations do not clearly favour either{where}."
    return f" Row by row, the observations favour {names[found.favoured]}{where}."
