"""Splits of rows into regions: applying them, and saying them in words."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from paribus.data.axes import Feature
from paribus.data.columns import Column
from paribus.data.features import feature_column
from paribus.data.tables import Table
from paribus.diagnostics.words import spell
from paribus.runtime.phrases import first_few


@dataclass(frozen=True)
class Rule:
    """Rows with ``feature <= threshold``, or with one of `levels`, go left. With neither, missing does."""

    feature: Feature
    threshold: Any = None
    levels: tuple[Any, ...] | None = None
    missing_left: bool = False
    explained: float = 0.0  # the share of the total spread that it removes
    within: str = ""  # the region that it divides, in words; empty for all rows
    region: int = 0  # and as a code, after the rules before it; its sides become that code and the next
    has_missing: bool = False  # whether that region can hold missing values
    cut: Any = field(default=None, repr=False)  # the threshold as columns hold it

    @property
    def left(self) -> str:
        return self._words(left=True)

    @property
    def right(self) -> str:
        return self._words(left=False)

    def _words(self, left: bool) -> str:
        if self.threshold is not None:
            test = f"{'≤' if left else '>'} {spell(self.threshold)}"
        elif self.levels is None:
            return f"{self.feature.label} is {'missing' if left else 'present'}"
        elif len(self.levels) > 1:
            listed = ", ".join(first_few([spell(level) for level in self.levels]))
            test = f"{'in' if left else 'not in'} {{{listed}}}"
        elif isinstance(self.levels[0], bool):
            test = f"= {self.levels[0] == left}"
        else:
            test = f"{'=' if left else '≠'} {spell(self.levels[0])}"
        if self.has_missing and self.missing_left == left:
            test += " or missing"
        return f"{self.feature.label} {test}"

    def goes_left(self, column: Column) -> np.ndarray:
        left = np.zeros(len(column), bool)
        if self.levels is not None:
            chosen = set(self.levels)
            distinct, which = np.unique(column.data, return_inverse=True)
            is_chosen = [value in chosen for value in column.holding(distinct).values().tolist()]
            left = np.array(is_chosen, bool)[which]
        elif self.cut is not None and not column.missing.all():
            left = column.data <= self.cut
        return np.where(column.missing, self.missing_left, left)


def assign_regions(rules: Sequence[Rule], table: Table) -> np.ndarray:
    """Each row's region, as a position in `region_labels`."""
    codes = np.zeros(len(table), np.intp)
    for rule in rules:
        left = rule.goes_left(feature_column(table, rule.feature, keep=False))
        codes += (codes > rule.region) | ((codes == rule.region) & ~left)
    return codes


def region_labels(rules: Sequence[Rule]) -> list[str]:
    """The regions that the rules leave, in words."""
    paths: list[list[tuple[Rule, bool]]] = [[]]
    for rule in rules:
        path = paths[rule.region]
        paths[rule.region : rule.region + 1] = [
            [*(step for step in path if not _implies(rule, left, *step)), (rule, left)]
            for left in (True, False)
        ]
    return [_join([rule.left if left else rule.right for rule, left in path]) for path in paths]


def _implies(rule: Rule, left: bool, earlier: Rule, went_left: bool) -> bool:
    """Whether a later test makes an earlier one redundant, as "d ≤ 0.3" does "d ≤ 0.6"."""
    if rule.feature != earlier.feature:
        return False
    if rule.threshold is not None:
        return earlier.threshold is not None and left == went_left
    return left


def _join(tests: list[str]) -> str:
    bracketed = [f"({test})" if len(tests) > 1 and test.endswith(" or missing") else test for test in tests]
    return " and ".join(bracketed) or "all rows"
