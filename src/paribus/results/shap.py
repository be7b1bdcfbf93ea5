"""The result of SHAP."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from paribus.data.axes import Feature
from paribus.data.columns import Column, objects
from paribus.data.features import is_among
from paribus.diagnostics.partner import strongest_partner
from paribus.results.base import ByFeature, Provenance
from paribus.results.effects import Effect
from paribus.results.kept_rows import KeptRows
from paribus.results.plotting import PlottedAsShap
from paribus.results.tables import stack, tidy

if TYPE_CHECKING:
    import pandas as pd
    import shap


@dataclass(frozen=True, eq=False, repr=False)
class ShapValues(PlottedAsShap):
    """Interventional SHAP values: for each row, `base` plus its values is its prediction.

    Attributes
    ----------
    values : ndarray of shape (outputs, rows, features)
        For all features, whichever were asked for, in the order of `feature_names`.
    standard_error : ndarray like `values`, or None
        None where the values are exact.
    base : ndarray of shape (outputs,)
        The mean prediction over the background, which has `background_rows` rows.
    row_indices : ndarray of shape (rows,)
        The positions in X of the rows explained.
    weights : ndarray of shape (rows,) or None
        Their weights.
    data : tuple of Column
        Each feature's values in those rows.
    dropped : tuple
        The features that the model seems to drop, such as addresses. Their SHAP values are zero, and their
        `data` are left blank so that they do not travel with the result.
    curves : mapping
        From each feature that was asked for to its partial dependence over the background.
    rows : KeptRows
        The rows' other columns, for ``color_by``. They are never pickled or saved.

    Examples
    --------
    >>> import pandas as pd, paribus as pb
    >>> X = pd.DataFrame({"a": [0, 1, 2], "b": [1, 1, -1]})
    >>> shap = pb.shap_dependence(lambda X: 2 * X["a"], X)
    >>> shap.base, shap.importance.round(2)
    (array([2.]), array([[1.33, 0.  ]]))
    """

    values: np.ndarray
    base: np.ndarray
    row_indices: np.ndarray
    features: tuple[Feature, ...]
    data: tuple[Column, ...]
    weights: np.ndarray | None
    curves: Mapping[Hashable, Effect]
    background_rows: int
    provenance: Provenance
    standard_error: np.ndarray | None = None
    dropped: tuple[Hashable, ...] = ()
    rows: KeptRows | None = None

    def detached(self) -> Self:
        """With only what may leave the process."""
        curves = ByFeature({name: curve.detached() for name, curve in self.curves.items()})
        return replace(self, curves=curves, rows=None)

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

    def column(self, key: Hashable | ArrayLike, argument: str = "feature") -> Column:
        """The explained rows' values of a feature, of another column of X, or of an array as long as X."""
        kept = zip(self.feature_names, self.data, strict=True)
        columns = {name: column for name, column in kept if name not in self.dropped}
        if isinstance(key, Hashable) and is_among(key, columns):
            return columns[key]
        rows = self.rows or KeptRows(self.row_indices, total=self.provenance.total_rows)
        return replace(rows, columns=columns).find(key, argument)

    def partner(self, feature: Hashable) -> Hashable | None:
        """The feature that best explains the scatter of this one's values; None if they have none."""
        own = self.position(feature)
        best = strongest_partner(self.values[:, :, own], own, self.features, self.data)
        return None if best is None else self.features[best].name

    def to_frame(self) -> "pd.DataFrame":
        """A row for each feature, output and row explained."""
        frames = []
        for place, (feature, column) in enumerate(zip(self.features, self.data, strict=True)):
            columns = {
                "feature": objects([feature.name]),
                "row": self.row_indices,
                "grid": column.values(),
                "output": objects(self.outputs)[:, None],
                "shap": self.values[..., place],
            }
            if self.standard_error is not None:
                columns["standard_error"] = self.standard_error[..., place]
            frames.append(tidy(columns, self.values.shape[:2]))
        return stack(frames).rename(columns={"grid": "feature_value"})

    def to_explanation(self) -> "shap.Explanation":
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
