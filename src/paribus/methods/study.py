"""The start of every method: check the arguments, match X to the model, and choose the engine."""

import sys
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from paribus.data.features import Catalogue, own_values
from paribus.data.roles import Roles
from paribus.data.rows import Block, Dataset, LocalDataset, Summary
from paribus.data.tables import as_table
from paribus.engines import ENGINES, FEWEST_CHECKED_ROWS, choose_engine
from paribus.engines.base import Engine, Operation, Players, Scale, Sweep, distinct
from paribus.methods.grouping import Grouping, group_by_column
from paribus.methods.options import ModelLike, Options, TableLike
from paribus.models import view
from paribus.models.model import Model
from paribus.results.base import ByFeature, Provenance
from paribus.runtime.checks import check_choice, check_count

Part = TypeVar("Part")
_CONTEXT_ROWS, _CONTEXT_CELLS = 4_000, 1_000_000
_CHECKED_PLAYERS = 64


@dataclass(frozen=True, eq=False)
class Study:
    """A model with its data and the options that all methods share."""

    model: Model
    data: Dataset  # all of X, from which grids come
    rows: Dataset  # those that are averaged over: all, or the sample asked for
    catalogue: Catalogue
    grouping: Grouping | None
    scale: Scale
    engine: str
    n_jobs: int | None
    weights: str | None
    offset: str | None
    notes: tuple[str, ...]
    as_dataset: Callable[[Any], Dataset]  # for another table with the same columns

    @property
    def seed(self) -> int:
        return self.data.seed

    @cached_property
    def context(self) -> Block:
        """A few thousand rows for a result to keep."""
        sample = self.data.sample
        count = int(np.clip(_CONTEXT_CELLS // sample.table.cells_per_row, 1_000, _CONTEXT_ROWS))
        return self.grouped(replace(sample, targets=()).draw(count, self.seed))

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

    def on_scale(self, scale: Scale | None) -> "Study":
        """None is the link, where the model has one."""
        return replace(self, scale=_check_scale(self.model, scale, self.offset is not None))

    def of_model(self, model: Model) -> "Study":
        """The same data and options, for another model that takes the same table, such as a replicate."""
        return replace(self, model=model)

    def own_sweeps(self, players: Players) -> list[Sweep]:
        """Sweeps to check an engine with, where rows will take each other's values."""
        return [(own_values(self.context.table, positions),) for positions in players[:_CHECKED_PLAYERS]]

    def start(
        self, sweeps: Sequence[Sweep] = (), *, uses: Collection[Operation] = ()
    ) -> tuple[Engine, Provenance]:
        """The engine, with what the caller `uses` of it checked along these sweeps, and the record of it."""
        settings = distinct(setting for sweep in sweeps for setting in sweep)
        # More rows are checked where that is small beside the work.
        checked = self.context.draw(min(max(self.data.n_rows // 256, FEWEST_CHECKED_ROWS), 256), 0)
        choice = choose_engine(self.model, self.engine, self.scale, self.n_jobs, checked, settings)
        count, labels = len(choice.predictions), self.model.outputs
        if not labels or len(labels) != count:
            labels = ("prediction",) if count == 1 else tuple(range(count))
        provenance = Provenance(
            model=self.model.name,
            engine=choice.engine.name,
            scale=self.scale,
            quantity=_quantity(self.model, self.scale),
            outputs=labels,
            of_classes=self.model.classes is not None,
            n_rows=self.rows.n_rows,
            total_rows=self.data.n_rows,
            weights=self.weights,
            offset=self.offset,
            random_state=self.seed,
            fallback=choice.fallback,
            link=None if self.model.margin is None or self.model.link is None else self.model.link.name,
            notes=self.notes,
            spread=tuple(choice.predictions.std(axis=1).tolist()),
        )
        return choice.engine, provenance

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


def _grouped(grouping: Grouping | None, block: Block) -> Block:
    if grouping is None:
        return block
    return replace(block, groups=grouping.assign(block), n_groups=len(grouping.labels))


def _summarise_grouped(
    grouping: Grouping | None, summarise: Callable[[Engine, Block], Summary], engine: Engine, block: Block
) -> Summary:
    return summarise(engine, _grouped(grouping, block))


def begin(model: ModelLike, X: TableLike, options: Options) -> Study:
    seen = view(model)
    check_choice("engine", options.engine, ENGINES)
    scale = _check_scale(seen, options.scale, options.offset is not None)
    if options.sample is not None:
        check_count("sample", options.sample)
    n_jobs = options.n_jobs
    if n_jobs is not None and (not isinstance(n_jobs, int | np.integer) or n_jobs == 0):
        raise ValueError(f"n_jobs is {n_jobs!r}; pass a number of threads, or None or -1 for all cores.")
    seed = _seed(options.random_state)
    arguments = {role: getattr(options, role) for role in ("y", "sample_weight", "offset", "by")}
    data, names, roles = _open(seen, seed, arguments, X)
    # A column of weights is a feature too only if the model is known to take it.
    unlisted = roles.unlisted if seen.columns is None and seen.n_columns is None else ()
    catalogue = Catalogue(
        names,
        roles.given,
        as_levels=seen.categorical,
        unlisted=unlisted,
        categorical=options.categorical,
        one_hot=options.one_hot,
    )
    grouping = None if options.by is None else group_by_column(data, str(roles.label("by", names, "group")))
    given = [names[place] for place in roles.given]
    like_x = replace(
        seen, columns=None if isinstance(names, range) else tuple(given), n_columns=len(given), spell=None
    )

    def as_dataset(other: Any) -> Dataset:
        return _open(like_x, seed, {}, other)[0]

    study = Study(
        model=seen,
        data=data,
        rows=data,
        catalogue=catalogue,
        grouping=grouping,
        scale=scale,
        engine=options.engine,
        n_jobs=n_jobs,
        weights=roles.label("sample_weight", names, "weights"),
        offset=roles.label("offset", names, "offset"),
        notes=(),
        as_dataset=as_dataset,
    )
    return study.sampled(options.sample)


def _open(
    model: Model, seed: int, arguments: Mapping[str, Any], X: Any
) -> tuple[Dataset, Sequence[Hashable], Roles]:
    find_roles = partial(Roles.of, expected=model.columns or model.n_columns, spell=model.spell)
    data: Dataset
    if "dask.dataframe" in sys.modules and isinstance(X, sys.modules["dask.dataframe"].DataFrame):
        from paribus.data.partitions import open_partitions

        data, names, roles = open_partitions(X, arguments, find_roles, seed)
    else:
        table = as_table(X, absent_is_missing=model.absent_is_missing)
        names = table.names
        if not len(table) or not len(names):
            raise ValueError(f"X is empty: it has {len(table)} rows and {len(names)} columns.")
        roles = find_roles(names, arguments)
        data = LocalDataset(roles.block(table), seed)
    if not data.sample.group_weights().any():
        raise ValueError("sample_weight is all zero; give some rows a weight.")
    return data, names, roles


def _check_scale(model: Model, scale: Scale | None, has_offset: bool) -> Scale:
    if scale is None:
        scale = "response" if model.margin is None else "link"
    check_choice("scale", scale, ("response", "link"))
    no_margin = model.margin is None and model.quantity == "probability"
    if scale == "link" and no_margin:
        raise ValueError(
            f"scale='link': {model.name} gives probabilities with no margin behind them; use 'response'."
        )
    if has_offset and (no_margin or (model.link is None and scale == "response")):
        raise ValueError(f"offset is added on the link scale, and the link of {model.name} is not known.")
    return scale


def _quantity(model: Model, scale: Scale) -> str:
    link = model.link
    if scale == "response" or (link is not None and link.kind == "identity" and link.factor == 1):
        return model.quantity
    names = {"sigmoid": "log-odds", "exp": "log of prediction"}
    return names.get(link.kind, "margin") if link is not None and link.factor == 1 else "margin"


def _seed(random_state: Any) -> int:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    check_count("random_state", random_state, least=0)
    return int(random_state)
