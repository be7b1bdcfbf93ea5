"""Building the results' pandas frames. pandas is slow to import, so that waits until one is asked for."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from paribus.data.axes import Axis
from paribus.data.columns import objects

if TYPE_CHECKING:
    import pandas as pd


def from_rows(rows: Iterable[Sequence[Any]], names: Sequence[str]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(list(rows), columns=list(names))


def tidy(columns: Mapping[str, Any], shape: tuple[int, ...]) -> "pd.DataFrame":
    """A frame with a row for each cell of `shape`, from columns that broadcast to it."""
    import pandas as pd

    return pd.DataFrame(
        {name: np.broadcast_to(np.asarray(values), shape).ravel() for name, values in columns.items()}
    )


def stack(frames: Sequence["pd.DataFrame"]) -> "pd.DataFrame":
    """Frames one below the other, without casting one feature's grid to another's dtype."""
    import pandas as pd

    for name in ("grid", "grid_2"):
        if len({frame[name].dtype for frame in frames if name in frame}) > 1:
            frames = [frame.astype({name: object}) if name in frame else frame for frame in frames]
    return pd.concat(frames, ignore_index=True)


def grid_columns(
    axes: Sequence[Axis], outputs: Sequence[Hashable], **by_axis: Sequence[np.ndarray]
) -> dict[str, np.ndarray]:
    """Columns for `tidy` that name each cell of (outputs, *grid). Those of a second axis end in _2.

    `by_axis` are further columns, each with an array for every axis.
    """
    columns: dict[str, np.ndarray] = {}
    for number, axis in enumerate(axes):
        suffix, shape = "_2" if number else "", (-1, *[1] * (len(axes) - 1 - number))
        own = {"feature": objects([axis.feature.name]), "grid": axis.values}
        own |= {name: arrays[number] for name, arrays in by_axis.items()}
        columns |= {name + suffix: values.reshape(shape) for name, values in own.items()}
    return columns | {"output": objects(outputs).reshape(-1, *[1] * len(axes))}
