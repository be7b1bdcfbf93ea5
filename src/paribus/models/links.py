"""Inverse links: the maps from a model's margins to its response."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np


@dataclass(frozen=True)
class Link:
    """``response = kind(factor * margins)``, row by row.

    Kernels compute the named kinds themselves. Any other map has the kind "custom" and a picklable
    `function` from (margins, rows) to (outputs, rows).
    """

    kind: Literal["identity", "sigmoid", "exp", "softmax", "custom"] = "identity"
    factor: float = 1.0
    function: Callable[[np.ndarray], np.ndarray] | None = None

    @property
    def name(self) -> str | None:
        """What statisticians call the link, if it is one of `LINKS`."""
        return next((name for name, link in LINKS.items() if link == self), None)

    def __call__(self, margins: np.ndarray) -> np.ndarray:
        """Map (margins, ...) to (outputs, ...)."""
        scaled = margins if self.factor == 1 else margins * self.factor
        if self.function is not None:
            response = self.function(scaled.reshape(len(scaled), -1))
            return response.reshape(len(response), *scaled.shape[1:])
        with np.errstate(over="ignore"):
            if self.kind == "sigmoid":
                return 1 / (1 + np.exp(-scaled))
            if self.kind == "exp":
                return np.exp(scaled)
        if self.kind == "softmax":
            odds = np.exp(scaled - scaled.max(axis=0))
            return odds / odds.sum(axis=0)
        return scaled


IDENTITY = Link()
LINKS = {"identity": IDENTITY, "log": Link("exp"), "logit": Link("sigmoid"), "softmax": Link("softmax")}


def named_link(link: object) -> Link | None:
    """Ours for a link of statsmodels, glum or pyGAM, whose class is named as `Log` or `LogLink` is."""
    return LINKS.get(type(link).__name__.removesuffix("Link").lower())
