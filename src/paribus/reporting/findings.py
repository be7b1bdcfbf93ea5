"""What the results say, in plain sentences."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from paribus.data.axes import Axis
from paribus.diagnostics.words import spell
from paribus.plots.build.choices import MOST_LEVELS
from paribus.plots.build.rulers import extent
from paribus.plots.build.tracks import track_of
from paribus.plots.build.words import amount, column_of, level_name, percent, series_of
from paribus.plots.panels import WEAK
from paribus.reporting.observations import FEWEST_ROWS, Miss, find_misses, tested_bins
from paribus.reporting.review import Pair, Review
from paribus.results.effects import Effect
from paribus.results.importances import Importances
from paribus.results.regions import Regions

_NAMED, _SHAPES, _PAIRS, _WARNINGS = 3, 6, 3, 5
_MATTERS = 0.02  # of the largest importance
_MUCH_UNSUPPORTED = 0.25  # of the rows behind a curve
_LONG_STRETCH = 0.15  # of its points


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
        before, after = _apart(
            sign * permutation.baseline, sign * (permutation.baseline - permutation.mean[mattering[0]])
        )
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
        yield Finding(
            f"Little rests on {who}: {'each has' if slight[1:] else 'it has'} under {_MATTERS:.0%} of the"
            f" importance of {labels[0]}{', or none beyond chance' * (permutation is not None)}."
        )


def _apart(*values: float) -> list[str]:
    """Numbers with enough digits to tell them apart."""
    texts = column_of(np.array(values))
    for digits in range(4, 12):
        if len(set(texts)) < len(set(values)):
            texts = [f"{value:,.{digits}g}".replace("-", "−") for value in values]
    return texts


def _drawn(effect: Effect, output: int) -> np.ndarray:
    """Which points of a curve its panel shows."""
    track = track_of(effect.axes, effect.values[output], MOST_LEVELS)
    return np.isfinite(track.place(effect.axes[0].column))


def shape_of(effect: Effect, output: int) -> str:
    """A curve's pattern and its range."""
    pattern, provenance = effect.patterns[output], effect.provenance
    low, high = extent([effect.values[output, _drawn(effect, output)]])
    if pattern.kind == "flat":
        return str(pattern)
    low_text, high_text = _apart(low, high)
    return f"{pattern} The mean {provenance.describe(provenance.outputs[output])} spans {low_text} to {high_text}."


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
        yield Finding(f"There are none: the features' effects on the {result.provenance.describe()} add up.")
        return
    # With correlated features the effects overlap, and H² can pass 1.
    size = f"account for {percent(total)} of" if total < 1 else f"are large (H² is {total:.2f}) beside"
    none = " No single pair stands out." * (not review.notable)
    yield Finding(f"Interactions {size} the variation in the {quantity}.{none}", output=output)
    for number, pair in enumerate(review.notable[:_PAIRS]):
        output = int(result.pairwise_numerator[pair].argmax())
        first, second = (result.labels[name] for name in pair)
        strength = amount(float(np.sqrt(result.pairwise_numerator[pair][output])))
        quantity = result.provenance.describe(result.outputs[output])
        lead = "The strongest pair is" if number == 0 else "Next is" if number == 1 else "Then comes"
        text = f"{lead} {first} with {second}, which typically shifts the {quantity} by {strength}."
        if pair in review.regions:
            text += f" {switch_of(review.regions[pair], output)}"
        yield Finding(text, pair=pair, output=output)


def switch_of(regions: Regions, output: int) -> str:
    """How a feature's curve differs between the two sides of a split."""
    drawn, label = _drawn(regions.effect, output), regions.effect.label
    spans = {region: float(np.ptp(curve.values[output, drawn])) for region, curve in regions.curves.items()}
    strong, weak = max(spans, key=spans.__getitem__), min(spans, key=spans.__getitem__)
    if spans[strong] < 1.3 * spans[weak] or strong == weak:
        return f"The curve of {label} takes another shape where {regions.splits[0].right}."
    wide, narrow = _apart(spans[strong], spans[weak])
    return f"The curve of {label} spans {wide} where {strong}, and {narrow} elsewhere."


def warning_of(effect: Effect) -> str:
    """Why a curve cannot be taken at face value; empty if it can."""
    axis, causes = effect.axes[0], series_of(effect.support.correlated)
    if not causes or not effect.counts.any() or all(p.kind == "flat" for p in effect.patterns):
        return ""
    share = float(np.average(effect.unsupported, weights=effect.counts))
    if share >= _MUCH_UNSUPPORTED:
        return (
            f"{axis.label} is correlated with {causes}, so {percent(share)} of the rows behind its partial"
            " dependence are unrealistic."
        )
    weak = (1 - effect.unsupported < WEAK) & _drawn(effect, 0)
    if weak[effect.counts > 0].mean() <= _LONG_STRETCH:
        return ""
    return (
        f"{axis.label} is correlated with {causes}, so its partial dependence rests mostly on unrealistic"
        f" rows {_stretch(axis, weak)}."
    )


def _stretch(axis: Axis, weak: np.ndarray) -> str:
    """Where the weak points lie."""
    if axis.kind == "level":
        names = [level_name(axis.values[point]) for point in np.argsort(-axis.weights) if weak[point]]
        return f"for {series_of(names if len(names) <= 4 else [*names[:3], f'{len(names) - 3} more levels'])}"
    order = np.argsort(axis.column.floats())[: np.isfinite(axis.column.floats()).sum()]
    sound = np.flatnonzero(~weak[order])
    if not len(sound):
        return "throughout"
    ends = [f"below {_place(axis.values[order[sound[0]]])}"] * bool(sound[0] > 0)
    ends += [f"above {_place(axis.values[order[sound[-1]]])}"] * bool(sound[-1] < len(order) - 1)
    inside = ["in places between" if ends else "in places"] * bool(len(sound) <= np.ptp(sound))
    return series_of(ends + inside) or "where it is missing"


def _place(value: Any) -> str:
    return amount(float(value)) if isinstance(value, float | np.floating) and value % 1 else spell(value)


def _unrealistic(review: Review) -> Iterator[Finding]:
    checked = [name for name in _mattering(review) if name in review.detailed]
    warnings = {name: text for name in checked if (text := warning_of(review.curves[name]))}
    for name in list(warnings)[:_WARNINGS]:
        yield Finding(warnings[name], name)
    if rest := [review.curves[name].label for name in list(warnings)[_WARNINGS:]]:
        yield Finding(f"The curves of {series_of(rest)} also rest in part on unrealistic rows.")
    if any(name in review.ale for name in warnings):
        yield Finding("For these features prefer the ALE curve, which moves each row only a little.")
    if checked and not warnings:
        yield Finding("None of the main features' curves rests on unrealistic rows for long.")


def _where(review: Review, miss: Miss) -> str:
    bins = review.observations[miss.name].bins
    axis, edges = bins.axis, bins.edges
    value = axis.values[miss.bin]
    if axis.column.missing[miss.bin]:
        return f"{axis.label} is missing"
    if edges is None:
        return f"{axis.label} is {level_name(value)}"
    if not len(edges):
        return f"{axis.label} is near {_place(value)}"
    low, high = edges[miss.bin : miss.bin + 2]
    if low == high or (axis.kind == "number" and miss.bin and high - low == 1 and not (edges % 1).any()):
        return f"{axis.label} is {_place(high)}"
    first, last = (_place(low), _place(high)) if _place(low) != _place(high) else (spell(low), spell(high))
    if miss.bin == 0:
        return f"{axis.label} is at most {last}"
    return f"{axis.label} is above {first}" + f" and up to {last}" * (miss.bin < len(edges) - 2)


def miss_of(review: Review, miss: Miss) -> str:
    provenance = review.observations[miss.name].bins.provenance
    predicted, observed = _apart(miss.predicted, miss.observed)
    return (
        f"Where {_where(review, miss)} ({miss.rows:,} rows), the {provenance.describe(provenance.outputs[miss.output])}"
        f" is too {'high' if miss.predicted > miss.observed else 'low'}: {predicted} on average, against"
        f" {observed} observed."
    )


def _misses(review: Review) -> Iterator[Finding]:
    if not review.observations:
        return
    misses, tested = find_misses(review.observations), tested_bins(review.observations)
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
            f"In none of the {tested:,} bins with enough rows is there a miss that is both beyond chance and"
            " large enough to matter. That says little if the model was trained on these rows."
        )


def _limits(review: Review) -> Iterator[Finding]:
    if review.hurried:
        rows = min((effect.n_rows for effect in review.curves.values()), default=review.provenance.n_rows)
        total = review.provenance.total_rows
        how = f"the curves use a sample of {rows:,} of the {total:,} rows"
        how = how if rows < total else "some parts use a sample of the rows or a coarser grid"
        left_out = f", and there was no time for {series_of(review.omitted)}" * bool(review.omitted)
        yield Finding(f"To fit a time budget of {review.time_budget:g} s, {how}{left_out}.")
    elif review.provenance.n_rows < review.provenance.total_rows:
        yield Finding(f"The review uses {str(review.provenance).split('; ')[0]}.")
    if len(review.detailed) < len(review.curves):
        yield Finding(
            f"ICE, ALE, SHAP plots, interactions and the check for unrealistic rows cover the"
            f" {len(review.detailed)} most important of {len(review.subject.features):,} features."
        )
    if len(review.curves) < len(review.subject.features):
        yield Finding(
            f"{len(review.curves):,} of the {len(review.subject.features):,} features have a panel."
        )
    if not review.subject.has_y:
        yield Finding("No observed values were given, so the predictions were not checked against any.")
    elif review.subject.study.model.quantity == "score":
        yield Finding(
            "The model gives scores and no probabilities, so they were not compared with the classes."
        )
