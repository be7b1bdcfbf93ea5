"""The model, data and options under review, from which every method is called alike."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from inspect import signature
from typing import Any, TypeVar

import numpy as np

from paribus.data import grids
from paribus.data.axes import Feature
from paribus.data.distributions import Distribution
from paribus.data.features import feature_column
from paribus.data.roles import is_name
from paribus.data.tables import as_table
from paribus.methods.axes import features_of
from paribus.methods.options import Options
from paribus.methods.study import Study, begin
from paribus.models.dependencies import Dependencies
from paribus.models.model import Model, Predict
from paribus.models.structure import Prepared, Step
from paribus.results.effects import Effect
from paribus.runtime import limits

Outcome = TypeVar("Outcome")

FEW_ROWS = 5  # with `include_rows=False`, nothing that rests on fewer is shown
_IDENTIFIER_LEVELS = 200  # with more, all of them rare, a column names rows


@dataclass(frozen=True, eq=False)
class Subject:
    study: Study
    features: Mapping[Hashable, Feature]
    pairs: tuple[tuple[Hashable, Hashable], ...]  # those that were asked for
    grids: Mapping[Hashable, Any]  # the user's choice, for the features that have one
    options: Mapping[str, Any]  # what is handed to each method that takes it
    include_rows: bool

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> "Subject":
        """From the arguments of `report`."""
        X, shared = (
            arguments["X"],
            {f.name: arguments[f.name] for f in fields(Options) if f.name in arguments},
        )
        shared["scale"] = "response" if shared["scale"] is None else shared["scale"]
        study = begin(arguments["model"], X, Options(**shared))
        requests = study.catalogue.requests(arguments["features"])
        model, shared["random_state"] = _knowing_its_columns(study, X, shared), study.seed
        if model is not study.model:
            study = begin(model, X, Options(**shared))
        features = {f.name: study.catalogue.feature(f.name) for f in features_of(requests)}
        pairs = tuple((some[0].name, some[1].name) for some in requests.values() if len(some) == 2)
        grid = arguments["grid"]
        if isinstance(grid, Mapping):
            chosen = {study.catalogue.feature(key, "grid").name: choice for key, choice in grid.items()}
        elif isinstance(grid, Iterable) and not isinstance(grid, str) and len(features) > 1:
            raise ValueError(
                "grid is a list of values, and there are several features; pass {feature: values}."
            )
        else:
            chosen = {} if grid is None else dict.fromkeys(features, grid)
        grids.check_percentiles(arguments["percentiles"])
        options = shared | {"model": model, "X": X, "percentiles": arguments["percentiles"]}
        if arguments["scale"] is None:  # each method then takes its own default
            del options["scale"]
        return cls(study, features, pairs, chosen, options, bool(arguments["include_rows"]))

    @property
    def has_y(self) -> bool:
        return self.options["y"] is not None

    @property
    def target(self) -> str:
        """The name of y, if it has one."""
        y = self.options["y"]
        name = y if isinstance(y, str) else getattr(y, "name", None)
        return name if isinstance(name, str) else ""

    def call(self, method: Callable[..., Outcome], rows: int, **own: Any) -> Outcome:
        """Run a method on this many rows, with those of the options that it takes."""
        taken = signature(method).parameters
        options = {name: value for name, value in self.options.items() if name in taken}
        return method(**options | {"sample": rows} | own)

    @cached_property
    def tallies(self) -> dict[Hashable, Distribution]:
        """How many rows have each value, whatever their weights."""
        sample = self.study.data.sample
        counted = (sample.weights_or_ones() > 0) * 1.0
        return {
            name: Distribution.of(feature_column(sample.table, feature, keep=False), counted)
            for name, feature in self.features.items()
        }

    def has_levels(self, name: Hashable) -> bool:
        return self.features[name].as_levels or self.tallies[name].values.levels is not None

    def rare_levels(self, name: Hashable) -> list[Any]:
        """The levels that must not be named, since they would point at single rows."""
        if self.include_rows or not self.has_levels(name):
            return []
        found = self.tallies[name]
        return list(found.only(found.weights < FEW_ROWS).values.values())

    def can_draw(self, name: Hashable) -> bool:
        """Not for an identifier, nor where every level would have to be left out."""
        if not self.has_levels(name):
            return True
        rows = self.tallies[name].weights
        needs_common = len(rows) > _IDENTIFIER_LEVELS or bool(self.rare_levels(name))
        return len(rows) <= limits.LEVELS and not (needs_common and rows.max() < FEW_ROWS)

    def without_small_groups(self, effects: Mapping[Hashable, Effect]) -> dict[Hashable, Effect]:
        """The curve of a very small group is as good as that of a single row."""
        least = 0 if self.include_rows else FEW_ROWS
        return {
            name: replace(effect, groups={key: g for key, g in effect.groups.items() if g.n_rows >= least})
            for name, effect in effects.items()
        }

    def grid(self, names: Iterable[Hashable], count: int, *, for_pairs: bool = False) -> dict[Hashable, Any]:
        """The user's choice for each feature, or else this many points."""
        grid = {}
        for name in names:
            choice, found = self.grids.get(name), self.tallies[name]
            listed = choice is not None and np.ndim(choice) > 0
            # A count, or every step, suits a curve; squared, it would make a surface far too large.
            grid[name] = count if choice is None or (for_pairs and not listed) else choice
            if self.rare_levels(name) and not listed:
                common = found.only(found.weights >= FEW_ROWS).values
                grid[name] = (common.with_missing_last() if found.missing else common).values()
        return grid

    def points(self, name: Hashable, choice: Any) -> int:
        """Roughly how long a feature's grid is."""
        if np.ndim(choice) > 0:
            return len(choice)
        distinct = len(self.tallies[name].values) + 1
        return distinct if self.has_levels(name) or isinstance(choice, str) else min(distinct, choice or 0)


def _knowing_its_columns(study: Study, X: Any, shared: Mapping[str, Any]) -> Model:
    """A view of the model that picks its own columns from X, even in a call that is not told of y."""
    model, names = study.model, study.context.table.names
    roles = [shared[role] for role in ("y", "sample_weight", "offset", "by") if is_name(shared[role])]
    if not roles or (model.columns is not None and not isinstance(names, range)):
        return model
    if not isinstance(names, range):
        # A function may need the weights or the offset, but never the answer.
        answer = [shared["y"]] if is_name(shared["y"]) and model.n_columns is None else []
        return replace(model, columns=tuple(name for name in names if name not in answer))
    width = np.shape(X)[1]
    if width == len(names):
        return model
    given = np.setdiff1d(np.arange(width), np.mod(roles, width))
    select = partial(_select, given, model.absent_is_missing)
    return replace(
        model,
        response=partial(_after, select, model.response),
        margin=model.margin and partial(_after, select, model.margin),
        columns=None,
        n_columns=width,
        categorical=frozenset(given[list(model.categorical)].tolist()),
        structure=Prepared(Step("columns", select), Dependencies.one_each(given), model),
    )


def _select(positions: np.ndarray, absent_is_missing: bool, X: Any) -> Any:
    return as_table(X, absent_is_missing=absent_is_missing).select(positions.tolist()).native


def _after(select: Callable[[Any], Any], predict: Predict, X: Any) -> np.ndarray:
    return predict(select(X))
