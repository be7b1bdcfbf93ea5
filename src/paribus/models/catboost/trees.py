"""From a CatBoost model to a `Forest`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from paribus.models.catboost.export import export
from paribus.models.catboost.levels import Encoder
from paribus.models.catboost.splits import Tests, settle
from paribus.models.forest import Forest, Unreadable, expect, parsing, ranks, starts

_MOST_NODES = 50_000_000


@dataclass(frozen=True, eq=False)
class _Layout:
    """The shape of the trees, which lie one after another."""

    test: np.ndarray  # (nodes,): its number, or -1 at a leaf
    left: np.ndarray  # (nodes,); the right child comes next
    roots: np.ndarray
    leaves: np.ndarray  # (leaves, margins), in the order of the nodes
    outcomes: np.ndarray | int = 0  # (nodes,): of the test's conditions on the way here, as bits


@parsing()
def read(model: Any) -> tuple[Forest, Encoder]:
    """Where the encoder has combinations, the forest takes the table `with_combinations`."""
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise Unreadable("CatBoost's splits on text and embeddings test derived features")
    dump = export(model)
    trees = dump.get("oblivious_trees") or dump.get("trees")
    if not trees:
        raise Unreadable("the CatBoost model has no trees")
    tests = Tests(dump)
    layout = _oblivious(trees, tests) if dump.get("oblivious_trees") else _nested(trees, tests)
    expect(len(layout.leaves) == np.count_nonzero(layout.test < 0), "some leaves are absent")
    if (conditions := tests.conditions()).size:
        layout = _with_conditions_settled(layout, conditions)

    inner, n_columns = layout.test >= 0, len(model.feature_names_)
    width = conditions.shape[1]
    distinct, split = np.unique((layout.test << width | layout.outcomes)[inner], return_inverse=True)
    splits = settle(tests, distinct >> width, distinct % 2**width, n_columns, model.get_cat_feature_indices())

    def by_node(values: np.ndarray, at_leaves: int) -> np.ndarray:
        spread = np.full(len(inner), at_leaves, values.dtype)
        spread[inner] = values[split]
        return spread

    scale, bias = dump["scale_and_bias"]
    value = np.zeros((len(inner), layout.leaves.shape[1]))
    value[~inner] = scale * layout.leaves
    forest = Forest(
        column=by_node(splits.column, -1),
        threshold=by_node(splits.threshold, 0),
        left=layout.left,
        right=layout.left + 1,
        missing_left=by_node(splits.missing_left, False),
        level_set=by_node(splits.level_set, -1),
        level_bits=splits.level_bits,
        value=value,
        roots=layout.roots,
        first_margin=np.zeros_like(layout.roots),
        base=np.zeros(value.shape[1]) + (bias or 0),
        n_columns=n_columns + len(splits.encoder.combined),
        encode=_as_float32 if splits.encoder.combined else splits.encoder,
    )
    return forest, splits.encoder


def _as_float32(codes: np.ndarray) -> np.ndarray:
    return np.asarray(codes, np.float32)


def _oblivious(trees: list[dict[str, Any]], tests: Tests) -> _Layout:
    """Expand each tree by levels, with its first split on top, since later ones take it as a condition."""
    depths = np.array([len(tree["splits"] or ()) for tree in trees])
    numbers = np.array([*(tests.number(split) for tree in trees for split in tree["splits"] or ()), -1])
    sizes = 2 ** (depths + 1) - 1
    roots, rank = starts(sizes), ranks(sizes)
    level = np.frexp(rank + 1)[1] - 1
    # The first split is the lowest bit of a leaf's index, so the bits are reversed.
    leaves = [
        np.array(tree["leaf_values"], float).reshape(*[2] * depth, -1).T.reshape(-1, 2**depth).T
        for tree, depth in zip(trees, depths.tolist(), strict=True)
    ]
    return _Layout(
        test=numbers[
            np.where(level < np.repeat(depths, sizes), np.repeat(starts(depths), sizes) + level, -1)
        ],
        left=np.repeat(roots, sizes) + 2 * rank + 1,
        roots=roots,
        leaves=np.concatenate(leaves),
    )


def _nested(trees: list[dict[str, Any]], tests: Tests) -> _Layout:
    test: list[int] = []
    left, roots, leaves = [], [], []
    for tree in trees:
        roots.append(len(test))
        queue = [tree]
        for node in queue:
            left.append(roots[-1] + len(queue))
            if "split" in node:
                test.append(tests.number(node["split"]))
                queue += [node["left"], node["right"]]
            else:
                test.append(-1)
                leaves.append(node["value"])
    return _Layout(np.array(test), np.array(left), np.array(roots), np.reshape(leaves, (len(leaves), -1)))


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
        source = np.where(put_off[parent], source[parent], layout.left[source[parent]] + side)
        tree, path = tree[parent], np.column_stack([path[parent], (2 * test[parent] + side).astype(np.int32)])

    source, tree, test, outcomes, left = map(np.concatenate, zip(*levels, strict=True))
    order = np.argsort(tree, kind="stable")
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    test = test[order]
    return _Layout(
        test=test,
        left=place[np.where(test >= 0, left[order], 0)],
        roots=place[: len(layout.roots)],
        leaves=layout.leaves[np.cumsum(layout.test < 0)[source[order][test < 0]] - 1],
        outcomes=outcomes[order],
    )
