"""The search for misses, in words."""

from collections.abc import Hashable, Iterator

from paribus.diagnostics.misses.search import Gap, Miss
from paribus.diagnostics.misses.segments import Segment
from paribus.diagnostics.words import apart, spell_share, times
from paribus.methods.stratified import GROUP, PREDICTION
from paribus.reporting.findings.wording import CardKey, Finding, of_model, quantity_of, with_size
from paribus.reporting.review import Review
from paribus.runtime.phrases import counted, series_of


def missed_outputs(review: Review) -> list[int]:
    verdicts = () if review.misses is None else review.misses.verdicts
    return [number for number, one in enumerate(verdicts) if one.shifted or one.misses or one.elsewhere]


def of_misses(review: Review) -> Iterator[Finding]:
    if review.misses is None:
        return
    missed, lead = missed_outputs(review), review.subject.name
    for output, verdict in enumerate(review.misses.verdicts):
        texts: list[tuple[str, CardKey | None]] = [(_overall(review, output), ("along", None))]
        texts += [(describe_miss(review, output, miss), card_of(miss.segment)) for miss in verdict.misses]
        if verdict.elsewhere is not None:
            texts.append((f"Outside these segments, {_how_far(review, output, verdict.elsewhere)}.", None))
        if output not in missed:
            texts.append((_all_clear(review, output), None))
        for text, card in texts:
            yield Finding(of_model(review, text), output, card, view="observed", lead=lead)


def card_of(segment: Segment) -> CardKey:
    key: Hashable = segment.conditions[0].key
    return ("groups", None) if key == GROUP else ("along", None) if key == PREDICTION else ("feature", key)


def _overall(review: Review, output: int) -> str:
    assert review.misses is not None
    verdict, provenance = review.misses.verdicts[output], review.misses.provenance
    rows = f"Over {counted(len(review.rows.block), 'row')}"
    if verdict.shifted:
        return f"{rows}, {_how_far(review, output, verdict.overall, ' throughout')}."
    if provenance.quantity == "coverage":
        return f"{rows}, {_coverage(verdict.overall, f'the {quantity_of(review, output)}')}."
    predicted, observed = apart(verdict.overall.predicted, verdict.overall.observed)
    if abs(verdict.overall.predicted - verdict.overall.observed) < 5e-4 * abs(verdict.overall.observed):
        predicted = observed = apart(verdict.overall.observed)[0]
    return f"{rows}, the mean {_quantity(review, output)} is {predicted}, against {observed} observed."


def describe_miss(review: Review, output: int, miss: Miss) -> str:
    assert review.misses is not None
    text = f"Where {with_size(review, miss.segment)}, {_how_far(review, output, miss)}."
    if not review.misses.verdicts[output].shifted:
        return text
    if review.misses.provenance.quantity == "coverage":
        return f"{text} The overall shift alone would give {spell_share(miss.expected)}."
    return f"{text} The overall shift alone would give {apart(miss.expected, miss.observed)[0]}."


def _quantity(review: Review, output: int) -> str:
    assert review.misses is not None
    provenance = review.misses.provenance  # on the response scale, whatever the curves show
    if provenance.quantity == "coverage":
        return quantity_of(review, output)
    return provenance.describe(provenance.outputs[output])


def _how_far(review: Review, output: int, gap: Gap | Miss, extent: str = "") -> str:
    assert review.misses is not None
    quantity, direction = _quantity(review, output), "too high" if gap.predicted > gap.observed else "too low"
    if review.misses.provenance.quantity == "coverage":
        direction = "too low" if gap.observed < gap.predicted else "too high"
        return f"the {quantity} is {direction}{extent}: {_coverage(gap, 'it')}"
    if review.misses.has_ratios and gap.predicted > 0 and gap.observed > 0:
        ratio = gap.predicted / gap.observed
        direction = f"{times(ratio) if ratio >= 2 else spell_share(abs(ratio - 1))} {direction}"
    predicted, observed = apart(gap.predicted, gap.observed)
    return f"the {quantity} is {direction}{extent}: {predicted} on average, against {observed} observed"


def _coverage(gap: Gap | Miss, quantile: str) -> str:
    return (
        f"{spell_share(gap.observed)} of the outcomes lie at or below {quantile}, where"
        f" {spell_share(gap.predicted)} should"
    )


def _all_clear(review: Review, output: int) -> str:
    assert review.misses is not None
    if not review.misses.n_segments:
        return "The rows are too few to search for misses."
    searched = ["the features' levels and stretches"]
    if review.rows.groups is not None:
        searched.append("the groups")
    if review.misses.n_columns > 1:
        searched.append("pairs of the main features")
    searched.append(f"the {_quantity(review, output)} itself")
    return (
        f"None of the segments searched shows a clear miss: {series_of(searched)}. That says little if the"
        " model was trained on these rows."
    )
