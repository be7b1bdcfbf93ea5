"""Interventional SHAP on shallow trees, from a table of patterns for each leaf."""

from typing import Any, NamedTuple

import numpy as np

from paribus.engines.trees.kernels.bitsets import Leaves, passing
from paribus.engines.trees.kernels.vectors import (
    add_where,
    at,
    bit_and,
    count,
    count_bits,
    invert_if,
    load,
    store,
)
from paribus.runtime.jit import helper, kernel


class Patterns(NamedTuple):
    """A row's pattern at a leaf has bit i set if it passes the steps of the leaf's i-th feature."""

    bounds: np.ndarray  # (leaves + 1,): each leaf's entries
    feature: np.ndarray
    steps: np.ndarray
    tables: np.ndarray  # (leaves + 1,): where each leaf's 2 ** features patterns lie
    has_sibling: np.ndarray  # whether the next leaf is its sibling


class PatternWork(NamedTuple):
    found: np.ndarray  # int32 (ROWS,): each row's pattern
    sets: np.ndarray  # (any, WORDS): each pattern's rows, where the patterns are no more
    lookup: np.ndarray  # each pattern's SHAP value, likewise


@helper
def _mark(found: np.ndarray, rows: Any, bit: int, n_rows: int, spare: np.ndarray) -> None:
    store(spare, 0, rows)
    for word in range((n_rows + 63) // 64):
        add_where(found, 64 * word, spare[0, at(word)], bit)


@helper
def _find_patterns(
    masks: np.ndarray,
    leaves: Leaves,
    patterns: Patterns,
    leaf: int,
    n_rows: int,
    found: np.ndarray,
    spare: np.ndarray,
) -> None:
    for row in range(n_rows):
        found[at(row)] = 0
    for entry in range(patterns.bounds[leaf], patterns.bounds[leaf + 1]):
        rows = passing(masks, leaves.steps, leaves.depth[leaf], leaf, patterns.steps[entry])
        _mark(found, rows, 1 << (entry - patterns.bounds[leaf]), n_rows, spare)


@kernel
def weigh_patterns(
    masks: np.ndarray,
    leaves: Leaves,
    patterns: Patterns,
    span: tuple[int, int],
    weights: np.ndarray,
    weighted: bool,
    totals: np.ndarray,
    work: PatternWork,
) -> None:
    """Add the rows' weights to the patterns of a span of the leaves."""
    found, spare, _ = work
    for leaf in range(span[0], span[1]):
        table, size = totals[patterns.tables[leaf] :], patterns.tables[leaf + 1] - patterns.tables[leaf]
        if weighted or size > len(spare):
            _find_patterns(masks, leaves, patterns, leaf, len(weights), found, spare)
            for row in range(len(weights)):
                table[at(found[row])] += weights[row]
            continue
        # With few patterns it is quicker to split the set of all rows by each feature in turn, and count.
        store(spare, 0, load(masks, 0))
        for entry in range(patterns.bounds[leaf], patterns.bounds[leaf + 1]):
            rows = passing(masks, leaves.steps, leaves.depth[leaf], leaf, patterns.steps[entry])
            bit = 1 << (entry - patterns.bounds[leaf])
            for pattern in range(bit):
                store(spare, pattern + bit, bit_and(load(spare, pattern), rows))
                store(spare, pattern, bit_and(load(spare, pattern), invert_if(rows, 1)))
        for pattern in range(size):
            table[pattern] += count(load(spare, pattern))


@kernel
def tabulate(
    patterns: Patterns, shares: np.ndarray, coalition: np.ndarray, gains: np.ndarray, losses: np.ndarray
) -> None:
    """Turn the background's share of each pattern into two tables that give a leaf's SHAP values.

    A coalition S of the features that a row passes is worth p(S), the share of background rows that pass
    all the others. With Shapley's weights w, let A(a) sum w(|S| - 1) p(S) and B(a) sum w(|S|) p(S) over S
    within a. Then feature i of a row with pattern a gets A(a) - (A + B)(a without i): `gains` less `losses`.
    """
    for leaf in range(len(patterns.bounds) - 1):
        start, features = patterns.tables[leaf], patterns.bounds[leaf + 1] - patterns.bounds[leaf]
        size = 1 << features
        for pattern in range(size):
            losses[start + pattern] = shares[start + size - 1 - pattern]  # by the features failed
        _sum_over_subsets(losses, start, features)
        for pattern in range(size):
            members, worth = count_bits(pattern), losses[start + pattern]
            joining = coalition[members - 1, features - members] if members else 0.0
            staying = coalition[members, features - members - 1] if members < features else 0.0
            gains[start + pattern], losses[start + pattern] = joining * worth, (joining + staying) * worth
        _sum_over_subsets(gains, start, features)
        _sum_over_subsets(losses, start, features)


@helper
def _sum_over_subsets(table: np.ndarray, start: int, features: int) -> None:
    for feature in range(features):
        bit = 1 << feature
        for low in range(start, start + (1 << features), 2 * bit):
            for place in range(low, low + bit):
                table[at(place + bit)] += table[at(place)]


@kernel
def explain_patterns(
    masks: np.ndarray,
    leaves: Leaves,
    patterns: Patterns,
    span: tuple[int, int],
    gains: np.ndarray,
    losses: np.ndarray,
    values: np.ndarray,
    work: PatternWork,
) -> None:
    """Add a span of the leaves to `values`, which is (margins, features, rows)."""
    found, spare, lookup = work
    n_rows, (leaf, last) = values.shape[2], span
    while leaf < last:
        _find_patterns(masks, leaves, patterns, leaf, n_rows, found, spare)
        start, size = patterns.tables[leaf], patterns.tables[leaf + 1] - patterns.tables[leaf]
        tabulated = 2 * size <= min(len(lookup), n_rows)
        # Sibling leaves differ in one bit of a row's pattern, so with one more bit a single pass serves both.
        siblings, differing = tabulated and patterns.has_sibling[leaf] and leaf + 1 < last, 0
        for entry in range(patterns.bounds[leaf], patterns.bounds[leaf + 1]):
            if siblings and patterns.steps[entry] & 1:
                differing = 1 << (entry - patterns.bounds[leaf])
                rows = passing(masks, leaves.steps, leaves.depth[leaf], leaf + 1, patterns.steps[entry])
                _mark(found, rows, size, n_rows, spare)
        for entry in range(patterns.bounds[leaf], patterns.bounds[leaf + 1]):
            without = ~(1 << (entry - patterns.bounds[leaf]))
            for k in range(leaves.value.shape[1]):
                target = values[leaves.first_margin[leaf] + k, patterns.feature[entry]]
                value = leaves.value[leaf, k]
                if not tabulated:
                    for row in range(n_rows):
                        target[at(row)] += value * _shap_value(gains, losses, start, found[at(row)], without)
                    continue
                for pattern in range(size):
                    lookup[at(pattern)] = own = value * _shap_value(gains, losses, start, pattern, without)
                    if siblings:
                        for passes in range(2):
                            other = pattern & ~differing | passes * differing
                            theirs = _shap_value(gains, losses, start + size, other, without)
                            lookup[at(pattern + passes * size)] = own + leaves.value[leaf + 1, k] * theirs
                for row in range(n_rows):
                    target[at(row)] += lookup[at(found[at(row)])]
        leaf += 1 + siblings


@helper
def _shap_value(gains: np.ndarray, losses: np.ndarray, start: int, pattern: int, without: int) -> float:
    return gains[at(start + pattern)] - losses[at(start + (pattern & without))]
