"""From a CatBoost model to a `Forest`."""

import struct
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from paribus.models.catboost import cbm
from paribus.models.catboost.levels import Encoder
from paribus.models.catboost.splits import conditions_of, settle
from paribus.models.forest import Forest, Unreadable, expect, parsing, ranks, starts

_MOST_NODES = 50_000_000


@dataclass(frozen=True, eq=False)
class _Layout:
    """The shape of the trees. A true test leads right."""

    test: np.ndarray  # (nodes,): its number, or -1 at a leaf
    left: np.ndarray  # (nodes,)
    right: np.ndarray  # (nodes,)
    leaf: np.ndarray  # (nodes,): at a leaf, its place among the model's
    roots: np.ndarray
    outcomes: np.ndarray | int = 0  # (nodes,): of the test's conditions on the way here, as bits


@parsing()
def read(model: Any) -> tuple[Forest, Encoder]:
    """Where the encoder has combinations, the forest takes the table `with_combinations`."""
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise Unreadable("CatBoost's splits on text and embeddings test derived features")
    try:
        contents = cbm.parse(model._serialize_model())
    except struct.error as error:
        raise ValueError(error) from error  # for `parsing` to report
    if not len(contents.tree_sizes):
        raise Unreadable("the CatBoost model has no trees")
    layout = _asymmetric(contents) if len(contents.steps) else _symmetric(contents)
    if (conditions := conditions_of(contents)).size:
        layout = _with_conditions_settled(layout, conditions)

    inner, n_columns = layout.test >= 0, len(model.feature_names_)
    width = conditions.shape[1]
    split, distinct = pd.factorize((layout.test << width | layout.outcomes)[inner], sort=True)
    categories = model.get_cat_feature_indices()
    splits = settle(contents, distinct >> width, distinct % 2**width, n_columns, categories)

    def by_node(values: np.ndarray, at_leaves: int) -> np.ndarray:
        spread = np.full(len(inner), at_leaves, values.dtype)
        spread[inner] = values[split]
        return spread

    scale, bias = model.get_scale_and_bias()
    value = np.zeros((len(inner), contents.leaves.shape[1]))
    value[~inner] = scale * contents.leaves[layout.leaf[~inner]]
    forest = Forest(
        column=by_node(splits.column, -1),
        threshold=by_node(splits.threshold, 0),
        left=layout.left,
        right=layout.right,
        missing_left=by_node(splits.missing_left, False),
        level_set=by_node(splits.level_set, -1),
        level_bits=splits.level_bits,
        value=value,
        roots=layout.roots,
        first_margin=np.zeros_like(layout.roots),
        base=np.zeros(value.shape[1]) + (bias or 0),
        n_columns=n_columns + len(splits.encoder.combined),
        encode=_as_float32 if splits.encoder.combined else splits.encoder,
        recoded=frozenset(() if splits.encoder.combined else splits.encoder.single),
    )
    return forest, splits.encoder


def _as_float32(codes: np.ndarray) -> np.ndarray:
    return np.asarray(codes, np.float32)


def _symmetric(contents: cbm.Contents) -> _Layout:
    """Expand each tree by levels, with its first split on top, since later ones take it as a condition."""
    depths = contents.tree_sizes
    expect(len(contents.leaves) == np.sum(2**depths), "some leaves are absent")
    sizes = 2 ** (depths + 1) - 1
    roots, rank = starts(sizes), ranks(sizes)
    # For each node of the deepest tree, its level and its leaf. The first split is a leaf's lowest bit.
    leaves = [np.arange(2**level).reshape([2] * level).T.ravel() for level in range(depths.max() + 1)]
    level = np.repeat(np.arange(len(leaves)), [len(some) for some in leaves])[rank]
    place = np.where(level < np.repeat(depths, sizes), np.repeat(starts(depths), sizes) + level, -1)
    left = np.repeat(roots, sizes) + 2 * rank + 1
    return _Layout(
        test=np.append(contents.splits, -1)[place],
        left=left,
        right=left + 1,
        leaf=np.repeat(starts(2**depths), sizes) + np.concatenate(leaves)[rank],
        roots=roots,
    )


def _asymmetric(contents: cbm.Contents) -> _Layout:
    """A split may hold the leaf on one of its sides, which then gets a node of its own, after the others."""
    nodes, ends = np.arange(len(contents.steps)), contents.steps == 0
    inner = ~ends.all(axis=1)
    holders, sides = np.nonzero(ends & inner[:, None])
    children = nodes[:, None] + contents.steps
    children[holders, sides] = len(nodes) + np.arange(len(holders))
    left, right = np.pad(children, ((0, len(holders)), (0, 0))).T
    return _Layout(
        test=np.append(np.where(inner, contents.splits, -1), np.full(len(holders), -1)),
        left=left,
        right=right,
        leaf=contents.leaf_of_node[np.append(nodes, holders)],
        roots=starts(contents.tree_sizes),
    )


def _with_conditions_settled(layout: _Layout, conditions: np.ndarray) -> _Layout:
    """The same trees, in which the path to each split on a statistic settles all its conditions.

    CatBoost takes the conditions from a tree's earlier splits, so the path nearly always does already. Where
    it does not, the condition is tested first, with a copy of the subtree on each side.
    """
    # One level of all the trees at a time: the node of `layout` that each stands for, and the way to it as
    # 2 * test + outcome.
    source, tree = layout.roots, np.arange(len(layout.roots))
    path = np.zeros((len(source), 0), np.int32)
    levels, n_nodes = [], 0
    while len(source):
        test, outcomes = layout.test[source], np.zeros(len(source), int)
        inner, put_off = test >= 0, np.zeros(len(source), bool)
        for bit, needed in enumerate(conditions.T):
            nodes = np.flatnonzero(inner & ~put_off & (needed[test] >= 0))
            condition = needed[test[nodes]]
            outcome = path[nodes] - 2 * condition[:, None]
            holds, fails = (outcome == 1).any(axis=1), (outcome == 0).any(axis=1)
            outcomes[nodes[holds]] |= 1 << bit
            open_nodes = nodes[~holds & ~fails]
            test[open_nodes], outcomes[open_nodes], put_off[open_nodes] = condition[~holds & ~fails], 0, True
        n_nodes += len(source)
        if n_nodes > _MOST_NODES:
            raise Unreadable("CatBoost's trees are too large once their combinations are written out")
        levels.append((source, tree, test, outcomes, n_nodes + 2 * (np.cumsum(inner) - 1)))
        parent = np.repeat(np.flatnonzero(inner), 2)
        side = np.arange(len(parent)) & 1
        above = source[parent]
        source = np.where(put_off[parent], above, np.where(side, layout.right[above], layout.left[above]))
        tree, path = tree[parent], np.column_stack([path[parent], (2 * test[parent] + side).astype(np.int32)])

    source, tree, test, outcomes, left = map(np.concatenate, zip(*levels, strict=True))
    order = np.argsort(tree, kind="stable")
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    test = test[order]
    left = place[np.where(test >= 0, left[order], 0)]
    return _Layout(
        test=test,
        left=left,
        right=left + 1,
        leaf=layout.leaf[source[order]],
        roots=place[: len(layout.roots)],
        outcomes=outcomes[order],
    )
