"""Which results are worth telling, under the headings of the findings."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from paribus.plots.build.words import amount, column_of, percent, series_of
from paribus.plots.panels import WEAK
from paribus.reporting.observations import FEWEST_ROWS, find_misses, tested_bins
from paribus.reporting.review import Pair, Review
from paribus.reporting.sentences import apart, miss_of, shape_of, switch_of, unrealistic_share, warning_of
from paribus.results.effects import Effect
from paribus.results.importances import Importances

_NAMED, _SHAPES, _PAIRS, _WARNINGS = 3, 6, 3, 5
_MATTERS = 0.02  # of the largest importance


@dataclass(frozen=True)
class Finding:
    text: str
    feature: Hashable | None = None  # whose panel shows it
    pair: Pair | None = None
    output: int = 0


def find(review: Review) -> dict[str, list[Finding]]:
    """The findings under their headings."""
    sections = {
        "What matters": _importance(review),
        "How the main features act": _shapes(review),
        "Interactions": _interactions(review),
        "Curves that rest on unrealistic rows": _unrealistic(review),
        "Where predictions miss the observations": _misses(review),
        "Limits of this review": _limits(review),
    }
    return {heading: found for heading, findings in sections.items() if (found := list(findings))}


def score_name(permutation: Importances) -> str:
    name = permutation.scoring.removeprefix("neg_").replace("_", " ")
    return {"r2": "R²", "mean poisson deviance": "Poisson deviance"}.get(name, name)


def _mattering(review: Review) -> list[Hashable]:
    """The features whose importance is neither slight nor within the noise of shuffling."""
    sizes = {name: float(size.mean()) for name, size in review.importance.items()}
    floor = max(_MATTERS * max(sizes.values(), default=0), 0)
    errors = {} if review.permutation is None else review.permutation.standard_error
    moving = [name for name in sizes if name not in review.curves or not _is_level(review.curves[name])]
    if not moving:
        return []
    return [name for name, size in sizes.items() if size > max(floor, 2 * errors.get(name, 0))]


def _is_level(effect: Effect) -> bool:
    curves = effect.values if effect.individual is None else effect.individual
    return bool(np.ptp(curves, axis=-1).max() <= 1e-12 * np.abs(curves).max())


def _importance(review: Review) -> Iterator[Finding]:
    mattering, permutation = _mattering(review), review.permutation
    labels = [review.subject.features[name].label for name in mattering]
    if not mattering:
        judged = "changes the predictions" if permutation is None else "improves the fit to the observations"
        yield Finding(f"No feature clearly {judged} on these rows.")
        return
    named = labels[1 : _NAMED + 1]
    lead = f"The model relies most on {labels[0]}" + f", followed by {series_of(named)}" * bool(named)
    if permutation is not None:
        sign = -1 if permutation.scoring.startswith("neg_") else 1
        scores = sign * np.array(
            [permutation.baseline, permutation.baseline - permutation.mean[mattering[0]]]
        )
        before, after = map(amount, scores) if min(abs(scores)) < 0.1 * max(abs(scores)) else apart(*scores)
        verb = "raises" if sign < 0 else "lowers"
        yield Finding(
            f"{lead}. Shuffling {labels[0]} {verb} {score_name(permutation)} from {before} to {after}."
        )
    else:
        measure = "partial dependence curves" if review.shap is None else "SHAP values"
        yield Finding(f"{lead}, going by the size of {'their' if named else 'its'} {measure}.")
    slight = [review.subject.features[name].label for name in review.importance if name not in mattering]
    if slight:
        count = f"{len(slight):,} of the {len(review.importance):,} features"
        who = series_of(slight) if len(slight) <= _WARNINGS else count
        verb = "add" if slight[1:] else "adds"
        what, chance = ("predictions", "") if permutation is None else ("fit", ", or none beyond chance")
        yield Finding(
            f"{who} {verb} little to the {what}: {'each has ' * bool(slight[1:])}under {_MATTERS:.0%} of the"
            f" importance of {labels[0]}{chance}."
        )


def _shapes(review: Review) -> Iterator[Finding]:
    for name in [name for name in _mattering(review) if name in review.curves][:_SHAPES]:
        effect = review.curves[name]
        output = int(np.argmax(effect.spread))
        shape = shape_of(effect, output)
        several = f", for {effect.outputs[output]}" * (len(effect.outputs) > 1)
        yield Finding(f"{effect.label}{several}: {shape[0].lower()}{shape[1:]}", name, output=output)


def _interactions(review: Review) -> Iterator[Finding]:
    result = review.interactions
    if result is None:
        return
    output = int(result.total.argmax())
    quantity, total = result.provenance.describe(result.outputs[output]), float(result.total[output])
    if total < 1e-9:
        scale = result.provenance.describe()
        yield Finding(f"There are none on these rows: the features' effects on the {scale} add up.")
        return
    # With correlated features the effects overlap, and H² can pass 1.
    size = f"account for {percent(total)} of" if total < 1 else f"are large (H² is {total:.2f}) beside"
    none = " No single pair stands out." * (not review.notable)
    most = f", the most for any {'class' if result.provenance.of_classes else 'output'}" * (
        len(result.outputs) > 1
    )
    yield Finding(f"Interactions {size} the variation in the {quantity}{most}.{none}", output=output)
    for number, pair in enumerate(review.notable[:_PAIRS]):
        output = int(result.pairwise_numerator[pair].argmax())
        first, second = (result.labels[name] for name in pair)
        strength = amount(float(np.sqrt(result.pairwise_numerator[pair][output])))
        quantity = result.provenance.describe(result.outputs[output])
        lead = "The strongest pair is" if number == 0 else "Next is" if number == 1 else "Then comes"
        text = f"{lead} {first} with {second}, which typically shifts the {quantity} by {strength}."
        if pair in review.regions:
            text += f" {switch_of(review.regions[pair], output)}"
        if pair in review.surfaces and unrealistic_share(review.surfaces[pair]) > WEAK:
            text += " Most rows behind its surface are unrealistic."
        yield Finding(text, pair=pair, output=output)


def _unrealistic(review: Review) -> Iterator[Finding]:
    checked = [name for name in _mattering(review) if name in review.detailed]
    warnings = {name: text for name in checked if (text := warning_of(review.curves[name]))}
    for name in list(warnings)[:_WARNINGS]:
        yield Finding(warnings[name], name)
    if rest := [review.curves[name].label for name in list(warnings)[_WARNINGS:]]:
        yield Finding(f"The curves of {series_of(rest)} also rest in part on unrealistic rows.")
    if any(name in review.ale for name in warnings):
        yield Finding("Check these against their ALE curves, which move each row only a little.")
    if checked and not warnings:
        yield Finding("None of the main features' curves depends much on unrealistic rows.")


def _misses(review: Review) -> Iterator[Finding]:
    if not review.observations:
        return
    misses, tested = find_misses(review.observations), tested_bins(review.observations)
    some = next(iter(review.observations.values()))
    provenance, output = some.bins.provenance, int(np.abs(np.diff(some.overall, axis=0)).argmax())
    predicted, observed = column_of(some.overall[:, output])
    yield Finding(
        f"Over {provenance.n_rows:,} row{'s' * (provenance.n_rows > 1)}, the mean"
        f" {provenance.describe(provenance.outputs[output])} is {predicted}, against {observed} observed."
    )
    for miss in misses[:_WARNINGS]:
        yield Finding(miss_of(review, miss), miss.name, output=miss.output)
    if len(misses) > _WARNINGS:
        more = len(misses) - _WARNINGS
        yield Finding(
            f"There are misses along {more:,} more feature{'s' * (more > 1)}, marked in the panels."
        )
    if not tested:
        yield Finding(f"No bin has the {FEWEST_ROWS} rows needed to judge the predictions.")
    elif not misses:
        yield Finding(
            f"None of the {tested:,} bins with enough rows shows a clear miss that is large enough to matter."
            " That says little if the model was trained on these rows."
        )


def _limits(review: Review) -> Iterator[Finding]:
    parts: dict[int, list[str]] = {}
    for part, rows in review.sampled.items():
        parts.setdefault(rows, []).append(part)
    savings = [f"{rows:,} sampled rows for {series_of(some)}" for rows, some in parts.items()]
    savings += ["coarser grids"] * review.coarse
    if savings:
        yield Finding(
            f"To fit a time budget of {review.time_budget:g} s, the review uses {'; '.join(savings)}."
        )
    if review.omitted:
        yield Finding(f"The time budget left no time for {series_of(review.omitted)}.")
    if review.provenance.n_rows < review.provenance.total_rows:
        yield Finding(f"As asked, the review rests on {str(review.provenance).split('; ')[0]}.")
    if len(review.detailed) < len(review.curves):
        yield Finding(
            f"ICE, ALE, SHAP plots, interactions and the check for unrealistic rows cover the"
            f" {len(review.detailed)} most important of {len(review.subject.features):,} features."
        )
    features = review.subject.features
    undrawn = [feature.label for name, feature in features.items() if not review.subject.can_draw(name)]
    if undrawn:
        yield Finding(f"There is no panel for {series_of(undrawn)}, whose levels are too many or too rare.")
    if len(review.curves) + len(undrawn) < len(features):
        yield Finding(
            f"The {len(review.curves):,} most important of {len(features):,} features have a panel."
        )
    if not review.subject.has_y:
        yield Finding("No observed values were given, so the predictions were not checked against any.")
    elif review.subject.study.model.quantity == "score":
        yield Finding(
            "The model gives scores and no probabilities, so they were not compared with the classes."
        )
