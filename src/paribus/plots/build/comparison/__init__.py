"""Several results of one kind in one sheet: naming them, and choosing the builder."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

from paribus.plots.build.comparison.effects import compare_effects
from paribus.plots.build.comparison.observed import compare_observed
from paribus.plots.build.comparison.rankings import compare_importances, compare_interactions
from paribus.plots.build.comparison.side_by_side import (
    compare_monotonicity,
    compare_regions,
    compare_shap,
)
from paribus.plots.palette import DISTINCT
from paribus.plots.panels import Sheet
from paribus.results.base import Result
from paribus.results.effects import Effect, Effects
from paribus.results.importances import Importances
from paribus.results.interactions import Interactions
from paribus.results.monotonicity import Monotonicity, MonotonicityCheck
from paribus.results.observed import ObservedBins, ObservedVsPredicted
from paribus.results.regions import Regions
from paribus.results.shap import ShapValues
from paribus.runtime.phrases import joined

Compared: TypeAlias = Mapping[Any, Result] | Sequence[Result]

_BUILDERS: dict[tuple[type, ...], Callable[..., Sheet]] = {
    (Effect, Effects): compare_effects,
    (Importances,): compare_importances,
    (Interactions,): compare_interactions,
    (Monotonicity, MonotonicityCheck): compare_monotonicity,
    (ObservedBins, ObservedVsPredicted): compare_observed,
    (Regions,): compare_regions,
    (ShapValues,): compare_shap,
}
_FOLD = re.compile(r"(fold|split|seed)[ _-]?\d+", re.IGNORECASE)


def comparison_sheet(results: Compared, **options: Any) -> Sheet:
    builder, named = comparison_of(results)
    return builder(named, **options)


def comparison_of(results: Compared) -> tuple[Callable[..., Sheet], dict[str, Result]]:
    """The builder for these results, and the results by name, which it takes."""
    if isinstance(results, Result) or not isinstance(results, Mapping | list | tuple):
        raise TypeError(f"results is a {type(results).__name__}; pass {{name: result}} or a list of results.")
    items = list(results.values() if isinstance(results, Mapping) else results)
    if not items:
        raise ValueError("results is empty; pass {name: result} or a list of results.")
    kinds = next((kinds for kinds in _BUILDERS if all(isinstance(item, kinds) for item in items)), None)
    if kinds is None:
        found = " and ".join(dict.fromkeys(type(item).__name__ for item in items))
        raise TypeError(f"results holds {found}; pass results of Paribus's methods, all of one kind.")
    if isinstance(results, Mapping):
        names = list(map(str, results))
        if len(set(names)) < len(names):
            raise ValueError(f"results has names that read the same: {names}.")
        folds = all(map(_FOLD.fullmatch, names))
    else:
        names, folds = _names(items), len({item.provenance.model for item in items}) == 1
    builder = _BUILDERS[kinds]
    # More fits of one model than there are colours are read as a whole, not one by one.
    if builder is compare_effects and folds and len(items) > len(DISTINCT):
        builder = partial(compare_effects, folds=True)
    return builder, dict(zip(names, items, strict=True))


def _method(result: Result) -> str:
    if not isinstance(result, Importances):
        return getattr(result, "method", "")
    return joined("conditional" if result.conditional else "plain", "grouped" if result.groups else "")


def _names(items: Sequence[Result]) -> list[str]:
    """The models' names, or the methods', or else numbered."""
    models = [item.provenance.model for item in items]
    methods = list(map(_method, items))
    for names in (models, methods):
        if len(set(names)) == len(items):
            return names
    if len(set(methods)) > 1:
        models = [f"{model}, {method}" for model, method in zip(models, methods, strict=True)]
    return [f"{number}: {model}" for number, model in enumerate(models, 1)]
