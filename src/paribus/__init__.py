"""Paribus shows how a model's prediction depends on its features."""

from importlib import import_module
from typing import TYPE_CHECKING

from paribus.runtime import forks as _forks  # noqa: F401  # must be in place before any fork

if TYPE_CHECKING:
    from paribus.diagnostics.pattern import Pattern as Pattern
    from paribus.methods.ale import ale as ale
    from paribus.methods.dependence import ice as ice
    from paribus.methods.dependence import partial_dependence as partial_dependence
    from paribus.methods.difference import difference as difference
    from paribus.methods.importance import permutation_importance as permutation_importance
    from paribus.methods.interactions import h_statistic as h_statistic
    from paribus.methods.monotonicity import monotonicity as monotonicity
    from paribus.methods.observed import observed_vs_predicted as observed_vs_predicted
    from paribus.methods.refits import Refits as Refits
    from paribus.methods.refits import refits as refits
    from paribus.methods.regions import regions as regions
    from paribus.methods.shap import shap_dependence as shap_dependence
    from paribus.models.public.combine import Combination as Combination
    from paribus.models.public.combine import combine as combine
    from paribus.models.public.declare import Declared as Declared
    from paribus.models.public.declare import declare as declare
    from paribus.plots.compare import compare as compare
    from paribus.reporting import Report as Report
    from paribus.reporting import report as report
    from paribus.results.effects import Effect as Effect
    from paribus.results.effects import Effects as Effects
    from paribus.results.effects import RowPercentiles as RowPercentiles
    from paribus.results.importances import Importances as Importances
    from paribus.results.interactions import Interactions as Interactions
    from paribus.results.monotonicity import Monotonicity as Monotonicity
    from paribus.results.monotonicity import MonotonicityCheck as MonotonicityCheck
    from paribus.results.monotonicity import Violation as Violation
    from paribus.results.observed import ObservedBins as ObservedBins
    from paribus.results.observed import ObservedVsPredicted as ObservedVsPredicted
    from paribus.results.regions import Regions as Regions
    from paribus.results.regions import Split as Split
    from paribus.results.shap import ShapValues as ShapValues
    from paribus.results.uncertainty import Uncertainty as Uncertainty
    from paribus.storage import load as load

__version__ = "0.2.0"

# Names load on first use, so that `import paribus` costs neither numba nor matplotlib.
_HOMES = {
    "partial_dependence": "methods.dependence",
    "ice": "methods.dependence",
    "ale": "methods.ale",
    "h_statistic": "methods.interactions",
    "regions": "methods.regions",
    "observed_vs_predicted": "methods.observed",
    "permutation_importance": "methods.importance",
    "shap_dependence": "methods.shap",
    "monotonicity": "methods.monotonicity",
    "difference": "methods.difference",
    "refits": "methods.refits",
    "Refits": "methods.refits",
    "declare": "models.public.declare",
    "Declared": "models.public.declare",
    "combine": "models.public.combine",
    "Combination": "models.public.combine",
    "compare": "plots.compare",
    "report": "reporting",
    "Report": "reporting",
    "load": "storage",
    "Effect": "results.effects",
    "Effects": "results.effects",
    "RowPercentiles": "results.effects",
    "Importances": "results.importances",
    "Interactions": "results.interactions",
    "Monotonicity": "results.monotonicity",
    "MonotonicityCheck": "results.monotonicity",
    "Violation": "results.monotonicity",
    "ObservedBins": "results.observed",
    "ObservedVsPredicted": "results.observed",
    "Regions": "results.regions",
    "Split": "results.regions",
    "ShapValues": "results.shap",
    "Uncertainty": "results.uncertainty",
    "Pattern": "diagnostics.pattern",
}
__all__ = list(_HOMES)

if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'paribus' has no attribute {name!r}")
        return getattr(import_module(f"paribus.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
