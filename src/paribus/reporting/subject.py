"""What is under review: for each model one study, and what the caller asked to see of it."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from paribus.data import grids
from paribus.data.axes import Feature
from paribus.engines.base import Scale
from paribus.methods.arguments import seed_of
from paribus.methods.axes import features_of
from paribus.methods.options import Features, Grid, ModelLike, Options, Percentiles, TableLike
from paribus.methods.study import Study, begin
from paribus.results.base import Provenance
from paribus.runtime import limits

Pair = tuple[Hashable, Hashable]


@dataclass(frozen=True, eq=False, kw_only=True)
class Request:
    """The arguments of `report` that are its own."""

    features: Features | None
    grid: Grid | None
    percentiles: Percentiles | None
    scale: Scale | None
    monotonic: Mapping[Hashable, int] | None
    include_rows: bool
    target: str  # the name of y, if it has one
    files: Mapping[str, str]
    notes: Sequence[str]

    def __post_init__(self) -> None:
        grids.check_percentiles(self.percentiles)
        if self.include_rows not in (True, False):
            raise TypeError(f"include_rows is {self.include_rows!r}; pass True or False.")
        if not isinstance(self.monotonic, Mapping | None):
            raise TypeError(f"monotonic is {self.monotonic!r}; pass {{feature: 1 or -1}}.")
        if not isinstance(self.files, Mapping):
            raise TypeError(f"files is {self.files!r}; pass {{what it is: its name}}.")
        if not isinstance(self.notes, list | tuple):
            raise TypeError(f"notes is {self.notes!r}; pass a list of remarks.")


@dataclass(frozen=True, eq=False)
class Subject:
    name: str  # the caller's own, for one of several models
    study: Study
    request: Request
    features: Mapping[Hashable, Feature]
    pairs: tuple[Pair, ...]  # those that were asked for

    @property
    def has_y(self) -> bool:
        return bool(self.study.data.sample.targets)

    @cached_property
    def provenance(self) -> Provenance:
        """Of the model and data, before any sampling to save time."""
        return self.study.start()[1]


def subjects_of(
    model: ModelLike | Mapping[str, ModelLike], X: TableLike, options: Options, request: Request
) -> list[Subject]:
    """One for each model, the champion first. All draw the same samples of X."""
    models = model if isinstance(model, Mapping) else {"": model}
    if not models or len(set(map(str, models))) < len(models):
        raise ValueError(f"model has the names {list(models)}; pass {{name: model}}, with distinct names.")
    limits.check(len(models), limits.MODELS, "model has", "models", "pass fewer, or a list for their mean")
    options = replace(options, random_state=seed_of(options.random_state))
    studies = {str(name): begin(one, X, options) for name, one in models.items()}
    if codes := _codes_of_some(list(studies.values())):
        # Their curves can then share a plot, and the column's rows are counted in one way only.
        declared = next(iter(studies.values())).catalogue.parts(options.categorical)
        options = replace(options, categorical=[*declared, *codes])
        studies = {str(name): begin(one, X, options) for name, one in models.items()}
    _check_used("monotonic", request.monotonic or (), list(studies.values()))
    subjects = [_subject(name, study, request, list(studies.values())) for name, study in studies.items()]
    for challenger in subjects[1:]:
        _check_alike(subjects[0], challenger)
    return subjects


def _codes_of_some(studies: Sequence[Study]) -> list[Hashable]:
    """The columns of numbers that some of the models take as levels, and others do not."""
    return [
        feature.name
        for study in studies
        for feature in study.catalogue.everything()
        if feature.as_levels
        and not all(other.catalogue.feature(feature.name, unused=True).as_levels for other in studies)
        and study.data.sample.column(feature).kind != "level"
    ]


def _subject(name: str, study: Study, request: Request, studies: Sequence[Study]) -> Subject:
    catalogue = study.catalogue
    if request.features is None:
        features = {feature.name: feature for feature in catalogue.everything()}
        return Subject(name, study, request, features, pairs=())
    # Among several models, a feature need only be some model's.
    wanted = catalogue.requests(request.features, unused=len(studies) > 1)
    _check_used("features", [feature.name for feature in features_of(wanted)], studies)
    features = {feature.name: feature for feature in features_of(wanted) if not feature.unused}
    pairs = [tuple(feature.name for feature in some) for some in wanted.values() if len(some) == 2]
    own_pairs = tuple((first, second) for first, second in pairs if first in features and second in features)
    return Subject(name, study, request, features, own_pairs)


def _check_used(argument: str, keys: Iterable[Hashable], studies: Sequence[Study]) -> None:
    for key in keys:
        if all(study.catalogue.feature(key, argument, unused=True).unused for study in studies):
            raise ValueError(f"{argument}: no model under review uses the column {key!r}.")


def _check_alike(champion: Subject, challenger: Subject) -> None:
    first, second = champion.provenance, challenger.provenance
    named = first.of_classes and second.of_classes
    levels = [
        () if (o := one.study.model.objective) is None else o.quantiles for one in (champion, challenger)
    ]
    # A bare function's "prediction" can be anything.
    quantities = {first.quantity, second.quantity} - {"prediction"}
    if (
        len(first.outputs) != len(second.outputs)
        or (named and first.outputs != second.outputs)
        or len(quantities) > 1
        or (all(levels) and levels[0] != levels[1])
    ):
        raise ValueError(
            f"model: {champion.name} gives the {first.quantity} of {list(first.outputs)[:20]}, and"
            f" {challenger.name} the {second.quantity} of {list(second.outputs)[:20]}. Compare models of the"
            " same outputs, in the same order."
        )
