"""A study's rows in memory, with each feature and the groups in strata that are safe to publish."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import comb

import numpy as np

from paribus.data.axes import Feature
from paribus.data.columns import Column
from paribus.data.rows import Block, LocalDataset
from paribus.diagnostics.misses.segments import Scan, Stratified, scans_of
from paribus.diagnostics.strata import FEWEST_ROWS, Ranges, Strata, stratify
from paribus.methods.grouping import Grouping
from paribus.methods.study import Study
from paribus.runtime import limits

_MOST_ROWS, _MOST_CELLS = 1_000_000, 20_000_000  # that are held at once
_MOST_NUMBERED_GROUPS, _QUARTILES = 12, 4
_PAIRED = 6  # features whose pairs are searched


@dataclass(frozen=True)
class Role:
    """The key of a column that is no feature, which cannot clash with a feature's name."""

    name: str


GROUP, PREDICTION = Role("group"), Role("prediction")


def most_held(study: Study) -> int:
    """How many of its rows may be held in memory."""
    affordable = max(_MOST_CELLS // study.context.table.cells_per_row, len(study.context))
    return min(study.rows.n_rows, _MOST_ROWS, affordable)


def count_scans(n_columns: int) -> int:
    """Of so many columns, their pairs and the prediction."""
    return n_columns + comb(min(n_columns, _PAIRED), 2) + 1


class StratifiedRows:
    """Up to a million of a study's rows, less those without weight.

    Attributes
    ----------
    study : Study
        Of just these rows, on the response scale and without groups.
    block : Block
    n_drawn : int
        How many rows were taken, with or without weight.
    """

    def __init__(self, study: Study, *, fewest: int = FEWEST_ROWS, most_rows: int | None = None) -> None:
        rows = study.sampled(most_rows or most_held(study)).rows
        block = rows.in_memory or rows.draw(rows.n_rows, study.seed)
        self.n_drawn = len(block)
        if block.weights is not None and not block.weights.all():
            block = block.take(np.flatnonzero(block.weights))
        own = rows if block is rows.in_memory else LocalDataset(block, study.seed)
        self.study, self.block = replace(study.on_scale("response"), rows=own, grouping=None), block
        self._by = None if study.grouping is None else study.grouping.name
        self._fewest = fewest
        self._columns: dict[Hashable, Stratified] = {}

    def column(self, feature: Feature) -> Stratified:
        if feature.name not in self._columns:
            values = self.block.column(feature)
            strata = stratify(values, self.block.weights, as_levels=feature.as_levels, fewest=self._fewest)
            self._columns[feature.name] = _stratified(feature.name, feature.label, strata, values)
        return self._columns[feature.name]

    def along(self, predictions: np.ndarray, label: str) -> Stratified:
        """One output's predictions (rows,), as a column."""
        values = Column(label, predictions)
        return _stratified(PREDICTION, label, stratify(values, self.block.weights, name_values=False), values)

    @cached_property
    def groups(self) -> Stratified | None:
        """The groups, with rare ones pooled and a number of many values cut near its quartiles."""
        if self._by is None or self.block.by is None:
            return None
        # Strata of one column as levels and as ranges would pool its rare values in two ways, and the
        # difference between two counts would be theirs.
        as_levels = self._are_levels(self.block.by)
        strata = stratify(self.block.by, self.block.weights, as_levels=as_levels, fewest=self._fewest)
        if isinstance(strata, Ranges) and (len(strata) > _MOST_NUMBERED_GROUPS or not strata.single.any()):
            strata = strata.merged(strata.quantile_cuts(_QUARTILES))
        limits.check(len(strata), limits.GROUPS, f"by: {self._by!r} has", "levels", "merge the rare ones")
        return _stratified(GROUP, self._by, strata, self.block.by)

    def _are_levels(self, values: Column) -> bool:
        """Whether they are a column of X that is taken as levels."""
        catalogue = self.study.catalogue
        return any(
            feature.label == self._by
            or (not feature.unused and np.array_equal(self.block.column(feature).data, values.data, True))
            for feature in (*catalogue.everything(unlisted=True), *catalogue.unused())
            if feature.as_levels
        )

    @cached_property
    def grouping(self) -> Grouping | None:
        """The same groups, for any of the study's rows."""
        if self.groups is None:
            return None
        strata = self.groups.strata
        return Grouping(self.groups.label, tuple(strata.as_levels().values()), partial(_assign, strata))

    def scans(self, columns: Sequence[Stratified]) -> list[Scan]:
        """The segments of these columns and the groups, and of pairs among the groups and the first few."""
        columns, paired = list(columns), list(columns[:_PAIRED])
        if self.groups is not None:
            same = next((column for column in columns if column.label == self.groups.label), None)
            if same is None or not np.array_equal(same.codes, self.groups.codes):
                columns.append(same := self.groups)
            paired += [] if same in paired else [same]
        return scans_of(columns, paired)


def _stratified(key: Hashable, label: str, strata: Strata, values: Column) -> Stratified:
    return Stratified(key, label, strata, strata.assign(values).astype(np.min_scalar_type(-len(strata) - 1)))


def _assign(strata: Strata, block: Block) -> np.ndarray:
    assert block.by is not None
    return strata.assign(block.by)
