"""From results to sheets. A builder takes a result and keyword options, and never loads matplotlib."""

from collections.abc import Callable

from paribus.plots.build.effects import effects_sheet, regions_sheet
from paribus.plots.build.monotonicity import monotonicity_sheet
from paribus.plots.build.observed import observed_sheet
from paribus.plots.build.rankings import importances_sheet, interactions_sheet
from paribus.plots.build.shap import shap_sheet
from paribus.plots.panels import Sheet
from paribus.results.effects import Effect, Effects
from paribus.results.importances import Importances
from paribus.results.interactions import Interactions
from paribus.results.monotonicity import Monotonicity, MonotonicityCheck
from paribus.results.observed import ObservedBins, ObservedVsPredicted
from paribus.results.regions import Regions
from paribus.results.shap import ShapValues

_BUILDERS: dict[type, Callable[..., Sheet]] = {
    Effect: effects_sheet,
    Effects: effects_sheet,
    Regions: regions_sheet,
    Interactions: interactions_sheet,
    Importances: importances_sheet,
    Monotonicity: monotonicity_sheet,
    MonotonicityCheck: monotonicity_sheet,
    ObservedBins: observed_sheet,
    ObservedVsPredicted: observed_sheet,
    ShapValues: shap_sheet,
}


def builder_for(result: object) -> Callable[..., Sheet]:
    for kind, builder in _BUILDERS.items():
        if isinstance(result, kind):
            return builder
    raise TypeError(f"result is a {type(result).__name__}; pass what one of Paribus's methods returned.")
