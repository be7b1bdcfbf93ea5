"""A finding, and the phrases that several kinds of them share."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from paribus.data.axes import Axis
from paribus.diagnostics.misses.segments import Segment
from paribus.diagnostics.words import level_name, place_name, spell
from paribus.plots.build.limits import extent
from paribus.reporting.review import Review

# A card of the page: its kind, and the feature or pair if it has one.
CardKey = tuple[Literal["ranking", "along", "groups", "feature", "pairs", "pair"], Hashable]


@dataclass(frozen=True)
class Finding:
    """A sentence of the report, with the plot that shows it."""

    text: str
    output: int | None = None  # the only one that it is about
    card: CardKey | None = None
    view: str = ""  # which of the card's plots shows it
    lead: str = ""  # the first words of the text, which are set in bold


def with_size(review: Review, segment: Segment) -> str:
    """The size of a box is rounded. Taken from those of its sides or of other boxes, it could leave a few."""
    if len(segment.conditions) == 1 or review.subject.request.include_rows:
        return f"{segment} ({segment.n_rows:,} rows)"
    return f"{segment} (about {round(segment.n_rows + 0.1, -1):,.0f} rows)"


def of_model(review: Review, text: str) -> str:
    """A sentence that says which model it is about, where there are several."""
    return f"{review.subject.name}: {text}" if review.subject.name else text


def quantity_of(review: Review, output: int) -> str:
    """Such as "probability of yes"."""
    return review.provenance.describe(review.provenance.outputs[output])


def for_output(review: Review, output: int) -> str:
    """Words to add where a sentence does not otherwise name its output."""
    outputs = review.provenance.outputs
    return f", for {outputs[output]}" if len(outputs) > 1 else ""


def place(axis: Axis, value: Any) -> str:
    """A value of a feature, to three digits of the feature's range."""
    if pd.isna(value):
        return "missing"
    if axis.kind == "level":
        return level_name(value)
    if axis.kind != "number" or not np.isfinite(value):
        return spell(value)
    return place_name(value, np.ptp(extent([axis.column.floats()])) or abs(value), is_date=False)


def places(axis: Axis, *values: Any) -> list[str]:
    """Values of a feature, told apart."""
    short = [place(axis, value) for value in values]
    return short if len(set(short)) == len(short) else [spell(value) for value in values]
