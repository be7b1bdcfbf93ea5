"""What several results have in common, so that they can be drawn together."""

from collections.abc import Hashable, Mapping
from typing import Any, TypeVar

import numpy as np

from paribus.plots.build.choices import by_key, choose_outputs, key_of
from paribus.results.base import Result

Item = TypeVar("Item")

_UNSPECIFIC = {"prediction", "margin"}  # all that is known of a bare function, whatever it returns


def parts_of(result: Result) -> dict[Any, Any]:
    """By the features' names, however the user asked for them."""
    return {key_of(part): part for part in by_key(result).values()}


def common_features(own: Mapping[str, Mapping[Any, Item]]) -> dict[Any, dict[str, Item]]:
    """For each feature or pair that all have, in either order, each result's part, as the first spells it."""
    common = {}
    for key in next(iter(own.values())):
        spellings = [key, key[::-1]] if isinstance(key, tuple) else [key]
        found = {name: next((parts[s] for s in spellings if s in parts), None) for name, parts in own.items()}
        if all(part is not None for part in found.values()):
            common[key] = {name: part for name, part in found.items() if part is not None}
    if not common:
        listing = "; ".join(f"{name} has {list(parts)[:8]}" for name, parts in own.items())
        raise ValueError(f"results have no feature in common: {listing}. Compute the same features for each.")
    return common


def common_outputs(named: Mapping[str, Result], output: Any) -> list[tuple[str, list[int]]]:
    """For each output to draw: what its values are, and its position in each result."""
    records = [result.provenance for result in named.values()]
    quantities = {record.quantity for record in records}
    if len(quantities - _UNSPECIFIC) > 1 or (len(quantities) > 1 and len({r.scale for r in records}) > 1):
        listing = ", ".join(f"{name} is {r.provenance.quantity} ({r.scale})" for name, r in named.items())
        raise ValueError(f"results are on different scales: {listing}. Compute them with the same scale=.")
    if all(len(record.outputs) == 1 for record in records):
        choose_outputs(records[0].outputs, output)
        labels = dict.fromkeys(record.describe() for record in records)
        return [(" / ".join(labels), [0] * len(records))]
    common: list[Hashable] = [one for one in records[0].outputs if all(one in r.outputs for r in records)]
    if not common:
        listing = "; ".join(f"{name} has {list(result.outputs)}" for name, result in named.items())
        raise ValueError(f"results have no output in common: {listing}.")
    chosen = [common[place] for place in choose_outputs(common, output)]
    return [(records[0].describe(one), [record.outputs.index(one) for record in records]) for one in chosen]


def output_labels(named: Mapping[str, Result], output: Any) -> dict[str, list[Any]]:
    """Each result's own labels for the outputs to draw."""
    places = np.transpose([places for _, places in common_outputs(named, output)])
    return {name: [r.outputs[n] for n in own] for (name, r), own in zip(named.items(), places, strict=True)}


def common_text(texts: Mapping[str, str | None]) -> list[str]:
    """A text that all results share, once; or else each one's under its name."""
    alike = len(set(texts.values())) == 1
    return list(dict.fromkeys(text if alike else f"{name}: {text}" for name, text in texts.items() if text))


def common_footer(named: Mapping[str, Result]) -> list[str]:
    return common_text({name: str(result.provenance) for name, result in named.items()})


def common_interval(named: Mapping[str, Any]) -> str:
    return "; ".join(common_text({name: result.interval for name, result in named.items()}))
