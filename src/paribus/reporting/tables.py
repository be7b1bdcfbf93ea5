"""The report's numbers, as lines with common columns for its CSV files and frame. None is a row of X."""

import csv
import io
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from paribus.data.axes import Axis
from paribus.data.columns import is_missing, objects
from paribus.diagnostics.words import spell
from paribus.reporting.review import Review
from paribus.reporting.subject import Pair
from paribus.results.effects import Effect
from paribus.results.importances import Importances
from paribus.results.observed import ObservedBins
from paribus.runtime.files import spreadsheet_text

if TYPE_CHECKING:
    import pandas as pd

# Some lines, by column. A list has an entry for each line, and anything else holds for all of them.
Lines = dict[str, Any]

_FIRST = ("model", "method", "feature", "grid", "feature_2", "grid_2", "group", "output", "quantity", "value")
_PLACES = ("grid", "grid_2")


def columns_of(table: Iterable[Lines]) -> list[str]:
    names = dict.fromkeys(name for lines in table for name in lines)
    return [*(name for name in _FIRST if name in names), *(name for name in names if name not in _FIRST)]


def _column(lines: Lines, name: str) -> list[Any]:
    values = lines.get(name)
    return values if isinstance(values, list) else [values] * len(lines["value"])


def as_frame(table: Sequence[Lines]) -> "pd.DataFrame":
    import pandas as pd

    names = columns_of(table) or ["method", "feature", "grid", "output", "quantity", "value"]
    columns = {name: objects(value for lines in table for value in _column(lines, name)) for name in names}
    return pd.DataFrame(columns).infer_objects()


def as_csv(table: Iterable[Lines], columns: Sequence[str], *, header: bool) -> str:
    """Text in which no name can run as a formula."""
    text = io.StringIO()
    writer = csv.writer(text)
    if header:
        writer.writerow(columns)
    for lines in table:
        writer.writerows(zip(*(_cells(lines, name) for name in columns), strict=True))
    return text.getvalue()


def _cells(lines: Lines, name: str) -> list[str]:
    values = lines.get(name)
    if not isinstance(values, list):
        return [cell(values)] * len(lines["value"])
    return [cell(value) or "(missing)" for value in values] if name in _PLACES else list(map(cell, values))


def cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if value != value else f"{value:.10g}"
    if isinstance(value, np.floating):
        return cell(float(value))
    if isinstance(value, int | np.integer) and not isinstance(value, np.timedelta64):
        return str(value)
    return "" if is_missing(value) else spreadsheet_text(spell(value))


def _lines(review: Review, method: str, **columns: Any) -> Lines:
    model = {"model": review.subject.name} if review.subject.name else {}
    listed = {name: one.tolist() if isinstance(one, np.ndarray) else one for name, one in columns.items()}
    return {**model, "method": method, **listed}


def _points(axis: Axis) -> list[Any]:
    return list(axis.values) if axis.values.dtype.kind in "Mm" else axis.values.tolist()


def _of_effect(review: Review, method: str, effect: Effect, output: int) -> Iterator[Lines]:
    """That of all rows, then each group's."""
    first, *others = effect.axes
    places: Lines = {"feature": first.feature.name, "grid": _points(first)}
    for second in others:
        places["grid"] = [point for point in places["grid"] for _ in range(len(second))]
        places |= {"feature_2": second.feature.name, "grid_2": _points(second) * len(first)}
    for label, part in [(None, effect), *effect.groups.items()]:
        columns = places | {"output": effect.outputs[output], "quantity": effect.provenance.quantity}
        if label is not None:
            columns["group"] = str(label)
        arrays = {
            "value": part.values,
            "standard_error": part.standard_error,
            "lower": part.lower,
            "upper": part.upper,
        }
        columns |= {name: array[output].ravel() for name, array in arrays.items() if array is not None}
        if review.subject.request.include_rows:
            columns["weight"] = part.counts.ravel()
        yield _lines(review, method, **columns)


def of_feature(review: Review, name: Hashable, output: int) -> Iterator[Lines]:
    effect = review.curves[name]
    pooled, *groups = _of_effect(review, "partial dependence", effect, output)
    if name in review.detailed:
        pooled["unrealistic"] = effect.unsupported.round(2).tolist()
    yield from (pooled, *groups)
    common = {"feature": name, "output": effect.outputs[output]}
    if effect.percentiles is not None and not review.subject.request.include_rows:
        levels = dict(zip(effect.percentiles.levels, effect.percentiles.centred[:, output], strict=True))
        quantity, median = f"change in {effect.provenance.quantity}", levels.pop(50)
        bands = {f"percentile_{level}": values for level, values in levels.items()}
        yield _lines(
            review, "ICE percentiles", **common, grid=pooled["grid"], quantity=quantity, value=median, **bands
        )
    if name in review.ale:
        yield from _of_effect(review, "ALE", review.ale[name], output)
    if (summary := review.shap_summaries.get(name)) is not None and review.shap is not None:
        yield _lines(
            review,
            "SHAP summary",
            **common,
            grid=list(summary.names),
            quantity=review.shap.provenance.quantity,
            value=summary.mean[output],
            standard_deviation=summary.deviation[output],
        )
    if review.observed is not None:
        yield of_observed(review, review.observed.features[name], output)


def of_distribution(review: Review, name: Hashable) -> Lines:
    bars, strata = review.axes.bars(name), review.axes.strata(name)
    names, weights = (strata.names, strata.weights) if bars is None else (bars.names, bars.weights)
    quantity = review.provenance.weights or "rows"
    return _lines(review, "distribution", feature=name, grid=list(names), quantity=quantity, value=weights)


def of_observed(review: Review, bins: ObservedBins, output: int) -> Lines:
    """A bin of one value has that as its `grid`, and any other its range in words."""
    points = zip(_points(bins.axis), bins.bin_names[0], strict=True)
    arrays = {"value": bins.observed, "lower": bins.lower, "upper": bins.upper, "predicted": bins.predicted}
    return _lines(
        review,
        "observed",
        feature=bins.axis.feature.name,
        grid=[
            point if spell(point).replace("-", "−") == name.replace("-", "−") else name
            for point, name in points
        ],
        output=bins.outputs[output],
        quantity=bins.provenance.quantity,
        **{name: array[output] for name, array in arrays.items()},
        ratio=bins.ratio[output],
        rows=bins.row_counts,
        weight=bins.exposure,
    )


def of_pair(review: Review, pair: Pair, output: int) -> Iterator[Lines]:
    yield from _of_effect(review, "partial dependence", review.surfaces[pair], output)
    if pair in review.regions:
        yield from _of_effect(review, "regions", review.regions[pair].effect, output)


def of_permutation(review: Review, method: str, result: Importances) -> Lines:
    names = sorted(result.mean, key=lambda name: -result.mean[name])
    fields = {
        "value": result.mean,
        "standard_error": result.standard_error,
        "lower": result.lower,
        "upper": result.upper,
    }
    columns = {column: [values[name] for name in names] for column, values in fields.items()}
    return _lines(review, method, feature=names, quantity=result.measure, **columns)


def of_sizes(review: Review, output: int, measure: str) -> Lines:
    """Importance without y."""
    sizes, label = review.ranking(output), review.provenance.outputs[output]
    return _lines(
        review, "importance", feature=list(sizes), output=label, quantity=measure, value=list(sizes.values())
    )


def of_interactions(review: Review, output: int) -> Iterator[Lines]:
    result = review.interactions
    assert result is not None
    statistics = {
        "total": ({"all": result.total}, {"all": result.total_numerator}, "of the prediction"),
        "overall": (result.overall, result.overall_numerator, "of the prediction"),
        "pairwise": (result.pairwise, result.pairwise_numerator, "of the pair's joint effect"),
    }
    for statistic, (shares, numerators, whole) in statistics.items():
        yield _lines(
            review,
            f"H² {statistic}",
            feature=["all" if statistic == "total" else result.label(key) for key in shares],
            output=result.outputs[output],
            quantity=result.provenance.quantity,
            value=[float(share[output]) for share in shares.values()],
            relative_to=f"the variance {whole}",
            strength=[float(np.sqrt(numerators[key][output])) for key in shares],
        )
