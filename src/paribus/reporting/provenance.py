"""How the report was made: the model, the data, and the rows and engine behind each part."""

import platform
import sys
from collections.abc import Sequence
from importlib.metadata import version

from paribus.plots.build.words import series_of
from paribus.reporting.review import Review
from paribus.reporting.subject import FEW_ROWS
from paribus.results.base import Result

_LIBRARIES = ("numpy", "pandas", "sklearn", "numba")
_MODEL_LIBRARIES = ("lightgbm", "xgboost", "catboost", "statsmodels", "torch")


def facts(review: Review) -> dict[str, str]:
    provenance, study = review.provenance, review.subject.study
    fallbacks = dict.fromkeys(result.fallback for result in _results(review).values() if result.fallback)
    loaded = [name for name in (*_LIBRARIES, *_MODEL_LIBRARIES) if name in sys.modules]
    versions = [f"{name} {getattr(sys.modules[name], '__version__', '')}" for name in loaded]
    private = f"none; levels, bins and groups with fewer than {FEW_ROWS} rows are left out"
    found = {
        "Model": provenance.model,
        "Observed values": review.subject.target,
        "Rows": f"{provenance.total_rows:,}",
        "Features": f"{len(review.subject.features):,}",
        "Classes" if provenance.of_classes else "Outputs": series_of([str(o) for o in provenance.outputs]),
        "Weights": provenance.weights or "none",
        "Offset": provenance.offset and f"{provenance.offset}; SHAP and H are computed without it",
        "Groups": study.grouping and study.grouping.name,
        "Scale of the curves": f"{provenance.scale} ({provenance.describe()})",
        "Faster engine passed over": "; ".join(fallbacks),
        "Time budget": f"{review.time_budget:g} s" if review.time_budget < float("inf") else "none",
        "Left out for time": series_of(review.omitted),
        "Single rows on this page": "the ICE curves and SHAP points"
        if review.subject.include_rows
        else private,
        "Seed": str(provenance.random_state),
        "Versions": ", ".join(
            [f"paribus {version('paribus')}", f"Python {platform.python_version()}", *versions]
        ),
    }
    return {name: str(value) for name, value in found.items() if value}


def computations(review: Review) -> list[tuple[str, str, str, str]]:
    """For each part: its name, scale, engine and rows."""
    return [
        (part, result.provenance.quantity, result.engine, str(result.provenance))
        for part, result in _results(review).items()
    ]


def _results(review: Review) -> dict[str, Result]:
    def plainest(results: Sequence[Result]) -> Result | None:
        """One feature's result stands for all, if it has no remarks of its own."""
        return min(results, key=lambda result: len(result.notes), default=None)

    found = {
        "Partial dependence": plainest([review.curves[name] for name in review.detailed]),
        "Partial dependence, other features": plainest(list(review.curves.values())[len(review.detailed) :]),
        "Permutation importance": review.permutation,
        "Observed and predicted": plainest([one.bins for one in review.observations.values()]),
        "ALE": plainest(list(review.ale.values())),
        "SHAP": review.shap,
        "Interactions": review.interactions,
        "Surfaces": plainest(list(review.surfaces.values())),
        **{f"Regions of {result.effect.label}": result for result in review.regions.values()},
    }
    return {part: result for part, result in found.items() if result is not None}
