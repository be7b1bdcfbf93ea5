"""The result of SHAP."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from paribus.data.axes import Feature
from paribus.data.columns import Column, objects
from paribus.diagnostics.partner import strongest_partner
from paribus.results.base import ByFeature, Provenance, Result, tidy
from paribus.results.effects import Effect, stack

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class ShapValues(Result):
    """Interventional SHAP values: for each row, `base` plus its values is its prediction."""

    values: np.ndarray  # (outputs, rows, features), for all features whichever were asked for
    base: np.ndarray  # (outputs,): the mean prediction over the background
    row_indices: np.ndarray  # the positions in X of the rows explained
    features: tuple[Feature, ...]
    data: tuple[Column, ...]  # each feature's values in the rows explained
    weights: np.ndarray | None  # of the rows explained
    # The partial dependence over the background, by name, of the features that were asked for; empty
    # when none was named.
    curves: Mapping[Hashable, Effect]
    background_rows: int
    provenance: Provenance
    standard_error: np.ndarray | None = None  # like `values`; None where they are exact

    @property
    def feature_names(self) -> tuple[Hashable, ...]:
        return tuple(feature.name for feature in self.features)

    def position(self, feature: Hashable) -> int:
        """Where a feature lies along the last axis of `values`."""
        return ByFeature({name: place for place, name in enumerate(self.feature_names)})[feature]

    @property
    def importance(self) -> np.ndarray:
        """(outputs, features): the mean size of the values."""
        return np.average(np.abs(self.values), axis=1, weights=self.weights)

    def partner(self, feature: Hashable) -> Hashable | None:
        """The feature that best explains the scatter of this one's values; None if they have none."""
        own = self.position(feature)
        best = strongest_partner(self.values[:, :, own], own, self.features, self.data)
        return None if best is None else self.features[best].name

    def to_frame(self) -> "pd.DataFrame":
        """A row for each feature, output and row explained."""
        frames = []
        for place, (feature, column) in enumerate(zip(self.features, self.data, strict=True)):
            errors = (
                {} if self.standard_error is None else {"standard_error": self.standard_error[..., place]}
            )
            columns = {
                "feature": objects([feature.name]),
                "row": self.row_indices,
                "grid": column.values(),
                "output": objects(self.outputs)[:, None],
                "shap": self.values[..., place],
                **errors,
            }
            frames.append(tidy(columns, self.values.shape[:2]))
        return stack(frames).rename(columns={"grid": "feature_value"})

    def to_explanation(self) -> Any:
        """The same values as a `shap.Explanation`, with levels as their codes. Needs shap."""
        import shap

        values = np.moveaxis(self.values, 0, -1)
        base = np.tile(self.base, (len(values), 1))
        single = len(self.outputs) == 1
        return shap.Explanation(
            values[..., 0].copy() if single else values.copy(),
            base_values=base[:, 0] if single else base,
            data=np.column_stack([column.floats() for column in self.data]),
            display_data=np.column_stack([column.values().astype(object) for column in self.data]),
            feature_names=[feature.label for feature in self.features],
            output_names=None if single else [str(output) for output in self.outputs],
        )

    def _summary(self) -> tuple[str, "pd.DataFrame"]:
        columns = {
            "feature": objects(feature.label for feature in self.features),
            "output": objects(self.outputs)[:, None],
            "mean |SHAP|": self.importance,
        }
        table = tidy(columns, self.importance.shape)
        return "SHAP values", table.sort_values("mean |SHAP|", ascending=False)
