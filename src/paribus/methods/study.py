"""A model with its data and options: what every method works on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from paribus.data.features import Catalogue, own_values
from paribus.data.inputs import open_inputs
from paribus.data.rows import Block, Dataset, LocalDataset, Summary
from paribus.engines import EngineName
from paribus.engines.base import Engine, Operation, Players, Scale
from paribus.engines.choice import EngineChoice
from paribus.engines.probe_rows import choose_probe_rows
from paribus.engines.sweeps import Sweep
from paribus.methods.arguments import check_options, check_scale, seed_of
from paribus.methods.grouping import Grouping, group_by_column
from paribus.methods.options import ModelLike, Options, TableLike
from paribus.models import opaque, view
from paribus.models.fingerprint import fingerprint
from paribus.models.links import IDENTITY
from paribus.models.model import Model
from paribus.models.structure import reached_columns
from paribus.results.base import ByFeature, Provenance
from paribus.runtime.progress import before_long_work
from paribus.runtime.workers import count_threads

Part = TypeVar("Part")
_CONTEXT_ROWS, _CONTEXT_CELLS = 4_000, 1_000_000
_CHECKED_PLAYERS = 64


@dataclass(frozen=True, eq=False)
class Study:
    """Copies made with `replace` share their engines, so a model is read once however many methods use it."""

    model: Model
    data: Dataset  # all of X, from which grids come
    rows: Dataset  # those that are averaged over: all, or the sample asked for
    catalogue: Catalogue
    grouping: Grouping | None
    scale: Scale
    engine: EngineName
    n_jobs: int | None
    weights: str | None
    offset: str | None
    notes: tuple[str, ...]
    as_dataset: Callable[[Any], Dataset]  # for another table with the same columns
    _choices: dict[tuple[Model, Scale, EngineName], EngineChoice] = field(default_factory=dict)

    @property
    def seed(self) -> int:
        return self.data.seed

    @cached_property
    def context(self) -> Block:
        """A few thousand rows, from which to judge what is realistic."""
        sample = self.data.sample
        count = int(np.clip(_CONTEXT_CELLS // sample.table.cells_per_row, 1_000, _CONTEXT_ROWS))
        return self.grouped(replace(sample, targets=()).draw(count, self.seed))

    @property
    def used_positions(self) -> set[int]:
        """Those of the model's columns that no step is known to drop."""
        return reached_columns(self.model, len(self.data.sample.table.names))

    def grouped(self, block: Block) -> Block:
        return _grouped(self.grouping, block)

    def sampled(self, count: int | None) -> "Study":
        """The study of at most this many of the rows."""
        if count is None or count >= self.rows.n_rows:
            return self
        block = self.rows.draw(count, self.seed)
        if not block.group_weights().any():
            raise ValueError(f"sample_weight is zero in all {count:,} sampled rows; pass a larger sample.")
        return replace(self, rows=LocalDataset(block, self.seed))

    def noting(self, *notes: str) -> "Study":
        return replace(self, notes=(*self.notes, *notes))

    def on_scale(self, scale: Scale | None) -> "Study":
        """None is the link, where the model has one."""
        return replace(self, scale=check_scale(self.model, scale, self.offset is not None))

    def of_model(self, model: Model) -> "Study":
        """The same data and options, for another model that takes the same table, such as a replicate."""
        return replace(self, model=model)

    def own_sweeps(self, players: Players) -> list[Sweep]:
        """Sweeps to check an engine with, where rows will take each other's values."""
        return [(own_values(self.context.table, positions),) for positions in players[:_CHECKED_PLAYERS]]

    def own_engine(self) -> Engine:
        """One that calls the model itself, to confirm what another has found."""
        return self._choice.brute_force

    @property
    def _choice(self) -> EngineChoice:
        key = self.model, self.scale, self.engine
        if key not in self._choices:
            # Any earlier choice was made for this X, and its rows serve again.
            rows = next((choice.rows for choice in self._choices.values()), None)
            if rows is None:
                rows = self.grouped(choose_probe_rows(replace(self.data.sample, targets=()), self.context))
            self._choices[key] = EngineChoice(self.model, self.engine, self.scale, self.n_jobs, rows)
        return self._choices[key]

    def start(
        self, sweeps: Sequence[Sweep] = (), *, uses: Sequence[Operation] = ()
    ) -> tuple[Engine, Provenance]:
        """The engine, with what the caller `uses` of it checked along these sweeps, and the record of it."""
        choice, model = self._choice, self.model
        predictions = choice.check(sweeps, uses)
        engine = choice.engine
        before_long_work(engine.fallback and f"calling the model at every point. {engine.fallback}")
        provenance = Provenance(
            model=model.name,
            engine=engine.name,
            scale=self.scale,
            quantity=_quantity(model, self.scale),
            outputs=_outputs(model, choice.rows, len(predictions)),
            of_classes=model.classes is not None or model.quantity == "share",
            n_rows=self.rows.n_rows,
            total_rows=self.data.n_rows,
            weights=self.weights,
            offset=self.offset,
            random_state=self.seed,
            fallback=engine.fallback,
            model_fingerprint=fingerprint(model, predictions),
            data_fingerprint=self.data.fingerprint,
            link=None if model.margin is None or model.link is None else model.link.name,
            notes=self.notes,
            spread=tuple(predictions.std(axis=1).tolist()),
        )
        return engine, provenance

    def add_up(self, summarise: Callable[[Engine, Block], Summary], engine: Engine) -> Summary:
        """Summarise all the rows in use, in their groups."""
        return self.rows.add_up(partial(_summarise_grouped, self.grouping, summarise), engine)

    def in_parts(
        self, sizes: np.ndarray, provenance: Provenance, make: Callable[[int, Provenance], Part]
    ) -> Part:
        """The result for all rows, holding that of each group with any weight.

        Part 0 is all rows, and the groups follow. `sizes` is (2, parts): their weights and numbers of rows.
        """
        weights, n_rows = sizes

        def of_part(part: int) -> Any:
            total = round(n_rows[part] * provenance.total_rows / n_rows[0])
            return make(part, replace(provenance, n_rows=int(n_rows[part]), total_rows=total))

        if self.grouping is None:
            return of_part(0)
        groups = {label: of_part(k) for k, label in enumerate(self.grouping.labels, 1) if weights[k] > 0}
        return replace(of_part(0), by=self.grouping.name, groups=ByFeature(groups))


def begin(model: ModelLike, X: TableLike, options: Options) -> Study:
    """Check the options, and match X to the model."""
    model_view = view(model)
    check_options(options)
    has_offset = options.offset is not None
    check_scale(model_view, options.scale, has_offset)  # before X is read, which can take long
    inputs = open_inputs(
        X,
        model_view,
        {role: getattr(options, role) for role in ("y", "sample_weight", "offset", "by")},
        seed=seed_of(options.random_state),
        categorical=options.categorical,
        one_hot=options.one_hot,
    )
    inputs.data.threads = count_threads(options.n_jobs)
    model_view = opaque.answering(model_view, inputs.data.sample.table)
    study = Study(
        model=model_view,
        data=inputs.data,
        rows=inputs.data,
        catalogue=inputs.catalogue,
        grouping=None if options.by is None else group_by_column(inputs.data, inputs.labels["by"]),
        scale=check_scale(model_view, options.scale, has_offset),
        engine=options.engine,
        n_jobs=options.n_jobs,
        weights=inputs.labels.get("sample_weight"),
        offset=inputs.labels.get("offset"),
        notes=(),
        as_dataset=inputs.like,
    )
    return study.sampled(options.sample)


def _grouped(grouping: Grouping | None, block: Block) -> Block:
    if grouping is None:
        return block
    return replace(block, groups=grouping.assign(block), n_groups=len(grouping.labels))


def _summarise_grouped(
    grouping: Grouping | None, summarise: Callable[[Engine, Block], Summary], engine: Engine, block: Block
) -> Summary:
    return summarise(engine, _grouped(grouping, block))


def _outputs(model: Model, rows: Block, count: int) -> tuple[Any, ...]:
    labels = model.outputs
    if labels is None and model.name_outputs is not None:
        labels = model.name_outputs(rows.table.edited(np.arange(len(rows)), {}))
    if labels and len(set(labels)) == len(labels) == count:
        return labels
    return ("prediction",) if count == 1 else tuple(range(count))


def _quantity(model: Model, scale: Scale) -> str:
    link = model.link
    if scale == "response" or link == IDENTITY:
        return model.quantity
    names = {"sigmoid": "log-odds", "exp": "log of prediction"}
    return names.get(link.kind, "margin") if link is not None and link.factor == 1 else "margin"
