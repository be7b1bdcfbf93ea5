"""LightGBM's Booster and its scikit-learn wrappers."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import pandas as pd

from paribus.models import encoding, opaque
from paribus.models.ancestry import stock_name
from paribus.models.boosters import call_with_csr, taking_text, with_classes
from paribus.models.forest import Forest, Unreadable, expect, numbered, parsing, ranks, starts
from paribus.models.links import IDENTITY, Link
from paribus.models.model import Model, Quantity
from paribus.models.predictions import Checked
from paribus.models.structure import Trees

_ZERO = float(np.float32(1e-35))  # magnitudes up to this become 0 before any split
_NO_MISSING, _ZERO_IS_MISSING, _NAN_IS_MISSING = range(3)
_DUMP_BYTES = 700_000  # a dump that overflows LightGBM's buffer of 1 MiB is made twice

_PLAIN = "custom regression regression_l1 huber fair quantile mape lambdarank rank_xendcg"
_LINKS = {
    **dict.fromkeys(_PLAIN.split(), IDENTITY),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], Link("exp")),
    **dict.fromkeys(["binary", "multiclassova", "cross_entropy"], Link("sigmoid")),
    "multiclass": Link("softmax"),
    "cross_entropy_lambda": Link("custom", function=partial(np.logaddexp, 0)),
}


def view(model: Any) -> Model:
    bare = isinstance(model, lightgbm.Booster)
    if not bare and not isinstance(model, lightgbm.LGBMModel):
        return opaque.view(model)
    if not bare and not model.__sklearn_is_fitted__():
        raise opaque.not_fitted(model)
    booster = model if bare else model.booster_
    first_round = booster.model_to_string(num_iteration=1)
    header, names = _header(first_round), tuple(booster.feature_name())
    ranges = header["feature_infos"].split()  # "[low:high]", "code:code:..." or "none"
    categorical = {j for j, seen in enumerate(ranges) if seen != "none" and not seen.startswith("[")}
    if declared := re.search(r"\n\[categorical_feature: ([\d,]+)\]", first_round):
        categorical.update(map(int, declared[1].split(",")))
    found = replace(
        _outputs(model, booster, header) if stock_name(model, "lightgbm") else opaque.view(model),
        columns=None if all(name == f"Column_{j}" for j, name in enumerate(names)) else names,
        n_columns=len(names),
        spell=_spell,
        categorical=frozenset(categorical),
        levels=partial(_levels, booster.pandas_categorical or [], sorted(categorical), ranges),
    )
    return taking_text(found) if booster.pandas_categorical else found


def _spell(name: Hashable) -> str:
    return str(name).replace(" ", "_")


def _header(dump: str) -> dict[str, str]:
    lines = dump.partition("\n\n")[0].split("\n")
    return {key: value for key, _, value in (line.partition("=") for line in lines)}


def _signed_square(margins: np.ndarray) -> np.ndarray:
    return margins * np.abs(margins)


def _outputs(model: Any, booster: Any, header: dict[str, str]) -> Model:
    objective, *options = header.get("objective", "custom").split()
    n_margins, rounds = int(header["num_tree_per_iteration"]), booster.current_iteration()
    rounds = min(booster.best_iteration, rounds) if booster.best_iteration > 0 else rounds
    slope = next((float(option[8:]) for option in options if option.startswith("sigmoid:")), 1.0)
    link = Link("custom", function=_signed_square) if "sqrt" in options else _LINKS.get(objective)
    if link is not None:
        link = replace(link, factor=slope)
    refusal = None if link else f"the LightGBM objective {objective} is unknown"
    if model is not booster and model.get_params().get("pred_early_stop"):
        refusal = "with pred_early_stop, the trees that LightGBM uses depend on the row"

    classes = getattr(model, "classes_", None)
    if classes is None and objective in ("binary", "multiclass", "multiclassova"):
        classes = range(max(n_margins, 2))
    margin = partial(_raw_score, model.predict, _divisor(header, rounds))
    response = partial(call_with_csr, getattr(model, "predict_proba", model.predict))
    quantity: Quantity = "prediction" if classes is None else "probability"
    if classes is not None and objective == "custom":  # `predict_proba` would warn, and give margins
        response, quantity = margin, "score"
    round_bytes = sum(map(int, header["tree_sizes"].split()))
    found = Model(
        type(model).__name__,
        Checked(response, positive=classes is not None),
        quantity,
        Checked(margin),
        link,
        precision=1e-9 if slope == 1 else 1e-5,  # the slope is printed to six digits
        structure=Trees(partial(_read, booster, rounds, round_bytes, model is not booster, refusal)),
    )
    return found if classes is None else with_classes(found, opaque.labels(classes), n_margins)


def _divisor(header: dict[str, str], rounds: int) -> int:
    """A random forest's margin is the mean of its trees, though its leaves and raw score are not divided."""
    return rounds if "average_output" in header else 1


def _raw_score(predict: Callable[..., Any], divisor: int, table: Any) -> Any:
    return call_with_csr(predict, table, raw_score=True) / divisor


def _levels(
    stored: list[list[Hashable]], categorical: list[int], ranges: list[str]
) -> dict[int, tuple[Hashable, ...]]:
    """LightGBM keeps the levels of each category column in order, but not which columns those were."""
    if len(stored) == len(categorical):
        return dict(zip(categorical, map(tuple, stored), strict=True))

    def fits(position: int, levels: list[Hashable]) -> bool:
        seen = [] if ranges[position] == "none" else map(float, ranges[position].strip("[]").split(":"))
        return all(code.is_integer() and -1 <= code < len(levels) for code in seen)

    def earliest(positions: Sequence[int], lists: list[list[Hashable]]) -> list[int | None]:
        remaining = iter(positions)
        return [next((j for j in remaining if fits(j, levels)), None) for levels in lists]

    # Ordered categories are split as numbers. A list's column is certain if it is the same from either end.
    positions = range(len(ranges))
    bounds = zip(
        earliest(positions, stored), earliest(positions[::-1], stored[::-1])[::-1], stored, strict=True
    )
    return {low: tuple(levels) for low, high, levels in bounds if low is not None and low == high}


@parsing()
def _read(booster: Any, rounds: int, round_bytes: int, wrapped: bool, refusal: str | None) -> Forest:
    if refusal:
        raise Unreadable(refusal)
    expect(rounds, "there are no trees")
    step = max(_DUMP_BYTES // round_bytes, 1)
    dumps = [booster.model_to_string(min(step, rounds - start), start) for start in range(0, rounds, step)]
    header = _header(dumps[0])
    text = "".join(dump[dump.index("\nTree=") : dump.index("\nend of trees")] for dump in dumps)
    if "\nis_linear=1" in text:
        raise Unreadable("with linear_tree, LightGBM's leaves are linear models")

    def field(name: str, dtype: Any = np.int64) -> np.ndarray:
        return np.array(" ".join(re.findall(f"\n{name}=(.*)", text)).split(), dtype)

    n_margins, n_leaves = int(header["num_tree_per_iteration"]), field("num_leaves")
    expect(len(n_leaves) == rounds * n_margins, "some trees are absent")
    # Each tree's splits come first, then its leaves.
    n_splits, sizes = n_leaves - 1, 2 * n_leaves - 1
    roots, is_split = starts(sizes), ranks(sizes) < np.repeat(n_splits, sizes)
    tree = np.repeat(np.arange(len(sizes)), n_splits)

    def spread(at_splits: np.ndarray, at_leaves: Any) -> np.ndarray:
        expect(len(at_splits) == len(tree), "some splits are absent")
        nodes = np.full(len(is_split), at_leaves, at_splits.dtype)
        nodes[is_split] = at_splits
        return nodes

    def children(name: str) -> np.ndarray:
        child = field(name)
        return spread(roots[tree] + np.where(child < 0, n_splits[tree] + ~child, child), 0)

    column, decision = field("split_feature"), field("decision_type")
    threshold = field("threshold", np.float64)
    by_level, missing_type = decision & 1 == 1, decision >> 2
    if missing_type.max(initial=0) > _NAN_IS_MISSING:
        raise Unreadable("a LightGBM tree has an unknown kind of split")
    zero_is_missing = ~by_level & (missing_type == _ZERO_IS_MISSING)
    level_columns, zero_columns = (np.unique(column[kind]).tolist() for kind in (by_level, zero_is_missing))
    for kind, columns in (by_level, level_columns), (zero_is_missing, zero_columns):
        if np.isin(column[~kind], columns).any():
            raise Unreadable("LightGBM's trees read one column in different ways")
    missing_left = ~by_level & np.where(missing_type == _NO_MISSING, threshold >= 0, decision & 2 == 2)
    sets = threshold[by_level].astype(np.int64)
    bits = _level_bits(
        tree[by_level], sets, field("num_cat"), field("cat_boundaries"), field("cat_threshold")
    )
    near_zero = np.abs(threshold) <= _ZERO
    threshold[near_zero] = np.where(threshold[near_zero] < 0, np.nextafter(-_ZERO, -1), _ZERO)

    value, leaves = np.zeros((len(is_split), 1)), field("leaf_value", np.float64)
    expect(len(leaves) == n_leaves.sum(), "some leaves are absent")
    value[~is_split, 0] = leaves / _divisor(header, rounds)
    n_codes = 32 * bits.shape[1]
    return Forest(
        column=spread(column, -1),
        threshold=spread(threshold, 0),
        left=children("left_child"),
        right=children("right_child"),
        missing_left=spread(missing_left, False),
        level_set=spread(numbered(by_level), -1),
        level_bits=bits,
        value=value,
        roots=roots,
        first_margin=np.arange(len(roots)) % n_margins,
        base=np.zeros(n_margins),
        n_columns=int(header["max_feature_idx"]) + 1,
        encode=partial(_encode, booster.pandas_categorical, level_columns, n_codes, zero_columns, wrapped),
        recoded=frozenset(level_columns + zero_columns),
    )


def _level_bits(
    tree: np.ndarray, sets: np.ndarray, n_sets: np.ndarray, boundaries: np.ndarray, words: np.ndarray
) -> np.ndarray:
    """Pad out the bitset of each split on levels. A tree with n sets lists n + 1 boundaries."""
    n_boundaries = np.where(n_sets > 0, n_sets + 1, 0)
    first_boundary = starts(n_boundaries)
    n_words = np.zeros_like(n_sets)
    n_words[n_sets > 0] = boundaries[(first_boundary + n_sets)[n_sets > 0]]
    expect(n_words.sum() == len(words) and (sets < n_sets[tree]).all(), "a split's levels do not exist")
    at = first_boundary[tree] + sets
    lengths = boundaries[at + 1] - boundaries[at]
    bits = np.zeros((len(sets), lengths.max(initial=1)), np.uint32)
    word, first_word = ranks(lengths), starts(n_words)[tree] + boundaries[at]
    bits[np.repeat(np.arange(len(sets)), lengths), word] = words[np.repeat(first_word, lengths) + word]
    return bits


def _encode(
    levels: list[list[Hashable]] | None,
    level_columns: list[int],
    n_codes: int,
    zero_columns: list[int],
    wrapped: bool,
    table: Any,
) -> Any:
    dtype: Any = np.float64
    # Arrays of other types are rounded to float32, but the wrappers first turn objects into float64.
    if hasattr(table, "dtype") and table.dtype != np.float64 and not (wrapped and table.dtype == object):
        dtype = np.float32
    positions = encoding.category_columns(table)
    if isinstance(table, pd.DataFrame) and levels is not None and len(positions) != len(levels):
        raise ValueError(
            f"X has {len(positions)} category columns, but LightGBM was trained with {len(levels)}. "
            "Give X the training dtypes."
        )
    if positions and not isinstance(table, pd.DataFrame):
        raise ValueError(f"X has categories in columns {positions}, which LightGBM takes only from pandas.")
    coded = encoding.codes(table, {j: levels[i] if levels else None for i, j in enumerate(positions)})
    values = encoding.numbers(table, dtype, coded)
    values = encoding.rewrite(values, zero_columns, lambda x: np.where(np.abs(x) <= _ZERO, np.nan, x))
    # Codes that no set can hold go right, as NaN does.
    in_range = {j for j, known in zip(positions, levels or (), strict=False) if len(known) <= n_codes}
    unbounded = [j for j in level_columns if j not in in_range]
    return encoding.rewrite(
        values, unbounded, lambda x: np.where((x > -1) & (x < n_codes), np.abs(np.trunc(x)), np.nan)
    )
