"""A curve in words: its shape, and why it may not be taken at face value."""

from collections.abc import Hashable, Iterator

import numpy as np

from paribus.data.axes import Axis
from paribus.diagnostics.pattern import described_values, find_pattern
from paribus.diagnostics.words import amount, apart, level_name, spell_share
from paribus.plots.build.choices import MOST_LEVELS, variation
from paribus.plots.build.coordinates import coordinates_of
from paribus.plots.build.limits import extent
from paribus.plots.panels import WEAK
from paribus.reporting.findings.importance import mattering
from paribus.reporting.findings.wording import Finding, for_output, place
from paribus.reporting.review import MUCH_UNSUPPORTED, Review, unrealistic_share
from paribus.results.effects import Effect
from paribus.runtime.phrases import first_few, series_of

FEW = 0.02  # of the rows: a tail or a level with less is not worth a sentence

_SHAPES, _WARNINGS = 6, 5
_MOVES = 0.1  # of the predictions' standard deviation
_MANY_AGAINST = 0.05  # of the rows
_FEWEST_SAMPLED = 5_000  # rows, for a share to be within two points of that of all rows
_LONG_STRETCH = 0.15  # of a curve's points


def of_shapes(review: Review) -> Iterator[Finding]:
    for output in review.outputs:
        for name in _main_features(review, output)[:_SHAPES]:
            label, shape = review.curves[name].label, shape_of(review.curves[name], output)
            text = f"{label}{for_output(review, output)}: {shape[0].lower()}{shape[1:]}"
            yield Finding(text, output, ("feature", name), view="pd", lead=label)


def _main_features(review: Review, output: int) -> list[Hashable]:
    """Those that clearly matter or, if y is too noisy to tell, those that move the prediction most."""
    names = [name for name in mattering(review, output) if name in review.curves]
    if names:
        return names
    moves = {name: variation(one.values[[output]], one.counts) for name, one in review.curves.items()}
    least = _MOVES * review.provenance.spread[output]
    return [name for name in sorted(moves, key=lambda name: -moves[name]) if moves[name] > least > 0]


def drawn_points(effect: Effect) -> np.ndarray:
    """Which points of a curve its panel shows."""
    axis = effect.axes[0]
    if axis.kind != "level" or len(axis) <= MOST_LEVELS:
        return np.ones(len(axis), bool)
    return np.isfinite(coordinates_of(effect.axes, None, MOST_LEVELS).place(axis.column))


def shape_of(effect: Effect, output: int) -> str:
    """The pattern and the range of what a curve's panel shows."""
    drawn, provenance = drawn_points(effect), effect.provenance
    values = np.where(drawn, effect.values[output], np.nan)
    ratios = provenance.scale == "response" and provenance.link == "log"
    axis, scale = effect.axes[0], provenance.spread[output]
    pattern = find_pattern(axis, values, scale=scale, ratios=ratios)
    if pattern.kind == "flat":
        return str(pattern)
    described = extent([described_values(axis, values, scale=scale, ratios=ratios)])
    beyond = [end for end, own in zip(extent([values]), described, strict=True) if amount(end) != amount(own)]
    low, high = apart(*described)
    text = f"The mean {provenance.describe(provenance.outputs[output])} lies between {low} and {high}"
    if not drawn.all():
        text += " over the levels shown"
    if beyond:
        rare = "levels" if axis.kind == "level" else "values"
        text += f", and reaches {series_of(apart(*beyond))} at the rare {rare}"
    return f"{pattern} {text}.{_against(effect, output)}"


def _against(effect: Effect, output: int) -> str:
    rows, total = effect.percentiles, effect.provenance.total_rows
    if rows is None or rows.against[output] < _MANY_AGAINST or rows.n_rows < min(total, _FEWEST_SAMPLED):
        return ""
    sample = f", in a sample of {rows.n_rows:,}" if rows.n_rows < total else ""
    weighted = ", by weight" if effect.provenance.weights else ""
    return f" {rows.against[output]:.0%} of rows move the other way{weighted}{sample}."


def of_support(review: Review) -> Iterator[Finding]:
    main = {name for output in review.outputs for name in _main_features(review, output)}
    checked = [name for name in review.detailed if name in main]
    warnings = {name: text for name in checked if (text := warning_of(review.curves[name]))}
    for name in list(warnings)[:_WARNINGS]:
        label = review.curves[name].label
        lead = label if warnings[name].startswith(label) else ""
        yield Finding(warnings[name], card=("feature", name), view="pd", lead=lead)
    if rest := [review.curves[name].label for name in list(warnings)[_WARNINGS:]]:
        curves = "curves of" if rest[1:] else "curve of"
        yield Finding(f"Unrealistic rows also lie behind part of the {curves} {series_of(rest)}.")
    for output in review.outputs:
        doubts = {name: text for name in checked if (text := doubt_about_ale(review, name, output))}
        for name, text in doubts.items():
            yield Finding(text, output, ("feature", name), view="ale")
    sound = [name for name in warnings if _ale_is_a_check(review, name)]
    if sound:
        labels = series_of([review.curves[name].label for name in sound])
        text = f"Check {labels} against ALE, which moves each row only a little."
        yield Finding(text, card=("feature", sound[0]), view="ale")
    if checked and not warnings:
        yield Finding("None of the main features' curves depends much on unrealistic rows.")


def _ale_is_a_check(review: Review, name: Hashable) -> bool:
    effect = review.curves[name]
    if name not in review.ale or effect.support.derivation(effect.label):
        return False
    # From one level to another, or across a whole range, is no small move.
    if not effect.axes[0].ordered or len(review.ale[name].axes[0]) <= 2:
        return False
    return not any(doubt_about_ale(review, name, output) for output in review.outputs)


def doubt_about_ale(review: Review, name: Hashable, output: int) -> str:
    """Empty unless the effect is larger than is possible."""
    effect = review.ale.get(name)
    if (
        effect is None
        or effect.provenance.quantity not in ("probability", "share")
        or effect.spread[output] <= 1
    ):
        return ""
    quantity = effect.provenance.describe(effect.outputs[output])
    return (
        f"The ALE of {effect.label} spans {amount(effect.spread[output])}, which is more than the {quantity}"
        " can change: it adds up steps that come from different rows. Do not rely on it."
    )


def warning_of(effect: Effect) -> str:
    """Why a curve cannot be taken at face value; empty if it can."""
    axis, causes = effect.axes[0], series_of(effect.support.correlated)
    negligible = (effect.spread <= 0.01 * np.array(effect.provenance.spread)).all()
    if not causes or not effect.counts.any() or negligible:
        return ""
    if derivation := effect.support.derivation(effect.label):
        return f"{axis.label} cannot change alone, so its curve rests on impossible rows. {derivation}."
    if (share := unrealistic_share(effect)) >= MUCH_UNSUPPORTED:
        return (
            f"{axis.label} is correlated with {causes}, so {spell_share(share)} of the rows behind its"
            " partial dependence are unrealistic."
        )
    drawn = drawn_points(effect)
    weak = (1 - effect.unsupported < WEAK) & drawn
    if weak[effect.counts > 0].mean() <= _LONG_STRETCH:
        return ""
    # A tail that holds few rows, and neither the curve's high nor its low, misleads nobody.
    whole, sound = (np.ptp(extent([effect.values[:, shown]])) for shown in (drawn, drawn & ~weak))
    if np.average(weak, weights=effect.counts) < FEW and sound > 0.8 * whole:
        return ""
    where = _stretch(axis, weak)
    return f"{axis.label}: the curve rests mostly on unrealistic rows {where}, judging by {causes}."


def _stretch(axis: Axis, weak: np.ndarray) -> str:
    """Where the weak points lie."""
    if axis.kind == "level":
        names = [level_name(axis.values[point]) for point in np.argsort(-axis.weights) if weak[point]]
        return f"for {series_of(first_few(names))}"
    order = np.argsort(axis.column.floats())[: np.isfinite(axis.column.floats()).sum()]
    sound = np.flatnonzero(~weak[order])
    if not len(sound):
        return "throughout"
    parts = []
    if sound[0] > 0:
        parts.append(f"below {place(axis, axis.values[order[sound[0]]])}")
    if sound[-1] < len(order) - 1:
        parts.append(f"above {place(axis, axis.values[order[sound[-1]]])}")
    if len(sound) <= np.ptp(sound):
        parts.append("in places between" if parts else "in places")
    return series_of(parts) or "where it is missing"
