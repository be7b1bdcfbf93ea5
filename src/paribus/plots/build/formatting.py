"""Numbers, names and remarks as text."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from paribus.data.axes import Axis
from paribus.diagnostics.words import spell, spell_share
from paribus.results.base import Provenance


def amount(value: float) -> str:
    """Three significant digits, or all those before the point."""
    text = f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"
    return text.replace("-", "−")


def level_name(value: Any) -> str:
    if value is None:
        return "(missing)"
    return spell(value) if str(value).strip() else repr(value)


def point_name(value: Any) -> str:
    """A grid's value: six digits of a float, and anything else in full."""
    return spell(float(f"{value:.6g}") if isinstance(value, float | np.floating) and value % 1 else value)


def place_name(place: float, length: float, *, is_date: bool) -> str:
    """A coordinate, to three digits of itself or of the `length` of its axis, whichever is finer."""
    if is_date:
        return spell(np.datetime64(round(place * 86_400), "s"))
    size = min(abs(place), length) or 1.0
    rounded = round(float(place), max(2 - int(np.floor(np.log10(size))), 0))
    # Four digits get no comma, as they may be a year.
    return (f"{rounded:,.15g}" if abs(rounded) >= 1e4 else spell(rounded)).replace("-", "−")


def column_of(values: np.ndarray) -> list[str]:
    """Numbers with the same decimals, enough for three digits of the largest."""
    largest = float(np.abs(values).max(initial=0)) or 1.0
    if not 1e-4 <= largest < 1e12:
        return [amount(value) for value in values]
    decimals = max(2 - int(np.floor(np.log10(largest))), 0)
    return [f"{value:z,.{decimals}f}".replace("-", "−") for value in values]


def series_of(names: Sequence[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def joined(*parts: str) -> str:
    return ", ".join(filter(None, parts))


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def output_name(provenance: Provenance, output: int) -> str:
    """For a title or a legend; empty where there is only one."""
    label = provenance.outputs[output]
    if len(provenance.outputs) == 1:
        return ""
    return label if isinstance(label, str) else f"{'class' if provenance.of_classes else 'output'} {label}"


def weight_label(provenance: Provenance) -> str:
    return {None: "rows", "weights": "weight"}.get(provenance.weights, str(provenance.weights))


def trimming(axes: Iterable[Axis]) -> list[str]:
    """A remark on how much of the data lies beyond these grids, if any does."""
    shares = [axis.trimmed for axis in axes]
    if max(shares, default=0) < 1e-9:
        return []
    bound = " at most" if max(shares) >= 0.001 else ""  # below that, the share is spelled with "under"
    subject = "the axis leaves out" if len(shares) == 1 else f"each axis leaves out{bound}"
    return [f"{subject} {spell_share(max(shares))} of the data"]


def own_notes(part: Provenance, whole: Provenance) -> list[str]:
    """What one feature's record says that the footer, which has the whole result's, does not."""
    rows = [str(part).split("; ")[0]] if part.n_rows != whole.n_rows else []
    return rows + [note for note in part.notes if note not in whole.notes]
