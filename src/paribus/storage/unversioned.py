"""Results from the JSON of release 0.1, which holds a provenance and a table, and no version.

What that table lacks is NaN or absent: unrealistic points, bin edges, SHAP's base, a score's baseline.
"""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import fields, replace
from itertools import combinations
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from paribus.data.axes import Axis, Feature, Setting
from paribus.data.columns import Column
from paribus.data.tables.pandas import read_series
from paribus.diagnostics.support import Support
from paribus.results.base import ByFeature, Provenance, Result
from paribus.results.effects import Effect, Effects, Method
from paribus.results.importances import Importances
from paribus.results.interactions import Interactions
from paribus.results.kept_rows import KeptRows
from paribus.results.observed import ObservedBins, ObservedVsPredicted
from paribus.results.regions import Regions
from paribus.results.shap import ShapValues
from paribus.results.uncertainty import Uncertainty

Row = dict[str, Any]
Part = TypeVar("Part", Effect, ObservedBins)
_CURVES: dict[str, Method] = {"partial_dependence": "partial dependence", "ice": "ICE", "ale": "ALE"}
_MOMENT = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[\d.]*([+-]\d\d:\d\d)?")
_DURATION = re.compile(r"P-?\d+DT\d+H\d+M[\d.]+S")


def read(record: Row, rows: list[Row]) -> Result:
    known = {f.name: record[f.name] for f in fields(Provenance) if f.name in record}
    known |= {name: tuple(record[name]) for name in ("outputs", "spread", "notes")}
    provenance = Provenance(**known)
    method = record["method"]
    if not rows:
        raise ValueError("it has no rows")
    if method in _CURVES:
        effects = {
            key: _in_groups(own, lambda some: _effect(_CURVES[method], some, provenance))
            for key, own in _by_feature(rows)
        }
        return Effects(_CURVES[method], ByFeature(effects), provenance)
    if method == "observed_vs_predicted":
        bins = {key: _in_groups(own, lambda some: _bins(some, provenance)) for key, own in _by_feature(rows)}
        return ObservedVsPredicted(ByFeature(bins), provenance)
    readers: dict[str, Callable[[list[Row], Provenance], Result]] = {
        "regions": _regions,
        "shap_dependence": _shap,
        "h_statistic": _interactions,
        "permutation_importance": _importances,
    }
    return readers[method](rows, provenance)


def _split(rows: Sequence[Row], *keys: str) -> dict[Any, list[Row]]:
    parts: dict[Any, list[Row]] = {}
    for row in rows:
        parts.setdefault(tuple(map(row.get, keys)) if keys[1:] else row.get(keys[0]), []).append(row)
    return parts


def _by_feature(rows: Sequence[Row]) -> Iterator[tuple[Hashable, list[Row]]]:
    for (first, second), own in _split(rows, "feature", "feature_2").items():
        yield first if second is None else (first, second), own


def _in_groups(rows: Sequence[Row], make: Callable[[list[Row]], Part]) -> Part:
    parts = {label: make(own) for label, own in _split(rows, "group").items()}
    whole = parts.pop(None)
    return replace(whole, by="group", groups=ByFeature(parts)) if parts else whole


def _numbers(rows: Sequence[Row], key: str, *shape: int) -> np.ndarray:
    return np.array([row.get(key) for row in rows], float).reshape(shape or -1)


def _column(name: Hashable, values: list[Any]) -> Column:
    """Dates, durations and infinities were written as text."""
    present = [value for value in values if value is not None]
    series = pd.Series(values, dtype=object, name=name)
    if present and all(isinstance(value, str) and _MOMENT.fullmatch(value) for value in present):
        series = pd.to_datetime(series, format="ISO8601", utc=bool(re.search(r"[+-]\d\d:\d\d$", present[0])))
    elif present and all(isinstance(value, str) and _DURATION.fullmatch(value) for value in present):
        series = pd.to_timedelta(series)
    elif all(type(value) in (int, float) or value in ("inf", "-inf") for value in present):
        series = pd.to_numeric(series)
    return read_series(series)


def _axes(rows: Sequence[Row], weight: str) -> tuple[tuple[Axis, ...], np.ndarray]:
    """From the rows of one output: the axes, and the weight at each point."""
    grids = {
        rows[0][f"feature{suffix}"]: list(dict.fromkeys(row[f"grid{suffix}"] for row in rows))
        for suffix in ("", "_2")
        if rows[0].get(f"feature{suffix}") is not None
    }
    counts = _numbers(rows, weight, *map(len, grids.values()))
    axes = []
    for number, (name, points) in enumerate(grids.items()):
        column = _column(name, points)
        weights = np.moveaxis(counts, number, 0).reshape(len(points), -1).sum(axis=1)
        axes.append(
            Axis(Feature(name, (number,)), column, Setting((number,), (column,), len(column)), weights)
        )
    return tuple(axes), counts


def _effect(method: Method, rows: list[Row], provenance: Provenance) -> Effect:
    n_outputs, curves = len(provenance.outputs), [row for row in rows if row.get("row") is not None]
    means = [row for row in rows if row.get("row") is None]
    axes, counts = _axes(means[: len(means) // n_outputs], "weight")
    values, errors = (_numbers(means, key, n_outputs, *counts.shape) for key in ("value", "standard_error"))
    band = Uncertainty.of_error(values, errors, interval="95% band: rows vary; model fixed")
    index = np.array(list(_split(curves, "row")), int)
    return Effect(
        method=method,
        axes=axes,
        values=values,
        counts=counts,
        provenance=provenance,
        known_support=Support(np.full(counts.shape, np.nan), ()),
        uncertainty=None if np.isnan(errors).all() else band,
        individual=_numbers(curves, "value", n_outputs, len(index), -1) if curves else None,
        rows=KeptRows(index, total=provenance.total_rows) if curves else None,
    )


def _regions(rows: list[Row], provenance: Provenance) -> Regions:
    curves = {
        name: _effect("partial dependence", own, provenance) for name, own in _split(rows, "region").items()
    }
    whole = first = next(iter(curves.values()))
    if len(curves) > 1:  # the mean over all rows was not written
        counts = np.sum([curve.counts for curve in curves.values()], axis=0)
        axes, unknown = (replace(first.axes[0], weights=counts),), np.full_like(first.values, np.nan)
        whole = replace(first, axes=axes, values=unknown, counts=counts, uncertainty=None)
        whole = replace(whole, by="region", groups=ByFeature(curves))
    return Regions((), whole, provenance)


def _bins(rows: list[Row], provenance: Provenance) -> ObservedBins:
    n_outputs = len(provenance.outputs)
    (axis,), exposure = _axes(rows[: len(rows) // n_outputs], "exposure")
    measures: dict[str, Any] = {
        name: _numbers(rows, name, n_outputs, -1)
        for name in ("observed", "lower", "upper", "predicted", "partial_dependence")
    }
    names = (
        "missing" if gap else str(point) for point, gap in zip(axis.values, axis.column.missing, strict=True)
    )
    return ObservedBins(
        axes=(axis,),
        axis_edges=(None,),
        bin_names=(tuple(names),),
        row_counts=np.full_like(exposure, np.nan) if provenance.weights else exposure,
        exposure=exposure,
        interval="95% interval of the observed mean: rows and outcomes vary",
        provenance=provenance,
        **measures,
    )


def _shap(rows: list[Row], provenance: Provenance) -> ShapValues:
    by_feature, n_outputs = _split(rows, "feature"), len(provenance.outputs)
    index = np.array(list(_split(rows, "row")), int)
    values, errors = (
        np.moveaxis(_numbers(rows, key, len(by_feature), n_outputs, len(index)), 0, -1)
        for key in ("shap", "standard_error")
    )
    data = (
        _column(name, [row["feature_value"] for row in own[: len(index)]]) for name, own in by_feature.items()
    )
    background = re.search(r"background \D*([\d,]+) rows", " ".join(provenance.notes))
    return ShapValues(
        values=values,
        base=np.full(n_outputs, np.nan),
        row_indices=index,
        features=tuple(Feature(name, (position,)) for position, name in enumerate(by_feature)),
        data=tuple(data),
        weights=None,
        curves=ByFeature({}),
        background_rows=int(background[1].replace(",", "")) if background else provenance.total_rows,
        provenance=provenance,
        standard_error=None if np.isnan(errors).all() else errors,
    )


def _interactions(rows: list[Row], provenance: Provenance) -> Interactions:
    by_statistic = _split(rows, "statistic")
    names = list(_split(by_statistic["overall"], "feature"))
    found: dict[str, Any] = {}
    for suffix, key in (("", "value"), ("_numerator", "numerator")):
        found[f"total{suffix}"] = _numbers(by_statistic["total"], key)
        for statistic, size in (("overall", 1), ("pairwise", 2), ("threeway", 3), ("pd_importance", 1)):
            entries = _split(by_statistic.get(statistic, ()), "feature")
            items = {_members(label, names, size): _numbers(own, key) for label, own in entries.items()}
            found[f"{statistic}{suffix}"] = ByFeature(items, any_order=size > 1)
    return Interactions(**found, labels={name: name for name in names}, provenance=provenance)


def _members(label: str, names: Sequence[str], size: int) -> Hashable:
    """A name may itself hold the sign that joins them."""
    subsets = combinations([name for name in names if name in label], size)
    return label if size == 1 else {" × ".join(subset): subset for subset in subsets}[label]


def _importances(rows: list[Row], provenance: Provenance) -> Importances:
    def of_score(scoring: str, own: list[Row]) -> Importances:
        keys = [tuple(row["feature"]) if isinstance(row["feature"], list) else row["feature"] for row in own]
        mean, error = _numbers(own, "importance"), _numbers(own, "standard_error")

        def by_feature(numbers: Any) -> ByFeature[Any]:
            return ByFeature(dict(zip(keys, numbers, strict=True)))

        return Importances(
            scoring=scoring,
            baseline=np.nan,
            repeats=by_feature(mean[:, None]),
            standard_error=by_feature(error.tolist()),
            lower=by_feature((mean - error).tolist()),
            upper=by_feature((mean + error).tolist()),
            interval="one standard error: shuffles vary, rows and model fixed",
            labels={key: " + ".join(map(str, key)) if isinstance(key, tuple) else str(key) for key in keys},
            provenance=provenance,
        )

    first, *others = (of_score(scoring, own) for scoring, own in _split(rows, "scoring").items())
    return replace(first, others=tuple(others))
