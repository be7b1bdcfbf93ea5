"""Paribus shows how a model's prediction depends on its features."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from paribus.runtime import forks as _forks  # noqa: F401  # must be in place before any fork

if TYPE_CHECKING:
    from paribus.methods.ale import ale as ale
    from paribus.methods.dependence import ice as ice
    from paribus.methods.dependence import partial_dependence as partial_dependence
    from paribus.methods.importance import permutation_importance as permutation_importance
    from paribus.methods.interactions import h_statistic as h_statistic
    from paribus.methods.observed import observed_vs_predicted as observed_vs_predicted
    from paribus.methods.regions import regions as regions
    from paribus.methods.shap import shap_dependence as shap_dependence
    from paribus.models.combination import combine as combine
    from paribus.models.declaration import declare as declare
    from paribus.plots.compare import compare as compare
    from paribus.reporting import report as report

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
    "declare": "models.declaration",
    "combine": "models.combination",
    "compare": "plots.compare",
    "report": "reporting",
    "Report": "reporting",
    "Effect": "results.effects",
    "Effects": "results.effects",
    "Importances": "results.importances",
    "Interactions": "results.interactions",
    "ObservedVsPredicted": "results.observed",
    "Pattern": "diagnostics.pattern",
    "Regions": "results.regions",
    "ShapValues": "results.shap",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'paribus' has no attribute {name!r}")
    return getattr(import_module(f"paribus.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
