"""Which features matter, and how correlation changes the ranking."""

from collections.abc import Hashable, Iterator

import numpy as np

from paribus.diagnostics.words import amount, apart
from paribus.reporting.findings.wording import CardKey, Finding, for_output
from paribus.reporting.review import Review
from paribus.results.effects import Effect
from paribus.results.importances import Importances
from paribus.runtime.phrases import series_of

_FOLLOWERS, _LISTED = 3, 5
_MATTERS = 0.02  # of the largest importance
_RANKING: CardKey = ("ranking", None)


def mattering(review: Review, output: int) -> list[Hashable]:
    """The features whose importance is neither slight nor within its error, the largest first."""
    sizes, permutation = review.ranking(output), review.permutation
    if all(name in review.curves and _is_level(review.curves[name]) for name in sizes):
        return []
    floor = max(_MATTERS * max(sizes.values()), 0)
    doubtful = () if permutation is None else [name for name in sizes if permutation.lower[name] <= 0]
    return [name for name, size in sizes.items() if size > floor and name not in doubtful]


def _is_level(effect: Effect) -> bool:
    """Neither the mean moves, nor do rows in ways that cancel."""
    curves = effect.values if effect.percentiles is None else effect.percentiles.centred
    moves = max(np.ptp(effect.values, axis=-1).max(), np.ptp(curves, axis=-1).max())
    return bool(moves <= 1e-12 * np.abs(effect.values).max())


def of_importance(review: Review) -> Iterator[Finding]:
    if not review.importance:
        return
    if review.permutation is not None:
        yield from _ranking(review, None)
        yield from _given_correlation(review)
    else:
        for output in review.outputs:
            yield from _ranking(review, output)


def _ranking(review: Review, output: int | None) -> Iterator[Finding]:
    """One score covers all outputs; without y, each has its own ranking."""
    names, permutation = mattering(review, output or 0), review.permutation
    labels = [review.subject.features[name].label for name in names]
    among = over_all_outputs(review, ", ") if output is None else for_output(review, output)
    if not names:
        judged = "changes the predictions" if permutation is None else "improves the fit to the observations"
        yield Finding(f"No feature clearly {judged} on these rows{among}.", output, _RANKING)
        return
    followers = labels[1 : _FOLLOWERS + 1]
    lead = f"{review.subject.name or 'The model'} relies most on {labels[0]}"
    lead += f", followed by {series_of(followers)}{among}" if followers else among
    if permutation is not None:
        yield Finding(f"{lead}. {_shuffling(permutation, names[0])}", output, _RANKING)
    else:
        measure = "partial dependence curves" if review.shap is None else "SHAP values"
        yield Finding(f"{lead}, going by the size of the {measure}.", output, _RANKING)
    slight = [review.subject.features[name].label for name in review.importance if name not in names]
    if slight:
        some = f"{len(slight):,} of the {len(review.importance):,} features"
        verb, each = ("add", "each has ") if slight[1:] else ("adds", "")
        what, chance = ("predictions", "") if permutation is None else ("fit", ", or none beyond chance")
        yield Finding(
            f"{series_of(slight) if len(slight) <= _LISTED else some} {verb} little to the {what}{among}:"
            f" {each}under {_MATTERS:.0%} of the importance of {labels[0]}{chance}.",
            output,
        )


def over_all_outputs(review: Review, separator: str) -> str:
    if len(review.provenance.outputs) == 1:
        return ""
    return f"{separator}over all {'classes' if review.provenance.of_classes else 'outputs'}"


def _shuffling(result: Importances, name: Hashable) -> str:
    sign, verb = (-1, "raises") if result.is_loss else (1, "lowers")
    before, after = apart(sign * result.baseline, sign * (result.baseline - result.mean[name]))
    return f"Shuffling {result.labels[name]} {verb} {result.score_name} from {before} to {after}."


def leader_of(result: Importances) -> str:
    ranked = sorted(result.mean, key=lambda name: -result.mean[name])
    clear = [name for name in ranked if result.lower[name] > 0]
    if not clear:
        return "none clearly matters"
    among = "" if clear[0] == ranked[0] else " of those that clearly do"
    return f"{result.labels[clear[0]]} matters most{among}"


def _given_correlation(review: Review) -> Iterator[Finding]:
    plain, conditional, grouped = review.permutation, review.conditional, review.grouped
    assert plain is not None
    if conditional is not None:
        shrunk = max(conditional.mean, key=lambda name: plain.mean[name] - conditional.mean[name])
        text = "Some main features are correlated. Shuffled among similar rows only, "
        text += leader_of(conditional)
        if conditional.upper[shrunk] < plain.mean[shrunk]:
            text += (
                f", and the importance of {plain.labels[shrunk]} is {amount(conditional.mean[shrunk])} where"
                f" the plain ranking has {amount(plain.mean[shrunk])}"
            )
        yield Finding(f"{text}.", card=_RANKING)
    if grouped is not None:
        joint = [name for name in grouped.groups if name not in plain.mean and grouped.lower[name] > 0]
        sizes = [f"{grouped.labels[name]} by {amount(grouped.mean[name])}" for name in joint]
        verb = "raise" if grouped.is_loss else "lower"
        if joint:
            lead = f"Strongly dependent features, shuffled together, {verb} {grouped.score_name}"
            yield Finding(f"{lead}: {'; '.join(sizes)}.", card=_RANKING)
