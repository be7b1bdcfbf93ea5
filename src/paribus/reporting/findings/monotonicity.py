"""Whether each required direction holds."""

from collections.abc import Iterator

from paribus.diagnostics.strata import FEWEST_ROWS
from paribus.diagnostics.words import amount, spell, spell_share
from paribus.reporting.findings.wording import Finding, of_model
from paribus.reporting.review import Review
from paribus.results.monotonicity import MonotonicityCheck


def of_monotonicity(review: Review) -> Iterator[Finding]:
    for check in () if review.monotonicity is None else review.monotonicity.values():
        verdict = "Pass" if check.holds else "Fail"
        text = f"{verdict}: {of_model(review, describe_check(review, check))}"
        yield Finding(text, card=("feature", check.axis.feature.name), view="pd", lead=verdict)


def describe_check(review: Review, check: MonotonicityCheck) -> str:
    text, provenance = check.verdict, check.provenance
    if review.subject.request.include_rows:
        if (worst := check.worst) is not None:
            text += (
                f" The worst is row {worst.row}, which moves by {amount(worst.change)} from"
                f" {spell(worst.start)} to {spell(worst.end)}."
            )
    elif 0 < check.violating_rows < FEWEST_ROWS:  # the share would give their number away
        text = _without_share(check, "very few")
    elif 0 < check.n_rows - check.violating_rows < FEWEST_ROWS and not check.holds:
        text = _without_share(check, "nearly all")
    if provenance.n_rows < provenance.total_rows:
        text += f" Only a sample of {provenance.n_rows:,} rows was tested."
    return text


def _without_share(check: MonotonicityCheck, words: str) -> str:
    before, _, after = check.verdict.rpartition(spell_share(check.share))
    return f"{before.removesuffix('at least ')}{words}{after}"
