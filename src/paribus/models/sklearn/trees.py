"""Readers of scikit-learn's decision trees and of the ensembles built from them."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite

from paribus.data.rows import even_slices
from paribus.models import encoding
from paribus.models.ancestry import stock_name
from paribus.models.forest import Forest, Unreadable, numbered, parsing, starts
from paribus.runtime.workers import count_threads, run

TREES = {"DecisionTreeClassifier", "DecisionTreeRegressor", "ExtraTreeClassifier", "ExtraTreeRegressor"}
FORESTS = {"ExtraTreesClassifier", "ExtraTreesRegressor", "RandomForestClassifier", "RandomForestRegressor"}
_BITSET, _HASH = 1, 2  # kinds of split, besides 0 for a numeric one and -1 for a leaf
_PIECE = 16_384  # nodes of small trees that are read at once, and stay in the cache meanwhile


@parsing()
def read_average(model: Any) -> Forest:
    """A single tree, a forest, or bagged trees."""
    members = getattr(model, "estimators_", [model])
    states = _states(members)
    if not hasattr(model, "classes_"):
        leaves = [state["values"][:, :, 0] for state in states]
    elif isinstance(model.classes_, list):  # several targets, padded to the same number of classes
        counts = np.array([len(classes) for classes in model.classes_])
        leaves = [state["values"][:, np.arange(counts.max()) < counts[:, None]] for state in states]
    else:
        leaves = [_fractions(state, member, model) for state, member in zip(states, members, strict=True)]
    subsets = getattr(model, "estimators_features_", None)
    finite = "allow-nan" if members[0]._support_missing_values(None) else True
    return _forest(model, states, leaves, 1 / len(members), finite=finite, subsets=subsets)


@parsing()
def read_gradient_boosting(model: Any) -> Forest:
    """Of a model whose start does not depend on the row."""
    states = _states(model.estimators_.ravel())
    leaves = [state["values"][:, 0] for state in states]
    n_margins = model.estimators_.shape[1]
    if model.init_ == "zero":
        base = np.zeros(n_margins)
    elif hasattr(model.init_, "constant_"):
        base = np.ravel(model.init_.constant_)
    else:
        tiny = np.finfo(np.float64).eps
        prior = np.clip(model.init_.class_prior_, tiny, 1 - tiny)
        base = model._loss.link.link(prior[1:] if n_margins == 1 else prior[None]).ravel()
    return _forest(model, states, leaves, model.learning_rate, finite=True, base=base)


@parsing()
def read_adaboost(model: Any) -> Forest:
    states, n_classes = _states(model.estimators_), len(model.classes_)
    if n_classes == 1:
        raise Unreadable("an AdaBoost model of one class does not use its trees")
    votes = np.where(np.eye(n_classes, dtype=bool), 1, -1 / (n_classes - 1))  # a row for each winner
    if n_classes == 2:
        votes = votes[:, 1:] - votes[:, :1]
    shares = model.estimator_weights_ / model.estimator_weights_.sum()  # padded, if it stopped early
    leaves = [
        votes[state["values"][:, 0].argmax(axis=1)] * w for state, w in zip(states, shares, strict=False)
    ]
    return _forest(model, states, leaves, 1.0, finite=True, base=np.zeros(votes.shape[1]))


@parsing()
def read_isolation_forest(model: Any) -> Forest:
    """The margin is the mean length of a row's paths, relative to the expected length."""
    from sklearn.ensemble._iforest import _average_path_length

    states = _states(model.estimators_)
    expected = len(states) * _average_path_length([model._max_samples])[0]
    if expected == 0:
        raise Unreadable("an IsolationForest of one sample a tree does not use its trees")
    parts = zip(model._decision_path_lengths, model._average_path_length_per_tree, strict=True)
    lengths = [(walked + unbuilt - 1)[:, None] for walked, unbuilt in parts]
    subsets = None if model._max_features == model.n_features_in_ else model.estimators_features_
    return _forest(model, states, lengths, 1 / expected, finite=False, subsets=subsets)


@parsing()
def read_histogram_boosting(model: Any) -> Forest:
    trees = [tree for one_round in model._predictors for tree in one_round]
    sizes = [len(tree.nodes) for tree in trees]
    nodes, roots = _join([tree.nodes for tree in trees]), starts(sizes)
    leaf, offsets = nodes["is_leaf"] != 0, np.repeat(roots, sizes)
    levels, order = native_levels(model), np.arange(model.n_features_in_)
    if levels:  # its trees number the categorical columns first
        order = np.argsort(~model.is_categorical_, kind="stable")
    bitsets = [tree.raw_left_cat_bitsets for tree in trees]
    level_set = nodes["bitset_idx"] + np.repeat(starts([len(sets) for sets in bitsets]), sizes)
    base = model._baseline_prediction.ravel()
    return Forest(
        column=np.where(leaf, -1, order[nodes["feature_idx"]]),
        threshold=nodes["num_threshold"],
        left=nodes["left"] + offsets,
        right=nodes["right"] + offsets,
        missing_left=nodes["missing_go_to_left"],
        level_set=np.where(~leaf & (nodes["is_categorical"] != 0), level_set, -1),
        level_bits=np.concatenate(bitsets),
        value=nodes["value"][:, None],
        roots=roots,
        first_margin=np.arange(len(trees)) % len(base),
        base=base,
        n_columns=model.n_features_in_,
        encode=partial(_encode, np.float64, levels, False, False),
        recoded=frozenset(levels),
    )


READERS: dict[str | None, Callable[[Any], Forest]] = {
    **dict.fromkeys([*TREES, *FORESTS, "BaggingClassifier", "BaggingRegressor"], read_average),
    "AdaBoostClassifier": read_adaboost,
    "GradientBoostingClassifier": read_gradient_boosting,
    "GradientBoostingRegressor": read_gradient_boosting,
    "HistGradientBoostingClassifier": read_histogram_boosting,
    "HistGradientBoostingRegressor": read_histogram_boosting,
    "IsolationForest": read_isolation_forest,
}


def native_levels(model: Any) -> dict[int, list[Hashable]]:
    """The levels, in the order of their codes, of the columns that a tree model encodes itself."""
    if getattr(model, "is_categorical_", None) is None or getattr(model, "_preprocessor", None) is None:
        return {}
    encoder = model._preprocessor.transformers_[0][1]
    positions = np.flatnonzero(model.is_categorical_).tolist()
    return {j: levels.tolist() for j, levels in zip(positions, encoder.categories_, strict=True)}


def is_constant(start: Any) -> bool:
    """Whether the `init_` of a GradientBoosting model gives every row the same."""
    name = stock_name(start, "sklearn")
    return name == "DummyRegressor" or (name == "DummyClassifier" and start.strategy == "prior")


def _states(members: Sequence[Any]) -> list[dict[str, Any]]:
    """Each tree's `nodes` and `values`, as views."""
    for member in {type(member): member for member in members}.values():
        if stock_name(member, "sklearn") not in TREES:
            raise Unreadable(f"the ensemble is made of {type(member).__name__} models, not of plain trees")
    return [member.tree_.__getstate__() for member in members]


def _fractions(state: dict[str, Any], member: Any, model: Any) -> np.ndarray:
    fractions, n_classes = state["values"][:, 0], len(model.classes_)
    if fractions.shape[1] < n_classes:  # a bagged tree that drew no row of some class
        fractions = fractions @ np.eye(n_classes)[member.classes_]
    return fractions[:, 1:] if n_classes == 2 else fractions


def _join(records: Sequence[np.ndarray]) -> np.ndarray:
    """Concatenate as bytes: NumPy would spend far longer comparing the record types."""
    if len(records) == 1:
        return records[0]
    return np.frombuffer(b"".join(part.tobytes() for part in records), records[0].dtype)


def _forest(
    model: Any,
    states: list[dict[str, Any]],
    leaves: list[np.ndarray],
    scale: float,
    *,
    finite: bool | str,
    base: np.ndarray | None = None,
    subsets: Sequence[np.ndarray] | None = None,
) -> Forest:
    """Each tree adds `scale` times its `leaves`, which are (nodes, width).

    Only boosted models have a `base`. `subsets` lists the columns that each tree was given.
    """
    records = [state["nodes"] for state in states]
    sizes = [len(nodes) for nodes in records]
    roots, total = starts(sizes), sum(sizes)
    column, left, right = np.empty((3, total), np.int32)
    threshold, missing_left, kind = np.empty(total), np.empty(total, bool), np.zeros(total, np.int8)
    value = np.empty((total, leaves[0].shape[1]))

    def read(trees: slice) -> None:
        nodes = _join(records[trees])
        span = slice(roots[trees.start], roots[trees.start] + len(nodes))
        offsets = np.repeat(roots[trees].astype(np.int32), sizes[trees])
        column[span], left[span], right[span] = nodes["feature"], nodes["left_child"], nodes["right_child"]
        np.maximum(column[span], -1, out=column[span])
        left[span] += offsets
        right[span] += offsets
        threshold[span], missing_left[span] = nodes["threshold"], nodes["missing_go_to_left"]
        np.multiply(np.concatenate(leaves[trees]), scale, out=value[span])
        if "split_kind" in (nodes.dtype.names or ()):
            kind[span] = nodes["split_kind"]

    list(run(read, even_slices(len(records), _PIECE * len(records) // total), count_threads(None)))
    if subsets is not None:
        for root, size, subset in zip(roots, sizes, subsets, strict=True):
            column[root : root + size] = np.append(subset, -1)[column[root : root + size]]
    levels, n_margins = native_levels(model), value.shape[1] if base is None else len(base)
    return Forest(
        column=column,
        threshold=threshold,
        left=left,
        right=right,
        missing_left=missing_left,
        level_set=numbered(kind > 0),
        level_bits=_level_bits(records, kind[kind > 0], levels),
        value=value,
        roots=roots,
        first_margin=np.arange(len(roots)) % (n_margins // value.shape[1]),
        base=np.zeros(n_margins) if base is None else base,
        n_columns=model.n_features_in_,
        encode=partial(_encode, np.float32, levels, finite, not levels),
        recoded=frozenset(levels),
    )


def _level_bits(records: list[np.ndarray], kind: np.ndarray, levels: dict[int, list[Hashable]]) -> np.ndarray:
    if len(kind) == 0:
        return np.zeros((0, 1), np.uint32)
    if kind.max() > _HASH or not levels:
        raise Unreadable("a scikit-learn tree has an unknown kind of split, or codes its levels on its own")
    stored = np.concatenate([nodes["left_cat_bitset"][nodes["split_kind"] > 0] for nodes in records])
    words = max(map(len, levels.values())) // 32 + 1
    bits = np.zeros((len(kind), words), np.uint32)
    bits[kind == _BITSET, : stored.shape[1]] = stored[kind == _BITSET, :words]
    # An extremely random split stores a seed, and sends left the codes whose lowbias32 hash is odd.
    seeds = stored[kind == _HASH, :1]
    for word in range(words):
        mixed = seeds ^ np.arange(32 * word, 32 * word + 32, dtype=np.uint32)
        for shift, multiplier in (16, 0x7FEB352D), (15, 0x846CA68B), (16, 1):
            mixed = (mixed ^ (mixed >> shift)) * np.uint32(multiplier)
        bits[kind == _HASH, word] = ((mixed & 1) << np.arange(32, dtype=np.uint32)).sum(axis=1)
    return bits


def _encode(
    dtype: Any, levels: dict[int, list[Hashable]], finite: bool | str, takes_sparse: bool, table: Any
) -> Any:
    """`finite` is scikit-learn's `ensure_all_finite`."""
    is_sparse = sparse.issparse(table)
    if is_sparse and not takes_sparse:
        raise TypeError("X is sparse, but this model needs dense data. Pass X.toarray().")
    values = encoding.numbers(table, dtype, encoding.codes(table, levels))
    # The library's own test is slow to start, so it is asked only where it may have something to say.
    if finite and (is_sparse or not np.isfinite(values).all()):
        assert_all_finite(values, allow_nan=finite == "allow-nan" and not is_sparse, input_name="X")
    return values
