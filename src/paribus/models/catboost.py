"""CatBoost's models."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import catboost
import numpy as np

from paribus.models import encoding, opaque
from paribus.models.boosters import as_csr, with_classes
from paribus.models.forest import Forest, Unreadable, bits_without, expect, numbered, parsing, ranks, starts
from paribus.models.links import IDENTITY, Link
from paribus.models.model import Model, Quantity
from paribus.models.predictions import Checked
from paribus.models.structure import Trees


def _mean_and_variance(margins: np.ndarray) -> np.ndarray:
    return np.stack([margins[0], np.exp(2 * margins[1])])


_MULTILABEL = ("MultiLogloss", "MultiCrossEntropy")
_PROBABILITY_LINKS = {
    **dict.fromkeys(
        ["Logloss", "CrossEntropy", "Focal", "MultiClassOneVsAll", *_MULTILABEL], Link("sigmoid")
    ),
    "MultiClass": Link("softmax"),
}
_REGRESSION_LINKS = {
    "RawFormulaVal": IDENTITY,
    "Exponent": Link("exp"),
    "RMSEWithUncertainty": Link("custom", function=_mean_and_variance),
}
_NAN_GOES_LEFT = {"AsIs": True, "AsFalse": True, "AsTrue": False}


def view(model: Any) -> Model:
    if not isinstance(model, catboost.CatBoost):
        return opaque.view(model)
    if not model.is_fitted():
        raise opaque.not_fitted(model)
    names = tuple(model.feature_names_)
    return replace(
        _outputs(model) if opaque.stock_name(model, "catboost") else opaque.view(model),
        columns=None if all(name in ("", str(j)) for j, name in enumerate(names)) else names,
        n_columns=len(names),
        spell=str,
        categorical=frozenset(model.get_cat_feature_indices() + model.get_text_feature_indices()),
    )


def _outputs(model: Any) -> Model:
    loss = model._object._get_loss_function_name()
    n_margins = np.size(model.get_scale_and_bias()[1])
    classes = opaque.labels(model.classes_) if loss not in _MULTILABEL else ()
    quantity: Quantity = "score" if loss in _PROBABILITY_LINKS else "prediction"
    link: Link | None = IDENTITY
    predict = model.predict
    if isinstance(model, catboost.CatBoostClassifier):
        predict, quantity, link = model.predict_proba, "probability", _PROBABILITY_LINKS.get(loss)
        if not classes and loss not in _MULTILABEL:  # it was fitted to probabilities
            classes = (0, 1)
    elif isinstance(model, catboost.CatBoostRegressor):
        link = _REGRESSION_LINKS.get(model._get_default_prediction_type())
    found = Model(
        type(model).__name__,
        Checked(partial(_predict, predict), positive=bool(classes)),
        quantity,
        Checked(
            partial(_predict, partial(catboost.CatBoost.predict, model, prediction_type="RawFormulaVal"))
        ),
        link,
        structure=Trees(partial(_read, model)),
    )
    return (
        with_classes(found, classes, max(n_margins, 2 if loss.startswith("MultiClass") else 1))
        if classes
        else found
    )


def _predict(method: Callable[[Any], Any], table: Any) -> Any:
    if hasattr(table, "to_pandas") and encoding.category_columns(table):  # it takes no other categories
        table = table.to_pandas()
    # CatBoost makes the arrays that it is given read-only.
    return method(table.view() if isinstance(table, np.ndarray) else as_csr(table))


def _export(model: Any, pool: Any = None) -> dict[str, Any]:
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json", pool=pool)
        return json.loads(path.read_bytes())


@dataclass(frozen=True)
class _Layout:
    """The shape of the trees. A true test leads right."""

    splits: list[dict[str, Any]]
    split: np.ndarray  # (nodes,): an index into `splits`, or -1 at a leaf
    left: np.ndarray  # (nodes,); the right child comes next
    roots: np.ndarray
    leaves: np.ndarray  # (leaves, margins), in the order of the nodes


def _oblivious(trees: list[dict[str, Any]]) -> _Layout:
    """Expand each tree by levels. Its last split goes on top, being the highest bit of a leaf's index."""
    depths = np.array([len(tree["splits"] or ()) for tree in trees])
    sizes = 2 ** (depths + 1) - 1
    roots, rank = starts(sizes), ranks(sizes)
    height = np.repeat(depths, sizes) - (np.frexp(rank + 1)[1] - 1)
    return _Layout(
        [split for tree in trees for split in tree["splits"] or ()],
        np.where(height > 0, np.repeat(starts(depths), sizes) + height - 1, -1),
        np.repeat(roots, sizes) + 2 * rank + 1,
        roots,
        np.concatenate(
            [np.reshape(t["leaf_values"], (2**d, -1)) for t, d in zip(trees, depths, strict=True)]
        ),
    )


def _nested(trees: list[dict[str, Any]]) -> _Layout:
    splits: list[dict[str, Any]] = []
    split: list[int] = []
    left, roots, leaves = [], [], []
    for tree in trees:
        roots.append(len(split))
        queue = [tree]
        for node in queue:
            split.append(len(splits) if "split" in node else -1)
            left.append(roots[-1] + len(queue))
            if "split" in node:
                splits.append(node["split"])
                queue += [node["left"], node["right"]]
            else:
                leaves.append(node["value"])
    return _Layout(
        splits, np.array(split), np.array(left), np.array(roots), np.reshape(leaves, (len(leaves), -1))
    )


@parsing()
def _read(model: Any) -> Forest:
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise Unreadable("CatBoost's splits on text and embeddings test derived features")
    dump = _export(model)
    trees = dump.get("oblivious_trees") or dump.get("trees")
    if not trees:
        raise Unreadable("the CatBoost model has no trees")
    layout = _oblivious(trees) if dump.get("oblivious_trees") else _nested(trees)
    floats, categories = (
        {feature["feature_index"]: feature for feature in dump["features_info"].get(kind) or ()}
        for kind in ("float_features", "categorical_features")
    )
    # By column, the code of each hash that a split tests.
    hashes: dict[int, dict[int, int]] = {j: {} for j in model.get_cat_feature_indices()}
    tests = []  # column, threshold, whether NaN goes left, the code that goes right
    for split in layout.splits:
        if split["split_type"] == "FloatFeature":
            feature = floats[split["float_feature_index"]]
            nan_left = _NAN_GOES_LEFT[feature["nan_value_treatment"]]
            tests.append((feature["flat_feature_index"], split["border"], nan_left, -1))
        elif split["split_type"] == "OneHotFeature":
            position = categories[split["cat_feature_index"]]["flat_feature_index"]
            code = hashes[position].setdefault(split["value"] % 2**32, len(hashes[position]))
            tests.append((position, 0, True, code))
        else:
            raise Unreadable(
                f"CatBoost's {split['split_type']} splits test statistics of levels, as they do for any "
                "column with more levels than one_hot_max_size"
            )
    column, threshold, missing_left, code = np.array([*tests, (-1, 0, False, -1)], np.float64).T
    listed, spare = code[code >= 0].astype(np.int64), int(code.max()) + 1

    scale, bias = dump["scale_and_bias"]
    value = np.zeros((len(layout.split), layout.leaves.shape[1]))
    expect(len(layout.leaves) == np.count_nonzero(layout.split < 0), "some leaves are absent")
    value[layout.split < 0] = scale * layout.leaves
    return Forest(
        column=column[layout.split],
        threshold=threshold.astype(np.float32)[layout.split],
        left=layout.left,
        right=layout.left + 1,
        missing_left=missing_left[layout.split],
        level_set=numbered(code >= 0)[layout.split],
        level_bits=bits_without(len(listed), np.arange(len(listed)), listed, spare),
        value=value,
        roots=layout.roots,
        first_margin=np.zeros_like(layout.roots),
        base=np.zeros(value.shape[1]) + (bias or 0),
        n_columns=len(model.feature_names_),
        encode=_Encoder(hashes, spare, _first_tree(model) if hashes else None),
    )


def _first_tree(model: Any) -> Any:
    stub = model.copy()
    stub.shrink(1)
    return stub


@dataclass(frozen=True)
class _Encoder:
    codes: dict[int, dict[int, int]]  # by column, the code of each hash that a split tests
    spare: int  # the code of every other level
    stub: Any  # CatBoost reveals hashes only in the export of a model, so this one is small
    hashes: dict[str, int] = field(default_factory=dict)

    def __call__(self, table: Any) -> Any:
        columns = {j: self._as_text(table, j) for j in self.codes}
        if new := {name for _, names in columns.values() for name in names} - set(self.hashes):
            self._learn(sorted(new), table.shape[1])
        coded = {
            j: np.array([self.codes[j].get(self.hashes[name], self.spare) for name in names])[indices]
            for j, (indices, names) in columns.items()
        }
        return encoding.numbers(table, np.float32, coded)

    @staticmethod
    def _as_text(table: Any, position: int) -> tuple[np.ndarray, list[str]]:
        indices, distinct = encoding.factorize(table, position)
        if (indices < 0).any() or any(isinstance(level, float) for level in distinct):
            raise ValueError(
                f"column {position} of X or of the grid has missing or fractional values, but CatBoost takes "
                "it as levels. Use only integers or text there."
            )
        return indices, [level.decode() if isinstance(level, bytes) else str(level) for level in distinct]

    def _learn(self, names: Sequence[str], n_columns: int) -> None:
        rows = np.zeros((len(names), n_columns), object)
        rows[:, list(self.codes)] = np.array(names, object)[:, None]
        pool = catboost.Pool(rows, cat_features=list(self.codes), thread_count=1)
        found = _export(self.stub, pool)["features_info"]["cat_features_hash"]
        self.hashes.update({entry["value"]: entry["hash"] for entry in found})
