"""Interactions in words: how large they are, which pairs have them, and where they switch on."""

from collections.abc import Iterator

import numpy as np

from paribus.diagnostics.words import amount, column_of, spell_share, times
from paribus.plots.panels import WEAK
from paribus.reporting.findings.shapes import FEW, drawn_points
from paribus.reporting.findings.wording import Finding, of_model, places
from paribus.reporting.review import Review, notable_pairs, unrealistic_share
from paribus.results.base import Provenance
from paribus.results.effects import Effect
from paribus.results.regions import Regions


def of_interactions(review: Review) -> Iterator[Finding]:
    result = review.interactions
    if result is None:
        return
    measured = {name for pair in result.pairwise for name in pair}
    among = "" if len(measured) == len(review.subject.features) else " among the main features"
    for output in review.outputs:
        pairs, total = notable_pairs(result, [output]), total_of(review, output)
        if not pairs and not is_additive(review, output):
            total += f" No single pair{among} stands out."
        yield Finding(of_model(review, total), output, ("pairs", None), lead=review.subject.name)
        for lead, pair in zip(
            (f"The strongest pair{among} is", "Next is", "Then comes"), pairs, strict=False
        ):
            first, second = (result.labels[name] for name in pair)
            strength = float(np.sqrt(result.pairwise_numerator[pair][output]))
            shifts = _shifts(result.provenance, output, strength)
            text = f"{lead} {first} with {second}, which typically {shifts}."
            if pair in review.regions:
                text += f" {switch_of(review.regions[pair], output)}"
            if pair in review.surfaces and unrealistic_share(review.surfaces[pair]) > WEAK:
                text += " Most rows behind its surface are unrealistic."
            yield Finding(text, output, ("pair", pair) if pair in review.surfaces else ("pairs", None))


def is_additive(review: Review, output: int) -> bool:
    return review.interactions is not None and bool(review.interactions.total[output] < 1e-9)


def total_of(review: Review, output: int) -> str:
    assert review.interactions is not None
    provenance, total = review.interactions.provenance, float(review.interactions.total[output])
    quantity = provenance.describe(provenance.outputs[output])
    if is_additive(review, output):
        effects = (
            f"{_response(provenance, output)} multiply" if _is_logarithm(provenance) else f"{quantity} add up"
        )
        return f"There are no interactions on these rows: the features' effects on the {effects}."
    sample = (
        f", in a sample of {provenance.n_rows:,} rows" if provenance.n_rows < provenance.total_rows else ""
    )
    if total < 1:
        return f"Interactions account for {spell_share(total)} of the variance of the {quantity}{sample}."
    return (
        f"What the features' single effects leave unexplained varies {times(total)} as much as the {quantity}"
        " itself (H²). That is no share: the effects of correlated features overlap."
    )


def _is_logarithm(provenance: Provenance) -> bool:
    return provenance.scale == "link" and provenance.link == "log"


def _response(provenance: Provenance, output: int) -> str:
    return provenance.noting(quantity="prediction").describe(provenance.outputs[output])


def _shifts(provenance: Provenance, output: int, size: float) -> str:
    if _is_logarithm(provenance):
        return f"makes the {_response(provenance, output)} {times(np.exp(size))} as high or as low"
    return f"shifts the {provenance.describe(provenance.outputs[output])} by {amount(size)}"


def switch_of(regions: Regions, output: int) -> str:
    """The move along a feature on which the two sides of a split disagree most."""
    effect, axis, provenance = regions.effect, regions.effect.axes[0], regions.effect.provenance
    (few, minority), (_, majority) = sorted(regions.curves.items(), key=lambda item: item[1].n_rows)
    start, end = _widest_move(effect, minority.values[output] - majority.values[output])
    changes = np.array([np.diff(part.values[output, [start, end]])[0] for part in (minority, majority)])
    if _is_logarithm(provenance):
        quantity = _response(provenance, output)
        there, elsewhere = (
            f"becomes {times(np.exp(change))} as high" if abs(change) >= 0.005 else "stays level"
            for change in changes
        )
    else:
        quantity = provenance.describe(effect.outputs[output])
        there, elsewhere = (
            f"{'rises' if change > 0 else 'falls'} by {size}" if size.strip("0.") else "stays level"
            for change, size in zip(changes, column_of(np.abs(changes)), strict=True)
        )
    first, last = places(axis, axis.values[start], axis.values[end])
    return (
        f"As {axis.label} goes from {first} to {last}, the {quantity} {there} where {few}, and {elsewhere}"
        " elsewhere."
    )


def _widest_move(effect: Effect, gap: np.ndarray) -> tuple[int, int]:
    """The two points between which `gap` changes most; common and realistic ones, if there are any."""
    axis, shares = effect.axes[0], effect.counts / effect.counts.sum()
    points = np.flatnonzero(drawn_points(effect))
    if axis.kind == "level":
        common = shares[points] >= FEW
    else:
        points = points[np.argsort(axis.column.floats()[points])]
        below = np.cumsum(shares[points])
        common = (below >= FEW) & (below - shares[points] <= 1 - FEW)
        common &= ~axis.column.missing[points] | (shares[points] >= FEW)
    realistic = common & (effect.unsupported[points] <= WEAK)
    common = realistic if shares[points[realistic]].sum() > 0.5 and realistic.sum() > 1 else common
    if common.any() and np.ptp(gap[points[common]]):
        points = points[common]
    start, end = sorted([gap[points].argmin(), gap[points].argmax()])
    if axis.kind != "level" and start < end and not axis.column.missing[points[end]]:
        # Leave out the ends of the stretch, where little happens.
        done = (gap[points[start : end + 1]] - gap[points[start]]) / (gap[points[end]] - gap[points[start]])
        last = np.argmax(done >= 0.95)
        start, end = start + np.flatnonzero(done[:last] <= 0.05)[-1], start + last
    return int(points[start]), int(points[end])
