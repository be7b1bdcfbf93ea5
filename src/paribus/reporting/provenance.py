"""How the report was made: the models, the data, and the rows and engine behind each part."""

import platform
import sys
from collections.abc import Sequence
from datetime import date

from paribus import __version__
from paribus.diagnostics.strata import FEWEST_ROWS
from paribus.reporting.findings.wording import of_model
from paribus.reporting.review import Review, Reviews
from paribus.results.base import Provenance, Result
from paribus.runtime.phrases import series_of

_LIBRARIES = ("numpy", "pandas", "sklearn", "numba")
_MODEL_LIBRARIES = ("lightgbm", "xgboost", "catboost", "statsmodels", "glum", "interpret", "pygam", "torch")


def facts(reviews: Reviews) -> dict[str, str]:
    champion = reviews.champion
    provenance, request = champion.provenance, champion.subject.request
    loaded = [name for name in (*_LIBRARIES, *_MODEL_LIBRARIES) if name in sys.modules]
    versions = [f"{name} {getattr(sys.modules[name], '__version__', '')}".strip() for name in loaded]
    classes = champion.subject.study.model.classes
    notes = [*request.notes, *(of_model(one, note) for one in reviews.each for note in one.provenance.notes)]
    withheld = (
        f"none. Every count is of {FEWEST_ROWS} rows or more, rare levels are pooled, and no grid holds a"
        " value that only a few rows have"
    )
    found = {
        "Date": date.today().isoformat(),
        **{str(what): str(name) for what, name in request.files.items()},
        **{name: fact for review in reviews.each for name, fact in _of_model(review).items()},
        "Observed values": request.target,
        "Rows": f"fewer than {FEWEST_ROWS}" if champion.is_withheld else f"{provenance.total_rows:,}",
        "Classes" if provenance.of_classes else "Outputs": series_of(
            [*map(str, classes or provenance.outputs)]
        ),
        "Weights": provenance.weights or "none",
        "Offset": provenance.offset and f"{provenance.offset}; SHAP and H are computed without it",
        "Groups": champion.rows.groups and champion.rows.groups.label,
        "Scale of the curves": f"{provenance.scale} ({provenance.describe()})",
        "Notes": "; ".join(map(str, notes)),
        "Time budget": f"{champion.time_budget:g} s" if champion.time_budget < float("inf") else "none",
        "Single rows in this file": "ICE curves, SHAP points and rare levels"
        if request.include_rows
        else withheld,
        "Seed": str(provenance.random_state),
        "Versions": ", ".join([f"paribus {__version__}", f"Python {platform.python_version()}", *versions]),
    }
    return {name: str(value) for name, value in found.items() if value}


def _of_model(review: Review) -> dict[str, str | None]:
    provenance = review.provenance
    records = [provenance, *_parts(review).values()]
    found = {
        "Model": provenance.model,
        "Features": f"{len(review.subject.features):,}",
        "Model fingerprint": provenance.model_fingerprint,
        "Data fingerprint": provenance.data_fingerprint,  # of the columns that the model takes
        "Faster engine passed over": "; ".join(
            dict.fromkeys(one.fallback for one in records if one.fallback)
        ),
        "Left out for time": series_of(review.omitted),
    }
    return {
        f"{name} ({review.subject.name})" if review.subject.name else name: fact
        for name, fact in found.items()
    }


def computations(reviews: Reviews) -> list[tuple[str, str, str, str]]:
    """A line of headings, and then one for each part."""
    return [("Part", "Scale", "Engine", "Rows")] + [
        (of_model(review, part), record.quantity, record.engine, str(record))
        for review in reviews.each
        for part, record in _parts(review).items()
    ]


def _parts(review: Review) -> dict[str, Provenance]:
    def plainest(results: Sequence[Result]) -> Result | None:
        """One feature's result stands for all, if it has no remarks of its own."""
        return min(results, key=lambda result: len(result.notes), default=None)

    others = [effect for name, effect in review.curves.items() if name not in review.detailed]
    found = {
        "Partial dependence": plainest([review.curves[name] for name in review.detailed] or others),
        "Partial dependence, other features": plainest(others) if review.detailed else None,
        "Permutation importance": review.permutation,
        "Conditional importance": review.conditional,
        "Grouped importance": review.grouped,
        "Observed values and misses": review.misses,
        "Required directions": review.monotonicity,
        "ALE": plainest(list(review.ale.values())),
        "SHAP": review.shap,
        "Interactions": review.interactions,
        "Surfaces": plainest(list(review.surfaces.values())),
        **{f"Regions of {result.effect.label}": result for result in review.regions.values()},
    }
    return {part: result.provenance for part, result in found.items() if result is not None}
