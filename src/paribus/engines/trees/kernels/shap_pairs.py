"""Interventional SHAP on deep trees, for all pairs of an explained row and a background row.

A pair can reach a leaf if, for each feature on its path, one of the two rows passes that feature's tests.
Say that the background row fails `a` features and the explained row `b` others. Then the leaf's value is
added to each of the `a` with the weight coalition[a - 1, b], and taken from each of the `b` with the weight
coalition[a, b - 1]. Both sides are sets of up to 2,048 rows, and few pairs reach any one leaf.
"""

from typing import Any, NamedTuple

import numpy as np

from paribus.engines.trees.kernels.nodes import Nodes, points_left
from paribus.engines.trees.kernels.vectors import (
    ROWS,
    add_where,
    at,
    bit_and,
    bit_or,
    bit_xor,
    count,
    load,
    lowest_bit,
    occupied,
    store,
)
from paribus.runtime.jit import helper, kernel

_DONE = -1


class Side(NamedTuple):
    """The explained rows, or the background."""

    values: np.ndarray  # (columns * ROWS,): column by column
    n_rows: int
    # (levels, WORDS): the rows that pass all tests of a level's feature, down to that level. Level 0 is all.
    passing: np.ndarray
    waiting: np.ndarray  # (levels, WORDS): a stack of sets, for splitting the rows at a leaf


class Path(NamedTuple):
    """From the root to the current node. The root's split is level 1."""

    node: np.ndarray  # (levels,): _DONE once its right subtree has been entered
    feature: np.ndarray  # (levels,)
    previous: np.ndarray  # (levels,): the level above with the same feature, or 0
    last: np.ndarray  # (features,): the lowest level with each, or 0


class LeafWork(NamedTuple):
    levels: np.ndarray  # (levels,): the last level of each feature on the path
    stack: np.ndarray  # (levels, 2): how many of those levels are dealt with, and how many were failed
    failed: np.ndarray  # (levels,): the features that the background rows in hand fail
    n_failed: np.ndarray  # (ROWS,): by each explained row
    losses: np.ndarray  # (ROWS,): zero between leaves
    sets: np.ndarray  # (2, WORDS): a set to go through, and the explained rows that have reached the leaf


@kernel
def explain_pairs(
    nodes: Nodes,
    tree: int,
    feature_of: np.ndarray,
    explained: Side,
    background: Side,
    weights: np.ndarray,
    coalition: np.ndarray,
    values: np.ndarray,
    path: Path,
    work: LeafWork,
) -> None:
    """Add one tree's values to (margins, rows, features). A single weight stands for all the background."""
    node, level = nodes.roots[tree], 0
    while True:
        while nodes.column[at(node)] >= 0:
            level += 1
            feature = feature_of[nodes.column[at(node)]]
            path.node[level], path.feature[level] = node, feature
            path.previous[level], path.last[feature] = path.last[feature], level
            _go_left(nodes, node, explained, level, path.previous[level])
            _go_left(nodes, node, background, level, path.previous[level])
            node = nodes.left[at(node)]
        n_features = 0
        for above in range(1, level + 1):
            work.levels[n_features] = above
            n_features += path.last[path.feature[above]] == above
        own = values[nodes.first_margin[tree] :]
        _explain_leaf(
            nodes.value[at(node)], n_features, explained, background, weights, coalition, own, path, work
        )
        while level and path.node[level] == _DONE:
            path.last[path.feature[level]] = path.previous[level]
            level -= 1
        if not level:
            return
        _go_right(explained, level, path.previous[level])
        _go_right(background, level, path.previous[level])
        node, path.node[level] = nodes.right[at(path.node[level])], _DONE


@helper
def _go_left(nodes: Nodes, node: int, side: Side, level: int, previous: int) -> None:
    start = nodes.column[at(node)] * ROWS
    for word in range((side.n_rows + 63) // 64):
        left = points_left(nodes, node, side.values, start + 64 * word, 64)
        side.passing[at(level), at(word)] = side.passing[at(previous), at(word)] & left


@helper
def _go_right(side: Side, level: int, previous: int) -> None:
    """From the left child's set."""
    store(side.passing, level, bit_xor(load(side.passing, previous), load(side.passing, level)))


@helper
def _explain_leaf(
    leaf: np.ndarray,
    n_features: int,
    explained: Side,
    background: Side,
    weights: np.ndarray,
    coalition: np.ndarray,
    values: np.ndarray,
    path: Path,
    work: LeafWork,
) -> None:
    """Split the background by each feature. Rows that fail it pair only with explained rows that pass."""
    _count_failures(n_features, explained, work)
    everyone = load(explained.passing, 0)
    store(work.sets, 1, bit_xor(everyone, everyone))
    store(explained.waiting, 0, everyone)
    store(background.waiting, 0, load(background.passing, 0))
    work.stack[0, 0], work.stack[0, 1], top = 0, 0, 1
    while top:
        top -= 1
        first, n_failed = work.stack[at(top), 0], work.stack[at(top), 1]
        rows, others = load(explained.waiting, top), load(background.waiting, top)
        if n_failed:
            work.failed[at(n_failed - 1)] = path.feature[at(work.levels[at(first - 1)])]
        for number in range(first, n_features):
            level = work.levels[at(number)]
            passing = bit_and(others, load(background.passing, level))
            failing, partners = bit_xor(others, passing), bit_and(rows, load(explained.passing, level))
            store(explained.waiting, top, partners)
            store(background.waiting, top, failing)
            work.stack[at(top), 0], work.stack[at(top), 1] = number + 1, n_failed + 1
            top += (occupied(failing) != 0) & (occupied(partners) != 0)
            others = passing
        if occupied(others):
            weight = _weight_of(others, weights, work.sets)
            _add_gains(leaf, rows, n_failed, weight, coalition, values, work)
    _take_losses(leaf, n_features, explained, values, path, work)


@helper
def _count_failures(n_features: int, explained: Side, work: LeafWork) -> None:
    n_words = (explained.n_rows + 63) // 64
    for row in range(64 * n_words):
        work.n_failed[at(row)] = 0
    for number in range(n_features):
        for word in range(n_words):
            add_where(work.n_failed, 64 * word, ~explained.passing[at(work.levels[number]), at(word)], 1)


@helper
def _weight_of(rows: Any, weights: np.ndarray, sets: np.ndarray) -> float:
    if len(weights) == 1:
        return weights[0] * count(rows)
    store(sets, 0, rows)
    total, words = 0.0, occupied(rows)
    while words:
        word, words = lowest_bit(words), words & (words - 1)
        bits = sets[0, at(word)]
        while bits:
            total += weights[at(64 * word + lowest_bit(bits))]
            bits &= bits - 1
    return total


@helper
def _add_gains(
    leaf: np.ndarray,
    rows: Any,
    n_failed: int,
    weight: float,
    coalition: np.ndarray,
    values: np.ndarray,
    work: LeafWork,
) -> None:
    """For these explained rows, against background rows that all fail the same features."""
    store(work.sets, 0, rows)
    store(work.sets, 1, bit_or(load(work.sets, 1), rows))
    words = occupied(rows)
    while words:
        word, words = lowest_bit(words), words & (words - 1)
        bits = work.sets[0, at(word)]
        while bits:
            row, bits = at(64 * word + lowest_bit(bits)), bits & (bits - 1)
            own_failures = work.n_failed[row]
            work.losses[row] += weight * coalition[at(n_failed), at(max(own_failures - 1, 0))]
            gain = weight * coalition[at(max(n_failed - 1, 0)), at(own_failures)]
            for k in range(len(leaf)):
                for number in range(n_failed):
                    values[at(k), row, at(work.failed[at(number)])] += gain * leaf[at(k)]


@helper
def _take_losses(
    leaf: np.ndarray, n_features: int, explained: Side, values: np.ndarray, path: Path, work: LeafWork
) -> None:
    words = occupied(load(work.sets, 1))
    while words:
        word, words = lowest_bit(words), words & (words - 1)
        bits = work.sets[1, at(word)]
        while bits:
            bit, bits = lowest_bit(bits), bits & (bits - 1)
            row = at(64 * word + bit)
            for k in range(len(leaf)):
                loss = work.losses[row] * leaf[at(k)]
                for number in range(n_features):
                    level = at(work.levels[at(number)])
                    fails = ~explained.passing[level, at(word)] >> bit & 1
                    values[at(k), row, at(path.feature[level])] -= fails * loss
            work.losses[row] = 0
