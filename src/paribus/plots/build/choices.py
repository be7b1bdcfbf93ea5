"""Reading the options that choose what is drawn: outputs, features, groups and how many."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np

from paribus.data.axes import Feature
from paribus.data.features import listed, unknown_name
from paribus.diagnostics.words import spell
from paribus.plots.palette import MOST_STYLES
from paribus.results.effects import Effect
from paribus.results.monotonicity import MonotonicityCheck
from paribus.results.observed import ObservedBins
from paribus.runtime.checks import check_choice, check_count

Item = TypeVar("Item")
Centring = bool | Literal["first"]

MOST_PANELS, MOST_LEVELS = 24, 25


@dataclass(frozen=True, kw_only=True)
class CurveOptions:
    """The options of `plot` that shape one panel of an effect."""

    centered: Centring
    unsupported: bool
    max_levels: int
    logx: bool | None
    derivative: bool = False
    color_by: Any = None
    curves: int = 0
    percentiles: bool = False
    interaction: bool = False
    grey: bool = True

    def __post_init__(self) -> None:
        check_choice("centered", self.centered, (False, True, "first"))
        check_count("curves", self.curves, least=0)


def key_of(part: Effect | ObservedBins | MonotonicityCheck) -> Any:
    """The name of a feature, or the names of a pair."""
    if isinstance(part, MonotonicityCheck):
        return part.axis.feature.name
    names = tuple(axis.feature.name for axis in part.axes)
    return names if len(names) > 1 else names[0]


def by_key(result: Any) -> dict[Any, Any]:
    """A result's part for each feature or pair. The result of one feature is its own only part."""
    return dict(result) if isinstance(result, Mapping) else {key_of(result): result}


def choose_outputs(outputs: Sequence[Hashable], output: Any) -> list[int]:
    """The positions of the outputs with these labels, or of all."""
    if output is None:
        return list(range(len(outputs)))
    labels = listed(output)
    for label in labels or [output]:
        check_choice("output", label, listed(outputs))
    return [outputs.index(label) for label in labels]


def _find_key(key: Any, items: Mapping[Any, Any], argument: str) -> Any:
    """The key as `items` spells it: a pair may come in either order."""
    key = tuple(key) if isinstance(key, list) else key
    if not isinstance(key, Hashable):
        raise TypeError(f"{argument} is a {type(key).__name__}; pass a feature's name.")
    for spelling in (key, key[::-1] if isinstance(key, tuple) else key):
        if spelling in items:
            return spelling
    raise ValueError(f"{argument}: {unknown_name(key, items, 'this result')}")


def choose_features(
    items: Mapping[Any, Item],
    features: Any,
    top: int | None,
    influence: Callable[[Item], float],
    most: int = MOST_PANELS,
) -> tuple[list[Item], list[str]]:
    """Those named, or all, or where they are too many the most influential; and a remark if so."""
    keys = list(items)
    if features is not None:
        named = [features] if isinstance(features, tuple) else listed(features)
        keys = [_find_key(key, items, "features") for key in named]
        if not keys:
            raise ValueError("features is empty; name at least one, or leave it out.")
        most = len(keys)
    chosen = [items[key] for key in keys]
    count = max(most, 1) if top is None else check_count("top", top)
    if top is not None or len(chosen) > count:
        chosen.sort(key=influence, reverse=True)
    remarks = [f"the {count:,} most influential of {len(chosen):,} features"] if len(chosen) > count else []
    return chosen[:count], remarks


def choose_groups(parts: Sequence[Effect | ObservedBins]) -> tuple[dict[str, Hashable], list[str]]:
    """The labels of all parts' groups by display name, less the smallest if too many to tell apart."""
    sizes = {label: group.n_rows for part in parts for label, group in part.groups.items()}
    kept = set(sorted(sizes, key=lambda label: -sizes[label])[:MOST_STYLES])
    named = {_group_name(label, parts[0].by): label for label in sizes if label in kept}
    return named, [] if len(kept) == len(sizes) else [f"the {len(kept)} largest of {len(sizes):,} groups"]


def _group_name(label: Hashable, by: str | None) -> str:
    text = spell(label)
    return text if not by or by in text.split() or text.startswith(f"{by} ") else f"{by}: {text}"


def figure_columns(panels_per_feature: int) -> int | None:
    """A row of the figure for each feature, if that has a few panels."""
    return panels_per_feature if 1 < panels_per_feature <= 4 else None


def label_of(name: Hashable) -> str:
    return Feature(name, ()).label


def variation(values: np.ndarray, weights: np.ndarray) -> float:
    """The weighted standard deviation of (outputs, *grid) over the grid, in the output that moves most."""
    flat = values.reshape(len(values), -1)
    known = np.isfinite(flat).all(axis=0)
    if not known.any():
        return 0.0
    flat, shares = flat[:, known], weights.ravel()[known]
    shares = shares / shares.sum() if shares.any() else np.full(len(shares), 1 / len(shares))
    return float(np.sqrt(((flat - (flat @ shares)[:, None]) ** 2 @ shares).max()))
