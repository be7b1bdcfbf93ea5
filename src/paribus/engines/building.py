"""An engine for each part of a model's structure."""

from dataclasses import dataclass, replace
from importlib import import_module

from paribus.engines.base import Engine, Scale
from paribus.engines.combined import CombinedEngine
from paribus.engines.predict import PredictEngine
from paribus.engines.prepared import PreparedEngine
from paribus.models.compose import mean_of
from paribus.models.forest import Unreadable
from paribus.models.model import Model
from paribus.models.structure import Averaged, Combined, Kernel, Opaque, Prepared, Trees, TwoScales
from paribus.models.terms import Terms

# For each kind that predicts, its engine's module and class. They load on first use, as they need numba.
ENGINE_OF = {
    Trees: ("trees.engine", "TreeEngine"),
    Terms: ("terms.engine", "TermsEngine"),
    Kernel: ("kernel", "KernelEngine"),
}


@dataclass(frozen=True)
class Builder:
    scale: Scale
    n_jobs: int | None
    has_offset: bool
    labelled: bool  # the rows have an index of dates, names or the like

    def brute_force(self, model: Model, fallback: str | None = None) -> Engine:
        """One that only calls the model's own methods."""
        structure = model.structure
        if not (self.has_offset and _averages(model)):
            return PredictEngine(model, self.scale, self.n_jobs, fallback)
        if isinstance(structure, Prepared):
            return PreparedEngine(
                model, structure, self.brute_force(structure.inner, fallback), self.labelled
            )
        assert isinstance(structure, Averaged)
        return self._average(model, [self.brute_force(member, fallback) for member in structure.members])

    def fastest(self, model: Model) -> Engine:
        """A part that cannot be read is called, and the engine's `fallback` names it."""
        try:
            return self._of_structure(model)
        except Unreadable as refusal:
            return self.brute_force(model, f"{model.name}: {refusal}")

    def _of_structure(self, model: Model) -> Engine:
        structure = model.structure
        if isinstance(structure, Opaque):
            raise Unreadable(structure.reason or "no fast engine reads this class, or its own way to predict")
        if isinstance(structure, Prepared):
            return self._prepared(model, structure)
        if isinstance(structure, Averaged):
            return self._average(model, list(map(self.fastest, structure.members)))
        if isinstance(structure, TwoScales):
            if self.scale == "link" or self.has_offset:
                return self._of_structure(replace(model, structure=structure.margin))
            own = structure.response
            return self._of_structure(
                replace(model, structure=own.structure, margin=own.margin, link=own.link)
            )
        if model.link is None and self.scale == "response":
            raise Unreadable("its link is not known")
        if isinstance(structure, Combined):
            return self._combined(model, structure)
        module, name = ENGINE_OF[type(structure)]
        engine: Engine = getattr(import_module(f"paribus.engines.{module}"), name)(
            model, self.scale, self.n_jobs, structure
        )
        return engine

    def _prepared(self, model: Model, structure: Prepared) -> Engine:
        inner = self.fastest(structure.inner)
        # An unknown step before an opaque model leaves no work to be spared.
        if isinstance(inner, PredictEngine) and structure.dependencies is None:
            return self.brute_force(model, inner.fallback)
        return PreparedEngine(model, structure, inner, self.labelled)

    def _combined(self, model: Model, structure: Combined) -> Engine:
        build = replace(self, scale="response", has_offset=False).fastest
        members = list(map(build, structure.members))
        final = None if callable(structure.function) else build(structure.function)
        engine = CombinedEngine(model, self.scale, self.n_jobs, structure, members, final)
        only_calls = all(isinstance(member, PredictEngine) for member in members)
        return self.brute_force(model, engine.fallback) if only_calls else engine

    def _average(self, model: Model, members: list[Engine]) -> Engine:
        mean = mean_of([member.model for member in members])
        return CombinedEngine(model, self.scale, self.n_jobs, mean, members, averages=True)


def _averages(model: Model) -> bool:
    structure = model.structure
    return _averages(structure.inner) if isinstance(structure, Prepared) else isinstance(structure, Averaged)
