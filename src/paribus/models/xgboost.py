"""XGBoost's Booster and its scikit-learn wrappers."""

import json
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import xgboost
from scipy import sparse
from scipy.special import logit

from paribus.models import encoding, opaque, ubjson
from paribus.models.ancestry import stock_name
from paribus.models.boosters import as_csr, call_with_csr, taking_text, with_classes
from paribus.models.forest import Forest, Unreadable, expect, numbered, parsing, starts
from paribus.models.links import IDENTITY, Link
from paribus.models.model import Model, Quantity
from paribus.models.predictions import Checked
from paribus.models.structure import Trees

_VERSION = tuple(int(part) for part in xgboost.__version__.split(".")[:2])
# UBJSON has no wide unsigned integers, so XGBoost writes such levels as signed, beside a code for their type.
_UNSIGNED = {12: np.uint16, 14: np.uint32, 16: np.uint64}
_SOFTMAX = Link("softmax")


def _hinge(margins: np.ndarray) -> np.ndarray:
    return (margins > 0).astype(np.float64)


def _expectiles(margins: np.ndarray) -> np.ndarray:
    return np.vstack([margins[:1], np.logaddexp(0, margins[1:])]).cumsum(axis=0)


def _expectile_margins(expectiles: np.ndarray) -> np.ndarray:
    gaps = np.maximum(np.diff(expectiles), 1e-6)
    return np.append(expectiles[0], gaps + np.log(-np.expm1(-gaps)))


_PLAIN = "reg:squarederror reg:squaredlogerror reg:pseudohubererror reg:absoluteerror binary:logitraw"
_RANKING = "rank:ndcg rank:map rank:pairwise"
_LOGARITHMIC = "count:poisson reg:gamma reg:tweedie survival:cox survival:aft"
_SORTED = Link("custom", function=partial(np.sort, axis=0))
# Each objective's link, and the map from its `base_score` to the margins that it starts from.
_OBJECTIVES: dict[str, tuple[Link, Callable[[np.ndarray], np.ndarray]]] = {
    **dict.fromkeys(_PLAIN.split() + _RANKING.split(), (IDENTITY, np.asarray)),
    **dict.fromkeys(_LOGARITHMIC.split(), (Link("exp"), np.log)),
    **dict.fromkeys(["binary:logistic", "reg:logistic"], (Link("sigmoid"), logit)),
    **dict.fromkeys(["multi:softprob", "multi:softmax"], (_SOFTMAX, np.asarray)),
    "binary:hinge": (Link("custom", function=_hinge), np.asarray),
    "reg:quantileerror": (_SORTED if _VERSION >= (3, 4) else IDENTITY, np.asarray),
    "reg:expectileerror": (Link("custom", function=_expectiles), _expectile_margins),
}


def view(model: Any) -> Model:
    bare = isinstance(model, xgboost.Booster)
    if not bare and not isinstance(model, xgboost.XGBModel):
        return opaque.view(model)
    try:
        booster = model if bare else model.get_booster()
        n_columns = booster.num_features()
    except ValueError as error:  # both NotFittedError and XGBoostError
        raise opaque.not_fitted(model) from error
    found = replace(
        _outputs(model, booster) if stock_name(model, "xgboost") else opaque.view(model),
        columns=None if booster.feature_names is None else tuple(booster.feature_names),
        n_columns=n_columns,
        spell=_spell,
        categorical=frozenset(j for j, kind in enumerate(booster.feature_types or ()) if kind == "c"),
        levels=partial(_levels, booster),
        absent_is_missing=True,
        missing_codes={} if np.isnan(code := _missing(model)) else dict.fromkeys(range(n_columns), code),
        precision=1e-5,
    )
    return taking_text(found) if found.categorical else found


def _spell(name: Hashable) -> str:
    return " ".join(map(str, name)) if isinstance(name, tuple) else str(name)


def _missing(model: Any) -> float:
    code = getattr(model, "missing", None)  # a Booster has none
    return np.nan if code is None else float(code)


def _outputs(model: Any, booster: Any) -> Model:
    learner = json.loads(booster.save_config())["learner"]
    objective, n_margins = learner["objective"]["name"], _count_margins(learner)
    link = _OBJECTIVES[objective][0] if objective in _OBJECTIVES else None
    if n_margins == 1 and objective in ("reg:quantileerror", "reg:expectileerror"):
        link = IDENTITY
    classifies = isinstance(model, xgboost.XGBClassifier) or objective.startswith(("binary:", "multi:"))
    single_target = classifies and (n_margins == 1 or link == _SOFTMAX)
    if model is booster:
        linear = learner["gradient_booster"]["name"] == "gblinear"
        margin, response = (partial(_predict_bare, booster, linear, raw) for raw in (True, False))
        rounds = None
    else:
        margin = partial(call_with_csr, model.predict, output_margin=True)
        response = partial(call_with_csr, getattr(model, "predict_proba", model.predict))
        rounds = model.best_iteration + 1 if hasattr(model, "best_iteration") else None
    if objective == "multi:softmax":  # `predict` would give the winning class
        response = partial(_softmax, margin)
    quantity: Quantity = "prediction"
    if classifies:
        quantity = "probability" if link is None or link.kind in ("sigmoid", "softmax") else "score"
    found = Model(
        type(model).__name__,
        Checked(response, positive=single_target),
        quantity,
        Checked(margin),
        link,
        base_score=partial(_base_score, booster),
        structure=Trees(partial(_read, booster, rounds, _missing(model))),
    )
    if not single_target:
        return found
    return with_classes(found, opaque.labels(getattr(model, "classes_", range(max(n_margins, 2)))), n_margins)


def _count_margins(learner: dict[str, Any]) -> int:
    return max(int(learner["learner_model_param"][name]) for name in ("num_class", "num_target"))


def _predict_bare(booster: Any, linear: bool, raw: bool, table: Any) -> Any:
    if linear:
        return booster.predict(xgboost.DMatrix(table), output_margin=raw)
    # Unlike a DMatrix, this accepts infinities.
    return booster.inplace_predict(as_csr(table), predict_type="margin" if raw else "value")


def _softmax(margin: Callable[[Any], np.ndarray], table: Any) -> np.ndarray:
    return _SOFTMAX(margin(table).T.astype(np.float64)).T


def _learner(booster: Any) -> dict[str, Any]:
    return ubjson.loads(bytes(booster.save_raw("ubj")))["learner"]


def _ensemble(learner: dict[str, Any]) -> dict[str, Any]:
    booster = learner["gradient_booster"]
    return booster.get("gbtree", booster)["model"]


def _start(learner: dict[str, Any]) -> np.ndarray:
    """(margins,): what `base_score` adds to each."""
    scores = np.array(learner["learner_model_param"]["base_score"].strip("[]").split(","), np.float32)
    margins = _OBJECTIVES[learner["objective"]["name"]][1](scores.astype(np.float64))
    return np.broadcast_to(margins, _count_margins(learner))


def _base_score(booster: Any) -> np.ndarray:
    learner = json.loads(booster.save_config())["learner"]
    if (objective := learner["objective"]["name"]) not in _OBJECTIVES:
        raise ValueError(
            f"The XGBoost objective {objective} is unknown, and so is the margin of its base_score. "
            "An offset can only be added to it, with declare(model, base_margin=False)."
        )
    return _start(learner)


def _levels(booster: Any) -> dict[int, tuple[Hashable, ...]]:
    if "c" not in (booster.feature_types or ()):  # spares a dump
        return {}
    try:
        return _stored_levels(_ensemble(_learner(booster)))
    except Unreadable:
        return {}


def _stored_levels(ensemble: dict[str, Any]) -> dict[int, tuple[Hashable, ...]]:
    levels = {}
    for position, stored in enumerate(ensemble.get("cats", {}).get("enc", ())):
        values = np.asarray(stored["values"])
        if "offsets" not in stored:
            if stored.get("type") in _UNSIGNED:
                values = values.astype(_UNSIGNED[stored["type"]])
            levels[position] = tuple(values.tolist())
        elif len(stored["offsets"]):
            text = values.astype(np.int8).tobytes()
            if _VERSION < (3, 4) and not text.isascii():
                raise Unreadable("XGBoost before 3.4 damages the names of levels that are not ASCII")
            levels[position] = tuple(text[start:end].decode() for start, end in pairwise(stored["offsets"]))
    return levels


@parsing()
def _read(booster: Any, rounds: int | None, missing: float) -> Forest:
    learner = _learner(booster)
    kind, objective = learner["gradient_booster"]["name"], learner["objective"]["name"]
    if kind not in ("gbtree", "dart"):
        raise Unreadable(f"XGBoost's {kind} booster has no trees")
    if objective not in _OBJECTIVES:
        raise Unreadable(f"the XGBoost objective {objective} is unknown")
    ensemble = _ensemble(learner)
    trees = ensemble["trees"][: None if rounds is None else ensemble["iteration_indptr"][rounds]]
    expect(trees, "there are no trees")

    def joined(field: str, dtype: Any) -> np.ndarray:
        return np.concatenate([tree[field] for tree in trees], dtype=dtype, casting="unsafe")

    sizes = [len(tree["left_children"]) for tree in trees]
    roots = starts(sizes)
    left, right = joined("left_children", np.int64), joined("right_children", np.int64)
    conditions, split_type = joined("split_conditions", np.float32), joined("split_type", np.uint8)
    leaf = left == -1
    if split_type[~leaf].max(initial=0) > 1:
        raise Unreadable("an XGBoost tree has an unknown kind of split")

    (width,) = {max(int(tree["tree_param"]["size_leaf_vector"]), 1) for tree in trees}
    value = np.zeros((len(leaf), width))
    if width == 1:
        value[leaf, 0] = conditions[leaf]
    elif "leaf_weights" in trees[0]:
        first_leaf = np.repeat(starts([len(tree["leaf_weights"]) // width for tree in trees]), sizes)
        value[leaf] = joined("leaf_weights", np.float64).reshape(-1, width)[(first_leaf + right)[leaf]]
    else:
        value[leaf] = joined("base_weights", np.float64).reshape(-1, width)[leaf]
    dart_weights = ensemble.get("weight_drop", learner["gradient_booster"].get("weight_drop", ()))
    if len(dart_weights):
        value *= np.repeat(dart_weights[: len(trees)], sizes)[:, None]

    column = np.where(leaf, -1, joined("split_indices", np.int64))
    listed_at = joined("categories_nodes", np.int64)
    listed_at += np.repeat(roots, [len(tree["categories_nodes"]) for tree in trees])
    by_level = ~leaf & (split_type == 1)
    level_set, listed = numbered(by_level), joined("categories", np.int64)
    sets = np.repeat(level_set[listed_at], joined("categories_sizes", np.int64))
    spare = (int(listed.max(initial=-1)) + 1) | 31  # the last bit of the last word

    # XGBoost tests x < t in float32. No number is below -inf, which only the mirrored split can say.
    threshold = np.nextafter(conditions, np.float32(-np.inf)).astype(np.float64)
    missing_left = joined("default_left", np.bool_)
    never = ~leaf & ~by_level & np.isneginf(conditions)
    threshold[never], missing_left[never] = np.inf, ~missing_left[never]
    left[never], right[never] = right[never], left[never]

    parameters = learner["learner_model_param"]
    offsets = np.repeat(roots, sizes)
    level_columns = np.unique(column[by_level]).tolist()
    return Forest(
        column=column,
        threshold=threshold,
        left=left + offsets,
        right=right + offsets,
        missing_left=missing_left,
        level_set=level_set,
        level_bits=_bits_without(int(by_level.sum()), sets[sets >= 0], listed[sets >= 0], spare),
        value=value,
        roots=roots,
        first_margin=np.array(ensemble["tree_info"][: len(trees)]),
        base=_start(learner),
        n_columns=int(parameters["num_feature"]),
        encode=partial(_encode, _stored_levels(ensemble), level_columns, spare, missing),
        recoded=frozenset(level_columns) if np.isnan(missing) else None,
    )


def _bits_without(n_sets: int, sets: np.ndarray, codes: np.ndarray, spare: int) -> np.ndarray:
    """`Forest.level_bits` that send every code up to `spare` left, but for these (set, code) pairs."""
    expect((codes >= 0).all(), "a level's code is negative")
    bits = np.zeros((n_sets, spare // 32 + 1), np.uint32)
    np.bitwise_or.at(bits, (sets, codes // 32), np.uint32(1) << (codes % 32).astype(np.uint32))
    return ~bits


def _encode(
    levels: dict[int, tuple[Hashable, ...]], level_columns: list[int], spare: int, missing: float, table: Any
) -> Any:
    """`spare` is a code that no split lists, and stands for all such codes."""
    coded = encoding.codes(table, {j: levels.get(j) for j in encoding.category_columns(table)}, unseen=-1)
    if levels and not (isinstance(table, np.ndarray) or sparse.issparse(table)) and set(coded) != set(levels):
        raise ValueError(
            f"X has a categorical dtype in columns {sorted(coded)}, but XGBoost was trained with one in "
            f"columns {sorted(levels)}. Give X the training dtypes."
        )
    if coded and not levels and not isinstance(table, pd.DataFrame):
        raise Unreadable("XGBoost stored no levels, and the codes of this frame's categories are not fixed")
    for position, found in coded.items():
        if (found == -1).any():
            raise ValueError(
                f"column {position} of X or of the grid has a level that XGBoost did not see in training. "
                f"Use only {levels[position]!r:.200}."
            )
    values = encoding.numbers(table, np.float32, coded)
    if not np.isnan(missing):
        values = values.copy()
        stored = values.data if sparse.issparse(values) else values
        stored[stored == np.float32(missing)] = np.nan
    in_range = {j for j in coded if j in levels and len(levels[j]) <= spare}
    unbounded = [j for j in level_columns if j not in in_range]
    return encoding.rewrite(values, unbounded, partial(_bounded, spare), absent=np.nan)


def _bounded(spare: int, codes: np.ndarray) -> np.ndarray:
    return np.where((codes < 0) | (codes > spare), spare, np.trunc(codes))
