"""A sentence of the report, with the plot that shows it."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal

# A card of the page: its kind, and the feature or pair if it has one.
CardKey = tuple[Literal["ranking", "along", "groups", "feature", "pairs", "pair"], Hashable]


@dataclass(frozen=True)
class Finding:
    text: str
    output: int | None = None  # the only one that it is about
    card: CardKey | None = None
    view: str = ""  # which of the card's plots shows it
    lead: str = ""  # the first words of the text, which are set in bold
